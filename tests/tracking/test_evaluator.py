"""The evaluator, called through `mlflow.models.evaluate` on a real store."""

import subprocess
import sys
from types import SimpleNamespace

import mlflow
import numpy as np
import pandas as pd
import pytest
from boosters import lightgbm, xgboost
from evaluations import FEATURES, churn_table, files_of, log_model, store_in
from mlflow.models import EvaluationResult, MetricThreshold, infer_signature, make_metric
from mlflow.models.evaluation.validation import ModelValidationFailedException
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

import mlflow_metricspec as ms
from mlflow_metricspec.evaluator import MetricSpecEvaluator
from mlflow_metricspec.tracking.evaluator import other_evaluators

IS_MLFLOW_3 = not mlflow.__version__.startswith("2.")
DATA = churn_table()
CHURNED = DATA["label"] == "churn"
MODEL = LogisticRegression().fit(DATA[FEATURES], DATA["label"])
SCORE = MODEL.predict_proba(DATA[FEATURES])[:, 0]
WITH_PREDICTIONS = DATA.assign(p=SCORE, guess=np.where(SCORE > 0.7, "churn", "stay"))
SPEC = {
    "task": "binary",
    "positive_label": "churn",
    "columns": {"weight": "w"},
    "metrics": ["roc_auc", "recall"],
    "slices": ["size"],
    "artifacts": [],
}
LABELS_ONLY = SPEC | {"metrics": ["recall"]}
NO_SHAP = {"log_model_explainability": False}


@pytest.fixture(scope="module", autouse=True)
def store(tmp_path_factory):
    with store_in(tmp_path_factory.mktemp("store")) as uri:
        yield uri


@pytest.fixture(scope="module")
def logged(store):
    info = log_model(mlflow.sklearn, MODEL, registered_model_name="churn")
    mlflow.MlflowClient().set_registered_model_alias("churn", "champion", "1")
    return info


def evaluate(model=None, data=DATA, spec=SPEC, config=(), **options):
    options = {
        "targets": "label",
        "model_type": "classifier",
        "evaluators": "metricspec",
        "evaluator_config": {"spec": spec, **dict(config)},
    } | options
    return mlflow.models.evaluate(model, data, **options)


def get_last_run():
    return mlflow.get_run(mlflow.last_active_run().info.run_id)


def expected_metrics(score, predicted=None):
    """Return the spec's metrics as scikit-learn computes them for these scores and predicted labels."""
    predicted = score >= 0.5 if predicted is None else predicted
    return {
        "roc_auc": pytest.approx(metrics.roc_auc_score(CHURNED, score, sample_weight=DATA["w"])),
        "recall": pytest.approx(metrics.recall_score(CHURNED, predicted, sample_weight=DATA["w"])),
    }


@pytest.mark.parametrize("form", ["uri", "alias", "version", "pyfunc"])
def test_a_logged_model_is_evaluated_and_linked(logged, form):
    uris = {"uri": logged.model_uri, "alias": "models:/churn@champion", "version": "models:/churn/1"}
    result = evaluate(uris.get(form) or mlflow.pyfunc.load_model(logged.model_uri))
    run = get_last_run()
    assert result.metrics == expected_metrics(SCORE)
    assert run.data.metrics["roc_auc"] == result.metrics["roc_auc"]
    assert ms.load_result(run.info.run_id).metrics == result.metrics
    if IS_MLFLOW_3:
        digest = run.inputs.dataset_inputs[0].dataset.digest
        linked = mlflow.get_logged_model(logged.model_id).metrics
        assert ("roc_auc", run.info.run_id, digest) in {
            (metric.key, metric.run_id, metric.dataset_digest) for metric in linked
        }


@pytest.mark.parametrize("uri", ["models:/churn@nobody", "models:/churn/9", "no/such/folder"])
def test_a_model_that_does_not_exist_is_named_in_the_error(logged, uri):
    with pytest.raises(ms.DataError, match=f"Cannot load the model {uri}"):
        ms.compute(SPEC, DATA, model=uri)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_mlflow_evaluate_works_with_an_mlflow_dataset(logged):
    dataset = mlflow.data.from_pandas(DATA, targets="label", name="holdout")
    result = mlflow.evaluate(
        logged.model_uri,
        dataset,
        model_type="classifier",
        evaluators="metricspec",
        evaluator_config={"spec": SPEC},
    )
    assert result.metrics == expected_metrics(SCORE)


