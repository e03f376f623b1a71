"""Turns a result into the metrics and params of an MLflow run, each under a key that any store accepts.

For a metric `recall`, and a slice (a way to split the rows) by the column `region`, the keys are:

    recall, all_rows/recall         The value over all rows, or *headline metric*, and a copy for the chart view
    intervals/recall.low, .high     The ends of its confidence interval
    deltas/recall                   The difference from the baseline, with its interval under deltas/intervals/
    slices/region/recall/west       The value in one part of the rows, with slice_deltas/ and slice_rows/ beside it
    gaps/region/recall.gap          The gap between those parts, if a gate judges it
    curves/roc, folds/recall        Series, with one step for each percent of the x axis or for each fold

An evaluation may have a *prefix*, such as "test", so that one run can hold several. It goes before each of its keys.

Keys contain users' text, such as "west". The file store makes a path of each key, and some databases ignore case and
accents. So each segment of a key must be a legal file name everywhere, and differ from all others in more than case.
Text that does not meet this is escaped: it becomes a readable stub, "--" and a digest, as in `lt_18--d3ada71886`.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

from ..core.errors import DataError, quote_value
from ..core.periods import period_name_to_ordinal
from ..plugins import registry
from ..result.model import Result
from ..result.records import SliceInfo, Value, describe_slice

KEY_GROUPS = ("all_rows", "intervals", "deltas", "slices", "slice_deltas", "slice_rows", "curves")
"""The first segments of keys. No metric can keep such a name, since the file store has a folder of that name."""
FALLBACK_PREFIX = "metricspec"
"""The prefix that our evaluator takes when another evaluator logs the same names."""

ValueByStep = dict[int, float]

# These two groups are reserved only in a result that uses them.
_FOLDS_GROUP = "folds"
_GAPS_GROUP = "gaps"

_MAX_PARAM_LENGTH = 6000
_MAX_PREFIX_LENGTH = 60
_MAX_METRIC_NAME_BYTES = 100
_MAX_SEGMENT_LENGTH = 32
_ESCAPE_MARK = "--"  # in every escaped segment and in no slice value that is kept, so that the two never collide
_ESCAPE_DIGEST_LENGTH = 10
_DEFINITION_DIGEST_LENGTH = 6
_LOWERCASE_WORDS = re.compile(r"[a-z0-9_-]+(?:[. ][a-z0-9_-]+)*")
_WORDS = re.compile(r"[\w-]+(?:[. ][\w-]+)*")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_SPELLED_COMPARISONS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_"}


# Metrics and params. Each function returns them by key, and leaves out undefined values.


def collect_headline_metrics(result: Result, prefix: str | None = None) -> dict[str, float]:
    """Return the value of each metric over all rows."""
    keys = _get_metric_keys(result)
    return _prefix_defined_values({keys[name]: value for name, value in result.metrics.items()}, prefix)


def collect_overall_details(result: Result, prefix: str | None) -> dict[str, float]:
    """Return the intervals and differences over all rows, the gaps between groups, and the `all_rows/` copies."""
    details = _prefix_defined_values(_collect_intervals_and_deltas(result), prefix)
    details |= _prefix_defined_values(_collect_gaps(result), prefix)
    if not prefix and (details or len(result.data.slices) > 1 or collect_curves(result, None)):
        # MLflow's chart view sorts groups of keys by name, and puts the keys without a group after them all.
        details |= {f"all_rows/{key}": value for key, value in collect_headline_metrics(result).items()}
    return details


def collect_slice_metrics(result: Result, prefix: str | None) -> dict[str, float]:
    """Return the values, differences and row counts in each slice. A slice by period is among the curves instead."""
    numbers = {}
    for key_start, record, number in _iter_slice_numbers(result):
        if not result.get_slice_period(record.slice_name):
            _, values_by_column = record.slice_id
            segment = make_key_segment([value for _, value in values_by_column])
            numbers[f"{key_start}/{segment}"] = number
    return _prefix_defined_values(numbers, prefix)


def collect_single_metrics(result: Result, prefix: str | None) -> dict[str, float]:
    """Return every metric that is one number, which is all but the curves."""
    return (
        collect_headline_metrics(result, prefix)
        | collect_overall_details(result, prefix)
        | collect_slice_metrics(result, prefix)
    )


def collect_curves(result: Result, prefix: str | None, with_step_zero: bool = True) -> dict[str, ValueByStep]:
    """Return every metric that has steps: the charts' curves, and each metric's value in each fold and period.

    Without `with_step_zero`, the curves of the charts lack their first point.
    """
    series: dict[str, Sequence[float | None]] = {}
    for name, class_label, heights in registry.get_task_of_result(result).read_curves(result):
        key = f"curves/{name}" if class_label is None else f"curves/{name}/{make_key_segment([class_label])}"
        series[key] = heights if with_step_zero else [None, *heights[1:]]
    metric_keys = _get_metric_keys(result)
    for name, fold_values in result.by_fold().items():
        series[f"{_FOLDS_GROUP}/{metric_keys[name]}"] = fold_values

    points_by_key = {}
    for key, values in series.items():
        points_by_key[key] = {step: value for step, value in enumerate(values) if value is not None}
    points_by_key |= _collect_period_series(result)
    return {add_prefix(prefix, key): points for key, points in points_by_key.items()}


def collect_params(result: Result, prefix: str | None) -> dict[str, str]:
    """Return the threshold and each metric's parameters, such as `f2.alpha`, as text."""
    settings: dict[str, object] = {"threshold": result.threshold}
    unlogged_parameters = registry.get_task_of_result(result).unlogged_parameters
    for name, key in _get_metric_keys(result).items():
        for parameter, setting in result.metric_info[name].definition.items():
            only_repeats_name = parameter == "metric" and setting == name
            if not only_repeats_name and parameter not in unlogged_parameters:
                settings[f"{key}.{make_key_segment([parameter])}"] = setting

    params = {}
    for key, setting in settings.items():
        if setting is not None:
            text = setting if isinstance(setting, str) else json.dumps(setting)
            params[add_prefix(prefix, key)] = text[:_MAX_PARAM_LENGTH]
    return params


