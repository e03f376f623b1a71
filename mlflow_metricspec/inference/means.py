"""The interval of a mean that has no bounds, from each bucket's influence on it."""

import math
from collections.abc import Callable

import numpy as np

from ..core.rows import Floats
from .resamples import student_reach

_SYMMETRIC = 0.1  # the skewness up to which Student's interval holds
_MOST_ERRORS = 8  # where one row is nearly all of the noise, resamples without it have a t of any size


def skewness_of_mean(influence: Floats) -> float:
    """Return that of its sampling distribution: near 0 when many buckets share the noise, and ±1 when one makes it."""
    if not (largest := float(np.abs(influence).max())):
        return 0.0
    scaled = influence / largest
    squares = np.square(scaled)
    return float(squares @ scaled / squares.sum() ** 1.5)


def is_long_tailed(skewness: float, rows: int) -> bool:
    """Whether a sample this skewed may lack still larger rows, which no interval can allow for.

    Samples that lack them look less skewed than their source, so the limit falls more slowly than 1/√rows.
    """
    return abs(skewness) > 1.1 / math.pow(rows, 0.25)


def mean_reach(
    influence: Floats, shares: Floats, resample: Callable[[Floats], Floats], units: int, level: float
) -> tuple[float, float]:
    """Return how far the interval reaches below and above: Student's or, for a skewed mean, the bootstrap-t interval.

    `influence` and `shares` hold each bucket's part of the mean's error and of the weight. `resample` takes a table
    with a row for each bucket, and returns its sums in the data and then in each resample.
    """
    if not (largest := float(np.abs(influence).max())):
        return 0.0, 0.0
    scaled, skewness = influence / largest, skewness_of_mean(influence)
    error = math.sqrt(scaled @ scaled)
    student = student_reach(error * math.sqrt(units / (units - 1)), units, level)
    if abs(skewness) <= _SYMMETRIC:
        return student * largest, student * largest
    terms = np.stack([scaled, shares, scaled * scaled, scaled * shares, shares * shares], axis=1)
    total, size, squares, products, sizes = resample(terms)[1:].T
    shift = total / size
    t = total / np.sqrt(np.maximum(squares - 2 * shift * products + shift * shift * sizes, 1e-300))
    lowest, highest = np.nanquantile(t.clip(-_MOST_ERRORS, _MOST_ERRORS), [(1 - level) / 2, (1 + level) / 2])
    below, above = max(highest * error, 0.0), max(-lowest * error, 0.0)
    # No resample holds a row beyond the most extreme, so the long side allows for one more like it.
    if skewness < 0:
        return (max(below, student) - scaled.min()) * largest, above * largest
    return below * largest, (max(above, student) + scaled.max()) * largest
