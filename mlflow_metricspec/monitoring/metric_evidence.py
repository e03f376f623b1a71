"""By how many standard errors a metric is worse in a window of periods than in the reference.

A window's value is the mean of its periods' values, weighted by their rows. All periods and the reference share their
bootstrap draws, so their resamples give the noise of any difference, also where clusters recur.
See "The evidence on a metric" in docs/monitoring-method.md.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.rows import Array, Floats
from ..inference.critical_values import t_critical_value
from ..inference.date_shocks import Shock
from ..inference.estimate import Estimate
from ..inference.unpaired import estimate_unpaired_difference
from ..table.hashing import BUCKET_COUNT
from .alarm_limits import convert_t_to_z

_BIAS_MULTIPLE = 3  # resamples show only √2 − 1 of a bias that grows with the noise, such as the calibration error's
_MIN_EMPTY_BUCKETS = 20  # fewer no longer tell how many rows there are
_ROUNDING = 1e-9  # values that differ by a smaller share are equal
_SHOCK_SKEWNESS = math.sqrt(8)  # a loss grows with the square of a shock
_DATES_PER_DEGREE_OF_FREEDOM = 2  # and so a shock's variance takes more dates to estimate than a normal one's


class MetricSample(NamedTuple):
    """A metric's estimate in one period or in the reference, and the number of labelled rows behind it."""

    rows: int
    estimate: Estimate
    reference: Estimate | None = None
    """What this period is compared with, if that is only a part of the reference, such as the groups that it has."""

    @property
    def size(self) -> float:
        """About how many independent rows or clusters the sample has.

        An estimate's `units` are at most the B buckets that have rows, and n rows or clusters fill B (1 − e^(−n/B)).
        """
        empty_buckets = BUCKET_COUNT - self.estimate.units
        if empty_buckets < _MIN_EMPTY_BUCKETS:
            return self.rows
        return min(self.rows, BUCKET_COUNT * math.log(BUCKET_COUNT / empty_buckets))

    def rebase(self, whole: Estimate) -> "MetricSample":
        """Return a sample that differs from the `whole` reference as this one does from its own, noise included."""
        if self.reference is None:
            return self
        offset = estimate_unpaired_difference(self.reference, whole, related=True)
        shifted = estimate_unpaired_difference(self.estimate, offset, related=True)
        return MetricSample(self.rows, replace(shifted, date_effects=self.estimate.date_effects))


class _Samples(NamedTuple):
    """Some periods, windows or the reference, on a scale on which higher is worse. A field has an entry for each."""

    values: Floats
    biases: Floats
    """The mean of the resamples, minus the value."""
    variances: Floats
    """The variance of the resamples."""
    extra_below: Floats
    extra_above: Floats
    """The variance that the confidence intervals allow for on each side, beyond what the resamples show."""
    error_bounds: Floats
    rows: Floats
    units: Floats
    """The effective number of independent rows or clusters, but at most the buckets that hold them."""
    sizes: Floats
    """The same without that limit."""
    dates: Floats
    """For forecasts, the effective number of dates, and else infinity."""
    shock_variances: Floats
    """For forecasts with enough dates to show it, the variance of one date's shock, and else 0."""
    shock_dates: Floats
    """The number of dates that `shock_variances` rests on."""


