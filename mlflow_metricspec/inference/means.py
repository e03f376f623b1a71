"""The interval of a mean that has no bounds, from each bucket's influence on it."""

import math
from collections.abc import Callable

import numpy as np

from ..core.rows import Floats
from .resamples import student_reach

_SYMMETRIC = 0.1  # the skewness up to which Student's interval holds
_UNEVEN = 2  # rows for each one that they are worth
_MOST_ERRORS = 8  # where one row is nearly all of the noise, resamples without it have a t of any size


def skewness_of_mean(influence: Floats) -> float:
    """Return that of its sampling distribution: near 0 when many buckets share the noise, and ±1 when one makes it."""
    if not (largest := float(np.abs(influence).max())):
        return 0.0
    scaled = influence / largest
    squares = np.square(scaled)
    return float(squares @ scaled / squares.sum() ** 1.5)


def long_tail_signs(influence: Floats, rows: int) -> list[int]:
    """Return -1, 1 or both, for each side on which the sample may lack rows that are larger than any interval allows.

    Lyapunov's ratio Σ|L|³ / (Σ L²)^1.5 bounds how far a mean is from normal. Samples that lack the largest rows have
    a lower one than their source, so its limit falls more slowly than 1/√rows.
    """
    if not (largest := float(np.abs(influence).max())):
        return []
    scaled = influence / largest
    squares = scaled * scaled
    cubes = float(squares @ np.abs(scaled))
    if cubes <= 1.15 / rows**0.25 * float(squares.sum()) ** 1.5:
        return []
    share_above = (1 + float(squares @ scaled) / cubes) / 2
    return [sign for sign, share in ((-1, 1 - share_above), (1, share_above)) if share > 0.1]


def mean_reach(
    influence: Floats, shares: Floats, unit_share: float, resample: Callable[[Floats], Floats], units: int, level: float
) -> tuple[float, float]:
    """Return how far the interval reaches below and above: Student's or, for a skewed mean, the bootstrap-t interval.

    `influence` and `shares` hold each bucket's part of the mean's error and of the weight, and `unit_share` is a
    typical row's or cluster's. `resample` takes a table with a row for each bucket, and returns its sums in the data
    and then in each resample.
    """
    if not (largest := float(np.abs(influence).max())):
        return 0.0, 0.0
    scaled = influence / largest
    error = math.sqrt(scaled @ scaled)
    student = student_reach(error * math.sqrt(units / (units - 1)), units, level)
    reach = np.array([student, student])
    if abs(skewness := skewness_of_mean(scaled)) > _SYMMETRIC:
        long_side = int(skewness > 0)
        reach = _bootstrap_t(scaled, shares, resample, level) * error
        # No resample holds a row beyond the most extreme, so the long side allows for one more like it.
        reach[long_side] = max(reach[long_side], student) + np.abs(scaled).max()
    if np.count_nonzero(shares) * unit_share > _UNEVEN:
        # The few heavy rows decide, and may all lack the extreme terms that the light rows show.
        terms = scaled[shares > 0] / shares[shares > 0]
        if abs(skewness := skewness_of_mean(terms - terms.mean())) > _SYMMETRIC / 2:
            long_side = int(skewness > 0)
            reach[long_side] = max(reach[long_side], student + np.abs(terms).max() * unit_share)
    return float(reach[0] * largest), float(reach[1] * largest)


def _bootstrap_t(influence: Floats, shares: Floats, resample: Callable[[Floats], Floats], level: float) -> Floats:
    """Return the standard errors by which that interval reaches below and above (Efron and Tibshirani, 1993)."""
    terms = np.stack([influence, shares, influence * influence, influence * shares, shares * shares], axis=1)
    total, size, squares, products, sizes = resample(terms)[1:].T
    shift = total / size
    t = total / np.sqrt(np.maximum(squares - 2 * shift * products + shift * shift * sizes, 1e-300))
    lowest, highest = np.quantile(t[size > 0].clip(-_MOST_ERRORS, _MOST_ERRORS), [(1 - level) / 2, (1 + level) / 2])
    return np.maximum([highest, -lowest], 0.0)
