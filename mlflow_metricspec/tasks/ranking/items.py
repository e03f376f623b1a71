"""Reads the items of a batch of queries, and finds the rank of each graded item.

A table gives its items in a row each, or in a list for each query. `Items` holds both forms alike: the items of all
queries one after another, with an array of *bounds* that says where each query's items start, and then the end. These
two tables both give the items [a, b, c] and the bounds [0, 2, 3]:

    query  item            query  prediction
    p      a               p      [a, b]
    p      b               q      [c]
    q      c

A batch has two sets of items with the same queries in the same order: those that the model *returned*, and those that
were *judged*, and so have a grade. `rank_items` sorts the first, and matches them with the second. All steps work on
the whole batch at once, with no loop over the queries.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import DataError, quote_value
from ...core.rows import Array, Floats
from ...table.arrow import is_text_type
from ...table.batch import Batch, Locator, locate_in_subset
from ...table.cells import BatchCells, Cells, MissingCellError
from ...table.hashing import Hashes, floats_to_bits, hash_integers, hash_positions, mix_in_place
from ...table.lists import ListColumn
from ...table.row_groups import bounds_to_group_indexes, find_group_index, sizes_to_bounds, stable_argsort
from ...table.scores import read_scores
from ..decoder import read_key_texts
from .queries import NOT_RETURNED, RankedQueries

_FIRST_STAND_IN_ID = 2**62  # missing ids count up from here, and repeats down from its negative: no likely ids


# Reading items


class IncompleteQueries(NamedTuple):
    """The queries that have a missing value in one column."""

    queries: Array
    """For each missing value, the index of its query."""
    locate: Locator
    """Given the index of such a query, returns the location of its first missing value, such as "row 7"."""

    @classmethod
    def from_mask(cls, is_missing: Array, row_bounds: Array, locate_row: Locator) -> Self:
        """Find the queries, given a mask of the table's rows, the bounds of each query's rows, and their locator."""
        missing_rows = np.flatnonzero(is_missing)[::-1]  # backwards, so that a query's first row is assigned last
        queries = find_group_index(row_bounds, missing_rows)
        first_missing_rows = np.zeros(len(row_bounds) - 1, np.int64)
        first_missing_rows[queries] = missing_rows
        return cls(queries, partial(locate_in_subset, locate_row, first_missing_rows))


@dataclass(frozen=True)
class Items:
    """The items that one table has for a batch of queries, query by query."""

    ids: Cells
    """The id of each item."""
    id_hashes: Hashes
    """A hash of each item's id, which has been through `mix_in_place`."""
    bounds: Array
    """The item at which each query starts, and then the end."""
    row_bounds: Array
    """The table's row at which each query starts, and then the end. With a row for each item, it equals `bounds`."""
    source_column: Cells
    """The table's column of items or of lists, with which a message can locate a row."""
    incomplete_by_column: dict[str, IncompleteQueries] = field(default_factory=dict)
    """The queries that lack a value, for each column that has been read and has such queries."""

    @classmethod
    def from_rows(cls, batch: Batch, query_column: str, item_column: str | None) -> Self:
        """Read a batch of whole queries with a row for each item. Raises DataError if a query has an item twice.

        Without an `item_column`, the number of a query's rows stands in for each of their ids. The data's fingerprint
        then covers how many rows of each grade a query has, in whatever order they come.
        """
        key = (cls, query_column, item_column)
        items = batch.compute_once(key, partial(cls._read_rows, batch, query_column, item_column))
        return replace(items, incomplete_by_column=dict(items.incomplete_by_column))  # to which each model adds its own

    @classmethod
    def _read_rows(cls, batch: Batch, query_column: str, item_column: str | None) -> Self:
        bounds = batch.group_bounds
        assert bounds is not None
        cells = BatchCells(batch).cells
        ids = cells[item_column or query_column]
        if item_column is None:
            row_counts = np.diff(bounds)
            id_hashes = np.repeat(mix_in_place(hash_integers(row_counts)), row_counts)
            return cls(ids, id_hashes, bounds=bounds, row_bounds=bounds, source_column=ids)

        id_hashes, is_missing = hash_item_ids(ids)
        items = cls(ids, id_hashes, bounds=bounds, row_bounds=bounds, source_column=ids)
        if is_missing is not None:
            items._record_missing(ids, is_missing)
        repeats = items.find_repeats()
        if len(repeats):
            raise items._make_repeat_error(int(repeats[0]), cells[query_column])
        return items

    @classmethod
    def from_lists(cls, batch: Batch, query_column: str | None, list_column: str, lists: ListColumn) -> Self:
        """Return the items of the `lists` that were read from a batch's `list_column`, which has one for each query.

        Raises DataError if a query has two rows.
        """
        cells = BatchCells(batch).cells
        # In a grouped batch, a query that only the other table has takes up no row.
        row_bounds = np.arange(len(batch) + 1) if batch.group_bounds is None else batch.group_bounds
        repeated_queries = np.flatnonzero(np.diff(row_bounds) > 1)
        if query_column and len(repeated_queries):
            second_row = row_bounds[repeated_queries[0]] + 1
            reason = f"as does another row, but {list_column!r} holds one list for a query."
            raise cells[query_column].make_error(second_row, reason).with_repeated_key(query_column)

        id_hashes, _ = hash_item_ids(lists.items)
        items = cls(
            ids=lists.items,
            id_hashes=id_hashes,
            bounds=lists.bounds[row_bounds],
            row_bounds=row_bounds,
            source_column=cells[list_column],
        )
        if lists.is_missing.any():
            items._record_missing(cells[list_column], lists.is_missing)
        return items

    @property
    def count(self) -> int:
        """The number of items in all queries together."""
        return len(self.id_hashes)

    @cached_property
    def query(self) -> Array:
        """The index of each item's query."""
        return bounds_to_group_indexes(self.bounds)

    @cached_property
    def pair_hashes(self) -> Hashes:
        """A hash of each item's query and id together."""
        return self.id_hashes + hash_integers(self.query)

    def find_repeats(self) -> Array:
        """Return the indexes of the items whose query has the same id earlier on, in rising order."""
        sorted_hashes = np.sort(self.pair_hashes)
        if not (sorted_hashes[1:] == sorted_hashes[:-1]).any():  # a plain sort clears the usual batch
            return np.zeros(0, np.int64)
        is_repeat = np.ones(self.count, bool)
        _, first_indexes = np.unique(self.pair_hashes, return_index=True)
        is_repeat[first_indexes] = False
        return np.flatnonzero(is_repeat)

    def filter(self, mask: Array) -> Self:
        """Return the items for which the mask is true. Every query stays, even if it has no item left."""
        kept = np.flatnonzero(mask)
        ids = Cells(self.ids.name, self.ids.array.take(kept), partial(locate_in_subset, self.ids.locate, kept))
        return replace(self, ids=ids, id_hashes=self.id_hashes[kept], bounds=sizes_to_bounds(mask)[self.bounds])

    def with_stand_in_ids(self, indexes: Array) -> Self:
        """Return a copy in which the items at these indexes keep their places, but match no other item."""
        if not len(indexes):
            return self
        id_hashes = self.id_hashes.copy()
        id_hashes[indexes] = mix_in_place(hash_integers(-_FIRST_STAND_IN_ID - indexes))
        return replace(self, id_hashes=id_hashes)

    def with_trimmed_ids(self) -> Self:
        """Return the items with no outer spaces in their ids. If none has any, that is this very object."""
        texts = self.ids.to_plain_array()
        if not is_text_type(texts.type):
            return self
        trimmed_ids = replace(self.ids, array=pc.utf8_trim_whitespace(texts))
        if trimmed_ids.array.equals(texts):
            return self
        id_hashes, _ = hash_item_ids(trimmed_ids)
        return replace(self, ids=trimmed_ids, id_hashes=id_hashes)

    def read_grades(self, cells: Cells) -> Floats:
        """Return each item's grade, from a column of a table that has a row for each item.

        A missing value becomes 0, and its query is added to `incomplete_by_column`. Raises DataError if a cell is not a
        finite number.
        """
        grades = self._fill_missing(cells, cells.to_numbers())
        cells.require_finite(grades)
        return grades

    def read_scores(self, cells: Cells, is_lowest_best: bool) -> Floats:
        """Return each item's score as `read_grades` would, but with a sign that makes the highest the best.

        The worst possible score, which is then -inf, is allowed: it is how a model masks an item.
        """
        numbers = read_scores(cells) if len(cells.array) else cells.to_numbers()
        if numbers.ndim > 1:
            raise cells.make_error(0, "which is a list. A row for each item needs one score in it.")
        scores = self._fill_missing(cells, numbers)
        if is_lowest_best:
            scores = 0.0 - scores  # unlike -scores, this gives no -0.0
        if scores.max(initial=0) == np.inf:
            mask = "inf" if is_lowest_best else "-inf"
            reason = f"which is infinite, and would be ranked first. Mask an item with {mask}, or check `score_kind`."
            raise cells.make_error(scores.argmax(), reason)
        return scores

    def _fill_missing(self, cells: Cells, numbers: Array) -> Floats:
        if np.isnan(numbers.sum()):  # one quick pass clears the usual column
            is_missing = np.isnan(numbers)
            numbers = np.where(is_missing, 0, numbers)
            self._record_missing(cells, is_missing)
        return np.asarray(numbers, np.float64)

    def _record_missing(self, cells: Cells, is_missing: Array) -> None:
        self.incomplete_by_column[cells.name] = IncompleteQueries.from_mask(is_missing, self.row_bounds, cells.locate)

    def _make_repeat_error(self, row: int, query_keys: Cells) -> DataError:
        first_row = int(np.argmax(self.pair_hashes == self.pair_hashes[row]))
        [query] = read_key_texts(query_keys, [row])
        reason = (
            f"but the query {quote_value(query)} already has this item in {self.ids.locate(first_row)}. "
            "List an item once."
        )
        return self.ids.make_error(row, reason).with_repeated_key(query_keys.name, self.ids.name)


