"""Metrics of a regression. y is the target, z the prediction, and e = y − z."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from ...core.metric import Metric
from ...core.rows import Array, Floats, Rows
from ...core.statistic import Statistic
from ...statistics.means import Maximum, Mean, Variance, absolute_error, error, target
from ...statistics.quantile import Quantile

_NOT_NEGATIVE = (0.0, math.inf)
_LOG_COSH_SERIES = (-691 / 935550, 31 / 14175, -17 / 2520, 1 / 45, -1 / 12, 1 / 2, 0)  # in powers of e²
_LINEAR_FROM = 19  # from here on, log cosh e is |e| − log 2 to the last digit


class RowLoss(Metric):
    """The weighted mean of a loss per row. Lower is better."""

    tasks = ("regression",)
    better = "lower"

    @abstractmethod
    def loss(self, target: Floats, prediction: Floats) -> Floats:
        """One loss per row. NaN for any row makes the metric undefined."""

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(_LossOf(self))]

    def formula(self, mean: Floats) -> Floats:
        return mean


@dataclass(frozen=True)
class _LossOf:
    metric: RowLoss

    def __call__(self, rows: Rows) -> Floats:
        return self.metric.loss(np.asarray(rows.target, np.float64), np.asarray(rows.prediction, np.float64))


class _Error(Metric):
    tasks = ("regression",)
    better = "lower"
    bounds = _NOT_NEGATIVE

    def formula(self, value: Floats) -> Floats:
        return value


def squared_error(rows: Rows) -> Floats:
    return np.square(rows.error)


class MAE(_Error):
    """Mean absolute error: mean |e|.

    MLflow's `mean_absolute_error`.
    """

    name = "mae"

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(absolute_error)]


class MSE(_Error):
    """Mean squared error: mean e².

    MLflow's `mean_squared_error`.
    """

    name = "mse"

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(squared_error)]


class RMSE(MSE):
    """Root mean squared error: √(mean e²).

    MLflow's `root_mean_squared_error`.
    """

    name = "rmse"

    def formula(self, value: Floats) -> Floats:
        return np.sqrt(value)


class R2(Metric):
    """Share of the variance explained: 1 − mean e² / variance of y.

    For a constant target, scikit-learn and MLflow (`r2_score`) give 0 or 1.
    """

    name = "r2"
    tasks = ("regression",)
    better = "higher"
    bounds = (-math.inf, 1.0)
    undefined = "the target is constant"

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(squared_error), Variance(target, reads=())]

    def formula(self, unexplained: Floats, variance: Floats) -> Floats:
        return 1 - unexplained / np.where(variance > 0, variance, np.nan)


class ExplainedVariance(R2):
    """R² that forgives a constant offset: 1 − variance of e / variance of y.

    For a constant target, scikit-learn gives 0 or 1.
    """

    name = "explained_variance"

    def statistics(self) -> Sequence[Statistic]:
        return [Variance(error), Variance(target, reads=())]


class Huber(_Error):
    """Squared for small errors and linear for large ones: mean of e²/2 where |e| < δ, else δ(|e| − δ/2)."""

    name = "huber"
    delta: float = Field(1.0, gt=0, description="δ, the error at which the loss turns linear")

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(self._loss)]

    def _loss(self, rows: Rows) -> Floats:
        capped = np.minimum(rows.absolute_error, self.delta)
        loss: Floats = capped * -0.5
        loss += rows.absolute_error
        loss *= capped
        return loss


def _hides_rounding(total: float, rows: Rows) -> bool:
    """Whether a sum of losses keeps 13 digits, though each of them may be off by 1e-16."""
    return rows.weight is None and total > 2e-3 * len(rows)


def _log_cosh(rows: Rows) -> Floats:
    size = rows.absolute_error
    if np.count_nonzero(size[::256] < _LINEAR_FROM) > len(size) / 512:
        loss: Floats = np.cosh(size)
        np.log(loss, out=loss)
    else:
        loss, curved = size - math.log(2), np.flatnonzero(size < _LINEAR_FROM)
        loss[curved] = np.log(np.cosh(size[curved]))
    if np.isinf(total := float(loss.sum())):
        loss = np.where(size < _LINEAR_FROM, loss, size - math.log(2))
    elif _hides_rounding(total, rows):
        return loss
    small = np.flatnonzero(size < 1 / 8)  # where cosh is too near 1
    loss[small] = np.polyval(_LOG_COSH_SERIES, np.square(size[small]))
    return loss


class LogCosh(_Error):
    """A smooth Huber loss: mean log cosh e. Accurate for |e| from 1e-9 to 1e300."""

    name = "log_cosh"

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(_log_cosh)]


def _squared_log_error(rows: Rows) -> Floats:
    loss: Floats = rows.prediction + 1.0
    if loss.min() <= 0 or rows.compute_once(_lowest_target) <= -1:
        return np.full(len(rows), np.nan)
    loss /= rows.target + 1.0
    np.square(np.log(loss, out=loss), out=loss)
    if not _hides_rounding(float(loss.sum()), rows):
        # A ratio near 1 has lost digits. log1p keeps them, but most processors take three times as long for it.
        near = np.flatnonzero(loss < 1e-4)
        loss[near] = np.square(np.log1p(rows.error[near] / (-1.0 - rows.target[near])))
    return loss


class MSLE(_Error):
    """Mean squared logarithmic error: mean (log(1+z) − log(1+y))².

    Where it is undefined, scikit-learn raises an error.
    """

    name = "msle"
    undefined = "a target or prediction is −1 or less"

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(_squared_log_error)]


class RMSLE(MSLE):
    """The root of `msle`: √(mean (log(1+z) − log(1+y))²)."""

    name = "rmsle"

    def formula(self, value: Floats) -> Floats:
        return np.sqrt(value)


def absolute_target(rows: Rows) -> Floats:
    return rows.target if rows.compute_once(_lowest_target) >= 0 else np.abs(rows.target)


def _lowest_target(rows: Rows) -> Array:
    return np.asarray(rows.target.min())


def _has_zero_target(rows: Rows) -> bool:
    return not (rows.compute_once(_lowest_target) > 0 or rows.compute_once(absolute_target).min())


def _relative_error(rows: Rows) -> Floats:
    return (
        np.full(len(rows), np.nan)
        if _has_zero_target(rows)
        else rows.absolute_error / rows.compute_once(absolute_target)
    )


def _nonzero_target(rows: Rows) -> Array:
    nonzero: Array = rows.target != 0
    return nonzero


def _relative_error_or_zero(rows: Rows) -> Floats:
    return np.where(rows.compute_once(_nonzero_target), rows.absolute_error / rows.compute_once(absolute_target), 0.0)


class MAPE(_Error):
    """Mean absolute percentage error, as a fraction: mean |e/y|.

    For a target of 0, scikit-learn and MLflow (`mean_absolute_percentage_error`) divide by 2e-16 instead.
    """

    name = "mape"
    is_fraction = True
    undefined = "a target is 0 (with `zeros: skip`, every target is)"
    zeros: Literal["undefined", "skip"] = Field("undefined", description="what to do with rows whose target is 0")

    def statistics(self) -> Sequence[Statistic]:
        if self.zeros == "skip":
            return [Mean(_relative_error_or_zero), Mean(_nonzero_target, reads=())]
        return [Mean(_relative_error)]

    def formula(self, value: Floats, share_kept: Floats | float = 1.0) -> Floats:
        return value / share_kept


def _symmetric_error(rows: Rows) -> Floats:
    scale = np.abs(rows.prediction)
    scale += rows.compute_once(absolute_target)
    if _has_zero_target(rows):  # where the scale is 0 so is the error, and the floor makes that 0/0 a 0
        np.maximum(scale, 5e-324, out=scale)
    half: Floats = np.divide(rows.absolute_error, scale, out=scale)
    return half


class SMAPE(_Error):
    """Symmetric MAPE, from 0 to 2: mean |e| / ((|y| + |z|)/2), where 0/0 counts as 0."""

    name = "smape"
    is_fraction = True
    bounds = (0.0, 2.0)

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(_symmetric_error)]

    def formula(self, value: Floats) -> Floats:
        return 2 * value


class WAPE(_Error):
    """Weighted absolute percentage error, as a fraction: Σ|e| / Σ|y|."""

    name = "wape"
    is_fraction = True
    undefined = "every target is 0"

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(absolute_error), Mean(absolute_target, reads=())]

    def formula(self, errors: Floats, targets: Floats) -> Floats:  # type: ignore[override]
        return errors / np.where(targets > 0, targets, np.nan)


class Bias(Metric):
    """How far predictions are too high on average: mean (z − y). Best at 0."""

    name = "bias"
    tasks = ("regression",)
    better = "zero"
    meaning_above_best = "predictions are too high"

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(error)]

    def formula(self, mean_error: Floats) -> Floats:
        return -mean_error


class MedianAbsoluteError(_Error):
    """The median of |e|. A row of weight 2 counts as two rows, as in scikit-learn since 1.8."""

    name = "median_absolute_error"

    def statistics(self) -> Sequence[Statistic]:
        return [Quantile(absolute_error)]


class MaxError(_Error):
    """The largest |e| among rows with a weight above 0. It has no interval, so its gates judge the point.

    scikit-learn and MLflow ignore weights here.
    """

    name = "max_error"

    def statistics(self) -> Sequence[Statistic]:
        return [Maximum(absolute_error)]


class Pinball(RowLoss):
    """The loss of a quantile forecast: mean of q·e where e ≥ 0, else (q − 1)·e.

    scikit-learn's `mean_pinball_loss`, which calls q `alpha`.
    """

    name = "pinball"
    bounds = _NOT_NEGATIVE
    quantile: float = Field(0.5, ge=0, le=1, description="q, the quantile that the model predicts")

    def loss(self, target: Floats, prediction: Floats) -> Floats:
        return pinball(target - prediction, self.quantile)


def pinball(error: Floats, quantile: float) -> Floats:
    return np.maximum(quantile * error, (quantile - 1) * error)


class TweedieDeviance(RowLoss):
    """Mean Tweedie deviance: squared error at power 0, Poisson deviance at 1 and gamma deviance at 2.

    scikit-learn's `mean_tweedie_deviance`, which raises an error where this is undefined.
    """

    name = "tweedie_deviance"
    bounds = _NOT_NEGATIVE
    undefined = "a value is outside the power's domain: z > 0 unless it is 0, y ≥ 0 from 1, and y > 0 from 2"
    power: float = Field(0.0, description="0 or less, or 1 or more")

    @field_validator("power")
    @classmethod
    def _is_a_distribution(cls, power: float) -> float:
        if 0 < power < 1:
            raise ValueError("no Tweedie distribution has a power between 0 and 1")
        return power

    def loss(self, target: Floats, prediction: Floats) -> Floats:
        y, z, p = target, prediction, self.power
        if p == 0:
            return np.square(y - z)
        if p == 1:
            half = y * np.log(np.where(y > 0, y / z, 1)) - y + z
        elif p == 2:
            half = np.log(z / y) + y / z - 1
        else:
            half = (
                np.maximum(y, 0) ** (2 - p) / ((1 - p) * (2 - p)) - y * z ** (1 - p) / (1 - p) + z ** (2 - p) / (2 - p)
            )
        return np.where((z > 0) & ((p < 0) | (y > 0) | ((y == 0) & (p < 2))), 2 * half, np.nan)
