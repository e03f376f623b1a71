"""Checks `threshold: {best: ...}`, a rule that picks the operating threshold on other rows."""

from ..core.errors import listing, quoted, unknown
from ..core.metric import Entries
from ..core.rules import ABSOLUTE_RULES, ThresholdRule
from ..core.spec_nodes import Node, Problems


def check_threshold_rule(rule: ThresholdRule, root: Node, entries: Entries, problems: Problems) -> None:
    stated = (root.at("metrics") or root.holding(None)).entries
    for node in metric_nodes(root):
        if (key := node.value) not in stated:
            problems.add(node, f"{unknown('metric', key, stated)} The rule uses a key of this spec's `metrics`.")
        elif key in entries and "prediction" not in entries[key].metric.reads():
            problems.add(node, f"{quoted(key)} reads scores, so it is the same at every threshold.")
        elif key in entries and entries[key].threshold is not None:
            problems.add(node, f"{quoted(key)} has a threshold of its own, so it is the same at every other.")
    if rule.best in entries and entries[rule.best].metric.better == "neither":
        problems.add(metric_nodes(root)[0], f"{quoted(rule.best)} has no better direction. Bound it in `subject_to`.")
    for constraint, node in zip(rule.subject_to or (), _constraint_nodes(root), strict=True):
        if not constraint.rules():
            problems.add(node, f"a constraint needs a bound: one of {listing(ABSOLUTE_RULES)}.")


def metric_nodes(root: Node) -> list[Node]:
    """Where a spec's rule names a metric."""
    nodes = [root.at("threshold", "best"), *(one.at("metric") for one in _constraint_nodes(root))]
    return [node for node in nodes if node and isinstance(node.value, str)]


def _constraint_nodes(root: Node) -> list[Node]:
    return (root.at("threshold", "subject_to") or root.holding(None)).items
