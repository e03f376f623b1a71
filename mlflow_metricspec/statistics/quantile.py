"""A weighted quantile, such as the median, of one number per row.

The estimate comes from the sorted values. Sorting anew for each resample would be too slow, so a second scan of the
rows cuts the values into about 200 ranges (*cells*), and sums the weight in each cell by bootstrap bucket. A resample's
quantile is interpolated within the cell at which its cumulative weight reaches the level.

The quantile's own interval is a pair of order statistics. The resamples serve comparisons between models, and give
the effective sample size of clustered rows. See "Quantiles" in docs/intervals-method.md.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.rows import Array, Floats, Rows
from ..core.statistic import ClassContrast, Draws, ScanResult, Undefined
from ..inference.critical_values import find_order_statistic_ranks, normal_critical_value
from ..inference.resamples import MIN_UNITS, Moments, compute_t_margin
from .distribution import Distribution, SortedValues
from .means import TermStatistic, require_finite
from .searching import CellFinder
from .sums import Sums

# The edges of the cells, as shares of the way from the quantile's level to 0 or to 1. Cells narrow toward the
# quantile, so that they are fine on the scale of its noise at any number of rows.
_EDGE_DISTANCES = np.geomspace(1e-6, 1, 96)
_LEVEL_ROUNDING = 1e-13
_RUNNING_SUM_ROUNDING = 1e-9


@dataclass(frozen=True)
class Quantile(TermStatistic):
    """The weighted quantile of `term(rows)` at `level`. When it falls between two values, it is their midpoint."""

    level: float = 0.5
    """The share of the weight that lies below the quantile. `draws.level`, in contrast, is the confidence level."""

    is_quantile = True
    has_unit_views = True

    def summarize(self, rows: Rows) -> Distribution:
        weights = None if rows.weight is None else rows.weight.copy()
        return Distribution([(np.array(self.compute_term(rows), np.float64), weights)])

    def estimate(self, scan_result: ScanResult) -> Floats:
        low, high = self._bracket_quantile(scan_result.summary.sorted)
        return require_finite(low if low == high else low / 2 + high / 2)

    def estimate_by_unit(self, rows: Rows, starts: Array | None, contrast: ClassContrast) -> Floats:
        values = np.asarray(self.compute_term(rows), np.float64)
        if starts is None:
            return values
        unit_of_row = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(rows)))
        weights = np.ones(len(rows)) if rows.weight is None else rows.weight
        shares = weights / np.add.reduceat(weights, starts)[unit_of_row]
        # Each unit's shares add up to 1, so their running sum goes from u to u + 1 within the unit u.
        order = np.lexsort((values, unit_of_row))
        running_shares = np.cumsum(shares[order])
        levels = np.append(0, running_shares)[starts] + self.level
        low = values[order[running_shares.searchsorted(levels - _RUNNING_SUM_ROUNDING)]]
        high = values[order[running_shares.searchsorted(levels + _RUNNING_SUM_ROUNDING).clip(max=len(rows) - 1)]]
        return np.asarray(low / 2 + high / 2)

    def make_binning_extremes(self, scan_result: ScanResult) -> Sequence[Floats]:
        """Return the lowest and the highest quantile that binned values allow, or nothing if the values are exact."""
        ordered: SortedValues = scan_result.summary.sorted
        return () if ordered.is_exact else self._bracket_quantile(ordered)

    def make_follow_up_aggregator(self, scan_result: ScanResult, resampling: bool) -> _QuantileCellAggregator | None:
        """Return the aggregator of the second scan, which only resampling needs."""
        if not resampling:
            return None
        ordered: SortedValues = scan_result.summary.sorted
        levels_below = self.level * (1 - _EDGE_DISTANCES)
        levels_above = self.level + (1 - self.level) * _EDGE_DISTANCES
        edges = np.unique(ordered.choose_cell_edges(np.concatenate([levels_below, levels_above])))
        return _QuantileCellAggregator(self, CellFinder(edges))

    def resample(self, scan_result: ScanResult, draws: Draws) -> Floats:
        """Return the quantile of each resample, of shape (resamples,), interpolated linearly within its cell."""
        ordered: SortedValues = scan_result.summary.sorted
        cell_lows = scan_result.follow_up.cell_finder.edges
        last_in_cell = np.searchsorted(ordered.values, np.append(cell_lows[1:], np.inf)) - 1
        cell_highs = np.maximum(ordered.highs[last_in_cell], cell_lows)
        # The shape is (resamples, cells). Cell 0 is left out, since no value lies below the first edge.
        weights = draws.sum_by_resample(scan_result.follow_up_summary, reuse=False)[:, 1:]
        cumulative = weights.cumsum(axis=-1)
        wanted_weight = self.level * cumulative[:, -1]
        cell = (cumulative < wanted_weight[:, None]).sum(axis=-1)
        resample = np.arange(len(cell))
        share_of_cell_above = (cumulative[resample, cell] - wanted_weight) / weights[resample, cell]
        quantiles: Floats = cell_highs[cell] - share_of_cell_above * (cell_highs[cell] - cell_lows[cell])
        return quantiles

    def make_interval_views(self, scan_result: ScanResult, draws: Draws) -> Sequence[Floats]:
        """Return the ends of the interval: the two order statistics that the binomial distribution gives.

        If too few rows lie beyond the quantile on one side, that end is the end of the data's scale. Without a
        scale, raise Undefined.
        """
        ordered: SortedValues = scan_result.summary.sorted
        rows = max(round(self._estimate_effective_rows(scan_result, draws)), 1)
        low_rank, high_rank = find_order_statistic_ranks(rows, self.level, draws.level)
        # Ranks among the effective rows become shares of the weight, which also serve weighted rows.
        rank_levels = (np.array([low_rank, high_rank]).clip(1, rows) - 0.5) / rows
        low_index, high_index = ordered.find_quantile_indexes(rank_levels)
        scale_low, scale_high = self.get_scale_limits(scan_result) or (None, None)
        low = ordered.values[low_index] if low_rank >= 1 else scale_low
        high = ordered.highs[high_index] if high_rank <= rows else scale_high
        if low is None or high is None:
            raise Undefined("too few rows lie beyond this quantile to bound it")
        return [np.asarray(low, np.float64), np.asarray(high, np.float64)]

    def _bracket_quantile(self, ordered: SortedValues) -> tuple[Floats, Floats]:
        """Return the lowest and the highest that the quantile can be. They are equal unless the values are binned."""
        # The two indexes differ if the level falls between two values, and each bound is then a midpoint.
        indexes = ordered.find_quantile_indexes(np.array([self.level - _LEVEL_ROUNDING, self.level + _LEVEL_ROUNDING]))
        return np.asarray(np.sum(ordered.values[indexes] / 2)), np.asarray(np.sum(ordered.highs[indexes] / 2))

    def _estimate_effective_rows(self, scan_result: ScanResult, draws: Draws) -> float:
        """Return how many independent rows the data is worth for this quantile (Woodruff, 1952).

        Without clusters, that is Kish's effective number of rows. With clusters, it is the n at which a binomial
        proportion is as noisy as the share p of the weight below the quantile is in the resamples:

            n = p (1 − p) (z / (t·SE))²
        """
        if not draws.is_clustered or draws.units < MIN_UNITS:
            return draws.effective_rows
        # The shape is (resamples, cells), and the first resample is the data itself.
        cumulative = draws.sum_by_resample(scan_result.follow_up_summary, reuse=False).cumsum(axis=-1)
        shares = cumulative / cumulative[:, -1:]
        observed_shares = shares[0]
        inner_cells = np.flatnonzero((observed_shares > 0) & (observed_shares < 1 - 1e-12))
        if not len(inner_cells):
            return draws.units
        nearest_cell = inner_cells[np.abs(observed_shares[inner_cells] - self.level).argmin()]
        p = observed_shares[nearest_cell]
        standard_error = Moments.from_deviations(shares[1:, nearest_cell] - p).compute_standard_error(draws.units)
        margin = compute_t_margin(standard_error, draws.units, draws.level)
        if not margin:
            return draws.effective_rows
        binomial_rows = p * (1 - p) * (normal_critical_value(draws.level) / margin) ** 2
        return float(min(binomial_rows, draws.effective_rows))


@dataclass(frozen=True)
class _QuantileCellAggregator:
    """Sums the rows' weight by bucket, and by the cell that each row's term falls in."""

    quantile: Quantile
    cell_finder: CellFinder

    def summarize(self, rows: Rows) -> Sums:
        cell = self.cell_finder(np.asarray(self.quantile.compute_term(rows), np.float64))
        return Sums.from_cells(rows.bucket, rows.bucket_count, cell, len(self.cell_finder.edges) + 1, rows.weight)
