"""A state that is too large for Spark's driver to receive comes in shares, each from a scan of its own."""

import math
import pickle
import re
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from zlib import crc32

from ..core.errors import DataError
from ..core.statistic import Summary
from ..table.row_groups import DATA_CHANGED_MESSAGE
from .scan import GroupKey, State

_SETTINGS = {"spark.driver.maxResultSize": 0.9, "spark.driver.memory": 0.3}
"""The share of each that one state may take. Both are 1g unless they are set."""
_LEEWAY = 4  # only the last merge knows the whole size, so the others go on up to this many times the limit


class _Elsewhere(Summary):
    """In place of a summary that another share holds."""

    def merge(self, other: Self) -> None:
        pass


class StateShare(NamedTuple):
    """One of `among` parts of a state's summaries."""

    at: int = 0
    among: int = 1

    def of(self, state: State) -> State:
        for key, group in state.groups.items() if self.among > 1 else ():
            first = crc32(repr(key).encode(errors="backslashreplace"))
            for index in range(len(group.summaries)):
                # Hashed again, since jobs of one size may come at regular steps.
                if crc32(index.to_bytes(4), first) * 2654435761 // 2**32 % self.among != self.at:
                    group.summaries[index] = _Elsewhere()
        return state

    def split(self, parts: int) -> list["StateShare"]:
        return [StateShare(self.at + self.among * part, self.among * parts) for part in range(parts)]


@dataclass(frozen=True)
class TooLarge:
    """What a task sends in place of its state."""

    parts: int
    """Into how many to split the share."""


def most_bytes(settings: Any) -> float:
    """Of one state. A setting counts mebibytes unless it has a unit, and 0 is no limit."""
    limits = [math.inf]
    for name, share in _SETTINGS.items():
        if found := re.fullmatch(r"([1-9]\d*)([bkmgtp]?)b?", settings.get(name, "1g").strip().lower()):
            limits.append(share * int(found[1]) * 1024 ** "bkmgtp".index(found[2] or "m"))
    return min(limits)


def shipped(state: State, most: float, is_last: bool) -> bytes:
    """The state as a pickle or, if that is too large, what is to be done."""
    if len(whole := pickle.dumps(state)) <= most * (1 if is_last else _LEEWAY):
        return whole
    own = (one for group in state.groups.values() for one in group.summaries if not isinstance(one, _Elsewhere))
    sizes = [len(pickle.dumps(one)) for one in own]
    shared = max(len(whole) - sum(sizes), len(pickle.dumps(state.profile)))
    if (least := len(whole) if len(sizes) < 2 else shared + max(sizes)) <= most:
        return pickle.dumps(TooLarge(max(math.ceil(1.25 * sum(sizes) / (most - shared)), 2)))
    return pickle.dumps(
        DataError(
            f"One statistic of this evaluation takes {least / 2**20:,.0f} MB, and Spark's driver can receive "
            f"{most / 2**20:,.0f} MB at a time. Raise {' and '.join(_SETTINGS)}, or use fewer slices or classes."
        )
    )


def put_together(state: State, other: State) -> State:
    def sizes(one: State) -> dict[GroupKey, tuple[int, int]]:
        return {key: (group.rows, group.digest) for key, group in one.groups.items()}

    if sizes(state) != sizes(other):
        raise DataError(DATA_CHANGED_MESSAGE)
    for key, group in state.groups.items():
        pairs = zip(group.summaries, other.groups[key].summaries, strict=True)
        group.summaries = [theirs if isinstance(mine, _Elsewhere) else mine for mine, theirs in pairs]
    return state
