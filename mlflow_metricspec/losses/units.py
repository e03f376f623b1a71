"""The units of one batch, as the candidate and any baseline read them, with their losses side by side.

A reader leaves rows out, and may reorder them or make one row of a query. So before it reads a batch, each row gets a
*key*: the index, in the batch as it was loaded, of its unit's first row. The key tells which rows form a unit, which of
the baseline's units is the same as the candidate's, and where to find the unit's place and its other cells.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from ..core.rows import Array, Floats, Rows
from ..engine.reader import CheckedBatch
from ..statistics.distribution import find_run_starts
from ..table.batch import Batch
from ..table.cells import Cells
from ..table.row_groups import concat_ranges, sizes_to_bounds
from ..tasks.units import NamedLoss
from .joint import BASELINE, CANDIDATE
from .numbering import find_first_place, read_places

KEY_COLUMN = "the first row of the unit"


def add_keys(batch: Batch, groups_are_units: bool) -> Batch:
    """Return the batch with the column `KEY_COLUMN`. A batch without row groups has a unit in each row."""
    if groups_are_units and batch.group_bounds is not None:
        keys = np.repeat(batch.group_bounds[:-1].astype(np.int32), np.diff(batch.group_bounds))
    else:
        keys = np.arange(len(batch), dtype=np.int32)
    return replace(batch, columns={**batch.columns, KEY_COLUMN: pa.array(keys)})


@dataclass(frozen=True)
class ModelUnits:
    """One model's checked rows in a batch or in a slice of it, divided into units."""

    rows: Rows
    row_keys: Array
    """The key of each row. A query that only the labels have gets a negative one."""
    pools_rows: bool
    """Whether a unit may have several of these rows."""
    cells: Mapping[str, Cells]
    """The cells of the model's rows in the whole batch."""
    indexes_in_cells: Array | None = None
    """In a slice: where `cells` has each of these rows."""

    @classmethod
    def from_checked(cls, checked: CheckedBatch, pools_rows: bool) -> Self | None:
        """Return the units in what a reader made of a batch with keys, or None if it left every row out."""
        if checked.rows is None:
            return None
        keys = checked.cells[KEY_COLUMN].array
        row_keys = keys.to_numpy(zero_copy_only=False)
        if keys.null_count:
            has_no_row = np.isnan(row_keys)
            row_keys = np.where(has_no_row, -np.cumsum(has_no_row), row_keys).astype(np.int32)
        return cls(checked.rows, row_keys, pools_rows, checked.cells)

    @cached_property
    def starts(self) -> Array | None:
        """The index of each unit's first row, or None if every row is a unit."""
        return find_run_starts(self.row_keys) if self.pools_rows else None

    @cached_property
    def keys(self) -> Array:
        """The key of each unit."""
        return self.row_keys if self.starts is None else self.row_keys[self.starts]

    def take_slice(self, row_indexes: Array) -> Self:
        """Return the units of only these rows. A series keeps just those of its rows that are among them."""
        rows = self.rows.take(row_indexes)
        return replace(self, rows=rows, row_keys=self.row_keys[row_indexes], indexes_in_cells=row_indexes)

    def get_first_rows(self, unit_indexes: Array) -> Array:
        """Return the index in `rows` of each of these units' first row."""
        return unit_indexes if self.starts is None else self.starts[unit_indexes]

    def get_cells(self, column: str) -> Cells:
        """Return one column's cells in these rows."""
        cells = self.cells[column]
        return cells if self.indexes_in_cells is None else replace(cells, array=cells.array.take(self.indexes_in_cells))

    def take_rows_of(self, unit_indexes: Array) -> tuple[Rows, Array]:
        """Return all the rows of these units, with the index at which each unit starts there, and then the end."""
        if self.starts is None:
            return self.rows.take(unit_indexes), np.arange(len(unit_indexes) + 1)
        sizes = np.diff(self.starts, append=len(self.rows))[unit_indexes]
        return self.rows.take(concat_ranges(self.starts[unit_indexes], sizes)), sizes_to_bounds(sizes)


@dataclass(frozen=True)
class PairedUnits:
    """The candidate's units, each with the same unit of the baseline if that has it."""

    batch: Batch
    """The batch as it was loaded."""
    models: Sequence[ModelUnits | None]
    """The candidate's units, and those of any baseline. The baseline's are None if it left every row out."""

    @property
    def candidate(self) -> ModelUnits:
        candidate = self.models[CANDIDATE]
        assert candidate is not None
        return candidate

    @property
    def baseline(self) -> ModelUnits | None:
        return self.models[BASELINE] if len(self.models) > 1 else None

    @cached_property
    def baseline_indexes(self) -> Array | None:
        """For each of the candidate's units, the index of the baseline's, or -1. None if both have the same units."""
        keys = self.candidate.keys
        if self.baseline is None:
            return np.full(len(keys), -1)
        if np.array_equal(keys, self.baseline.keys):
            return None
        _, in_candidate, in_baseline = np.intersect1d(keys, self.baseline.keys, assume_unique=True, return_indices=True)
        indexes = np.full(len(keys), -1)
        indexes[in_candidate] = in_baseline
        return indexes

    @cached_property
    def first_place(self) -> int:
        """A place in the table before which none of the units starts."""
        return find_first_place(self.batch)

    def compute_losses(self, loss: NamedLoss) -> tuple[Array, Array | None]:
        """Return the candidate's loss of each of its units, and the baseline's if it has any. NaN stands for none."""
        compute_candidate_losses, *baseline_functions = loss.by_model
        assert compute_candidate_losses is not None
        losses = _blank_infinities(compute_candidate_losses(self.candidate.rows, self.candidate.starts))
        compute_baseline_losses = next(iter(baseline_functions), None)
        if compute_baseline_losses is None or self.baseline is None:
            return losses, None
        baseline_losses = _blank_infinities(compute_baseline_losses(self.baseline.rows, self.baseline.starts))
        if self.baseline_indexes is None:
            return losses, baseline_losses
        return losses, np.append(baseline_losses, np.nan)[self.baseline_indexes]  # the index -1 takes the NaN

    def get_batch_indexes(self, unit_indexes: Array) -> pa.Array:
        """Return the index of each of these units' first row in `batch`, or null if it has none there."""
        keys = self.candidate.keys[unit_indexes]
        return pa.array(keys, mask=keys < 0)

    def get_places(self, unit_indexes: Array) -> Array:
        """Return the place in the table of each of these units' first row."""
        return read_places(self.batch, self.candidate.keys[unit_indexes])


def _blank_infinities(losses: Array) -> Floats:
    if losses.dtype == bool or np.isfinite(losses.sum()):  # one quick pass clears the usual losses
        return losses
    return np.where(np.isinf(losses), np.nan, losses)
