"""Two models share what they decode of a batch, and each still gets the losses that it has when it is alone."""

import numpy as np
import pandas as pd
import pytest

import mlflow_metricspec as ms


def assert_losses_are_as_alone(spec, table, role, **tables):
    both = ms.per_row(spec, table, baseline="column:old", **tables)
    for column, outputs in (("loss", role), ("baseline_loss", "old")):
        alone = ms.per_row(spec, table.assign(**{role: table[outputs]}), **tables)
        np.testing.assert_array_equal(both[column], alone["loss"])
    assert not both["loss"].equals(both["baseline_loss"])
    return both


def test_a_shuffled_weighted_backtest_gives_each_series_the_mase_of_its_own_rows():
    random = np.random.default_rng(0)
    history = pd.DataFrame({"series": np.repeat(list("abc"), 12), "time": np.tile(np.arange(12), 3)})
    history["target"] = random.random(36)
    rows = [(series, cutoff, cutoff + step) for series in "abc" for cutoff in (8, 11) for step in (1, 2, 3)]
    table = pd.DataFrame(rows, columns=["series", "cutoff", "time"]).sample(frac=1, random_state=0)
    table[["target", "prediction", "old", "weight"]] = random.random((18, 4))
    spec = {"task": "forecasting", "metrics": ["mase"], "columns": {"weight": "weight"}, "artifacts": []}

    losses = assert_losses_are_as_alone(spec, table, "prediction", history=history)
    for series, loss in zip(losses["id"], losses["loss"], strict=True):
        result = ms.compute(spec, table[table["series"] == series], history=history[history["series"] == series])
        assert loss == pytest.approx(result.metrics["mase"], rel=1e-12)


def test_a_ranking_with_a_table_of_judgements_ranks_by_each_models_scores():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"query": np.arange(60) // 6, "item": np.arange(60) % 6})
    labels = table.assign(target=random.integers(3, size=60))
    table[["score", "old"]] = random.random((60, 2))
    assert_losses_are_as_alone({"task": "ranking", "metrics": ["ndcg"]}, table, "score", labels=labels)
