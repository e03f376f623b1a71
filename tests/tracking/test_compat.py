"""What happens when MLflow lacks a private name that we use."""

import inspect

import mlflow
import pandas as pd
import pytest
from mlflow.models.evaluation import base
from tracked import new_store

import mlflow_metricspec as ms

GATE = {"metric": "mae", "at_most": 2, "judge": "point"}
SPEC = {"task": "regression", "metrics": ["mae"], "gates": [GATE], "artifacts": []}
DATA = pd.DataFrame({"target": [1.0, 2.0], "prediction": [2.0, 3.0]})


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
