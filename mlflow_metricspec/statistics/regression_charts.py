"""The statistic behind the regression charts: the density of the rows in a plane.

`Density` is a two-dimensional histogram of every row, which stands in for a scatter plot. Its axes depend on the data,
but must be fixed before rows can be counted. So each scan (a pass over the rows) also keeps a sample of the values:

- If that sample holds every row, as for a small table, the rows can be counted from it.
- Otherwise the axes are guessed from the first batch, and the sample shows afterwards whether the guess was good.
- If it was not, or there was no guess, a second scan counts the rows on axes that are chosen from the sample.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..core.rows import Array, Floats, Rows, Term
from ..core.statistic import ScanResult, Statistic, Summary
from .distribution import MAX_SAMPLE_SIZE, SystematicSample
from .sums import Sums

# A guessed axis is kept if it is at most so many times as wide as the best axis, and leaves out at most so much
# larger a share of the rows.
_MAX_WIDTH_RATIO = 1.3
_MAX_EXTRA_SHARE_OUTSIDE = 0.003
_LARGE_BATCH_ROWS = 16 * MAX_SAMPLE_SIZE
_PADDING = 0.04  # the share of its range that an axis gains at each end
_MAX_MAGNITUDE = 1e300  # differences of larger values could overflow


@dataclass(frozen=True)
class DensityGrid:
    """The weight of the rows in each cell of a plane."""

    x_edges: Floats
    y_edges: Floats
    weights: Floats
    """The shape is (x edges + 1, y edges + 1). The first and last cell of each axis hold what lies beyond its edges."""


@dataclass(frozen=True)
class Density(Statistic):
    """A `DensityGrid` of two terms, over the bulk of their values.

    A term is a function that gives one number for each row, such as `target`, `prediction` or `error` from `means.py`.
    """

    x: Term
    y: Term
    same_axes: bool = False
    """Whether x and y get the same range, so that the diagonal is x = y."""
    cells: int = 62
    """The number of cells between the edges of each axis. It is at most 254, so that a cell's number fits 16 bits."""
    axes: _Axes | None = None
    """The axes to count on, or None while they are not chosen."""

    def laid_out_by(self, first_rows: Rows) -> Self:
        """Return this statistic with axes that are guessed from the first rows. The engine calls it before a scan."""
        if self.axes is not None:
            return self
        return replace(self, axes=self._choose_axes(self.summarize(first_rows)))

    def summarize(self, rows: Rows) -> _DensitySummary:
        """Return samples of the rows, and their weight in each cell if the axes are chosen."""
        x = rows.compute_once(self.x)
        y = rows.compute_once(self.y)
        # A large batch comes from a large table, whose many batches fill the merged sample anyway.
        max_size = MAX_SAMPLE_SIZE if len(rows) <= _LARGE_BATCH_ROWS else MAX_SAMPLE_SIZE // 4
        return _DensitySummary(
            x_sample=SystematicSample.from_values(x, max_size=max_size),
            y_sample=SystematicSample.from_values(y, max_size=max_size),
            weight_sample=None if rows.weight is None else SystematicSample.from_values(rows.weight, max_size=max_size),
            axes=self.axes,
            counts=None if self.axes is None else self.axes.count_rows(x, y, rows.weight),
        )

    def make_follow_up_aggregator(self, scan_result: ScanResult, resampling: bool) -> Density | None:
        """Return this statistic with better axes for a second scan, or None if the first scan was enough."""
        summary: _DensitySummary = scan_result.summary
        if summary.x_sample.stride == 1:  # the samples hold every row
            return None
        best = self._choose_axes(summary)
        guessed = summary.axes
        is_guess_good = (
            guessed is not None
            and guessed.x.is_close_to(best.x, summary.x_sample.values)
            and guessed.y.is_close_to(best.y, summary.y_sample.values)
        )
        return None if is_guess_good else replace(self, axes=best)

    def estimate(self, scan_result: ScanResult) -> DensityGrid:
        summary: _DensitySummary = scan_result.follow_up_summary or scan_result.summary
        axes = summary.axes
        counts = summary.counts
        if axes is None or counts is None:  # no scan had axes, so the samples hold every row
            axes = self._choose_axes(summary)
            weights = None if summary.weight_sample is None else summary.weight_sample.values
            counts = axes.count_rows(summary.x_sample.values, summary.y_sample.values, weights)
        return DensityGrid(axes.x.edges, axes.y.edges, counts.total().reshape(self.cells + 2, self.cells + 2))

    def _choose_axes(self, summary: _DensitySummary) -> _Axes:
        x_low, x_high = _choose_range(summary.x_sample.values)
        y_low, y_high = _choose_range(summary.y_sample.values)
        if self.same_axes:
            axis = _Axis(min(x_low, y_low), max(x_high, y_high), self.cells)
            return _Axes(axis, axis)
        return _Axes(_Axis(x_low, x_high, self.cells), _Axis(y_low, y_high, self.cells))


