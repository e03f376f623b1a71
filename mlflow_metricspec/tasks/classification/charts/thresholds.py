"""What moving the threshold would do."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from pydantic import Field

from ....charts.style import (
    BLUE,
    GREEN,
    INK,
    ORANGE,
    PINK,
    POINT,
    RED,
    SKY,
    UNIT,
    Axes,
    Figure,
    finish,
    group_digits,
    label,
)
from ....core.artifact import Artifact, Setting
from ....core.metric import Metric
from ....core.result import Chart, Result
from ....core.statistic import Statistic
from ..label_metrics import F1, Cost, Precision, Recall
from .curves import Roc
from .grid import GridOption, ThresholdGrid
from .sweep import Sweep


class Thresholds(Artifact):
    """Precision, recall, Fα and cost at each threshold of a grid, with the operating and the best one."""

    name = "thresholds"
    tasks = ("binary",)
    by_default = True
    thresholds: GridOption | None = Field(None, description="as for `roc`, whose grid is the default")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return self._sweep(setting).statistics()

    def chart(self, setting: Setting, *views: Any) -> Chart:
        f_scores, costs = (
            [name for name, metric in setting.metrics.items() if isinstance(metric, kind)] for kind in (F1, Cost)
        )
        always: dict[str, Metric] = {"precision": Precision(), "recall": Recall()}
        swept = self._sweep(setting).chart(views, always if f_scores else {**always, "f1": F1()})
        columns = swept.details["columns"]
        swept.details["f_scores"] = [columns[name] for name in f_scores if name in columns] if f_scores else ["f1"]
        swept.details["costs"] = [columns[name] for name in costs if name in columns]
        return swept

    def draw(self, figure: Figure, result: Result) -> None:
        chart = result.charts[self.name]
        table, costs = chart.table, chart.details["costs"]
        heights = [3, 2] if costs else [1]
        layout = {"height_ratios": heights, "hspace": 0.1}
        panels = figure.subplots(len(heights), sharex=True, squeeze=False, gridspec_kw=layout)[:, 0]
        dot = "o" if len(table["threshold"]) < 15 else ""
        for name, colour, line in (("precision", BLUE, "-"), ("recall", ORANGE, "-.")):
            panels[0].plot(table["threshold"], table[name], dot + line, color=colour, linewidth=1.4, label=name)
        for name, colour in zip(chart.details["f_scores"], cycle([GREEN, PINK, SKY])):
            _plot_with_best(panels[0], table, name, colour, np.nanargmax)
        for name, colour in zip(costs, cycle([RED, SKY, PINK])):
            _plot_with_best(panels[1], table, name, colour, np.nanargmin)
            panels[1].set_ylabel("Cost per row")
            group_digits(panels[1].yaxis)
        for axes in panels if result.threshold is not None else ():
            operating = f"Operating threshold {result.threshold}"
            axes.axvline(result.threshold, color=INK, linewidth=1.2, linestyle="--", label=operating)
        panels[0].set_ylim(UNIT)
        panels[0].set_ylabel("Value")
        panels[-1].set_xlabel("Threshold: positive when the score reaches it")
        subtitle = "A star marks the best threshold. It was picked on this data, so expect less on new data."
        finish(figure, "Across the thresholds", subtitle, height=3.8 if costs else 3.3, left=1.05 if costs else 0.8)

    def _sweep(self, setting: Setting) -> Sweep:
        roc = setting.artifacts.get("roc")
        option = self.thresholds or (roc.thresholds if isinstance(roc, Roc) else None)
        return Sweep(setting.metrics, ThresholdGrid(option, setting.threshold))


def _plot_with_best(axes: Axes, table: dict[str, list[Any]], name: str, colour: str, pick: Any) -> None:
    thresholds, values = table["threshold"], np.array(table[name], float)
    if np.isnan(values).all():
        return
    best = pick(values)
    axes.plot(thresholds, values, color=colour, label=f"{label(name, 16)}, best at {thresholds[best]:.6g}")
    axes.plot([thresholds[best]], [values[best]], marker="*", markersize=15, color=colour, **POINT)
