"""The errors that the package raises on purpose, and helpers that word their messages."""

import re
from collections.abc import Collection, Iterable, Sequence
from difflib import SequenceMatcher, get_close_matches
from typing import Any, Self

_MAX_LISTED_CHOICES = 50
_MAX_COMPARED_CHARACTERS = 100
_MAX_ACRONYM_LENGTH = 5
# Similarities are difflib's ratios, from 0 (nothing in common) to 1 (equal).
_MIN_NAME_SIMILARITY = 0.6
_MIN_METRIC_SIMILARITY = 0.8


class MetricSpecError(Exception):
    """The base class of every expected failure. The message names the cause and where it lies."""

    code: str | None = None
    """The error's code in docs/notices.md, if it refuses input that could be read in two ways."""
    watch: Any = None
    """If `monitor` measured the periods and then could not log them, the `Watch`, whose status still counts."""


class SpecError(MetricSpecError):
    """The spec cannot be read, or is not valid."""


class DataError(MetricSpecError):
    """The data, the model's output or a saved result cannot be used as it is."""

    repeated_key: Sequence[str] = ()
    """If the error is that two rows of the data have the same values in some columns, the names of those columns."""

    def with_repeated_key(self, *columns: str | None) -> Self:
        """Set `repeated_key` to those of the columns that are not None, and return this error.

        The engine then adds to the message which other column tells such rows apart, if one does.
        """
        self.repeated_key = [name for name in columns if name]
        return self


class MissingInputError(DataError):
    """The data lacks a column that a model takes."""


class ComparisonError(MetricSpecError):
    """Two evaluations cannot be compared, or the baseline cannot be found."""


class PluginError(MetricSpecError):
    """A plugin is broken, or two plugins claim one name."""


class TrackingError(MetricSpecError):
    """MLflow could not be read or written."""


class GateError(MetricSpecError):
    """The verdict of the gates is not `pass`. The attribute `result` holds the whole evaluation."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


def quote_value(value: object, max_length: int = 60) -> str:
    """Return a user's value for a message: its `repr`, which escapes control characters, cut short if it is long."""
    text = repr(value)
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def quote_values(values: Iterable[object], max_items: int = 12, max_length: int = 60) -> str:
    """Return the first few values for a message, as in "'a', 'b' and 3 more"."""
    items = list(values)
    text = ", ".join(quote_value(item, max_length) for item in items[:max_items])
    return text if len(items) <= max_items else f"{text} and {len(items) - max_items:,} more"


def quote_names(names: Iterable[str], max_items: int = 5) -> str:
    """Return the first few names of classes or slices for a notice. Long names often differ only at their end."""
    return quote_values(names, max_items, max_length=500)


def describe_unknown_name(category: str, name: object, valid_names: Collection[str]) -> str:
    """Return a message such as "unknown metric 'recal'. Did you mean 'recall'?".

    If no valid name is close, the message lists the valid names instead.

    Args:
        category: The kind of thing that was named, such as "metric", "column" or "key".
        name: The name that the user gave.
        valid_names: The names that would have been accepted.
    """
    message = f"unknown {category} {quote_value(name)}."
    if category == "key" and ":" in str(name):  # YAML reads `{alpha:2}` as the single key "alpha:2"
        return f"{message} Put a space after the colon."
    if not valid_names:
        return f"{message} There is no {category} to choose from here."
    hint = (
        suggest_name(name, valid_names, category) or f" Choose from {quote_values(valid_names, _MAX_LISTED_CHOICES)}."
    )
    return message + hint


def suggest_name(name: object, valid_names: Iterable[str], category: str = "") -> str:
    """Return " Did you mean …?" with the valid name that is closest to `name`, or "" if none is close.

    Letter case is ignored. If `category` is "metric", only a likely typo counts as close.
    """
    typed_name = str(name).casefold()[:_MAX_COMPARED_CHARACTERS]
    is_metric = category == "metric"
    if is_metric:
        valid_names = [metric for metric in valid_names if _is_typo_of_metric(typed_name, metric.casefold())]
    names_by_folded = {valid_name.casefold(): valid_name for valid_name in valid_names}
    anagrams = [folded for folded in names_by_folded if sorted(folded) == sorted(typed_name)]
    # Likely typos and anagrams are already known to be close enough, and need only be ranked.
    cutoff = 0 if is_metric or anagrams else _MIN_NAME_SIMILARITY
    closest = get_close_matches(typed_name, anagrams or names_by_folded, n=1, cutoff=cutoff)
    return f" Did you mean {names_by_folded[closest[0]]!r}?" if closest else ""


def _is_typo_of_metric(typed_name: str, metric_name: str) -> bool:
    """Return whether the typed name is likely to be a misspelling of the metric's.

    The test is strict, since one more letter or word makes another metric: `mase` is no typo of `mae`, nor
    `recall_at_k` of `recall`.
    """
    typed_name = _strip_separators_and_score_suffix(typed_name)
    metric_name = _strip_separators_and_score_suffix(metric_name)
    if sorted(metric_name) == sorted(typed_name):
        return True
    if abs(len(metric_name) - len(typed_name)) > 1:
        return False
    if len(metric_name) > _MAX_ACRONYM_LENGTH:
        return SequenceMatcher(None, metric_name, typed_name).ratio() >= _MIN_METRIC_SIMILARITY
    # A short name with a doubled letter is a typo only if it is then too long to be another acronym.
    return len(typed_name) > _MAX_ACRONYM_LENGTH and set(metric_name) == set(typed_name)


def _strip_separators_and_score_suffix(name: str) -> str:
    return re.sub(r"[\W_]score$|[\W_]", "", name)
