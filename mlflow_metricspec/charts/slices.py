"""Where the model is weak, or weaker than the baseline."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from ..core.statistic import Statistic
from ..result.model import Chart, Result, Value
from .artifact import EVERY_TASK, Artifact, Setting
from .cells import table_of
from .style import (
    BLUE,
    GREEN,
    GUIDE,
    INK,
    MUTED,
    ORANGE,
    RED,
    Axes,
    Figure,
    baseline_label,
    finish,
    group_digits,
    label,
    labels_with_rows,
    mark_undefined,
    name_rows,
    room_for,
    stacked,
)
from .trend import Trend
from .worst_first import (
    by_slice,
    change,
    compared,
    direction_of,
    furthest,
    leading,
    order_of,
    slice_label,
    the_few,
    undersized,
)

_MOST_PANELS = 8
_ROW, _GAP = 0.2, 0.75  # inches


class Slices(Artifact):
    """Each slice's value, or its difference from the baseline, with intervals and the worst first."""

    name = "slices"
    tasks = EVERY_TASK
    by_default = True
    show: Literal["differences", "values"] = Field("differences", description="what to draw when there is a baseline")
    worst: int = Field(50, ge=1, le=100, description="how many of a slice's values to draw")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return []

    def chart(self, setting: Setting) -> Chart | None:
        has_trend = any(isinstance(one, Trend) for one in setting.artifacts.values())
        # The numbers are the result's own values, which gain their differences only later.
        return Chart(table={}) if setting.sliced and (None in setting.periods or not has_trend) else None

    def table(self, result: Result) -> dict[str, list[Any]]:
        return table_of([value for group in by_slice(result).values() for value in group])

    def draw(self, figure: Figure, result: Result) -> None:
        shown = result if self.show == "differences" else _without_baseline(result)
        groups = by_slice(shown)
        keys = [key for key in leading(result) if key in groups]
        keys = ([key for key in keys if not result.period_of(key[0])] or keys)[:_MOST_PANELS]
        first, *others = {order_of(result, groups[key]).replace(" difference", "") for key in keys}
        order = "Worst first" if others else first.capitalize()
        heights = [_ROW * (min(len(groups[key]), self.worst) + 1.5) for key in keys]
        panels, height = stacked(figure, heights, _GAP)
        labels = [
            text for axes, key in zip(panels, keys, strict=True) for text in self._panel(axes, result, groups[key])
        ]
        is_against = shown.baseline and any(result.metric_info[metric].better != "zero" for _, metric in keys)
        against = f", against {baseline_label(shown.baseline.name, 40)}" if shown.baseline and is_against else ""
        intervals = f", with {result.level * 100:g}% intervals" if result.level else ""
        finish(
            figure,
            "Slices",
            f"{order}{against}{intervals}. Row counts are in brackets.",
            height=height,
            left=room_for(labels) + 0.3,
            above=0.3,
            below=0.35,
        )

    def _panel(self, axes: Axes, result: Result, values: list[Value]) -> list[str]:
        metric, name = values[0].metric, values[0].slice_name or ""
        info, far = result.metric_info[metric], furthest(result, values)
        differences = compared(values) and info.better != "zero"
        cut = f"; {self.worst} of {len(values)}" if len(values) > self.worst else ""
        values = the_few(result, values, self.worst)
        small = undersized(result)
        kinds: dict[tuple[str, str, str], list[tuple[int, float, float, float]]] = {}
        for y, value in enumerate(values):
            x, low, high = _span(value, differences)
            if x is None:
                mark_undefined(axes, y)
                continue
            kind = ("o", BLUE, "")
            if value.slice_id in small:
                kind = ("s", MUTED, "Too few rows")
            elif value is far:
                kind = ("X", RED, f"Furthest from {info.ideal:g}")
            elif change(value, info) == "worse":
                kind = ("D", RED, "Worse beyond noise") if differences else ("D", ORANGE, "Further than the baseline")
            kinds.setdefault(kind, []).append((y, x, x if low is None else low, x if high is None else high))
        for (marker, colour, text), points in kinds.items():
            ys, xs, lows, highs = zip(*points, strict=True)
            axes.hlines(ys, lows, highs, colour, linewidth=1.6)
            axes.plot(xs, ys, marker, color=colour, markersize=8 if marker == "X" else 5, label=text)
        if info.better == "zero":
            axes.axvline(info.ideal, color=GREEN, linewidth=1.2, linestyle="--", label=f"The best, {info.ideal:g}")
        if differences:
            axes.axvline(0, color=INK, linewidth=1, label="Same as the baseline")
        elif (overall := result.metrics[metric]) is not None:
            axes.axvline(overall, label="All rows", **GUIDE)
        labels = labels_with_rows([slice_label(value) for value in values], (value.rows for value in values))
        name_rows(axes, labels)
        axes.locator_params(axis="x", nbins=5)
        group_digits(axes.xaxis)
        what = f"{label(metric, 20)}{' minus baseline' if differences else ''}, by {label(name, 16)}"
        axes.set_title(f"{what} ({direction_of(result, metric)}{cut})", loc="right", size=9)
        return labels


def _span(value: Value, differences: bool) -> tuple[float | None, float | None, float | None]:
    return (value.delta, value.delta_low, value.delta_high) if differences else (value.value, value.low, value.high)


def _without_baseline(result: Result) -> Result:
    values = [value.model_copy(update={"baseline": None, "delta": None}) for value in result.values]
    return result.model_copy(update={"values": values, "baseline": None})
