"""What a value's bootstrap resamples show: its standard error, and corrections for skew and bias.

The functions take *deviations*, which are each resample's value minus the point estimate. They have the shape
(resamples,), with NaN where the value is undefined. `units` is the effective number n of independent rows or clusters,
and `level` is the confidence level, whose normal critical value is z.

See "Other metrics" in docs/intervals-method.md.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.rows import Floats
from ..table import hashing
from .critical_values import normal_critical_value, t_critical_value
from .estimate import Margin

MIN_UNITS = 4
"""There is no interval on fewer effective rows or clusters."""
_MAX_UNDEFINED_SHARE = 0.1  # of the resamples
# A bias (in standard deviations) or a skewness beyond these is clear. Chance alone seldom gives one in 1,000 resamples.
_CLEAR_BIAS = 0.1
_CLEAR_SKEWNESS = 0.2
# A resample has twice the noise variance of the data, so it shows only √2 − 1 of a bias that grows with the noise, and
# less just when the estimate's own noise is large. The simulations in docs/error-rates.md need this multiple of it.
_BIAS_MULTIPLE = 5


class Moments(NamedTuple):
    """The mean, standard deviation and skewness of a value's deviations."""

    mean: float
    std: float
    skewness: float

    @classmethod
    def from_deviations(cls, deviations: Floats) -> "Moments":
        """Compute the moments of the deviations that are not NaN. All three are 0 if there are none."""
        defined = deviations[~np.isnan(deviations)]
        # Dividing by the largest magnitude keeps the squares and cubes from overflowing.
        scale = float(np.abs(defined).max(initial=0.0))
        if not scale:
            return cls(0.0, 0.0, 0.0)
        count = len(defined)
        centred = defined / scale
        mean = float(centred.sum()) / count
        centred -= mean
        variance = float(centred @ centred) / count
        third_moment = float((centred * centred) @ centred) / count
        skewness = third_moment / variance**1.5 if variance > 1e-30 else 0.0
        return cls(mean * scale, math.sqrt(variance) * scale, skewness)

    def compute_standard_error(self, units: int) -> float:
        """Return the bootstrap standard error with Bessel's correction: SE = std × √(n / (n − 1))."""
        return self.std * math.sqrt(units / (units - 1))

    @property
    def clear_bias(self) -> float:
        """The bootstrap estimate of the bias, which is the mean deviation, or 0 if chance could explain it.

        Some metrics are biased because noise can push them only one way, as it does a maximum.
        """
        return self.mean if abs(self.mean) > _CLEAR_BIAS * self.std else 0.0

    def compute_skew_margin(self, level: float) -> Margin:
        """Return what a clear skew adds to the interval: Johnson's (1978) term, on the long side alone.

            std × (|skewness| − 0.2) × (2z² + 1) / 6

        The short side is not shortened, since a few lucky rows skew the resamples too.
        """
        clear_skewness = max(abs(self.skewness) - _CLEAR_SKEWNESS, 0.0)
        term = self.std * clear_skewness * (2 * normal_critical_value(level) ** 2 + 1) / 6
        return Margin(below=term, above=0.0) if self.skewness < 0 else Margin(below=0.0, above=term)


def has_enough_data(deviations: Floats, units: int) -> bool:
    """Return whether there are enough units, and enough resamples with a value, for an interval."""
    undefined = int(np.count_nonzero(np.isnan(deviations)))
    return units >= MIN_UNITS and undefined <= _MAX_UNDEFINED_SHARE * len(deviations)


def compute_t_margin(standard_error: float, units: int, level: float) -> float:
    """Return half the width of Student's interval: t·SE, with n − 1 degrees of freedom."""
    return t_critical_value(level, units - 1) * standard_error


def compute_bias_margin(*biases: float) -> Margin:
    """Return what the biases that resamples show add to an interval: five times each bias, on the opposite side.

    A value that noise raises may truly be lower, so a positive bias adds to the margin below.
    """
    upward = sum(max(bias, 0.0) for bias in biases)
    downward = sum(max(-bias, 0.0) for bias in biases)
    return Margin(below=_BIAS_MULTIPLE * upward, above=_BIAS_MULTIPLE * downward)


def standardize(deviations: Floats) -> Floats:
    """Return the deviations scaled to mean 0 and variance 1, with 0 for NaN. If they never vary, all are 0."""
    moments = Moments.from_deviations(deviations)
    if not moments.std:
        return np.zeros(len(deviations))
    return np.nan_to_num((deviations - moments.mean) / moments.std)


def correlate(first: Floats, second: Floats) -> float:
    """Return Pearson's correlation of two values' deviations in the same resamples, or 0 if either never varies."""
    return float(np.clip(np.mean(standardize(first) * standardize(second)), -1, 1))


def count_influential_rows(deviations: Floats, seed: int) -> float:
    """Return the effective number of rows that carry a value's noise, from 1 up to the number of buckets.

        S = (ΣL²)² / ΣL⁴

    The bootstrap draws buckets of rows, and L is one bucket's influence on the value. So S is k if k rows have equal
    influence and the others none. L / √ΣL² is estimated as the correlation between the deviations and the number of
    times that the bucket is drawn (Efron, 1992). That needs only the `seed` of the draws and no rows, so it serves
    stored results too.
    """
    standardized = standardize(deviations)
    if not standardized.any():
        return 1.0
    resamples = len(standardized)
    # The shape is (resamples, buckets), without the first row, which stands for the data itself. Each count has a
    # variance of about 1, so its covariance with the standardized deviations is a correlation.
    draw_counts = hashing.draw_bucket_counts(seed, resamples)[1:]
    correlations = standardized.astype(np.float32) @ draw_counts / resamples
    # Each correlation has a sampling variance of 1 / resamples, which adds this much to the sum of fourth powers.
    expected_by_chance = 6 / resamples + 3 * hashing.BUCKET_COUNT / resamples**2
    concentration = float(np.sum(np.square(np.square(correlations)))) - expected_by_chance
    return 1 / min(max(concentration, 1 / hashing.BUCKET_COUNT), 1.0)
