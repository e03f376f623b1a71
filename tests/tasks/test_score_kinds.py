"""A score is read for what it is, from a table, a file or a model, or else refused."""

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
P = expit(LOGIT).round(4)
Y = (RANDOM.random(ROWS) < P) * 1
LABELS = (P >= 0.5) * 1
CONFIDENCE = np.where(LABELS, P, 1 - P).round(4)
LOGITS = RANDOM.normal(size=(ROWS, 3))
SHARES = softmax(LOGITS, axis=1)
CLASS = (SHARES.cumsum(axis=1) > RANDOM.random((ROWS, 1))).argmax(axis=1)
BINARY = {"task": "binary", "metrics": ["roc_auc", "log_loss", "f1"], "artifacts": []}
MULTICLASS = {"task": "multiclass", "columns": {"score": "score"}, "metrics": ["log_loss", "accuracy"], "artifacts": []}


def right(scores=P, labels=LABELS):
    found = {"roc_auc": sk.roc_auc_score(Y, scores), "log_loss": sk.log_loss(Y, scores), "f1": sk.f1_score(Y, labels)}
    return pytest.approx(found)


RIGHT = pytest.approx({"log_loss": sk.log_loss(CLASS, SHARES), "accuracy": (SHARES.argmax(axis=1) == CLASS).mean()})


@pytest.fixture(params=["table", "csv", "parquet", "batches", "model"])
def compute(request, tmp_path, monkeypatch):
    def run(spec, **outputs):
        table = pd.DataFrame({"target": Y, **outputs})
        if request.param == "model":
            return ms.compute(spec, {"target": Y, "x": P}, model=lambda _: pd.DataFrame(outputs))
        if request.param == "batches":
            monkeypatch.setattr(Scan, "batch_rows", 3)
        elif request.param != "table":
            getattr(table, f"to_{request.param}")(table := tmp_path / f"data.{request.param}", index=False)
        return ms.compute(spec, table)

    return run


@pytest.mark.parametrize("more", [{}, {"threshold": 0.3}])
def test_a_confidence_is_refused_until_it_is_stated(compute, more):
    with pytest.raises(ms.DataError, match="score_kind: confidence"):
        compute(BINARY | more, prediction=LABELS, score=CONFIDENCE)
    result = compute(BINARY | more | {"score_kind": "confidence"}, prediction=LABELS, score=CONFIDENCE)
    assert (result.metrics, result.warnings) == (right(labels=more.get("threshold", 0.5) <= P), [])


@pytest.mark.parametrize(("cut", "scale"), [(0.3, 1), (0.7, 1), (0.5, 100)])
def test_a_confidence_under_a_tuned_threshold_or_in_percent_is_refused(compute, cut, scale):
    with pytest.raises(ms.DataError, match="looks like a confidence"):
        compute(
            BINARY | {"metrics": ["roc_auc"]}, prediction=(cut <= P) * 1, score=np.where(cut <= P, P, 1 - P) * scale
        )


@pytest.mark.parametrize("noisy", [False, True])
def test_an_inverted_score_is_refused_unless_it_is_vouched_for(compute, noisy):
    labels = (P + noisy * np.random.default_rng(1).normal(0, 0.1, ROWS) >= 0.5) * 1
    with pytest.raises(ms.DataError, match=r"negative class.*score_kind: positive"):
        compute(BINARY, prediction=labels, score=1 - P)
    result = compute(BINARY | {"score_kind": "positive"}, prediction=labels, score=1 - P)
    assert (result.metrics, result.warnings) == (right(1 - P, labels), [])


def test_scores_that_are_merely_high_are_accepted(compute):
    result = compute(BINARY, prediction=(P >= 0.6) * 1, score=0.5 + P / 2)
    assert (result.metrics, result.warnings) == (right(0.5 + P / 2, P >= 0.6), [])


def test_a_positive_score_that_is_called_a_confidence_is_refused(compute):
    with pytest.raises(ms.DataError, match="remove `score_kind`"):
        compute(BINARY | {"score_kind": "confidence"}, prediction=LABELS, score=P)


@pytest.mark.parametrize(("score", "words"), [(1 - P, "clearly under 0.5"), (CONFIDENCE, "score_kind: confidence")])
def test_without_labels_a_doubtful_score_is_warned_about(compute, score, words):
    assert [words in warning for warning in compute(BINARY, score=score).warnings] == [True]
    assert compute(BINARY | {"score_kind": "positive"}, score=score).warnings == []


