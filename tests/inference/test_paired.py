"""Differences between two models that never differ, and between forecasts that share a shock on each date."""

import numpy as np
import pytest
from scipy import stats

import mlflow_metricspec as ms

ROW = np.arange(300)
TARGET = ROW < 30
SCORES = np.where(TARGET ^ (ROW % 10 == 0), 0.6, 0.1) + ROW / 1000


def compare(task, metric, table, margin=0.01, **keys):
    name = metric if isinstance(metric, str) else next(iter(metric))
    spec = {"task": task, "metrics": [metric], "gates": [{"metric": name, "no_worse_than": margin}], **keys}
    return ms.compute(spec | {"artifacts": []}, table, baseline="column:old")


@pytest.mark.parametrize(
    ("task", "metric", "output"),
    [("binary", "recall", "score"), ("binary", "roc_auc", "score"), ("regression", "mae", "prediction")],
)
def test_identical_real_numbers_are_equal(task, metric, output):
    result = compare(task, metric, {"target": 1.0 * TARGET, output: SCORES, "old": SCORES}, margin=0)
    assert (result.values[0].delta_low, result.values[0].delta_high, result.verdict) == (0, 0, "pass")


@pytest.mark.parametrize(
    "outputs", [{"prediction": SCORES > 0.5, "old": SCORES > 0.5}, {"score": SCORES, "old": SCORES + 0.001}]
)
def test_labels_that_never_differ_get_wilsons_bound(outputs):
    result = compare("binary", "recall", {"target": TARGET, **outputs})
    bound = stats.binomtest(0, 30).proportion_ci(method="wilson").high
    assert (result.values[0].delta_low, result.values[0].delta_high) == pytest.approx((-bound, bound), rel=0.01)
    assert result.verdict == "inconclusive"


def test_so_do_ratings():
    table, metric = {"id": ROW, "right": ROW % 5 > 0, "old": ROW % 5 > 0}, {"column": "right", "better": "higher"}
    found = compare("ratings", {"mean": metric}, table, columns={"id": "id"}).values[0]
    assert found.delta_high == pytest.approx(stats.binomtest(0, 300).proportion_ci(method="wilson").high, rel=0.01)


def test_so_do_ratings_that_are_real_numbers():
    table, metric = {"id": ROW, "cost": SCORES, "old": SCORES}, {"column": "cost", "better": "lower"}
    assert compare("ratings", {"mean": metric}, table, margin=0, columns={"id": "id"}).verdict == "inconclusive"


def test_common_rows_that_differ_do_not_vouch_for_a_rare_class():
    labels = SCORES > 0.5
    table = {"target": TARGET, "prediction": labels ^ (ROW > 290), "old": labels ^ (ROW // 10 == 20)}
    found = compare("binary", "balanced_accuracy", table).values[0]
    assert found.delta - found.delta_low > stats.binomtest(0, 30).proportion_ci(method="wilson").high / 2


def forecasts(dates, shock):
    rng, (series, time) = np.random.default_rng(0), np.indices((200, dates))
    errors = rng.normal(size=series.shape) + shock * rng.normal(size=dates)
    outputs = {"prediction": errors.ravel(), "old": 9 * rng.normal(size=series.size)}
    return {"series": series.ravel(), "time": time.ravel(), "target": np.zeros(series.size), **outputs}


def test_a_shock_on_each_date_gives_a_bias_the_interval_of_its_dates():
    table = forecasts(dates=40, shock=1)
    found = ms.compute({"task": "forecasting", "metrics": ["bias"], "intervals": {}}, table).values[0]
    low, high = stats.ttest_1samp(table["prediction"].reshape(200, 40).mean(axis=0), 0).confidence_interval()
    assert found.high - found.low == pytest.approx(high - low, rel=0.1)


@pytest.mark.parametrize(("dates", "is_said"), [(4, True), (14, False)])
def test_a_verdict_on_few_dates_says_that_it_holds_for_those(dates, is_said):
    [gate] = compare("forecasting", "mae", forecasts(dates, shock=0)).gates
    assert (gate.verdict, "holds for these" in gate.reason) == ("pass", is_said)
