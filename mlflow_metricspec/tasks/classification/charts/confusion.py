"""The chart `confusion_matrix`. The report's tables of classes and confusions, in mistakes.py, follow from it.

The stored table has a row for each cell of the matrix, and `details["classes"]` gives the order of the classes. The
more classes there are, the less is stored:

- Up to 60 classes: every cell.
- Up to 1,000 classes: the cells that are not empty.
- Beyond that: only the most frequent *confusions*, which are the cells off the diagonal. `details["margins"]` then
  holds each class's tp, fp and fn, and `details["confusions"]` counts all confusions. Where the confusion that a
  class has most often is too rare for the table, it is in `details["rare_confusions"]`, which has the table's columns
  with the indexes of the classes in place of their labels. The picture is a bar chart.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ....charts.artifact import Listing, ListingArtifact, Setting
from ....charts.style import (
    FIGURE_WIDTH,
    INK,
    Axes,
    Figure,
    estimate_label_width,
    finish_figure,
    make_labels,
    set_axis_labels,
)
from ....charts.tables import ChartTable, choose_size_heading, to_cells, to_weight_cells
from ....charts.wording import format_number, format_percent, is_weighted
from ....core import limits
from ....core.rows import Array, Floats
from ....core.statistic import Statistic
from ....result.model import Result
from ....result.records import Chart
from ....statistics.counts import ConfusionMargins, LabelPairs, SparseConfusion
from .mistakes import Mistakes, compute_margins, find_main_confusions, rank_confusions
from .threshold_grid import format_threshold

_MAX_CLASSES_WITH_SHARES = 10  # up to this many classes, a cell has room for its share under its count
_MAX_CLASSES_WITH_COUNTS = 32  # up to this many, a cell has room for its count
_MAX_CLASSES_IN_FULL = 60  # past this many, only some classes are labelled, and the table leaves empty cells out
_DARK_SHADE = 0.64  # a darker cell gets white text
_DENOMINATOR_PHRASES = {"rows": "each actual class", "columns": "each predicted class"}
"""For `normalize: rows` and `columns`, how the subtitle continues after "with shares of"."""


class ConfusionMatrix(ListingArtifact):
    """The weighted count and the share of each pair of actual and predicted label.

    With more than 1,000 classes, it holds only the most frequent confusions, and the most frequent one of each class.
    The report still lists each class's precision, recall and F1.
    """

    name = "confusion_matrix"
    tasks = ("binary", "multiclass")
    by_default = True
    normalize: Literal["rows", "columns", "all", "none"] = Field(
        "rows", description="what the shares and colours are relative to; `none` colours by count"
    )

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [SparseConfusion()]

    def chart(self, setting: Setting, cells: LabelPairs) -> Chart:
        # Number the classes in the order that the spec asks for.
        classes = [setting.classes[index] for index in setting.class_order]
        position = np.argsort(setting.class_order)
        cells = LabelPairs(position[cells.actual], position[cells.predicted], cells.weight)
        if len(classes) <= _MAX_CLASSES_IN_FULL:
            cells = _add_empty_cells(cells, len(classes))
        shares = self._compute_shares(cells)

        def to_columns(kept: Array) -> tuple[list[int], list[int], list[Any], list[Any]]:
            actual, predicted = cells.actual[kept].tolist(), cells.predicted[kept].tolist()
            return actual, predicted, to_weight_cells(cells.weight[kept]), to_cells(shares[kept])

        details: dict[str, Any] = {"classes": classes}
        kept = np.arange(len(cells.weight))
        if len(classes) > limits.MATRIX_CLASSES:
            margins = compute_margins(cells, len(classes))
            details["margins"] = [to_weight_cells(margin) for margin in (margins.tp, margins.fp, margins.fn)]
            details["confusions"] = int(np.count_nonzero(cells.actual != cells.predicted))
            kept = rank_confusions(cells)[: limits.LISTED_CONFUSIONS]
            main_confusions = np.array(list(find_main_confusions(cells).values()), int)
            details["rare_confusions"] = list(to_columns(np.setdiff1d(main_confusions, kept)))
        return Chart(table=_make_table(classes, *to_columns(kept)), details=details)

    def table(self, result: Result) -> ChartTable:
        return _gather_stored_table(result.charts[self.name])

    def make_listings(self, result: Result, max_rows: int) -> Sequence[Listing]:
        """Return a multiclass task's table of classes and, if there are mistakes, its table of confusions."""
        if result.data.positive_label is not None:
            return []
        return _read_mistakes(result.charts[self.name]).make_listings(result, max_rows)

    def draw(self, figure: Figure, result: Result) -> None:
        chart = result.charts[self.name]
        if "margins" in chart.details:  # so many classes that a cell would be smaller than a pixel
            _read_mistakes(chart).draw(figure, result)
        else:
            self._draw_matrix(figure, chart, result)

    def _compute_shares(self, cells: LabelPairs) -> Floats:
        """Return each cell's share of its row, of its column or of the whole matrix, as `normalize` says."""
        if self.normalize == "rows":
            group = cells.actual
        elif self.normalize == "columns":
            group = cells.predicted
        else:
            group = np.zeros_like(cells.actual)
        group_weights = np.bincount(group, cells.weight)
        return cells.weight / group_weights[group]

    def _draw_matrix(self, figure: Figure, chart: Chart, result: Result) -> None:
        classes, cells = _read_cells(chart)
        class_count = len(classes)
        counts = np.zeros((class_count, class_count))
        counts[cells.actual, cells.predicted] = cells.weight
        shares = np.zeros((class_count, class_count))
        shares[cells.actual, cells.predicted] = np.array(chart.table["share"], float)

        shades = counts / counts.max() if self.normalize in ("all", "none") else np.nan_to_num(shares)
        if class_count > 3:
            shades = np.sqrt(shades)  # keeps a few mistakes visible beside a full diagonal
        axes = figure.add_subplot()
        edges = np.arange(class_count + 1) - 0.5
        border = 1.0 if class_count <= _MAX_CLASSES_IN_FULL else 0.0
        axes.pcolormesh(edges, edges, shades, cmap="Blues", vmin=-0.06, vmax=1.1, edgecolors="white", linewidth=border)

        # All lengths are in inches.
        tick_step = math.ceil(class_count / _MAX_CLASSES_IN_FULL)
        tick_labels = make_labels(classes[::tick_step], 40, among=classes)
        label_width = estimate_label_width(tick_labels)
        left = label_width + 0.65
        matrix_width = max(FIGURE_WIDTH - left - 0.3, min(0.45 * class_count, 4.5), min(0.3 * class_count, 9.0))
        is_slanted = label_width + 0.1 > matrix_width / len(tick_labels)
        _label_classes(axes, range(0, class_count, tick_step), tick_labels, is_slanted)
        if class_count <= _MAX_CLASSES_WITH_COUNTS:
            _write_cell_texts(axes, counts, shares, shades, cell_width=matrix_width / class_count)

        subject = "Sums of weights" if is_weighted(result) else "Counts"
        if result.threshold is not None:
            subject += f" at threshold {format_threshold(result.threshold)}"
        denominator = _DENOMINATOR_PHRASES.get(self.normalize, f"all {choose_size_heading(result)}")
        ending = "." if class_count <= _MAX_CLASSES_WITH_SHARES else " as colours."
        slanted_label_height = 0.87 * label_width if is_slanted else 0  # 0.87 is the sine of 60°
        finish_figure(
            figure,
            "Confusion matrix",
            f"{subject}, with shares of {denominator}{ending}",
            height=max(3.7, min(0.45 * class_count, 0.8 * matrix_width)),
            left=left,
            below=0.6 + slanted_label_height,
            figure_width=left + matrix_width + 0.3,
        )


