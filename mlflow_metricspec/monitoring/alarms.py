"""Gathers the evidence of the periods, and raises and ends alarms. Nothing here reads a table.

In each period, every *window* of periods that ends there is compared with the reference, and the alarm is raised if
one is clearly worse. That is a window-limited generalized likelihood ratio (GLR) chart (Willsky and Jones, 1976;
Lai, 1995). The periods are taken in order and none looks ahead, so appending periods changes nothing earlier.
docs/monitoring-method.md explains the method.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from ..core.rows import Array, Floats
from ..result.records import MetricInfo
from .alarm_limits import AlarmBudget, compute_length_penalty, find_base_limit, list_window_lengths
from .drift_evidence import DriftEvidence
from .metric_evidence import MetricEvidence, MetricSample
from .records import AlarmRule, RaisedAlarm

__all__ = ["AlarmBudget", "MetricSample", "raise_drift_alarms", "raise_metric_alarms"]

_RECOVERY_BASE_LIMIT = 1.0
_MAX_RECOVERED_Z = 2.0
_MIN_GAIN_OVER_REMAINDER = 3.0


class Evidence(Protocol):
    """What the periods that feed one alarm show. They are numbered from 0, and a `stop` is not included."""

    rows: Floats
    """The number of rows of each period."""

    def test_worse(self, starts: Array, stop: int) -> Floats:
        """Return the z by which each window from one of `starts` up to `stop` is worse than the alarm allows."""

    def test_improved(self, start: int, splits: Array, stop: int) -> Floats:
        """Return the z by which the periods from each of `splits` up to `stop` are better than those before."""

    def estimate_noise_ratio(self, start: int, stop: int) -> float:
        """Return the variance that the reference adds to a comparison, over that of one of these periods."""


class _Episode(NamedTuple):
    """One time that an alarm was raised, by the numbers of its periods."""

    since: int
    raised: int
    ended: int | None
    bad_periods: slice
    """The periods from `since` to the last one before the recovery began."""


def raise_metric_alarms(
    rule: AlarmRule,
    info: MetricInfo,
    reference: MetricSample,
    periods: Mapping[str, MetricSample | None],
    budget: AlarmBudget,
) -> list[RaisedAlarm]:
    """Return each time that the metric was shown to be worse than in the reference by more than `rule.worse_by`.

    Args:
        rule: The alarm.
        info: The metric's direction.
        reference: The metric in the reference, with an interval.
        periods: The metric in each period, by name and in order of time. A period that is None, or has no interval,
            neither raises nor ends an alarm. All estimates have the same bootstrap draws.
        budget: How rare false alarms must be.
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
    alarms = []
    for sign in worse_signs:
        evidence = MetricEvidence(
            _orient(reference, reference_sign, info.ideal),
            [_orient(sample, sign, info.ideal) for sample in samples.values()],
            rule.worse_by or 0.0,
        )
        for episode in _find_episodes(evidence, budget.horizon, budget.chance_per_alarm / len(worse_signs)):
            value = np.average(values[episode.bad_periods], weights=evidence.rows[episode.bad_periods])
            alarms.append(_make_record(rule, episode, names, float(value) - reference.estimate.point))
    return sorted(alarms, key=lambda alarm: names.index(alarm.raised))


def raise_drift_alarms(
    rule: AlarmRule, reference: Floats, periods: Mapping[str, Floats | None], budget: AlarmBudget
) -> list[RaisedAlarm]:
    """Return each time that the column's PSI was shown to be above `rule.psi_above`.

    Args:
        rule: The alarm.
        reference: The reference's number of rows in each group and bin, of shape (groups, bins). A cluster's rows are
            all in one group, which is the same in every period. Independent rows need only one group.
        periods: The same counts for each period, by name and in order of time. A period that is None, or has no rows,
            neither raises nor ends an alarm.
        budget: How rare false alarms must be.
    """
    counts_by_name = {name: counts for name, counts in periods.items() if counts is not None and counts.any()}
    if not counts_by_name:
        return []
    counts = list(counts_by_name.values())
    evidence = DriftEvidence(reference, counts, rule.psi_above or 0.0)
    alarms = []
    for episode in _find_episodes(evidence, budget.horizon, budget.chance_per_alarm):
        psi = evidence._measure(np.array([episode.since]), episode.bad_periods.stop).psi[0]
        alarms.append(_make_record(rule, episode, list(counts_by_name), float(psi)))
    return alarms


