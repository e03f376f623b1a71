"""Each period's metrics equal an evaluation of its rows, and nothing that comes later changes them."""

import numpy as np
import pandas as pd
import pytest
from isolation import isolated
from monitored import TASK_NAMES, simulate
from outcomes import codes, message_of
from sklearn import metrics as sk

import mlflow_metricspec as ms
from mlflow_metricspec.engine import scan

every_task = pytest.mark.parametrize("task", TASK_NAMES)


def list_values(watch, key):
    return [period.metrics[key].value for period in watch.periods]


@every_task
def test_each_period_has_the_values_of_evaluating_its_rows_and_a_real_drop_raises_an_alarm(task):
    case = simulate(task, weeks=4, worse_from=2)
    watch = case.watch()
    assert watch.reference == pytest.approx(ms.compute(case.spec, case.reference, **case.arguments).metrics)
    assert [period.period for period in watch.periods] == ["2026-W02", "2026-W03", "2026-W04", "2026-W05"]
    for period, (_, rows) in zip(watch.periods, case.data.groupby("week"), strict=True):
        expected = ms.compute(case.spec, rows.drop(columns="scored_at"), **case.arguments)
        assert {key: value.value for key, value in period.metrics.items()} == pytest.approx(expected.metrics)
        assert (period.rows, period.labelled, period.is_judged) == (200, 200, True)
        assert all(value.low < value.value < value.high for value in period.metrics.values())
    assert watch.status == "alarm"
    assert watch.alarms[0].raised == "2026-W04"


@pytest.mark.parametrize("settings", [{"columns": {"score": "score", "id": "id"}}, {"intervals": {"cluster": "shop"}}])
def test_with_ids_or_clusters_a_period_has_the_interval_of_evaluating_its_rows(settings):
    case = simulate("binary", weeks=2)
    case.spec |= settings
    case.data["shop"], case.reference["shop"] = case.data.id % 40, case.reference.id % 40
    value = case.watch().periods[1].metrics["roc_auc"]
    expected = ms.compute(case.spec, case.data[case.data.week == 1]).values[0]
    assert (value.low, value.high) == pytest.approx((expected.low, expected.high))


def test_weights_count_in_the_values_and_rows_of_weight_zero_or_an_ignored_label_are_no_rows():
    case = simulate("binary", weeks=2)
    case.spec |= {"columns": {"score": "score", "weight": "w"}, "ignore_label": -1}
    case.data["w"], case.reference["w"] = case.data.id % 4, 1
    case.data.loc[case.data.id % 4 == 1, "target"] = -1
    watch = case.watch()
    counted = case.data[case.data.w > 1].groupby("week")
    expected = [sk.roc_auc_score(rows.target, rows.score, sample_weight=rows.w) for _, rows in counted]
    assert list_values(watch, "roc_auc") == pytest.approx(expected)
    assert [(period.rows, period.labelled) for period in watch.periods] == [(100, 100)] * 2


@every_task
def test_periods_that_are_mixed_in_anywhere_change_no_earlier_period_or_alarm(task, monkeypatch):
    monkeypatch.setattr(scan, "_LARGE_BATCH_ROWS", 1024)
    case = simulate(task, weeks=8, worse_from=2, noise=2.0)
    shuffled = case.data.sample(frac=1, random_state=0)
    earlier, whole = case.watch(shuffled[shuffled.week < 5]), case.watch(shuffled)
    pd.testing.assert_frame_equal(whole.to_frame()[:5], earlier.to_frame(), rtol=1e-6)
    assert earlier.alarms
    assert [alarm.raised for alarm in whole.alarms][: len(earlier.alarms)] == [alarm.raised for alarm in earlier.alarms]


def test_periods_that_are_sorted_alike_do_not_look_paired():
    alarms = 0
    for seed in range(10):
        case = simulate("regression", weeks=8, rows=300, reference_rows=300, seed=seed)
        data, reference = (
            table.assign(error=abs(table.target - table.prediction)) for table in (case.data, case.reference)
        )
        alarms += bool(case.watch(data.sort_values(["week", "error"]), reference=reference.sort_values("error")).alarms)
    assert alarms <= 1


def test_a_class_that_comes_later_is_a_finding_and_changes_no_earlier_period():
    case = simulate("multiclass", weeks=3)
    case.spec["columns"] = {}
    for table in (case.data, case.reference):
        table["prediction"] = table[["p_a", "p_b", "p_c"]].idxmax(axis=1).str[-1]
    case.data.loc[case.data.index[-20:], "target"] = "ab"
    earlier, whole = case.watch(case.data[case.data.week < 2]), case.watch()
    metric_columns = ["f1", "f1.low", "f1.high"]
    pd.testing.assert_frame_equal(whole.to_frame()[metric_columns][:2], earlier.to_frame()[metric_columns], rtol=1e-9)
    assert whole.reference_info.intervals["f1"] == pytest.approx(earlier.reference_info.intervals["f1"], rel=1e-9)
    last = case.data[case.data.week == 2]
    assert list_values(whole, "f1")[2] == pytest.approx(sk.f1_score(last.target, last.prediction, average="macro"))
    assert message_of(whole, "new_class") == "In 2026-W04, rows have a class that the reference lacks: 'ab'."