class MetricEvidence:
    """The evidence that a metric, for which higher is worse, exceeds the reference's value by more than a margin.

    Inside, the reference is sample 0 and the periods follow it.
    """

    def __init__(self, reference: MetricSample, periods: Sequence[MetricSample], margin: float) -> None:
        # In this unit, squares stay in range whatever the metric's own unit is.
        unit = max(map(abs, reference.estimate.scale_interval(1))) or 1.0
        self._margin = margin / unit
        self._samples, deviations = _collect([reference, *periods], unit)
        self._covariances = np.cov(deviations, bias=True)
        self._resamples = deviations.shape[1]
        self.rows = self._samples.rows[1:]
        self.reference_rows = float(reference.rows)
        self.points = self._samples.values[:, None]

    def compute_excess_z(self, earliest: int, starts: Array, stops: Array) -> Floats:
        """Return the z by which each window is worse than the reference, beyond the margin."""
        periods = np.r_[-1, earliest : stops.max()]  # the reference counts as period −1
        is_in_window = (periods >= starts[:, None]) & (periods < stops[:, None])
        is_reference = np.broadcast_to(periods < 0, is_in_window.shape)
        return self._compare(periods + 1, is_in_window, is_reference, periods < stops[:, None], self._margin)

    def compute_gain_z(self, start: int, splits: Array, stop: int) -> Floats:
        """Return the z by which the periods from each of `splits` on are better than those from `start` up to it."""
        periods = np.r_[-1, start:stop]
        is_later = periods >= splits[:, None]
        return self._compare(periods + 1, (periods >= 0) & ~is_later, is_later, np.ones_like(is_later), 0.0)

    def _compare(self, indexes: Array, is_worse: Array, is_better: Array, is_known: Array, margin: float) -> Floats:
        """Return, for several comparisons, the z by which one set of samples lies more than `margin` above another.

        Args:
            indexes: The samples that take part, starting with the reference.
            is_worse: The samples on the side that may be worse, of shape (comparisons, samples).
            is_better: The samples on the other side, of the same shape.
            is_known: The samples that may be used to learn about the noise, of the same shape.
            margin: The difference that is allowed.
        """
        samples = _Samples(*(field[indexes] for field in self._samples))
        covariances = self._covariances[np.ix_(indexes, indexes)]
        worse, worse_weights = _pool(samples, covariances, is_worse)
        better, better_weights = _pool(samples, covariances, is_better)
        covariance = np.einsum("ij,ij->i", worse_weights @ covariances, better_weights)
        resampled_variance = np.maximum(worse.variances + better.variances - 2 * covariance, 0)

        # A bias does not shrink as periods add up, so what the resamples show of one is taken off.
        bias = worse.biases - better.biases - np.sqrt(resampled_variance / self._resamples)
        excess = worse.values - better.values - margin - _BIAS_MULTIPLE * np.maximum(bias, 0)
        excess -= worse.error_bounds + better.error_bounds

        # Noise that both sides share cancels in their difference, also where it is more than the resamples show.
        shared = np.minimum(_divide(np.maximum(covariance, 0) ** 2, worse.variances * better.variances), 1)
        worse_extra = (1 - shared) * np.maximum(worse.extra_below, _compute_pooled_extra(worse, better))
        better_extra = (1 - shared) * np.maximum(better.extra_above, _compute_pooled_extra(better, worse))
        shock_variance, shock_df = _estimate_shocks(samples, covariances, is_worse, is_known)
        variance = resampled_variance + np.maximum(worse_extra, shock_variance / worse.dates)
        variance += np.maximum(better_extra, shock_variance / better.dates)
        standard_error = np.maximum(np.sqrt(variance), _ROUNDING * (np.abs(worse.values) + np.abs(better.values)))

        # Satterthwaite's degrees of freedom, and the skewness that the shocks give the difference
        shock_ratio = _divide(shock_variance, variance)
        shock_share = shock_ratio * (1 / worse.dates + 1 / better.dates)
        units_df = np.minimum(worse.units, better.units) - 1
        degrees_of_freedom = 1 / ((1 - shock_share) ** 2 / units_df + shock_share**2 / shock_df)
        skewness = _SHOCK_SKEWNESS * shock_ratio**1.5 * (1 / worse.dates**2 - 1 / better.dates**2)
        return convert_t_to_z(_remove_skew(_divide(excess, standard_error), skewness), degrees_of_freedom)


def _collect(samples: Sequence[MetricSample], unit: float) -> tuple[_Samples, Floats]:
    """Return the facts of samples with intervals, and their deviations of shape (samples, resamples), in `unit`s."""
    estimates = [sample.estimate for sample in samples]
    values = np.array([estimate.point for estimate in estimates]) / unit
    ends = np.array([estimate.scale_interval(1) for estimate in estimates]) / unit
    error_bounds = np.array([estimate.error_bound for estimate in estimates]) / unit
    units = np.array([estimate.units for estimate in estimates], np.float64)
    deviations = np.nan_to_num(np.array([estimate.deviations for estimate in estimates], np.float64)) / unit
    deviations *= np.sqrt(units / (units - 1))[:, None]  # Bessel's correction
    variances = deviations.var(axis=1)

    # As in Zou and Donner's (2008) MOVER, each end of an interval implies a variance on its side.
    t = np.array([t_critical_value(estimate.level, estimate.units - 1) for estimate in estimates])
    implied_errors = np.maximum(np.abs(ends.T - values) - error_bounds, 0) / t
    extra_below, extra_above = np.maximum(implied_errors**2 - variances, 0)

    shocks = [Shock.from_date_effects(estimate.date_effects, 0.0) for estimate in estimates]
    facts = _Samples(
        values=values,
        biases=deviations.mean(axis=1),
        variances=variances,
        extra_below=extra_below,
        extra_above=extra_above,
        error_bounds=error_bounds,
        rows=np.array([sample.rows for sample in samples], np.float64),
        units=units,
        sizes=np.array([sample.size for sample in samples]),
        dates=np.array([estimate.dates or math.inf for estimate in estimates], np.float64),
        shock_variances=np.array([(shock.standard_error / unit) ** 2 * shock.dates for shock in shocks]),
        shock_dates=np.array([shock.dates for shock in shocks], np.float64),
    )
    return facts, deviations


