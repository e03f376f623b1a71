"""The look that all charts share: colours, matplotlib settings, labels and layout.

A chart's `draw` method makes its axes, plots on them, and ends with `finish_figure`, which adds the titles and the
legend and sizes the figure. Layouts are fixed, and all lengths are in inches. matplotlib's automatic layout is not
used, because it draws the figure twice.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..result.model import Result
from ..result.records import BaselineInfo
from .abridging import measure_text_width
from .labels import get_label_record, wrap_text
from .labels import make_labels as make_labels
from .wording import HasMetrics, describe_definition, format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure as Figure
else:
    Axes = Axis = Figure = Any  # matplotlib is slow to import, and is needed only to draw

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE = "#0072b2"
RED = "#d55e00"
GREEN = "#009e73"
ORANGE = "#e69f00"
PINK = "#cc79a7"
SKY = "#56b4e9"
COLOURS = (BLUE, RED, GREEN, ORANGE, PINK, SKY)

# Three greys, from dark to light.
INK = "#1f2933"
MUTED = "#5f6b7a"
FAINT = "#c3cad3"

GUIDE_LINE: dict[str, Any] = {"color": MUTED, "linewidth": 1, "linestyle": ":", "zorder": 1.8}
"""matplotlib's keyword arguments for a dotted reference line behind the data."""
POINT_MARKER: dict[str, Any] = {"linestyle": "none", "markeredgecolor": "white", "clip_on": False, "zorder": 4}
"""matplotlib's keyword arguments for a single marked point on top of a curve."""
RING_MARKER: dict[str, Any] = {
    "marker": ".",  # a circle of half the size; "o" is for the data's own points
    "markersize": 24,
    "markeredgewidth": 1.5,
    "fillstyle": "none",
    "color": RED,
    "linestyle": "none",
    "clip_on": False,
    "zorder": 5,
}
"""matplotlib's keyword arguments for a ring around a point that is bad news."""
UNIT_LIMITS = (-0.015, 1.015)
"""The limits of an axis that runs from 0 to 1, with a little room at both ends."""
FIGURE_WIDTH = 6.6
FONT = "DejaVu Sans"

RC_PARAMS: dict[str, Any] = {
    "figure.figsize": (FIGURE_WIDTH, 4.8),
    "figure.dpi": 120,
    "font.size": 9.5,
    "text.parse_math": False,
    "text.color": INK,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.labelcolor": INK,
    "axes.labelpad": 6,
    "axes.titley": 1.0,  # or matplotlib measures every tick to find the title a place
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 7),
    "grid.color": "#eceff3",
    "lines.linewidth": 1.8,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "image.cmap": "cividis",
    "xtick.color": MUTED,
    "xtick.labelsize": 9,
    "ytick.color": MUTED,
    "ytick.labelsize": 9,
}
"""The matplotlib settings that differ from its defaults."""

# The estimated width of one letter in each kind of text.
_LABEL_LETTER_WIDTH = 0.075  # tick labels and legends
_TITLE_LETTER_WIDTH = 0.115
_SUBTITLE_LETTER_WIDTH = 0.068
_RUN_NAME_LETTER_WIDTH = 0.095

_TEXT_MARGIN = 0.2  # from the left and the right edge of the figure to the titles
_RIGHT_MARGIN = 0.3  # from the right edge to the plot
_TITLE_BOTTOM = 0.32  # from the top edge
_SUBTITLE_TOP = 0.42  # from the top edge
_HEADER_HEIGHT = 0.55  # without the subtitle's lines
_SUBTITLE_LINE_HEIGHT = 0.17
_LEGEND_PADDING = 0.08
_LEGEND_LINE_HEIGHT = 0.2
_LEGEND_SYMBOL_WIDTH = 0.5  # with the space between two columns


def make_label(text: str, max_width: int = 28) -> str:
    """Turn a single text into a label. For texts that are shown together, `make_labels` keeps them distinct."""
    return make_labels([text], max_width)[0]


def make_labels_with_counts(texts: Sequence[str], sizes: Iterable[float], among: Sequence[str] = ()) -> list[str]:
    """Turn users' texts into labels that end with a count of rows or a sum of weights, such as "north (1,500)"."""
    labels = make_labels(texts, 32, among)
    return [f"{label} ({format_number(size)})" for label, size in zip(labels, sizes, strict=True)]


