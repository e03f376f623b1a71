"""Score intervals, for proportions and for all else that a single row can move only so far."""

import math
from typing import NamedTuple

from .distributions import mid_p_lower_bound, normal_bound

_FEW_OF_A_CLASS = 30


class PseudoRows(NamedTuple):
    """How far z² further rows can move a value down and up, if all have the least or the most favourable outcome.

    No resample holds an outcome that the data lacks, such as a first mistake. These stand in for it.
    """

    down: float = 0.0
    up: float = 0.0

    def row_effect(self, level: float) -> float:
        """Return how far the value moves if one row goes from the one outcome to the other."""
        return (self.down + self.up) / normal_bound(level) ** 2


def wilson_reach(wald_reach: float, pseudo: PseudoRows, value_range: float) -> tuple[float, float]:
    """Return how far Wilson's (1927) score interval reaches below and above.

    It is written in terms that every such metric has: Wald's reach z·SE, and the moves of z² pseudo-rows.
    For a proportion, whose `value_range` is 1, it is Wilson's interval exactly.
    """
    moves = pseudo.down + pseudo.up
    half_width = math.hypot(wald_reach * max(1 - moves / value_range, 0.0), moves / 2)
    shift = (pseudo.up - pseudo.down) / 2
    return half_width - shift, half_width + shift


def mid_p_reach(point: float, wald_reach: float, limits: tuple[float, float], level: float) -> tuple[float, float]:
    """Return how far the mid-p interval reaches, for the proportion that has this value's place and noise.

    That takes Korn and Graubard's (1998) effective sample size. Near a limit, Wilson's end on that side errs up to
    16% of the time, and this one at most 5%.
    """
    value_range = limits[1] - limits[0]
    share, error = (point - limits[0]) / value_range, wald_reach / normal_bound(level) / value_range
    if not 0 < share < 1 or error < 1e-5:  # so many rows need no correction
        return wald_reach, wald_reach
    trials = share * (1 - share) / error**2
    below, above = (part - mid_p_lower_bound(part * trials, trials, level) for part in (share, 1 - share))
    return below * value_range, above * value_range


class AucModel(NamedTuple):
    pseudo: PseudoRows
    least_error: float
    """The standard error that so few rows of a class must be given, however well they happen to be ranked."""


def newcombe_auc(auc: float, positives: float, negatives: float, level: float) -> AucModel:
    """Return the terms of Newcombe's (2006) score interval for an AUC on so many effective rows of each class.

    His variance is that of a proportion of `trials`, so the interval is Wilson's. With 30 or more rows in each class,
    the resamples give the standard error, as DeLong's method would.
    """
    dependence = (1 - auc) / (2 - auc) + auc / (1 + auc)
    trials = positives * negatives / (1 + max((positives + negatives) / 2 - 1, 0.0) * dependence)
    moves = 1 / (1 + trials / normal_bound(level) ** 2)
    is_few = min(positives, negatives) < _FEW_OF_A_CLASS
    least_error = math.sqrt(max(auc * (1 - auc), 0.0) / trials) if is_few else 0.0
    return AucModel(PseudoRows(auc * moves, (1 - auc) * moves), least_error)