def _orient(sample: MetricSample, sign: int, ideal: float) -> MetricSample:
    """Return the sample of sign × (value − ideal)."""
    estimate = sample.estimate.shift_by(-ideal)
    return MetricSample(sample.rows, estimate if sign > 0 else estimate.negate())


def _find_episodes(evidence: Evidence, horizon: int, chance: float) -> Iterator[_Episode]:
    """Yield each time that the alarm is raised, where `chance` is that of a false alarm in `horizon` periods."""
    periods = len(evidence.rows)
    earliest = 0  # the first period that no earlier episode has used
    while earliest < periods:
        for raised in range(earliest, periods):
            since = _find_worsening(evidence, max(earliest, raised + 1 - horizon), raised + 1, horizon, chance)
            if since is not None:
                break
        else:
            return
        for ended in range(raised + 1, periods):
            recovered = _find_recovery(evidence, since, raised, ended + 1)
            if recovered is not None:
                break
        else:
            yield _Episode(since, raised, None, slice(since, periods))
            return
        yield _Episode(since, raised, ended, slice(since, recovered))
        earliest = ended + 1


def _find_worsening(evidence: Evidence, earliest: int, stop: int, horizon: int, chance: float) -> int | None:
    """Return the period in which a worsening most likely began, or None if no window up to `stop` shows one."""
    starts = stop - list_window_lengths(stop - earliest)
    base_limit = find_base_limit(horizon, chance, evidence.estimate_noise_ratio(earliest, stop))
    limits = base_limit + compute_length_penalty(_count_effective_periods(evidence.rows, starts, stop))
    if not (evidence.test_worse(starts, stop) > limits).any():
        return None
    return earliest + int(np.argmax(evidence.test_worse(np.arange(earliest, stop), stop)))


def _find_recovery(evidence: Evidence, since: int, raised: int, stop: int) -> int | None:
    """Return the period in which a recovery began, or None if the periods after `raised` and up to `stop` show none."""
    start = since
    while (longest := stop - max(start, raised) - 1) > 0:
        lengths = list_window_lengths(longest)
        splits = stop - lengths
        gains = evidence.test_improved(start, splits, stop)
        best = int(np.argmax(gains))
        limit = _RECOVERY_BASE_LIMIT + np.sqrt(2 * (1 + np.log((stop - raised - 1) / lengths[best])))
        if gains[best] <= limit:
            return None
        start = int(splits[best])
        remainder = evidence.test_worse(np.array([start]), stop)[0]
        if remainder <= min(_MAX_RECOVERED_Z, gains[best] / _MIN_GAIN_OVER_REMAINDER):
            return start
    return None


def _count_effective_periods(rows: Floats, starts: Array, stop: int) -> Floats:
    """Return Kish's effective number of periods in each window, so that a few tiny periods do not make it long."""
    latest_first = rows[starts.min() : stop][::-1]
    effective: Floats = latest_first.cumsum() ** 2 / np.square(latest_first).cumsum()
    return effective[stop - starts - 1]


def _make_record(rule: AlarmRule, episode: _Episode, names: list[str], change: float) -> RaisedAlarm:
    return RaisedAlarm(
        **rule.model_dump(),
        raised=names[episode.raised],
        since=names[episode.since],
        active=episode.ended is None,
        ended=None if episode.ended is None else names[episode.ended],
        change=change,
    )
