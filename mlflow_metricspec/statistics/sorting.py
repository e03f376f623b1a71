"""Searching among sorted values, which after the sort itself sets the pace of every rank metric."""

from functools import cached_property

import numpy as np

from ..core.rows import Array

_NEEDLES = 2**11  # so few that their part of the haystack stays in the processor's cache
_SLOTS = 2**14
_CROWDED = -1  # a slot with an edge in it, whose values may lie on either side


def positions_in(haystack: Array, needles: Array) -> Array:
    """`np.searchsorted` for sorted needles."""
    starts = [*haystack.searchsorted(needles[::_NEEDLES]).tolist(), len(haystack)]
    positions = np.empty(len(needles), np.intp)
    for block, first in enumerate(range(0, len(needles), _NEEDLES)):
        part, near = slice(first, first + _NEEDLES), haystack[starts[block] : starts[block + 1]]
        np.add(near.searchsorted(needles[part]), starts[block], out=positions[part])
    return positions


class CellFinder:
    """Tells how many of some sorted edges each value reaches.

    A binary search for each value is slow, so a table answers for most. Its slots follow the floats' own bits,
    and so are as fine among rare-event scores as among large ones.
    """

    def __init__(self, edges: Array) -> None:
        self.edges = edges

    def __call__(self, values: Array) -> Array:
        if len(values) < _SLOTS // 4 or not np.isfinite(self.edges[-1] - self.edges[0]):
            return self.edges.searchsorted(values, side="right")
        first, shift, table = self._table
        slots = self._bits(values)
        slots >>= shift
        slots -= first
        cells = table.take(slots, mode="clip")
        unsure = np.flatnonzero(cells == _CROWDED)
        cells[unsure] = self.edges.searchsorted(values[unsure], side="right")
        return cells

    def _bits(self, values: Array) -> Array:
        """The bits of each value's distance above the first edge. They rise with it, and are negative below."""
        bits: Array = np.subtract(values, self.edges[0], dtype=np.float64).view(np.int64)
        return bits

    @cached_property
    def _table(self) -> tuple[int, int, Array]:
        bits = self._bits(self.edges)
        # The first slot takes the first edge and all that is near it, or the table would be spent on tiny gaps.
        low, high = int(bits[min(2, len(bits) - 1)]), int(bits[-1])
        shift = max(((high - low) // _SLOTS).bit_length(), 1)
        first = low >> shift
        edges_in = np.bincount(np.maximum((bits >> shift) - first, 0), minlength=(high >> shift) - first + 2)
        return first, shift, np.where(edges_in > 0, _CROWDED, edges_in.cumsum()).astype(np.int16)
