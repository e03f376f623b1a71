"""The charts `roc`, `precision_recall` and `lift`, whose curves show how well the scores rank the rows.

Each curve is traced by lowering the threshold from the highest score to the lowest. A result stores only as many of
its points as a picture needs. The *operating point* is the place on the curve of the predicted labels that the
evaluation itself used.
"""

from collections.abc import Iterator, Sequence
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
    make_metric_label,
    set_axis_labels,
)
from ....charts.tables import ChartTable, choose_size_heading, to_cells, to_weight_cells
from ....charts.wording import format_number, format_percent
from ....core.rows import Floats
from ....core.statistic import Statistic
from ....result.model import Result
from ....result.records import BaselineInfo, Chart
from ....statistics.counts import Counts, Outcomes
from ....statistics.thresholds import AtThresholds, ScoreSplit, SortedScores
from ..observed_labels import find_stated_codes, to_class_key
from .per_class import (
    CurveChart,
    CurvePlotter,
    WeakestBy,
    compute_curve_area,
    make_stored_curve,
    pair_with_labels,
    stack_class_tables,
)
from .sweep import OUTCOME_COLUMNS, ThresholdSweep
from .threshold_grid import GridOption, ThresholdGrid, apply_score_sign, format_threshold

# A curve is traced in so many steps along each axis. The classes share a total, which keeps a result small.
_TOTAL_CURVE_STEPS = 1500
_MIN_CURVE_STEPS = 20
_MAX_CURVE_STEPS = 200

_FEW_SCORES = 4096  # so few that visiting them all is quicker than searching for their quantiles
_QUANTILES_FOR_ROUGH_AUC = 500
_MAX_LOGGED_CLASSES = 20  # with more, no curves are logged to MLflow as metrics
_PERCENT_STEPS = np.arange(101) / 100


class Roc(CurveChart):
    """The ROC curve with its operating point, and a table of the outcomes at each threshold of a grid."""

    name = "roc"
    tasks = ("binary", "multiclass", "multilabel")
    labels_are_optional = True
    thresholds: GridOption | None = Field(None, description="the grid: start, stop and step; a list; or quantiles")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        grid = ThresholdGrid(self.thresholds, setting.score_sign)
        statistics = [SortedScores(), Outcomes(), AtThresholds(Outcomes(), grid)]
        sweep = self._make_slider_sweep(setting)
        if sweep:
            statistics += sweep.list_statistics()
        return statistics

    def chart(
        self,
        setting: Setting,
        splits: list[ScoreSplit],
        operating_counts: list[Counts],
        grid_counts: list[tuple[Floats, Counts]],
        *sweep_views: Any,
    ) -> Chart | None:
        """Store the outcomes on the grid as the table, and a curve for each class that has positives and negatives."""
        tables = {
            label: _make_roc_table(thresholds, counts, setting.score_sign)
            for label, (thresholds, counts) in pair_with_labels(setting, grid_counts)
        }
        curves = []
        for label, (split, operating) in pair_with_labels(setting, list(zip(splits, operating_counts, strict=True))):
            if not len(split.positives) or not len(split.negatives):
                continue
            # No score reaches infinity, so the curve starts at (0, 0).
            counts = split.count_outcomes(np.append(np.inf, _choose_curve_thresholds(split, len(splits))))
            fpr = counts.fp / split.negatives.total
            tpr = counts.tp / split.positives.total
            point = _make_operating_point(
                setting, x=operating.fp / operating.negatives, y=operating.tp / operating.positives
            )
            curves.append(make_stored_curve(label, fpr, tpr, operating=point))

        details: dict[str, Any] = {"curves": curves}
        sweep = self._make_slider_sweep(setting)
        if sweep:
            details["sweep"] = dict(sweep.make_chart(sweep_views))
        return Chart(table=stack_class_tables(setting, tables), details=details) if curves else None

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        axes = figure.add_subplot()
        plotter = CurvePlotter(self.name, result, baselines, WeakestBy(compute_curve_area, "lowest AUC"))
        plotter.plot(axes)
        axes.plot([0, 1], [0, 1], label="Chance", **GUIDE_LINE)
        if plotter.is_binary:
            table = result.charts[self.name].table
            axes.plot(table["fpr"], table["tpr"], "o", color=BLUE, markersize=2.6, label="Grid thresholds")
        _mark_operating_points(axes, plotter, result.threshold)
        axes.set(xlim=UNIT_LIMITS, ylim=UNIT_LIMITS)
        set_axis_labels(axes, "False positive rate", "True positive rate")
        finish_figure(figure, "ROC curve", _make_subtitle(plotter, result, "roc_auc"))

    def _make_slider_sweep(self, setting: Setting) -> ThresholdSweep | None:
        """Return the sweep for the HTML report's threshold slider, unless the chart `thresholds` supplies that."""
        if setting.task != "binary" or "thresholds" in setting.artifacts:
            return None
        return ThresholdSweep(setting.metrics, self.thresholds, setting.threshold, setting.score_sign)


