"""The distribution of one number per row, for what sums cannot give: quantiles, and the ranks of scores.

`Distribution` collects the values of all batches, and gives them back as `SortedValues`. It holds every value while
memory allows. After that it holds fine bins, each with its weight and its lowest and highest value, so that the error
that binning causes in a metric can be bounded.

Bins need no agreed range, so those of different batches can be merged. Each value has an integer *key* that rises with
the value, and a bin holds the values whose keys are equal apart from their lowest `shift` bits. Raising `shift` by 1
merges neighbouring bins in pairs.

`SystematicSample` is the cheap alternative, for where a few thousand of the values are enough.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from ..core.rows import Array, Floats, cast_thresholds
from ..core.statistic import Summary

Piece = tuple[Array, Floats | None]
"""Unsorted values and their weights, both of shape (values,). The weights are None if all are 1."""

MAX_SAMPLE_SIZE = 4096
"""The largest number of values that a `SystematicSample` keeps."""

_UNBINNED = -1  # the `shift` of values that are held exactly
_KEY_BITS = 63  # in an int64, apart from the sign
_VALUES_PER_CHUNK = 2**21  # values that are binned at a time, which bounds the scratch memory


@dataclass
class Distribution(Summary):
    """All the values of some rows, with their weights. Merging only appends, and the values are sorted at the end."""

    pieces: list[Piece]
    """The values that are neither sorted nor binned yet, with a piece for each batch."""
    unbinned_count: int = field(init=False)
    """The number of values that are held one by one. The engine calls `shrink` when there are too many."""
    bins: SortedValues | None = None
    """The values that `shrink` has taken out of `pieces`."""
    max_bins: int | None = None
    """The limit on the number of `bins`, or None if nothing has been binned."""
    _cached_sorted: SortedValues | None = None

    def __post_init__(self) -> None:
        self.unbinned_count = sum(len(values) for values, _ in self.pieces)

    def iter_distributions(self) -> Iterator[Distribution]:
        yield self

    def merge(self, other: Self) -> None:
        self.pieces += other.pieces
        self.unbinned_count += other.unbinned_count
        if other.bins is not None and other.max_bins is not None:
            self.add_bins(other.bins, other.max_bins)

    def shrink(self, max_bins: int) -> None:
        """Replace the single values with up to `max_bins` bins. They stay exact if no more than that are distinct."""
        while self.pieces:
            chunk = self._pop_chunk()
            shift = _UNBINNED if self.bins is None else self.bins.shift
            self.add_bins(sort_pieces(chunk).bin(shift), max_bins)
        self.unbinned_count = 0

    @property
    def sorted(self) -> SortedValues:
        """All the values in increasing order. Nothing can be merged in after this is read."""
        # Until Python 3.12, `cached_property` would let only one thread sort at a time.
        if self._cached_sorted is None:
            if self.max_bins is not None:
                self.shrink(self.max_bins)
            pieces = self.pieces
            self.pieces = []
            self._cached_sorted = sort_pieces(pieces) if self.bins is None else self.bins
        return self._cached_sorted

    def _pop_chunk(self) -> list[Piece]:
        chunk = []
        size = 0
        while self.pieces and size < _VALUES_PER_CHUNK:
            values, weights = self.pieces.pop()
            chunk.append((values, weights))
            size += len(values)
        return chunk

    def add_bins(self, bins: SortedValues, max_bins: int) -> None:
        """Add bins or distinct values, as `SortedValues.bin` gives them, and keep at most `max_bins` bins in all."""
        self.max_bins = min(max_bins, self.max_bins or max_bins)
        combined = bins if self.bins is None else self.bins.combine(bins)
        self.bins = combined.limit_bins(self.max_bins)


@dataclass(frozen=True)
class SortedValues:
    """Weighted values, or bins of values, in increasing order. Each array has the shape (values,) or (bins,).

    A method that takes an array of thresholds, levels or indexes returns an array of the same shape. A *level* is a
    share of the total weight, from 0 to 1, counted from the lowest value.
    """

    values: Array
    """The values, or the lowest value in each bin."""
    weights: Floats | None = None
    """The weight of each value or bin, or None if all are 1."""
    bin_highs: Array | None = None
    """The highest value in each bin, or None if the values are exact."""
    shift: int = _UNBINNED
    """How many low bits of a value's key the bins ignore."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_exact(self) -> bool:
        """Whether the values are held as they are, and not in bins."""
        return self.bin_highs is None

    @property
    def highs(self) -> Array:
        """The highest value in each bin, or the values themselves if they are exact."""
        return self.values if self.bin_highs is None else self.bin_highs

    @property
    def total(self) -> float:
        """The total weight."""
        return float(len(self) if self.weights is None else self._tail_weights[0])

    @cached_property
    def _tail_weights(self) -> Floats:
        """The sum of `weights[index:]` for each index up to and including `len(self)`."""
        assert self.weights is not None
        return np.append(np.cumsum(self.weights[::-1])[::-1], 0.0)

    def sum_weight_from(self, indexes: Array) -> Floats:
        """Return the weight of the values at and after each index."""
        return len(self) - indexes.astype(np.float64) if self.weights is None else self._tail_weights[indexes]

    def sum_weight_at_least(self, thresholds: Floats) -> Floats:
        """Return the weight of the values that are at or above each threshold. A bin counts by its lowest value."""
        return self.sum_weight_from(self.values.searchsorted(cast_thresholds(self.values.dtype, thresholds)))

    def find_quantile_indexes(self, levels: Floats) -> Array:
        """Return the index of the value or bin at which the cumulative weight passes each level."""
        if self.weights is None:
            indexes = (levels * len(self)).astype(np.intp)
        else:
            indexes = len(self) - np.searchsorted(self._tail_weights[::-1], (1 - levels) * self.total)
        return np.clip(indexes, 0, len(self) - 1)

    def find_quantiles(self, levels: Floats) -> Array:
        """Return the weighted quantile at each level, without interpolation. Without values, return an empty array."""
        return self.values[self.find_quantile_indexes(levels)] if len(self) else self.values

    def choose_cell_edges(self, levels: Floats) -> Array:
        """Return unsorted edges that cut the values into ranges (cells) at the quantiles of these levels.

        A heavily tied value also gets an edge just above it. It then has a cell of its own, and so stays a tie.
        """
        edges = np.unique(self.find_quantiles(levels))
        just_above = np.nextafter(edges, np.inf)
        tied_weight = self.sum_weight_at_least(edges) - self.sum_weight_at_least(just_above)
        is_heavy = tied_weight >= self.total / len(levels)
        return np.concatenate([edges, just_above[is_heavy]])

    def compute_bin_keys(self, shift: int) -> Array:
        """Return each value's key without its lowest `shift` bits. Values with equal results share a bin."""
        return _compute_keys(self.values) >> shift

    def merge_ties(self) -> SortedValues:
        """Return the distinct values, each with the total weight of its copies."""
        return self.bin(_UNBINNED)

    def bin(self, shift: int) -> SortedValues:
        """Return the bins that ignore the lowest `shift` bits of each key. `_UNBINNED` merges only equal values."""
        if not len(self):
            return self
        keys = self.values if shift == _UNBINNED else self.compute_bin_keys(shift)
        starts = find_run_starts(keys)
        if self.weights is None:
            weights = np.diff(starts, append=len(self)).astype(np.float64)
        else:
            weights = np.add.reduceat(self.weights, starts)
        bin_highs = None if shift == _UNBINNED else np.maximum.reduceat(self.highs, starts)
        return SortedValues(self.values[starts], weights, bin_highs, shift)

    def limit_bins(self, max_bins: int) -> SortedValues:
        """Return the values binned as finely as `max_bins` bins allow. The values must be distinct."""
        if len(self) <= max_bins:
            return self
        keys = self.compute_bin_keys(0)
        changed_bits = keys[1:] ^ keys[:-1]

        def is_coarse_enough(shift: int) -> bool:
            # A new bin starts wherever two neighbours differ in a bit that is not ignored.
            return int(np.count_nonzero(changed_bits >> shift)) < max_bins

        smallest_shift = bisect_left(range(_KEY_BITS), True, key=is_coarse_enough)
        return self.bin(smallest_shift)

    def combine(self, other: SortedValues) -> SortedValues:
        """Return the values of both, in the coarser of their two binnings. Both must have come from `bin`."""
        if not len(self):
            return other
        if not len(other):
            return self
        assert self.weights is not None and other.weights is not None
        values = np.concatenate([self.values, other.values])
        order = np.argsort(values, kind="stable")  # merges two sorted runs in linear time
        weights = np.concatenate([self.weights, other.weights])[order]
        highs = np.concatenate([self.highs, other.highs])[order]
        return SortedValues(values[order], weights, highs).bin(max(self.shift, other.shift))


