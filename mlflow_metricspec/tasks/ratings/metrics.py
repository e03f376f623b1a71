"""Metrics of a column in which each row's output was already rated, or measured."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from ...core.base_models import NonEmptyText
from ...core.metric import BetterDirection, Metric
from ...core.rows import Floats, Rows
from ...core.statistic import Statistic
from .notices import RATING_OUTSIDE_SCALE
from .statistics import RatingMean, RatingQuantile


@dataclass(frozen=True)
class Rating:
    column: str
    missing_as: float | None
    scale: tuple[float, float] | None

    def __call__(self, rows: Rows) -> Floats:
        values = rows.amounts[self.column]
        if self.scale and (outside := (values < self.scale[0]) | (values > self.scale[1])).any():
            row = np.flatnonzero(outside)[:1]
            place = f" for {rows.identify(row)[0]}" if rows.identify else ""
            raise RATING_OUTSIDE_SCALE.error(
                f"Column {self.column!r} holds {values[row[0]]:g}{place}, outside its `scale` of {self.scale[0]:g} to "
                f"{self.scale[1]:g}. If it marks a failure, leave the cell empty and state `missing_as`."
            )
        return values if self.missing_as is None else np.where(np.isnan(values), self.missing_as, values)

    def reading(self) -> dict[str, Any]:
        """The arguments of a statistic of it."""
        return {"reads": (), "outputs": (self.column,), "allows_missing": self.missing_as is not None}


class OfRating(Metric):
    tasks = ("ratings", "regression", "binary", "multiclass", "multilabel")
    column: NonEmptyText = Field(description="the column: numbers, true/false, yes/no or pass/fail")
    direction: BetterDirection = Field("neither", alias="better", description="which way is better")
    missing_as: float | None = Field(None, description="what a missing rating counts as; by default it is an error")
    scale: tuple[float, float] | None = Field(None, description="the lowest and the highest rating, as in [1, 5]")
    interval_parameters = ("scale",)

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        lowest, highest = self.bounds
        if lowest >= highest:
            raise ValueError("`scale` is the lowest rating and then the highest, as in [1, 5]")
        if self.missing_as is not None and not lowest <= self.missing_as <= highest:
            raise ValueError(f"`missing_as` must lie within the `scale`, from {lowest:g} to {highest:g}")
        return self

    @property
    def bounds(self) -> tuple[float, float]:  # type: ignore[override]
        return self.scale or (-math.inf, math.inf)

    @property
    def better(self) -> BetterDirection:  # type: ignore[override]
        return self.direction

    @property
    def rating(self) -> Rating:
        return Rating(self.column, self.missing_as, self.scale)

    def formula(self, value: Floats) -> Floats:
        return value


class MeanRating(OfRating):
    """The mean of a column. Yes, pass and true count as 1, and their opposites as 0."""

    name = "mean"

    def statistics(self) -> Sequence[Statistic]:
        return [RatingMean(self.rating, self.scale, **self.rating.reading())]


class QuantileOfRating(OfRating):
    """The lowest value of a column that the share q of the rows does not exceed.

    Where exactly that share lies below a step, it is the middle of the step: NumPy's `averaged_inverted_cdf`.
    """

    name = "quantile"
    q: float = Field(0.5, gt=0, lt=1, description="the share; 0.5 is the median")

    def statistics(self) -> Sequence[Statistic]:
        return [RatingQuantile(self.rating, self.q, self.scale, **self.rating.reading())]
