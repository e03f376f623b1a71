"""Tests that scores are read as `score_kind` declares them, and that scores which look misread are caught.

A *confidence* is the probability of whichever class was predicted, rather than that of the positive class.
"""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from outcomes import message_of, refused
from scipy.special import expit, softmax
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import mlflow_metricspec as ms
from mlflow_metricspec.engine.scan import Scan

RANDOM = np.random.default_rng(0)
ROWS = 500
LOGIT = RANDOM.normal(-0.5, 2, ROWS)
SCORE = expit(LOGIT).round(4)
TARGET = (RANDOM.random(ROWS) < SCORE) * 1
LABELS = (SCORE >= 0.5) * 1
CONFIDENCE = np.where(LABELS, SCORE, 1 - SCORE).round(4)
CLASS_LOGITS = RANDOM.normal(size=(ROWS, 3))
CLASS_SCORES = softmax(CLASS_LOGITS, axis=1)
CLASS_TARGET = (CLASS_SCORES.cumsum(axis=1) > RANDOM.random((ROWS, 1))).argmax(axis=1)
BINARY = {"task": "binary", "metrics": ["roc_auc", "log_loss", "f1"], "artifacts": []}
MULTICLASS = {"task": "multiclass", "columns": {"score": "score"}, "metrics": ["log_loss", "accuracy"], "artifacts": []}


def expected_binary_metrics(scores=SCORE, labels=LABELS):
    metrics = {
        "roc_auc": sk.roc_auc_score(TARGET, scores),
        "log_loss": sk.log_loss(TARGET, scores),
        "f1": sk.f1_score(TARGET, labels),
    }
    return pytest.approx(metrics)


EXPECTED_MULTICLASS_METRICS = pytest.approx(
    {
        "log_loss": sk.log_loss(CLASS_TARGET, CLASS_SCORES),
        "accuracy": (CLASS_SCORES.argmax(axis=1) == CLASS_TARGET).mean(),
    }
)


@pytest.fixture(params=["table", "csv", "parquet", "batches", "model"])
def compute(request, tmp_path, monkeypatch):
    """Return a function that evaluates the given output columns, as a table, a file, tiny batches or a model."""

    def run(spec, **outputs):
        table = pd.DataFrame({"target": TARGET, **outputs})
        if request.param == "model":
            return ms.compute(spec, {"target": TARGET, "x": SCORE}, model=lambda _: pd.DataFrame(outputs))
        if request.param == "batches":
            monkeypatch.setattr(Scan, "batch_rows", 3)
        elif request.param != "table":
            path = tmp_path / f"data.{request.param}"
            getattr(table, f"to_{request.param}")(path, index=False)
            return ms.compute(spec, path)
        return ms.compute(spec, table)

    return run


@pytest.mark.parametrize("spec_keys", [{}, {"threshold": 0.3}])
def test_a_confidence_is_refused_until_score_kind_declares_it(compute, spec_keys):
    with pytest.raises(ms.DataError, match="score_kind: confidence"):
        compute(BINARY | spec_keys, prediction=LABELS, score=CONFIDENCE)
    result = compute(BINARY | spec_keys | {"score_kind": "confidence"}, prediction=LABELS, score=CONFIDENCE)
    labels = spec_keys.get("threshold", 0.5) <= SCORE
    assert (result.metrics, result.warnings) == (expected_binary_metrics(labels=labels), [])


@pytest.mark.parametrize(("threshold", "scale"), [(0.3, 1), (0.7, 1), (0.5, 100)])
def test_a_confidence_under_a_tuned_threshold_or_in_percent_is_refused(compute, threshold, scale):
    labels = (threshold <= SCORE) * 1
    confidence = np.where(labels, SCORE, 1 - SCORE) * scale
    with pytest.raises(ms.DataError, match="looks like a confidence"):
        compute(BINARY | {"metrics": ["roc_auc"]}, prediction=labels, score=confidence)


