"""One look for every chart. Layouts are fixed, in inches, because fitting one draws the figure twice."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..result.model import BaselineInfo, Result
from .wording import shortened_apart, width

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure as Figure
else:
    Axes = Axis = Figure = Any  # matplotlib is slow to import, and is needed only to draw

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, RED, GREEN, ORANGE, PINK, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
COLOURS = (BLUE, RED, GREEN, ORANGE, PINK, SKY)
INK, MUTED, FAINT = "#1f2933", "#5f6b7a", "#c3cad3"
GUIDE: dict[str, Any] = {"color": MUTED, "linewidth": 1, "linestyle": ":", "zorder": 1.8}
POINT: dict[str, Any] = {"linestyle": "none", "markeredgecolor": "white", "clip_on": False, "zorder": 4}
UNIT = (-0.015, 1.015)
WIDTH = 6.6
FONT = "DejaVu Sans"

SETTINGS: dict[str, Any] = {
    "figure.figsize": (WIDTH, 4.8),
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
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in [("color", MUTED), ("labelsize", 9)]},
}

_LETTER = 0.075  # the width of a letter of a tick label or a legend


def labels(texts: Sequence[str], most: int = 32) -> list[str]:
    """Users' texts for an axis or a legend, which would skip one that begins with an underscore."""
    return [f"\N{ZERO WIDTH SPACE}{one}" if one.startswith("_") else one for one in shortened_apart(texts, most)]


def label(text: str, most: int = 28) -> str:
    """For a text that stands alone. Several take `labels`, which keeps them apart."""
    return labels([text], most)[0]


def labels_with_rows(texts: Sequence[str], rows: Iterable[int]) -> list[str]:
    """The marks keep the count on the right of a label that is written from right to left."""
    mark = "\N{LEFT-TO-RIGHT MARK}"
    return [f"{mark}{one}{mark} ({count:,})" for one, count in zip(labels(texts, 28), rows, strict=True)]


def baseline_label(name: str, most: int = 28) -> str:
    return label(_readable(name), most)


def run_labels(result: Result, baselines: Sequence[BaselineInfo]) -> list[str]:
    """The candidate's, and then each baseline's."""
    own = result.title or ("Candidate" if baselines else "Model")
    return labels([own, *(_readable(one.name) for one in baselines)], 28)


def _readable(name: str) -> str:
    """A bare run id would not tell a reader what the line is. Of an alias's version, the number is enough."""
    name = re.sub(r"^models:/(.+@.+) \(models:/.+/(\d+)\)$", r"\1 (v\2)", name)
    return re.sub(r"^([0-9a-f]{8})[0-9a-f]{24}\b", r"baseline \1", name)


def room_for(texts: Iterable[str]) -> float:
    """The inches that the longest label takes, erring on the wide side for capitals."""
    letters = (width(text) + 0.3 * sum(map(str.isupper, text)) + 0.4 * sum(map(text.count, "MWmw@")) for text in texts)
    return _LETTER * max(letters, default=0)


def name_axes(axes: Axes, x: str, y: str) -> None:
    axes.set_xlabel(x)
    axes.set_ylabel(y)


def group_digits(*axes: Axis) -> None:
    """Write ticks as 200,000 where that is short and tells them apart. Call it once the limits are settled."""
    for axis in axes:
        low, high = sorted(axis.get_view_interval())
        if 1000 <= max(-low, high) < 1e7 and high - low >= 30:
            axis.set_major_formatter("{x:,.10g}")


def name_rows(axes: Axes, names: list[str]) -> None:
    """One labelled row for each, from the top down."""
    axes.set_yticks(range(len(names)), names, color=INK)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def mark_undefined(axes: Axes, row: int) -> None:
    axes.text(0.01, row, "undefined", color=MUTED, size=8, va="center", transform=axes.get_yaxis_transform())


def stacked(figure: Figure, heights: Sequence[float], gap: float) -> tuple[list[Axes], float]:
    """Panels of these heights, one above the other, and the inches that they take together."""
    spacing = {"hspace": gap * len(heights) / sum(heights)}
    panels = figure.subplots(len(heights), squeeze=False, height_ratios=heights, gridspec_kw=spacing)[:, 0]
    return list(panels), sum(heights) + gap * (len(heights) - 1)


def finish(
    figure: Figure,
    title: str,
    subtitle: str = "",
    *,
    height: float = 3.3,
    left: float = 0.8,
    above: float = 0.0,
    below: float = 0.6,
    whole_width: float = WIDTH,
) -> None:
    """Size the figure round a plot of this height, with the titles and its run's name above, and one legend below."""
    lines = textwrap.wrap(subtitle, int((whole_width - 0.4) / 0.068))
    entries = {
        text: handle for axes in figure.axes for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    columns = _legend_columns(list(entries), whole_width - 0.2)
    top = 0.55 + 0.17 * len(lines) + above
    bottom = below + 0.08 + 0.2 * -(-len(entries) // columns)
    whole = top + height + bottom
    figure.set_layout_engine(None)
    figure.set_size_inches(whole_width, whole)
    figure.subplots_adjust(left / whole_width, bottom / whole, 1 - 0.3 / whole_width, 1 - top / whole)
    margin = 0.2 / whole_width
    figure.text(margin, 1 - 0.32 / whole, title, size=12, weight="bold", family=FONT)
    figure.text(margin, 1 - 0.42 / whole, "\n".join(lines), size=9, color=MUTED, va="top")
    if run := figure.get_label():
        room = int((whole_width - 0.6 - 0.115 * len(title)) / 0.095)
        figure.text(1 - margin, 1 - 0.32 / whole, label(str(run), room), size=9, color=MUTED, ha="right")
    if entries:
        figure.legend(entries.values(), entries, loc="lower center", ncols=columns, columnspacing=1.4)


def _legend_columns(texts: list[str], inches: float) -> int:
    """For the fewest lines that fit. matplotlib fills a legend column by column."""
    for lines in range(1, len(texts)):
        count = -(-len(texts) // lines)
        if sum(room_for(column) + 0.5 for column in np.array_split(np.array(texts, object), count)) <= inches:
            return count
    return 1
