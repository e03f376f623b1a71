"""Gates that would pass models which their author means to stop."""

from collections.abc import Iterator, Sequence

from ..core.metric import Entries
from ..core.result import Rule
from .model import Gate

_OPPOSITE: dict[Rule, Rule] = {"at_least": "at_most", "at_most": "at_least"}


def idle_gates(gates: Sequence[Gate], metrics: Entries) -> Iterator[tuple[Gate, Rule, str]]:
    """Each such rule of a gate, with a warning."""
    for gate in gates:
        metric = metrics[gate.metric].metric
        low, high = metric.bounds
        alike = [other for other in gates if (other.metric, other.each) == (gate.metric, gate.each)]
        stated = {rule for other in alike for rule, _ in other.rules()}
        for rule in ("at_least", "at_most", "within"):
            if (bound := getattr(gate, rule)) is None:
                continue
            # `at_most: 5` on a rate, meant as 5%.
            if bound > max(-low, high) if rule == "within" else not low <= bound <= high:
                warning = f"lies between {low:g} and {high:g}, so {bound:.12g} gives every model the same verdict"
            elif metric.better == "zero" and low < 0 < high and not stated & {"within", _OPPOSITE.get(rule)}:
                warning = (
                    f"is best at 0, and `{rule}: {bound:.12g}` passes any value on the other side, however far. "
                    f"To bound both sides, write `within: {abs(bound):.12g}`"
                )
            else:
                continue
            yield gate, rule, f"{gate.metric} {warning}."
