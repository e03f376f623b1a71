"""Regression: the target and the prediction are numbers."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from ...charts.artifact import Artifact
from ...core.metric import Entries
from ...core.rows import Array
from ...core.spec_nodes import Node, Problems
from ...table.columns import require_column
from ..base import Task, metrics_in
from ..decoder import Decoder
from ..model_output import OutputReader
from ..starter import StarterSpec
from . import metrics
from .charts import Errors, PredictedVsActual, Residuals
from .decoder import NumberDecoder
from .starter import RegressionStarter

_METRICS = metrics_in(metrics)


class Regression(Task):
    name = "regression"
    metrics = _METRICS
    charts: ClassVar[Sequence[type[Artifact]]] = (PredictedVsActual, Residuals, Errors)
    starter: ClassVar[type[StarterSpec]] = RegressionStarter
    model_type = "regressor"

    def check(self, root: Node, entries: Entries, problems: Problems) -> dict[str, Any]:
        if self.columns.score is not None:
            message = f"a {self.name} task has no score. Name the column under `prediction`."
            problems.add(root.value["columns"].value["score"], message)
        return {}

    def target_decoder(self, target: str, names: Sequence[str]) -> Decoder:
        return NumberDecoder(target=target)

    def decoder(self, target: str, names: Sequence[str], entries: Entries) -> Decoder:
        stated, role = self.columns.prediction or "prediction", "the prediction (`columns.prediction`)"
        return NumberDecoder(target=target, prediction=require_column(stated, names, role))

    def output_reader(self, entries: Entries, chosen: str | None, targets: Callable[[], Any]) -> OutputReader:
        return OutputReader(self.columns, chosen)

    @classmethod
    def example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        target = random.uniform(1, 9, rows)  # positive, so that logarithms and ratios are defined
        return cls(), {"target": target, "prediction": target * random.lognormal(0, 0.3, rows)}
