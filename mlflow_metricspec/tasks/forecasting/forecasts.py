"""Puts a batch of whole series in order, and gives each row its horizon and its history.

A *forecast* is all the rows of one series or, in a backtest, of one series and *cutoff*: the last time that the model
had seen. A row's *horizon* is the number of steps since the cutoff. Without one, a series' first row has horizon 1.

`gather_forecasts` does the work, and returns a `ForecastDetail` for the metrics. Its arrays have an element for each
row, and those of its `histories` have one for each forecast. Take a backtest of one series with two cutoffs, whose
history has the values [10, 12, 11, 15] at the times 1 to 4:

    cutoff  time  |  forecast  horizon          forecast  |  starts  ends  scale (for a season of 1)
    2       3     |  0         1                0         |  0       2     2
    2       4     |  0         2                1         |  0       3     1.5
    3       4     |  1         1

Forecast 0 has the history [10, 12], and forecast 1 has [10, 12, 11]. Both are ranges of one array of values.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import NormalDist
from typing import Self

import numpy as np
import pyarrow as pa

from ...core.errors import DataError, quote_value
from ...core.rows import Array, Floats
from ...statistics.distribution import find_run_starts
from ...table.batch import Batch, locate_in_subset
from ...table.cells import BatchCells, Cells
from ...table.dates import Times, read_times
from ...table.hashing import hash_integers, mix_in_place
from ...table.row_groups import bounds_to_group_indexes
from ..decoder import read_key_texts
from .history import History
from .timeline import Timeline, count_steps

_ID_SHIFT = np.uint64(5)  # leaves 59 bits, and so at most 18 digits, which is the longest id that is hashed as a number


@dataclass(frozen=True)
class SeriesColumns:
    """The names of the columns in one table, which is either the data or the history. Only the data has cutoffs."""

    series: str
    time: str
    target: str
    cutoff: str | None = None


# What the metrics read


@dataclass(frozen=True)
class ForecastHistories:
    """What each forecast of a batch knows of its series' past. All fields but `values` have an element per forecast."""

    series: Cells
    """The forecast's series as the table writes it, with the location of the forecast's first row."""
    cutoffs: Cells | None
    """The forecast's cutoff as the table writes it, in a backtest."""
    values: Floats
    """The past targets of all series, series by series and in the order of their times."""
    starts: Array
    """The index in `values` at which the forecast's history starts."""
    ends: Array
    """The index in `values` just after the last value that precedes the forecast."""
    steps_to_horizon_1: Array
    """The steps from that value to horizon 1. It is 1 unless the history ends early, and meaningless without one."""
    scale: Floats
    """The mean of |y[t] − y[t − season]| over the forecast's history, or NaN if that is too short."""
    squared_scale: Floats
    """The mean of (y[t] − y[t − season])² over the forecast's history, or NaN if that is too short."""

    @cached_property
    def lengths(self) -> Array:
        """The number of values in each forecast's history."""
        return np.asarray(self.ends - self.starts)


