"""The interval of one value, from its resamples or from its folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.rows import Floats
from ..result.model import End
from . import resamples
from .dates import Shock, with_date_shocks
from .distributions import student_bound
from .estimate import Estimate
from .proportions import PseudoRows, mid_p_reach, wilson_reach
from .resamples import Shape

_FEW_MISRANKED = 2.7  # a standard error of so many row effects is that of about seven rows


@dataclass(frozen=True)
class Evidence:
    """What a metric's statistics tell of its noise, beyond its resamples or folds."""

    pseudo: PseudoRows | None = None
    """None if nothing bounds how far a row can move it."""
    is_discrete: bool = False
    is_quantile: bool = False
    """Both as in `Estimate`."""
    is_auc: bool = False
    raised_by_noise: bool = False
    """Both as in `Metric`."""
    least_error: float = 0.0
    """A floor for its standard error."""
    ends: Sequence[float] = ()
    """Those of an interval by the statistic's own method: bootstrap-t for a mean, order statistics for a quantile."""
    limits: tuple[float, float] | None = None
    """The values that it can take, if the data shows a narrower range than the metric's own."""
    long_tails: frozenset[End] = frozenset()


def from_resamples(bare: Estimate, evidence: Evidence, limits: tuple[float, float]) -> Estimate:
    """Return `bare`, which has its deviations, with an interval within `limits`; as it is if the rows are too few."""
    deviations, level, point = bare.deviations, bare.level, bare.point
    if deviations is None or not resamples.are_enough(deviations, bare.units):
        return bare
    limits = evidence.limits or limits
    shape = Shape.of(deviations)
    error = max(shape.standard_error(bare.units), evidence.least_error)
    wald = resamples.student_reach(error, bare.units, level)
    if evidence.ends:
        below, above = point - min(evidence.ends), max(evidence.ends) - point
    else:
        below, above = _plain_reach(point, error, wald, evidence, limits, level)
        skew_below, skew_above = shape.skew_terms(level)
        below, above = max(below, skew_below and wald + skew_below), max(above, skew_above and wald + skew_above)
    if evidence.pseudo is not None:
        below, above = map(max, (below, above), wilson_reach(wald, evidence.pseudo, limits[1] - limits[0]))
    if not evidence.ends:
        bias_below, bias_above = resamples.bias_terms(shape.clear_bias)
        below, above = below + bias_below, above + bias_above
    if evidence.raised_by_noise and evidence.pseudo:  # the resamples of a handful of rows cannot show their bias
        below += max(evidence.pseudo)
    shock = Shock.of(bare.date_effects, bare.worse_sign or _toward_middle(point, limits))
    below, above = with_date_shocks((below, above), error, shock, bare.units, level)
    if not math.isfinite(point + below + above):
        return bare
    return _with_evidence(bare, evidence).with_reach(float(below), float(above), limits)


def _toward_middle(point: float, limits: tuple[float, float]) -> float:
    """Return the side on which a share, such as a coverage, has room to be moved far; 0 without limits."""
    return math.copysign(1, sum(limits) / 2 - point) if math.isfinite(sum(limits)) else 0.0


def _plain_reach(
    point: float, error: float, wald: float, evidence: Evidence, limits: tuple[float, float], level: float
) -> tuple[float, float]:
    """Return the least reach below and above: the mid-p interval's for what is like a proportion, and else Wald's."""
    if evidence.is_auc and evidence.pseudo and error > _FEW_MISRANKED * evidence.pseudo.row_effect(level):
        return 0.0, 0.0  # Newcombe's interval then needs no correction
    is_like_a_proportion = (evidence.is_discrete or evidence.is_auc) and math.isfinite(limits[1] - limits[0])
    return mid_p_reach(point, wald, limits, level) if is_like_a_proportion else (wald, wald)


def from_folds(bare: Estimate, evidence: Evidence, limits: tuple[float, float]) -> Estimate:
    """Return `bare`, which has its folds, with an interval within `limits`; as it is if the folds are too few.

    `evidence` is that of the folds' pooled rows.
    """
    assert bare.by_fold is not None
    reach = corrected_t_reach(bare.by_fold, bare.level)
    if reach is None or not math.isfinite(bare.point + reach):
        return bare
    # Folds without a mistake agree, which does not rule one out.
    pseudo = evidence.pseudo or PseudoRows()
    below, above = max(reach, pseudo.down) + max(bare.fold_bias, 0.0), max(reach, pseudo.up) - min(bare.fold_bias, 0.0)
    return _with_evidence(bare, evidence).with_reach(below, above, evidence.limits or limits)


def corrected_t_reach(by_fold: Floats, level: float) -> float | None:
    """Return half the width of Nadeau and Bengio's (2003) corrected t interval; None if a repeat has a single value.

    `by_fold` has a row for each repeat, with NaN for a fold that lacks the slice.
    """
    present = ~np.isnan(by_fold)
    folds = min(count for count in present.sum(axis=1).tolist() if count)
    if folds < 2:
        return None
    values = by_fold[present]
    error = Shape.of(values - values[0]).standard_error(len(values))
    # Folds share most of their training rows, so the second term does not shrink with more repeats.
    return student_bound(level, len(values) - 1) * error * math.sqrt(1 / len(values) + 1 / (folds - 1))


def _with_evidence(bare: Estimate, evidence: Evidence) -> Estimate:
    row_effect = evidence.pseudo.row_effect(bare.level) if evidence.pseudo else 0.0
    return replace(
        bare,
        row_effect=row_effect,
        is_discrete=evidence.is_discrete,
        is_quantile=evidence.is_quantile,
        long_tails=evidence.long_tails,
    )
