"""One entry of `metrics`, `artifacts` or `slices`. Each function gives INVALID after a problem."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Literal

from ..core import limits
from ..core.errors import quoted, suggestion, unknown
from ..core.metric import RESERVED_PARAMETERS, MetricEntry
from ..core.rules import Binning, QuantileBins, Slice
from ..core.spec_nodes import Node, Problems, wrong_type
from ..plugins import registry
from ..tasks.base import Task
from .validation import INVALID, validate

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
    with registry.error_context(cls, f"{node.place}: {cls.name}"):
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
    *others, last = (name for name, other in registry.tasks().items() if fits(other))
    names = f" {'or' if form.startswith('a ') else 'and'} ".join(filter(None, [", ".join(others), last]))
    return f"{what} is for {form.format(names)}, and this one is {task.name}."


def artifact(key: str, node: Node, task: type[Task] | None, problems: Problems) -> Any:
    if not _is_settings(node, problems) or not (cls := _find("artifact", key, node, task, problems)):
        return INVALID
    with registry.error_context(cls, f"{node.place}: {cls.name}"):
        return validate(cls, node.holding(node.entries), problems)


def slice_(key: str, node: Node, task: type[Task] | None, problems: Problems) -> Any:
    if not _is_settings(node, problems):
        return INVALID
    columns = node.at("columns") or node.holding(key)
    if isinstance(columns.value, str):
        columns = columns.holding([columns])
    stated = {**node.entries, "columns": columns}
    if (bins := node.at("bins")) and len(columns.items) == 1:
        if list(bins.entries) == [columns.items[0].value] != ["quantiles"]:
            [stated["bins"]] = bins.entries.values()
        if validate(Binning | None, stated["bins"], problems) is INVALID:
            return INVALID
    if (made := validate(Slice, node.holding(stated), problems)) is INVALID:
        return INVALID
    if len(set(made.columns)) < len(made.columns):
        problems.add(columns, "a column is listed twice.")
    if made.period and (made.bins is not None or len(made.columns) > 1):
        problems.add(stated["period"], "`period` cuts a single column of dates, without `bins`.")
    if made.bins is not None:
        _check_bins(made, stated["bins"], problems)
    return made


def _check_bins(made: Slice, node: Node, problems: Problems) -> None:
    if len(made.columns) > 1 and not isinstance(made.bins, dict):
        example = f"{{{made.columns[-1]}: [30, 50]}}"
        problems.add(node, f"`bins` cut a single column, and this slice has several. Say which, as in {example}.")
    for column, binning in made.binned().items():
        place = node.entries[column] if isinstance(made.bins, dict) and column in node.entries else node
        if column not in made.columns:
            problems.add(place, unknown("column", column, made.columns))
        elif isinstance(binning, QuantileBins):
            continue
        elif not binning or any(low >= high for low, high in pairwise(binning)):
            problems.add(place, "`bins` must be one or more edges, each above the one before.")
        elif len(binning) >= limits.SLICE_VALUES:
            problems.add(place, f"a slice may have up to {limits.SLICE_VALUES:,} values.")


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
