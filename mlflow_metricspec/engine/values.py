"""Applies each metric's formula to one slice: once for the estimate, and once for all its resamples."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from ..core.intervals import spread
from ..core.metric import Metric, rounding_near
from ..core.rows import Floats
from ..core.statistic import ClassContrast, ScanResult, Statistic, Undefined
from ..tasks.expansion import NOT_FINITE, ONE_FOR_EACH, Estimate
from .plan import FormulaCall, Need
from .resampling import SliceDraws

_LONG_TAIL = 0.1  # the skewness from which a mean's interval is studentized


@dataclass
class _Drawn:
    """A formula's values in each block of resamples."""

    pieces: list[Floats] = field(default_factory=list)
    weighing: Any = None
    undefined: Undefined | None = None


@dataclass
class SliceViews:
    """The views of one slice. The calls for one class share them."""

    needs: Sequence[Need]
    found: Sequence[ScanResult]
    draws: SliceDraws | None
    boundary_weight: float
    """Of the rows that `Statistic.boundary_views` adds. 0 where no interval needs them."""
    _estimates: dict[int, Any] = field(default_factory=dict)

    def estimates(self, calls: Sequence[FormulaCall]) -> list[Estimate]:
        points = [self._point(call) for call in calls]
        if (draws := self.draws) is None:
            return points
        # A class without a value still takes part in the resamples of an average.
        wanted = [at for at, point in enumerate(points) if not point.reason or point.weighing is not None]
        for at, drawn in zip(wanted, self._drawn([calls[at] for at in wanted], draws), strict=True):
            with calls[at].blame:
                try:
                    points[at] = self._resampled(calls[at], points[at], drawn, draws)
                except Undefined as undefined:
                    points[at] = replace(points[at], no_interval=str(undefined))
        return points

    def of(self, call: FormulaCall) -> list[Any]:
        return [self._view(index) for index in call.needs]

    def of_class(self, call: FormulaCall, metric: Metric, contrast: ClassContrast) -> Estimate:
        """Of a metric whose statistics have the same tallies as the call's."""
        statistics = metric.statistics()
        found = [
            replace(seen, contrast=contrast) if one.per_class else seen
            for one, (_, seen) in zip(statistics, self._statistics(call), strict=True)
        ]
        needs = [Need(one, contrast, None) for one in statistics]
        weigh_by = next(at for at, one in enumerate(statistics) if one.per_class)
        alone = replace(call, metric=metric, needs=range(len(needs)), weigh_by=weigh_by)
        return SliceViews(needs, found, self.draws, self.boundary_weight).estimates([alone])[0]

    def _point(self, call: FormulaCall) -> Estimate:
        with call.blame:
            try:
                views = self.of(call)
                value = float(call.metric.formula(*views))
            except Undefined as undefined:
                return Estimate(reason=str(undefined))
            weighing = None if call.weigh_by is None else self._view(call.weigh_by)
            if not np.isfinite(value):
                return Estimate(reason=call.metric.undefined or NOT_FINITE, weighing=weighing)
            estimate = Estimate(value, weighing=weighing, error_bound=self._error_bound(call, views, value))
            if self.draws is None and self.boundary_weight:
                with suppress(Undefined):
                    return replace(estimate, boundary_values=self._boundary_values(call, views))
            return estimate

    def _drawn(self, calls: Sequence[FormulaCall], draws: SliceDraws) -> list[_Drawn]:
        drawn = [_Drawn() for _ in calls]
        widths = (statistic.width(found) for call in calls for statistic, found in self._statistics(call))
        for block in draws.blocks(max(widths, default=1)):
            view = cache(lambda index: self.needs[index].statistic.resample(self.found[index], block))  # noqa: B023
            for call, own in zip(calls, drawn, strict=True):
                with call.blame:
                    try:
                        own.pieces.append(np.array(call.metric.formula(*map(view, call.needs)), np.float64))
                        if own.pieces[-1].shape != (len(block.counts),):
                            raise ValueError(ONE_FOR_EACH)
                        own.weighing = None if call.weigh_by is None else view(call.weigh_by)
                    except Undefined as undefined:
                        own.undefined = undefined
        return drawn

    def _view(self, index: int) -> Any:
        if index not in self._estimates:
            self._estimates[index] = self.needs[index].statistic.estimate(self.found[index])
        return self._estimates[index]

    def _statistics(self, call: FormulaCall) -> list[tuple[Statistic, ScanResult]]:
        return [(self.needs[index].statistic, self.found[index]) for index in call.needs]

    def _error_bound(self, call: FormulaCall, views: list[Any], value: float) -> float | None:
        """How far the exact value can be, if any view comes from binned values."""
        if not any(extremes := [statistic.extremes(found) for statistic, found in self._statistics(call)]):
            return None
        corners = product(*(some or [view] for some, view in zip(extremes, views, strict=True)))
        return float(np.nanmax([abs(float(call.metric.formula(*corner)) - value) for corner in corners]))

    def _resampled(self, call: FormulaCall, estimate: Estimate, drawn: _Drawn, draws: SliceDraws) -> Estimate:
        if drawn.undefined:
            raise drawn.undefined
        views, resamples = self.of(call), np.concatenate(drawn.pieces)
        resamples[np.isinf(resamples)] = np.nan
        piled = _piles_up(call.metric, resamples)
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
        estimate = replace(estimate, resamples=resamples, boundary_values=boundary, resampled_weighing=drawn.weighing)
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


def _piles_up(metric: Metric, resamples: Floats) -> bool:
    """Whether many resamples equal the lowest or the highest, as they do when an outcome is rare or absent."""
    defined = resamples[~np.isnan(resamples)]
    ends = (defined.min(), defined.max()) if len(defined) else ()
    return any(
        np.count_nonzero(np.abs(defined - end) <= rounding_near(metric, end)) > 2 + len(defined) / 200 for end in ends
    )


def _few_rows_earn(metric: Metric, resamples: Floats) -> bool:
    """Whether some twenty rows or fewer lift a score off its lowest, as a lucky run at the top lifts a recall."""
    return bool(metric.better == "higher" and resamples[0] - metric.bounds[0] < 4.5 * spread(resamples))
