"""From merged nodes to the parts of a Spec. A faulty part is left out, and the rest is still checked."""

import logging
from collections.abc import Callable
from typing import Any

from ..errors import quoted
from . import entries
from .classes import check_labels
from .keys import SIMPLE
from .model import Columns
from .nodes import Keys, Node, Problems
from .validation import INVALID, unknown, validate

_log = logging.getLogger(__name__)

_BUILDERS: dict[str, Callable[..., Any]] = {
    "metrics": entries.metric_entry,
    "slices": entries.slice_,
    "artifacts": entries.artifact,
}
_TASKS_OF = {"positive_label": ("binary",), "threshold": ("binary",), "classes": ("binary", "multiclass")}


class Draft:
    """Each part checked by itself. A spec that is only extended need be no more than this."""

    def __init__(self, root: Node, problems: Problems, task: str | None = None) -> None:
        self.root, self._problems = root, problems
        self.parts: dict[str, Any] = {"task": task} if task else {}
        self.failed: set[Keys] = set()
        stated = {key: node for key, node in root.entries.items() if node.value is not None}
        for key, node in stated.items():
            if key in SIMPLE:
                self._keep(self.parts, (key,), validate(SIMPLE[key], node, problems))
        if "columns" in stated:
            self._keep(self.parts, ("columns",), self._columns(stated["columns"]))
        for key, build in _BUILDERS.items():
            if key in stated:
                self.parts[key] = {}
                for name, node in stated[key].entries.items():
                    self._keep(self.parts[key], (key, name), build(name, node, self.task, problems))
        self._gates = stated["gates"].items if "gates" in stated else []
        made = (entries.gate(node, problems) for node in self._gates)
        self.parts["gates"] = tuple(dict.fromkeys(gate for gate in made if gate is not INVALID))
        self.parts["locked"] = tuple(dict.fromkeys(self.parts.get("locked", ())))

    @property
    def task(self) -> Any:
        return self.parts.get("task")

    def _keep(self, parts: dict[str, Any], keys: Keys, made: Any) -> None:
        if made is INVALID:
            self.failed.add(keys)
        else:
            parts[keys[-1]] = made

    def _columns(self, node: Node) -> Any:
        columns = validate(Columns, node, self._problems)
        score = node.at("score")
        if columns is INVALID or not score or not isinstance(score.value, dict):
            return columns
        if None in score.value or len(columns.score) < len(score.value):
            self._problems.add(score, "each key must be a class, and a different one.")
            return INVALID
        return columns

    def check_whole(self, complete: bool) -> None:
        """Check the parts against each other. Unless `complete`, an unread ancestor may hold more."""
        add, root = self._problems.add, self.root
        for key, tasks in _TASKS_OF.items():
            if key in self.parts and self.task and self.task not in tasks:
                add(root.value[key], f"`{key}` is for {' and '.join(tasks)} tasks, and this one is {self.task}.")
        self.parts["unquoted"] = check_labels(root, self.parts, self._problems)
        metrics = root.at("metrics") or root.holding(None)
        folded: dict[str, str] = {}
        for key, node in metrics.entries.items():
            if (first := folded.setdefault(key.casefold(), key)) != key:
                add(node, f"{quoted(key)} and {quoted(first)} differ only in case, which MLflow may ignore.")
        if not complete:
            return
        if not self.task and ("task",) not in self.failed:
            add(root, "`task` is required: regression, binary or multiclass.")
        if not metrics.entries:
            add(metrics, "`metrics` must name at least one metric. `metricspec list` shows them.")
        for gate in self._gates:
            self._check_reference(gate.at("metric"), "metric", metrics)
            self._check_reference(gate.at("each"), "slice", root.at("slices"))

    def _check_reference(self, name: Node | None, what: str, among: Node | None) -> None:
        known = among.entries if among else {}
        if name and isinstance(name.value, str) and name.value not in known:
            message = unknown(what, name.value, known)
            self._problems.add(name, f"{message} A gate uses a key of this spec's `{what}s`.")

    def warn_of_idle_gates(self) -> None:
        """`at_most: 5` on a rate, meant as 5%, would pass every model."""
        for gate in self._gates:
            metric = self.parts["metrics"][gate.value["metric"].value].metric
            low, high = metric.bounds
            for bound in filter(None, map(gate.at, ("at_least", "at_most"))):
                if bound.value is not None and not low <= bound.value <= high:
                    _log.warning(
                        "%s: %s lies between %g and %g, so %s gives every model the same verdict.",
                        *(bound.place, metric.name, low, high, bound.shown),
                    )
