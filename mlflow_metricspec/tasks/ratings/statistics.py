"""The mean and the quantiles of ratings, which often take only a few values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ...core.rows import Floats, Rows
from ...core.statistic import Draws, ScanResult, Undefined
from ...statistics.distribution import Sorted
from ...statistics.means import Mean, with_rows_at
from ...statistics.quantile import Quantile
from ...statistics.sums import Sums

_ALL_EQUAL = "all ratings are equal, which does not show how far others could lie, so state their `scale`"


@dataclass
class RangedSums(Sums):
    lowest: float = math.inf
    highest: float = -math.inf
    is_binary: bool = True

    def merge(self, other: Self) -> None:
        super().merge(other)
        self.lowest, self.highest = min(self.lowest, other.lowest), max(self.highest, other.highest)
        self.is_binary &= other.is_binary


@dataclass(frozen=True)
class RatingMean(Mean):
    """On a known scale it is a share of that range, and otherwise a mean without bounds."""

    scale: tuple[float, float] | None = None

    is_discrete = True

    def summarize(self, rows: Rows) -> RangedSums:
        values = self.values(rows)
        sums, is_binary = Sums.of_values(rows, values), bool(((values == 0) | (values == 1)).all())
        return RangedSums(sums.buckets, 1, sums.dense, lowest=values.min(), highest=values.max(), is_binary=is_binary)

    def influence(self, found: ScanResult) -> Floats | None:
        return None if self.limits(found) else super().influence(found)

    def pseudo_views(self, found: ScanResult, weight: float) -> Sequence[Floats]:
        """With more rows at either end of the scale or, if that is not known, of the ratings that were seen."""
        seen: RangedSums = found.summary
        ends = self.limits(found) or (seen.lowest, seen.highest)
        if ends[0] == ends[1]:
            raise Undefined(_ALL_EQUAL)
        return with_rows_at(ends, found, weight)

    def limits(self, found: ScanResult) -> Sequence[float]:
        return self.scale or ((0.0, 1.0) if found.summary.is_binary else ())


@dataclass(frozen=True)
class RatingQuantile(Quantile):
    scale: tuple[float, float] | None = None

    def interval_views(self, found: ScanResult, draws: Draws) -> Sequence[Floats]:
        values: Sorted = found.summary.sorted
        if self.scale is None and values.values[0] == values.tops[-1] and values.values[0] not in (0, 1):
            raise Undefined(_ALL_EQUAL)
        return super().interval_views(found, draws)

    def limits(self, found: ScanResult) -> Sequence[float]:
        return self.scale or ()
