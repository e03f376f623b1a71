"""From resamples to bounds. docs/intervals.md gives the method and its measured coverage."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from .rows import Floats

FEWEST_UNITS = 4
_MOST_UNDEFINED = 0.1  # the share of resamples that may lack a value


def normal_bound(level: float) -> float:
    return NormalDist().inv_cdf(0.5 + level / 2)


def small_sample_factor(level: float, units: int) -> float:
    """The ratio of Student's interval to the normal one, by which a small sample's bootstrap is widened."""
    z, freedom = normal_bound(level), units - 1
    series = ((z**2 + 1) / 4, (5 * z**4 + 16 * z**2 + 3) / 96, (3 * z**6 + 19 * z**4 + 17 * z**2 - 15) / 384)
    return (1 + sum(term / freedom**power for power, term in enumerate(series, 1))) * math.sqrt(units / freedom)


def reach(deviations: Floats, level: float, units: int) -> tuple[float, float] | None:
    """How far the interval reaches below and above the estimate; None when the rows are too few to tell."""
    defined = np.sort(deviations[~np.isnan(deviations)])
    if units < FEWEST_UNITS or len(defined) < (1 - _MOST_UNDEFINED) * len(deviations):
        return None
    ranks = np.array([1 - level, 1 + level]) / 2 * (len(defined) + 1)
    low, high = np.interp(ranks, np.arange(1, len(defined) + 1), defined) * small_sample_factor(level, units)
    return max(-float(low), 0.0), max(float(high), 0.0)


def simultaneous_factor(deviations: Sequence[Floats], level: float) -> float:
    """How much wider intervals must be to hold all at once: the quantile of the largest standardized deviation."""
    sizes = [np.abs(one) / spread for one in deviations if (spread := math.sqrt(np.nanmean(np.square(one)))) > 0]
    measured = np.quantile(np.nan_to_num(sizes).max(axis=0), level) if sizes else 0.0
    # Intervals that do not come from resamples, such as that of a proportion at 1, count by Šidák's rule.
    unmeasured = normal_bound(level ** (1 / len(deviations))) if len(sizes) < len(deviations) else 0.0
    return 1.0 if len(deviations) < 2 else max(1.0, max(float(measured), unmeasured) / normal_bound(level))
