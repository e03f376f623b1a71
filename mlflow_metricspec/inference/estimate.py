"""`Estimate` holds a metric's value, or a difference of two values, with its confidence interval.

It also carries what is needed to compare it with another estimate later, without the rows: its resampled values or its
value in each fold, and a few facts about its noise.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from pydantic import with_config

from ..core.base_models import HOLDS_ARRAYS
from ..core.rows import Floats
from ..result.resamples import IntervalEnd

# Toward a long tail, the truth may lie so many times as far from the point as the interval's end does. The factors, for
# one value and for a paired difference, were chosen on the simulations in docs/error-rates.md.
TAIL_FACTOR = 8
PAIRED_TAIL_FACTOR = 3

OPPOSITE_END: dict[IntervalEnd, IntervalEnd] = {"low": "high", "high": "low"}

WORSE_SIGN = {"lower": 1, "higher": -1, "zero": 0, "neither": 0}
"""The `Estimate.worse_sign` for each value of a metric's attribute `better`."""


class Interval(NamedTuple):
    """The two ends of an interval."""

    low: float
    high: float


class Margin(NamedTuple):
    """A margin of error that may be asymmetric: the distances from a point down and up to the ends of its interval."""

    below: float
    above: float


@with_config(HOLDS_ARRAYS)
@dataclass(frozen=True)
class Estimate:
    """A point estimate with its confidence interval. `low` and `high` are None if it has no interval.

    It has `deviations` if it was bootstrapped, and `by_fold` if it comes from a cross-validation. The run of a
    watch stores estimates under the names of these fields, so none can be renamed.
    """

    point: float
    low: float | None = None
    high: float | None = None
    level: float = 0.0
    """The confidence level, such as 0.95."""
    error_bound: float = 0.0
    """How far the point may be off because values were binned to save memory. The interval includes this."""
    units: int = 0
    """The effective sample size, in rows or clusters."""
    deviations: Floats | None = None
    """Each resample's value minus the point, of shape (resamples,), with NaN where the value is undefined."""
    seed: int = 0
    """The seed that the resamples were drawn with."""
    storage_error: float = 0.0
    """How far each deviation may be off because it was rounded to be stored."""
    by_fold: Floats | None = None
    """The value in each fold, of shape (repeats, folds), with NaN where a fold has no rows of the slice."""
    fold_bias: float = 0.0
    """By how much the point is too high because each fold has few rows. It is negative if the point is too low."""
    row_effect: float = 0.0
    """The most that one row can move the point, or 0 if the metric does not bound that."""
    is_discrete: bool = False
    """Whether the metric counts outcomes, such as right labels or ratings, on which two models often agree exactly."""
    is_quantile: bool = False
    """Whether the value moves in steps from one row's value to the next, which resamples follow only roughly."""
    long_tails: frozenset[IntervalEnd] = frozenset()
    """The ends of the interval that may lie too near the point, since a few extreme rows decide the value."""
    tail_factor: float = TAIL_FACTOR
    """How many times as far from the point as such an end the truth may lie."""
    dates: int = 0
    """For forecasts, the number of dates that the value rests on, up to `DATE_BUCKETS`."""
    date_effects: Floats | None = None
    """For forecasts, what each date adds to the point in each group of series, of shape (dates, groups)."""
    worse_sign: int = 0
    """1 if a higher value is worse, -1 if a lower one is, and else 0. A shock on one date moves a loss that way."""

    def scale_interval(self, factor: float) -> Interval:
        """Return the interval with each end `factor` times as far from the point. A factor of 1 gives it is.

        An estimate without an interval gives the point ± `error_bound`, whatever the factor.
        """
        if self.low is None or self.high is None:
            return Interval(self.point - self.error_bound, self.point + self.error_bound)
        if factor == 1:
            return Interval(self.low, self.high)
        return Interval(self.point - (self.point - self.low) * factor, self.point + (self.high - self.point) * factor)

    def widen_for_long_tails(self) -> Estimate:
        """Return the estimate with each end that has a long tail moved `tail_factor` times as far from the point."""
        if self.low is None or not self.long_tails:
            return self
        widest = self.scale_interval(self.tail_factor)
        low = widest.low if "low" in self.long_tails else self.low
        high = widest.high if "high" in self.long_tails else self.high
        return replace(self, low=low, high=high)

    def shift_by(self, amount: float) -> Estimate:
        """Return the estimate of the value plus `amount`."""
        return replace(
            self,
            point=self.point + amount,
            low=None if self.low is None else self.low + amount,
            high=None if self.high is None else self.high + amount,
            by_fold=None if self.by_fold is None else self.by_fold + amount,
        )

    def negate(self) -> Estimate:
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
            long_tails=frozenset(OPPOSITE_END[end] for end in self.long_tails),
            date_effects=None if self.date_effects is None else -self.date_effects,
        )

    def with_margin(self, below: float, above: float, limits: tuple[float, float] | None = None) -> Estimate:
        """Return the estimate with the interval from point − below to point + above, widened by `error_bound`.

        The interval is cut off at `limits`, the lowest and the highest possible value, but always holds the point.
        """
        low = self.point - below - self.error_bound
        high = self.point + above + self.error_bound
        if limits:
            lowest, highest = limits
            low = max(low, lowest)
            high = min(high, highest)
        return replace(self, low=min(low, self.point), high=max(high, self.point))
