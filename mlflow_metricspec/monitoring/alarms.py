"""Gathers the evidence of the periods, and raises and ends alarms. Nothing here reads a table.

In each period, every *window* of periods that ends there is compared with the reference, and the alarm is raised if
one is clearly worse. That is a window-limited generalized likelihood ratio (GLR) chart (Willsky and Jones, 1976;
Lai, 1995). The periods are taken in order and none looks ahead, so appending periods changes nothing earlier.
docs/monitoring-method.md explains the method.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from ..core.rows import Array, Floats
from ..result.records import MetricInfo
from .alarm_limits import AlarmBudget, compute_length_penalty, find_base_limit, list_window_lengths
from .capped_evidence import CappedEvidence
from .drift_evidence import DriftEvidence
from .metric_evidence import MetricSample
from .psi import BinCounts
from .records import AlarmRule, RaisedAlarm

__all__ = ["AlarmBudget", "MetricSample", "raise_drift_alarms", "raise_metric_alarms"]

_PERIODS_AT_ONCE = 32
# The limits are made for a mean. A PSI can stray in many directions, so its windows are less alike than a mean's.
_DRIFT_CHANCE_SHARE = 0.4
# These three were chosen on the simulations in docs/error-rates.md. `_find_recovery` explains them.
_RECOVERY_BASE_LIMIT = 1.2
_MAX_REMAINDER = 2.0
_MAX_REMAINDER_PER_GAIN = 1 / 3
_MAX_UNSEEN_SHARE = 0.02  # of the reference; with many small groups, nearly every period lacks one


class Evidence(Protocol):
    """What the periods that feed one alarm show. They are numbered from 0, and a `stop` is not included."""

    rows: Floats
    """The number of rows of each period."""
    reference_rows: float
    points: Floats
    """Where the reference and then each period lie, of shape (1 + periods, dimensions)."""

    def compute_excess_z(self, earliest: int, starts: Array, stops: Array) -> Floats:
        """Return the z by which each window is worse than the alarm allows. No period before `earliest` is used."""

    def compute_gain_z(self, start: int, splits: Array, stop: int) -> Floats:
        """Return the z by which the periods from each of `splits` on are better than those from `start` up to it."""


class _Episode(NamedTuple):
    """One time that an alarm was raised, by the numbers of its periods."""

    since: int
    raised: int
    ended: int | None
    bad_periods: slice
    """The periods from `since` to the last one before the recovery began."""


class _End(NamedTuple):
    """The numbers of the period in which a recovery began, and of the one in which it was shown."""

    recovered: int
    shown: int


def raise_metric_alarms(
    rule: AlarmRule,
    info: MetricInfo,
    reference: MetricSample,
    periods: Mapping[str, MetricSample | None],
    budget: AlarmBudget,
    lacking_groups: Mapping[str, Mapping[str, float]] | None = None,
) -> list[RaisedAlarm]:
    """Return each time that the metric was shown to be worse than in the reference by more than `rule.worse_by`.

    Args:
        rule: The alarm.
        info: The metric's direction.
        reference: The metric in the reference, with an interval.
        periods: The metric in each period, by name and in order of time. A period that is None, or has no interval,
            neither raises nor ends an alarm. All estimates have the same bootstrap draws.
        budget: How rare false alarms must be.
        lacking_groups: With `adjust_for`, by period, the reference's share of each group that the period lacks.
    """
    rebased = {name: sample.rebase(reference.estimate) for name, sample in periods.items() if sample}
    samples = {name: sample for name, sample in rebased.items() if sample.estimate.low is not None}
    if not samples:
        return []
    names = list(samples)
    values = np.array([sample.estimate.point for sample in samples.values()])
    # A metric that is best at some value can get worse on either side of it, and each side has half the chance.
    worse_signs = {"lower": [1], "higher": [-1], "zero": [1, -1]}[info.better]
    reference_sign = worse_signs[0] if info.better != "zero" or reference.estimate.point >= info.ideal else -1
    make_evidence = partial(CappedEvidence, _orient(reference, reference_sign, info.ideal), margin=rule.worse_by or 0.0)
    lacking = [(lacking_groups or {}).get(name, {}) for name in names]
    chance = budget.chance_per_metric_alarm / len(worse_signs)
    alarms = []
    for sign in worse_signs:
        oriented = [_orient(sample, sign, info.ideal) for sample in samples.values()]
        evidence = make_evidence(oriented)
        find_end = partial(_find_end_in_same_groups, make_evidence, oriented, lacking)
        for episode in _find_episodes(evidence, find_end, budget.horizon, chance):
            value = np.average(values[episode.bad_periods], weights=evidence.rows[episode.bad_periods])
            alarms.append(_make_record(rule, episode, names, float(value) - reference.estimate.point))
    return sorted(alarms, key=lambda alarm: names.index(alarm.raised))


def raise_drift_alarms(
    rule: AlarmRule, reference: BinCounts, periods: Mapping[str, BinCounts | None], budget: AlarmBudget
) -> list[RaisedAlarm]:
    """Return each time that the column's PSI was shown to be above `rule.psi_above`.

    Args:
        rule: The alarm.
        reference: The reference's rows in each of the column's bins.
        periods: The same counts for each period, by name and in order of time. A period that is None, or has no rows,
            neither raises nor ends an alarm.
        budget: How rare false alarms must be.
    """
    counts_by_name = {name: counts for name, counts in periods.items() if counts and counts.weights.any()}
    if not counts_by_name:
        return []
    counts = list(counts_by_name.values())
    evidence = DriftEvidence(reference, counts, rule.psi_above or 0.0)
    alarms = []
    chance = budget.chance_per_drift_alarm * _DRIFT_CHANCE_SHARE
    for episode in _find_episodes(evidence, partial(_find_end, evidence), budget.horizon, chance):
        psi = evidence.estimate_windows(np.array([episode.since]), np.array([episode.bad_periods.stop])).psi[0]
        alarms.append(_make_record(rule, episode, list(counts_by_name), float(psi)))
    return alarms


def _orient(sample: MetricSample, sign: int, ideal: float) -> MetricSample:
    """Return the sample of sign × (value − ideal)."""
    estimate = sample.estimate.shift_by(-ideal)
    return MetricSample(sample.rows, estimate if sign > 0 else estimate.negate())


def _find_episodes(
    evidence: Evidence, find_end: Callable[[int, int], _End | None], horizon: int, chance: float
) -> Iterator[_Episode]:
    """Yield each time that the alarm is raised, where `chance` is that of a false alarm in `horizon` periods.

    `find_end` takes an alarm's `since` and `raised`.
    """
    earliest = 0  # the first period that no earlier episode has used
    while (raised := _find_raise(evidence, earliest, horizon, chance)) is not None:
        since = _find_start(evidence, max(earliest, raised + 1 - horizon), raised + 1)
        end = find_end(since, raised)
        if end is None:
            yield _Episode(since, raised, None, slice(since, len(evidence.rows)))
            return
        yield _Episode(since, raised, end.shown, slice(since, end.recovered))
        earliest = end.shown + 1


def _find_raise(evidence: Evidence, earliest: int, horizon: int, chance: float) -> int | None:
    """Return the first period in which a window that starts at `earliest` or later exceeds its limit, if any does."""
    periods = len(evidence.rows)
    running_rows = np.r_[0, evidence.rows.cumsum()]
    running_squares = np.r_[0, np.square(evidence.rows).cumsum()]
    for first in range(earliest, periods, _PERIODS_AT_ONCE):
        # These arrays have a row for each period, and a column for each window that ends there, the longest last.
        stops = np.arange(first, min(first + _PERIODS_AT_ONCE, periods))[:, None] + 1
        starts, stops = np.broadcast_arrays(np.maximum(stops - list_window_lengths(horizon), earliest), stops)
        is_distinct = np.diff(starts, prepend=periods) < 0  # windows that are cut off at `earliest` are all the same
        z = np.full(starts.shape, -np.inf)
        z[is_distinct] = evidence.compute_excess_z(
            max(earliest, first - horizon), starts[is_distinct], stops[is_distinct]
        )

        rows = running_rows[stops] - running_rows[starts]
        noise_ratios = (rows / (stops - starts))[:, -1] / evidence.reference_rows
        base_limits = np.array([find_base_limit(horizon, chance, ratio) for ratio in noise_ratios])
        # With Kish's effective number of periods, a few tiny ones do not make a window count as long.
        lengths = rows**2 / (running_squares[stops] - running_squares[starts])
        exceeds = (z > base_limits[:, None] + compute_length_penalty(lengths)).any(axis=1)
        if exceeds.any():
            return first + int(np.argmax(exceeds))
    return None


def _find_start(evidence: Evidence, earliest: int, stop: int) -> int:
    """Return the period in which the worsening that these periods show most likely began.

    That is the change point by least squares (Hinkley, 1970): the start of the window that differs most from all that
    came before it, the reference included. Only windows with at least half of the highest z are candidates.
    """
    rows = np.r_[evidence.reference_rows, evidence.rows[earliest:stop]]
    offsets = evidence.points[np.r_[0, earliest + 1 : stop + 1]] - evidence.points[0]
    running_sums = np.cumsum(rows[:, None] * offsets, axis=0)
    rows_before = rows.cumsum()[:-1]
    rows_after = rows.sum() - rows_before
    steps = (running_sums[-1] - running_sums[:-1]) / rows_after[:, None] - running_sums[:-1] / rows_before[:, None]
    explained_squares = np.square(steps).sum(axis=1) * rows_before * rows_after

    starts = np.arange(earliest, stop)
    z = evidence.compute_excess_z(earliest, starts, np.full_like(starts, stop))
    return earliest + int(np.argmax(np.where(z >= z.max() / 2, explained_squares, -1)))


def _find_end(evidence: Evidence, since: int, raised: int) -> _End | None:
    """Return where the first recovery after `raised` began and was shown, or None if there is none."""
    for period in range(raised + 1, len(evidence.rows)):
        recovered = _find_recovery(evidence, since, raised, period + 1)
        if recovered is not None:
            return _End(recovered, period)
    return None


def _find_end_in_same_groups(
    make_evidence: Callable[[Sequence[MetricSample]], Evidence],
    samples: Sequence[MetricSample],
    lacking: Sequence[Mapping[str, float]],
    since: int,
    raised: int,
) -> _End | None:
    """Return what `_find_end` does, from only the periods that have the groups of those that raised the alarm.

    A period that lacks the failing group, if only because its labels are late, would look like a recovery.
    """
    always_lacking = set.intersection(*(set(groups) for groups in lacking[since : raised + 1]))
    chosen = list(range(since, raised + 1))
    for period in range(raised + 1, len(samples)):
        unseen_share = sum(share for group, share in lacking[period].items() if group not in always_lacking)
        if unseen_share <= _MAX_UNSEEN_SHARE:
            chosen.append(period)
    end = _find_end(make_evidence([samples[period] for period in chosen]), 0, raised - since)
    return end and _End(chosen[end.recovered], chosen[end.shown])


def _find_recovery(evidence: Evidence, since: int, raised: int, stop: int) -> int | None:
    """Return the period in which a recovery began, or None if the periods after `raised` and up to `stop` show none.

    No data can prove that a metric is exactly as good as before. So the latest periods must show two things:

    - The *gain*, the z by which they are better than the bad periods before them, is more than luck would give.
    - The *remainder*, the z by which they are still worse than the alarm allows, is small, also beside the gain.

    If they show only the first, the search goes on among them, since a recovery may come in several steps.
    """
    start = since
    while (longest := stop - max(start, raised) - 1) > 0:
        lengths = list_window_lengths(longest)
        gains = evidence.compute_gain_z(start, stop - lengths, stop)
        # The longer the alarm has lasted, the more windows have had their luck (Dümbgen and Spokoiny, 2001).
        limits = _RECOVERY_BASE_LIMIT + np.sqrt(2 * (1 + np.log((stop - raised - 1) / lengths)))
        if not (gains > limits).any():
            return None
        best = np.argmax(gains)
        start = stop - int(lengths[best])
        [remainder] = evidence.compute_excess_z(start, np.array([start]), np.array([stop]))
        if remainder <= min(_MAX_REMAINDER, _MAX_REMAINDER_PER_GAIN * gains[best]):
            return start
    return None


def _make_record(rule: AlarmRule, episode: _Episode, names: list[str], change: float) -> RaisedAlarm:
    return RaisedAlarm(
        **rule.model_dump(),
        raised=names[episode.raised],
        since=names[episode.since],
        active=episode.ended is None,
        ended=None if episode.ended is None else names[episode.ended],
        change=change,
    )
