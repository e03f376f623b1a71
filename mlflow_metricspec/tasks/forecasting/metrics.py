"""Metrics of forecasts. The scale of a forecast is its history's mean |y[t] − y[t − season]|."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from ...core.metric import Metric
from ...core.rows import Array, Floats, Rows
from ...core.statistic import Statistic
from ...statistics.means import Mean, Share, absolute_error
from ..regression.metrics import absolute_target, pinball, squared_error
from .scaled import ScaledMean


class _OfForecasts(Metric):
    tasks = ("forecasting",)
    better = "lower"
    bounds = (0.0, math.inf)

    def formula(self, value: Floats) -> Floats:
        return value


class Scaled(_OfForecasts):
    undefined = "a history is constant, or no longer than the season"
    zeros: Literal["undefined", "skip"] = Field("undefined", description="what to do with such a forecast")


class OfQuantiles(_OfForecasts):
    def levels(self) -> Sequence[float]:
        """Those of the quantiles that it needs; none if it takes all that there are."""
        return ()


class _OfInterval(OfQuantiles):
    level: float = Field(0.95, gt=0, lt=1, description="the share that the interval is meant to hold")

    def levels(self) -> Sequence[float]:
        return [level_key((1 - self.level) / 2), level_key((1 + self.level) / 2)]

    def _ends(self, rows: Rows) -> list[Floats]:
        return [rows.detail.quantiles[level] for level in self.levels()]


def level_key(level: float) -> float:
    """(1 − 0.8) / 2 is 0.1."""
    return round(level, 12)


class MASE(Scaled):
    """Mean absolute scaled error: each forecast's MAE over its scale, and then the mean over the forecasts.

    At 1, a forecast is as far off as the seasonal naive one was, one step ahead, within the history.
    """

    name = "mase"

    def statistics(self) -> Sequence[Statistic]:
        return [ScaledMean(absolute_error, self.zeros == "skip")]


class RMSSE(Scaled):
    """Root mean squared scaled error: each forecast's √(MSE / mean (y[t] − y[t − season])²), and then the mean."""

    name = "rmsse"

    def statistics(self) -> Sequence[Statistic]:
        return [ScaledMean(squared_error, self.zeros == "skip", is_squared=True)]


def _mean_pinball(rows: Rows) -> Floats:
    quantiles = rows.detail.quantiles
    return np.asarray(sum(pinball(rows.target - values, level) for level, values in quantiles.items()) / len(quantiles))


class WQL(OfQuantiles):
    """Weighted quantile loss: the mean over the quantiles of 2 Σ pinball loss / Σ|y|, pooled over all rows.

    utilsforecast's `scaled_crps` divides within each series, and then takes the mean.
    """

    name = "wql"
    is_fraction = True
    undefined = "every target is 0"

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(_mean_pinball, reads=()), Mean(absolute_target, reads=())]

    def formula(self, loss: Floats, targets: Floats) -> Floats:  # type: ignore[override]
        return 2 * loss / np.where(targets > 0, targets, np.nan)


class Coverage(_OfInterval):
    """The share of targets from the quantile (1 − level)/2 to the quantile (1 + level)/2, ends included."""

    name = "coverage"
    better = "zero"  # type: ignore[assignment]
    best_at_parameter = "level"
    meaning_above_best = "bands are too wide"
    bounds = (0.0, 1.0)

    def statistics(self) -> Sequence[Statistic]:
        return [Share(self._is_inside, reads=())]

    def _is_inside(self, rows: Rows) -> Array:
        low, high = self._ends(rows)
        return np.asarray((low <= rows.target) & (rows.target <= high))


class MSIS(Scaled, _OfInterval):
    """Mean scaled interval score: the width, plus 2/(1 − level) times any miss, scaled and averaged as in `mase`."""

    name = "msis"

    def statistics(self) -> Sequence[Statistic]:
        return [ScaledMean(self._winkler, self.zeros == "skip", reads=())]

    def _winkler(self, rows: Rows) -> Floats:
        low, high = self._ends(rows)
        miss = np.maximum(low - rows.target, 0) + np.maximum(rows.target - high, 0)
        return np.asarray(high - low + 2 / (1 - self.level) * miss)
