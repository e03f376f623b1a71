"""Tests a plugin's metric written as a row loss, a formula or a plain function, and `check_metric` on each."""

import numpy as np
import pytest
from isolation import isolated
from sklearn import metrics as sk

import mlflow_metricspec as ms
from mlflow_metricspec.core import limits
from mlflow_metricspec.result.resamples import unpack_floats
from mlflow_metricspec.testing import check_metric

RANDOM = np.random.default_rng(1)
SCORE = RANDOM.random(400)
DATA = {"target": (RANDOM.random(400) < SCORE).astype(int), "score": SCORE, "w": RANDOM.random(400)}


@pytest.fixture(autouse=True)
def isolated_registry():
    with isolated():
        yield


class Youden(ms.Metric):
    name = "youden"
    tasks = ("binary", "multiclass")
    better = "higher"

    def statistics(self):
        return [ms.Outcomes()]

    def formula(self, counts):
        return counts.tp / counts.positives - counts.fp / counts.negatives


class Diagonal(Youden):
    name = "diagonal"

    def statistics(self):
        return [ms.Confusion()]

    def formula(self, matrix):
        return np.trace(matrix, axis1=-2, axis2=-1) / matrix.sum(axis=(-2, -1))


def make_loss_class(function):
    return type(
        "Loss",
        (ms.RowLoss,),
        {"name": "loss", "loss": lambda _, y, z: function(y, z), "__module__": __name__},
    )


def test_a_formula_gets_weights_thresholds_and_intervals_with_no_code_of_its_own():
    ms.register(Youden)
    ms.register(Diagonal)
    metrics = ["youden", "diagonal", "balanced_accuracy", "accuracy"]
    spec = {
        "task": "binary",
        "threshold": 0.3,
        "columns": {"weight": "w"},
        "metrics": metrics,
        "intervals": {},
    }
    youden, diagonal, balanced, accuracy = (
        (value.value, value.low, value.high) for value in ms.compute(spec, DATA).values
    )
    assert youden == pytest.approx([2 * number - 1 for number in balanced], abs=0.005)  # the plugin states no `bounds`
    assert diagonal == pytest.approx(accuracy, abs=0.005)


def test_a_plain_function_gets_parameters_weights_and_the_same_resamples():
    ms.register(ms.from_function(sk.fbeta_score, tasks=["binary"], better="higher"))
    metrics = {"fbeta_score": {"beta": 2}, "f_alpha": {"alpha": 2}}
    spec = {"task": "binary", "columns": {"weight": "w"}, "metrics": metrics, "intervals": {"resamples": 100}}
    result = ms.compute(spec, DATA)
    wrapped, built_in = ((value.value, value.low, value.high) for value in result.values)
    assert unpack_floats(result.resamples.deviations[0]) == pytest.approx(
        unpack_floats(result.resamples.deviations[1]), abs=1e-7
    )
    assert wrapped[0] == pytest.approx(built_in[0], rel=1e-9)
    assert wrapped == pytest.approx(built_in, abs=0.005)  # the plugin states no `bounds`


def test_a_function_without_sample_weight_is_refused_on_weighted_data():
    ms.register(
        ms.from_function(lambda y, p: np.mean(p - y), name="gap", tasks=["binary"], better="zero", reads="score")
    )
    assert ms.compute({"task": "binary", "metrics": ["gap"]}, DATA).metrics["gap"] == np.mean(SCORE - DATA["target"])
    with pytest.raises(ms.PluginError, match="sample_weight"):
        ms.compute({"task": "binary", "columns": {"weight": "w"}, "metrics": ["gap"]}, DATA)


def test_a_function_is_refused_past_its_row_limit():
    ms.register(ms.from_function(sk.mean_squared_error, tasks=["regression"], better="lower"))
    with pytest.raises(ms.DataError, match="10,000,000"):
        ms.compute(
            {"task": "regression", "metrics": ["mean_squared_error"]},
            dict.fromkeys(["target", "prediction"], np.ones(limits.FUNCTION_ROWS + 1)),
        )


@pytest.mark.parametrize(
    ("function", "expected_text"),
    [
        (lambda y, z: 1 / 0, "ZeroDivisionError"),
        (lambda y, z: np.mean(y - z), "one number for each"),
        (lambda y, z: np.subtract(y, z, out=y), "read-only"),
    ],
)
def test_a_faulty_loss_is_named_and_leaves_the_data_alone(function, expected_text):
    ms.register(make_loss_class(function))
    data = {"target": np.array([1.0, 2.0]), "prediction": np.array([3.0, 3.0])}
    with pytest.raises(ms.PluginError, match=f"'loss'.*{expected_text}"):
        ms.compute({"task": "regression", "metrics": ["loss"]}, data)
    assert data["target"].tolist() == [1, 2]


def test_check_metric_accepts_sound_metrics():
    function = ms.from_function(sk.median_absolute_error, tasks=["regression"], better="lower")
    assert [check_metric(metric) for metric in (Youden, Diagonal, function)] == [None] * 3


@pytest.mark.parametrize(
    ("metric", "expected_text"),
    [
        (make_loss_class(lambda y, z: np.cumsum(y - z)), "row order"),
        (make_loss_class(lambda y, z: np.abs(y - z) / y.mean()), "batching"),
        (make_loss_class(lambda y, z: np.log(y - z)), "undefined"),
        (
            ms.from_function(lambda y, z, sample_weight=None: y.mean(), name="m", tasks=["regression"], better="lower"),
            "weights",
        ),
    ],
)
def test_check_metric_names_the_property_that_a_faulty_metric_lacks(metric, expected_text):
    with pytest.raises(AssertionError, match=expected_text):
        check_metric(metric)


def test_a_formula_that_collapses_the_resamples_is_refused():
    class Collapsing(Youden):
        def formula(self, counts):
            return np.sum(counts.tp) / np.sum(counts.total)

    with pytest.raises(ms.PluginError, match="last axis"):
        check_metric(Collapsing)
