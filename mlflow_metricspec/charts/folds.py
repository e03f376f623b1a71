"""The `folds` chart, which shows how a cross-validation's metrics vary from fold to fold."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from ..core.rows import Floats
from ..core.statistic import Statistic
from ..result.model import Result
from ..result.records import BaselineInfo, Chart
from .artifact import EVERY_TASK, OverlayArtifact, Setting
from .slice_order import find_worst_fold, format_slice_label
from .style import (
    COLOURS,
    INK,
    RING_MARKER,
    Axes,
    Figure,
    add_thousands_separators,
    estimate_label_width,
    finish_figure,
    make_label,
    make_metric_label,
    make_run_labels,
    mark_undefined,
    set_panel_title,
    set_row_labels,
    stack_panels,
)
from .tables import ChartTable
from .wording import describe_direction_in_result

_MAX_PANELS = 8
_ROW_HEIGHT = 0.34  # inches
_PANEL_GAP = 0.65  # inches


class Folds(OverlayArtifact):
    """A strip plot of each metric's value in each fold, with their mean and its interval."""

    name = "folds"
    tasks = EVERY_TASK
    by_default = True

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return []

    def chart(self, setting: Setting) -> Chart | None:
        # The stored table is empty, because the result itself holds the values of the folds.
        return Chart(table={}) if setting.has_folds else None

    def table(self, result: Result) -> ChartTable:
        cross_validation = result.cross_validation
        assert cross_validation is not None
        table: ChartTable = {name: [] for name in ("metric", "slice_name", "slice", "repeat", "fold", "value")}
        for value, fold_values in zip(result.values, cross_validation.values, strict=True):
            for fold, fold_value in zip(cross_validation.folds, fold_values, strict=True):
                table["metric"].append(value.metric)
                table["slice_name"].append(value.slice_name)
                table["slice"].append(format_slice_label(value))
                table["repeat"].append(fold.repeat)
                table["fold"].append(fold.fold)
                table["value"].append(fold_value)
        return table

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        """Draw a panel for each metric. Its first row is the evaluated model, and each baseline has another."""
        overall_values = [value for value in result.values if value.slice_name is None]
        failing_metrics = {gate.metric for gate in result.gates if gate.verdict == "fail"}
        shown = sorted(overall_values, key=lambda value: value.metric not in failing_metrics)[:_MAX_PANELS]
        # For each model, a mapping from each metric to its value in each fold.
        models = [result.by_fold(), *(baseline.folds for baseline in baselines)]
        row_labels = make_run_labels(result, baselines)

        panel_height = _ROW_HEIGHT * (len(models) + 0.4)
        panels, height = stack_panels(figure, [panel_height] * len(shown), _PANEL_GAP)
        for axes, value in zip(panels, shown, strict=True):
            for y, (fold_values_by_metric, colour) in enumerate(zip(models, cycle(COLOURS))):
                _draw_strip(axes, y, fold_values_by_metric.get(value.metric, ()), colour)
            if value.low is not None and value.high is not None and result.level:
                axes.hlines(0, value.low, value.high, INK, lw=1.2, label=f"{result.level * 100:g}% interval")
            set_row_labels(axes, row_labels)
            axes.locator_params(axis="x", nbins=5)
            add_thousands_separators(axes.xaxis)
            title = f"{make_metric_label(result, value.metric)}: {describe_direction_in_result(result, value.metric)}"
            worst_fold = _mark_worst_fold(axes, result, value.metric)
            set_panel_title(axes, f"{title}; worst in {make_label(worst_fold, 36)}" if worst_fold else title)

        subtitle = "Each dot is one fold."
        if len(shown) < len(overall_values):
            subtitle += f" These are the first {len(shown)} of {len(overall_values)} metrics."
        left = estimate_label_width(row_labels) + 0.3
        finish_figure(figure, "Across the folds", subtitle, height=height, left=left, above=0.3, below=0.35)


def _spread_dots(count: int) -> Floats:
    """Return each fold's height within its row. Each has its own, so that equal values stay apart."""
    return np.linspace(-0.25, 0.25, count)


def _mark_worst_fold(axes: Axes, result: Result, metric: str) -> str | None:
    """Put a ring around the evaluated model's worst fold, and return that fold's name, or None if none is worst."""
    assert result.cross_validation is not None
    fold_values = result.by_fold()[metric]
    worst = find_worst_fold(result.metric_info[metric], fold_values)
    if worst is None:
        return None
    x = np.array([fold_values[worst]], float)
    axes.plot(x, [_spread_dots(len(fold_values))[worst]], label="Worst fold", **RING_MARKER)
    return result.cross_validation.folds[worst].name


def _draw_strip(axes: Axes, y: int, fold_values: Sequence[float | None], colour: str) -> None:
    """Draw a dot for each fold in row `y`, and a bar at their mean if the metric is defined in all of them."""
    defined = [value for value in fold_values if value is not None]
    if not defined:
        mark_undefined(axes, y)
        return
    dot_heights = y + _spread_dots(len(fold_values))
    axes.plot(np.array(fold_values, float), dot_heights, "o", color=colour, markersize=4.5, alpha=0.7)
    if len(defined) == len(fold_values):
        axes.plot([np.mean(defined)], [y], "|", color=INK, markersize=17, markeredgewidth=2, label="Mean")
