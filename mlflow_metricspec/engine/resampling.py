"""Resamples a slice without reading its rows again: the bootstrap, and a jackknife over the dates of a forecast.

Each row lies in one of 1,024 *buckets*, by a hash of its cluster or id, and summaries keep their sums by bucket. A
bootstrap resample draws 1,024 buckets with replacement. So the sums of all resamples are one matrix product:

    (resamples × buckets: how often each is drawn)  @  (buckets × cells: each bucket's sums)

The jackknife uses the same product, with buckets that stand for dates, and with counts of 1 except for a single 0.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from ..core.rows import Array, Floats, Rows
from ..core.statistic import BucketTable, Summary
from ..inference.date_shocks import DATE_BUCKETS, MIN_DATES_FOR_SHOCKS, SERIES_GROUPS
from ..statistics.sums import Sums
from ..table import hashing
from ..tasks.expansion import FormulaValue

_MAX_DRAWS_PER_BUCKET = 20  # in one resample; the chance of more is below 1e-20
_FLOAT32_EXACT_LIMIT = 2**24  # float32 holds every whole number up to this
_BLOCK_NUMBERS = 2**23  # the most numbers that a formula's argument should hold for one block of resamples


# The size of a slice


@dataclass
class SampleSize(Summary):
    """How much data a slice has. Every scan for metrics gathers this beside the metrics' own summaries."""

    weights: Floats
    """The total weight of each bucket's rows, of shape (buckets,). Without buckets, it holds just the total."""
    squared_weight: float
    """The sum of the squares of the rows' weights."""
    class_rows: Array
    """How many rows have each class as their target. It is empty unless the spec has intervals."""
    date_sums: Floats | None = None
    """If the buckets stand for dates: the weighted sum of the instants in each, by which they are put in order."""

    def merge(self, other: Self) -> None:
        self.weights = self.weights + other.weights
        self.squared_weight += other.squared_weight
        self.class_rows = self.class_rows + other.class_rows
        if self.date_sums is not None and other.date_sums is not None:
            self.date_sums = self.date_sums + other.date_sums

    @cached_property
    def weight(self) -> float:
        """The total weight of the rows. Nothing may be merged in after this is read."""
        return float(self.weights.sum())

    def compute_unit_weight(self, is_clustered: bool) -> float:
        """Return the weight of a typical independent *unit*, which is a row or a cluster: Σw² / Σw over the units."""
        row_weight = self.squared_weight / self.weight
        if not is_clustered:
            return row_weight
        # Clusters fall into buckets at random, so the buckets' spread measures the clusters' squared weights.
        cluster_weight = float(self.weights.var()) * len(self.weights) / self.weight
        return max(row_weight, cluster_weight)

    def count_units(self, is_clustered: bool) -> int:
        """Return Kish's effective number of rows or clusters, (Σw)² / Σw², but at most the buckets that have rows."""
        filled_buckets = int(np.count_nonzero(self.weights))
        return min(filled_buckets, round(self.weight / self.compute_unit_weight(is_clustered)))

    def compute_share_variance(self, whole: SampleSize, is_clustered: bool) -> float:
        """Return the sampling variance of these rows' share p of the weight W of `whole`, of which they are a part.

        It is Σ (w − p·v)² / W² over the independent units, where v is a unit's weight and w is how much of it is here.
        """
        share = self.weight / whole.weight
        if is_clustered:
            return float(np.square((self.weights - share * whole.weights) / whole.weight).sum())
        other_squared_weight = max(whole.squared_weight - self.squared_weight, 0.0)
        return ((1 - share) ** 2 * self.squared_weight + share**2 * other_squared_weight) / whole.weight**2


