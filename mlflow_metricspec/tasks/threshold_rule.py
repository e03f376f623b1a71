"""`threshold: {best: ...}`: a rule that picks the operating threshold on other rows."""

from pydantic import Field

from ..core.errors import listing, quoted, unknown
from ..core.metric import Entries
from ..core.result import ABSOLUTE_RULES, Rule
from ..core.spec_nodes import Node, Problems
from ..core.spec_parts import SpecPart


class Constraint(SpecPart):
    metric: str
    at_least: float | None = None
    at_most: float | None = None
    within: float | None = Field(default=None, ge=0)

    def rules(self) -> list[tuple[Rule, float]]:
        return [(name, bound) for name in ABSOLUTE_RULES if (bound := getattr(self, name)) is not None]


class ThresholdRule(SpecPart):
    best: str
    subject_to: tuple[Constraint, ...] | None = None

    def bounds(self) -> list[tuple[str, Rule, float]]:
        """Each with its metric, in one order however they were written."""
        return sorted({(one.metric, *rule) for one in self.subject_to or () for rule in one.rules()})

    def metrics(self) -> list[str]:
        return list(dict.fromkeys([self.best, *(metric for metric, *_ in self.bounds())]))

    def check(self, root: Node, entries: Entries, problems: Problems) -> None:
        stated = (root.at("metrics") or root.holding(None)).entries
        for node in metric_nodes(root):
            if (key := node.value) not in stated:
                problems.add(node, f"{unknown('metric', key, stated)} The rule uses a key of this spec's `metrics`.")
            elif key in entries and "prediction" not in entries[key].metric.reads():
                problems.add(node, f"{quoted(key)} reads scores, so it is the same at every threshold.")
            elif key in entries and entries[key].threshold is not None:
                problems.add(node, f"{quoted(key)} has a threshold of its own, so it is the same at every other.")
        if self.best in entries and entries[self.best].metric.better == "neither":
            problems.add(
                metric_nodes(root)[0], f"{quoted(self.best)} has no better direction. Bound it in `subject_to`."
            )
        for constraint, node in zip(self.subject_to or (), _constraint_nodes(root), strict=True):
            if not constraint.rules():
                problems.add(node, f"a constraint needs a bound: one of {listing(ABSOLUTE_RULES)}.")


def metric_nodes(root: Node) -> list[Node]:
    """Where a spec's rule names a metric."""
    nodes = [root.at("threshold", "best"), *(one.at("metric") for one in _constraint_nodes(root))]
    return [node for node in nodes if node and isinstance(node.value, str)]


def _constraint_nodes(root: Node) -> list[Node]:
    return (root.at("threshold", "subject_to") or root.holding(None)).items