def test_a_pyfunc_that_was_logged_to_return_probabilities_is_evaluated():
    info = log_model(mlflow.sklearn, MODEL, pyfunc_predict_fn="predict_proba")
    assert evaluate(info.model_uri).metrics == expected_metrics(SCORE)


@pytest.mark.parametrize("model_kind", ["xgboost", "xgboost booster", "lightgbm", "lightgbm booster"])
def test_a_logged_booster_is_evaluated_with_zero_as_the_positive_label(model_kind):
    data = DATA.assign(label=(~CHURNED).astype(int))
    if model_kind.startswith("xgboost"):
        flavour, model = mlflow.xgboost, xgboost.XGBClassifier(n_estimators=3, n_jobs=1)
    else:
        flavour, model = mlflow.lightgbm, lightgbm.LGBMClassifier(n_estimators=9, n_jobs=1, verbose=-1)
    model.fit(data[FEATURES], data["label"])
    native = model.get_booster() if flavour is mlflow.xgboost else model.booster_
    info = log_model(flavour, native if model_kind.endswith("booster") else model)
    result = evaluate(info.model_uri, data, SPEC | {"positive_label": 0})
    assert result.metrics == expected_metrics(model.predict_proba(data[FEATURES])[:, 0])


def test_a_python_model_gets_what_its_signature_asks_for():
    class Scorer(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            assert list(model_input) == ["size", "x"]
            score = 1 / (1 + np.exp(-model_input["x"] * model_input["size"]))
            return pd.DataFrame({"score": score, "worse": score.iloc[::-1].to_numpy()})

    info = log_model(mlflow.pyfunc, python_model=Scorer(), signature=infer_signature(DATA[["size", "x"]]))
    score = 1 / (1 + np.exp(-DATA["x"] * DATA["size"]))
    assert evaluate(info.model_uri).metrics == expected_metrics(score)
    assert evaluate(info.model_uri, predictions="worse").metrics == expected_metrics(score.to_numpy()[::-1])
    with pytest.raises(ms.DataError, match="predictions='wrose' is not in the model's output"):
        evaluate(info.model_uri, predictions="wrose")
    with pytest.raises(ms.DataError, match="row 1 to row 400") as caught:
        evaluate(info.model_uri, DATA.assign(x="private text"))
    assert "private text" not in str(caught.value)


def test_a_model_served_in_another_environment_keeps_all_its_columns():
    response = SimpleNamespace(get_predictions=lambda: pd.DataFrame(np.column_stack([1 - SCORE, SCORE])))
    client = SimpleNamespace(invoke=lambda data, params=None: response)
    served = mlflow.pyfunc._ServedPyFuncModel(mlflow.models.Model(), client, server_pid=None)
    result = ms.compute(SPEC | {"positive_label": 1}, DATA.assign(target=CHURNED), model=served)
    assert result.metrics == expected_metrics(SCORE)


def test_a_function_gets_the_features_and_feature_names_keeps_the_weights():
    given = []

    def model(frame):
        given.append(list(frame))
        return pd.DataFrame({"churn": SCORE})

    assert evaluate(model, DATA.assign(target=0, score=0.5)).metrics == expected_metrics(SCORE)
    assert evaluate(model, feature_names=["size", "x"]).metrics == expected_metrics(SCORE)
    assert given == [["x"], ["size", "x"]]


def test_features_and_targets_may_be_numpy_arrays():
    features, target = DATA[FEATURES].to_numpy(), DATA["w"].to_numpy()
    model = LinearRegression().fit(features, target)
    spec = {"task": "regression", "metrics": ["r2"], "artifacts": []}
    uri = log_model(mlflow.sklearn, model, signature=infer_signature(features)).model_uri
    result = evaluate(uri, features, spec, targets=target, model_type="regressor")
    assert result.metrics == {"r2": pytest.approx(model.score(features, target))}


def test_static_predictions_hold_scores_or_labels():
    named = SPEC | {"columns": {"target": "absent", "prediction": "guess", "score": "p", "weight": "w"}}
    assert evaluate(data=WITH_PREDICTIONS, spec=named).metrics == expected_metrics(SCORE, SCORE > 0.7)
    stale = WITH_PREDICTIONS.assign(
        prediction="stay", score=0.5, newer=SCORE**2, sure=np.where(SCORE > 0.9, *MODEL.classes_)
    )
    for spec in (SPEC, named):
        assert evaluate(data=stale, spec=spec, predictions="newer").metrics == expected_metrics(SCORE**2)
    assert evaluate(data=stale, spec=named, predictions="sure").metrics == expected_metrics(SCORE, SCORE > 0.9)
    labels = evaluate(
        data=WITH_PREDICTIONS.drop(columns="p"), spec=named | {"metrics": ["recall"]}, predictions="guess"
    )
    assert labels.metrics == {"recall": expected_metrics(SCORE, SCORE > 0.7)["recall"]}


def test_labels_that_a_threshold_overrules_are_pointed_out():
    spec = SPEC | {"threshold": 0.2, "columns": {"score": "p", "weight": "w"}}
    result = evaluate(data=WITH_PREDICTIONS, spec=spec, predictions="guess")
    assert result.metrics == expected_metrics(SCORE, SCORE >= 0.2)
    assert any("'guess' are not used" in warning for warning in result.artifacts["metricspec.json"].content["warnings"])


@pytest.mark.parametrize(
    ("evaluators", "shape"),
    [
        ("metricspec", lambda path: {"spec": path}),
        ("metricspec", lambda path: {"metricspec": {"spec": ms.load_spec(path)}}),
        ("metricspec", lambda path: {"metricspec": path}),
        (["metricspec"], lambda path: {"metricspec": {"spec": str(path)}}),
        (None, lambda path: {"spec": path, **NO_SHAP}),
        (None, lambda path: {"metricspec": {"spec": path}, "shap": NO_SHAP}),
        (None, lambda path: {"metricspec": str(path), "shap": NO_SHAP}),
        (None, lambda path: {"spec": path, "shap": NO_SHAP}),
    ],
)
def test_each_shape_of_evaluator_config_is_accepted(tmp_path, evaluators, shape):
    path = tmp_path / "spec.yaml"
    path.write_text("task: regression\nmetrics: [mae]\nartifacts: []\n")
    result = evaluate(
        data=DATA[["x", "w"]],
        targets="w",
        predictions="x",
        model_type="regressor",
        evaluators=evaluators,
        evaluator_config=shape(path),
    )
    assert result.metrics["mae"] == pytest.approx((DATA["w"] - DATA["x"]).abs().mean())
    assert ("mean_absolute_error" in result.metrics) == (evaluators is None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"evaluator_config": None}, "needs a spec"),
        ({"evaluators": ["metricspec", "default"], "evaluator_config": {"default": NO_SHAP}}, "needs a spec"),
        ({"evaluator_config": {"sepc": SPEC}}, "Unknown key 'sepc'.*Did you mean 'spec'"),
        ({"evaluator_config": {"metricspec": {"spec": SPEC}, "enforced": True}}, "Did you mean 'enforce'"),
        ({"evaluators": None, "config": {"enforced": True, **NO_SHAP}, "model_type": "other"}, "'enforce'"),
        ({"config": {"pos_label": "churn"}}, "positive_label in the spec"),
        ({"config": {"enforce": "false"}}, "True or False"),
        ({"config": {"baseline": EvaluationResult({}, {})}}, "its run's id"),
        ({"model_type": "regressor"}, "model_type='regressor' contradicts.*binary"),
        ({"extra_metrics": [make_metric(eval_fn=len, greater_is_better=True)]}, "not run extra_metrics"),
        ({"custom_artifacts": [print]}, "not run custom_artifacts"),
    ],
)
def test_a_mistaken_call_is_refused_and_logs_nothing(options, message):
    with pytest.raises(ms.SpecError, match=message):
        evaluate(data=WITH_PREDICTIONS, predictions="p", **options)
    assert not get_last_run().data.metrics