@pytest.mark.parametrize("noisy", [False, True])
def test_an_inverted_score_is_refused_unless_score_kind_is_positive(compute, noisy):
    labels = (SCORE + noisy * np.random.default_rng(1).normal(0, 0.1, ROWS) >= 0.5) * 1
    with pytest.raises(ms.DataError, match=r"negative class.*score_kind: positive"):
        compute(BINARY, prediction=labels, score=1 - SCORE)
    result = compute(BINARY | {"score_kind": "positive"}, prediction=labels, score=1 - SCORE)
    assert (result.metrics, result.warnings) == (expected_binary_metrics(1 - SCORE, labels), [])


def test_scores_above_one_half_are_accepted_if_a_threshold_gives_the_labels(compute):
    result = compute(BINARY, prediction=(SCORE >= 0.6) * 1, score=0.5 + SCORE / 2)
    assert (result.metrics, result.warnings) == (expected_binary_metrics(0.5 + SCORE / 2, SCORE >= 0.6), [])


def test_a_positive_score_that_is_called_a_confidence_is_refused(compute):
    with pytest.raises(ms.DataError, match="remove `score_kind`"):
        compute(BINARY | {"score_kind": "confidence"}, prediction=LABELS, score=SCORE)


@pytest.mark.parametrize(
    ("score", "expected_text"), [(1 - SCORE, "clearly under 0.5"), (CONFIDENCE, "score_kind: confidence")]
)
def test_without_predicted_labels_an_inverted_score_or_a_confidence_gets_a_warning(compute, score, expected_text):
    assert [expected_text in warning for warning in compute(BINARY, score=score).warnings] == [True]
    assert compute(BINARY | {"score_kind": "positive"}, score=score).warnings == []


def test_a_random_score_seldom_gets_a_warning():
    random = np.random.default_rng(0)
    results = [ms.compute(BINARY, {"target": TARGET, "score": random.random(ROWS)}) for _ in range(100)]
    assert sum(bool(result.warnings) for result in results) <= 5


@pytest.mark.parametrize("names", [("LABEL_0", "LABEL_1"), ("NEGATIVE", "POSITIVE")])
@pytest.mark.parametrize("column", ["label", "predicted_class"])
def test_a_pipelines_confidence_is_refused_whatever_its_labels(names, column):
    def pipeline(_):
        return [{column: names[label], "score": score} for label, score in zip(LABELS, CONFIDENCE, strict=True)]

    data = {"target": TARGET, "text": ["a"] * ROWS}
    with pytest.raises(ms.DataError, match="score_kind: confidence"):
        ms.compute(BINARY, data, model=pipeline)
    with pytest.raises(ms.DataError, match=f"predicts '{names[0]}'"):
        ms.compute(BINARY | {"score_kind": "confidence"}, data, model=pipeline)
    spec = BINARY | {"score_kind": "confidence", "positive_label": names[1]}
    result = ms.compute(spec, data | {"target": np.array(names)[TARGET]}, model=pipeline)
    assert result.metrics == expected_binary_metrics()


def test_a_confidence_without_predicted_labels_or_above_1_is_refused():
    spec = BINARY | {"score_kind": "confidence"}
    with pytest.raises(ms.DataError, match="needs the predicted labels"):
        ms.compute(spec, {"target": TARGET, "score": CONFIDENCE})
    with pytest.raises(ms.DataError, match="from 0 to 1"):
        ms.compute(spec, {"target": TARGET, "prediction": LABELS, "score": CONFIDENCE * 100})


def test_binary_logits_must_be_declared_and_are_then_read_as_probabilities(compute):
    with pytest.raises(ms.DataError, match="score_kind: logit"):
        compute(BINARY, score=LOGIT)
    result = compute(BINARY | {"score_kind": "logit", "threshold": 0.3}, score=LOGIT)
    assert (result.metrics, result.warnings) == (expected_binary_metrics(expit(LOGIT), expit(LOGIT) >= 0.3), [])
    with refused("logits_or_probabilities", "between 0 and 1"):
        compute(BINARY | {"score_kind": "logit"}, score=SCORE)
    assert "tie" in message_of(compute(BINARY | {"score_kind": "logit"}, score=LOGIT * 1000), "saturated_logits")


