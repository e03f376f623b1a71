"""Gathers the samples of each question in a table that streams, in memory that does not grow with the rows.

The engine gathers the rows of a *group* with an index of all groups, and holds a table in memory if its groups are
scattered. That suits a task that needs whole groups in every scan. But ratings are measured row by row, and only their
losses need whole questions, so an evaluation that streamed must not run out of memory here.

A table therefore streams as it is only if its groups lie together and are few enough for the index. Any other is dealt
by the hash of its key into *piles*, which are temporary files. Each pile has whole groups, and is gathered in memory.
A pile that is too large for that is dealt again, by further bits of the hash.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import IO

import numpy as np
import pyarrow as pa

from ..core.rows import Array
from ..core.threads import imap_in_threads
from ..engine.executors import LocalExecutor
from ..engine.reader import Reader
from ..sources.spool import explain_disk_errors, serialize_table
from ..table.arrow import to_contiguous
from ..table.batch import Batch, concat_batches, rebatch
from ..table.hashing import mix_in_place
from ..table.row_groups import KeyColumns, KeyRuns, batch_row_groups, lay_out_groups, sizes_to_bounds
from .numbering import PLACE_COLUMN

_MAX_INDEXED_RUNS = 2**21  # at about 50 bytes each
_MAX_PILE_BYTES = 2**25
_PILE_BITS = 5  # of the hash, for each dealing
_PILE_COUNT = 2**_PILE_BITS


class SpoolingExecutor(LocalExecutor):
    """Scans a table that has `PLACE_COLUMN` and no auxiliary table. Its groups arrive whole, and in any order."""

    def read_batches(self, reader: Reader, size: int) -> Iterable[Batch]:
        assert reader.decoder.row_grouping is not None
        [key] = reader.decoder.row_grouping.key_columns
        runs = _find_runs_of_whole_groups(self.source.batches(dict.fromkeys(key.names, "key"), size), key)
        batches = self.source.batches(reader.wanted_columns, size)
        if runs is None:
            return _gather_through_piles(batches, key, size)
        return batch_row_groups([(batches, reader.wanted_columns)], lay_out_groups([runs]), size)


def _find_runs_of_whole_groups(batches: Iterable[Batch], key: KeyColumns) -> KeyRuns | None:
    """Return a table's runs of equal keys, or None if they are too many to hold, or if a key comes back later."""
    runs_by_batch = []
    run_count = 0
    for runs in imap_in_threads(lambda batch: KeyRuns.from_batches([batch], key), batches):
        runs_by_batch.append(runs)
        run_count += len(runs.sizes)
        if run_count > _MAX_INDEXED_RUNS:
            return None
    hashes, sizes = map(np.concatenate, zip(*runs_by_batch, strict=True))
    changes = np.count_nonzero(hashes[1:] != hashes[:-1])  # a batch may end within a run
    distinct_keys = np.count_nonzero(np.diff(np.sort(hashes))) + 1
    return KeyRuns(hashes, sizes) if distinct_keys == changes + 1 else None


@dataclass
class _Pile:
    """Some of the table's rows in their order, as a temporary file of Arrow streams."""

    file: IO[bytes]
    piece_sizes: list[int] = field(default_factory=list)
    """The number of bytes in each stream."""

    def append(self, piece: pa.Buffer) -> None:
        with explain_disk_errors():
            self.file.write(piece)
            self.file.flush()
        self.piece_sizes.append(piece.size)

    def read(self) -> Iterator[Batch]:
        self.file.seek(0)
        for size in self.piece_sizes:
            piece = pa.ipc.open_stream(self.file.read(size)).read_all()
            columns = {name: to_contiguous(piece[name]) for name in piece.column_names}
            yield Batch(columns, 0, partial(_locate_by_place, columns[PLACE_COLUMN]))


def _gather_through_piles(batches: Iterable[Batch], key: KeyColumns, size: int, used_bits: int = 0) -> Iterator[Batch]:
    """Yield the rows in batches of whole groups. `used_bits` of their keys' hashes have served earlier dealings."""
    with ExitStack() as files:
        with explain_disk_errors():
            piles = [
                _Pile(files.enter_context(tempfile.TemporaryFile(prefix="metricspec-"))) for _ in range(_PILE_COUNT)
            ]
        for pieces in imap_in_threads(partial(_deal, key, used_bits), filter(len, batches)):
            for pile_index, piece in pieces.items():
                piles[pile_index].append(piece)

        piles = [pile for pile in piles if pile.piece_sizes]
        for pile in piles:
            # If all rows went into one pile, they are one group, which no dealing can split.
            if sum(pile.piece_sizes) > _MAX_PILE_BYTES and len(piles) > 1:
                yield from _gather_through_piles(rebatch(pile.read(), size), key, size, used_bits + _PILE_BITS)
            else:
                table = concat_batches(list(pile.read()))
                layouts = lay_out_groups([KeyRuns.from_batches([table], key)])
                yield from batch_row_groups([([table], table.columns)], layouts, size)
            pile.file.close()


def _deal(key: KeyColumns, used_bits: int, batch: Batch) -> dict[int, pa.Buffer]:
    """Return the batch's rows for each pile that gets any, as an Arrow stream."""
    hashes, sizes = KeyRuns.from_batches([batch], key)
    pile_of_run = (mix_in_place(hashes) >> np.uint64(used_bits)).astype(np.uint8) % _PILE_COUNT
    pile_of_row = np.repeat(pile_of_run, sizes)
    order = np.argsort(pile_of_row, kind="stable")
    bounds = sizes_to_bounds(np.bincount(pile_of_row))
    return {
        pile_index: _serialize_rows(batch, order[start:end])
        for pile_index, (start, end) in enumerate(pairwise(bounds))
        if start < end
    }


def _serialize_rows(batch: Batch, row_indexes: Array) -> pa.Buffer:
    columns = {}
    for name, array in batch.take(row_indexes).columns.items():
        # Otherwise every piece would hold all the categories.
        columns[name] = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    return serialize_table(pa.table(columns))


def _locate_by_place(places: pa.Array, index: int) -> str:
    return f"row {places[index].as_py() + 1:,}"