def test_a_call_that_names_no_spec_is_left_alone():
    for config in (None, {}, NO_SHAP, [], 3):
        assert not MetricSpecEvaluator.can_evaluate(model_type="classifier", evaluator_config=config)
    options = {"targets": "w", "predictions": "x", "model_type": "regressor", "evaluator_config": NO_SHAP}
    result = evaluate(data=DATA, evaluators=None, **options)
    assert set(result.metrics) == set(other_evaluators.BUILT_IN_METRICS["regressor"])
    assert not files_of(get_last_run().info.run_id)


def test_the_entry_point_imports_nothing_more_of_ours():
    code = "import sys, mlflow_metricspec.evaluator; print(*sorted(m for m in sys.modules if 'metricspec' in m))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["mlflow_metricspec", "mlflow_metricspec.evaluator"]


@pytest.mark.parametrize("order", [["default", "metricspec"], ["metricspec", "default"]])
def test_beside_the_default_evaluator_nothing_is_overwritten(logged, order, tmp_path):
    spec = SPEC | {
        "columns": {},
        "slices": [],
        "metrics": ["roc_auc", "true_positives"],
        "artifacts": ["roc"],
    }
    config = {"default": NO_SHAP, "metricspec": {"spec": spec}}
    result = evaluate(logged.model_uri, DATA.drop(columns="w"), evaluators=order, evaluator_config=config)
    run = get_last_run()
    for values in (result.metrics, run.data.metrics):
        assert values["true_positives"] == (~CHURNED & (SCORE < 0.5)).sum()  # its positive label is 'stay'
        assert values["metricspec/true_positives"] == (CHURNED & (SCORE > 0.5)).sum()
    assert {"roc_curve_plot", "metricspec/roc.png"} <= set(result.artifacts)
    assert "metricspec/roc.png" in files_of(run.info.run_id, "metricspec")
    notices = result.artifacts["metricspec/metricspec.json"].content["warnings"]
    assert any("under the prefix 'metricspec/'" in notice for notice in notices)
    default_evaluators_keys = {name for name in result.metrics if not name.startswith("metricspec/")}
    assert default_evaluators_keys == {
        *other_evaluators.BUILT_IN_METRICS["classifier"],
        *other_evaluators.BUILT_IN_METRICS_OF_LOGGED_MODEL["classifier"],
    }
    assert files_of(run.info.run_id) - {"metricspec"} <= set(other_evaluators.BUILT_IN_CLASSIFIER_FILES)
    result.save(tmp_path)
    assert set(EvaluationResult.load(tmp_path).artifacts) == set(result.artifacts)


