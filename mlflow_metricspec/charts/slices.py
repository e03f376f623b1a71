"""The two charts of a result's values by slice: `slices` with a row for each part, and `trend` with a line in time.

A slice, such as `region` or `week`, splits the rows into parts, and the result holds each metric's value in each part.
Both charts store an empty table and draw from those values, which gain their differences from a baseline only after
the charts are stored.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from ..core.periods import (
    Period,
    period_name_to_ordinal,
    period_ordinal_to_name,
)
from ..core.rows import Floats
from ..core.statistic import Statistic
from ..result.model import Result
from ..result.records import Chart, Value
from .artifact import EVERY_TASK, Artifact, Setting
from .slice_order import (
    SliceAndMetric,
    classify_change,
    describe_order,
    find_failing_ids,
    find_furthest_from_ideal,
    find_undersized_ids,
    format_slice_label,
    group_by_slice,
    has_date,
    has_differences,
    list_leading_groups,
    select_values_to_show,
    sort_failing_groups_first,
)
from .style import (
    BLUE,
    GREEN,
    GUIDE_LINE,
    INK,
    MUTED,
    ORANGE,
    RED,
    RING_MARKER,
    Axes,
    Figure,
    add_thousands_separators,
    estimate_label_width,
    finish_figure,
    make_baseline_label,
    make_label,
    make_labels_with_counts,
    make_metric_label,
    mark_undefined,
    set_panel_title,
    set_row_labels,
    stack_panels,
)
from .tables import ChartTable
from .wording import describe_direction_in_result, format_compact

_FAILS_A_GATE = "Fails a gate"

_MAX_SLICE_PANELS = 8
_SLICE_ROW_HEIGHT = 0.2  # inches
_SLICE_PANEL_GAP = 0.75  # inches

_MAX_TREND_PANELS = 4
_TREND_PANEL_HEIGHT = 1.45  # inches
_TREND_PANEL_GAP = 0.65  # inches
_MAX_TREND_TICKS = 6
_MAX_NAMED_PERIODS = 3
_MAX_LARGE_DOTS = 60  # a line with more periods gets small dots


class _Marker(NamedTuple):
    """How one kind of point looks in the `slices` chart. A kind without a legend label is not in the legend."""

    symbol: str
    colour: str
    legend_label: str = ""
    size: int = 5


class _Point(NamedTuple):
    """A point with its horizontal interval."""

    y: int
    x: float
    low: float
    high: float


class Slices(Artifact):
    """A metric in each slice, or its difference from the baseline, with intervals and the worst slice first."""

    name = "slices"
    tasks = EVERY_TASK
    by_default = True
    show: Literal["differences", "values"] = Field("differences", description="what to draw when there is a baseline")
    worst: int = Field(50, ge=1, le=100, description="how many of a slice's values to draw")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return []

    def chart(self, setting: Setting) -> Chart | None:
        has_only_periods = None not in setting.periods
        has_trend = any(isinstance(artifact, Trend) for artifact in setting.artifacts.values())
        if not setting.has_slices or (has_only_periods and has_trend):
            return None
        return Chart(table={})

    def table(self, result: Result) -> ChartTable:
        return _tabulate([value for values in group_by_slice(result).values() for value in values])

    def draw(self, figure: Figure, result: Result) -> None:
        shown_result = result if self.show == "differences" else _remove_baseline(result)
        groups = group_by_slice(shown_result)
        keys = sort_failing_groups_first(result, (key for key in list_leading_groups(result) if key in groups))
        # Periods are drawn here only if there is no other slice.
        keys_without_periods = [(name, metric) for name, metric in keys if not result.get_slice_period(name)]
        shown_groups = {key: groups[key] for key in (keys_without_periods or keys)[:_MAX_SLICE_PANELS]}

        heights = [_SLICE_ROW_HEIGHT * (min(len(values), self.worst) + 1.5) for values in shown_groups.values()]
        panels, height = stack_panels(figure, heights, _SLICE_PANEL_GAP)
        row_labels = []
        for axes, values in zip(panels, shown_groups.values(), strict=True):
            row_labels += self._draw_panel(axes, result, values)

        subtitle = _write_slices_subtitle(shown_result, shown_groups)
        finish_figure(
            figure,
            "Slices",
            subtitle,
            height=height,
            left=estimate_label_width(row_labels) + 0.3,
            above=0.3,
            below=0.35,
        )

    def _draw_panel(self, axes: Axes, result: Result, values: list[Value]) -> list[str]:
        """Draw one metric in the parts of one slice, and return the labels of the panel's rows."""
        metric = values[0].metric
        info = result.metric_info[metric]
        # A metric with an ideal value, such as a bias, is drawn against that value, even if there is a baseline.
        as_differences = has_differences(values) and info.better != "zero"
        shown = select_values_to_show(result, values, self.worst)
        _plot_points(axes, result, shown, as_differences, highlighted=find_furthest_from_ideal(result, values))

        if info.better == "zero":
            ideal_label = f"The best, {format_compact(info.ideal)}"
            axes.axvline(info.ideal, color=GREEN, linewidth=1.2, linestyle="--", label=ideal_label)
        overall = result.metrics[metric]
        if as_differences:
            axes.axvline(0, color=INK, linewidth=1, label="Same as the baseline")
        elif overall is not None:
            axes.axvline(overall, label="All rows", **GUIDE_LINE)

        row_labels = make_labels_with_counts(
            [format_slice_label(value) for value in shown],
            [value.rows for value in shown],
            among=[format_slice_label(value) for value in values],
        )
        set_row_labels(axes, row_labels)
        failing_ids = find_failing_ids(result, metric)
        for y, value in enumerate(shown):
            if value.slice_id in failing_ids:
                axes.axhspan(y - 0.45, y + 0.45, color=RED, alpha=0.14, linewidth=0, zorder=1, label=_FAILS_A_GATE)
                axes.get_yticklabels()[y].set_color(RED)
        axes.locator_params(axis="x", nbins=5)
        add_thousands_separators(axes.xaxis)

        quantity = make_metric_label(result, metric)
        if as_differences:
            quantity += " minus baseline"
        remark = describe_direction_in_result(result, metric)
        if len(values) > self.worst:
            remark += f"; {self.worst} of {len(values)}"
        slice_name = make_label(values[0].slice_name or "", 24)
        set_panel_title(axes, f"{quantity}, by {slice_name} ({remark})")
        return row_labels


