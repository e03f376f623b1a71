"""The charts of forecasts: the error at each horizon, the coverage of the quantiles, and the worst forecasts.

Each chart follows the *statistic* that it asks of the rows. A statistic's `summarize` reduces one batch to a summary,
the engine merges the summaries, and `estimate` turns the outcome into the argument of the chart's `chart` method.

A *forecast* is all the rows of one series or, in a backtest, of one series and cutoff. A row's *horizon* is how many
steps ahead it lies.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from ...charts.artifact import Artifact, OverlayArtifact, Setting
from ...charts.style import (
    BLUE,
    COLOURS,
    GUIDE_LINE,
    INK,
    MUTED,
    SKY,
    UNIT_LIMITS,
    Axes,
    Figure,
    add_thousands_separators,
    finish_figure,
    make_labels,
    make_run_labels,
    set_axis_labels,
    stack_panels,
)
from ...charts.tables import to_cells, to_weight_cells
from ...charts.wording import format_number
from ...core.rows import Floats, OutputKind, Rows
from ...core.statistic import ScanResult, Statistic, Summary
from ...result.model import Result
from ...result.records import HOLDS_ROWS_KEY, BaselineInfo, Chart
from ...statistics.extremes import Highest, Ranked, find_highest
from .detail import ForecastDetail
from .metrics import MEDIAN_LEVEL, round_level
from .units import has_scaled_metric, make_point_loss

_MAX_HORIZON = 1000  # in the chart `horizon`
_MAX_MARKERS = 40  # a line with more points is drawn without markers
_MAX_STORED_STEPS = 500  # of one forecast, and of its history, in the chart `worst_series`


@dataclass
class _ArraySum(Summary):
    """A summary that is an array of sums."""

    values: Floats

    def merge(self, other: Self) -> None:
        self.values = self.values + other.values


class _LineChart(OverlayArtifact):
    """A chart with a solid line for the evaluated model, and a dashed one for each baseline."""

    tasks = ("forecasting",)
    by_default = True

    def _list_lines(self, result: Result, baselines: Sequence[BaselineInfo]) -> list[tuple[Chart, dict[str, Any]]]:
        """Return the stored chart of the model and of each baseline that has one, with matplotlib's line options."""
        shown_baselines = [baseline for baseline in baselines if self.name in baseline.charts]
        model_label, *baseline_labels = make_run_labels(result, shown_baselines)
        lines = [(result.charts[self.name], {"color": BLUE, "label": model_label, "zorder": 3})]
        for baseline, label, colour in zip(shown_baselines, baseline_labels, COLOURS[1:], strict=False):
            style = {"color": colour, "dashes": (4, 2), "linewidth": 1.4, "label": label}
            lines.append((baseline.charts[self.name], style))
        return lines


# The error at each horizon


@dataclass(frozen=True)
class _ErrorsByHorizon(Statistic):
    """An array with three rows: the sums of the weights, of the weighted absolute errors, and of the weighted errors.

    Its column h is for the horizon h, so column 0 is empty. The last column is for all horizons past `_MAX_HORIZON`.
    """

    def summarize(self, rows: Rows) -> _ArraySum:
        detail: ForecastDetail = rows.detail
        overflow_column = _MAX_HORIZON + 1
        column_of_row = np.minimum(detail.horizon, overflow_column)
        sums = [np.bincount(column_of_row, rows.weight, minlength=overflow_column + 1)]
        for errors in (rows.absolute_error, rows.error):
            weighted_errors = errors if rows.weight is None else errors * rows.weight
            sums.append(np.bincount(column_of_row, weighted_errors, minlength=overflow_column + 1))
        return _ArraySum(np.array(sums, np.float64))

    def estimate(self, scan_result: ScanResult) -> Any:
        return scan_result.summary.values


class Horizon(_LineChart):
    """The mean absolute error and the bias at each step ahead, pooled over the series."""

    name = "horizon"

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [_ErrorsByHorizon()]

    def chart(self, setting: Setting, sums: Floats) -> Chart | None:
        weights, absolute_errors, errors = sums
        horizons = np.flatnonzero(weights[:-1])
        if not len(horizons):
            return None
        table = {
            "horizon": horizons.tolist(),
            "weight": to_weight_cells(weights[horizons]),
            "mae": to_cells(absolute_errors[horizons] / weights[horizons]),
            "bias": to_cells(-errors[horizons] / weights[horizons]),  # an error is the target minus the prediction
        }
        return Chart(table=table, details={"is_cut": bool(weights[-1])})

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        (mae_axes, bias_axes), height = stack_panels(figure, heights=[2.1, 1.2], gap=0.35)
        for chart, style in self._list_lines(result, baselines):
            horizons = chart.table["horizon"]
            marker = "o" if len(horizons) <= _MAX_MARKERS else ""
            mae_axes.plot(horizons, chart.table["mae"], marker=marker, markersize=3.5, **style)
            bias_axes.plot(horizons, chart.table["bias"], marker=marker, markersize=3.5, **style)

        bias_axes.axhline(0, color=INK, linewidth=0.8)
        mae_axes.set_ylim(bottom=0)
        mae_axes.set_ylabel("Mean absolute error")
        set_axis_labels(bias_axes, "Steps ahead", "Bias")
        for axes in (mae_axes, bias_axes):
            axes.locator_params(axis="x", integer=True, min_n_ticks=1)
            add_thousands_separators(axes.yaxis)

        subtitle = "Pooled over the series. Above a bias of 0, predictions are too high."
        if result.charts[self.name].details["is_cut"]:
            subtitle += f" Only the first {_MAX_HORIZON:,} steps are shown."
        finish_figure(figure, "Error by horizon", subtitle, height=height, left=1.0)


