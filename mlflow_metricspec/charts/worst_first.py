"""Which slices a reader should see first."""

from collections.abc import Sequence

from ..core.result import MetricInfo, Result, SliceId, Value

DIRECTIONS = {"higher": "higher is better", "lower": "lower is better", "zero": "best at 0"}


def by_slice(result: Result) -> dict[tuple[str, str], list[Value]]:
    """(slice name, metric) to its values, worst first."""
    groups: dict[tuple[str, str], list[Value]] = {}
    for value in result.values:
        if value.slice_name is not None:
            groups.setdefault((value.slice_name, value.metric), []).append(value)
    return {key: _ordered(values, result.metric_info[key[1]]) for key, values in groups.items()}


def leading(result: Result) -> list[tuple[str, str]]:
    """(slice name, metric) for the metrics that each slice is gated on, or else for the spec's first."""
    gated = dict.fromkeys((gate.slice_name, gate.metric) for gate in result.gates if gate.slice_name)
    names = dict.fromkeys(info.slice_name for info in result.data.slices if info.slice_name)
    first = next(iter(result.metric_info))
    return [*gated, *((name, first) for name in names if all(name != other for other, _ in gated))]


def slice_label(value: Value) -> str:
    return ", ".join("(missing)" if text is None else text for text in value.slice.values())


def undersized(result: Result) -> set[SliceId]:
    """The slices whose intervals are too shaky to call a difference better or worse."""
    return {info.slice_id for info in result.data.slices if info.undersized}


def compared(values: Sequence[Value]) -> bool:
    return any(value.delta is not None for value in values)


def change(value: Value, better: str) -> str:
    """'better' or 'worse' when the whole interval of the difference says so, and otherwise nothing."""
    if value.delta_low is None or value.delta_high is None or value.delta_low <= 0 <= value.delta_high:
        return ""
    rose = value.delta_low > 0
    if better != "zero":
        return "better" if rose == (better == "higher") else "worse"
    if value.low is None or value.high is None or value.baseline is None:
        return ""
    # A move toward zero is certain only while the candidate stays on the baseline's side of it.
    if value.low * value.baseline <= 0 or value.high * value.baseline <= 0:
        return ""
    return "better" if rose == (value.baseline < 0) else "worse"


def _ordered(values: list[Value], metric: MetricInfo) -> list[Value]:
    """By the loss against the baseline where there is one, else by value. Undefined values come last."""

    def rank(value: Value) -> tuple[int, float]:
        if value.value is None:
            return 2, 0.0
        if value.baseline is None:
            return 1, metric.merit(value.value)
        return 0, metric.merit(value.value) - metric.merit(value.baseline)

    return sorted(values, key=rank)
