"""Applies each metric's formula to one slice: once for the estimate, and once for all its resamples."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from ..core.rows import Floats
from ..core.statistic import ScanResult, Statistic, Undefined
from ..tasks.expansion import NOT_FINITE_REASON, WRONG_SHAPE_MESSAGE, FormulaValue
from .evidence import EvidenceFinder, Sampling
from .plan import FormulaCall, Need
from .resampling import SliceDraws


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
    sampling: Sampling | None
    """None where no interval is made of these values."""
    _estimates: dict[int, Any] = field(default_factory=dict)

    def evaluate(self, calls: Sequence[FormulaCall]) -> list[FormulaValue]:
        """Return the value of each call, with its resamples if there are `draws`, and its evidence if it is needed."""
        values = [self._point(call) for call in calls]
        if self.draws is not None:
            # A class without a value still takes part in the resamples of an average.
            wanted = [at for at, value in enumerate(values) if not value.reason or value.weighing is not None]
            for at, drawn in zip(wanted, self._drawn([calls[at] for at in wanted], self.draws), strict=True):
                values[at] = self._resampled(values[at], drawn)
        if self.sampling is None:
            return values
        return [self._with_evidence(call, value, self.sampling) for call, value in zip(calls, values, strict=True)]

    def of(self, call: FormulaCall) -> list[Any]:
        return [self._view(index) for index in call.needs]

    def _point(self, call: FormulaCall) -> FormulaValue:
        with call.error_context:
            try:
                views = self.of(call)
                value = float(call.metric.formula(*views))
            except Undefined as undefined:
                return FormulaValue(reason=str(undefined))
            weighing = None if call.weigh_by is None else self._view(call.weigh_by)
            if not np.isfinite(value):
                return FormulaValue(reason=call.metric.undefined or NOT_FINITE_REASON, weighing=weighing)
            return FormulaValue(value, weighing=weighing, error_bound=self._error_bound(call, views, value))

    def _drawn(self, calls: Sequence[FormulaCall], draws: SliceDraws) -> list[_Drawn]:
        drawn = [_Drawn() for _ in calls]
        widths = (statistic.get_view_width(found) for call in calls for statistic, found in self._statistics(call))
        for block in draws.blocks(max(widths, default=1)):
            view = cache(lambda index: self.needs[index].statistic.resample(self.found[index], block))  # noqa: B023
            for call, own in zip(calls, drawn, strict=True):
                with call.error_context:
                    try:
                        own.pieces.append(np.array(call.metric.formula(*map(view, call.needs)), np.float64))
                        if own.pieces[-1].shape != (len(block.counts),):
                            raise ValueError(WRONG_SHAPE_MESSAGE)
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
        if not any(extremes := [statistic.make_binning_extremes(found) for statistic, found in self._statistics(call)]):
            return None
        corners = product(*(some or [view] for some, view in zip(extremes, views, strict=True)))
        return float(np.nanmax([abs(float(call.metric.formula(*corner)) - value) for corner in corners]))

    def _resampled(self, value: FormulaValue, drawn: _Drawn) -> FormulaValue:
        if drawn.undefined:
            return replace(value, no_interval=str(drawn.undefined))
        resamples = np.concatenate(drawn.pieces)
        resamples[np.isinf(resamples)] = np.nan
        return replace(value, resamples=resamples, resampled_weighing=drawn.weighing)

    def _with_evidence(self, call: FormulaCall, value: FormulaValue, sampling: Sampling) -> FormulaValue:
        if value.reason or value.no_interval:
            return value
        finder = EvidenceFinder(call.metric, self._statistics(call), self.of(call), sampling)
        with call.error_context:
            try:
                on_cells = value.value if value.resamples is None else float(value.resamples[0])
                return replace(value, evidence=finder.find(on_cells, self.draws))
            except Undefined as undefined:
                return replace(value, resamples=None, no_interval=str(undefined))
