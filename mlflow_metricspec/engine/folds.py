"""The values of a cross-validation: each metric in each fold, their mean, and its interval."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.errors import DataError, listing
from ..core.folds import corrected_reach
from ..core.intervals import normal_bound
from ..core.metric import rounding_near
from ..core.result import Fold
from ..core.statistic import ScanResult
from ..spec.model import Spec
from ..tasks.expansion import Estimate
from .groups import Measured, NamedGroup, estimates, within_bounds
from .plan import Plan
from .resampling import SliceDraws
from .scan import GroupKey, State
from .slicing import FoldSlicer, Texts


def folds_of(slicer: FoldSlicer, state: State) -> dict[Texts, Fold]:
    """Repeat by repeat."""
    keys = slicer.in_order([key.fold for key in state.groups if key.fold and not key.slice_name])
    folds = {
        key: Fold(fold=str(key[-1]), repeat=key[0] if key[1:] else None, rows=state.groups[GroupKey(fold=key)].rows)
        for key in keys
    }
    (fullest, most), *_, (sparsest, fewest) = Counter(fold.repeat for fold in folds.values()).most_common() * 2
    if most < 2:
        within = " in each repeat" if fullest else ""
        raise DataError(
            f"Column {slicer.columns[-1]!r} has a single fold{within}, and a cross-validation needs two or more. "
            "For one test set, leave `columns.fold` out."
        )
    if fewest < most:
        theirs = listing(fold.fold for fold in folds.values() if fold.repeat == sparsest)
        raise DataError(
            f"Each repeat must have equally many folds, but repeat {fullest} has {most:,} and repeat {sparsest} "
            f"has only {theirs}."
        )
    return folds


@dataclass(frozen=True)
class FoldAverager:
    spec: Spec
    plan: Plan
    classes: Sequence[str]
    folds: Mapping[Texts, Fold]
    state: State
    found: Mapping[GroupKey, Sequence[ScanResult]]

    @property
    def repeats(self) -> int:
        return len({fold.repeat for fold in self.folds.values()})

    def measure(self, named: NamedGroup) -> Measured:
        units = round(named.extent.weight / named.extent.unit_weight(False) / self.repeats)
        measured = Measured(named, units if self.spec.intervals else 0, self.repeats)
        with np.errstate(all="ignore"):
            present = [fold for fold in self.folds if named.key.in_fold(fold) in self.found]
            by_fold = {fold: self._estimates(named, fold) for fold in present}
            pooled = estimates(self.plan, self.classes, self.found[named.key])
            for key, entry in self.spec.metrics.items():
                parts = {fold: found[key] for fold, found in by_fold.items()}
                defined = {fold: one.value for fold, one in parts.items() if not one.reason}
                values = [within_bounds(entry.metric, defined[one]) if one in defined else None for one in self.folds]
                gaps = [f"{note} of {self.folds[fold].name}" for fold, one in parts.items() for note in one.notes]
                bias = self._bias(list(defined.values()), pooled[key]) if entry.metric.raised_by_noise else 0.0
                measured.add(key, self._numbers(named, key, parts, values, bias), gaps)
                measured.by_fold.append(values)
                measured.biases.append(bias)
            if self.spec.intervals:
                measured.skews = self._skews(named, self.spec.intervals.level)
        return measured

    def _skews(self, named: NamedGroup, level: float) -> dict[str, float]:
        """Over the rows of all folds. It takes no draws."""
        found, draws, skews = self.found[named.key], SliceDraws.of(0, 0, named.extent, level), dict[str, float]()
        for call in (call for calls in self.plan.calls.values() for call in calls):
            own = (self.plan.needs[index].statistic.skew(found[index], draws) for index in call.needs)
            skews[call.key] = max(skews.get(call.key, 0.0), *own, 0.0)
        return skews

    def _bias(self, values: Sequence[float], pooled: Estimate) -> float:
        """Of the folds' mean. It shrinks with the root of the rows, so their pooled value shows how large it is."""
        if pooled.reason or (root := math.sqrt(len(values) / self.repeats)) <= 1:
            return 0.0
        return max(statistics.mean(values) - pooled.value, 0.0) * root / (root - 1)

    def _estimates(self, named: NamedGroup, fold: Texts, boundary_rows: float = 0.0) -> dict[str, Estimate]:
        key = named.key.in_fold(fold)
        weight = boundary_rows * replace(named, group=self.state.groups[key]).extent.unit_weight(False)
        return estimates(self.plan, self.classes, self.found[key], None, weight)

    def _numbers(
        self, named: NamedGroup, key: str, parts: Mapping[Texts, Estimate], values: Sequence[float | None], bias: float
    ) -> dict[str, Any]:
        # Leaving such folds out would flatter a model that fails in them.
        if undefined := [fold for fold, one in parts.items() if one.reason]:
            more = f" and {len(undefined) - 1:,} more" * (len(undefined) > 1)
            return {"value": None, "reason": f"{parts[undefined[0]].reason}, in {self.folds[undefined[0]].name}{more}"}
        metric, by_fold = self.spec.metrics[key].metric, np.array(values, np.float64).reshape(self.repeats, -1)
        value = within_bounds(metric, statistics.mean(one for one in values if one is not None))
        bounds = [one.error_bound for one in parts.values() if one.error_bound is not None]
        numbers: dict[str, Any] = {"value": value, "error_bound": sum(bounds) / len(parts) if bounds else None}
        if len(parts) < len(self.folds):
            numbers["note"] = f"the mean of the {len(parts):,} of {len(self.folds):,} folds that have such rows"
        if self.spec.intervals is None:
            return numbers
        if (reach := corrected_reach(by_fold, self.spec.intervals.level)) is None or not math.isfinite(value + reach):
            return numbers | {"note": "no interval: too few folds have such rows"}
        differ = reach > rounding_near(metric, value)
        ends = [value - reach, value + reach] if differ else self._ends_of_equal_folds(named, key, [*parts])
        binned = numbers["error_bound"] or 0.0
        low, high = max(min(ends, default=value) - bias - binned, metric.bounds[0]), max(ends, default=value) + binned
        return numbers | {"low": min(low, value), "high": max(min(high, metric.bounds[1]), value)}

    def _ends_of_equal_folds(self, named: NamedGroup, key: str, folds: list[Texts]) -> Sequence[float]:
        """Folds without a mistake agree, which does not rule one out. So a repeat gains Wilson's z² rows."""
        assert self.spec.intervals is not None
        rows = normal_bound(self.spec.intervals.level) ** 2 * self.repeats / len(folds)
        return self._estimates(named, folds[0], rows)[key].boundary_values
