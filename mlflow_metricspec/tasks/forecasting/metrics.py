"""The metrics that forecasts have beyond those of a regression: scaled errors, and the metrics of quantiles.

A *forecast* is all the rows of one series or, in a backtest, of one series and cutoff. Its *scale* is the mean of
|y[t] − y[t − season]| over its history, which is the error that the seasonal naive forecast made there. A scaled metric
divides each forecast's loss by its scale and then averages over the forecasts, so large and small series count equally.
It does so through the statistic `ScaledMean`, at the end of this file.

The histories and the predicted quantiles are in `rows.detail`, a `ForecastDetail`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from ...core.metric import BetterDirection, Metric
from ...core.rows import Array, Floats, OutputKind, Rows, Term
from ...core.statistic import ClassContrast, ScanResult, Statistic, Undefined
from ...statistics.means import Mean, Share, absolute_error, average_by_unit, compute_influence_on_ratio, require_finite
from ...statistics.sums import AdditiveStatistic, Sums
from ..decoder import CountedCases
from ..regression.metrics import absolute_target, compute_pinball_loss, squared_error
from .detail import ForecastDetail

MEDIAN_LEVEL = 0.5


def round_level(level: float) -> float:
    """Round a quantile's level so that it can serve as a key. Otherwise (1 − 0.8) / 2 would not equal 0.1."""
    return round(level, 12)


# Base classes


class _ForecastMetric(Metric):
    tasks = ("forecasting",)
    better: ClassVar[BetterDirection] = "lower"
    bounds = (0.0, math.inf)


class ScaledMetric(_ForecastMetric):
    """A metric that divides each forecast's loss by its scale, and so needs the history."""

    undefined = "a history is constant, or no longer than the season"
    zeros: Literal["undefined", "skip"] = Field(
        "undefined", description="whether a forecast with such a history makes the metric undefined, or is skipped"
    )

    @property
    def skips_unscaled(self) -> bool:
        """Whether it leaves out the forecasts whose history gives no scale."""
        return self.zeros == "skip"

    def formula(self, scaled_mean: Floats) -> Floats:
        return scaled_mean


class QuantileMetric(_ForecastMetric):
    """A metric that reads predicted quantiles."""

    def list_needed_levels(self) -> list[float]:
        """Return the levels of the quantiles that it needs, or an empty list if it uses all that there are."""
        return []


class _IntervalMetric(QuantileMetric):
    """A metric of the central prediction interval that should hold the share `level` of the targets."""

    level: float = Field(0.95, gt=0, lt=1, description="the share of the targets that the interval is meant to hold")

    def list_needed_levels(self) -> list[float]:
        return [round_level((1 - self.level) / 2), round_level((1 + self.level) / 2)]

    def _get_interval(self, rows: Rows) -> tuple[Floats, Floats]:
        """Return the low and the high end of each row's interval."""
        detail: ForecastDetail = rows.detail
        low_level, high_level = self.list_needed_levels()
        return detail.quantiles[low_level], detail.quantiles[high_level]


# The metrics


class MASE(ScaledMetric):
    """Mean absolute scaled error: each forecast's MAE / mean |y[t] − y[t − season]|, averaged over the forecasts.

    The divisor is the forecast's scale, and is taken over its history. At 1, a forecast is as far off as the seasonal
    naive forecast was within that history, one step ahead.
    """

    name = "mase"

    def statistics(self) -> Sequence[Statistic]:
        return [ScaledMean(absolute_error, self.skips_unscaled)]


class RMSSE(ScaledMetric):
    """Root mean squared scaled error: each forecast's √(MSE / mean (y[t] − y[t − season])²), averaged over them all.

    The divisor is taken over the forecast's history or, with `scale_from: first_sale`, from its first sale on.
    """

    name = "rmsse"

    def statistics(self) -> Sequence[Statistic]:
        return [ScaledMean(squared_error, self.skips_unscaled, is_squared=True)]


class WQL(QuantileMetric):
    """Weighted quantile loss: 2 Σ pinball loss / Σ|y| over all rows, averaged over the quantiles.

    For a quantile q of level τ, the pinball loss is τ(y − q) if y is above q, and otherwise (1 − τ)(q − y).
    utilsforecast's `scaled_crps` divides within each series instead, and then takes the mean.
    """

    name = "wql"
    is_fraction = True
    undefined = "every target is 0"

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(_compute_mean_pinball_loss, reads=()), Mean(absolute_target, reads=())]

    def formula(self, mean_loss: Floats, mean_absolute_target: Floats) -> Floats:
        return 2 * mean_loss / np.where(mean_absolute_target > 0, mean_absolute_target, np.nan)


def _compute_mean_pinball_loss(rows: Rows) -> Floats:
    """Return each row's pinball loss, averaged over its quantiles."""
    detail: ForecastDetail = rows.detail
    total = sum(compute_pinball_loss(rows.target - quantile, level) for level, quantile in detail.quantiles.items())
    return np.asarray(total / len(detail.quantiles))


class Coverage(_IntervalMetric):
    """The share of targets inside the prediction interval: low ≤ y ≤ high.

    The ends low and high are the predicted quantiles of the levels (1 − level)/2 and (1 + level)/2.
    """

    name = "coverage"
    better = "zero"
    best_at_parameter = "level"
    meaning_above_best = "bands are too wide"
    bounds = (0.0, 1.0)

    def statistics(self) -> Sequence[Statistic]:
        return [Share(self._is_inside, reads=())]

    def formula(self, share: Floats) -> Floats:
        return share

    def _is_inside(self, rows: Rows) -> Array:
        low, high = self._get_interval(rows)
        return np.asarray((low <= rows.target) & (rows.target <= high))


