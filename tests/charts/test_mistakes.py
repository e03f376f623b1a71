"""The report's tables of classes and of confusions, and the bars that replace a matrix of very many classes."""

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape
from scripts import HEBREW, very_many_classes
from sklearn.metrics import multilabel_confusion_matrix, precision_recall_fscore_support
from visual_cases import TICKETS, multiclass_case, tickets

import mlflow_metricspec as ms
from mlflow_metricspec.charts.wording import format_number, format_percent
from mlflow_metricspec.core import limits
from mlflow_metricspec.report.drawing import make_chart_table, make_listings
from mlflow_metricspec.report.files import render_files

MULTICLASS = {"task": "multiclass", "metrics": ["f1"]}


def test_the_page_lists_each_class_and_the_confusions_by_their_full_names():
    spec, data = multiclass_case(TICKETS)
    predicted = np.array(TICKETS)[np.argmax([data[column] for column in spec["columns"]["score"].values()], axis=0)]
    rates = precision_recall_fscore_support(data["target"], predicted, labels=TICKETS)
    expected = sorted(zip(TICKETS, *rates, strict=True), key=lambda row: (round(row[3], 12), -row[4]))
    classes, confusions = make_listings(tickets(), 1000)
    assert [row[:5] for row in classes.rows] == [(name, *map(format_number, numbers)) for name, *numbers in expected]

    pairs = pd.DataFrame({"actual": data["target"], "predicted": predicted})
    counts = pairs.query("actual != predicted").value_counts()
    assert confusions.headings[:2] == ["actual", "predicted"]
    assert [int(row[2]) for row in confusions.rows[:20]] == counts.tolist()[:20]
    assert all(int(count) == counts[actual, taken_for] for actual, taken_for, count, _ in confusions.rows)
    page = render_files(tickets())["metricspec.html"].decode()
    assert "→" not in page and all(f">{escape(name)}</bdi>" in page for name in TICKETS)


@pytest.mark.parametrize("class_count", [5, 100, 1200])
def test_each_class_is_listed_with_the_class_that_takes_most_of_its_weight(class_count, monkeypatch):
    monkeypatch.setattr(limits, "LISTED_CONFUSIONS", 50)
    random = np.random.default_rng(0)
    target, guess = random.integers(class_count, size=(2, 8000))
    data = pd.DataFrame({"target": target, "prediction": np.where(random.random(8000) < 0.7, target, guess)})
    data = data.astype(str).assign(w=random.lognormal(size=8000))
    classes, _ = make_listings(ms.compute(MULTICLASS | {"columns": {"weight": "w"}}, data), 2000)

    weights = data.query("target != prediction").groupby(["target", "prediction"])["w"].sum()
    totals = data.groupby("target")["w"].sum()
    expected = {
        actual: (predicted, format_percent(weights[actual, predicted] / totals[actual]))
        for actual, predicted in weights.groupby("target").idxmax()
    }
    assert classes.headings[4:6] == ["weight", "most often taken for"] and classes.name_columns == (0, 5)
    assert {row[0]: row[5:] for row in classes.rows if row[5]} == expected


def test_a_rare_class_that_is_always_wrong_is_among_the_confusions():
    common = [(f"c{index}", f"c{(index + step) % 30}") for index in range(30) for step in [0] * 20 + [1] * 5]
    target, prediction = zip(*common, ("rare", "c3"), ("rare", "c3"), strict=True)
    _, confusions = make_listings(ms.compute(MULTICLASS, {"target": target, "prediction": prediction}), 1000)
    assert confusions.rows[20] == ("rare", "c3", "2", "100%")
    assert "weakest" in confusions.title
    assert confusions.footer == f"Not shown: {31 - len(confusions.rows)} more."


def test_among_very_many_classes_a_rare_one_is_in_the_table_the_picture_and_the_file(monkeypatch):
    monkeypatch.setattr(limits, "LISTED_CONFUSIONS", 25)
    result = very_many_classes(["cat", "dog", "rare"])
    assert ("rare", "cat", "2", "100%") in make_listings(result, 1000)[1].rows
    assert ("rare", "cat", 2, 1.0) in zip(*make_chart_table(result, "confusion_matrix").values(), strict=True)
    [axes] = result.figures()["confusion_matrix"].axes
    actual_by_row = {text.xy[1]: text.get_text() for text in axes.texts if text.xycoords != "data"}
    pairs = [(actual_by_row[row], label.get_text()) for row, label in enumerate(axes.get_yticklabels())]
    assert pairs[0] == ("cat", "dog") and ("rare", "cat") in pairs


def test_a_stored_result_without_its_rare_confusions_draws_and_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(limits, "LISTED_CONFUSIONS", 25)
    result = very_many_classes(["cat", "dog", "rare"])
    del result.charts["confusion_matrix"].details["rare_confusions"]
    taken_for = {row[0]: row[5] for row in make_listings(result, 1100)[0].rows}
    assert (taken_for["cat"], taken_for["dog"], taken_for["rare"]) == ("dog", "", "(not stored)")
    assert result.figures()["confusion_matrix"]._repr_png_()


def test_the_bars_have_the_actual_class_left_of_the_predicted_one_in_any_script():
    figure = very_many_classes(HEBREW).figures()["confusion_matrix"]
    figure.draw_without_rendering()
    [axes] = figure.axes
    boxes = {text.get_text(): text.get_window_extent() for text in axes.texts}
    [actual] = [text for text in axes.texts if text.xy == (0, 0)]
    actual_box, predicted_box = actual.get_window_extent(), axes.get_yticklabels()[0].get_window_extent()
    assert 0 < actual_box.x0 < actual_box.x1 < predicted_box.x0
    assert (boxes["Actual"].x1, boxes["Predicted"].x1) == pytest.approx((actual_box.x1, predicted_box.x1), abs=3)


@pytest.mark.parametrize("class_count", [3, 1100])
def test_a_model_without_mistakes_has_no_table_of_confusions(class_count):
    labels = np.arange(3 * class_count) % class_count
    result = ms.compute(MULTICLASS, {"target": labels, "prediction": labels})
    [classes] = make_listings(result, 10)
    assert {row[5:] for row in classes.rows} == {("", "")}
    assert result.figures()["confusion_matrix"]._repr_png_()


def test_each_label_is_listed_with_how_often_it_was_missed_and_wrongly_given():
    target, prediction = np.random.default_rng(0).random((2, 200, 3)) < 0.4
    spec = {"task": "multilabel", "classes": list("abc"), "metrics": ["f1"]}
    data = {"target": target.astype(int).tolist(), "prediction": prediction.astype(int).tolist()}
    [labels] = make_listings(ms.compute(spec, data), 10)
    matrices = dict(zip("abc", multilabel_confusion_matrix(target, prediction), strict=True))
    assert labels.headings[5:] == ["missed", "wrongly given"]
    assert {row[0]: row[5:] for row in labels.rows} == {
        label: (str(matrix[1, 0]), str(matrix[0, 1])) for label, matrix in matrices.items()
    }
