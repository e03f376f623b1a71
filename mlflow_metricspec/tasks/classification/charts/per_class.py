"""Stores and draws a table or a curve for each class, as the charts of scores do.

Those charts set each class against the rest. A binary task has a single such problem, that of its positive label. A
chart stores the classes' tables stacked into one, and their curves as a list in `details["curves"]`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from ....charts.artifact import OverlayArtifact, Setting
from ....charts.style import COLOURS, FAINT, MUTED, Axes, make_label, make_labels, make_run_labels
from ....charts.tables import ChartTable, to_cells
from ....core.rows import Floats
from ....result.model import Result
from ....result.records import BaselineInfo

StoredCurve = dict[str, Any]
"""One class's curve as a result stores it: its `label`, the lists `x` and `y`, and any keys that its chart adds."""

_View = TypeVar("_View")
_CURVE_DECIMALS = 5  # a picture cannot show more
_BASELINE_COLOURS = COLOURS[1:]  # the first is the evaluated model's
_BASELINE_DASHES = ((4, 2), (6, 2, 1.5, 2), (1.5, 1.5))


class CurveChart(OverlayArtifact):
    """The base class of a chart that draws a curve for each class, together with the baselines' curves."""

    tasks: ClassVar[tuple[str, ...]] = ("binary", "multiclass")
    by_default = True


# Storing


def pair_with_labels(setting: Setting, views: Sequence[_View]) -> list[tuple[str, _View]]:
    """Return (label, view) for each class, in the order that the spec asks for.

    `views` is the value of a per-class statistic: one item for each class or, in a binary task, only the positive's.
    """
    if setting.task == "binary":
        positive_label = setting.classes[1]
        return [(positive_label, views[0])]
    return [(setting.classes[index], views[index]) for index in setting.class_order]


def stack_class_tables(setting: Setting, tables_by_label: Mapping[str, ChartTable]) -> ChartTable:
    """Return one table with the rows of all classes. Unless the task is binary, its first column is `class`."""
    stacked: ChartTable = {}
    for label, table in tables_by_label.items():
        if setting.task != "binary":
            first_column = next(iter(table.values()))
            stacked.setdefault("class", []).extend([label] * len(first_column))
        for name, column in table.items():
            stacked.setdefault(name, []).extend(column)
    return stacked


def make_stored_curve(label: str, x: Floats, y: Floats, **extra_keys: Any) -> StoredCurve:
    """Return a class's curve in the form that is stored, with its points rounded."""
    x_cells = to_cells(x.round(_CURVE_DECIMALS))
    y_cells = to_cells(y.round(_CURVE_DECIMALS))
    return {"label": label, "x": x_cells, "y": y_cells, **extra_keys}


def compute_curve_area(curve: StoredCurve) -> float:
    """Return the area under a stored curve, by the trapezoidal rule.

    A stored curve keeps only some of its points, so this is good enough to order classes by, but not to be shown.
    """
    x, y = curve["x"], curve["y"]
    return float(sum((x[i] - x[i - 1]) * (y[i] + y[i - 1]) / 2 for i in range(1, len(x))))


# Drawing


class WeakestBy(NamedTuple):
    """How a chart tells which classes are the weakest."""

    measure_quality: Callable[[StoredCurve], float]
    """Gives a number that is lower for a weaker class."""
    phrase: str
    """Completes the subtitle "the 6 with the ... are in colour", as "lowest AUC" does."""