def test_noise_is_seldom_warned_about():
    random = np.random.default_rng(0)
    assert sum(bool(ms.compute(BINARY, {"target": Y, "score": random.random(ROWS)}).warnings) for _ in range(100)) <= 5


@pytest.mark.parametrize("names", [("LABEL_0", "LABEL_1"), ("NEGATIVE", "POSITIVE")])
@pytest.mark.parametrize("column", ["label", "predicted_class"])
def test_a_pipelines_confidence_is_refused_whatever_its_labels(names, column):
    def pipeline(_):
        return [{column: names[label], "score": score} for label, score in zip(LABELS, CONFIDENCE, strict=True)]

    data = {"target": Y, "text": ["a"] * ROWS}
    with pytest.raises(ms.DataError, match="score_kind: confidence"):
        ms.compute(BINARY, data, model=pipeline)
    with pytest.raises(ms.DataError, match=f"predicts '{names[0]}'"):
        ms.compute(BINARY | {"score_kind": "confidence"}, data, model=pipeline)
    spec = BINARY | {"score_kind": "confidence", "positive_label": names[1]}
    assert ms.compute(spec, data | {"target": np.array(names)[Y]}, model=pipeline).metrics == right()


def test_a_confidence_needs_labels_and_probabilities():
    spec = BINARY | {"score_kind": "confidence"}
    with pytest.raises(ms.DataError, match="needs the predicted labels"):
        ms.compute(spec, {"target": Y, "score": CONFIDENCE})
    with pytest.raises(ms.DataError, match="from 0 to 1"):
        ms.compute(spec, {"target": Y, "prediction": LABELS, "score": CONFIDENCE * 100})


def test_logits(compute):
    with pytest.raises(ms.DataError, match="score_kind: logit"):
        compute(BINARY, score=LOGIT)
    result = compute(BINARY | {"score_kind": "logit", "threshold": 0.3}, score=LOGIT)
    assert (result.metrics, result.warnings) == (right(expit(LOGIT), expit(LOGIT) >= 0.3), [])
    with refused("logits_or_probabilities", "between 0 and 1"):
        compute(BINARY | {"score_kind": "logit"}, score=P)
    assert "tie" in message_of(compute(BINARY | {"score_kind": "logit"}, score=LOGIT * 1000), "saturated_logits")


def test_logits_for_each_class():
    spec, data = BINARY | {"score_kind": "logit"}, {"target": Y, "x": P}
    two = np.column_stack([np.full(ROWS, 3), LOGIT + 3])
    assert ms.compute(spec, {"target": Y, "score": two}).metrics == right(expit(LOGIT))
    assert ms.compute(spec, data, model=lambda _: two).metrics == right(expit(LOGIT))
    assert ms.compute(spec, data, model=lambda _: {"0": -LOGIT}).metrics == right(expit(LOGIT))
    spec = MULTICLASS | {"score_kind": "logit"}
    assert ms.compute(spec, {"target": CLASS, "score": LOGITS + 900}).metrics == RIGHT
    columns = {"score": dict(zip("012", "abc", strict=True))}
    assert (
        ms.compute(spec | {"columns": columns}, {"target": CLASS, **dict(zip("abc", LOGITS.T, strict=True))}).metrics
        == RIGHT
    )


@pytest.mark.parametrize("kind", ["logit", "confidence"])
def test_a_classifiers_probabilities_and_the_constant_are_never_converted(kind):
    model = LogisticRegression().fit(x := pd.DataFrame({"x": LOGIT}), Y)
    result = ms.compute(BINARY | {"score_kind": kind}, x.assign(target=Y), model=model)
    assert result.metrics == right(model.predict_proba(x)[:, 1], model.predict(x))
    table = {"target": Y, "prediction": LABELS, "score": LOGIT if kind == "logit" else CONFIDENCE}
    constant = ms.compute(BINARY | {"score_kind": kind}, table, baseline="constant").values[1].baseline
    assert constant == pytest.approx(sk.log_loss(Y, np.full(ROWS, Y.mean())))


