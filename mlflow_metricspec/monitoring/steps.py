"""Monitoring from start to end, in two halves.

1. `measure_periods` reads the tables, and keeps what each period shows.
2. `build_watch` reads no table. It goes through the periods in order, and raises and ends the alarms.

So periods that an earlier call measured can be put in between the two.
"""

from collections.abc import Sequence

from ..engine.slice_measurement import SliceMeasurement
from ..inference.stored import restore_estimate
from ..result.model import Result
from ..result.settings import SpecInfo
from .alarms import AlarmBudget, MetricSample, raise_drift_alarms, raise_metric_alarms
from .findings import check_periods, check_tables, list_findings
from .measurements import Measurements, PeriodMeasurement
from .periods import measure_metrics_by_period
from .records import AlarmRule, PeriodValue, RaisedAlarm, ReferenceInfo, Watch, WatchedPeriod
from .rules import resolve_rules
from .tables import MonitoredTables


def measure_periods(tables: MonitoredTables) -> Measurements:
    """Return the metrics and the drift of each period, with the evidence that the alarms need."""
    rules, rule_notices = resolve_rules(tables, tables.settings.drift)
    alarmed_metrics = [rule.metric for rule in rules if rule.metric]
    measured = measure_metrics_by_period(tables)
    periods = [_collect_period(tables, name, measured.by_period.get(name), alarmed_metrics) for name in tables.periods]
    notices = [*rule_notices, *check_tables(tables, measured.profile)]
    blank_watch = _make_blank_watch(tables, rules).with_fields(notices=notices)
    return Measurements(blank_watch, _restore_samples(tables.reference_result, alarmed_metrics), {}, periods)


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
    budget = AlarmBudget(watch.horizon, watch.level, len(watch.rules))
    if rule.metric:
        samples = {period.record.period: period.samples.get(rule.metric) for period in measurements.periods}
        reference = measurements.reference_samples[rule.metric]
        return raise_metric_alarms(rule, watch.metric_info[rule.metric], reference, samples, budget)
    assert rule.drift is not None
    counts = {period.record.period: period.drift_counts.get(rule.drift) for period in measurements.periods}
    return raise_drift_alarms(rule, measurements.reference_counts[rule.drift], counts, budget)


def _collect_period(
    tables: MonitoredTables, name: str, measured: SliceMeasurement | None, alarmed_metrics: Sequence[str]
) -> PeriodMeasurement:
    """Return all that is known of one period. `measured` is None if none of its rows could be measured."""
    size = tables.census.sizes[name]

    def is_enough(measured_rows: int) -> bool:
        return measured_rows > 0 and measured_rows / size.rows >= tables.settings.min_labelled

    reason = "no row has both a label and an output" if size.labelled else "no labels" if size.rows else "no rows"
    values = dict.fromkeys(tables.spec.metrics, PeriodValue(reason=reason))
    samples = {}
    if measured:
        for value, estimate in zip(measured.values, measured.estimates, strict=True):
            key = value.metric
            values[key] = PeriodValue(value=value.value, low=value.low, high=value.high, reason=value.reason)
            rows = measured.info.for_metric(key).rows
            if key in alarmed_metrics and estimate and estimate.low is not None and is_enough(rows):
                samples[key] = MetricSample(rows, estimate)
    is_judged = measured is not None and is_enough(measured.info.rows)
    record = WatchedPeriod(
        period=name, rows=size.rows, labelled=size.labelled, is_judged=is_judged, metrics=values, drift={}
    )
    return PeriodMeasurement(record, samples, {}, list_findings(tables, name, measured))


def _restore_samples(reference: Result, keys: Sequence[str]) -> dict[str, MetricSample]:
    """Return the reference's estimate of each of these metrics."""
    [all_rows] = reference.data.slices
    samples = {}
    for index, value in enumerate(reference.values):
        estimate = restore_estimate(reference, index, {all_rows.slice_id: all_rows})
        if estimate and value.metric in keys:
            samples[value.metric] = MetricSample(all_rows.for_metric(value.metric).rows, estimate)
    return samples


def _make_blank_watch(tables: MonitoredTables, rules: list[AlarmRule]) -> Watch:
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
        rules=rules,
        columns={},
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
