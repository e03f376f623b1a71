"""Which classes are the weakest, and what they are taken for: the report's tables, and the bars of the confusions.

A *confusion* is a cell off the diagonal of the confusion matrix. A class's *main confusion* is the largest in its row,
and so names the class that it is most often taken for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ....charts.artifact import Listing
from ....charts.style import (
    BLUE,
    FIGURE_WIDTH,
    FONT,
    INK,
    ORANGE,
    Axes,
    Figure,
    add_thousands_separators,
    estimate_label_width,
    finish_figure,
    make_labels,
    set_row_labels,
)
from ....charts.tables import ChartTable, choose_size_heading, make_class_listing, to_cells, to_weight_cells
from ....charts.wording import format_number, format_percent
from ....core.rows import Array, Floats
from ....result.model import Result
from ....statistics.counts import ConfusionMargins, Counts, LabelPairs
from ..label_metrics import F1, Precision, Recall

_MAX_FREQUENT_CONFUSIONS = 20
_MAX_WEAK_CLASSES = 10
_TAKEN_FOR = "most often taken for"
_COLUMN_GAP = 0.15  # inches, between the two columns of names beside the bars
_TICK_LABEL_PADDING = 0.05  # inches
_MIN_BARS_WIDTH = 2.4  # inches


def make_class_table(labels: Sequence[str], margins: ConfusionMargins) -> ChartTable:
    """Return a table with each class's label, F1, precision, recall, support, tp, fp and fn.

    The class with the lowest F1 comes first. Of classes with the same F1, the largest comes first.
    """
    rates = _compute_rates(margins)
    weights = {"support": margins.actual, "tp": margins.tp, "fp": margins.fp, "fn": margins.fn}
    order = _sort_weakest_first(margins)

    table = {"label": [labels[index] for index in order]}
    table |= {name: to_cells(column[order]) for name, column in rates.items()}
    table |= {name: to_weight_cells(column[order]) for name, column in weights.items()}
    return table


def _compute_rates(margins: ConfusionMargins) -> dict[str, Floats]:
    counts = Counts(margins.tp, margins.fp, margins.fn, tn=np.zeros_like(margins.tp))  # no rate here reads tn
    with np.errstate(invalid="ignore"):
        return {metric.name: metric.formula(counts) for metric in (F1(), Precision(), Recall())}


def _sort_weakest_first(margins: ConfusionMargins) -> Array:
    return np.lexsort((-margins.actual, _compute_rates(margins)["f1"]))


def compute_margins(cells: LabelPairs, class_count: int) -> ConfusionMargins:
    """Return each class's tp, fp and fn, given all the filled cells of a confusion matrix."""

    def sum_by_class(class_indexes: Array, weights: Floats) -> Floats:
        return np.bincount(class_indexes, weights, class_count).astype(np.float64)

    wrong_weight = np.where(cells.actual != cells.predicted, cells.weight, 0)
    return ConfusionMargins(
        tp=sum_by_class(cells.actual, cells.weight - wrong_weight),
        fp=sum_by_class(cells.predicted, wrong_weight),
        fn=sum_by_class(cells.actual, wrong_weight),
    )


def rank_confusions(cells: LabelPairs) -> Array:
    """Return the indexes of the filled cells off the diagonal, from the most frequent down."""
    confusions = np.flatnonzero((cells.actual != cells.predicted) & (cells.weight > 0))
    return confusions[np.argsort(-cells.weight[confusions], kind="stable")]


def find_main_confusions(cells: LabelPairs) -> dict[int, int]:
    """Return the index of the cell with each class's main confusion, by class, for the classes that have one."""
    ranked = rank_confusions(cells)
    classes, first_places = np.unique(cells.actual[ranked], return_index=True)
    return dict(zip(classes.tolist(), ranked[first_places].tolist(), strict=True))


