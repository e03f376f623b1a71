"""Draws one metric from period to period, with the reference, the alarm's margin and the alarms that were raised.

With `adjust_for` there are two panels: the metric as it was measured, and below it the metric at the reference's mix
of groups, which is what the alarm judges.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...charts.style import (
    BLUE,
    FAINT,
    GUIDE_LINE,
    INK,
    MUTED,
    PINK,
    RED,
    Axes,
    Figure,
    add_thousands_separators,
    finish_figure,
    make_label,
    make_labels,
    stack_panels,
)
from ...charts.wording import describe_definition, describe_direction
from ...monitoring.records import Watch
from .answers import join_names
from .moves import get_span
from .time_axis import find_period, leave_room_for_last_tick, set_time_axis

_MAX_MARKED_PERIODS = 60  # with more, the markers would hide the line


class _Series(NamedTuple):
    """A number for each period with the ends of its interval, all NaN where there is none."""

    values: NDArray[np.float64]
    lows: NDArray[np.float64]
    highs: NDArray[np.float64]


def draw_metric(figure: Figure, watch: Watch, metric: str) -> None:
    """Draw the metric's line with its band on an empty figure."""
    entries = [period.metrics[metric] for period in watch.periods]
    measured = _to_series((entry.value, entry.low, entry.high) for entry in entries)
    within = _to_series((entry.within, entry.within_low, entry.within_high) for entry in entries)
    estimates = np.array([entry.estimated for entry in entries], float)
    reference = watch.reference[metric]
    info = watch.metric_info[metric]

    series_by_title = {"": measured}
    if reference is not None and np.isfinite(within.values).any():
        adjusted = _Series(*(reference + changes for changes in within))
        groups = join_names(make_labels(watch.adjust_for, 36 // min(len(watch.adjust_for), 3)))
        series_by_title = {"As measured": measured, f"At the reference's mix of {groups}": adjusted}
    is_split = len(series_by_title) > 1
    panels, height = stack_panels(figure, [1.55, 1.55] if is_split else [2.7], gap=0.4)

    for axes, (title, series) in zip(panels, series_by_title.items(), strict=True):
        axes.set_title(title, loc="left", size=9.5)
        axes.sharey(panels[0])
        _draw_series(axes, watch, series, info.resampled)
        if reference is not None:
            axes.axhline(reference, **{**GUIDE_LINE, "color": INK}, label="Reference")
        set_time_axis(axes, watch)
        axes.tick_params(labelbottom=axes is panels[-1])
    _draw_estimates(panels[0], estimates)
    _draw_margins(panels[-1], watch, metric)
    _draw_alarms(panels[-1], watch, metric)
    _settle_y_axis(panels)

    sentences = [make_label(describe_definition(watch, metric), 56)]
    sentences.append(describe_direction(info.better, info.ideal).capitalize())
    if not np.isfinite(measured.values).any():
        sentences.append(f"No {watch.period} has a measured value")
    elif np.isfinite(measured.lows).any():
        sentences.append(f"The band holds each {watch.period}'s {watch.level * 100:g}% interval")
    subtitle = " ".join(f"{sentence}." for sentence in sentences if sentence)
    [title] = make_labels([metric], 44, among=list(watch.metric_info))
    finish_figure(figure, title, subtitle, height=height, above=0.2 if is_split else 0, below=0.4)
    leave_room_for_last_tick(panels[0])


def _to_series(triples: Iterable[tuple[float | None, float | None, float | None]]) -> _Series:
    return _Series(*np.array(list(triples), float).T)


def _draw_series(axes: Axes, watch: Watch, series: _Series, needs_interval: bool) -> None:
    """Draw the judged periods as a line with a band, and the others as hollow points on a hatched ground."""
    positions = np.arange(len(watch.periods))
    is_judged = np.array([period.is_judged for period in watch.periods])
    if needs_interval:  # a value without one rests on very few rows
        is_judged &= np.isfinite(series.lows)
    values, lows, highs = (np.where(is_judged, numbers, np.nan) for numbers in series)

    has_value = np.isfinite(values)
    if has_value.any():
        marker = "o" if len(positions) <= _MAX_MARKED_PERIODS else ""
        width = 1.5 if marker else 1
        axes.plot(positions, values, color=BLUE, marker=marker, markersize=3, linewidth=width, label="Measured")
        axes.fill_between(positions, lows, highs, color=BLUE, alpha=0.18, linewidth=0)
        alone = _find_isolated(has_value)
        axes.plot(positions[alone], values[alone], "o", color=BLUE, markersize=3)
        axes.vlines(positions[alone], lows[alone], highs[alone], BLUE, alpha=0.3, linewidth=3)

    is_unjudged = ~is_judged & np.array([period.rows > 0 for period in watch.periods])
    for start, stop in _find_runs(is_unjudged):
        axes.axvspan(
            start - 0.5, stop - 0.5, facecolor="none", edgecolor=FAINT, hatch="////", lw=0, label="Too few labels"
        )
    # These points get no intervals, since the interval of a few rows would dwarf all else.
    axes.plot(
        positions[is_unjudged], series.values[is_unjudged], "o", color=MUTED, markerfacecolor="white", markersize=4
    )


def _draw_estimates(axes: Axes, estimates: NDArray[np.float64]) -> None:
    has_estimate = np.isfinite(estimates)
    if has_estimate.any():
        axes.plot(estimates, color=PINK, linestyle="--", linewidth=1.5, zorder=1.9, label="Estimate from the scores")
        alone = _find_isolated(has_estimate)
        axes.plot(np.flatnonzero(alone), estimates[alone], "D", color=PINK, markersize=3.5)


def _draw_margins(axes: Axes, watch: Watch, metric: str) -> None:
    """Draw the values beyond which the metric is worse than an alarm allows."""
    reference = watch.reference[metric]
    info = watch.metric_info[metric]
    for rule in watch.rules:
        if rule.metric != metric or reference is None or not rule.worse_by:
            continue
        if info.better == "zero":
            distance = abs(reference - info.ideal) + rule.worse_by
            bounds = [info.ideal - distance, info.ideal + distance]
        else:
            bounds = [reference - rule.worse_by if info.better == "higher" else reference + rule.worse_by]
        for bound in bounds:
            axes.axhline(bound, color=RED, linewidth=1, linestyle="-.", zorder=1.8, label="Alarm's margin")


def _draw_alarms(axes: Axes, watch: Watch, metric: str) -> None:
    """Shade each alarm from the period in which the change began, and mark the one in which it was raised."""
    for alarm in watch.alarms:
        if alarm.metric != metric:
            continue
        span = get_span(watch, alarm)
        axes.axvspan(span.start - 0.5, span.stop - 0.5, color=RED, alpha=0.12, lw=0, label="Since the change began")
        raised = find_period(watch, alarm.raised)
        axes.axvline(raised, color=RED, linewidth=1)
        top_edge = axes.get_xaxis_transform()
        axes.plot([raised], [1], "v", color=RED, transform=top_edge, clip_on=False, label="Alarm raised")


def _settle_y_axis(panels: list[Axes]) -> None:
    for axes in panels:
        axes.autoscale(axis="y")
        axes.locator_params(axis="y", nbins=5)
        add_thousands_separators(axes.yaxis)


def _find_isolated(is_present: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return which entries are present while both their neighbours are not. A line or a band would not show them."""
    padded = np.pad(is_present, 1)
    return is_present & ~padded[:-2] & ~padded[2:]


def _find_runs(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """Return the first index of each run of true entries, and the index after its last."""
    edges = np.flatnonzero(np.diff(np.pad(flags, 1))).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