def test_a_logit_for_each_class_is_read_through_the_softmax():
    spec = BINARY | {"score_kind": "logit"}
    data = {"target": TARGET, "x": SCORE}
    logit_pairs = np.column_stack([np.full(ROWS, 3), LOGIT + 3])
    assert ms.compute(spec, {"target": TARGET, "score": logit_pairs}).metrics == expected_binary_metrics(expit(LOGIT))
    assert ms.compute(spec, data, model=lambda _: logit_pairs).metrics == expected_binary_metrics(expit(LOGIT))
    assert ms.compute(spec, data, model=lambda _: {"0": -LOGIT}).metrics == expected_binary_metrics(expit(LOGIT))
    spec = MULTICLASS | {"score_kind": "logit"}
    result = ms.compute(spec, {"target": CLASS_TARGET, "score": CLASS_LOGITS + 900})
    assert result.metrics == EXPECTED_MULTICLASS_METRICS
    columns = {"score": dict(zip("012", "abc", strict=True))}
    table = {"target": CLASS_TARGET, **dict(zip("abc", CLASS_LOGITS.T, strict=True))}
    assert ms.compute(spec | {"columns": columns}, table).metrics == EXPECTED_MULTICLASS_METRICS


@pytest.mark.parametrize("score_kind", ["logit", "confidence"])
def test_score_kind_converts_neither_a_classifiers_probabilities_nor_the_constant_baseline(score_kind):
    x = pd.DataFrame({"x": LOGIT})
    model = LogisticRegression().fit(x, TARGET)
    result = ms.compute(BINARY | {"score_kind": score_kind}, x.assign(target=TARGET), model=model)
    assert result.metrics == expected_binary_metrics(model.predict_proba(x)[:, 1], model.predict(x))
    table = {"target": TARGET, "prediction": LABELS, "score": LOGIT if score_kind == "logit" else CONFIDENCE}
    constant = ms.compute(BINARY | {"score_kind": score_kind}, table, baseline="constant").values[1].baseline
    assert constant == pytest.approx(sk.log_loss(TARGET, np.full(ROWS, TARGET.mean())))


def test_score_kind_logit_applies_to_a_decision_function():
    x = pd.DataFrame({"x": LOGIT})
    model = LinearSVC().fit(x, TARGET)
    result = ms.compute(BINARY | {"score_kind": "logit"}, x.assign(target=TARGET), model=model)
    assert result.metrics == expected_binary_metrics(expit(model.decision_function(x)), model.predict(x))


def test_score_kind_changes_the_fingerprint_only_when_it_is_stated():
    score_kinds = [None, "positive", "logit", "confidence"]
    assert len({ms.load_spec(BINARY | {"score_kind": score_kind}).fingerprint for score_kind in score_kinds}) == 4
    assert ms.load_spec(BINARY | {"score_kind": None}).fingerprint == ms.load_spec(BINARY).fingerprint
    with pytest.raises(ms.SpecError, match="is for a binary task"):
        ms.load_spec(MULTICLASS | {"score_kind": "confidence"})


def save_table(table, path):
    writers = {
        ".csv": lambda: table.to_csv(path, index=False),
        ".parquet": lambda: table.to_parquet(path),
        ".jsonl": lambda: table.to_json(path, orient="records", lines=True, double_precision=15),
    }
    writers[path.suffix]()
    return path


SPARK_VECTORS = [{"type": 1, "size": None, "indices": None, "values": row} for row in CLASS_SCORES.tolist()]
SPARK_VECTORS[3] = {"type": 0, "size": 3, "indices": [0, 1, 2], "values": CLASS_SCORES[3].tolist()}


