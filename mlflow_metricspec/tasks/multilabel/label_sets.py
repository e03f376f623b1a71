"""Reads which labels each row of a multilabel task has, as a boolean matrix of shape (rows, labels).

For the labels sport, food and travel, a table can give a row's set of labels in three forms:

    a list of labels           ["sport", "travel"]
    an indicator list          [1, 0, 1], with a place for each label
    a column for each label    is_sport = 1, is_food = 0, is_travel = 1

The first two are told apart by their items. That is ambiguous if the labels themselves are called 0 and 1, and such
lists are refused. If the spec names no labels, a first pass over the rows collects them in `ObservedLabels`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa

from ...core import limits
from ...core.errors import DataError, quote_values, suggest_name
from ...core.labels import natural_sort_key, to_label_key
from ...core.rows import Array
from ...core.statistic import Summary
from ...table.cells import BatchCells, Cells, Factorization, MissingCellError, cell_to_text
from ...table.lists import read_lists
from ...table.row_groups import bounds_to_group_indexes, find_group_index
from ..shared_checks import refuse_shifted_labels

LabelColumns = str | Mapping[str, str]
"""Where a table has the targets, the predictions or the scores: in one column of lists, or in a column by label."""

_INDICATOR_LIKE_LABELS = {"-1", "0", "1"}  # a list of these may be meant to say yes or no for each label
_AMBIGUOUS_LIST_REASON = (
    "which may list labels, or say for each label whether the row has it. For the second, use 0 and 1, and give the "
    "labels other names under `classes`."
)
_MAX_QUOTED_LABELS = 5


def read_label_matrix(batch_cells: BatchCells, columns: LabelColumns, labels: Sequence[str]) -> Array:
    """Return whether each row of a batch has each of the `labels`, as booleans of shape (rows, labels).

    Raises MissingCellError for an empty cell, and DataError for an invalid one.
    """
    # Both forms are built by label and then transposed, which keeps each label's values together in memory.
    if isinstance(columns, str):
        return _ListCells.from_cells(batch_cells.cells[columns]).to_matrix(labels).T
    return np.stack([_read_indicator_column(batch_cells.cells[columns[label]]) for label in labels]).T


@dataclass
class ObservedLabels(Summary):
    """What the lists in some rows tell about the labels, when the spec names none."""

    target_labels: set[str] = field(default_factory=set)
    predicted_labels: set[str] = field(default_factory=set)
    list_widths: set[int] = field(default_factory=set)
    """The lengths of the lists that have a place for each label: indicator lists, and lists of scores."""
    are_all_pairs: bool = True
    """Whether every list of labels has exactly two items."""

    def add_column(self, cells: Cells, is_prediction: bool) -> None:
        """Record one batch of a column that holds lists of labels or indicator lists."""
        lists = _ListCells.from_cells(cells)
        width = lists.find_indicator_width(labels=())
        if width:
            self.list_widths.add(width)
            return
        labels = self.predicted_labels if is_prediction else self.target_labels
        labels.update(lists.text_by_code.values())
        self.are_all_pairs &= bool((lists.lengths == 2).all())

    def merge(self, other: Self) -> None:
        self.target_labels |= other.target_labels
        self.predicted_labels |= other.predicted_labels
        self.list_widths |= other.list_widths
        self.are_all_pairs &= other.are_all_pairs

    def check_label_count(self, target_column: str) -> None:
        """Raise DataError if the targets and the predictions together have more labels than the limit."""
        if len(self.target_labels | self.predicted_labels) > limits.SCORED_CLASSES:
            raise _make_too_many_labels_error(target_column)

    def infer_labels(self, target_column: str) -> list[str]:
        """Return the task's labels in order, once all rows are recorded. Raises DataError if they are unclear."""
        self.check_label_count(target_column)
        labels = self.target_labels | self.predicted_labels
        if self.list_widths:
            # Only labels that count from 0 tell which place of such a list is for which label.
            positions = [str(position) for position in range(max(self.list_widths))]
            if len(self.list_widths) > 1 or not labels <= set(positions):
                raise DataError(
                    f"Lists of scores or of 0 and 1 have {quote_values(sorted(self.list_widths))} places, and nothing "
                    "says which label each place is for. List the labels in that order under `classes`."
                )
            return positions
        if not labels:
            raise DataError(
                "No row has a label, among the targets or the predictions. List the labels under `classes`."
            )
        if labels <= _INDICATOR_LIKE_LABELS and self.are_all_pairs:
            raise DataError(
                f"Each cell of column {target_column!r} is a pair of {quote_values(sorted(labels))}, "
                f"{_AMBIGUOUS_LIST_REASON}"
            )
        if self.target_labels and self.predicted_labels and self.target_labels.isdisjoint(self.predicted_labels):
            raise DataError(
                f"The targets have the labels {quote_values(sorted(self.target_labels), _MAX_QUOTED_LABELS)}, and none "
                f"of those is among the predicted {quote_values(sorted(self.predicted_labels), _MAX_QUOTED_LABELS)}. "
                "Spell them alike or, if they are right, list all under `classes`."
            )
        refuse_shifted_labels(self.target_labels, self.predicted_labels)
        return sorted(labels, key=natural_sort_key)


