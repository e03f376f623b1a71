"""Weighted counts of true against predicted labels: the confusion matrix, and smaller statistics derived from it.

    Statistic          View (what a formula receives)
    Outcomes           `Counts` of one class against the rest
    OutcomesByClass    `Counts` with a last axis of classes
    ClassCounts        `ConfusionMargins`: tp, fp and fn, with a last axis of classes
    Confusion          the whole matrix
    SparseConfusion    `LabelPairs`: the filled cells of the matrix, for its chart
    Support            the weight of each true class

The *aggregators* at the end of the file do the counting, separately for each *bucket* of rows that the bootstrap
draws. Statistics with equal aggregators share one count. In shapes, `...` stands for a leading axis of resamples or
thresholds, or for no axis at all.

`make_pseudo_views` gives the views that a few imagined rows of one extreme outcome (*pseudo-rows*) would lead to. They
give an interval its width where the data lacks that outcome, as with a model that has made no mistake.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..core import limits
from ..core.errors import DataError
from ..core.rows import Array, Floats, OutputKind, Rows
from ..core.statistic import (
    BINARY_CONTRAST,
    Aggregator,
    ClassContrast,
    Draws,
    ScanResult,
    Statistic,
    Summary,
    Undefined,
)
from .distribution import Piece, SortedValues, sort_pieces
from .sums import AdditiveStatistic, Sums

_MAX_SMALL_CLASSES = 8  # up to this many classes, the whole matrix is as cheap as its diagonal and margins
_MAX_RESAMPLED_CLASSES = 64  # past this many, a matrix for each bucket takes too much memory
_MAX_DENSE_CLASSES = 256  # up to this many, the whole matrix is cheaper than a list of its filled cells
_RELATIVE_ROUNDING = 1e-13


@dataclass(frozen=True)
class Counts:
    """The weights of the true and false positives and negatives, for one class against the rest.

    Each is a single number, or has a leading axis of resamples or thresholds. `OutcomesByClass` adds a last axis of
    classes.
    """

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @property
    def positives(self) -> Floats:
        """The weight of the rows whose true label is positive."""
        return self.tp + self.fn

    @property
    def negatives(self) -> Floats:
        """The weight of the rows whose true label is negative."""
        return self.fp + self.tn

    @property
    def total(self) -> Floats:
        """The weight of all rows."""
        return self.positives + self.negatives


@dataclass(frozen=True)
class ConfusionMargins:
    """The diagonal of the confusion matrix (`tp`), and the sums of the rest of each column (`fp`) and row (`fn`).

    Each has the shape (..., classes).
    """

    tp: Floats
    fp: Floats
    fn: Floats

    @property
    def actual(self) -> Floats:
        """The weight of the rows that truly are in each class."""
        return self.tp + self.fn

    @property
    def predicted(self) -> Floats:
        """The weight of the rows that are predicted to be in each class."""
        return self.tp + self.fp


class LabelPairs(NamedTuple):
    """The pairs of class indexes that occur, sorted by true and then by predicted class. Each shape is (pairs,)."""

    actual: Array
    predicted: Array
    weight: Floats


@dataclass(frozen=True)
class Outcomes(AdditiveStatistic):
    """The weighted `tp`, `fp`, `fn` and `tn`, with their sums `positives`, `negatives` and `total`, as `Counts`.

    In a multiclass task the formula sees one class against the rest, and the engine averages over the classes.
    """

    per_class = True
    is_discrete = True

    def make_aggregator(self, contrast: ClassContrast) -> Aggregator:
        return ClassCounts().make_aggregator(contrast)

    def get_view_width(self, scan_result: ScanResult) -> int:
        contrast = scan_result.contrast
        return 3 * contrast.class_count if contrast.positive is None else 1

    def make_view(self, totals: Floats, scan_result: ScanResult) -> Counts:
        if scan_result.contrast == BINARY_CONTRAST:
            return Counts(tn=totals[..., 0], fp=totals[..., 1], fn=totals[..., 2], tp=totals[..., 3])
        margins = ClassCounts().make_view(totals, scan_result)
        tp, fp, fn = margins.tp, margins.fp, margins.fn
        positive = scan_result.contrast.positive
        if positive is not None:
            return _complete_counts(tp[..., positive], fp[..., positive], fn[..., positive], scan_result.weight)
        # The micro average counts each row once for each class that occurs among the targets or the predictions.
        pooled_weight = scan_result.weight * (margins.actual + fp > 0).sum(axis=-1)
        return _complete_counts(tp.sum(axis=-1), fp.sum(axis=-1), fn.sum(axis=-1), pooled_weight)

    def resample(self, scan_result: ScanResult, draws: Draws) -> Any:
        classes = scan_result.contrast.class_count
        positive = scan_result.contrast.positive
        if positive is None or classes <= _MAX_SMALL_CLASSES:
            return super().resample(scan_result, draws)
        # Of many classes, only this class's three cells are resampled. `_MarginAggregator` describes their order.
        tp, fn, fp = draws.sum_by_resample(scan_result.summary, cells=range(positive, 3 * classes, classes)).T
        return _complete_counts(tp, fp, fn, scan_result.weight)

    def make_pseudo_views(self, scan_result: ScanResult, weight: float) -> Sequence[Counts]:
        return add_to_each_outcome(self.estimate(scan_result), weight)


@dataclass(frozen=True)
class ClassCounts(AdditiveStatistic):
    """The tp, fp and fn of every class, as `ConfusionMargins`. Unlike the matrix, they stay small with many classes."""

    is_discrete = True

    def make_aggregator(self, contrast: ClassContrast) -> Aggregator:
        if contrast.overlapping:
            return _MultilabelAggregator(contrast.class_count)
        if contrast.class_count <= _MAX_SMALL_CLASSES:
            return MatrixAggregator(contrast.class_count)
        return _MarginAggregator(contrast.class_count)

    def get_view_width(self, scan_result: ScanResult) -> int:
        return 3 * scan_result.contrast.class_count

    def make_view(self, totals: Floats, scan_result: ScanResult) -> ConfusionMargins:
        classes = scan_result.contrast.class_count
        if classes > _MAX_SMALL_CLASSES or scan_result.contrast.overlapping:
            return ConfusionMargins(
                tp=totals[..., :classes],
                fn=totals[..., classes : 2 * classes],
                fp=totals[..., 2 * classes : 3 * classes],
            )
        matrix = totals.reshape(*totals.shape[:-1], classes, classes)
        mistakes = matrix * (1 - np.eye(classes))
        return ConfusionMargins(
            tp=np.einsum("...ii->...i", matrix),
            fp=np.einsum("...ij->...j", mistakes),
            fn=np.einsum("...ij->...i", mistakes),
        )

    def make_pseudo_views(self, scan_result: ScanResult, weight: float) -> Sequence[ConfusionMargins]:
        """Return the margins with `weight` more hits, misses or false alarms in the rarest class.

        A mistake matters most in that class. It is taken to be a confusion with the commonest other class.
        """
        observed: ConfusionMargins = self.estimate(scan_result)
        # A class that does not occur among the targets sorts last.
        rarest_first = np.argsort(np.where(observed.actual > 0, observed.actual, np.inf), kind="stable")
        rarest = rarest_first[0]
        others = rarest_first[1:]
        commonest = others[observed.actual[others].argmax()] if len(others) else rarest
        class_indexes = np.arange(len(rarest_first))
        in_rarest = np.where(class_indexes == rarest, weight, 0.0)
        in_commonest = np.where(class_indexes == commonest, weight, 0.0)
        with_hits = replace(observed, tp=observed.tp + in_rarest)
        with_misses = replace(observed, fn=observed.fn + in_rarest, fp=observed.fp + in_commonest)
        with_false_alarms = replace(observed, fn=observed.fn + in_commonest, fp=observed.fp + in_rarest)
        return [with_hits, with_misses, with_false_alarms]


@dataclass(frozen=True)
class OutcomesByClass(ClassCounts):
    """The outcomes of each class against the rest, all at once, as `Counts` of shape (..., classes)."""

    def make_view(self, totals: Floats, scan_result: ScanResult) -> Counts:  # type: ignore[override]
        margins = super().make_view(totals, scan_result)
        return _complete_counts(margins.tp, margins.fp, margins.fn, scan_result.weight)

    def make_pseudo_views(self, scan_result: ScanResult, weight: float) -> Sequence[Any]:
        """Return no views, since the average over classes adds pseudo-rows to each class by itself."""
        return ()


@dataclass(frozen=True)
class Confusion(AdditiveStatistic):
    """The weighted confusion matrix, as an array of shape (..., true class, predicted class).

    A binary task has the negative class first.
    """

    is_discrete = True

    def make_aggregator(self, contrast: ClassContrast) -> Aggregator:
        if contrast.class_count > limits.MATRIX_CLASSES:
            raise DataError(
                f"A plugin asks for the whole confusion matrix, which is made for up to {limits.MATRIX_CLASSES:,} "
                f"classes, and there are {contrast.class_count:,}. `Outcomes` has no such limit."
            )
        return MatrixAggregator(contrast.class_count)

    def make_view(self, totals: Floats, scan_result: ScanResult) -> Floats:
        classes = scan_result.contrast.class_count
        return totals.reshape(*totals.shape[:-1], classes, classes)

    def resample(self, scan_result: ScanResult, draws: Draws) -> Any:
        if scan_result.contrast.class_count > _MAX_RESAMPLED_CLASSES:
            raise Undefined(f"a whole confusion matrix is resampled for up to {_MAX_RESAMPLED_CLASSES} classes")
        return super().resample(scan_result, draws)

    def make_pseudo_views(self, scan_result: ScanResult, weight: float) -> Sequence[Floats]:
        """Return the matrix with `weight` spread evenly over its diagonal, over the cells above it, or those below."""
        matrix = self.estimate(scan_result)
        diagonal = np.eye(len(matrix))
        masks = (diagonal, np.triu(1 - diagonal), np.tril(1 - diagonal))
        return [matrix + weight * mask / max(mask.sum(), 1) for mask in masks]


@dataclass(frozen=True)
class SparseConfusion(Statistic):
    """The filled cells of the confusion matrix, as `LabelPairs`. With many classes, nearly all cells are empty."""

    def make_aggregator(self, contrast: ClassContrast) -> Aggregator:
        if contrast.class_count <= _MAX_DENSE_CLASSES:
            return MatrixAggregator(contrast.class_count)
        return _SparseMatrixAggregator(contrast.class_count)

    def estimate(self, scan_result: ScanResult) -> LabelPairs:
        classes = scan_result.contrast.class_count
        if classes <= _MAX_DENSE_CLASSES:
            flat_matrix = scan_result.summary.total()
            cells = np.flatnonzero(flat_matrix)
            weights = flat_matrix[cells]
        else:
            filled = scan_result.summary.sum_by_cell()
            cells = filled.values
            weights = filled.weights
        actual, predicted = np.divmod(cells, classes)
        return LabelPairs(actual, predicted, weights)


@dataclass(frozen=True)
class Support(AdditiveStatistic):
    """The weight of each class among the targets, as an array of shape (..., classes)."""

    reads: tuple[OutputKind, ...] = ()

    def make_aggregator(self, contrast: ClassContrast) -> Aggregator:
        return _TargetAggregator(contrast.class_count)

    def make_view(self, totals: Floats, scan_result: ScanResult) -> Floats:
        return totals


def add_to_each_outcome(counts: Counts, weight: float) -> list[Counts]:
    """Return four copies of `counts`, with `weight` added to tp, fp, fn and tn in turn."""
    return [
        replace(counts, tp=counts.tp + weight),
        replace(counts, fp=counts.fp + weight),
        replace(counts, fn=counts.fn + weight),
        replace(counts, tn=counts.tn + weight),
    ]


def _complete_counts(tp: Floats, fp: Floats, fn: Floats, total_weight: Floats | float) -> Counts:
    """Return the counts whose true negatives are the rest of the total weight."""
    tn = total_weight - tp - fp - fn
    # What rounding leaves of an empty cell must not make 0/0 look defined.
    return Counts(tp, fp, fn, np.where(tn > _RELATIVE_ROUNDING * total_weight, tn, 0.0))


@dataclass(frozen=True)
class MatrixAggregator:
    """Counts the whole confusion matrix, in the cells `true class * classes + predicted class`."""

    classes: int

    def summarize(self, rows: Rows) -> Sums:
        """Return the rows' weight by bucket and cell. A matrix that is too large to resample gets one bucket."""
        cell: Array
        if rows.target.dtype == bool:
            cell = rows.target.view(np.uint8) * np.uint8(2) + rows.prediction.view(np.uint8)
        else:
            cell = rows.target * self.classes + rows.prediction
        bucket = rows.bucket if self.classes <= _MAX_RESAMPLED_CLASSES else None
        return Sums.from_cells(bucket, rows.bucket_count, cell, self.classes**2, rows.weight)