def _remove_baseline(result: Result) -> Result:
    """Return a copy of the result whose slices are sorted and drawn as if there were no baseline."""
    values = [value.model_copy(update={"baseline": None, "delta": None}) for value in result.values]
    return result.model_copy(update={"values": values, "baseline": None})


def _write_slices_subtitle(result: Result, groups: dict[SliceAndMetric, list[Value]]) -> str:
    orders = {describe_order(result, values).replace(" difference", "") for values in groups.values()}
    subtitle = orders.pop().capitalize() if len(orders) == 1 else "Worst first"
    if result.baseline and any(result.metric_info[metric].better != "zero" for _, metric in groups):
        subtitle += f", against {make_baseline_label(result.baseline.title, 40)}"
    if result.level:
        subtitle += f", with {result.level * 100:g}% intervals"
    return f"{subtitle}. Row counts are in brackets."


def _plot_points(
    axes: Axes, result: Result, values: Sequence[Value], as_differences: bool, highlighted: Value | None
) -> None:
    """Plot each value, or its difference from the baseline, with its interval in a row of its own."""
    info = result.metric_info[values[0].metric]
    undersized_ids = find_undersized_ids(result)

    def choose_marker(value: Value) -> _Marker:
        if value.slice_id in undersized_ids:
            return _Marker("s", MUTED, "Too few rows")
        if value is highlighted:
            return _Marker("X", RED, f"Furthest from {format_compact(info.ideal)}", size=8)
        if classify_change(value, info) != "worse":
            return _Marker("o", BLUE)
        if as_differences:
            return _Marker("D", RED, "Worse beyond noise")
        return _Marker("D", ORANGE, "Further than the baseline")

    points_by_marker: dict[_Marker, list[_Point]] = {}
    for y, value in enumerate(values):
        if as_differences:
            x, low, high = value.delta, value.delta_low, value.delta_high
        else:
            x, low, high = value.value, value.low, value.high
        if x is None:
            mark_undefined(axes, y)
            continue
        point = _Point(y, x, low=x if low is None else low, high=x if high is None else high)
        points_by_marker.setdefault(choose_marker(value), []).append(point)

    for marker, points in points_by_marker.items():
        ys, xs, lows, highs = zip(*points, strict=True)
        axes.hlines(ys, lows, highs, marker.colour, linewidth=1.6)
        axes.plot(xs, ys, marker.symbol, color=marker.colour, markersize=marker.size, label=marker.legend_label)


