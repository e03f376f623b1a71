"""Statistics for the charts of scores. They cover every row, and are never resampled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.rows import Floats, Reads, Rows, in_type_of
from ..core.statistic import BINARY, Aggregator, ClassContrast, ScanResult, Several, Statistic
from .counts import Counts, MatrixAggregator
from .distribution import Sorted
from .ranking import ScoreAggregator, contrasted, sides
from .sorting import CellFinder
from .sums import Additive


@dataclass(frozen=True)
class Split:
    """The scores of one class's rows and of the rest. Either side may be empty."""

    positives: Sorted
    negatives: Sorted

    @property
    def range(self) -> tuple[float, float]:
        filled = [side for side in (self.positives, self.negatives) if len(side)]
        return float(min(side.values[0] for side in filled)), float(max(side.tops[-1] for side in filled))

    def counts(self, thresholds: Floats) -> Counts:
        """The outcomes at each threshold. Once scores are binned this is good for pictures; `Swept` stays exact."""
        tp, fp = self.positives.at_least(thresholds), self.negatives.at_least(thresholds)
        return Counts(tp, fp, self.positives.total - tp, self.negatives.total - fp)

    def outline(self, points: int) -> Floats:
        """Scores, highest first, whose `counts` trace the ROC curve to within 1/points on each axis."""
        levels = np.linspace(0, 1, points + 1)
        chosen = [
            side.values if len(side) <= points else side.quantiles(levels) for side in (self.positives, self.negatives)
        ]
        scores = np.unique(np.concatenate(chosen))
        # A tie is one long step, whose lower end is at the next score up.
        above = np.nextafter(scores, np.inf)
        tied = sum(
            (side.at_least(scores) - side.at_least(above)) / max(side.total, 1e-300)
            for side in (self.positives, self.negatives)
        )
        return np.unique(np.concatenate([scores, above[(tied > 2 / points) & (scores < scores[-1])]]))[::-1].astype(
            np.float64
        )

    def quantiles(self, levels: Floats) -> Floats:
        """The scores at which these shares of all the rows, counted from the lowest score, are reached."""
        wanted = (1 - levels) * (self.positives.total + self.negatives.total)
        best = np.full(len(levels), self.range[0])
        for side in (self.positives, self.negatives):
            low, high = np.zeros(len(levels), np.intp), np.full(len(levels), len(side))
            for _ in range(len(side).bit_length()):  # bisect for the highest score that enough rows reach
                middle = (low + high) // 2
                scores = side.values.take(middle, mode="clip")
                reach = self.positives.at_least(scores) + self.negatives.at_least(scores)
                enough = (reach >= wanted * (1 - 1e-12)) & (middle < high)
                best = np.where(enough, np.maximum(best, scores), best)
                low, high = np.where(enough, middle + 1, low), np.where(enough, high, middle)
        return best

    def score_sums(self, edges: Floats) -> Floats:
        """The weighted sum of the scores from each edge up to the next, and from the last edge upward."""
        sums = np.zeros(len(edges))
        for side in (self.positives, self.negatives):
            starts = np.searchsorted(side.values, in_type_of(side.values.dtype, edges))
            filled = np.flatnonzero(np.diff(starts, append=len(side)))
            weighted = side.values if side.weights is None else side.values * side.weights
            sums[filled] += np.add.reduceat(weighted, starts[filled], dtype=np.float64)
        return sums


@dataclass(frozen=True)
class Scores(Statistic):
    """A `Split` for each class. It shares its one sort with the rank metrics."""

    per_class = True
    reads: tuple[Reads, ...] = ("score",)

    def aggregator(self, contrast: ClassContrast) -> Aggregator:
        return ScoreAggregator(contrast)

    def estimate(self, found: ScanResult) -> Split:
        return Split(*sides(found))


@dataclass(frozen=True)
class Swept(Statistic):
    """For each class, the pair (thresholds, the statistic's view with a leading axis of thresholds).

    A metric's formula takes such a view as it takes resamples. A multiclass task sweeps counts only.
    """

    statistic: Additive
    grid: Callable[[Split], Floats]
    """Hashable. Gives increasing thresholds."""
    reads: tuple[Reads, ...] = ("score",)
    per_class = True

    def aggregator(self, contrast: ClassContrast) -> Aggregator:
        return ScoreAggregator(contrast)

    def follow_up(self, found: ScanResult, resampling: bool) -> _SweepAggregator | None:
        split, inner = Split(*sides(found)), self.statistic.aggregator(BINARY)
        if isinstance(inner, MatrixAggregator) and split.positives.exact and split.negatives.exact:
            return None
        edges = in_type_of(split.positives.values.dtype, self.grid(split))
        return _SweepAggregator(found.contrast, inner, CellFinder(edges))

    def estimate(self, found: ScanResult) -> tuple[Floats, Any]:
        split = Split(*sides(found))
        thresholds = self.grid(split)
        if found.follow_up is None:
            counts = split.counts(thresholds)
            totals = np.stack([counts.tn, counts.fp, counts.fn, counts.tp], axis=-1)
        else:
            totals = totals_at_each_edge(found.follow_up_summary)
        return thresholds, self.statistic.view(totals, replace(found, contrast=BINARY))


@dataclass(frozen=True)
class _SweepAggregator:
    contrast: ClassContrast
    inner: Aggregator
    finder: CellFinder

    def summarize(self, rows: Rows) -> Several:
        rows = contrasted(rows, self.contrast)
        rows = replace(rows, bucket=self.finder(rows.given_score), buckets=len(self.finder.edges) + 1)
        return both_ways(self.inner, rows)


def both_ways(aggregator: Aggregator, rows: Rows) -> Several:
    """As if every row were predicted negative, then positive. A row's bucket is how many edges its score reaches."""
    return Several([aggregator.summarize(replace(rows, prediction=np.full(len(rows), side))) for side in (False, True)])


def totals_at_each_edge(summaries: Several) -> Floats:
    """From `both_ways`. Summing from both ends leaves an empty cell exactly 0."""
    if_negative, if_positive = (sums.table() for sums in summaries.parts)
    totals: Floats = if_negative.cumsum(axis=0)[:-1] + if_positive[::-1].cumsum(axis=0)[::-1][1:]
    return totals
