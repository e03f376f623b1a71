"""The items of some queries, from a row for each or from lists, checked and hashed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from ...core.errors import quote_value
from ...core.rows import Array, Floats
from ...table.batch import Batch, locate_in_subset
from ...table.cells import BatchCells, Cells, MissingCellError
from ...table.hashing import Hashes, hash_integers, hash_positions, mix_in_place
from ...table.lists import read_lists
from ...table.row_groups import bounds_to_group_indexes, find_group_index
from ...table.scores import read_scores
from ..decoder import read_key_texts


class Incomplete(NamedTuple):
    """The queries that have a missing value in a column."""

    queries: Array
    place: Callable[[int], str]
    """Of a query's first."""

    @classmethod
    def of(cls, missing: Array, bounds: Array, place: Callable[[int], str]) -> Self:
        rows, firsts = np.flatnonzero(missing)[::-1], np.zeros(len(bounds) - 1, np.int64)
        firsts[queries := find_group_index(bounds, rows)] = rows
        return cls(queries, partial(locate_in_subset, place, firsts))


@dataclass(frozen=True)
class Items:
    ids: Cells
    bounds: Array
    seeds: Hashes
    """Mixed."""
    keys: Cells | None
    """The query of each row of the table."""
    rows: Cells
    """Any column of that table, for the places of its rows."""
    row_bounds: Array
    gaps: dict[str, Incomplete] = field(default_factory=dict)

    @classmethod
    def of_rows(cls, batch: Batch, key: str, item: str) -> Self:
        assert batch.group_bounds is not None
        cells = BatchCells(batch).cells
        seeds, missing = _seeds(cells[item])
        gaps = {} if missing is None else {item: Incomplete.of(missing, batch.group_bounds, cells[item].locate)}
        return cls(
            cells[item], batch.group_bounds, seeds, cells[key], cells[item], batch.group_bounds, gaps
        ).each_once()

    @classmethod
    def of_lists(cls, batch: Batch, key: str | None, column: str) -> Self:
        cells = BatchCells(batch).cells
        rows = np.arange(len(batch) + 1) if batch.group_bounds is None else batch.group_bounds
        lists = read_lists(cells[column])
        if key and len(twice := np.flatnonzero(np.diff(rows) > 1)):
            why = f"as does another row, but {column!r} holds one list for a query."
            raise cells[key].make_error(rows[twice[0]] + 1, why)
        gaps = {column: Incomplete.of(lists.is_missing, rows, cells[column].locate)} if lists.is_missing.any() else {}
        keys, seeds = cells[key] if key else None, _seeds(lists.items)[0]
        return cls(lists.items, lists.bounds[rows], seeds, keys, cells[column], rows, gaps).each_once()

    @cached_property
    def query(self) -> Array:
        return bounds_to_group_indexes(self.bounds)

    @cached_property
    def pairs(self) -> Hashes:
        """A hash of the query and the item."""
        return self.seeds + hash_integers(self.query)

    def each_once(self) -> Self:
        ordered = np.sort(self.pairs)
        if len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
            first, second = np.flatnonzero(self.pairs == self.pairs[np.isin(self.pairs, twice).argmax()])[:2]
            name = self.keys and quote_value(read_key_texts(self.keys, [self.row_bounds[self.query[first]]])[0])
            where = "" if self.ids.locate(first) == self.ids.locate(second) else f" in {self.ids.locate(first)}"
            raise self.ids.make_error(
                second,
                f"but {f'the query {name}' if name else 'that query'} already has this item{where}. List an item once.",
            )
        return self

    def numbers(self, cells: Cells, are_scores: bool = False) -> Floats:
        """One for each item. A missing one is noted, and stands as 0."""
        values = read_scores(cells) if are_scores and len(cells.array) else cells.to_numbers()
        if values.ndim > 1:
            raise cells.make_error(0, "which is a list. A row for each item needs one score in it.")
        if not np.isfinite(values.sum()):
            missing = np.isnan(values)
            cells.require_finite(values := np.where(missing, 0, values))
            self.gaps[cells.name] = Incomplete.of(missing, self.bounds, cells.locate)
        return np.asarray(values, np.float64)


def _seeds(ids: Cells) -> tuple[Hashes, Array | None]:
    """Also which ids are missing. Each of those gets a seed of its own."""
    try:
        return mix_in_place(ids.hash_ids() if len(ids.array) else np.zeros(0, np.uint64)), None
    except MissingCellError:
        missing = np.asarray(ids.find_missing())
    seeds = mix_in_place(hash_positions(2**62, len(missing)))
    seeds[~missing] = _seeds(replace(ids, array=ids.array.filter(pa.array(~missing))))[0]
    return seeds, missing
