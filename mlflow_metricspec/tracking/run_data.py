"""Turns a result into the metrics and params of an MLflow run, each under a key that any store accepts.

For a metric `recall`, and a slice (a way to split the rows) by the column `region`, the keys are:

    recall                          The value over all rows, or *headline metric*
    all_rows/recall                 Its learning curve, or else a copy of it. The chart view shows this group first.
    intervals/recall.low, .high     The ends of its confidence interval
    deltas/recall                   The difference from the baseline, with its interval under deltas/intervals/
    slices/region/recall/west       The value in one part of the rows, with slice_deltas/ and slice_rows/ beside it
    gaps/region/recall.gap          The gap between those parts, if a gate judges it
    curves/roc, folds/recall        Series, with one step for each percent of the x axis or for each fold

An evaluation may have a *prefix*, such as "test", so that one run can hold several. It goes before each of its keys,
but after the `all_rows/` of a learning curve. `key_segments` spells the users' text in keys, such as "west".

MLflow's `log_model` copies every metric at step 0 of its run to the model, as a fact about that model. So single values
are logged at step 0, and no point of a series ever is: it would pass off the first epoch or week as the whole.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from hashlib import sha256
from typing import NamedTuple

from ..core.errors import DataError, quote_value
from ..core.periods import period_name_to_date
from ..plugins import registry
from ..result.model import Result
from ..result.records import GateResult, SliceInfo, Value, describe_slice
from .key_segments import Texts, is_legal_segment, make_metric_keys, make_name_segments, make_segments, shorten_key

KEY_GROUPS = ("all_rows", "intervals", "deltas", "slices", "slice_deltas", "slice_rows", "curves")
"""The first segments of keys. No metric can keep such a name, since the file store has a folder of that name."""
FALLBACK_PREFIX = "metricspec"
"""The prefix that our evaluator takes when another evaluator logs the same names."""

# These two groups are reserved only in a result that uses them.
_FOLDS_GROUP = "folds"
_GAPS_GROUP = "gaps"

_MAX_PARAM_LENGTH = 6000
_MAX_PREFIX_LENGTH = 60
_DEFINITION_DIGEST_LENGTH = 6
_UNIX_EPOCH = date(1970, 1, 1)


class Point(NamedTuple):
    """One value of a series."""

    step: int
    value: float
    timestamp: int | None = None
    """The time that the value is about, in milliseconds since 1970. None stands for the time of logging."""


# Metrics and params. Each function returns them by key, and leaves out undefined values.


def collect_headline_metrics(result: Result, prefix: str | None = None) -> dict[str, float]:
    """Return the value of each metric over all rows."""
    keys = _get_metric_keys(result)
    return _prefix_defined_values({keys[name]: value for name, value in result.metrics.items()}, prefix)


def collect_learning_curve_values(result: Result, prefix: str | None) -> dict[str, float]:
    """Return the value of each metric over all rows, under the key of its learning curve."""
    return {_make_learning_curve_key(key): value for key, value in collect_headline_metrics(result, prefix).items()}


def collect_overall_details(result: Result, prefix: str | None) -> dict[str, float]:
    """Return the intervals and differences over all rows, the gaps between groups, and the `all_rows/` copies."""
    details = _prefix_defined_values(_collect_intervals_and_deltas(result), prefix)
    details |= _prefix_defined_values(_collect_gaps(result), prefix)
    if not prefix and (details or len(result.data.slices) > 1 or collect_curves(result, None)):
        # MLflow's chart view sorts groups of keys by name, and puts the keys without a group after them all.
        details |= collect_learning_curve_values(result, None)
    return details


def collect_slice_metrics(result: Result, prefix: str | None) -> dict[str, float]:
    """Return the values, differences and row counts in each slice. A slice by period is among the curves instead."""
    values_by_slice_name = defaultdict(list)
    for info in result.data.slices:
        values_by_slice_name[info.slice_name].append(_get_slice_values(info))
    segments = {slice_name: make_segments(values) for slice_name, values in values_by_slice_name.items()}

    numbers = {}
    for key_start, record, number in _iter_slice_numbers(result):
        if not result.get_slice_period(record.slice_name):
            numbers[f"{key_start}/{segments[record.slice_name][_get_slice_values(record)]}"] = number
    return _prefix_defined_values(numbers, prefix)


def collect_single_metrics(result: Result, prefix: str | None) -> dict[str, float]:
    """Return every metric that is one number, which is all but the curves."""
    return (
        collect_headline_metrics(result, prefix)
        | collect_overall_details(result, prefix)
        | collect_slice_metrics(result, prefix)
    )


def collect_curves(result: Result, prefix: str | None) -> dict[str, list[Point]]:
    """Return every metric that has steps: the charts' curves, and each metric's value in each fold and period."""
    curves = list(registry.get_task_of_result(result).read_curves(result))
    class_segments = make_name_segments(class_label for _, class_label, _ in curves if class_label is not None)
    points_by_key = {}
    for name, class_label, heights in curves:
        key = f"curves/{name}" if class_label is None else f"curves/{name}/{class_segments[class_label]}"
        points_by_key[key] = _number_from_one(heights[1:])  # without the height at 0%
    metric_keys = _get_metric_keys(result)
    for name, fold_values in result.by_fold().items():
        points_by_key[f"{_FOLDS_GROUP}/{metric_keys[name]}"] = _number_from_one(fold_values)
    points_by_key |= _collect_period_series(result)
    return {shorten_key(add_prefix(prefix, key)): points for key, points in points_by_key.items()}


def collect_params(result: Result, prefix: str | None) -> dict[str, str]:
    """Return the threshold and each metric's parameters, such as `f2.alpha`, as text."""
    settings: dict[str, object] = {"threshold": result.threshold}
    unlogged_parameters = registry.get_task_of_result(result).unlogged_parameters
    for name, key in _get_metric_keys(result).items():
        definition = result.metric_info[name].definition
        for parameter, segment in make_name_segments(definition).items():
            setting = definition[parameter]
            only_repeats_name = parameter == "metric" and setting == name
            if not only_repeats_name and parameter not in unlogged_parameters:
                settings[f"{key}.{segment}"] = setting

    params = {}
    for key, setting in settings.items():
        if setting is not None:
            text = setting if isinstance(setting, str) else json.dumps(setting)
            params[shorten_key(add_prefix(prefix, key))] = text[:_MAX_PARAM_LENGTH]
    return params


