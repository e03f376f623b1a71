"""The size of a slice by bucket, and the bootstrap over its buckets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from ..core.rows import Array, Floats, Rows
from ..core.statistic import BucketTable, Summary
from ..statistics.sums import Sums
from ..table import hashing

_MOST_DRAWS = 20  # of one bucket in one resample; the chance of more is below 1e-20
_BLOCK_NUMBERS = 2**23  # in a view of several resamples


@dataclass
class SampleSize(Summary):
    weights: Floats
    """By bucket."""
    squared_weight: float
    class_rows: Array
    """How many targets each class has; counted only for intervals."""
    dates: Floats | None = None
    """Where the buckets are dates: the sum of each one's instants, by weight, which gives their order."""

    def merge(self, other: Self) -> None:
        self.weights = self.weights + other.weights
        self.squared_weight += other.squared_weight
        self.class_rows = self.class_rows + other.class_rows
        if self.dates is not None and other.dates is not None:
            self.dates = self.dates + other.dates

    @cached_property
    def weight(self) -> float:
        return float(self.weights.sum())

    def unit_weight(self, clustered: bool) -> float:
        """The weight of a typical sampling unit: a row, or a cluster."""
        by_row = self.squared_weight / self.weight
        # Clusters fall into buckets at random, so the buckets' spread measures the clusters' squared weights.
        return max(by_row, float(self.weights.var()) * len(self.weights) / self.weight) if clustered else by_row

    def units(self, clustered: bool) -> int:
        """The effective sample size, in rows or clusters."""
        return min(int(np.count_nonzero(self.weights)), round(self.weight / self.unit_weight(clustered)))


@dataclass(frozen=True)
class SampleSizeAggregator:
    classes: int

    def summarize(self, rows: Rows) -> SampleSize:
        weight = rows.weight
        squared = len(rows) if weight is None else float(np.einsum("i,i", weight, weight))
        by_class = Sums.from_classes(None, 1, rows.target, self.classes, None).total() if self.classes else np.zeros(0)
        if rows.bucket is None:
            return SampleSize(np.array([len(rows) if weight is None else weight.sum()], np.float64), squared, by_class)
        weights = np.bincount(rows.bucket, weight, rows.bucket_count).astype(np.float64)
        if rows.dates is None:
            return SampleSize(weights, squared, by_class)
        dates = np.bincount(rows.bucket, rows.dates if weight is None else rows.dates * weight, rows.bucket_count)
        return SampleSize(weights, squared, by_class, np.asarray(dates, np.float64))


@dataclass(frozen=True)
class ClassWeightAggregator:
    classes: int

    def summarize(self, rows: Rows) -> Sums:
        return Sums.from_classes(None, 1, rows.target, self.classes, rows.weight)


@lru_cache(maxsize=1)
def _precise_counts(seed: int, resamples: int) -> Floats:
    return hashing.draw_bucket_counts(seed, resamples).astype(np.float64)


@dataclass
class SliceDraws:
    """Resampling is one matrix product: how often each bucket is drawn, times each bucket's sums."""

    counts: Array
    """In float32, and `precise_counts` in float64."""
    precise_counts: Floats
    sample_size: SampleSize
    level: float
    is_clustered: bool = False
    _totals: dict[int, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        filled = np.flatnonzero(self.sample_size.weights)
        self._filled: Array | slice = filled if len(filled) < len(self.sample_size.weights) / 2 else slice(None)
        self._counts = self.counts[:, self._filled]
        whole = isinstance(self._filled, slice)
        self._precise_counts = self.precise_counts if whole else self._counts.astype(np.float64)
        # A resample's size varies by chance. Left unscaled, that would widen every count's interval.
        with np.errstate(divide="ignore"):
            self._scale = self.sample_size.weight / self.sum_buckets(self.sample_size.weights[:, None])

    @classmethod
    def of(cls, seed: int, resamples: int, sample_size: SampleSize, level: float, is_clustered: bool) -> "SliceDraws":
        return cls(
            hashing.draw_bucket_counts(seed, resamples),
            _precise_counts(seed, resamples),
            sample_size,
            level,
            is_clustered,
        )

    @cached_property
    def units(self) -> int:
        return self.sample_size.units(self.is_clustered)

    @property
    def effective_rows(self) -> float:
        return self.sample_size.weight / self.sample_size.unit_weight(False)

    def sum_buckets(self, table: Array) -> Array:
        """Return each resample's sums of a table that has a row for each bucket, without rescaling."""
        drawn: Array = (self._counts if table.dtype == np.float32 else self._precise_counts) @ table[self._filled]
        return drawn

    def blocks(self, width: int) -> Iterator["SliceDraws"]:
        """The same draws, so few at a time that views of this width stay small."""
        if (size := max(_BLOCK_NUMBERS // width, 1)) >= len(self.counts):
            yield self
        else:
            for start in range(0, len(self.counts), size):
                yield SliceDraws(
                    self.counts[part := slice(start, start + size)],
                    self.precise_counts[part],
                    self.sample_size,
                    self.level,
                )

    def sum_by_resample(self, sums: BucketTable, reuse: bool = True, cells: Sequence[int] | None = None) -> Floats:
        if id(sums) in self._totals:
            return self._totals[id(sums)] if cells is None else self._totals[id(sums)][:, cells]
        totals = np.empty((len(self.counts), sums.cells if cells is None else len(cells)))
        # Whole numbers that stay below 2²⁴ add up exactly in float32, which is twice as fast.
        are_counts = sums.holds_counts and sums.total().max() * _MOST_DRAWS < 2**24
        for span, table in sums.iter_column_blocks(np.float32 if are_counts else np.float64, cells):
            np.multiply(self.sum_buckets(table), self._scale, out=totals[:, span])
        if reuse and cells is None:
            self._totals[id(sums)] = totals
        return totals
