"""Critical values and exact bounds. SciPy is imported where it is used, since that takes a moment."""

import math
from functools import cache, lru_cache

import numpy as np


@cache
def normal_bound(level: float) -> float:
    """Return the z that holds `level` of the normal distribution between -z and z."""
    from scipy.special import ndtri

    return float(ndtri(0.5 + level / 2))


@lru_cache(maxsize=4096)
def student_bound(level: float, freedom: float) -> float:
    """Return the t that holds `level` of Student's distribution between -t and t."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.5 + level / 2))


def sidak_bound(level: float, count: int) -> float:
    """Return the normal bound at which `count` intervals hold all at once (Šidák, 1967)."""
    return normal_bound(level ** (1 / count))


@cache
def all_pairs_bound(groups: int, level: float) -> float:
    """Return the standard errors within which all differences between groups lie at once (Tukey and Kramer)."""
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(level, groups, np.inf)) / math.sqrt(2)


def f_bound(level: float, freedom: int, other_freedom: int) -> float:
    """Return the ratio of two mean squares that chance stays under with probability `level`."""
    from scipy.special import fdtri

    return float(fdtri(freedom, other_freedom, level))


def mid_p_lower_bound(successes: float, trials: float, level: float) -> float:
    """Return the lower end of Lancaster's mid-p interval for a proportion. The counts need not be whole.

    It is the p at which P(X > successes) + P(X = successes) / 2 is (1 − level) / 2.
    """
    from scipy.special import betainc, betaincinv

    tail, failures = (1 - level) / 2, trials - successes
    # P(X ≥ x) and P(X > x) are beta distributions in p, and the root lies between their two quantiles.
    first, second = np.array([[successes], [successes + 1]]), np.array([[failures + 1], [failures]])
    lowest, highest = betaincinv(first, second, tail)[:, 0]
    grid = np.linspace(lowest, highest, 17)
    return float(np.interp(tail, betainc(first, second, grid).mean(axis=0), grid))


def order_statistic_ranks(rows: int, share: float, level: float) -> tuple[int, int]:
    """Return the ranks, from 1, of the two sorted values that hold the quantile at `share` with at least `level`.

    A rank of 0 or of `rows` + 1 means that the rows are too few to bound that side.
    """
    from scipy.special import bdtr, bdtrik

    def lower_rank(chance: float) -> int:
        tail = (1 - level) / 2
        return 0 if bdtr(0, rows, chance) > tail else math.floor(bdtrik(tail, rows, chance)) + 1

    return lower_rank(share), rows + 1 - lower_rank(1 - share)
