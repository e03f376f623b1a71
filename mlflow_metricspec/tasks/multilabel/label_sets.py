"""Which labels each row has: from lists of labels, from lists of 0 and 1, or from a column for each label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa

from ...core import limits
from ...core.errors import DataError, quote_values, suggest_name
from ...core.labels import to_label_key
from ...core.rows import Array
from ...core.statistic import Summary
from ...table.cells import BatchCells, Cells, Factorization, MissingCellError, cell_to_text
from ...table.lists import read_lists
from ...table.row_groups import bounds_to_group_indexes, find_group_index

Layout = str | Mapping[str, str]
"""A column of lists, or each label's own column."""


@dataclass
class SeenLabels(Summary):
    names: set[str] = field(default_factory=set)
    widths: set[int] = field(default_factory=set)
    """Of the lists that have a place for each label."""
    all_pairs: bool = True
    """Whether each list of labels has two items."""
    predicted: set[str] = field(default_factory=set)
    """The `names` are then the targets'."""

    def merge(self, other: Self) -> None:
        self.names |= other.names
        self.predicted |= other.predicted
        self.widths |= other.widths
        self.all_pairs &= other.all_pairs


@dataclass(frozen=True)
class LabelLists:
    """The lists of one batch."""

    cells: Cells
    bounds: Array
    coded: Factorization

    @classmethod
    def of(cls, cells: Cells) -> Self:
        items, bounds, missing = read_lists(cells)
        if missing.any():
            raise MissingCellError
        if not len(items.array):
            return cls(cells, bounds, Factorization(np.zeros(0, np.intp), [], {}))
        if (coded := items.factorize(limits.SCORED_CLASSES)) is None:
            raise too_many(cells.name)
        return cls(cells, bounds, coded)

    @property
    def names(self) -> dict[int, str]:
        return {code: str(cell_to_text(self.coded.values[code])) for code in self.coded.first_rows}

    def width(self, labels: Sequence[str]) -> int:
        """How many places each list has, if they are lists of 0 and 1 for each label; and else 0."""
        sizes, names = np.diff(self.bounds), set(self.names.values())
        if not names or {to_label_key(name) for name in names} - {"0", "1"}:
            return 0
        # Three of them repeat a value, which no list of labels does.
        are_places = sizes.max() > 2 or names <= {"true", "false"} or (labels and not names <= set(labels))
        if are_places and (other := np.flatnonzero(sizes != (len(labels) or sizes[0]))).size:
            raise self.cells.make_error(
                other[0], f"but a list of 0 and 1 needs a place for each of {len(labels) or sizes[0]} labels."
            )
        return int(sizes[0]) if are_places else 0

    def seen(self) -> SeenLabels:
        if width := self.width(()):
            return SeenLabels(widths={width})
        return SeenLabels(set(self.names.values()), all_pairs=bool((np.diff(self.bounds) == 2).all()))

    def matrix(self, labels: Sequence[str]) -> Array:
        """A row for each label."""
        rows, names = len(self.bounds) - 1, self.names
        if self.width(labels):
            is_one = self.coded.map_codes({code: to_label_key(name) == "1" for code, name in names.items()}, np.int8)
            return np.ascontiguousarray(is_one.reshape(rows, -1).T).view(bool)
        index = {label: at for at, label in enumerate(labels)}
        for code, name in names.items():
            if name not in index:
                raise self.cells.make_error(
                    int(find_group_index(self.bounds, self.coded.first_rows[code])),
                    f"but {name!r} is not among the spec's labels, {quote_values(labels)}.{suggest_name(name, labels)}",
                )
        label, matrix = (
            self.coded.map_codes({code: index[one] for code, one in names.items()}, np.int32),
            np.zeros((len(labels), rows), bool),
        )
        matrix[label, bounds_to_group_indexes(self.bounds)] = True
        if set(names.values()) <= SIGNS and (twice := matrix.sum(axis=0) < np.diff(self.bounds)).any():
            raise self.cells.make_error(twice.argmax(), AMBIGUOUS)
        return matrix


SIGNS = {"-1", "0", "1"}
AMBIGUOUS = (
    "which may list labels, or say for each label whether the row has it. For the second, use 0 and 1, and give the "
    "labels other names under `classes`."
)


def label_matrix(part: BatchCells, layout: Layout, labels: Sequence[str]) -> Array:
    """A truth value for each row and label."""
    if isinstance(layout, str):
        return LabelLists.of(part.cells[layout]).matrix(labels).T
    return np.stack([_indicator(part.cells[layout[label]]) for label in labels]).T


def _indicator(cells: Cells) -> Array:
    array = (cells := cells.convert_rating_words()).array
    is_whole = not array.null_count and (pa.types.is_integer(array.type) or pa.types.is_boolean(array.type))
    values = array.to_numpy(zero_copy_only=False) if is_whole else cells.to_finite_numbers()
    is_one: Array = values == 1
    if np.count_nonzero(values) != np.count_nonzero(is_one):
        why = "but a label's column holds 0 or 1. If these are scores, name them under `columns.score`."
        raise cells.make_error(np.argmax((values != 0) & ~is_one), why)
    return is_one


def too_many(column: str) -> DataError:
    return DataError(f"Column {column!r} has more than {limits.SCORED_CLASSES:,} labels, which is the limit.")
