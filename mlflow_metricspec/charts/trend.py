"""How the metrics move from period to period."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.periods import Period, day_at, ordinal, period_name
from ..core.rows import Floats
from ..core.statistic import Statistic
from ..result.model import Chart, Result, Value
from .artifact import EVERY_TASK, Artifact, Setting
from .cells import table_of
from .style import BLUE, GUIDE, MUTED, RED, Axes, Figure, baseline_label, finish, group_digits, label, stacked
from .worst_first import by_slice, direction_of, leading, slice_label, undersized

_MOST_PANELS, _MOST_TICKS, _MOST_DOTS = 4, 6, 60
_HEIGHT, _GAP = 1.45, 0.65  # inches


class Trend(Artifact):
    """Each `period` slice as a line in time, with its intervals as a band."""

    name = "trend"
    tasks = EVERY_TASK
    by_default = True

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return []

    def chart(self, setting: Setting) -> Chart | None:
        return Chart(table={}) if any(setting.periods) else None  # the result itself holds the numbers

    def table(self, result: Result) -> dict[str, list[Any]]:
        return table_of([value for value in result.values if result.period_of(value.slice_name)])

    def draw(self, figure: Figure, result: Result) -> None:
        groups = by_slice(result)
        keys = [key for key in dict.fromkeys([*leading(result), *groups]) if result.period_of(key[0])]
        shown = keys[:_MOST_PANELS]
        panels, height = stacked(figure, [_HEIGHT] * len(shown), _GAP)
        for axes, (name, metric) in zip(panels, shown, strict=True):
            if period := result.period_of(name):
                _panel(axes, result, [one for one in groups[name, metric] if None not in one.slice.values()], period)
            direction = direction_of(result, metric)
            axes.set_title(f"{label(metric, 24)}, by {label(name, 16)} ({direction})", loc="right", size=9)
        band = f"The band joins each period's own {result.level * 100:g}% interval." if result.level else ""
        cut = f" These are the first {len(shown)} of {len(keys)} lines." * (len(shown) < len(keys))
        finish(figure, "Over time", (band + cut).strip(), height=max(height, 2.4), above=0.3, below=0.35)


def _panel(axes: Axes, result: Result, values: Sequence[Value], period: Period) -> None:
    if not values:
        axes.text(0.5, 0.5, "No row has a date.", color=MUTED, ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    steps, small = np.array([ordinal(slice_label(one), period) for one in values]), undersized(result)
    # The period after each stretch has no value, which breaks the line where the data has a gap.
    every = np.union1d(steps, steps + 1)

    def line(field: str, is_small: bool = False) -> Floats:
        heights = np.full(len(every), np.nan)
        kept = [getattr(one, field) if (one.slice_id in small) == is_small else None for one in values]
        heights[every.searchsorted(steps)] = np.array(kept, np.float64)
        return heights

    dots = 4 if len(values) <= _MOST_DOTS else 1.5
    axes.fill_between(every, line("low"), line("high"), color=BLUE, alpha=0.18, linewidth=0)
    axes.vlines(every, line("low"), line("high"), BLUE, alpha=0.3, linewidth=1)
    axes.plot(every, line("value"), "o-", color=BLUE, markersize=dots, linewidth=1.5)
    if np.isfinite(few := line("value", is_small=True)).any():
        axes.plot(every, few, "s", color=MUTED, markersize=dots, label="Too few rows")
    if result.baseline and np.isfinite(theirs := line("baseline")).any():
        name = baseline_label(result.baseline.name)
        axes.plot(every, theirs, "o--", color=RED, markersize=dots / 2, linewidth=1.2, label=name)
    if (overall := result.metrics[values[0].metric]) is not None:
        axes.axhline(overall, label="All rows", **GUIDE)
    first, last = int(steps[0]), int(steps[-1])
    ticks = range(first, last + 1, (last - first) // _MOST_TICKS + 1)
    axes.set_xticks(ticks, [period_name(day_at(tick, period), period) for tick in ticks])
    axes.set_xlim(first - 0.5 - (last - first) / 50, last + 0.5 + (last - first) / 25)
    axes.locator_params(axis="y", nbins=5)
    group_digits(axes.yaxis)
