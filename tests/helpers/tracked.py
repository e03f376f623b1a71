"""Data, specs and MLflow stores for the tests of tracking."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import mlflow
import numpy as np
import pandas as pd
import pytest

HAS_LOGGED_MODELS = hasattr(mlflow, "get_logged_model")

SPEC = {
    "name": "churn",
    "task": "binary",
    "threshold": 0.4,
    "columns": {"id": "id"},
    "metrics": {"roc_auc": None, "f2": {"metric": "f_alpha", "alpha": 2}},
    "slices": ["region"],
    "intervals": {"resamples": 200},
    "gates": [{"metric": "roc_auc", "at_least": 0.6}],
    "artifacts": [],
}
BETTER = {**SPEC, "gates": [{"metric": "roc_auc", "better_by": 0}]}


def scores(skill=1.5, noise_seed=1, rows=600):
    """The same rows and targets for any model; `skill` is how far apart it holds the classes."""
    truth = np.random.default_rng(0)
    target = truth.integers(0, 2, rows)
    signal = skill * (target - 0.5) + np.random.default_rng(noise_seed).normal(size=rows)
    region = truth.choice(["east", "west"], rows)
    return pd.DataFrame({"id": range(rows), "target": target, "region": region, "score": 1 / (1 + np.exp(-signal))})


@cache
def _empty_store():
    folder = tempfile.TemporaryDirectory()
    mlflow.MlflowClient(f"sqlite:///{folder.name}/mlflow.db")
    return folder


@contextmanager
def using(uri):
    """MLflow's global state as in a fresh process, with this tracking URI."""
    fluent = mlflow.tracking.fluent
    outside = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    with (
        mock.patch.dict(os.environ, {**outside, "MLFLOW_DISABLE_TELEMETRY": "true"}, clear=True),
        mock.patch.object(mlflow.tracking._tracking_service.utils, "_tracking_uri", uri),
        mock.patch.object(mlflow.tracking._model_registry.utils, "_registry_uri", None),
        mock.patch.dict(mlflow.tracking._tracking_service.utils._artifact_repos_cache, clear=True),
        mock.patch.object(fluent, "_active_experiment_id", None),
    ):
        yield


@contextmanager
def new_store(folder):
    """An empty SQLite store in `folder`, whose artifacts stay there too."""
    database = shutil.copy(Path(_empty_store().name, "mlflow.db"), folder)
    with sqlite3.connect(database) as connection:
        connection.execute("UPDATE experiments SET artifact_location = ?", [str(folder / "mlruns" / "0")])
    with pytest.MonkeyPatch.context() as patch, using(f"sqlite:///{database}"):
        patch.chdir(folder)
        yield mlflow.MlflowClient()


def all_runs(client):
    return client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
