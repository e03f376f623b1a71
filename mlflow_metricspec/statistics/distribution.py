"""All the values of a term: held exactly while memory allows, and in fine bins after that."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from ..core.rows import Array, Floats, in_type_of
from ..core.statistic import Summary

EXACT = -1  # the `shift` of values that are not binned
_CHUNK = 2**21  # values binned at a time, which bounds the scratch memory


@dataclass(frozen=True)
class Sorted:
    """Weighted values in increasing order."""

    values: Array
    weights: Floats | None = None
    """None when each is 1."""
    highs: Array | None = None
    """When binned: each bin's highest value, and `values` holds its lowest."""
    shift: int = EXACT
    """How many low bits of a value's key the bins ignore."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def exact(self) -> bool:
        return self.highs is None

    @property
    def tops(self) -> Array:
        return self.values if self.highs is None else self.highs

    @cached_property
    def _tails(self) -> Floats:
        assert self.weights is not None
        return np.append(np.cumsum(self.weights[::-1])[::-1], 0.0)

    @property
    def total(self) -> float:
        return float(len(self) if self.weights is None else self._tails[0])

    def from_index(self, index: Array) -> Floats:
        """The weight of the values at and after each index."""
        return len(self) - index.astype(np.float64) if self.weights is None else self._tails[index]

    def at_least(self, thresholds: Floats) -> Floats:
        """The weight that reaches each threshold."""
        return self.from_index(self.values.searchsorted(in_type_of(self.values.dtype, thresholds)))

    def index_at(self, levels: Floats) -> Array:
        """Where each share of the weight, counted from the lowest value, is reached."""
        if self.weights is None:
            index = (levels * len(self)).astype(np.intp)
        else:
            index = len(self) - np.searchsorted(self._tails[::-1], (1 - levels) * self.total)
        return np.clip(index, 0, len(self) - 1)

    def quantiles(self, levels: Floats) -> Array:
        return self.values[self.index_at(levels)] if len(self) else self.values

    def cell_edges(self, levels: Floats) -> Array:
        """Edges at these quantiles. A heavily tied value gets a cell of its own, so that it stays a tie."""
        edges = np.unique(self.quantiles(levels))
        above = np.nextafter(edges, np.inf)
        heavy = self.at_least(edges) - self.at_least(above) >= self.total / len(levels)
        return np.concatenate([edges, above[heavy]])

    def keys(self, shift: int) -> Array:
        return _keys(self.values) >> shift

    def binned(self, shift: int) -> Sorted:
        """Joins the values that share a key at this shift or, at `EXACT`, that are equal."""
        if not len(self):
            return self
        keys = self.values if shift == EXACT else self.keys(shift)
        starts = run_starts(keys)
        if self.weights is None:
            weights = np.diff(starts, append=len(self)).astype(np.float64)
        else:
            weights = np.add.reduceat(self.weights, starts)
        highs = None if shift == EXACT else np.maximum.reduceat(self.tops, starts)
        return Sorted(self.values[starts], weights, highs, shift)

    def within(self, most: int) -> Sorted:
        """Binned as finely as `most` bins allow. The values must be distinct."""
        if len(self) <= most:
            return self
        keys = self.keys(0)
        changes = keys[1:] ^ keys[:-1]
        return self.binned(
            bisect_left(range(63), True, key=lambda shift: int(np.count_nonzero(changes >> shift)) < most)
        )

    def joined(self, other: Sorted) -> Sorted:
        """Both must have come from `binned`."""
        if not len(self) or not len(other):
            return self if len(self) else other
        assert self.weights is not None and other.weights is not None
        values = np.concatenate([self.values, other.values])
        order = np.argsort(values, kind="stable")  # merges two runs in linear time
        weights = np.concatenate([self.weights, other.weights])[order]
        highs = np.concatenate([self.tops, other.tops])[order]
        return Sorted(values[order], weights, highs).binned(max(self.shift, other.shift))


@dataclass
class Distribution(Summary):
    pieces: list[tuple[Array, Floats | None]]
    """Values and their weights, not yet sorted."""
    held: int = field(init=False)
    bins: Sorted | None = None
    most_bins: int | None = None
    _sorted: Sorted | None = None

    def __post_init__(self) -> None:
        self.held = sum(len(values) for values, _ in self.pieces)

    def distributions(self) -> Iterator[Distribution]:
        yield self

    def merge(self, other: Self) -> None:
        self.pieces += other.pieces
        self.held += other.held
        if other.bins is not None and other.most_bins is not None:
            self._absorb(other.bins, other.most_bins)

    def shrink(self, most_bins: int) -> None:
        """Replace the single values with bins. They stay exact if no more than `most_bins` are distinct."""
        while self.pieces:
            chunk = [self.pieces.pop()]
            size = len(chunk[0][0])
            while self.pieces and size < _CHUNK:
                chunk.append(self.pieces.pop())
                size += len(chunk[-1][0])
            self._absorb(sorted_together(chunk).binned(EXACT if self.bins is None else self.bins.shift), most_bins)
        self.held = 0

    def _absorb(self, bins: Sorted, most_bins: int) -> None:
        self.most_bins = min(most_bins, self.most_bins or most_bins)
        self.bins = (bins if self.bins is None else self.bins.joined(bins)).within(self.most_bins)

    @property
    def sorted(self) -> Sorted:
        """All the values. Nothing can be merged in afterwards."""
        if self._sorted is None:  # until Python 3.12, `cached_property` lets one thread sort at a time
            if self.most_bins is not None:
                self.shrink(self.most_bins)
            pieces, self.pieces = self.pieces, []
            self._sorted = sorted_together(pieces) if self.bins is None else self.bins
        return self._sorted


def run_starts(values: Array) -> Array:
    """The index at which each run of equal values starts."""
    starts = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return np.flatnonzero(starts)


def sorted_together(pieces: list[tuple[Array, Floats | None]]) -> Sorted:
    if pieces[0][1] is None:
        values = np.concatenate([values for values, _ in pieces])
        values.sort()
        return Sorted(values)
    values, weights = (np.concatenate(parts) for parts in zip(*pieces, strict=True))
    order = np.argsort(values)
    return Sorted(values[order], weights[order])


def _bits(values: Array | float) -> Array:
    return np.asarray(values, np.float64).view(np.int64) >> 1  # halved, to leave room for the stretch below 1


def _keys(values: Array) -> Array:
    """Integers in the values' order, spaced like the logit: as fine near 1 as floats are near 0."""
    values = np.asarray(values, np.float64)
    keys = _bits(np.abs(values))
    np.negative(keys, out=keys, where=values < 0)
    upper = np.flatnonzero(values > 0.5)
    high = values[upper]
    mirrored = 2 * _bits(0.5) - _bits(np.maximum(1 - high, 2.0**-54))
    keys[upper] = mirrored + np.maximum(_bits(high) - _bits(1.0), 0)
    return keys