def digest_metric_definitions(result: Result, prefix: str | None) -> dict[str, str]:
    """Return a short digest of each metric's key and definition, by its headline key and by its learning curve's key.

    Only a metric with the same digest may add a step to a learning curve. In a run of an earlier release, the curve is
    under the headline key.
    """
    digests = {}
    for name, key in _get_metric_keys(result).items():
        definition = result.metric_info[name].definition
        headline_key = add_prefix(prefix, key)
        digests[headline_key] = _digest_definition(key, definition)
        digests[_make_learning_curve_key(headline_key)] = _digest_definition(_make_learning_curve_key(key), definition)
    return digests


def avoid_step_zero(step: int) -> int:
    """Return the step at which to log a point of a series. Steps up to 0 move one down, to leave step 0 free."""
    return step if step > 0 else step - 1


def _digest_definition(key: str, definition: Mapping[str, object]) -> str:
    text = json.dumps([key, definition], sort_keys=True)
    return sha256(text.encode()).hexdigest()[:_DEFINITION_DIGEST_LENGTH]


def _make_learning_curve_key(headline_key: str) -> str:
    return f"all_rows/{headline_key}"


def _number_from_one(values: Sequence[float | None]) -> list[Point]:
    return [Point(step, value) for step, value in enumerate(values, 1) if value is not None]


def _get_metric_keys(result: Result) -> dict[str, str]:
    more_groups = []
    if result.cross_validation:
        more_groups.append(_FOLDS_GROUP)
    if any(gate.across for gate in result.gates):
        more_groups.append(_GAPS_GROUP)
    return make_metric_keys(result.metric_info, [*KEY_GROUPS, *more_groups])


def _get_slice_segments(result: Result) -> dict[str, str]:
    return make_name_segments(result.spec.slices)


def _get_slice_values(record: Value | SliceInfo) -> Texts:
    """Return the record's value in each column of its slice, in the alphabetical order of the columns."""
    _, values_by_column = record.slice_id
    return tuple(value for _, value in values_by_column)


