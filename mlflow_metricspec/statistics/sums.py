"""Weighted sums by bucket and cell, which are the summary behind every mean and count.

A *bucket* is one of the 1,024 groups of rows that the bootstrap draws. Without intervals there is only one. A *cell*
is one of the quantities that a statistic adds up: a mean has one cell, and a binary confusion matrix has four. Given
the table of buckets × cells, a resample's totals are a weighted sum of the table's rows, so the data is not read again.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..core.errors import DataError
from ..core.rows import Array, Floats, LabelMatrix, Rows, as_read_only, find_true_cells
from ..core.statistic import ClassContrast, Draws, ScanResult, Statistic, Summary
from .distribution import Piece, SortedValues, sort_pieces

_ALWAYS_DENSE_SIZE = 4096  # a table of up to this many numbers is dense, however few the rows are
_CELLS_PER_PART = 2**9  # the columns of a wide table that are made dense at a time
_SPARSE_PRODUCT_COST = 16  # an entry of a sparse matrix takes about this many times as long to multiply as a dense one
_BYTES_PER_SPARSE_ENTRY = 12  # an int32 index and a float64 weight
_BYTES_PER_DENSE_SUM = 8


class AdditiveStatistic(Statistic):
    """A statistic whose summary is `Sums`, so that one method, `make_view`, serves the estimate and every resample."""

    has_unit_views = True

    @abstractmethod
    def make_view(self, totals: Floats, scan_result: ScanResult) -> Any:
        """Return what a formula receives, given each cell's total.

        `totals` has the shape (..., cells). The view keeps any leading axis of resamples or thresholds.
        """

    def estimate(self, scan_result: ScanResult) -> Any:
        return self.make_view(scan_result.summary.total(), scan_result)

    def resample(self, scan_result: ScanResult, draws: Draws) -> Any:
        return self.make_view(draws.sum_by_resample(scan_result.summary), scan_result)

    def estimate_by_unit(self, rows: Rows, starts: Array | None, contrast: ClassContrast) -> Any:
        # Sums are kept by bucket, so each unit becomes a bucket.
        starts = np.arange(len(rows)) if starts is None else starts
        unit_of_row = np.repeat(np.arange(len(starts), dtype=np.int32), np.diff(starts, append=len(rows)))
        sums: Any = self.make_aggregator(contrast).summarize(
            replace(rows, bucket=unit_of_row, bucket_count=len(starts))
        )
        if sums.buckets != len(starts):
            raise DataError(f"{contrast.class_count:,} classes are too many to give each row a whole confusion matrix.")
        weights: Any = np.bincount(unit_of_row, rows.weight)
        return self.make_view(sums.table(), ScanResult(contrast, weights, sums))


@dataclass
class Sums(Summary):
    """A table of weighted sums, with a row for each bucket and a column for each cell.

    The table is the sum of a dense part and a sparse part, and either may be absent. Rows of data stay in the sparse
    part while they are fewer than the table's size, as in a small slice or with many classes. Both parts address
    the table by the flat index `bucket * cells + cell`.
    """

    buckets: int
    cells: int
    dense: Floats | None = None
    """The dense part, flattened to the shape (buckets * cells,)."""
    entries: list[Piece] = field(default_factory=list)
    """The sparse part. For each batch, it has the flat index of each row, and the weights (None if all are 1)."""
    entry_count: int = 0
    """The number of flat indexes in `entries`."""
    holds_counts: bool = False
    """Whether the sums are unweighted counts of rows, which can be resampled exactly in float32."""
    _cached_total: Floats | None = None
    _cached_entries_by_cell: SortedValues | None = None
    _cached_sparse_table: Any = None

    @classmethod
    def from_values(cls, rows: Rows, values: Array) -> Sums:
        """Build a table of one cell, which holds the weighted sum of `values`, of shape (rows,)."""
        weighted = values if rows.weight is None else values * rows.weight
        if rows.bucket is None:
            return cls(1, 1, np.array([weighted.sum(dtype=np.float64)]))
        return cls(rows.bucket_count, 1, _sum_by_index(rows.bucket, weighted, rows.bucket_count))

    @classmethod
    def from_cells(cls, bucket: Array | None, buckets: int, cell: Array, cells: int, weight: Floats | None) -> Sums:
        """Build the table by adding each row's weight to the row's bucket and cell.

        Args:
            bucket: Each row's bucket, of shape (rows,). None gives a table of one bucket.
            buckets: The number of buckets.
            cell: Each row's cell, of shape (rows,).
            cells: The number of cells.
            weight: Each row's weight, of shape (rows,). None counts each row as 1.
        """
        if bucket is None:
            buckets = 1
            index = cell
        else:
            index = np.multiply(bucket, cells, dtype=np.int32)
            index += cell
        size = buckets * cells
        if size <= max(len(index), _ALWAYS_DENSE_SIZE):
            return cls(buckets, cells, _sum_by_index(index, weight, size), holds_counts=weight is None)
        # The weights are copied, since a view of them would keep the whole batch alive.
        entry = (index.astype(np.int32, copy=False), None if weight is None else weight.copy())
        return cls(buckets, cells, entries=[entry], entry_count=len(index), holds_counts=weight is None)

    @classmethod
    def from_classes(
        cls, bucket: Array | None, buckets: int, labels: Array | LabelMatrix, classes: int, weight: Floats | None
    ) -> Sums:
        """Build a table with a cell for each class, which holds the weight of the rows in that class.

        `labels` holds either class indexes of shape (rows,), or a `LabelMatrix` if a row may be in several
        classes. `bucket` and `weight` have the shape (rows,), or are None for one bucket or for weights of 1.
        """
        if labels.ndim == 1:
            return cls.from_cells(bucket, buckets, labels, classes, weight)
        if bucket is None and weight is None and isinstance(labels, np.ndarray):
            return cls(1, classes, np.array([np.count_nonzero(column) for column in labels.T], np.float64))
        # Each True becomes a row of its own.
        row, cell = find_true_cells(labels)
        bucket = None if bucket is None else bucket[row]
        weight = None if weight is None else weight[row]
        return cls.from_cells(bucket, buckets, cell, classes, weight)

    def merge(self, other: Self) -> None:
        if other.dense is not None:
            self.dense = other.dense if self.dense is None else self.dense + other.dense
        self._cached_total = None
        self._cached_entries_by_cell = None
        self._cached_sparse_table = None
        self.entries += other.entries
        self.entry_count += other.entry_count
        if self.entry_count > self.buckets * self.cells:
            self.dense = self.table().ravel()
            self.entries = []
            self.entry_count = 0

    def __getstate__(self) -> dict[str, Any]:
        """Return the smaller of the dense and the sparse form, since Spark sends summaries as pickles."""
        sparse_bytes = _BYTES_PER_SPARSE_ENTRY * self.entry_count
        dense_bytes = _BYTES_PER_DENSE_SUM * self.buckets * self.cells
        if self.entries and (self.dense is not None or sparse_bytes > dense_bytes):
            return vars(Sums(self.buckets, self.cells, self.table().ravel(), holds_counts=self.holds_counts))
        return vars(self)

    @property
    def is_mostly_empty(self) -> bool:
        """Whether the table is wide and has few entries, as with thousands of classes or in a small slice."""
        is_wide_and_sparse = self.cells > _CELLS_PER_PART and self.dense is None
        return is_wide_and_sparse and self.entry_count * _SPARSE_PRODUCT_COST < self.buckets * self.cells

    def table(self) -> Floats:
        """Return the whole table as a dense array of shape (buckets, cells)."""
        flat = self.dense
        if self.entries:
            sparse_sums = _sum_by_index(*self._concatenate_entries(), self.buckets * self.cells)
            flat = sparse_sums if flat is None else sparse_sums + flat
        assert flat is not None
        return flat.reshape(self.buckets, self.cells)

    def total(self) -> Floats:
        """Return each cell's sum over all buckets, as a read-only array of shape (cells,)."""
        if self._cached_total is not None:
            return self._cached_total
        total = np.zeros(self.cells) if self.dense is None else self.dense.reshape(-1, self.cells).sum(axis=0)
        if self.entries:
            index, weight = self._concatenate_entries()
            total += _sum_by_index(index % self.cells, weight, self.cells)
        total = as_read_only(total)
        # An average over classes asks once for each class. But a total that is larger than the table itself is not
        # kept, since each of many small slices would then hold a number for each of many classes.
        if self.dense is not None or self.cells <= max(self.entry_count, _ALWAYS_DENSE_SIZE):
            self._cached_total = total
        return total

    def combine_cells(self, factors: Floats) -> Floats:
        """Return the product `table() @ factors`, of shape (buckets,), without making a sparse table dense.

        `factors` has the shape (cells,).
        """
        sums = np.zeros(self.buckets) if self.dense is None else self.dense.reshape(-1, self.cells) @ factors
        for index, weight in self.entries:
            terms = factors[index % self.cells]
            sums += _sum_by_index(index // self.cells, terms if weight is None else terms * weight, self.buckets)
        return sums

    def iter_column_blocks(
        self, dtype: type[np.floating[Any]], cells: Sequence[int] | None
    ) -> Iterator[tuple[slice, Array]]:
        """Yield the table's columns a few at a time, so that a wide table is never dense all at once.

        Args:
            dtype: The float type of the arrays.
            cells: The columns to yield, or None for all.

        Yields:
            The position of a part among the requested columns, and the part, of shape (buckets, its columns). A table
            that `is_mostly_empty` comes in one part, as a sparse array.
        """
        if self.is_mostly_empty:
            table = self._to_sparse_table()
            yield slice(None), (table if cells is None else table[:, cells]).astype(dtype)
        elif cells is not None:
            yield slice(None), np.hstack([self._read_columns(cell, cell + 1, dtype) for cell in cells])
        elif self.cells <= _CELLS_PER_PART:
            yield slice(None), self.table().astype(dtype, copy=False)
        else:
            for start in range(0, self.cells, _CELLS_PER_PART):
                stop = min(start + _CELLS_PER_PART, self.cells)
                yield slice(start, stop), self._read_columns(start, stop, dtype)

    def _to_sparse_table(self) -> Any:
        """Return the sparse part as SciPy's `csc_array`, of shape (buckets, cells)."""
        from scipy.sparse import csc_array

        if self._cached_sparse_table is None:
            index, weight = self._concatenate_entries()
            weights = np.ones(len(index)) if weight is None else weight
            self._cached_sparse_table = csc_array((weights, np.divmod(index, self.cells)), (self.buckets, self.cells))
        return self._cached_sparse_table

    def _read_columns(self, start: int, stop: int, dtype: type[np.floating[Any]]) -> Array:
        """Return `table()[:, start:stop]` without building the rest of the table."""
        transposed = np.zeros((stop - start, self.buckets), dtype)
        if self.entries:
            by_cell = self._sort_entries_by_cell()
            assert by_cell.weights is not None
            index = by_cell.values
            wanted = slice(*index.searchsorted(np.array([start, stop], index.dtype) * self.buckets))
            transposed.ravel()[index[wanted] - start * self.buckets] = by_cell.weights[wanted]
        if self.dense is not None:
            transposed += self.dense.reshape(-1, self.cells)[:, start:stop].T
        return transposed.T

    def _sort_entries_by_cell(self) -> SortedValues:
        """Return the sparse part's sums by the index `cell * buckets + bucket`, which keeps each column together."""
        if self._cached_entries_by_cell is None:
            index, weight = self._concatenate_entries()
            bucket, cell = np.divmod(index, self.cells)
            self._cached_entries_by_cell = sort_pieces([(cell * self.buckets + bucket, weight)]).merge_ties()
        return self._cached_entries_by_cell

    def _concatenate_entries(self) -> Piece:
        indexes, weights = zip(*self.entries, strict=True)
        return np.concatenate(indexes), None if weights[0] is None else np.concatenate(weights)


def _sum_by_index(index: Array, weight: Array | None, size: int) -> Floats:
    """Return `np.bincount(index, weight, size)` as float64."""
    if weight is None and size <= 4:  # ten times faster than bincount, for the binary confusion matrix
        return np.array([np.count_nonzero(index == cell) for cell in range(size)], np.float64)
    return np.bincount(index, weight, size).astype(np.float64, copy=False)
