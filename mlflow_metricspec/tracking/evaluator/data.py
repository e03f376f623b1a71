"""MLflow's evaluation dataset as a table, and the roles of its columns."""

from typing import Any

import mlflow
import pandas as pd

from ...core.errors import SpecError
from ...core.notices import Notice
from ...engine.passes import profile_targets
from ...sources import open_source
from ...spec import Spec
from ...spec.model import build_task
from ...table.batch import is_spark
from ...table.columns import find_column
from ...tasks.base import Task
from ..compat import Call


def table_of(dataset: Any, call: Call, spec: Spec) -> pd.DataFrame:
    # The caller's own frame still has the weights and slices that `feature_names=` takes away.
    if isinstance(call.table, pd.DataFrame):
        return call.table
    table = dataset.features_data
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame(table, columns=dataset.feature_names)
    parts = {
        dataset.targets_name or str(spec.columns.target): dataset.labels_data,
        dataset.predictions_name: dataset.predictions_data,
    }
    return table.assign(**{name: values for name, values in parts.items() if values is not None})


def task_for(dataset: Any, table: pd.DataFrame, spec: Spec) -> tuple[Task, list[Notice]]:
    """The spec's columns, overruled by the call's `targets` and `predictions`; and notices on that."""
    given, stated = dataset.targets_name, spec.columns.target
    if given and "columns" in spec.locked and given != find_column(str(stated), [str(name) for name in table.columns]):
        raise SpecError(
            f"targets={given!r} contradicts the spec {spec.name!r}, which locks `columns.target` as {stated!r}. "
            f"Pass targets={stated!r}."
        )
    task = build_task(spec).with_columns(target=given or stated)
    if (name := dataset.predictions_name) is None:
        return task, []
    source = open_source(table, spec.column_names())
    return task.with_predictions_column(name, table, spec.metrics, lambda: profile_targets(spec, source, task))


def sample_warning(dataset: Any, call: Call) -> str | None:
    """For a Spark table that MLflow has cut short, or may have."""
    rows = len(dataset.features_data)
    if not call.visible:
        return (
            f"MLflow {mlflow.__version__} does not show its call to this release, so these {rows:,} rows may be only "
            "the first of a Spark table, and no gate passes on them. Upgrade mlflow-metricspec, or call "
            "mlflow_metricspec.evaluate(spec, table)."
        )
    if not is_spark(call.table) or call.table.limit(rows + 1).count() <= rows:
        return None
    return (
        f"These are only the first {rows:,} rows of the Spark table, since MLflow cuts it before any "
        "evaluator sees it. They are not a random sample, and no gate passes on them. "
        "To evaluate the whole table, call mlflow_metricspec.evaluate(spec, table)."
    )
