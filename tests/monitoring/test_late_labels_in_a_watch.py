"""Monitored rows may lack their target, in every way that a label can be late. They may not lack their output."""

import numpy as np
import pandas as pd
import pytest
from monitored import TASK_NAMES, simulate
from outcomes import codes, message_of
from sklearn import metrics as sk

import mlflow_metricspec as ms

every_task = pytest.mark.parametrize("task", TASK_NAMES)


def list_sizes(watch):
    return [(period.rows, period.labelled, period.is_judged) for period in watch.periods]


def find_labelled(data):
    """The four weeks have all labels, nine in ten, half, and none."""
    return data.id % 10 < data.week.map({0: 10, 1: 9, 2: 5, 3: 0})


LATE_SIZES = [(200, 200, True), (200, 180, True), (200, 100, False), (200, 0, False)]


def assert_measured_on_labelled_rows(case, watch):
    assert list_sizes(watch) == LATE_SIZES
    half = case.data[find_labelled(case.data) & (case.data.week == 2)]
    expected = ms.compute(case.spec, half, **case.arguments).metrics
    assert {key: value.value for key, value in watch.periods[2].metrics.items()} == pytest.approx(expected)
    assert {(value.value, value.reason) for value in watch.periods[3].metrics.values()} == {(None, "no labels")}
    assert watch.status == "quiet"  # though the model is far worse in the week with half of its labels
    assert "No period after 2026-W03 could be judged" in message_of(watch, "alarm_without_evidence")
    assert "In 2026-W04 and 2026-W05, too few" in message_of(watch, "periods_with_few_labels")


@every_task
@pytest.mark.parametrize("in_csv", [False, True])
def test_empty_targets_are_late_labels(task, in_csv, tmp_path):
    case = simulate(task, weeks=4, worse_from=2, noise=10)
    data = case.data.copy()
    data[case.label_columns] = data[case.label_columns].where(find_labelled(data))
    if in_csv:
        data.to_csv(tmp_path / "data.csv", index=False)
    assert_measured_on_labelled_rows(case, case.watch(tmp_path / "data.csv" if in_csv else data))


def split_off_labels(case):
    """Return the data without its labels, and the table of those that have arrived."""
    is_ranking = case.spec["task"] == "ranking"
    if not is_ranking:
        case.spec["columns"] = case.spec.get("columns", {}) | {"id": "id"}
    keys = ["query", "item"] if is_ranking else ["id"]
    return case.data.drop(columns=case.label_columns), case.data[find_labelled(case.data)][keys + case.label_columns]


@every_task
def test_rows_that_the_labels_lack_are_unlabelled(task):
    case = simulate(task, weeks=4, worse_from=2, noise=10)
    data, labels = split_off_labels(case)
    assert_measured_on_labelled_rows(case, case.watch(data, labels=labels))


@every_task
@pytest.mark.parametrize("form", ["no column", "only nulls", "empty labels", "empty file"])
def test_data_without_any_label_is_watched_and_the_quiet_status_is_explained(task, form, tmp_path):
    case = simulate(task, weeks=2)
    data, labels = split_off_labels(case)
    labels[:0].to_csv(tmp_path / "labels.csv", index=False)
    if form == "only nulls":
        data[case.label_columns] = None
    watch = case.watch(data, labels={"empty labels": labels[:0], "empty file": tmp_path / "labels.csv"}.get(form))
    assert (watch.status, list_sizes(watch)) == ("quiet", [(200, 0, False)] * 2)
    assert watch.notices[0].code == "alarm_without_evidence"
    assert watch.notices[0].message.startswith("No period could be judged for")


def test_drift_and_the_estimate_need_no_labels():
    case = simulate("binary", weeks=3, drift=["income"], alarms=[{"drift": "income", "psi_above": 0.1}])
    data = case.data.drop(columns="target").assign(income=case.data.income * np.where(case.data.week, 3, 1))
    watch = case.watch(data)
    assert [(alarm.drift, alarm.raised) for alarm in watch.alarms] == [("income", "2026-W03")]
    assert watch.periods[0].metrics["roc_auc"].estimated == pytest.approx(watch.reference["roc_auc"], abs=0.05)


def test_a_period_under_the_default_share_feeds_the_alarm_if_the_spec_allows_it():
    case = simulate("binary", weeks=4, worse_from=2, noise=10, min_labelled=0.5)
    watch = case.watch(case.data.assign(target=case.data.target.where(find_labelled(case.data))))
    assert (watch.status, watch.alarms[0].raised) == ("alarm", "2026-W04")


