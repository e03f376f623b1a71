"""Where a row group becomes one row: the one value that it has in a column such as the weight or a slice."""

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
from .binding import Binding


def with_row_group_columns(
    gathered: GatheredBatch, whole: Batch, binding: Binding, row_grouping: RowGrouping
) -> tuple[Batch, set[str]]:
    """Also returns those of the columns that are only looked at which have several values in a row group."""
    assert gathered.row_group_indexes is not None
    data = _GroupedTable(whole, row_grouping.key, row_grouping.noun, gathered.row_group_indexes)
    second = (
        None if whole.auxiliary is None else replace(data, batch=whole.auxiliary, key=str(row_grouping.auxiliary_key))
    )
    found = {name: _single(name, data, second, binding, row_grouping) for name in binding.own_columns()}
    looked_at = dict(binding.further).keys() - found.keys() - gathered.batch.columns.keys()
    found |= {name: data.first(name) for name in looked_at & whole.columns.keys()}
    varying = {name for name in looked_at & whole.columns.keys() if data.first_change(name) is not None}
    if second:
        found |= {name: second.first(binding.of_auxiliary[name]) for name in looked_at & binding.of_auxiliary.keys()}
    batch = gathered.batch
    columns, places = {name: one.array for name, one in found.items()}, {n: one.locate for n, one in found.items()}
    return replace(
        batch, columns={**batch.columns, **columns}, column_locators={**batch.column_locators, **places}
    ), varying


@dataclass(frozen=True)
class _GroupedTable:
    batch: Batch
    key: str
    noun: str
    chosen: Array

    @property
    def _bounds(self) -> Array:
        assert self.batch.group_bounds is not None
        return self.batch.group_bounds

    def absent(self) -> Array:
        """Those of the chosen row groups that have no row here."""
        return np.flatnonzero(np.diff(self._bounds)[self.chosen] == 0)

    def first(self, name: str) -> Cells:
        """Null for those."""
        cells, rows = BatchCells(self.batch).cells[name], self._bounds[self.chosen]
        taken = cells.array.take(pa.array(rows, mask=rows == self._bounds[self.chosen + 1]))
        return Cells(name, taken, partial(locate_in_subset, cells.locate, rows))

    def first_change(self, name: str) -> int | None:
        """The first row that differs from the one above it in its row group."""
        rows = find_value_changes(BatchCells(self.batch).cells[name])
        within = rows[self._bounds[find_group_index(self._bounds, rows)] != rows]
        return int(within[0]) if len(within) else None

    def single(self, name: str) -> Cells:
        if name != self.key and (row := self.first_change(name)) is not None:
            cells = BatchCells(self.batch).cells
            [key], [before] = read_key_texts(cells[self.key], [row]), read_key_texts(cells[name], [row - 1])
            raise cells[name].make_error(
                row,
                f"but {quote_value(before)} in {cells[name].locate(row - 1)}, and both are of the {self.noun} {quote_value(key)}. "
                f"A {self.noun} counts as one row, so its weight, slices, cluster and fold have one value each.",
            )
        return self.first(name)


def _single(
    name: str, data: _GroupedTable, second: _GroupedTable | None, binding: Binding, row_grouping: RowGrouping
) -> Cells:
    """The auxiliary table's, if it has the column, since it has every row group."""
    if second and name in binding.of_auxiliary:
        cells = second.single(binding.of_auxiliary[name])
        if name in data.batch.columns and name != row_grouping.key:
            _require_equal(data, name, cells, second.first(second.key))
        return cells
    if second and name in binding.required_columns() and len(absent := data.absent()):
        [key] = read_key_texts(second.first(second.key), absent[:1])
        raise DataError(
            f"The {row_grouping.noun} {quote_value(key)} is only in the {row_grouping.auxiliary_name}, and so has no value in "
            f"column {name!r}. It still counts, so put that column there."
        )
    return data.single(name)


def _require_equal(data: _GroupedTable, name: str, in_labels: Cells, keys: Cells) -> None:
    """Refuse a row group whose value in the data's column `name` is not the one in the labels."""
    has_rows = np.setdiff1d(np.arange(len(data.chosen)), data.absent())
    ours, theirs = (replace(cells, array=cells.array.take(has_rows)) for cells in (data.single(name), in_labels))
    if (row := find_first_disagreement(ours, theirs)) is not None:
        raise make_disagreement_error(name, read_key_texts(keys, [has_rows[row]])[0], data.noun)
