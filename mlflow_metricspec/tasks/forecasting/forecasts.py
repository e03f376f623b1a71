"""Puts a batch of whole series in order, and gives each row its horizon and its history.

A *forecast* is all the rows of one series or, in a backtest, of one series and *cutoff*: the last time that the model
had seen. A row's *horizon* is the number of steps since the cutoff. Without one, a series' first row has horizon 1.

`gather_forecasts` does the work, and returns a `ForecastDetail` for the metrics.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from ...core.rows import Array
from ...table.batch import Batch
from ...table.cells import BatchCells, Cells
from ...table.dates import Times, read_times
from ...table.hashing import Hashes, hash_integers, mix_in_place
from ...table.row_groups import bounds_to_group_indexes, find_group_index
from .cutoffs import CutoffKind, infer_cutoff_kind, read_cutoffs
from .detail import ForecastDetail, ForecastHistories
from .history import History
from .series import SeriesCells, hashes_to_ids
from .timeline import StepCounts, Timeline, count_steps


@dataclass(frozen=True)
class SeriesColumns:
    """The names of the columns in one table, which is either the data or the history. Only the data has cutoffs."""

    series: tuple[str, ...]
    """The columns that together name a series. There are none if the table holds a single series."""
    time: str
    target: str
    cutoff: str | None = None
    cutoff_kind: CutoffKind | None = None
    """What the column `cutoff` holds, or None to infer that."""


@dataclass(frozen=True)
class ForecastBatch:
    """A batch of whole series, with its times read. Each array has an element for each row.

    The rows of a series lie together. `sort` also orders them by cutoff and time, which the other methods rely on.
    """

    batch: Batch
    columns: SeriesColumns
    series: Array
    """The index of each row's series in the batch."""
    times: Times
    cutoffs: Times | None
    has_windows: bool = False
    """Whether the table numbers the windows. Each of the `cutoffs` is then the instant before a window's first time."""
    row_order: Array | None = None
    """The index that each row had before `sort`, if that moved any."""

    @cached_property
    def cells(self) -> dict[str, Cells]:
        """The batch's columns by name."""
        return BatchCells(self.batch).cells

    @cached_property
    def series_cells(self) -> SeriesCells:
        """Each row's series, as the table writes it."""
        return SeriesCells.from_batch(self.batch, self.columns.series)

    @cached_property
    def starts_forecast(self) -> Array:
        """A mask of the rows whose series or cutoff differs from that of the row above."""
        differs = np.append(True, self.series[1:] != self.series[:-1])
        if self.cutoffs is not None:
            differs[1:] |= self.cutoffs.instants[1:] != self.cutoffs.instants[:-1]
        return differs

    @cached_property
    def first_rows(self) -> Array:
        """The first row of each forecast."""
        return np.flatnonzero(self.starts_forecast)

    def sort(self) -> Self:
        """Return the rows in the order of series, cutoff and time."""
        if self._is_sorted():
            return self
        cutoff_keys = [] if self.cutoffs is None else [self.cutoffs.instants]
        order = np.lexsort((self.times.instants, *cutoff_keys, self.series))  # the last key decides first
        # Rows move only within their series, so `series` stays as it is.
        return replace(
            self,
            batch=self.batch.take(order),
            row_order=order,
            times=self.times.take(order),
            cutoffs=None if self.cutoffs is None else self.cutoffs.take(order),
        )

    def check_times(self) -> None:
        """Raise DataError if a time is not after its cutoff, or if a forecast has a time twice."""
        time_cells = self.cells[self.columns.time]
        instants = self.times.instants
        if self.cutoffs is not None:
            was_seen = instants <= self.cutoffs.instants
            if was_seen.any():
                row = int(was_seen.argmax())
                raise time_cells.make_error(
                    row,
                    f"for {self.series_cells.describe(row)}, which is not after its cutoff. A forecast is of a time "
                    "that its model had not seen. If the cutoffs number the windows, state `cutoff_kind: window`.",
                )

        is_repeated_below = ~self.starts_forecast[1:] & (instants[1:] == instants[:-1])
        if is_repeated_below.any():
            row = int(is_repeated_below.argmax())
            advice = "If these are backtests, name `columns.cutoff`." if self.cutoffs is None else "Keep one of them."
            raise time_cells.make_error(
                row + 1,
                f"but {self.series_cells.describe(row)} has that time in {time_cells.locate(row)} too. {advice} "
                "If they are two series, name every column that tells them apart as `columns.series`.",
            ).with_repeated_key(*self.columns.series, self.columns.cutoff, self.columns.time)

    def compute_series_ids(self) -> pa.Array:
        """Return a column that identifies each row's series: the table's own column, if one is enough."""
        if len(self.columns.series) == 1:
            return self.batch.columns[self.columns.series[0]]
        return hashes_to_ids(np.repeat(self._series_hashes, self._row_counts))

    @cached_property
    def row_ids(self) -> pa.Array:
        """An integer id for each row: a hash of its series, cutoff and time, however those are spelled."""
        forecast_hashes = self._series_hashes
        if self.cutoffs is not None:
            forecast_hashes = mix_in_place(forecast_hashes + hash_integers(self.cutoffs.instants[self.first_rows]))
        row_hashes = np.repeat(forecast_hashes, self._row_counts) + hash_integers(self.times.instants)
        return hashes_to_ids(mix_in_place(row_hashes))

    @cached_property
    def _row_counts(self) -> Array:
        """The number of rows of each forecast."""
        return np.diff(self.first_rows, append=len(self.series))

    @cached_property
    def _series_hashes(self) -> Hashes:
        """A well-mixed hash of each forecast's series."""
        return mix_in_place(self.series_cells.take(self.first_rows).hash_ids())

    def _is_sorted(self) -> bool:
        follows_row_above = self.starts_forecast[1:] | (self.times.instants[1:] > self.times.instants[:-1])
        if self.cutoffs is not None:
            starts_series = self.series[1:] != self.series[:-1]
            follows_row_above &= starts_series | (self.cutoffs.instants[1:] >= self.cutoffs.instants[:-1])
        return bool(follows_row_above.all())


