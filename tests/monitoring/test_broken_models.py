"""A model that is plainly broken never gets a green "No alarm", and a missing label never ends an alarm."""

import numpy as np
import pytest
from monitored import simulate

from mlflow_metricspec.report.watch.answers import describe_basis, write_headline
from mlflow_metricspec.report.watch.reports import make_chat_message

ACCURACY_ALARM = [{"metric": "accuracy"}]


def add_outlier(data, week):
    return data.assign(prediction=data.prediction.mask(data.index == data.index[data.week == week][0], 1e6))


def reverse_scores(data, is_broken):
    return data.assign(score=data.score.mask(is_broken, 1.0 - data.target))


def test_one_huge_error_does_not_hide_a_week_whose_other_errors_have_tripled():
    case = simulate("regression", weeks=3, worse_from=2)
    watch = case.watch(add_outlier(case.data, week=2))
    assert [(alarm.metric, alarm.raised) for alarm in watch.alarms] == [("mae", "2026-W04"), ("rmse", "2026-W04")]


def test_one_huge_error_in_a_healthy_week_proves_nothing():
    case = simulate("regression", weeks=3)
    assert case.watch(add_outlier(case.data, week=2)).alarms == []


def test_a_metric_that_few_rows_alone_raise_far_above_the_reference_is_not_taken_for_plainly_bad():
    case = simulate("binary", weeks=20, rows=100, reference_rows=100_000, alarms=[{"metric": "ece"}])
    case.spec["metrics"] = ["ece"]
    assert case.watch().alarms == []


def test_one_huge_error_in_the_bad_weeks_does_not_keep_an_alarm_from_ending():
    case = simulate("regression", weeks=8)
    data = case.data.assign(prediction=case.data.prediction.mask(case.data.week.between(1, 2), 10))
    watch = case.watch(add_outlier(data, week=2))
    assert (watch.status, {alarm.since for alarm in watch.alarms}) == ("quiet", {"2026-W03"})


@pytest.mark.parametrize("lacks", ["labels", "rows"])
def test_a_week_without_the_failing_group_ends_no_alarm(lacks):
    case = simulate("binary", weeks=6, rows=500, adjust_for=["region"], min_labelled=0.5, alarms=ACCURACY_ALARM)
    is_west = case.data.region == "west"
    data = reverse_scores(case.data, is_west & (case.data.week < 4))
    is_unseen = is_west & case.data.week.between(2, 3)
    data = data.assign(target=data.target.mask(is_unseen)) if lacks == "labels" else data[~is_unseen]
    assert case.watch(data[data.week < 4]).status == "alarm"
    [alarm] = case.watch(data).alarms
    assert alarm.ended in ("2026-W06", "2026-W07")


def test_a_constant_score_that_leaves_a_metric_undefined_is_no_green():
    case = simulate("binary", weeks=3)
    case.spec["metrics"] = ["precision"]
    watch = case.watch(case.data.assign(score=case.data.score.mask(case.data.week == 2, 0)))
    assert write_headline(watch) == ("No alarm, but precision could not be judged in 2026-W04", "inconclusive")


def test_missing_scores_are_not_taken_for_late_labels():
    case = simulate("binary", weeks=3, alarms=ACCURACY_ALARM)
    case.spec["missing"] = "drop"
    watch = case.watch(case.data.assign(score=case.data.score.mask(case.data.week == 2, np.nan)))
    assert write_headline(watch).tone == "inconclusive"
    assert describe_basis(watch).endswith("In 2026-W04, too many rows lack the model's output or another value.")


def test_a_failing_new_group_is_not_explained_away_as_mix():
    case = simulate("binary", weeks=3, adjust_for=["region"], alarms=ACCURACY_ALARM)
    is_new = (case.data.week == 2) & (case.data.id % 2 == 0)
    watch = case.watch(reverse_scores(case.data, is_new).assign(region=case.data.region.mask(is_new, "east")))
    assert (
        write_headline(watch).text == "No alarm, but accuracy is worse in 2026-W04, and no alarm covers the new groups"
    )
    assert "region = east" in make_chat_message(watch)


def test_a_column_of_groups_that_turns_all_missing_is_named_as_the_obstacle():
    case = simulate("binary", weeks=3, adjust_for=["region"], alarms=ACCURACY_ALARM)
    watch = case.watch(case.data.assign(region=case.data.region.mask(case.data.week == 2)))
    assert write_headline(watch).tone == "inconclusive"
    assert describe_basis(watch).endswith("too few rows are in the reference's groups of region.")
