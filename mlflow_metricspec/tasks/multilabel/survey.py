"""Works out from a multilabel table's lists what the spec leaves open: which form they have, and the labels.

A list either names a row's labels, as in [3, 7], or is an *indicator list* such as [1, 0, 1], with a place for each
label. Where labels are themselves called 0 and 1, a few rows may fit both forms. So a first pass over the rows
*surveys* each column as a whole, and lists that still have two readings are refused.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...core import limits
from ...core.errors import DataError, quote_value, quote_values
from ...core.labels import fold_label, natural_sort_key
from ...core.statistic import Summary, merge_summaries_by_key
from ...table.cells import Cells
from ..ignored_label import USUAL_PADDING, has_usual_padding, list_negative_numbers, make_padding_error
from ..shared_checks import make_twin_labels_error, refuse_shifted_labels
from .label_lists import LabelLists, are_zeros_and_ones, make_too_many_labels_error
from .notices import REPEATED_LABEL

_MAX_QUOTED_LABELS = 5


@dataclass
class ColumnSurvey(Summary):
    """What the lists in some rows of one column hold."""

    texts: set[str]
    """The distinct items, without the ignored label."""
    lengths: set[int]
    """The distinct lengths of the lists."""
    repeat_message: str | None
    """The error message for a list that holds an item twice, if there is such a list."""

    @classmethod
    def from_lists(cls, lists: LabelLists) -> Self:
        """Return the survey of one batch."""
        repeat_error = lists.make_repeat_error()
        lengths = np.flatnonzero(np.bincount(lists.lengths))
        return cls(set(lists.texts), set(lengths.tolist()), str(repeat_error) if repeat_error else None)

    def merge(self, other: Self) -> None:
        self.texts |= other.texts
        self.lengths |= other.lengths
        self.repeat_message = self.repeat_message or other.repeat_message

    @property
    def width(self) -> int:
        """The length that all lists have, or 0 if they differ."""
        return max(self.lengths) if len(self.lengths) == 1 else 0

    def must_be_indicators(self, labels: Collection[str]) -> bool:
        """Return whether the lists hold 0 and 1, and cannot be lists of the spec's `labels`, which may be none."""
        if not are_zeros_and_ones(self.texts):
            return False
        are_booleans = self.texts <= {"true", "false"}
        are_no_labels = bool(labels) and not self.texts.issubset(labels)
        return bool(self.repeat_message) or are_booleans or are_no_labels

    def may_be_indicators(self, labels: Collection[str]) -> bool:
        """Return whether the lists are equally long, and could say yes, no or unknown for each label."""
        if self.width < 2 or not self.texts:
            return False
        if labels:
            return self.width == len(labels) and are_zeros_and_ones(self.texts)
        has_every_item = self.width == len(self.texts) and self.texts >= {"0", "1"}  # as in [0, 1, 2] and [2, 1, 0]
        return self.texts <= {"-1", "0", "1"} or has_every_item


