"""Reads the predicted labels of a multilabel task as the values whose drift monitoring watches.

Each label of a row is one value, and a row without any label has the value "(no label)". No target is needed.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ...core.rows import Array, cast_thresholds, find_true_cells
from ...table.cells import Cells
from ...table.row_groups import find_group_index
from ...table.scores import probabilities_from_logits
from ..watched_outputs import WatchedValues, read_score_matrix
from .label_lists import LabelLists
from .label_sets import LabelColumns, LabelSetReader

_NO_LABEL = "(no label)"


def read_predicted_labels(reader: LabelSetReader, role: LabelColumns, columns: Sequence[Cells]) -> WatchedValues:
    """Return the labels in a column of lists, or in a column for each label. A label may be one that is unknown."""
    if not isinstance(role, str):
        marks = np.column_stack([cells.convert_rating_words().to_numbers() for cells in columns])
        return _list_labels(columns[0], reader.labels, *find_true_cells(marks == 1), np.isnan(marks).any(axis=1))

    [cells] = columns
    lists = LabelLists.from_cells(cells, reader.ignored_key)
    rows, codes = lists.list_counted_items()
    if not reader.are_indicator_lists(role, lists):
        return _list_labels(cells, lists.texts, rows, codes, lists.is_missing)
    item_indexes = np.flatnonzero(reader.find_ones(lists))
    rows = find_group_index(lists.bounds, item_indexes)
    return _list_labels(cells, reader.labels, rows, item_indexes - lists.bounds[rows], lists.is_missing)


def read_labels_at_threshold(
    labels: Sequence[str], threshold: float, are_logits: bool, columns: Sequence[Cells]
) -> WatchedValues:
    """Return the labels whose scores reach the threshold."""
    scores = read_score_matrix(columns)
    is_missing = np.asarray(np.isnan(scores).any(axis=1))
    if scores.shape[1] != len(labels) and not is_missing.all():
        raise columns[0].make_error(is_missing.argmin(), f"which is not a score for each of {len(labels):,} labels.")
    if are_logits:
        scores = probabilities_from_logits(scores.ravel()).reshape(scores.shape)  # the sigmoid of each
    is_predicted = scores >= cast_thresholds(scores.dtype, threshold)
    return _list_labels(columns[0], labels, *find_true_cells(is_predicted), is_missing)


def _list_labels(cells: Cells, labels: Sequence[str], rows: Array, codes: Array, is_missing: Array) -> WatchedValues:
    """Return a value for each pair of a row and an index into `labels`, and one for each row that has no such pair."""
    is_kept = ~is_missing[rows]
    rows, codes = rows[is_kept], codes[is_kept]
    other_rows = np.flatnonzero(np.bincount(rows, minlength=len(is_missing)) == 0)
    other_codes = len(labels) + is_missing[other_rows]
    values = pa.array([*labels, _NO_LABEL, None], pa.string()).take(np.concatenate([codes, other_codes]))
    return WatchedValues(replace(cells, array=values), np.concatenate([rows, other_rows]))
