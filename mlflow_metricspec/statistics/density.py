"""Where the rows lie in a plane, for the regression charts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..core.rows import Array, Floats, Rows, Term
from ..core.statistic import ScanResult, Statistic, Summary
from .sample import MOST_SAMPLED, EvenSample
from .sums import Sums

# A grid that the first rows have laid out serves if it is at most so much wider than all rows ask for,
# and leaves out at most so much more of them.
_WIDER, _MORE_OUTSIDE = 1.3, 0.003


@dataclass(frozen=True)
class DensityGrid:
    """The weight in each cell of a plane. The first and last cell of each axis hold what lies outside its edges."""

    x_edges: Floats
    y_edges: Floats
    weights: Floats
    """Indexed [x, y], with one more cell than edges on each axis."""


class _Axis(NamedTuple):
    low: float
    high: float
    cells: int

    def cells_of(self, values: Array) -> Array:
        width = (self.high - self.low) / self.cells
        cell = np.asarray(values, np.float64).clip(self.low - width / 2, self.high + width / 2)
        cell -= self.low - width
        cell *= 1 / width
        return cell.astype(np.uint16)

    def serves_for(self, best: _Axis, sample: Array) -> bool:
        outside, least = (np.mean((sample < one.low) | (sample > one.high)) for one in (self, best))
        return bool(self.high - self.low <= _WIDER * (best.high - best.low) and outside <= least + _MORE_OUTSIDE)


@dataclass
class _PlaneSummary(Summary):
    samples: list[EvenSample]
    """Of x, y and any weights. They choose the axes, and a small table they hold whole."""
    axes: tuple[_Axis, ...] | None
    counts: Sums | None

    def merge(self, other: Self) -> None:
        for mine, theirs in zip(self.samples, other.samples, strict=True):
            mine.merge(theirs)
        if self.counts and other.counts:
            self.counts.merge(other.counts)


@dataclass(frozen=True)
class Density(Statistic):
    """A `DensityGrid` of two terms (see `means.target`, `prediction` and `error`), over the bulk of their values.

    Every row is counted. That takes a second scan unless the first rows are like the rest.
    """

    x: Term
    y: Term
    same_axes: bool = False
    cells: int = 62
    """Along each axis; at most 254."""
    axes: tuple[_Axis, ...] | None = None

    def laid_out_by(self, first: Rows) -> Self:
        return self if self.axes else replace(self, axes=self._axes(self.summarize(first)))

    def summarize(self, rows: Rows) -> _PlaneSummary:
        x, y = rows.shared(self.x), rows.shared(self.y)
        most = MOST_SAMPLED if len(rows) <= 16 * MOST_SAMPLED else MOST_SAMPLED // 4  # a large table has many blocks
        samples = [EvenSample.of(one, most=most) for one in (x, y, rows.weight) if one is not None]
        return _PlaneSummary(samples, self.axes, _counted(self.axes, x, y, rows.weight) if self.axes else None)

    def follow_up(self, found: ScanResult, resampling: bool) -> Density | None:
        plane: _PlaneSummary = found.summary
        if plane.samples[0].stride == 1:
            return None
        best = self._axes(plane)
        samples = (sample.values for sample in plane.samples)
        serves = plane.axes and all(map(_Axis.serves_for, plane.axes, best, samples))
        return None if serves else replace(self, axes=best)

    def estimate(self, found: ScanResult) -> DensityGrid:
        plane: _PlaneSummary = found.follow_up_summary or found.summary
        axes, counts = plane.axes, plane.counts
        if axes is None or counts is None:
            axes = self._axes(plane)
            counts = _counted(axes, *(sample.values for sample in plane.samples))
        x_edges, y_edges = (np.linspace(one.low, one.high, one.cells + 1) for one in axes)
        return DensityGrid(x_edges, y_edges, counts.total().reshape(self.cells + 2, self.cells + 2))

    def _axes(self, plane: _PlaneSummary) -> tuple[_Axis, ...]:
        spans = [_span(sample.values) for sample in plane.samples[:2]]
        if self.same_axes:
            spans = [(min(low for low, _ in spans), max(high for _, high in spans))] * 2
        return tuple(_Axis(low, high, self.cells) for low, high in spans)


def _counted(axes: tuple[_Axis, ...], x: Array, y: Array, weight: Any = None) -> Sums:
    side = axes[1].cells + 2
    cell = axes[0].cells_of(x)
    cell *= np.uint16(side)
    cell += axes[1].cells_of(y)
    return Sums.of_cells(None, 1, cell, side * side, weight)


def _span(sample: Floats) -> tuple[float, float]:
    """The values' range without far outliers, which would squeeze the rest into a few cells."""
    values = np.sort(sample).clip(-1e300, 1e300)
    cut = max(len(values) // 100, int(len(values) > 20))
    low, high = values.item(cut), values.item(-1 - cut)
    slack = (high - low) / 2 or np.inf
    first = values.item(values.searchsorted(low - slack))
    last = values.item(values.searchsorted(high + slack, side="right") - 1)
    margin = max((last - first) * 0.04, abs(first) * 1e-12, 1e-290) if first < last else max(abs(first) * 0.04, 0.5)
    return first - margin, last + margin
