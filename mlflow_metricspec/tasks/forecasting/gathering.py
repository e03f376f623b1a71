"""Puts the rows of some whole series in order, and gives each its horizon and its history."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from ...core.errors import quote_value
from ...core.rows import Array
from ...table.batch import Batch, locate_in_subset
from ...table.cells import BatchCells, Cells
from ...table.dates import Times, read_times
from ...table.hashing import hash_integers, mix_in_place
from ...table.row_groups import bounds_to_group_indexes, sizes_to_bounds
from ..decoder import read_key_texts
from .forecasts import ForecastRows, Pasts
from .history import NO_TIME, History
from .timeline import Timeline, counted


@dataclass(frozen=True)
class SeriesColumns:
    """As the data spells them, or the history."""

    series: str
    time: str
    target: str
    cutoff: str | None = None


@dataclass(frozen=True)
class OrderedRows:
    """By series, cutoff and time."""

    batch: Batch
    columns: SeriesColumns
    series: Array
    times: Times
    cutoffs: Times | None

    @cached_property
    def cells(self) -> dict[str, Cells]:
        return BatchCells(self.batch).cells

    @cached_property
    def starts_forecast(self) -> Array:
        is_first = np.append(True, self.series[1:] != self.series[:-1])
        if self.cutoffs:
            is_first[1:] |= self.cutoffs.instants[1:] != self.cutoffs.instants[:-1]
        return is_first

    @cached_property
    def firsts(self) -> Array:
        return np.flatnonzero(self.starts_forecast)

    def ids(self) -> pa.Array:
        """A number for each series, cutoff and time, however they are spelled."""
        keys = self.cells[self.columns.series]
        words = mix_in_place(replace(keys, array=keys.array.take(self.firsts)).hash_ids())
        if self.cutoffs:
            words = mix_in_place(words + hash_integers(self.cutoffs.instants[self.firsts]))
        words = np.repeat(words, np.diff(self.firsts, append=len(self.series))) + hash_integers(self.times.instants)
        return pa.array((mix_in_place(words) >> np.uint64(5)).view(np.int64))

    def is_in_order(self) -> bool:
        rises = self.starts_forecast[1:] | (self.times.instants[1:] > self.times.instants[:-1])
        if self.cutoffs:
            rises &= (self.series[1:] != self.series[:-1]) | (self.cutoffs.instants[1:] >= self.cutoffs.instants[:-1])
        return bool(rises.all())

    def in_order(self) -> "OrderedRows":
        cutoffs = [self.cutoffs.instants] if self.cutoffs else []
        order = np.lexsort((self.times.instants, *cutoffs, self.series))
        moved = self.batch.take(order), self.columns, self.series, self.times.take(order)
        return OrderedRows(*moved, self.cutoffs and self.cutoffs.take(order))

    def check(self) -> None:
        time, instants = self.cells[self.columns.time], self.times.instants
        if self.cutoffs and (known := instants <= self.cutoffs.instants).any():
            why = "which is not after its cutoff. A forecast is of a time that its model had not seen."
            raise time.make_error(known.argmax(), f"for the series {self._series(int(known.argmax()))}, {why}")
        if (twice := ~self.starts_forecast[1:] & (instants[1:] == instants[:-1])).any():
            row = int(twice.argmax())
            advice = "Keep one of them." if self.cutoffs else "If these are backtests, name `columns.cutoff`."
            raise time.make_error(
                row + 1, f"but the series {self._series(row)} has that time in {time.locate(row)} too. {advice}"
            )

    def _series(self, row: int) -> str:
        return quote_value(read_key_texts(self.cells[self.columns.series], [row])[0])


def gathered(
    batch: Batch, columns: SeriesColumns, of_history: SeriesColumns | None, season: int
) -> tuple[OrderedRows, ForecastRows]:
    rows, history = _read(batch, columns, of_history)
    rows = rows if rows.is_in_order() else rows.in_order()
    rows.check()
    firsts, cells = rows.firsts, rows.cells
    series, cutoffs = rows.series[firsts], rows.cutoffs and rows.cutoffs.take(firsts)
    origins = cutoffs.instants if cutoffs else rows.times.instants[firsts] - 1
    last = np.full(len(history.bounds) - 1, NO_TIME)
    np.maximum.at(last, series, origins)
    history = history.until(last)
    ends, bounds = history.ends(series, origins), np.append(firsts, len(batch))
    steps = counted(Timeline(rows.times, bounds, series, cutoffs, history.times, history.bounds, ends))
    if len(steps.gaps):
        raise history.gap(steps.gaps)
    place = partial(locate_in_subset, cells[columns.series].locate, firsts)
    names = columns.series, columns.cutoff
    keys, cut = (name and Cells(name, cells[name].array.take(firsts), place) for name in names)
    lead, scales = steps.lead - steps.horizon[firsts] + 1, history.seasonal_changes(season, series, ends)
    pasts = Pasts(keys, cut or None, history.values, history.bounds[series], ends, lead, *scales)  # type: ignore[arg-type]
    return rows, ForecastRows(bounds_to_group_indexes(bounds), steps.horizon, rows.times.instants, pasts)


def _read(batch: Batch, columns: SeriesColumns, of_history: SeriesColumns | None) -> tuple[OrderedRows, History]:
    assert batch.group_bounds is not None
    cells, bounds = BatchCells(batch).cells, sizes_to_bounds(np.zeros(len(batch.group_bounds) - 1, np.int64))
    keys = written = targets = Cells("", pa.array([], pa.int64()), str)
    if of_history and batch.auxiliary is not None and batch.auxiliary.group_bounds is not None:
        past, bounds = BatchCells(batch.auxiliary).cells, batch.auxiliary.group_bounds
        keys, written, targets = (past[name] for name in (of_history.series, of_history.time, of_history.target))
    times, past_times, *cutoffs = read_times(
        [cells[columns.time], written, *(cells[name] for name in [columns.cutoff] if name)]
    )
    values = np.asarray(targets.to_numbers(), np.float64)
    if not np.isfinite(values.sum()):
        targets.require_finite(np.where(np.isnan(values), 0, values))
    rows = OrderedRows(batch, columns, bounds_to_group_indexes(batch.group_bounds), times, next(iter(cutoffs), None))
    return rows, History(values, past_times, bounds, keys, written)
