"""Metrics of a column in which each row's output was already rated, or measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from ...core.metric import Better, Metric
from ...core.rows import Floats, Rows
from ...core.spec_parts import Text
from ...core.statistic import Statistic
from .statistics import RatingMean, RatingQuantile


@dataclass(frozen=True)
class Rating:
    column: str
    missing_as: float | None

    def __call__(self, rows: Rows) -> Floats:
        values = rows.amounts[self.column]
        return values if self.missing_as is None else np.where(np.isnan(values), self.missing_as, values)

    def reading(self) -> dict[str, Any]:
        """The arguments of a statistic of it."""
        return {"reads": (), "outputs": (self.column,), "allows_missing": self.missing_as is not None}


class OfRating(Metric):
    tasks = ("ratings", "regression", "binary", "multiclass", "multilabel")
    column: Text = Field(description="the column: numbers, true/false, yes/no or pass/fail")
    direction: Better = Field("neither", alias="better", description="which way is better")
    missing_as: float | None = Field(None, description="what a missing rating counts as; by default it is an error")

    @property
    def better(self) -> Better:  # type: ignore[override]
        return self.direction

    @property
    def rating(self) -> Rating:
        return Rating(self.column, self.missing_as)

    def formula(self, value: Floats) -> Floats:
        return value


class MeanRating(OfRating):
    """The mean of a column. Yes, pass and true count as 1, and their opposites as 0."""

    name = "mean"

    def statistics(self) -> Sequence[Statistic]:
        return [RatingMean(self.rating, **self.rating.reading())]


class QuantileOfRating(OfRating):
    """The lowest value of a column that the share q of the rows does not exceed.

    Where exactly that share lies below a step, it is the middle of the step: NumPy's `averaged_inverted_cdf`.
    """

    name = "quantile"
    q: float = Field(0.5, gt=0, lt=1, description="the share; 0.5 is the median")

    def statistics(self) -> Sequence[Statistic]:
        return [RatingQuantile(self.rating, self.q, **self.rating.reading())]
