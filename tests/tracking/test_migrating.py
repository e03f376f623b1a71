"""What docs/migrating.md says about MLflow's default evaluator and our metrics is checked against the real ones."""

import re
from pathlib import Path
from unittest import mock

import mlflow
import numpy as np
import pandas as pd
import pytest
from boosters import xgboost
from evaluations import FEATURES, churn_table, log_model, store_in
from mlflow.models.evaluation.default_evaluator import BuiltInEvaluator
from sklearn.linear_model import LogisticRegression

import mlflow_metricspec as ms

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")

PAGE = (Path(__file__).parents[2] / "docs" / "migrating.md").read_text("utf-8")
RENAMED_METRICS = re.findall(r"^\| `(\w+)` \| `(\w+)` \| (\w+) \|$", PAGE, re.MULTILINE)
DATA = churn_table()[[*FEATURES, "label"]]


@pytest.fixture(scope="module", autouse=True)
def store(tmp_path_factory):
    # The default evaluator's pictures take most of its time, and are not compared.
    with (
        store_in(tmp_path_factory.mktemp("store")),
        mock.patch.object(BuiltInEvaluator, "_log_image_artifact"),
    ):
        yield


def run_default_evaluator(data, model=None, model_type="classifier", **config):
    return mlflow.models.evaluate(
        model,
        data,
        targets="label",
        predictions=None if model else "prediction",
        model_type=model_type,
        evaluators="default",
        evaluator_config={"log_model_explainability": False, **config},
    ).metrics


def run_metricspec(data, task, metrics, model=None, weight=None, **keys):
    columns = {"target": "label", "weight": weight} if weight else {"target": "label"}
    spec = {"task": task, "metrics": metrics, "columns": columns, "artifacts": [], **keys}
    return ms.compute(spec, data, model=model).metrics


def list_renamed_metrics(*tasks):
    """Return a spec's `metrics` for the rows of the page's table, under the default evaluator's names."""
    return {old: {"metric": new} for old, new, task in RENAMED_METRICS if task in tasks}


def approx_without(metrics, *names):
    return pytest.approx({name: value for name, value in metrics.items() if name not in names})


def test_binary_numbers_agree_for_the_label_that_sorts_last():
    uri = log_model(mlflow.sklearn, LogisticRegression().fit(DATA[FEATURES], DATA["label"])).model_uri
    old = run_default_evaluator(DATA, uri)
    names = list_renamed_metrics("classification", "binary")
    assert run_metricspec(DATA, "binary", names, uri, positive_label="stay") == approx_without(
        old, "score", "example_count"
    )
    assert old["score"] == old["accuracy_score"]
    with pytest.raises(ms.DataError, match="positive_label"):
        run_metricspec(DATA, "binary", names, uri)


def test_multiclass_numbers_agree_when_weighted():
    data = DATA.assign(label=np.where(DATA["x"] + DATA["size"] > 3, "upgrade", DATA["label"]))
    uri = log_model(mlflow.sklearn, LogisticRegression().fit(data[FEATURES], data["label"])).model_uri
    old = run_default_evaluator(data, uri)
    names = list_renamed_metrics("classification")
    assert run_metricspec(data, "multiclass", names, uri)["f1_score"] != pytest.approx(old["f1_score"])
    for name in ("precision_score", "recall_score", "f1_score", "roc_auc"):
        names[name]["average"] = "weighted"
    assert run_metricspec(data, "multiclass", names, uri) == approx_without(old, "score", "example_count")


def test_regression_numbers_agree():
    data = pd.DataFrame({"label": DATA["size"], "prediction": DATA["x"]})
    old = approx_without(
        run_default_evaluator(data, model_type="regressor"), "example_count", "sum_on_target", "mean_on_target"
    )
    assert run_metricspec(data, "regression", list_renamed_metrics("regression")) == old


def test_weights_count_in_true_positives_and_max_error_unlike_in_the_default_evaluator():
    data = pd.DataFrame({"label": [1, 1, 0, 0], "prediction": [1, 1, 0, 1], "w": [2, 3, 1, 0]})
    assert run_default_evaluator(data, sample_weights=data["w"])["true_positives"] == 2
    assert run_metricspec(data, "binary", ["true_positives"], weight="w") == {"true_positives": 5}
    assert run_default_evaluator(data, model_type="regressor", sample_weights=data["w"])["max_error"] == 1
    assert run_metricspec(data, "regression", ["max_error"], weight="w") == {"max_error": 0}


def test_an_undefined_value_is_none_where_the_default_evaluator_gives_a_number():
    data = pd.DataFrame({"label": [1, 0], "prediction": [0, 0]})
    assert run_default_evaluator(data)["precision_score"] == 0
    assert run_metricspec(data, "binary", ["precision"]) == {"precision": None}
    data = pd.DataFrame({"label": [0.0, 0.0], "prediction": [1.0, 1.0]})
    old = run_default_evaluator(data, model_type="regressor")
    assert (old["r2_score"], old["mean_absolute_percentage_error"]) == (0, 1 / np.finfo(float).eps)
    assert run_metricspec(data, "regression", ["r2", "mape"]) == {"r2": None, "mape": None}


def test_float32_probabilities_are_clipped_differently():
    data = pd.DataFrame({"x": [0.0, 1.0], "label": [0, 1]})
    certain = xgboost.XGBClassifier(n_estimators=1, learning_rate=100, min_child_weight=0, reg_lambda=0)
    uri = log_model(mlflow.xgboost, certain.fit(data[["x"]], 1 - data["label"])).model_uri
    assert run_default_evaluator(data, uri)["log_loss"] == pytest.approx(-np.log(np.finfo(np.float32).eps))
    assert run_metricspec(data, "binary", ["log_loss"], uri)["log_loss"] == pytest.approx(-np.log(np.finfo(float).eps))


def test_a_column_of_scores_is_evaluated_where_the_default_evaluator_fails():
    data = pd.DataFrame({"label": [1, 0, 1], "prediction": [0.9, 0.2, 0.6]})
    with pytest.raises(ValueError, match="continuous"):
        run_default_evaluator(data)
    assert run_metricspec(data.rename(columns={"prediction": "score"}), "binary", ["roc_auc"]) == {"roc_auc": 1}
