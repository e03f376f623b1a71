"""How a cross-validation's metrics vary from fold to fold."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from ..core.statistic import Statistic
from ..result.model import BaselineInfo, Chart, Result
from .artifact import EVERY_TASK, Overlay, Setting
from .style import (
    COLOURS,
    INK,
    Axes,
    Figure,
    finish,
    group_digits,
    labels,
    mark_undefined,
    name_rows,
    room_for,
    run_labels,
    stacked,
)
from .worst_first import direction_of, slice_label

_MOST_PANELS = 8
_ROW, _GAP = 0.34, 0.65  # inches


class Folds(Overlay):
    """A strip plot of each metric's value in each fold, with their mean and its interval."""

    name = "folds"
    tasks = EVERY_TASK
    by_default = True

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return []

    def chart(self, setting: Setting) -> Chart | None:
        return Chart(table={}) if setting.folded else None  # the result itself holds the numbers

    def table(self, result: Result) -> dict[str, list[Any]]:
        assert result.cross_validation is not None
        rows = [
            (value.metric, value.slice_name, slice_label(value), fold.repeat, fold.fold, number)
            for value, numbers in zip(result.values, result.cross_validation.values, strict=True)
            for fold, number in zip(result.cross_validation.folds, numbers, strict=True)
        ]
        names = ("metric", "slice_name", "slice", "repeat", "fold", "value")
        return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))

    def draw_over(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        values = [value for value in result.values if value.slice_name is None]
        runs = [result.by_fold(), *(one.folds for one in baselines)]
        names = run_labels(result, baselines)
        shown = values[:_MOST_PANELS]
        panels, height = stacked(figure, [_ROW * (len(runs) + 0.4)] * len(shown), _GAP)
        for axes, value, title in zip(panels, shown, labels([one.metric for one in shown]), strict=True):
            for y, (run, colour) in enumerate(zip(runs, cycle(COLOURS))):
                _strip(axes, y, run.get(value.metric, ()), colour)
            if value.low is not None and value.high is not None and result.level:
                axes.hlines(0, value.low, value.high, INK, lw=1.2, label=f"{result.level * 100:g}% interval")
            name_rows(axes, names)
            axes.locator_params(axis="x", nbins=5)
            group_digits(axes.xaxis)
            direction = direction_of(result, value.metric)
            axes.set_title(f"{title} ({direction})", loc="right", size=9)
        cut = f" These are the first {len(shown)} of {len(values)} metrics." * (len(shown) < len(values))
        subtitle = f"Each dot is one fold.{cut}"
        finish(figure, "Across the folds", subtitle, height=height, left=room_for(names) + 0.3, above=0.3, below=0.35)


def _strip(axes: Axes, y: int, by_fold: Sequence[float | None], colour: str) -> None:
    if not (defined := [value for value in by_fold if value is not None]):
        mark_undefined(axes, y)
        return
    # Each fold has its own height, so that equal values stay apart.
    axes.plot(defined, y + np.linspace(-0.25, 0.25, len(defined)), "o", color=colour, markersize=4.5, alpha=0.7)
    if len(defined) == len(by_fold):
        axes.plot([np.mean(defined)], [y], "|", color=INK, markersize=17, markeredgewidth=2, label="Mean")
