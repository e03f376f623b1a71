"""A score never belongs to the wrong class in silence. scikit-learn is the oracle."""

import numpy as np
import pandas as pd
import pytest
from boosters import lightgbm, xgboost
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import mlflow_metricspec as ms

ROWS = 400
_random = np.random.default_rng(0)
X = pd.DataFrame(_random.normal(size=(ROWS, 2)), columns=["first one", "second"])
SIGNAL = X["first one"].to_numpy() + _random.normal(size=ROWS)
TWO = (SIGNAL > 0.4).astype(int)
THREE = np.digitize(SIGNAL, [-0.6, 0.9])
CHURN = np.array(["stay", "churn"])[TWO]  # the positive label sorts first
ANIMALS = np.array(["owl", "cat", "dog"])[THREE]
P = 1 / (1 + np.exp(-X["first one"].to_numpy()))
BINARY = {"task": "binary", "metrics": ["roc_auc", "recall"], "artifacts": []}
CHURNING = BINARY | {"positive_label": "churn"}
MULTI = {"task": "multiclass", "metrics": ["log_loss", "accuracy"], "artifacts": []}


def compute(spec, target, model):
    return ms.compute(spec, X.assign(target=target), model=model)


def expected(positive, score, predicted=None):
    predicted = score >= 0.5 if predicted is None else predicted
    return pytest.approx(
        {
            "roc_auc": metrics.roc_auc_score(positive, score),
            "recall": metrics.recall_score(positive, predicted),
        }
    )


def expected_multi(target, probabilities, classes):
    own = probabilities[np.arange(ROWS), [list(classes).index(label) for label in target]]
    right = np.asarray(classes)[probabilities.argmax(axis=1)] == target
    return pytest.approx({"log_loss": -np.log(own).mean(), "accuracy": right.mean()}, rel=1e-5)


def xgboost_booster(target, objective, **parameters):
    return xgboost.train({"objective": objective, "nthread": 1, **parameters}, xgboost.DMatrix(X, target), 3)


def lightgbm_booster(target, objective, **parameters):
    parameters = {"objective": objective, "verbose": -1, "num_threads": 1, **parameters}
    return lightgbm.train(parameters, lightgbm.Dataset(X, target), 10)


@pytest.mark.parametrize("positive", ["churn", "stay"])
@pytest.mark.parametrize(
    "make",
    [
        LogisticRegression,
        lambda: make_pipeline(StandardScaler(), LogisticRegression()),
        lambda: FixedThresholdClassifier(LogisticRegression(), threshold=0.8),
        lambda: lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1),
    ],
    ids=["plain", "pipeline", "tuned threshold", "lightgbm"],
)
def test_an_estimator_gives_its_own_labels_and_the_positive_class_probability(make, positive):
    model = make().fit(X, CHURN)
    score = model.predict_proba(X)[:, list(model.classes_).index(positive)]
    result = compute(BINARY | {"positive_label": positive}, CHURN, model)
    assert result.metrics == expected(positive == CHURN, score, model.predict(X) == positive)


def test_a_stated_threshold_overrules_the_estimators_labels():
    model = LogisticRegression().fit(X, TWO)
    score = model.predict_proba(X)[:, 1]
    assert compute(BINARY | {"threshold": 0.2}, TWO, model).metrics == expected(TWO, score, score >= 0.2)


@pytest.mark.parametrize(("positive", "sign"), [("stay", 1), ("churn", -1)])
def test_a_decision_function_points_to_the_positive_class(positive, sign):
    model = LinearSVC().fit(X, CHURN)
    result = compute(BINARY | {"positive_label": positive}, CHURN, model)
    margin = sign * model.decision_function(X)
    assert result.metrics == expected(positive == CHURN, margin, margin > 0)


def test_margins_are_never_taken_for_probabilities():
    with pytest.raises(ms.DataError, match=r"brier needs probabilities.*decision_function"):
        compute(BINARY | {"metrics": ["brier"]}, TWO, LinearSVC().fit(X, TWO))


