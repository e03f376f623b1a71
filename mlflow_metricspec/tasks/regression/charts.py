"""The charts of a regression. They count rows in cells, so ten million cost no more to draw than a hundred."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from ...charts.artifact import Artifact, Listing, ListingArtifact, Setting
from ...charts.style import (
    BLUE,
    FAINT,
    INK,
    ORANGE,
    RED,
    SKY,
    Axes,
    Figure,
    add_thousands_separators,
    estimate_label_width,
    finish_figure,
    make_labels,
    set_axis_labels,
    set_row_labels,
)
from ...charts.tables import make_truncated_listing, to_cells, to_weight_cells
from ...charts.wording import format_number, format_percent
from ...core.rows import Floats
from ...core.statistic import Statistic
from ...result.model import Result
from ...result.records import Chart
from ...statistics.means import Mean, error, prediction, target
from ...statistics.regression_charts import Density, DensityGrid, LargestErrors, WorstRows

_LINE: dict[str, Any] = {"color": INK, "linewidth": 1, "linestyle": "--", "gapcolor": "white"}  # shows on dark cells
_MOST_DRAWN = 25
_ERROR = "Predicted − actual"  # the sign of `bias`


class _Plane(Artifact):
    tasks = ("regression",)
    by_default = True
    bins: int = Field(60, ge=5, le=250, description="the number of cells along each axis")


class PredictedVsActual(_Plane):
    """Where the rows lie, with the prediction against the target."""

    name = "predicted_vs_actual"

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [Density(target, prediction, same_axes=True, cells=self.bins)]

    def chart(self, setting: Setting, grid: DensityGrid) -> Chart:
        return _stored(grid, "target", "prediction")

    def draw(self, figure: Figure, result: Result) -> None:
        axes, chart = figure.add_subplot(), result.charts[self.name]
        subtitle = _plot(axes, chart)
        ends = chart.details["x"][0], chart.details["x"][-1]
        axes.plot(ends, ends, label="Perfect prediction", **_LINE)
        set_axis_labels(axes, "Actual", "Predicted")
        finish_figure(
            figure, "Predicted against actual", f"Above the line, predictions are too high. {subtitle}", left=1.15
        )


class Residuals(_Plane):
    """The errors, against the prediction and as a histogram."""

    name = "residuals"

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [Density(prediction, error, cells=self.bins)]

    def chart(self, setting: Setting, grid: DensityGrid) -> Chart:
        return _stored(grid, "prediction", "residual")

    def draw(self, figure: Figure, result: Result) -> None:
        axes, side = figure.subplots(1, 2, sharey=True, width_ratios=[5, 1], gridspec_kw={"wspace": 0.04})
        chart = _negated(result.charts[self.name])
        subtitle = f"Above 0, predictions are too high. {_plot(axes, chart)}"
        edges, totals = _with_rim(chart.details["y"]), _weights(chart).sum(axis=0)
        side.stairs(totals, edges, orientation="horizontal", fill=True, color=SKY)
        side.set_axis_off()
        for panel in (axes, side):
            panel.axhline(0, label="No error", **_LINE)
        set_axis_labels(axes, "Predicted", _ERROR)
        finish_figure(figure, "Residuals", subtitle, left=1.15)


class Errors(ListingArtifact):
    """The rows with the largest errors. It stores rows of the data."""

    name = "errors"
    tasks = ("regression",)
    rows: int = Field(20, ge=1, le=10_000, description="how many rows to keep")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [LargestErrors(self.rows), Mean(target, reads=())]

    def chart(self, setting: Setting, worst: WorstRows, mean: Floats) -> Chart:
        ids, *numbers = zip(*worst.rows, strict=True)
        actual, predicted = np.array(numbers, np.float64)
        columns = {
            "target": actual,
            "prediction": predicted,
            "absolute_error": np.abs(actual - predicted),
            "squared_error": np.square(actual - predicted),
            "constant_squared_error": np.square(actual - mean),
        }
        table = {"id": list(ids), **{name: to_cells(column) for name, column in columns.items()}}
        return Chart(table=table, details={"mean": float(mean)})

    def make_listings(self, result: Result, max_rows: int) -> Sequence[Listing]:
        table = result.charts[self.name].table
        rows = map(_error_row, table["id"], table["target"], table["prediction"])
        headings = ["id", "actual", "predicted", _ERROR.lower()]
        return [make_truncated_listing("The largest errors", headings, rows, len(table["id"]), max_rows)]

    def draw(self, figure: Figure, result: Result) -> None:
        axes, chart = figure.add_subplot(), result.charts[self.name]
        ids, actual, predicted = (chart.table[name][:_MOST_DRAWN] for name in ("id", "target", "prediction"))
        names, y = make_labels(ids), range(len(ids))
        axes.hlines(y, actual, predicted, FAINT, linewidth=2)
        axes.plot(actual, y, "o", color=BLUE, label="Actual")
        axes.plot(predicted, y, "D", color=ORANGE, markersize=5, label="Predicted")
        axes.axvline(chart.details["mean"], label="Mean target", **_LINE)
        set_row_labels(axes, names)
        axes.locator_params(axis="x", nbins=5)
        add_thousands_separators(axes.xaxis)
        subtitle = f"The worst {len(ids)} of {result.data.rows:,} rows."
        finish_figure(
            figure,
            "Largest errors",
            subtitle,
            height=max(3.3, 0.19 * len(ids)),
            left=estimate_label_width(names) + 0.35,
            below=0.45,
        )


def _error_row(name: str, actual: float, predicted: float) -> list[str]:
    """With enough decimals for the two to differ by the error."""
    miss = predicted - actual
    decimals = 2 - math.floor(math.log10(abs(miss))) if 1e-9 < abs(miss) < 1e12 else None
    both = (f"{one:.15g}" if decimals is None else f"{one:,.{max(decimals, 0)}f}" for one in (actual, predicted))
    return [name, *both, format_number(miss, "+")]


def _stored(grid: DensityGrid, x: str, y: str) -> Chart:
    """The cells that hold rows. A cell on the rim has no outer edge."""
    places = np.nonzero(grid.weights)
    table, details = {}, {}
    for name, key, edges, index in zip((x, y), "xy", (grid.x_edges, grid.y_edges), places, strict=True):
        decimals = 7 - math.floor(math.log10((edges[-1] - edges[0]) / len(edges)))
        details[key] = (edges.round(decimals) if abs(decimals) < 23 else edges).tolist()  # 10²² is exact
        details[f"{key}_cell"] = index.tolist()
        bounds = np.array([None, *details[key], None])
        table[f"{name}_from"], table[f"{name}_to"] = bounds[index].tolist(), bounds[index + 1].tolist()
    return Chart(table={**table, "weight": to_weight_cells(grid.weights[places])}, details=details)


def _negated(chart: Chart) -> Chart:
    """The table holds target minus prediction, and every picture the opposite."""
    edges, places = chart.details["y"], chart.details["y_cell"]
    flipped = {"y": [-edge for edge in reversed(edges)], "y_cell": [len(edges) - at for at in places]}
    return chart.model_copy(update={"details": chart.details | flipped})


def _weights(chart: Chart) -> Floats:
    details = chart.details
    found = np.zeros((len(details["x"]) + 1, len(details["y"]) + 1))
    found[details["x_cell"], details["y_cell"]] = chart.table["weight"]
    return found


def _with_rim(edges: list[float]) -> Floats:
    step = (edges[-1] - edges[0]) / (len(edges) - 1)
    return np.array([edges[0] - step, *edges, edges[-1] + step])


def _plot(axes: Axes, chart: Chart) -> str:
    """Shade the cells, put outliers on the rim, and say how to read both."""
    from matplotlib.colors import LinearSegmentedColormap

    found = _weights(chart)
    x, y = _with_rim(chart.details["x"]), _with_rim(chart.details["y"])
    inside = np.pad(found[1:-1, 1:-1], 1)
    shades = LinearSegmentedColormap.from_list("density", ["#a9d3f0", BLUE, "#06243d"])
    depth = np.ma.log(inside.T)
    least, most = (depth.min(), depth.max()) if depth.count() else (0, 0)
    axes.pcolormesh(x, y, depth, cmap=shades, vmin=least - 0.3, vmax=max(most, least + 1.5), zorder=1.7)
    if (outside := found - inside).any():
        column, row = np.nonzero(outside)
        middles = (x[column] / 2 + x[column + 1] / 2), (y[row] / 2 + y[row + 1] / 2)
        name = f"Beyond the axes: {format_percent(outside.sum() / found.sum())} of the rows"
        axes.plot(*middles, "x", color=RED, markersize=5, clip_on=False, label=name)
    axes.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
    axes.locator_params(nbins=6)
    add_thousands_separators(axes.xaxis, axes.yaxis)
    return f"Darker cells hold more rows, on a log scale up to {format_number(inside.max())}."
