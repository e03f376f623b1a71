"""Ratings: each output was already graded, by a judge, a test suite or people. There is no target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from ...core.base_models import NonEmptyText
from ...core.errors import DataError, quote_values
from ...core.metric import MetricEntries, list_extra_outputs
from ...core.rows import Array, Rows
from ...core.spec_nodes import SpecNode, SpecProblems
from ...table.batch import ColumnUsage
from ...table.cells import BatchCells
from ...table.columns import Columns
from ..base import Task, collect_metrics
from ..decoder import DecodedBatch, Decoder, Prescan
from ..model_output import ModelOutput, OutputReader
from ..shared_checks import refuse_plain_functions
from . import metrics
from .charts import RatingDistribution, Wins
from .starter import RatingsStarter

_METRICS = collect_metrics(metrics)


class RatingColumns(Columns):
    target: NonEmptyText = Field(default="", exclude=True)


class RatingDecoder(Decoder):
    """The engine reads the ratings, as it does any further output of a model."""

    ids_may_repeat = True

    def list_required_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        return []

    def decode(self, batch_cells: BatchCells, profiling: bool) -> DecodedBatch:
        return DecodedBatch(Rows(np.zeros(len(batch_cells))), None)

    def as_constant_baseline(self, prescan: Prescan) -> Self:
        raise DataError(
            "Ratings have no target, so there is no `constant` model to rate. Compare with a run, a saved result or "
            "column:NAME, or gate on a fixed bound such as `at_least`."
        )


@dataclass
class RatingReader(OutputReader):
    """The ratings are the model's columns of the same names."""

    def read(self, output: ModelOutput) -> dict[str, pa.Array]:
        return {}

    def get_task_updates(self, names: Sequence[str]) -> dict[str, Any]:
        return {"columns": self.columns.model_copy(update={"prediction": None})}


class Ratings(Task):
    name = "ratings"
    metrics = _METRICS
    charts = (RatingDistribution, Wins)
    starter = RatingsStarter
    mlflow_model_type = "text"
    default_outputs = {}

    columns: RatingColumns = RatingColumns()

    def check_spec(self, root: SpecNode, entries: MetricEntries, problems: SpecProblems) -> dict[str, Any]:
        for role in (role for role in ("target", "score") if getattr(self.columns, role)):
            message = f"ratings have no {role}. Each metric names the `column` that it reads."
            problems.add(root.value["columns"].value[role], message)
        refuse_plain_functions(root, entries, problems, "a Metric with Mean(term, reads=(), outputs=(COLUMN,))")
        return {}

    def list_key_columns(self) -> list[str]:
        return [self.columns.id] if self.columns.id else []

    @property
    def default_cluster(self) -> str | None:
        return self.columns.id

    def get_stand_in_column(self, entries: MetricEntries) -> str | None:
        """`prediction` stands in for the rated column, so that one table can hold several models' ratings."""
        rated = dict.fromkeys(one for entry in entries.values() for one in list_extra_outputs(entry.metric))
        if self.columns.prediction and len(rated) > 1:
            raise DataError(
                f"Column {self.columns.prediction!r} can stand in for one rating, and the spec reads {quote_values(rated)}. "
                "Evaluate each model's own table, and compare the results."
            )
        return self.columns.prediction

    def require_target(self, names: Sequence[str]) -> str:
        return ""

    def make_target_decoder(self, target: str, names: Sequence[str]) -> Decoder:
        if not self.columns.id:
            raise DataError("Ratings have no target, so only their ids tell which data this is. Name `columns.id`.")
        return RatingDecoder(target="")

    def make_decoder(self, target: str, names: Sequence[str], entries: MetricEntries) -> Decoder:
        if not any(one.columns or one.outputs for entry in entries.values() for one in entry.metric.statistics()):
            raise DataError("No metric names a column of ratings.")
        return RatingDecoder(target="", prediction=self.columns.prediction)

    def make_output_reader(
        self, entries: MetricEntries, chosen_output: str | None, scan_targets: Callable[[], Any]
    ) -> OutputReader:
        return RatingReader(self.columns, chosen_output)

    @classmethod
    def make_example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        return cls(), {"rating": random.integers(1, 6, rows)}
