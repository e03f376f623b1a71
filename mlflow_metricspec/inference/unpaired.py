"""Differences and ratios of values that were measured on separate rows: in two groups, or in two tables.

Each value's own interval already allows for few rows, rare outcomes, skew and bias. So the intervals themselves are
combined, by Zou and Donner's (2008) method of variance estimates recovery (MOVER). A value's *margins* are the
distances from its point down and up to the ends of its interval. The difference θ₁ − θ₂ is lowest when θ₁ is low and
θ₂ is high, so with ρ as their correlation, its margin below is

    √(below₁² + above₂² − 2ρ·below₁·above₂)

docs/fairness.md describes the use for gaps between groups, and docs/error-rates.md has the measured error rates.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..core.rows import Floats
from .critical_values import normal_critical_value
from .estimate import OPPOSITE_END, Estimate
from .paired import subtract_points
from .resamples import Moments, standardize

# Up to this multiple of z standard deviations, a margin counts as noise that the resamples show.
_MAX_RESAMPLED_MARGIN = 1.25


def estimate_unpaired_difference(first: Estimate, second: Estimate, related: bool) -> Estimate:
    """Return the estimate of first − second. It has no interval if either has none.

    `related` says whether a row or a cluster may lie in both, so that the two may be correlated.
    """
    difference = subtract_points(first, second)
    if first.low is None or second.low is None:
        return difference
    margins_below = UnpairedValues.from_estimates([first, second], first.level, related).compute_margins_below()
    deviations = first.deviations
    if deviations is not None and second.deviations is not None:
        deviations = deviations - second.deviations
    return replace(
        difference,
        low=difference.point - float(margins_below[0, 1]),
        high=difference.point + float(margins_below[1, 0]),
        deviations=deviations,
        by_fold=first.by_fold,
        long_tails=first.long_tails | {OPPOSITE_END[end] for end in second.long_tails},
    )


def widen_to_pooled_noise(estimates: Sequence[Estimate], rows: Sequence[float]) -> list[Estimate]:
    """Return the estimates, each widened to at least the noise per row that they have on average.

    If the groups are truly equal, all have that noise. Without this step, a small group that happens to lack the rare
    bad rows would look both better than the others and more certain. With mᵢ as a margin and nᵢ as the number of `rows`
    of each estimate, the pooled variance per row is v = Σ nᵢ (nᵢ mᵢ²) / Σ nᵢ, and each margin is at least √(v / nᵢ).

    Nothing changes if an estimate has no interval, or if all count outcomes. Their score intervals already allow for
    rows that the data lacks.
    """
    if any(estimate.low is None for estimate in estimates) or all(estimate.is_discrete for estimate in estimates):
        return list(estimates)
    sizes = np.array(rows, np.float64)[:, None]
    # The shape is (estimates, 2), for the margins below and above, which are pooled separately.
    margins = np.abs([np.subtract(estimate.scale_interval(1), estimate.point) for estimate in estimates])
    scale = margins.max() or 1.0  # so that the squares stay in range
    variance_per_row = np.square(margins / scale * sizes).sum(axis=0) / sizes.sum()
    pooled_margins = scale * np.sqrt(variance_per_row / sizes)
    return [
        replace(estimate, low=estimate.point - below, high=estimate.point + above)
        for estimate, (below, above) in zip(estimates, np.maximum(margins, pooled_margins).tolist(), strict=True)
    ]


@dataclass(frozen=True)
class UnpairedValues:
    """Several values with their margins, for comparing every pair at once.

    `points`, `below` and `above` have the shape (values,). Every matrix has the shape (values, values), and its
    entry [i, j] is about value i minus, or over, value j.
    """

    points: Floats
    below: Floats
    """The distance from each point down to the low end of its interval."""
    above: Floats
    """The distance from each point up to the high end of its interval."""
    cross_terms: Floats
    """The matrix of ρ·belowᵢ·aboveⱼ."""
    scale: float
    """The points and margins have been divided by this, so that their squares stay in range."""

    @classmethod
    def from_estimates(cls, estimates: Sequence[Estimate], level: float | None, related: bool) -> Self:
        """Collect the estimates' points and margins.

        Args:
            estimates: The values to compare.
            level: The confidence level, or None if there are no intervals. The margins are then only the bounds on
                the error of binning, which simply add up.
            related: Whether a row or a cluster may lie in several of the values. If so, the resamples give each ρ.
                Otherwise it is 0.
        """
        points_and_ends = np.array([(estimate.point, *estimate.scale_interval(1)) for estimate in estimates])
        _, exponent = math.frexp(np.abs(points_and_ends).max())
        scale = math.ldexp(1, exponent - 1)  # a power of two divides exactly
        points, lows, highs = points_and_ends.T / scale
        below = points - lows
        above = highs - points
        if level is None:
            return cls(points, below, above, -np.outer(below, above), scale)  # ρ = −1 makes the margins add up
        deviations = [estimate.deviations for estimate in estimates if estimate.deviations is not None]
        if related and len(deviations) == len(estimates):
            scaled_deviations = [np.nan_to_num(resampled) / scale for resampled in deviations]
            cross_terms = _estimate_cross_terms(scaled_deviations, below, above, level)
        else:
            cross_terms = np.zeros((len(estimates), len(estimates)))
        return cls(points, below, above, cross_terms, scale)

    def compute_differences(self) -> Floats:
        """Return the matrix of the differences between the points."""
        return self.scale * np.subtract.outer(self.points, self.points)

    def compute_margins_below(self) -> Floats:
        """Return the matrix of each difference's margin below. Its transpose holds the margins above."""
        squares: Floats = np.add.outer(self.below**2, self.above**2) - 2 * self.cross_terms
        return self.scale * np.sqrt(np.maximum(squares, 0))

    def compute_ratio_lower_ends(self, factor: float) -> Floats:
        """Return the matrix of the low end of each ratio, for values that are not negative.

        One over its transpose holds the high ends. All margins are first multiplied by `factor`. The low end is the
        ratio r at which the interval of θᵢ − r·θⱼ starts at 0. That makes it a root of a·r² − 2b·r + c, where

            a = θⱼ² − aboveⱼ²,    b = θᵢ·θⱼ − ρ·belowᵢ·aboveⱼ,    c = θᵢ² − belowᵢ²

        The low end is 0 where the interval of θᵢ itself reaches 0.
        """
        a = self.points**2 - (factor * self.above) ** 2
        b = np.outer(self.points, self.points) - factor**2 * self.cross_terms
        c = self.points[:, None] ** 2 - (factor * self.below[:, None]) ** 2
        with np.errstate(all="ignore"):
            root = c / (b + np.sqrt(np.maximum(b**2 - c * a, 0)))
            return np.where(c > 0, root, 0.0)


def _estimate_cross_terms(deviations: Sequence[Floats], below: Floats, above: Floats, level: float) -> Floats:
    """Return the matrix of ρ·belowᵢ·aboveⱼ, where ρ is the correlation of two values' resampled `deviations`.

    What a margin has clearly beyond the spread of its resamples, as for a rare outcome, is not shared with any other
    value, and is left out.
    """
    standardized = np.array([standardize(resampled) for resampled in deviations])  # (values, resamples)
    correlations = standardized @ standardized.T / standardized.shape[1]
    stds = np.array([Moments.from_deviations(resampled).std for resampled in deviations])
    max_shared_margins = _MAX_RESAMPLED_MARGIN * normal_critical_value(level) * stds
    shared_below = np.minimum(below, max_shared_margins)
    shared_above = np.minimum(above, max_shared_margins)
    cross_terms: Floats = correlations * np.outer(shared_below, shared_above)
    return cross_terms
