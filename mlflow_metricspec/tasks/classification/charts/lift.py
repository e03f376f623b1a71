"""What is gained by taking the highest scores first."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from ....charts.artifact import Setting
from ....charts.style import GUIDE_LINE, UNIT_LIMITS, Figure, finish_figure, set_axis_labels
from ....charts.tables import to_cells
from ....core.rows import Floats
from ....core.statistic import Statistic
from ....result.model import Result
from ....result.records import BaselineInfo, Chart
from ....statistics.thresholds import ScoreSplit, SortedScores
from .per_class import CurveChart, Curves, Merit, area, curve, per_class, stacked

_FEW_SCORES = 4096  # so few that visiting them all is quicker than searching for the cuts


class LiftAndGain(CurveChart):
    """Gain and lift among the rows with the highest scores. Tied scores at a cut count pro rata."""

    name = "lift"
    steps: int = Field(50, ge=2, le=1000, description="into how many equal shares the rows are cut")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [SortedScores()]

    def chart(self, setting: Setting, splits: list[ScoreSplit]) -> Chart | None:
        tables, curves = {}, []
        shares = np.arange(self.steps + 1) / self.steps
        for label, split in per_class(setting, splits):
            if len(split.positives):
                gain = _gain(split, shares)
                lift = gain / shares
                tables[label] = {"top": to_cells(shares[1:]), "gain": to_cells(gain[1:]), "lift": to_cells(lift[1:])}
                curves.append(curve(label, shares, gain, lift=to_cells(lift.round(4)), auc=_rough_auc(split)))
        return Chart(table=stacked(setting, tables), details={"curves": curves}) if curves else None

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        gain, lift = figure.subplots(1, 2, gridspec_kw={"wspace": 0.3})
        # The area under the gain falls with a class's size, so it serves only for results that stored no AUC.
        has_auc = "auc" in result.charts[self.name].details["curves"][0]
        signed_score = Merit(lambda one: float(one["auc"]), "lowest AUC") if has_auc else Merit(area, "least area")
        curves = Curves(self.name, result, baselines, signed_score)
        curves.plot(gain)
        curves.plot(lift, "lift")
        gain.plot([0, 1], [0, 1], label="Picking at random", **GUIDE_LINE)
        lift.axhline(1, **GUIDE_LINE)
        gain.set_ylim(UNIT_LIMITS)
        lift.set_ylim(bottom=0)
        for axes, name in (
            (gain, "Gain: share of positives found"),
            (lift, "Lift: times better than random"),
        ):
            axes.set_xlim(UNIT_LIMITS)
            axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", "25%", "50%", "75%", "100%"])
            set_axis_labels(axes, "Top share of rows, by score", name)
        finish_figure(figure, "Gain and lift", curves.subject)


def _gain(split: ScoreSplit, shares: Floats) -> Floats:
    positives, negatives = split.positives, split.negatives
    if len(positives) + len(negatives) <= _FEW_SCORES:
        scores = np.concatenate([positives.values, negatives.values])
    else:
        cuts = split.find_quantiles(1 - shares).astype(positives.values.dtype)
        scores = np.concatenate([cuts, np.nextafter(cuts, np.inf)])
    scores = np.append(np.sort(scores), np.inf)
    found = positives.sum_weight_at_least(scores)[::-1]
    picked = found + negatives.sum_weight_at_least(scores)[::-1]
    gain: Floats = np.interp(shares * picked[-1], picked, found) / positives.total
    return gain


def _rough_auc(split: ScoreSplit) -> float:
    """Good for ordering classes, not for showing."""
    scores, rest = split.positives.find_quantiles((np.arange(500) + 0.5) / 500), split.negatives
    above = (rest.sum_weight_at_least(scores) + rest.sum_weight_at_least(np.nextafter(scores, np.inf))).mean() / 2
    return round(1 - float(above) / (rest.total or 1), 4)