class Trend(Artifact):
    """A metric over time, as a line through the periods of a `period` slice, with its intervals as a band."""

    name = "trend"
    tasks = EVERY_TASK
    by_default = True

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return []

    def chart(self, setting: Setting) -> Chart | None:
        return Chart(table={}) if any(setting.periods) else None

    def table(self, result: Result) -> ChartTable:
        return _tabulate([value for value in result.values if result.get_slice_period(value.slice_name)])

    def draw(self, figure: Figure, result: Result) -> None:
        groups = group_by_slice(result)
        keys_by_priority = dict.fromkeys([*list_leading_groups(result), *groups])
        keys = [(name, metric) for name, metric in keys_by_priority if result.get_slice_period(name)]
        shown_keys = sort_failing_groups_first(result, keys)[:_MAX_TREND_PANELS]

        panels, height = stack_panels(figure, [_TREND_PANEL_HEIGHT] * len(shown_keys), _TREND_PANEL_GAP)
        for axes, (slice_name, metric) in zip(panels, shown_keys, strict=True):
            period = result.get_slice_period(slice_name)
            assert period is not None
            dated_values = [value for value in groups[slice_name, metric] if has_date(value)]
            _draw_trend_panel(axes, result, dated_values, period)
            title = (
                f"{make_metric_label(result, metric)}, by {make_label(slice_name, 24)} "
                f"({describe_direction_in_result(result, metric)})"
            )
            set_panel_title(axes, title + _name_failing_periods(result, groups[slice_name, metric]))

        sentences = []
        if result.level:
            sentences.append(f"The band joins each period's own {result.level * 100:g}% interval.")
        if len(shown_keys) < len(keys):
            sentences.append(f"These are the first {len(shown_keys)} of {len(keys)} lines.")
        finish_figure(figure, "Over time", " ".join(sentences), height=max(height, 2.4), above=0.3, below=0.35)


def _name_failing_periods(result: Result, values: Sequence[Value]) -> str:
    """Return the end of a panel's title, such as "; fails in 2026-W05". It is empty if no period fails a gate."""
    failing_ids = find_failing_ids(result, values[0].metric)
    names = [format_slice_label(value) for value in values if value.slice_id in failing_ids]
    if len(names) > _MAX_NAMED_PERIODS:
        return f"; fails in {len(names):,} of {len(values):,}"
    return f"; fails in {', '.join(names)}" if names else ""


def _draw_trend_panel(axes: Axes, result: Result, values: Sequence[Value], period: Period) -> None:
    """Draw one metric's values, which are in time order. The x axis counts periods."""
    if not values:
        axes.text(0.5, 0.5, "No row has a date.", color=MUTED, ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    period_numbers = np.array([period_name_to_ordinal(format_slice_label(value), period) for value in values])
    # Add the period after each one. If it has no value, its NaN breaks the line where the data has a gap.
    x = np.union1d(period_numbers, period_numbers + 1)
    undersized_ids = find_undersized_ids(result)

    def collect(field: str, of_undersized: bool = False) -> Floats:
        """Return this field of the values at each x: by default, only for the periods that have enough rows."""
        y = np.full(len(x), np.nan)
        for position, value in zip(x.searchsorted(period_numbers), values, strict=True):
            is_undersized = value.slice_id in undersized_ids
            if is_undersized == of_undersized and getattr(value, field) is not None:
                y[position] = getattr(value, field)
        return y

    dot_size = 4 if len(values) <= _MAX_LARGE_DOTS else 1.5
    lows, highs = collect("low"), collect("high")
    axes.fill_between(x, lows, highs, color=BLUE, alpha=0.18, linewidth=0)
    axes.vlines(x, lows, highs, BLUE, alpha=0.3, linewidth=1)
    axes.plot(x, collect("value"), "o-", color=BLUE, markersize=dot_size, linewidth=1.5)

    failing_ids = find_failing_ids(result, values[0].metric)
    failing = [index for index, value in enumerate(values) if value.slice_id in failing_ids]
    if failing:
        failing_y = np.array([values[index].value for index in failing], float)
        ring: dict[str, Any] = RING_MARKER | {"markersize": 2 * dot_size + 14}
        axes.plot(period_numbers[failing], failing_y, label=_FAILS_A_GATE, **ring)

    undersized_y = collect("value", of_undersized=True)
    if np.isfinite(undersized_y).any():
        axes.plot(x, undersized_y, "s", color=MUTED, markersize=dot_size, label="Too few rows")
    baseline_y = collect("baseline")
    if result.baseline and np.isfinite(baseline_y).any():
        baseline_name = make_baseline_label(result.baseline.title)
        axes.plot(x, baseline_y, "o--", color=RED, markersize=dot_size / 2, linewidth=1.2, label=baseline_name)
    overall = result.metrics[values[0].metric]
    if overall is not None:
        axes.axhline(overall, label="All rows", **GUIDE_LINE)

    first, last = int(period_numbers[0]), int(period_numbers[-1])
    span = last - first
    ticks = range(first, last + 1, span // _MAX_TREND_TICKS + 1)
    axes.set_xticks(ticks, [period_ordinal_to_name(tick, period) for tick in ticks])
    axes.set_xlim(first - 0.5 - span / 50, last + 0.5 + span / 25)
    axes.locator_params(axis="y", nbins=5)
    add_thousands_separators(axes.yaxis)


def _tabulate(values: Sequence[Value]) -> ChartTable:
    """Return the CSV table of either chart, which has a row for each value."""
    fields = ("rows", "value", "low", "high", "baseline", "delta", "delta_low", "delta_high", "reason", "note")
    return {
        "metric": [value.metric for value in values],
        "slice_name": [value.slice_name for value in values],
        "slice": [format_slice_label(value) for value in values],
        **{field: [getattr(value, field) for value in values] for field in fields},
    }