def test_a_metric_of_a_class_that_only_the_reference_has_is_undefined():
    case = simulate("multiclass", weeks=2)
    case.spec |= {"columns": {}, "metrics": {"recall": {"class": "c"}}}
    case.reference["prediction"] = case.reference.target.shift(fill_value="a")
    watch = case.watch(case.data.assign(prediction="a").replace({"target": {"c": "b"}}))
    assert list_values(watch, "recall") == [None, None]
    assert "'c'" in message_of(watch, "absent_class")


def test_lists_of_labels_are_read_with_the_labels_of_both_tables():
    reference = pd.DataFrame({"target": [["a", "b"], ["c", "d"]] * 20, "prediction": [["a"], ["c", "d"]] * 20})
    data = pd.DataFrame({"target": [["a", "b"]] * 20, "prediction": [["a"]] * 20, "at": "2026-01-05"})
    spec = {"task": "multilabel", "metrics": ["hamming_loss"], "monitor": {"time": "at", "period": "day"}}
    assert list_values(ms.monitor(spec, data, reference), "hamming_loss") == [1 / 4]


def test_a_model_whose_scores_turn_upside_down_raises_an_alarm_and_no_error():
    case = simulate("binary", weeks=3)
    watch = case.watch(case.data.assign(score=1 - case.data.score, prediction=case.data.target))
    assert (watch.status, watch.alarms[0].raised) == ("alarm", "2026-W02")


def test_a_plugins_metric_has_an_alarm_unless_it_is_a_total():
    class Youden(ms.Metric):
        name = "youden"
        tasks = ("binary",)
        better = "higher"

        def statistics(self):
            return [ms.Outcomes()]

        def formula(self, counts):
            return counts.tp / counts.positives - counts.fp / counts.negatives

    class Caught(Youden):
        name = "caught"

        def formula(self, counts):
            return counts.tp

    case = simulate("binary", weeks=3, worse_from=1)
    case.spec["metrics"] = ["youden", "caught"]
    with isolated():
        ms.register(Youden)
        ms.register(Caught)
        watch = case.watch()
        assert [alarm.metric for alarm in watch.alarms] == [rule.metric for rule in watch.rules] == ["youden"]
        assert "caught can have no alarm, as it is a total" in message_of(watch, "no_alarm_set")
        case.spec["monitor"]["alarms"] = [{"metric": "caught"}]
        with pytest.raises(ms.DataError, match="caught can have no alarm"):
            case.watch()


def test_a_percentage_is_a_share_of_the_references_value():
    watch = simulate("regression", weeks=2, alarms=[{"metric": "mae", "worse_by": "5 %"}]).watch()
    assert watch.rules[0].worse_by == pytest.approx(0.05 * watch.reference["mae"])


def test_gates_baseline_slices_and_charts_play_no_part():
    case = simulate("binary", weeks=2)
    plain = case.watch()
    case.spec |= {
        "gates": [{"metric": "roc_auc", "better_by": 0.5}],
        "baseline": "models:/absent@champion",
        "slices": ["absent"],
        "discover": {},
        "artifacts": ["roc"],
    }
    watch = case.watch()
    assert (watch.status, watch.periods, codes(watch)) == ("quiet", plain.periods, [])
    assert watch.spec.fingerprint == ms.load_spec(case.spec).fingerprint


def test_the_change_is_split_by_the_references_bins_of_a_slice():
    case = simulate("regression", weeks=2, rows=600, adjust_for=["wealth"])
    case.spec["slices"] = {"wealth": {"columns": "income", "bins": {"quantiles": 2}}}
    case.data["income"] *= 1.5
    watch = case.watch()
    is_rich = case.reference.income >= np.sort(case.reference.income)[500]
    [edge] = case.open_tables().reference_result.used.bins["wealth"]["income"]
    assert (is_rich == (case.reference.income >= edge)).all()
    rows = case.data[case.data.week == 1]
    errors = abs(rows.target - rows.prediction)
    value = watch.periods[1].metrics["mae"]
    assert value.within == pytest.approx(errors.groupby(rows.income >= edge).mean().mean() - watch.reference["mae"])
    assert value.mix + value.within == pytest.approx(errors.mean() - watch.reference["mae"])
    assert value.within_low < value.within < value.within_high