@pytest.mark.parametrize("order", [["default", "metricspec"], ["metricspec", "default"]])
@pytest.mark.parametrize(
    ("metric", "default_config", "expected_key"),
    [
        ("mae", {}, "mae"),
        ("bias", {}, "metricspec/bias"),
        ("max_error", {}, "metricspec/max_error"),
        ("max_error", {"metric_prefix": "old_"}, "max_error"),
    ],
)
def test_the_prefix_is_used_only_on_a_clash(order, metric, default_config, expected_key):
    extra = make_metric(eval_fn=lambda predictions, targets: 42.0, greater_is_better=True, name="bias")
    spec = {"task": "regression", "metrics": [metric], "artifacts": []}
    result = evaluate(
        data=DATA,
        targets="w",
        predictions="x",
        model_type="regressor",
        evaluators=order,
        evaluator_config={"default": NO_SHAP | default_config, "metricspec": {"spec": spec}},
        extra_metrics=[extra],
    )
    assert expected_key in result.metrics
    assert result.metrics[default_config.get("metric_prefix", "") + "bias"] == 42
    assert get_last_run().data.metrics == result.metrics


def test_a_second_evaluation_in_one_run_needs_a_prefix():
    with mlflow.start_run():
        first = evaluate(data=WITH_PREDICTIONS, predictions="p")
        with pytest.raises(ms.MetricSpecError, match="prefix"):
            evaluate(data=WITH_PREDICTIONS.assign(p=1 - SCORE), predictions="p")
        second = evaluate(data=WITH_PREDICTIONS.assign(p=1 - SCORE), predictions="p", config={"prefix": "flipped"})
    assert second.metrics["flipped/roc_auc"] == pytest.approx(1 - first.metrics["roc_auc"])
    assert (first.metrics | second.metrics).items() <= get_last_run().data.metrics.items()


