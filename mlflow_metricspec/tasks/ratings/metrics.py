"""The metrics `mean` and `quantile` of a column in which each row's output was already rated or measured.

They also serve other tasks, for example to report a latency beside an accuracy. The file has three parts: the metrics,
the *term* that reads each row's rating, and the *statistics* that gather the mean or the quantile over all rows.

These statistics differ from the plain `Mean` and `Quantile` in two ways:

- Ratings often take only a few values, and may all be equal. An interval then needs the *scale*, which is the lowest
  and the highest possible rating, to tell how far other ratings could lie.
- A judge may write -1 when it fails. Without a scale, a column that looks like that is refused.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from ...charts.wording import format_compact
from ...core.base_models import NonEmptyText
from ...core.metric import BetterDirection, Metric
from ...core.rows import Floats, Rows
from ...core.statistic import Draws, ScanResult, Statistic, Undefined
from ...statistics.distribution import SortedValues
from ...statistics.means import Mean, compute_means_with_pseudo_rows
from ...statistics.quantile import Quantile
from ...statistics.sums import Sums
from .notices import MINUS_ONE_RATING, RATING_OUTSIDE_SCALE

_ALL_EQUAL_REASON = "all ratings are equal, which does not show how far others could lie, so state their `scale`"


class RatingMetric(Metric):
    """The base class of a metric of one rated column. Its direction and bounds are parameters in the spec."""

    tasks = ("ratings", "regression", "binary", "multiclass", "multilabel")
    interval_parameters = ("scale",)

    column: NonEmptyText = Field(description="the rated column, with numbers, true/false, yes/no or pass/fail")
    direction: BetterDirection = Field("neither", alias="better", description="which way is better")
    missing_as: float | None = Field(None, description="what a missing rating counts as; by default it is an error")
    scale: tuple[float, float] | None = Field(None, description="the lowest and the highest rating, as in [1, 5]")

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        lowest, highest = self.bounds
        if lowest >= highest:
            raise ValueError("`scale` is the lowest rating and then the highest, as in [1, 5]")
        if self.missing_as is not None and not lowest <= self.missing_as <= highest:
            raise ValueError(
                f"`missing_as` must lie within the `scale`, from {format_compact(lowest)} to {format_compact(highest)}"
            )
        return self

    @property
    def bounds(self) -> tuple[float, float]:  # type: ignore[override]
        """The `scale`, or no bounds if there is none."""
        return self.scale or (-math.inf, math.inf)

    @property
    def better(self) -> BetterDirection:  # type: ignore[override]
        """The spec's `better`. Its field is called `direction`, since `Metric` has a class attribute of that name."""
        return self.direction

    def make_term(self) -> "RatingTerm":
        """Return the function that reads this metric's ratings from a batch of rows."""
        return RatingTerm(self.column, self.missing_as, self.scale)

    def formula(self, value: Floats) -> Floats:
        return value


class MeanRating(RatingMetric):
    """The mean of a column: Σ weight × rating / Σ weight. Yes, pass and true count as 1, and their opposites as 0."""

    name = "mean"

    def statistics(self) -> Sequence[Statistic]:
        term = self.make_term()
        return [_MeanOnScale(term, self.scale, **term.statistic_options)]


class QuantileOfRating(RatingMetric):
    """A quantile of a column: the lowest rating x for which the share of the rows with a rating ≤ x is at least q.

    If that share is exactly q, it is the midpoint of x and the next rating, as with NumPy's `averaged_inverted_cdf`.
    """

    name = "quantile"
    q: float = Field(0.5, gt=0, lt=1, description="the share of the rows; 0.5 gives the median")

    def statistics(self) -> Sequence[Statistic]:
        term = self.make_term()
        return [_QuantileOnScale(term, self.q, self.scale, **term.statistic_options)]


@dataclass(frozen=True)
class RatingTerm:
    """A function that gives each row's rating. Its fields are the parameters of a `RatingMetric`."""

    column: str
    missing_as: float | None
    scale: tuple[float, float] | None

    def __call__(self, rows: Rows) -> Floats:
        """Return the ratings, with `missing_as` for the missing ones. Raises DataError for one outside the scale."""
        ratings = rows.amounts[self.column]
        if self.scale:
            self._refuse_outside_scale(rows, *self.scale)
        if self.missing_as is None:
            return ratings
        return np.where(np.isnan(ratings), self.missing_as, ratings)

    @property
    def statistic_options(self) -> dict[str, Any]:
        """The keyword arguments with which a statistic of this term asks for the rated column, and for nothing else."""
        return {"reads": (), "outputs": (self.column,), "allows_missing": self.missing_as is not None}

    def _refuse_outside_scale(self, rows: Rows, lowest: float, highest: float) -> None:
        ratings = rows.amounts[self.column]
        is_outside = (ratings < lowest) | (ratings > highest)
        if not is_outside.any():
            return
        first_row = is_outside.argmax()
        location = f" for {rows.identify(np.array([first_row]))[0]}" if rows.identify else ""
        raise RATING_OUTSIDE_SCALE.error(
            f"Column {self.column!r} holds {format_compact(ratings[first_row])}{location}, outside its `scale` of "
            f"{format_compact(lowest)} to {format_compact(highest)}. If it marks a failure, leave the cell empty and "
            "state `missing_as`."
        )