def digest_metric_definitions(result: Result, prefix: str | None) -> dict[str, str]:
    """Return a short digest of each metric's key and definition, by the key of its headline metric.

    Only a metric with the same digest may add a step to a learning curve.
    """
    digests = {}
    for name, key in _get_metric_keys(result).items():
        text = json.dumps([key, result.metric_info[name].definition], sort_keys=True)
        digests[add_prefix(prefix, key)] = sha256(text.encode()).hexdigest()[:_DEFINITION_DIGEST_LENGTH]
    return digests


def _get_metric_keys(result: Result) -> dict[str, str]:
    more_groups = []
    if result.cross_validation:
        more_groups.append(_FOLDS_GROUP)
    if any(gate.across for gate in result.gates):
        more_groups.append(_GAPS_GROUP)
    return make_metric_keys(result.metric_info, more_groups)


def _prefix_defined_values(values: Mapping[str, float | None], prefix: str | None) -> dict[str, float]:
    return {add_prefix(prefix, key): value for key, value in values.items() if value is not None}


def _collect_intervals_and_deltas(result: Result) -> dict[str, float | None]:
    metric_keys = _get_metric_keys(result)
    numbers = {}
    for value in result.values:
        if value.slice_name is None:
            key = metric_keys[value.metric]
            numbers[f"intervals/{key}.low"] = value.low
            numbers[f"intervals/{key}.high"] = value.high
            numbers[f"deltas/{key}"] = value.delta
            numbers[f"deltas/intervals/{key}.low"] = value.delta_low
            numbers[f"deltas/intervals/{key}.high"] = value.delta_high
    return numbers


def _collect_gaps(result: Result) -> dict[str, float]:
    """Return the gap or ratio that each `across` gate judged. Its key tells which groups it compared."""
    metric_keys = _get_metric_keys(result)
    gaps = {}
    for gate in result.gates:
        across = gate.across
        if not across or gate.value is None:
            continue
        gap_or_ratio = gate.rule.partition("_")[0]  # of a rule such as "ratio_at_least"
        key = f"{_GAPS_GROUP}/{make_key_segment([gate.slice_name])}/{metric_keys[gate.metric]}.{gap_or_ratio}"
        if across.reference:
            key += f".{make_key_segment(list(across.reference.values()))}"
        if across.chosen:
            group_names = sorted(describe_slice(group) for group in [*across.groups, *across.left_out])
            key += f".{make_key_segment(group_names)}"
        gaps[key] = gate.value
    return gaps


class _SliceNumber(NamedTuple):
    key_start: str
    """The key without the slice's value, such as "slices/region/recall"."""
    record: Value | SliceInfo
    """The record that holds the number, and tells its slice."""
    number: float | None


