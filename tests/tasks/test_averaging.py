"""The average over parts: how it calls a formula, and parts that are excluded or are not classes."""

import numpy as np
import pytest

import mlflow_metricspec as ms
from mlflow_metricspec.core.statistic import ClassContrast
from mlflow_metricspec.statistics.counts import Support
from mlflow_metricspec.tasks.averaging import PartAverage
from mlflow_metricspec.tasks.classification.label_metrics import F1, Recall
from mlflow_metricspec.tasks.classification.score_metrics import RocAuc
from mlflow_metricspec.tasks.expansion import FormulaValue, SliceContext
from mlflow_metricspec.tasks.regression.metrics import R2

THREE_PARTS = ClassContrast(3)
CONTEXT = SliceContext(classes=["a", "b", "c"], pseudo_weight=0.0, views=list)


def test_a_subclass_that_overrides_a_built_in_formula_gets_one_class_at_a_time():
    shapes = set()

    class WatchedF1(F1):
        name = "watched_f1"

        def formula(self, counts):
            shapes.add(np.shape(counts.tp))
            return super().formula(counts)

    ms.register(WatchedF1)
    data = {"target": list("abc") * 20, "prediction": list("abca") * 15}
    spec = {"task": "multiclass", "metrics": ["f1", "watched_f1"], "intervals": {"resamples": 100}}
    built_in, watched = ms.compute(spec, data).values
    assert shapes == {(), (101,)}  # the value, and the resamples with the data itself as the first
    assert (watched.value, watched.low, watched.high) == pytest.approx((built_in.value, built_in.low, built_in.high))


def test_an_excluded_class_does_not_count_when_all_classes_take_one_call():
    average = PartAverage(Recall(), THREE_PARTS, size_statistic=ms.Outcomes(), excluded=frozenset([0]))
    counts = ms.Counts(tp=np.array([0.0, 1, 4]), fp=np.ones(3), fn=np.array([4.0, 3, 0]), tn=np.ones(3))
    assert average.resolve_metric().formula(counts) == (0.25 + 1) / 2


def test_an_excluded_class_gets_no_call_and_the_notes_name_the_right_class():
    expansion = PartAverage(RocAuc(), THREE_PARTS, size_statistic=Support(), excluded=frozenset([0])).expand()
    assert [contrast.positive for contrast in expansion.contrasts] == [1, 2]
    support = np.array([5.0, 5, 0])
    parts = [FormulaValue(0.8, weighing=support), FormulaValue(reason="no positives", weighing=support)]
    combined = expansion.combine(parts, CONTEXT)
    assert (combined.value, combined.notes) == (0.8, ["class 'c' is left out of the average"])


def test_parts_without_a_size_weigh_the_same_and_an_undefined_one_makes_the_average_undefined():
    expansion = PartAverage(R2(), ClassContrast(2)).expand()
    first = FormulaValue(0.25, resamples=np.array([0.25, 0.5]))
    second = FormulaValue(0.75, resamples=np.array([0.75, 1.0]))
    combined = expansion.combine([first, second], CONTEXT)
    assert (combined.value, combined.resamples.tolist()) == (0.5, [0.5, 0.75])
    assert expansion.combine([first, FormulaValue(reason="it is constant")], CONTEXT).reason == "it is constant"
