"""For plugin authors: checks that a metric keeps the promises that the engine relies on."""

import math
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from .core.metric import Metric
from .core.rows import Array
from .core.rules import Slice
from .core.spec_nodes import Problems
from .engine.executors import LocalExecutor
from .engine.measure import measure
from .engine.scan import Scan, State
from .plugins import registry
from .result.model import Result
from .sources import open_source
from .spec.model import Intervals, Spec, task_in
from .tasks.base import Task

__all__ = ["check_metric"]

_ROWS = 240
Table = Mapping[str, Array]


def check_metric(metric: Metric | type[Metric]) -> None:
    """Raise AssertionError unless, on seeded data for each of the metric's tasks:

    row order and batching do not matter, integer weights equal repeated rows, a slice equals a filter, the state
    survives serialising, the formula handles resamples, and the default charts can be drawn.
    Pass an instance to choose parameters.
    """
    metric = metric() if isinstance(metric, type) else metric
    for task in registry.tasks().values():
        if task.is_named_by(type(metric)):
            _check(metric, task)


def _check(metric: Metric, kind: type[Task]) -> None:
    random, task = np.random.default_rng(0), kind.name
    settings, data = kind.example(random, _ROWS)
    # A query or a series is weighed, repeated and filtered as a whole.
    key = next(iter(settings.key_columns()), None)
    unit = data[key] if key else np.arange(_ROWS)
    further = [name for one in metric.statistics() for name in (*one.columns, *one.outputs)]
    by_unit = {"weight": random.integers(0, 4, _ROWS), "part": random.choice(["x", "y"], _ROWS)}
    by_unit |= {name: random.uniform(1, 9, _ROWS) for name in further}
    data |= {name: column[unit] for name, column in by_unit.items()}
    entries = {metric.name: kind.entry(metric, {}, Problems())}
    keys = {name: one for name, one in settings if name != "auxiliary"}
    spec = Spec.model_construct(task=task, **keys, metrics=entries, artifacts={})

    def result(tables: Sequence[Table], **changes: Any) -> Result:
        stated, (table, *second) = spec.model_copy(update=changes), (open_source(one, ()) for one in tables)
        return measure(stated, table, task_in(stated).model_copy(update={"auxiliary": next(iter(second), None)}))

    def value(tables: Sequence[Table], **changes: Any) -> float | None:
        return result(tables, **changes).metrics[metric.name]

    def chosen(units: Array) -> list[Table]:
        return [_units(one, key, units) for one in tables]

    def require(promise: str, first: float | None, second: float | None) -> None:
        if first is None or second is None or not math.isclose(first, second, rel_tol=1e-9, abs_tol=1e-12):
            raise AssertionError(f"{metric.name} ({task}) breaks the promise that {promise}: {first} against {second}")

    tables = [data] if settings.auxiliary is None else [data, settings.auxiliary]
    if (plain := (whole := result(tables)).metrics[metric.name]) is None:
        raise AssertionError(f"{metric.name} ({task}) is undefined on ordinary data: {whole.values[0].reason}")
    require("row order does not matter", plain, value(chosen(random.permutation(_ROWS))))
    for promise, serialised in (
        ("batching does not matter", False),
        ("its state survives serialising", True),
    ):
        table, *second = (open_source(one, ()) for one in tables)
        pieces = _InPieces(LocalExecutor(table, auxiliary := next(iter(second), None)), serialised)
        require(
            promise,
            plain,
            measure(spec, pieces, settings.model_copy(update={"auxiliary": auxiliary})).metrics[metric.name],
        )
    if all(statistic.weighted for statistic in metric.statistics()):
        weighted = value(tables, columns=spec.columns.model_copy(update={"weight": "weight"}))
        require(
            "integer weights equal repeated rows",
            weighted,
            value(chosen(np.repeat(np.arange(_ROWS), by_unit["weight"]))),
        )
    part, few = Slice.model_validate({"columns": ["part"]}), Intervals.model_validate({"resamples": 100})
    sliced = result(tables, slices={"part": part}, intervals=few, artifacts=None)
    for one in sliced.values[1:]:
        require(
            "a slice equals a filter", one.value, value(chosen(np.flatnonzero(by_unit["part"] == one.slice["part"])))
        )
    if sliced.metric_info[metric.name].resampled and sliced.values[0].low is None:
        raise AssertionError(f"{metric.name} ({task}) has {sliced.values[0].note}")
    sliced.figures()


def _units(table: Table, key: str | None, units: Array) -> Table:
    """These rows or, with a `key`, these row groups, each under a key of its own."""
    if key is None:
        return {name: column[units] for name, column in table.items()}
    renamed, rows = np.nonzero(units[:, None] == table[key])
    return {name: column[rows] for name, column in table.items()} | {key: renamed}


@dataclass(frozen=True)
class _InPieces:
    """A table read a few rows at a time, whose states may travel as they do on Spark."""

    table: LocalExecutor
    serialised: bool

    @property
    def names(self) -> Sequence[str]:
        return self.table.names

    def run(self, scan: Scan) -> State:
        states = [scan.summarize(batch) for batch in self.table.batches(scan.reader, 17)]
        if self.serialised:
            for state in states:
                state.groups = pickle.loads(pickle.dumps(state.groups))
        return reduce(scan.merge, states, State())
