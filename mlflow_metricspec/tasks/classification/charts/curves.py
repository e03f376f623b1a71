"""The ROC and precision-recall curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from ....charts.artifact import Setting
from ....charts.style import (
    BLUE,
    GUIDE_LINE,
    INK,
    POINT_MARKER,
    UNIT_LIMITS,
    Axes,
    Figure,
    finish_figure,
    set_axis_labels,
)
from ....charts.tables import to_cells
from ....charts.wording import format_number, format_percent, shorten
from ....core.rows import Floats
from ....core.statistic import Statistic
from ....result.model import Result
from ....result.records import BaselineInfo, Chart
from ....statistics.counts import Counts, Outcomes
from ....statistics.thresholds import AtThresholds, ScoreSplit, SortedScores
from .grid import GridOption, ThresholdGrid, signed
from .per_class import CurveChart, Curves, Merit, area, curve, outcome_columns, per_class, stacked
from .sweep import Sweep


class Roc(CurveChart):
    """The ROC curve with its operating point, and the outcomes at each threshold of a grid."""

    name = "roc"
    tasks = ("binary", "multiclass", "multilabel")
    labels_are_optional = True
    thresholds: GridOption | None = Field(None, description="start, stop and step; a list; or quantiles")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        sweep = self._sweep(setting)
        ours = [
            SortedScores(),
            Outcomes(),
            AtThresholds(Outcomes(), ThresholdGrid(self.thresholds, setting.score_sign)),
        ]
        return [*ours, *(sweep.statistics() if sweep else ())]

    def chart(
        self,
        setting: Setting,
        splits: list[ScoreSplit],
        operating: list[Counts],
        on_grid: list[tuple[Floats, Counts]],
        *swept: Any,
    ) -> Chart | None:
        tables, curves = {}, []
        views = list(zip(splits, operating, on_grid, strict=True))
        for label, (split, at, (thresholds, counts)) in per_class(setting, views):
            rates = {"tpr": to_cells(counts.tp / counts.positives), "fpr": to_cells(counts.fp / counts.negatives)}
            precision = to_cells(counts.tp / (counts.tp + counts.fp))
            table = {"threshold": to_cells(signed(thresholds, setting.score_sign)), **outcome_columns(counts), **rates}
            table["precision"] = precision
            tables[label] = {name: column[:: setting.score_sign] for name, column in table.items()}
            if len(split.positives) and len(split.negatives):
                path = split.count_outcomes(np.append(np.inf, _outline(split, len(splits))))
                x, y = path.fp / split.negatives.total, path.tp / split.positives.total
                point = _operating_point(setting, at.fp / at.negatives, at.tp / at.positives)
                curves.append(curve(label, x, y, operating=point))
        details: dict[str, Any] = {"curves": curves}
        if sweep := self._sweep(setting):
            details["sweep"] = dict(sweep.chart(swept))
        return Chart(table=stacked(setting, tables), details=details) if curves else None

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        axes, curves = figure.add_subplot(), Curves(self.name, result, baselines, Merit(area, "lowest AUC"))
        curves.plot(axes)
        axes.plot([0, 1], [0, 1], label="Chance", **GUIDE_LINE)
        if curves.binary:
            table = result.charts[self.name].table
            axes.plot(table["fpr"], table["tpr"], "o", color=BLUE, markersize=2.6, label="Grid thresholds")
        _mark_operating(axes, curves, result)
        axes.set(xlim=UNIT_LIMITS, ylim=UNIT_LIMITS)
        set_axis_labels(axes, "False positive rate", "True positive rate")
        finish_figure(figure, "ROC curve", curves.subject + _measured(result, "roc_auc"))

    def _sweep(self, setting: Setting) -> Sweep | None:
        """For the page's slider, unless the `thresholds` chart is there to feed it."""
        if setting.task != "binary" or "thresholds" in setting.artifacts:
            return None
        return Sweep(setting.metrics, self.thresholds, setting.threshold, setting.score_sign)


class PrecisionRecall(CurveChart):
    """Precision against recall, with the operating point and the precision of picking at random."""

    name = "precision_recall"
    tasks = ("binary", "multiclass", "multilabel")
    labels_are_optional = True

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [SortedScores(), Outcomes()]

    def chart(self, setting: Setting, splits: list[ScoreSplit], operating: list[Counts]) -> Chart | None:
        tables, curves = {}, []
        for label, (split, at) in per_class(setting, list(zip(splits, operating, strict=True))):
            if not len(split.positives):
                continue
            thresholds = _outline(split, len(splits))
            path = split.count_outcomes(thresholds)
            recall, precision = path.tp / split.positives.total, path.tp / (path.tp + path.fp)
            tables[label] = {
                "threshold": to_cells(signed(thresholds, setting.score_sign)),
                "precision": to_cells(precision),
                "recall": to_cells(recall),
            }
            more = {
                "operating": _operating_point(setting, at.tp / at.positives, at.tp / (at.tp + at.fp)),
                "prevalence": float(at.positives / at.total),
            }
            curves.append(curve(label, np.append(0, recall), np.append(precision[0], precision), **more))
        return Chart(table=stacked(setting, tables), details={"curves": curves}) if curves else None

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        axes, curves = figure.add_subplot(), Curves(self.name, result, baselines, Merit(area, "least area"))
        curves.plot(axes, drawstyle="steps-pre")
        if curves.binary:
            share = curves.all[0]["prevalence"]
            axes.axhline(share, label=f"Prevalence, {format_percent(share)}", **GUIDE_LINE)
        else:
            for one, colour in curves.coloured:
                axes.axhline(one["prevalence"], **GUIDE_LINE).set_color(colour)
            axes.plot([], [], label="Prevalence", **GUIDE_LINE)
        _mark_operating(axes, curves, result)
        # For rare events precision never comes near 1.
        reach = min(1.0, 1.15 * max(np.nanmax(np.array(line.get_ydata(), float), initial=0) for line in axes.lines))
        axes.set(xlim=UNIT_LIMITS, ylim=np.multiply(UNIT_LIMITS, reach if reach < 0.5 else 1))
        set_axis_labels(axes, "Recall", "Precision")
        finish_figure(figure, "Precision and recall", curves.subject + _measured(result, "average_precision"))


def _operating_point(setting: Setting, x: Floats, y: Floats) -> list[Any]:
    return to_cells(np.array([x, y])) if "prediction" in setting.outputs else [None, None]


def _outline(split: ScoreSplit, classes: int) -> Floats:
    return split.choose_roc_thresholds(min(200, max(20, 1500 // classes)))


def _mark_operating(axes: Axes, curves: Curves, result: Result) -> None:
    name = "Predicted labels" if result.threshold is None else f"Threshold {result.threshold}"
    marked = [(one["operating"], colour) for one, colour in curves.coloured if None not in one["operating"]]
    for (x, y), colour in marked:
        axes.plot([x], [y], marker="D", markersize=8, color=INK if curves.binary else colour, **POINT_MARKER)
    if marked:
        axes.plot([], [], marker="D", markersize=8, color=INK, linestyle="none", markeredgecolor="white", label=name)


def _measured(result: Result, metric: str) -> str:
    """The spec's own value of the curve's area, which is exact where the thinned curve's is not."""
    for name, value in result.metrics.items():
        info = result.metric_info[name]
        if info.is_built_in and info.name == metric and value is not None:
            return f" {shorten(name, 30)} = {format_number(value)}."
    return ""
