"""Evaluates several models under one spec and on one table, which is the work of the command `metricspec rank`.

The user names each model either by the column that holds its outputs, or by an MLflow model's URI or folder.
"""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.errors import DataError, MetricSpecError, quote_values
from ..report.board import merge_warnings
from ..result.model import Result
from ..spec import Spec
from ..spec.overrides import Overrides
from ..table.columns import find_column, require_column
from ..tasks.sample import TableSample
from ..tracking.baselines import COLUMN_PREFIX, parse_column_reference
from ..tracking.destination import Destination
from ..tracking.model_versions import LoadedModel
from .context import resolve_model
from .evaluation import Evaluation

logger = logging.getLogger("mlflow_metricspec")

_URI_START = re.compile(r"[A-Za-z][\w+.-]+:/")


class ModelSelection:
    """Several models to evaluate alike. Call `evaluate_models`, and then `log_results` if they are to be logged.

    Attributes:
        results: The result of each model that has been evaluated, under the name that the user gave.
    """

    def __init__(
        self, spec: Spec, data: Any, models: Sequence[str], baseline: str | None, labels: Any, overrides: Overrides
    ) -> None:
        """Open the table, and find the column of each of the `models` that is given by one.

        Raises a DataError if a model is named twice, or if its name is ambiguous or is no column of outputs.
        """
        repeated_names = [name for name, count in Counter(models).items() if count > 1]
        if repeated_names:
            raise DataError(f"Each model is ranked once, but {quote_values(repeated_names)} is named again.")
        columns = [parse_column_reference(name) or name for name in models if not _URI_START.match(name)]
        self._evaluation = Evaluation.from_data(spec, data, baseline, labels, overrides, candidate_columns=columns)
        self._column_roles = {name: self._assign_column_roles(name) for name in models}
        self._loaded_models: dict[str, LoadedModel] = {}
        self.results: dict[str, Result] = {}

    def evaluate_models(self) -> None:
        """Evaluate each model into `results`, and show their warnings. An error starts with the model's name."""
        for name, column_by_role in self._column_roles.items():
            try:
                if not column_by_role:
                    self._loaded_models[name] = resolve_model(name, data=None)
                self.results[name] = self._evaluation.evaluate_candidate(
                    column_by_role, self._loaded_models.get(name), shows_rows=False
                )
            except MetricSpecError as error:
                error.args = (f"{name}: {error}",)
                raise
        for warning in merge_warnings(self.results):
            logger.warning("%s", warning)

    def log_results(self, experiment: str | None) -> list[Any]:
        """Log each result to a new MLflow run in this experiment, and return the runs. `results` get their run ids."""
        from ..tracking.delivery import log_results

        pending = []
        for name, result in self.results.items():
            destination = Destination(experiment=experiment, run_name=name, own_run=True)
            self._evaluation.record_dataset_and_model(destination, result, self._loaded_models.get(name))
            pending.append((result, destination))
        logged_results, runs = zip(*log_results(pending), strict=True)
        self.results = dict(zip(self.results, logged_results, strict=True))
        return list(runs)

    def _assign_column_roles(self, name: str) -> dict[str, Any]:
        """Return the column of each output role if `name` is a column, or an empty dict if it is a model to run."""
        context = self._evaluation.context
        table_columns = context.table.names
        is_folder = os.path.exists(Path(name, "MLmodel"))  # noqa: PTH110 (Path.exists raises for a long name)
        if is_folder and find_column(name, table_columns):
            raise DataError(f"{name!r} is both a column and a model's folder. Write {COLUMN_PREFIX}{name} or ./{name}.")
        if is_folder or (_URI_START.match(name) and not parse_column_reference(name)):
            return {}
        column = require_column(parse_column_reference(name) or name, table_columns, "a model's outputs")
        target = context.task.require_target(table_columns)
        if column == target:
            raise DataError(f"Column {column!r} is the target, and no model's output.")
        # The first rows show whether the column holds predictions or scores.
        sample = TableSample(context.table, list(filter(None, [column, target])))
        sample_columns = sample.columns | {list_column.name: list_column for list_column in sample.list_columns}
        role = context.task.guess_output_role(sample_columns[column], sample_columns.get(target), context.spec.metrics)
        return Overrides(columns={role: column}).resolve_output_columns(context.spec)
