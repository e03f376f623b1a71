"""One entry of `metrics`, `artifacts`, `slices` or `gates`. Each function gives INVALID after a problem."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, Literal

from .. import limits, registry
from ..errors import MetricSpecError, PluginError, listing, quoted, suggestion
from ..labels import Label
from ..metric import RESERVED_PARAMETERS, Metric
from ..rows import Task
from .model import RULES, Average, Gate, MetricEntry, Slice
from .nodes import Node, Problems
from .validation import INVALID, unknown, validate, wrong_type

RESERVED_TYPES: dict[str, Any] = {"metric": str, "threshold": float, "average": Average, "class": Label}
PERCENTAGE = re.compile(r"([0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+)\s*%")
# What MLflow takes on every platform, less the slash with which we group keys.
_METRIC_KEY = re.compile(r"(?!\.\.|\.$| )[\w.\- ]{1,250}(?<! )")


def metric_entry(key: str, node: Node, task: Task | None, problems: Problems) -> Any:
    if not _is_settings(node, problems):
        return INVALID
    before = problems.count
    nodes = {name: item for name in RESERVED_PARAMETERS if (item := node.at(name)) and item.value is not None}
    stated = {name: validate(RESERVED_TYPES[name], item, problems) for name, item in nodes.items()}
    name = stated.get("metric", key)
    if name is INVALID or not (cls := _find("metric", name, nodes.get("metric", node), task, problems)):
        return INVALID
    if not _METRIC_KEY.fullmatch(key):
        problems.add(
            node,
            f"{quoted(key)} cannot name a metric in MLflow. "
            "Use up to 250 letters, digits, underscores, dashes, points and inner spaces.",
        )
    own = node.holding({name: item for name, item in node.entries.items() if name not in RESERVED_TYPES})
    with _blaming(cls, node):
        metric = validate(cls, own, problems, also_valid=RESERVED_PARAMETERS)
        if metric is INVALID:
            return INVALID
        per_class = metric.per_class()
        if task and task in cls.tasks:
            for name, message in _misplaced(metric, stated, task):
                problems.add(nodes[name], message)
    if problems.count > before:
        return INVALID
    averaged = task == "multiclass" and per_class and "class" not in stated
    return MetricEntry(
        metric=metric,
        threshold=stated.get("threshold"),
        average=stated.get("average", "macro") if averaged else None,
        class_=stated.get("class"),
    )


def _misplaced(metric: Metric, stated: dict[str, Any], task: Task) -> Iterator[tuple[str, str]]:
    if "threshold" in stated:
        if task != "binary":
            yield "threshold", f"`threshold` is for a binary task, and this one is {task}."
        elif "prediction" not in metric.reads():
            yield ("threshold", f"{metric.name} reads scores here, not predicted labels, so takes no threshold.")
    for name in ("average", "class"):
        if name not in stated:
            continue
        if task != "multiclass":
            yield name, f"`{name}` is for a multiclass task, and this one is {task}."
        elif not metric.per_class():
            yield name, f"{metric.name} covers all classes at once, so takes no `{name}`."
        elif name == "class" and "average" in stated:
            yield name, "state `average` or `class`, not both."
        elif (name == "class" or stated[name] == "micro") and any(s.pairwise for s in metric.statistics()):
            yield (name, f"{metric.name} pairs the classes here (ovo): use `average: macro` or `weighted`.")


def artifact(key: str, node: Node, task: Task | None, problems: Problems) -> Any:
    if not _is_settings(node, problems) or not (cls := _find("artifact", key, node, task, problems)):
        return INVALID
    with _blaming(cls, node):
        return validate(cls, node.holding(node.entries), problems)


def slice_(key: str, node: Node, task: Task | None, problems: Problems) -> Any:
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
    made = validate(Gate, node, problems)
    percentages = {}
    for rule in ("better_by", "no_worse_than"):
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
    return made.model_copy(update=percentages)


def _is_settings(node: Node, problems: Problems) -> bool:
    if node.value is None or isinstance(node.value, dict):
        return True
    problems.add(node, wrong_type(node, "a mapping of settings such as {name: value}", "empty"))
    return False


def _find(kind: Literal["metric", "artifact"], name: str, node: Node, task: Task | None, problems: Problems) -> Any:
    cls = registry.find(kind, name)
    if cls is None:
        every = registry.metrics() if kind == "metric" else registry.artifacts()
        fitting = [other for other in every if not task or task in every[other].tasks]
        valid = fitting if suggestion(name, fitting) or not suggestion(name, every) else every
        problems.add(node, " ".join([unknown(kind, name, valid), *registry.broken()]))
    elif task and task not in cls.tasks:
        problems.add(node, f"{name} is for {' and '.join(cls.tasks)} tasks, and this one is {task}.")
    return cls


@contextmanager
def _blaming(cls: Any, node: Node) -> Iterator[None]:
    """A plugin's own code runs while its parameters are checked."""
    try:
        yield
    except MetricSpecError:
        raise
    except Exception as error:
        if (plugin := registry.plugin_of(cls)) == registry.BUILT_IN:
            raise
        raise PluginError(
            f"{node.place}: {cls.name} of the plugin {plugin} failed: {type(error).__name__}: {error}"
        ) from error