def hash_item_ids(ids: Cells) -> tuple[Hashes, Array | None]:
    """Return a mixed hash of each id, and a mask of the missing ids, or None if none is missing.

    Each missing id gets a different hash, so that two of them do not look like a repeated item.
    """
    if not len(ids.array):
        return np.zeros(0, np.uint64), None
    try:
        return mix_in_place(ids.hash_ids()), None
    except MissingCellError:
        is_missing = np.asarray(ids.find_missing())
    hashes = mix_in_place(hash_positions(_FIRST_STAND_IN_ID, len(is_missing)))
    present_ids = replace(ids, array=ids.array.filter(pa.array(~is_missing)))
    present_hashes, _ = hash_item_ids(present_ids)
    hashes[~is_missing] = present_hashes
    return hashes, is_missing


# Ranking items
#
# A *position* is an index into the returned items of the whole batch, once each query's are sorted from the top down.
# A *block* is a run of positions in one query that have the same score.


def rank_items(
    returned: Items, scores: Floats | None, judged: Items, grades: Floats, relevant_from: float, break_ties_by_id: bool
) -> RankedQueries:
    """Return where each item with a grade above 0 was ranked.

    Args:
        returned: The items that the model returned.
        scores: A score for each returned item, of which the highest is the best. None if they are already in order.
        judged: The items that have a grade. If this is the object `returned`, no ids need to be matched.
        grades: A grade for each judged item.
        relevant_from: The lowest grade that counts as relevant.
        break_ties_by_id: Whether items with the same score are ordered by their ids, and so do not stay tied.
    """
    graded = np.flatnonzero(grades > 0)  # indexes into the judged items
    graded_query = judged.query[graded]
    graded_grades = grades[graded]
    order, starts_block = _sort_by_score(returned, scores, break_ties_by_id)

    if judged is returned:
        grade_by_position = _reorder(grades, order)
    else:
        # For each returned item, its index in `graded`, or else -1, which picks the grade 0 that is appended here.
        matches = np.asarray(pc.index_in(returned.pair_hashes, pa.array(judged.pair_hashes[graded])).fill_null(-1))
        grade_by_position = np.append(graded_grades, 0)[_reorder(matches, order)]

    # These three have an element for each graded item that was returned.
    positions = np.flatnonzero(grade_by_position > 0)
    block_starts, block_sizes = _find_blocks(positions, starts_block)
    ranked_grades = grade_by_position[positions]
    items_above = block_starts - returned.bounds[returned.query[positions]]

    if len(positions) < len(graded):  # each query's missed items go after those that it returned
        missed = np.setdiff1d(np.arange(len(graded)), matches[matches >= 0], assume_unique=True)
        by_query = stable_argsort(np.append(returned.query[positions], graded_query[missed]))
        ranked_grades = np.append(ranked_grades, graded_grades[missed])[by_query]
        items_above = np.append(items_above, np.full(len(missed), NOT_RETURNED))[by_query]
        block_sizes = np.append(block_sizes, np.ones(len(missed), np.int64))[by_query]

    bounds = sizes_to_bounds(np.bincount(graded_query, minlength=len(judged.bounds) - 1))
    return RankedQueries(
        returned_counts=np.diff(returned.bounds),
        judgement_digests=_digest_judgements(judged.id_hashes[graded], graded_grades, bounds),
        bounds=bounds,
        grades=ranked_grades,
        items_above=items_above,
        block_sizes=block_sizes,
        ideal_grades=_reorder(graded_grades, _argsort_descending(graded_grades, graded_query)),
        relevant_from=relevant_from,
    )


