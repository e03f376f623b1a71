"""Gates that would pass models which their author means to stop."""

from collections.abc import Iterator, Sequence

from ..core.metric import Entries
from ..core.result import ABSOLUTE_RULES, Rule
from .model import Gate


def idle_gates(gates: Sequence[Gate], metrics: Entries) -> Iterator[tuple[Gate, Rule, str]]:
    """Each such rule of a gate, with a warning."""
    stated = {(gate.metric, gate.each, rule) for gate in gates for rule, _ in gate.rules()}
    for gate in gates:
        metric = metrics[gate.metric].metric
        low, high = metric.bounds
        at_least, at_most, within = ((gate.metric, gate.each, rule) in stated for rule in ABSOLUTE_RULES)
        is_one_sided = not (within or (at_least and at_most))
        if gate.gap_at_most is not None and gate.gap_at_most >= high - low:
            warning = f"lies between {low:g} and {high:g}, so no gap is above {gate.gap_at_most:.12g}"
            yield gate, "gap_at_most", f"{gate.metric} {warning}."
        if gate.ratio_at_least and gate.reference is not None and metric.better == "lower":
            warning = "is better when lower, and a ratio to a `reference` passes any group that is higher, however far"
            yield gate, "ratio_at_least", f"{gate.metric} {warning}. Use `gap_at_most`, or leave the reference out."
        for rule in ABSOLUTE_RULES:
            if (bound := getattr(gate, rule)) is None:
                continue
            # `at_most: 5` on a rate, meant as 5%.
            if bound > max(-low, high) if rule == "within" else not low <= bound <= high:
                warning = f"lies between {low:g} and {high:g}, so {bound:.12g} gives every model the same verdict"
            elif metric.better == "zero" and low < 0 < high and is_one_sided:
                warning = (
                    f"is best at 0, and `{rule}: {bound:.12g}` passes any value on the other side, however far. "
                    f"To bound both sides, write `within: {abs(bound):.12g}`"
                )
            else:
                continue
            yield gate, rule, f"{gate.metric} {warning}."
