"""Users' text as parts of MLflow keys.

The file store makes a path of each key, and some databases ignore case and accents. So a part must be a legal
file name everywhere, and differ from every other part in more than case.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Collection, Sequence

from ..core.errors import DataError, quote_value

GROUPS = ("all_rows", "intervals", "deltas", "slices", "slice_deltas", "slice_rows", "curves")
FALLBACK_PREFIX = "metricspec"

_WIDTH = 32
_MARK = "--"  # in every rewritten part and in no plain one, which keeps the two kinds apart
_PLAIN = re.compile(r"[a-z0-9_-]+(?:[. ][a-z0-9_-]+)*")
_NAME = re.compile(r"[\w-]+(?:[. ][\w-]+)*")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_SIGNS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_"}


def part(values: Sequence[str | None]) -> str:
    """One part for a slice's values. It depends on nothing else, so it is the same in every run."""
    if list(values) == [None]:
        return f"{_MARK}missing"
    texts = ["missing" if value is None else value for value in values]
    joined = ".".join(texts)
    splits_back = len(texts) == 1 or joined.split(".") == texts
    if None not in values and splits_back and _MARK not in joined and _is_legal(joined, _PLAIN, _WIDTH):
        return joined
    return _rewritten("_".join(texts), values)


def metric_keys(names: Collection[str], more_groups: Sequence[str] = ()) -> dict[str, str]:
    """Each metric's key: its own name wherever a store can hold that."""
    spellings = Counter(name.casefold() for name in [*names, *GROUPS, *more_groups])
    return {
        name: name if spellings[name.casefold()] == 1 and _is_legal(name, _NAME, 100) else _rewritten(name, [name])
        for name in names
    }


def check_prefix(prefix: str | None) -> None:
    if prefix is None:
        return
    is_text = isinstance(prefix, str) and len(prefix) <= 60
    if not (is_text and all(_is_legal(piece, _NAME, 60) for piece in prefix.split("/"))):
        raise DataError(
            f"The prefix {quote_value(prefix)} cannot be part of an MLflow key. Use up to 60 letters, digits, "
            "'_' and '-', with single dots, spaces or slashes between them, such as 'test' or 'fold/1'."
        )


def prefixed(prefix: str | None, key: str) -> str:
    return f"{prefix}/{key}" if prefix else key


def _is_legal(text: str, pattern: re.Pattern[str], most_bytes: int) -> bool:
    return bool(pattern.fullmatch(text) and len(text.encode()) <= most_bytes and not _WINDOWS_DEVICE.fullmatch(text))


def _rewritten(text: str, identity: Sequence[str | None]) -> str:
    """As much of the text as is legal, for the reader, and a digest, for distinctness."""
    readable = re.sub(r"[<>]=?", lambda sign: _SIGNS[sign[0]], text)
    readable = re.sub(r"[^\w-]+", "_", readable).strip("_")[:_WIDTH]
    return f"{readable}{_MARK}{hashlib.sha256(json.dumps(list(identity)).encode()).hexdigest()[:10]}"
