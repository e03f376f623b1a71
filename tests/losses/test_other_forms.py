"""The rows behind a number for two models that are both run, and for the less usual forms of a task's outputs."""

import mlflow
import numpy as np
import pandas as pd
import pytest
from tracked import new_store

import mlflow_metricspec as ms
from mlflow_metricspec.tracking import baselines
from mlflow_metricspec.tracking.baseline_types import LocatedResult


def test_two_models_that_lack_outputs_in_other_rows_are_compared_where_both_have_one(monkeypatch):
    def run_old_model(candidate, runner):
        return LocatedResult(runner.measure_model(lambda features: features["b"], None), "old")

    monkeypatch.setattr(baselines, "make_baseline_finder", lambda reference, task: run_old_model)
    table = pd.DataFrame({"target": 0.0, "a": [None, 1, 5, 2], "b": [9, 3, None, 1]})
    spec = {"task": "regression", "metrics": ["mae"], "missing": "drop", "paired": False, "artifacts": []}
    result = ms.compute(spec, table, lambda features: features["a"], baseline="old", examples=5)
    assert dict(result.changes) == {"worse": 1, "better": 1, "same": 0}
    assert [
        (entry.row, entry.loss, entry.baseline_loss, entry.baseline_outputs) for entry in result.examples.worst
    ] == [
        (3, 5, None, {}),
        (4, 2, 1, {"prediction": 1}),
        (2, 1, 3, {"prediction": 3}),
    ]


def test_ranked_lists_without_a_column_of_queries_are_known_by_their_rows():
    table = {"target": [["a"], ["b"]], "prediction": [["a", "b"], ["a", "b"]], "old": [["b", "a"], ["b"]]}
    result = ms.compute({"task": "ranking", "metrics": ["mrr"]}, table, baseline="column:old", examples=5)
    assert [(entry.row, entry.id, entry.baseline_outputs) for entry in result.examples.broken] == [
        (2, None, {"relevant_ranks": [1]})
    ]


def test_rows_with_thousands_of_labels_show_only_their_own():
    labels = [f"label {index}" for index in range(1500)]
    table = {"target": [[label] for label in labels], "prediction": [[label] for label in labels[:-1]] + [labels[:2]]}
    spec = {"task": "multilabel", "metrics": ["accuracy"], "artifacts": []}
    result = ms.compute(spec, table, baseline="constant", examples=1)
    [worst] = result.examples.worst
    assert (worst.row, worst.target, worst.outputs) == (1500, ["label 1499"], {"prediction": labels[:2]})
    assert dict(result.changes) == {"worse": 0, "better": 1499, "same": 1}


def test_forecasts_of_quantiles_alone_go_by_the_first_metric():
    table = pd.DataFrame({"series": ["a", "b"], "time": 3, "target": [1.0, 4], "low": 0.0, "high": 2.0})
    history = pd.DataFrame({"series": list("aabb"), "time": [1, 2] * 2, "target": [0.0, 1, 2, 4]})
    spec = {"task": "forecasting", "columns": {"quantiles": {0.1: "low", 0.9: "high"}}, "metrics": ["wql"]}
    result = ms.compute(spec, table, history=history, baseline="naive", examples=1)
    [worst] = result.examples.worst
    assert (worst.id, worst.outputs) == ("b", {"low": [0], "high": [2]})
    assert worst.loss == pytest.approx(2 * np.mean([0.1 * 4, 0.9 * 2]) / 4)
    assert dict(result.changes) == {"worse": 1, "better": 1, "same": 0}
    assert ms.compute(spec, table, history=history, baseline="constant").changes is None


def test_scorecard_points_are_shown_as_given_beside_the_constant_baseline():
    table = {"target": [1, 1, 0, 0, 0], "score": [400, 700, 650, 800, 450]}
    spec = {"task": "binary", "score_kind": "negative", "threshold": 500, "metrics": ["accuracy"], "artifacts": []}
    result = ms.compute(spec, table, baseline="constant", examples=2)
    assert [entry.outputs for entry in result.examples.worst] == [
        {"prediction": "0", "score": 700},
        {"prediction": "1", "score": 450},
    ]
    assert [[entry.row for entry in entries] for entries in (result.examples.broken, result.examples.fixed)] == [
        [5],
        [1],
    ]


def test_the_evaluator_takes_the_number_of_examples(tmp_path):
    table = pd.DataFrame({"x": 0, "target": [1.0, 2, 3], "prediction": [1.0, 9, 4]})
    config = {"spec": {"task": "regression", "metrics": ["mae"], "artifacts": []}, "examples": 2}
    with new_store(tmp_path), mlflow.start_run() as run:
        mlflow.models.evaluate(
            data=table,
            targets="target",
            predictions="prediction",
            model_type="regressor",
            evaluators="metricspec",
            evaluator_config=config,
        )
        assert [entry.row for entry in ms.load_result(run.info.run_id).examples.worst] == [2, 3]


def test_equal_sets_of_labels_have_equal_losses_though_one_model_predicts_further_labels_elsewhere():
    table = {"target": [["a"], ["b"]], "prediction": [["a"], ["a"]], "old": [["a", "q", "r", "s"], ["a"]]}
    spec = {"task": "multilabel", "metrics": ["accuracy", "hamming_loss"]}
    losses = ms.per_row(spec, table, baseline="column:old")
    assert (losses["loss"].tolist(), losses["baseline_loss"].tolist()) == ([0, 2], [3, 2])

    shares = ms.per_row(spec, table, baseline="column:old", metric="hamming_loss")  # of 2 labels, and of 5
    assert shares["loss"].tolist() == [0, 1]
    assert shares["baseline_loss"].isna().all()


@pytest.mark.parametrize(("metric", "rating"), [("strict", 0.25), ("lenient", 0.625)])
def test_a_question_shows_its_missing_ratings_as_the_metric_of_its_loss_counts_them(metric, rating):
    mean = {"metric": "mean", "column": "a", "better": "higher"}
    metrics = {"strict": mean | {"missing_as": 0}, "lenient": mean | {"missing_as": 0.5}}
    spec = {"task": "ratings", "columns": {"id": "id"}, "metrics": metrics, "examples": {"metric": metric}}
    worst = ms.compute(spec, {"id": [1, 1, 1, 1, 2], "a": [1, None, None, None, 0.9]}).examples.worst[0]
    assert (worst.loss, worst.outputs) == (-rating, {"a": rating})


def test_text_that_is_no_valid_unicode_is_shown_with_an_escape():
    table = pd.DataFrame({"target": 0.0, "prediction": [2.0, 1.0], "text": pd.Series(["a\ud800", "b"], dtype=object)})
    spec = {"task": "regression", "metrics": ["mae"], "artifacts": [], "examples": {"columns": ["text"]}}
    assert [entry.columns["text"] for entry in ms.compute(spec, table).examples.worst] == ["a\\ud800", "b"]
