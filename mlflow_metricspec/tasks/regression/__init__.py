"""Regression: the target and the prediction are numbers."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from ...charts.artifact import Artifact
from ...core.metric import MetricEntries
from ...core.rows import Array
from ...core.spec_nodes import SpecNode, SpecProblems
from ...table.columns import require_column
from ..base import Task, collect_metrics
from ..decoder import Decoder
from ..model_output import OutputReader
from ..starter import StarterSpec
from . import metrics
from .charts import Errors, PredictedVsActual, Residuals
from .decoder import NumberDecoder
from .starter import RegressionStarter

_METRICS = collect_metrics(metrics)


class Regression(Task):
    name = "regression"
    metrics = _METRICS
    charts: ClassVar[Sequence[type[Artifact]]] = (PredictedVsActual, Residuals, Errors)
    starter: ClassVar[type[StarterSpec]] = RegressionStarter
    mlflow_model_type = "regressor"

    def check_spec(self, root: SpecNode, entries: MetricEntries, problems: SpecProblems) -> dict[str, Any]:
        if self.columns.score is not None:
            message = f"a {self.name} task has no score. Name the column under `prediction`."
            problems.add(root.value["columns"].value["score"], message)
        return {}

    def make_target_decoder(self, target: str, names: Sequence[str]) -> Decoder:
        return NumberDecoder(target=target)

    def make_decoder(self, target: str, names: Sequence[str], entries: MetricEntries) -> Decoder:
        stated, role = self.columns.prediction or "prediction", "the prediction (`columns.prediction`)"
        return NumberDecoder(target=target, prediction=require_column(stated, names, role))

    def make_output_reader(
        self, entries: MetricEntries, chosen_output: str | None, scan_targets: Callable[[], Any]
    ) -> OutputReader:
        return OutputReader(self.columns, chosen_output)

    @classmethod
    def make_example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        target = random.uniform(1, 9, rows)  # positive, so that logarithms and ratios are defined
        return cls(), {"target": target, "prediction": target * random.lognormal(0, 0.3, rows)}