@pytest.mark.parametrize(
    "cells", [CLASS_SCORES.tolist(), list(CLASS_SCORES), SPARK_VECTORS], ids=["lists", "arrays", "vectors"]
)
@pytest.mark.parametrize("source", ["pandas", "arrow", "polars", "csv", "parquet", "jsonl"])
def test_a_column_of_score_lists_is_read_from_every_source(tmp_path, cells, source):
    table = pd.DataFrame({"target": CLASS_TARGET, "score": cells})
    converters = {"pandas": lambda: table, "arrow": lambda: pa.table(table), "polars": lambda: pl.from_pandas(table)}
    if source == "csv" and cells is SPARK_VECTORS:
        table["score"] = [str(row).replace(" ", "") for row in CLASS_SCORES.tolist()]  # as Spark prints them
    data = converters[source]() if source in converters else save_table(table, tmp_path / f"a.{source}")
    assert ms.compute(MULTICLASS, data).metrics == EXPECTED_MULTICLASS_METRICS


def test_score_lists_are_read_in_the_order_of_the_listed_classes():
    names = np.array(["owl", "cat", "dog"])
    data = {"target": names[CLASS_TARGET], "score": CLASS_SCORES.tolist()}
    assert ms.compute(MULTICLASS | {"classes": names}, data).metrics == EXPECTED_MULTICLASS_METRICS
    result = ms.compute(
        MULTICLASS | {"classes": names}, data | {"x": SCORE}, model=lambda _: {"score": CLASS_SCORES.tolist()}
    )
    assert result.metrics == EXPECTED_MULTICLASS_METRICS
    with pytest.raises(ms.DataError, match="which score is whose"):
        ms.compute(MULTICLASS, data)
    with pytest.raises(ms.DataError, match="which score is whose"):
        ms.compute(MULTICLASS, data | {"target": CLASS_TARGET + 1})
    pairs = {"target": np.where(TARGET, "yes", "no"), "score": np.column_stack([SCORE, 1 - SCORE])}
    result = ms.compute(BINARY | {"classes": ["yes", "no"], "positive_label": "yes"}, pairs)
    assert result.metrics == expected_binary_metrics()
    with pytest.raises(ms.DataError, match="which score is whose"):
        ms.compute(BINARY | {"positive_label": "yes"}, pairs)


@pytest.mark.parametrize(
    ("cell", "expected_text"),
    [
        ("[0.5, 0.5]", r"line 3 .*has 3 scores"),
        ("0.5", r"line 3 .*other cells hold lists"),
        ("[0.5, x, 0.2]", r"'x' in the list in line 3"),
        ("[0.5, nan, 0.2]", r"missing value.*line 3"),
        ("NA", r"missing value.*line 3"),
        ("[0.5, inf, 0.2]", r"line 3 .*infinite"),
    ],
)
def test_a_faulty_score_list_is_refused_with_its_line(tmp_path, cell, expected_text):
    table = pd.DataFrame({"target": [0, 1, 2], "score": ["[0.8, 0.1, 0.1]", cell, "[0.1, 0.1, 0.8]"]})
    path = save_table(table, tmp_path / "a.csv")
    with pytest.raises(ms.DataError, match=expected_text):
        ms.compute(MULTICLASS, path)
    if "missing" in expected_text:
        assert ms.compute(MULTICLASS | {"missing": "drop"}, path).metrics["log_loss"] == pytest.approx(-np.log(0.8))


def test_a_single_score_in_a_multiclass_task_is_refused():
    with pytest.raises(ms.DataError, match="a score for each class"):
        ms.compute(MULTICLASS, {"target": CLASS_TARGET, "score": CLASS_SCORES.max(axis=1)})


@pytest.mark.parametrize("source", ["table", "text", "csv", "parquet", "jsonl"])
def test_integer_scores_that_a_float_would_round_are_refused(tmp_path, source):
    def compute_auc(scores):
        table = pd.DataFrame({"target": [0, 1], "score": scores})
        data = {"table": table, "text": table.astype(str)}.get(source)
        if data is None:
            data = save_table(table, tmp_path / f"a.{source}")
        return ms.compute(BINARY | {"metrics": ["roc_auc"]}, data).metrics["roc_auc"]

    assert compute_auc([2**53 - 1, 2**53]) == compute_auc([2**60, 2**61]) == 1
    with pytest.raises(ms.DataError, match=r"9007199254740993.*2\^53"):
        compute_auc([2**53, 2**53 + 1])


