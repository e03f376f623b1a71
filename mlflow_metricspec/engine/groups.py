"""The values of one slice, as a result holds them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..core import intervals
from ..core.errors import DataError
from ..core.metric import Metric, MetricEntry
from ..core.packing import pack
from ..core.result import SliceInfo, Value
from ..core.rows import Floats
from ..core.statistic import ClassContrast, ScanResult
from ..plugins.errors import Blame
from ..spec.model import Spec, cluster_in
from ..tasks.expansion import Estimate, Expansion, SliceAccess
from .plan import FormulaCall, Plan
from .profile import stored
from .resampling import Extent, SliceDraws
from .scan import ALL_ROWS, Group, GroupKey, State
from .slicing import Slicer, plainest
from .values import SliceViews

_LIGHTEST = 1e-100  # products of two weights must not underflow


@dataclass(frozen=True)
class NamedGroup:
    key: GroupKey
    slice: dict[str, str | None]
    group: Group
    min_rows: int

    @property
    def extent(self) -> Extent:
        extent = self.group.summaries[0]
        assert isinstance(extent, Extent)
        if extent.weight < _LIGHTEST:
            place = ", ".join(f"{column} = {text}" for column, text in self.slice.items())
            raise DataError(
                f"The weights{place and f' where {place}'} add up to {extent.weight:.3g}, which is too small to "
                "compute with. Multiply every weight by one constant."
            )
        return extent


@dataclass
class Measured:
    named: NamedGroup
    units: int
    repeats: int = 1
    """How many times the group holds each row."""
    values: list[Value] = field(default_factory=list)
    deviations: list[str | None] = field(default_factory=list)
    by_fold: list[list[float | None]] = field(default_factory=list)
    biases: list[float] = field(default_factory=list)
    gaps: dict[str, Sequence[str]] = field(default_factory=dict)
    """By metric: what became of classes without a value in its average."""
    skews: dict[str, float] = field(default_factory=dict)

    @cached_property
    def info(self) -> SliceInfo:
        group = self.named.group
        return SliceInfo(
            slice_name=self.named.key.slice_name,
            slice=self.named.slice,
            rows=group.rows,
            units=self.units,
            undersized=group.rows // self.repeats < self.named.min_rows,
            digest=stored(group.digest),
        )

    def add(self, metric: str, numbers: dict[str, Any], gaps: Sequence[str]) -> None:
        info = self.info
        if info.undersized:
            rows = f"{info.rows // self.repeats:,} of the {self.named.min_rows:,} needed"
            numbers = numbers | {"note": f"too few rows to judge ({rows})"}
        where: dict[str, Any] = {"slice_name": info.slice_name, "slice": info.slice, "rows": info.rows}
        self.values.append(Value(metric=metric, **where, **numbers))
        self.gaps[metric] = gaps


def ordered_groups(spec: Spec, slicers: Sequence[Slicer], state: State) -> list[NamedGroup]:
    """All rows, and then each slice, with their folds together."""
    groups = [NamedGroup(ALL_ROWS, {}, state.groups[ALL_ROWS], 0)]
    for slicer in slicers:
        stated = spec.slices[slicer.name]
        present = [key.values for key in state.groups if key.slice_name == slicer.name and not key.fold]
        keys = [GroupKey(slicer.name, texts) for texts in slicer.in_order(present)]
        for key, texts in zip(keys, plainest([state.groups[key].texts for key in keys]), strict=True):
            groups.append(
                NamedGroup(key, dict(zip(stated.columns, texts, strict=True)), state.groups[key], stated.min_rows)
            )
    return groups


def measure_group(
    spec: Spec, plan: Plan, classes: Sequence[str], named: NamedGroup, found: Sequence[ScanResult]
) -> Measured:
    extent = named.extent
    draws, boundary_weight, units = None, 0.0, 0
    if (stated := spec.intervals) is not None:
        clustered = cluster_in(spec) is not None
        draws = SliceDraws.of(stated.seed, stated.resamples, extent, stated.level)
        units = extent.units(clustered)
        # Adding z² rows to the absent outcome gives Wilson's bound for a proportion of 0 or 1.
        boundary_weight = intervals.normal_bound(stated.level) ** 2 * extent.unit_weight(clustered)
    measured = Measured(named, units)
    with np.errstate(all="ignore"):
        for key, estimate in estimates(plan, classes, found, draws, boundary_weight).items():
            numbers, deviations = _numbers(spec, spec.metrics[key], estimate, units)
            measured.add(key, numbers, estimate.notes)
            measured.deviations.append(None if deviations is None else pack(deviations))
            if deviations is not None:
                measured.skews[key] = estimate.skew
    return measured


def estimates(
    plan: Plan,
    classes: Sequence[str],
    found: Sequence[ScanResult],
    draws: SliceDraws | None = None,
    boundary_weight: float = 0.0,
) -> dict[str, Estimate]:
    """Of each metric, in the spec's order."""
    parts: dict[tuple[str, ClassContrast], Estimate] = {}
    first: dict[str, FormulaCall] = {}
    views_of = partial(SliceViews, plan.needs, found, draws, boundary_weight)
    for contrast, calls in plan.calls.items():
        parts |= zip(((call.key, contrast) for call in calls), views_of().estimates(calls), strict=True)
        first = {call.key: call for call in calls} | first

    def combined(key: str, expansion: Expansion) -> Estimate:
        own = [parts[key, contrast] for contrast in expansion.contrasts]
        views, level = views_of(), draws.level if draws else None
        within = SliceAccess(
            classes, boundary_weight, level, lambda: views.of(first[key]), lambda *one: views.of_class(first[key], *one)
        )
        with first[key].blame if own else Blame():
            return expansion.combine(own, within)

    return {
        key: Estimate(reason=one) if isinstance(one, str) else combined(key, one)
        for key, one in plan.expansions.items()
    }


def within_bounds(metric: Metric, value: float) -> float:
    """Rounding can carry a perfect score just past its bound."""
    lowest, highest = metric.bounds
    return min(max(value + 0.0, lowest), highest) if lowest - 1e-12 < value < highest + 1e-12 else value + 0.0


def _numbers(spec: Spec, entry: MetricEntry, estimate: Estimate, units: int) -> tuple[dict[str, Any], Floats | None]:
    if estimate.reason is not None:
        return {"value": None, "reason": estimate.reason}, None
    lowest, highest = sorted(estimate.limits) or entry.metric.bounds
    value = within_bounds(entry.metric, estimate.value)
    numbers: dict[str, Any] = {"value": value, "error_bound": estimate.error_bound}
    if spec.intervals is None:
        return numbers, None
    if estimate.resamples is None:
        return numbers | {"note": f"no interval: {estimate.no_interval}"}, None
    deviations = estimate.resamples[1:] - estimate.resamples[0]
    deviations[np.abs(deviations) <= 1e-13 * abs(value)] = 0
    reach = intervals.reach(deviations, spec.intervals.level, units)
    if reach is None or not np.isfinite(value + sum(reach)):
        return numbers | {"note": "no interval: too few rows or clusters bear on this value"}, None
    binned = estimate.error_bound or 0.0
    low = max(min(value - reach[0], *estimate.boundary_values, value) - binned, lowest)
    high = min(max(value + reach[1], *estimate.boundary_values, value) + binned, highest)
    return numbers | {"low": min(low, value), "high": max(high, value)}, deviations
