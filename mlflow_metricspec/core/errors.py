"""The expected failures, and the phrases that their messages share."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Any


class MetricSpecError(Exception):
    """An expected failure. Its message names the cause and the place."""


class SpecError(MetricSpecError):
    """The spec cannot be read, or is not valid."""


class DataError(MetricSpecError):
    """The data, the model's output or a saved result cannot be used as it is."""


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


def suggestion(name: object, valid: Iterable[str]) -> str:
    """' Did you mean …?' with the nearest valid name, or nothing when none is near."""
    by_folded = {option.casefold(): option for option in valid}
    nearest = get_close_matches(str(name).casefold()[:100], by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def unknown(what: str, name: object, valid: Collection[str]) -> str:
    """'unknown metric …', with the nearest valid name or else all of them."""
    others = f" Choose from {listing(valid, 50)}." if valid else f" There is no {what} to choose from here."
    hint = " Put a space after the colon." if what == "key" and ":" in str(name) else ""
    return f"unknown {what} {quoted(name)}.{hint or suggestion(name, valid) or others}"
