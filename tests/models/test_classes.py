"""A model's score is never silently taken for that of the wrong class. scikit-learn gives the expected values."""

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
TWO_CLASSES = (SIGNAL > 0.4).astype(int)
THREE_CLASSES = np.digitize(SIGNAL, [-0.6, 0.9])
CHURN = np.array(["stay", "churn"])[TWO_CLASSES]  # the positive label sorts first
ANIMALS = np.array(["owl", "cat", "dog"])[THREE_CLASSES]
SCORES = 1 / (1 + np.exp(-X["first one"].to_numpy()))
BINARY_SPEC = {"task": "binary", "metrics": ["roc_auc", "recall"], "artifacts": []}
CHURN_SPEC = BINARY_SPEC | {"positive_label": "churn"}
MULTICLASS_SPEC = {"task": "multiclass", "metrics": ["log_loss", "accuracy"], "artifacts": []}


def compute(spec, target, model):
    return ms.compute(spec, X.assign(target=target), model=model)


def expected_binary(is_positive, score, predicted=None):
    predicted = score >= 0.5 if predicted is None else predicted
    return pytest.approx(
        {
            "roc_auc": metrics.roc_auc_score(is_positive, score),
            "recall": metrics.recall_score(is_positive, predicted),
        }
    )


def expected_multiclass(target, probabilities, classes):
    of_true_class = probabilities[np.arange(ROWS), [list(classes).index(label) for label in target]]
    is_correct = np.asarray(classes)[probabilities.argmax(axis=1)] == target
    return pytest.approx({"log_loss": -np.log(of_true_class).mean(), "accuracy": is_correct.mean()}, rel=1e-5)


def train_xgboost(target, objective, **parameters):
    return xgboost.train({"objective": objective, "nthread": 1, **parameters}, xgboost.DMatrix(X, target), 3)


def train_lightgbm(target, objective, **parameters):
    parameters = {"objective": objective, "verbose": -1, "num_threads": 1, **parameters}
    return lightgbm.train(parameters, lightgbm.Dataset(X, target), 10)


@pytest.mark.parametrize("positive", ["churn", "stay"])
@pytest.mark.parametrize(
    "make_model",
    [
        LogisticRegression,
        lambda: make_pipeline(StandardScaler(), LogisticRegression()),
        lambda: FixedThresholdClassifier(LogisticRegression(), threshold=0.8),
        lambda: lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1),
    ],
    ids=["plain", "pipeline", "tuned threshold", "lightgbm"],
)
def test_an_estimator_gives_its_own_labels_and_the_positive_class_probability(make_model, positive):
    model = make_model().fit(X, CHURN)
    score = model.predict_proba(X)[:, list(model.classes_).index(positive)]
    result = compute(BINARY_SPEC | {"positive_label": positive}, CHURN, model)
    assert result.metrics == expected_binary(positive == CHURN, score, model.predict(X) == positive)


def test_a_stated_threshold_overrules_the_estimators_labels():
    model = LogisticRegression().fit(X, TWO_CLASSES)
    score = model.predict_proba(X)[:, 1]
    assert compute(BINARY_SPEC | {"threshold": 0.2}, TWO_CLASSES, model).metrics == expected_binary(
        TWO_CLASSES, score, score >= 0.2
    )


@pytest.mark.parametrize(("positive", "sign"), [("stay", 1), ("churn", -1)])
def test_a_decision_function_points_to_the_positive_class(positive, sign):
    model = LinearSVC().fit(X, CHURN)
    result = compute(BINARY_SPEC | {"positive_label": positive}, CHURN, model)
    margin = sign * model.decision_function(X)
    assert result.metrics == expected_binary(positive == CHURN, margin, margin > 0)


def test_margins_are_never_taken_for_probabilities():
    with pytest.raises(ms.DataError, match=r"brier needs probabilities.*decision_function"):
        compute(BINARY_SPEC | {"metrics": ["brier"]}, TWO_CLASSES, LinearSVC().fit(X, TWO_CLASSES))


def test_a_threshold_on_the_margins_of_a_decision_function_gets_a_warning():
    result = compute(BINARY_SPEC | {"threshold": 0.3}, TWO_CLASSES, LinearSVC().fit(X, TWO_CLASSES))
    assert any("decision_function" in warning for warning in result.warnings)


