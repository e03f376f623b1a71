"""Reads the table on which a binary classifier's threshold is tuned, which the user passes as `tune_on`.

`sweep_thresholds` computes the metrics with each distinct score as the threshold. analysis/tuning.py then picks one.
`has_shared_rows` checks that the table is not also the test set, on which the picked threshold would look too good.
"""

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
from ..core.statistic import Aggregator, ClassContrast, ScanResult, Statistic, Summary, Undefined
from ..plugins import registry
from ..spec.model import Spec
from ..statistics.sums import AdditiveStatistic
from ..statistics.thresholds import sum_at_each_threshold, summarize_both_predictions
from ..table.hashing import Hashes, floats_to_bits, mix_in_place
from ..table.progress import Heartbeat
from ..tasks.base import Task
from .diagnostics import check_dropped_rows
from .executors import make_executor, run_scan
from .preparation import build_reader
from .profile import FINGERPRINT_LENGTH, HashSample
from .scan import ALL_ROWS, AggregationJob, Scan

_TARGET_BITS = np.uint64(1)  # the lowest bit of a row's signature holds its target
_MAX_CHANCE_OVERLAP_Z = 4  # two tables may share more scores than expected by up to this many standard errors


# The metrics at every threshold


@dataclass(frozen=True)
class ThresholdSweep:
    """The metrics over all rows of a table, with each of its distinct scores in turn as the threshold."""

    scores: Array
    """The distinct scores in increasing order, in the column's own float type."""
    values: Mapping[str, Floats]
    """For each metric's key: its value at each score, and last with no row predicted positive. NaN if undefined."""
    rows: int
    fingerprint: str
    """A hash of the table's data, without the scores."""
    notices: list[Notice]
    """What reading the table gave cause for, such as rows that were left out."""
    score_sign: int
    """-1 if `scores` holds the column's values negated, as under `score_kind: negative`, and else 1."""


def sweep_thresholds(spec: Spec, data: Any, task: Task) -> ThresholdSweep:
    """Return all of the spec's metrics at every threshold, for a `Source` or Spark DataFrame of targets and scores.

    The rows are held in memory. Raises DataError if they are too many, or if all have the same target.
    """
    executor = make_executor(data)
    reader = build_reader(spec, task, executor)
    state = run_scan(executor, Scan(reader, {ALL_ROWS: [AggregationJob(_RowCollector())]}))
    conclusion = reader.decoder.conclude(state.profile.task_profile, spec.metrics)
    [collected] = state.groups[ALL_ROWS].summaries
    assert isinstance(collected, _CollectedRows)
    rows = collected.concatenate()
    if rows.target.all() or not rows.target.any():
        raise DataError(f"Every target is {'positive' if rows.target[0] else 'negative'}, so no threshold is best.")

    scores, score_indexes = np.unique(rows.given_score, return_inverse=True)
    sweeper = _Sweeper(rows, scores, thresholds_reached=score_indexes + 1, contrast=reader.decoder.contrast)
    values_by_metric = {}
    for key, entry in spec.metrics.items():
        with registry.error_context(type(entry.metric), f"The metric {key!r}"), np.errstate(all="ignore"):
            values = sweeper.compute_values(key, entry.metric)
        values_by_metric[key] = np.where(np.isfinite(values), values, np.nan)
    return ThresholdSweep(
        scores=scores,
        values=values_by_metric,
        rows=len(rows),
        fingerprint=sha256(repr(state.profile.format_digests()).encode()).hexdigest()[:FINGERPRINT_LENGTH],
        notices=[*check_dropped_rows(state.profile), *conclusion.notices],
        score_sign=reader.decoder.score_sign,
    )