@dataclass
class _DensitySummary(Summary):
    """Samples of the same rows' x, y and weight, and the counts of all rows if the scan had axes."""

    x_sample: SystematicSample
    y_sample: SystematicSample
    weight_sample: SystematicSample | None
    axes: _Axes | None
    counts: Sums | None

    def merge(self, other: Self) -> None:
        self.x_sample.merge(other.x_sample)
        self.y_sample.merge(other.y_sample)
        if self.weight_sample is not None and other.weight_sample is not None:
            self.weight_sample.merge(other.weight_sample)
        if self.counts is not None and other.counts is not None:
            self.counts.merge(other.counts)


class _Axis(NamedTuple):
    """A range that is cut into `cells` cells of equal width."""

    low: float
    high: float
    cells: int

    @property
    def edges(self) -> Floats:
        return np.linspace(self.low, self.high, self.cells + 1)

    def find_cells(self, values: Array) -> Array:
        """Return each value's cell as a uint16: 0 below the range, 1 to `cells` within it, and `cells` + 1 above it."""
        width = (self.high - self.low) / self.cells
        cell = np.asarray(values, np.float64).clip(self.low - width / 2, self.high + width / 2)
        cell -= self.low - width
        cell *= 1 / width
        return cell.astype(np.uint16)

    def is_close_to(self, best: _Axis, sample: Array) -> bool:
        """Return whether this axis is not much wider than the best one, and leaves out little more of the sample."""
        is_narrow = self.high - self.low <= _MAX_WIDTH_RATIO * (best.high - best.low)
        max_share_outside = best.measure_share_outside(sample) + _MAX_EXTRA_SHARE_OUTSIDE
        return is_narrow and self.measure_share_outside(sample) <= max_share_outside

    def measure_share_outside(self, values: Array) -> float:
        return float(np.mean((values < self.low) | (values > self.high)))


class _Axes(NamedTuple):
    """The two axes of a square grid."""

    x: _Axis
    y: _Axis

    def count_rows(self, x: Array, y: Array, weights: Floats | None) -> Sums:
        """Return the rows' weight in each cell of the flattened grid. Each argument has the shape (rows,)."""
        cells_per_axis = self.y.cells + 2
        cell = self.x.find_cells(x)
        cell *= np.uint16(cells_per_axis)
        cell += self.y.find_cells(y)
        return Sums.from_cells(None, 1, cell, cells_per_axis**2, weights)


def _choose_range(sample: Floats) -> tuple[float, float]:
    """Return the padded range of the values without far outliers, which would squeeze the rest into a few cells.

    The bulk of the values is what is left without 1% at each end, or without one value if there are over 20. A far
    outlier lies beyond the bulk by more than half of the bulk's width.
    """
    values = np.sort(sample).clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
    trimmed = max(len(values) // 100, 1) if len(values) > 20 else 0
    bulk_low = values.item(trimmed)
    bulk_high = values.item(-1 - trimmed)
    max_distance = (bulk_high - bulk_low) / 2 or np.inf  # if the bulk is a single value, nothing is left out
    low = values.item(values.searchsorted(bulk_low - max_distance))
    high = values.item(values.searchsorted(bulk_high + max_distance, side="right") - 1)
    if low == high:
        padding = max(abs(low) * _PADDING, 0.5)
        return low - padding, high + padding
    # The two floors keep a cell's width from vanishing in rounding or underflow.
    padding = max((high - low) * _PADDING, abs(low) * 1e-12, 1e-290)
    return low - padding, high + padding
