"""The confusion matrix."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ....charts.artifact import Listing, ListingArtifact, Setting
from ....charts.style import (
    BLUE,
    FIGURE_WIDTH,
    INK,
    Axes,
    Figure,
    add_thousands_separators,
    estimate_label_width,
    finish_figure,
    make_labels,
    set_axis_labels,
    set_row_labels,
)
from ....charts.tables import choose_size_heading, make_class_listing, make_truncated_listing, to_cells, to_weight_cells
from ....charts.wording import format_number, format_percent
from ....core import limits
from ....core.rows import Array, Floats
from ....core.statistic import Statistic
from ....result.model import Result
from ....result.records import Chart
from ....statistics.counts import ConfusionMargins, LabelPairs, SparseConfusion
from .class_table import class_table

_SHARES = {"rows": "each actual class", "columns": "each predicted class", "all": "all rows", "none": "all rows"}
_WITH_SHARES = 10  # up to this many classes, a cell has room for its share under its count
_WITH_COUNTS = 32
_MOST_CONFUSIONS = 20
_WITH_LABELS = 60  # past this many, only some classes are labelled, and the table leaves empty cells out


class ConfusionMatrix(ListingArtifact):
    """The weighted count and the share of each pair of actual and predicted label.

    Past 1,000 classes it holds only the most frequent confusions, and the page has each class's own figures.
    """

    name = "confusion_matrix"
    tasks = ("binary", "multiclass")
    by_default = True
    normalize: Literal["rows", "columns", "all", "none"] = Field(
        "rows", description="what the shares and colours are relative to; `none` colours by count"
    )

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [SparseConfusion()]

    def chart(self, setting: Setting, pairs: LabelPairs) -> Chart:
        classes = [setting.classes[at] for at in setting.class_order]
        place, size = np.argsort(setting.class_order), len(classes)
        actual, predicted, counts = place[pairs.actual], place[pairs.predicted], pairs.weight
        if size <= _WITH_LABELS:
            counts = np.bincount(actual * size + predicted, counts, size * size).astype(np.float64)
            actual, predicted = np.divmod(np.arange(size * size), size)
        within = {"rows": actual, "columns": predicted}.get(self.normalize, np.zeros_like(actual))
        shares = counts / np.bincount(within, counts)[within]
        details: dict[str, Any] = {"classes": classes}
        if size > limits.MATRIX_CLASSES:
            margins = _margins(size, actual, predicted, counts)
            details["margins"] = [to_weight_cells(one) for one in (margins.tp, margins.fp, margins.fn)]
            kept = _most_frequent(actual, predicted, counts)[: limits.LISTED_CONFUSIONS]
            details["confusions"] = int(np.count_nonzero(actual != predicted))
            actual, predicted, counts, shares = actual[kept], predicted[kept], counts[kept], shares[kept]
        names = np.array(classes, object)
        table = {
            "actual": names[actual].tolist(),
            "predicted": names[predicted].tolist(),
            "count": to_weight_cells(counts),
            "share": to_cells(shares),
        }
        return Chart(table=table, details=details)

    def make_listings(self, result: Result, max_rows: int) -> Sequence[Listing]:
        if result.data.positive_label is not None:
            return []
        chart = result.charts[self.name]
        classes, actual, predicted, counts = _entries(chart)
        stored = chart.details.get("margins")
        margins = (
            ConfusionMargins(*np.array(stored, float)) if stored else _margins(len(classes), actual, predicted, counts)
        )
        mistakes, sizes = _most_frequent(actual, predicted, counts), margins.actual[actual]
        rows = (
            (
                f"{classes[actual[at]]} → {classes[predicted[at]]}",
                format_number(counts[at]),
                format_percent(counts[at] / sizes[at]),
            )
            for at in mistakes
        )
        headings = ["actual → predicted", choose_size_heading(result), "of the actual class"]
        count = chart.details.get("confusions", len(mistakes))
        confusions = make_truncated_listing("The most frequent confusions", headings, rows, count, _MOST_CONFUSIONS)
        return [
            make_class_listing(result, "class", class_table(classes, margins), max_rows),
            *[confusions] * bool(count),
        ]

    def draw(self, figure: Figure, result: Result) -> None:
        chart, axes = result.charts[self.name], figure.add_subplot()
        if "margins" in chart.details:
            _draw_confusions(figure, axes, result, chart)
            return
        classes, actual, predicted, listed = _entries(chart)
        counts, shares = np.zeros((2, len(classes), len(classes)))
        counts[actual, predicted], shares[actual, predicted] = listed, np.array(chart.table["share"], float)
        shade = counts / counts.max() if self.normalize in ("all", "none") else np.nan_to_num(shares)
        # The root keeps a few mistakes visible beside a full diagonal.
        shade = np.sqrt(shade) if len(classes) > 3 else shade
        edges = np.arange(len(classes) + 1) - 0.5
        gap = 1.0 if len(classes) <= _WITH_LABELS else 0.0
        axes.pcolormesh(edges, edges, shade, cmap="Blues", vmin=-0.06, vmax=1.1, edgecolors="white", linewidth=gap)

        step = -(-len(classes) // _WITH_LABELS)
        names = make_labels(classes[::step], 40)
        left = estimate_label_width(names) + 0.65
        across = max(FIGURE_WIDTH - left - 0.3, min(0.3 * len(classes), 9.0))
        slanted = estimate_label_width(names) + 0.1 > across / len(names)
        ticks = range(0, len(classes), step)
        turned: dict[str, Any] = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks(ticks, names, color=INK, **turned)
        axes.set_yticks(ticks, names, color=INK)
        axes.invert_yaxis()
        axes.tick_params(length=0, pad=5)
        axes.grid(False)
        axes.spines[:].set_visible(False)
        set_axis_labels(axes, "Predicted label", "Actual label")
        if len(classes) <= _WITH_COUNTS:
            _write_cells(axes, counts, shares, shade, across / len(classes))
        at = "" if result.threshold is None else f" at threshold {result.threshold}"
        finish_figure(
            figure,
            "Confusion matrix",
            f"Counts{at}, with shares of {_SHARES[self.normalize]}"
            + ("." if len(classes) <= _WITH_SHARES else " as colours."),
            height=max(3.7, min(0.45 * len(classes), 0.8 * across)),
            left=left,
            below=0.6 + (0.87 * estimate_label_width(names) if slanted else 0),
            figure_width=left + across + 0.3,
        )


def _draw_confusions(figure: Figure, axes: Axes, result: Result, chart: Chart) -> None:
    """In place of a matrix whose cells would be smaller than a pixel."""
    actual, predicted, counts = (chart.table[name][:_MOST_CONFUSIONS] for name in ("actual", "predicted", "count"))
    shown = list(dict.fromkeys([*actual, *predicted]))
    short = dict(zip(shown, make_labels(shown, 24), strict=True))
    names = [f"{short[one]} → {short[other]}" for one, other in zip(actual, predicted, strict=True)]
    axes.barh(range(len(names)), counts, 0.7, color=BLUE)
    set_row_labels(axes, names or ["No mistakes"])
    set_axis_labels(axes, choose_size_heading(result).capitalize(), "")
    add_thousands_separators(axes.xaxis)
    classes, confusions = len(chart.details["classes"]), chart.details["confusions"]
    subtitle = f"Actual → predicted: {len(names)} of the {confusions:,} pairs that occur among {classes:,} classes."
    finish_figure(
        figure,
        "The most frequent confusions",
        subtitle,
        height=3.8,
        left=estimate_label_width(names or ["No mistakes"]) + 0.35,
    )


def _margins(classes: int, actual: Array, predicted: Array, counts: Floats) -> ConfusionMargins:
    wrong = np.where(actual != predicted, counts, 0)
    pairs = ((actual, counts - wrong), (predicted, wrong), (actual, wrong))
    return ConfusionMargins(*(np.bincount(at, size, classes).astype(np.float64) for at, size in pairs))


def _most_frequent(actual: Array, predicted: Array, counts: Floats) -> Array:
    """The indexes of the mistakes."""
    wrong = np.flatnonzero((actual != predicted) & (counts > 0))
    return wrong[np.argsort(-counts[wrong], kind="stable")]


def _entries(chart: Chart) -> tuple[list[str], Array, Array, Floats]:
    """The classes, and each listed cell's row, column and count."""
    index = {name: at for at, name in enumerate(chart.details["classes"])}
    actual, predicted = (np.array([index[name] for name in chart.table[side]], int) for side in ("actual", "predicted"))
    return list(index), actual, predicted, np.array(chart.table["count"], np.float64)


def _write_cells(axes: Axes, counts: Floats, shares: Floats, shade: Floats, inches: float) -> None:
    roomy = len(counts) <= _WITH_SHARES
    texts = {place: format_number(counts.item(place)) for place in np.ndindex(counts.shape) if roomy or counts[place]}
    longest = max(6 if roomy else 3, *map(len, texts.values()))
    size = min(13 if len(counts) < 5 else 9, 105 * inches / longest)
    for place, text in texts.items():
        if roomy and counts[place]:
            text += f"\n{format_percent(shares.item(place))}"
        colour = "white" if shade[place] > 0.64 else INK
        axes.text(place[1], place[0], text, ha="center", va="center", size=size, color=colour)