# The coverage of the quantiles


@dataclass(frozen=True)
class _CoverageByLevel(Statistic):
    """An array with a row for each quantile, from the lowest level up, and three columns.

    They hold the level, the share of targets up to the quantile, and the share from it up to the quantile of 1 − level,
    which is 0 if there is no such quantile.
    """

    reads: tuple[OutputKind, ...] = ()

    def summarize(self, rows: Rows) -> _ArraySum:
        detail: ForecastDetail = rows.detail
        weight = np.ones(len(rows)) if rows.weight is None else rows.weight
        sums = []
        for level, quantile in detail.quantiles.items():
            opposite_quantile = detail.quantiles.get(round_level(1 - level), -np.inf)
            is_below = rows.target <= quantile
            is_inside = (quantile <= rows.target) & (rows.target <= opposite_quantile)
            # The level is weighted like the counts, so that it survives adding the batches and dividing by the weight.
            sums.append((level * weight.sum(), weight @ is_below, weight @ is_inside))
        return _ArraySum(np.array(sums, np.float64).reshape(-1, 3))

    def estimate(self, scan_result: ScanResult) -> Any:
        return scan_result.summary.values / scan_result.weight


class QuantileCoverage(_LineChart):
    """The share of targets up to each quantile and inside each central interval, against the nominal level."""

    name = "quantile_coverage"

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [_CoverageByLevel()]

    def chart(self, setting: Setting, coverage: Floats) -> Chart | None:
        """Return a table with a row for each quantile, and then one for each central interval, narrowest first."""
        share_below = {}
        share_inside = {}
        for level, below, inside in coverage.tolist():
            share_below[round_level(level)] = below
            share_inside[round_level(level)] = inside

        rows = [("quantile", level, share) for level, share in share_below.items()]
        for level, share in reversed(share_inside.items()):
            if level < MEDIAN_LEVEL and round_level(1 - level) in share_inside:
                rows.append(("interval", round_level(1 - 2 * level), share))
        return Chart(table=_rows_to_columns(("kind", "nominal", "observed"), rows)) if rows else None

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        titles = {"quantile": "Targets up to each quantile", "interval": "Targets inside each interval"}
        kinds = list(dict.fromkeys(result.charts[self.name].table["kind"]))
        [panels] = figure.subplots(1, len(kinds), sharey=True, squeeze=False)
        for axes, kind in zip(panels, kinds, strict=True):
            for chart, style in self._list_lines(result, baselines):
                points = _select_rows(chart, "kind", kind)
                axes.plot(points["nominal"], points["observed"], marker="o", markersize=5, clip_on=False, **style)
            axes.plot([0, 1], [0, 1], label="As promised", **GUIDE_LINE)
            axes.set(xlim=UNIT_LIMITS, ylim=UNIT_LIMITS, xlabel="Nominal level")
            axes.set_title(titles[kind], loc="left", size=9)
        panels[0].set_ylabel("Observed share")
        subtitle = "An interval that lies below the diagonal is too narrow."
        finish_figure(figure, "Coverage against the nominal level", subtitle, height=2.6, above=0.25)


# The worst forecasts

_STEP_COLUMNS = ("step", "target", "prediction", "low", "high")


class _StoredForecast(NamedTuple):
    """One forecast, as the chart `worst_series` stores it."""

    error: float
    """Its MASE, or else its MAE."""
    name: str
    """Its series, and in a backtest its cutoff, as in "tea from 2026-01-31"."""
    steps: list[tuple[Any, ...]]
    """A tuple of the `_STEP_COLUMNS` for each step of its history, and then for each of its own rows.

    A step is a horizon, so those of the history are 0 or less, and have only a target. `low` and `high` are the lowest
    and the highest quantile, or None if there are fewer than two.
    """