def make_metric_label(result: HasMetrics, metric: str) -> str:
    """Turn the key of one of the result's metrics into a label that says what defines it, such as "ndcg (k=10)"."""
    [key_label] = make_labels([metric], 24, among=list(result.metric_info))
    definition = describe_definition(result, metric)
    return f"{key_label} ({make_label(definition, 56)})" if definition else key_label


def make_baseline_label(name: str, max_width: int = 28) -> str:
    """Turn a baseline's name, which may be a run id or a model URI, into a short label."""
    return make_label(_simplify_baseline_name(name), max_width)


def make_run_labels(result: Result, baselines: Sequence[BaselineInfo]) -> list[str]:
    """Return a label for the evaluated model, followed by one for each baseline."""
    default_name = "Candidate" if baselines else "Model"
    baseline_names = [_simplify_baseline_name(baseline.title) for baseline in baselines]
    return make_labels([result.title or default_name, *baseline_names], 28)


def _simplify_baseline_name(name: str) -> str:
    # "models:/churn@champion (models:/churn/3)" becomes "churn@champion (v3)".
    name = re.sub(r"^models:/(.+@.+) \(models:/.+/(\d+)\)$", r"\1 (v\2)", name)
    # A bare run id would not tell a reader what the line is, so it becomes "baseline 0123abcd".
    return re.sub(r"^([0-9a-f]{8})[0-9a-f]{24}\b", r"baseline \1", name)


def estimate_label_width(texts: Iterable[str]) -> float:
    """Estimate the width in inches of the widest of these labels, erring on the wide side for capitals."""

    def count_letter_widths(text: str) -> float:
        capitals = sum(map(str.isupper, text))
        wide_letters = sum(map(text.count, "MWmw@"))
        return measure_text_width(text) + 0.3 * capitals + 0.4 * wide_letters

    return _LABEL_LETTER_WIDTH * max(map(count_letter_widths, texts), default=0)


def set_axis_labels(axes: Axes, x_label: str, y_label: str) -> None:
    """Set the labels of the x axis and the y axis."""
    axes.set_xlabel(x_label)
    axes.set_ylabel(y_label)


def set_panel_title(axes: Axes, title: str, colour: str = INK) -> None:
    """Write a title above the right end of a panel, in two lines if it is wider than the figure."""
    lines = wrap_text(title, int((FIGURE_WIDTH - _TEXT_MARGIN - _RIGHT_MARGIN) / _SUBTITLE_LETTER_WIDTH))
    axes.set_title("\n".join(lines), loc="right", size=9, color=colour)


def add_thousands_separators(*axis_objects: Axis) -> None:
    """Write the ticks of each axis as 200,000, provided that this is short and still tells them apart.

    It looks at the limits of the axis, so call it once those are settled.
    """
    for axis in axis_objects:
        low, high = sorted(axis.get_view_interval())
        magnitude = max(-low, high)
        if 1000 <= magnitude < 1e7 and high - low >= 30:
            axis.set_major_formatter("{x:,.10g}")


def set_row_labels(axes: Axes, names: list[str]) -> None:
    """Turn the y axis into labelled rows at y = 0, 1, 2 and so on, with the first at the top."""
    axes.set_yticks(range(len(names)), names, color=INK)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def mark_undefined(axes: Axes, row: int) -> None:
    """Write "undefined" at the left end of a row that has no value to plot."""
    axes.text(0.01, row, "undefined", color=MUTED, size=8, va="center", transform=axes.get_yaxis_transform())


def stack_panels(figure: Figure, heights: Sequence[float], gap: float) -> tuple[list[Axes], float]:
    """Add panels of these heights to the figure, one above the other and `gap` inches apart.

    Returns:
        The panels from the top down, and their total height with the gaps, which `finish_figure` needs.
    """
    count = len(heights)
    spacing = {"hspace": gap * count / sum(heights)}  # matplotlib takes the gap as a share of the mean height
    grid = figure.subplots(count, squeeze=False, height_ratios=heights, gridspec_kw=spacing)
    return list(grid[:, 0]), sum(heights) + gap * (count - 1)


