"""The past of some series: checked, in order, and cut where each forecast begins."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...core.errors import DataError, quote_value
from ...core.rows import Array, Floats
from ...table.cells import Cells
from ...table.dates import Times
from ...table.row_groups import bounds_to_group_indexes, find_group_index, sizes_to_bounds
from ..decoder import read_key_texts

NO_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class History:
    values: Floats
    times: Times
    bounds: Array
    """Of each series."""
    keys: Cells
    written: Cells
    """The times, for messages."""
    rows: Array | None = None
    """Where each value is among those cells."""

    def until(self, last: Array) -> Self:
        """Each series' known values up to its `last` instant, in the order of their times."""
        kept = ~np.isnan(self.values) & (self.times.instants <= np.repeat(last, np.diff(self.bounds)))
        history = self if kept.all() else self._take(np.flatnonzero(kept), sizes_to_bounds(kept)[self.bounds])
        if not len(history._not_later()):
            return history
        history = history._take(
            np.lexsort((history.times.instants, bounds_to_group_indexes(history.bounds))), history.bounds
        )
        if len(repeats := history._not_later()):
            series, (time, first), (_, second) = history._described(int(repeats[0]))
            raise DataError(
                f"The history repeats the time {time} of the series {series}, in {first} and in {second}. "
                "Keep one row for each series and time."
            )
        return history

    def ends(self, series: Array, origins: Array) -> Array:
        """For each forecast, the first row of its series that lies after its origin."""
        low, high = self.bounds[series], self.bounds[series + 1]
        for _ in range(int((high - low).max(initial=0)).bit_length()):
            middle = (low + high) // 2
            is_known = (middle < high) & (self.times.instants.take(middle, mode="clip") <= origins)
            low, high = np.where(is_known, middle + 1, low), np.where(is_known, high, middle)
        return low

    def gap(self, rows: Array) -> DataError:
        """`rows` follow a longer stride than their series' step. The longest of the first series is named."""
        own = rows[find_group_index(self.bounds, rows) == (index := find_group_index(self.bounds, rows[0]))]
        row = int(own[np.argmax(self.times.instants[own] - self.times.instants[own - 1])])
        series, (before, _), (after, place) = self._described(row)
        if self._is_even(slice(*self.bounds[index : index + 2])):
            return DataError(
                f"The history of the series {series} has steps like that from {before} to {after} ({place}), and the "
                "times of its forecasts do not go on in such steps. Give both the same calendar."
            )
        are_dates = self.times.kind == "integers" and 190_001 <= self.times.instants[row] <= 29_991_231
        return DataError(
            f"The history of the series {series} has a gap between the times {before} and {after} ({place}), so its "
            "seasons do not line up. Fill in the missing targets or, if no step is missing, number the steps 1, 2, 3…"
            + " Integers are not read as dates, so write a date like 2026-01-31."
            * bool(are_dates)
        )

    def _is_even(self, rows: slice) -> bool:
        """Whether three or more times are equally far apart, but for the lengths of months."""
        strides = np.diff(self.times.instants[rows])
        return len(strides) > 1 and bool(
            strides.max() <= (1 if self.times.kind == "integers" else 31 / 28) * strides.min()
        )

    def seasonal_changes(self, season: int, series: Array, ends: Array) -> tuple[Floats, Floats]:
        """For each forecast, the mean absolute and the mean squared y[t] − y[t − season]; NaN if there is none."""
        changes = np.zeros(len(self.values) + 1)
        count = max(len(self.values) - season, 0)
        np.subtract(self.values[season:], self.values[:count], out=changes[:count])
        starts = self.bounds[series]
        stops = np.maximum(ends - season, starts)
        # The forecasts of a series add only what their own history adds to the one before.
        froms = np.where(np.append(False, series[1:] == series[:-1]), np.append(0, stops[:-1]), starts)
        edges = np.column_stack([froms, stops]).ravel()

        def mean(terms: Floats) -> Floats:
            sums = _running_within(np.where(stops > froms, np.add.reduceat(terms, edges)[::2], 0.0), series)
            return np.asarray(sums / np.where(stops > starts, stops - starts, np.nan))

        return mean(np.abs(changes, out=changes)), mean(np.square(changes, out=changes))

    def _take(self, index: Array, bounds: Array) -> Self:
        rows = index if self.rows is None else self.rows[index]
        return replace(self, values=self.values[index], times=self.times.take(index), bounds=bounds, rows=rows)

    def _not_later(self) -> Array:
        """The rows whose time is not after that of the row above in their series."""
        rows = np.flatnonzero(self.times.instants[1:] <= self.times.instants[:-1]) + 1
        return np.asarray(rows[self.bounds[find_group_index(self.bounds, rows)] != rows])

    def _described(self, row: int) -> tuple[str, tuple[str, str], tuple[str, str]]:
        """The series, and the time and the place of the row above and of this one."""
        rows = [row - 1, row] if self.rows is None else self.rows[row - 1 : row + 1].tolist()
        first, second = zip(
            map(quote_value, read_key_texts(self.written, rows)), map(self.written.locate, rows), strict=True
        )
        return quote_value(read_key_texts(self.keys, rows)[0]), first, second


def _running_within(terms: Floats, series: Array) -> Floats:
    """A running sum across series would lose a small one's digits beside a large one."""
    reach = 1
    while (same := series[reach:] == series[:-reach]).any():
        terms[reach:] += np.where(same, terms[:-reach], 0.0)
        reach *= 2
    return terms