@dataclass(frozen=True)
class SampleSizeAggregator:
    """Reduces rows to their `SampleSize`."""

    class_count: int
    """The number of classes whose rows are counted, or 0 to count none."""

    def summarize(self, rows: Rows) -> SampleSize:
        """Return the sample size of these rows."""
        weight = rows.weight
        squared_weight = len(rows) if weight is None else float(np.einsum("i,i", weight, weight))
        class_rows = np.zeros(0)
        if self.class_count:
            class_rows = Sums.from_classes(None, 1, rows.target, self.class_count, None).total()
        if rows.bucket is None:
            total_weight = len(rows) if weight is None else weight.sum()
            return SampleSize(np.array([total_weight], np.float64), squared_weight, class_rows)

        bucket_weights = np.bincount(rows.bucket, weight, rows.bucket_count).astype(np.float64)
        if rows.dates is None:
            return SampleSize(bucket_weights, squared_weight, class_rows)
        weighted_dates = rows.dates if weight is None else rows.dates * weight
        date_sums = np.asarray(np.bincount(rows.bucket, weighted_dates, rows.bucket_count), np.float64)
        return SampleSize(bucket_weights, squared_weight, class_rows, date_sums)


@dataclass(frozen=True)
class ClassWeightAggregator:
    """Reduces rows to the total weight of each class among their targets."""

    class_count: int

    def summarize(self, rows: Rows) -> Sums:
        """Return a table of one bucket, with a cell for each class."""
        return Sums.from_classes(None, 1, rows.target, self.class_count, rows.weight)


# The bootstrap