@dataclass
class SystematicSample(Summary):
    """Every k-th of many values, for choosing a chart's axes or checking the data. No metric is computed on one."""

    values: Array
    stride: int
    """The k. It is a power of two, so that two samples can be thinned to the same stride and merged."""

    @classmethod
    def from_values(cls, values: Array, mask: Array | None = None, max_size: int = MAX_SAMPLE_SIZE) -> Self:
        """Sample up to about `max_size` of the values, or only of those at which `mask` is True."""
        count = len(values) if mask is None else int(np.count_nonzero(mask))
        # This is the smallest power of two for which count / stride ≤ max_size.
        stride = 2 ** (max(count - 1, 0) // max_size).bit_length()
        if mask is None:
            return cls(values[::stride].copy(), stride)
        odd_stride = stride | 1  # masks often alternate, and an even stride could then miss every True
        return cls(values[::odd_stride].take(np.flatnonzero(mask[::odd_stride])), stride)

    def merge(self, other: Self) -> None:
        stride = max(self.stride, other.stride)
        self.values = np.concatenate([self.values[:: stride // self.stride], other.values[:: stride // other.stride]])
        self.stride = stride
        if len(self.values) > MAX_SAMPLE_SIZE:
            self.values = self.values[::2]
            self.stride *= 2


def sort_pieces(pieces: list[Piece]) -> SortedValues:
    """Return the values of all the pieces in increasing order. Either all pieces have weights, or none has."""
    values = np.concatenate([piece_values for piece_values, _ in pieces])
    weights_by_piece = [piece_weights for _, piece_weights in pieces if piece_weights is not None]
    if not weights_by_piece:
        values.sort()
        return SortedValues(values)
    weights = np.concatenate(weights_by_piece)
    order = np.argsort(values)
    return SortedValues(values[order], weights[order])


def find_run_starts(values: Array) -> Array:
    """Return the index at which each run of equal values starts: [0, 2] for [7, 7, 9]."""
    is_start = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return np.flatnonzero(is_start)


def _compute_keys(values: Array) -> Array:
    """Return an int64 for each value, in the values' order and spaced roughly like the values' logits.

    The bits of a positive float, read as an integer, rise like its logarithm, and so give fine bins near 0.
    Probabilities also crowd near 1. So above 0.5 the key follows the bits of 1 − value, mirrored, and above 1 it
    follows those of the value again.
    """
    values = np.asarray(values, np.float64)
    keys = _read_bits(np.abs(values))
    np.negative(keys, out=keys, where=values < 0)
    upper_indexes = np.flatnonzero(values > 0.5)
    upper_values = values[upper_indexes]
    # No float below 1 is as close to it as 2⁻⁵⁴, so all values from 1 up share the highest mirrored key.
    mirrored = 2 * _read_bits(0.5) - _read_bits(np.maximum(1 - upper_values, 2.0**-54))
    keys[upper_indexes] = mirrored + np.maximum(_read_bits(upper_values) - _read_bits(1.0), 0)
    return keys


def _read_bits(values: Array | float) -> Array:
    """Return the bits of each float64 as an integer, halved to leave room for the extra keys between 0.5 and 1."""
    return np.asarray(values, np.float64).view(np.int64) >> 1
