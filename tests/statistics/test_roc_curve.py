"""Resampled ROC curves at the edges of the data."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import mlflow_metricspec as ms


def test_the_one_vs_one_auc_has_an_interval_when_a_slice_lacks_two_classes():
    random = np.random.default_rng(0)
    target, scores = np.arange(400) % 4, random.dirichlet(np.ones(4), 400)
    spec = {"task": "multiclass", "metrics": {"roc_auc": {"multi_class": "ovo"}}, "slices": ["low"], "intervals": {}}
    spec["columns"] = {"score": {label: f"p{label}" for label in range(4)}}
    table = {"target": target, "low": target < 2} | {f"p{label}": scores[:, label] for label in range(4)}
    overall, *in_slices = ms.compute(spec, table).values
    assert overall.value == pytest.approx(roc_auc_score(target, scores, multi_class="ovo"))
    assert overall.low < overall.value < overall.high
    without_intervals = ms.compute(spec | {"intervals": None}, table).values[1:]
    assert [value.value for value in in_slices] == [value.value for value in without_intervals]
