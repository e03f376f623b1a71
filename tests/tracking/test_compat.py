"""What happens when MLflow lacks a private name that we use, and how its second logging of metrics is skipped."""

import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import mlflow
import pandas as pd
import pytest
from mlflow.models.evaluation import base
from tracked import HAS_LOGGED_MODELS, new_store

import mlflow_metricspec as ms
from mlflow_metricspec.evaluator import MetricSpecEvaluator

GATE = {"metric": "mae", "at_most": 2, "judge": "point"}
SPEC = {"task": "regression", "metrics": ["mae"], "gates": [GATE], "artifacts": []}
DATA = pd.DataFrame({"target": [1.0, 2.0], "prediction": [2.0, 3.0]})

needs_logged_models = pytest.mark.skipif(not HAS_LOGGED_MODELS, reason="MLflow 2 has no logged models")


def test_a_missing_private_name_is_refused_by_name(tmp_path):
    with new_store(tmp_path), pytest.MonkeyPatch.context() as patch:
        patch.delattr(mlflow.tracking.fluent, "_get_experiment_id")
        with pytest.raises(ms.TrackingError, match=r"has no \S+_get_experiment_id.*\n.*result is kept"):
            ms.evaluate(SPEC, DATA)


def test_no_gate_passes_when_the_arguments_of_mlflows_call_cannot_be_read(tmp_path):
    def get_verdict_and_spark_notice():
        options = {"targets": "target", "predictions": "prediction", "model_type": "regressor"}
        result = base.evaluate(data=DATA, evaluators="metricspec", evaluator_config={"spec": SPEC}, **options)
        stored = result.artifacts["metricspec.json"].content
        return stored["verdict"], "may be only the first of a Spark table" in " ".join(stored["warnings"])

    function = inspect.unwrap(base.evaluate)
    with new_store(tmp_path), pytest.MonkeyPatch.context() as patch:
        assert get_verdict_and_spark_notice() == ("pass", False)
        patch.setattr(function, "__code__", function.__code__.replace(co_name="renamed"))
        assert get_verdict_and_spark_notice() == ("inconclusive", True)


@pytest.fixture
def client(tmp_path):
    with new_store(tmp_path) as client:
        yield client


def evaluate_for_new_model(spec=SPEC, data=DATA, evaluators=("metricspec",)):
    """Evaluate the predictions with a `model_id`, which makes MLflow log the metrics again. Return the run's id."""
    model_id = mlflow.initialize_logged_model(name="model").model_id
    configs = {"metricspec": {"spec": spec}, "default": {"log_model_explainability": False}}
    config = {name: configs[name] for name in evaluators}
    options = {"targets": "target", "predictions": "prediction", "model_type": "regressor", "model_id": model_id}
    with mlflow.start_run() as run:
        mlflow.models.evaluate(data=data, evaluators=list(evaluators), evaluator_config=config, **options)
    return run.info.run_id


def call_after_evaluator(monkeypatch, action):
    """Call `action` between the end of our evaluator and MLflow's second logging."""
    original = MetricSpecEvaluator.evaluate

    def evaluate(self, **arguments):
        result = original(self, **arguments)
        action()
        return result

    monkeypatch.setattr(MetricSpecEvaluator, "evaluate", evaluate)


@needs_logged_models
@pytest.mark.parametrize("evaluators", [["metricspec"], ["metricspec", "default"], ["default", "metricspec"]])
def test_a_metric_is_logged_once_and_the_filter_is_gone_afterwards(client, evaluators):
    original = mlflow.MlflowClient.log_batch
    run_id = evaluate_for_new_model(evaluators=evaluators)
    assert mlflow.MlflowClient.log_batch is original
    assert len(client.get_metric_history(run_id, "mae")) == 1
    assert ("mean_absolute_error" in client.get_run(run_id).data.metrics) == ("default" in evaluators)


@needs_logged_models
def test_no_filter_is_installed_when_every_metric_is_undefined(client, monkeypatch):
    original = mlflow.MlflowClient.log_batch
    seen = []
    call_after_evaluator(monkeypatch, lambda: seen.append(mlflow.MlflowClient.log_batch))
    evaluate_for_new_model({"task": "regression", "metrics": ["r2"], "artifacts": []}, DATA.assign(target=1.0))
    assert seen == [original]


@needs_logged_models
def test_after_a_failed_evaluation_the_next_batch_is_logged_in_full_and_removes_the_filter(client, monkeypatch):
    def fail():
        raise RuntimeError("A later evaluator fails.")

    original = mlflow.MlflowClient.log_batch
    call_after_evaluator(monkeypatch, fail)
    with pytest.raises(RuntimeError, match="later evaluator"):
        evaluate_for_new_model()
    with mlflow.start_run() as run:
        mlflow.log_metrics({"mae": 1.0})
    assert mlflow.MlflowClient.log_batch is original
    assert client.get_run(run.info.run_id).data.metrics == {"mae": 1.0}


@needs_logged_models
def test_two_evaluations_that_overlap_in_threads_each_log_their_metric_once(client, monkeypatch):
    first_is_waiting = threading.Event()
    second_is_done = threading.Event()

    def hold_first_thread():
        if not first_is_waiting.is_set():
            first_is_waiting.set()
            assert second_is_done.wait(60)

    original = mlflow.MlflowClient.log_batch
    call_after_evaluator(monkeypatch, hold_first_thread)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(evaluate_for_new_model)
        assert first_is_waiting.wait(60)
        second_run_id = evaluate_for_new_model()
        second_is_done.set()
    assert mlflow.MlflowClient.log_batch is original
    for run_id in (first.result(), second_run_id):
        assert len(client.get_metric_history(run_id, "mae")) == 1
