"""Sets of labels, against scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from commands import cli
from hypothesis import given, settings
from hypothesis import strategies as st
from outcomes import assert_never_differ, message_of
from sklearn import metrics as sk
from sklearn.datasets import make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.svm import LinearSVC
from spec_helpers import refusal

import mlflow_metricspec as ms

NAMES = np.array(["art", "b, c", "it's", "Zürich"], object)
PLAIN = {"task": "multilabel", "metrics": ["f1", "accuracy", "hamming_loss"], "artifacts": []}
ORACLES = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score, "jaccard": sk.jaccard_score}


def drawn(rows=60, seed=0, share=0.4):
    rng = np.random.default_rng(seed)
    scores = rng.integers(1, 10, (rows, 4)) / 10
    return rng.random((rows, 4)) < 2 * share * scores, scores, rng.integers(1, 4, rows)


def listed(matrix):
    return [NAMES[row].tolist() for row in matrix]


def by_label(role):
    return {name: f"{role} {name}" for name in NAMES}


def wide(**matrices):
    return pd.DataFrame(
        {f"{role} {name}": one[:, at] for role, one in matrices.items() for at, name in enumerate(NAMES)}
    )


@settings(max_examples=25)
@given(st.integers(1, 30), st.integers(0, 10**6), st.sampled_from([0.1, 0.4]), st.sampled_from([0.5, 0.9]))
def test_values_equal_scikit_learns_on_the_labels_and_rows_that_are_not_empty(rows, seed, share, threshold):
    target, scores, weight = drawn(rows, seed, share)
    target[0, :2], predicted = True, scores >= threshold
    averages = ("macro", "micro", "weighted", "samples")
    metrics = {f"{name} {one}": {"metric": name, "average": one} for name in ORACLES for one in averages}
    spec = PLAIN | {
        "classes": list(NAMES),
        "columns": {"weight": "w"},
        "metrics": metrics | dict.fromkeys(PLAIN["metrics"][1:]),
    }
    found = ms.compute(spec, {"target": listed(target), "prediction": listed(predicted), "w": weight}).metrics
    either = target | predicted
    for key in metrics:
        name, average = key.split()
        kept = either.any(axis=1) if average == "samples" else slice(None)
        options = {"labels": np.flatnonzero(either.any(axis=0)), "sample_weight": weight[kept], "zero_division": 0}
        expected = ORACLES[name](target[kept], predicted[kept], average=average, **options)
        assert found[key] == (None if key == "precision micro" and not predicted.any() else pytest.approx(expected))
    assert found["accuracy"] == pytest.approx(sk.accuracy_score(target, predicted, sample_weight=weight))
    assert found["hamming_loss"] == pytest.approx(sk.hamming_loss(target, predicted, sample_weight=weight))


@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_metrics_of_the_scores_equal_scikit_learns(average):
    target, scores, weight = drawn()
    metrics = {name: {"average": average} for name in ("roc_auc", "average_precision")}
    metrics["one"] = {"metric": "recall", "class": "it's", "threshold": 0.8}
    columns = {"target": by_label("true"), "score": dict(reversed(by_label("p").items())), "weight": "w"}
    found = ms.compute(PLAIN | {"metrics": metrics, "columns": columns}, wide(true=target, p=scores).assign(w=weight))
    assert list(found.metrics.values()) == pytest.approx(
        [
            sk.roc_auc_score(target, scores, average=average, sample_weight=weight),
            sk.average_precision_score(target, scores, average=average, sample_weight=weight),
            sk.recall_score(target[:, 2], scores[:, 2] >= 0.8, sample_weight=weight),
        ]
    )


def test_a_label_that_all_rows_or_none_have_is_left_out_of_an_auc():
    target, scores, _ = drawn()
    target[:, 0], target[:, 1] = True, False
    found = ms.compute(PLAIN | {"metrics": ["roc_auc"], "classes": list(NAMES)}, {"target": target, "score": scores})
    assert found.metrics["roc_auc"] == pytest.approx(sk.roc_auc_score(target[:, 2:], scores[:, 2:]))
    assert "'art' is left out of the average" in message_of(found, "class_without_value")
    assert "No row has the class 'b, c'" in message_of(found, "absent_class")


@pytest.mark.parametrize(
    "form", ["parquet", "jsonl", "csv", "json text", "sets", "words", "matrices", "logits", "labels"]
)
def test_every_layout_pairs_with_lists(form, tmp_path):
    target, scores, _ = drawn()
    spec = PLAIN | {"intervals": {}, "columns": {"id": "id"}}
    data = lists = pd.DataFrame({"target": listed(target), "prediction": listed(scores >= 0.5), "id": range(60)})
    keys, labels, path = {}, None, tmp_path / f"data.{form.replace('json text', 'csv')}"
    if form in ("parquet", "csv"):
        getattr(lists, f"to_{form}")(data := path, index=False)
    elif form == "jsonl":
        lists.to_json(data := path, orient="records", lines=True)
    elif form == "json text":
        lists.apply(lambda column: column.map(json.dumps)).to_csv(data := path, index=False, sep=";")
    elif form == "sets":
        data = lists.assign(target=lists["target"].map(set), prediction=lists["prediction"].map(np.array))
    elif form == "words":
        wide(true=np.where(target, "Yes", "no"), pred=scores >= 0.5).assign(id=range(60)).to_csv(
            data := tmp_path / "data.csv"
        )
        keys = {"columns": {"id": "id", "target": by_label("true"), "prediction": by_label("pred")}}
    elif form == "matrices":
        data, keys = (
            {"target": target.astype(int), "prediction": scores >= 0.5, "id": range(60)},
            {"classes": list(NAMES)},
        )
    elif form == "logits":
        data = wide(z=scores - 0.45).assign(target=lists["target"], id=range(60))
        keys = {"score_kind": "logit", "columns": {"id": "id", "score": by_label("z")}}
    else:
        data, labels = wide(x=scores).assign(id=range(60)), wide(x=target).assign(id=range(60))[::-1]
        keys = {"columns": {"id": "id", "target": by_label("x"), "score": by_label("x")}}
    stored = ms.compute(spec, lists)
    assert_never_differ(ms.compute(spec | keys, data, labels=labels, baseline=stored), stored)


X, Y = make_multilabel_classification(200, 6, n_classes=4, random_state=0)


@pytest.mark.parametrize(
    "model",
    [
        MultiOutputClassifier(LogisticRegression()),
        OneVsRestClassifier(LogisticRegression()),
        OneVsRestClassifier(LinearSVC()),
        ClassifierChain(LogisticRegression()),
        RandomForestClassifier(5, max_depth=3, random_state=0),
    ],
    ids=repr,
)
def test_scikit_learns_models_give_labels_and_scores(model):
    model.fit(X, Y)
    table = pd.DataFrame(X).assign(target=listed(Y.astype(bool)))
    spec = PLAIN | {"metrics": ["f1", "roc_auc"], "classes": list(NAMES)}
    expected = {
        "f1": sk.f1_score(Y, model.predict(X), average="macro"),
        "roc_auc": sk.get_scorer("roc_auc")(model, X, Y),
    }
    assert ms.compute(spec, table, model=model).metrics == pytest.approx(expected)
    with pytest.raises(ms.DataError, match="List the labels in that order under `classes`"):
        ms.compute(PLAIN, table, model=model)


def test_functions_return_lists_a_matrix_or_named_columns():
    target, scores, _ = drawn()
    table, spec = {"target": listed(target), "at": range(60)}, PLAIN | {"classes": list(NAMES)}
    expected = ms.compute(spec, table | {"score": scores}).metrics
    named = pd.DataFrame(scores, columns=NAMES).iloc[:, ::-1]
    for output in (
        listed(scores >= 0.5),
        scores,
        (scores >= 0.5).astype(int),
        named,
        named >= 0.5,
        pd.DataFrame(scores),
    ):
        assert ms.compute(spec, table, model=lambda rows: output).metrics == expected  # noqa: B023


def test_beating_the_constant_model_is_set_beside_giving_every_label():
    target, scores, _ = drawn()
    spec = PLAIN | {"classes": list(NAMES), "threshold": 0.9, "gates": [{"metric": "f1", "better_by": 0}]}
    [gate] = ms.compute(spec, {"target": target, "score": scores}, baseline="constant").gates
    assert (
        f"every label does better than the model, at {sk.f1_score(target, target | True, average='macro'):.3f}"
        in gate.reason
    )


def test_the_scorer_takes_a_matrix_of_targets():
    model = OneVsRestClassifier(LogisticRegression())
    ours, theirs = (cross_val_score(model, X, Y, scoring=one) for one in (ms.scorer("builtin:multilabel"), "f1_macro"))
    assert ours == pytest.approx(theirs)
    spec = PLAIN | {"classes": sorted(NAMES, reverse=True), "metrics": {"recall": {"class": "art"}}}
    named = ms.scorer(spec)(model.fit(X, Y), X, pd.DataFrame(Y, columns=NAMES))
    assert named == sk.recall_score(Y[:, 0], model.predict(X)[:, 0])


@pytest.mark.parametrize(
    ("keys", "table", "message"),
    [
        (
            {"classes": ["cat", "dog"]},
            {"target": [["cat"], ["dgo"]]},
            "row 2, but 'dgo' is not among .* Did you mean 'dog'",
        ),
        ({}, {"target": [["cat"], None]}, "'target' has a missing value .* in row 2"),
        ({}, {"target": ["cat|dog", "dog"]}, "row 1, which is not a list"),
        ({}, {"target": [[0, 1], [1, 0]], "prediction": [[1, 0], [0, 1]]}, "may list labels, or say"),
        (
            {"classes": [0, 1]},
            {"target": [[0, 1], [1, 1]], "prediction": [[0], [1]]},
            "row 2, which may list labels",
        ),
        (
            {"classes": list("abc")},
            {"target": [[0, 1, 0], [1, 0]]},
            "row 2, but a list of 0 and 1 needs a place for each of 3",
        ),
        ({"columns": {"target": {"cat": "c"}}}, {"c": [1, 0.7]}, "0.7 in row 2, but a label's column holds 0 or 1"),
        ({"metrics": ["roc_auc"]}, {"target": [["cat"], []]}, "score: {LABEL: COLUMN"),
        ({"metrics": {"f1": {"class": "cow"}}}, {"target": [["cat"], []]}, "asks for the label 'cow'"),
        (
            {},
            {"target": [["a"], ["b"]], "prediction": [[0.9, 0.2], [0.1, 0.8]]},
            "row 1, but ids and labels have no fractions",
        ),
        (
            {},
            {"target": [["a"], ["b"]], "prediction": ["[]", "[0.1, 0.8]"]},
            "row 2, but ids and labels have no fractions",
        ),
        ({}, {"target": [[3], [4]]}, "none of those is among the predicted 'cat'"),
        ({}, {"target": [[1, -1, -1], [1]], "prediction": [[-1, 1, 1], [1]]}, "row 1, which may list labels"),
        ({}, {"target": [list(range(1001)), []]}, "more than 1,000 labels"),
        ({}, {"target": [[], []], "prediction": [[], []]}, "No row has a label"),
    ],
)
def test_bad_input_is_named(keys, table, message):
    with pytest.raises(ms.DataError, match=message):
        ms.compute(PLAIN | keys, {"prediction": [["cat"], []]} | table)


def test_bad_specs_are_named(tmp_path):
    assert "`samples` is for metrics of predicted labels" in refusal(
        PLAIN | {"metrics": {"roc_auc": {"average": "samples"}}}
    )
    assert "this one is multiclass" in refusal({"task": "multiclass", "metrics": {"f1": {"average": "samples"}}})
    assert "one column for each of the labels 'a', 'b'" in refusal(
        PLAIN | {"columns": {"target": {"a": "x", "b": "y"}, "score": {"a": "z"}}}
    )
    (tmp_path / "spec.yaml").write_text("task: multilabel\nmetrics: [f1]\nclasses: [250.10, 250.2]")
    assert "YAML reads 250.10 as the number 250.1" in refusal(tmp_path / "spec.yaml")


def test_codes_stay_apart_and_another_set_of_labels_has_another_hamming_loss():
    table = {"target": [["250.0"], ["250.00"]], "prediction": [["250.00"], ["250.00"]]}
    old = ms.compute(PLAIN, table)
    assert (old.data.classes, old.metrics["hamming_loss"]) == (["250.0", "250.00"], 0.5)
    with pytest.raises(ms.ComparisonError, match="the number of `classes` is 3"):
        ms.compute(PLAIN, table | {"prediction": [["9"], ["250.0"]]}, baseline=old)


def test_the_table_of_labels_has_the_weakest_first_and_columns_are_ranked(tmp_path):
    target, scores, _ = drawn(300)
    table = pd.DataFrame({"target": listed(target), "prediction": listed(scores >= 0.5), "poor": listed(scores < 0.5)})
    found = ms.compute("builtin:multilabel", table).charts["labels"].table
    each = sk.f1_score(target, scores >= 0.5, average=None)
    assert (found["label"], found["f1"]) == (list(NAMES[each.argsort()]), pytest.approx(sorted(each)))
    table.to_csv(tmp_path / "data.csv", index=False)
    board = cli(
        "rank", "builtin:multilabel", tmp_path / "data.csv", "poor", "prediction", "--no-log", "--format", "json"
    )
    assert json.loads(board.stdout)["tied"] == ["prediction"]