@dataclass(frozen=True)
class _MarginAggregator:
    """Counts in 3 × classes cells: first the tp of every class, then the fn of every class, then the fp."""

    classes: int

    def summarize(self, rows: Rows) -> Sums:
        cells = 3 * self.classes
        is_wrong = rows.target != rows.prediction
        mistakes = rows.take(np.flatnonzero(is_wrong))
        # Each row is a tp or an fn of its true class. A mistake is also an fp of its predicted class.
        tp_or_fn_cell = rows.target + is_wrong * np.int32(self.classes)
        sums = Sums.from_cells(rows.bucket, rows.bucket_count, tp_or_fn_cell, cells, rows.weight)
        fp_cell = mistakes.prediction + 2 * self.classes
        sums.merge(Sums.from_cells(mistakes.bucket, rows.bucket_count, fp_cell, cells, mistakes.weight))
        return sums


@dataclass(frozen=True)
class _MultilabelAggregator:
    """Counts in the same cells as `_MarginAggregator`, for labels that are booleans of shape (rows, classes)."""

    classes: int

    def summarize(self, rows: Rows) -> Sums:
        actual = rows.target.T
        predicted = rows.prediction.T
        # These are tp, fn and fp, which together have the shape (rows, 3 × classes).
        is_in_cell = np.concatenate([actual & predicted, actual > predicted, actual < predicted]).T
        return Sums.from_classes(rows.bucket, rows.bucket_count, is_in_cell, 3 * self.classes, rows.weight)


