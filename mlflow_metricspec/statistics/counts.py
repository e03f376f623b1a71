"""Weighted counts of true against predicted labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core import limits
from ..core.errors import DataError
from ..core.rows import Array, Floats, Reads, Rows
from ..core.statistic import BINARY, Aggregator, ClassContrast, Draws, ScanResult, Undefined
from .sums import Additive, Sums

_SMALL_MATRIX = 8  # up to this many classes, the whole matrix is as cheap as its margins
_RESAMPLED_MATRIX = 64  # past this many, a matrix for each bucket takes too much memory


@dataclass(frozen=True)
class Counts:
    """The four outcomes for one class against the rest."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @property
    def positives(self) -> Floats:
        return self.tp + self.fn

    @property
    def negatives(self) -> Floats:
        return self.fp + self.tn

    @property
    def total(self) -> Floats:
        return self.positives + self.negatives


@dataclass(frozen=True)
class Margins:
    """The outcomes of every class, along the last axis."""

    tp: Floats
    fp: Floats
    fn: Floats

    @property
    def actual(self) -> Floats:
        return self.tp + self.fn

    @property
    def predicted(self) -> Floats:
        return self.tp + self.fp


@dataclass(frozen=True)
class _TargetAggregator:
    classes: int

    def summarize(self, rows: Rows) -> Sums:
        return Sums.of_classes(rows.bucket, rows.buckets, rows.target, self.classes, rows.weight)


@dataclass(frozen=True)
class Support(Additive):
    """The weight of each class among the targets, along the last axis."""

    reads: tuple[Reads, ...] = ()

    def aggregator(self, contrast: ClassContrast) -> Aggregator:
        return _TargetAggregator(contrast.classes)

    def view(self, totals: Floats, found: ScanResult) -> Floats:
        return totals


@dataclass(frozen=True)
class MatrixAggregator:
    classes: int

    def summarize(self, rows: Rows) -> Sums:
        cell: Array
        if rows.target.dtype == bool:
            cell = rows.target.view(np.uint8) * np.uint8(2) + rows.prediction.view(np.uint8)
        else:
            cell = rows.target * self.classes + rows.prediction
        bucket = rows.bucket if self.classes <= _RESAMPLED_MATRIX else None
        return Sums.of_cells(bucket, rows.buckets, cell, self.classes**2, rows.weight)


@dataclass(frozen=True)
class _MarginAggregator:
    """Three cells for each class: its hits, its misses, and the rows wrongly given to it."""

    classes: int

    def summarize(self, rows: Rows) -> Sums:
        wrong = rows.target != rows.prediction
        mistakes = rows.take(np.flatnonzero(wrong))
        cells = 3 * self.classes
        by_target = rows.target + wrong * np.int32(self.classes)
        sums = Sums.of_cells(rows.bucket, rows.buckets, by_target, cells, rows.weight)
        by_prediction = mistakes.prediction + 2 * self.classes
        sums.merge(Sums.of_cells(mistakes.bucket, rows.buckets, by_prediction, cells, mistakes.weight))
        return sums


@dataclass(frozen=True)
class _OverlapAggregator:
    """The cells of `_MarginAggregator`, where a row may be in several classes."""

    classes: int

    def summarize(self, rows: Rows) -> Sums:
        actual, predicted = rows.target.T, rows.prediction.T
        outcomes = np.concatenate([actual & predicted, actual > predicted, actual < predicted]).T
        return Sums.of_classes(rows.bucket, rows.buckets, outcomes, 3 * self.classes, rows.weight)


@dataclass(frozen=True)
class Confusion(Additive):
    """The confusion matrix: an array whose last two axes are the true and the predicted class.

    A binary task has the negative class first.
    """

    is_discrete = True

    def aggregator(self, contrast: ClassContrast) -> Aggregator:
        if contrast.classes > limits.MATRIX_CLASSES:
            raise DataError(
                f"A plugin asks for the whole confusion matrix, which is made for up to {limits.MATRIX_CLASSES:,} "
                f"classes, and there are {contrast.classes:,}. `Outcomes` has no such limit."
            )
        return MatrixAggregator(contrast.classes)

    def view(self, totals: Floats, found: ScanResult) -> Floats:
        return totals.reshape(*totals.shape[:-1], found.contrast.classes, found.contrast.classes)

    def resample(self, found: ScanResult, draws: Draws) -> Any:
        if found.contrast.classes > _RESAMPLED_MATRIX:
            raise Undefined(f"a whole confusion matrix is resampled for up to {_RESAMPLED_MATRIX} classes")
        return super().resample(found, draws)

    def pseudo_views(self, found: ScanResult, weight: float) -> Sequence[Floats]:
        matrix = self.estimate(found)
        hits = np.eye(len(matrix))
        return [matrix + weight * cells / max(cells.sum(), 1) for cells in (hits, np.triu(1 - hits), np.tril(1 - hits))]


