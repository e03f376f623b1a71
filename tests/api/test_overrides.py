"""Checks the keywords `columns` and `threshold`, which override the spec for one call, and `column:` baselines."""

import json

import numpy as np
import pandas as pd
import pytest
from commands import cli
from isolation import isolated
from spec_helpers import write
from tracked import SPEC, make_scores

import mlflow_metricspec as ms

TABLE = make_scores().assign(xgb=make_scores(2.5, 2)["score"])
XGB_TABLE = TABLE.assign(score=TABLE["xgb"])
MAE_SPEC = {"task": "regression", "metrics": ["mae"], "artifacts": []}
REGRESSION_TABLE = {"target": [1, 2, 3], "prediction": [1, 2, 6], "naive": [2, 4, 6]}


def test_overrides_change_the_values_but_not_the_specs_fingerprint():
    result = ms.compute(SPEC, TABLE, columns={"score": "XGB"}, threshold=np.float32(0.7))
    assert result.values == ms.compute({**SPEC, "threshold": 0.7}, XGB_TABLE).values
    assert (result.spec.fingerprint, result.threshold) == (ms.load_spec(SPEC).fingerprint, 0.7)
    assert result.to_dict()["used"]["columns"]["score"] == "xgb"
    assert ms.compute(SPEC, TABLE, threshold=0).threshold == 0


def test_the_specs_output_columns_are_ignored_when_the_call_names_any():
    spec = {"task": "binary", "metrics": ["f1"], "columns": {"prediction": "label", "score": "score"}}
    table = TABLE.assign(label=TABLE["target"])
    assert ms.compute(spec, table, columns={"score": "xgb"}).metrics["f1"] < 1
    assert ms.compute(spec, table, baseline="column:xgb").values[0].baseline < 1
    with pytest.raises(ms.DataError, match="Scores are needed"):
        ms.compute({**spec, "metrics": ["roc_auc"]}, table, columns={"prediction": "label"})


def test_a_column_baseline_equals_its_own_evaluation(tmp_path):
    result = ms.compute(SPEC, TABLE, baseline="column:xgb", threshold=0.6)
    separately = ms.compute(SPEC, TABLE, baseline=ms.compute(SPEC, XGB_TABLE), threshold=0.6)
    assert (result.threshold, result.baseline.threshold) == (0.6, SPEC["threshold"])
    assert (result.values, result.baseline.name) == (separately.values, "column:xgb")
    spec = write(tmp_path, "task: regression\nmetrics: [mae]\nbaseline: column:naive")
    assert ms.compute(spec, REGRESSION_TABLE).values[0].baseline == 2
    with pytest.raises(ms.ComparisonError, match="`column:xgb` is measured on the data"):
        ms.compare(result, "column:xgb")


def test_an_output_with_the_name_of_the_labels_target_stays_the_models():
    data, labels = {"id": [1, 2], "target": [5, 7], "prediction": [0, 0]}, {"id": [2, 1], "target": [6, 6]}
    spec = {**MAE_SPEC, "columns": {"id": "id"}}
    assert ms.compute(spec, data, labels=labels, columns={"prediction": "target"}).metrics == {"mae": 1}
    assert ms.compute(spec, data, labels=labels, baseline="column:target").values[0].baseline == 1


def test_a_column_baseline_does_not_borrow_the_candidates_further_outputs():
    class Width(ms.Metric):
        name, tasks, better = "width", ("regression",), "lower"

        def statistics(self):
            return [ms.Mean(lambda rows: rows.amounts["spread"], outputs=("spread",))]

        def formula(self, mean):
            return mean

    with isolated():
        ms.register(Width)
        spec, table = {**MAE_SPEC, "metrics": ["mae", "width"]}, {**REGRESSION_TABLE, "spread": [1, 1, 1]}
        assert [value.baseline for value in ms.compute(spec, table, baseline="column:naive").values] == [2, None]
        assert "still read from 'spread'" in ms.compute(spec, table, columns={"prediction": "naive"}).warnings[0]


@pytest.mark.parametrize(
    ("spec", "call", "words"),
    [
        (SPEC, {"columns": {"target": "xgb"}}, "not 'target'"),
        (SPEC, {"columns": "xgb"}, "is a mapping"),
        (SPEC, {"columns": {"score": 3}}, "columns.score: must be text"),
        (SPEC, {"columns": {"score": "xbg"}}, "no column 'xbg'.*Did you mean 'xgb'"),
        (MAE_SPEC, {"columns": {"score": "xgb"}}, "a regression task has no score"),
        ({**SPEC, "columns": {"score": "score"}, "locked": ["columns"]}, {"columns": {"score": "xgb"}}, "locks"),
        (SPEC, {"baseline": "column:xbg"}, "The baseline column:xbg: .*Did you mean 'xgb'"),
        (SPEC, {"threshold": "0.3"}, "finite number"),
        (SPEC, {"threshold": np.nan}, "finite number"),
        (MAE_SPEC, {"threshold": 0.3}, "a regression task has none"),
        ({**SPEC, "locked": ["threshold"]}, {"threshold": 0.3}, "locks `threshold`"),
    ],
)
def test_a_faulty_override_is_refused(spec, call, words):
    with pytest.raises(ms.MetricSpecError, match=words):
        ms.compute(spec, TABLE, **call)


def test_a_lock_allows_its_own_value_and_what_it_does_not_name():
    locked = {**SPEC, "locked": ["threshold", "columns"]}
    assert (
        ms.compute(locked, TABLE, columns={"score": "xgb"}, threshold=0.4).values == ms.compute(SPEC, XGB_TABLE).values
    )


def test_the_flag_column_names_each_class_score_and_refuses_malformed_values(tmp_path):
    data = tmp_path / "data.csv"
    pd.DataFrame({"target": ["a", "b"], "p.a": [0.75, 0.5], "p.b": [0.25, 0.5]}).to_csv(data)
    run = ("run", write(tmp_path, "task: multiclass\nmetrics: [log_loss]"), data, "--no-log", "--format", "json")
    printed = cli(*run, "--column", "score.a=p.a", "--column", "score.b=p.b").stdout
    assert json.loads(printed)["metrics"] == {"log_loss": pytest.approx(-np.log(0.375) / 2)}
    for wrong in (["p.a"], ["score=p.a", "score=p.b"], ["score=p.a", "score.b=p.b"]):
        assert "ROLE=COLUMN" in cli(*run, *(part for value in wrong for part in ("--column", value))).stderr
