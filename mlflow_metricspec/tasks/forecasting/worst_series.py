"""The forecasts that are furthest off, each with the end of its history and its band."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from ...charts.artifact import Artifact, Setting
from ...charts.style import (
    BLUE,
    GUIDE_LINE,
    INK,
    MUTED,
    SKY,
    Axes,
    Figure,
    add_thousands_separators,
    finish_figure,
    make_labels,
    stack_panels,
)
from ...charts.wording import format_number
from ...core.rows import Rows
from ...core.statistic import ScanResult, Statistic, Summary
from ...result.model import Result
from ...result.records import HOLDS_ROWS_KEY, Chart
from ...statistics.means import absolute_error
from ..decoder import read_key_texts
from .forecasts import ForecastRows
from .scaled import ScaledMean, mean_by_forecast

_COLUMNS = ("step", "target", "prediction", "low", "high")
_MOST_STEPS = 500


class OneForecast(NamedTuple):
    error: float
    name: str
    rows: list[tuple[Any, ...]]
    """With the `_COLUMNS`. The history's steps run up to 0."""


@dataclass
class WorstForecasts(Summary):
    most: int
    found: list[OneForecast]

    def merge(self, other: Self) -> None:
        self.found = sorted(self.found + other.found, key=lambda one: (-one.error, one.name))[: self.most]


@dataclass(frozen=True)
class _Furthest(Statistic):
    most: int
    past_steps: int
    is_scaled: bool

    def summarize(self, rows: Rows) -> WorstForecasts:
        scaled = ScaledMean(absolute_error, True)
        errors = scaled.by_forecast(rows) if self.is_scaled else mean_by_forecast(rows, rows.absolute_error)
        worst = [at for at in np.argsort(-errors, kind="stable")[: self.most].tolist() if np.isfinite(errors[at])]
        return WorstForecasts(self.most, [self._forecast(rows, at, float(errors[at])) for at in worst])

    def estimate(self, found: ScanResult) -> Any:
        return found.summary.found

    def _forecast(self, rows: Rows, at: int, error: float) -> OneForecast:
        detail: ForecastRows = rows.detail
        own = slice(first := detail.firsts[at], first + min(detail.sizes[at], _MOST_STEPS))
        pasts, index = detail.pasts, detail.forecast[first]
        past = pasts.values[max(pasts.starts[index], pasts.ends[index] - self.past_steps) : pasts.ends[index]].tolist()
        before = enumerate(past, 2 - len(past) - int(pasts.lead[index]))
        quantiles = [values[own].tolist() for values in detail.quantiles.values()]
        band = (quantiles[0], quantiles[-1]) if len(quantiles) > 1 else [[None] * len(rows.target[own])] * 2
        ahead = zip(*(one[own].tolist() for one in (detail.horizon, rows.target, rows.prediction)), *band, strict=True)
        name = " from ".join(read_key_texts(cells, [index])[0] for cells in (pasts.series, pasts.cutoffs) if cells)
        return OneForecast(error, name, [*((step, value, None, None, None) for step, value in before), *ahead])


class WorstSeries(Artifact):
    """The forecasts with the largest error, with their history and their widest band. It stores rows of the data."""

    name = "worst_series"
    tasks = ("forecasting",)
    series: int = Field(4, ge=1, le=20, description="how many forecasts to keep")
    history: int = Field(60, ge=0, le=_MOST_STEPS, description="how many steps of each history")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [_Furthest(self.series, self.history, _is_scaled(setting))]

    def chart(self, setting: Setting, worst: list[OneForecast]) -> Chart | None:
        rows = [(one.name, one.error, *row) for one in worst for row in one.rows]
        names = ("series", "mase" if _is_scaled(setting) else "mae", *_COLUMNS)
        table = {name: list(column) for name, column in zip(names, zip(*rows, strict=True), strict=False)}
        return Chart(table=table, details={HOLDS_ROWS_KEY: True}) if rows else None

    def draw(self, figure: Figure, result: Result) -> None:
        table = result.charts[self.name].table
        measure, names = "mase" if "mase" in table else "mae", list(dict.fromkeys(table["series"]))
        panels, height = stack_panels(figure, [1.15] * len(names), 0.65)
        for axes, name, text in zip(panels, names, make_labels(names, 50), strict=True):
            rows = [at for at, one in enumerate(table["series"]) if one == name]
            _panel(axes, *(np.array([table[column][at] for at in rows], float) for column in _COLUMNS))
            axes.set_title(f"{text}: {measure} {format_number(table[measure][rows[0]])}", loc="left", size=9)
        panels[-1].set_xlabel("Steps ahead")
        finish_figure(
            figure, "Worst forecasts", f"By their own {measure}, the worst first.", height=height, above=0.25, left=0.9
        )


def _is_scaled(setting: Setting) -> bool:
    """Only then is there sure to be a history."""
    return any(isinstance(one, ScaledMean) for metric in setting.metrics.values() for one in metric.statistics())


def _panel(axes: Axes, step: Any, target: Any, prediction: Any, low: Any, high: Any) -> None:
    ahead = ~np.isnan(prediction)
    if not ahead.all():
        axes.plot(step[~ahead], target[~ahead], color=MUTED, linewidth=1.2, label="History")
        axes.axvline(0.5, **GUIDE_LINE)
    if not np.isnan(low).all():
        axes.fill_between(step[ahead], low[ahead], high[ahead], color=SKY, alpha=0.35, linewidth=0, label="Widest band")
    axes.plot(step[ahead], target[ahead], ".-", color=INK, linewidth=1.2, label="Actual")
    axes.plot(step[ahead], prediction[ahead], ".-", color=BLUE, label="Forecast")
    axes.locator_params(nbins=5)
    axes.locator_params(axis="x", integer=True)
    add_thousands_separators(axes.yaxis)
