"""Keeps one extreme row from hiding a period that is plainly bad.

A single huge error raises a period's standard error as much as its value, so its z stays near 1 however bad the other
rows are. But the resamples that lack that row show how bad those are. So a period that is far worse in nearly all its
resamples is judged a second time, winsorized: with its value and its resamples cut down to a cap.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.rows import Array, Floats
from ..inference.critical_values import normal_critical_value
from .metric_evidence import MetricEvidence, MetricSample

# Both count the standard errors of a healthy period, from the worst value that the alarm allows.
_PLAINLY_BAD = 4
_CAP = 10
_INFLATED = 4  # a period with less noise than so many of those hides nothing, and may just be biased on few rows
_EXCEPTED_SHARE = 0.025  # of the resamples, which may fall short of plainly bad


class CappedEvidence:
    """A `MetricEvidence` in which each z is the higher of two: from the periods as they are, and as capped."""

    def __init__(self, reference: MetricSample, periods: Sequence[MetricSample], margin: float) -> None:
        capped_periods = [_cap(period, reference, margin) for period in periods]
        self._versions = [MetricEvidence(reference, periods, margin)]
        if any(capped is not period for capped, period in zip(capped_periods, periods, strict=True)):
            self._versions.append(MetricEvidence(reference, capped_periods, margin))
        self.rows = self._versions[-1].rows
        self.reference_rows = self._versions[-1].reference_rows
        self.points = self._versions[-1].points

    def compute_excess_z(self, earliest: int, starts: Array, stops: Array) -> Floats:
        """Return the z by which each window is worse than the reference, beyond the margin."""
        z: Floats = np.max([version.compute_excess_z(earliest, starts, stops) for version in self._versions], axis=0)
        return z

    def compute_gain_z(self, start: int, splits: Array, stop: int) -> Floats:
        """Return the z by which the periods from each of `splits` on are better than those from `start` up to it."""
        z: Floats = np.max([version.compute_gain_z(start, splits, stop) for version in self._versions], axis=0)
        return z


def _cap(period: MetricSample, reference: MetricSample, margin: float) -> MetricSample:
    """Return the period winsorized if it is very noisy and yet plainly bad, or else the period itself."""
    estimate, healthy = period.estimate, reference.estimate
    assert estimate.deviations is not None
    low, high = healthy.scale_interval(1)
    reference_error = max(high - healthy.point, healthy.point - low) / normal_critical_value(healthy.level)
    size_ratio = max(reference.size / period.size, healthy.dates / max(estimate.dates, 1))
    standard_error = reference_error * math.sqrt(1 + size_ratio)
    allowed = healthy.point + margin
    cap = allowed + _CAP * standard_error
    resamples = estimate.point + np.nan_to_num(estimate.deviations)
    if not standard_error or estimate.point <= cap or resamples.std() <= _INFLATED * standard_error:
        return period
    if np.quantile(resamples, _EXCEPTED_SHARE) <= allowed + _PLAINLY_BAD * standard_error:
        return period
    capped = replace(estimate, point=cap, low=cap, high=cap, deviations=np.minimum(resamples, cap) - cap)
    return MetricSample(period.rows, capped)
