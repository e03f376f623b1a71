"""A column belongs to the data or to the model, and a plugin's term may read either."""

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


def above(**side):
    class Above(ms.Metric):
        name, tasks, better = "above", ("regression",), "lower"

        def statistics(self):
            return [ms.Mean(lambda rows: rows.target > rows.amounts["q90"], **side)]

        def formula(self, share):
            return share

    return ms.register(Above)


def predicted(margin):
    return DATA.assign(prediction=DATA["x"], q90=DATA["x"] + margin)


def share(margin):
    return pytest.approx((DATA["target"] > DATA["x"] + margin).mean())


@pytest.fixture(autouse=True)
def own_registry():
    with isolated():
        yield


def test_two_models_with_other_outputs_are_compared():
    check_metric(above(outputs=("q90",)))
    value = ms.compute(SPEC, predicted(2), baseline=ms.compute(SPEC, predicted(1))).values[1]
    assert (value.value, value.baseline) == (share(2), share(1))
    assert value.delta_high < 0


def test_a_column_of_the_data_must_still_be_equal():
    above(columns=("q90",))
    with pytest.raises(ms.ComparisonError, match="other amounts in column q90"):
        ms.compute(SPEC, predicted(2), baseline=ms.compute(SPEC, predicted(1)))


def test_a_model_gives_its_own_output_in_place_of_the_tables():
    above(outputs=("q90",))
    given = []

    def model(frame):
        given.append(list(frame))
        return pd.DataFrame({"prediction": frame["x"], "Q90": frame["x"] + 2})

    assert ms.compute(SPEC, predicted(0), model=model).metrics["above"] == share(2)
    assert given == [["x"]]
    with pytest.raises(ms.DataError, match="'above' reads the output 'q90', and the model returns no such column"):
        ms.compute(SPEC, predicted(0), model=lambda frame: frame["x"])


def test_the_constant_model_does_not_borrow_the_candidates_output():
    above(outputs=("q90",))
    mae, value = ms.compute(SPEC, predicted(1), baseline="constant").values
    assert mae.baseline == pytest.approx(np.abs(TARGET - TARGET.mean()).mean())
    assert (value.baseline, value.note) == (None, "undefined in the baseline")