@dataclass(frozen=True)
class _ListCells:
    """One batch of a column that holds lists of labels or indicator lists."""

    cells: Cells
    bounds: Array
    """The item at which each row's list starts, and then the end."""
    items: Factorization
    """The items of all lists, one list after another. Each distinct value has an integer code."""

    @classmethod
    def from_cells(cls, cells: Cells) -> Self:
        """Parse the lists. Raises MissingCellError for an empty cell, and DataError for one that is no list."""
        item_cells, bounds, is_missing = read_lists(cells)
        if is_missing.any():
            raise MissingCellError
        if not len(item_cells.array):
            return cls(cells, bounds, Factorization(codes=np.zeros(0, np.intp), values=[], first_rows={}))
        items = item_cells.factorize(limits.SCORED_CLASSES)
        if items is None:
            raise _make_too_many_labels_error(cells.name)
        return cls(cells, bounds, items)

    @property
    def lengths(self) -> Array:
        """The number of items in each row's list."""
        return np.diff(self.bounds)

    @property
    def text_by_code(self) -> dict[int, str]:
        """The text of each distinct item that occurs."""
        return {code: str(cell_to_text(self.items.values[code])) for code in self.items.first_rows}

    def find_indicator_width(self, labels: Sequence[str]) -> int:
        """Return the length of the lists if they are indicator lists, or 0 if they are lists of labels.

        `labels` is empty if they are not known yet. Raises DataError if an indicator list has the wrong length.
        """
        texts = set(self.text_by_code.values())
        if not texts or not {to_label_key(text) for text in texts} <= {"0", "1"}:
            return 0
        lengths = self.lengths
        repeats_a_value = lengths.max() > 2  # three items of 0 and 1 must, and no list of labels does
        are_booleans = texts <= {"true", "false"}
        are_no_labels = bool(labels) and not texts <= set(labels)
        if not (repeats_a_value or are_booleans or are_no_labels):
            return 0
        width = len(labels) or int(lengths[0])
        wrong_rows = np.flatnonzero(lengths != width)
        if len(wrong_rows):
            reason = f"but a list of 0 and 1 needs a place for each of {width} labels."
            raise self.cells.make_error(wrong_rows[0], reason)
        return width

    def to_matrix(self, labels: Sequence[str]) -> Array:
        """Return whether each row has each label, as booleans of shape (labels, rows)."""
        row_count = len(self.bounds) - 1
        text_by_code = self.text_by_code
        if self.find_indicator_width(labels):
            is_one_by_code = {code: to_label_key(text) == "1" for code, text in text_by_code.items()}
            is_one = self.items.map_codes(is_one_by_code, np.int8)
            return np.ascontiguousarray(is_one.reshape(row_count, -1).T).view(bool)

        index_by_label = {label: index for index, label in enumerate(labels)}
        for code, text in text_by_code.items():
            if text not in index_by_label:
                row = int(find_group_index(self.bounds, self.items.first_rows[code]))
                reason = f"but {text!r} is not among the spec's labels, {quote_values(labels)}."
                raise self.cells.make_error(row, reason + suggest_name(text, labels))
        index_by_code = {code: index_by_label[text] for code, text in text_by_code.items()}
        matrix = np.zeros((len(labels), row_count), bool)
        matrix[self.items.map_codes(index_by_code, np.int32), bounds_to_group_indexes(self.bounds)] = True

        if set(text_by_code.values()) <= _INDICATOR_LIKE_LABELS:
            repeats_a_label = matrix.sum(axis=0) < self.lengths
            if repeats_a_label.any():
                raise self.cells.make_error(repeats_a_label.argmax(), _AMBIGUOUS_LIST_REASON)
        return matrix


def _read_indicator_column(cells: Cells) -> Array:
    """Return one label's own column as booleans. It may hold 0 and 1, true and false, or yes and no."""
    cells = cells.convert_rating_words()
    array = cells.array
    is_plain_integer = not array.null_count and (pa.types.is_integer(array.type) or pa.types.is_boolean(array.type))
    values = array.to_numpy(zero_copy_only=False) if is_plain_integer else cells.to_finite_numbers()
    is_one: Array = values == 1
    if np.count_nonzero(values) != np.count_nonzero(is_one):
        reason = "but a label's column holds 0 or 1. If these are scores, name them under `columns.score`."
        raise cells.make_error(np.argmax((values != 0) & ~is_one), reason)
    return is_one


def _make_too_many_labels_error(column: str) -> DataError:
    return DataError(f"Column {column!r} has more than {limits.SCORED_CLASSES:,} labels, which is the limit.")