def test_a_decision_function_may_be_called_a_logit():
    model = LinearSVC().fit(x := pd.DataFrame({"x": LOGIT}), Y)
    result = ms.compute(BINARY | {"score_kind": "logit"}, x.assign(target=Y), model=model)
    assert result.metrics == right(expit(model.decision_function(x)), model.predict(x))


def test_score_kind_changes_the_fingerprint_only_when_it_is_stated():
    kinds = [None, "positive", "logit", "confidence"]
    assert len({ms.load_spec(BINARY | {"score_kind": kind}).fingerprint for kind in kinds}) == 4
    assert ms.load_spec(BINARY | {"score_kind": None}).fingerprint == ms.load_spec(BINARY).fingerprint
    with pytest.raises(ms.SpecError, match="is for a binary task"):
        ms.load_spec(MULTICLASS | {"score_kind": "confidence"})


def saved(table, path):
    writers = {
        ".csv": lambda: table.to_csv(path, index=False),
        ".parquet": lambda: table.to_parquet(path),
        ".jsonl": lambda: table.to_json(path, orient="records", lines=True, double_precision=15),
    }
    writers[path.suffix]()
    return path


VECTORS = [{"type": 1, "size": None, "indices": None, "values": row} for row in SHARES.tolist()]
VECTORS[3] = {"type": 0, "size": 3, "indices": [0, 1, 2], "values": SHARES[3].tolist()}


@pytest.mark.parametrize("cells", [SHARES.tolist(), list(SHARES), VECTORS], ids=["lists", "arrays", "vectors"])
@pytest.mark.parametrize("source", ["pandas", "arrow", "polars", "csv", "parquet", "jsonl"])
def test_a_column_of_lists(tmp_path, cells, source):
    table = pd.DataFrame({"target": CLASS, "score": cells})
    data = {"pandas": lambda: table, "arrow": lambda: pa.table(table), "polars": lambda: pl.from_pandas(table)}
    if source == "csv" and cells is VECTORS:
        table["score"] = [str(row).replace(" ", "") for row in SHARES.tolist()]  # as Spark prints them
    assert (
        ms.compute(MULTICLASS, data[source]() if source in data else saved(table, tmp_path / f"a.{source}")).metrics
        == RIGHT
    )


def test_lists_follow_the_order_of_the_classes():
    names = np.array(["owl", "cat", "dog"])
    data = {"target": names[CLASS], "score": SHARES.tolist()}
    assert ms.compute(MULTICLASS | {"classes": names}, data).metrics == RIGHT
    model = ms.compute(MULTICLASS | {"classes": names}, data | {"x": P}, model=lambda _: {"score": SHARES.tolist()})
    assert model.metrics == RIGHT
    with pytest.raises(ms.DataError, match="which score is whose"):
        ms.compute(MULTICLASS, data)
    with pytest.raises(ms.DataError, match="which score is whose"):
        ms.compute(MULTICLASS, data | {"target": CLASS + 1})
    pairs = {"target": np.where(Y, "yes", "no"), "score": np.column_stack([P, 1 - P])}
    assert ms.compute(BINARY | {"classes": ["yes", "no"], "positive_label": "yes"}, pairs).metrics == right()
    with pytest.raises(ms.DataError, match="which score is whose"):
        ms.compute(BINARY | {"positive_label": "yes"}, pairs)


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("[0.5, 0.5]", r"line 3 .*has 3 scores"),
        ("0.5", r"line 3 .*other cells hold lists"),
        ("[0.5, x, 0.2]", r"'x' in the list in line 3"),
        ("[0.5, nan, 0.2]", r"missing value.*line 3"),
        ("NA", r"missing value.*line 3"),
        ("[0.5, inf, 0.2]", r"line 3 .*infinite"),
    ],
)
def test_a_faulty_list_is_named(tmp_path, cell, words):
    table = pd.DataFrame({"target": [0, 1, 2], "score": ["[0.8, 0.1, 0.1]", cell, "[0.1, 0.1, 0.8]"]})
    with pytest.raises(ms.DataError, match=words):
        ms.compute(MULTICLASS, path := saved(table, tmp_path / "a.csv"))
    if "missing" in words:
        assert ms.compute(MULTICLASS | {"missing": "drop"}, path).metrics["log_loss"] == pytest.approx(-np.log(0.8))


def test_one_number_is_not_enough_for_several_classes():
    with pytest.raises(ms.DataError, match="a score for each class"):
        ms.compute(MULTICLASS, {"target": CLASS, "score": SHARES.max(axis=1)})


