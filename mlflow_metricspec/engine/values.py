"""Applies each metric's formula to one slice: once for the estimate, and once for all its resamples."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from ..core.intervals import spread
from ..core.metric import Metric
from ..core.rows import Floats
from ..core.statistic import ScanResult, Statistic, Undefined
from ..tasks.expansion import Estimate
from .plan import FormulaCall, Need
from .resampling import SliceDraws

_LONG_TAIL = 0.1  # the skewness from which a mean's interval is studentized


@dataclass
class SliceViews:
    """The views of one slice. The calls for one class share them."""

    needs: Sequence[Need]
    found: Sequence[ScanResult]
    draws: SliceDraws | None
    boundary_weight: float
    """Of the rows that `Statistic.boundary_views` adds. 0 where no interval needs them."""
    _estimates: dict[int, Any] = field(default_factory=dict)
    _resamples: dict[int, Any] = field(default_factory=dict)

    def estimate(self, call: FormulaCall) -> Estimate:
        with call.blame:
            try:
                views = [self._view(index) for index in call.needs]
                value = float(call.metric.formula(*views))
            except Undefined as undefined:
                return Estimate(reason=str(undefined))
            weighing = None if call.weigh_by is None else self._view(call.weigh_by)
            if np.isfinite(value):
                estimate = Estimate(value, weighing=weighing, error_bound=self._error_bound(call, views, value))
            else:
                reason = call.metric.undefined or "the formula gives no finite number for these rows"
                estimate = Estimate(reason=reason, weighing=weighing)
            if self.draws is None and self.boundary_weight and not estimate.reason:
                with suppress(Undefined):
                    return replace(estimate, boundary_values=self._boundary_values(call, views))
            # A class without a value still takes part in the resamples of an average.
            if self.draws is None or (estimate.reason and weighing is None):
                return estimate
            try:
                return self._resampled(call, views, estimate, self.draws)
            except Undefined as undefined:
                return replace(estimate, no_interval=str(undefined))

    def _view(self, index: int) -> Any:
        if index not in self._estimates:
            self._estimates[index] = self.needs[index].statistic.estimate(self.found[index])
        return self._estimates[index]

    def _resampled_view(self, index: int, draws: SliceDraws) -> Any:
        if index not in self._resamples:
            self._resamples[index] = self.needs[index].statistic.resample(self.found[index], draws)
        return self._resamples[index]

    def _statistics(self, call: FormulaCall) -> list[tuple[Statistic, ScanResult]]:
        return [(self.needs[index].statistic, self.found[index]) for index in call.needs]

    def _error_bound(self, call: FormulaCall, views: list[Any], value: float) -> float | None:
        """How far the exact value can be, if any view comes from binned values."""
        if not any(extremes := [statistic.extremes(found) for statistic, found in self._statistics(call)]):
            return None
        corners = product(*(some or [view] for some, view in zip(extremes, views, strict=True)))
        return float(np.nanmax([abs(float(call.metric.formula(*corner)) - value) for corner in corners]))

    def _resampled(self, call: FormulaCall, views: list[Any], estimate: Estimate, draws: SliceDraws) -> Estimate:
        resampled = [self._resampled_view(index, draws) for index in call.needs]
        resamples = np.array(call.metric.formula(*resampled), np.float64)
        if resamples.shape != (len(draws.counts),):
            raise ValueError("its formula must give one value for each resample: reduce over the last axis only")
        resamples[np.isinf(resamples)] = np.nan
        piled = _piles_up(resamples)
        always = any(statistic.always_needs_boundaries for statistic, _ in self._statistics(call))
        is_bounded = always or piled or _few_rows_earn(call.metric, resamples)
        boundary = self._boundary_values(call, views) if is_bounded else []
        skew = (
            0.0
            if piled and boundary
            else max(statistic.skew(found, draws) for statistic, found in self._statistics(call))
        )
        if skew > _LONG_TAIL and not piled and len(call.needs) == 1:
            [(statistic, found)] = self._statistics(call)
            ends = (float(call.metric.formula(view)) for view in statistic.studentized_views(found, draws))
            boundary += filter(np.isfinite, ends)
        weighing = None if call.weigh_by is None else self._resampled_view(call.weigh_by, draws)
        estimate = replace(estimate, resamples=resamples, boundary_values=boundary, resampled_weighing=weighing)
        return replace(estimate, skew=skew, limits=self._limits(call))

    def _limits(self, call: FormulaCall) -> list[float]:
        (statistic, found), *others = self._statistics(call)
        return [] if others else [float(call.metric.formula(view)) for view in statistic.limits(found)]

    def _boundary_values(self, call: FormulaCall, views: list[Any]) -> list[float]:
        values = [
            float(call.metric.formula(*views[:at], view, *views[at + 1 :]))
            for at, (statistic, found) in enumerate(self._statistics(call))
            for view in statistic.boundary_views(found, self.boundary_weight)
        ]
        return [value for value in values if np.isfinite(value)]


def _piles_up(resamples: Floats) -> bool:
    """Whether many resamples equal the lowest or the highest, as they do when an outcome is rare or absent."""
    defined = resamples[~np.isnan(resamples)]
    ends = (defined.min(), defined.max()) if len(defined) else ()
    return any(np.count_nonzero(np.abs(defined - end) <= 1e-12 * abs(end)) > 2 + len(defined) / 200 for end in ends)


def _few_rows_earn(metric: Metric, resamples: Floats) -> bool:
    """Whether some twenty rows or fewer lift a score off its lowest, as a lucky run at the top lifts a recall."""
    return bool(metric.better == "higher" and resamples[0] - metric.bounds[0] < 4.5 * spread(resamples))
