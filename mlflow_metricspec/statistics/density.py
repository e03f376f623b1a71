"""Where the rows lie in a plane, for the regression charts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..core.rows import Array, Floats, Rows, Term
from ..core.statistic import ClassContrast, ScanResult, Several, Statistic, Tally
from .sample import EvenSample
from .sums import Sums


@dataclass(frozen=True)
class DensityGrid:
    """The weight in each cell of a plane. The first and last cell of each axis hold what lies outside its edges."""

    x_edges: Floats
    y_edges: Floats
    weights: Floats
    """Indexed [x, y], with one more cell than edges on each axis."""


@dataclass(frozen=True)
class Density(Statistic):
    """A `DensityGrid` of two terms (see `means.target`, `prediction` and `error`), over the bulk of their values."""

    x: Term
    y: Term
    same_axes: bool = False
    cells: int = 62
    """Along each axis; at most 254."""

    def tally(self, contrast: ClassContrast) -> Tally:
        return _PilotTally(self.x, self.y)

    def follow_up(self, found: ScanResult, resampling: bool) -> _GridTally:
        spans = [_span(pilot.values) for pilot in found.summary.parts]
        if self.same_axes:
            spans = [(min(low for low, _ in spans), max(high for _, high in spans))] * 2
        (x_low, x_high), (y_low, y_high) = spans
        return _GridTally(_Axis(self.x, x_low, x_high, self.cells), _Axis(self.y, y_low, y_high, self.cells))

    def estimate(self, found: ScanResult) -> DensityGrid:
        weights = found.follow_up_summary.total().reshape(self.cells + 2, self.cells + 2)
        return DensityGrid(found.follow_up.x.edges, found.follow_up.y.edges, weights)


@dataclass(frozen=True)
class _PilotTally:
    """A sample only chooses the axes. The second scan counts every row."""

    x: Term
    y: Term

    def summarize(self, rows: Rows) -> Several:
        return Several([EvenSample.of(rows.shared(term)) for term in (self.x, self.y)])


@dataclass(frozen=True)
class _Axis:
    term: Term
    low: float
    high: float
    cells: int

    @property
    def edges(self) -> Floats:
        return np.linspace(self.low, self.high, self.cells + 1)

    def __call__(self, rows: Rows) -> Array:
        width = (self.high - self.low) / self.cells
        cell = (rows.shared(self.term) - (self.low - width)).astype(np.float64, copy=False)
        cell *= 1 / width
        return np.clip(cell, 0, self.cells + 1, out=cell).astype(np.int32)


@dataclass(frozen=True)
class _GridTally:
    x: _Axis
    y: _Axis

    def summarize(self, rows: Rows) -> Sums:
        side = self.y.cells + 2
        cell = self.x(rows)
        cell *= side
        cell += self.y(rows)
        return Sums.of_cells(None, 1, cell, side * side, rows.weight)


def _span(sample: Floats) -> tuple[float, float]:
    """The values' range without far outliers, which would squeeze the rest into a few cells."""
    values = np.sort(np.clip(sample, -1e300, 1e300))
    cut = max(len(values) // 100, int(len(values) > 20))
    low, high = values[cut], values[-1 - cut]
    slack = (high - low) / 2 or np.inf
    inside = values[(values >= low - slack) & (values <= high + slack)]
    margin = max((inside[-1] - inside[0]) * 0.04, abs(inside[0]) * 1e-12, 1e-290)
    if inside[0] == inside[-1]:
        margin = max(abs(inside[0]) * 0.04, 0.5)
    return float(inside[0] - margin), float(inside[-1] + margin)