@dataclass(frozen=True)
class ClassCounts(Additive):
    """The matrix's diagonal and margins, as `Margins`. Unlike the matrix, they stay small with many classes."""

    is_discrete = True

    def aggregator(self, contrast: ClassContrast) -> Aggregator:
        if contrast.overlapping:
            return _OverlapAggregator(contrast.classes)
        return (
            MatrixAggregator(contrast.classes)
            if contrast.classes <= _SMALL_MATRIX
            else _MarginAggregator(contrast.classes)
        )

    def width(self, found: ScanResult) -> int:
        return 3 * found.contrast.classes

    def view(self, totals: Floats, found: ScanResult) -> Margins:
        classes = found.contrast.classes
        if classes > _SMALL_MATRIX or found.contrast.overlapping:
            tp, fn, fp = (totals[..., part * classes : (part + 1) * classes] for part in range(3))
            return Margins(tp, fp, fn)
        matrix = totals.reshape(*totals.shape[:-1], classes, classes)
        wrong = matrix * (1 - np.eye(classes))
        return Margins(
            np.einsum("...ii->...i", matrix), np.einsum("...ij->...j", wrong), np.einsum("...ij->...i", wrong)
        )

    def pseudo_views(self, found: ScanResult, weight: float) -> Sequence[Margins]:
        seen: Margins = self.estimate(found)
        # Mistakes weigh most in the rarest class, and are confusions with the commonest other one.
        order = np.argsort(np.where(seen.actual > 0, seen.actual, np.inf), kind="stable")
        rarest = order[0]
        commonest = order[1:][seen.actual[order[1:]].argmax()] if len(order) > 1 else rarest
        rare, common = (weight * (np.arange(len(order)) == index) for index in (rarest, commonest))
        misses, false_alarms = (
            replace(seen, fn=seen.fn + actual, fp=seen.fp + predicted)
            for actual, predicted in ((rare, common), (common, rare))
        )
        return [replace(seen, tp=seen.tp + rare), misses, false_alarms]


@dataclass(frozen=True)
class Outcomes(Additive):
    """Weighted `tp`, `fp`, `fn` and `tn`, with their sums `positives`, `negatives` and `total`.

    In a multiclass task the formula sees one class against the rest, and the engine averages.
    """

    per_class = True
    is_discrete = True

    def aggregator(self, contrast: ClassContrast) -> Aggregator:
        return ClassCounts().aggregator(contrast)

    def width(self, found: ScanResult) -> int:
        return 3 * found.contrast.classes if found.contrast.positive is None else 1

    def view(self, totals: Floats, found: ScanResult) -> Counts:
        if found.contrast == BINARY:
            return Counts(tn=totals[..., 0], fp=totals[..., 1], fn=totals[..., 2], tp=totals[..., 3])
        margins, chosen = ClassCounts().view(totals, found), found.contrast.positive
        if chosen is not None:
            return _counts(margins.tp[..., chosen], margins.fp[..., chosen], margins.fn[..., chosen], found.weight)
        whole = found.weight * (margins.actual + margins.fp > 0).sum(axis=-1)
        return _counts(margins.tp.sum(axis=-1), margins.fp.sum(axis=-1), margins.fn.sum(axis=-1), whole)

    def resample(self, found: ScanResult, draws: Draws) -> Any:
        classes, chosen = found.contrast.classes, found.contrast.positive
        if chosen is None or classes <= _SMALL_MATRIX:
            return super().resample(found, draws)
        tp, fn, fp = draws.total(found.summary, cells=range(chosen, 3 * classes, classes)).T
        return _counts(tp, fp, fn, found.weight)

    def pseudo_views(self, found: ScanResult, weight: float) -> Sequence[Counts]:
        return each_raised(self.estimate(found), weight)


@dataclass(frozen=True)
class OutcomesByClass(ClassCounts):
    """The `Outcomes` of all classes at once, along the last axis."""

    def view(self, totals: Floats, found: ScanResult) -> Counts:  # type: ignore[override]
        margins = super().view(totals, found)
        return _counts(margins.tp, margins.fp, margins.fn, found.weight)

    def pseudo_views(self, found: ScanResult, weight: float) -> Sequence[Any]:
        """None, since each class has its own."""
        return ()


def _counts(tp: Floats, fp: Floats, fn: Floats, whole: Floats | float) -> Counts:
    rest = whole - tp - fp - fn
    # What rounding leaves of an empty cell must not make 0/0 look defined.
    return Counts(tp, fp, fn, np.where(rest > 1e-13 * whole, rest, 0.0))


def each_raised(counts: Counts, weight: float) -> list[Counts]:
    """With more weight in each outcome in turn."""
    return [replace(counts, **{cell: getattr(counts, cell) + weight}) for cell in ("tp", "fp", "fn", "tn")]
