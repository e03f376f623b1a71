"""How large a window's z must be to raise an alarm, so that false alarms stay as rare as the spec asks.

A *window* is a run of consecutive periods, and its z says by how many standard errors it is worse than the reference.
A window of k periods has the limit q + 1/√k, and q comes from simulated years in which nothing changes.
See "The limit" in docs/monitoring-method.md.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..core.rows import Array, Floats

# Drift that matters is mostly far beyond the noise, and a drop in a metric often is not. So an alarm on drift gets
# this much of what an alarm on a metric gets.
_DRIFT_WEIGHT = 0.25
_LENGTH_GROWTH = 1.2  # windows whose lengths differ by less have nearly the same z
_YEARS = 20_000
_YEARS_AT_ONCE = 500
_SMALLEST_SIMULATED_CHANCE = 0.005  # which is 100 of the years
_RATIO_STEPS_PER_DOUBLING = 2


@dataclass(frozen=True)
class AlarmBudget:
    """The chance of any false alarm in `horizon` periods is at most 1 − `level`, over all the alarms together.

    They share that chance by the weighted rule of Bonferroni.
    """

    horizon: int
    level: float
    metric_alarms: int
    drift_alarms: int = 0

    @property
    def chance_per_metric_alarm(self) -> float:
        return (1 - self.level) / (self.metric_alarms + _DRIFT_WEIGHT * self.drift_alarms)

    @property
    def chance_per_drift_alarm(self) -> float:
        return _DRIFT_WEIGHT * self.chance_per_metric_alarm


def list_window_lengths(longest: int) -> Array:
    """Return the lengths of the windows that are tested, in rising order: 1, 2, 3 and so on, then in steps of 20%."""
    steps = np.arange(math.ceil(math.log(longest, _LENGTH_GROWTH)) + 1)
    return np.unique(np.minimum(np.round(_LENGTH_GROWTH**steps), longest)).astype(np.int64)


def compute_length_penalty(lengths: Array) -> Floats:
    """Return what is added to the limit of a window of each length k: 1/√k.

    A year has many short windows and few long ones. With one limit for all, the short ones would use up most of the
    chance of a false alarm (Dümbgen and Spokoiny, 2001). Their values are also the least normal.
    """
    penalty: Floats = 1 / np.sqrt(lengths)
    return penalty


def find_base_limit(horizon: int, chance: float, noise_ratio: float) -> float:
    """Return the q for which, with this `chance` in `horizon` periods, some window's z exceeds q + 1/√k by luck.

    `noise_ratio` is the variance of the reference's value over that of one period's. All windows share the reference's
    error, so the larger its part, the more alike they are, and the lower is q.
    """
    # Rounding the ratio down errs toward a higher limit, and leaves few limits to compute.
    steps = math.floor(_RATIO_STEPS_PER_DOUBLING * math.log2(min(max(noise_ratio, 1e-4), 1e4)))
    return _simulate_base_limit(horizon, chance, 2 ** (steps / _RATIO_STEPS_PER_DOUBLING))


@lru_cache(maxsize=1024)
def _simulate_base_limit(horizon: int, chance: float, noise_ratio: float) -> float:
    worst_means, reference_errors = _simulate_years(horizon)
    lengths = list_window_lengths(horizon)[:, None]
    z = (worst_means - math.sqrt(noise_ratio) * reference_errors) / np.sqrt(1 / lengths + noise_ratio)
    largest = (z - compute_length_penalty(lengths)).max(axis=0)
    if chance >= _SMALLEST_SIMULATED_CHANCE:
        return float(np.quantile(largest, 1 - chance))
    # Too few years lie further out. A normal tail needs a smaller step for each tenth of the chance, so repeating the
    # last step errs toward a higher limit.
    before_last, last = np.quantile(largest, [1 - 10 * _SMALLEST_SIMULATED_CHANCE, 1 - _SMALLEST_SIMULATED_CHANCE])
    return float(last + (last - before_last) * math.log10(_SMALLEST_SIMULATED_CHANCE / chance))


@lru_cache(maxsize=4)
def _simulate_years(horizon: int) -> tuple[Floats, Floats]:
    """Simulate years of `horizon` periods and a reference, all of whose errors are standard normal.

    Returns:
        The highest mean error among the windows of each length, of shape (lengths, years), and the reference's error,
        of shape (years,).
    """
    # Unlike NumPy's newer generators, this one gives the same numbers in every release.
    generator = np.random.RandomState(0)
    lengths = list_window_lengths(horizon)
    worst_means = []
    for _ in range(_YEARS // _YEARS_AT_ONCE):
        running_sums = np.zeros((horizon + 1, _YEARS_AT_ONCE), np.float32)
        running_sums[1:] = generator.standard_normal((horizon, _YEARS_AT_ONCE)).cumsum(axis=0)
        worst_means.append([(running_sums[k:] - running_sums[:-k]).max(axis=0) / k for k in lengths])
    return np.hstack(worst_means), generator.standard_normal(_YEARS)


def convert_t_to_z(t: Floats, degrees_of_freedom: Floats) -> Floats:
    """Return the normal z that is as rare as each value of Student's t, by Wallace's (1959) formula."""
    factor = (8 * degrees_of_freedom + 1) / (8 * degrees_of_freedom + 3)
    z: Floats = np.sign(t) * factor * np.sqrt(degrees_of_freedom * np.log1p(t**2 / degrees_of_freedom))
    return z
