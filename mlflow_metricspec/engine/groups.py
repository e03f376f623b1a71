"""The values of one slice, as a result holds them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..core.errors import DataError
from ..core.metric import Metric
from ..core.statistic import ClassContrast, ScanResult
from ..inference.estimate import WORSE_SIGN, Estimate
from ..inference.single_value import add_bootstrap_interval
from ..plugins.registry import PluginErrorContext
from ..result.records import SliceInfo, Value
from ..spec.model import Spec, get_cluster_column
from ..tasks.expansion import Expansion, FormulaValue, SliceContext
from .dates import DateJackknife
from .evidence import Sampling
from .plan import FormulaCall, Plan
from .profile import stored
from .resampling import SampleSize, SliceDraws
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
    def sample_size(self) -> SampleSize:
        sample_size = self.group.summaries[0]
        assert isinstance(sample_size, SampleSize)
        if sample_size.weight < _LIGHTEST:
            place = ", ".join(f"{column} = {text}" for column, text in self.slice.items())
            raise DataError(
                f"The weights{place and f' where {place}'} add up to {sample_size.weight:.3g}, which is too small to "
                "compute with. Multiply every weight by one constant."
            )
        return sample_size


@dataclass
class Measured:
    named: NamedGroup
    units: int
    repeats: int = 1
    """How many times the group holds each row."""
    values: list[Value] = field(default_factory=list)
    estimates: list[Estimate | None] = field(default_factory=list)
    """For each of the `values`; None where it is undefined."""
    by_fold: list[list[float | None]] = field(default_factory=list)
    gaps: dict[str, Sequence[str]] = field(default_factory=dict)
    """By metric: what became of classes without a value in its average."""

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

    def add(self, metric: str, estimate: Estimate, gaps: Sequence[str], note: str | None, is_binned: bool) -> None:
        numbers = {"value": estimate.point, "low": estimate.low, "high": estimate.high, "note": note}
        self._add(metric, numbers | {"error_bound": estimate.error_bound if is_binned else None}, estimate, gaps)

    def add_undefined(self, metric: str, reason: str, gaps: Sequence[str]) -> None:
        self._add(metric, {"value": None, "reason": reason}, None, gaps)

    def _add(self, metric: str, fields: dict[str, Any], estimate: Estimate | None, gaps: Sequence[str]) -> None:
        info = self.info
        if info.undersized:
            rows = f"{info.rows // self.repeats:,} of the {self.named.min_rows:,} needed"
            fields = fields | {"note": f"too few rows to judge ({rows})"}
        self.values.append(Value(metric=metric, slice_name=info.slice_name, slice=info.slice, rows=info.rows, **fields))
        self.estimates.append(estimate)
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
    spec: Spec,
    plan: Plan,
    classes: Sequence[str],
    named: NamedGroup,
    found: Sequence[ScanResult],
    by_date: tuple[Group, Sequence[ScanResult]] | None = None,
) -> Measured:
    """Return the values of one slice, with their intervals if the spec has any.

    `by_date` is the same slice of a forecast, with dates as its buckets.
    """
    sample_size, stated = named.sample_size, spec.intervals
    draws = sampling = None
    if stated is not None:
        draws = SliceDraws.of(
            stated.seed, stated.resamples, sample_size, stated.level, get_cluster_column(spec) is not None
        )
        sampling = Sampling(stated.level, sample_size.unit_weight(draws.is_clustered), named.group.rows)
    measured, dates, date_effects = Measured(named, draws.units if draws else 0), 0, {}
    with np.errstate(all="ignore"):
        if by_date:
            jackknife = DateJackknife(replace(named, group=by_date[0]).sample_size)
            dates = len(jackknife.cells)
            date_effects = jackknife.measure(partial(evaluate_metrics, plan, classes, by_date[1]))
        for key, value in evaluate_metrics(plan, classes, found, draws, sampling).items():
            metric = spec.metrics[key].metric
            if value.reason:
                measured.add_undefined(key, value.reason, value.notes)
                continue
            estimate = Estimate(within_bounds(metric, value.value), error_bound=value.error_bound or 0.0)
            if stated and value.resamples is not None:
                deviations = value.resamples[1:] - value.resamples[0]
                deviations[np.abs(deviations) <= 1e-13 * abs(estimate.point)] = 0
                estimate = replace(
                    estimate,
                    level=stated.level,
                    seed=stated.seed,
                    units=measured.units,
                    deviations=deviations,
                    dates=dates,
                    date_effects=date_effects.get(key),
                    worse_sign=WORSE_SIGN[metric.better],
                )
                estimate = add_bootstrap_interval(estimate, value.evidence, metric.bounds)
            cause = value.no_interval or "too few rows or clusters bear on this value"
            note = f"no interval: {cause}" if stated and estimate.low is None else None
            measured.add(key, estimate, value.notes, note, is_binned=value.error_bound is not None)
    return measured


def evaluate_metrics(
    plan: Plan,
    classes: Sequence[str],
    found: Sequence[ScanResult],
    draws: SliceDraws | None = None,
    sampling: Sampling | None = None,
) -> dict[str, FormulaValue]:
    """Return the value of each metric, in the spec's order. `draws` and `sampling` are as in `SliceViews`."""
    parts: dict[tuple[str, ClassContrast], FormulaValue] = {}
    first: dict[str, FormulaCall] = {}
    views_of = partial(SliceViews, plan.needs, found, draws, sampling)
    for contrast, calls in plan.calls.items():
        parts |= zip(((call.key, contrast) for call in calls), views_of().evaluate(calls), strict=True)
        first = {call.key: call for call in calls} | first

    def combine(key: str, expansion: Expansion) -> FormulaValue:
        own = [parts[key, contrast] for contrast in expansion.contrasts]
        within = SliceContext(classes, sampling.pseudo_weight if sampling else 0.0, lambda: views_of().of(first[key]))
        with first[key].error_context if own else PluginErrorContext():
            return expansion.combine(own, within)

    return {
        key: FormulaValue(reason=expansion) if isinstance(expansion, str) else combine(key, expansion)
        for key, expansion in plan.expansions.items()
    }


def within_bounds(metric: Metric, value: float) -> float:
    """Rounding can carry a perfect score just past its bound."""
    lowest, highest = metric.bounds
    return min(max(value + 0.0, lowest), highest) if lowest - 1e-12 < value < highest + 1e-12 else value + 0.0
