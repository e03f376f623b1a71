"""Faster equivalents of `np.searchsorted`.

After the sort itself, searching among sorted values is what takes the time in every metric that ranks scores.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.rows import Array

_NEEDLES_PER_BLOCK = 2**11  # so few that their part of the haystack stays in the processor's cache
_SLOTS = 2**14  # the rough size of a lookup table
_MIN_VALUES_FOR_LOOKUP = _SLOTS // 4  # fewer are not worth building the table for
_AMBIGUOUS = -1  # marks a slot with an edge in it, whose values may lie on either side of that edge


def search_sorted_needles(haystack: Array, needles: Array) -> Array:
    """Return `np.searchsorted(haystack, needles)`, for needles that are sorted too.

    Each block of needles is sought only in the part of the haystack that lies between its first needle and the next
    block's.
    """
    block_starts = [*haystack.searchsorted(needles[::_NEEDLES_PER_BLOCK]).tolist(), len(haystack)]
    positions = np.empty(len(needles), np.intp)
    for block_index, first_needle in enumerate(range(0, len(needles), _NEEDLES_PER_BLOCK)):
        block = slice(first_needle, first_needle + _NEEDLES_PER_BLOCK)
        start = block_starts[block_index]
        stop = block_starts[block_index + 1]
        np.add(haystack[start:stop].searchsorted(needles[block]), start, out=positions[block])
    return positions


class _LookupTable(NamedTuple):
    """The cell of each slot. A value's slot is `(bits >> shift) - offset`, clipped to the table."""

    shift: int
    offset: int
    cell_by_slot: Array
    """For each slot, the cell of all its values, or `_AMBIGUOUS`."""


class CellFinder:
    """Finds the cell of each value, where sorted edges cut the number line into `len(edges) + 1` cells.

    Cell 0 lies below the first edge, and each edge belongs to the cell above it. So a value's cell is the number of
    edges at or below the value.

    A binary search for each value is slow, so a lookup table answers for most. The table cuts the line into many
    narrow slots, and only a value whose slot holds an edge needs the search. Slots follow the bits of the floats, and
    so are as fine among the tiny scores of a rare event as among large scores.
    """

    def __init__(self, edges: Array) -> None:
        self.edges = edges

    def __call__(self, values: Array) -> Array:
        """Return `np.searchsorted(edges, values, side="right")`, for values of shape (rows,)."""
        if len(values) < _MIN_VALUES_FOR_LOOKUP or not np.isfinite(self.edges[-1] - self.edges[0]):
            return self.edges.searchsorted(values, side="right")
        table = self._lookup_table
        slots = self._compute_bits(values)
        slots >>= table.shift
        slots -= table.offset
        cells = table.cell_by_slot.take(slots, mode="clip")
        ambiguous = np.flatnonzero(cells == _AMBIGUOUS)
        cells[ambiguous] = self.edges.searchsorted(values[ambiguous], side="right")
        return cells

    def _compute_bits(self, values: Array) -> Array:
        """Return the bits of each value's distance above the first edge, as an int64.

        That integer rises with the distance, and is negative for a value below the first edge.
        """
        bits: Array = np.subtract(values, self.edges[0], dtype=np.float64).view(np.int64)
        return bits

    @cached_property
    def _lookup_table(self) -> _LookupTable:
        edge_bits = self._compute_bits(self.edges)
        # The first slot takes everything up to the third edge. Otherwise most of the table would be spent on tiny
        # distances from the first edge.
        low_bits = int(edge_bits[min(2, len(edge_bits) - 1)])
        high_bits = int(edge_bits[-1])
        shift = max(((high_bits - low_bits) // _SLOTS).bit_length(), 1)
        offset = low_bits >> shift
        slot_of_edge = np.maximum((edge_bits >> shift) - offset, 0)
        slot_count = (high_bits >> shift) - offset + 2  # with a last slot for all that lies above the last edge
        edges_in_slot = np.bincount(slot_of_edge, minlength=slot_count)
        cell_by_slot = np.where(edges_in_slot > 0, _AMBIGUOUS, edges_in_slot.cumsum()).astype(np.int16)
        return _LookupTable(shift, offset, cell_by_slot)