@dataclass
class SliceDraws:
    """The resamples of one slice. It implements `Draws`, through which statistics resample their sums."""

    counts: Array
    """How often each resample draws each bucket, as float32 of shape (resamples, buckets). Row 0 is the data itself."""
    float64_counts: Floats
    """The same counts as float64, for sums that need the precision."""
    sample_size: SampleSize
    level: float
    """The confidence level of the intervals, such as 0.95."""
    is_clustered: bool = False
    """Whether the rows of a cluster, such as a customer, are drawn together."""
    _cached_totals: dict[int, Floats] = field(default_factory=dict)
    """The answers of `sum_by_resample`, by the `id` of the table."""

    def __post_init__(self) -> None:
        # A small slice has rows in only a few buckets. Leaving the others out makes every product faster.
        bucket_weights = self.sample_size.weights
        filled_buckets = np.flatnonzero(bucket_weights)
        is_sparse = len(filled_buckets) < len(bucket_weights) / 2
        self._used_buckets: Array | slice = filled_buckets if is_sparse else slice(None)
        self._used_counts = self.counts[:, self._used_buckets]
        self._used_float64_counts = self._used_counts.astype(np.float64) if is_sparse else self.float64_counts
        # A resample's size varies by chance. Left unscaled, that would widen every count's interval.
        with np.errstate(divide="ignore"):
            self._scale = self.sample_size.weight / self.sum_buckets(bucket_weights[:, None])

    @classmethod
    def from_seed(cls, seed: int, resamples: int, sample_size: SampleSize, level: float, is_clustered: bool) -> Self:
        """Draw the bootstrap's resamples. They depend only on the seed, so all slices and all models share them."""
        counts = hashing.draw_bucket_counts(seed, resamples)
        return cls(counts, _draw_float64_counts(seed, resamples), sample_size, level, is_clustered)

    @cached_property
    def units(self) -> int:
        """The slice's effective sample size, in rows or clusters."""
        return self.sample_size.count_units(self.is_clustered)

    @property
    def effective_rows(self) -> float:
        """Kish's effective number of the slice's rows, (Σw)² / Σw², as if they were independent."""
        return self.sample_size.weight / self.sample_size.compute_unit_weight(is_clustered=False)

    def sum_buckets(self, table: Array) -> Array:
        """Return each resample's column sums of a table of shape (buckets, columns), without rescaling."""
        counts = self._used_counts if table.dtype == np.float32 else self._used_float64_counts
        sums: Array = counts @ table[self._used_buckets]
        return sums

    def sum_by_resample(self, sums: BucketTable, reuse: bool = True, cells: Sequence[int] | None = None) -> Floats:
        """Return each cell's sum in each resample, of shape (resamples, cells), rescaled to the slice's total weight.

        Args:
            sums: The sums by bucket. A *cell* is one of its columns.
            reuse: Whether to keep the answer for later calls with the same table.
            cells: The only cells to sum, or None for all.
        """
        cached = self._cached_totals.get(id(sums))
        if cached is not None:
            return cached if cells is None else cached[:, cells]
        totals = np.empty((len(self.counts), sums.cells if cells is None else len(cells)))
        # Whole numbers that stay small enough add up exactly in float32, which is twice as fast.
        fits_float32 = sums.holds_counts and sums.total().max() * _MAX_DRAWS_PER_BUCKET < _FLOAT32_EXACT_LIMIT
        for span, table in sums.iter_column_blocks(np.float32 if fits_float32 else np.float64, cells):
            np.multiply(self.sum_buckets(table), self._scale, out=totals[:, span])
        if reuse and cells is None:
            self._cached_totals[id(sums)] = totals
        return totals

    def split_into_blocks(self, width: int) -> Iterator[SliceDraws]:
        """Yield the same resamples in blocks, so few at a time that `width` numbers for each take little memory."""
        block_size = max(_BLOCK_NUMBERS // width, 1)
        if block_size >= len(self.counts):
            yield self
            return
        for start in range(0, len(self.counts), block_size):
            span = slice(start, start + block_size)
            yield SliceDraws(
                self.counts[span], self.float64_counts[span], self.sample_size, self.level, self.is_clustered
            )


@lru_cache(maxsize=1)
def _draw_float64_counts(seed: int, resamples: int) -> Floats:
    return hashing.draw_bucket_counts(seed, resamples).astype(np.float64)


# The jackknife over dates
#
# The bootstrap draws whole series, and so misses an error that the series share on one date, as from the weather. To
# measure that, a forecast's rows are summarized a second time, with a bucket for each date in each of a few groups of
# series. inference/date_shocks.py turns the outcome into a wider interval.


def assign_date_buckets(rows: Rows) -> Rows:
    """Return a forecast's rows with a bucket for each date and group of series, in place of the bootstrap's buckets."""
    assert rows.dates is not None and rows.bucket is not None
    # The rows of a series share their bootstrap bucket, so the series stays in one group.
    return replace(rows, bucket=(rows.dates % DATE_BUCKETS) * SERIES_GROUPS + rows.bucket % SERIES_GROUPS)


def find_date_buckets(sample_size: SampleSize) -> Array:
    """Return the buckets of the dates that have rows, in time order, with the shape (dates, groups of series).

    `sample_size` is that of one slice's rows after `assign_date_buckets`.
    """
    assert sample_size.date_sums is not None
    buckets = np.arange(DATE_BUCKETS * SERIES_GROUPS).reshape(DATE_BUCKETS, SERIES_GROUPS)
    buckets = buckets[sample_size.weights[buckets].any(axis=1)]
    mean_instants = sample_size.date_sums[buckets].sum(axis=1) / sample_size.weights[buckets].sum(axis=1)
    return np.asarray(buckets[np.argsort(mean_instants)])


def compute_date_effects(
    sample_size: SampleSize, date_buckets: Array, evaluate: Callable[[SliceDraws], Mapping[str, FormulaValue]]
) -> dict[str, Floats]:
    """Return by how much each metric falls when the rows of one date and one group of series are left out.

    Args:
        sample_size: The size of one slice's rows after `assign_date_buckets`.
        date_buckets: Its buckets from `find_date_buckets`.
        evaluate: Returns each metric's value in each of the resamples that it is given.

    Returns:
        For each metric that can be resampled, an array of the shape of `date_buckets`. Nothing if dates are too few.
    """
    if len(date_buckets) < MIN_DATES_FOR_SHOCKS:
        return {}
    # The first "resample" has every bucket, and each further one lacks a single bucket.
    counts = np.ones((date_buckets.size + 1, len(sample_size.weights)))
    counts[np.arange(date_buckets.size) + 1, date_buckets.ravel()] = 0
    values = evaluate(SliceDraws(counts.astype(np.float32), counts, sample_size, level=0.0))
    return {
        key: np.nan_to_num(value.resamples[0] - value.resamples[1:]).reshape(date_buckets.shape)
        for key, value in values.items()
        if value.resamples is not None
    }
