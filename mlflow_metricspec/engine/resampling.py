"""The size of a slice by bucket, and the bootstrap over its buckets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from ..core import hashing
from ..core.rows import Array, Floats, Rows
from ..core.statistic import BucketTable, Summary
from ..statistics.sums import Sums

_MOST_DRAWS = 20  # of one bucket in one resample; the chance of more is below 1e-20
_BLOCK_NUMBERS = 2**23  # in a view of several resamples


@dataclass
class Extent(Summary):
    weights: Floats
    """By bucket."""
    squared_weight: float
    class_rows: Array
    """How many targets each class has; counted only for intervals."""

    def merge(self, other: Self) -> None:
        self.weights = self.weights + other.weights
        self.squared_weight += other.squared_weight
        self.class_rows = self.class_rows + other.class_rows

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
class ExtentTally:
    classes: int

    def summarize(self, rows: Rows) -> Extent:
        weight = rows.weight
        squared = len(rows) if weight is None else float(np.einsum("i,i", weight, weight))
        by_class = Sums.of_classes(None, 1, rows.target, self.classes, None).total() if self.classes else np.zeros(0)
        if rows.bucket is None:
            return Extent(np.array([len(rows) if weight is None else weight.sum()], np.float64), squared, by_class)
        return Extent(np.bincount(rows.bucket, weight, rows.buckets).astype(np.float64), squared, by_class)


@dataclass(frozen=True)
class ClassWeightTally:
    classes: int

    def summarize(self, rows: Rows) -> Sums:
        return Sums.of_classes(None, 1, rows.target, self.classes, rows.weight)


@lru_cache(maxsize=1)
def _precise_counts(seed: int, resamples: int) -> Floats:
    return hashing.draw_counts(seed, resamples).astype(np.float64)


@dataclass
class SliceDraws:
    """Resampling is one matrix product: how often each bucket is drawn, times each bucket's sums."""

    counts: Array
    """In float32, and `precise_counts` in float64."""
    precise_counts: Floats
    extent: Extent
    level: float
    _totals: dict[int, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        filled = np.flatnonzero(self.extent.weights)
        self._filled: Array | slice = filled if len(filled) < len(self.extent.weights) / 2 else slice(None)
        self._counts = self.counts[:, self._filled]
        whole = isinstance(self._filled, slice)
        self._precise_counts = self.precise_counts if whole else self._counts.astype(np.float64)
        # A resample's size varies by chance. Left unscaled, that would widen every count's interval.
        with np.errstate(divide="ignore"):
            self._scale = self.extent.weight / self._drawn(self.extent.weights[:, None])

    @classmethod
    def of(cls, seed: int, resamples: int, extent: Extent, level: float) -> "SliceDraws":
        return cls(hashing.draw_counts(seed, resamples), _precise_counts(seed, resamples), extent, level)

    def _drawn(self, table: Array) -> Array:
        drawn: Array = (self._counts if table.dtype == np.float32 else self._precise_counts) @ table[self._filled]
        return drawn

    def blocks(self, width: int) -> Iterator["SliceDraws"]:
        """The same draws, so few at a time that views of this width stay small."""
        if (size := max(_BLOCK_NUMBERS // width, 1)) >= len(self.counts):
            yield self
        else:
            for start in range(0, len(self.counts), size):
                yield SliceDraws(
                    self.counts[part := slice(start, start + size)], self.precise_counts[part], self.extent, self.level
                )

    def total(self, sums: BucketTable, reuse: bool = True, cells: Sequence[int] | None = None) -> Floats:
        if id(sums) in self._totals:
            return self._totals[id(sums)] if cells is None else self._totals[id(sums)][:, cells]
        totals = np.empty((len(self.counts), sums.cells if cells is None else len(cells)))
        # Whole numbers that stay below 2²⁴ add up exactly in float32, which is twice as fast.
        are_counts = sums.whole and sums.total().max() * _MOST_DRAWS < 2**24
        for span, table in sums.parts(np.float32 if are_counts else np.float64, cells):
            np.multiply(self._drawn(table), self._scale, out=totals[:, span])
        if reuse and cells is None:
            self._totals[id(sums)] = totals
        return totals

    def skew(self, by_bucket: Floats) -> float:
        excess, scale = self._excess(by_bucket)
        squares = np.square(excess)
        return float(abs(squares @ excess) / squares.sum() ** 1.5) if scale else 0.0

    def studentized(self, by_bucket: Floats) -> Floats:
        excess, scale = self._excess(by_bucket)
        share = self.extent.weights / self.extent.weight
        terms = np.stack([excess, share, excess * excess, excess * share, share * share], axis=1)
        drawn, size, squares, products, sizes = self._drawn(terms).T
        shift = drawn / size
        t = drawn / np.sqrt(squares - 2 * shift * products + shift * shift * sizes)
        ends = np.nanquantile(t[1:], [(1 - self.level) / 2, (1 + self.level) / 2])
        reach = -ends * np.sqrt(squares[0])
        # No resample holds a row beyond the most extreme, so one more such is allowed for.
        extreme = excess[np.abs(excess).argmax()]
        return np.asarray(by_bucket.sum() + (reach + extreme * (reach * extreme > 0)) * scale)

    def _excess(self, by_bucket: Floats) -> tuple[Floats, float]:
        """What each bucket has over its share of the sum, in multiples of the largest such; and that, or else 0."""
        expected = self.extent.weights * (by_bucket.sum() / self.extent.weight)
        excess = by_bucket - expected
        largest = float(np.abs(excess).max())
        return (excess / largest, largest) if largest > 1e-9 * np.abs(expected).max() else (excess, 0.0)
