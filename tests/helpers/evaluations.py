"""One MLflow store and a few logged models, shared by the evaluator's tests."""

import os
from contextlib import contextmanager
from unittest import mock

import mlflow
import numpy as np
import pandas as pd

FEATURES = ["x", "size"]


def churn_table(rows=400):
    """Return a seeded DataFrame of the `FEATURES`, a weight `w`, and a `label` that is "churn" or "stay"."""
    random = np.random.default_rng(2)
    x = random.normal(size=rows)
    return pd.DataFrame(
        {
            "x": x,
            "size": random.integers(1, 3, rows).astype(float),
            "w": random.integers(1, 4, rows).astype(float),
            "label": np.where(x + random.normal(size=rows) > 0.4, "churn", "stay"),
        }
    )


@contextmanager
def store_in(folder):
    """Point MLflow at a new SQLite store in `folder`, with an active experiment, and yield its tracking URI."""
    uri = f"sqlite:///{folder / 'mlflow.db'}"
    with mock.patch.dict(os.environ):
        mlflow.set_tracking_uri(uri)
        experiment = mlflow.create_experiment("evaluations", (folder / "artifacts").as_uri())
        with mock.patch("mlflow.tracking.fluent._active_experiment_id", experiment):
            try:
                yield uri
            finally:
                mlflow.set_tracking_uri(None)


def log_model(flavour, *model, **options):
    """Log a model in a new run with a flavour module such as `mlflow.sklearn`, and return its `ModelInfo`.

    The requirements are stated as empty, which spares MLflow a slow search for them.
    """
    if flavour is mlflow.sklearn:
        options["serialization_format"] = "cloudpickle"
    name = {"artifact_path" if mlflow.__version__.startswith("2.") else "name": "model"}
    with mlflow.start_run():
        return flavour.log_model(*model, **name, pip_requirements=[], **options)


def files_of(run_id, path=None):
    """Return the set of artifact paths directly in the run's folder `path`, by default its root."""
    return {file.path for file in mlflow.MlflowClient().list_artifacts(run_id, path)}