def test_one_versus_one_margins_are_not_taken_for_class_scores():
    model = make_pipeline(SVC(decision_function_shape="ovo")).fit(X, ANIMALS)
    with pytest.raises(ms.DataError, match="labels only"):
        compute(MULTICLASS_SPEC | {"metrics": ["roc_auc"]}, ANIMALS, model)
    accuracy = compute(MULTICLASS_SPEC | {"metrics": ["accuracy"]}, ANIMALS, model).metrics["accuracy"]
    assert accuracy == pytest.approx(model.score(X, ANIMALS))


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("library", ["xgboost", "logitraw", "wrapper", "lightgbm"])
def test_a_booster_gives_the_score_of_whichever_label_is_positive(library, positive):
    if library == "lightgbm":
        model = train_lightgbm(TWO_CLASSES, "binary")
        score_of_1 = model.predict(X)
    elif library == "wrapper":
        model = xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(X, TWO_CLASSES)
        score_of_1 = model.predict_proba(X)[:, 1]
    else:
        model = train_xgboost(TWO_CLASSES, "binary:logistic" if library == "xgboost" else "binary:logitraw")
        score_of_1 = model.predict(xgboost.DMatrix(X))
        score_of_1 = score_of_1 if library == "xgboost" else 1 / (1 + np.exp(-score_of_1))
    result = compute(BINARY_SPEC | {"positive_label": positive}, TWO_CLASSES, model)
    assert result.metrics == expected_binary(positive == TWO_CLASSES, score_of_1 if positive else 1 - score_of_1)


def test_a_lightgbm_booster_trained_on_minus_and_plus_one_scores_plus_one():
    model = train_lightgbm(2 * TWO_CLASSES - 1, "binary")
    assert compute(BINARY_SPEC, 2 * TWO_CLASSES - 1, model).metrics == expected_binary(TWO_CLASSES, model.predict(X))


def test_a_multiclass_booster_gives_the_probability_of_each_class():
    softprob_model = train_xgboost(THREE_CLASSES, "multi:softprob", num_class=3)
    expected = expected_multiclass(THREE_CLASSES, softprob_model.predict(xgboost.DMatrix(X)), range(3))
    assert compute(MULTICLASS_SPEC, THREE_CLASSES, softprob_model).metrics == expected
    assert (
        compute(MULTICLASS_SPEC, THREE_CLASSES, train_xgboost(THREE_CLASSES, "multi:softmax", num_class=3)).metrics
        == expected
    )
    lightgbm_model = train_lightgbm(THREE_CLASSES, "multiclass", num_class=3)
    assert compute(MULTICLASS_SPEC, THREE_CLASSES, lightgbm_model).metrics == expected_multiclass(
        THREE_CLASSES, lightgbm_model.predict(X), range(3)
    )


def test_a_booster_that_is_no_classifier_serves_only_regression():
    for model, inputs in (
        (train_xgboost(TWO_CLASSES, "reg:squarederror"), xgboost.DMatrix(X)),
        (train_lightgbm(TWO_CLASSES, "regression"), X),
    ):
        with pytest.raises(ms.DataError, match="objective"):
            compute(BINARY_SPEC, TWO_CLASSES, model)
        result = compute({"task": "regression", "metrics": ["mae"], "artifacts": []}, TWO_CLASSES, model)
        assert result.metrics["mae"] == pytest.approx(np.abs(TWO_CLASSES - model.predict(inputs)).mean())


@pytest.mark.parametrize(
    ("spec", "target", "codes"),
    [
        (CHURN_SPEC, CHURN, TWO_CLASSES),
        (CHURN_SPEC | {"classes": ["stay", "churn"]}, CHURN, TWO_CLASSES),
        (BINARY_SPEC | {"positive_label": 1}, TWO_CLASSES + 1, TWO_CLASSES),
        (MULTICLASS_SPEC, ANIMALS, THREE_CLASSES),
        (MULTICLASS_SPEC, THREE_CLASSES + 1, THREE_CLASSES),
    ],
)
def test_a_label_encoded_model_is_refused_with_the_fix(spec, target, codes):
    model = LogisticRegression().fit(X, codes)
    with pytest.raises(ms.DataError, match=r"column 'target' at row \d+.*encoded labels.*encoder\.classes_"):
        compute(spec, target, model)
    with pytest.raises(ms.DataError, match="encoded labels"):
        compute(spec | {"metrics": ["accuracy"]}, target, model.predict)


def test_targets_match_the_models_classes_by_value_whatever_their_type():
    model = LogisticRegression().fit(X, TWO_CLASSES.astype(bool))
    expected = expected_binary(TWO_CLASSES, model.predict_proba(X)[:, 1])
    for target in (TWO_CLASSES, TWO_CLASSES.astype(float), TWO_CLASSES.astype(str), pd.Categorical(TWO_CLASSES)):
        assert compute(BINARY_SPEC, target, model).metrics == expected


