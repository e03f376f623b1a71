"""What the binary and the multiclass task share."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from ...core import limits
from ...core.labels import Label, value_to_text
from ...core.metric import MetricEntries
from ...core.notices import Notice
from ...core.rows import Array, Floats
from ...result.model import Result
from ...table.columns import find_column, require_column
from ..base import Task, collect_metrics
from . import label_metrics, score_metrics
from .charts import CHARTS
from .charts.heights import curve_heights
from .observed_labels import spelled
from .score_check import ScoreKind
from .stored_checks import check_stored_values


class Classification(Task):
    metrics = collect_metrics(label_metrics, score_metrics)
    charts = CHARTS
    mlflow_model_type = "classifier"
    keys_locked_by_gates = ("positive_label", "classes")
    output_reading_keys = ("classes", "score_kind")

    classes: Annotated[tuple[Label, ...], Field(max_length=limits.CLASSES)] | None = Field(
        default=None, description="Every class, in order. Any other label is an error."
    )
    score_kind: ScoreKind | None = Field(
        default=None,
        description="What the scores are: `logit`; the `confidence` in the predicted label; `negative`, if a lower "
        "one means the positive class or a better place; or `positive`, unchecked, if a higher one does.",
    )
    unquoted: frozenset[str] = Field(default=frozenset(), exclude=True)
    """Labels as they were typed, where YAML read them as another number: '01'."""

    def normalize_settings(self) -> dict[str, Any]:
        found = super().normalize_settings()
        found["classes"] = list(spelled(self.classes or ()))
        if isinstance(score := self.columns.score, dict):
            found["columns"]["score"] = dict(zip(spelled(score), score.values(), strict=False))
        return found

    @classmethod
    def read_curves(cls, result: Result) -> Iterator[tuple[str, str | None, list[float]]]:
        return curve_heights(result)

    @classmethod
    def check_stored_result(cls, result: Result) -> Iterator[Notice]:
        return check_stored_values(result)

    def with_predictions_column(
        self, name: str, table: Any, entries: MetricEntries, scan_targets: Callable[[], Any]
    ) -> tuple[Self, list[Notice]]:
        """The labels' column, with the spec's score columns if they are needed or at hand."""
        others = [str(other) for other in table.columns if other != name]
        at_hand = all(find_column(one, others) for one in self._score_names())
        keep = at_hand or (self.columns.score and self._score_need(entries))
        return self.with_columns(prediction=name, score=self.resolve_columns().score if keep else None), []

    def _spellings(self) -> list[str]:
        return [value_to_text(label) for label in self.classes or ()]

    def _score_names(self) -> list[str]:
        score = self.resolve_columns().score
        return [score] if isinstance(score, str) else list((score or {}).values())

    def _score_need(self, entries: MetricEntries) -> str | None:
        """The first part of the spec that predicted labels cannot serve."""
        return next((key for key, entry in entries.items() if entry.needs_scores()), None)

    @staticmethod
    def _prediction(name: str | None, names: Sequence[str]) -> str | None:
        return name and require_column(name, names, "the prediction (`columns.prediction` or `columns.score`)")


def probability_need(entries: MetricEntries) -> str | None:
    return next((key for key, entry in entries.items() if "probability" in entry.metric.get_output_kinds()), None)


def example_scores(random: np.random.Generator, rows: int, classes: int) -> tuple[Array, Floats]:
    """Labels, and the rounded probabilities from which they were drawn."""
    counts = random.multinomial(40, random.dirichlet(np.ones(classes), rows)) + 1
    scores = counts / counts.sum(axis=1, keepdims=True)
    return (scores.cumsum(axis=1) > random.random((rows, 1))).argmax(axis=1), scores
