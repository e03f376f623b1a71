"""Reads the lists of a ranking: each query's ranked list, and its list of relevant ids.

Libraries fill a short list up to a fixed length with *padding*: null, NaN, blank text or -1. Padding is no item.

- In a ranked list, padding at the end is cut off. Any other padding, and an id that came before, takes up its rank and
  matches nothing. So no item moves up.
- The relevant ids are a set, without padding. A single id may stand in place of the list.

A wrong relevant id changes every metric, so those that can be read in two ways are refused.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import DataError
from ...core.labels import MISSING_NUMBER_PATTERN
from ...core.rows import Array
from ...table.arrow import is_fractional, is_text_type
from ...table.batch import Batch, locate_in_subset
from ...table.cells import BatchCells, Cells
from ...table.hashing import hash_integers, mix_in_place
from ...table.lists import ListColumn, read_lists
from ...table.row_groups import bounds_to_group_indexes, sizes_to_bounds, stable_argsort
from ..watched_outputs import WatchedValues, make_watched_values
from . import notices
from .items import Items, hash_item_ids, ids_to_texts

[_MINUS_ONE_HASH] = mix_in_place(hash_integers(np.array([-1])))

_LIST_TEXT = r"(?s)^([\[{].*|\(.*\)|set\(\))$"  # text that is meant as a list, and must then be a valid one
_SEPARATORS = r"""[\s,;|()\[\]{}'"]+"""
_NUMBER = r"^-?[0-9]+(\.[0-9]*)?$"
_OTHER_NEGATIVE_NUMBER = r"^-([2-9]|[1-9][0-9]+)(\.0+)?$"
_OTHER_PADDING = r"(?i)^(0(\.0+)?|-[0-9.]+|[\W_]*pad[\W_]*)$"  # such as 0, -100 and <pad>


# Ranked lists


def read_ranked_lists(batch: Batch, query_column: str | None, list_column: str) -> Items:
    """Return the items of each query's ranked list as they are written. `tidy_ranked_lists` is the next step.

    Raises DataError if a cell is not a list, or if a query has two rows.
    """
    cells = BatchCells(batch).cells[list_column]
    if _has_number_type(cells.array) and cells.find_missing() is None and len(cells.array):
        raise cells.make_error(0, "which is not a list. For a row for each item, name its score as `columns.score`.")
    return Items.from_lists(batch, query_column, list_column, read_lists(cells, may_be_padded=True))


def read_top_items(columns: Sequence[Cells]) -> WatchedValues:
    """Return the first item of each ranked list in the only column, or null where there is none, for monitoring."""
    items, bounds, _ = read_lists(columns[0], may_be_padded=True)
    return make_watched_values(columns, items.array.take(pa.array(bounds[:-1], mask=np.diff(bounds) == 0)))


def tidy_ranked_lists(ranked: Items, judged: Items) -> Items:
    """Return the ranked items without the padding at the end of each list. A repeated id matches only the first time.

    A -1 that is among the query's `judged` items has a row of its own in the judgements, and so is a real id.
    """
    is_padding = _find_padding(ranked)
    if is_padding.any():
        is_padding &= ~np.isin(ranked.pair_hashes, judged.pair_hashes[_find_minus_ones(judged)])
        ranked = _cut_off_ends(ranked, is_padding)
    return ranked.with_stand_in_ids(ranked.find_repeats())


def _find_padding(items: Items) -> Array:
    """Return a mask of the items that are missing, or -1."""
    is_minus_one = _find_minus_ones(items)
    is_missing = items.ids.find_missing()
    return is_minus_one if is_missing is None else is_minus_one | is_missing


def _find_minus_ones(items: Items) -> Array:
    """Return a mask of the items that are -1, with or without outer spaces."""
    return np.asarray(items.with_trimmed_ids().id_hashes == _MINUS_ONE_HASH)


def _cut_off_ends(items: Items, is_padding: Array) -> Items:
    """Return the items without the padding that no real item of the same query follows."""
    real_items_before = sizes_to_bounds(~is_padding)
    query_ends = items.bounds[items.query + 1]
    return items.filter(real_items_before[query_ends] > real_items_before[:-1])


# Relevant ids


def read_relevant_ids(
    batch: Batch, query_column: str | None, column: str, returned: Items | None, item_like_column: str | None
) -> Items:
    """Return each query's relevant items, each once and without padding.

    Args:
        batch: A row for each query.
        query_column: The column of queries, if there is one.
        column: The column that holds a list of ids, or one id, in each row.
        returned: The items that the model returned for the same queries, if they are known.
        item_like_column: A column of the same table that is named like one of items, if it has any.

    Raises:
        DataError: If a query has two rows, or if a cell is invalid or can be read in two ways.
    """
    cells = BatchCells(batch).cells[column]
    is_single = _find_single_ids(cells)
    if item_like_column:
        _refuse_grades_as_ids(cells, is_single, item_like_column)
    relevant = Items.from_lists(batch, query_column, column, _read_lists_and_single_ids(cells, is_single))
    if returned is not None and is_single.any():
        _refuse_joined_ids(relevant, is_single, returned)

    is_padding = _find_padding(relevant)
    if is_padding.any():
        _refuse_real_minus_one(relevant, returned)
        relevant = relevant.filter(~is_padding)
    repeats = relevant.find_repeats()
    if not len(repeats):
        return relevant
    _refuse_other_padding(relevant, repeats)
    return relevant.filter(~np.isin(np.arange(relevant.count), repeats))


def _find_single_ids(cells: Cells) -> Array:
    """Return a mask of the cells that hold one id: a whole number, or text that is neither a list nor missing."""
    array = cells.to_plain_array()
    if _has_number_type(array):
        return np.asarray(cells.to_numbers() % 1 == 0)
    if not is_text_type(array.type):
        return np.zeros(len(array), bool)
    texts = pc.utf8_trim_whitespace(array).fill_null("")
    return ~(_match(texts, _LIST_TEXT) | _match(texts, f"^{MISSING_NUMBER_PATTERN}?$"))


def _read_lists_and_single_ids(cells: Cells, is_single: Array) -> ListColumn:
    """Return the column's lists, where each cell that `is_single` marks counts as a list of one id."""
    if not is_single.any():
        return read_lists(cells, may_be_padded=True)
    array = cells.to_plain_array()
    lists = read_lists(replace(cells, array=pc.if_else(is_single, None, array)), may_be_padded=True)
    single_rows = np.flatnonzero(is_single)
    ids = array.take(single_rows)
    if len(lists.items.array):  # a column of text can hold both
        ids = pa.concat_arrays([ids.cast(pa.large_string()), lists.items.array])

    rows = np.append(single_rows, bounds_to_group_indexes(lists.bounds))
    by_row = stable_argsort(rows)
    items = Cells(cells.name, ids.take(by_row), partial(locate_in_subset, cells.locate, rows[by_row]))
    return ListColumn(items, sizes_to_bounds(np.diff(lists.bounds) + is_single), lists.is_missing & ~is_single)


# Relevant ids that can be read in two ways


def _refuse_grades_as_ids(cells: Cells, is_single: Array, item_like_column: str) -> None:
    """Raise DataError for a bare number beside a column that may hold the items, since it may be that item's grade."""
    single_rows = np.flatnonzero(is_single)
    number_rows = single_rows[_match(ids_to_texts(cells, single_rows), _NUMBER)]
    if len(number_rows):
        raise _make_unclear_error(
            cells,
            number_rows[0],
            f"which may be the grade of the item in column {item_like_column!r}, or the id of the one relevant item. "
            "For grades, give the column of items the name under `columns.item`. For ids, write each as a list.",
        )


def _refuse_joined_ids(relevant: Items, is_single_row: Array, returned: Items) -> None:
    """Raise DataError for text such as "a,b" that was not returned as a whole, while a part of it was.

    If neither was returned, the query has no hit under either reading.
    """
    is_single = is_single_row[relevant.row_bounds[relevant.query]]
    missed = np.flatnonzero(is_single & ~np.isin(relevant.pair_hashes, returned.pair_hashes))
    parts = pc.split_pattern_regex(ids_to_texts(relevant.ids, missed), _SEPARATORS)
    item_of_part = missed[np.asarray(pc.list_parent_indices(parts))]
    part_hashes, is_blank = hash_item_ids(replace(relevant.ids, array=parts.flatten()))
    was_returned = np.isin(part_hashes + hash_integers(relevant.query[item_of_part]), returned.pair_hashes)
    if is_blank is not None:
        was_returned &= ~is_blank
    if was_returned.any():
        raise _make_unclear_error(
            relevant.ids,
            item_of_part[was_returned.argmax()],
            'which may be one id or several, since a part of it was returned. Write it as a list, like ["a", "b"].',
        )


def _refuse_real_minus_one(relevant: Items, returned: Items | None) -> None:
    """Raise DataError if a relevant id is -1, and the data suggests that -1 is a real id and no padding."""
    minus_ones = np.flatnonzero(_find_minus_ones(relevant))
    if not len(minus_ones):
        return
    remedy = "Pad with null. If -1 is an item, give it another id, or give the judgements a row for each item."
    if _match(ids_to_texts(relevant.ids, np.arange(relevant.count)), _OTHER_NEGATIVE_NUMBER).any():
        reason = f"which may be padding or an id, since other ids are negative too. {remedy}"
        raise _make_unclear_error(relevant.ids, minus_ones[0], reason)
    if returned is None:
        return
    is_ranked = np.isin(relevant.pair_hashes[minus_ones], _cut_off_ends(returned, _find_padding(returned)).pair_hashes)
    if is_ranked.any():
        reason = f"which may be padding or an id, since the query's results have -1 before another item. {remedy}"
        raise _make_unclear_error(relevant.ids, minus_ones[is_ranked.argmax()], reason)


def _refuse_other_padding(relevant: Items, repeats: Array) -> None:
    """Raise DataError if one of the `repeats` is an id such as 0, with which some libraries pad."""
    suspects = repeats[_match(ids_to_texts(relevant.ids, repeats), _OTHER_PADDING)]
    if len(suspects):
        raise _make_unclear_error(
            relevant.ids,
            suspects[0],
            "more than once, so it may be padding or an id. Pad with -1 or null, and list a relevant id once.",
        )


def _make_unclear_error(cells: Cells, index: int, reason: str) -> DataError:
    return notices.UNCLEAR_RELEVANT_IDS.error(str(cells.make_error(index, reason)))


def _match(texts: pa.Array, pattern: str) -> Array:
    """Return a mask of the texts in which the regular expression is found. A null has no match."""
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False), bool)


def _has_number_type(array: pa.Array) -> bool:
    return bool(is_fractional(array) or pa.types.is_integer(array.type))
