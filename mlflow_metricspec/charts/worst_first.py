"""Which slices a reader should see first."""

from collections.abc import Sequence

from ..result.model import MetricInfo, Result, SliceId, Value

DIRECTIONS = {
    "higher": "higher is better",
    "lower": "lower is better",
    "zero": "best at 0",
    "neither": "no better direction",
}


def direction_in_words(better: str, ideal: float) -> str:
    return f"best at {ideal:g}" if ideal else DIRECTIONS[better]


def direction_of(result: Result, metric: str) -> str:
    info = result.metric_info[metric]
    sign = f"; above it, {info.meaning_above_best}" if info.meaning_above_best else ""
    return direction_in_words(info.better, info.ideal) + sign


def by_slice(result: Result) -> dict[tuple[str, str], list[Value]]:
    """(slice name, metric) to its values: periods in time order, and others worst first."""
    groups: dict[tuple[str, str], list[Value]] = {}
    for value in result.values:
        if value.slice_name is not None:
            groups.setdefault((value.slice_name, value.metric), []).append(value)
    small = undersized(result)
    return {
        (name, metric): values if result.period_of(name) else _ordered(values, result.metric_info[metric], small)
        for (name, metric), values in groups.items()
    }


def the_few(result: Result, values: list[Value], most: int) -> list[Value]:
    """Of a group from `by_slice`. Half of the periods are the latest, and the others are the worst before those."""
    if len(values) <= most or not result.period_of(values[0].slice_name):
        return values[:most]
    latest = [one for one in values if None not in one.slice.values()][-((most + 1) // 2) :]
    worst = _ordered(values, result.metric_info[values[0].metric], undersized(result))
    shown = list(dict.fromkeys(one.slice_id for one in (*latest, *worst)))[:most]
    return [one for one in values if one.slice_id in shown]


def order_of(result: Result, values: Sequence[Value]) -> str:
    if result.period_of(values[0].slice_name):
        return "in time order"
    if (better := result.metric_info[values[0].metric].better) in ("neither", "zero"):
        return "lowest first" if better == "neither" else "furthest first"
    return "worst difference first" if compared(values) else "worst first"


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


def change(value: Value, metric: MetricInfo) -> str:
    """'better' or 'worse' when the whole interval of the difference says so, and otherwise nothing."""
    if value.delta_low is None or value.delta_high is None or value.delta_low <= 0 <= value.delta_high:
        return ""
    if (better := metric.better) == "neither":
        return ""
    rose = value.delta_low > 0
    if better != "zero":
        return "better" if rose == (better == "higher") else "worse"
    if value.low is None or value.high is None or value.baseline is None:
        return ""
    # A move toward zero is certain only while the candidate stays on the baseline's side of it.
    low, high, baseline = (one - metric.ideal for one in (value.low, value.high, value.baseline))
    if low * baseline <= 0 or high * baseline <= 0:
        return ""
    return "better" if rose == (baseline < 0) else "worse"


def furthest(result: Result, values: Sequence[Value]) -> Value | None:
    """Of the slices of a metric that is best at 0, the one that should stand out."""
    if (info := result.metric_info[values[0].metric]).better != "zero" or len(values) < 2:
        return None
    first = _ordered(list(values), info, small := undersized(result))[0]
    return None if first.slice_id in small or first.value in (None, info.ideal) else first


def _ordered(values: list[Value], metric: MetricInfo, small: set[SliceId]) -> list[Value]:
    """By the loss against the baseline where there is one, else by value. Then undefined values, then small slices.

    A bias goes by its size alone: the constant model is most biased in the very slices in which the candidate is.
    """

    def rank(value: Value) -> tuple[bool, int, float]:
        is_small = value.slice_id in small
        if value.value is None:
            return is_small, 2, 0.0
        if value.delta is None or value.baseline is None or metric.better in ("neither", "zero"):
            return is_small, 1, metric.signed_score(value.value)
        return is_small, 0, metric.signed_score(value.value) - metric.signed_score(value.baseline)

    return sorted(values, key=rank)
