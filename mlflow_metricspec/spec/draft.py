"""From merged nodes to the parts of a Spec. A faulty part is left out, and the rest is still checked."""

import logging
from collections.abc import Callable
from typing import Any

from ..core.errors import quoted, unknown
from ..core.spec_nodes import Keys, Node, Problems
from ..plugins import registry
from ..tasks.base import Task
from . import entries
from .discover import check_discover
from .fingerprint import task_from
from .gates import check_gate, check_rules, lone_bound, one_sided_advice, read_gate
from .model import Spec, key_types
from .validation import INVALID, validate

_log = logging.getLogger(__name__)

_BUILDERS: dict[str, Callable[..., Any]] = {
    "metrics": entries.metric_entry,
    "slices": entries.slice_,
    "artifacts": entries.artifact,
}


class Draft:
    """Each part checked by itself. A spec that is only extended need be no more than this."""

    def __init__(self, root: Node, problems: Problems, task: str | None = None) -> None:
        self.root, self._problems = root, problems
        self.parts: dict[str, Any] = {"task": task} if task else {}
        self.failed: set[Keys] = set()
        stated = {key: node for key, node in root.entries.items() if node.value is not None}
        named = stated["task"].value if "task" in stated else task
        for key, kind in key_types(named if isinstance(named, str) else None).items():
            if key in stated:
                check = self._columns if key == "columns" else validate
                self._keep(self.parts, (key,), check(kind, stated[key], problems))
        if self.task and ("columns",) not in self.failed:
            self.parts.setdefault("columns", self.task.model_fields["columns"].default)
        for key, build in _BUILDERS.items():
            if key in stated:
                self.parts[key] = {}
                for name, node in stated[key].entries.items():
                    self._keep(self.parts[key], (key, name), build(name, node, self.task, problems))
        self._gates = stated["gates"].items if "gates" in stated else []
        made = (read_gate(node, problems) for node in self._gates)
        self._gate_nodes = {repr(gate): (gate, node) for gate, node in zip(made, self._gates, strict=True)}
        self.parts["gates"] = tuple(gate for gate, _ in self._gate_nodes.values() if gate is not INVALID)
        self.parts["locked"] = tuple(dict.fromkeys(self.parts.get("locked", ())))

    @property
    def task(self) -> type[Task] | None:
        return registry.find("task", self.parts.get("task", ""))  # type: ignore[no-any-return]

    def _keep(self, parts: dict[str, Any], keys: Keys, made: Any) -> None:
        if made is INVALID:
            self.failed.add(keys)
        else:
            parts[keys[-1]] = made

    @staticmethod
    def _columns(kind: Any, node: Node, problems: Problems) -> Any:
        columns = validate(kind, node, problems)
        for role, keyed in node.entries.items() if columns is not INVALID else ():
            if keyed.entries and (None in keyed.entries or len(getattr(columns, role)) < len(keyed.entries)):
                problems.add(
                    keyed, f"each key must be a {'level' if role == 'quantiles' else 'class'}, and a different one."
                )
                return INVALID
        return columns

    def _check_folds(self) -> None:
        columns = self.parts.get("columns")
        if columns and columns.repeat and not columns.fold:
            self._problems.add(self.root.value["columns"].value["repeat"], "repeats have folds, so name `fold` too.")

    def check_whole(self, complete: bool) -> None:
        """Check the parts against each other. Unless `complete`, an unread ancestor may hold more."""
        add, root = self._problems.add, self.root
        if task := self.task:
            for key in self.parts.keys() - Spec.model_fields.keys() - task.model_fields.keys():
                add(root.value[key], entries.other_tasks(f"`{key}`", task, lambda one: key in one.model_fields))  # noqa: B023
            self.parts |= task_from(self.parts).check(root, self.parts.get("metrics", {}), self._problems)
        metrics = root.at("metrics") or root.holding(None)
        folded: dict[str, str] = {}
        for key, node in metrics.entries.items():
            if (first := folded.setdefault(key.casefold(), key)) != key:
                add(node, f"{quoted(key)} and {quoted(first)} differ only in case, which MLflow may ignore.")
        if not complete:
            return
        self._check_folds()
        if not self.task and ("task",) not in self.failed:
            *others, last = registry.tasks()
            add(root, f"`task` is required: {', '.join(others)} or {last}.")
        if not metrics.entries:
            add(metrics, "`metrics` must name at least one metric. `metricspec list` shows them.")
        for gate in self._gates:
            self._check_reference(gate.at("metric"), "metric", metrics)
            for key in ("each", "across"):
                self._check_reference(gate.at(key), "slice", root.at("slices"))
        for made, node in self._gate_nodes.values():
            if made is not INVALID:
                check_gate(made, node, self.parts.get("metrics", {}), self.parts.get("slices", {}), self._problems)
                if entry := self.parts.get("metrics", {}).get(made.metric):
                    has_folds = "columns" in self.parts and self.parts["columns"].fold is not None
                    check_rules(made, node, entry.metric, has_folds, self._problems)
        if discover := self.parts.get("discover"):
            check_discover(discover, root, self.parts.get("metrics", {}), self._problems)

    def _check_reference(self, name: Node | None, what: str, among: Node | None) -> None:
        known = among.entries if among else {}
        if name and isinstance(name.value, str) and name.value not in known:
            message = unknown(what, name.value, known)
            self._problems.add(name, f"{message} A gate uses a key of this spec's `{what}s`.")

    @property
    def needs_intervals(self) -> bool:
        """Whether a gate is judged on its interval."""
        return any(gate.judge == "interval" for gate in self.parts.get("gates", ()))

    def warn_of_one_sided_gates(self) -> None:
        """Say so, with its place, where a metric that is best at 0 is bounded on one side alone."""
        gates = self.parts["gates"]
        for gate in gates:
            metric, rule = self.parts["metrics"][gate.metric].metric, lone_bound(gate, gates)
            if rule and metric.better == "zero" and metric.bounds[0] < 0:
                place = self._gate_nodes[repr(gate)][1].value[rule].place
                _log.warning("%s: %s", place, one_sided_advice(gate.metric, rule, getattr(gate, rule)))