def _pool(samples: _Samples, covariances: Floats, is_member: Array) -> tuple[_Samples, Floats]:
    """Return a window for each row of `is_member`, and each sample's weight in it, of shape (windows, samples)."""
    members = is_member.astype(np.float64)
    rows = members @ samples.rows
    # Weights from the standard errors would favour the periods that were lucky, since those look more certain.
    weights = members * samples.rows / rows[:, None]
    squares = weights**2
    variances = np.maximum(np.einsum("ij,ij->i", weights @ covariances, weights), 0)
    # Clusters that recur count once. They show as more variance than independent periods would have.
    recurrence = np.maximum(_divide(variances, squares @ samples.variances), 1)
    with np.errstate(divide="ignore"):
        dates = 1 / (squares @ (1 / samples.dates))
    windows = _Samples(
        values=weights @ samples.values,
        biases=weights @ samples.biases,
        variances=variances,
        extra_below=squares @ samples.extra_below,
        extra_above=squares @ samples.extra_above,
        error_bounds=weights @ samples.error_bounds,
        rows=rows,
        units=np.maximum(members @ samples.units / recurrence, weights @ samples.units),
        sizes=np.maximum(members @ samples.sizes / recurrence, weights @ samples.sizes),
        dates=dates,
        shock_variances=weights @ samples.shock_variances,
        shock_dates=members @ samples.shock_dates,
    )
    return windows, weights


def _compute_pooled_extra(own: _Samples, other: _Samples) -> Floats:
    """Return the variance that `own` lacks to have as much noise for its size as both sides have on average.

    A sample that happens to lack the rare bad rows looks both better and more certain than it is.
    """
    size_ratio = np.minimum(other.rows / own.rows, other.sizes / own.sizes)
    other_share = other.rows / (own.rows + other.rows)
    extra: Floats = other_share * np.maximum(other.variances * size_ratio - own.variances, 0)
    return extra


def _estimate_shocks(samples: _Samples, covariances: Floats, is_worse: Array, is_known: Array) -> tuple[Floats, Floats]:
    """Return, for each comparison, the variance of the error that a forecast's series share on one date, and its df.

    It is the larger of two estimates. One is from the dates within each sample. The other is from the steps between
    consecutive periods (von Neumann's mean square successive difference), which also serves periods of few dates.
    """
    if np.isinf(samples.dates).any():
        return np.zeros(len(is_worse)), np.ones(len(is_worse))
    dates_within = is_known @ samples.shock_dates
    within = _divide(is_known @ (samples.shock_variances * samples.shock_dates), dates_within)

    # The step into or out of the worse side is the change that is being tested, and no noise.
    is_step = (is_known[:, 1:] & (is_worse[:, 1:] == is_worse[:, :-1]))[:, 1:]
    resampled = samples.variances[2:] + samples.variances[1:-1] - 2 * np.diagonal(covariances, 1)[1:]
    unexplained = np.diff(samples.values[1:]) ** 2 - resampled
    between = _divide(is_step @ unexplained, is_step @ (1 / samples.dates[2:] + 1 / samples.dates[1:-1]))
    dates_seen = np.maximum(dates_within, is_step.sum(axis=1) + (is_step.any(axis=1) * samples.shock_dates[0]))
    return np.maximum(within, between), np.maximum(dates_seen / _DATES_PER_DEGREE_OF_FREEDOM, 1)


def _remove_skew(t: Floats, skewness: Floats) -> Floats:
    """Return how far out each positive t would be without a long upper tail, by Wilson and Hilferty's cube root."""
    is_skewed = (skewness > 1e-6) & (t > 0)
    skewness = np.where(is_skewed, skewness, 1.0)
    return np.where(is_skewed, 6 / skewness * (np.cbrt(1 + skewness * t / 2) - 1) + skewness / 6, t)


def _divide(numerators: Floats, denominators: Floats) -> Floats:
    """Return the ratios, with 0 where a denominator is 0."""
    has_ratio = denominators > 0
    return np.where(has_ratio, numerators / np.where(has_ratio, denominators, 1), 0.0)
