"""Wraps a run's files as the artifacts of MLflow's `EvaluationResult`.

Each artifact is given its content at once, since `EvaluationResult.save` would save one without content as null.
"""

from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.models.evaluation import EvaluationArtifact
from mlflow.models.evaluation.artifacts import CsvEvaluationArtifact, ImageEvaluationArtifact, JsonEvaluationArtifact

from .. import compat
from ..run_data import add_prefix

# From 3.1 on, pandas reads floats exactly by itself, and warns about this option.
_EXACT_FLOAT_OPTIONS: Any = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}

# A saved `EvaluationResult` finds its artifacts' classes by module and name, so neither may change.
_STORED_MODULE = "mlflow_metricspec.evaluating.returned"


class TextArtifact(compat.FileArtifact, EvaluationArtifact):  # type: ignore[misc]
    """A text file, such as the report or the spec, which is read and written as UTF-8 on every system."""

    __module__ = _STORED_MODULE

    def write(self, path: Path) -> None:
        path.write_text(self.content, "utf-8")

    def read(self, path: Path) -> str:
        return path.read_text("utf-8")


class TableArtifact(compat.FileArtifact, CsvEvaluationArtifact):  # type: ignore[misc]
    """A CSV file as a DataFrame. Unlike MLflow's class, it keeps a label such as "NA", and every digit of a number."""

    __module__ = _STORED_MODULE

    def write(self, path: Path) -> None:
        self.content.to_csv(path, index=False)

    def read(self, path: Path) -> Any:
        return pd.read_csv(path, keep_default_na=False, na_values=[""], **_EXACT_FLOAT_OPTIONS)


_CLASS_BY_SUFFIX = {".png": ImageEvaluationArtifact, ".csv": TableArtifact, ".json": JsonEvaluationArtifact}


def load_artifacts(folder: Path, run_id: str, prefix: str | None) -> dict[str, EvaluationArtifact]:
    """Return an artifact for each file in the folder, by the path that the file has in the run.

    MLflow's own evaluators leave the extension off their keys. These keys have it, so none of theirs is overwritten.
    """
    artifact_root = mlflow.get_run(run_id).info.artifact_uri.rstrip("/")
    artifacts = {}
    for file in sorted(folder.iterdir()):
        path = add_prefix(prefix, file.name)
        artifact_class = _CLASS_BY_SUFFIX.get(file.suffix, TextArtifact)
        artifacts[path] = artifact_class(uri=f"{artifact_root}/{path}")
        compat.load_artifact(artifacts[path], file)
    return artifacts
