"""A number with its interval, and with what a difference from another needs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from ..core.rows import Floats
from ..result.model import End

TAIL_FACTOR, PAIRED_TAIL_FACTOR = 8, 3
"""How many times as far as its interval reaches the truth may lie toward a long tail, by the coverage study."""


class Span(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """It has `deviations` if its interval comes from resamples, and `by_fold` if that comes from folds."""

    point: float
    low: float | None = None
    high: float | None = None
    level: float = 0.0
    error_bound: float = 0.0
    """How far binning may have moved the point. The interval includes it."""
    units: int = 0
    """The effective sample size, in rows or clusters."""
    deviations: Floats | None = None
    """Each resample's value minus the point, with NaN where it is undefined."""
    seed: int = 0
    """Of the draws behind those."""
    rounding: float = 0.0
    """How far storing may have moved each deviation."""
    by_fold: Floats | None = None
    """A row for each repeat, with NaN where a fold has no such rows."""
    fold_bias: float = 0.0
    """By how much the few rows of a fold raise the point."""
    row_effect: float = 0.0
    """The most that one row can move the point, if the metric bounds that; else 0."""
    is_discrete: bool = False
    """Whether it counts outcomes, such as right labels or ratings, on which two models often agree exactly."""
    is_quantile: bool = False
    """Whether it moves in steps from one row's value to the next, which resamples follow only roughly."""
    long_tails: frozenset[End] = frozenset()
    """The ends that may lie too near, since a few extreme rows decide the value."""
    tail_factor: float = TAIL_FACTOR
    dates: int = 0
    """For forecasts: how many dates it rests on, up to `DATE_BUCKETS`."""
    date_effects: Floats | None = None
    """For forecasts: what each date (row) adds to the point in each group of series (column)."""
    worse_sign: int = 0
    """1 if a higher value is worse, -1 if a lower one is, and else 0. A shock moves a loss that way."""

    def widened(self, factor: float) -> Span:
        """Return the interval with each end `factor` times as far. Without one, the point and its binning error."""
        if self.low is None or self.high is None:
            return Span(self.point - self.error_bound, self.point + self.error_bound)
        if factor == 1:
            return Span(self.low, self.high)
        return Span(self.point - (self.point - self.low) * factor, self.point + (self.high - self.point) * factor)

    def allowing_for_tails(self) -> Estimate:
        """Return it with each end that has a long tail as far out as the truth may be."""
        if self.low is None or not self.long_tails:
            return self
        far = self.widened(self.tail_factor)
        low, high = (
            far.low if "low" in self.long_tails else self.low,
            far.high if "high" in self.long_tails else self.high,
        )
        return replace(self, low=low, high=high)

    def shifted(self, amount: float) -> Estimate:
        """Return the estimate of the value plus `amount`."""
        return replace(
            self,
            point=self.point + amount,
            low=None if self.low is None else self.low + amount,
            high=None if self.high is None else self.high + amount,
            by_fold=None if self.by_fold is None else self.by_fold + amount,
        )

    def negated(self) -> Estimate:
        """Return the estimate of minus the value."""
        return replace(
            self,
            point=-self.point,
            low=None if self.high is None else -self.high,
            high=None if self.low is None else -self.low,
            deviations=None if self.deviations is None else -self.deviations,
            by_fold=None if self.by_fold is None else -self.by_fold,
            fold_bias=-self.fold_bias,
            worse_sign=-self.worse_sign,
            long_tails=frozenset(OTHER_END[end] for end in self.long_tails),
            date_effects=None if self.date_effects is None else -self.date_effects,
        )

    def with_reach(self, below: float, above: float, limits: tuple[float, float] | None = None) -> Estimate:
        """Return it with an interval that reaches so far, and by its binning error further, but not past `limits`."""
        low, high = self.point - below - self.error_bound, self.point + above + self.error_bound
        if limits:
            low, high = max(low, limits[0]), min(high, limits[1])
        return replace(self, low=min(low, self.point), high=max(high, self.point))


OTHER_END: dict[End, End] = {"low": "high", "high": "low"}
WORSE_SIGN = {"lower": 1, "higher": -1, "zero": 0, "neither": 0}
"""By a metric's `better`."""
