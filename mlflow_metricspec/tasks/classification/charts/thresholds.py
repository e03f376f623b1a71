"""What moving the threshold would do."""

from collections.abc import Sequence
from itertools import cycle, repeat
from typing import Any

import numpy as np
from pydantic import Field

from ....charts.artifact import Artifact, Setting
from ....charts.style import (
    BLUE,
    GREEN,
    INK,
    ORANGE,
    PINK,
    POINT_MARKER,
    RED,
    SKY,
    UNIT_LIMITS,
    Axes,
    Figure,
    add_thousands_separators,
    finish_figure,
    make_labels,
)
from ....charts.tables import ChartTable
from ....charts.wording import format_all_digits
from ....core.statistic import Statistic
from ....result.model import Result
from ....result.records import Chart
from .curves import Roc
from .grid import GridOption
from .sweep import Sweep

_MOST_DOTS = 200
_FEWEST_STEPS = 5  # with fewer, the scores do not show where they crowd


class Thresholds(Artifact):
    """Precision, recall, Fα and cost across the thresholds, with the operating and the best one."""

    name = "thresholds"
    tasks = ("binary",)
    by_default = True
    labels_are_optional = True
    thresholds: GridOption | None = Field(
        None, description="as for `roc`; by default its grid if it states one, or else they follow the scores"
    )

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return self._sweep(setting).statistics()

    def chart(self, setting: Setting, *views: Any) -> Chart:
        return self._sweep(setting).chart(views)

    def draw(self, figure: Figure, result: Result) -> None:
        chart = result.charts[self.name]
        table, costs, lines = chart.table, chart.details["costs"], chart.details.get("lines", chart.table)
        flags_low = "flags_low_scores" in chart.details
        heights = [3, 2] if costs else [1]
        layout = {"height_ratios": heights, "hspace": 0.1}
        panels = figure.subplots(len(heights), sharex=True, squeeze=False, gridspec_kw=layout)[:, 0]
        dotted = "has_the_best" not in chart.details and len(table["threshold"]) <= _MOST_DOTS
        starred = [*chart.details["f_scores"], *costs]
        names, stars = dict(zip(starred, make_labels(starred, 20), strict=True)), []
        for axes, name, colour in (
            (panels[0], "precision", BLUE),
            (panels[0], "recall", ORANGE),
            *zip(repeat(panels[0]), chart.details["f_scores"], cycle([GREEN, PINK, SKY])),
            *zip(repeat(panels[-1]), costs, cycle([RED, SKY, PINK])),
        ):
            values, text = np.array(table[name], float), name
            if name in names and not np.isnan(values).all():
                equals = np.flatnonzero(values == (np.nanmin if name in costs else np.nanmax)(values))
                best = equals[0 if flags_low else -1]  # which flags the fewest rows, as tuning picks it
                stars.append((axes, table["threshold"][best], values[best], colour))
                text = f"{names[name]}, best at {format_all_digits(table['threshold'][best])}"
            # A threshold flags the same rows as the next score that it reaches.
            look = {"drawstyle": "steps-post" if flags_low else "steps-pre", "linewidth": 1.8 if name in names else 1.3}
            axes.plot(lines["threshold"], np.array(lines[name], float), color=colour, label=text, **look)
            if dotted:
                axes.plot(table["threshold"], values, "o", color=colour, markersize=3)
        if costs:
            panels[1].set_ylabel("Cost per row")
            add_thousands_separators(panels[1].yaxis)
        for axes in panels if result.threshold is not None else ():
            operating = f"Operating threshold {result.threshold}"
            axes.axvline(result.threshold, color=INK, linewidth=1.2, linestyle="--", label=operating)
        panels[0].set_ylim(UNIT_LIMITS)
        panels[0].set_ylabel("Value")
        marked = [*(at for _, at, *_ in stars), result.threshold or 0]
        scale = "" if flags_low else _spread_out(panels[-1], lines, marked)
        for axes, at, value, colour in stars:  # a stretched axis has no 0
            x = np.clip(at, *axes.get_xlim()) if scale else at
            axes.plot([x], [value], marker="*", markersize=15, color=colour, **POINT_MARKER)
        panels[-1].set_xlabel(
            f"Threshold{scale}: positive when the score {'is at or below' if flags_low else 'reaches'} it"
        )
        which = f"of the grid's thresholds{', which are the dots' * dotted}"
        which = "threshold" if chart.details.get("has_the_best") else which
        subtitle = f"A star marks the best {which}. It was picked on this data, so expect less on new data."
        finish_figure(
            figure, "Across the thresholds", subtitle, height=3.8 if costs else 3.3, left=1.05 if costs else 0.8
        )

    def _sweep(self, setting: Setting) -> Sweep:
        roc = setting.artifacts.get("roc")
        option = self.thresholds or (roc.thresholds if isinstance(roc, Roc) else None)
        return Sweep(setting.metrics, option, setting.threshold, setting.score_sign)


def _spread_out(axes: Axes, lines: ChartTable, marked: list[float]) -> str:
    """Stretch the axis where the scores crowd near 0 or 1, and say how."""
    every = np.array(lines["threshold"])
    thresholds, flagged = every[every > 0], np.add(lines["tp"], lines["fp"])[every > 0]
    if every[0] < 0 or len(np.unique(flagged)) < _FEWEST_STEPS:
        return ""
    lower, upper, high = (thresholds[flagged >= share * flagged[0]][-1] for share in (0.8, 0.2, 0.01))
    shown = [one for one in (thresholds[0], high, *marked, thresholds[-1]) if one > 0]
    if upper < thresholds[-1] / 20:
        axes.set_xscale("log")
        axes.set_xlim(min(shown) / 1.2, max(shown) * 1.2)
    elif 0 < 1 - lower < (1 - every[0]) / 20 and every[-1] <= 1.01:
        axes.set_xscale("logit")
        axes.set_xlim(min(shown) / 1.2, 1 - (1 - max(one for one in (lower, *shown) if one < 1)) / 1.2)
        axes.locator_params(axis="x", nbins=6)
        axes.xaxis.set_major_formatter("{x:.12g}")
    else:
        return ""
    axes.minorticks_off()
    return f", on a {axes.get_xscale()} scale"
