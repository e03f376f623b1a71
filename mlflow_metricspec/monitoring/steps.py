"""Monitoring from start to end, in two halves.

1. `measure_periods` reads the tables, and keeps what each period shows.
2. `build_watch` reads no table. It goes through the periods in order, and raises and ends the alarms.

So periods that an earlier call measured can be put in between the two.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..core.notices import Notice
from ..engine.slice_measurement import SliceMeasurement
from ..inference.stored import restore_estimate
from ..inference.unpaired import estimate_unpaired_difference
from ..result.model import Result
from ..result.settings import SpecInfo
from .alarms import AlarmBudget, MetricSample, raise_drift_alarms, raise_metric_alarms
from .drift import Drift, measure_drift
from .findings import check_periods, check_tables, list_findings
from .measurements import Measurements, PeriodMeasurement
from .mix import AdjustedValue, PeriodMix, adjust_for_mix
from .periods import measure_metrics_by_period
from .records import AlarmRule, PeriodValue, RaisedAlarm, ReferenceInfo, Watch, WatchedColumn, WatchedPeriod
from .rules import resolve_rules
from .tables import MonitoredTables
from .unlabelled import estimate_without_labels


def measure_periods(tables: MonitoredTables) -> Measurements:
    """Return the metrics and the drift of each period, with the evidence that the alarms need."""
    drift = measure_drift(tables)  # first, since a mistake in its columns is common and quickly found
    rules, rule_notices = resolve_rules(tables, drift.columns)
    measured = measure_metrics_by_period(tables)
    collector = _PeriodCollector(
        tables=tables,
        rules=rules,
        reference_samples=_restore_samples(tables.reference_result),
        measured=measured.by_period,
        mixes=adjust_for_mix(tables),
        estimated=estimate_without_labels(tables),
        drift=drift,
    )
    notices = [*rule_notices, *check_tables(tables, measured.profile)]
    return Measurements(
        blank_watch=_make_blank_watch(tables, rules, drift.columns, notices),
        reference_samples={rule.metric: collector.reference_samples[rule.metric] for rule in rules if rule.metric},
        reference_counts={rule.drift: drift.reference_counts[rule.drift] for rule in rules if rule.drift},
        periods=[collector.collect(period) for period in tables.periods],
    )


def build_watch(measurements: Measurements) -> Watch:
    """Return the watch with its periods, its alarms and its status."""
    blank_watch = measurements.blank_watch
    alarms = [alarm for rule in blank_watch.rules for alarm in _raise_alarms(rule, measurements)]
    return blank_watch.with_fields(
        status="alarm" if any(alarm.active for alarm in alarms) else "quiet",
        alarms=sorted(alarms, key=lambda alarm: alarm.raised),  # the names of periods sort in time order
        periods=[period.record for period in measurements.periods],
        notices=[*check_periods(measurements), *blank_watch.notices],
    )


def _raise_alarms(rule: AlarmRule, measurements: Measurements) -> list[RaisedAlarm]:
    watch = measurements.blank_watch
    metric_alarms = sum(1 for other in watch.rules if other.metric)
    budget = AlarmBudget(watch.horizon, watch.level, metric_alarms, drift_alarms=len(watch.rules) - metric_alarms)
    if rule.metric:
        samples = {period.record.period: period.samples.get(rule.metric) for period in measurements.periods}
        reference = measurements.reference_samples[rule.metric]
        lacking = {period.record.period: period.mix.lacking_groups for period in measurements.periods if period.mix}
        return raise_metric_alarms(rule, watch.metric_info[rule.metric], reference, samples, budget, lacking)
    assert rule.drift is not None
    counts = {period.record.period: period.drift_counts.get(rule.drift) for period in measurements.periods}
    return raise_drift_alarms(rule, measurements.reference_counts[rule.drift], counts, budget)


@dataclass(frozen=True)
class _PeriodCollector:
    """Puts together what the steps have found in each period. Their answers are by the period's name."""

    tables: MonitoredTables
    rules: Sequence[AlarmRule]
    reference_samples: Mapping[str, MetricSample]
    measured: Mapping[str, SliceMeasurement]
    mixes: Mapping[str, PeriodMix]
    estimated: Mapping[str, Mapping[str, float]]
    drift: Drift

    def collect(self, period: str) -> PeriodMeasurement:
        """Return all that is known of one period."""
        size = self.tables.census.sizes[period]
        measured = self.measured.get(period)
        record = WatchedPeriod(
            period=period,
            rows=size.rows,
            labelled=size.labelled,
            is_judged=measured is not None and self._is_enough(measured.info.rows, period),
            metrics={key: self._make_value(period, key) for key in self.tables.spec.metrics},
            drift=self.drift.periods[period],
        )
        samples = {rule.metric: self._make_sample(period, rule.metric) for rule in self.rules if rule.metric}
        alarmed_columns = {rule.drift for rule in self.rules}
        counts = self.drift.period_counts[period]
        return PeriodMeasurement(
            record,
            samples={key: sample for key, sample in samples.items() if sample},
            drift_counts={name: counts[name] for name in counts if name in alarmed_columns},
            findings=list_findings(self.tables, period, measured) | self.drift.findings[period],
            mix=replace(self.mixes[period], values={}) if period in self.mixes else None,
        )

    def _is_enough(self, measured_rows: int, period: str) -> bool:
        return measured_rows / self.tables.census.sizes[period].rows >= self.tables.settings.min_labelled

    def _get_adjusted_value(self, period: str, key: str) -> AdjustedValue | None:
        return self.mixes[period].values.get(key) if period in self.mixes else None

    def _make_value(self, period: str, key: str) -> PeriodValue:
        estimated = self.estimated.get(period, {}).get(key)
        if period not in self.measured:
            size = self.tables.census.sizes[period]
            reason = "no labels" if size.rows else "no rows"
            return PeriodValue(
                reason="every labelled row lacks a value" if size.labelled else reason, estimated=estimated
            )

        [value] = [value for value in self.measured[period].values if value.metric == key]
        record = PeriodValue(
            value=value.value, low=value.low, high=value.high, reason=value.reason, estimated=estimated
        )
        adjusted = self._get_adjusted_value(period, key)
        if adjusted is None or value.value is None or key not in self.reference_samples:
            return record
        reference = self.reference_samples[key].estimate
        is_clustered = self.tables.data.reader.binding.cluster is not None
        within = estimate_unpaired_difference(adjusted.period, adjusted.reference or reference, related=is_clustered)
        mix = value.value - reference.point - within.point
        return record.with_fields(mix=mix, within=within.point, within_low=within.low, within_high=within.high)

    def _make_sample(self, period: str, key: str) -> MetricSample | None:
        """Return the evidence that a period gives the alarms on this metric, or None if it gives none."""
        measured = self.measured.get(period)
        if measured is None:
            return None
        estimate, own_reference = measured.estimates[list(self.tables.spec.metrics).index(key)], None
        if self.tables.settings.adjust_for:
            # The plain value is no substitute for an adjusted one, since the mix alone could raise an alarm.
            estimate, own_reference = self._get_adjusted_value(period, key) or (None, None)
        rows = measured.info.for_metric(key).rows
        if estimate is None or estimate.low is None or not self._is_enough(rows, period):
            return None
        if period in self.mixes:  # unequal weights, and groups that are left out, make the rows worth fewer
            rows = max(round(rows * self.mixes[period].efficiency), 1)
        return MetricSample(rows, estimate, own_reference)


