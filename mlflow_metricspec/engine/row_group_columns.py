"""Where a row group becomes one row: the one value that it has in a column such as the weight or a slice."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from ..core.errors import DataError, quoted
from ..core.rows import Array
from ..table.batch import Batch, place_among
from ..table.cells import BatchCells, Cells
from ..table.join import disagreement, first_disagreement
from ..table.row_groups import changes, owner_of
from ..tasks.decoder import Gathered, RowGrouping, names_at
from .binding import Binding


def with_row_group_columns(
    gathered: Gathered, whole: Batch, binding: Binding, row_grouping: RowGrouping
) -> tuple[Batch, set[str]]:
    """Also returns those of the columns that are only looked at which have several values in a row group."""
    assert gathered.row_groups is not None
    data = _GroupedTable(whole, row_grouping.key, row_grouping.noun, gathered.row_groups)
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
    columns, places = {name: one.array for name, one in found.items()}, {n: one.place for n, one in found.items()}
    return replace(batch, columns={**batch.columns, **columns}, places={**batch.places, **places}), varying


@dataclass(frozen=True)
class _GroupedTable:
    batch: Batch
    key: str
    noun: str
    chosen: Array

    @property
    def _bounds(self) -> Array:
        assert self.batch.bounds is not None
        return self.batch.bounds

    def absent(self) -> Array:
        """Those of the chosen row groups that have no row here."""
        return np.flatnonzero(np.diff(self._bounds)[self.chosen] == 0)

    def first(self, name: str) -> Cells:
        """Null for those."""
        cells, rows = BatchCells(self.batch).cells[name], self._bounds[self.chosen]
        taken = cells.array.take(pa.array(rows, mask=rows == self._bounds[self.chosen + 1]))
        return Cells(name, taken, partial(place_among, cells.place, rows))

    def first_change(self, name: str) -> int | None:
        """The first row that differs from the one above it in its row group."""
        rows = changes(BatchCells(self.batch).cells[name])
        within = rows[self._bounds[owner_of(self._bounds, rows)] != rows]
        return int(within[0]) if len(within) else None

    def single(self, name: str) -> Cells:
        if name != self.key and (row := self.first_change(name)) is not None:
            cells = BatchCells(self.batch).cells
            [key], [before] = names_at(cells[self.key], [row]), names_at(cells[name], [row - 1])
            raise cells[name].fault(
                row,
                f"but {quoted(before)} in {cells[name].place(row - 1)}, and both are of the {self.noun} {quoted(key)}. "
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
        [key] = names_at(second.first(second.key), absent[:1])
        raise DataError(
            f"The {row_grouping.noun} {quoted(key)} is only in the {row_grouping.auxiliary_name}, and so has no value in "
            f"column {name!r}. It still counts, so put that column there."
        )
    return data.single(name)


def _require_equal(data: _GroupedTable, name: str, in_labels: Cells, keys: Cells) -> None:
    """Refuse a row group whose value in the data's column `name` is not the one in the labels."""
    has_rows = np.setdiff1d(np.arange(len(data.chosen)), data.absent())
    ours, theirs = (replace(cells, array=cells.array.take(has_rows)) for cells in (data.single(name), in_labels))
    if (row := first_disagreement(ours, theirs)) is not None:
        raise disagreement(name, names_at(keys, [has_rows[row]])[0], data.noun)
