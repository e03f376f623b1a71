"""What a value's resamples show: their spread, skew and bias, and the interval that follows from those alone."""

import math
from typing import NamedTuple

import numpy as np

from ..core.rows import Floats
from ..table import hashing
from .distributions import normal_bound, student_bound

FEWEST_UNITS = 4
_MOST_UNDEFINED = 0.1  # the share of resamples that may lack a value
# The chance of 1,000 draws alone seldom reaches these. The bias is in standard deviations.
_CLEAR_BIAS, _CLEAR_SKEW = 0.1, 0.2
# A resample has twice the noise variance of the data, so it shows only √2 − 1 of a bias that grows with the noise,
# and less just when the estimate's own noise is large. The coverage study needs this many times what it shows.
_BIAS_ALLOWANCE = 5


class Shape(NamedTuple):
    """The first three moments of a value's deviations, where they are defined."""

    mean: float
    spread: float
    """The standard deviation."""
    skewness: float

    @classmethod
    def of(cls, deviations: Floats) -> "Shape":
        """At any magnitude, without overflow."""
        defined = deviations[~np.isnan(deviations)]
        if not (scale := float(np.abs(defined).max(initial=0.0))):
            return cls(0.0, 0.0, 0.0)
        centred = defined / scale
        centred -= (mean := float(centred.sum()) / len(centred))
        variance = float(centred @ centred) / len(centred)
        skewness = float((centred * centred) @ centred) / len(centred) / variance**1.5 if variance > 1e-30 else 0.0
        return cls(mean * scale, math.sqrt(variance) * scale, skewness)

    def standard_error(self, units: int) -> float:
        """Return the bootstrap's, with Bessel's correction for the number of units."""
        return self.spread * math.sqrt(units / (units - 1))

    @property
    def clear_bias(self) -> float:
        """How far noise pushes the resamples one way, as it does a maximum; 0 if it does not clearly."""
        return self.mean if abs(self.mean) > _CLEAR_BIAS * self.spread else 0.0

    def skew_terms(self, level: float) -> tuple[float, float]:
        """Return what a clear skew adds below and above: Johnson's (1978) term, on the long side alone.

        The short side is not shortened, since a few lucky rows skew the resamples too.
        """
        term = self.spread * max(abs(self.skewness) - _CLEAR_SKEW, 0.0) * (2 * normal_bound(level) ** 2 + 1) / 6
        return (term, 0.0) if self.skewness < 0 else (0.0, term)


def are_enough(deviations: Floats, units: int) -> bool:
    """Whether an interval can rest on these resamples of so many independent rows or clusters."""
    return units >= FEWEST_UNITS and int(np.count_nonzero(np.isnan(deviations))) <= _MOST_UNDEFINED * len(deviations)


def correlation(first: Floats, second: Floats) -> float:
    """Return that of two values' resamples; 0 if either never varies."""
    return float(np.clip(np.mean(standardize(first) * standardize(second)), -1, 1))


def student_reach(error: float, units: int, level: float) -> float:
    """Return half the width of Student's interval."""
    return student_bound(level, units - 1) * error


def bias_terms(*biases: float) -> tuple[float, float]:
    """Return what these biases add below and above. A value that noise raises may truly be lower."""
    raising, lowering = sum(max(bias, 0.0) for bias in biases), sum(max(-bias, 0.0) for bias in biases)
    return _BIAS_ALLOWANCE * raising, _BIAS_ALLOWANCE * lowering


def deciding_rows(deviations: Floats, seed: int) -> float:
    """Return about how many rows carry the noise of these resamples: (Σ L²)² / Σ L⁴ of their influences L.

    A bucket's influence shows in how the resamples go with the times that it is drawn (Efron, 1992). So this needs
    no rows, and serves stored results too. It is at least 1.
    """
    standard = standardize(deviations)
    resamples = len(standard)
    correlations = standard.astype(np.float32) @ hashing.draw_counts(seed, resamples)[1:] / resamples
    by_chance = 6 / resamples + 3 * hashing.BUCKETS / resamples**2
    concentration = float(np.sum(np.square(np.square(correlations)))) - by_chance
    return 1 / min(max(concentration, 1 / hashing.BUCKETS), 1.0) if standard.any() else 1.0


def standardize(deviations: Floats) -> Floats:
    """Return them with mean 0 and variance 1, and with 0 where they are undefined; all 0 if they never vary."""
    mean, spread, _ = Shape.of(deviations)
    return np.nan_to_num((deviations - mean) / spread) if spread else np.zeros(len(deviations))