def _sort_by_score(returned: Items, scores: Floats | None, break_ties_by_id: bool) -> tuple[Array | None, Array | None]:
    """Sort each query's items from the top down.

    Returns:
        The index of the item at each position, or None if the items are already in order. Then a mask of the positions
        that start a block, or None if no ties remain. For one query, the scores [2, 5, 2] give the order [1, 0, 2] or
        [1, 2, 0], and the mask [True, True, False].
    """
    if scores is None:
        return None, None
    query = returned.query
    order = _argsort_descending(scores, query)
    sorted_scores = _reorder(scores, order)
    starts_block = np.ones(len(scores), bool)
    starts_block[1:] = (sorted_scores[1:] != sorted_scores[:-1]) | (query[1:] != query[:-1])
    if starts_block.all():
        return order, None
    if not break_ties_by_id:
        return order, starts_block

    # As in trec_eval, tied items are sorted by the text of their ids, in descending order.
    if order is None:
        order = np.arange(len(scores))
    ends_block = np.append(starts_block[1:], True)
    tied_positions = np.flatnonzero(~(starts_block & ends_block))
    tied_items = order[tied_positions]
    ties = pa.table({"block": np.cumsum(starts_block)[tied_positions], "id": ids_to_texts(returned.ids, tied_items)})
    by_id = np.asarray(pc.sort_indices(ties, [("block", "ascending"), ("id", "descending")]))
    order[tied_positions] = tied_items[by_id]
    return order, None