@dataclass(frozen=True)
class ForecastDetail:
    """What is known of each row beside its target and its prediction. The metrics find it in `Rows.detail`.

    The rows of one forecast lie together, in the order of their times.
    """

    forecast: Array
    """For each row, the index of its forecast in `histories`."""
    horizon: Array
    """For each row, how many steps ahead it lies, counted from 1."""
    instants: Array
    """For each row, its time as an integer."""
    histories: ForecastHistories
    quantiles: Mapping[float, Floats] = field(default_factory=dict)
    """For each level, from the lowest up, the predicted quantile of each row."""

    def take(self, index: Array) -> Self:
        """Return the rows at these indexes. `histories` stays whole, and so may have forecasts without any row."""
        return replace(
            self,
            forecast=self.forecast[index],
            horizon=self.horizon[index],
            instants=self.instants[index],
            quantiles={level: values[index] for level, values in self.quantiles.items()},
        )

    @cached_property
    def first_rows(self) -> Array:
        """The first row of each forecast that has any."""
        return find_run_starts(self.forecast)

    @cached_property
    def row_counts(self) -> Array:
        """The number of rows of each forecast that has any."""
        return np.diff(self.first_rows, append=len(self.forecast))

    def predict_seasonal_naive(self, season: int, levels: list[float]) -> tuple[Floats, dict[float, Floats]]:
        """Return the seasonal naive forecast of each row, and its quantiles at these levels.

        The forecast is the last known value at the same point of the season. The quantiles are those of a seasonal
        random walk with normal steps: forecast + z(level) √(n × squared scale), if that value lies n seasons back.

        Raises:
            DataError: If a forecast's history is shorter than a season or, with quantiles, no longer than one.
        """
        histories = self.histories
        min_length = season + 1 if levels else season
        is_too_short = histories.lengths[self.forecast] < min_length
        if is_too_short.any():
            [series_name] = read_key_texts(histories.series, [self.forecast[is_too_short.argmax()]])
            raise DataError(
                f"The baseline `naive` needs {min_length:,} or more values of history before each forecast, "
                f"and the series {quote_value(series_name)} has fewer."
            )

        steps_past_history = self.horizon + histories.steps_to_horizon_1[self.forecast] - 1
        full_seasons, index_in_season = np.divmod(steps_past_history - 1, season)
        last_season_starts = histories.ends[self.forecast] - season
        prediction = histories.values[last_season_starts + index_in_season]
        standard_deviation = np.sqrt(histories.squared_scale[self.forecast] * (full_seasons + 1))
        return prediction, {level: prediction + NormalDist().inv_cdf(level) * standard_deviation for level in levels}


# Gathering it from a batch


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

    @cached_property
    def cells(self) -> dict[str, Cells]:
        """The batch's columns by name."""
        return BatchCells(self.batch).cells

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
                    f"for the series {self._quote_series(row)}, which is not after its cutoff. "
                    "A forecast is of a time that its model had not seen.",
                )

        is_repeated_below = ~self.starts_forecast[1:] & (instants[1:] == instants[:-1])
        if is_repeated_below.any():
            row = int(is_repeated_below.argmax())
            advice = "If these are backtests, name `columns.cutoff`." if self.cutoffs is None else "Keep one of them."
            raise time_cells.make_error(
                row + 1,
                f"but the series {self._quote_series(row)} has that time in {time_cells.locate(row)} too. {advice}",
            )

    def take_first_cells(self, column: str) -> Cells:
        """Return a column's cell in the first row of each forecast."""
        locate = partial(locate_in_subset, self.cells[self.columns.series].locate, self.first_rows)
        return Cells(column, self.cells[column].array.take(self.first_rows), locate)

    def compute_row_ids(self) -> pa.Array:
        """Return an integer id for each row: a hash of its series, cutoff and time, however those are spelled."""
        forecast_hashes = mix_in_place(self.take_first_cells(self.columns.series).hash_ids())
        if self.cutoffs is not None:
            forecast_hashes = mix_in_place(forecast_hashes + hash_integers(self.cutoffs.instants[self.first_rows]))
        row_counts = np.diff(self.first_rows, append=len(self.series))
        row_hashes = mix_in_place(np.repeat(forecast_hashes, row_counts) + hash_integers(self.times.instants))
        return pa.array((row_hashes >> _ID_SHIFT).view(np.int64))

    def _is_sorted(self) -> bool:
        follows_row_above = self.starts_forecast[1:] | (self.times.instants[1:] > self.times.instants[:-1])
        if self.cutoffs is not None:
            starts_series = self.series[1:] != self.series[:-1]
            follows_row_above &= starts_series | (self.cutoffs.instants[1:] >= self.cutoffs.instants[:-1])
        return bool(follows_row_above.all())

    def _quote_series(self, row: int) -> str:
        [series_name] = read_key_texts(self.cells[self.columns.series], [row])
        return quote_value(series_name)


