"""Finds the weight, the slice values and the like of each row group, in a task that makes one row of a group.

A *row group* is all the rows of one query. A ranking's decoder makes one row of each, so a column such as the weight
must have the same value throughout the group. The column may be in the data, or in the *auxiliary table* of judgements,
or in both. The auxiliary table's value is preferred, since that table has every query that is evaluated.

A `ColumnBinding` names the columns to find. Its *engine columns* are the weight, id, cluster, fold, slices and the
numbers that metrics read. Its *inspected columns* are those that a scan loads for another purpose, such as to find
their quantiles. Only these may vary within a group.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from ..core.errors import DataError, quote_value
from ..core.rows import Array
from ..table.batch import Batch, locate_in_subset
from ..table.cells import BatchCells, Cells
from ..table.join import find_first_disagreement, make_disagreement_error
from ..table.row_groups import find_group_index, find_value_changes
from ..tasks.decoder import GatheredBatch, RowGrouping, read_key_texts
from .binding import ColumnBinding


def add_row_group_columns(
    gathered: GatheredBatch, original: Batch, binding: ColumnBinding, row_grouping: RowGrouping
) -> tuple[Batch, set[str]]:
    """Add the binding's columns to a batch that has one row for each row group.

    Args:
        gathered: What the decoder made of `original`, with a row for each group that is evaluated.
        original: The batch as it was loaded, with all the rows of each group.
        binding: The columns to add. Its `inspected_columns` may vary within a group, and give their first value.
        row_grouping: The column that a group shares, and what to call a group.

    Returns:
        The batch with those columns, and the names of the inspected columns that vary within a group of the data.

    Raises:
        DataError: If any other column varies within a group, or differs between the two tables.
    """
    assert gathered.row_group_indexes is not None
    data = _GroupedTable(original, row_grouping.key, row_grouping.noun, gathered.row_group_indexes)
    auxiliary = None
    if original.auxiliary is not None:
        auxiliary = replace(data, batch=original.auxiliary, key=str(row_grouping.auxiliary_key))
    added = {
        name: _take_from_either_table(name, data, auxiliary, binding, row_grouping)
        for name in binding.get_engine_columns()
    }

    batch = gathered.batch
    all_inspected = {name for name, _usage in binding.inspected_columns}
    inspected = all_inspected - added.keys() - batch.columns.keys()
    inspected_in_data = inspected & original.columns.keys()
    for name in inspected_in_data:
        added[name] = data.take_first_values(name)
    varying_names = {name for name in inspected_in_data if data.find_first_change(name) is not None}
    if auxiliary is not None:
        for name in inspected & binding.names_in_auxiliary.keys():
            added[name] = auxiliary.take_first_values(binding.names_in_auxiliary[name])

    columns = {**batch.columns, **{name: cells.array for name, cells in added.items()}}
    locators = {**batch.column_locators, **{name: cells.locate for name, cells in added.items()}}
    return replace(batch, columns=columns, column_locators=locators), varying_names


@dataclass(frozen=True)
class _GroupedTable:
    """A batch of whole row groups, from the data or from the auxiliary table."""

    batch: Batch
    key: str
    """The column whose value the rows of a group share."""
    noun: str
    """What messages call a group, such as "query"."""
    evaluated_groups: Array
    """The indexes of the batch's groups that are evaluated. A `take_...` method returns a cell for each."""

    @property
    def _bounds(self) -> Array:
        """The row at which each group starts, and then the end."""
        assert self.batch.group_bounds is not None
        return self.batch.group_bounds

    def find_empty_groups(self) -> Array:
        """Return the positions in `evaluated_groups` of the groups that have no row in this table."""
        group_sizes = np.diff(self._bounds)
        return np.flatnonzero(group_sizes[self.evaluated_groups] == 0)

    def find_first_change(self, name: str) -> int | None:
        """Return the first row whose value differs from that of the row above it in the same group, or None."""
        changed_rows = find_value_changes(BatchCells(self.batch).cells[name])
        group_starts = self._bounds[find_group_index(self._bounds, changed_rows)]
        changed_within_group = changed_rows[group_starts != changed_rows]
        return int(changed_within_group[0]) if len(changed_within_group) else None

    def take_first_values(self, name: str) -> Cells:
        """Return a column's value in the first row of each group, or null for a group that has no row here."""
        cells = BatchCells(self.batch).cells[name]
        starts = self._bounds[self.evaluated_groups]
        ends = self._bounds[self.evaluated_groups + 1]
        first_values = cells.array.take(pa.array(starts, mask=starts == ends))
        return Cells(name, first_values, partial(locate_in_subset, cells.locate, starts))

    def take_single_values(self, name: str) -> Cells:
        """Return `take_first_values` of a column, after checking that no group has more than one value in it."""
        row = None if name == self.key else self.find_first_change(name)
        if row is None:
            return self.take_first_values(name)
        cells = BatchCells(self.batch).cells
        [key] = read_key_texts(cells[self.key], [row])
        [value_above] = read_key_texts(cells[name], [row - 1])
        raise cells[name].make_error(
            row,
            f"but {quote_value(value_above)} in {cells[name].locate(row - 1)}, and both are of the {self.noun} "
            f"{quote_value(key)}. A {self.noun} counts as one row, so its weight, slices, cluster and fold have one "
            "value each.",
        )


def _take_from_either_table(
    name: str, data: _GroupedTable, auxiliary: _GroupedTable | None, binding: ColumnBinding, row_grouping: RowGrouping
) -> Cells:
    """Return each group's one value in a column: from the auxiliary table if it has the column, or else the data."""
    if auxiliary is None:
        return data.take_single_values(name)
    if name in binding.names_in_auxiliary:
        cells = auxiliary.take_single_values(binding.names_in_auxiliary[name])
        if name in data.batch.columns and name != row_grouping.key:
            _require_agreement(data, name, cells, auxiliary.take_first_values(auxiliary.key))
        return cells
    if name in binding.get_required_engine_columns():  # those in which no value may be missing
        groups_not_in_data = data.find_empty_groups()
        if len(groups_not_in_data):
            [key] = read_key_texts(auxiliary.take_first_values(auxiliary.key), groups_not_in_data[:1])
            raise DataError(
                f"The {row_grouping.noun} {quote_value(key)} is only in the {row_grouping.auxiliary_name}, and so has "
                f"no value in column {name!r}. It still counts, so put that column there."
            )
    return data.take_single_values(name)


def _require_agreement(data: _GroupedTable, name: str, auxiliary_values: Cells, keys: Cells) -> None:
    """Raise DataError if a group's value in the data's column `name` is not its value in the auxiliary table.

    `auxiliary_values` and `keys` have a cell for each group that is evaluated.
    """
    groups_in_data = np.setdiff1d(np.arange(len(data.evaluated_groups)), data.find_empty_groups())
    data_values = data.take_single_values(name)
    in_data = replace(data_values, array=data_values.array.take(groups_in_data))
    in_auxiliary = replace(auxiliary_values, array=auxiliary_values.array.take(groups_in_data))
    index = find_first_disagreement(in_data, in_auxiliary)
    if index is not None:
        [key] = read_key_texts(keys, [groups_in_data[index]])
        raise make_disagreement_error(name, key, data.noun)
