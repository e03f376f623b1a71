"""What the pictures tell a reviewer: what a value is, that it is weighted, and where the bad news lies."""

import re

import numpy as np
import pytest
from matplotlib.text import Text
from visual_cases import multiclass_case, of_task

import mlflow_metricspec as ms
from mlflow_metricspec.charts.wording import describe_metric
from mlflow_metricspec.plugins import registry
from mlflow_metricspec.report.drawing import make_listings

MAE = {"task": "regression", "metrics": ["mae"]}


def read_text(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text)).replace("\n", " ")


def find_line(axes, label):
    [line] = [line for line in axes.lines if line.get_label() == label]
    return line


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"accuracy": None}, "accuracy"),
        ({"f1": None}, "f1 (macro average)"),
        ({"f1": {"average": "micro"}}, "f1 (micro average)"),
        ({"recall": {"class": "b"}}, "recall (class b)"),
        ({"top2": {"metric": "top_k_accuracy"}}, "top2 (top_k_accuracy, k=2)"),
        ({"roc_auc": {"multi_class": "ovo"}}, "roc_auc (multi_class=ovo, macro average)"),
    ],
)
def test_a_metric_is_described_by_whatever_its_key_leaves_open(entry, expected):
    spec, data = multiclass_case(list("abc"), rows=60)
    assert describe_metric(ms.compute(spec | {"metrics": entry, "artifacts": []}, data), *entry) == expected


def test_every_chart_of_metrics_says_what_defines_them():
    spec, data = multiclass_case(list("abc"), rows=600)
    rows = np.arange(600)
    data |= {"id": rows, "fold": rows % 3, "part": rows % 2, "day": np.datetime64("2026-01-05") + rows % 28}
    spec["columns"] |= {"id": "id", "fold": "fold"}
    spec |= {
        "metrics": ["roc_auc"],
        "slices": {"part": None, "day": {"period": "week"}},
        "gates": [{"metric": "roc_auc", "across": "part", "gap_at_most": 0.1}],
    }
    figures = ms.compute(spec, data).figures()
    for chart in ("roc", "slices", "trend", "gaps", "folds"):
        assert "roc_auc (macro average)" in read_text(figures[chart])


def test_the_chart_of_queries_says_at_which_k_a_metric_is_cut():
    assert re.search(
        r"ndcg \(whole list\).*precision_at_k \(k=3\)", read_text(of_task("ranking").figures()["per_query"])
    )


@pytest.mark.parametrize("task", registry.get_tasks())
def test_every_picture_of_weighted_data_says_so_and_calls_no_sum_of_weights_a_count(task):
    result = of_task(task)
    for chart, figure in result.figures().items():
        text = read_text(figure)
        assert "The data is weighted." in text, chart
        assert not re.search(r"Counts|(of|more) (the |all |the class's )?rows|The rows that", text), (chart, text)
    assert not any("rows" in listing.headings for listing in make_listings(result, 10))


def test_a_picture_of_unweighted_data_shows_counts():
    result = ms.compute({"task": "binary", "metrics": ["f1"]}, {"target": [0, 1, 1], "prediction": [0, 1, 0]})
    text = read_text(result.figures()["confusion_matrix"])
    assert "Counts" in text and "weight" not in text


def test_the_worst_fold_has_a_ring_and_is_named_for_each_direction_of_a_metric():
    fold = np.arange(400) % 4
    target = np.random.default_rng(0).normal(size=400)
    errors = np.array([0.1, -0.5, 0.2, 0.9])[fold] * np.where((fold == 3) & (np.arange(400) % 8 > 3), -1, 1)
    data = {"id": np.arange(400), "fold": fold, "target": target, "prediction": target + errors}
    spec = {"task": "regression", "metrics": ["mae", "r2", "bias"], "columns": {"id": "id", "fold": "fold"}}
    result = ms.compute(spec, data)
    for axes, metric, worst in zip(result.figures()["folds"].axes, spec["metrics"], (3, 3, 1), strict=True):
        assert axes.get_title(loc="right").endswith(f"worst in fold {worst}")
        assert list(find_line(axes, "Worst fold").get_xdata()) == [result.by_fold()[metric][worst]]


def test_the_failing_period_has_a_ring_and_is_named_even_if_its_gate_is_the_last_of_many():
    week = np.arange(800) % 8
    data = {"day": np.datetime64("2026-01-05") + 7 * week, "target": np.ones(800), "prediction": 1.5 + 3 * (week == 5)}
    metrics = ["rmse", "mse", "mape", "max_error", "mae"]
    gates = [{"metric": metric, "each": "day", "at_most": 2 if metric == "mae" else 99} for metric in metrics]
    spec = MAE | {"metrics": metrics, "slices": {"day": {"period": "week"}}}
    spec["gates"] = [gate | {"judge": "point"} for gate in gates]
    failing, *others = ms.compute(spec, data).figures()["trend"].axes
    assert re.fullmatch("mae, .*; fails in 2026-W07", failing.get_title(loc="right"))
    assert list(find_line(failing, "Fails a gate").get_ydata()) == [3.5]
    assert not any("fail" in axes.get_title(loc="right") for axes in others)


def test_a_failing_slice_is_shaded_and_shown_even_if_others_lost_more_against_the_baseline():
    shop = np.arange(600) % 6
    data = {"shop": shop, "target": np.zeros(600)}
    spec = MAE | {"slices": ["shop"], "artifacts": {"slices": {"worst": 3}}}
    baseline = ms.compute(spec, data | {"prediction": np.where(shop == 4, 9.0, 0.0)})
    spec["gates"] = [{"metric": "mae", "each": "shop", "at_most": 2, "judge": "point"}]
    result = ms.compute(spec, data | {"prediction": np.where(shop == 4, 5.0, 1.0)}, baseline=baseline)
    [axes] = result.figures()["slices"].axes
    [band] = [patch for patch in axes.patches if patch.get_label() == "Fails a gate"]
    assert axes.get_yticklabels()[2].get_text() == "4 (100)"
    _, row_in_pixels = axes.transData.transform((0, 2))
    assert band.get_window_extent().containsy(row_in_pixels)