def finish_figure(
    figure: Figure,
    title: str,
    subtitle: str = "",
    *,
    height: float = 3.3,
    left: float = 0.8,
    above: float = 0.0,
    below: float = 0.6,
    figure_width: float = FIGURE_WIDTH,
) -> None:
    """Add the titles above the plot and one legend below it, and size the figure to fit.

    The legend has an entry for each distinct label in any of the axes. If the figure itself has a label, that is the
    name of its run, and is written in the top right corner. The subtitle gains the figure's `remark`, and the figure
    gains the `full_names` of its labels.

    Args:
        figure: A figure on which everything has been plotted.
        title: One line in bold.
        subtitle: An explanation, which is wrapped into as many lines as it needs.
        height: The height of the plot, in inches like all that follow.
        left: The room to the left of the plot, for the labels of the y axis.
        above: Extra room above the plot, for a panel's own title.
        below: The room between the plot and the legend, for the labels of the x axis.
        figure_width: The width of the whole figure.
    """
    free_width = figure_width - 0.6 - _TITLE_LETTER_WIDTH * len(title)  # 0.6 is both margins and a gap
    run_label = make_label(str(figure.get_label()), int(free_width / _RUN_NAME_LETTER_WIDTH))

    record = get_label_record()
    vars(figure)["full_names"] = record.full_names
    sentences = [subtitle, getattr(figure, "remark", "")]
    if record.number_by_name:
        sentences.append("A number such as [1] stands for a name that cannot be drawn here. See the report.")
    text_width = figure_width - 2 * _TEXT_MARGIN
    subtitle_lines = wrap_text(" ".join(filter(None, sentences)), int(text_width / _SUBTITLE_LETTER_WIDTH))

    handles_by_label: dict[str, Any] = {}
    for axes in figure.axes:
        handles, legend_labels = axes.get_legend_handles_labels()
        handles_by_label.update(zip(legend_labels, handles, strict=True))
    legend_columns = _count_legend_columns(list(handles_by_label), figure_width - _TEXT_MARGIN)
    legend_lines = math.ceil(len(handles_by_label) / legend_columns)

    top = _HEADER_HEIGHT + _SUBTITLE_LINE_HEIGHT * len(subtitle_lines) + above
    bottom = below + _LEGEND_PADDING + _LEGEND_LINE_HEIGHT * legend_lines
    figure_height = top + height + bottom
    figure.set_layout_engine(None)
    figure.set_size_inches(figure_width, figure_height)

    # From here on, matplotlib takes positions as shares of the figure's width and height.
    figure.subplots_adjust(
        left=left / figure_width,
        bottom=bottom / figure_height,
        right=1 - _RIGHT_MARGIN / figure_width,
        top=1 - top / figure_height,
    )
    margin = _TEXT_MARGIN / figure_width
    title_y = 1 - _TITLE_BOTTOM / figure_height
    subtitle_y = 1 - _SUBTITLE_TOP / figure_height
    # Only the package's own font is sure to have a bold face, and it lacks many scripts.
    title_font: dict[str, Any] = {"weight": "bold", "family": FONT} if title.replace("…", "").isascii() else {}
    figure.text(margin, title_y, title, size=12, **title_font)
    figure.text(margin, subtitle_y, "\n".join(subtitle_lines), size=9, color=MUTED, va="top")

    if run_label:
        figure.text(1 - margin, title_y, run_label, size=9, color=MUTED, ha="right")
    if handles_by_label:
        figure.legend(
            handles_by_label.values(), handles_by_label, loc="lower center", ncols=legend_columns, columnspacing=1.4
        )


def _count_legend_columns(texts: list[str], available_width: float) -> int:
    """Return the number of columns with which a legend of these labels fits into the fewest lines."""
    for line_count in range(1, len(texts)):
        column_count = math.ceil(len(texts) / line_count)
        columns = np.array_split(np.array(texts, object), column_count)  # matplotlib fills column by column
        if sum(estimate_label_width(column) + _LEGEND_SYMBOL_WIDTH for column in columns) <= available_width:
            return column_count
    return 1