def gather_forecasts(
    batch: Batch, columns: SeriesColumns, history_columns: SeriesColumns | None, season: int, from_first_sale: bool
) -> tuple[ForecastBatch, ForecastDetail]:
    """Sort a batch by series, cutoff and time. Return it, and the horizon and the history of each of its rows.

    Args:
        batch: The rows of some whole series. Its `auxiliary` has their rows in the history, if there is one.
        columns: The columns of the batch.
        history_columns: The columns of the history, or None if there is none.
        season: The number of steps in a season.
        from_first_sale: Whether a scale leaves out the zeros with which a history begins.

    Raises:
        DataError: If a time is invalid, repeated or not after its cutoff, or if a history has a gap.
    """
    forecasts, history = _read_forecasts_and_history(batch, columns, history_columns)
    forecasts = forecasts.sort()
    forecasts.check_times()

    history, timeline, steps = _align_history(forecasts, history, season)
    first_rows = forecasts.first_rows
    series = timeline.series
    scale, squared_scale = history.compute_scales(season, series, timeline.history_ends)
    naive_variance = squared_scale
    if from_first_sale:
        scale, squared_scale = history.blank_leading_zeros().compute_scales(season, series, timeline.history_ends)

    series_cells = forecasts.series_cells.take(first_rows)
    cutoff_cells = None
    if columns.cutoff:
        cutoff_cells = Cells(columns.cutoff, forecasts.batch.columns[columns.cutoff].take(first_rows), str)
    histories = ForecastHistories(
        series=series_cells,
        cutoffs=cutoff_cells,
        has_windows=forecasts.has_windows,
        values=history.values,
        starts=history.bounds[series],
        ends=timeline.history_ends,
        steps_to_horizon_1=steps.steps_to_first_row - steps.horizon[first_rows] + 1,
        step_lengths=steps.step_lengths,
        scale=scale,
        squared_scale=squared_scale,
        naive_variance=naive_variance,
    )
    forecast_of_row = bounds_to_group_indexes(timeline.forecast_bounds)
    return forecasts, ForecastDetail(forecast_of_row, steps.horizon, forecasts.times.instants, histories)


