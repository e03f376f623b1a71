"""The public function `monitor`, and how it opens its tables and runs its model. The watching is in `monitoring/`."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..core.errors import DataError, SpecError
from ..core.metric import list_extra_outputs
from ..monitoring.steps import measure_periods
from ..monitoring.tables import MonitoredTables, blame_reference, prepare_tables
from ..monitoring.wrappers import add_empty_columns
from ..report.watch.notebook import Watch
from ..sources.spool import share_and_remove_spools
from ..spec import Spec, load_spec
from ..spec.model import build_task
from ..spec.overrides import Overrides
from ..table.batch import get_column_names
from ..table.columns import find_column, list_role_columns, require_column
from ..tasks.base import Task
from .context import EvaluationContext, open_tables, resolve_model
from .evaluation import SpecLike
from .watches import choose_destination, finish_watch

logger = logging.getLogger("mlflow_metricspec")

_MONITOR_EXAMPLE = """
monitor:
  time: scored_at   # the column that says when each row was scored
  period: week      # or day, month, quarter, year"""


@share_and_remove_spools()
def monitor(
    spec: SpecLike,
    data: Any,
    reference: Any,
    labels: Any = None,
    model: Any = None,
    log: bool = False,
    *,
    columns: Mapping[str, Any] | None = None,
    threshold: float | None = None,
    history: Any = None,
    reference_labels: Any = None,
    reference_history: Any = None,
    experiment: str | None = None,
    run_name: str | None = None,
    run_id: str | None = None,
) -> Watch:
    """Watch a released model from period to period, and raise an alarm once it is shown to have got worse.

    The spec's key `monitor` names the time column, the period and the alarms. Its gates, baseline and charts play no
    part. The help of `compute` lists the forms that `spec`, the tables and `model` can take.

    Args:
        spec: The path of a YAML spec, a dict, or a `Spec` from `load_spec`.
        data: The rows that the model has scored, each with its time. They may lack a target.
        reference: A labelled table of the same columns on which the model was good enough, such as its test set. It
            needs no time.
        labels: A separate table with the targets that have arrived, joined to `data` on the spec's `columns.id`. For a
            ranking, it holds the relevance judgements.
        model: A model to run on both tables. Without it, they hold the model's outputs.
        log: Whether to log the watch to MLflow.
        columns: The columns with the model's outputs in both tables, by role, as in `{"score": "xgb"}`.
        threshold: The decision threshold, in place of the spec's. It is needed if the spec's threshold is a rule.
        history: A table with the past values of the series that are forecast.
        reference_labels: The same as `labels`, for the reference. A ranking's reference takes `labels` by default,
            unless it has grades of its own and the data has none.
        reference_history: The same as `history`, for the reference. By default it is `history`.
        experiment: With `log`, the name of the experiment. It is created if it does not exist.
        run_name: With `log`, the name of the run, by default the spec's. A later call with the same name, spec and
            reference extends that run.
        run_id: With `log`, the run to extend.

    Returns:
        The `Watch`, whose `status` is "alarm" if one is active, and otherwise "quiet". An alarm raises no exception.
        With `log`, it also has the run's earlier periods.

    Raises:
        SpecError: The spec is not valid or lacks `monitor`, or an argument does not suit it.
        DataError: A table or the model's output cannot be used.
        PluginError: A plugin's metric is broken.
        TrackingError: MLflow could not be read or written.
    """
    destination = choose_destination(log, experiment, run_name, run_id)
    tables = open_monitored_tables(
        load_spec(spec),
        data,
        reference,
        labels,
        model,
        Overrides(columns=columns, threshold=threshold, history=history),
        reference_labels,
        reference_history,
    )
    watch = finish_watch(measure_periods(tables), destination)
    for notice in watch.notices:
        logger.warning("%s", notice.message)
    return watch


