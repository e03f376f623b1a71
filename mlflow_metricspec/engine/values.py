"""Applies each metric's formula to one slice: once for the estimate, and once for all its resamples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from ..metric import Metric
from ..rows import Floats
from ..statistics import Counts, Curve, Found, Undefined
from .blame import blamed
from .extent import SliceDraws
from .plan import Need, Term


@dataclass(frozen=True)
class Estimate:
    value: float = np.nan
    reason: str | None = None
    resamples: Floats | None = None
    """The first is the data's own value, as the resamples' coarser cells give it."""
    no_interval: str | None = None
    doubts: Sequence[float] = ()
    """Values that the interval must hold, whatever the resamples say."""
    error_bound: float | None = None
    view: Counts | Curve | None = None
    """The totals of the class in focus, to weigh it in an average; and the same for the resamples."""
    resampled_view: Counts | Curve | None = None
    notes: Sequence[str] = ()
    skew: float = 0.0


@dataclass
class Evidence:
    """The views of one slice. Terms with one focus share them."""

    needs: Sequence[Need]
    found: Sequence[Found]
    draws: SliceDraws | None
    doubt_weight: float
    _views: dict[tuple[str, int], Any] = field(default_factory=dict)

    def view(self, index: int, kind: str = "estimate", *arguments: object) -> Any:
        if (kind, index) not in self._views:
            self._views[kind, index] = getattr(self.needs[index].statistic, kind)(self.found[index], *arguments)
        return self._views[kind, index]

    def estimate(self, term: Term) -> Estimate:
        with blamed(term.owner):
            try:
                views = [self.view(index) for index in term.needs]
                value = float(term.metric.formula(*views))
            except Undefined as undefined:
                return Estimate(reason=str(undefined))
            estimate = Estimate(value, view=_totals(views))
            if not np.isfinite(value):
                fallback = "the formula gives no finite number for these rows"
                estimate = replace(estimate, value=np.nan, reason=term.metric.undefined or fallback)
            elif any(extremes := [self.view(index, "extremes") for index in term.needs]):
                corners = product(*(some or [view] for some, view in zip(extremes, views, strict=True)))
                bound = np.nanmax([abs(float(term.metric.formula(*corner)) - value) for corner in corners])
                estimate = replace(estimate, error_bound=float(bound))
            if self.draws is None or (estimate.reason and estimate.view is None):
                return estimate
            return self._resampled(term, views, estimate, self.draws)

    def _resampled(self, term: Term, views: list[Any], estimate: Estimate, draws: SliceDraws) -> Estimate:
        try:
            resampled = [self.view(index, "resample", draws) for index in term.needs]
        except Undefined as undefined:
            return replace(estimate, no_interval=str(undefined))
        resamples = np.array(term.metric.formula(*resampled), np.float64)
        if resamples.shape != (len(draws.counts),):
            raise ValueError("its formula must give one value for each resample: reduce over the last axis only")
        resamples[np.isinf(resamples)] = np.nan
        doubts = self._doubts(term.metric, term.needs, views) if _piles_up(resamples) else []
        skew = 0.0 if doubts else max(self.view(index, "skew", draws) for index in term.needs)
        return replace(estimate, resamples=resamples, doubts=doubts, resampled_view=_totals(resampled), skew=skew)

    def _doubts(self, metric: Metric, needs: Sequence[int], views: list[Any]) -> list[float]:
        values = [
            float(metric.formula(*views[:at], doubt, *views[at + 1 :]))
            for at, index in enumerate(needs)
            for doubt in self.view(index, "doubts", self.doubt_weight)
        ]
        return [value for value in values if np.isfinite(value)]


def _piles_up(resamples: Floats) -> bool:
    """Whether resamples crowd at one end, as they do when a kind of row is absent or nearly so."""
    defined = resamples[~np.isnan(resamples)]
    ends = (defined.min(), defined.max()) if len(defined) else ()
    return any(np.count_nonzero(np.abs(defined - end) <= 1e-12 * abs(end)) > 2 + len(defined) / 200 for end in ends)


def _totals(views: Sequence[Any]) -> Counts | Curve | None:
    view = next((view for view in views if isinstance(view, Counts | Curve)), None)
    if isinstance(view, Curve):  # without its steps, which are large
        empty = np.zeros(0)
        return Curve(empty, empty, empty, empty, view.positives.copy(), view.negatives.copy())
    return view


def averaged(
    metric: Metric, average: str, parts: Sequence[Estimate], classes: Sequence[str], pairwise: bool
) -> Estimate:
    """The macro or weighted average of one estimate for each class, or for each pair of classes."""
    if failed := next((part for part in parts if part.view is None), None):
        return failed
    if not parts:
        return Estimate(reason=metric.undefined)
    counted = isinstance(parts[0].view, Counts)
    # A class that is present but has no value takes the worst one, so that ignoring a class never pays.
    worst = metric.bounds[metric.better == "lower"] if counted and metric.better != "zero" else np.nan

    def combine(values: Floats, views: Sequence[Any]) -> tuple[Floats, Floats, Floats]:
        weights = np.array([_weight(view, average, pairwise) for view in views], np.float64)
        weights /= weights.sum(axis=0)
        filled = np.where(weights > 0, np.where(np.isnan(values), worst, values), 0.0)
        return (weights * filled).sum(axis=0), weights, filled

    values = np.array([part.value for part in parts])
    value, weights, filled = combine(values, [part.view for part in parts])
    gaps = [index for index in np.flatnonzero(np.isnan(values)).tolist() if weights[index] > 0 or not counted]
    if not np.isfinite(value):
        return Estimate(reason=parts[gaps[0] if gaps else 0].reason)
    fate = f"counts as {worst:g} in" if counted else "is left out of"
    notes = [f"class {classes[index]!r} {fate} the average" for index in gaps if not pairwise]
    bounds = [
        weight * part.error_bound for weight, part in zip(weights, parts, strict=True) if part.error_bound is not None
    ]
    estimate = Estimate(float(value), error_bound=float(sum(bounds)) if bounds else None, notes=notes)
    if any(part.resamples is None for part in parts):
        return replace(estimate, no_interval=parts[0].no_interval)
    resamples = combine(np.array([part.resamples for part in parts]), [part.resampled_view for part in parts])[0]
    doubts = [
        float(value + weight * (doubt - own))
        for weight, own, part in zip(weights, filled, parts, strict=True)
        for doubt in part.doubts
    ]
    return replace(estimate, resamples=np.where(np.isinf(resamples), np.nan, resamples), doubts=doubts)


def _weight(view: Counts | Curve, average: str, pairwise: bool) -> Any:
    if pairwise:
        present, support = (view.positives > 0) & (view.negatives > 0), view.positives + view.negatives
    else:
        present, support = view.positives + (view.fp if isinstance(view, Counts) else 0) > 0, view.positives
    return present * support if average == "weighted" else present
