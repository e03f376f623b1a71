"""Draws the map of drift by column and period, and a moved column's distribution beside the reference's."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...charts.style import (
    BLUE,
    FAINT,
    INK,
    RED,
    Axes,
    Figure,
    estimate_label_width,
    finish_figure,
    make_labels,
    set_row_labels,
)
from ...charts.wording import format_count, format_percent
from ...monitoring.records import Watch
from .answers import format_psi
from .moves import MIN_PSI, Move, find_clear_moves, get_span
from .time_axis import find_period, leave_room_for_last_tick, set_time_axis

_MAX_MAP_ROWS = 30
_MAX_BINS = 16
_MIN_MAP_WIDTH = 7.6  # inches
_MIN_CELL_WIDTH = 0.01  # inches, which is more than a pixel
_MAX_RULED_PERIODS = 120  # with more, the lines between the cells would hide them

_PSI_STEPS = (MIN_PSI, 0.1, 0.25)
# A cell's shade is an index into this list. After the first two, there is one for each of `_PSI_STEPS`.
_SHADES = (
    ("white", ""),
    ("#e9edf1", "No clear move"),
    ("#a9d0ea", f"PSI over {MIN_PSI}"),
    ("#4a9bd0", "Over 0.1"),
    ("#08467a", "Over 0.25"),
)


def draw_drift_map(figure: Figure, watch: Watch, moves: Sequence[Move]) -> None:
    """Draw a row for each column and a cell for each period, with the columns that moved most at the top."""
    from matplotlib.colors import ListedColormap

    all_names = list(watch.columns)
    names = list(dict.fromkeys([*(move.column for move in moves), *all_names]))[:_MAX_MAP_ROWS]
    shades = _choose_shades(watch)[[all_names.index(name) for name in names]]

    axes = figure.add_subplot()
    colours = ListedColormap([colour for colour, _ in _SHADES])
    axes.imshow(shades, cmap=colours, vmin=-0.5, vmax=len(_SHADES) - 0.5, aspect="auto", interpolation="nearest")
    axes.hlines(np.arange(len(names) - 1) + 0.5, -0.5, len(watch.periods) - 0.5, "white", linewidth=2)
    if len(watch.periods) <= _MAX_RULED_PERIODS:
        axes.vlines(np.arange(len(watch.periods) - 1) + 0.5, -0.5, len(names) - 0.5, "white", linewidth=0.8)
    for colour, legend_text in _SHADES[1:]:
        axes.plot([], [], "s", color=colour, markersize=9, label=legend_text)
    _mark_alarms(axes, watch, names)

    labels = make_labels(names, 28, among=all_names)
    set_row_labels(axes, labels)
    set_time_axis(axes, watch)
    axes.grid(False)
    axes.spines[:].set_visible(False)

    subtitle = f"A cell is coloured by the lower end of its PSI's {watch.level * 100:g}% interval."
    if not all(period.rows for period in watch.periods):
        subtitle += f" A {watch.period} without {watch.row_nouns[1]} is blank."
    if len(names) < len(all_names):
        left_out = format_count(len(all_names) - len(names), "more column")
        subtitle += f" Not shown: {left_out}, of which {max(len(moves) - len(names), 0) or 'none'} moved."
    height = max(0.24 * len(names), 0.4)
    left = max(estimate_label_width(labels) + 0.3, 0.6)
    width = max(_MIN_MAP_WIDTH, left + _MIN_CELL_WIDTH * len(watch.periods) + 1)
    finish_figure(figure, "Drift", subtitle, height=height, left=left, below=0.4, figure_width=width)
    leave_room_for_last_tick(axes)


def _choose_shades(watch: Watch) -> NDArray[np.intp]:
    """Return an index into `_SHADES` for each column and period."""
    lows = np.array([[period.drift[name].low for period in watch.periods] for name in watch.columns], float)
    steps_reached = np.searchsorted(_PSI_STEPS, lows, side="right")
    has_rows = np.array([period.rows > 0 for period in watch.periods])
    return np.where(find_clear_moves(watch), 1 + steps_reached, has_rows)


def _mark_alarms(axes: Axes, watch: Watch, names: list[str]) -> None:
    for alarm in watch.alarms:
        if alarm.drift not in names:
            continue
        row = names.index(alarm.drift)
        span = get_span(watch, alarm)
        axes.hlines(row + 0.4, span.start - 0.5, span.stop - 0.5, RED, linewidth=2.5, label="Since the change began")
        raised = find_period(watch, alarm.raised)
        axes.plot([raised], [row], "v", color=RED, markeredgecolor="white", markersize=9, label="Alarm raised")


def draw_distribution(figure: Figure, watch: Watch, move: Move) -> None:
    """Draw the share of the rows in each of a column's bins, in the reference and in the period of the move."""
    column = watch.columns[move.column]
    before = np.array(column.shares)
    after = np.array(move.drift.shares)
    filled_bins = np.flatnonzero((before > 0) | (after > 0))
    most_changed = np.argsort(-np.abs(after - before)[filled_bins], kind="stable")[:_MAX_BINS]
    shown_bins = np.sort(filled_bins[most_changed])

    axes = figure.add_subplot()
    rows = np.arange(len(shown_bins))
    for offset, shares, colour, legend_text in ((-0.2, before, FAINT, "Reference"), (0.2, after, BLUE, move.period)):
        bars = axes.barh(rows + offset, shares[shown_bins], 0.38, color=colour, label=legend_text)
        axes.bar_label(bars, [format_percent(share) for share in shares[shown_bins]], padding=3, size=7.5, color=INK)
    labels = make_labels([column.bins[index] for index in shown_bins], 28, among=column.bins)
    set_row_labels(axes, labels)
    axes.set_xticks([])
    axes.margins(x=0.12)
    axes.grid(False)
    axes.spines["bottom"].set_visible(False)

    subtitle = f"The share of the {watch.row_nouns[1]} with each value. The PSI is {format_psi(move.drift.psi)}."
    if len(shown_bins) < len(filled_bins):
        subtitle += f" These {len(shown_bins)} of the {len(filled_bins):,} values changed most."
    height = 0.3 * len(shown_bins) + 0.1
    left = estimate_label_width(labels) + 0.3
    [title] = make_labels([move.column], 44, among=list(watch.columns))
    finish_figure(figure, title, subtitle, height=height, left=left, below=0.1)
