"""From resamples to bounds. docs/intervals.md gives the method and its measured coverage."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from .rows import Floats

FEWEST_UNITS = 4
_MOST_UNDEFINED = 0.1  # the share of resamples that may lack a value
# The chance of 1,000 draws alone seldom reaches these. The bias is in standard deviations.
_CLEAR_BIAS, _CLEAR_SKEW = 0.1, 0.2
# Resamples show about 0.4 of an absolute value's bias, and less just when the estimate's own noise is large.
_BIAS_ALLOWANCE = 4


def normal_bound(level: float) -> float:
    return NormalDist().inv_cdf(0.5 + level / 2)


def sidak_bound(level: float, count: int) -> float:
    """The normal bound at which so many intervals hold all at once."""
    return normal_bound(level ** (1 / count))


def small_sample_factor(level: float, units: int) -> float:
    """The ratio of Student's interval to the normal one, by which a small sample's bootstrap is widened."""
    z, freedom = normal_bound(level), units - 1
    series = ((z**2 + 1) / 4, (5 * z**4 + 16 * z**2 + 3) / 96, (3 * z**6 + 19 * z**4 + 17 * z**2 - 15) / 384)
    return (1 + sum(term / freedom**power for power, term in enumerate(series, 1))) * math.sqrt(units / freedom)


def bias(deviations: Floats) -> float:
    """How far noise pushes the resamples one way, as it does an absolute value or a maximum. 0 if not clearly."""
    defined = deviations[~np.isnan(deviations)]
    mean = float(defined.mean()) if len(defined) else 0.0
    return mean if abs(mean) > _CLEAR_BIAS * spread(defined) else 0.0


def reach(
    deviations: Floats, level: float, units: int, biases: Sequence[float] | None = None
) -> tuple[float, float] | None:
    """How far the interval reaches below and above the estimate; None when the rows are too few to tell.

    `biases` are those of a difference's two terms, which may cancel in the resamples and not in the estimate.
    """
    defined = np.sort(deviations[~np.isnan(deviations)])
    if units < FEWEST_UNITS or len(defined) < (1 - _MOST_UNDEFINED) * len(deviations):
        return None
    ranks = np.array([1 - level, 1 + level]) / 2 * (len(defined) + 1)
    low, high = np.interp(ranks, np.arange(1, len(defined) + 1), defined) * small_sample_factor(level, units)
    below, above = max(-float(low), 0.0), max(float(high), 0.0)
    own, skew = bias(defined), _skew(defined)
    biases = [own] if biases is None else biases
    if not (below or above) or not (own or skew or any(biases)):
        return below, above
    # The resamples are lopsided, and do not tell on which side the truth is: each end takes the longer reach.
    # A tail that no bias explains comes from rare rows, of which the data may hold too few. That is BCa's stretch.
    stretch = 1.0 if own * skew > 0 else (1 - min(abs(skew) / 6 * normal_bound(level), 0.5)) ** -2
    below, above = max(below * stretch ** (skew < 0), above), max(above * stretch ** (skew > 0), below)
    return (
        below + _BIAS_ALLOWANCE * sum(one for one in biases if one > 0),
        above - _BIAS_ALLOWANCE * sum(one for one in biases if one < 0),
    )


def spread(deviations: Floats) -> float:
    """Their standard deviation, at any magnitude."""
    defined = deviations[~np.isnan(deviations)]
    scale = np.abs(defined).max(initial=0.0)
    return float((defined / scale).std() * scale) if scale else 0.0


def _skew(defined: Floats) -> float:
    if not (scale := spread(defined)):
        return 0.0
    standard = (defined - defined.mean()) / scale
    skew = float(np.mean(standard * standard * standard))
    return skew if abs(skew) > _CLEAR_SKEW else 0.0


def simultaneous_factor(deviations: Sequence[Floats], level: float) -> float:
    """How much wider intervals must be to hold all at once: the quantile of the largest standardized deviation."""
    sizes = [np.abs(one) / size for one in deviations if (size := math.sqrt(np.nanmean(np.square(one)))) > 0]
    measured = np.quantile(np.nan_to_num(sizes).max(axis=0), level) if sizes else 0.0
    # Intervals that do not come from resamples, such as that of a proportion at 1, count by Šidák's rule.
    unmeasured = sidak_bound(level, len(deviations)) if len(sizes) < len(deviations) else 0.0
    return 1.0 if len(deviations) < 2 else max(1.0, max(float(measured), unmeasured) / normal_bound(level))