@dataclass
class _CollectedRows(Summary):
    """A summary that keeps the rows themselves."""

    pieces: list[Rows]
    row_count: int

    def merge(self, other: Self) -> None:
        self.pieces += other.pieces
        self.row_count += other.row_count
        if self.row_count > limits.TUNING_ROWS:
            raise DataError(f"A threshold is tuned on up to {limits.TUNING_ROWS:,} rows. Take a random sample.")

    def concatenate(self) -> Rows:
        """Return all the rows as one batch, with their targets, scores, weights and amounts."""

        def join(arrays: list[Any]) -> Array:
            return as_read_only(np.concatenate(arrays))

        pieces = self.pieces
        return Rows(
            target=join([piece.target for piece in pieces]),
            given_score=join([piece.given_score for piece in pieces]),
            weight=None if pieces[0].weight is None else join([piece.weight for piece in pieces]),
            amounts={name: join([piece.amounts[name] for piece in pieces]) for name in pieces[0].amounts},
        )


@dataclass(frozen=True)
class _RowCollector:
    """An aggregator that keeps the rows, apart from `identify`, which would keep the batch's cells in memory too."""

    def summarize(self, rows: Rows) -> _CollectedRows:
        return _CollectedRows([replace(rows, identify=None)], len(rows))


@dataclass
class _Sweeper:
    """Computes metrics at every threshold. Threshold i is `scores[i]`, and a last one is above all the scores."""

    rows: Rows
    scores: Array
    """The distinct scores, in increasing order."""
    thresholds_reached: Array
    """For each row, how many of the `scores` are at or below its own. At those, it is predicted positive."""
    contrast: ClassContrast
    _totals_by_aggregator: dict[Aggregator, Floats] = field(default_factory=dict)

    @property
    def threshold_count(self) -> int:
        """The number of thresholds, including the one that no score reaches."""
        return len(self.scores) + 1

    def compute_values(self, key: str, metric: Metric) -> Floats:
        """Return the metric's value at each threshold. `key` names the metric in messages."""
        statistics = metric.statistics()
        if all(isinstance(statistic, AdditiveStatistic) for statistic in statistics):
            # Sums come for all thresholds at once. But a plugin's formula may take only single numbers, and fail.
            with suppress(Exception):
                views = [self._make_view_getter(statistic)(slice(None)) for statistic in statistics]
                values = np.asarray(metric.formula(*views), np.float64)
                if values.shape == (self.threshold_count,):
                    return values
        elif len(self.rows) * len(self.scores) > limits.TUNING_CALLS:
            raise DataError(
                f"The metric {key!r} is worked out anew at each threshold, and {len(self.rows):,} rows times "
                f"{len(self.scores):,} distinct scores is more than {limits.TUNING_CALLS:,}. Round the scores, or "
                "write it as a Metric of `Outcomes` or `Mean`, which has no such limit."
            )

        # Otherwise the formula is called once for each threshold.
        view_getters = [self._make_view_getter(statistic) for statistic in statistics]
        count = self.threshold_count
        values = np.full(count, np.nan)
        heartbeat = Heartbeat()
        with warnings.catch_warnings(action="ignore"):  # a formula may warn at thresholds that are never picked
            for index in range(count):
                with suppress(Undefined):
                    values[index] = metric.formula(*(get_view(index) for get_view in view_getters))
                heartbeat.log(f"Tried {index + 1:,} of {count:,} thresholds for {key}.")
        return values

    def _make_view_getter(self, statistic: Statistic) -> Callable[[Any], Any]:
        """Return a function from a threshold's index to the statistic's value there, as the formula receives it.

        For a statistic of sums, that function also takes a slice of indexes.
        """
        rows = self.rows
        aggregator = statistic.make_aggregator(self.contrast)
        total_weight = float(len(rows) if rows.weight is None else rows.weight.sum())
        scan_result = ScanResult(self.contrast, total_weight, summary=None)
        if isinstance(statistic, AdditiveStatistic):
            totals = self._sum_at_each_threshold(aggregator)
            return lambda index: statistic.make_view(totals[index], scan_result)

        def compute_view(index: int) -> Any:
            summary = aggregator.summarize(replace(rows, prediction=self.thresholds_reached > index))
            return statistic.estimate(replace(scan_result, summary=summary))

        if "prediction" in statistic.reads:
            return compute_view
        # A statistic of the scores alone is the same at every threshold.
        compute_once = cache(compute_view)
        return lambda index: compute_once(0)

    def _sum_at_each_threshold(self, aggregator: Aggregator) -> Floats:
        """Return the aggregator's sums with the shape (thresholds, cells), from running sums over the sorted scores."""
        if aggregator not in self._totals_by_aggregator:
            rows_by_score = replace(self.rows, bucket=self.thresholds_reached, bucket_count=self.threshold_count + 1)
            summaries = summarize_both_predictions(aggregator, rows_by_score)
            self._totals_by_aggregator[aggregator] = sum_at_each_threshold(summaries)
        return self._totals_by_aggregator[aggregator]