@pytest.mark.parametrize("task", ["binary", "regression", "ranking"])
@pytest.mark.parametrize("week", [0, 3], ids=["labelled", "unlabelled"])
def test_a_missing_output_is_an_error_with_or_without_a_label(task, week):
    case = simulate(task, weeks=4)
    data, labels = split_off_labels(case)
    output = "prediction" if task == "regression" else "score"
    row = data.index[data.week == week][7]
    data.loc[row, output] = np.nan
    with pytest.raises(ms.DataError, match=f"Column '{output}' has a missing value .* in row {row + 1}"):
        case.watch(data, labels=labels)


def test_outputs_that_are_dropped_are_named_and_many_of_them_keep_a_period_from_being_judged():
    case = simulate("binary", weeks=3)
    case.spec["missing"] = "drop"
    is_lost = case.data.id % 20 < case.data.week.map({0: 0, 1: 1, 2: 8})
    watch = case.watch(case.data.assign(score=case.data.score.mask(is_lost)))
    assert list_sizes(watch) == [(200, 200, True), (200, 200, True), (200, 200, False)]
    assert message_of(watch, "missing_outputs").startswith("In 2026-W03 and 2026-W04, `missing: drop` left out")
    assert "alarm_without_evidence" in codes(watch)


def test_a_row_is_rated_once_it_has_every_rating_unless_each_metric_drops_its_own_rows():
    case = simulate("ratings", weeks=2)
    case.spec["metrics"] = case.spec["metrics"] | {"human": {"metric": "mean", "column": "human", "better": "higher"}}
    case.reference["human"] = case.reference.judge
    data = case.data.assign(human=case.data.judge.where((case.data.week == 0) | (case.data.id % 2 == 0)))
    assert list_sizes(case.watch(data)) == [(200, 200, True), (200, 100, False)]

    case.spec["missing"] = "drop"
    watch = case.watch(data)
    assert list_sizes(watch) == [(200, 200, True)] * 2
    assert watch.periods[1].metrics["correct"].value == pytest.approx(data.judge[200:].mean())
    assert [notice.metrics for notice in watch.notices if notice.code == "alarm_without_evidence"] == [["human"]]


def test_one_table_of_judgements_serves_the_data_and_the_reference():
    case = simulate("ranking", weeks=2)
    expected = case.watch()
    judgements = pd.concat([case.reference, case.data])[["query", "item", "target"]]
    data, reference = case.data.drop(columns="target"), case.reference.drop(columns="target")
    watch = case.watch(data, reference=reference, labels=judgements)
    assert (watch.reference, watch.periods) == (expected.reference, expected.periods)
    assert "labels_without_rows" not in codes(watch)

    watch = case.watch(data[50:], reference=reference, labels=judgements)
    assert watch.periods[0].rows == 190
    assert "labels_without_rows" in codes(watch)


def test_the_reference_may_have_its_labels_in_a_table_of_its_own():
    case = simulate("binary", weeks=1)
    case.spec["columns"] = {"score": "score", "id": "id"}
    watch = case.watch(reference=case.reference[["id", "score"]], reference_labels=case.reference[["id", "target"]])
    assert watch.reference["roc_auc"] == pytest.approx(sk.roc_auc_score(case.reference.target, case.reference.score))


def test_the_reference_of_a_forecast_may_have_a_history_of_its_own():
    case = simulate("forecasting", weeks=1)
    history = case.arguments["history"]
    plain, scaled = case.watch(), case.watch(reference_history=history.assign(target=2 * history.target))
    assert scaled.reference["mase"] == pytest.approx(plain.reference["mase"] / 2)
    assert scaled.periods == plain.periods


def test_a_rating_whose_gaps_are_failures_must_have_its_column():
    case = simulate("ratings", weeks=1)
    case.spec["metrics"] = {"correct": {"metric": "mean", "column": "judge", "better": "higher", "missing_as": 0}}
    with pytest.raises(ms.DataError, match="The data has no column 'judge'"):
        case.watch(case.data.drop(columns="judge"))


def test_an_alarm_on_the_drift_of_a_rating_that_is_late_says_so():
    case = simulate("ratings", weeks=2)
    [name] = case.watch().columns
    case.spec["monitor"]["alarms"] = [{"drift": name, "psi_above": 0.1}]
    watch = case.watch(case.data.assign(judge=case.data.judge.where(case.data.week == 0)))
    assert f"after 2026-W02 could be judged for the drift of {name}" in message_of(watch, "alarm_without_evidence")


def test_the_labels_may_cover_more_weeks_than_the_data():
    case = simulate("binary", weeks=4)
    data, labels = split_off_labels(case)
    watch = case.watch(data[data.week > 0], labels=labels)
    assert list_sizes(watch) == LATE_SIZES[1:]
    assert message_of(watch, "labels_without_rows").startswith("The labels have 200 ids that the data lacks")
