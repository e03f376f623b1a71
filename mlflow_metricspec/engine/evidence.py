"""What a metric's statistics tell of its noise in one slice, beyond its resamples or folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.metric import Metric
from ..core.rows import Floats
from ..core.statistic import ScanResult, Statistic
from ..inference.critical_values import normal_critical_value
from ..inference.means import compute_mean_margin, find_long_tail_signs
from ..inference.resamples import MIN_UNITS
from ..inference.single_value import NoiseEvidence, PseudoRowShifts, compute_newcombe_terms
from ..result.resamples import IntervalEnd
from .resampling import SliceDraws


@dataclass(frozen=True)
class Sampling:
    """How much the rows of one slice are worth."""

    level: float
    unit_weight: float
    """Of a typical row or cluster. In a repeated cross-validation, of all the copies of a row."""
    rows: int
    """How many different rows it has."""

    @property
    def pseudo_weight(self) -> float:
        """Adding z² rows to the absent outcome gives Wilson's bound for a proportion of 0 or 1."""
        return normal_critical_value(self.level) ** 2 * self.unit_weight


@dataclass(frozen=True)
class EvidenceFinder:
    """Asks one formula what it would give if its statistics were a little different."""

    metric: Metric
    statistics: Sequence[tuple[Statistic, ScanResult]]
    views: Sequence[Any]
    sampling: Sampling

    def find(self, value: float, draws: SliceDraws | None) -> NoiseEvidence:
        """Return the evidence. `value` is the formula's on the cells that any `draws` resample.

        Raises Undefined if a statistic rules an interval out.
        """
        pseudo, least_error = self._model_auc(value) if self.metric.is_auc else (self._add_pseudo_rows(value), 0.0)
        influences = [statistic.compute_influence(found) for statistic, found in self.statistics]
        (statistic, found), *others = self.statistics
        limits = [] if others else sorted(self._formula(0, view) for view in statistic.get_scale_limits(found))
        return NoiseEvidence(
            pseudo_shifts=pseudo,
            is_discrete=pseudo is not None and any(statistic.is_discrete for statistic, _ in self.statistics),
            is_quantile=any(statistic.is_quantile for statistic, _ in self.statistics),
            is_auc=self.metric.is_auc,
            raised_by_noise=self.metric.raised_by_noise,
            min_standard_error=least_error,
            interval_ends=self._ends(influences[0], draws) if draws and not others else (),
            limits=(limits[0], limits[1]) if limits else None,
            long_tails=self._long_tails(influences),
        )

    def _formula(self, place: int, view: Any) -> float:
        """With this view in place of that of the statistic at `place`."""
        return float(self.metric.formula(*self.views[:place], view, *self.views[place + 1 :]))

    def _add_pseudo_rows(self, value: float) -> PseudoRowShifts | None:
        moves = [
            self._formula(place, view) - value
            for place, (statistic, found) in enumerate(self.statistics)
            for view in statistic.make_pseudo_views(found, self.sampling.pseudo_weight)
        ]
        moves = [move for move in moves if math.isfinite(move)]
        return PseudoRowShifts(max(0.0, -min(moves)), max(0.0, *moves)) if moves else None

    def _model_auc(self, value: float) -> tuple[PseudoRowShifts, float]:
        [curve], (lowest, highest) = self.views, self.metric.bounds
        value_range = highest - lowest
        positives, negatives = (float(side) / self.sampling.unit_weight for side in (curve.positives, curve.negatives))
        auc = min(max((value - lowest) / value_range, 0.0), 1.0)
        (down, up), least_error = compute_newcombe_terms(auc, positives, negatives, self.sampling.level)
        return PseudoRowShifts(down * value_range, up * value_range), least_error * value_range

    def _ends(self, influence: Floats | None, draws: SliceDraws) -> list[float]:
        """For a formula of one statistic, which carries that statistic's interval over."""
        [(statistic, found)] = self.statistics
        views = statistic.make_interval_views(found, draws)
        if influence is not None and draws.units >= MIN_UNITS:
            shares, unit_share = found.bucket_weights / found.weight, self.sampling.unit_weight / found.weight
            below, above = compute_mean_margin(
                influence, shares, unit_share, draws.sum_buckets, draws.units, draws.level
            )
            views = [self.views[0] - below, self.views[0] + above]
        ends = [self._formula(0, view) for view in views]
        # Past the formula's domain, such as a negative mean of squares, lies the end of the metric's range.
        if sum(map(math.isnan, ends)) == 1:
            other = float(np.nanmax(ends))
            ends = [other, self.metric.bounds[other < self._formula(0, self.views[0])]]
        return ends if all(map(math.isfinite, ends)) else []

    def _long_tails(self, influences: Sequence[Floats | None]) -> frozenset[IntervalEnd]:
        ends: set[IntervalEnd] = set()
        for place, (influence, (statistic, _)) in enumerate(zip(influences, self.statistics, strict=True)):
            if influence is None or not statistic.has_long_tails:
                continue
            for sign in find_long_tail_signs(influence, self.sampling.rows):
                further = self.views[place] + sign * np.abs(influence).max()
                ends.add("high" if self._formula(place, further) > self._formula(place, self.views[place]) else "low")
        return frozenset(ends)
