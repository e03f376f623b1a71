"""Each kind of notice that only a watch gives has a case, in which it is a note beside a quiet status."""

import pytest
from monitored import simulate
from outcomes import codes

from mlflow_metricspec.core.notices import NoticeKind
from mlflow_metricspec.monitoring import notices


def watch_with_last_week(task="binary", settings=None, **cells):
    """Return the watch of three healthy weeks, in the last of which these columns hold these cells."""
    case = simulate(task, weeks=3, **settings or {})
    is_earlier = case.data.week < 2
    return case.watch(case.data.assign(**{name: case.data[name].where(is_earlier, cells[name]) for name in cells}))


def watch_with_new_class():
    case = simulate("multiclass", weeks=1)
    case.spec["columns"] = {}
    reference = case.reference.assign(prediction=case.reference.target)
    targets = case.data.target.mask(case.data.index < 5, "d")
    return case.watch(case.data.assign(target=targets, prediction=targets), reference=reference)


def watch_with_more_labels():
    case = simulate("binary", weeks=1)
    case.spec["columns"] = {"score": "score", "id": "id"}
    return case.watch(case.data[10:], labels=case.data[["id", "target"]])


def watch_with_few_clusters():
    case = simulate("binary", weeks=1)
    case.spec["intervals"] = {"resamples": 200, "cluster": "shop"}
    return case.watch(
        case.data.assign(shop=case.data.id % 6), reference=case.reference.assign(shop=case.reference.id % 6)
    )


CASES = {
    "few_reference_clusters": watch_with_few_clusters,
    "no_alarm_set": lambda: watch_with_last_week(settings={"alarms": []}),
    "alarm_without_evidence": lambda: watch_with_last_week(target=None),
    "periods_with_few_labels": lambda: watch_with_last_week(target=None),
    "empty_periods": lambda: watch_with_last_week(scored_at="2026-02-10"),
    "periods_without_value": lambda: watch_with_last_week(target=1, score=0.9),
    "new_class": watch_with_new_class,
    "labels_without_rows": watch_with_more_labels,
    "new_category": lambda: watch_with_last_week(settings={"drift": ["region"]}, region="east"),
    "column_all_missing": lambda: watch_with_last_week(settings={"drift": ["income"]}, income=None),
    "new_group": lambda: watch_with_last_week(settings={"adjust_for": ["region"]}, region="east"),
    "group_lacking": lambda: watch_with_last_week(settings={"adjust_for": ["region"]}, region="west"),
}


@pytest.mark.parametrize("code", [kind.code for kind in vars(notices).values() if isinstance(kind, NoticeKind)])
def test_each_notice_of_monitoring_is_a_note_that_raises_no_alarm(code):
    watch = CASES[code]()
    assert code in codes(watch)
    assert (watch.status, {notice.effect for notice in watch.notices}) == ("quiet", {"note"})
