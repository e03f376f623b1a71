"""One entry of `metrics`, `artifacts`, `slices` or `gates`. Each function gives INVALID after a problem."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Literal

from ..core import limits
from ..core.errors import listing, quoted, suggestion, unknown
from ..core.labels import respelled, spelling
from ..core.metric import RESERVED_PARAMETERS, MetricEntry
from ..core.result import RELATIVE_RULES
from ..core.spec_nodes import Node, Problems, wrong_type
from ..plugins import registry
from ..tasks.base import Task
from .model import RULES, Gate, Slice
from .validation import INVALID, validate

PERCENTAGE = re.compile(r"([0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+)\s*%")
# What MLflow takes on every platform, less the slash with which we group keys.
_METRIC_KEY = re.compile(r"(?!\.\.|\.$| )[\w.\- ]{1,250}(?<! )")


def metric_entry(key: str, node: Node, task: type[Task] | None, problems: Problems) -> Any:
    if not _is_settings(node, problems):
        return INVALID
    before = problems.count
    nodes = {name: item for name in RESERVED_PARAMETERS if (item := node.at(name)) and item.value is not None}
    stated = {name: validate(RESERVED_PARAMETERS[name], item, problems) for name, item in nodes.items()}
    name = stated.get("metric", key)
    if name is INVALID or not (cls := _find("metric", name, nodes.get("metric", node), task, problems)):
        return INVALID
    if not _METRIC_KEY.fullmatch(key):
        problems.add(
            node,
            f"{quoted(key)} cannot name a metric in MLflow. "
            "Use up to 250 letters, digits, underscores, dashes, points and inner spaces.",
        )
    own = node.holding({name: item for name, item in node.entries.items() if name not in RESERVED_PARAMETERS})
    with registry.blame(cls, f"{node.place}: {cls.name}"):
        metric = validate(cls, own, problems, also_valid=RESERVED_PARAMETERS)
        if metric is not INVALID:
            metric.statistics()  # so that a fault in them is found before any data is read
        if metric is INVALID or not task or not task.accepts(cls):
            return INVALID if problems.count > before else MetricEntry(metric)
        for name in nodes.keys() - {"metric", *task.entry_keys}:
            message = other_tasks(f"`{name}`", task, lambda one: name in one.entry_keys, "a {} task")  # noqa: B023
            problems.add(nodes[name], message)
        valid = {name: item for name, item in nodes.items() if name in task.entry_keys and stated[name] is not INVALID}
        entry = task.entry(metric, valid, problems)
    return INVALID if problems.count > before else entry


def other_tasks(what: str, task: type[Task], fits: Callable[[type[Task]], bool], form: str = "{} tasks") -> str:
    names = [name for name, other in registry.tasks().items() if fits(other)]
    return f"{what} is for {form.format(' and '.join(names))}, and this one is {task.name}."


def artifact(key: str, node: Node, task: type[Task] | None, problems: Problems) -> Any:
    if not _is_settings(node, problems) or not (cls := _find("artifact", key, node, task, problems)):
        return INVALID
    with registry.blame(cls, f"{node.place}: {cls.name}"):
        return validate(cls, node.holding(node.entries), problems)


def slice_(key: str, node: Node, task: type[Task] | None, problems: Problems) -> Any:
    if not _is_settings(node, problems):
        return INVALID
    columns = node.at("columns") or node.holding(key)
    if isinstance(columns.value, str):
        columns = columns.holding([columns])
    made = validate(Slice, node.holding({**node.entries, "columns": columns}), problems)
    if made is INVALID:
        return INVALID
    if len(set(made.columns)) < len(made.columns):
        problems.add(columns, "a column is listed twice.")
    if made.bins is not None:
        bins = node.value["bins"]
        if len(made.columns) > 1:
            problems.add(bins, "`bins` cut a single column, and this slice has several.")
        if not made.bins or any(low >= high for low, high in pairwise(made.bins)):
            problems.add(bins, "`bins` must be one or more edges, each above the one before.")
        if len(made.bins) >= limits.SLICE_VALUES:
            problems.add(bins, f"a slice may have up to {limits.SLICE_VALUES:,} values.")
    return made


def gate(node: Node, problems: Problems) -> Any:
    before = problems.count
    values = node.at("values")
    made = validate(Gate, node.holding({**node.entries, "values": _as_text(values)}) if values else node, problems)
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
    if values and made.values and not made.each:
        problems.add(values, "these are values of a slice, so name that as `each`.")
    return made.model_copy(update=percentages)


def _as_text(node: Node, outermost: bool = True) -> Node:
    """Slice values as they were typed, since the data's `01` and `1.10` are not its `1` and `1.1`."""
    if isinstance(node.value, list):
        return node.holding([_as_text(item, False) for item in node.value])
    if outermost or node.value is None:
        return node
    if isinstance(node.value, dict):
        return node.holding({column: _as_text(item, False) for column, item in node.value.items()})
    return node.holding(respelled(spelling(node.typed or node.value)))


def _is_settings(node: Node, problems: Problems) -> bool:
    if node.value is None or isinstance(node.value, dict):
        return True
    problems.add(node, wrong_type(node, "a mapping of settings such as {name: value}", "empty"))
    return False


def _find(
    kind: Literal["metric", "artifact"], name: str, node: Node, task: type[Task] | None, problems: Problems
) -> Any:
    cls = registry.find(kind, name)
    if cls is None:
        every = registry.metrics() if kind == "metric" else registry.artifacts()
        fitting = [other for other in every if not task or task.accepts(every[other])]
        valid = fitting if suggestion(name, fitting, kind) or not suggestion(name, every, kind) else every
        problems.add(node, " ".join([unknown(kind, name, valid), *registry.broken()]))
    elif task and not task.accepts(cls):
        problems.add(node, other_tasks(name, task, lambda one: one.accepts(cls)))
    return cls
