"""The regression task, in which each row's target and prediction are numbers.

This is the smallest task, and so the one to copy for a new task. It has these parts:

    RegressionStarter    tells `metricspec init` how to recognize such a table, and which metrics to propose
    Regression           the task itself, which lists the other parts, and checks the spec and the table's columns
    NumberOutputReader   picks the prediction from what a model returns
    NumberDecoder        turns the cells of each batch of the table into checked arrays
    RegressionUnits      says which rows are the worst, for the spec's `examples`
    metrics.py           a class for each metric
    charts.py            a class for each chart

Weights, slices, intervals, gates, streaming and Spark come from the engine, and need no code here. A task becomes
available once it is listed in `plugins/builtin.py`. "Adding a task" in docs/architecture.md has the remaining steps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from ...charts.artifact import Artifact
from ...core.errors import DataError, quote_values
from ...core.metric import MetricEntries
from ...core.rows import Array, Rows, as_read_only
from ...core.spec_nodes import SpecNode, SpecProblems
from ...statistics import means
from ...table.batch import ColumnUsage
from ...table.cells import BatchCells
from ...table.columns import require_column
from ..base import Task, collect_metrics
from ..decoder import DecodedBatch, Decoder, Prescan
from ..model_output import PREDICTION_COLUMN, ModelOutput, OutputReader
from ..sample import SampleColumn
from ..starter import SingleTargetStarter, StarterSpec, count_classes
from ..units import MeasuredOutputs, NamedLoss, TermLoss, Units
from . import metrics as regression_metrics
from .charts import Errors, PredictedVsActual, Residuals


class RegressionStarter(SingleTargetStarter):
    """The guesses from which `metricspec init` writes a spec for a regression."""

    @staticmethod
    def explain_match(target: SampleColumn, prediction: SampleColumn | None) -> str | None:
        """Return why the table looks like a regression, or None if its target seems to hold classes."""
        if count_classes(target, prediction):
            return None
        return "the target is a number with many values"

    def complete(self, free_columns: list[SampleColumn]) -> None:
        """Propose the usual metrics. A regression needs no columns besides its target and prediction."""
        self.metrics = ["mae", "rmse", "r2", "bias"]

    def list_numeric_columns(self) -> list[SampleColumn]:
        """Return the target and the prediction, both of which are read as numbers."""
        return self.list_outcome_columns()


class RegressionUnits(Units):
    """Each row's natural loss is its absolute error."""

    def has_natural_loss(self, entries: MetricEntries) -> bool:
        return True

    def choose_natural_loss(self, models: Sequence[MeasuredOutputs]) -> NamedLoss | None:
        return NamedLoss("absolute error", [TermLoss(_compute_absolute_error)] * len(models))


def _compute_absolute_error(rows: Rows) -> Array:
    """Return `rows.absolute_error` without keeping the signed errors, which nothing else reads in that scan."""
    errors = rows.target - rows.prediction
    return np.asarray(np.abs(errors, out=errors))


