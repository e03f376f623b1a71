"""The multilabel task's chart `labels`, which shows how well each label is predicted.

`chart` stores a table with a row for each label in the result. The picture and the report's listing are made from that
table alone, so a stored result can be drawn without its data.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from ...charts.artifact import Listing, ListingArtifact, Setting
from ...charts.style import (
    BLUE,
    FAINT,
    GREEN,
    MUTED,
    ORANGE,
    UNIT_LIMITS,
    Figure,
    estimate_label_width,
    finish_figure,
    make_baseline_label,
    make_labels_with_counts,
    set_row_labels,
)
from ...charts.tables import make_class_listing
from ...charts.wording import format_number, is_weighted
from ...core.statistic import Statistic
from ...result.model import Result
from ...result.records import Chart
from ...statistics.counts import ClassCounts, ConfusionMargins
from ..classification.charts.mistakes import make_class_table

_INCHES_PER_LABEL = 0.21
_MIN_PLOT_INCHES = 1.5


class Labels(ListingArtifact):
    """Each label's precision, recall and F1, the weakest first."""

    name = "labels"
    tasks = ("multilabel",)
    by_default = True
    worst: int = Field(30, ge=1, le=100, description="how many labels to draw; the table has them all")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [ClassCounts()]

    def chart(self, setting: Setting, margins: ConfusionMargins) -> Chart:
        return Chart(table=make_class_table(setting.classes, margins))

    def make_listings(self, result: Result, max_rows: int) -> Sequence[Listing]:
        """Return the table of labels. One label does not take another's place, so it shows each one's two mistakes."""
        table = result.charts[self.name].table
        unit = " (weight)" if is_weighted(result) else ""
        mistakes = {
            f"missed{unit}": map(format_number, table["fn"]),
            f"wrongly given{unit}": map(format_number, table["fp"]),
        }
        return [make_class_listing(result, "label", table, mistakes, max_rows)]

    def draw(self, figure: Figure, result: Result) -> None:
        """Draw a row for each of the weakest labels, with marks for its three rates and for the baseline's F1."""
        table = result.charts[self.name].table  # sorted by F1, the lowest first
        shown = {name: column[: self.worst] for name, column in table.items()}
        labels = shown["label"]
        y = np.arange(len(labels))
        precision = np.array(shown["precision"], float)
        recall = np.array(shown["recall"], float)

        axes = figure.add_subplot()
        axes.hlines(y, precision, recall, FAINT, linewidth=2)
        axes.plot(np.array(shown["f1"], float), y, "o", color=BLUE, label="F1", clip_on=False, zorder=4)
        axes.plot(precision, y, "^", color=ORANGE, markersize=5, label="Precision", clip_on=False)
        axes.plot(recall, y, "s", color=GREEN, markersize=4.5, label="Recall", clip_on=False)
        if result.baseline and self.name in result.baseline.charts:
            baseline_table = result.baseline.charts[self.name].table
            f1_by_label = dict(zip(baseline_table["label"], baseline_table["f1"], strict=True))
            baseline_f1 = [f1_by_label.get(label, np.nan) for label in labels]
            legend = f"F1 of {make_baseline_label(result.baseline.title, max_width=22)}"
            axes.plot(baseline_f1, y, "o", color=MUTED, fillstyle="none", label=legend, clip_on=False)

        row_labels = make_labels_with_counts(labels, shown["support"], among=table["label"])
        set_row_labels(axes, row_labels)
        axes.set_xlim(UNIT_LIMITS)
        label_count = len(table["label"])
        selection = (
            f"The {len(labels)} weakest of {label_count:,}" if len(labels) < label_count else "The weakest first"
        )
        sizes = "Each label's sum of weights is" if is_weighted(result) else "The rows that have each label are"
        finish_figure(
            figure,
            "Labels",
            f"{selection}, by F1. {sizes} in brackets.",
            height=max(_MIN_PLOT_INCHES, _INCHES_PER_LABEL * len(labels)),
            left=estimate_label_width(row_labels) + 0.35,
            below=0.4,
        )