def open_monitored_tables(
    spec: Spec,
    data: Any,
    reference: Any,
    labels: Any = None,
    model: Any = None,
    overrides: Overrides | None = None,
    reference_labels: Any = None,
    reference_history: Any = None,
) -> MonitoredTables:
    """Open both tables, run any model on them, and measure the reference.

    The arguments are as the user passed them to `monitor`, and `overrides` holds `columns`, `threshold` and `history`.
    """
    if spec.monitor is None:
        raise SpecError(f"The spec {spec.name!r} does not say how to monitor. Add these lines:\n{_MONITOR_EXAMPLE}")
    if reference is None:
        raise DataError("Monitoring needs a `reference`: a labelled table, such as the model's test set.")
    overrides = overrides or Overrides()
    overrides.check(spec)
    Overrides(history=reference_history).check(spec)
    column_by_role = overrides.resolve_output_columns(spec)
    output_columns = [name for role_columns in column_by_role.values() for name in list_role_columns(role_columns)]
    task = build_task(spec)

    # The columns that only `monitor` names are expected as outputs are: in the table itself, and never in its labels.
    watched = [spec.monitor.time, *spec.monitor.drift, *spec.monitor.adjust_for]
    own_columns = [*output_columns, *(name for name in watched if name not in spec.column_names())]
    allowing_late_labels = spec.model_copy(update={"missing": "drop"})
    data_table, data_task = open_tables(
        allowing_late_labels, task.with_columns(fold=None, repeat=None), data, labels, overrides.history, own_columns
    )
    with blame_reference():
        history = overrides.history if reference_history is None else reference_history
        reference_table, reference_task = open_tables(spec, task, reference, reference_labels, history, own_columns)
        if _needs_judgements_of_data(reference_table, reference_task, data_table, data_task):
            reference_task = reference_task.model_copy(update={"auxiliary": data_task.auxiliary})
        _require_targets(reference_table, reference_task)
    data_table = add_empty_columns(data_table, _list_absent_labels(spec, data_table, data_task, model is not None))

    no_features = [*output_columns, spec.monitor.time]
    reference_context = EvaluationContext(
        spec, reference_table, reference_task, None, no_features, overrides.float_threshold
    )
    data_context = replace(reference_context, table=data_table, task=data_task, labelled_context=reference_context)
    loaded_model = None if model is None else resolve_model(model, data_table)
    threshold, notices = reference_context.choose_threshold(loaded_model)
    if threshold is None and task.threshold_rule:
        raise SpecError(
            f"The spec {spec.name!r} picks its threshold by a rule, and monitoring needs the number that the model was "
            "released with. Pass it as threshold= (--threshold)."
        )
    with blame_reference():
        on_reference = reference_context.predict(column_by_role, loaded_model, threshold)
    on_data = data_context.predict(column_by_role, loaded_model, threshold)
    notices += [*on_reference.notices, *(notice for notice in on_data.notices if notice not in on_reference.notices)]
    return prepare_tables(spec, (on_reference.table, on_reference.task), (on_data.table, on_data.task), notices)


def _needs_judgements_of_data(reference_table: Any, reference_task: Task, data_table: Any, data_task: Task) -> bool:
    """Return whether the reference of a ranking is to be judged by the data's `labels`."""
    if _has_judgements(reference_task) or not _has_judgements(data_task):
        return False
    return bool(
        _list_absent_targets(reference_table, reference_task) or not _list_absent_targets(data_table, data_task)
    )


def _require_targets(table: Any, task: Task) -> None:
    """Raise DataError unless the reference has the columns of its targets, or has judgements in their place."""
    try:
        for name in [] if _has_judgements(task) else task.columns.list_targets():
            require_column(name, get_column_names(table), "the target (`columns.target`)")
    except DataError as error:
        advice = "If another table has them, pass it as reference_labels= (--reference-labels)."
        raise DataError(f"There are no labels. {error} {advice}") from None


def _has_judgements(task: Task) -> bool:
    """Return whether the task holds its labels in a table of their own, as a ranking may."""
    return task.auxiliary_argument == "labels" and task.auxiliary is not None


def _list_absent_labels(spec: Spec, table: Any, task: Task, runs_model: bool) -> list[str]:
    """Return the columns of targets, or of ratings, that the data lacks because no label has arrived yet."""
    if _has_judgements(task):
        return []
    if task.columns.list_targets() or runs_model:
        return _list_absent_targets(table, task)
    ratings = dict.fromkeys(name for entry in spec.metrics.values() for name in list_extra_outputs(entry.metric))
    return [name for name in ratings if not find_column(name, get_column_names(table))]


def _list_absent_targets(table: Any, task: Task) -> list[str]:
    return [name for name in task.columns.list_targets() if not find_column(name, get_column_names(table))]
