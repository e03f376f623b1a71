"""Whether probabilities mean what they say."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from ....charts.artifact import Setting
from ....charts.style import GUIDE_LINE, UNIT_LIMITS, Figure, finish_figure, set_axis_labels
from ....charts.tables import to_cells, to_weight_cells
from ....core.rows import Floats
from ....core.statistic import Statistic
from ....result.model import Result
from ....result.records import BaselineInfo, Chart
from ....statistics.thresholds import ScoreSplit, SortedScores
from .per_class import CurveChart, Curves, Merit, StoredCurve, curve, per_class, stacked


class Calibration(CurveChart):
    """The share of positives against the mean probability, in bins of probability."""

    name = "calibration"
    bins: int = Field(10, ge=2, le=1000, description="the number of bins")
    strategy: Literal["uniform", "quantile"] = Field("uniform", description="bins of equal width or weight")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [SortedScores()]

    def chart(self, setting: Setting, splits: list[ScoreSplit]) -> Chart | None:
        if "probability" not in setting.outputs:
            return None
        tables, curves = {}, []
        for label, split in per_class(setting, splits):
            lows = np.arange(self.bins) / self.bins
            if self.strategy == "quantile":
                lows = np.unique(split.find_quantiles(lows)).astype(np.float64)
            positives, negatives = split_into(split, lows)
            weight = positives + negatives
            predicted, observed = split.sum_scores_by_bin(lows) / weight, positives / weight
            tables[label] = {
                "from": to_cells(lows),
                "to": [*to_cells(lows[1:]), 1.0],
                "weight": to_weight_cells(weight),
                "mean_score": to_cells(predicted),
                "positive_share": to_cells(observed),
            }
            filled = weight > 0
            shares = to_cells((weight[filled] / weight.sum()).round(5))
            curves.append(curve(label, predicted[filled], observed[filled], shares=shares))
        return Chart(table=stacked(setting, tables), details={"curves": curves})

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        axes, curves = figure.add_subplot(), Curves(self.name, result, baselines, Merit(_closeness, "largest error"))
        curves.plot(axes, marker="o", markersize=2.5)
        for one, colour in curves.coloured:
            sizes = (600 if curves.binary else 200) * np.array(one["shares"])
            axes.scatter(one["x"], one["y"], sizes, colour, alpha=0.55, linewidths=0, zorder=3, clip_on=False)
        axes.plot([0, 1], [0, 1], label="Perfectly calibrated", **GUIDE_LINE)
        # Rare events would otherwise huddle in one corner.
        reach = min(1.0, 1.15 * max(max(*one["x"], *one["y"]) for one in curves.with_baselines)) or 1.0
        limits = (UNIT_LIMITS[0] * reach, UNIT_LIMITS[1] * reach)
        axes.set(xlim=limits, ylim=limits)
        set_axis_labels(axes, "Mean predicted probability", "Share of positives")
        finish_figure(figure, "Calibration", f"{curves.subject} A circle's area is its bin's share of the rows.")


def split_into(split: ScoreSplit, lows: Floats) -> tuple[Floats, Floats]:
    """The weight of the positives and of the negatives from each edge up to the next, and above the last."""
    edges = np.append(lows, np.inf)
    positives, negatives = split.positives.sum_weight_at_least(edges), split.negatives.sum_weight_at_least(edges)
    return positives[:-1] - positives[1:], negatives[:-1] - negatives[1:]


def _closeness(one: StoredCurve) -> float:
    return -float(np.abs(np.subtract(one["x"], one["y"])) @ one["shares"])
