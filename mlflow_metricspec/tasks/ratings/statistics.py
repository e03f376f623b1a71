"""The mean and the quantiles of ratings, which often take only a few values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.rows import Floats, Rows
from ...core.statistic import ScanResult, Undefined
from ...statistics.distribution import Sorted
from ...statistics.means import Mean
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
    scale: tuple[float, float] | None = None

    def summarize(self, rows: Rows) -> RangedSums:
        values = self.values(rows)
        sums, is_binary = Sums.of_values(rows, values), bool(((values == 0) | (values == 1)).all())
        return RangedSums(sums.buckets, 1, sums.dense, lowest=values.min(), highest=values.max(), is_binary=is_binary)

    def boundary_views(self, found: ScanResult, weight: float) -> Sequence[Floats]:
        """With more rows at either end of the scale or, if that is not known, of the ratings that were seen."""
        seen: RangedSums = found.summary
        ends = self.limits(found) or (seen.lowest, seen.highest)
        if ends[0] == ends[1]:
            raise Undefined(_ALL_EQUAL)
        return [(seen.total()[0] + weight * end) / (found.weight + weight) for end in ends]

    def limits(self, found: ScanResult) -> Sequence[float]:
        return self.scale or ((0.0, 1.0) if found.summary.is_binary else ())


@dataclass(frozen=True)
class RatingQuantile(Quantile):
    """Resamples cannot look past the last rows of a tail, or across a step. The order statistics can."""

    scale: tuple[float, float] | None = None

    always_needs_boundaries = True

    def boundary_views(self, found: ScanResult, weight: float) -> Sequence[Floats]:
        """At the bounds for the share of the rows that lie below the true quantile."""
        values: Sorted = found.summary.sorted
        level, spread = self.level, weight / found.weight
        if min(level, 1 - level) < spread:
            raise Undefined("too few rows lie beyond this quantile to bound it")
        if self.scale is None and values.values[0] == values.tops[-1] and values.values[0] not in (0, 1):
            raise Undefined(_ALL_EQUAL)
        reach = math.sqrt(spread * level * (1 - level))
        low, high = values.index_at(np.array([level - reach, level + reach]))
        return [values.values[low], values.tops[high]]
