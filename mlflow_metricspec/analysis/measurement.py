"""A stored value with its resamples or folds, and the difference of two."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..core import intervals
from ..core.folds import corrected_reach, student_bound
from ..core.packing import rounding_of
from ..core.result import Result, SliceInfo
from ..core.rows import Floats

FEWEST_CLUSTERS = 10
_ENOUGH_ROWS = 30  # for two models that never differ in the data to count as equal


class Span(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Measurement:
    """A number with its interval and its resamples' deviations."""

    point: float
    low: float | None = None
    high: float | None = None
    deviations: Floats | None = None
    error_bound: float = 0.0
    by_fold: Floats | None = None
    """In a cross-validation with intervals: a row for each repeat, with NaN where a fold has no such rows."""
    fold_bias: float = 0.0
    rounding: float = 0.0
    """How far storing may have moved each deviation."""

    def minus(self, ideal: float) -> Measurement:
        low, high, by_fold = (None if one is None else one - ideal for one in (self.low, self.high, self.by_fold))
        return replace(self, point=self.point - ideal, low=low, high=high, by_fold=by_fold)  # type: ignore[arg-type]

    def magnitude(self) -> Measurement:
        if self.low is None or self.high is None:
            return Measurement(abs(self.point), error_bound=self.error_bound)
        deviations = None if self.deviations is None else np.abs(self.point + self.deviations) - abs(self.point)
        low, high = max(self.low, -self.high, 0), max(-self.low, self.high)
        return replace(self, point=abs(self.point), low=low, high=high, deviations=deviations)

    def widened(self, factor: float) -> Span:
        if self.low is None or self.high is None:
            return Span(self.point - self.error_bound, self.point + self.error_bound)
        if factor == 1:
            return Span(self.low, self.high)
        return Span(self.point - (self.point - self.low) * factor, self.point + (self.high - self.point) * factor)


def measurement_of(result: Result, index: int) -> Measurement | None:
    """None when the value is undefined."""
    value = result.values[index]
    if value.value is None:
        return None
    deviations = result.resamples.of(index) if result.resamples else None
    own = Measurement(value.value, value.low, value.high, deviations, value.error_bound or 0.0)
    if result.resamples and deviations is not None:
        own = replace(own, rounding=rounding_of(str(result.resamples.deviations[index]), deviations))
    if (folds := result.cross_validation) and value.low is not None:
        return replace(own, by_fold=folds.of(index), fold_bias=folds.biases[index])
    return own


def difference(ours: Measurement, theirs: Measurement, level: float, where: SliceInfo) -> Measurement:
    """Ours minus theirs. Both were resampled with the same draws, so the noise that they share cancels."""
    binned = ours.error_bound + theirs.error_bound
    rounding = 1e-12 * max(abs(ours.point), abs(theirs.point))  # row order alone moves a sum by less
    point = 0.0 if abs(ours.point - theirs.point) <= rounding else ours.point - theirs.point
    bare = Measurement(point, error_bound=binned)
    if ours.deviations is None or theirs.deviations is None:
        return bare
    assert ours.low is not None and ours.high is not None and theirs.low is not None and theirs.high is not None
    deviations = ours.deviations - theirs.deviations
    deviations[np.abs(deviations) <= 3e-7 * np.abs(ours.deviations) + rounding] = 0  # they are stored as float32
    stored = ours.rounding + theirs.rounding
    if point == 0 and not (np.abs(deviations) > 1.001 * stored).any():
        deviations *= 0  # the same model, as far as the stored resamples tell
    biases = [_unshared_bias(ours.deviations, deviations), -_unshared_bias(theirs.deviations, deviations)]
    if (reach := intervals.reach(deviations, level, where.units, biases)) is None:
        return bare
    if point != 0:  # resamples that were rounded alike cannot show a smaller noise
        reach = max(reach[0], 1.5 * stored), max(reach[1], 1.5 * stored)
    if reach == (0, 0):
        z_squared = intervals.normal_bound(level) ** 2
        stuck = not np.nan_to_num(ours.deviations).any()
        few_trials = z_squared / (_ENOUGH_ROWS + z_squared) < ours.high - ours.low <= 1
        if stuck and (point != 0 or few_trials):
            # Both are proportions at 0 or 1, where resamples say nothing: combine their own bounds, as Newcombe does.
            below = math.hypot(ours.point - ours.low, theirs.high - theirs.point)
            reach = below, math.hypot(ours.high - ours.point, theirs.point - theirs.low)
        elif where.rows < _ENOUGH_ROWS:
            return bare
    return Measurement(point, point - reach[0] - binned, point + reach[1] + binned, deviations, binned)


def fold_difference(ours: Measurement, theirs: Measurement, level: float, of_magnitudes: bool) -> Measurement:
    """Ours minus theirs, fold by fold."""
    binned, rounding = ours.error_bound + theirs.error_bound, 1e-12 * max(abs(ours.point), abs(theirs.point))
    point = abs(ours.point) - abs(theirs.point) if of_magnitudes else ours.point - theirs.point
    point = 0.0 if abs(point) <= rounding else point
    if ours.by_fold is None or theirs.by_fold is None:
        return Measurement(point, error_bound=binned)

    def span(differences: Floats) -> Span:
        differences = np.where(np.abs(differences) <= rounding, 0.0, differences)
        mean, reach = float(np.nanmean(differences)), corrected_reach(differences, level) or 0.0
        return Span(mean - reach, mean + reach)

    # Either mean may truly have either sign, and |a| - |b| is the highest over s of the lowest over t of sa - tb.
    signs = (1, -1) if of_magnitudes else (1,)
    spans = np.array([[span(s * ours.by_fold - t * theirs.by_fold) for t in signs] for s in signs])
    low, high = (spans.min(axis=1).max(axis=0) + np.array([-ours.fold_bias, theirs.fold_bias])).tolist()
    return Measurement(point, min(low, point) - binned, max(high, point) + binned, None, binned, ours.by_fold)


def _unshared_bias(own: Floats, differences: Floats) -> float:
    """Noise that two models share biases both alike."""
    bias, unshared, whole = intervals.bias(own), intervals.spread(differences), intervals.spread(own)
    return bias if unshared >= whole else bias * unshared / whole


def simultaneous_factor(result: Result, measurements: Sequence[Measurement | None]) -> float:
    """How much wider their intervals must be to hold all at once."""
    if (level := result.level) is None:
        return 1.0
    if counts := [int(np.isfinite(one.by_fold).sum()) for one in measurements if one and one.by_fold is not None]:
        # A few folds cannot tell how the measurements go together, so this is Šidák's rule.
        return student_bound(level ** (1 / len(counts)), min(counts) - 1) / student_bound(level, min(counts) - 1)
    deviations = [one.deviations for one in measurements if one is not None and one.deviations is not None]
    return intervals.simultaneous_factor(deviations, level) if deviations else 1.0


def too_few_clusters(result: Result, where: SliceInfo) -> bool:
    """A few clusters may agree by chance, and no resample of them shows that others would not."""
    return is_clustered(result) and not result.cross_validation and where.units < FEWEST_CLUSTERS


def is_clustered(result: Result) -> bool:
    return result.level is not None and "cluster" in result.data.digests
