"""The base classes of every metric, built in or not."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from .rows import Floats, Reads, Rows, Task
from .statistics import Mean, Statistic

Better = Literal["higher", "lower", "zero"]
RESERVED_PARAMETERS = ("metric", "threshold", "average", "class")


class Metric(BaseModel):
    """A formula over shared statistics. Its fields are its parameters and its docstring is its reference entry."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: ClassVar[str]
    tasks: ClassVar[tuple[Task, ...]]
    better: ClassVar[Better]
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The values it can take. An interval never reaches outside them."""
    undefined: ClassVar[str] = ""
    """The reason given when the formula yields NaN."""

    @abstractmethod
    def statistics(self) -> Sequence[Statistic]:
        """What the formula needs from the data. Equal statistics are gathered once for all metrics."""

    @abstractmethod
    def formula(self, *views: Any, **_: Any) -> Any:
        """The value, from one argument per statistic.

        The arguments hold numbers, or arrays with a leading axis of resamples: reduce over the last axis only.
        """

    def __hash__(self) -> int:
        # Parameters may be lists or mappings, which pydantic's own hash refuses.
        return hash((type(self), repr(self)))

    def reads(self) -> frozenset[Reads]:
        """Which of the model's outputs it needs."""
        return frozenset(output for statistic in self.statistics() for output in statistic.reads)

    def per_class(self) -> bool:
        """Whether it sets one class against the rest, and so takes `average` or `class` in a multiclass task."""
        return any(statistic.per_class for statistic in self.statistics())

    def needs_class_order(self) -> bool:
        """Whether its value depends on the order of the classes."""
        return False


class RowLoss(Metric):
    """The weighted mean of a loss per row. Lower is better."""

    tasks = ("regression",)
    better = "lower"

    @abstractmethod
    def loss(self, target: Floats, prediction: Floats) -> Floats:
        """One loss per row. NaN for any row makes the metric undefined."""

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(_LossOf(self))]

    def formula(self, mean: Floats) -> Floats:
        return mean


@dataclass(frozen=True)
class _LossOf:
    metric: RowLoss

    def __call__(self, rows: Rows) -> Floats:
        return self.metric.loss(np.asarray(rows.target, np.float64), np.asarray(rows.prediction, np.float64))
