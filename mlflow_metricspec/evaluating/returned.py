"""A run's files as the artifacts of an `EvaluationResult`, with their content, so that it can be saved."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.models.evaluation import EvaluationArtifact
from mlflow.models.evaluation.artifacts import CsvEvaluationArtifact, ImageEvaluationArtifact, JsonEvaluationArtifact

from ..tracking.keys import prefixed

# From 3.1 on, pandas reads floats exactly by itself and warns of this option.
_EXACT: Any = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}


class TextArtifact(EvaluationArtifact):  # type: ignore[misc]
    """UTF-8 on every system. A saved `EvaluationResult` refers to this class by its full name."""

    def _save(self, output_artifact_path: str) -> None:
        Path(output_artifact_path).write_text(self.content, "utf-8")

    def _load_content_from_file(self, local_artifact_path: str) -> str:
        return Path(local_artifact_path).read_text("utf-8")


class TableArtifact(CsvEvaluationArtifact):  # type: ignore[misc]
    """Keeps a label such as 'NA', and every digit of a number."""

    def _load_content_from_file(self, local_artifact_path: str) -> Any:
        return pd.read_csv(local_artifact_path, keep_default_na=False, na_values=[""], **_EXACT)


_KINDS = {".png": ImageEvaluationArtifact, ".csv": TableArtifact, ".json": JsonEvaluationArtifact}


def artifacts_in(folder: Path, run_id: str, prefix: str | None) -> dict[str, Any]:
    """By path in the run. MLflow's evaluators leave the extension off their keys, so none is overwritten."""
    root = mlflow.get_run(run_id).info.artifact_uri.rstrip("/")
    artifacts = {}
    for file in sorted(folder.iterdir()):
        path = prefixed(prefix, file.name)
        artifacts[path] = _KINDS.get(file.suffix, TextArtifact)(uri=f"{root}/{path}")
        artifacts[path]._load(str(file))
    return artifacts