@pytest.mark.parametrize("source", ["table", "text", "csv", "parquet", "jsonl"])
def test_integer_scores_that_a_float_would_round_are_refused(tmp_path, source):
    def auc(scores):
        table = pd.DataFrame({"target": [0, 1], "score": scores})
        data = {"table": table, "text": table.astype(str)}.get(source)
        spec = BINARY | {"metrics": ["roc_auc"]}
        return ms.compute(spec, saved(table, tmp_path / f"a.{source}") if data is None else data).metrics["roc_auc"]

    assert auc([2**53 - 1, 2**53]) == auc([2**60, 2**61]) == 1
    with pytest.raises(ms.DataError, match=r"9007199254740993.*2\^53"):
        auc([2**53, 2**53 + 1])


@pytest.mark.parametrize("more", [{}, {"intervals": {}}])
def test_tiny_weights_give_the_right_value_or_a_message(more):
    spec = BINARY | more | {"columns": {"weight": "w"}}
    data = {"target": Y, "score": P, "part": np.arange(ROWS) % 2}
    assert ms.compute(spec, data | {"w": np.full(ROWS, 1e-90)}).metrics == right()
    mixed = data | {"w": np.where(data["part"], 1, 1e-200)}
    assert ms.compute(spec, mixed).metrics["roc_auc"] == pytest.approx(sk.roc_auc_score(Y[1::2], P[1::2]))
    with pytest.raises(ms.DataError, match=r"weights add up to 5e-198.*Multiply"):
        ms.compute(spec, data | {"w": np.full(ROWS, 1e-200)})
    with pytest.raises(ms.DataError, match="weights where part = 0"):
        ms.compute(spec | {"slices": ["part"]}, mixed)


@pytest.mark.parametrize("stray", [1.00001, 0.49])
def test_one_stray_row_does_not_hide_a_confidence(stray):
    with pytest.raises(ms.DataError, match="looks like a confidence"):
        ms.compute(
            BINARY | {"metrics": ["roc_auc"]}, {"target": Y, "prediction": LABELS, "score": [stray, *CONFIDENCE[1:]]}
        )


def test_a_confidence_just_above_1_is_1():
    data = {"target": [1, 0], "prediction": [1, 0], "score": [1.00001, 1.00001]}
    assert ms.compute(BINARY | {"score_kind": "confidence", "metrics": ["brier"]}, data).metrics == {"brier": 0}


@pytest.mark.parametrize("score", [np.log(CONFIDENCE), np.abs(LOGIT), np.abs(2 * P - 1)])
def test_a_confidence_on_another_scale_is_warned_about(score):
    (warning,) = ms.compute(
        BINARY | {"metrics": ["roc_auc"]}, {"target": Y, "prediction": LABELS, "score": score}
    ).warnings
    assert "hardly follow 'score'" in warning


def test_high_scores_with_a_threshold_for_each_group_are_accepted():
    score = 0.6 + 0.4 * P
    labels = (score >= np.resize([0.78, 0.82], ROWS)) * 1
    result = ms.compute(BINARY, {"target": Y, "prediction": labels, "score": score})
    assert (result.metrics, result.warnings) == (right(score, labels), [])


def test_two_logits_are_not_read_as_one_score():
    spec, two = BINARY | {"metrics": ["roc_auc"]}, np.column_stack([LOGITS[:, 0], LOGITS[:, 0] + LOGIT])
    with pytest.raises(ms.DataError, match="score_kind: logit"):
        ms.compute(spec, {"target": Y, "score": two})
    with refused("two_logits", "score_kind: logit"):
        ms.compute(spec, {"target": Y, "x": P}, model=lambda _: two)
    assert ms.compute(spec, {"target": Y, "score": np.column_stack([-LOGIT, LOGIT])}).warnings == []


def test_lists_that_contradict_the_predicted_labels_are_refused():
    spec = MULTICLASS | {"columns": {"prediction": "prediction", "score": "score"}}
    data = {"target": CLASS, "prediction": SHARES.argmax(axis=1), "score": SHARES}
    assert ms.compute(spec, data).warnings == []
    with refused("scores_in_other_order", "in the order '0', '2', '1'"):
        ms.compute(spec | {"classes": [0, 2, 1]}, data)
