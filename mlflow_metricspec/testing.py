"""For plugin authors: checks that a metric keeps the promises that the engine relies on."""

from __future__ import annotations

import math
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from .batch import Source
from .engine import measure
from .engine.scan import Scan, State
from .metric import Metric
from .result import Result
from .rows import Array, Task
from .sources import open_source
from .spec.model import Columns, Intervals, MetricEntry, Slice, Spec

__all__ = ["check_metric"]

_ROWS = 240
_CLASSES = ("a", "b", "c")


def check_metric(metric: Metric | type[Metric]) -> None:
    """Raise AssertionError unless, on seeded data for each of the metric's tasks:

    row order and batching do not matter, integer weights equal repeated rows, a slice equals a filter, the state
    survives serialising, and the formula handles resamples. Pass an instance to choose parameters.
    """
    metric = metric() if isinstance(metric, type) else metric
    for task in metric.tasks:
        _check(metric, task)


def _check(metric: Metric, task: Task) -> None:
    random = np.random.default_rng(0)
    data = _example(metric, task, random)
    spec = _spec(metric, task)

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
    changes = {"slices": {"part": part}, "intervals": few}
    sliced: Result = measure(spec.model_copy(update=changes), open_source(data, ()))
    for one in sliced.values[1:]:
        require("a slice equals a filter", one.value, value(rows(data["part"] == one.slice["part"])))
    if sliced.metric_info[metric.name].resampled and sliced.values[0].low is None:
        raise AssertionError(f"{metric.name} ({task}) has {sliced.values[0].note}")


def _spec(metric: Metric, task: Task) -> Spec:
    scores: dict[Task, Any] = {
        "regression": None,
        "binary": "score",
        "multiclass": {name: name for name in _CLASSES},
    }
    entry = MetricEntry(metric=metric, average="macro" if task == "multiclass" and metric.per_class() else None)
    columns = Columns(prediction="prediction", score=scores[task])
    return Spec(name="check", task=task, columns=columns, metrics={metric.name: entry}, artifacts={})


def _example(metric: Metric, task: Task, random: np.random.Generator) -> dict[str, Array]:
    """Positive values, so that logarithms and ratios are defined, and rounded scores, so that there are ties."""
    data: dict[str, Array] = {
        "weight": random.integers(0, 4, _ROWS),
        "part": random.choice(["x", "y"], _ROWS),
    }
    for statistic in metric.statistics():
        data |= {column: random.uniform(1, 9, _ROWS) for column in statistic.columns}
    if task == "regression":
        target = random.uniform(1, 9, _ROWS)
        return data | {"target": target, "prediction": target * random.lognormal(0, 0.3, _ROWS)}
    count = 2 if task == "binary" else len(_CLASSES)
    scores = random.multinomial(40, random.dirichlet(np.ones(count), _ROWS)) + 1
    scores = scores / scores.sum(axis=1, keepdims=True)
    labels = (scores.cumsum(axis=1) > random.random((_ROWS, 1))).argmax(axis=1)
    if task == "binary":
        return data | {"target": labels, "prediction": scores.argmax(axis=1), "score": scores[:, 1]}
    names = np.array(_CLASSES)
    return data | {
        "target": names[labels],
        "prediction": names[scores.argmax(axis=1)],
        **dict(zip(_CLASSES, scores.T, strict=True)),
    }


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
