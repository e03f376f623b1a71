"""By how many standard errors a metric is worse in a window of periods than in the reference.

A window's value is the mean of its periods' values, weighted by their rows. All periods and the reference share their
bootstrap draws, so the same mean of their resamples gives the noise of any difference, also where clusters recur.
See "The evidence on a metric" in docs/monitoring-method.md.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.rows import Array, Floats
from ..inference.critical_values import t_critical_value
from ..inference.estimate import Estimate
from ..inference.unpaired import estimate_unpaired_difference
from .alarm_limits import convert_t_to_z

# Resamples show only √2 − 1 of a bias that grows with the noise, such as the calibration error's.
_BIAS_MULTIPLE = 3


class MetricSample(NamedTuple):
    """A metric's estimate in one period or in the reference, and the number of labelled rows behind it."""

    rows: int
    estimate: Estimate
    reference: Estimate | None = None
    """What this period is compared with, if that is only a part of the reference, such as the groups that it has."""

    def rebase(self, whole: Estimate) -> "MetricSample":
        """Return a sample that differs from the `whole` reference as this one does from its own, noise included."""
        if self.reference is None:
            return self
        offset = estimate_unpaired_difference(whole, self.reference, related=True)
        shifted = estimate_unpaired_difference(self.estimate, offset.negate(), related=True)
        return MetricSample(self.rows, replace(shifted, dates=self.estimate.dates))


class _Windows(NamedTuple):
    """Several windows, on a scale on which higher is worse. A single period or the reference is a window too.

    Each field has the shape (windows,), except `deviations`.
    """

    values: Floats
    deviations: Floats
    """Each resample's value minus the window's, of shape (windows, resamples)."""
    variances: Floats
    """The variance of the resamples."""
    extra_below: Floats
    extra_above: Floats
    """The variance that the confidence intervals allow for on each side, beyond what the resamples show."""
    error_bounds: Floats
    rows: Floats
    units: Floats
    """The effective number of independent rows or clusters."""


class MetricEvidence:
    """The evidence that a metric, for which higher is worse, exceeds the reference's value by more than a margin."""

    def __init__(self, reference: MetricSample, periods: Sequence[MetricSample], margin: float) -> None:
        # In this unit, squares stay in range whatever the metric's own unit is.
        unit = max(map(abs, reference.estimate.scale_interval(1))) or 1.0
        self._margin = margin / unit
        self._reference = _collect([reference], unit)
        self._periods = _collect(periods, unit)
        self.rows = self._periods.rows

    def test_worse(self, starts: Array, stop: int) -> Floats:
        """Return the z by which each window from one of `starts` up to `stop` is worse than the reference's margin."""
        return _compute_z(self._pool(starts, stop), self._reference, self._margin)

    def test_improved(self, start: int, splits: Array, stop: int) -> Floats:
        """Return the z by which the periods from each of `splits` up to `stop` are better than those before."""
        return _compute_z(self._pool(start, splits), self._pool(splits, stop), 0.0)

    def estimate_noise_ratio(self, start: int, stop: int) -> float:
        """Return the variance that the reference adds to a comparison, over that of one of these periods."""
        return float(np.mean(self.rows[start:stop]) / self._reference.rows[0])

    def _pool(self, starts: Array | int, stops: Array | int) -> _Windows:
        """Return the windows of the periods from each start up to each stop, which is not included."""
        indexes = np.arange(np.min(starts), np.max(stops))
        periods = _Windows(*(field[indexes[0] : indexes[-1] + 1] for field in self._periods))
        is_inside = (indexes >= np.reshape(starts, (-1, 1))) & (indexes < np.reshape(stops, (-1, 1)))
        rows = is_inside @ periods.rows
        # Weights from the standard errors would favour the periods that were lucky, since those look more certain.
        weights = is_inside * periods.rows / rows[:, None]
        deviations = weights @ periods.deviations
        variances = deviations.var(axis=1)
        # Clusters that recur count once. They show as more variance than independent periods would have.
        independent_share = np.minimum(_divide(weights**2 @ periods.variances, variances, 1.0), 1.0)
        units = np.maximum(independent_share * (is_inside @ periods.units), (is_inside * periods.units).max(axis=1))
        return _Windows(
            values=weights @ periods.values,
            deviations=deviations,
            variances=variances,
            extra_below=weights**2 @ periods.extra_below,
            extra_above=weights**2 @ periods.extra_above,
            error_bounds=weights @ periods.error_bounds,
            rows=rows,
            units=units,
        )


