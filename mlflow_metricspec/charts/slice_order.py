"""Decides which slices a reader sees first, so that the charts and the report's tables agree.

A spec's slice, such as `region`, splits the rows into parts, such as north and south. The result holds a `Value` for
each metric in each part. Here a *group* is the values of one metric in all the parts of one slice. A group becomes one
panel of a chart, or one table of the report.
"""

from collections.abc import Iterable, Sequence

from ..inference.estimate import Estimate
from ..result.model import Result
from ..result.records import MetricInfo, SliceId, Value

SliceAndMetric = tuple[str, str]
"""The name of a slice, and the key of a metric."""


def group_by_slice(result: Result) -> dict[SliceAndMetric, list[Value]]:
    """Return the result's values for each slice and metric. Periods stay in time order, and others go worst first."""
    groups: dict[SliceAndMetric, list[Value]] = {}
    for value in result.values:
        if value.slice_name is not None:
            groups.setdefault((value.slice_name, value.metric), []).append(value)
    undersized_ids = find_undersized_ids(result)
    for (slice_name, metric), values in groups.items():
        if not result.get_slice_period(slice_name):
            groups[slice_name, metric] = _sort_worst_first(values, result.metric_info[metric], undersized_ids)
    return groups


def list_leading_groups(result: Result) -> list[SliceAndMetric]:
    """Return the groups to show first: every one that has a gate, then each other slice with the first metric."""
    gated = dict.fromkeys((gate.slice_name, gate.metric) for gate in result.gates if gate.slice_name)
    gated_slice_names = {slice_name for slice_name, _ in gated}
    slice_names = dict.fromkeys(info.slice_name for info in result.data.slices if info.slice_name)
    first_metric = next(iter(result.metric_info))
    ungated = [(slice_name, first_metric) for slice_name in slice_names if slice_name not in gated_slice_names]
    return [*gated, *ungated]


