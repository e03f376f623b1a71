"""The confusion matrix."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ....charts.cells import cells, weights
from ....charts.listings import first_rows, size_heading, weakest_first
from ....charts.style import INK, WIDTH, Axes, Figure, finish, labels, name_axes, room_for
from ....charts.wording import number, percent
from ....core.artifact import Listed, Listing, Setting
from ....core.result import Chart, Result
from ....core.rows import Array, Floats
from ....core.statistic import Statistic
from ....statistics.counts import Confusion, Margins
from .class_table import class_table

_SHARES = {
    "rows": (1, "each actual class"),
    "columns": (0, "each predicted class"),
    "all": (None, "all rows"),
    "none": (None, "all rows"),
}
_WITH_SHARES = 10  # up to this many classes, a cell has room for its share under its count
_WITH_COUNTS = 32
_MOST_CONFUSIONS = 20
_WITH_LABELS = 60  # past this many, only some classes are labelled, and the table leaves empty cells out


class ConfusionMatrix(Listed):
    """The weighted count and the share of each pair of actual and predicted label."""

    name = "confusion_matrix"
    tasks = ("binary", "multiclass")
    by_default = True
    normalize: Literal["rows", "columns", "all", "none"] = Field(
        "rows", description="what the shares and colours are relative to; `none` colours by count"
    )

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [Confusion()]

    def chart(self, setting: Setting, matrix: Floats) -> Chart:
        order = list(setting.class_order)
        classes, matrix = np.array(setting.classes, object)[order], matrix[np.ix_(order, order)]
        axis, _ = _SHARES[self.normalize]
        shares = matrix / matrix.sum(axis=axis, keepdims=True)
        listed = np.nonzero((matrix > 0) | (len(order) <= _WITH_LABELS))
        table = {
            "actual": classes[listed[0]].tolist(),
            "predicted": classes[listed[1]].tolist(),
            "count": weights(matrix[listed]),
            "share": cells(shares[listed]),
        }
        return Chart(table=table, details={"classes": classes.tolist()})

    def listings(self, result: Result, most: int) -> Sequence[Listing]:
        if result.data.positive_label is not None:
            return []
        classes, actual, predicted, counts = _entries(result.charts[self.name])
        wrong = np.where(actual != predicted, counts, 0)
        pairs = ((actual, counts - wrong), (predicted, wrong), (actual, wrong))
        margins = Margins(*(np.bincount(at, size, len(classes)).astype(np.float64) for at, size in pairs))
        mistakes, sizes = np.argsort(-wrong, kind="stable")[: np.count_nonzero(wrong)], margins.actual[actual]
        rows = (
            (f"{classes[actual[at]]} → {classes[predicted[at]]}", number(wrong[at]), percent(wrong[at] / sizes[at]))
            for at in mistakes
        )
        headings = ["actual → predicted", size_heading(result), "of the actual class"]
        confusions = first_rows("The most frequent confusions", headings, rows, len(mistakes), _MOST_CONFUSIONS)
        return [weakest_first(result, "class", class_table(classes, margins), most), *[confusions] * bool(wrong.any())]

    def draw(self, figure: Figure, result: Result) -> None:
        chart, axes = result.charts[self.name], figure.add_subplot()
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
        names = labels(classes[::step], 40)
        left = room_for(names) + 0.65
        across = max(WIDTH - left - 0.3, min(0.3 * len(classes), 9.0))
        slanted = room_for(names) + 0.1 > across / len(names)
        ticks = range(0, len(classes), step)
        turned: dict[str, Any] = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks(ticks, names, color=INK, **turned)
        axes.set_yticks(ticks, names, color=INK)
        axes.invert_yaxis()
        axes.tick_params(length=0, pad=5)
        axes.grid(False)
        axes.spines[:].set_visible(False)
        name_axes(axes, "Predicted label", "Actual label")
        if len(classes) <= _WITH_COUNTS:
            _write_cells(axes, counts, shares, shade, across / len(classes))
        at = "" if result.threshold is None else f" at threshold {result.threshold}"
        finish(
            figure,
            "Confusion matrix",
            f"Counts{at}, with shares of {_SHARES[self.normalize][1]}"
            + ("." if len(classes) <= _WITH_SHARES else " as colours."),
            height=max(3.7, min(0.45 * len(classes), 0.8 * across)),
            left=left,
            below=0.6 + (0.87 * room_for(names) if slanted else 0),
            whole_width=left + across + 0.3,
        )


def _entries(chart: Chart) -> tuple[list[str], Array, Array, Floats]:
    """The classes, and each listed cell's row, column and count."""
    index = {name: at for at, name in enumerate(chart.details["classes"])}
    actual, predicted = (np.array([index[name] for name in chart.table[side]]) for side in ("actual", "predicted"))
    return list(index), actual, predicted, np.array(chart.table["count"], np.float64)


def _write_cells(axes: Axes, counts: Floats, shares: Floats, shade: Floats, inches: float) -> None:
    roomy = len(counts) <= _WITH_SHARES
    texts = {place: number(counts.item(place)) for place in np.ndindex(counts.shape) if roomy or counts[place]}
    longest = max(6 if roomy else 3, *map(len, texts.values()))
    size = min(13 if len(counts) < 5 else 9, 105 * inches / longest)
    for place, text in texts.items():
        if roomy and counts[place]:
            text += f"\n{percent(shares.item(place))}"
        colour = "white" if shade[place] > 0.64 else INK
        axes.text(place[1], place[0], text, ha="center", va="center", size=size, color=colour)
