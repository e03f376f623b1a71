"""Tests that a plugin's code works wherever the engine calls it, and gets types that its author can import."""

import threading
import warnings

import numpy as np
import pytest
from isolation import isolated
from sklearn.metrics import recall_score

import mlflow_metricspec as ms
from mlflow_metricspec.testing import check_metric

RANDOM = np.random.default_rng(0)
BINARY = {"target": [1, 1, 0, 0, 0, 1], "score": [0.9, 0.8, 0.7, 0.6, 0.2, 0.1]}


@pytest.fixture(autouse=True)
def isolated_registry():
    with isolated():
        yield


class Mistakes(ms.Metric):
    name, tasks, better = "mistakes", ("binary",), "lower"

    def statistics(self):
        return [ms.Mean(lambda rows: rows.target != rows.prediction)]

    def formula(self, share):
        return share


def test_a_metric_with_a_lambda_term_appears_in_the_threshold_chart():
    check_metric(ms.register(Mistakes))
    table = ms.compute({"task": "binary", "metrics": ["mistakes", "accuracy"]}, BINARY).charts["thresholds"].table
    assert table["mistakes"] == pytest.approx([1 - accuracy for accuracy in table["accuracy"]])


def test_check_metric_finds_a_fault_that_only_the_threshold_chart_triggers():
    class Fussy(Mistakes):
        def statistics(self):
            return [ms.Mean(self.term)]

        def term(self, rows):
            assert rows.prediction.any() or rows.bucket_count == 1, (
                "no row is flagged"
            )  # only a threshold sweep gets here
            return rows.prediction

    with pytest.raises(AssertionError, match="no row is flagged"):
        check_metric(Fussy)


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_a_metric_with_a_custom_statistic_is_averaged_over_every_class(average):
    class RecallStatistic(ms.Outcomes):
        def make_view(self, totals, scan_result):
            counts = super().make_view(totals, scan_result)
            return counts.tp / counts.positives

        def make_pseudo_views(self, scan_result, weight):
            return ()

    @ms.register
    class CustomRecall(ms.Metric):
        name, tasks, better = "mine", ("multiclass",), "higher"

        def statistics(self):
            return [RecallStatistic()]

        def formula(self, recall):
            return recall

    target = RANDOM.choice(3, 300, p=[0.6, 0.3, 0.1])
    data = {"target": target, "prediction": np.where(RANDOM.random(300) < 0.5, target, 0)}
    metrics = {name: {"average": average} for name in ("mine", "recall")}
    custom, recall = ms.compute({"task": "multiclass", "metrics": metrics, "intervals": {}}, data).values
    assert custom.value == pytest.approx(recall_score(data["target"], data["prediction"], average=average))
    # The intervals differ a little, since the plugin states no `bounds`.
    assert (custom.low, custom.high) == pytest.approx((recall.low, recall.high), abs=0.005)


def test_a_warning_names_the_class_without_a_value_whatever_the_order_of_the_metrics():
    metrics = {"last": {"metric": "recall", "class": "c"}, "precision": None}
    result = ms.compute({"task": "multiclass", "metrics": metrics}, {"target": list("abc"), "prediction": list("abb")})
    assert result.warnings == ["precision: for lack of targets or predictions, class 'c' counts as 0 in the average."]


def test_a_plain_function_runs_on_one_thread_and_leaves_the_warning_filters_alone():
    threads = set()

    def gap(target, prediction):
        threads.add(threading.get_ident())
        return np.abs(target - prediction).mean()

    ms.register(ms.from_function(gap, tasks=["regression"], better="lower"))
    data = dict(zip(["target", "prediction"], RANDOM.normal(size=(2, 120_000)), strict=True))
    spec = {"task": "regression", "metrics": ["gap"], "slices": ["part"], "intervals": {"resamples": 100}}
    before = list(warnings.filters)
    ms.compute(spec, data | {"part": np.arange(120_000) % 4})
    assert (warnings.filters, threads) == (before, {threading.get_ident()})


def test_the_types_that_a_plugin_receives_are_public():
    seen = set()

    @ms.register
    class Spy(ms.Artifact):
        name, tasks = "spy", ("binary",)

        def statistics(self, setting):
            return [ms.Outcomes(), ms.Ranking(), ms.Mean(lambda rows: seen.add(type(rows)) or rows.score)]

        def chart(self, setting, counts, curves, mean):
            seen.update(map(type, (setting, *counts, *curves)))

        def draw(self, figure, result):
            raise NotImplementedError

    ms.compute({"task": "binary", "metrics": ["f1"], "artifacts": ["spy"]}, BINARY)
    assert seen == {ms.Rows, ms.Setting, ms.Counts, ms.Curve}
