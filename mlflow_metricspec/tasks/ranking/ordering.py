"""From the items that were returned and those that were judged to the places of the graded ones."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.rows import Array, Floats
from ...table.arrow import is_text_type
from ...table.cells import Cells
from ...table.hashing import floats_to_bits, mix_in_place
from ...table.row_groups import sizes_to_bounds, stable_argsort
from .items import Items
from .queries import NEVER, RankedQueries


def ranked(
    returned: Items, scores: Floats | None, judged: Items, grades: Floats, relevant_from: float, by_id: bool
) -> RankedQueries:
    """Without `scores`, the items are in the order of their ranks. `by_id` breaks ties."""
    graded = np.flatnonzero(grades > 0)
    query, grade = judged.query[graded], grades[graded]
    order, starts_tie = _ranking(returned, scores, by_id)
    if judged is returned:
        found = grades if order is None else grades[order]
    else:
        matches = np.asarray(pc.index_in(returned.pairs, pa.array(judged.pairs[graded])).fill_null(-1))
        found = np.append(grade, 0)[matches if order is None else matches[order]]
    places = np.flatnonzero(found > 0)
    firsts, tied = _ties_at(places, starts_tie)
    columns = [found[places], firsts - returned.bounds[returned.query[places]], tied]
    if len(places) < len(graded):
        left = np.setdiff1d(np.arange(len(graded)), matches[matches >= 0], assume_unique=True)
        together = stable_argsort(np.append(returned.query[places], query[left]))
        absent = (grade[left], np.full(len(left), NEVER), np.ones(len(left), np.int64))
        columns = [np.append(*pair)[together] for pair in zip(columns, absent, strict=True)]
    bounds = sizes_to_bounds(np.bincount(query, minlength=len(judged.bounds) - 1))
    words = np.append(np.uint64(0), np.cumsum(mix_in_place(judged.seeds[graded] + mix_in_place(floats_to_bits(grade)))))
    best = _descending(grade, query)
    ideal = grade if best is None else grade[best]
    return RankedQueries(np.diff(returned.bounds), np.diff(words[bounds]), bounds, *columns, ideal, relevant_from)  # type: ignore[call-arg, arg-type]


def _descending(values: Floats, query: Array) -> Array | None:
    """The order of each query's values, highest first; None if they are in it."""
    if ((values[1:] <= values[:-1]) | (query[1:] != query[:-1])).all():
        return None
    order = np.argsort(-values)
    return np.asarray(order[stable_argsort(query[order])])


def _ranking(returned: Items, scores: Floats | None, by_id: bool) -> tuple[Array | None, Array | None]:
    """The order of the items and, if any tie, whether each place is the first with its score."""
    if scores is None:
        return None, None
    order, query = _descending(scores, returned.query), returned.query
    scores = scores if order is None else scores[order]
    is_first = np.ones(len(scores), bool)
    is_first[1:] = (scores[1:] != scores[:-1]) | (query[1:] != query[:-1])
    if is_first.all() or not by_id:
        return order, None if is_first.all() else is_first
    order = np.arange(len(scores)) if order is None else order
    tied = np.flatnonzero(~(is_first & np.append(is_first[1:], True)))
    ties = pa.table({"tie": np.cumsum(is_first)[tied], "id": _texts(returned.ids, order[tied])})
    order[tied] = order[tied][np.asarray(pc.sort_indices(ties, [("tie", "ascending"), ("id", "descending")]))]
    return order, None


def _texts(ids: Cells, rows: Array) -> pa.Array:
    array = (ids := replace(ids, array=ids.array.take(rows))).to_plain_array()
    if is_text_type(array.type) or pa.types.is_integer(array.type):
        return pc.utf8_trim_whitespace(array.cast(pa.large_string()))
    return ids.to_texts(str)


def _ties_at(places: Array, is_first: Array | None) -> tuple[Array, Array]:
    """For each of these places, the first with its score, and how many have that."""
    if is_first is None:
        return places, np.ones(len(places), np.int64)
    starts, tie = np.append(np.flatnonzero(is_first), len(is_first)), np.cumsum(is_first)[places]
    return starts[tie - 1], starts[tie] - starts[tie - 1]
