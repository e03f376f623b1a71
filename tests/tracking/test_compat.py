"""What happens when MLflow lacks a private name, and that our settings stay our own."""

import inspect
import os
from concurrent.futures import ThreadPoolExecutor

import mlflow
import pandas as pd
import pytest
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT
from mlflow.models.evaluation import base
from tracked import new_store, using

import mlflow_metricspec as ms
from mlflow_metricspec.tracking import compat
from mlflow_metricspec.tracking.connection import timeouts

GATE = {"metric": "mae", "at_most": 2, "judge": "point"}
SPEC = {"task": "regression", "metrics": ["mae"], "gates": [GATE], "artifacts": []}
DATA = pd.DataFrame({"target": [1.0, 2.0], "prediction": [2.0, 3.0]})


def test_timeouts_reach_neither_other_threads_nor_the_environment():
    usual, before = MLFLOW_HTTP_REQUEST_TIMEOUT.get(), dict(os.environ)
    with using("http://127.0.0.1:9"), timeouts(3, 0), ThreadPoolExecutor(1) as theirs, compat.InheritingPool(1) as ours:
        seen = [pool.submit(MLFLOW_HTTP_REQUEST_TIMEOUT.get).result() for pool in (theirs, ours)]
        assert (MLFLOW_HTTP_REQUEST_TIMEOUT.get(), seen) == (3, [usual, 3])
        assert set(os.environ) <= set(before)
        os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"] = "77"
        assert MLFLOW_HTTP_REQUEST_TIMEOUT.get() == 77
    assert MLFLOW_HTTP_REQUEST_TIMEOUT.get() == usual


def test_a_setting_that_mlflow_lacks_is_warned_about(caplog):
    with compat.settings(MLFLOW_NO_SUCH_SETTING=1):
        assert "has no mlflow.environment_variables:MLFLOW_NO_SUCH_SETTING" in caplog.text


def test_a_missing_private_name_is_refused_by_name(tmp_path):
    with new_store(tmp_path), pytest.MonkeyPatch.context() as patch:
        patch.delattr(mlflow.tracking.fluent, "_get_experiment_id")
        with pytest.raises(ms.TrackingError, match=r"has no \S+_get_experiment_id.*\n.*result is kept"):
            ms.evaluate(SPEC, DATA)


def test_no_gate_is_decided_when_mlflows_call_cannot_be_seen(tmp_path):
    def verdict():
        options = {"targets": "target", "predictions": "prediction", "model_type": "regressor"}
        result = base.evaluate(data=DATA, evaluators="metricspec", evaluator_config={"spec": SPEC}, **options)
        stored = result.artifacts["metricspec.json"].content
        return stored["verdict"], "may be only the first of a Spark table" in " ".join(stored["warnings"])

    function = inspect.unwrap(base.evaluate)
    with new_store(tmp_path), pytest.MonkeyPatch.context() as patch:
        assert verdict() == ("pass", False)
        patch.setattr(function, "__code__", function.__code__.replace(co_name="renamed"))
        assert verdict() == ("inconclusive", True)
