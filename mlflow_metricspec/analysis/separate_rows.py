"""Differences and ratios of values that were measured on separate rows: two groups, or two tables.

Each value's own interval already allows for few rows, rare outcomes, skew and bias. So the intervals are combined,
by Zou and Donner's method of variance estimates recovery. docs/fairness.md has the measured error rates.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist
from typing import Self

import numpy as np

from ..core.intervals import normal_bound, spread
from ..core.rows import Floats
from .measurement import Measurement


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
    def of(cls, values: Sequence[Measurement], level: float | None, related: bool) -> Self:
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
            spreads = np.array([spread(one) for one in drawn])
            standard = np.array([(one - one.mean()) / (size or 1) for one, size in zip(drawn, spreads, strict=True)])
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


def with_pooled_noise(values: Sequence[Measurement], rows: Sequence[float]) -> list[Measurement]:
    """Each with at least the noise per row that they have on average, which all have if they are truly equal.

    A small group that happens to lack the rare bad rows looks better than the others, and surer too.
    """
    if any(one.low is None for one in values):
        return list(values)
    sizes = np.array(rows, np.float64)[:, None]
    reaches = np.abs([np.subtract(one.widened(1), one.point) for one in values])
    scale = reaches.max() or 1.0
    pooled = scale * np.sqrt(np.square(reaches / scale * sizes).sum(axis=0) / sizes.sum() / sizes)
    return [
        replace(one, low=one.point - below, high=one.point + above)
        for one, (below, above) in zip(values, np.maximum(reaches, pooled).tolist(), strict=True)
    ]


def unpaired_difference(ours: Measurement, theirs: Measurement, level: float | None, related: bool) -> Measurement:
    point, binned = ours.point - theirs.point, ours.error_bound + theirs.error_bound
    point = 0.0 if abs(point) <= 1e-12 * max(abs(ours.point), abs(theirs.point)) else point
    if ours.low is None or theirs.low is None:
        return Measurement(point, error_bound=binned)
    reach = SeparateValues.of([ours, theirs], level, related).reach_below()
    deviations = ours.deviations
    if deviations is not None and theirs.deviations is not None:
        deviations = deviations - theirs.deviations
    return Measurement(point, point - float(reach[0, 1]), point + float(reach[1, 0]), deviations, binned, ours.by_fold)


@cache
def all_pairs_bound(groups: int, level: float) -> float:
    """The standard errors within which all the differences between groups lie at once: Tukey and Kramer's bound."""
    step = 0.01
    lowest = np.arange(-8, 16, step)
    reached = np.array([NormalDist().cdf(one) for one in lowest])
    density = np.exp(-(lowest**2) / 2) / np.sqrt(2 * np.pi)
    ranges = np.arange(0, 12, 0.02)
    held = [
        groups * step * density @ (np.interp(lowest + one, lowest, reached) - reached) ** (groups - 1) for one in ranges
    ]
    return float(np.interp(level, held, ranges) / np.sqrt(2))
