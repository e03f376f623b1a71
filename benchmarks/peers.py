"""The same numbers from other libraries, each called as its own documentation shows."""

import numpy as np
import pandas as pd
import polars as pl
import polars_ds
import rapidstats
from sklearn import metrics as sk


def sklearn_binary(table: pd.DataFrame, labels: tuple[object, object] = (0, 1)) -> dict[str, float]:
    """Compute the nine binary metrics. `labels` are the negative and the positive label."""
    target, score = table["target"].to_numpy(), table["score"].to_numpy()
    predicted = np.where(score >= 0.5, labels[1], labels[0])
    weights = {"sample_weight": table.get("weight")}
    options = {"pos_label": labels[1], **weights}
    return {
        "roc_auc": sk.roc_auc_score(target, score, **weights),
        "average_precision": sk.average_precision_score(target, score, **options),
        "log_loss": sk.log_loss(target, score, **weights),
        "brier": sk.brier_score_loss(target, score, **options),
        "accuracy": sk.accuracy_score(target, predicted, **weights),
        "precision": sk.precision_score(target, predicted, **options),
        "recall": sk.recall_score(target, predicted, **options),
        "f1": sk.f1_score(target, predicted, **options),
        "mcc": sk.matthews_corrcoef(target, predicted, **weights),
    }


def sklearn_regression(table: pd.DataFrame) -> dict[str, float]:
    """Compute the nine regression metrics, with NumPy for the three that scikit-learn lacks."""
    y, z, weight = table["target"].to_numpy(), table["prediction"].to_numpy(), table.get("weight")
    size = np.abs(y - z)
    return {
        "mae": sk.mean_absolute_error(y, z, sample_weight=weight),
        "mse": sk.mean_squared_error(y, z, sample_weight=weight),
        "rmse": sk.root_mean_squared_error(y, z, sample_weight=weight),
        "r2": sk.r2_score(y, z, sample_weight=weight),
        "msle": sk.mean_squared_log_error(y, z, sample_weight=weight),
        "mape": sk.mean_absolute_percentage_error(y, z, sample_weight=weight),
        "huber": np.average(np.where(size < 1, size**2 / 2, size - 0.5), weights=weight),
        "log_cosh": np.average(size + np.log1p(np.exp(-2 * size)) - np.log(2), weights=weight),
        "smape": np.average(2 * size / (np.abs(y) + np.abs(z)), weights=weight),
    }


def sklearn_multiclass(table: pd.DataFrame) -> dict[str, float]:
    """Compute the seven multiclass metrics from a column of probabilities for each class."""
    target, scores = table["target"].to_numpy(), table.drop(columns="target").to_numpy()
    predicted = scores.argmax(axis=1)
    return {
        "roc_auc": sk.roc_auc_score(target, scores, multi_class="ovr"),
        "log_loss": sk.log_loss(target, scores),
        "accuracy": sk.accuracy_score(target, predicted),
        "precision": sk.precision_score(target, predicted, average="macro"),
        "recall": sk.recall_score(target, predicted, average="macro"),
        "f1": sk.f1_score(target, predicted, average="macro"),
        "mcc": sk.matthews_corrcoef(target, predicted),
    }


def sklearn_labels(table: pd.DataFrame) -> dict[str, float]:
    """Compute five metrics that build no confusion matrix, which would take 20 GB at 50,000 classes."""
    target, predicted = table["target"].to_numpy(), table["prediction"].to_numpy()
    return {
        "accuracy": sk.accuracy_score(target, predicted),
        "precision": sk.precision_score(target, predicted, average="macro", zero_division=0),
        "recall": sk.recall_score(target, predicted, average="macro", zero_division=0),
        "f1": sk.f1_score(target, predicted, average="macro"),
        "jaccard": sk.jaccard_score(target, predicted, average="macro"),
    }


def sklearn_mae(table: pd.DataFrame) -> dict[str, float]:
    """Compute the MAE alone."""
    return {"mae": sk.mean_absolute_error(table["target"], table["prediction"])}


def sklearn_auc(table: pd.DataFrame) -> dict[str, float]:
    """Compute the ROC AUC alone."""
    return {"roc_auc": sk.roc_auc_score(table["target"], table["score"])}


def polars_ds_binary(table: pl.DataFrame) -> dict[str, float]:
    """Compute the five of the nine binary metrics that polars-ds has, under our names."""
    values = table.select(polars_ds.query_binary_metrics("target", "score", threshold=0.5)).to_series()[0]
    names = {"f": "f1", "avg_precision": "average_precision"}
    return {names.get(name, name): value for name, value in values.items()}


def rapidstats_auc(table: pd.DataFrame) -> dict[str, float]:
    """Compute the bootstrap interval of the ROC AUC from 1,000 resamples."""
    bootstrap = rapidstats.Bootstrap(iterations=1000, seed=0)
    low, _, high = bootstrap.roc_auc(table["target"].to_numpy().astype(bool), table["score"].to_numpy())
    return {"low": low, "high": high}
