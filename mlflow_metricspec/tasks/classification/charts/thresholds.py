"""The chart `thresholds`, which shows what moving a binary classifier's threshold would do.

This file draws the picture, and `sweep.py` computes the stored table. The upper panel has precision, recall and the
F-scores. If the spec has costs, they get a lower panel. A star marks the best threshold of each F-score and cost, and a
dashed line the *operating* threshold, at which the model was evaluated. A row that is predicted positive is *flagged*.
"""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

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
    make_metric_label,
)
from ....charts.tables import ChartTable
from ....charts.wording import describe_definition, format_all_digits
from ....core.statistic import Statistic
from ....result.model import Result
from ....result.records import Chart
from .curves import Roc
from .sweep import ABOVE_ALL_PROBABILITIES, ThresholdSweep
from .threshold_grid import GridOption, format_threshold

_F_SCORE_COLOURS = (GREEN, PINK, SKY)
_COST_COLOURS = (RED, SKY, PINK)
_MAX_DOTS = 200
_MIN_STEPS_FOR_CROWDING = 5  # a curve with fewer steps does not show where the scores crowd
_AXIS_PADDING = 1.2  # the factor by which a log or logit axis extends past what it has to show


class Thresholds(Artifact):
    """Precision, recall, Fα and cost at each threshold, with marks at the operating threshold and at the best ones."""

    name = "thresholds"
    tasks = ("binary",)
    by_default = True
    labels_are_optional = True
    thresholds: GridOption | None = Field(
        None,
        description="a grid, as for `roc`; by default the grid that `roc` states, or else one that fits the scores",
    )

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return self._make_sweep(setting).list_statistics()

    def chart(self, setting: Setting, *views: Any) -> Chart:
        return self._make_sweep(setting).make_chart(views)

    def draw(self, figure: Figure, result: Result) -> None:
        sweep = _StoredSweep.from_chart(result.charts[self.name])
        height_ratios = [3, 2] if sweep.costs else [1]
        layout = {"height_ratios": height_ratios, "hspace": 0.1}
        panels = figure.subplots(len(height_ratios), sharex=True, squeeze=False, gridspec_kw=layout)[:, 0]
        top_panel, bottom_panel = panels[0], panels[-1]  # the same, if there are no costs

        stars = _plot_metrics(top_panel, bottom_panel, sweep)
        top_panel.set_ylim(UNIT_LIMITS)
        top_panel.set_ylabel("Value")
        if sweep.costs:
            bottom_panel.set_ylabel("Cost per row")
            add_thousands_separators(bottom_panel.yaxis)
        if result.threshold is not None:
            label = f"Operating threshold {format_threshold(result.threshold)}"
            for axes in panels:
                axes.axvline(result.threshold, color=INK, linewidth=1.2, linestyle="--", label=label)

        if not sweep.flags_low_scores:
            marked_thresholds = [*(star.threshold for star in stars), result.threshold or 0]
            _stretch_axis_if_crowded(bottom_panel, sweep.lines, marked_thresholds)
        scale = bottom_panel.get_xscale()
        for star in stars:
            # A log or logit axis has no 0, so a star that lies there moves to the edge.
            x = star.threshold if scale == "linear" else np.clip(star.threshold, *star.axes.get_xlim())
            star.axes.plot([x], [star.value], marker="*", markersize=15, color=star.colour, **POINT_MARKER)

        axis_name = "Threshold" if scale == "linear" else f"Threshold, on a {scale} scale"
        comparison = "is at or below" if sweep.flags_low_scores else "reaches"
        bottom_panel.set_xlabel(f"{axis_name}: positive when the score {comparison} it")
        definitions = _define_starred_metrics(result, result.charts[self.name], sweep)
        finish_figure(
            figure,
            "Across the thresholds",
            f"{_explain_stars(sweep)} It was picked on this data, so expect less on new data.{definitions}",
            height=3.8 if sweep.costs else 3.3,
            left=1.05 if sweep.costs else 0.8,
        )

    def _make_sweep(self, setting: Setting) -> ThresholdSweep:
        stated_grid = self.thresholds
        roc = setting.artifacts.get("roc")
        if stated_grid is None and isinstance(roc, Roc):
            stated_grid = roc.thresholds
        return ThresholdSweep(setting.metrics, stated_grid, setting.threshold, setting.score_sign)


class _StoredSweep(NamedTuple):
    """What the picture needs of the chart that `ThresholdSweep.make_chart` stored."""

    table: ChartTable
    lines: ChartTable
    """The table that the lines are drawn through. It is finer than `table` if the spec states a grid."""
    f_scores: list[str]
    """The names of the columns that hold F-scores."""
    costs: list[str]
    flags_low_scores: bool
    """Whether a score at or below the threshold is positive, as under `score_kind: negative`."""
    has_best_thresholds: bool
    """Whether `table` holds the best of all thresholds, and not just those of a grid."""

    @classmethod
    def from_chart(cls, chart: Chart) -> "_StoredSweep":
        return cls(
            table=chart.table,
            lines=chart.details.get("lines", chart.table),
            f_scores=chart.details["f_scores"],
            costs=chart.details["costs"],
            flags_low_scores="flags_low_scores" in chart.details,
            has_best_thresholds="has_the_best" in chart.details,
        )

    @property
    def has_dots(self) -> bool:
        """Whether the thresholds of a grid are drawn as dots on the lines."""
        return not self.has_best_thresholds and len(self.table["threshold"]) <= _MAX_DOTS


