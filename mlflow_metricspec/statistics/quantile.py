"""A weighted quantile of a per-row term."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.rows import Array, Floats, Rows
from ..core.statistic import Draws, ScanResult, Undefined
from ..inference.distributions import normal_bound, order_statistic_ranks
from ..inference.resamples import FEWEST_UNITS, Shape, student_reach
from .distribution import Distribution, Sorted
from .means import OfTerm, finite
from .sorting import CellFinder
from .sums import Sums

# Cells narrow toward the quantile, so that they are fine on the scale of its noise at any number of rows.
_OFFSETS = np.geomspace(1e-6, 1, 96)
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Quantile(OfTerm):
    """The weighted quantile at `level`. When it falls between two values, their midpoint."""

    level: float = 0.5

    is_quantile = True

    def summarize(self, rows: Rows) -> Distribution:
        weights = None if rows.weight is None else rows.weight.copy()
        return Distribution([(np.array(self.values(rows), np.float64), weights)])

    def estimate(self, found: ScanResult) -> Floats:
        low, high = self._bracket(found.summary.sorted)
        return finite(low if low == high else low / 2 + high / 2)

    def extremes(self, found: ScanResult) -> Sequence[Floats]:
        return () if found.summary.sorted.exact else self._bracket(found.summary.sorted)

    def _bracket(self, values: Sorted) -> tuple[Floats, Floats]:
        pair = values.index_at(np.array([self.level - _ROUNDING, self.level + _ROUNDING]))
        return np.asarray(np.sum(values.values[pair] / 2)), np.asarray(np.sum(values.tops[pair] / 2))

    def follow_up(self, found: ScanResult, resampling: bool) -> _QuantileCellAggregator | None:
        if not resampling:
            return None
        values: Sorted = found.summary.sorted
        levels = np.concatenate([self.level * (1 - _OFFSETS), self.level + (1 - self.level) * _OFFSETS])
        return _QuantileCellAggregator(self, CellFinder(np.unique(values.cell_edges(levels))))

    def resample(self, found: ScanResult, draws: Draws) -> Floats:
        values: Sorted = found.summary.sorted
        lows = found.follow_up.finder.edges
        highs = np.maximum(values.tops[np.searchsorted(values.values, np.append(lows[1:], np.inf)) - 1], lows)
        weights = draws.total(found.follow_up_summary, reuse=False)[:, 1:]
        reached = weights.cumsum(axis=-1)
        wanted = self.level * reached[:, -1]
        cell = (reached < wanted[:, None]).sum(axis=-1)
        each = np.arange(len(cell))
        beyond = (reached[each, cell] - wanted) / weights[each, cell]
        quantiles: Floats = highs[cell] - beyond * (highs[cell] - lows[cell])
        return quantiles

    def interval_views(self, found: ScanResult, draws: Draws) -> Sequence[Floats]:
        """Two order statistics, at the effective sample size that the resamples show (Woodruff, 1952)."""
        values: Sorted = found.summary.sorted
        rows = max(round(self._effective_rows(found, draws)), 1)
        low_rank, high_rank = order_statistic_ranks(rows, self.level, draws.level)
        low, high = values.index_at((np.array([low_rank, high_rank]).clip(1, rows) - 0.5) / rows)
        lowest, highest = self.limits(found) or (None, None)
        ends = [values.values[low] if low_rank >= 1 else lowest, values.tops[high] if high_rank <= rows else highest]
        if None in ends:
            raise Undefined("too few rows lie beyond this quantile to bound it")
        return [np.asarray(end, np.float64) for end in ends]

    def _effective_rows(self, found: ScanResult, draws: Draws) -> float:
        """Return how many independent rows would give the share below the quantile the noise that it has."""
        if not draws.is_clustered or draws.units < FEWEST_UNITS:
            return draws.effective_rows
        reached = draws.total(found.follow_up_summary, reuse=False).cumsum(axis=-1)
        shares = reached / reached[:, -1:]
        inner = np.flatnonzero((shares[0] > 0) & (shares[0] < 1 - 1e-12))
        if not len(inner):
            return draws.units
        nearest = shares[:, inner[np.abs(shares[0, inner] - self.level).argmin()]]
        reach = student_reach(Shape.of(nearest[1:] - nearest[0]).standard_error(draws.units), draws.units, draws.level)
        shown = nearest[0] * (1 - nearest[0]) * (normal_bound(draws.level) / reach) ** 2 if reach else math.inf
        return float(min(shown, draws.effective_rows))


@dataclass(frozen=True)
class _QuantileCellAggregator:
    quantile: Quantile
    finder: CellFinder

    def summarize(self, rows: Rows) -> Sums:
        cell: Array = self.finder(np.asarray(self.quantile.values(rows), np.float64))
        return Sums.of_cells(rows.bucket, rows.buckets, cell, len(self.finder.edges) + 1, rows.weight)
