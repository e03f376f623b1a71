"""The axis of periods that the pictures of a watch share. The period with index i lies at x = i."""

import math

from ...charts.style import Axes
from ...monitoring.records import Watch

_MAX_TICKS = 5


def set_time_axis(axes: Axes, watch: Watch) -> None:
    """Make the x axis span the watch's periods, and name a few of them. The last is always among those."""
    count = len(watch.periods)
    step = math.ceil(count / _MAX_TICKS)
    positions = range((count - 1) % step, count, step)
    axes.set_xlim(-0.5, count - 0.5)
    axes.set_xticks(positions, [watch.periods[position].period for position in positions])


def leave_room_for_last_tick(axes: Axes) -> None:
    """Narrow a finished figure's plot, so that the last period's name is not cut off at the right edge."""
    axes.figure.subplots_adjust(right=0.925)


def find_period(watch: Watch, name: str) -> int:
    """Return the position of the period with this name."""
    return [period.period for period in watch.periods].index(name)
