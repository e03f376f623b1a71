"""How a notice keeps a gate from passing, and the doubts that only a judged gate shows."""

from collections.abc import Iterator, Sequence

from ..core.notices import Notice
from ..core.rules import ABSOLUTE_RULES, Gate, Rule
from ..plugins import registry
from ..result.model import Result
from ..result.records import GateResult, make_slice_id
from ..spec.gates import describe_one_sided_bound, find_one_sided_rule
from . import notices

_MEANT_AS_PERCENT: tuple[Rule, ...] = ("at_most", "no_worse_than", "gap_at_most")


def withhold(gate: GateResult, result: Result, own_doubts: Sequence[Notice]) -> GateResult:
    """Return the gate as inconclusive, with the messages of its `own_doubts` and of the result's that touch it.

    A `fail` stands.
    """
    doubts = [*(notice for notice in result.notices if notice.withholds and _touches(notice, gate)), *own_doubts]
    if gate.verdict == "fail" or not doubts:
        return gate
    lead = "But the pass is withheld." if gate.verdict == "pass" else "Besides, a pass would be withheld."
    reason = " ".join([gate.reason, lead, *dict.fromkeys(notice.message for notice in doubts)])
    codes = list(dict.fromkeys(notice.code for notice in doubts))
    return gate.model_copy(update={"verdict": "inconclusive", "reason": reason, "withheld_by": codes})


def doubts_on(result: Result, metric: str) -> list[Notice]:
    """Return the notices that would withhold a pass on this metric over all rows, whatever the gate."""
    return [
        notice
        for notice in result.notices
        if notice.withholds
        and metric in notice.metrics
        and not (notice.slice or notice.sliced_by or notice.from_judging)
    ]


def _touches(notice: Notice, gate: GateResult) -> bool:
    if gate.metric not in notice.metrics or (notice.rules and gate.rule not in notice.rules):
        return False
    slices = gate.across.groups if gate.across else [gate.slice]
    if notice.sliced_by and not any(notice.sliced_by in where for where in slices):
        return False
    return not notice.slice or make_slice_id(None, notice.slice) in [make_slice_id(None, where) for where in slices]


def check_gate(judged: GateResult, stated: Gate, all_stated: Sequence[Gate], result: Result) -> Iterator[Notice]:
    """Yield a notice for each way in which a gate's pass may not be what its author meant."""
    if judged.verdict != "pass" or judged.bound is None:
        return
    assert judged.low is not None and judged.high is not None
    info, bound = result.metric_info[judged.metric], judged.bound
    scope = {"metrics": [judged.metric], "rules": [judged.rule], "from_judging": True}
    if notices.NARROW_INTERVAL.code in judged.withheld_by:
        yield notices.NARROW_INTERVAL.notice(
            f"A few extreme rows decide {judged.metric}, and other data may hold larger ones, which no interval can "
            "show. Evaluate on more rows, or gate on a metric that such rows move less.",
            **scope,
        )
    is_lone = find_one_sided_rule(stated, all_stated) == judged.rule
    is_magnitude = bound > 0 if judged.rule == "at_most" else bound < 0
    if is_lone and is_magnitude and info.better == "zero" and not info.ideal:
        if max(-judged.low, judged.high) > abs(bound):
            yield notices.ONE_SIDED_BOUND.notice(describe_one_sided_bound(judged.metric, judged.rule, bound), **scope)
    elif judged.rule in _MEANT_AS_PERCENT and (is_lone or judged.rule != "at_most"):
        worst = -judged.low if judged.rule == "no_worse_than" and info.better == "higher" else judged.high
        is_number = not isinstance(getattr(stated, judged.rule), str)
        if is_number and bound >= 1 and worst > bound / 100 and _is_a_fraction(judged.metric, result):
            yield notices.FRACTION_OR_PERCENT.notice(
                f"{judged.metric} is a fraction, so `{judged.rule}: {bound:g}` means {bound:.0%}. "
                f"For {bound:g}%, write {bound / 100:g}.",
                **scope,
            )
    needs_interval = stated.judge == "interval"
    if needs_interval and (result.level is None if info.resampled else judged.rule not in ABSOLUTE_RULES):
        message = (
            f"{judged.metric} was stored without an interval, so its value cannot be told from luck. "
            "Evaluate the model again, or state `judge: point`."
        )
        yield notices.NO_STORED_INTERVAL.notice(message, **scope)


def _is_a_fraction(metric: str, result: Result) -> bool:
    """Whether people quote the metric as a percentage, as far as its class or its `scale` tells."""
    stated = result.spec.get_metric_entry(metric)
    kind = registry.find_metric_class(result.metric_info[metric])
    return bool(kind and (kind.is_fraction or kind.bounds == (0, 1))) or stated.get("scale") == [0, 1]
