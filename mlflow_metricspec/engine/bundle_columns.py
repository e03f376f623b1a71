"""Where a bundle becomes one row: the one value that it has in a column such as the weight or a slice."""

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
from ..tasks.cases import names_at
from ..tasks.decoder import Bundling, Gathered
from .binding import Binding


def with_bundle_columns(
    gathered: Gathered, whole: Batch, binding: Binding, bundling: Bundling
) -> tuple[Batch, set[str]]:
    """Also returns those of the columns that are only looked at which have several values in a bundle."""
    assert gathered.bundles is not None
    data = _BundledTable(whole, bundling.key, bundling.noun, gathered.bundles)
    second = None if whole.companion is None else replace(data, batch=whole.companion, key=str(bundling.companion_key))
    found = {name: _single(name, data, second, binding, bundling) for name in binding.own_columns()}
    looked_at = dict(binding.further).keys() - found.keys() - gathered.batch.columns.keys()
    found |= {name: data.first(name) for name in looked_at & whole.columns.keys()}
    varying = {name for name in looked_at & whole.columns.keys() if data.first_change(name) is not None}
    if second:
        found |= {name: second.first(binding.of_companion[name]) for name in looked_at & binding.of_companion.keys()}
    batch = gathered.batch
    columns, places = {name: one.array for name, one in found.items()}, {n: one.place for n, one in found.items()}
    return replace(batch, columns={**batch.columns, **columns}, places={**batch.places, **places}), varying


@dataclass(frozen=True)
class _BundledTable:
    batch: Batch
    key: str
    noun: str
    chosen: Array

    @property
    def _bounds(self) -> Array:
        assert self.batch.bounds is not None
        return self.batch.bounds

    def absent(self) -> Array:
        """Those of the chosen bundles that have no row here."""
        return np.flatnonzero(np.diff(self._bounds)[self.chosen] == 0)

    def first(self, name: str) -> Cells:
        """Null for those."""
        cells, rows = BatchCells(self.batch).cells[name], self._bounds[self.chosen]
        taken = cells.array.take(pa.array(rows, mask=rows == self._bounds[self.chosen + 1]))
        return Cells(name, taken, partial(place_among, cells.place, rows))

    def first_change(self, name: str) -> int | None:
        """The first row that differs from the one above it in its bundle."""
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
    name: str, data: _BundledTable, second: _BundledTable | None, binding: Binding, bundling: Bundling
) -> Cells:
    """The companion's, if it has the column, since it has every bundle."""
    if second and name in binding.of_companion:
        cells = second.single(binding.of_companion[name])
        if name in data.batch.columns and name != bundling.key:
            _require_equal(data, name, cells, second.first(second.key))
        return cells
    if second and name in binding.required_columns() and len(absent := data.absent()):
        [key] = names_at(second.first(second.key), absent[:1])
        raise DataError(
            f"The {bundling.noun} {quoted(key)} is only in the {bundling.companion_name}, and so has no value in "
            f"column {name!r}. It still counts, so put that column there."
        )
    return data.single(name)


def _require_equal(data: _BundledTable, name: str, in_labels: Cells, keys: Cells) -> None:
    """Refuse a bundle whose value in the data's column `name` is not the one in the labels."""
    has_rows = np.setdiff1d(np.arange(len(data.chosen)), data.absent())
    ours, theirs = (replace(cells, array=cells.array.take(has_rows)) for cells in (data.single(name), in_labels))
    if (row := first_disagreement(ours, theirs)) is not None:
        raise disagreement(name, names_at(keys, [has_rows[row]])[0], data.noun)
