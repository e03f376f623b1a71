"""What a value's resamples show: their spread, skew and bias, and the interval that follows from those alone."""

import math

import numpy as np

from ..core import hashing
from ..core.rows import Floats
from .distributions import normal_bound, student_bound

FEWEST_UNITS = 4
_MOST_UNDEFINED = 0.1  # the share of resamples that may lack a value
# The chance of 1,000 draws alone seldom reaches these. The bias is in standard deviations.
_CLEAR_BIAS, _CLEAR_SKEW = 0.1, 0.2
# A resample has twice the noise variance of the data, so it shows only √2 − 1 of a bias that grows with the noise,
# and less just when the estimate's own noise is large. The coverage study needs this many times what it shows.
_BIAS_ALLOWANCE = 5


def are_enough(deviations: Floats, units: int) -> bool:
    """Whether an interval can rest on these resamples of so many independent rows or clusters."""
    return units >= FEWEST_UNITS and float(np.isnan(deviations).mean()) <= _MOST_UNDEFINED


def spread(deviations: Floats) -> float:
    """Return their standard deviation, at any magnitude."""
    defined = deviations[~np.isnan(deviations)]
    scale = np.abs(defined).max(initial=0.0)
    return float((defined / scale).std() * scale) if scale else 0.0


def standard_error(deviations: Floats, units: int) -> float:
    """Return the bootstrap's standard error, with Bessel's correction for the number of units."""
    return spread(deviations) * math.sqrt(units / (units - 1))


def skewness(deviations: Floats) -> float:
    standard = _standardize(deviations)
    return float(np.mean(standard * standard * standard))


def correlation(first: Floats, second: Floats) -> float:
    """Return that of two values' resamples; 0 if either never varies."""
    products = _standardize(first, keep_undefined=True) * _standardize(second, keep_undefined=True)
    return float(np.clip(products.mean(), -1, 1))


def clear_bias(deviations: Floats) -> float:
    """Return how far noise pushes the resamples one way, as it does a maximum; 0 if it does not clearly."""
    mean = float(np.nanmean(deviations))
    return mean if abs(mean) > _CLEAR_BIAS * spread(deviations) else 0.0


def student_reach(error: float, units: int, level: float) -> float:
    """Return half the width of Student's interval."""
    return student_bound(level, units - 1) * error


def skew_terms(deviations: Floats, level: float) -> tuple[float, float]:
    """Return what a clear skew adds below and above: Johnson's (1978) term, on the long side alone.

    The short side is not shortened, since a few lucky rows skew the resamples too.
    """
    skew = skewness(deviations)
    term = spread(deviations) * max(abs(skew) - _CLEAR_SKEW, 0.0) * (2 * normal_bound(level) ** 2 + 1) / 6
    return (term, 0.0) if skew < 0 else (0.0, term)


def bias_terms(*biases: float) -> tuple[float, float]:
    """Return what these biases add below and above. A value that noise raises may truly be lower."""
    raising, lowering = sum(max(bias, 0.0) for bias in biases), sum(max(-bias, 0.0) for bias in biases)
    return _BIAS_ALLOWANCE * raising, _BIAS_ALLOWANCE * lowering


def deciding_rows(deviations: Floats, seed: int) -> float:
    """Return about how many rows carry the noise of these resamples: (Σ L²)² / Σ L⁴ of their influences L.

    A bucket's influence shows in how the resamples go with the times that it is drawn (Efron, 1992). So this needs
    no rows, and serves stored results too. It is at least 1.
    """
    standard = _standardize(deviations, keep_undefined=True)
    resamples = len(standard)
    correlations = standard.astype(np.float32) @ hashing.draw_counts(seed, resamples)[1:] / resamples
    by_chance = 6 / resamples + 3 * hashing.BUCKETS / resamples**2
    concentration = float(np.sum(np.square(np.square(correlations)))) - by_chance
    return 1 / min(max(concentration, 1 / hashing.BUCKETS), 1.0) if standard.any() else 1.0


def _standardize(deviations: Floats, keep_undefined: bool = False) -> Floats:
    """With mean 0 and variance 1, or all 0. The undefined ones are left out, or else are 0."""
    scale = spread(deviations)
    standard = (deviations - np.nanmean(deviations)) / scale if scale else np.zeros(len(deviations))
    return np.nan_to_num(standard) if keep_undefined else standard[~np.isnan(standard)]