def test_a_threshold_on_margins_is_pointed_out():
    result = compute(BINARY | {"threshold": 0.3}, TWO, LinearSVC().fit(X, TWO))
    assert any("decision_function" in warning for warning in result.warnings)


def test_margins_of_pairs_are_not_taken_for_those_of_classes():
    model = make_pipeline(SVC(decision_function_shape="ovo")).fit(X, ANIMALS)
    with pytest.raises(ms.DataError, match="labels only"):
        compute(MULTI | {"metrics": ["roc_auc"]}, ANIMALS, model)
    accuracy = compute(MULTI | {"metrics": ["accuracy"]}, ANIMALS, model).metrics["accuracy"]
    assert accuracy == pytest.approx(model.score(X, ANIMALS))


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("library", ["xgboost", "logitraw", "wrapper", "lightgbm"])
def test_boosters_with_either_positive_label(library, positive):
    if library == "lightgbm":
        model = lightgbm_booster(TWO, "binary")
        of_one = model.predict(X)
    elif library == "wrapper":
        model = xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(X, TWO)
        of_one = model.predict_proba(X)[:, 1]
    else:
        model = xgboost_booster(TWO, "binary:logistic" if library == "xgboost" else "binary:logitraw")
        of_one = model.predict(xgboost.DMatrix(X))
        of_one = of_one if library == "xgboost" else 1 / (1 + np.exp(-of_one))
    result = compute(BINARY | {"positive_label": positive}, TWO, model)
    assert result.metrics == expected(positive == TWO, of_one if positive else 1 - of_one)


def test_lightgbm_trained_on_minus_and_plus_one():
    model = lightgbm_booster(2 * TWO - 1, "binary")
    assert compute(BINARY, 2 * TWO - 1, model).metrics == expected(TWO, model.predict(X))


def test_multiclass_boosters():
    soft = xgboost_booster(THREE, "multi:softprob", num_class=3)
    oracle = expected_multi(THREE, soft.predict(xgboost.DMatrix(X)), range(3))
    assert compute(MULTI, THREE, soft).metrics == oracle
    assert compute(MULTI, THREE, xgboost_booster(THREE, "multi:softmax", num_class=3)).metrics == oracle
    light = lightgbm_booster(THREE, "multiclass", num_class=3)
    assert compute(MULTI, THREE, light).metrics == expected_multi(THREE, light.predict(X), range(3))


def test_a_booster_that_is_no_classifier_serves_only_regression():
    for model, inputs in (
        (xgboost_booster(TWO, "reg:squarederror"), xgboost.DMatrix(X)),
        (lightgbm_booster(TWO, "regression"), X),
    ):
        with pytest.raises(ms.DataError, match="objective"):
            compute(BINARY, TWO, model)
        result = compute({"task": "regression", "metrics": ["mae"], "artifacts": []}, TWO, model)
        assert result.metrics["mae"] == pytest.approx(np.abs(TWO - model.predict(inputs)).mean())


@pytest.mark.parametrize(
    ("spec", "target", "codes"),
    [
        (CHURNING, CHURN, TWO),
        (CHURNING | {"classes": ["stay", "churn"]}, CHURN, TWO),
        (BINARY | {"positive_label": 1}, TWO + 1, TWO),
        (MULTI, ANIMALS, THREE),
        (MULTI, THREE + 1, THREE),
    ],
)
def test_a_label_encoded_model_is_refused_with_the_fix(spec, target, codes):
    model = LogisticRegression().fit(X, codes)
    with pytest.raises(ms.DataError, match=r"column 'target' at row \d+.*encoded labels.*encoder\.classes_"):
        compute(spec, target, model)
    with pytest.raises(ms.DataError, match="encoded labels"):
        compute(spec | {"metrics": ["accuracy"]}, target, model.predict)


