"""Tells which columns have clearly moved away from the reference, and in which periods.

Chance alone gives every column a PSI above 0, and among thousands of columns and periods some intervals miss 0 too. So
a column has *clearly moved* in a period only if both of these hold:

- The lower end of its PSI's interval is at least `MIN_PSI`.
- The PSI is beyond chance, with Bonferroni's correction for all columns and periods. Where nothing moved, the PSI of n
  rows against m is (1/n + 1/m) times a chi-square variable with one degree of freedom less than it has bins (Yurdakul
  and Naranjo).

This decides only what a report points at. The alarms have their own rule.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...monitoring.records import PeriodDrift, RaisedAlarm, Watch

MIN_PSI = 0.02
"""The smallest PSI that is worth a reader's attention. It is a fifth of the customary bound for a small change."""
_RECENT_PERIODS = 4


class Move(NamedTuple):
    """A column that has moved, in one period that shows the move."""

    column: str
    since: str
    """The period in which the move was first seen."""
    period: str
    drift: PeriodDrift
    """The column's drift in `period`."""
    is_recent: bool
    """Whether it moved in the latest periods, or since an active alarm began. If so, `period` is one of those."""


def find_clear_moves(watch: Watch) -> NDArray[np.bool_]:
    """Return whether each column (first axis) has clearly moved in each period (second axis)."""
    from scipy.special import chdtri

    is_clear = np.zeros((len(watch.columns), len(watch.periods)), bool)
    for column_index, (name, column) in enumerate(watch.columns.items()):
        for period_index, period in enumerate(watch.periods):
            drift = period.drift.get(name)
            if drift is None or drift.psi is None or drift.low is None or drift.low < MIN_PSI:
                continue
            filled_bins = sum(map(any, zip(column.shares, drift.shares, strict=True)))
            chi_square = chdtri(max(filled_bins - 1, 1), (1 - watch.level) / is_clear.size)
            highest_by_chance = (1 / period.rows + 1 / watch.reference_info.rows) * chi_square
            is_clear[column_index, period_index] = drift.psi > highest_by_chance
    return is_clear


def list_moves(watch: Watch) -> list[Move]:
    """Return a move for each column that has clearly moved or raised an alarm: recent ones first, the largest first."""
    has_moved = find_clear_moves(watch)
    names = list(watch.columns)
    for alarm in watch.alarms:
        if alarm.drift is not None:  # an alarm gathers evidence that no single period may hold
            has_moved[names.index(alarm.drift), get_span(watch, alarm)] = True

    first_recent = find_first_recent_period(watch)
    has_rows = np.array([period.rows > 0 for period in watch.periods])
    moves = []
    for name, column_has_moved in zip(names, has_moved & has_rows, strict=True):
        indexes = np.flatnonzero(column_has_moved).tolist()
        if not indexes:
            continue
        recent_indexes = [index for index in indexes if index >= first_recent]
        shown = _choose_period({index: watch.periods[index].drift[name] for index in recent_indexes or indexes})
        start = _find_start(column_has_moved[: shown + 1], has_rows[: shown + 1])
        period = watch.periods[shown]
        moves.append(Move(name, watch.periods[start].period, period.period, period.drift[name], bool(recent_indexes)))
    return sorted(moves, key=lambda move: (move.is_recent, _measure_size(move.drift)), reverse=True)


def _choose_period(drift_by_index: Mapping[int, PeriodDrift]) -> int:
    """Return the index of the latest of these periods whose PSI is not clearly under the largest."""
    largest = max(drift_by_index.values(), key=_measure_size)
    return max(
        index for index, drift in drift_by_index.items() if drift is largest or (drift.high or 0) >= (largest.low or 0)
    )


def _measure_size(drift: PeriodDrift) -> tuple[float, float]:
    # The interval's lower end comes first, since a period with few rows has a high PSI by chance.
    return drift.low or 0.0, drift.psi or 0.0


def _find_start(has_moved: NDArray[np.bool_], has_rows: NDArray[np.bool_]) -> int:
    """Return the index at which the stretch of moves that ends in the last of these periods began.

    A small move is not clear in every period, so a stretch may have gaps: one period that moved makes up for one
    that did not.
    """
    votes = np.where(has_moved, 1, -1) * has_rows
    votes_from_each_start = votes[::-1].cumsum()[::-1]
    starts = np.flatnonzero(has_moved)
    return int(starts[np.argmax(votes_from_each_start[starts])])


def find_first_recent_period(watch: Watch) -> int:
    """Return the index of the first recent period: where an active alarm began, but at least a few periods ago."""
    alarm_starts = [get_span(watch, alarm).start for alarm in watch.alarms if alarm.active]
    return int(min([*alarm_starts, max(len(watch.periods) - _RECENT_PERIODS, 0)]))


def get_span(watch: Watch, alarm: RaisedAlarm) -> slice:
    """Return the part of `watch.periods` that an alarm is about: from `since` up to, but without, its end."""
    names = [period.period for period in watch.periods]
    stop = len(names) if alarm.ended is None else names.index(alarm.ended)
    return slice(names.index(alarm.since), stop)
