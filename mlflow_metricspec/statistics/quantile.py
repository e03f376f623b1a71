"""A weighted quantile of a per-row term."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.rows import Array, Floats, Rows
from ..core.statistic import Draws, ScanResult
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

    def follow_up(self, found: ScanResult, resampling: bool) -> _QuantileCellTally | None:
        if not resampling:
            return None
        values: Sorted = found.summary.sorted
        levels = np.concatenate([self.level * (1 - _OFFSETS), self.level + (1 - self.level) * _OFFSETS])
        return _QuantileCellTally(self, CellFinder(np.unique(values.cell_edges(levels))))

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


@dataclass(frozen=True)
class _QuantileCellTally:
    quantile: Quantile
    finder: CellFinder

    def summarize(self, rows: Rows) -> Sums:
        cell: Array = self.finder(np.asarray(self.quantile.values(rows), np.float64))
        return Sums.of_cells(rows.bucket, rows.buckets, cell, len(self.finder.edges) + 1, rows.weight)
