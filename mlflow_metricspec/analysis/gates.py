"""Judges a result's gates. docs/gates.md states the rules."""

import math
from collections.abc import Iterable

from ..core.notices import Notice
from ..core.rules import RELATIVE_RULES
from ..result.model import RESULT_FORMAT, Result
from ..result.records import GateResult, Verdict
from .acceptance import AcceptanceRegion
from .comparison import Pairing, with_baseline, without_baseline
from .gaps import GapJudge
from .inherited_notices import recheck
from .rule_judge import RuleJudge
from .withholding import check_gate, withhold

WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")


def judge(
    candidate: Result,
    baseline: Result | None = None,
    name: str = "",
    paired: bool = True,
    notices: Iterable[Notice] = (),
) -> Result:
    """The candidate with its differences from the baseline, its gates and its verdict.

    `name` is the baseline's, and `notices` are those that arose in finding it.
    """
    result = without_baseline(recheck(candidate))
    if baseline is not None:
        result = with_baseline(result, baseline, name, paired)
    stated = result.spec.gates
    pairing = Pairing.of(result, baseline, paired) if baseline is not None and stated else None
    judged = [
        (gate, outcome)
        for gate in stated
        for rule in gate.list_rules()
        for outcome in (GapJudge if gate.across else RuleJudge)(result, pairing, gate, *rule).judged()
    ]
    # A model that is its own baseline has said the same of itself.
    result = result.with_notices(
        notice.with_fields(from_judging=True) for notice in notices if notice not in result.notices
    )
    doubts = [list(check_gate(outcome, gate, stated, result)) for gate, outcome in judged]
    gates = [withhold(outcome, result, own) for (_, outcome), own in zip(judged, doubts, strict=True)]
    result = result.with_notices(doubt for own in doubts for doubt in own)
    return result.with_fields(format=RESULT_FORMAT, gates=gates, verdict=worst(gate.verdict for gate in gates))


def worst(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    return min(filter(None, verdicts), key=WORST_FIRST.index, default=None)


def gates_worst_first(result: Result) -> list[GateResult]:
    """By verdict. Metrics differ in their units, so they take turns, each with its largest shortfall first."""
    alike: dict[object, list[int]] = {}
    for at, gate in enumerate(result.gates):
        alike.setdefault((gate.verdict, gate.metric, gate.rule == "ratio_at_least"), []).append(at)
    turns = {
        at: (WORST_FIRST.index(result.gates[at].verdict), turn, some[0])
        for some in alike.values()
        for turn, at in enumerate(sorted(some, key=lambda at: -_shortfall(result, result.gates[at])))
    }
    return [result.gates[at] for at in sorted(turns, key=turns.__getitem__)]


def _shortfall(result: Result, gate: GateResult) -> float:
    if gate.value is None or gate.bound is None:
        return -math.inf
    if gate.rule in RELATIVE_RULES:
        demand = AcceptanceRegion.on_difference(
            gate.rule, gate.bound, result.metric_info[gate.metric].better == "higher", 0
        )
    else:
        demand = AcceptanceRegion.on_value(gate.rule, gate.bound)
    return max(demand.lowest - gate.value, gate.value - demand.highest)


def verdict_sentence(result: Result) -> str:
    if result.verdict is None:
        return "The spec has no gates."
    if result.verdict == "pass":
        return "The gate passes." if len(result.gates) == 1 else f"All {len(result.gates)} gates pass."
    deciding = [gate for gate in gates_worst_first(result) if gate.verdict == result.verdict]
    one, many = ("fails", "fail") if result.verdict == "fail" else ("is inconclusive", "are inconclusive")
    count = f"{len(deciding)} of {len(result.gates)} gates" if len(result.gates) > 1 else "The gate"
    # No number of rows settles a withheld gate, so its remedy comes first.
    shown = next((gate for gate in deciding if gate.withheld_by), deciding[0])
    return f"{count} {one if len(deciding) == 1 else many}: {shown.reason}"