class CurvePlotter:
    """Draws the curves that a result stores for one chart, and those of its baselines.

    If there are more classes than colours, the weakest classes get the colours, and the others are grey.

    Attributes:
        is_binary: Whether the task is binary, so that each model has a single curve.
        curves: The evaluated model's curves.
        coloured_curves: Those of them that are drawn in colour, each with its colour.
    """

    def __init__(
        self, chart_name: str, result: Result, baselines: Sequence[BaselineInfo], weakest_by: WeakestBy
    ) -> None:
        self.is_binary = result.spec.task == "binary"
        self.curves: list[StoredCurve] = result.charts[chart_name].details["curves"]
        self._weakest_by = weakest_by

        weakest_first = sorted(self.curves, key=weakest_by.measure_quality)
        coloured_labels = {curve["label"] for curve in weakest_first[: len(COLOURS)]}
        in_colour = [curve for curve in self.curves if curve["label"] in coloured_labels]
        self.coloured_curves = list(zip(in_colour, COLOURS, strict=False))
        self._grey_curves = [curve for curve in self.curves if curve["label"] not in coloured_labels]

        baselines = [baseline for baseline in baselines if chart_name in baseline.charts]
        self._model_name, *baseline_names = make_run_labels(result, baselines)
        self._curves_by_baseline: dict[str, list[StoredCurve]] = {
            name: baseline.charts[chart_name].details["curves"]
            for name, baseline in zip(baseline_names, baselines, strict=True)
        }

    @property
    def baseline_curves(self) -> list[StoredCurve]:
        """The curves of all baselines."""
        return [curve for curves in self._curves_by_baseline.values() for curve in curves]

    @property
    def subtitle(self) -> str:
        """A sentence that says which classes the curves stand for."""
        if self.is_binary:
            return f"Positive label: {make_label(self.curves[0]['label'], 50)}."
        if not self._grey_curves:
            return "Each class against the rest."
        coloured_count = len(self.coloured_curves)
        return f"Each class against the rest; the {coloured_count} with the {self._weakest_by.phrase} are in colour."

    def plot(self, axes: Axes, y_key: str = "y", **style: Any) -> None:
        """Draw all curves, with the heights that they store under `y_key`. `style` is passed on to `axes.plot`."""
        if self._grey_curves:
            self._plot_grey_curves(axes, y_key, style)

        if self.is_binary:
            names = [self._model_name]
        else:
            all_classes = [curve["label"] for curve in self.curves]
            names = make_labels([curve["label"] for curve, _ in self.coloured_curves], 60, among=all_classes)
        for (curve, colour), name in zip(self.coloured_curves, names, strict=True):
            axes.plot(curve["x"], curve[y_key], color=colour, label=name, zorder=3, **style)

        if self.is_binary:
            self._plot_each_baseline(axes, y_key, style)
        elif self._curves_by_baseline:
            self._plot_first_baseline_by_class(axes, y_key, style)

    def _plot_grey_curves(self, axes: Axes, y_key: str, style: dict[str, Any]) -> None:
        # One line with a gap (NaN) after each class draws far faster than a line for each of a thousand classes.
        x: list[float | None] = []
        y: list[float | None] = []
        for curve in self._grey_curves:
            x += [*curve["x"], None]
            y += [*curve[y_key], None]
        count = len(self._grey_curves)
        label = "1 other class" if count == 1 else f"{count:,} other classes"
        axes.plot(np.array(x, float), np.array(y, float), color=FAINT, linewidth=0.8, label=label, zorder=1.6, **style)

    def _plot_each_baseline(self, axes: Axes, y_key: str, style: dict[str, Any]) -> None:
        for index, (name, [curve]) in enumerate(self._curves_by_baseline.items()):
            colour = _BASELINE_COLOURS[index % len(_BASELINE_COLOURS)]
            dashes = _BASELINE_DASHES[index % len(_BASELINE_DASHES)]
            axes.plot(curve["x"], curve[y_key], color=colour, dashes=dashes, linewidth=1.4, label=name, **style)

    def _plot_first_baseline_by_class(self, axes: Axes, y_key: str, style: dict[str, Any]) -> None:
        """Draw one baseline's curves for the coloured classes, dashed and in the colours of those classes."""
        name, curves = next(iter(self._curves_by_baseline.items()))
        baseline_curve_by_label = {curve["label"]: curve for curve in curves}
        dashed: dict[str, Any] = {"dashes": _BASELINE_DASHES[0], "linewidth": 0.9}
        for curve, colour in self.coloured_curves:
            baseline_curve = baseline_curve_by_label.get(curve["label"])
            if baseline_curve:
                axes.plot(baseline_curve["x"], baseline_curve[y_key], color=colour, **dashed, **style)
        axes.plot([], [], color=MUTED, label=name, **dashed)  # only for the legend
