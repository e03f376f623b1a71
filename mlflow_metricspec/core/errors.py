"""The expected failures, and the phrases that their messages share."""

import re
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher, get_close_matches
from typing import Any

_ACRONYM = 5  # letters, at most


class MetricSpecError(Exception):
    """An expected failure. Its message names the cause and the place."""

    code: str | None = None
    """That of its kind in docs/notices.md, if it refuses input that has two readings."""


class SpecError(MetricSpecError):
    """The spec cannot be read, or is not valid."""


class DataError(MetricSpecError):
    """The data, the model's output or a saved result cannot be used as it is."""


class MissingInputError(DataError):
    """The data lacks a column that a model takes."""


class ComparisonError(MetricSpecError):
    """Two evaluations cannot be compared, or the baseline cannot be found."""


class PluginError(MetricSpecError):
    """A plugin is broken, or two plugins claim one name."""


class TrackingError(MetricSpecError):
    """MLflow could not be read or written."""


class GateError(MetricSpecError):
    """The verdict is not `pass`. `result` holds the whole evaluation."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


def quoted(value: object, width: int = 60) -> str:
    """A user's value for a message: cut short, with control characters escaped."""
    text = repr(value)
    return text if len(text) <= width else f"{text[: width - 1]}…"


def listing(values: Iterable[object], most: int = 12) -> str:
    items = list(values)
    shown = ", ".join(quoted(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def suggestion(name: object, valid: Iterable[str], what: str = "") -> str:
    """' Did you mean …?' with the nearest valid name, or nothing when none is near."""
    typed = str(name).casefold()[:100]
    by_folded = {one.casefold(): one for one in valid if what != "metric" or _is_misspelled(one.casefold(), typed)}
    transposed = [one for one in by_folded if sorted(one) == sorted(typed)]
    nearest = get_close_matches(
        typed, transposed or by_folded, n=1, cutoff=0 if what == "metric" or transposed else 0.6
    )
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def _is_misspelled(metric: str, typed: str) -> bool:
    """Stricter than for other names, since one more letter or word makes another metric: `mase`, `recall_at_k`."""
    metric, typed = (re.sub(r"[\W_]score$|[\W_]", "", name) for name in (metric, typed))
    if sorted(metric) == sorted(typed):
        return True
    if abs(len(metric) - len(typed)) > 1:
        return False
    if len(metric) > _ACRONYM:
        return SequenceMatcher(None, metric, typed).ratio() >= 0.8
    return len(typed) > _ACRONYM and set(metric) == set(typed)


def unknown(what: str, name: object, valid: Collection[str]) -> str:
    """'unknown metric …', with the nearest valid name or else all of them."""
    others = f" Choose from {listing(valid, 50)}." if valid else f" There is no {what} to choose from here."
    hint = " Put a space after the colon." if what == "key" and ":" in str(name) else ""
    return f"unknown {what} {quoted(name)}.{hint or suggestion(name, valid, what) or others}"
