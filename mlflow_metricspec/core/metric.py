"""The base classes of every metric, built in or not."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from .labels import Label, canonical
from .rows import Reads
from .spec_parts import SpecPart
from .statistic import Statistic

Better = Literal["higher", "lower", "zero", "neither"]
Average = Literal["macro", "micro", "weighted", "samples"]
RESERVED_PARAMETERS: dict[str, Any] = {"metric": str, "threshold": float, "average": Average, "class": Label}
"""The keys of a spec's entry that are not the metric's own, with their types."""


class Metric(SpecPart):
    """A formula over shared statistics. Its fields are its parameters and its docstring is its reference entry."""

    name: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]]
    better: ClassVar[Better]
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The values it can take. An interval never reaches outside them."""
    undefined: ClassVar[str] = ""
    """The reason given when the formula yields NaN."""
    raised_by_noise: ClassVar[bool] = False
    """Whether it is too high on few rows, as a maximum is. Resamples show that, but folds do not."""
    is_auc: ClassVar[bool] = False
    """Whether it is the AUC of its `Ranking`, stretched over its `bounds`. Its noise on few rows is then known."""
    is_fraction: ClassVar[bool] = False
    """Whether people quote it as a percentage, though it may pass 1. A metric from 0 to 1 need not say so."""
    ignores_class_shares: ClassVar[bool] = False
    """Whether it stays the same when a class becomes commoner, as a recall does and a precision does not."""
    is_count: ClassVar[bool] = False
    """Whether it grows with the number of rows, so that tables of two sizes cannot be compared by it."""
    best_at_parameter: ClassVar[str | None] = None
    """If `better` is "zero": the parameter whose value stands in for 0."""
    meaning_above_best: ClassVar[str] = ""
    """If `better` is "zero": what a value above that means."""
    interval_parameters: ClassVar[tuple[str, ...]] = ()
    """The parameters that cannot change its value, so that results which differ in them still compare."""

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

    def pairwise(self) -> bool:
        """Whether it sets each class against each other class."""
        return any(statistic.pairwise for statistic in self.statistics())

    def needs_class_order(self) -> bool:
        """Whether its value depends on the order of the classes."""
        return False


def ideal_of(metric: Metric) -> float:
    return float(getattr(metric, metric.best_at_parameter)) if metric.best_at_parameter else 0.0


def outputs_read_by(metric: Metric) -> list[str]:
    """The model's further columns that it names."""
    return [name for statistic in metric.statistics() for name in statistic.outputs]


@dataclass(frozen=True)
class MetricEntry:
    """One entry of a spec's `metrics`."""

    metric: Metric
    threshold: float | None = None
    average: Average | None = None
    class_: Label | None = None

    def needs_scores(self) -> bool:
        return self.threshold is not None or bool(self.metric.reads() - {"prediction"})

    def reserved(self) -> dict[str, Any]:
        """Those of `threshold`, `average` and `class` that apply."""
        label = None if self.class_ is None else canonical(self.class_)
        values = {"threshold": self.threshold, "average": self.average, "class": label}
        return {name: value for name, value in values.items() if value is not None}


Entries = Mapping[str, MetricEntry]


def at_operating_threshold(entries: Entries) -> list[str]:
    """Return the keys of the metrics that read predicted labels, and have no threshold of their own."""
    return [key for key, entry in entries.items() if entry.threshold is None and "prediction" in entry.metric.reads()]


def thresholds_by_metric(entries: Entries, operating: float | None) -> dict[str, float]:
    """Return the threshold of each metric of predicted labels that has one: its own, or else the `operating` one."""
    labelled = {key: entry for key, entry in entries.items() if "prediction" in entry.metric.reads()}
    applied = {key: operating if entry.threshold is None else entry.threshold for key, entry in labelled.items()}
    return {key: threshold for key, threshold in applied.items() if threshold is not None}


def first_directed(directions: Mapping[str, str]) -> str:
    """The first metric that has a better direction or, if none has, the first."""
    return min(directions, key=lambda key: directions[key] == "neither")
