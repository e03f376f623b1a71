"""How far the scores keep the classes apart."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from ....charts.artifact import Artifact, Setting
from ....charts.style import (
    BLUE,
    FIGURE_WIDTH,
    INK,
    ORANGE,
    Figure,
    estimate_label_width,
    finish_figure,
    make_labels,
    set_axis_labels,
    set_row_labels,
)
from ....charts.tables import ChartTable, to_cells, to_weight_cells
from ....core.statistic import Statistic
from ....result.model import Result
from ....result.records import Chart
from ....statistics.thresholds import ScoreSplit, SortedScores
from .calibration import split_into
from .grid import signed
from .per_class import per_class, stacked

_LEVELS = {"p5": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
_MOST_CLASSES = 40


class ScoreDistribution(Artifact):
    """A histogram of each class's scores; in a multiclass task, their quantiles."""

    name = "score_distribution"
    tasks = ("binary", "multiclass")
    by_default = True
    bins: int = Field(40, ge=2, le=1000, description="the number of bins of a binary task's histogram")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [SortedScores()]

    def chart(self, setting: Setting, splits: list[ScoreSplit]) -> Chart | None:
        return self._histogram(setting, splits[0]) if setting.task == "binary" else _quantiles(setting, splits)

    def draw(self, figure: Figure, result: Result) -> None:
        if result.spec.task == "binary":
            _draw_histogram(figure, result.charts[self.name], result.threshold)
        else:
            _draw_quantiles(figure, result.charts[self.name])

    def _histogram(self, setting: Setting, split: ScoreSplit) -> Chart:
        low, high = split.score_range
        if "probability" in setting.outputs:
            # A round upper end, which for rare events is far below 1.
            low, high = 0.0, next(end for end in (0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0) if end >= high)
        elif low == high:
            low, high = low - max(abs(low) / 2, 1), high + max(abs(high) / 2, 1)
        steps = np.arange(self.bins + 1) / self.bins
        edges = (high * steps).round(12) if low == 0 and 1e-3 <= high <= 1 else low * (1 - steps) + high * steps
        bulk_low, bulk_high = split.find_quantiles(np.array([0.01, 0.9]))
        # The scores of a rare event would share one or two even bins.
        logarithmic = bool("probability" in setting.outputs and 0 < bulk_low < bulk_high < high / 20)
        if logarithmic:
            edges = np.append(0, np.geomspace(10 ** np.floor(np.log10(bulk_low)), high, self.bins))
        positives, negatives = split_into(split, edges[:-1])
        if setting.score_sign < 0:
            edges, positives, negatives = signed(edges, -1)[::-1], positives[::-1], negatives[::-1]
        table = {"from": to_cells(edges[:-1]), "to": to_cells(edges[1:])}
        table |= {"negatives": to_weight_cells(negatives), "positives": to_weight_cells(positives)}
        return Chart(table=table, details={"classes": list(setting.classes), "logarithmic": logarithmic})


def _quantiles(setting: Setting, splits: list[ScoreSplit]) -> Chart:
    levels = np.array([*_LEVELS.values()])
    tables: dict[str, ChartTable] = {}
    for name, split in per_class(setting, splits):
        sides = {"this class": split.positives, "other classes": split.negatives}
        found = {rows: side.find_quantiles(levels).tolist() for rows, side in sides.items() if len(side)}
        tables[name] = {"rows": list(found), "weight": [sides[rows].total for rows in found]}
        tables[name] |= dict(zip(_LEVELS, map(list, zip(*found.values(), strict=True)), strict=True))
    return Chart(table=stacked(setting, tables))


def _draw_histogram(figure: Figure, chart: Chart, threshold: float | None) -> None:
    axes, table = figure.add_subplot(), chart.table
    edges = [*table["from"], table["to"][-1]]
    if logarithmic := chart.details.get("logarithmic"):
        edges[0] = edges[1] * (edges[1] / edges[2])
        axes.set_xscale("log")
        axes.minorticks_off()
    names = make_labels(chart.details["classes"], 22)
    for side, name, colour in zip(("negatives", "positives"), names, (ORANGE, BLUE), strict=True):
        if total := sum(table[side]):
            shares = np.array(table[side]) / total
            axes.stairs(shares, edges, fill=True, color=colour, alpha=0.4, label=f"Actual: {name}")
            axes.stairs(shares, edges, color=colour, linewidth=1.3)
    if threshold is not None:
        axes.axvline(threshold, color=INK, linewidth=1.2, linestyle="--", label=f"Threshold {threshold}")
    axes.yaxis.set_major_formatter(lambda share, _: f"{share * 100:g}%")
    set_axis_labels(
        axes,
        "Score, on a log scale; the first bin starts at 0" if logarithmic else "Score",
        "Share of the class's rows",
    )
    finish_figure(figure, "Score distribution", "Each class sums to 100%. The less they overlap, the better.")


def _draw_quantiles(figure: Figure, chart: Chart) -> None:
    axes = figure.add_subplot()
    rows = [dict(zip(chart.table, row, strict=True)) for row in zip(*chart.table.values(), strict=True)]
    own = {row["class"]: row["median"] for row in rows if row["rows"] == "this class"}
    weakest = set(sorted(own, key=own.__getitem__)[:_MOST_CLASSES])
    places = {name: at for at, name in enumerate(name for name in own if name in weakest)}
    for side, colour, shift in (("this class", BLUE, -0.17), ("other classes", ORANGE, 0.17)):
        shown = [row for row in rows if row["rows"] == side and row["class"] in places]
        y = [places[row["class"]] + shift for row in shown]
        p5, p25, median, p75, p95 = ([row[level] for row in shown] for level in _LEVELS)
        axes.hlines(y, p5, p95, colour, linewidth=1)
        axes.hlines(y, p25, p75, colour, linewidth=5, label=f"Rows of {side}")
        axes.plot(median, y, "o", color="white", markeredgecolor=colour, markersize=5)
    names = make_labels(list(places), 40)
    set_row_labels(axes, names)
    axes.set_xlabel("Score for the class")
    some = f" The {len(places)} classes with the lowest median." if len(places) < len(own) else ""
    subtitle = f"The median, the middle half and the middle 90% of the scores.{some}"
    finish_figure(
        figure,
        "Score distribution",
        subtitle,
        height=max(3.3, 0.25 * len(names)),
        left=estimate_label_width(names) + 0.35,
        figure_width=max(FIGURE_WIDTH, estimate_label_width(names) + 4),
    )
