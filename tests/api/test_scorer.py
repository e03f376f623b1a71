"""Checks `ms.scorer` in scikit-learn's searches, against scikit-learn's own scorers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_iris, make_classification
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from spec_helpers import python

import mlflow_metricspec as ms

X, Y = make_classification(200, 5, random_state=0)
BINARY = {
    "task": "binary",
    "metrics": ["roc_auc", "f1", "log_loss", "precision"],
    "slices": ["region"],
    "intervals": {},
}
REGRESSION = {"task": "regression", "metrics": ["rmse", "bias"], "columns": {"target": "y", "id": "id", "fold": "fold"}}
IRIS = load_iris(as_frame=True)
MULTICLASS = {"task": "multiclass", "metrics": ["f1", "log_loss"]}
TEXTS = [
    f"{'good' if label else 'bad'} {'good' if x > 0 else 'bad bad'} film" for label, x in zip(Y, X[:, 0], strict=True)
]


@pytest.mark.parametrize(
    ("spec", "metric", "sklearn_name", "model", "inputs", "targets"),
    [
        (BINARY, None, "roc_auc", LinearSVC(), X, Y),
        (BINARY, "f1", "f1", LinearSVC(), sparse.csr_matrix(X), list(Y)),
        (BINARY, "log_loss", "neg_log_loss", LogisticRegression(), pd.DataFrame(X)[::-1], pd.Series(Y[::-1])),
        (BINARY, "roc_auc", "roc_auc", make_pipeline(CountVectorizer(), LogisticRegression()), TEXTS, Y),
        ({**BINARY, "positive_label": "a"}, "roc_auc", "roc_auc", LogisticRegression(), X, np.array(["b", "a"])[Y]),
        (REGRESSION, "rmse", "neg_root_mean_squared_error", Ridge(), X, X[:, :1] ** 2),
        (MULTICLASS, "f1", "f1_macro", LogisticRegression(max_iter=500), IRIS.data, IRIS.target_names[IRIS.target]),
        (MULTICLASS, "log_loss", "neg_log_loss", LogisticRegression(max_iter=500), IRIS.data, IRIS.target),
    ],
)
def test_a_pickled_scorer_agrees_with_scikit_learns(spec, metric, sklearn_name, model, inputs, targets):
    scorer = pickle.loads(pickle.dumps(ms.scorer(spec, metric)))
    scores = cross_val_score(model, inputs, targets, scoring=scorer, error_score="raise")
    expected = cross_val_score(model, inputs, targets, scoring=sklearn_name, error_score="raise")
    assert scores == pytest.approx(expected)


def test_a_scorer_takes_the_specs_or_the_calls_threshold_and_cannot_tune_one():
    model = LogisticRegression().fit(X, Y)
    expected, rule = f1_score(Y, model.predict_proba(X)[:, 1] >= 0.9), {**BINARY, "threshold": {"best": "f1"}}
    assert ms.scorer({**BINARY, "threshold": 0.9}, "f1")(model, X, Y) == pytest.approx(expected)
    assert ms.scorer(rule, "f1", threshold=0.9)(model, X, Y) == pytest.approx(expected)
    assert ms.scorer(rule, "roc_auc")(model, X, Y) == pytest.approx(get_scorer("roc_auc")(model, X, Y))
    with pytest.raises(ms.SpecError, match="picks by a rule"):
        ms.scorer(rule, "f1")
    with pytest.raises(ms.SpecError, match="Did you mean 'log_loss'"):
        ms.scorer(BINARY, "logloss")


def test_costs_and_weights_come_from_x_or_from_sample_weight():
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "value": np.arange(200), "w": np.arange(200) % 3})
    model = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), LogisticRegression()).fit(table, Y)
    spec = {"task": "binary", "metrics": {"cost": {"false_negative": {"column": "value"}}}, "columns": {"weight": "w"}}
    expected = pytest.approx(-np.average(table["value"] * (model.predict(table) < Y), weights=table["w"]))
    assert ms.scorer(spec)(model, table, Y) == expected
    assert ms.scorer({**spec, "columns": {}})(model, table, Y, sample_weight=table["w"]) == expected
    with pytest.raises(ms.DataError, match="reads the column 'w', and X has none"):
        ms.scorer(spec)(model, table.drop(columns="w"), Y)


def test_a_bias_scores_minus_its_magnitude_and_an_undefined_value_scores_nan():
    inputs, targets = load_diabetes(return_X_y=True)
    assert ms.scorer(REGRESSION, "bias")(Ridge().fit(inputs, targets - 7), inputs, targets) == pytest.approx(-7)
    assert np.isnan(ms.scorer(BINARY, "precision")(DummyClassifier(strategy="constant", constant=0).fit(X, Y), X, Y))


def test_a_grid_search_passes_its_weights_to_the_scorer():
    grid, weights = {"C": [0.001, 1]}, np.arange(200) % 4 + 1
    search, sklearn_search = (
        GridSearchCV(LogisticRegression(), grid, scoring=scoring).fit(X, Y, sample_weight=weights)
        for scoring in (ms.scorer(BINARY, "log_loss"), "neg_log_loss")
    )
    assert search.cv_results_["mean_test_score"] == pytest.approx(sklearn_search.cv_results_["mean_test_score"])


def test_a_scorer_takes_a_scripts_own_plugins_to_other_processes():
    done = python("""
        import numpy as np
        from sklearn.datasets import load_diabetes
        from sklearn.linear_model import Ridge
        from sklearn.metrics import mean_absolute_error
        from sklearn.model_selection import GridSearchCV
        import mlflow_metricspec as ms

        @ms.register
        class Distance(ms.RowLoss):
            name = "distance"
            def loss(self, target, prediction):
                return abs(target - prediction)

        ms.register(ms.from_function(mean_absolute_error, tasks=["regression"], better="lower"))
        spec = {"task": "regression", "metrics": ["mae", "distance", "mean_absolute_error"]}
        scoring = {name: ms.scorer(spec, name) for name in spec["metrics"]} | {"sklearn": "neg_mean_absolute_error"}
        search = GridSearchCV(Ridge(), {"alpha": [0.1, 9]}, scoring=scoring, refit="mae", n_jobs=2, error_score="raise")
        scores = search.fit(*load_diabetes(return_X_y=True)).cv_results_
        means = [scores[f"mean_test_{name}"] for name in scoring]
        print(search.best_params_, np.allclose(means, means[-1]))
    """)
    assert done.stdout == "{'alpha': 0.1} True\n", done.stderr
