"""The chart `calibration`: a reliability diagram, which shows whether predicted probabilities match what happened.

The rows are put into bins by their probability. In a calibrated model, each bin's share of positives equals its mean
probability, so the curve follows the diagonal.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from ....charts.artifact import Setting
from ....charts.style import GUIDE_LINE, UNIT_LIMITS, Figure, finish_figure, set_axis_labels
from ....charts.tables import choose_size_heading, to_cells, to_weight_cells
from ....core.rows import Floats
from ....core.statistic import Statistic
from ....result.model import Result
from ....result.records import BaselineInfo, Chart
from ....statistics.thresholds import ScoreSplit, SortedScores
from .per_class import (
    CurveChart,
    CurvePlotter,
    StoredCurve,
    WeakestBy,
    make_stored_curve,
    pair_with_labels,
    stack_class_tables,
)


class Calibration(CurveChart):
    """The share of positives against the mean predicted probability, for each bin of the probabilities."""

    name = "calibration"
    bins: int = Field(10, ge=2, le=1000, description="the number of bins")
    strategy: Literal["uniform", "quantile"] = Field(
        "uniform", description="whether the bins are equally wide, or hold equal shares of the rows"
    )

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [SortedScores()]

    def chart(self, setting: Setting, splits: list[ScoreSplit]) -> Chart | None:
        """Store a row for each bin, and a curve through the bins that hold rows, with their `shares` of all rows."""
        if "probability" not in setting.outputs:
            return None
        tables = {}
        curves = []
        for label, split in pair_with_labels(setting, splits):
            lower_edges = self._choose_lower_edges(split)
            positives, negatives = sum_weights_by_bin(split, lower_edges)
            weight = positives + negatives
            mean_score = split.sum_scores_by_bin(lower_edges) / weight
            positive_share = positives / weight
            tables[label] = {
                "from": to_cells(lower_edges),
                "to": [*to_cells(lower_edges[1:]), 1.0],
                "weight": to_weight_cells(weight),
                "mean_score": to_cells(mean_score),
                "positive_share": to_cells(positive_share),
            }
            has_rows = weight > 0
            bin_shares = to_cells((weight[has_rows] / weight.sum()).round(5))
            curves.append(make_stored_curve(label, mean_score[has_rows], positive_share[has_rows], shares=bin_shares))
        return Chart(table=stack_class_tables(setting, tables), details={"curves": curves})

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        axes = figure.add_subplot()
        weakest_by = WeakestBy(lambda curve: -_compute_calibration_error(curve), "largest error")
        plotter = CurvePlotter(self.name, result, baselines, weakest_by)
        plotter.plot(axes, marker="o", markersize=2.5)
        total_circle_area = 600 if plotter.is_binary else 200  # in square points
        for curve, colour in plotter.coloured_curves:
            circle_areas = total_circle_area * np.array(curve["shares"])
            axes.scatter(
                curve["x"], curve["y"], circle_areas, colour, alpha=0.55, linewidths=0, zorder=3, clip_on=False
            )
        axes.plot([0, 1], [0, 1], label="Perfectly calibrated", **GUIDE_LINE)

        # The axes end a little past the largest value, since a rare event's curve would otherwise sit in one corner.
        largest_value = max(max(*curve["x"], *curve["y"]) for curve in plotter.curves + plotter.baseline_curves)
        axis_end = min(1.0, 1.15 * largest_value) or 1.0
        limits = (UNIT_LIMITS[0] * axis_end, UNIT_LIMITS[1] * axis_end)
        axes.set(xlim=limits, ylim=limits)
        set_axis_labels(axes, "Mean predicted probability", "Share of positives")
        subtitle = f"{plotter.subtitle} A circle's area is its bin's share of the {choose_size_heading(result)}."
        finish_figure(figure, "Calibration", subtitle)

    def _choose_lower_edges(self, split: ScoreSplit) -> Floats:
        equal_steps = np.arange(self.bins) / self.bins
        if self.strategy == "uniform":
            return equal_steps
        return np.unique(split.find_quantiles(equal_steps)).astype(np.float64)


def sum_weights_by_bin(split: ScoreSplit, lower_edges: Floats) -> tuple[Floats, Floats]:
    """Return the weight of the positives and that of the negatives in each bin of scores.

    A bin runs from its lower edge up to the next bin's, and the last bin has no upper end.
    """
    edges = np.append(lower_edges, np.inf)
    positives_above = split.positives.sum_weight_at_least(edges)
    negatives_above = split.negatives.sum_weight_at_least(edges)
    return positives_above[:-1] - positives_above[1:], negatives_above[:-1] - negatives_above[1:]


def _compute_calibration_error(curve: StoredCurve) -> float:
    """Return the expected calibration error: Σ share of the rows × |mean probability − share of positives|."""
    return float(np.abs(np.subtract(curve["x"], curve["y"])) @ curve["shares"])
