"""The confusion matrix as a list of its filled cells, since with many classes nearly all are empty."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..core.rows import Array, Floats, Rows
from ..core.statistic import Aggregator, ClassContrast, ScanResult, Statistic, Summary
from .counts import MatrixAggregator
from .distribution import EXACT, Sorted, sorted_together

_DENSE = 256  # up to this many classes, the whole matrix is the cheaper


class LabelPairs(NamedTuple):
    actual: Array
    predicted: Array
    weight: Floats


@dataclass
class _FilledCells(Summary):
    pieces: list[tuple[Array, Floats | None]]
    """Cells and their weights. None is twice in one piece."""

    def merge(self, other: Self) -> None:
        self.pieces += other.pieces
        if sum(len(cells) for cells, _ in self.pieces) > 3 * len(self.pieces[0][0]):
            self.pieces = [((joined := self.joined()).values, joined.weights)]

    def joined(self) -> Sorted:
        return sorted_together(self.pieces).binned(EXACT)


@dataclass(frozen=True)
class _PairAggregator:
    classes: int

    def summarize(self, rows: Rows) -> _FilledCells:
        cells = np.multiply(rows.target, self.classes, dtype=np.int64) + rows.prediction
        found = _FilledCells([(cells, rows.weight)]).joined()
        return _FilledCells([(found.values, found.weights)])


@dataclass(frozen=True)
class Pairs(Statistic):
    """`LabelPairs`: those that occur, by actual and then by predicted class."""

    def aggregator(self, contrast: ClassContrast) -> Aggregator:
        return (MatrixAggregator if contrast.classes <= _DENSE else _PairAggregator)(contrast.classes)

    def estimate(self, found: ScanResult) -> LabelPairs:
        if found.contrast.classes <= _DENSE:
            cells = np.flatnonzero(matrix := found.summary.total())
            weight = matrix[cells]
        else:
            cells, weight = (joined := found.summary.joined()).values, joined.weights
        return LabelPairs(*np.divmod(cells, found.contrast.classes), weight)
