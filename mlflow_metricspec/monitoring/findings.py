"""Writes the notices of a watch: what may mislead in its tables and its periods, and which alarms had nothing to judge.

A *finding* is a fact about one period, such as a class that it lacks. Each period keeps its own, and the periods with
the same finding then share one notice.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..core.errors import quote_values
from ..core.notices import Notice, NoticeKind
from ..engine.notices import BINNED_RANKS, LONG_TAIL, MISSING_OUTPUTS, ROWS_LEFT_OUT, UNPAIRED_SPARK_ROWS
from ..engine.profile import Profile
from ..engine.slice_measurement import SliceMeasurement
from ..inference.stored import MIN_CLUSTERS, has_too_few_clusters
from ..table.batch import is_spark
from ..tasks.notices import ABSENT_CLASS
from . import notices
from .measurements import Measurements, PeriodMeasurement
from .mix import check_groups
from .records import AlarmRule
from .tables import MonitoredTables

_MAX_LISTED = 5  # metrics, classes or columns, in a message

_MESSAGE_BY_KIND = {
    MISSING_OUTPUTS: "In {periods}, `missing: drop` left out rows that lack the model's output, for {names}. A model "
    "looks better without its hard rows. Fill in what was served or, for a rating, state `missing_as`.",
    notices.PERIODS_WITHOUT_VALUE: "In {periods}, the labels or the model's outputs are too few or too much alike to "
    "give {names} a value with an interval, which an alarm needs.",
    ABSENT_CLASS: "In {periods}, no row has a certain class of the reference as its target: {names}.",
    notices.NEW_CLASS: "In {periods}, rows have a class that the reference lacks: {names}.",
    LONG_TAIL: "In {periods}, intervals may be too narrow: a few extreme rows decide {names}.",
    BINNED_RANKS: "In {periods}, there are too many values to rank exactly, so they were binned for {names}. The "
    "intervals and the alarms allow for that.",
    notices.NEW_CATEGORY: "In {periods}, rows have a category that the reference lacks, in the column {names}.",
    notices.COLUMN_ALL_MISSING: "In {periods}, every value is missing in the column {names}.",
}
"""The message for each kind of finding. Its `names` are those of metrics, classes or columns."""

_KINDS_ABOUT_METRICS = (MISSING_OUTPUTS, notices.PERIODS_WITHOUT_VALUE, LONG_TAIL, BINNED_RANKS)


# From the tables


def check_tables(tables: MonitoredTables, data_profile: Profile) -> Iterator[Notice]:
    """Yield the notices about the reference, and about the monitored data as a whole."""
    for notice in tables.notices:
        yield _as_note(notice)
    for notice in tables.reference_result.notices:
        yield _as_note(notice).with_fields(message=f"In the reference: {notice.message}")
    [reference_size] = tables.reference_result.data.slices
    if has_too_few_clusters(tables.reference_result, reference_size):
        yield notices.FEW_REFERENCE_CLUSTERS.notice(
            f"The reference has only {reference_size.units:,} effective clusters. With fewer than {MIN_CLUSTERS}, even "
            "a collapse may raise no alarm. Use a reference with more, or a finer `intervals.cluster`."
        )
    for notice in data_profile.make_counted_notices():
        yield _as_note(notice)

    incomplete_rows = data_profile.dropped_rows - data_profile.rows_without_output - data_profile.unrated_rows
    if incomplete_rows:
        columns = quote_values(data_profile.missing_by_column)
        yield ROWS_LEFT_OUT.notice(f"Left out {incomplete_rows:,} labelled rows for a missing value in {columns}.")
    if tables.count_unused_groups():
        yield notices.LABELS_WITHOUT_ROWS.notice(
            "Some judged queries have no row, and are left out. If the model returned nothing for them, its values "
            "are too good. Then give each a row, with its time and an empty list."
        )
    binding = tables.data.reader.binding
    if is_spark(tables.data.table) and binding.id is None and binding.cluster is None:
        yield UNPAIRED_SPARK_ROWS.notice(
            "Without `columns.id`, rows on Spark are known by partition and position. So the intervals of earlier "
            "periods vary a little as the table grows, and with them the period in which an alarm was raised."
        )


def list_findings(tables: MonitoredTables, period: str, measured: SliceMeasurement | None) -> dict[str, list[str]]:
    """Return what one period gives cause for a notice about, as `PeriodMeasurement.findings` holds it.

    `measured` is None if no row of the period could be measured.
    """
    names_by_kind: dict[NoticeKind, list[str]] = {}
    if measured:
        estimates = dict(zip(tables.spec.metrics, measured.estimates, strict=True))
        reference = tables.reference_result
        with_interval = [value.metric for value in reference.values if value.low is not None]
        without_interval = {value.metric for value in measured.values if value.low is None}
        is_in_reference = np.array(reference.class_shares) > 0
        is_in_period = measured.scanned.sample_size.class_rows > 0
        names_by_kind = {
            MISSING_OUTPUTS: list(measured.subset_sizes),
            notices.PERIODS_WITHOUT_VALUE: [key for key in with_interval if key in without_interval],
            ABSENT_CLASS: [reference.data.classes[index] for index in np.flatnonzero(is_in_reference & ~is_in_period)],
            notices.NEW_CLASS: [
                reference.data.classes[index] for index in np.flatnonzero(is_in_period & ~is_in_reference)
            ],
            LONG_TAIL: [key for key, estimate in estimates.items() if estimate and estimate.long_tails],
            BINNED_RANKS: [value.metric for value in measured.values if value.error_bound],
        }
        for kind in (ABSENT_CLASS, notices.NEW_CLASS):  # there may be thousands of classes
            names_by_kind[kind] = names_by_kind[kind][: _MAX_LISTED + 1]
    if tables.census.sizes[period].without_output:
        names_by_kind[MISSING_OUTPUTS] = list(tables.spec.metrics)
    return {kind.code: names for kind, names in names_by_kind.items() if names}


# From the measurements alone


def check_periods(measurements: Measurements) -> Iterator[Notice]:
    """Yield the notices about the periods, with those first that say what the status does not cover."""
    periods = measurements.periods
    watch = measurements.blank_watch
    yield from _check_evidence(watch.rules, periods)

    empty = [period for period in periods if not period.record.rows]
    if empty:
        yield notices.EMPTY_PERIODS.notice(f"There are no rows in {_describe_periods(empty)}.")
    unjudged = [period for period in periods if period.record.rows and not period.record.is_judged]
    if unjudged:
        yield notices.PERIODS_WITH_FEW_LABELS.notice(
            f"In {_describe_periods(unjudged)}, too few {watch.row_nouns[1]} have a label and an output to feed an "
            f"alarm on a metric (`min_labelled` is {watch.min_labelled:.12g})."
        )
    yield from check_groups({period.record.period: period.mix for period in periods if period.mix}, watch.reference)
    for kind, message in _MESSAGE_BY_KIND.items():
        affected = [period for period in periods if kind.code in period.findings]
        if not affected:
            continue
        names = list(dict.fromkeys(name for period in affected for name in period.findings[kind.code]))
        quoted_names = quote_values(names[:_MAX_LISTED]) + (" and others" if len(names) > _MAX_LISTED else "")
        message = message.format(periods=_describe_periods(affected), names=quoted_names)
        yield _as_note(kind.notice(message, metrics=names if kind in _KINDS_ABOUT_METRICS else []))


def _check_evidence(rules: Sequence[AlarmRule], periods: Sequence[PeriodMeasurement]) -> Iterator[Notice]:
    """Yield a notice for the alarms that the latest period did not feed. Those last fed at the same time share one."""
    rules_by_last_period: dict[str | None, list[AlarmRule]] = {}
    for rule in rules:
        fed = [period for period in periods if rule.metric in period.samples or rule.drift in period.drift_counts]
        rules_by_last_period.setdefault(fed[-1].record.period if fed else None, []).append(rule)
    rules_by_last_period.pop(periods[-1].record.period, None)

    for last_period, unfed_rules in rules_by_last_period.items():
        subjects = dict.fromkeys(rule.metric or f"the drift of {rule.drift}" for rule in unfed_rules)
        when, what = ("", "") if last_period is None else (f" after {last_period}", " since then")
        yield notices.ALARM_WITHOUT_EVIDENCE.notice(
            f"No period{when} could be judged for {', '.join(subjects)}. So the status says nothing about "
            f"{'them' if len(subjects) > 1 else 'it'}{what}.",
            metrics=list(dict.fromkeys(rule.metric for rule in unfed_rules if rule.metric)),
        )


def _describe_periods(periods: Sequence[PeriodMeasurement]) -> str:
    return notices.describe_periods([period.record.period for period in periods])


def _as_note(notice: Notice) -> Notice:
    """Return the notice as a note, since a watch has no pass to withhold."""
    return notice.with_fields(effect="note")