# The cells of the matrix


def _add_empty_cells(cells: LabelPairs, class_count: int) -> LabelPairs:
    """Return every cell of the matrix, row by row."""
    cell_count = class_count * class_count
    flat_indexes = cells.actual * class_count + cells.predicted
    weights = np.bincount(flat_indexes, cells.weight, cell_count).astype(np.float64)
    actual, predicted = np.divmod(np.arange(cell_count), class_count)
    return LabelPairs(actual, predicted, weights)


def _gather_stored_table(chart: Chart) -> ChartTable:
    """Return the stored table, followed by the main confusions that were too rare for it."""
    classes = chart.details["classes"]
    actual, predicted, counts, shares = chart.details.get("rare_confusions", ([], [], [], []))
    rare_table = _make_table(classes, actual, predicted, counts, shares)
    return {name: chart.table[name] + rare_table[name] for name in rare_table}


def _make_table(
    classes: Sequence[str], actual: Sequence[int], predicted: Sequence[int], counts: list[Any], shares: list[Any]
) -> ChartTable:
    return {
        "actual": [classes[index] for index in actual],
        "predicted": [classes[index] for index in predicted],
        "count": counts,
        "share": shares,
    }


def _read_cells(chart: Chart) -> tuple[list[str], LabelPairs]:
    """Return a stored chart's class labels, and its cells with indexes into those labels."""
    table = _gather_stored_table(chart)
    index_by_label = {label: index for index, label in enumerate(chart.details["classes"])}
    actual = np.array([index_by_label[label] for label in table["actual"]], int)
    predicted = np.array([index_by_label[label] for label in table["predicted"]], int)
    return list(index_by_label), LabelPairs(actual, predicted, np.array(table["count"], np.float64))


def _read_mistakes(chart: Chart) -> Mistakes:
    classes, cells = _read_cells(chart)
    if "margins" in chart.details:
        margins = ConfusionMargins(*np.array(chart.details["margins"], float))
        return Mistakes(classes, cells, margins, chart.details["confusions"])
    return Mistakes(classes, cells, compute_margins(cells, len(classes)), len(rank_confusions(cells)))


# Drawing


def _label_classes(axes: Axes, ticks: range, tick_labels: list[str], is_slanted: bool) -> None:
    """Label the matrix's rows and columns, with the first class at the top, and remove the frame and the grid."""
    slant: dict[str, Any] = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
    axes.set_xticks(ticks, tick_labels, color=INK, **slant)
    axes.set_yticks(ticks, tick_labels, color=INK)
    axes.invert_yaxis()
    axes.tick_params(length=0, pad=5)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    set_axis_labels(axes, "Predicted label", "Actual label")


def _write_cell_texts(axes: Axes, counts: Floats, shares: Floats, shades: Floats, cell_width: float) -> None:
    """Write the count into each filled cell. With few classes, add its share, and write the zeros too.

    The three arrays have the shape (classes, classes), and `cell_width` is in inches.
    """
    class_count = len(counts)
    has_room = class_count <= _MAX_CLASSES_WITH_SHARES
    texts = {cell: format_number(counts.item(cell)) for cell in np.ndindex(counts.shape) if has_room or counts[cell]}

    min_characters = len(">99.9%") if has_room else 3
    characters = max(min_characters, *map(len, texts.values()))
    max_font_size = 13 if class_count < 5 else 9
    font_size = min(max_font_size, 105 * cell_width / characters)  # a digit at 105 points is nearly an inch wide

    for (row, column), text in texts.items():
        if has_room and counts[row, column]:
            text += f"\n{format_percent(shares.item(row, column))}"
        colour = "white" if shades[row, column] > _DARK_SHADE else INK
        axes.text(column, row, text, ha="center", va="center", size=font_size, color=colour)
