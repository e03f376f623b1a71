"""For plugin authors: checks that a metric keeps the promises that the engine relies on."""

import math
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from .core.batch import Source
from .core.metric import Metric
from .core.result import Result
from .core.rows import Array
from .core.spec_nodes import Problems
from .engine.measure import measure
from .engine.scan import Scan, State
from .plugins import registry
from .sources import open_source
from .spec.model import Intervals, Slice, Spec
from .tasks.base import Task

__all__ = ["check_metric"]

_ROWS = 240


def check_metric(metric: Metric | type[Metric]) -> None:
    """Raise AssertionError unless, on seeded data for each of the metric's tasks:

    row order and batching do not matter, integer weights equal repeated rows, a slice equals a filter, the state
    survives serialising, the formula handles resamples, and the default charts can be drawn.
    Pass an instance to choose parameters.
    """
    metric = metric() if isinstance(metric, type) else metric
    for task in registry.tasks().values():
        if task.accepts(type(metric)):
            _check(metric, task)


def _check(metric: Metric, kind: type[Task]) -> None:
    random, task = np.random.default_rng(0), kind.name
    settings, data = kind.example(random, _ROWS)
    data |= {"weight": random.integers(0, 4, _ROWS), "part": random.choice(["x", "y"], _ROWS)}
    data |= {name: random.uniform(1, 9, _ROWS) for one in metric.statistics() for name in (*one.columns, *one.outputs)}
    entries = {metric.name: kind.entry(metric, {}, Problems())}
    spec = Spec.model_construct(task=task, **dict(settings), metrics=entries, artifacts={})

    def value(table: Mapping[str, Array], **changes: Any) -> float | None:
        return measure(spec.model_copy(update=changes), open_source(table, ())).metrics[metric.name]

    def rows(index: Array) -> dict[str, Array]:
        return {name: column[index] for name, column in data.items()}

    def require(promise: str, first: float | None, second: float | None) -> None:
        if first is None or second is None or not math.isclose(first, second, rel_tol=1e-9, abs_tol=1e-12):
            raise AssertionError(f"{metric.name} ({task}) breaks the promise that {promise}: {first} against {second}")

    whole = measure(spec, open_source(data, ()))
    if (plain := whole.metrics[metric.name]) is None:
        raise AssertionError(f"{metric.name} ({task}) is undefined on ordinary data: {whole.values[0].reason}")
    require("row order does not matter", plain, value(rows(random.permutation(_ROWS))))
    for promise, serialised in (
        ("batching does not matter", False),
        ("its state survives serialising", True),
    ):
        require(promise, plain, measure(spec, _InPieces(open_source(data, ()), serialised)).metrics[metric.name])
    if all(statistic.weighted for statistic in metric.statistics()):
        weighted = value(data, columns=spec.columns.model_copy(update={"weight": "weight"}))
        require(
            "integer weights equal repeated rows",
            weighted,
            value(rows(np.repeat(np.arange(_ROWS), data["weight"]))),
        )
    part, few = Slice.model_validate({"columns": ["part"]}), Intervals.model_validate({"resamples": 100})
    changes = {"slices": {"part": part}, "intervals": few, "artifacts": None}
    sliced: Result = measure(spec.model_copy(update=changes), open_source(data, ()))
    for one in sliced.values[1:]:
        require("a slice equals a filter", one.value, value(rows(data["part"] == one.slice["part"])))
    if sliced.metric_info[metric.name].resampled and sliced.values[0].low is None:
        raise AssertionError(f"{metric.name} ({task}) has {sliced.values[0].note}")
    sliced.figures()


@dataclass(frozen=True)
class _InPieces:
    """A table read a few rows at a time, whose states may travel as they do on Spark."""

    source: Source
    serialised: bool

    @property
    def names(self) -> Sequence[str]:
        return self.source.names

    def run(self, scan: Scan) -> State:
        states = [scan.summarize(batch) for batch in self.source.batches(scan.reader.wanted, 17)]
        if self.serialised:
            for state in states:
                state.groups = pickle.loads(pickle.dumps(state.groups))
        return reduce(scan.merge, states, State())
