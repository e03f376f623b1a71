"""Weighted sums by resampling bucket and cell: the summary behind every mean and count."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ..core.rows import Array, Floats, Rows, read_only
from ..core.statistic import Draws, ScanResult, Statistic, Summary
from .distribution import EXACT, Sorted, sorted_together

_PART = 2**9  # cells of a wide table that are made dense at a time


@dataclass
class Sums(Summary):
    """A table of buckets × cells. It is kept sparse, as `entries`, while it has more cells than there are rows."""

    buckets: int
    cells: int
    dense: Floats | None = None
    entries: list[tuple[Array, Floats | None]] = field(default_factory=list)
    waiting: int = 0
    whole: bool = False
    """Whether it counts rows."""
    _total: Floats | None = None
    _by_cell: Sorted | None = None

    @classmethod
    def of_values(cls, rows: Rows, values: Array) -> Sums:
        """One cell, with the weighted sum of the values."""
        weighted = values if rows.weight is None else values * rows.weight
        if rows.bucket is None:
            return cls(1, 1, np.array([weighted.sum(dtype=np.float64)]))
        return cls(rows.buckets, 1, _count(rows.bucket, weighted, rows.buckets))

    @classmethod
    def of_cells(cls, bucket: Array | None, buckets: int, cell: Array, cells: int, weight: Floats | None) -> Sums:
        """Each row's weight, added to its cell."""
        if bucket is None:
            index, buckets = cell, 1
        else:
            index = np.multiply(bucket, cells, dtype=np.int32)
            index += cell
        if buckets * cells <= max(len(index), 4096):
            return cls(buckets, cells, _count(index, weight, buckets * cells), whole=weight is None)
        # A copy, since a view of the weights would keep the whole batch alive.
        entry = (index.astype(np.int32, copy=False), None if weight is None else weight.copy())
        return cls(buckets, cells, entries=[entry], waiting=len(index), whole=weight is None)

    @classmethod
    def of_classes(cls, bucket: Array | None, buckets: int, labels: Array, classes: int, weight: Floats | None) -> Sums:
        """The same for a class in each row, or for a truth value in each row and class."""
        if labels.ndim == 1:
            return cls.of_cells(bucket, buckets, labels, classes, weight)
        if bucket is None and weight is None:
            return cls(1, classes, np.array([np.count_nonzero(column) for column in labels.T], np.float64))
        cell, row = np.divmod(np.flatnonzero(labels.T), len(labels))
        bucket, weight = (None if one is None else one[row] for one in (bucket, weight))
        return cls.of_cells(bucket, buckets, cell, classes, weight)

    def merge(self, other: Self) -> None:
        if other.dense is not None:
            self.dense = other.dense if self.dense is None else self.dense + other.dense
        self._total = self._by_cell = None
        self.entries += other.entries
        self.waiting += other.waiting
        if self.waiting > self.buckets * self.cells:
            self.dense, self.entries, self.waiting = self.table().ravel(), [], 0

    def __getstate__(self) -> dict[str, Any]:
        """To be sent, it takes the smaller of its two forms."""
        if self.entries and (self.dense is not None or 12 * self.waiting > 8 * self.buckets * self.cells):
            return vars(Sums(self.buckets, self.cells, self.table().ravel(), whole=self.whole))
        return vars(self)

    def table(self) -> Floats:
        flat = self.dense
        if self.entries:
            counted = _count(*self._joined(), self.buckets * self.cells)
            flat = counted if flat is None else counted + flat
        assert flat is not None
        return flat.reshape(self.buckets, self.cells)

    def weighed(self, by_cell: Floats) -> Floats:
        """For each bucket, the sum of its cells times these factors. A sparse table stays sparse."""
        sums = np.zeros(self.buckets) if self.dense is None else self.dense.reshape(-1, self.cells) @ by_cell
        for index, weight in self.entries:
            terms = by_cell[index % self.cells]
            sums += _count(index // self.cells, terms if weight is None else terms * weight, self.buckets)
        return sums

    def total(self) -> Floats:
        """Each cell's sum over all buckets."""
        if self._total is None:  # each class asks for it
            total = np.zeros(self.cells) if self.dense is None else self.dense.reshape(-1, self.cells).sum(axis=0)
            if self.entries:
                index, weight = self._joined()
                total += _count(index % self.cells, weight, self.cells)
            self._total = read_only(total)
        return self._total

    def parts(self, kind: type[np.floating[Any]], cells: Sequence[int] | None) -> Iterator[tuple[slice, Array]]:
        """These cells of the table, or else all, a few at a time."""
        if cells is not None:
            yield slice(None), np.hstack([self._part(cell, cell + 1, kind) for cell in cells])
        elif self.cells <= _PART:
            yield slice(None), self.table().astype(kind, copy=False)
        else:
            for start in range(0, self.cells, _PART):
                yield slice(start, start + _PART), self._part(start, min(start + _PART, self.cells), kind)

    def _part(self, start: int, stop: int, kind: type[np.floating[Any]]) -> Array:
        part = np.zeros((stop - start, self.buckets), kind)
        if self.entries:
            if self._by_cell is None:
                index, weight = self._joined()
                bucket, cell = np.divmod(index, self.cells)
                self._by_cell = sorted_together([(cell * self.buckets + bucket, weight)]).binned(EXACT)
            index, weight = self._by_cell.values, self._by_cell.weights
            assert weight is not None
            span = slice(*index.searchsorted(np.array([start, stop], index.dtype) * self.buckets))
            part.ravel()[index[span] - start * self.buckets] = weight[span]
        if self.dense is not None:
            part += self.dense.reshape(-1, self.cells)[:, start:stop].T
        return part.T

    def _joined(self) -> tuple[Array, Floats | None]:
        indexes, weights = zip(*self.entries, strict=True)
        return np.concatenate(indexes), None if weights[0] is None else np.concatenate(weights)


def _count(index: Array, weight: Array | None, size: int) -> Floats:
    if weight is None and size <= 4:  # ten times faster than bincount, for the binary confusion matrix
        return np.array([np.count_nonzero(index == cell) for cell in range(size)], np.float64)
    return np.bincount(index, weight, size).astype(np.float64, copy=False)


class Additive(Statistic):
    """A statistic whose summary is `Sums`, so that one function gives the estimate and every resample."""

    @abstractmethod
    def view(self, totals: Floats, found: ScanResult) -> Any: ...

    def estimate(self, found: ScanResult) -> Any:
        return self.view(found.summary.total(), found)

    def resample(self, found: ScanResult, draws: Draws) -> Any:
        return self.view(draws.total(found.summary), found)