@dataclass(frozen=True)
class Mistakes:
    """What a result stores about a classifier's mistakes."""

    classes: Sequence[str]
    cells: LabelPairs
    """The stored cells of the matrix, with indexes into `classes`. With very many classes, some are missing."""
    margins: ConfusionMargins
    confusion_count: int
    """How many confusions occur, stored or not."""

    @cached_property
    def _main_confusions(self) -> dict[int, int]:
        return find_main_confusions(self.cells)

    def make_listings(self, result: Result, max_rows: int) -> list[Listing]:
        """Return the table of classes and, if there are mistakes, the table of confusions."""
        weakest_first = _sort_weakest_first(self.margins).tolist()
        names, shares = zip(*map(self._describe_main_confusion, weakest_first), strict=True)
        table = make_class_table(self.classes, self.margins)
        further_columns = {_TAKEN_FOR: names, "share of the class": shares}
        class_listing = make_class_listing(result, "class", table, further_columns, max_rows)
        listings = [replace(class_listing, name_columns=(0, class_listing.headings.index(_TAKEN_FOR)))]

        frequent, of_weak_classes = self._select_confusions()
        if frequent:
            rows = [
                (*self._name_classes(cell), format_number(self.cells.weight.item(cell)), self._format_share(cell))
                for cell in frequent + of_weak_classes
            ]
            title = "The most frequent confusions" + (", and those of the weakest classes" if of_weak_classes else "")
            headings = ["actual", "predicted", choose_size_heading(result), "of the actual class"]
            unshown_count = self.confusion_count - len(rows)
            footer = f"Not shown: {unshown_count:,} more." if unshown_count else ""
            listings.append(Listing(title, headings, rows, footer, name_columns=(0, 1)))
        return listings

    def draw(self, figure: Figure, result: Result) -> None:
        """Draw a bar for each of the listed confusions, beside a column of actual and one of predicted classes."""
        frequent, of_weak_classes = self._select_confusions()
        shown = frequent + of_weak_classes
        pairs = [self._name_classes(cell) for cell in shown]
        names = list(dict.fromkeys(name for pair in pairs for name in pair))
        label_by_name = dict(zip(names, make_labels(names, 30, among=self.classes), strict=True))
        actual_labels = [label_by_name[actual] for actual, _ in pairs]
        predicted_labels = [label_by_name[predicted] for _, predicted in pairs]

        axes = figure.add_subplot()
        for cells, colour, legend_label in (
            (frequent, BLUE, "Most frequent"),
            (of_weak_classes, ORANGE, "Most frequent of a weak class"),
        ):
            if cells:
                rows = [shown.index(cell) for cell in cells]
                bars = axes.barh(rows, self.cells.weight[cells], 0.7, color=colour, label=legend_label)
                axes.bar_label(bars, [self._format_share(cell) for cell in cells], padding=3, size=8)
        set_row_labels(axes, predicted_labels or ["No mistakes"])
        axes.margins(x=0.2)  # room for the shares
        axes.set_xlabel(choose_size_heading(result).capitalize())
        axes.locator_params(axis="x", nbins=5)
        add_thousands_separators(axes.xaxis)

        # An arrow between two names would point backwards in a script that runs from right to left.
        predicted_width = estimate_label_width([*predicted_labels, "No mistakes"]) + _COLUMN_GAP
        for y, label in enumerate(actual_labels):
            _write_left_of_axes(axes, label, y, predicted_width)
        _write_left_of_axes(axes, "Actual", -1, predicted_width, weight="bold", family=FONT)
        _write_left_of_axes(axes, "Predicted", -1, _TICK_LABEL_PADDING, weight="bold", family=FONT)

        subtitle = (
            f"{len(shown)} of the {self.confusion_count:,} pairs that occur among {len(self.classes):,} classes, "
            "each with its share of the actual class."
        )
        left = estimate_label_width([*actual_labels, "Actual"]) + predicted_width + 0.25
        finish_figure(
            figure,
            "Confusions",
            subtitle,
            height=max(1.0, 0.19 * len(shown)),
            left=left,
            above=0.2,
            figure_width=max(FIGURE_WIDTH, left + _MIN_BARS_WIDTH),
        )

    def _select_confusions(self) -> tuple[list[int], list[int]]:
        """Return the cells of the most frequent confusions, and then the main ones of the weakest classes.

        A rare class may be wrong in every row, and still have too few of them for the first list.
        """
        frequent: list[int] = rank_confusions(self.cells)[:_MAX_FREQUENT_CONFUSIONS].tolist()
        main_confusions = self._main_confusions
        weakest_first = [index for index in _sort_weakest_first(self.margins).tolist() if index in main_confusions]
        of_weak_classes = [main_confusions[index] for index in weakest_first[:_MAX_WEAK_CLASSES]]
        return frequent, [cell for cell in of_weak_classes if cell not in frequent]

    def _describe_main_confusion(self, class_index: int) -> tuple[str, str]:
        """Return what a class is most often taken for, and the share of the class that is."""
        cell = self._main_confusions.get(class_index)
        if cell is None:
            # An earlier release kept only the most frequent confusions of very many classes.
            return "(not stored)" if self.margins.fn[class_index] else "", ""
        _, predicted = self._name_classes(cell)
        return predicted, self._format_share(cell)

    def _name_classes(self, cell: int) -> tuple[str, str]:
        return self.classes[self.cells.actual[cell]], self.classes[self.cells.predicted[cell]]

    def _format_share(self, cell: int) -> str:
        actual = self.cells.actual[cell]
        return format_percent(self.cells.weight[cell] / (self.margins.tp[actual] + self.margins.fn[actual]))


def _write_left_of_axes(axes: Axes, text: str, y: int, inches: float, **font: Any) -> None:
    """Write a text at the height of row `y`, so that it ends this many inches left of the plot."""
    axes.annotate(
        text,
        xy=(0, y),
        xycoords=("axes fraction", "data"),
        xytext=(-72 * inches, 0),
        textcoords="offset points",
        annotation_clip=False,
        ha="right",
        va="center_baseline",
        size=9,
        color=INK,
        **font,
    )