def _align_history(
    forecasts: ForecastBatch, whole_history: History, season: int
) -> tuple[History, Timeline, StepCounts]:
    """Return the history that the forecasts may use, with one row for each step, and the times and steps of both.

    A row without a target is a step, unless its series is evenly spaced without such rows, as working days are without
    their empty weekends. Raises DataError if that leaves the season unclear, or if the history has a gap.
    """
    # These have an element for each forecast. Its origin is the latest instant that its history may include.
    first_rows = forecasts.first_rows
    series = forecasts.series[first_rows]
    cutoffs = None if forecasts.cutoffs is None else forecasts.cutoffs.take(first_rows)
    origins = forecasts.times.instants[first_rows] - 1 if cutoffs is None else cutoffs.instants

    def align(keeps_empty_rows: Array) -> tuple[History, Timeline, StepCounts]:
        history = whole_history.trim_and_sort(series, origins, keeps_empty_rows)
        timeline = Timeline(
            times=forecasts.times,
            forecast_bounds=np.append(first_rows, len(forecasts.batch)),
            series=series,
            cutoffs=None if forecasts.has_windows else cutoffs,
            history_times=history.times,
            history_bounds=history.bounds,
            history_ends=history.find_ends(series, origins),
        )
        return history, timeline, count_steps(timeline)

    has_gap = np.zeros(len(whole_history.bounds) - 1, bool)  # for each series
    history, timeline, steps = align(keeps_empty_rows=has_gap)
    empty_rows = whole_history.find_inner_empty_rows(series, origins)
    if len(empty_rows):
        has_gap[find_group_index(history.bounds, steps.rows_after_gaps)] = True
        is_needless = ~has_gap[find_group_index(whole_history.bounds, empty_rows)]
        if season > 1 and is_needless.any():
            raise whole_history.make_unclear_season_error(int(empty_rows[is_needless.argmax()]))
        history, timeline, steps = align(keeps_empty_rows=has_gap)
    if len(steps.rows_after_gaps):
        raise history.make_gap_error(steps.rows_after_gaps)
    return history, timeline, steps


def _read_forecasts_and_history(
    batch: Batch, columns: SeriesColumns, history_columns: SeriesColumns | None
) -> tuple[ForecastBatch, History]:
    """Read the times of both tables, and the history's targets. Without a history, each series gets an empty one."""
    assert batch.group_bounds is not None
    if history_columns and batch.auxiliary is not None and batch.auxiliary.group_bounds is not None:
        history_cells = BatchCells(batch.auxiliary).cells
        past_series = SeriesCells.from_batch(batch.auxiliary, history_columns.series)
        past_times = history_cells[history_columns.time]
        past_targets = history_cells[history_columns.target]
        history_bounds = batch.auxiliary.group_bounds
    else:
        past_series = SeriesCells([], 0, str)
        past_times = past_targets = Cells("", pa.array([], pa.int64()), str)
        history_bounds = np.zeros(len(batch.group_bounds), np.int64)

    cells = BatchCells(batch).cells
    time_cells = cells[columns.time]
    series = bounds_to_group_indexes(batch.group_bounds)
    if columns.cutoff:
        cutoff_cells = cells[columns.cutoff]
        kind = columns.cutoff_kind or infer_cutoff_kind(cutoff_cells, time_cells, series)
        times, history_times, cutoffs = read_cutoffs(cutoff_cells, kind, time_cells, past_times, series)
        forecasts = ForecastBatch(batch, columns, series, times, cutoffs, has_windows=kind == "window")
    else:
        times, history_times = read_times([time_cells, past_times])
        forecasts = ForecastBatch(batch, columns, series, times, cutoffs=None)

    values = np.asarray(past_targets.to_numbers(), np.float64)
    if not np.isfinite(values.sum()):  # a past target may be missing, but not infinite
        past_targets.require_finite(np.where(np.isnan(values), 0, values))
    return forecasts, History(values, history_times, history_bounds, series_cells=past_series, time_cells=past_times)
