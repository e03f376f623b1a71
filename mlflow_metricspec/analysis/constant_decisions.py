"""Says so when deciding alike for every row beats a candidate that was judged against `constant`."""

from collections.abc import Mapping

from ..core.result import GateResult, Result
from .figures import figure


def beside_constant_decisions(result: Result, decisions: Mapping[str, Result]) -> Result:
    """`decisions` holds the values of each, under a name such as 'flagging every row'. No verdict changes."""
    assert result.baseline is not None
    ours = {(one.metric, one.slice_id): one for one in result.values}
    remarks = {}
    for name, decided in decisions.items():
        for other in decided.values:
            own, merit = ours[other.metric, other.slice_id], result.metric_info[other.metric].merit
            if own.value is None or other.value is None or merit(other.value) <= merit(own.value):
                continue
            # The gate has already weighed the decision that the baseline makes.
            if own.baseline is None or merit(other.value) - merit(own.baseline) > 1e-9 * abs(own.baseline):
                remarks[other.metric, other.slice_id] = (
                    f"{name} does better than the model, at {figure(other.value, own.value)} "
                    f"against {figure(own.value, other.value)}"
                )
    gates: list[GateResult] = []
    warnings: dict[str, str] = {}
    for gate in result.gates:
        if remark := remarks.get((gate.metric, gate.slice_id)):
            gate = gate.model_copy(update={"reason": f"{gate.reason} But {remark}."})
            warning = f"{gate.subject}: {remark}. The baseline `constant` makes the other decision."
            warnings.setdefault(gate.metric, warning)
        gates.append(gate)
    return result.model_copy(update={"gates": gates}).with_comparison_warnings(list(warnings.values()))
