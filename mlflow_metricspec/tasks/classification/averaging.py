"""The macro or weighted average of a metric of scores over the classes, or over each pair of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any, Self

import numpy as np

from ...core.metric import Metric
from ...core.rows import Floats
from ...core.statistic import ClassContrast
from ...inference.single_value import NoiseEvidence, PseudoRowShifts
from ...statistics.counts import Outcomes, Support
from ..expansion import Expansion, FormulaValue, SliceContext


@dataclass(frozen=True, kw_only=True)
class ClassAverage(Expansion):
    metric: Metric
    weighted: bool

    @classmethod
    def of(cls, metric: Metric, classes: int, weighted: bool) -> Self:
        sides = permutations(range(classes), 2 if metric.is_pairwise() else 1)
        counted = isinstance(next(one for one in metric.statistics() if one.per_class), Outcomes)
        weigh_by = Outcomes() if counted else Support()
        return cls([ClassContrast(classes, *one) for one in sides], weigh_by, metric=metric, weighted=weighted)

    @property
    def _counted(self) -> bool:
        """Whether the metric reads predicted labels, for which a class that is only predicted counts too."""
        return isinstance(self.weigh_by, Outcomes)

    def combine(self, parts: Sequence[FormulaValue], slice_context: SliceContext) -> FormulaValue:
        if failed := next((part for part in parts if part.weighing is None), None):
            return failed
        if not parts:
            return FormulaValue(reason=self.metric.undefined)
        values = np.array([part.value for part in parts])
        value, weights, _ = self._mean(values, [part.weighing for part in parts])
        gaps = [at for at in np.flatnonzero(np.isnan(values)).tolist() if weights[at] > 0 or not self._counted]
        if not np.isfinite(value):
            return FormulaValue(reason=parts[gaps[0] if gaps else 0].reason)
        fate = f"counts as {self._worst:g} in" if self._counted else "is left out of"
        notes = (
            []
            if self.metric.is_pairwise()
            else [f"class {slice_context.classes[at]!r} {fate} the average" for at in gaps]
        )
        bounds = [w * part.error_bound for w, part in zip(weights, parts, strict=True) if part.error_bound is not None]
        binned = float(sum(bounds)) if bounds else None
        estimate = FormulaValue(float(value), error_bound=binned, notes=notes, evidence=_mean_evidence(parts, weights))
        if any(part.resamples is None for part in parts):
            return replace(estimate, no_interval=parts[0].no_interval)
        resamples = np.array([part.resamples for part in parts])
        resamples = self._mean(resamples, [part.resampled_weighing for part in parts])[0]
        resamples[np.isinf(resamples)] = np.nan
        return replace(estimate, resamples=resamples)

    @property
    def _worst(self) -> float:
        return worst_value(self.metric) if self._counted else np.nan

    def _mean(self, values: Floats, views: Sequence[Any]) -> tuple[Floats, Floats, Floats]:
        """The mean, each class's share of it, and the values that went into it."""
        weights = self._weights(values, views)
        weights /= weights.sum(axis=0)
        filled = np.where(weights > 0, np.where(np.isnan(values), self._worst, values), 0.0)
        return (weights * filled).sum(axis=0), weights, filled

    def _weights(self, values: Floats, views: Sequence[Any]) -> Floats:
        return np.array([self._weight(*pair) for pair in zip(views, self.contrasts, strict=True)], np.float64)

    def _weight(self, view: Any, contrast: ClassContrast) -> Any:
        if self._counted:
            support, present = view.positives, view.positives + view.fp > 0
        else:
            sides = view[..., [at for at in (contrast.positive, contrast.negative) if at is not None]]
            support, present = sides.sum(axis=-1), (sides > 0).all(axis=-1)
        return present * support if self.weighted else present


def _mean_evidence(parts: Sequence[FormulaValue], shares: Floats) -> NoiseEvidence:
    """Return that of a mean over classes with these shares. Their noise adds up in squares."""
    weighed = [(share, part.evidence) for share, part in zip(shares.tolist(), parts, strict=True) if share]
    moves = [np.multiply(evidence.pseudo_shifts, share) for share, evidence in weighed if evidence.pseudo_shifts]
    return NoiseEvidence(
        pseudo_shifts=PseudoRowShifts(*np.linalg.norm(moves, axis=0).tolist()) if moves else None,
        is_discrete=any(evidence.is_discrete for _, evidence in weighed),
        is_auc=all(evidence.is_auc for _, evidence in weighed),
        raised_by_noise=any(evidence.raised_by_noise for _, evidence in weighed),
        min_standard_error=math.hypot(*(share * evidence.min_standard_error for share, evidence in weighed)),
        long_tails=frozenset(end for _, evidence in weighed for end in evidence.long_tails),
    )


class AverageOf(Metric):
    """An average that is a formula in its own right, with the direction and the bounds of what it averages."""

    of: Any

    @property
    def better(self) -> Any:  # type: ignore[override]
        return self.of.better

    @property
    def bounds(self) -> Any:  # type: ignore[override]
        return self.of.bounds


def worst_value(metric: Metric) -> float:
    """What a class that is present but has no value counts as, so that ignoring a class never pays."""
    return metric.bounds[metric.better == "lower"] if metric.better in ("higher", "lower") else np.nan