# Overlap with the test set


def has_shared_rows(spec: Spec, first: tuple[Any, Task], second: tuple[Any, Task]) -> bool:
    """Return whether two tables of a binary target and a score have rows in common.

    If both tables have ids, rows are recognized by those. Otherwise the tables must share clearly more scores than
    chance would give. Each table is a `Source` or a Spark DataFrame, together with the task that reads it.
    """
    by_id = all(task.columns.id for _, task in (first, second))
    samples = [_sample_signatures(spec, data, task, by_id) for data, task in (first, second)]
    # Of a large table, only the signatures below a bound are kept. Both samples need the same bound.
    halvings = max(sample.halvings for sample in samples)
    for sample in samples:
        sample.merge(HashSample(halvings=halvings))
    first_signatures = samples[0].to_sorted_array()
    second_signatures = samples[1].to_sorted_array()
    if not len(first_signatures) or not len(second_signatures):
        return False

    if by_id:
        # Two unrelated tables may both number their rows from 0, but then the targets of some equal ids differ.
        has_shared_id = np.isin(first_signatures >> _TARGET_BITS, second_signatures >> _TARGET_BITS)
        return bool(has_shared_id.any() and np.isin(first_signatures[has_shared_id], second_signatures).all())
    if np.array_equal(first_signatures, second_signatures):
        return True
    first_in_second = _compute_overlap_z(first_signatures, second_signatures)
    second_in_first = _compute_overlap_z(second_signatures, first_signatures)
    return min(first_in_second, second_in_first) > _MAX_CHANCE_OVERLAP_Z


@dataclass(frozen=True)
class _SignatureAggregator:
    """Gives each row a *signature*: a hash of its id, or else of its score, with its target in the lowest bit."""

    def summarize(self, rows: Rows) -> HashSample:
        hashes = rows.id_hashes
        if hashes is None:
            # The scores go through float32, to which one of the two files may have rounded them.
            hashes = mix_in_place(floats_to_bits(rows.given_score.astype(np.float32).astype(np.float64)))
        high_bits = (hashes >> _TARGET_BITS) << _TARGET_BITS
        signatures: Array = high_bits | rows.target.astype(np.uint64)
        return HashSample([signatures])


def _sample_signatures(spec: Spec, data: Any, task: Task, by_id: bool) -> HashSample:
    executor = make_executor(data)
    reader = replace(build_reader(spec, task, executor), keeps_id_hashes=by_id)
    state = run_scan(executor, Scan(reader, {ALL_ROWS: [AggregationJob(_SignatureAggregator())]}))
    [sample] = state.groups[ALL_ROWS].summaries
    assert isinstance(sample, HashSample)
    return sample


def _compute_overlap_z(signatures: Hashes, reference: Hashes) -> float:
    """Return by how many standard errors more of the `signatures` are in `reference` than those of new rows would be.

    A model may have few distinct scores, so that new rows repeat them too. The chance of that is Good and Turing's
    estimate: 1 − (the share of the reference's rows whose signature occurs only once).
    """
    distinct, counts = np.unique(reference, return_counts=True)
    expected_share = 1 - np.count_nonzero(counts == 1) / len(reference)
    observed_share = np.isin(signatures, distinct).mean()
    variance = (expected_share + 1 / len(reference)) * (1 / len(signatures) + 2 / len(reference))
    return float((observed_share - expected_share) / np.sqrt(variance))
