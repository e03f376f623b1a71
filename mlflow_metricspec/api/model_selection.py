"""Several models under one spec and on one table: the work of `metricspec rank`."""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.errors import DataError, MetricSpecError, quote_values
from ..report.board import warnings_of
from ..result.model import Result
from ..spec import Spec
from ..spec.overrides import Overrides
from ..table.columns import find_column, require_column
from ..tasks.sample import TableSample
from ..tracking.baselines import COLUMN, column_in
from ..tracking.destination import Destination
from ..tracking.versions import LoadedModel
from .context import loaded_model
from .evaluation import Evaluation

logger = logging.getLogger("mlflow_metricspec")

_URI = re.compile(r"[A-Za-z][\w+.-]+:/")


class ModelSelection:
    def __init__(
        self, spec: Spec, data: Any, models: Sequence[str], baseline: str | None, labels: Any, overrides: Overrides
    ) -> None:
        if twice := [name for name, count in Counter(models).items() if count > 1]:
            raise DataError(f"Each model is ranked once, but {quote_values(twice)} is named again.")
        columns = [column_in(name) or name for name in models if not _URI.match(name)]
        self._evaluation = Evaluation.of(spec, data, baseline, labels, overrides, outputs=columns)
        self._outputs = {name: self._outputs_of(name) for name in models}
        self._models: dict[str, LoadedModel] = {}
        self.results: dict[str, Result] = {}

    def assess(self) -> None:
        for name, outputs in self._outputs.items():
            try:
                if not outputs:
                    self._models[name] = loaded_model(name, None)
                self.results[name] = self._evaluation.assess(outputs, self._models.get(name))
            except MetricSpecError as error:
                error.args = (f"{name}: {error}",)
                raise
        for warning in warnings_of(self.results):
            logger.warning("%s", warning)

    def log(self, experiment: str | None) -> list[Any]:
        """A new run for each."""
        from ..tracking.delivery import deliver_each

        pending = []
        for name, result in self.results.items():
            to = Destination(experiment=experiment, run_name=name, own_run=True)
            pending.append((result, self._evaluation.described(to, result, self._models.get(name))))
        results, runs = zip(*deliver_each(pending), strict=True)
        self.results = dict(zip(self.results, results, strict=True))
        return list(runs)

    def _outputs_of(self, name: str) -> dict[str, Any]:
        """The column by its role, or nothing for a model."""
        bench = self._evaluation.bench
        is_folder = os.path.exists(Path(name, "MLmodel"))  # noqa: PTH110 (Path.exists raises for a long name)
        if is_folder and find_column(name, bench.table.names):
            raise DataError(f"{name!r} is both a column and a model's folder. Write {COLUMN}{name} or ./{name}.")
        if is_folder or (_URI.match(name) and not column_in(name)):
            return {}
        column = require_column(column_in(name) or name, bench.table.names, "a model's outputs")
        if column == (target := bench.task.require_target(bench.table.names)):
            raise DataError(f"Column {column!r} is the target, and no model's output.")
        sample = TableSample(bench.table, list(filter(None, [column, target])))
        seen = sample.columns | {one.name: one for one in sample.list_columns}
        role = bench.task.guess_output_role(seen[column], seen.get(target), bench.spec.metrics)
        return Overrides(columns={role: column}).resolve_output_columns(bench.spec)
