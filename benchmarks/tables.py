"""Seeded tables of predictions, and the specs that the benchmarks run on them."""

from typing import Any

import numpy as np
import pandas as pd

BINARY = {
    "task": "binary",
    "metrics": ["roc_auc", "average_precision", "log_loss", "brier", "accuracy", "precision", "recall", "f1", "mcc"],
}
REGRESSION = {
    "task": "regression",
    "metrics": ["mae", "mse", "rmse", "r2", "huber", "log_cosh", "msle", "mape", "smape"],
}


def multiclass_spec(classes: int) -> dict[str, Any]:
    """Return a spec of seven metrics for the table that `multiclass` draws."""
    return {
        "task": "multiclass",
        "columns": {"score": {index: f"p{index}" for index in range(classes)}},
        "metrics": ["roc_auc", "log_loss", "accuracy", "precision", "recall", "f1", "mcc"],
    }


def binary(rows: int, seed: int = 0, mean_logit: float = -1.2) -> pd.DataFrame:
    """Draw calibrated scores, with about 30% positive rows unless `mean_logit` makes them rarer."""
    rng = np.random.default_rng(seed)
    score = 1 / (1 + np.exp(-rng.normal(mean_logit, 1.5, rows)))
    return pd.DataFrame({"target": (rng.random(rows) < score).astype(np.int64), "score": score})


def regression(rows: int) -> pd.DataFrame:
    """Draw log-normal targets, and predictions that are off by about 20%."""
    rng = np.random.default_rng(0)
    target = rng.lognormal(2, 0.5, rows)
    return pd.DataFrame({"target": target, "prediction": target * rng.lognormal(0, 0.2, rows)})


def multiclass(rows: int, classes: int) -> pd.DataFrame:
    """Draw targets, and a column of probabilities for each class: `p0`, `p1` and so on."""
    rng = np.random.default_rng(0)
    target, logits = rng.integers(classes, size=rows), rng.standard_normal((rows, classes))
    logits[np.arange(rows), target] += 2
    scores = np.exp(logits)
    scores /= scores.sum(axis=1, keepdims=True)
    return pd.DataFrame({"target": target, **{f"p{index}": scores[:, index] for index in range(classes)}})


def predicted_labels(rows: int, classes: int) -> pd.DataFrame:
    """Draw targets and predicted labels. Seven in ten are right, and the others are any class."""
    rng = np.random.default_rng(0)
    target, guess = rng.integers(classes, size=(2, rows))
    return pd.DataFrame({"target": target, "prediction": np.where(rng.random(rows) < 0.7, target, guess)})


def with_weights(table: pd.DataFrame) -> pd.DataFrame:
    """Add a column `weight`, uniform from 0.5 to 2."""
    return table.assign(weight=np.random.default_rng(1).uniform(0.5, 2, len(table)))


def with_regions(table: pd.DataFrame, count: int = 50) -> pd.DataFrame:
    """Add a categorical column `region` of `count` equally likely values."""
    codes = np.random.default_rng(2).integers(count, size=len(table))
    return table.assign(region=pd.Categorical.from_codes(codes, [f"region {index}" for index in range(count)]))