def _collect(samples: Sequence[MetricSample], unit: float) -> _Windows:
    """Return each sample as a window of its own, in multiples of `unit`. Each must have an interval."""
    windows = []
    for rows, estimate, _ in samples:
        assert estimate.deviations is not None
        bessel = math.sqrt(estimate.units / (estimate.units - 1))
        deviations = np.nan_to_num(estimate.deviations.astype(np.float64)) / unit * bessel
        variance = deviations.var()
        # As in Zou and Donner's (2008) MOVER, each end of the interval implies a variance on its side.
        margins = np.abs(np.subtract(estimate.scale_interval(1), estimate.point)) - estimate.error_bound
        implied_errors = np.maximum(margins, 0) / unit / t_critical_value(estimate.level, estimate.units - 1)
        below, above = np.maximum(implied_errors**2 - variance, 0)
        windows.append(
            (
                estimate.point / unit,
                deviations,
                variance,
                below,
                above,
                estimate.error_bound / unit,
                rows,
                estimate.units,
            )
        )
    return _Windows(*(np.array(field, np.float64) for field in zip(*windows, strict=True)))


def _compute_z(worse: _Windows, better: _Windows, margin: float) -> Floats:
    """Return the z by which each window of `worse` lies more than `margin` above its counterpart in `better`."""
    deviations = worse.deviations - better.deviations
    resampled_variance = deviations.var(axis=1)
    covariance = (worse.variances + better.variances - resampled_variance) / 2
    unshared = 1 - np.minimum(_divide(np.maximum(covariance, 0) ** 2, worse.variances * better.variances, 0.0), 1.0)
    extra_variance = np.maximum(worse.extra_below, _compute_pooled_extra(worse, better))
    extra_variance += np.maximum(better.extra_above, _compute_pooled_extra(better, worse))
    standard_error = np.sqrt(resampled_variance + unshared * extra_variance)

    # The mean of the resamples estimates the bias, which does not shrink as periods add up.
    chance_bias = np.sqrt(resampled_variance / deviations.shape[1])
    bias = _BIAS_MULTIPLE * np.maximum(deviations.mean(axis=1) - chance_bias, 0)
    excess = worse.values - better.values - margin - bias - worse.error_bounds - better.error_bounds
    rounding = 1e-12 * (np.abs(worse.values) + np.abs(better.values))
    t = _divide(excess, np.maximum(standard_error, rounding), 0.0)
    return convert_t_to_z(t, np.minimum(worse.units, better.units) - 1)


def _compute_pooled_extra(own: _Windows, other: _Windows) -> Floats:
    """Return the variance that `own` lacks to have as much noise for its size as both have on average.

    A sample that happens to lack the rare bad rows looks both better and more certain than it is.
    """
    size_ratio = np.minimum(other.rows / own.rows, other.units / own.units)
    other_share = other.rows / (own.rows + other.rows)
    extra: Floats = other_share * np.maximum(other.variances * size_ratio - own.variances, 0)
    return extra


def _divide(numerators: Floats, denominators: Floats, otherwise: float) -> Floats:
    """Return the ratios, with `otherwise` where a denominator is 0."""
    has_ratio = denominators > 0
    return np.where(has_ratio, numerators / np.where(has_ratio, denominators, 1), otherwise)