def gather_forecasts(
    batch: Batch, columns: SeriesColumns, history_columns: SeriesColumns | None, season: int
) -> tuple[ForecastBatch, ForecastDetail]:
    """Sort a batch by series, cutoff and time. Return it, and the horizon and the history of each of its rows.

    Args:
        batch: The rows of some whole series. Its `auxiliary` has their rows in the history, if there is one.
        columns: The columns of the batch.
        history_columns: The columns of the history, or None if there is none.
        season: The number of steps in a season.

    Raises:
        DataError: If a time is invalid, repeated or not after its cutoff, or if a history has a gap.
    """
    forecasts, history = _read_forecasts_and_history(batch, columns, history_columns)
    forecasts = forecasts.sort()
    forecasts.check_times()

    # These have an element for each forecast. Its origin is the latest instant that its history may include.
    first_rows = forecasts.first_rows
    series = forecasts.series[first_rows]
    cutoffs = None if forecasts.cutoffs is None else forecasts.cutoffs.take(first_rows)
    origins = forecasts.times.instants[first_rows] - 1 if cutoffs is None else cutoffs.instants
    history = history.trim_and_sort(series, origins)
    history_ends = history.find_ends(series, origins)

    forecast_bounds = np.append(first_rows, len(batch))
    timeline = Timeline(
        times=forecasts.times,
        forecast_bounds=forecast_bounds,
        series=series,
        cutoffs=cutoffs,
        history_times=history.times,
        history_bounds=history.bounds,
        history_ends=history_ends,
    )
    steps = count_steps(timeline)
    if len(steps.rows_after_gaps):
        raise history.make_gap_error(steps.rows_after_gaps)

    scale, squared_scale = history.compute_scales(season, series, history_ends)
    histories = ForecastHistories(
        series=forecasts.take_first_cells(columns.series),
        cutoffs=forecasts.take_first_cells(columns.cutoff) if columns.cutoff else None,
        values=history.values,
        starts=history.bounds[series],
        ends=history_ends,
        steps_to_horizon_1=steps.steps_to_first_row - steps.horizon[first_rows] + 1,
        scale=scale,
        squared_scale=squared_scale,
    )
    forecast_of_row = bounds_to_group_indexes(forecast_bounds)
    return forecasts, ForecastDetail(forecast_of_row, steps.horizon, forecasts.times.instants, histories)


def _read_forecasts_and_history(
    batch: Batch, columns: SeriesColumns, history_columns: SeriesColumns | None
) -> tuple[ForecastBatch, History]:
    """Read the times of both tables, and the history's targets. Without a history, each series gets an empty one."""
    assert batch.group_bounds is not None
    if history_columns and batch.auxiliary is not None and batch.auxiliary.group_bounds is not None:
        history_cells = BatchCells(batch.auxiliary).cells
        past_series = history_cells[history_columns.series]
        past_times = history_cells[history_columns.time]
        past_targets = history_cells[history_columns.target]
        history_bounds = batch.auxiliary.group_bounds
    else:
        past_series = past_times = past_targets = Cells("", pa.array([], pa.int64()), str)
        history_bounds = np.zeros(len(batch.group_bounds), np.int64)

    # All columns of times are read in one call, since together they settle whether 03/04 is in March or in April.
    cells = BatchCells(batch).cells
    if columns.cutoff:
        times, history_times, cutoffs = read_times([cells[columns.time], past_times, cells[columns.cutoff]])
    else:
        times, history_times = read_times([cells[columns.time], past_times])
        cutoffs = None

    values = np.asarray(past_targets.to_numbers(), np.float64)
    if not np.isfinite(values.sum()):  # a past target may be missing, but not infinite
        past_targets.require_finite(np.where(np.isnan(values), 0, values))

    forecasts = ForecastBatch(batch, columns, bounds_to_group_indexes(batch.group_bounds), times, cutoffs)
    return forecasts, History(values, history_times, history_bounds, series_cells=past_series, time_cells=past_times)