@dataclass(frozen=True)
class _TargetAggregator:
    """Counts the targets, in one cell for each class."""

    classes: int

    def summarize(self, rows: Rows) -> Sums:
        return Sums.from_classes(rows.bucket, rows.bucket_count, rows.target, self.classes, rows.weight)


@dataclass
class _FilledCells(Summary):
    """The cells of the confusion matrix that have any weight, numbered as in `MatrixAggregator`."""

    pieces: list[Piece]
    """Cell numbers and their weights. A cell may be in several pieces, but is at most once in each."""

    def merge(self, other: Self) -> None:
        self.pieces += other.pieces
        # Compacting takes a sort, so it waits until the pieces are three times as long as the last compacted one.
        first_cells, _ = self.pieces[0]
        if sum(len(cells) for cells, _ in self.pieces) > 3 * len(first_cells):
            self.compact()

    def compact(self) -> None:
        """Replace the pieces with a single one, which has each cell once."""
        filled = self.sum_by_cell()
        self.pieces = [(filled.values, filled.weights)]

    def sum_by_cell(self) -> SortedValues:
        """Return the distinct cell numbers, each with its total weight."""
        return sort_pieces(self.pieces).merge_ties()


@dataclass(frozen=True)
class _SparseMatrixAggregator:
    """Counts only the cells of the confusion matrix that occur."""

    classes: int

    def summarize(self, rows: Rows) -> _FilledCells:
        cell = np.multiply(rows.target, self.classes, dtype=np.int64) + rows.prediction
        filled_cells = _FilledCells([(cell, rows.weight)])
        filled_cells.compact()
        return filled_cells
