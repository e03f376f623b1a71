"""A spec after merging and checking: what the engine reads."""

import math
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from .. import limits
from ..artifact import Artifact
from ..labels import Label, canonical
from ..metric import Metric
from ..result import Rule
from ..rows import Task
from .meaning import fingerprint, plain

VERSION = 1
RULES: tuple[Rule, ...] = get_args(Rule)

Text = Annotated[str, Field(min_length=1)]
Average = Literal["macro", "micro", "weighted"]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Columns(_Part):
    target: Text = "target"
    prediction: Text | None = None
    score: Text | dict[str, Text] | None = None
    """Of the positive class; multiclass: the class as text, to its column."""
    weight: Text | None = None
    id: Text | None = None


class MetricEntry(_Part):
    metric: Metric
    threshold: float | None = None
    average: Average | None = None
    """Set exactly when the task is multiclass, the metric is per class, and `class_` is not set."""
    class_: Label | None = None

    def definition(self) -> dict[str, Any]:
        """`metric` and every parameter, defaults included. Equal definitions measure the same thing."""
        return {"metric": self.metric.name, **_written(self.metric), **plain(self.reserved())}

    def needs_scores(self) -> bool:
        return self.threshold is not None or bool(self.metric.reads() - {"prediction"})

    def reserved(self) -> dict[str, Any]:
        """Those of `threshold`, `average` and `class` that apply."""
        label = None if self.class_ is None else canonical(self.class_)
        values = {"threshold": self.threshold, "average": self.average, "class": label}
        return {name: value for name, value in values.items() if value is not None}


class Slice(_Part):
    columns: tuple[Text, ...] = Field(min_length=1)
    bins: tuple[float, ...] | None = None
    """Increasing edges; only with a single column."""
    min_rows: int = Field(default=30, ge=0)


class Intervals(_Part):
    level: float = Field(default=0.95, ge=0.5, lt=1)
    resamples: int = Field(default=1000, ge=100, le=limits.RESAMPLES)
    seed: int = Field(default=0, ge=0, lt=2**63)
    cluster: Text | None = None


class Gate(_Part):
    """Validates from an entry of `definition["gates"]` alone: a stored result is judged without plugins."""

    metric: str
    each: str | None = None
    at_least: float | None = None
    at_most: float | None = None
    better_by: float | str | None = None
    no_worse_than: float | str | None = None
    judge: Literal["interval", "point"] = "interval"

    def rules(self) -> list[tuple[Rule, float | str]]:
        """Each stated rule with its bound: a number, or text such as '2%'."""
        return [(name, bound) for name in RULES if (bound := getattr(self, name)) is not None]


class Spec(_Part):
    name: str
    description: str | None = None
    locked: tuple[str, ...] = ()
    task: Task
    positive_label: Label | None = None
    classes: tuple[Label, ...] | None = None
    threshold: float | None = None
    columns: Columns = Columns()
    missing: Literal["error", "drop"] = "error"
    metrics: dict[str, MetricEntry]
    slices: dict[str, Slice] = {}
    intervals: Intervals | None = None
    baseline: str | None = None
    gates: tuple[Gate, ...] = ()
    artifacts: dict[str, Artifact] | None = None
    unquoted: frozenset[str] = frozenset()
    """Labels as they were typed, where YAML read them as another number: '01'."""

    @property
    def definition(self) -> dict[str, Any]:
        """The whole merged spec as JSON data, which `load_spec` reads back to the same fingerprint."""
        head = self.model_dump(exclude={"metrics", "artifacts", "unquoted"}, exclude_none=True)
        head["metrics"] = {key: entry.definition() for key, entry in self.metrics.items()}
        whole = {key: head[key] for key in type(self).model_fields if head.get(key, ()) not in ((), {})}
        if self.artifacts is not None:
            whole["artifacts"] = {name: _written(options) for name, options in self.artifacts.items()}
        return {"version": VERSION, **plain(whole)}

    @property
    def fingerprint(self) -> str:
        """Equal for specs that mean the same, whatever their name, description and baseline."""
        return fingerprint(dict(self))

    def column_names(self) -> list[str]:
        """Every column that the spec names or falls back on. None of them is a model's feature by default."""
        columns = self.columns
        prediction, score = columns.prediction, columns.score
        if prediction is None and score is None:
            prediction, score = "prediction", "score" if self.task == "binary" else None
        names = [
            columns.target,
            prediction,
            *(score.values() if isinstance(score, dict) else [score]),
            columns.weight,
            columns.id,
            self.intervals.cluster if self.intervals else None,
            *(name for one in self.slices.values() for name in one.columns),
        ]
        for entry in self.metrics.values():
            names += (name for statistic in entry.metric.statistics() for name in statistic.columns)
        return list(dict.fromkeys(filter(None, names)))


def _written(settings: Metric | Artifact) -> dict[str, Any]:
    """Every parameter, but for an infinite default, which JSON cannot hold."""
    values = plain(settings.model_dump(by_alias=True, warnings=False))
    return {name: value for name, value in values.items() if not isinstance(value, float) or math.isfinite(value)}