# Statistics


@dataclass
class _RatingSums(Sums):
    """The weighted sums of the ratings, together with some facts about the values that occur."""

    lowest: float = math.inf
    highest: float = -math.inf
    is_binary: bool = True
    """Whether every rating is 0 or 1."""
    has_other_negatives: bool = False
    """Whether some rating is below 0 and is not -1."""

    def merge(self, other: Self) -> None:
        super().merge(other)
        self.lowest = min(self.lowest, other.lowest)
        self.highest = max(self.highest, other.highest)
        self.is_binary &= other.is_binary
        self.has_other_negatives |= other.has_other_negatives


@dataclass(frozen=True)
class _MeanOnScale(Mean):
    """The mean rating.

    On a known scale it gets the interval of a proportion of that range, and otherwise that of a mean without bounds.
    """

    term: RatingTerm
    scale: tuple[float, float] | None = None

    is_discrete = True

    def summarize(self, rows: Rows) -> _RatingSums:
        ratings = self.compute_term(rows)
        sums = Sums.from_values(rows, ratings)
        lowest = ratings.min()
        return _RatingSums(
            buckets=sums.buckets,
            cells=1,
            dense=sums.dense,
            lowest=lowest,
            highest=ratings.max(),
            is_binary=bool(((ratings == 0) | (ratings == 1)).all()),
            has_other_negatives=bool(lowest < 0 and ((ratings < 0) & (ratings != -1)).any()),
        )

    def check_whole_table(self, scan_result: ScanResult) -> None:
        summary: _RatingSums = scan_result.summary
        if self.scale is None and summary.lowest == -1 and not summary.has_other_negatives:
            _refuse_minus_one_beside_grades(self.term, summary.highest)

    def get_scale_limits(self, scan_result: ScanResult) -> Sequence[float]:
        """Return the stated scale, or (0, 1) if all ratings are 0 or 1, or else nothing."""
        if self.scale:
            return self.scale
        summary: _RatingSums = scan_result.summary
        return (0.0, 1.0) if summary.is_binary else ()

    def compute_influence(self, scan_result: ScanResult) -> Floats | None:
        """Return None on a known scale, which tells the engine that the mean has bounds."""
        return None if self.get_scale_limits(scan_result) else super().compute_influence(scan_result)

    def make_pseudo_views(self, scan_result: ScanResult, weight: float) -> Sequence[Floats]:
        """Return the mean after imagined rows of this total weight are added at the scale's low end, or its high end.

        If the scale is not known, its ends are taken to be the lowest and the highest rating that occur.
        """
        summary: _RatingSums = scan_result.summary
        lowest, highest = self.get_scale_limits(scan_result) or (summary.lowest, summary.highest)
        if lowest == highest:
            raise Undefined(_ALL_EQUAL_REASON)
        return compute_means_with_pseudo_rows((lowest, highest), scan_result, weight)


@dataclass(frozen=True)
class _QuantileOnScale(Quantile):
    """A quantile of the ratings. Where too few rows lie beyond it, its interval ends at the end of a stated scale."""

    term: RatingTerm
    scale: tuple[float, float] | None = None

    def check_whole_table(self, scan_result: ScanResult) -> None:
        ratings: SortedValues = scan_result.summary.sorted
        if self.scale is None and ratings.values[0] == -1:
            negatives = ratings.values[ratings.values < 0]
            if (negatives == -1).all():
                _refuse_minus_one_beside_grades(self.term, ratings.highs[-1])

    def get_scale_limits(self, scan_result: ScanResult) -> Sequence[float]:
        return self.scale or ()

    def make_interval_views(self, scan_result: ScanResult, draws: Draws) -> Sequence[Floats]:
        """Return the interval's ends. Without a scale, equal ratings other than 0 or 1 raise Undefined."""
        ratings: SortedValues = scan_result.summary.sorted
        lowest, highest = ratings.values[0], ratings.highs[-1]
        if self.scale is None and lowest == highest and lowest not in (0, 1):
            raise Undefined(_ALL_EQUAL_REASON)
        return super().make_interval_views(scan_result, draws)


def _refuse_minus_one_beside_grades(term: RatingTerm, highest_rating: float) -> None:
    """Raise DataError if a column whose only negative value is -1 also holds grades above 1.

    That is how judges mark a failure. It is accepted if the spec itself asks for it, with `missing_as: -1`.
    """
    if highest_rating > 1 and term.missing_as != -1:
        raise MINUS_ONE_RATING.error(
            f"Column {term.column!r} holds grades up to {format_compact(highest_rating)}, and -1 as its only negative "
            "value. If -1 marks a failed rating, leave those cells empty and state `missing_as`. If it is a grade, "
            "state the `scale`."
        )