def _argsort_descending(values: Floats, query: Array) -> Array | None:
    """Return the indexes that sort each query's values, highest first, or None if they are already in that order.

    `query` holds the index of each value's query, and never decreases.
    """
    if ((values[1:] <= values[:-1]) | (query[1:] != query[:-1])).all():
        return None
    by_value = np.argsort(-values)
    return np.asarray(by_value[stable_argsort(query[by_value])])


def _reorder(values: Array, order: Array | None) -> Array:
    return values if order is None else values[order]


def ids_to_texts(ids: Cells, indexes: Array) -> pa.Array:
    """Return the text of the ids at these indexes, or null where an id is missing."""
    if not len(indexes):
        return pa.array([], pa.string())
    selected = replace(ids, array=ids.array.take(indexes))
    array = selected.to_plain_array()
    if is_text_type(array.type) or pa.types.is_integer(array.type):
        return array.cast(pa.large_string())
    return selected.to_texts(str)


def _find_blocks(positions: Array, starts_block: Array | None) -> tuple[Array, Array]:
    """Return, for each of these positions, the first position of its block, and the size of that block."""
    if starts_block is None:
        return positions, np.ones(len(positions), np.int64)
    block_bounds = np.append(np.flatnonzero(starts_block), len(starts_block))
    next_block = np.cumsum(starts_block)[positions]
    block_starts = block_bounds[next_block - 1]
    return block_starts, block_bounds[next_block] - block_starts


def _digest_judgements(id_hashes: Hashes, grades: Floats, bounds: Array) -> Hashes:
    """Return, for each query, the sum modulo 2⁶⁴ of a hash of each item's id and grade. Their order does not matter."""
    judgement_hashes = mix_in_place(id_hashes + mix_in_place(floats_to_bits(grades)))
    running_sum = np.append(np.uint64(0), np.cumsum(judgement_hashes))
    return np.diff(running_sum[bounds])