def test_labels_bind_by_value_whatever_their_type():
    model = LogisticRegression().fit(X, TWO.astype(bool))
    oracle = expected(TWO, model.predict_proba(X)[:, 1])
    for target in (TWO, TWO.astype(float), TWO.astype(str), pd.Categorical(TWO)):
        assert compute(BINARY, target, model).metrics == oracle


def test_unsorted_classes_in_the_spec_do_not_move_scores():
    model = LogisticRegression().fit(X, ANIMALS)
    result = compute(MULTI | {"classes": ["owl", "cat", "dog"]}, ANIMALS, model)
    assert result.metrics == expected_multi(ANIMALS, model.predict_proba(X), model.classes_)


def test_a_class_that_the_model_never_saw_scores_zero():
    model = LogisticRegression().fit(X[ANIMALS != "dog"], ANIMALS[ANIMALS != "dog"])
    result = compute(MULTI | {"metrics": ["brier"]}, ANIMALS, model)
    padded = np.insert(model.predict_proba(X), 1, 0, axis=1)
    truth = ANIMALS[:, None] == np.array(["cat", "dog", "owl"])
    assert result.metrics["brier"] == pytest.approx(((padded - truth) ** 2).sum(axis=1).mean())
    assert any("does not know the class 'dog'" in warning for warning in result.warnings)


def test_a_class_that_the_data_lacks_keeps_its_probability():
    model = LogisticRegression().fit(X, ANIMALS)
    target = np.where(ANIMALS == "cat", "dog", ANIMALS)
    oracle = expected_multi(target, model.predict_proba(X), model.classes_)
    assert compute(MULTI, target, model).metrics == oracle
    named = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    assert compute(MULTI, target, lambda _: named).metrics == oracle


def test_an_ignored_row_may_hold_any_label():
    model = LogisticRegression().fit(X, CHURN)
    data = X.assign(target=["unknown", *CHURN[1:]], w=[0, *[1] * (ROWS - 1)])
    result = ms.compute(CHURNING | {"columns": {"weight": "w"}}, data, model=model)
    assert result.metrics == expected(TWO[1:], model.predict_proba(X)[1:, 0])


def test_a_task_or_positive_label_that_the_model_contradicts():
    with pytest.raises(ms.DataError, match="task: multiclass"):
        compute(BINARY, THREE, LogisticRegression().fit(X, THREE))
    with pytest.raises(ms.DataError, match=r"'churn', 'stay'\. Set positive_label"):
        compute(BINARY, CHURN, LogisticRegression().fit(X, CHURN))


@pytest.mark.parametrize(
    "output",
    [
        pd.DataFrame({"score": P}),
        pd.DataFrame({"Score": P, "debug": SIGNAL}),
        pd.DataFrame({"churn": P}),
        pd.DataFrame({"stay": 1 - P}),
        pd.DataFrame({"stay": 1 - P, "churn": P}),
        pd.DataFrame({"churn": P, "stay": 1 - P, "debug": SIGNAL}),
        pd.DataFrame({"prediction": P}),
        pd.DataFrame({"p_churn": P}),
        {"score": P},
        [{"score": value} for value in P],
        P,
        P[:, None],
        list(P),
    ],
)
def test_each_way_to_return_a_binary_score(output):
    assert compute(CHURNING, CHURN, lambda _: output).metrics == expected(TWO, P)


def test_labels_and_scores_under_the_specs_names():
    output = pd.DataFrame({"p": P, "decision": np.where(P > 0.8, "churn", "stay")})
    spec = CHURNING | {"columns": {"score": "p", "prediction": "decision"}}
    assert compute(spec, CHURN, lambda _: output).metrics == expected(TWO, P, P > 0.8)