class Regression(Task):
    """The task of predicting one number for each row.

    It has no spec keys of its own. A task that needs some declares them as pydantic fields with a `description`.
    """

    name = "regression"
    metrics = collect_metrics(regression_metrics)
    # These three are annotated so that a subclass, such as forecasting, can give them other values.
    charts: ClassVar[Sequence[type[Artifact]]] = (PredictedVsActual, Residuals, Errors)
    starter: ClassVar[type[StarterSpec]] = RegressionStarter
    units: ClassVar[Units] = RegressionUnits()
    mlflow_model_type = "regressor"

    def check_spec(self, root: SpecNode, entries: MetricEntries, problems: SpecProblems) -> dict[str, Any]:
        """Add a problem if the spec names a score column. Return no values, since no field follows from the spec."""
        if self.columns.score is not None:
            score_node = root.value["columns"].value["score"]  # gives the message its file and line
            problems.add(score_node, f"a {self.name} task has no score. Name the column under `prediction`.")
        return {}

    def make_output_reader(
        self, entries: MetricEntries, chosen_output: str | None, scan_targets: Callable[[], Any]
    ) -> OutputReader:
        """Return a reader that takes one predicted value for each row from what a model returns."""
        metrics = [entry.metric for entry in entries.values()]
        levels = {metric.quantile if isinstance(metric, regression_metrics.Pinball) else 0.5 for metric in metrics}
        return NumberOutputReader(self.columns, chosen_output, levels)

    def make_decoder(self, target: str, names: Sequence[str], entries: MetricEntries) -> Decoder:
        """Return a decoder of the target and the prediction. Raises DataError if the table has no predictions."""
        wanted_name = self.columns.prediction or "prediction"
        prediction = require_column(wanted_name, names, "the prediction (`columns.prediction`)")
        return NumberDecoder(target=target, prediction=prediction)

    def make_target_decoder(self, target: str, names: Sequence[str]) -> Decoder:
        """Return a decoder of the target alone, for a table that has no predictions yet."""
        return NumberDecoder(target=target)

    @classmethod
    def make_example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        """Return the task and a random table, on which the tests run every metric."""
        target = random.uniform(1, 9, rows)  # positive, so that logarithms and ratios are defined
        prediction = target * random.lognormal(0, 0.3, rows)
        return cls(), {"target": target, "prediction": prediction}


@dataclass
class NumberOutputReader(OutputReader):
    """Reads a model's prediction. Of a model that returns several quantiles, that is the one that the metrics judge."""

    judged_levels: set[float] = field(default_factory=set)
    """The `quantile` of each `pinball`, and 0.5 for any other metric."""

    def read(self, output: ModelOutput) -> dict[str, pa.Array]:
        """Return the prediction. Raises DataError if the metrics do not settle which quantile that is."""
        quantiles = output.find_quantiles()
        has_only_quantiles = len(quantiles) == len(output.columns) > 1
        if not has_only_quantiles or self.chosen_output or output.find_named(self.columns.prediction):
            return super().read(output)
        if len(self.judged_levels) > 1 or not self.judged_levels <= quantiles.keys():
            raise DataError(
                f"The model returns the quantiles {quote_values(quantiles)}, and the metrics judge "
                f"{quote_values(sorted(self.judged_levels))}. A regression has one prediction. Name it in quotes, as "
                f"in `columns: {{prediction: '{max(quantiles)}'}}`, or judge them all with `task: forecasting`."
            )
        [level] = self.judged_levels
        _, values = quantiles[level]
        return {PREDICTION_COLUMN: values}


class NumberDecoder(Decoder):
    """Reads the columns `target` and `prediction` of one table as finite numbers, a batch of rows at a time."""

    def list_required_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        """Return the columns for the engine to load. It skips the prediction if that is None."""
        return [(self.target, "number"), (self.prediction, "number")]

    def decode(self, batch_cells: BatchCells, profiling: bool) -> DecodedBatch:
        """Return the batch's targets and predictions. A cell that is not a finite number is refused."""
        targets = batch_cells.compute_once(self.target, batch_cells.cells[self.target].to_finite_numbers)
        rows = Rows(targets)
        if self.prediction is not None:
            rows = Rows(targets, batch_cells.cells[self.prediction].to_finite_numbers())
        if self.constant is not None:  # the baseline `constant` takes the place of the model's predictions
            rows = Rows(targets, as_read_only(np.full(len(targets), self.constant)))
        return DecodedBatch(rows, target_fingerprint_values=lambda: rows.target)

    def as_constant_baseline(self, prescan: Prescan) -> Self:
        """Return a decoder that predicts the mean target for every row. `prescan` reads the table to find that mean."""
        _, [mean_target] = prescan(self, means.Mean(means.target))
        return replace(self, constant=mean_target)
