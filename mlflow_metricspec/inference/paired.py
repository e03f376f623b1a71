"""The difference of two models' values on the same rows."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.rows import Floats
from ..result.model import End
from . import resamples
from .dates import Shock, shock_of_difference, with_date_shocks
from .distributions import normal_bound, sidak_bound
from .estimate import OTHER_END, PAIRED_TAIL_FACTOR, Estimate
from .resamples import Shape
from .single import corrected_t_reach

_ENOUGH_UNITS = 30  # for two models that never differ by any real number to count as equal
_MOST_CORRELATION = 0.8  # of two quantiles, whose resamples may agree just because they stay on one step
_MANY_ROW_EFFECTS = 10  # with a standard error of so many, two pseudo-disagreements change nothing


def bare_difference(ours: Estimate, theirs: Estimate) -> Estimate:
    """Return ours minus theirs, without an interval."""
    point = ours.point - theirs.point
    return Estimate(
        0.0 if abs(point) <= _rounding(ours, theirs) else point,
        level=ours.level,
        error_bound=ours.error_bound + theirs.error_bound,
        units=ours.units,
        seed=ours.seed,
        dates=ours.dates or theirs.dates,
    )


def paired_difference(ours: Estimate, theirs: Estimate, same_outputs: bool = False) -> Estimate:
    """Return ours minus theirs. Both have the same resamples or folds, so the noise that they share cancels.

    With `same_outputs`, the two models are known to give identical real numbers, and so would agree on other rows too.
    """
    bare = bare_difference(ours, theirs)
    if ours.low is None or theirs.low is None:
        return bare
    row_effect = 0.0 if same_outputs else max(ours.row_effect, theirs.row_effect)
    bare = replace(
        bare,
        row_effect=row_effect,
        is_discrete=ours.is_discrete or theirs.is_discrete,
        is_quantile=(ours.is_quantile or theirs.is_quantile) and not same_outputs,
        tail_factor=PAIRED_TAIL_FACTOR,
    )
    return (_from_resamples if ours.by_fold is None else _from_folds)(bare, ours, theirs)


def difference_of_magnitudes(
    ours: Estimate, theirs: Estimate, subtract: Callable[[Estimate, Estimate], Estimate]
) -> Estimate:
    """Return |ours| − |theirs|, where `subtract` gives the difference of two estimates.

    Either value may truly have either sign, and |a| − |b| is the highest over s of the lowest over t of sa − tb.
    So its bounds follow from those four differences (Berger's intersection-union rule).
    """
    sides = [[estimate, estimate.negated()][:: -1 if estimate.point < 0 else 1] for estimate in (ours, theirs)]
    seen = subtract(sides[0][0], sides[1][0])
    if seen.low is None or seen.low == seen.high:
        return seen
    # Where a sign is in doubt, either choice of it could decide, so each gets half of the error rate.
    strict = sidak_bound(seen.level, 2) / normal_bound(seen.level)
    factors = [strict if span.low < 0 < span.high else 1.0 for span in (ours.widened(2), theirs.widened(2))]
    differences = [[subtract(first, second) for second in sides[1]] for first in sides[0]]
    low = max(min(difference.widened(factors[0]).low for difference in row) for row in differences)
    high = max(min(difference.widened(factors[1]).high for difference in row) for row in differences)
    return replace(seen, low=min(low, seen.point), high=max(high, seen.point))


def _from_resamples(bare: Estimate, ours: Estimate, theirs: Estimate) -> Estimate:
    assert ours.deviations is not None and theirs.deviations is not None
    deviations, stored = _subtract_resamples(bare, ours, theirs), ours.rounding + theirs.rounding
    if not resamples.are_enough(deviations, bare.units):
        return bare
    shape, our_shape, their_shape = map(Shape.of, (deviations, ours.deviations, theirs.deviations))
    error, level = shape.standard_error(bare.units), bare.level
    if not (error or bare.row_effect or bare.is_quantile) and bare.units < _ENOUGH_UNITS:
        return bare
    floor = 0.0 if bare.point == 0 else 1.5 * stored  # resamples that were rounded alike cannot show a smaller noise
    if error < _MANY_ROW_EFFECTS * bare.row_effect:
        disagreements = resamples.deciding_rows(deviations, bare.seed)
        # Wilson's bound for models that never differ, which gives way as the rows show how they do. Many light
        # disagreements, as in a common class, say nothing of the heavy ones in a rare class.
        shown = min(disagreements, max((error / bare.row_effect) ** 2, 1.0)) if bare.is_discrete else disagreements
        floor = max(floor, normal_bound(level) ** 2 * bare.row_effect / shown)
        if bare.is_discrete:  # Bonett and Price (2012) add one disagreement each way
            error = math.hypot(error, math.sqrt(2) * min(bare.row_effect, error / math.sqrt(disagreements)))
    reach = resamples.student_reach(error, bare.units, level) + np.array(shape.skew_terms(level))
    reach += resamples.bias_terms(_own_bias(our_shape, shape), -_own_bias(their_shape, shape))
    reach = np.maximum(reach, _quantile_reach(ours, theirs) if bare.is_quantile else floor)
    shock = shock_of_difference(ours, theirs) if error else Shock()
    below, above = with_date_shocks(tuple(reach.tolist()), error, shock, bare.units, level)
    long_tails = _long_tails(ours, theirs, our_shape.spread, their_shape.spread)
    return replace(bare, deviations=deviations, long_tails=long_tails).with_reach(below, above)


def _from_folds(bare: Estimate, ours: Estimate, theirs: Estimate) -> Estimate:
    assert ours.by_fold is not None and theirs.by_fold is not None
    by_fold = ours.by_fold - theirs.by_fold
    by_fold[np.abs(by_fold) <= _rounding(ours, theirs)] = 0
    reach = corrected_t_reach(by_fold, bare.level) or 0.0
    if bare.is_discrete or not reach:
        reach = max(reach, normal_bound(bare.level) ** 2 * bare.row_effect)
    if not reach and not bare.point:
        return replace(bare, by_fold=by_fold).with_reach(0.0, 0.0)
    biases = ours.fold_bias, -theirs.fold_bias
    below, above = (reach + sum(max(sign * bias, 0.0) for bias in biases) for sign in (1, -1))
    long_tails = _long_tails(ours, theirs, Shape.of(ours.by_fold).spread, Shape.of(theirs.by_fold).spread)
    return replace(bare, by_fold=by_fold, long_tails=long_tails).with_reach(below, above)


def _rounding(ours: Estimate, theirs: Estimate) -> float:
    """The order of the rows alone moves a sum by less."""
    return 1e-12 * max(abs(ours.point), abs(theirs.point))


def _subtract_resamples(bare: Estimate, ours: Estimate, theirs: Estimate) -> Floats:
    assert ours.deviations is not None and theirs.deviations is not None
    deviations = ours.deviations - theirs.deviations
    in_float32 = 3e-7 * np.abs(ours.deviations) + _rounding(ours, theirs)
    deviations[np.abs(deviations) <= in_float32] = 0
    if bare.point == 0 and not (np.abs(deviations) > 1.001 * (ours.rounding + theirs.rounding)).any():
        deviations *= 0  # as far as the stored resamples tell, the two never differ
    return deviations


def _quantile_reach(ours: Estimate, theirs: Estimate) -> Floats:
    """Return the reach below and above from the two quantiles' own intervals, by Zou and Donner's method."""
    assert ours.deviations is not None and theirs.deviations is not None
    correlation = min(resamples.correlation(ours.deviations, theirs.deviations), _MOST_CORRELATION)
    first, second = (np.abs(np.subtract(side.widened(1), side.point)) for side in (ours, theirs))
    return np.asarray(np.hypot(first - correlation * second[::-1], math.sqrt(1 - correlation**2) * second[::-1]))


def _own_bias(own: Shape, difference: Shape) -> float:
    """Return the part of a model's bias that it does not share. Noise that two models share biases both alike."""
    return own.clear_bias * difference.spread / own.spread if difference.spread < own.spread else own.clear_bias


def _long_tails(ours: Estimate, theirs: Estimate, our_noise: float, their_noise: float) -> frozenset[End]:
    """Return the ends toward each model's tail, unless the other model has twice its noise, and so decides alone."""
    ends = set(ours.long_tails if their_noise < 2 * our_noise else ())
    return frozenset(ends | {OTHER_END[end] for end in theirs.long_tails if our_noise < 2 * their_noise})