def test_the_order_of_the_specs_classes_does_not_change_which_class_a_score_belongs_to():
    model = LogisticRegression().fit(X, ANIMALS)
    result = compute(MULTICLASS_SPEC | {"classes": ["owl", "cat", "dog"]}, ANIMALS, model)
    assert result.metrics == expected_multiclass(ANIMALS, model.predict_proba(X), model.classes_)


def test_a_class_that_the_model_never_saw_scores_zero():
    model = LogisticRegression().fit(X[ANIMALS != "dog"], ANIMALS[ANIMALS != "dog"])
    result = compute(MULTICLASS_SPEC | {"metrics": ["brier"]}, ANIMALS, model)
    padded = np.insert(model.predict_proba(X), 1, 0, axis=1)
    truth = ANIMALS[:, None] == np.array(["cat", "dog", "owl"])
    assert result.metrics["brier"] == pytest.approx(((padded - truth) ** 2).sum(axis=1).mean())
    assert any("does not know the class 'dog'" in warning for warning in result.warnings)


def test_a_class_that_the_data_lacks_keeps_its_probability():
    model = LogisticRegression().fit(X, ANIMALS)
    target = np.where(ANIMALS == "cat", "dog", ANIMALS)
    expected = expected_multiclass(target, model.predict_proba(X), model.classes_)
    assert compute(MULTICLASS_SPEC, target, model).metrics == expected
    named = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    assert compute(MULTICLASS_SPEC, target, lambda _: named).metrics == expected


def test_a_row_of_weight_zero_may_hold_a_label_that_the_model_does_not_know():
    model = LogisticRegression().fit(X, CHURN)
    data = X.assign(target=["unknown", *CHURN[1:]], w=[0, *[1] * (ROWS - 1)])
    result = ms.compute(CHURN_SPEC | {"columns": {"weight": "w"}}, data, model=model)
    assert result.metrics == expected_binary(TWO_CLASSES[1:], model.predict_proba(X)[1:, 0])


def test_a_task_or_positive_label_that_the_models_classes_contradict_is_refused():
    with pytest.raises(ms.DataError, match="task: multiclass"):
        compute(BINARY_SPEC, THREE_CLASSES, LogisticRegression().fit(X, THREE_CLASSES))
    with pytest.raises(ms.DataError, match=r"'churn', 'stay'\. Set positive_label"):
        compute(BINARY_SPEC, CHURN, LogisticRegression().fit(X, CHURN))


@pytest.mark.parametrize(
    "output",
    [
        pd.DataFrame({"score": SCORES}),
        pd.DataFrame({"Score": SCORES, "debug": SIGNAL}),
        pd.DataFrame({"churn": SCORES}),
        pd.DataFrame({"stay": 1 - SCORES}),
        pd.DataFrame({"stay": 1 - SCORES, "churn": SCORES}),
        pd.DataFrame({"churn": SCORES, "stay": 1 - SCORES, "debug": SIGNAL}),
        pd.DataFrame({"prediction": SCORES}),
        pd.DataFrame({"p_churn": SCORES}),
        {"score": SCORES},
        [{"score": value} for value in SCORES],
        SCORES,
        SCORES[:, None],
        list(SCORES),
    ],
)
def test_every_way_to_return_a_binary_score_gives_the_same_metrics(output):
    assert compute(CHURN_SPEC, CHURN, lambda _: output).metrics == expected_binary(TWO_CLASSES, SCORES)


def test_a_models_labels_and_scores_are_found_under_the_specs_column_names():
    output = pd.DataFrame({"p": SCORES, "decision": np.where(SCORES > 0.8, "churn", "stay")})
    spec = CHURN_SPEC | {"columns": {"score": "p", "prediction": "decision"}}
    assert compute(spec, CHURN, lambda _: output).metrics == expected_binary(TWO_CLASSES, SCORES, SCORES > 0.8)


def test_a_score_whose_class_is_uncertain_gets_a_warning_or_is_refused():
    assert any("'churn'" in warning for warning in compute(CHURN_SPEC, CHURN, lambda _: SCORES).warnings)
    with pytest.raises(ms.DataError, match="usually that of class 1"):
        compute(BINARY_SPEC | {"positive_label": 0}, TWO_CLASSES, lambda _: SCORES)
    with pytest.raises(ms.DataError, match="'p_stay' looks like the score of the negative class"):
        compute(CHURN_SPEC, CHURN, lambda _: pd.DataFrame({"p_stay": 1 - SCORES}))


