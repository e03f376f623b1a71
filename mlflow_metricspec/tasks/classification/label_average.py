"""The macro or weighted average of a metric of predicted labels, with all classes in one call of the formula."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.metric import MetricEntry
from ...core.rows import Floats
from ...core.statistic import Statistic
from ...inference.single_value import PseudoRowShifts
from ...result.resamples import IntervalEnd
from ...statistics.counts import Counts, Outcomes, OutcomesByClass, add_to_each_outcome
from ..expansion import WRONG_SHAPE_MESSAGE, Expansion, FormulaValue, SliceContext
from . import label_metrics
from .averaging import AverageOf, worst_value

_FEW_OF_A_CLASS = 3  # times the pseudo-rows, so about a dozen rows


class ClassMean(AverageOf):
    """A class counts if it is among the targets or the predictions, and one without a value counts as the worst."""

    weighted: bool

    @classmethod
    def fitting(cls, entry: MetricEntry) -> "ClassMean | None":
        """None unless the entry averages a formula of `Outcomes`."""
        by_class = [one for one in entry.metric.statistics() if one.per_class]
        fits = entry.average in ("macro", "weighted") and by_class == [Outcomes()]
        return cls(of=entry.metric, weighted=entry.average == "weighted") if fits else None

    @property
    def undefined(self) -> Any:  # type: ignore[override]
        return self.of.undefined

    @property
    def is_count(self) -> Any:  # type: ignore[override]
        return self.of.is_count

    def statistics(self) -> Sequence[Statistic]:
        return [OutcomesByClass() if one.per_class else one for one in self.of.statistics()]

    def formula(self, *views: Any) -> Floats:
        weights = self.weights(views)
        values = self.filled(self.by_class(views), weights)
        mean: Floats = np.einsum("...i,...i", values, weights) / weights.sum(axis=-1)
        return mean

    def weights(self, views: Sequence[Any]) -> Floats:
        counts = _counts_in(views)
        return counts.positives if self.weighted else (counts.positives + counts.fp > 0).astype(np.float64)

    def by_class(self, views: Sequence[Any]) -> Floats:
        """The metric of each class, along the last axis."""
        if type(self.of).formula.__module__ == label_metrics.__name__:
            return np.asarray(self.of.formula(*views), np.float64)
        # A plugin's formula is promised one class at a time.
        counts = _counts_in(views)
        each = (Counts(*one) for one in zip(counts.tp.T, counts.fp.T, counts.fn.T, counts.tn.T, strict=True))
        values = np.array([self.of.formula(*_with_counts(views, one)) for one in each], np.float64).T
        if values.shape != counts.tp.shape:
            raise ValueError(WRONG_SHAPE_MESSAGE)
        return values

    def filled(self, values: Floats, weights: Floats) -> Floats:
        if (defined := np.isfinite(values)).all():
            return values
        return np.where(defined, values, np.where(weights > 0, worst_value(self.of), 0.0))


@dataclass(frozen=True, kw_only=True)
class OverClasses(Expansion):
    """Adds what only the single classes can tell: which have no value, and which bound the interval."""

    mean: ClassMean

    def combine(self, parts: Sequence[FormulaValue], slice_context: SliceContext) -> FormulaValue:
        [whole] = parts
        if whole.reason:
            return whole
        views = slice_context.views()
        values, weights = self.mean.by_class(views), self.mean.weights(views)
        gaps = np.flatnonzero(~np.isfinite(values) & (weights > 0)).tolist()
        fate = f"counts as {worst_value(self.mean.of):g} in the average"
        whole = replace(whole, notes=[f"class {slice_context.classes[at]!r} {fate}" for at in gaps])
        if not slice_context.pseudo_weight:
            return whole
        raised = (
            _with_counts(views, counts)
            for counts in add_to_each_outcome(_counts_in(views), slice_context.pseudo_weight)
        )
        moved = np.array([self.mean.by_class(views) for views in raised])
        moves = np.nan_to_num(weights / weights.sum() * (moved - self.mean.filled(values, weights)), posinf=0, neginf=0)
        # In each class the pseudo-rows take the outcome that moves it most, and the classes add up in squares.
        pseudo = PseudoRowShifts(*(float(np.linalg.norm((sign * moves).max(axis=0).clip(0))) for sign in (-1, 1)))
        # A ratio to a rare class's share, such as a lift, has no limit but that share, which few rows hardly show.
        is_unbounded = math.isinf(self.mean.bounds[1]) and not self.mean.is_count
        has_rare_class = (
            _counts_in(views).positives[weights > 0] < _FEW_OF_A_CLASS * slice_context.pseudo_weight
        ).any()
        long_tails: frozenset[IntervalEnd] = frozenset(["high"] if is_unbounded and has_rare_class else [])
        return replace(
            whole, evidence=replace(whole.evidence, pseudo_shifts=pseudo, is_discrete=True, long_tails=long_tails)
        )


def _counts_in(views: Sequence[Any]) -> Counts:
    return next(view for view in views if isinstance(view, Counts))


def _with_counts(views: Sequence[Any], counts: Counts) -> list[Any]:
    return [counts if isinstance(view, Counts) else view for view in views]
