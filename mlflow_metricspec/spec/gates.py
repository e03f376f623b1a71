"""One entry of `gates`: by itself, and then against the spec's metrics and slices."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..core.errors import listing
from ..core.labels import respelled, spelling
from ..core.metric import Entries, Metric, ideal_of
from ..core.rules import ABSOLUTE_RULES, ACROSS_RULES, RELATIVE_RULES, RULES, Gate, Rule, Slice
from ..core.spec_nodes import Node, Problems, wrong_type
from .notices import BOUND_OUT_OF_RANGE, NO_INTERVAL_TO_COMPARE
from .validation import INVALID, validate

PERCENTAGE = re.compile(r"([0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+)\s*%")


def read_gate(node: Node, problems: Problems) -> Any:
    """INVALID after a problem with a type."""
    before, typed = problems.count, dict(node.entries)
    if (values := node.at("values")) and isinstance(values.value, list):
        typed["values"] = _as_text(values)
    if reference := node.at("reference"):
        typed["reference"] = _as_text(reference)
    made = validate(Gate, node.holding(typed) if typed else node, problems)
    percentages = {}
    for rule in RELATIVE_RULES:
        if not (margin := node.at(rule)):
            continue
        if isinstance(margin.value, str) and (percentage := PERCENTAGE.fullmatch(margin.value.strip())):
            percentages[rule] = f"{percentage[1]}%"
        elif isinstance(margin.value, str) or (isinstance(margin.value, int | float) and margin.value < 0):
            problems.add(margin, wrong_type(margin, "zero or more, as a number or a percentage such as 2%"))
    if problems.count > before:
        return INVALID
    if not made.rules():
        problems.add(node, f"a gate needs a rule: one of {listing(RULES)}.")
    if None not in (made.at_least, made.at_most) and made.at_least > made.at_most:
        problems.add(node, "`at_least` is above `at_most`, so nothing can pass.")
    if values and made.values and not made.slice_name:
        problems.add(values, "these are values of a slice, so name that as `each` or `across`.")
    _check_across(made, node, problems)
    return made.model_copy(update=percentages)


def _check_across(gate: Gate, node: Node, problems: Problems) -> None:
    if gate.each and gate.across:
        problems.add(node, "state `each` or `across`, not both.")
        return
    for rule, _ in gate.rules():
        if rule in ACROSS_RULES and not gate.across:
            problems.add(node.value[rule], "this sets a slice's values against each other, so name it as `across`.")
        elif gate.across and rule not in ACROSS_RULES:
            message = f"`across` takes {' or '.join(f'`{one}`' for one in ACROSS_RULES)}. For this rule, write `each`."
            problems.add(node.value[rule], message)
    if gate.reference is not None and not gate.across:
        problems.add(node.value["reference"], "this is a value of a slice, so name that as `across`.")
    if (gate.ratio_at_least or 0) > 1:
        message = "the lowest over the highest is at most 1, so 80% is 0.8."
        problems.refuse(node.value["ratio_at_least"], BOUND_OUT_OF_RANGE, message)
    if gate.across and gate.values and len(set(map(repr, (*gate.values, *filter(None, [gate.reference]))))) < 2:
        problems.add(node.value["values"], "a gap needs two groups or more.")


def check_gate(gate: Gate, node: Node, metrics: Entries, slices: Mapping[str, Slice], problems: Problems) -> None:
    if gate.metric in metrics and metrics[gate.metric].metric.better == "neither":
        for rule in (rule for rule, _ in gate.rules() if rule in RELATIVE_RULES):
            problems.add(node.value[rule], f"{gate.metric} has no better direction. Use `at_least` and `at_most`.")
    if not (sliced := slices.get(gate.slice_name or "")):
        return
    named = list(zip(gate.values, node.value["values"].items, strict=True)) if gate.values else []
    for value, item in named if gate.reference is None else [*named, (gate.reference, node.value["reference"])]:
        if not (value.keys() == set(sliced.columns) if isinstance(value, dict) else len(sliced.columns) == 1):
            problems.add(item, f"must be a mapping with a value for each of {listing(sliced.columns)}.")


def check_rules(gate: Gate, node: Node, metric: Metric, has_folds: bool, problems: Problems) -> None:
    """Refuse each rule that gives every model the same verdict, or that would judge a difference by luck."""
    low, high = metric.bounds
    has_interval = has_folds or all(statistic.resampled for statistic in metric.statistics())
    for rule, bound in gate.rules():
        if rule not in ABSOLUTE_RULES and gate.judge == "interval" and not has_interval:
            problems.refuse(
                node.value[rule],
                NO_INTERVAL_TO_COMPARE,
                f"{gate.metric} has no interval, so a difference in it cannot be told from luck. "
                "To judge its value alone, add `judge: point` to the gate.",
            )
        if not isinstance(bound, str) and not _is_within_range(rule, bound, metric):
            hint = f" For {bound:.12g}%, write {bound / 100:.12g}." if high <= 1 < bound <= 100 else ""
            problems.refuse(
                node.value[rule],
                BOUND_OUT_OF_RANGE,
                f"{gate.metric} lies between {low:g} and {high:g}, so `{rule}: {bound:.12g}` gives every model the "
                f"same verdict.{hint}",
            )


def _is_within_range(rule: Rule, bound: float, metric: Metric) -> bool:
    low, high = metric.bounds
    if rule in ("at_least", "at_most"):
        return low <= bound <= high
    if rule == "within":
        return bound <= max(ideal_of(metric) - low, high - ideal_of(metric))
    return rule == "ratio_at_least" or bound <= high - low


def lone_bound(gate: Gate, gates: Sequence[Gate]) -> Rule | None:
    """Return the gate's `at_least` or `at_most`, if none of the `gates` bounds the same values on their other side."""
    alike = [other for other in gates if (other.metric, other.each) == (gate.metric, gate.each)]
    stated = {rule for other in alike for rule, _ in other.rules() if rule in ABSOLUTE_RULES}
    return next((rule for rule, _ in gate.rules() if stated == {rule} and rule != "within"), None)


def one_sided_advice(metric: str, rule: Rule, bound: float) -> str:
    """Return what to say of a lone bound on a metric that is best at 0."""
    return (
        f"{metric} is best at 0, and `{rule}: {bound:.12g}` passes any value on the other side, however far. "
        f"To bound both sides, write `within: {abs(bound):.12g}`, or state both `at_least` and `at_most`."
    )


def _as_text(node: Node) -> Node:
    """Slice values as they were typed, since the data's `01` and `1.10` are not its `1` and `1.1`."""
    if isinstance(node.value, list):
        return node.holding(list(map(_as_text, node.value)))
    if isinstance(node.value, dict):
        return node.holding({column: _as_text(item) for column, item in node.value.items()})
    return node if node.value is None else node.holding(respelled(spelling(node.typed or node.value)))
