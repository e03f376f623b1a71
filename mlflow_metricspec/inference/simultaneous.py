"""Intervals that hold all at once."""

import math
from collections.abc import Sequence

import numpy as np

from .distributions import normal_bound, sidak_bound, student_bound
from .estimate import Estimate


def simultaneous_factor(estimates: Sequence[Estimate]) -> float:
    """Return how much wider these intervals must be to hold all at once.

    From resamples that is the quantile of the largest standardized deviation (Westfall and Young's max-t).
    """
    bounded = [estimate for estimate in estimates if estimate.low is not None]
    if len(bounded) < 2:
        return 1.0
    level = bounded[0].level
    if folds := [int(np.isfinite(estimate.by_fold).sum()) for estimate in bounded if estimate.by_fold is not None]:
        # A few folds cannot tell how the estimates go together, so this is Šidák's rule.
        return student_bound(level ** (1 / len(bounded)), min(folds) - 1) / student_bound(level, min(folds) - 1)
    standardized = []
    for estimate in bounded:
        assert estimate.deviations is not None
        if size := math.sqrt(np.nanmean(np.square(estimate.deviations))):
            standardized.append(np.abs(estimate.deviations) / size)
    measured = float(np.quantile(np.nan_to_num(standardized).max(axis=0), level)) if standardized else 0.0
    # Intervals that do not come from resamples, such as that of a proportion at 1, count by Šidák's rule.
    unmeasured = sidak_bound(level, len(bounded)) if len(standardized) < len(bounded) else 0.0
    return max(1.0, max(measured, unmeasured) / normal_bound(level))
