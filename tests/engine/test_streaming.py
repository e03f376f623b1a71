"""A file that streams gives the numbers of the same table in memory, or says how far off they can be."""

import numpy as np
import pandas as pd
import pytest

import mlflow_metricspec as ms
from mlflow_metricspec.core import limits
from mlflow_metricspec.engine import scan

ROWS = 60_000
METRICS = ["roc_auc", "average_precision", "ks", "gini", "recall_at_fpr", {"lift": {"top": 0.1}}, "f1", "log_loss"]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(scan.Scan, "batch_rows", 7000)


def make_scored_table(mean_logit, spread=2.0):
    """Return a binary table whose scores have logits around `mean_logit`, with a weight and a column to slice by."""
    rng = np.random.default_rng(0)
    logit = rng.normal(0, spread, ROWS)
    table = {"target": rng.logistic(size=ROWS) < logit - 2, "score": 1 / (1 + np.exp(-logit - mean_logit))}
    return pd.DataFrame(table | {"w": rng.uniform(0.1, 3, ROWS), "part": rng.integers(3, size=ROWS)})


def compute_streamed_and_in_memory(spec, table, folder):
    """Return the result on the table as a Parquet file, and the result on it in memory."""
    table.to_parquet(folder / "table.parquet", row_group_size=7000)
    return ms.compute(spec, folder / "table.parquet"), ms.compute(spec, table)


def test_a_streamed_file_within_the_limit_on_exact_values_gives_exact_results(tmp_path):
    spec = {"task": "binary", "metrics": METRICS, "slices": ["part"], "intervals": {"resamples": 100}}
    streamed, in_memory = compute_streamed_and_in_memory(spec, make_scored_table(0), tmp_path)
    pd.testing.assert_frame_equal(streamed.to_frame(), in_memory.to_frame(), rtol=1e-12)
    assert streamed.data == in_memory.data and streamed.to_frame().error_bound.isna().all()


@pytest.mark.parametrize("columns", [{}, {"weight": "w"}])
@pytest.mark.parametrize("mean_logit", [0, -20, 15], ids=["central", "rare events", "near 1"])
def test_metrics_of_binned_scores_lie_within_their_error_bounds(tmp_path, monkeypatch, mean_logit, columns):
    monkeypatch.setattr(limits, "EXACT_VALUES", 10_000)
    spec = {
        "task": "binary",
        "metrics": METRICS,
        "columns": columns,
        "slices": ["part"],
        "intervals": {"resamples": 100},
    }
    streamed, in_memory = compute_streamed_and_in_memory(spec, make_scored_table(mean_logit), tmp_path)
    for binned, exact in zip(streamed.values, in_memory.values, strict=True):
        if exact.value is not None:
            assert abs(binned.value - exact.value) <= (binned.error_bound or 0) + 1e-12, binned
    assert 0 < streamed.values[0].error_bound < 1e-3
    assert streamed.metrics["roc_auc"] == pytest.approx(in_memory.metrics["roc_auc"], abs=2e-5)
    assert any("binned" in warning for warning in streamed.warnings)
    # Counts at a threshold never come from the bins.
    assert streamed.charts["roc"].table["tp"] == pytest.approx(in_memory.charts["roc"].table["tp"])


def test_few_distinct_scores_stay_exact_at_any_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXACT_VALUES", 10_000)
    streamed, in_memory = compute_streamed_and_in_memory(
        {"task": "binary", "metrics": METRICS}, make_scored_table(0).round({"score": 2}), tmp_path
    )
    assert streamed.metrics == pytest.approx(in_memory.metrics, rel=1e-12)
    assert streamed.to_frame().error_bound.isna().all()


def test_a_binned_median_lies_within_its_error_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXACT_VALUES", 10_000)
    table = pd.DataFrame({"target": np.random.default_rng(0).lognormal(3, 2, ROWS), "prediction": 0.0})
    streamed, _ = compute_streamed_and_in_memory(
        {"task": "regression", "metrics": ["median_absolute_error"]}, table, tmp_path
    )
    median = streamed.values[0]
    assert abs(median.value - table.target.median()) <= median.error_bound < 0.01 * median.value