def test_a_score_without_a_class_is_pointed_out_or_refused():
    assert any("'churn'" in warning for warning in compute(CHURNING, CHURN, lambda _: P).warnings)
    with pytest.raises(ms.DataError, match="usually that of class 1"):
        compute(BINARY | {"positive_label": 0}, TWO, lambda _: P)
    with pytest.raises(ms.DataError, match="'p_stay' looks like the score of the negative class"):
        compute(CHURNING, CHURN, lambda _: pd.DataFrame({"p_stay": 1 - P}))


def test_a_score_that_the_models_own_labels_contradict_is_refused():
    labels = np.where(P > 0.5, "churn", "stay")
    with pytest.raises(ms.DataError, match="score of whichever class it predicts"):
        compute(CHURNING, CHURN, lambda _: {"label": labels, "score": np.maximum(P, 1 - P)})
    with pytest.raises(ms.DataError, match="score of the negative class"):
        compute(CHURNING, CHURN, lambda _: {"prediction": labels, "score": 1 - P})


def test_a_bare_matrix_binds_only_where_positions_are_the_classes():
    model = LogisticRegression().fit(X, THREE)
    matrix = model.predict_proba(X)
    assert compute(MULTI, THREE, lambda _: matrix).metrics == expected_multi(THREE, matrix, range(3))
    pair = np.column_stack([1 - P, P])
    assert compute(BINARY | {"positive_label": 0}, TWO, lambda _: pair).metrics == expected(1 - TWO, 1 - P)
    for spec, target, output in (
        (MULTI, ANIMALS, matrix),
        (MULTI, ANIMALS, pd.DataFrame(matrix)),
        (MULTI, THREE + 1, matrix),
        (MULTI | {"classes": [2, 0, 1]}, THREE, matrix),
        (CHURNING, CHURN, pair),
    ):
        with pytest.raises(ms.DataError, match="without class names"):
            compute(spec, target, lambda _, output=output: output)


def test_a_bound_predict_proba_still_knows_its_classes():
    model = LogisticRegression().fit(X, CHURN)
    assert compute(CHURNING, CHURN, model.predict_proba).metrics == expected(TWO, model.predict_proba(X)[:, 0])


def test_class_columns_bind_by_name_in_any_order():
    model = LogisticRegression().fit(X, ANIMALS)
    oracle = expected_multi(ANIMALS, model.predict_proba(X), model.classes_)
    output = pd.DataFrame(model.predict_proba(X), columns=model.classes_)[["owl", "cat", "dog"]]
    assert compute(MULTI, ANIMALS, lambda _: output).metrics == oracle
    assert compute(MULTI, ANIMALS, lambda _: output.assign(confidence=output.max(axis=1))).metrics == oracle
    spec = MULTI | {"columns": {"score": {label: f"p_{label}" for label in model.classes_}}}
    assert compute(spec, ANIMALS, lambda _: output.add_prefix("p_")).metrics == oracle
    with pytest.raises(ms.DataError, match="lacks the score columns 'p_owl'"):
        compute(spec, ANIMALS, lambda _: output[["cat", "dog"]].add_prefix("p_"))
    with pytest.raises(ms.DataError, match="which of the model's columns"):
        compute(MULTI, ANIMALS, lambda _: (output * 3).assign(seconds=0.5))


def test_hard_labels_are_not_scores():
    with pytest.raises(ms.DataError, match="labels only, and roc_auc needs scores"):
        compute(BINARY, TWO, lambda _: (P > 0.5).astype(int))
    certain = (P > 0.5).astype(float)
    result = compute(BINARY, TWO, lambda _: certain)
    assert result.metrics == expected(TWO, certain)
    assert "zeros_and_ones" in [notice.code for notice in result.notices]


def test_float32_scores_meet_the_threshold_as_float32():
    scores = np.where(TWO, 0.7, 0.1).astype(np.float32)
    assert float(scores.max()) < 0.7
    for output in (scores, pd.DataFrame({"score": scores}), np.column_stack([1 - scores, scores])):
        result = compute(BINARY | {"threshold": 0.7}, TWO, lambda _, output=output: output)
        assert result.metrics["recall"] == 1
