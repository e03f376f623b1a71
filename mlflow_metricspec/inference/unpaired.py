"""Differences and ratios of values that were measured on separate rows: two groups, or two tables.

Each value's own interval already allows for few rows, rare outcomes, skew and bias. So the intervals are combined,
by Zou and Donner's method of variance estimates recovery. docs/fairness.md has the measured error rates.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..core.rows import Floats
from .distributions import normal_bound
from .estimate import OTHER_END, Estimate
from .paired import bare_difference
from .resamples import Shape, standardize


@dataclass(frozen=True)
class SeparateValues:
    """A matrix has a row for the first value of a pair, and a column for the second."""

    points: Floats
    below: Floats
    """How far each interval reaches."""
    above: Floats
    shared: Floats
    """The part of the first's reach below and the second's reach above that moves together."""
    unit: float
    """Of all those, so that their squares stay in range."""

    @classmethod
    def of(cls, values: Sequence[Estimate], level: float | None, related: bool) -> Self:
        """They are `related` if a row or cluster may lie in several. Without a level, only binning errors count."""
        numbers = np.array([(one.point, *one.widened(1)) for one in values])
        unit = math.ldexp(1, math.frexp(np.abs(numbers).max())[1] - 1)  # a power of two divides exactly
        points, lows, highs = numbers.T / unit
        below, above = points - lows, highs - points
        if level is None:
            return cls(points, below, above, -np.outer(below, above), unit)
        shared = np.zeros((len(values), len(values)))
        drawn = [np.nan_to_num(one.deviations) / unit for one in values if one.deviations is not None]
        if related and len(drawn) == len(values):
            spreads = np.array([Shape.of(deviations).spread for deviations in drawn])
            standard = np.array([standardize(deviations) for deviations in drawn])
            # What an interval reaches clearly beyond its resamples, as for a rare outcome, is its own.
            noise = [np.minimum(reach, 1.25 * normal_bound(level) * spreads) for reach in (below, above)]
            shared = standard @ standard.T / standard.shape[1] * np.outer(*noise)
        return cls(points, below, above, shared, unit)

    def differences(self) -> Floats:
        return self.unit * np.subtract.outer(self.points, self.points)

    def reach_below(self) -> Floats:
        """Of each difference. Its transpose is the reach above."""
        squares: Floats = np.add.outer(self.below**2, self.above**2) - 2 * self.shared
        return self.unit * np.sqrt(np.maximum(squares, 0))

    def lowest_ratios(self, factor: float) -> Floats:
        """The low end of each ratio of values that are not negative. One over its transpose is the high end."""
        first = self.points[:, None] ** 2 - (factor * self.below[:, None]) ** 2
        second = self.points**2 - (factor * self.above) ** 2
        mixed = np.outer(self.points, self.points) - factor**2 * self.shared
        with np.errstate(all="ignore"):
            return np.where(first > 0, first / (mixed + np.sqrt(np.maximum(mixed**2 - first * second, 0))), 0.0)


def with_pooled_noise(values: Sequence[Estimate], rows: Sequence[float]) -> list[Estimate]:
    """Each with at least the noise per row that they have on average, which all have if they are truly equal.

    A small group that happens to lack the rare bad rows looks better than the others, and surer too. A score interval
    already allows for rows that its data lacks.
    """
    if any(one.low is None for one in values) or all(one.is_discrete for one in values):
        return list(values)
    sizes = np.array(rows, np.float64)[:, None]
    reaches = np.abs([np.subtract(one.widened(1), one.point) for one in values])
    scale = reaches.max() or 1.0
    pooled = scale * np.sqrt(np.square(reaches / scale * sizes).sum(axis=0) / sizes.sum() / sizes)
    return [
        replace(one, low=one.point - below, high=one.point + above)
        for one, (below, above) in zip(values, np.maximum(reaches, pooled).tolist(), strict=True)
    ]


def unpaired_difference(ours: Estimate, theirs: Estimate, related: bool) -> Estimate:
    """Return ours minus theirs. They are `related` if a row or cluster may lie in both."""
    bare = bare_difference(ours, theirs)
    if ours.low is None or theirs.low is None:
        return bare
    reach = SeparateValues.of([ours, theirs], ours.level, related).reach_below()
    deviations = ours.deviations
    if deviations is not None and theirs.deviations is not None:
        deviations = deviations - theirs.deviations
    return replace(
        bare,
        low=bare.point - float(reach[0, 1]),
        high=bare.point + float(reach[1, 0]),
        deviations=deviations,
        by_fold=ours.by_fold,
        long_tails=ours.long_tails | {OTHER_END[end] for end in theirs.long_tails},
    )
