"""The charts of ratings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...charts.artifact import Artifact, Setting
from ...charts.style import (
    BLUE,
    RED,
    Axes,
    Figure,
    add_thousands_separators,
    finish_figure,
    make_labels,
    make_run_labels,
    stack_panels,
)
from ...charts.tables import to_cells
from ...charts.wording import format_number
from ...core.rows import Floats
from ...core.statistic import ScanResult, Statistic
from ...result.model import Result
from ...result.records import Chart
from ...statistics.distribution import SortedValues, find_run_starts
from ...statistics.quantile import Quantile
from ..unit_chart import UnitChart
from .metrics import OfRating, Rating

_MOST_PANELS = 8
_MOST_VALUES = 12  # more are put into bins
_BINS = 24


class _AllValues(Quantile):
    def estimate(self, found: ScanResult) -> Any:
        return found.summary.sorted


class RatingDistribution(Artifact):
    """The share of the rows with each value of each rating, or in each bin of its values."""

    name = "rating_distribution"
    tasks = ("ratings",)
    by_default = True

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [_AllValues(rating, **rating.reading()) for rating in _ratings(setting)]

    def chart(self, setting: Setting, *found: SortedValues) -> Chart | None:
        table: dict[str, list[Any]] = {"column": [], "from": [], "to": [], "share": []}
        for rating, values in zip(_ratings(setting), found, strict=True):
            lows, highs = _bins(values)
            shares = -np.diff(values.sum_weight_at_least(lows), append=0) / values.total
            for name, more in zip(
                table, ([rating.column] * len(lows), *map(to_cells, (lows, highs, shares))), strict=True
            ):
                table[name] += more
        return Chart(table=table) if found else None

    def draw(self, figure: Figure, result: Result) -> None:
        ours = _by_column(result.charts[self.name])
        other = result.baseline.charts.get(self.name) if result.baseline else None
        theirs = _by_column(other) if other else {}
        names = make_run_labels(result, [result.baseline] if result.baseline and theirs else [])
        panels, height = stack_panels(figure, [1.05] * min(len(ours), _MOST_PANELS), 0.65)
        for axes, column, title in zip(panels, ours, make_labels(list(ours), 60), strict=False):
            _panel(axes, [one[column] for one in (ours, theirs) if column in one], names)
            axes.set_title(title, loc="left", size=9)
            axes.yaxis.set_major_formatter("{x:.0%}")
        cut = f" The first {len(panels)} of {len(ours)} are shown." * (len(panels) < len(ours))
        finish_figure(
            figure, "Ratings", f"The share of the rows with each value.{cut}", height=height, above=0.25, below=0.35
        )


class Wins(UnitChart):
    """Each question's mean rating or, with a baseline, the wins, ties and losses against it."""

    name = "wins"
    tasks = ("ratings",)
    unit, units = "question", "questions"


def _ratings(setting: Setting) -> list[Rating]:
    """One for each column."""
    return list({one.column: one.rating for one in setting.metrics.values() if isinstance(one, OfRating)}.values())


def _bins(values: SortedValues) -> tuple[Floats, Floats]:
    """Their lows and highs, which are equal where a bin is one value."""
    if values.is_exact and len(starts := find_run_starts(values.values)) <= _MOST_VALUES:
        return values.values[starts], values.values[starts]
    edges = np.linspace(values.values[0], values.highs[-1], _BINS + 1)
    return edges[:-1], edges[1:]


def _by_column(chart: Chart) -> dict[str, Floats]:
    """Each one's lows, highs and shares."""
    columns, numbers = (
        np.array(chart.table["column"]),
        np.array([chart.table[name] for name in ("from", "to", "share")], float),
    )
    return {name: numbers[:, columns == name] for name in dict.fromkeys(chart.table["column"])}


def _panel(axes: Axes, runs: Sequence[Floats], names: Sequence[str]) -> None:
    looks: list[dict[str, Any]] = [
        {"color": colour, "label": name} for colour, name in zip((BLUE, RED), names, strict=False)
    ]
    if all((lows == highs).all() for lows, highs, _ in runs):
        values, width = np.unique(np.concatenate([lows for lows, *_ in runs])), 0.7 / len(runs)
        for at, ((lows, _, shares), look) in enumerate(zip(runs, looks, strict=False)):
            axes.bar(values.searchsorted(lows) + (at - (len(runs) - 1) / 2) * width, shares, width, **look)
        axes.set_xticks(range(len(values)), list(map(format_number, values.tolist())))
        axes.grid(axis="x", visible=False)
        return
    # Two runs have bins of different widths, so the second is scaled to the first one's.
    width = np.ptp(runs[0][:2]) / _BINS or 1.0
    for at, ((lows, highs, shares), look) in enumerate(zip(runs, looks, strict=False)):
        if (lows == highs).all():
            axes.vlines(lows, 0, shares, **look)
        else:
            axes.stairs(shares * width / (highs - lows), [*lows, highs[-1]], fill=not at, linewidth=1.4, **look)
    add_thousands_separators(axes.xaxis)
