"""Counts the steps between a series' times, in the calendar that fits them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.rows import Array
from ...table.dates import MICROSECONDS_PER_DAY, Times
from ...table.row_groups import find_group_index

Calendar = Callable[[Times], Array]
"""Gives each time a whole number."""

_UNFIT = np.inf
_GAP = 2.0**40  # a gap in a history outweighs any steps that forecasts pass over


@dataclass(frozen=True)
class Timeline:
    """The times of some series. They rise within each forecast and each history."""

    times: Times
    forecasts: Array
    """The bounds of each forecast's rows."""
    series: Array
    """Of each forecast."""
    cutoffs: Times | None
    past: Times
    pasts: Array
    """The bounds of each series' history."""
    ends: Array
    """Where each forecast's history ends."""


class Counted(NamedTuple):
    horizon: Array
    """For each row."""
    lead: Array
    """For each forecast, the steps from the end of its history to its first row."""
    gaps: Array
    """The rows of the histories that follow a gap."""


class _CalendarFit(NamedTuple):
    counted: Counted
    skipped: Array
    """By series, how many steps have no row."""


def counted(line: Timeline) -> Counted:
    """Each series takes the calendar in which it skips the fewest steps."""
    best = _fit(line, _instants)
    for calendar in () if line.times.kind == "integers" else (_months, _days, _working_days, _clock):
        if not best.skipped.any():
            break
        other = _fit(line, calendar)
        is_better = other.skipped < best.skipped
        of_forecast, (ours, theirs) = is_better[line.series], (best.counted, other.counted)
        gaps = [
            one.gaps[is_better[find_group_index(line.pasts, one.gaps)] == side]
            for side, one in enumerate((ours, theirs))
        ]
        horizon = np.where(np.repeat(of_forecast, np.diff(line.forecasts)), theirs.horizon, ours.horizon)
        merged = Counted(horizon, np.where(of_forecast, theirs.lead, ours.lead), np.sort(np.concatenate(gaps)))
        best = _CalendarFit(merged, np.minimum(best.skipped, other.skipped))
    return best.counted


def _fit(line: Timeline, calendar: Calendar) -> _CalendarFit:
    ticks, past, count = calendar(line.times), calendar(line.past), len(line.pasts) - 1
    firsts, has_past = ticks[line.forecasts[:-1]], line.ends > line.pasts[line.series]
    lead = np.where(has_past, firsts - np.append(past, 0)[line.ends - 1], 0) if len(past) else np.zeros_like(firsts)
    wait = np.zeros_like(firsts) if line.cutoffs is None else firsts - calendar(line.cutoffs)
    past_steps, steps = _Strides.of(past, line.pasts), _Strides.of(ticks, line.forecasts)
    step = np.zeros(count, np.int64)
    np.gcd.at(step, past_steps.owner, past_steps.size)
    # Where no history sets the step, integers count by 1. A cutoff may lie between two steps, so it counts
    # only there too.
    np.gcd.at(step, line.series, np.where(step[line.series] > 0, 0, 1 if line.times.kind == "integers" else wait))
    np.gcd.at(step, line.series[steps.owner], steps.size)
    np.gcd.at(step, line.series, lead)
    own = np.maximum(step, 1)[line.series]
    start, sizes = np.maximum(-(-wait // own), 1), np.diff(line.forecasts)
    horizon = (ticks - np.repeat(firsts, sizes)) // np.repeat(own, sizes) + np.repeat(start, sizes)
    gaps = past_steps.row[past_steps.size > step[past_steps.owner]]
    skipped = np.bincount(line.series, horizon[line.forecasts[1:] - 1] - sizes + np.maximum(lead // own - 1, 0), count)
    skipped = skipped + _GAP * np.bincount(find_group_index(line.pasts, gaps), minlength=count)
    # Two times on one tick, or a time on none, rule a calendar out.
    skipped[past_steps.owner[past_steps.size <= 0]] = _UNFIT
    skipped[line.series[steps.owner[steps.size <= 0]]] = _UNFIT
    skipped[line.series[has_past & (lead <= 0)]] = _UNFIT
    if calendar is _working_days:
        skipped[find_group_index(line.pasts, np.flatnonzero(_weekday(line.past) > 4))] = _UNFIT
        skipped[line.series[find_group_index(line.forecasts, np.flatnonzero(_weekday(line.times) > 4))]] = _UNFIT
    return _CalendarFit(Counted(horizon, lead // own, gaps), skipped)


class _Strides(NamedTuple):
    """The differences between neighbours within each stretch, without those that repeat the one before."""

    row: Array
    owner: Array
    size: Array

    @classmethod
    def of(cls, ticks: Array, bounds: Array) -> "_Strides":
        sizes = np.empty(len(ticks) + 1, np.int64)
        np.subtract(ticks[1:], ticks[:-1], out=sizes[1:-1])
        sizes[bounds] = start = np.iinfo(np.int64).min
        rows = np.flatnonzero(sizes[1:] != sizes[:-1]) + 1
        rows = rows[sizes[rows] != start]
        return cls(rows, find_group_index(bounds, rows), sizes[rows])


def _instants(times: Times) -> Array:
    return times.instants


def _clock(times: Times) -> Array:
    """Where the clocks change, six hours on them may be five."""
    return times.local_times


def _days(times: Times) -> Array:
    return np.asarray(times.local_times // MICROSECONDS_PER_DAY)


def _months(times: Times) -> Array:
    return np.asarray(_days(times).astype("datetime64[D]").astype("datetime64[M]"), np.int64)


def _weekday(times: Times) -> Array:
    return np.asarray((_days(times) + 3) % 7)


def _working_days(times: Times) -> Array:
    return np.asarray((_days(times) + 3) // 7 * 5 + np.minimum(_weekday(times), 4))