def select_values_to_show(result: Result, values: list[Value], max_count: int) -> list[Value]:
    """Return at most `max_count` values of a group from `group_by_slice`, in the group's order.

    Those that fail a gate are chosen first, and then the worst ones. Of periods, up to half are the latest ones, as far
    as the failing ones and the very worst leave room for them.
    """
    if len(values) <= max_count:
        return values
    metric = values[0].metric
    worst_first = _sort_worst_first(values, result.metric_info[metric], find_undersized_ids(result))
    failing_ids = find_failing_ids(result, metric)
    by_priority = [value for value in worst_first if value.slice_id in failing_ids]
    if result.get_slice_period(values[0].slice_name):
        latest_first = [value for value in reversed(values) if has_date(value)]
        by_priority += [worst_first[0], *latest_first[: (max_count + 1) // 2]]
    ids_by_priority = list(dict.fromkeys(value.slice_id for value in (*by_priority, *worst_first)))
    shown_ids = set(ids_by_priority[:max_count])
    return [value for value in values if value.slice_id in shown_ids]


def sort_failing_groups_first(result: Result, keys: Iterable[SliceAndMetric]) -> list[SliceAndMetric]:
    """Move the groups in which a gate fails to the front, so that a limit on the number of panels cannot hide them."""
    failing = {(gate.slice_name, gate.metric) for gate in result.gates if gate.verdict == "fail"}
    return sorted(keys, key=lambda key: key not in failing)


def describe_order(result: Result, values: Sequence[Value]) -> str:
    """Say how a group from `group_by_slice` is sorted, such as "worst first"."""
    if result.get_slice_period(values[0].slice_name):
        return "in time order"
    better = result.metric_info[values[0].metric].better
    if better == "neither":
        return "lowest first"
    if better == "zero":
        return "furthest first"
    return "worst difference first" if has_differences(values) else "worst first"


def find_furthest_from_ideal(result: Result, values: Sequence[Value]) -> Value | None:
    """Return the value to highlight in a group whose metric has an ideal value, as a bias has at 0.

    It is the one furthest from the ideal. Return None for any other metric, for a group of one, and if no part with
    enough rows is off the ideal.
    """
    info = result.metric_info[values[0].metric]
    if info.better != "zero" or len(values) < 2:
        return None
    undersized_ids = find_undersized_ids(result)
    worst = _sort_worst_first(values, info, undersized_ids)[0]
    if worst.slice_id in undersized_ids or worst.value in (None, info.ideal):
        return None
    return worst


def find_worst_fold(info: MetricInfo, fold_values: Sequence[float | None]) -> int | None:
    """Return the index of the fold with the worst value, or None if the metric has no direction or the folds agree."""
    score_by_index = {index: info.signed_score(value) for index, value in enumerate(fold_values) if value is not None}
    if info.better == "neither" or len(set(score_by_index.values())) < 2:
        return None
    return min(score_by_index, key=score_by_index.__getitem__)


def find_failing_ids(result: Result, metric: str) -> set[SliceId]:
    """Return the ids of the parts, such as regions or weeks, in which a gate on this metric fails."""
    return {gate.slice_id for gate in result.gates if gate.metric == metric and gate.slice and gate.verdict == "fail"}


def estimate_gain(value: Value, info: MetricInfo) -> Estimate | None:
    """Return by how much the value is better than the baseline's, with its interval. A loss is negative.

    For a metric with an ideal value, that is how much nearer to it the value lies, on whichever side. Return None
    if the difference has no interval, or the metric no better direction.
    """
    if value.value is None or value.baseline is None or info.better == "neither":
        return None
    low, high = value.delta_low, value.delta_high
    if info.better == "zero":
        low, high = value.distance_change or (None, None)
    if low is None or high is None:
        return None
    gain = info.signed_score(value.value) - info.signed_score(value.baseline)
    return Estimate(gain, low, high) if info.better == "higher" else Estimate(gain, -high, -low)


def classify_change(value: Value, info: MetricInfo) -> str:
    """Return "better" or "worse" if the whole interval of the gain over the baseline says so, or else ""."""
    gain = estimate_gain(value, info)
    if gain is None:
        return ""
    low, high = gain.scale_interval(1)
    if low > 0:
        return "better"
    return "worse" if high < 0 else ""


def format_slice_label(value: Value) -> str:
    """Name the part of a slice that a value was measured in: "north", or "north, mobile" for two crossed columns."""
    return ", ".join("(missing)" if text is None else text for text in value.slice.values())


def find_undersized_ids(result: Result) -> set[SliceId]:
    """Return the ids of the parts with so few rows that their intervals cannot call a difference better or worse."""
    return {info.slice_id for info in result.data.slices if info.undersized}


def has_differences(values: Sequence[Value]) -> bool:
    """Return whether any of the values has a difference from a baseline."""
    return any(value.delta is not None for value in values)


def has_date(value: Value) -> bool:
    """Return whether a value of a `period` slice belongs to a period, and not to the rows whose date is missing."""
    return None not in value.slice.values()


def _sort_worst_first(values: Sequence[Value], info: MetricInfo, undersized_ids: set[SliceId]) -> list[Value]:
    """Sort by the loss against the baseline, or else by the value. Undefined values follow, and then small parts.

    A metric with an ideal value, such as a bias, goes by its distance from the ideal even if there is a baseline,
    because the constant baseline is most biased in the very slices in which the candidate is.
    """
    compared_tier, uncompared_tier, undefined_tier = range(3)

    def sort_key(value: Value) -> tuple[bool, int, float]:
        is_undersized = value.slice_id in undersized_ids
        if value.value is None:
            return is_undersized, undefined_tier, 0.0
        score = info.signed_score(value.value)  # higher is better
        if value.delta is None or value.baseline is None or info.better in ("neither", "zero"):
            return is_undersized, uncompared_tier, score
        return is_undersized, compared_tier, score - info.signed_score(value.baseline)

    return sorted(values, key=sort_key)
