"""Cuts a stream of batches anew, and joins columns or batches end to end. Every row keeps its place for messages."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate

import pyarrow as pa

from ..core.errors import DataError
from .arrow import contiguous
from .batch import Batch
from .cells import Cells

_MAX_BATCH_BYTES = 2**26  # so a wide table gives batches of fewer rows than were asked for
_MAX_STRING_BYTES = 2**31  # in one array of Arrow's plain string type


def rebatch(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Yield the same rows in batches of at most `size` rows: large batches are cut, and small neighbours joined.

    Each batch costs the engine some time for every slice, however few its rows, so small ones would be slow.
    """
    held: list[Batch] = []
    held_rows = held_bytes = 0
    for batch in batches:
        for start in range(0, len(batch), size):
            piece = batch.slice(start, start + size)
            if held_rows + len(piece) > size:
                yield concat_batches(held)
                held, held_rows, held_bytes = [], 0, 0
            held.append(piece)
            held_rows += len(piece)
            held_bytes += sum(column.nbytes for column in piece.columns.values())
            if held_rows == size or held_bytes > _MAX_BATCH_BYTES:
                yield concat_batches(held)
                held, held_rows, held_bytes = [], 0, 0
    if held:
        yield concat_batches(held)


class BatchStream:
    """Hands out the rows of some batches in runs of whatever length the caller needs next."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._batches = filter(len, batches)
        self._rest: Batch | None = None

    def take(self, rows: int) -> Batch | None:
        """Return the next `rows` rows, which must be at least one, as one batch; None if fewer are left."""
        pieces = []
        while rows:
            batch = self._rest or next(self._batches, None)
            if batch is None:
                return None
            pieces.append(batch.slice(0, rows))
            self._rest = batch.slice(rows, len(batch)) if rows < len(batch) else None
            rows -= len(pieces[-1])
        return concat_batches(pieces)


def concat_batches(batches: Sequence[Batch]) -> Batch:
    """Return one batch with the columns and places of these, which all have the same column names."""
    first = batches[0]
    if len(batches) == 1:
        return first
    starts = [0, *accumulate(map(len, batches))]
    columns = {name: concat_columns(name, [batch.columns[name] for batch in batches]) for name in first.columns}
    place = partial(_place_in_piece, starts, [batch.place for batch in batches])
    places = {
        name: partial(_place_in_piece, starts, [batch.places[name] for batch in batches]) for name in first.places
    }
    return Batch(columns, first.start, place, places=places)


def concat_columns(name: str, pieces: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Array:
    """Return the pieces of the column `name` as one array, of a type that holds them all.

    Raises a DataError if there is no such type, as for numbers and text.
    """
    arrays = [contiguous(piece) for piece in pieces]
    if len({array.type for array in arrays}) > 1:
        arrays = [Cells(name, array, str).plain() for array in arrays]
    first_type = arrays[0].type
    if pa.types.is_dictionary(first_type):
        # Together, the pieces may have more categories than a narrow code can count.
        arrays = [array.cast(pa.dictionary(pa.int32(), first_type.value_type, first_type.ordered)) for array in arrays]
    elif pa.types.is_string(first_type) and sum(array.nbytes for array in arrays) >= _MAX_STRING_BYTES:
        arrays = [array.cast(pa.large_string()) for array in arrays]
    try:
        table = pa.concat_tables([pa.table({name: array}) for array in arrays], promote_options="permissive")
    except pa.ArrowException as error:
        raise DataError(f"Column {name!r} has several types: {error}") from error
    return contiguous(table[name])


def _place_in_piece(starts: Sequence[int], places: Sequence[Callable[[int], str]], row: int) -> str:
    piece = min(bisect_right(starts, row), len(places)) - 1
    return places[piece](int(row) - starts[piece])