def test_a_score_that_the_models_own_labels_contradict_is_refused():
    labels = np.where(SCORES > 0.5, "churn", "stay")
    with pytest.raises(ms.DataError, match="score of whichever class it predicts"):
        compute(CHURN_SPEC, CHURN, lambda _: {"label": labels, "score": np.maximum(SCORES, 1 - SCORES)})
    with pytest.raises(ms.DataError, match="score of the negative class"):
        compute(CHURN_SPEC, CHURN, lambda _: {"prediction": labels, "score": 1 - SCORES})


def test_a_matrix_without_class_names_is_accepted_only_if_the_classes_are_its_column_numbers():
    model = LogisticRegression().fit(X, THREE_CLASSES)
    matrix = model.predict_proba(X)
    assert compute(MULTICLASS_SPEC, THREE_CLASSES, lambda _: matrix).metrics == expected_multiclass(
        THREE_CLASSES, matrix, range(3)
    )
    pair = np.column_stack([1 - SCORES, SCORES])
    assert compute(BINARY_SPEC | {"positive_label": 0}, TWO_CLASSES, lambda _: pair).metrics == expected_binary(
        1 - TWO_CLASSES, 1 - SCORES
    )
    for spec, target, output in (
        (MULTICLASS_SPEC, ANIMALS, matrix),
        (MULTICLASS_SPEC, ANIMALS, pd.DataFrame(matrix)),
        (MULTICLASS_SPEC, THREE_CLASSES + 1, matrix),
        (MULTICLASS_SPEC | {"classes": [2, 0, 1]}, THREE_CLASSES, matrix),
        (CHURN_SPEC, CHURN, pair),
    ):
        with pytest.raises(ms.DataError, match="without class names"):
            compute(spec, target, lambda _, output=output: output)


def test_a_model_given_as_its_predict_proba_method_still_knows_its_classes():
    model = LogisticRegression().fit(X, CHURN)
    assert compute(CHURN_SPEC, CHURN, model.predict_proba).metrics == expected_binary(
        TWO_CLASSES, model.predict_proba(X)[:, 0]
    )


def test_score_columns_are_matched_to_classes_by_name_in_any_order():
    model = LogisticRegression().fit(X, ANIMALS)
    expected = expected_multiclass(ANIMALS, model.predict_proba(X), model.classes_)
    output = pd.DataFrame(model.predict_proba(X), columns=model.classes_)[["owl", "cat", "dog"]]
    assert compute(MULTICLASS_SPEC, ANIMALS, lambda _: output).metrics == expected
    assert compute(MULTICLASS_SPEC, ANIMALS, lambda _: output.assign(confidence=output.max(axis=1))).metrics == expected
    spec = MULTICLASS_SPEC | {"columns": {"score": {label: f"p_{label}" for label in model.classes_}}}
    assert compute(spec, ANIMALS, lambda _: output.add_prefix("p_")).metrics == expected
    with pytest.raises(ms.DataError, match="lacks the score columns 'p_owl'"):
        compute(spec, ANIMALS, lambda _: output[["cat", "dog"]].add_prefix("p_"))
    with pytest.raises(ms.DataError, match="which of the model's columns"):
        compute(MULTICLASS_SPEC, ANIMALS, lambda _: (output * 3).assign(seconds=0.5))


def test_zeros_and_ones_are_refused_as_scores_if_integers_and_get_a_notice_if_floats():
    with pytest.raises(ms.DataError, match="labels only, and roc_auc needs scores"):
        compute(BINARY_SPEC, TWO_CLASSES, lambda _: (SCORES > 0.5).astype(int))
    certain = (SCORES > 0.5).astype(float)
    result = compute(BINARY_SPEC, TWO_CLASSES, lambda _: certain)
    assert result.metrics == expected_binary(TWO_CLASSES, certain)
    assert "zeros_and_ones" in [notice.code for notice in result.notices]


def test_float32_scores_are_compared_with_the_threshold_in_float32():
    scores = np.where(TWO_CLASSES, 0.7, 0.1).astype(np.float32)
    assert float(scores.max()) < 0.7
    for output in (scores, pd.DataFrame({"score": scores}), np.column_stack([1 - scores, scores])):
        result = compute(BINARY_SPEC | {"threshold": 0.7}, TWO_CLASSES, lambda _, output=output: output)
        assert result.metrics["recall"] == 1
