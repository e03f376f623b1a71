"""The table of the labels."""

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
from ...core.statistic import Statistic
from ...result.model import Result
from ...result.records import Chart
from ...statistics.counts import ClassCounts, ConfusionMargins
from ..classification.charts.class_table import class_table


class Labels(ListingArtifact):
    """Each label's precision, recall and F1, the weakest first."""

    name = "labels"
    tasks = ("multilabel",)
    by_default = True
    worst: int = Field(30, ge=1, le=100, description="how many labels to draw; the table has them all")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [ClassCounts()]

    def chart(self, setting: Setting, labels: ConfusionMargins) -> Chart:
        return Chart(table=class_table(setting.classes, labels))

    def make_listings(self, result: Result, max_rows: int) -> Sequence[Listing]:
        return [make_class_listing(result, "label", result.charts[self.name].table, max_rows)]

    def draw(self, figure: Figure, result: Result) -> None:
        axes, whole = figure.add_subplot(), result.charts[self.name].table
        table = {name: column[: self.worst] for name, column in whole.items()}
        y, (f1, precision, recall) = (
            np.arange(len(table["label"])),
            (np.array(table[name], float) for name in ("f1", "precision", "recall")),
        )
        axes.hlines(y, precision, recall, FAINT, linewidth=2)
        axes.plot(f1, y, "o", color=BLUE, label="F1", clip_on=False, zorder=4)
        axes.plot(precision, y, "^", color=ORANGE, markersize=5, label="Precision", clip_on=False)
        axes.plot(recall, y, "s", color=GREEN, markersize=4.5, label="Recall", clip_on=False)
        if (baseline := result.baseline) and (theirs := baseline.charts.get(self.name)):
            before = dict(zip(theirs.table["label"], theirs.table["f1"], strict=True))
            name = f"F1 of {make_baseline_label(baseline.name, 22)}"
            axes.plot(
                [before.get(one, np.nan) for one in table["label"]],
                y,
                "o",
                color=MUTED,
                fillstyle="none",
                label=name,
                clip_on=False,
            )
        names = make_labels_with_counts(table["label"], map(round, table["support"]))
        set_row_labels(axes, names)
        axes.set_xlim(UNIT_LIMITS)
        cut = (
            f"The {len(y)} weakest of {len(whole['label']):,}" if len(y) < len(whole["label"]) else "The weakest first"
        )
        subtitle = f"{cut}, by F1. The rows that have each label are in brackets."
        finish_figure(
            figure,
            "Labels",
            subtitle,
            height=max(1.5, 0.21 * len(y)),
            left=estimate_label_width(names) + 0.35,
            below=0.4,
        )
