"""The kinds of notice that monitoring can give. docs/notices.md shows their texts.

All are notes, since a watch has no pass to withhold. A watch also keeps the notices of evaluating its reference.
"""

from collections.abc import Sequence

from ..core.notices import NoticeKind

_MAX_NAMED_PERIODS = 5


def describe_periods(names: Sequence[str]) -> str:
    """Return a phrase such as "2026-W05", "2026-W05 and 2026-W09", or "12 periods from 2026-W05 to 2026-W31"."""
    if len(names) > _MAX_NAMED_PERIODS:
        return f"{len(names):,} periods from {names[0]} to {names[-1]}"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


NO_ALARM_SET = NoticeKind(
    code="no_alarm_set",
    effect="note",
    situation="`monitor.alarms` is empty, or the reference gives a metric no interval for its default alarm.",
    advice="The status says nothing about such a metric. Its values are still shown.",
)
ALARM_WITHOUT_EVIDENCE = NoticeKind(
    code="alarm_without_evidence",
    effect="note",
    situation="An alarm has had no period to judge, or none since some time, as when labels are late.",
    advice="The status tells only about the periods that were judged. Monitor again when the labels have arrived.",
)
EMPTY_PERIODS = NoticeKind(
    code="empty_periods",
    effect="note",
    situation="Some periods between the first and the last have no rows.",
    advice="They are listed without values, and neither raise nor end an alarm.",
)
PERIODS_WITH_FEW_LABELS = NoticeKind(
    code="periods_with_few_labels",
    effect="note",
    situation="In some periods, a smaller share of the rows than `monitor.min_labelled` could be measured.",
    advice="They are shown, and feed no alarm on a metric, since the first labels to arrive are seldom typical.",
)
PERIODS_WITHOUT_VALUE = NoticeKind(
    code="periods_without_value",
    effect="note",
    situation="A metric has no value or no interval in some periods that have labels, as with a single class.",
    advice="Those periods do not feed its alarm. If they are many, choose a longer `monitor.period`.",
)
FEW_REFERENCE_CLUSTERS = NoticeKind(
    code="few_reference_clusters",
    effect="note",
    situation="The reference of a watch has fewer than 10 effective clusters.",
    advice="Even a collapse may then raise no alarm, and the headline says so. Use a reference with more clusters.",
)
NEW_CLASS = NoticeKind(
    code="new_class",
    effect="note",
    situation="Some periods have a class that is the target of no row of the reference.",
    advice="Its rows count like any other. If it is here to stay, renew the reference.",
)
LABELS_WITHOUT_ROWS = NoticeKind(
    code="labels_without_rows",
    effect="note",
    situation="In monitoring, the labels have ids or queries that the data lacks, as when they cover more weeks.",
    advice="They belong to no period, so they are not used. If the model failed on them, add their rows to the data.",
)
NEW_CATEGORY = NoticeKind(
    code="new_category",
    effect="note",
    situation="A column whose drift is watched has categories that the reference lacks.",
    advice="They count in the column's PSI. If they are here to stay, check the model on them and renew the reference.",
)
COLUMN_ALL_MISSING = NoticeKind(
    code="column_all_missing",
    effect="note",
    situation="A column whose drift is watched has no value in any row of a period, though it has in the reference.",
    advice="Missing values have a bin of their own, so the column's PSI shows this. Check the job that fills it.",
)
NEW_GROUP = NoticeKind(
    code="new_group",
    effect="note",
    situation="A period has a group of `monitor.adjust_for` that the reference has no or too few rows of.",
    advice="No alarm on a metric covers these rows, so the message gives their metrics. Add some to the reference.",
)
GROUP_LACKING = NoticeKind(
    code="group_lacking",
    effect="note",
    situation="A period has no or too few labelled rows of one of the reference's groups of `monitor.adjust_for`.",
    advice="That period is compared with the reference in the other groups. A longer `period` gives more rows.",
)