def _prefix_defined_values(values: Mapping[str, float | None], prefix: str | None) -> dict[str, float]:
    return {shorten_key(add_prefix(prefix, key)): value for key, value in values.items() if value is not None}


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
    slice_segments = _get_slice_segments(result)
    gates = [gate for gate in result.gates if gate.across]
    group_segments = make_segments(_list_named_groups(gate) for gate in gates)
    gaps = {}
    for gate in gates:
        if gate.value is None or gate.slice_name is None:
            continue
        gap_or_ratio = gate.rule.partition("_")[0]  # of a rule such as "ratio_at_least"
        key = f"{_GAPS_GROUP}/{slice_segments[gate.slice_name]}/{metric_keys[gate.metric]}.{gap_or_ratio}"
        named_groups = _list_named_groups(gate)
        gaps[f"{key}.{group_segments[named_groups]}" if named_groups else key] = gate.value
    return gaps


def _list_named_groups(gate: GateResult) -> Texts:
    """Return the `reference` of an `across` gate, and then the groups that its `values` chose. It may have neither."""
    across = gate.across
    assert across
    reference = across.reference.values() if across.reference else ()
    chosen_groups = [*across.groups, *across.left_out] if across.chosen else []
    return (*reference, *sorted(describe_slice(group) for group in chosen_groups))


class _SliceNumber(NamedTuple):
    key_start: str
    """The key without the slice's value, such as "slices/region/recall"."""
    record: Value | SliceInfo
    """The record that holds the number, and tells its slice."""
    number: float | None


def _iter_slice_numbers(result: Result) -> Iterator[_SliceNumber]:
    metric_keys = _get_metric_keys(result)
    slice_segments = _get_slice_segments(result)
    for value in result.values:
        if value.slice_name is not None:
            slice_and_metric = f"{slice_segments[value.slice_name]}/{metric_keys[value.metric]}"
            yield _SliceNumber(f"slices/{slice_and_metric}", value, value.value)
            yield _SliceNumber(f"slice_deltas/{slice_and_metric}", value, value.delta)
    for info in result.data.slices:
        if info.slice_name is not None:
            yield _SliceNumber(f"slice_rows/{slice_segments[info.slice_name]}", info, info.rows)


def _collect_period_series(result: Result) -> dict[str, list[Point]]:
    """Return a series for each number of a slice by period, such as by week."""
    series: dict[str, list[Point]] = {}
    for key, record, number in _iter_slice_numbers(result):
        period = result.get_slice_period(record.slice_name)
        if not period:
            continue
        period_name = next(iter(record.slice.values()))
        if not period_name:  # the rows without a date
            continue
        points = series.setdefault(key, [])
        if number is not None:
            points.append(make_dated_point(period_name_to_date(period_name, period), float(number)))
    return series


def make_dated_point(day: date, value: float) -> Point:
    """Return a point whose step and timestamp both tell the day, so that the series of different runs line up."""
    since_epoch = day - _UNIX_EPOCH
    # The UI shows a timestamp in the reader's time zone, and noon in UTC is the same day in nearly all of them.
    timestamp = (since_epoch + timedelta(hours=12)) // timedelta(milliseconds=1)
    return Point(avoid_step_zero(since_epoch.days), value, max(timestamp, 0))  # MLflow refuses a time before 1970


# Prefixes


def add_prefix(prefix: str | None, key: str) -> str:
    """Return the key, tag name or artifact path under the prefix, if there is one."""
    return f"{prefix}/{key}" if prefix else key


def check_prefix(prefix: str | None) -> None:
    """Raise DataError unless the prefix is None or can begin a key in any store."""
    if prefix is None:
        return
    is_short_text = isinstance(prefix, str) and len(prefix) <= _MAX_PREFIX_LENGTH
    if not (is_short_text and all(is_legal_segment(segment, _MAX_PREFIX_LENGTH) for segment in prefix.split("/"))):
        raise DataError(
            f"The prefix {quote_value(prefix)} cannot be part of an MLflow key. Use up to 60 letters, digits, "
            "'_' and '-', with single dots, spaces or slashes between them, such as 'test' or 'fold/1'."
        )
