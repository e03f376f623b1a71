"""`ms.per_row`, against losses that are worked out by hand, by scikit-learn, or by evaluating a unit alone."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from task_cases import TASKS, case

import mlflow_metricspec as ms
from mlflow_metricspec.engine.scan import Scan
from mlflow_metricspec.tasks.units import list_metrics_with_losses

RANDOM_SEED = 0
REGRESSION = {"task": "regression", "metrics": ["mae"]}


def make_scores(rows=200):
    random = np.random.default_rng(RANDOM_SEED)
    target = random.integers(0, 2, rows)
    logit, old_logit = 2 * target - 1 + random.normal(0, 1.5, (2, rows))
    return pd.DataFrame({"target": target, "logit": logit, "score": sigmoid(logit), "old": sigmoid(old_logit)})


def sigmoid(logit):
    return 1 / (1 + np.exp(-logit))


@pytest.mark.parametrize("task_class", TASKS, ids=lambda task_class: task_class.name)
def test_a_units_loss_is_the_metric_on_its_rows_alone(task_class):
    example = case(task_class, rows=40)
    spec = example.spec | {"slices": [], "intervals": None, "artifacts": []}
    entries = ms.load_spec(spec).metrics
    keys = list_metrics_with_losses(entries)
    unit_of_row = example.table["id"].factorize()[0]
    # A slice for each unit gives every metric on that unit alone. A count is by weight, and a row's loss is not.
    by_unit = ms.compute(spec | {"slices": ["unit"]}, example.table.assign(unit=unit_of_row), history=example.history)
    weights = example.table.groupby(unit_of_row)["w"].first().to_numpy()
    assert keys
    for key in keys:
        info = by_unit.metric_info[key]
        values = np.array([value.value for value in by_unit.values if value.metric == key and value.slice], float)
        expected = [-info.signed_score(value) for value in (values / weights if key in by_unit.counts else values)]
        losses = ms.per_row(spec, example.table, metric=key, history=example.history)
        np.testing.assert_allclose(losses["loss"], expected, rtol=1e-9, atol=1e-12, err_msg=key)
    assert losses["row"].tolist() == (np.unique(unit_of_row, return_index=True)[1] + 1).tolist()
    assert losses["baseline_loss"].isna().all()


def test_the_metrics_that_give_a_row_a_loss():
    def list_usable(name):
        [task_class] = [task_class for task_class in TASKS if task_class.name == name]
        return set(list_metrics_with_losses(ms.load_spec(case(task_class, rows=20).spec).metrics))

    counts = {"true_positives", "false_positives", "false_negatives", "true_negatives"}
    assert list_usable("binary") == {"accuracy", "cost", "log_loss", "brier", "mean", *counts}
    assert list_usable("multiclass") == {"accuracy", "log_loss", "brier", "top_k_accuracy", "mean"}
    assert {"rmse", "huber", "pinball", "bias", "max_error", "median_absolute_error", "wape"} < list_usable(
        "regression"
    )
    assert {"mase", "rmsse", "wql", "msis", "coverage"} < list_usable("forecasting")
    assert "r2" not in list_usable("regression")


def test_the_table_has_the_rows_that_are_evaluated_with_their_numbers_and_ids(monkeypatch):
    monkeypatch.setattr(Scan, "batch_rows", 2)
    table = pd.DataFrame(
        {
            "key": [70, 60, 50, 40, 30, 20],
            "prediction": [1.0, None, 5.0, 2.0, 0.0, 9.0],
            "old": [2.0, 2.0, 2.0, None, 2.0, 2.0],
            "w": [1, 1, 0, 1, 3, 1],
        },
        index=list("abcdef"),
    )
    labels = pd.DataFrame({"key": [20, 30, 40, 50, 60, 70], "target": [6.0, 5.0, 4.0, 3.0, 2.0, 1.0]})
    spec = REGRESSION | {"columns": {"id": "key", "weight": "w"}, "missing": "drop"}
    expected = {"row": [1, 5, 6], "id": [70, 30, 20], "loss": [0.0, 5.0, 3.0], "baseline_loss": [1.0, 3.0, 4.0]}
    losses = ms.per_row(spec, table, baseline="column:old", labels=labels)
    pd.testing.assert_frame_equal(losses, pd.DataFrame(expected, index=list("aef")))


def test_rows_are_counted_through_several_files(tmp_path):
    table = pd.DataFrame({"target": np.arange(9.0), "prediction": 0})
    for part in range(3):
        table[3 * part : 3 * part + 3].to_csv(tmp_path / f"{part}.csv", index=False)
    losses = ms.per_row(REGRESSION, tmp_path / "*.csv")
    assert losses["row"].tolist() == list(range(1, 10))
    assert losses["loss"].tolist() == list(range(9))
    assert losses["id"].isna().all()


def test_the_natural_loss_of_probabilities_is_the_log_loss():
    table = make_scores()
    spec = {"task": "binary", "metrics": ["roc_auc"]}
    losses = ms.per_row(spec, table, baseline="column:old")
    np.testing.assert_allclose(losses["loss"], -np.log(np.where(table.target, table.score, 1 - table.score)))
    assert losses["baseline_loss"].mean() == pytest.approx(sk.log_loss(table.target, table.old))
    of_logits = ms.per_row(spec | {"score_kind": "logit"}, table, columns={"score": "logit"})
    np.testing.assert_allclose(of_logits["loss"], losses["loss"])


@pytest.mark.parametrize("sign", [1, -1])
def test_the_natural_loss_of_other_scores_is_the_distance_on_the_wrong_side_of_the_threshold(sign):
    table = make_scores()
    points = 600 + 40 * sign * table.logit
    spec = {"task": "binary", "metrics": ["f1"], "threshold": 610, "score_kind": "positive" if sign > 0 else "negative"}
    losses = ms.per_row(spec, table.assign(score=points))
    np.testing.assert_allclose(losses["loss"], sign * (1 - 2 * table.target) * (points - 610) / points.std(ddof=0))


def test_scores_without_a_threshold_have_the_same_losses_on_any_scale():
    table = make_scores()
    table = table.assign(score=table.logit, old=600 + 40 * table.logit)
    spec = {"task": "binary", "metrics": ["roc_auc"]}
    losses = ms.per_row(spec, table, baseline="column:old")
    midpoint = table.groupby("target")["logit"].mean().mean()
    expected = (1 - 2 * table.target) * (table.logit - midpoint) / table.logit.std(ddof=0)
    np.testing.assert_allclose(losses["loss"], expected)
    assert dict(ms.compute(spec, table, baseline="column:old").changes) == {"worse": 0, "better": 0, "same": 200}


def test_class_scores_that_are_no_probabilities_lose_by_the_lead_of_the_best_other_class():
    table = {"target": [0, 1, 2], "score": [[5.0, 1.0, -2.0], [9.0, -1.0, 3.0], [0.0, 2.0, 1.5]]}
    spec = {"task": "multiclass", "columns": {"score": "score"}, "metrics": ["accuracy"]}
    assert ms.per_row(spec, table)["loss"].tolist() == [-4, 10, 0.5]


def test_a_row_with_several_labels_loses_by_the_labels_that_are_not_ignored():
    table = {"target": [[1, 0, -100], [0, 1, 1]], "score": [[0.5, 0.75, 0.99], [0.1, 0.2, 0.9]]}
    spec = {
        "task": "multilabel",
        "classes": list("abc"),
        "ignore_label": -100,
        "metrics": {"f1": {"average": "samples"}},
    }
    expected = [-np.log([0.5, 0.25]).mean(), -np.log([0.9, 0.2, 0.9]).mean()]
    np.testing.assert_allclose(ms.per_row(spec, table)["loss"], expected)
    np.testing.assert_allclose(ms.per_row(spec, table, metric="f1")["loss"], [-2 / 3, -2 / 3])
    labels = {"target": [["a"], ["a", "b"]], "prediction": [["b", "c"], ["a", "b"]]}
    assert ms.per_row({"task": "multilabel", "metrics": ["f1"]}, labels)["loss"].tolist() == [3, 0]


def test_a_metric_with_its_own_threshold_gives_losses_at_that_threshold():
    table = make_scores().assign(amount=np.arange(200.0))
    cost = {"false_positive": 2, "false_negative": {"column": "amount"}, "threshold": 0.8}
    losses = ms.per_row({"task": "binary", "metrics": {"cost": cost}}, table, metric="cost")
    is_flagged = table.score >= 0.8
    assert losses["loss"].tolist() == np.where(table.target, ~is_flagged * table.amount, 2 * is_flagged).tolist()


def test_a_loss_is_nan_only_in_the_rows_where_it_is_undefined():
    table = {"target": [2.0, 0.0, -3.0], "prediction": [1.0, 1.0, 0.0]}
    spec = {"task": "regression", "metrics": ["mape", "msle"]}
    np.testing.assert_allclose(ms.per_row(spec, table, metric="mape")["loss"], [0.5, np.nan, 1])
    np.testing.assert_allclose(ms.per_row(spec, table, metric="msle")["loss"], np.log([1.5, 2, np.nan]) ** 2)


def test_a_question_gathers_its_samples_from_anywhere_in_the_table(monkeypatch):
    monkeypatch.setattr(Scan, "batch_rows", 16)
    random = np.random.default_rng(RANDOM_SEED)
    table = pd.DataFrame({"q": random.choice([*"abcdefgh", None], 90), "x": random.integers(1, 6, 90), "ms": 1.0})
    table["x"] = table["x"].mask((random.random(90) < 0.2) | (table["q"] == "c"))
    metrics = {
        "ms": {"metric": "mean", "column": "ms"},
        "grade": {"metric": "mean", "column": "x", "better": "higher"},
        "median": {"metric": "quantile", "column": "x", "better": "lower"},
    }
    spec = {"task": "ratings", "columns": {"id": "q"}, "missing": "drop", "metrics": metrics}
    by_question = table.assign(row=table.index + 1).groupby("q", sort=False)
    losses = ms.per_row(spec, table)
    assert losses["id"].tolist() == list(by_question.groups)
    assert losses["row"].tolist() == by_question["row"].first().tolist()
    np.testing.assert_allclose(losses["loss"], -by_question["x"].mean())
    np.testing.assert_allclose(ms.per_row(spec, table, metric="median")["loss"], by_question["x"].median())


def test_a_query_that_only_the_labels_have_comes_last_without_a_row():
    results = pd.DataFrame({"query": list("babac"), "item": list("xxyyx"), "score": [2, 2, 1, 1, 1]})
    labels = pd.DataFrame({"query": list("zab"), "item": list("xxy"), "target": 1})
    losses = ms.per_row({"task": "ranking", "metrics": ["mrr"]}, results, labels=labels, baseline="constant")
    expected = {"row": [1, 2, np.nan], "id": list("baz"), "loss": [-0.5, -1, 0], "baseline_loss": [-0.75, -0.75, 0]}
    pd.testing.assert_frame_equal(losses, pd.DataFrame(expected), check_dtype=False)


def test_a_series_has_one_loss_over_all_its_cutoffs_and_a_lone_series_has_one_for_each_row():
    history = pd.DataFrame({"store": "n", "item": np.repeat(["tea", "jam"], 3), "time": [1, 2, 3] * 2})
    history["target"] = [0.0, 2, 6, 5, 6, 7]
    table = pd.DataFrame({"store": "n", "item": ["jam", "tea", "tea"], "cutoff": [3, 3, 2], "time": [4, 4, 3]})
    table = table.assign(target=[8.0, 9, 6], prediction=[10.0, 6, 2])
    spec = {"task": "forecasting", "columns": {"series": ["store", "item"]}, "metrics": ["mase"]}
    losses = ms.per_row(spec, table, baseline="naive", history=history)
    expected = {"row": [1, 2], "id": ["n / jam", "n / tea"], "loss": [2, 1.5], "baseline_loss": [1, 1.5]}
    assert losses.to_dict("list") == expected

    alone = ms.per_row(spec | {"columns": {"series": None}}, table[1:], history=history[:3])
    assert alone[["row", "id", "loss"]].to_dict("list") == {"row": [1, 2], "id": ["4", "3"], "loss": [1, 2]}


def test_a_metric_without_a_value_for_a_row_and_a_finished_evaluation_are_refused():
    table = make_scores()
    spec = {"task": "binary", "metrics": ["roc_auc", "brier"]}
    with pytest.raises(ms.SpecError, match=r"roc_auc gives a row no loss.*'brier'"):
        ms.per_row(spec, table, metric="roc_auc")
    with pytest.raises(ms.SpecError, match="unknown metric 'brir'"):
        ms.per_row(spec, table, metric="brir")
    with pytest.raises(ms.ComparisonError, match="holds no rows"):
        ms.per_row(spec, table, baseline=ms.compute(spec, table))
