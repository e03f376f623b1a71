"""The mean and the quantiles of ratings, which often take only a few values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from ...core.rows import Floats, Rows
from ...core.statistic import Draws, ScanResult, Undefined
from ...statistics.distribution import SortedValues
from ...statistics.means import Mean, compute_means_with_pseudo_rows
from ...statistics.quantile import Quantile
from ...statistics.sums import Sums
from .notices import MINUS_ONE_RATING

_ALL_EQUAL = "all ratings are equal, which does not show how far others could lie, so state their `scale`"


@dataclass
class RangedSums(Sums):
    lowest: float = math.inf
    highest: float = -math.inf
    is_binary: bool = True
    has_other_negatives: bool = False
    """Whether a value is below 0 and is not -1."""

    def merge(self, other: Self) -> None:
        super().merge(other)
        self.lowest, self.highest = min(self.lowest, other.lowest), max(self.highest, other.highest)
        self.is_binary &= other.is_binary
        self.has_other_negatives |= other.has_other_negatives


@dataclass(frozen=True)
class RatingMean(Mean):
    """On a known scale it is a share of that range, and otherwise a mean without bounds."""

    scale: tuple[float, float] | None = None

    is_discrete = True

    def summarize(self, rows: Rows) -> RangedSums:
        values = self.compute_term(rows)
        sums, is_binary = Sums.from_values(rows, values), bool(((values == 0) | (values == 1)).all())
        seen = RangedSums(sums.buckets, 1, sums.dense, lowest=values.min(), highest=values.max(), is_binary=is_binary)
        seen.has_other_negatives = seen.lowest < 0 and bool(((values < 0) & (values != -1)).any())
        return seen

    def check_whole_table(self, found: ScanResult) -> None:
        seen: RangedSums = found.summary
        if self.scale is None and seen.lowest == -1 and not seen.has_other_negatives:
            _refuse_minus_one(self.term, seen.highest)

    def compute_influence(self, found: ScanResult) -> Floats | None:
        return None if self.get_scale_limits(found) else super().compute_influence(found)

    def make_pseudo_views(self, found: ScanResult, weight: float) -> Sequence[Floats]:
        """With more rows at either end of the scale or, if that is not known, of the ratings that were seen."""
        seen: RangedSums = found.summary
        ends = self.get_scale_limits(found) or (seen.lowest, seen.highest)
        if ends[0] == ends[1]:
            raise Undefined(_ALL_EQUAL)
        return compute_means_with_pseudo_rows(ends, found, weight)

    def get_scale_limits(self, found: ScanResult) -> Sequence[float]:
        return self.scale or ((0.0, 1.0) if found.summary.is_binary else ())


@dataclass(frozen=True)
class RatingQuantile(Quantile):
    scale: tuple[float, float] | None = None

    def check_whole_table(self, found: ScanResult) -> None:
        values: SortedValues = found.summary.sorted
        if self.scale is None and values.values[0] == -1 and not (values.values[values.values < 0] != -1).any():
            _refuse_minus_one(self.term, values.highs[-1])

    def make_interval_views(self, found: ScanResult, draws: Draws) -> Sequence[Floats]:
        values: SortedValues = found.summary.sorted
        if self.scale is None and values.values[0] == values.highs[-1] and values.values[0] not in (0, 1):
            raise Undefined(_ALL_EQUAL)
        return super().make_interval_views(found, draws)

    def get_scale_limits(self, found: ScanResult) -> Sequence[float]:
        return self.scale or ()


def _refuse_minus_one(rating: Any, highest: float) -> None:
    """For a column whose only negative value is -1. Beside grades above 1, that is how judges mark a failure."""
    if highest > 1 and rating.missing_as != -1:
        raise MINUS_ONE_RATING.error(
            f"Column {rating.column!r} holds grades up to {highest:g}, and -1 as its only negative value. If -1 marks "
            "a failed rating, leave those cells empty and state `missing_as`. If it is a grade, state the `scale`."
        )