class _Star(NamedTuple):
    """The mark at a metric's best threshold. It is drawn last, once the scale of the x axis is settled."""

    axes: Axes
    threshold: float
    value: float
    colour: str


def _plot_metrics(top_panel: Axes, bottom_panel: Axes, sweep: _StoredSweep) -> list[_Star]:
    """Draw a line for precision, recall and each F-score and cost. Return the stars of the F-scores and costs."""
    _plot_line(top_panel, sweep, "precision", BLUE, label="precision", width=1.3)
    _plot_line(top_panel, sweep, "recall", ORANGE, label="recall", width=1.3)

    starred_columns = [*sweep.f_scores, *sweep.costs]
    short_names = dict(zip(starred_columns, make_labels(starred_columns, 20), strict=True))
    colours = dict(zip(sweep.f_scores, cycle(_F_SCORE_COLOURS))) | dict(zip(sweep.costs, cycle(_COST_COLOURS)))
    stars = []
    for column in starred_columns:
        axes = bottom_panel if column in sweep.costs else top_panel
        label = short_names[column]
        best_row = _find_best_row(sweep, column)
        if best_row is not None:
            star = _Star(axes, sweep.table["threshold"][best_row], sweep.table[column][best_row], colours[column])
            stars.append(star)
            label = f"{short_names[column]}, best at {format_all_digits(star.threshold)}"
        _plot_line(axes, sweep, column, colours[column], label=label, width=1.8)
    return stars


def _plot_line(axes: Axes, sweep: _StoredSweep, column: str, colour: str, label: str, width: float) -> None:
    # Between two scores, every threshold flags the same rows, so the line is a staircase.
    drawstyle = "steps-post" if sweep.flags_low_scores else "steps-pre"
    values = np.array(sweep.lines[column], float)
    axes.plot(sweep.lines["threshold"], values, color=colour, label=label, drawstyle=drawstyle, linewidth=width)
    if sweep.has_dots:
        axes.plot(sweep.table["threshold"], np.array(sweep.table[column], float), "o", color=colour, markersize=3)


def _find_best_row(sweep: _StoredSweep, column: str) -> int | None:
    """Return the table's row with the lowest cost or the highest F-score, or None if the metric is never defined."""
    values = np.array(sweep.table[column], float)
    if np.isnan(values).all():
        return None
    best_value = np.nanmin(values) if column in sweep.costs else np.nanmax(values)
    best_rows = np.flatnonzero(values == best_value)
    # Of equally good thresholds, take the one that flags the fewest rows, as threshold tuning does.
    return int(best_rows[0] if sweep.flags_low_scores else best_rows[-1])


def _define_starred_metrics(result: Result, chart: Chart, sweep: _StoredSweep) -> str:
    """Return a sentence for the subtitle on what defines the F-scores and costs, or "" if their names say it all."""
    starred_keys = [key for key, column in chart.details["columns"].items() if column in sweep.f_scores + sweep.costs]
    labels = [make_metric_label(result, key) for key in starred_keys if describe_definition(result, key)]
    return f" Starred: {'; '.join(labels)}." if labels else ""


def _explain_stars(sweep: _StoredSweep) -> str:
    if sweep.has_best_thresholds:
        return "A star marks the best threshold."
    if sweep.has_dots:
        return "A star marks the best of the grid's thresholds, which are the dots."
    return "A star marks the best of the grid's thresholds."


def _stretch_axis_if_crowded(axes: Axes, lines: ChartTable, marked_thresholds: list[float]) -> None:
    """Make the x axis logarithmic if the scores crowd near 0, or logit if they crowd near 1.

    They crowd if 80% of them lie in that twentieth of the axis. The new limits include the `marked_thresholds` as far
    as the scale can show them.
    """
    all_thresholds = np.array(lines["threshold"])
    lowest_threshold, highest_threshold = all_thresholds[0], all_thresholds[-1]
    is_above_zero = all_thresholds > 0
    thresholds = all_thresholds[is_above_zero]
    flagged_weight = np.add(lines["tp"], lines["fp"])[is_above_zero]
    if lowest_threshold < 0 or len(np.unique(flagged_weight)) < _MIN_STEPS_FOR_CROWDING:
        return

    def find_highest_threshold_flagging(share: float) -> float:
        return float(thresholds[flagged_weight >= share * flagged_weight[0]][-1])

    # The scores themselves are not stored, so their percentiles are read off the table.
    percentile_20 = find_highest_threshold_flagging(0.8)
    percentile_80 = find_highest_threshold_flagging(0.2)
    percentile_99 = find_highest_threshold_flagging(0.01)
    crowd_near_zero = percentile_80 < highest_threshold / 20
    crowd_near_one = 0 < 1 - percentile_20 < (1 - lowest_threshold) / 20

    shown = [x for x in (thresholds[0], percentile_99, *marked_thresholds, highest_threshold) if x > 0]
    if crowd_near_zero:
        axes.set_xscale("log")
        axes.set_xlim(min(shown) / _AXIS_PADDING, max(shown) * _AXIS_PADDING)
        axes.minorticks_off()
    elif crowd_near_one and highest_threshold <= ABOVE_ALL_PROBABILITIES:
        highest_below_one = max(x for x in (percentile_20, *shown) if x < 1)
        axes.set_xscale("logit")
        axes.set_xlim(min(shown) / _AXIS_PADDING, 1 - (1 - highest_below_one) / _AXIS_PADDING)
        axes.locator_params(axis="x", nbins=6)
        axes.xaxis.set_major_formatter(lambda tick, _: format_threshold(tick))
        axes.minorticks_off()
