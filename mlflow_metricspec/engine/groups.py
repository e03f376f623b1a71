"""The values of one slice, as a result holds them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import intervals
from ..result import Resamples, SliceInfo, Value
from ..rows import Floats
from ..spec.model import MetricEntry, Spec
from ..statistics import Found
from . import hashing
from .extent import Extent, SliceDraws
from .plan import Plan
from .scan import ALL_ROWS, Group, GroupKey, State
from .slicing import Slicer, plainest
from .survey import stored
from .values import Estimate, Evidence, averaged


@dataclass(frozen=True)
class NamedGroup:
    key: GroupKey
    slice: dict[str, str | None]
    group: Group
    min_rows: int


@dataclass
class Measured:
    info: SliceInfo
    extent: Extent
    values: list[Value] = field(default_factory=list)
    deviations: list[str | None] = field(default_factory=list)
    gaps: dict[str, Sequence[str]] = field(default_factory=dict)
    """By metric: what became of classes without a value in its average."""
    skews: dict[str, float] = field(default_factory=dict)


def ordered_groups(spec: Spec, slicers: Sequence[Slicer], state: State) -> list[NamedGroup]:
    groups = [NamedGroup(ALL_ROWS, {}, state.groups[ALL_ROWS], 0)]
    for slicer in slicers:
        stated = spec.slices[slicer.name]
        keys = [
            (slicer.name, texts) for texts in slicer.in_order([t for name, t in state.groups if name == slicer.name])
        ]
        for key, texts in zip(keys, plainest([state.groups[key].texts for key in keys]), strict=True):
            groups.append(
                NamedGroup(key, dict(zip(stated.columns, texts, strict=True)), state.groups[key], stated.min_rows)
            )
    return groups


def measure_group(
    spec: Spec, plan: Plan, classes: Sequence[str], named: NamedGroup, found: Sequence[Found]
) -> Measured:
    extent, rows = named.group.summaries[0], named.group.rows
    assert isinstance(extent, Extent)
    draws, doubt_weight, units = None, 0.0, 0
    if (stated := spec.intervals) is not None:
        clustered = stated.cluster is not None
        draws, units = (
            SliceDraws(hashing.draw_counts(stated.seed, stated.resamples), extent),
            extent.units(clustered),
        )
        # z² more rows of the missing kind turn a proportion of 0 or 1 into Wilson's bound.
        doubt_weight = intervals.normal_bound(stated.level) ** 2 * extent.unit_weight(clustered)
    where: dict[str, Any] = {"slice_name": named.key[0], "slice": named.slice, "rows": rows}
    info = SliceInfo(**where, units=units, undersized=rows < named.min_rows, digest=stored(named.group.digest))
    measured = Measured(info, extent)
    parts: dict[str, list[Estimate]] = {key: [] for key in spec.metrics}
    with np.errstate(all="ignore"):
        for terms in plan.terms.values():
            evidence = Evidence(plan.needs, found, draws, doubt_weight)
            for term in terms:
                parts[term.key].append(evidence.estimate(term))
        for key, entry in spec.metrics.items():
            estimate = _combined(entry, parts[key], classes)
            numbers, deviations = _numbers(spec, entry, estimate, units)
            if info.undersized:
                numbers["note"] = f"too few rows to judge ({rows:,} of the {named.min_rows:,} needed)"
            measured.values.append(Value(metric=key, **where, **numbers))
            measured.deviations.append(None if deviations is None else Resamples.pack(deviations))
            measured.gaps[key] = estimate.notes
            if deviations is not None:
                measured.skews[key] = estimate.skew
    return measured


def _combined(entry: MetricEntry, parts: Sequence[Estimate], classes: Sequence[str]) -> Estimate:
    if entry.average in (None, "micro"):
        return parts[0]
    pairwise = any(statistic.pairwise for statistic in entry.metric.statistics())
    return averaged(entry.metric, entry.average, parts, classes, pairwise)


def _numbers(spec: Spec, entry: MetricEntry, estimate: Estimate, units: int) -> tuple[dict[str, Any], Floats | None]:
    if estimate.reason is not None:
        return {"value": None, "reason": estimate.reason}, None
    lowest, highest = entry.metric.bounds
    value = estimate.value + 0.0
    if lowest - 1e-12 < value < highest + 1e-12:  # rounding can carry a perfect score just past its bound
        value = min(max(value, lowest), highest)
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
    low = max(min(value - reach[0], *estimate.doubts, value) - binned, lowest)
    high = min(max(value + reach[1], *estimate.doubts, value) + binned, highest)
    return numbers | {"low": min(low, value), "high": max(high, value)}, deviations
