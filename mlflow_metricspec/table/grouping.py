"""The grouping stage: batches of whole row groups, from a table and its auxiliary table in any order.

A first look at the keys finds where each row group's rows lie. A table that has them together streams, and any other is
held in memory.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from ..core.errors import DataError
from ..core.rows import Array
from ..core.threads import in_order
from .batch import Batch
from .cells import BatchCells, MissingCell
from .hashing import Words
from .rebatching import BatchStream, concat_batches
from .row_groups import bounds_of, changes, ranges, repeated_seeds, stable_order

CHANGED = "The data changed between two readings. Evaluate a table that stays as it is."


class KeyRuns(NamedTuple):
    """The stretches of rows with one key."""

    seeds: Words
    sizes: Array

    @classmethod
    def of(cls, batches: Iterable[Batch], key: str, noun: str) -> Self:
        found = [cls(np.zeros(0, np.uint64), np.zeros(0, np.int64))]
        found += in_order(partial(cls._of_batch, key, noun), filter(len, batches))
        return cls(*map(np.concatenate, zip(*found, strict=True)))

    @classmethod
    def _of_batch(cls, key: str, noun: str, batch: Batch) -> Self:
        cells = BatchCells(batch).cells[key]
        starts = np.append(0, changes(cells))
        try:
            seeds = repeated_seeds(replace(cells, array=cells.array.take(starts)))
        except MissingCell:
            place = cells.place(int(np.argmax(np.asarray(cells.missing()))))
            raise DataError(f"Column {key!r} is empty in {place}, so that row has no {noun}. Fill it in.") from None
        return cls(seeds, np.diff(starts, append=len(batch)))


@dataclass(frozen=True)
class Arrangement:
    """How one table's rows make the row groups."""

    bounds: Array
    order: Array | None
    """The rows, row group by row group; None if they already lie so."""


def arrangements(tables: Sequence[KeyRuns]) -> list[Arrangement]:
    """Row groups come in the first table's order. One that it lacks follows its neighbour in the auxiliary table."""
    coded = pa.array(np.concatenate([one.seeds for one in tables])).dictionary_encode()
    own, *others = np.split(coded.indices.to_numpy(), [len(tables[0].seeds)])[: len(tables)]
    known, follows = int(own.max(initial=-1)) + 1, np.arange(len(coded.dictionary)) + 1
    for codes in others:
        follows[codes[codes >= known]] = np.maximum.accumulate(np.where(codes < known, codes + 1, 0))[codes >= known]
    places = np.empty(len(follows), np.int64)
    places[stable_order(follows)] = np.arange(len(follows))
    return [
        _arranged(places[codes], runs.sizes, len(places)) for codes, runs in zip((own, *others), tables, strict=True)
    ]


def _arranged(row_groups: Array, sizes: Array, count: int) -> Arrangement:
    bounds = bounds_of(np.bincount(row_groups, sizes, count).astype(np.int64))
    if (row_groups[1:] >= row_groups[:-1]).all():
        return Arrangement(bounds, None)
    order = stable_order(row_groups)
    return Arrangement(bounds, ranges(bounds_of(sizes)[order], sizes[order]))


def batch_row_groups(
    tables: Sequence[tuple[Iterable[Batch], Iterable[str]]], arranged: Sequence[Arrangement], size: int
) -> Iterator[Batch]:
    """Batches of about `size` rows, from the batches and the column names of the data and of any auxiliary table."""
    together = np.sum([one.bounds for one in arranged], axis=0)
    cuts = np.unique(np.append(together.searchsorted(np.arange(0, together[-1], size)), len(together) - 1))
    streams = [_stretches(*table, one, one.bounds[cuts]) for table, one in zip(tables, arranged, strict=True)]
    for (first, last), *batches in zip(pairwise(cuts.tolist()), *streams, strict=True):
        data, *auxiliary = (
            replace(batch, bounds=one.bounds[first : last + 1] - one.bounds[first])
            for batch, one in zip(batches, arranged, strict=True)
        )
        yield replace(data, auxiliary=next(iter(auxiliary), None))


def _stretches(batches: Iterable[Batch], names: Iterable[str], arranged: Arrangement, cuts: Array) -> Iterator[Batch]:
    empty = Batch(dict.fromkeys(names, pa.nulls(0)), 0, str)
    if arranged.order is not None:
        if len(whole := concat_batches(list(batches))) != len(arranged.order):
            raise DataError(CHANGED)
        yield from (whole.take(arranged.order[start:end]) for start, end in pairwise(cuts))
        return
    stream, last = BatchStream(batches), empty
    for rows in np.diff(cuts).tolist():
        batch = stream.take(rows) if rows else last.slice(0, 0)
        if batch is None:
            raise DataError(CHANGED)
        yield batch
        last = batch
    if stream.take(1) is not None:
        raise DataError(CHANGED)
