"""The values of a cross-validation: each metric in each fold, their mean, and its interval."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.errors import DataError, quote_values
from ..core.metric import Metric
from ..core.statistic import ScanResult
from ..inference.estimate import Estimate
from ..inference.single_value import add_cross_validation_interval
from ..result.resamples import Fold
from ..spec.model import Spec
from ..tasks.expansion import FormulaValue
from .evidence import Sampling
from .groups import Measured, NamedGroup, evaluate_metrics, within_bounds
from .plan import Plan
from .scan import GroupKey, State
from .slicing import FoldSlicer, Texts

_FEW_IN_A_FOLD = 5  # rows of a class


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
        theirs = quote_values(fold.fold for fold in folds.values() if fold.repeat == sparsest)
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
        """Return each metric's mean over the folds of one slice, with its interval if the spec has any."""
        stated, unit_weight = self.spec.intervals, named.sample_size.unit_weight(False) * self.repeats
        measured = Measured(named, round(named.sample_size.weight / unit_weight) if stated else 0, self.repeats)
        sampling = Sampling(stated.level, unit_weight, max(named.group.rows // self.repeats, 1)) if stated else None
        with np.errstate(all="ignore"):
            present = [fold for fold in self.folds if named.key.in_fold(fold) in self.found]
            by_fold = {
                fold: evaluate_metrics(self.plan, self.classes, self.found[named.key.in_fold(fold)]) for fold in present
            }
            pooled = evaluate_metrics(self.plan, self.classes, self.found[named.key], None, sampling)
            for key in self.spec.metrics:
                self._add(measured, key, {fold: values[key] for fold, values in by_fold.items()}, pooled[key])
        return measured

    def _add(self, measured: Measured, key: str, parts: Mapping[Texts, FormulaValue], pooled: FormulaValue) -> None:
        metric = self.spec.metrics[key].metric
        defined = {fold: within_bounds(metric, part.value) for fold, part in parts.items() if not part.reason}
        gaps = [f"{note} of {self.folds[fold].name}" for fold, part in parts.items() for note in part.notes]
        measured.by_fold.append([defined.get(fold) for fold in self.folds])
        # Leaving such folds out would flatter a model that fails in them.
        if undefined := [fold for fold in parts if fold not in defined]:
            more = f" and {len(undefined) - 1:,} more" * (len(undefined) > 1)
            measured.add_undefined(key, f"{parts[undefined[0]].reason}, in {self.folds[undefined[0]].name}{more}", gaps)
            return
        bounds = [part.error_bound for part in parts.values() if part.error_bound is not None]
        estimate = Estimate(
            within_bounds(metric, statistics.mean(defined.values())),
            error_bound=sum(bounds) / len(parts),
            fold_bias=self._bias(metric, list(defined.values()), pooled, measured),
        )
        note = None
        if len(parts) < len(self.folds):
            note = f"the mean of the {len(parts):,} of {len(self.folds):,} folds that have such rows"
        if self.spec.intervals:
            by_fold = np.array(measured.by_fold[-1], np.float64).reshape(self.repeats, -1)
            estimate = replace(estimate, level=self.spec.intervals.level, units=measured.units, by_fold=by_fold)
            estimate = (
                estimate
                if pooled.no_interval
                else add_cross_validation_interval(estimate, pooled.evidence, metric.bounds)
            )
            if estimate.low is None:
                note = f"no interval: {pooled.no_interval or 'too few folds have such rows'}"
        measured.add(key, estimate, gaps, note, is_binned=bool(bounds))

    def _bias(self, metric: Metric, values: Sequence[float], pooled: FormulaValue, measured: Measured) -> float:
        """Return how far the few rows of a fold move the folds' mean. The value of their pooled rows shows it."""
        folds = len(values) / self.repeats
        if pooled.reason or folds <= 1:
            return 0.0
        shift = statistics.mean(values) - pooled.value
        if metric.raised_by_noise:  # that bias shrinks with the root of the rows
            return max(shift, 0.0) / (1 - 1 / math.sqrt(folds))
        class_rows = measured.named.sample_size.class_rows / len(values)
        has_rare_class = ((class_rows > 0) & (class_rows < _FEW_IN_A_FOLD)).any()
        return shift / (1 - 1 / folds) if has_rare_class and not metric.is_count else 0.0  # Quenouille's estimate
