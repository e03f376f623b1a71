"""Row groups: the rows of one query or one series, which lie together. `bounds` holds each one's start, and the end."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.rows import Array
from .cells import Cells
from .hashing import Words


def bounds_of(sizes: Array) -> Array:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(sizes, dtype=np.int64)])


def owners(bounds: Array) -> Array:
    """The row group of each row."""
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))


def owner_of(bounds: Array, rows: Array | int) -> Array:
    return np.asarray(np.searchsorted(bounds, rows, side="right") - 1)


def ranges(starts: Array, sizes: Array) -> Array:
    """The rows of these stretches, one stretch after another."""
    bounds = bounds_of(sizes)
    rows: Array = np.repeat(starts - bounds[:-1], sizes) + np.arange(bounds[-1])
    return rows


def stable_order(codes: Array) -> Array:
    """A stable `argsort` of integers from 0 to 2³¹, and several times faster."""
    packed = codes.astype(np.int64) << 32 | np.arange(len(codes))
    packed.sort()
    return packed & (2**32 - 1)


def changes(cells: Cells) -> Array:
    """The rows whose value is not that of the row above."""
    array = cells.array.indices if pa.types.is_dictionary(cells.array.type) else cells.plain()
    if len(array) < 2 or pa.types.is_null(array.type):
        return np.zeros(0, np.int64)
    if pa.types.is_nested(array.type):
        return np.arange(1, len(array))
    differs = pc.not_equal(array[1:], array[:-1])
    if array.null_count or pa.types.is_floating(array.type):
        absent = pc.is_null(array, nan_is_null=True)
        differs = pc.and_not(differs.fill_null(True), pc.and_(absent[1:], absent[:-1]))
    return np.asarray(pc.indices_nonzero(differs), np.int64) + 1


def repeated_seeds(cells: Cells) -> Words:
    """`Cells.seeds` of a column that has few distinct values."""
    if not len(cells.array):
        return np.zeros(0, np.uint64)
    if pa.types.is_nested((array := cells.plain()).type) or array.null_count:
        return cells.seeds()
    coded = array.dictionary_encode()
    return replace(cells, array=coded.dictionary).seeds().take(np.asarray(coded.indices))