class PrecisionRecall(CurveChart):
    """Precision against recall, with the operating point and the prevalence (the precision of picking at random)."""

    name = "precision_recall"
    tasks = ("binary", "multiclass", "multilabel")
    labels_are_optional = True

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [SortedScores(), Outcomes()]

    def chart(self, setting: Setting, splits: list[ScoreSplit], operating_counts: list[Counts]) -> Chart | None:
        tables = {}
        curves = []
        for label, (split, operating) in pair_with_labels(setting, list(zip(splits, operating_counts, strict=True))):
            if not len(split.positives):
                continue
            thresholds = _choose_curve_thresholds(split, len(splits))
            counts = split.count_outcomes(thresholds)
            recall = counts.tp / split.positives.total
            precision = counts.tp / (counts.tp + counts.fp)
            tables[label] = {
                "threshold": to_cells(apply_score_sign(thresholds, setting.score_sign)),
                "precision": to_cells(precision),
                "recall": to_cells(recall),
            }
            point = _make_operating_point(
                setting, x=operating.tp / operating.positives, y=operating.tp / (operating.tp + operating.fp)
            )
            prevalence = float(operating.positives / operating.total)
            # The first precision is extended to the left, so that the curve starts at a recall of 0.
            x = np.append(0, recall)
            y = np.append(precision[0], precision)
            curves.append(make_stored_curve(label, x, y, operating=point, prevalence=prevalence))
        return Chart(table=stack_class_tables(setting, tables), details={"curves": curves}) if curves else None

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        axes = figure.add_subplot()
        plotter = CurvePlotter(self.name, result, baselines, WeakestBy(compute_curve_area, "least area"))
        plotter.plot(axes, drawstyle="steps-pre")
        if plotter.is_binary:
            prevalence = plotter.curves[0]["prevalence"]
            axes.axhline(prevalence, label=f"Prevalence, {format_percent(prevalence)}", **GUIDE_LINE)
        else:
            for curve, colour in plotter.coloured_curves:
                axes.axhline(curve["prevalence"], **GUIDE_LINE).set_color(colour)
            axes.plot([], [], label="Prevalence", **GUIDE_LINE)  # only for the legend
        _mark_operating_points(axes, plotter, result.threshold)

        # For a rare event, precision never comes near 1, so the axis ends a little past the highest point.
        highest_point = max(np.nanmax(np.array(line.get_ydata(), float), initial=0) for line in axes.lines)
        needed_height = 1.15 * highest_point
        axis_end = needed_height if needed_height < 0.5 else 1
        axes.set(xlim=UNIT_LIMITS, ylim=np.multiply(UNIT_LIMITS, axis_end))
        set_axis_labels(axes, "Recall", "Precision")
        finish_figure(figure, "Precision and recall", _make_subtitle(plotter, result, "average_precision"))