def _restore_samples(reference: Result) -> dict[str, MetricSample]:
    """Return the reference's estimate of each metric that has a value there."""
    [all_rows] = reference.data.slices
    samples = {}
    for index, value in enumerate(reference.values):
        estimate = restore_estimate(reference, index, {all_rows.slice_id: all_rows})
        if estimate:
            samples[value.metric] = MetricSample(all_rows.for_metric(value.metric).rows, estimate)
    return samples


def _make_blank_watch(
    tables: MonitoredTables, rules: list[AlarmRule], columns: dict[str, WatchedColumn], notices: list[Notice]
) -> Watch:
    reference, settings, spec = tables.reference_result, tables.settings, tables.stated_spec
    assert tables.spec.intervals is not None
    intervals = {
        value.metric: None if value.low is None or value.high is None else (value.low, value.high)
        for value in reference.values
    }
    return Watch(
        status="quiet",
        reference=dict(reference.metrics),
        alarms=[],
        periods=[],
        notices=notices,
        rules=rules,
        columns=columns,
        period=settings.period,
        horizon=settings.horizon,
        level=tables.spec.intervals.level,
        min_labelled=settings.min_labelled,
        adjust_for=list(settings.adjust_for),
        reference_info=ReferenceInfo(
            rows=reference.data.rows, fingerprint=reference.data.fingerprint, intervals=intervals
        ),
        threshold=reference.threshold,
        row_nouns=tables.data.task.row_nouns,
        metric_info=reference.metric_info,
        spec=SpecInfo(name=spec.name, fingerprint=spec.fingerprint, definition=spec.definition),
    )