class MSIS(ScaledMetric, _IntervalMetric):
    """Mean scaled interval score: (high − low) + 2/(1 − level) × miss, scaled and averaged as in `mase`.

    The ends low and high are the predicted quantiles of the levels (1 − level)/2 and (1 + level)/2. The miss is how far
    the target lies outside them. Before the scaling, this is Winkler's score.
    """

    name = "msis"

    def statistics(self) -> Sequence[Statistic]:
        return [ScaledMean(self._compute_interval_score, self.skips_unscaled, reads=())]

    def _compute_interval_score(self, rows: Rows) -> Floats:
        low, high = self._get_interval(rows)
        miss = np.maximum(low - rows.target, 0) + np.maximum(rows.target - high, 0)
        return np.asarray(high - low + 2 / (1 - self.level) * miss)


# The statistic behind the scaled metrics


@dataclass
class ScaledSums(Sums):
    """The summary of a `ScaledMean`: the weighted sum of the forecasts' values, and the sum of their weights.

    It has these two sums for each *bucket*, which is one of the groups of rows that the bootstrap draws.
    """

    unscaled: CountedCases = field(default_factory=lambda: CountedCases(0, []))
    """The forecasts whose history gives no scale. They are in neither sum."""

    def merge(self, other: Self) -> None:
        super().merge(other)
        self.unscaled.merge(other.unscaled)


@dataclass(frozen=True)
class ScaledMean(AdditiveStatistic):
    """The mean over the forecasts of each one's mean loss, divided by its scale.

    A forecast counts by the mean weight of its rows. In a slice, it has only those of its rows that are in the slice.
    """

    loss: Term
    """A function that gives each row's loss."""
    skips_unscaled: bool
    """Whether a forecast without a scale is left out. Otherwise it makes the mean undefined."""
    is_squared: bool = False
    """Whether the loss is a square. A forecast's value is then √(mean loss / squared scale)."""
    reads: tuple[OutputKind, ...] = ("prediction",)

    def summarize(self, rows: Rows) -> ScaledSums:
        """Return the sums over one batch, which holds whole forecasts."""
        detail: ForecastDetail = rows.detail
        losses = self.loss(rows)
        mean_losses = average_by_unit(losses, rows.weight, detail.first_rows)
        values = self._divide_by_scale(detail, mean_losses, detail.forecast[detail.first_rows])
        is_unscaled = np.isnan(values)

        # The rows of a forecast may be in different buckets. So each of its n rows carries 1/n of its value and weight.
        row_counts = detail.row_counts
        row_values = np.repeat(np.where(is_unscaled, 0, values / row_counts), row_counts)
        row_shares = np.repeat(np.where(is_unscaled, 0, 1 / row_counts), row_counts)
        if rows.bucket is not None:
            # Shift the value towards the rows that caused it, so that the interval can see a date on which many series
            # were off. The factors average 1 within a forecast. A root moves only half as much as its square.
            relative_losses = np.nan_to_num(losses / np.repeat(mean_losses, row_counts), nan=1.0)
            row_values *= (1 + relative_losses) / 2 if self.is_squared else relative_losses

        value_sums = Sums.from_values(rows, row_values).table()
        weight_sums = Sums.from_values(rows, row_shares).table()
        table = np.hstack([value_sums, weight_sums])  # shape (buckets, 2)
        unscaled_forecasts = detail.forecast[detail.first_rows[is_unscaled]]
        unscaled = detail.histories.series.count_cases(unscaled_forecasts)
        return ScaledSums(buckets=len(table), cells=2, dense=table.ravel(), unscaled=unscaled)

    def make_view(self, totals: Floats, scan_result: ScanResult) -> Floats:
        return totals[..., 0] / totals[..., 1]

    def estimate(self, scan_result: ScanResult) -> Floats:
        sums: ScaledSums = scan_result.summary
        if sums.unscaled.count:
            reason = f"the history of some forecasts is constant, too short or absent: {sums.unscaled}"
            if not self.skips_unscaled:
                raise Undefined(f"{reason} (`zeros: skip` leaves such forecasts out)")
            _, remaining_weight = sums.total()
            if not remaining_weight:
                raise Undefined(reason)
        return require_finite(super().estimate(scan_result))

    def estimate_by_unit(self, rows: Rows, starts: Array | None, contrast: ClassContrast) -> Any:
        detail: ForecastDetail = rows.detail
        if starts is None:
            return self._divide_by_scale(detail, self.loss(rows), detail.forecast)
        mean_losses = average_by_unit(self.loss(rows), rows.weight, detail.first_rows)
        values = self._divide_by_scale(detail, mean_losses, detail.forecast[detail.first_rows])
        mean_weights = 1.0 if rows.weight is None else average_by_unit(rows.weight, None, detail.first_rows)
        is_unscaled = np.isnan(values)
        first_forecasts = np.searchsorted(detail.first_rows, starts)  # a unit has whole forecasts
        return average_by_unit(
            np.where(is_unscaled, 0, values), np.where(is_unscaled, 0, mean_weights), first_forecasts
        )

    def compute_influence(self, scan_result: ScanResult) -> Floats:
        value_sums, weight_sums = scan_result.summary.table().T
        return compute_influence_on_ratio(value_sums, weight_sums)

    def _divide_by_scale(self, detail: ForecastDetail, losses: Floats, forecasts: Array) -> Floats:
        """Return the scaled losses, given the index of the forecast that each belongs to."""
        scales = (detail.histories.squared_scale if self.is_squared else detail.histories.scale)[forecasts]
        ratios = losses / np.where(scales > 0, scales, np.nan)
        return np.sqrt(ratios) if self.is_squared else ratios