class LiftAndGain(CurveChart):
    """The share of all positives that the highest-scoring rows hold (gain), and its ratio to chance (lift).

    Rows whose scores are tied at a cut count proportionally.
    """

    name = "lift"
    steps: int = Field(50, ge=2, le=1000, description="into how many equal shares the rows are cut")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [SortedScores()]

    def chart(self, setting: Setting, splits: list[ScoreSplit]) -> Chart | None:
        """Store each class's gain as its curve, together with its `lift` and its `auc`."""
        tables = {}
        curves = []
        top_shares = np.arange(self.steps + 1) / self.steps
        for label, split in pair_with_labels(setting, splits):
            if not len(split.positives):
                continue
            gain = _compute_gain(split, top_shares)
            lift = gain / top_shares
            # The table leaves out the share 0, at which the lift is undefined.
            tables[label] = {"top": to_cells(top_shares[1:]), "gain": to_cells(gain[1:]), "lift": to_cells(lift[1:])}
            auc = _estimate_rough_auc(split)
            curves.append(make_stored_curve(label, top_shares, gain, lift=to_cells(lift.round(4)), auc=auc))
        return Chart(table=stack_class_tables(setting, tables), details={"curves": curves}) if curves else None

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        # The area under the gain is smaller for a larger class, so it serves only for a result that stored no AUC.
        if "auc" in result.charts[self.name].details["curves"][0]:
            weakest_by = WeakestBy(lambda curve: float(curve["auc"]), "lowest AUC")
        else:
            weakest_by = WeakestBy(compute_curve_area, "least area")
        plotter = CurvePlotter(self.name, result, baselines, weakest_by)

        gain_axes, lift_axes = figure.subplots(1, 2, gridspec_kw={"wspace": 0.3})
        plotter.plot(gain_axes)
        gain_axes.plot([0, 1], [0, 1], label="Picking at random", **GUIDE_LINE)
        gain_axes.set_ylim(UNIT_LIMITS)
        gain_axes.set_ylabel("Gain: share of positives found")

        plotter.plot(lift_axes, y_key="lift")
        lift_axes.axhline(1, **GUIDE_LINE)
        lift_axes.set_ylim(bottom=0)
        lift_axes.set_ylabel("Lift: times better than random")

        for axes in (gain_axes, lift_axes):
            axes.set_xlim(UNIT_LIMITS)
            axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", "25%", "50%", "75%", "100%"])
            axes.set_xlabel(f"Top share of {choose_size_heading(result)}, by score")
        finish_figure(figure, "Gain and lift", plotter.subtitle)


def read_curve_heights(result: Result) -> Iterator[tuple[str, str | None, list[float]]]:
    """Yield the stored ROC and precision-recall curves at common x values, so that MLflow can overlay several runs.

    Each item has the chart's name, the class (None in a binary task), and the heights at x = 0, 0.01, ..., 1.
    """
    codes = find_stated_codes(result.data.classes)
    for chart_name, find_heights in (("roc", _find_roc_heights), ("precision_recall", _find_precision_heights)):
        chart = result.get_built_in_chart(chart_name)
        curves = chart.details.get("curves", []) if chart else []
        if len(curves) > _MAX_LOGGED_CLASSES:
            continue
        for curve in curves:
            points = [point for point in zip(curve["x"], curve["y"], strict=True) if None not in point]
            if points:
                label = None if result.data.positive_label else to_class_key(curve["label"], codes)
                yield chart_name, label, find_heights(points)


def _find_roc_heights(points: list[tuple[float, float]]) -> list[float]:
    # Where the curve is vertical, `np.interp` takes the last of the equal x values, which is the top.
    fpr, tpr = zip(*sorted(points), strict=True)
    return [float(height) for height in np.interp(_PERCENT_STEPS, fpr, tpr)]


def _find_precision_heights(points: list[tuple[float, float]]) -> list[float]:
    # Precision is not linear between points, so take it where each recall is first reached.
    by_recall_then_falling_precision = sorted(points, key=lambda point: (point[0], -point[1]))
    recall, precision = zip(*by_recall_then_falling_precision, strict=True)
    indexes = np.searchsorted(recall, _PERCENT_STEPS).clip(max=len(recall) - 1)
    return [precision[index] for index in indexes]


# Computing what is stored