@pytest.mark.parametrize("spec_keys", [{}, {"intervals": {}}])
def test_tiny_weights_give_the_right_value_or_are_refused(spec_keys):
    spec = BINARY | spec_keys | {"columns": {"weight": "w"}}
    data = {"target": TARGET, "score": SCORE, "part": np.arange(ROWS) % 2}
    assert ms.compute(spec, data | {"w": np.full(ROWS, 1e-90)}).metrics == expected_binary_metrics()
    mixed = data | {"w": np.where(data["part"], 1, 1e-200)}
    assert ms.compute(spec, mixed).metrics["roc_auc"] == pytest.approx(sk.roc_auc_score(TARGET[1::2], SCORE[1::2]))
    with pytest.raises(ms.DataError, match=r"weights add up to 5e-198.*Multiply"):
        ms.compute(spec, data | {"w": np.full(ROWS, 1e-200)})
    with pytest.raises(ms.DataError, match="weights where part = 0"):
        ms.compute(spec | {"slices": ["part"]}, mixed)


@pytest.mark.parametrize("stray", [1.00001, 0.49])
def test_one_stray_row_does_not_hide_a_confidence(stray):
    data = {"target": TARGET, "prediction": LABELS, "score": [stray, *CONFIDENCE[1:]]}
    with pytest.raises(ms.DataError, match="looks like a confidence"):
        ms.compute(BINARY | {"metrics": ["roc_auc"]}, data)


def test_a_confidence_just_above_1_counts_as_1():
    data = {"target": [1, 0], "prediction": [1, 0], "score": [1.00001, 1.00001]}
    assert ms.compute(BINARY | {"score_kind": "confidence", "metrics": ["brier"]}, data).metrics == {"brier": 0}


@pytest.mark.parametrize("score", [np.log(CONFIDENCE), np.abs(LOGIT), np.abs(2 * SCORE - 1)])
def test_a_confidence_on_another_scale_gets_a_warning(score):
    data = {"target": TARGET, "prediction": LABELS, "score": score}
    (warning,) = ms.compute(BINARY | {"metrics": ["roc_auc"]}, data).warnings
    assert "hardly follow 'score'" in warning


def test_high_scores_with_a_threshold_for_each_group_are_accepted():
    score = 0.6 + 0.4 * SCORE
    labels = (score >= np.resize([0.78, 0.82], ROWS)) * 1
    result = ms.compute(BINARY, {"target": TARGET, "prediction": labels, "score": score})
    assert (result.metrics, result.warnings) == (expected_binary_metrics(score, labels), [])


def test_two_logits_are_not_read_as_one_score():
    spec = BINARY | {"metrics": ["roc_auc"]}
    logit_pairs = np.column_stack([CLASS_LOGITS[:, 0], CLASS_LOGITS[:, 0] + LOGIT])
    with pytest.raises(ms.DataError, match="score_kind: logit"):
        ms.compute(spec, {"target": TARGET, "score": logit_pairs})
    with refused("two_logits", "score_kind: logit"):
        ms.compute(spec, {"target": TARGET, "x": SCORE}, model=lambda _: logit_pairs)
    assert ms.compute(spec, {"target": TARGET, "score": np.column_stack([-LOGIT, LOGIT])}).warnings == []


def test_lists_that_contradict_the_predicted_labels_are_refused():
    spec = MULTICLASS | {"columns": {"prediction": "prediction", "score": "score"}}
    data = {"target": CLASS_TARGET, "prediction": CLASS_SCORES.argmax(axis=1), "score": CLASS_SCORES}
    assert ms.compute(spec, data).warnings == []
    with refused("scores_in_other_order", "in the order '0', '2', '1'"):
        ms.compute(spec | {"classes": [0, 2, 1]}, data)