def test_the_returned_result_can_be_saved_loaded_and_validated(logged, tmp_path):
    never = {"never": {"metric": "precision", "threshold": 1}}
    spec = SPEC | {"metrics": ["roc_auc", never], "artifacts": ["roc"], "description": "≥ Zürich"}
    result = evaluate(logged.model_uri, spec=spec)
    assert list(result.metrics) == ["roc_auc"]
    assert set(result.artifacts) == files_of(get_last_run().info.run_id)
    result.save(tmp_path)
    loaded = EvaluationResult.load(tmp_path)
    assert loaded.metrics == result.metrics
    assert loaded.artifacts["roc.png"].content.size == result.artifacts["roc.png"].content.size
    pd.testing.assert_frame_equal(loaded.artifacts["roc.csv"].content, result.artifacts["roc.csv"].content)
    yaml = loaded.artifacts["metricspec.yaml"]
    assert yaml.content == mlflow.artifacts.load_text(yaml.uri)
    assert ms.load_result(tmp_path / "artifacts" / "metricspec.json").metrics["never"] is None
    mlflow.validate_evaluation_results({"roc_auc": MetricThreshold(0.7, greater_is_better=True)}, loaded)
    for name, bound in (("roc_auc", 0.99), ("never", 0)):
        with pytest.raises(ModelValidationFailedException):
            mlflow.validate_evaluation_results({name: MetricThreshold(bound, greater_is_better=True)}, loaded)


@pytest.mark.parametrize(
    ("gates", "verdict"),
    [
        ([{"metric": "roc_auc", "at_least": 0.99}], "fail"),
        ([{"metric": "roc_auc", "better_by": 0}], "inconclusive"),
        ([], None),
    ],
)
def test_enforce_logs_everything_and_then_raises(gates, verdict):
    with pytest.raises(ms.GateError) as caught:
        evaluate(data=WITH_PREDICTIONS, spec=SPEC | {"gates": gates}, predictions="p", config={"enforce": True})
    assert caught.value.result.verdict == verdict
    assert ms.load_result(caught.value.result.run_id).metrics == expected_metrics(SCORE)


def test_the_config_takes_each_kind_of_baseline(logged, tmp_path):
    spec = SPEC | {"gates": [{"metric": "roc_auc", "better_by": 0.01}], "intervals": {}}
    evaluate(logged.model_uri, spec=spec)
    run_id = get_last_run().info.run_id
    ms.load_result(run_id).save(tmp_path / "old.json")
    better = DATA.assign(p=np.where(CHURNED, 0.9, 0.1))
    for baseline in (run_id, "models:/churn@champion", tmp_path / "old.json", "constant"):
        config = {"baseline": baseline, "enforce": True}
        result = evaluate(data=better, spec=spec, predictions="p", config=config)
        value = result.artifacts["metricspec.json"].content["values"][0]
        assert value["baseline"] == (0.5 if baseline == "constant" else expected_metrics(SCORE)["roc_auc"])
        assert get_last_run().data.tags["metricspec.verdict"] == "pass"


@pytest.mark.spark
def test_a_spark_table_that_mlflow_cut_is_never_taken_for_the_whole(caplog):
    from pyspark.sql import SparkSession

    session = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    session = session.config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1")
    spec = {"task": "regression", "metrics": ["mae"], "gates": [{"metric": "mae", "at_most": 2}]}
    options = {"spec": spec | {"artifacts": []}, "predictions": "p", "model_type": "regressor"}
    with session.getOrCreate() as spark:
        at_limit, over_limit = (spark.range(rows).selectExpr("id as label", "id + 1 as p") for rows in (10_000, 10_001))
        passed = evaluate(data=at_limit, config={"enforce": True}, **options)
        with pytest.raises(ms.GateError, match="Spark") as caught:
            evaluate(data=over_limit, config={"enforce": True}, **options)
    assert passed.artifacts["metricspec.json"].content["warnings"] == []
    stored = ms.load_result(caught.value.result.run_id)
    assert stored.verdict == "inconclusive"
    assert "first 10,000 rows" in stored.warnings[0]
    assert "mlflow_metricspec.evaluate" in caplog.text


def test_the_evaluator_compares_with_a_baseline_on_other_rows_and_searches_the_features_for_weak_slices():
    spec = LABELS_ONLY | {"discover": {}}
    earlier = ms.compute(LABELS_ONLY, DATA[:150].assign(target=DATA.label), model=MODEL)
    evaluate(MODEL.predict, spec=spec, config={"baseline": earlier, "paired": False}, feature_names=FEATURES)
    result = ms.load_result(get_last_run().info.run_id)
    assert (result.baseline.other_rows, result.search.columns) == (150, FEATURES)
