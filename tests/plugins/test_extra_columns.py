"""Tests the extra columns that a plugin's metric may read: `columns` of the data, and `outputs` of the model."""

import numpy as np
import pandas as pd
import pytest
from isolation import isolated

import mlflow_metricspec as ms
from mlflow_metricspec.testing import check_metric

RANDOM = np.random.default_rng(0)
TARGET = RANDOM.normal(size=400)
DATA = pd.DataFrame({"x": TARGET + RANDOM.normal(size=400), "target": TARGET})
SPEC = {"task": "regression", "metrics": ["mae", "above"], "intervals": {}, "artifacts": []}


def register_share_above_q90(**extra_columns):
    class Above(ms.Metric):
        name, tasks, better = "above", ("regression",), "lower"

        def statistics(self):
            return [ms.Mean(lambda rows: rows.target > rows.amounts["q90"], **extra_columns)]

        def formula(self, share):
            return share

    return ms.register(Above)


def make_predictions(margin):
    return DATA.assign(prediction=DATA["x"], q90=DATA["x"] + margin)


def expected_share(margin):
    return pytest.approx((DATA["target"] > DATA["x"] + margin).mean())


@pytest.fixture(autouse=True)
def isolated_registry():
    with isolated():
        yield


def test_two_models_whose_extra_outputs_differ_can_be_compared():
    check_metric(register_share_above_q90(outputs=("q90",)))
    value = ms.compute(SPEC, make_predictions(2), baseline=ms.compute(SPEC, make_predictions(1))).values[1]
    assert (value.value, value.baseline) == (expected_share(2), expected_share(1))
    assert value.delta_high < 0


def test_results_whose_extra_data_columns_differ_cannot_be_compared():
    register_share_above_q90(columns=("q90",))
    with pytest.raises(ms.ComparisonError, match="other amounts in column q90"):
        ms.compute(SPEC, make_predictions(2), baseline=ms.compute(SPEC, make_predictions(1)))


def test_an_extra_output_comes_from_the_model_and_not_from_the_table():
    register_share_above_q90(outputs=("q90",))
    received_columns = []

    def model(frame):
        received_columns.append(list(frame))
        return pd.DataFrame({"prediction": frame["x"], "Q90": frame["x"] + 2})

    assert ms.compute(SPEC, make_predictions(0), model=model).metrics["above"] == expected_share(2)
    assert received_columns == [["x"]]
    with pytest.raises(ms.DataError, match="'above' reads the output 'q90', and the model returns no such column"):
        ms.compute(SPEC, make_predictions(0), model=lambda frame: frame["x"])


def test_the_constant_baseline_does_not_borrow_the_candidates_extra_output():
    register_share_above_q90(outputs=("q90",))
    mae, value = ms.compute(SPEC, make_predictions(1), baseline="constant").values
    assert mae.baseline == pytest.approx(np.abs(TARGET - TARGET.mean()).mean())
    assert (value.baseline, value.note) == (None, "undefined in the baseline")
