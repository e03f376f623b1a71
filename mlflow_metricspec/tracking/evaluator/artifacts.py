"""A run's files as the artifacts of an `EvaluationResult`, with their content, so that it can be saved."""

from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.models.evaluation import EvaluationArtifact
from mlflow.models.evaluation.artifacts import CsvEvaluationArtifact, ImageEvaluationArtifact, JsonEvaluationArtifact

from .. import compat
from ..keys import prefixed

# From 3.1 on, pandas reads floats exactly by itself and warns of this option.
_EXACT: Any = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}


_STORED_HOME = "mlflow_metricspec.evaluating.returned"  # by which a saved `EvaluationResult` finds the classes


class TextArtifact(compat.FileArtifact, EvaluationArtifact):  # type: ignore[misc]
    """UTF-8 on every system."""

    __module__ = _STORED_HOME

    def write(self, path: Path) -> None:
        path.write_text(self.content, "utf-8")

    def read(self, path: Path) -> str:
        return path.read_text("utf-8")


class TableArtifact(compat.FileArtifact, CsvEvaluationArtifact):  # type: ignore[misc]
    """Keeps a label such as 'NA', and every digit of a number."""

    __module__ = _STORED_HOME

    def write(self, path: Path) -> None:
        self.content.to_csv(path, index=False)

    def read(self, path: Path) -> Any:
        return pd.read_csv(path, keep_default_na=False, na_values=[""], **_EXACT)


_KINDS = {".png": ImageEvaluationArtifact, ".csv": TableArtifact, ".json": JsonEvaluationArtifact}


def artifacts_in(folder: Path, run_id: str, prefix: str | None) -> dict[str, Any]:
    """By path in the run. MLflow's evaluators leave the extension off their keys, so none is overwritten."""
    root = mlflow.get_run(run_id).info.artifact_uri.rstrip("/")
    artifacts = {}
    for file in sorted(folder.iterdir()):
        path = prefixed(prefix, file.name)
        artifacts[path] = _KINDS.get(file.suffix, TextArtifact)(uri=f"{root}/{path}")
        compat.load_artifact(artifacts[path], file)
    return artifacts
