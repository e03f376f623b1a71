"""Predicted labels of thousands of classes, beside scikit-learn and beside one class at a time."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.neighbors import KNeighborsClassifier

import mlflow_metricspec as ms
from mlflow_metricspec.core import limits
from mlflow_metricspec.engine import resampling
from mlflow_metricspec.report.files import rendered
from mlflow_metricspec.tasks.classification.label_average import ClassMean


def labels(rows, classes, right=0.7, seed=0):
    random = np.random.default_rng(seed)
    target, guess = random.integers(classes, size=(2, rows))
    target[:classes] = np.arange(classes)[:rows]
    prediction = np.where(random.random(rows) < right, target, guess)
    return pd.DataFrame({"target": target, "prediction": prediction, "weight": random.uniform(0.5, 2, rows)})


def spec(metrics, **more):
    return {"task": "multiclass", "metrics": metrics, **more}


def numbers(result):
    return result.to_frame()[["value", "low", "high"]].to_numpy()


@pytest.mark.parametrize("weight", [None, "weight"])
def test_values_at_the_limit_in_little_memory(weight):
    data = labels(150_000, limits.CLASSES)
    metrics = {"accuracy": None, "f1": None, "jaccard": None, "p": {"metric": "precision", "average": "weighted"}}
    tracemalloc.start()
    found = ms.compute(
        spec(metrics | {"mcc": None, "kappa": {"weighting": "linear"}}, columns={"weight": weight}), data
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * limits.CLASSES
    both, options = (data["target"], data["prediction"]), {"sample_weight": data.get(weight)}
    expected = {
        "accuracy": sk.accuracy_score(*both, **options),
        "f1": sk.f1_score(*both, average="macro", **options),
        "jaccard": sk.jaccard_score(*both, average="macro", **options),
        "p": sk.precision_score(*both, average="weighted", zero_division=0, **options),
    }
    assert {key: found.metrics[key] for key in expected} == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("weighting", [None, "linear", "quadratic"])
def test_kappa(weighting):
    data = labels(6000, 1200)
    expected = sk.cohen_kappa_score(data["target"], data["prediction"], weights=weighting)
    assert ms.compute(spec({"kappa": {"weighting": weighting}}), data).metrics["kappa"] == pytest.approx(expected)


@pytest.mark.parametrize("right", [0.2, 0.9, 1])
@pytest.mark.parametrize("classes", [3, 12, 200])
def test_all_classes_at_once_give_the_intervals_of_one_at_a_time(monkeypatch, classes, right):
    data = labels(600, classes, right)
    data["weight"] *= np.where(data["target"] == 0, 0.01, 1)  # whose boundary values are far, and do not count
    metrics = {"f1": None, "npv": None, "false_positives": None, "p": {"metric": "precision", "average": "weighted"}}
    stated = spec(metrics, columns={"weight": "weight"}, intervals={"resamples": 200}, artifacts=[])
    at_once = ms.compute(stated, data)
    monkeypatch.setattr(ClassMean, "fitting", lambda entry: None)
    in_turn = ms.compute(stated, data)
    # Only the first lets pseudo-rows raise a class that has no value.
    assert numbers(at_once)[:, 0] == pytest.approx(numbers(in_turn)[:, 0], rel=1e-9)
    assert numbers(at_once) == pytest.approx(numbers(in_turn), rel=0.01 if classes == 200 else 1e-9)
    assert at_once.warnings == in_turn.warnings


@pytest.mark.parametrize("weight", [None, "weight"])
def test_resamples_in_blocks_give_the_same_intervals(monkeypatch, weight):
    metrics = {"f1": None, "mcc": None, "one": {"metric": "recall", "class": 7}}
    stated, data = spec(metrics, columns={"weight": weight}, intervals={"resamples": 200}), labels(9000, 400)
    whole = ms.compute(stated, data)
    monkeypatch.setattr(resampling, "_BLOCK_NUMBERS", 40_000)
    assert numbers(ms.compute(stated, data)) == pytest.approx(numbers(whole), rel=1e-9)
    binary = {"task": "binary", "metrics": ["recall"], "columns": {"weight": weight}, "intervals": {"resamples": 200}}
    alone = ms.compute(binary, data.assign(target=data["target"] == 7, prediction=data["prediction"] == 7))
    assert numbers(whole)[2] == pytest.approx(numbers(alone)[0], rel=1e-9)


def test_a_plugin_gets_one_class_at_a_time():
    class Cautious(ms.Metric):
        name, tasks, better, bounds = "cautious", ("multiclass",), "higher", (0, 1)

        def statistics(self):
            return [ms.Outcomes()]

        def formula(self, counts):
            return counts.tp / (counts.tp + np.max([counts.fp, counts.fn]))

    ms.register(Cautious)
    data = labels(5000, 1500)
    precision, recall, *_ = sk.precision_recall_fscore_support(data["target"], data["prediction"], zero_division=0)
    assert ms.compute(spec(["cautious"]), data).metrics["cautious"] == pytest.approx(
        np.minimum(precision, recall).mean()
    )


@pytest.mark.parametrize("classes", [300, 3000])
def test_the_confusion_chart(monkeypatch, tmp_path, classes):
    monkeypatch.setattr(limits, "LISTED_CONFUSIONS", 50)
    data = labels(20_000, classes).astype({"target": str, "prediction": str})
    data.loc[5000:5040, ["target", "prediction"]] = ["17", "4"]
    data.to_parquet(tmp_path / "data.parquet", row_group_size=1000)
    result = ms.compute(spec(["f1"]), tmp_path / "data.parquet")
    table = pd.DataFrame(result.charts["confusion_matrix"].table).set_index(["actual", "predicted"])
    expected = data.groupby(["target", "prediction"]).size()
    if classes > limits.MATRIX_CLASSES:
        mistakes = expected[[one != other for one, other in expected.index]]
        assert table["count"].tolist() == mistakes.nlargest(50).tolist()
        expected = expected[table.index]
    assert table["count"].to_dict() == expected.to_dict()
    assert table["share"]["17", "4"] == pytest.approx(expected["17", "4"] / (data["target"] == "17").sum())
    page = rendered(result)["metricspec.html"].decode()
    assert "17 → 4" in page
    assert "Each class, the weakest first" in page


def test_a_stray_label_in_a_late_batch_is_refused(tmp_path):
    data = "c" + labels(6000, 2000).astype(str)
    (folder := tmp_path / "parts").mkdir()
    data.to_parquet(folder / "1.parquet")
    data[:1].assign(prediction="C7").to_parquet(folder / "2.parquet")
    with pytest.raises(
        ms.DataError, match=r"'C7' \(column 'prediction', row 1 of parts/2.parquet\) differ only in case"
    ):
        ms.compute(spec(["f1"]), folder)
    with pytest.raises(ms.DataError, match=r"differ only in case|not among the classes"):
        ms.compute(spec(["f1"], classes=[f"c{at}" for at in range(2000)]), folder)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_model_is_asked_for_its_labels_alone():
    data = labels(3000, 1200).assign(x=lambda table: table["prediction"] * 1.0)[["x", "target"]]
    model = KNeighborsClassifier(1).fit(data[["x"]], data["target"])
    found = ms.compute(spec(["accuracy"]), data, model)
    assert found.metrics["accuracy"] == pytest.approx(model.score(data[["x"]], data["target"]))
    assert "roc" not in found.charts
    with pytest.raises(ms.DataError, match=r"'log_loss' needs scores, which are taken for up to 1,000 classes"):
        ms.compute(spec(["log_loss"]), data, model)


def test_what_takes_each_pair_of_classes_says_its_limit():
    classes = limits.PAIRED_CLASSES + 1
    scored = {"target": np.arange(classes), "score": list(np.eye(classes))}
    with pytest.raises(ms.DataError, match=r"up to 500 classes, and there are 501. Use `multi_class: ovr`"):
        ms.compute(spec({"roc_auc": {"multi_class": "ovo"}}, columns={"score": "score"}), scored)

    class Trace(ms.Metric):
        name, tasks, better = "trace", ("multiclass",), "higher"

        def statistics(self):
            return [ms.Confusion()]

        def formula(self, matrix):
            return np.einsum("...ii", matrix)

    ms.register(Trace)
    data = labels(5000, 1001)
    with pytest.raises(ms.DataError, match="whole confusion matrix, which is made for up to 1,000 classes"):
        ms.compute(spec(["trace"]), data)
    assert any(
        "no search" in one and "1,000 classes" in one for one in ms.compute(spec(["f1"], discover={}), data).warnings
    )


def test_a_quantity_taken_for_classes_is_pointed_out():
    assert any("task: regression" in one for one in ms.compute(spec(["accuracy"]), labels(3000, 2000)).warnings)
    assert not any("task: regression" in one for one in ms.compute(spec(["accuracy"]), labels(9000, 2000)).warnings)


def test_folds_that_differ_by_rounding_alone_still_get_an_interval():
    for seed in range(8):
        data = labels(400, 7, right=1, seed=seed).assign(fold=np.arange(400) % 4)
        metrics = {"f1": None, "p": {"metric": "precision", "average": "weighted"}}
        found = ms.compute(spec(metrics, columns={"weight": "weight", "fold": "fold"}, intervals={}), data)
        assert (numbers(found)[:, 1] < 0.999).all()


def test_the_constant_baseline_takes_no_number_for_each_row_and_class():
    data = labels(40_000, 5000)
    tracemalloc.start()
    found = ms.compute(spec(["accuracy"]), data, baseline="constant")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert found.values[0].baseline == data["target"].value_counts(normalize=True).max()


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_model_of_encoded_labels_is_refused_and_one_with_a_long_tail_is_not():
    inputs = pd.DataFrame({"x": np.arange(2000.0)})
    model = KNeighborsClassifier(1).fit(inputs, np.arange(2000))
    with pytest.raises(ms.DataError, match="trained on encoded labels"):
        ms.compute(spec(["accuracy"]), inputs.assign(target=np.arange(2000) + 1).drop(5), model)
    model = KNeighborsClassifier(1).fit(inputs.drop(7), np.delete(np.arange(2000), 7))
    found = ms.compute(spec(["accuracy"]), inputs.assign(target=np.arange(2000)).drop(5), model)
    assert found.metrics["accuracy"] == pytest.approx(1998 / 1999)


def test_a_code_that_a_later_file_stores_as_a_number_is_refused(tmp_path):
    codes = ["1.1", "1.10", "2.5"]
    pd.DataFrame({"target": codes, "prediction": codes}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"target": ["1.10"], "prediction": [1.10]}).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(ms.DataError, match="stored as a number"):
        ms.compute(spec(["accuracy"]), tmp_path)


def test_ids_taken_for_predictions_are_pointed_out():
    found = ms.compute(spec(["accuracy"]), {"target": np.arange(3000) % 3, "prediction": np.arange(3000)})
    assert [one.split(".")[0] for one in found.warnings] == [
        "Column 'prediction' holds 3,000 different labels, and the targets only 3"
    ]
