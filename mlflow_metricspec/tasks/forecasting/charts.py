"""The charts of forecasts over all their series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...charts.artifact import OverlayArtifact, Setting
from ...charts.style import (
    BLUE,
    COLOURS,
    GUIDE_LINE,
    INK,
    UNIT_LIMITS,
    Axes,
    Figure,
    add_thousands_separators,
    finish_figure,
    make_run_labels,
    set_axis_labels,
    stack_panels,
)
from ...charts.tables import to_cells, to_weight_cells
from ...core.rows import Floats, OutputKind, Rows
from ...core.statistic import ScanResult, Statistic, Summary
from ...result.model import Result
from ...result.records import BaselineInfo, Chart
from .metrics import level_key

_MOST_STEPS = 1000


@dataclass
class _PlainSums(Summary):
    values: Floats

    def merge(self, other: Self) -> None:
        self.values = self.values + other.values


@dataclass(frozen=True)
class _ErrorsByHorizon(Statistic):
    """For each horizon: the weight, and the sums of |e| and of e. The last place takes the later ones."""

    def summarize(self, rows: Rows) -> _PlainSums:
        step, weight = np.minimum(rows.detail.horizon, _MOST_STEPS + 1), rows.weight
        terms = (one if weight is None else one * weight for one in (rows.absolute_error, rows.error))
        return _PlainSums(np.array([np.bincount(step, one, _MOST_STEPS + 2) for one in (weight, *terms)], np.float64))

    def estimate(self, found: ScanResult) -> Any:
        return found.summary.values


@dataclass(frozen=True)
class _Inside(Statistic):
    """For each quantile: its level, the share of targets up to it, and the share from it to its mirror image."""

    reads: tuple[OutputKind, ...] = ()

    def summarize(self, rows: Rows) -> _PlainSums:
        quantiles, weight = rows.detail.quantiles, np.ones(len(rows)) if rows.weight is None else rows.weight
        sums = [
            (
                level * weight.sum(),
                weight @ (rows.target <= low),
                weight @ ((low <= rows.target) & (rows.target <= high)),
            )
            for level, low in quantiles.items()
            for high in [quantiles.get(level_key(1 - level), -np.inf)]
        ]
        return _PlainSums(np.array(sums, np.float64).reshape(-1, 3))

    def estimate(self, found: ScanResult) -> Any:
        return found.summary.values / found.weight


class _OfForecastsChart(OverlayArtifact):
    tasks = ("forecasting",)
    by_default = True

    def _lines(self, result: Result, baselines: Sequence[BaselineInfo]) -> list[tuple[Chart, dict[str, Any]]]:
        """The stored chart of each run, with its look."""
        theirs = [one for one in baselines if self.name in one.charts]
        own, *names = make_run_labels(result, theirs)
        ours = {"color": BLUE, "label": own, "zorder": 3}
        looks = ({"color": colour, "dashes": (4, 2), "linewidth": 1.4} for colour in COLOURS[1:])
        others = [
            (one.charts[self.name], look | {"label": name})
            for one, name, look in zip(theirs, names, looks, strict=False)
        ]
        return [(result.charts[self.name], ours), *others]


class Horizon(_OfForecastsChart):
    """The mean absolute error and the bias at each step ahead, pooled over the series."""

    name = "horizon"

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [_ErrorsByHorizon()]

    def chart(self, setting: Setting, totals: Floats) -> Chart | None:
        steps = np.flatnonzero(totals[0, :-1])
        weight, absolute, signed = totals[:, steps]
        table = {
            "horizon": steps.tolist(),
            "weight": to_weight_cells(weight),
            "mae": to_cells(absolute / weight),
            "bias": to_cells(-signed / weight),
        }
        return Chart(table=table, details={"is_cut": bool(totals[0, -1])}) if len(steps) else None

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        (top, bottom), height = stack_panels(figure, [2.1, 1.2], 0.35)
        for chart, look in self._lines(result, baselines):
            steps = chart.table["horizon"]
            for axes, name in ((top, "mae"), (bottom, "bias")):
                axes.plot(steps, chart.table[name], marker="o" * (len(steps) <= 40), markersize=3.5, **look)
        bottom.axhline(0, color=INK, linewidth=0.8)
        top.set_ylim(bottom=0)
        top.set_ylabel("Mean absolute error")
        set_axis_labels(bottom, "Steps ahead", "Bias")
        for axes in (top, bottom):
            axes.locator_params(axis="x", integer=True, min_n_ticks=1)
            add_thousands_separators(axes.yaxis)
        cut = f" Only the first {_MOST_STEPS:,} steps are shown." * result.charts[self.name].details["is_cut"]
        subtitle = f"Pooled over the series. Above a bias of 0, predictions are too high.{cut}"
        finish_figure(figure, "Error by horizon", subtitle, height=height, left=1.0)


class QuantileCoverage(_OfForecastsChart):
    """The share of targets that each quantile and each central interval holds, against the share that it should."""

    name = "quantile_coverage"

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [_Inside()]

    def chart(self, setting: Setting, shares: Floats) -> Chart | None:
        levels = {level_key(level): (below, inside) for level, below, inside in shares.tolist()}
        rows = [("quantile", level, below) for level, (below, _) in levels.items()]
        paired = [level for level in reversed(levels) if level < 0.5 and level_key(1 - level) in levels]
        rows += [("interval", level_key(1 - 2 * level), levels[level][1]) for level in paired]
        columns = zip(("kind", "nominal", "observed"), zip(*rows, strict=True), strict=False)
        return Chart(table={name: list(column) for name, column in columns}) if rows else None

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        titles = {"quantile": "Targets up to each quantile", "interval": "Targets inside each interval"}
        kinds = list(dict.fromkeys(result.charts[self.name].table["kind"]))
        for axes, kind in zip(figure.subplots(1, len(kinds), sharey=True, squeeze=False)[0], kinds, strict=True):
            for chart, look in self._lines(result, baselines):
                _plot(axes, chart, kind, look)
            axes.plot([0, 1], [0, 1], label="As promised", **GUIDE_LINE)
            axes.set(xlim=UNIT_LIMITS, ylim=UNIT_LIMITS, xlabel="Nominal level")
            axes.set_title(titles[kind], loc="left", size=9)
        figure.axes[0].set_ylabel("Observed share")
        subtitle = "An interval that lies below the diagonal is too narrow."
        finish_figure(figure, "Coverage against the nominal level", subtitle, height=2.6, above=0.25)


def _plot(axes: Axes, chart: Chart, kind: str, look: dict[str, Any]) -> None:
    rows = [at for at, one in enumerate(chart.table["kind"]) if one == kind]
    x, y = ([chart.table[name][at] for at in rows] for name in ("nominal", "observed"))
    axes.plot(x, y, marker="o", markersize=5, clip_on=False, **look)