@dataclass
class TableSurvey(Summary):
    """What the lists in some rows of a table hold."""

    columns: dict[str, ColumnSurvey] = field(default_factory=dict)
    """The survey of the targets and of the predictions by the column's name, for those that are lists."""
    score_widths: set[int] = field(default_factory=set)
    """How many scores a row has."""

    def add_column(self, cells: Cells, ignored_key: str | None) -> None:
        """Record one batch of a column. Raises MissingCellError for an empty cell, and DataError for a bad one."""
        self.columns[cells.name] = ColumnSurvey.from_lists(LabelLists.from_complete_cells(cells, ignored_key))

    def merge(self, other: Self) -> None:
        merge_summaries_by_key(self.columns, other.columns)
        self.score_widths |= other.score_widths

    def check_label_count(self) -> None:
        """Raise DataError if the targets and the predictions together have more labels than the limit."""
        if len(self._collect_texts(self.columns)) > limits.CLASSES:
            raise make_too_many_labels_error(self.columns)

    def find_indicator_columns(self, labels: Sequence[str], ignored_key: str | None) -> frozenset[str]:
        """Return the columns of indicator lists, given the spec's `labels`, once all rows are recorded.

        Raises DataError if a column's lists have two readings, or none.
        """
        names = {name for name, column in self.columns.items() if column.must_be_indicators(labels)}
        widths = {self.columns[name].width for name in names}
        for name, column in self.columns.items():
            if ignored_key in ("0", "1") and are_zeros_and_ones(column.texts) and column.width > 1:
                raise DataError(
                    f"The lists in column {name!r} hold only 0 and 1, which say whether a row has each label. So "
                    f"`ignore_label` cannot be {ignored_key}. Mark what is unknown with a third value, such as -100."
                )
            if name in names:
                continue
            if column.repeat_message and not has_usual_padding(column.texts):
                raise REPEATED_LABEL.error(column.repeat_message)
            if not labels:
                _refuse_padding(name, column)
            # A model may give every row [0, 1]. If the targets have further labels, those are two of them.
            further_labels = self._collect_texts(self.columns) - column.texts - {"-1", "0", "1", "true", "false"}
            if further_labels or not column.may_be_indicators(labels):
                continue
            if column.width not in widths or not are_zeros_and_ones(column.texts):
                raise DataError(
                    f"Each cell of column {name!r} holds {column.width} items out of "
                    f"{quote_values(sorted(column.texts))}, which may list labels, or say for each label whether the "
                    "row has it. For the second, use 0 and 1, and give the labels other names under `classes`."
                )
            names.add(name)  # the other column has settled it
        return frozenset(names)

    def infer_labels(
        self, target_column: str, indicator_columns: Collection[str], ignored_key: str | None
    ) -> list[str]:
        """Return the task's labels in order, once all rows are recorded. Raises DataError if they are unclear."""
        label_columns = self.columns.keys() - indicator_columns
        target_labels = self._collect_texts(label_columns & {target_column})
        predicted_labels = self._collect_texts(label_columns - {target_column})
        labels = target_labels | predicted_labels
        ordered_labels = sorted(labels, key=natural_sort_key)
        refuse_twin_labels(ordered_labels if ignored_key is None else [*ordered_labels, ignored_key])
        # Lists that differ in length are refused when they are read, with their row.
        widths = self.score_widths | {max(self.columns[name].lengths) for name in indicator_columns}
        if widths:
            return _number_the_places(widths, labels)
        if not labels:
            raise DataError(
                "No row has a label, among the targets or the predictions. List the labels under `classes`."
            )
        if target_labels and predicted_labels and target_labels.isdisjoint(predicted_labels):
            raise DataError(
                f"The targets have the labels {quote_values(sorted(target_labels), _MAX_QUOTED_LABELS)}, and none "
                f"of those is among the predicted {quote_values(sorted(predicted_labels), _MAX_QUOTED_LABELS)}. "
                "Spell them alike or, if they are right, list all under `classes`."
            )
        refuse_shifted_labels(target_labels, predicted_labels)
        return ordered_labels

    def _collect_texts(self, names: Collection[str]) -> set[str]:
        return set[str]().union(*(self.columns[name].texts for name in names))


def refuse_twin_labels(labels: Sequence[str]) -> None:
    """Raise DataError if two of these distinct labels differ only in letter case or in outer spaces."""
    first_spellings: dict[str, str] = {}
    for label in labels:
        first_spelling = first_spellings.setdefault(fold_label(label), label)
        if first_spelling != label:
            raise make_twin_labels_error(quote_value(first_spelling), quote_value(label))


def _refuse_padding(name: str, column: ColumnSurvey) -> None:
    """Raise DataError if the only negative label is -100, or is any number in lists that are all equally long."""
    negatives = list_negative_numbers({text.strip() for text in column.texts})
    fills_up_lists = len(negatives) == 1 and column.width > 1 and len(column.texts) > 3  # fewer may be indicators
    if negatives == [USUAL_PADDING] or fills_up_lists:
        raise make_padding_error(f"The item {negatives[0]} in column {name!r}", negatives[0])


def _number_the_places(widths: set[int], labels: set[str]) -> list[str]:
    """Return the labels 0, 1, 2… for lists with a place for each label, which have these lengths.

    `labels` are those that the other lists name. Only labels that count from 0 tell which place is for which.
    """
    if max(widths) > limits.CLASSES:
        raise DataError(f"Lists of 0 and 1 have {max(widths):,} places, and the limit is {limits.CLASSES:,} labels.")
    positions = [str(position) for position in range(max(widths))]
    if len(widths) > 1 or not labels <= set(positions):
        raise DataError(
            f"Lists of scores or of 0 and 1 have {quote_values(sorted(widths))} places, and nothing says which label "
            "each place is for. List the labels in that order under `classes`."
        )
    return positions
