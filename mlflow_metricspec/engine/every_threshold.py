"""Metrics of predicted labels with each distinct score of a table as the threshold."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from hashlib import sha256
from typing import Any, Self

import numpy as np

from ..core import limits
from ..core.errors import DataError
from ..core.metric import Metric
from ..core.notices import Notice
from ..core.rows import Array, Floats, Rows, as_read_only
from ..core.statistic import ClassContrast, ScanResult, Statistic, Summary, Undefined
from ..plugins import registry
from ..spec.model import Spec
from ..statistics.sums import AdditiveStatistic
from ..statistics.thresholds import sum_at_each_threshold, summarize_both_predictions
from ..table.progress import Heartbeat
from ..tasks.base import Task
from .diagnostics import check_dropped_rows
from .executors import executor_of
from .passes import reader_for, run_scan
from .scan import ALL_ROWS, Job, Scan


@dataclass(frozen=True)
class EveryThreshold:
    scores: Array
    """Distinct and increasing, in the column's own type."""
    values: Mapping[str, Floats]
    """By metric: the value at each score, and last with no row flagged. NaN where it is undefined."""
    rows: int
    fingerprint: str
    notices: list[Notice]
    score_sign: int
    """-1 if the `scores` are the column's negated."""


def at_every_threshold(spec: Spec, data: Any, task: Task) -> EveryThreshold:
    """Of all the spec's metrics, over all rows."""
    table = executor_of(data)
    reader = reader_for(spec, task, table)
    state = run_scan(table, Scan(reader, {ALL_ROWS: [Job(_HoldingAggregator())]}))
    concluded = reader.decoder.conclude(state.profile.of_task, spec.metrics)
    [held] = state.groups[ALL_ROWS].summaries
    assert isinstance(held, _HeldRows)
    rows = held.joined()
    if rows.target.all() or not rows.target.any():
        raise DataError(f"Every target is {'positive' if rows.target[0] else 'negative'}, so no threshold is best.")
    scores, ranks = np.unique(rows.given_score, return_inverse=True)
    sweeper = _Sweeper(rows, scores, ranks + 1, reader.decoder.contrast)
    values = {}
    for key, entry in spec.metrics.items():
        with registry.error_context(type(entry.metric), f"The metric {key!r}"), np.errstate(all="ignore"):
            found = sweeper.values(key, entry.metric)
        values[key] = np.where(np.isfinite(found), found, np.nan)
    fingerprint = sha256(repr(state.profile.stored_digests()).encode()).hexdigest()[:16]
    notices = [*check_dropped_rows(state.profile), *concluded.notices]
    return EveryThreshold(scores, values, len(rows), fingerprint, notices, reader.decoder.score_sign)


@dataclass
class _HeldRows(Summary):
    pieces: list[Rows]
    rows: int

    def merge(self, other: Self) -> None:
        self.pieces += other.pieces
        self.rows += other.rows
        if self.rows > limits.TUNING_ROWS:
            raise DataError(f"A threshold is tuned on up to {limits.TUNING_ROWS:,} rows. Take a random sample.")

    def joined(self) -> Rows:
        def whole(part: Callable[[Rows], Any]) -> Array:
            return as_read_only(np.concatenate([part(piece) for piece in self.pieces]))

        return Rows(
            whole(lambda rows: rows.target),
            given_score=whole(lambda rows: rows.given_score),
            weight=None if self.pieces[0].weight is None else whole(lambda rows: rows.weight),
            amounts={name: whole(lambda rows: rows.amounts[name]) for name in self.pieces[0].amounts},  # noqa: B023
        )


@dataclass(frozen=True)
class _HoldingAggregator:
    def summarize(self, rows: Rows) -> _HeldRows:
        return _HeldRows([replace(rows, identify=None)], len(rows))


@dataclass
class _Sweeper:
    rows: Rows
    scores: Array
    reached: Array
    """How many of the scores each row's own reaches."""
    contrast: ClassContrast
    _totals: dict[object, Floats] = field(default_factory=dict)

    def values(self, key: str, metric: Metric) -> Floats:
        statistics, count = metric.statistics(), len(self.scores) + 1
        if all(isinstance(one, AdditiveStatistic) for one in statistics):
            with suppress(Exception):  # a plugin's formula may take single numbers only
                found = np.asarray(metric.formula(*(self._views(one)(slice(None)) for one in statistics)), np.float64)
                if found.shape == (count,):
                    return found
        elif len(self.rows) * len(self.scores) > limits.TUNING_CALLS:
            raise DataError(
                f"The metric {key!r} is worked out anew at each threshold, and {len(self.rows):,} rows times "
                f"{len(self.scores):,} distinct scores is more than {limits.TUNING_CALLS:,}. Round the scores, or "
                "write it as a Metric of `Outcomes` or `Mean`, which has no such limit."
            )
        views, values, progress = [self._views(one) for one in statistics], np.full(count, np.nan), Heartbeat()
        with warnings.catch_warnings(action="ignore"):  # of thresholds that are never used
            for index in range(count):
                with suppress(Undefined):
                    values[index] = metric.formula(*(view(index) for view in views))
                progress.log(f"Tried {index + 1:,} of {count:,} thresholds for {key}.")
        return values

    def _views(self, statistic: Statistic) -> Callable[[Any], Any]:
        """The statistic's view at an index of the thresholds. That of sums also takes many at once."""
        rows, aggregator = self.rows, statistic.make_aggregator(self.contrast)
        found = ScanResult(self.contrast, float(len(rows) if rows.weight is None else rows.weight.sum()), None)
        if isinstance(statistic, AdditiveStatistic):
            if aggregator not in self._totals:
                by_score = replace(rows, bucket=self.reached, bucket_count=len(self.scores) + 2)
                self._totals[aggregator] = sum_at_each_threshold(summarize_both_predictions(aggregator, by_score))
            return lambda index: statistic.make_view(self._totals[aggregator][index], found)

        def view(index: int) -> Any:
            summary = aggregator.summarize(replace(rows, prediction=self.reached > index))
            return statistic.estimate(replace(found, summary=summary))

        once = cache(view)
        return view if "prediction" in statistic.reads else lambda index: once(0)