def _make_roc_table(thresholds: Floats, counts: Counts, score_sign: int) -> ChartTable:
    """Return one class's outcomes and rates, by rising threshold on the scale of the score column."""
    table = {
        "threshold": to_cells(apply_score_sign(thresholds, score_sign)),
        **{name: to_weight_cells(getattr(counts, name)) for name in OUTCOME_COLUMNS},
        "tpr": to_cells(counts.tp / counts.positives),
        "fpr": to_cells(counts.fp / counts.negatives),
        "precision": to_cells(counts.tp / (counts.tp + counts.fp)),
    }
    if score_sign < 0:
        return {name: column[::-1] for name, column in table.items()}
    return table


def _choose_curve_thresholds(split: ScoreSplit, curve_count: int) -> Floats:
    """Return the thresholds, highest first, at which one of `curve_count` curves gets a point."""
    steps = min(_MAX_CURVE_STEPS, max(_MIN_CURVE_STEPS, _TOTAL_CURVE_STEPS // curve_count))
    return split.choose_roc_thresholds(steps)


def _make_operating_point(setting: Setting, x: Floats, y: Floats) -> list[float | None]:
    """Return [x, y] to be stored, or [None, None] if the evaluation has no predicted labels."""
    return to_cells(np.array([x, y])) if "prediction" in setting.outputs else [None, None]


def _compute_gain(split: ScoreSplit, top_shares: Floats) -> Floats:
    """Return the share of all positives that lies in each of these shares of the rows with the highest scores."""
    positives, negatives = split.sides
    if len(positives) + len(negatives) <= _FEW_SCORES:
        thresholds = np.concatenate([positives.values, negatives.values])
    else:
        # Each cut is counted both with and without the rows that are tied at it.
        cuts = split.find_quantiles(1 - top_shares).astype(positives.values.dtype)
        thresholds = np.concatenate([cuts, np.nextafter(cuts, np.inf)])
    thresholds = np.append(np.sort(thresholds), np.inf)

    # Both weights rise from no rows to all rows. Interpolating between them counts tied rows proportionally.
    flagged_positives = positives.sum_weight_at_least(thresholds)[::-1]
    flagged = flagged_positives + negatives.sum_weight_at_least(thresholds)[::-1]
    total_weight = flagged[-1]
    gain: Floats = np.interp(top_shares * total_weight, flagged, flagged_positives) / positives.total
    return gain


def _estimate_rough_auc(split: ScoreSplit) -> float:
    """Return an AUC from some quantiles of the positives: good enough to order classes by, but not to be shown.

    It is 1 minus the mean share of the negatives that score above a positive, where a tie counts half.
    """
    levels = (np.arange(_QUANTILES_FOR_ROUGH_AUC) + 0.5) / _QUANTILES_FOR_ROUGH_AUC
    positive_scores = split.positives.find_quantiles(levels)
    negatives_at_least = split.negatives.sum_weight_at_least(positive_scores)
    negatives_above = split.negatives.sum_weight_at_least(np.nextafter(positive_scores, np.inf))
    mean_outranking_weight = float((negatives_at_least + negatives_above).mean() / 2)
    return round(1 - mean_outranking_weight / (split.negatives.total or 1), 4)


# Drawing


def _mark_operating_points(axes: Axes, plotter: CurvePlotter, threshold: float | None) -> None:
    """Put a diamond on each coloured curve that has an operating point, and add one entry to the legend."""
    marked = [(curve, colour) for curve, colour in plotter.coloured_curves if None not in curve["operating"]]
    for curve, colour in marked:
        x, y = curve["operating"]
        axes.plot([x], [y], marker="D", markersize=8, color=INK if plotter.is_binary else colour, **POINT_MARKER)
    if marked:
        label = "Predicted labels" if threshold is None else f"Threshold {format_threshold(threshold)}"
        axes.plot([], [], marker="D", markersize=8, color=INK, linestyle="none", markeredgecolor="white", label=label)


def _make_subtitle(plotter: CurvePlotter, result: Result, area_metric: str) -> str:
    """Return the plotter's subtitle, followed by the curve's area if the spec has the built-in metric for that.

    The metric's value is exact, whereas the area under the stored curve is not.
    """
    for key, value in result.metrics.items():
        info = result.metric_info[key]
        if info.is_built_in and info.name == area_metric and value is not None:
            return f"{plotter.subtitle} {make_metric_label(result, key)} = {format_number(value)}."
    return plotter.subtitle