@dataclass(frozen=True)
class _WorstForecasts(Statistic):
    """A list of the `max_count` forecasts with the largest MASE or, unless `is_scaled`, the largest MAE."""

    max_count: int
    history_steps: int
    """How many steps of its history to keep with each forecast."""
    is_scaled: bool

    def summarize(self, rows: Rows) -> Highest[_StoredForecast]:
        detail: ForecastDetail = rows.detail
        errors = make_point_loss(self.is_scaled)(rows, detail.first_rows)
        worst = find_highest(errors, self.max_count, among=np.isfinite(errors))
        forecasts = [self._store_forecast(rows, index, float(errors[index])) for index in worst.tolist()]
        return Highest(self.max_count, [Ranked(forecast.error, forecast, forecast.name) for forecast in forecasts])

    def estimate(self, scan_result: ScanResult) -> Any:
        return scan_result.summary.items

    def _store_forecast(self, rows: Rows, index: int, error: float) -> _StoredForecast:
        """Copy one forecast out of the batch. `index` counts only the forecasts that have rows."""
        detail: ForecastDetail = rows.detail
        histories = detail.histories
        first_row = detail.first_rows[index]
        forecast = detail.forecast[first_row]

        history_end = histories.ends[forecast]
        history_start = max(histories.starts[forecast], history_end - self.history_steps)
        past_targets = histories.values[history_start:history_end].tolist()
        last_past_step = 1 - int(histories.steps_to_horizon_1[forecast])
        first_past_step = last_past_step - len(past_targets) + 1
        steps: list[tuple[Any, ...]] = [
            (step, None if np.isnan(target) else target, None, None, None)
            for step, target in enumerate(past_targets, first_past_step)
        ]

        forecast_rows = slice(first_row, first_row + min(detail.row_counts[index], _MAX_STORED_STEPS))
        horizons = detail.horizon[forecast_rows].tolist()
        targets = rows.target[forecast_rows].tolist()
        predictions = rows.prediction[forecast_rows].tolist()
        if len(detail.quantiles) > 1:
            lows = detail.quantiles[min(detail.quantiles)][forecast_rows].tolist()
            highs = detail.quantiles[max(detail.quantiles)][forecast_rows].tolist()
        else:
            lows = highs = [None] * len(horizons)
        steps += zip(horizons, targets, predictions, lows, highs, strict=True)

        return _StoredForecast(error, histories.read_name(forecast), steps)


class WorstSeries(Artifact):
    """The forecasts with the largest error, with their history and their widest band. It stores rows of the data."""

    name = "worst_series"
    tasks = ("forecasting",)
    series: int = Field(4, ge=1, le=20, description="how many forecasts to keep")
    history: int = Field(60, ge=0, le=_MAX_STORED_STEPS, description="how many steps of each history to keep")

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [_WorstForecasts(self.series, self.history, is_scaled=has_scaled_metric(setting.metrics.values()))]

    def chart(self, setting: Setting, forecasts: list[_StoredForecast]) -> Chart | None:
        """Return a table with a row for each step of each forecast, which repeats the forecast's name and error."""
        if not forecasts:
            return None
        error_name = "mase" if has_scaled_metric(setting.metrics.values()) else "mae"
        rows = [(forecast.name, forecast.error, *step) for forecast in forecasts for step in forecast.steps]
        table = _rows_to_columns(("series", error_name, *_STEP_COLUMNS), rows)
        return Chart(table=table, details={HOLDS_ROWS_KEY: True})

    def draw(self, figure: Figure, result: Result) -> None:
        chart = result.charts[self.name]
        error_name = "mase" if "mase" in chart.table else "mae"
        names = list(dict.fromkeys(chart.table["series"]))
        panels, height = stack_panels(figure, heights=[1.15] * len(names), gap=0.65)
        for axes, name, label in zip(panels, names, make_labels(names, max_width=50), strict=True):
            columns = _select_rows(chart, "series", name)
            _draw_forecast(axes, columns)
            axes.set_title(f"{label}: {error_name} {format_number(columns[error_name][0])}", loc="left", size=9)
        panels[-1].set_xlabel("Steps ahead")
        subtitle = f"By their own {error_name}, the worst first."
        finish_figure(figure, "Worst forecasts", subtitle, height=height, above=0.25, left=0.9)


def _draw_forecast(axes: Axes, columns: dict[str, list[Any]]) -> None:
    """Draw one forecast after its history, given its rows of the stored table."""
    step, target, prediction, low, high = np.array([columns[name] for name in _STEP_COLUMNS], float)  # None is NaN
    is_ahead = ~np.isnan(prediction)
    if not is_ahead.all():
        axes.plot(step[~is_ahead], target[~is_ahead], color=MUTED, linewidth=1.2, label="History")
        axes.axvline(0.5, **GUIDE_LINE)  # between the history and horizon 1
    if not np.isnan(low).all():
        axes.fill_between(
            step[is_ahead], low[is_ahead], high[is_ahead], color=SKY, alpha=0.35, linewidth=0, label="Widest band"
        )
    axes.plot(step[is_ahead], target[is_ahead], ".-", color=INK, linewidth=1.2, label="Actual")
    axes.plot(step[is_ahead], prediction[is_ahead], ".-", color=BLUE, label="Forecast")
    axes.locator_params(nbins=5)
    axes.locator_params(axis="x", integer=True)
    add_thousands_separators(axes.yaxis)


# Stored tables, which are mappings from a name to a column


def _rows_to_columns(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> dict[str, list[Any]]:
    columns = zip(*rows, strict=True)
    return {name: list(column) for name, column in zip(names, columns, strict=True)}


def _select_rows(chart: Chart, key_column: str, key: str) -> dict[str, list[Any]]:
    """Return the chart's table with only the rows that have this value in the `key_column`."""
    rows = [row for row, value in enumerate(chart.table[key_column]) if value == key]
    return {name: [column[row] for row in rows] for name, column in chart.table.items()}