def _iter_slice_numbers(result: Result) -> Iterator[_SliceNumber]:
    metric_keys = _get_metric_keys(result)
    for value in result.values:
        if value.slice_name is not None:
            slice_and_metric = f"{make_key_segment([value.slice_name])}/{metric_keys[value.metric]}"
            yield _SliceNumber(f"slices/{slice_and_metric}", value, value.value)
            yield _SliceNumber(f"slice_deltas/{slice_and_metric}", value, value.delta)
    for info in result.data.slices:
        if info.slice_name is not None:
            yield _SliceNumber(f"slice_rows/{make_key_segment([info.slice_name])}", info, info.rows)


def _collect_period_series(result: Result) -> dict[str, ValueByStep]:
    """Return a series for each number of a slice by period, such as by week.

    The step counts the periods since the first, so a period without rows leaves a gap.
    """
    series: dict[str, ValueByStep] = {}
    first_ordinals: dict[str | None, int] = {}
    for key, record, number in _iter_slice_numbers(result):
        period = result.get_slice_period(record.slice_name)
        if not period:
            continue
        period_name = next(iter(record.slice.values()))
        if not period_name:  # the rows without a date
            continue
        ordinal = period_name_to_ordinal(period_name, period)
        first_ordinal = first_ordinals.setdefault(record.slice_name, ordinal)
        points = series.setdefault(key, {})
        if number is not None:
            points[ordinal - first_ordinal] = float(number)
    return series


# Keys


def add_prefix(prefix: str | None, key: str) -> str:
    """Return the key, tag name or artifact path under the prefix, if there is one."""
    return f"{prefix}/{key}" if prefix else key


def check_prefix(prefix: str | None) -> None:
    """Raise DataError unless the prefix is None or can begin a key in any store."""
    if prefix is None:
        return
    is_short_text = isinstance(prefix, str) and len(prefix) <= _MAX_PREFIX_LENGTH
    if not (is_short_text and all(_is_legal(segment, _WORDS, _MAX_PREFIX_LENGTH) for segment in prefix.split("/"))):
        raise DataError(
            f"The prefix {quote_value(prefix)} cannot be part of an MLflow key. Use up to 60 letters, digits, "
            "'_' and '-', with single dots, spaces or slashes between them, such as 'test' or 'fold/1'."
        )


def make_metric_keys(names: Collection[str], more_groups: Sequence[str] = ()) -> dict[str, str]:
    """Return the key of each metric by its name. That is the name itself, wherever every store can hold it.

    A name is escaped if it is illegal, or equal but for case to another name, to one of `KEY_GROUPS` or to one of
    `more_groups`.
    """
    counts = Counter(name.casefold() for name in [*names, *KEY_GROUPS, *more_groups])
    keys = {}
    for name in names:
        can_keep = counts[name.casefold()] == 1 and _is_legal(name, _WORDS, _MAX_METRIC_NAME_BYTES)
        keys[name] = name if can_keep else _escape(name, [name])
    return keys


def make_key_segment(values: Sequence[str | None]) -> str:
    """Return one segment of a key for a text, or for a slice's value in each of its columns. None is a missing value.

    Different values get different segments. A segment depends on nothing else, so it is the same in every run.
    """
    if list(values) == [None]:
        return f"{_ESCAPE_MARK}missing"
    texts = ["missing" if value is None else value for value in values]
    joined = ".".join(texts)
    can_split_again = len(texts) == 1 or joined.split(".") == texts
    is_unambiguous = None not in values and can_split_again and _ESCAPE_MARK not in joined
    if is_unambiguous and _is_legal(joined, _LOWERCASE_WORDS, _MAX_SEGMENT_LENGTH):
        return joined
    return _escape("_".join(texts), values)


def _is_legal(text: str, pattern: re.Pattern[str], max_bytes: int) -> bool:
    return bool(pattern.fullmatch(text) and len(text.encode()) <= max_bytes and not _WINDOWS_DEVICE.fullmatch(text))


def _escape(text: str, values: Sequence[str | None]) -> str:
    """Return as much of the text as is legal, for the reader, and a digest of the exact values, for distinctness."""
    readable = re.sub(r"[<>]=?", lambda match: _SPELLED_COMPARISONS[match[0]], text)
    readable = re.sub(r"[^\w-]+", "_", readable).strip("_")[:_MAX_SEGMENT_LENGTH]
    digest = sha256(json.dumps(list(values)).encode()).hexdigest()[:_ESCAPE_DIGEST_LENGTH]
    return f"{readable}{_ESCAPE_MARK}{digest}"
