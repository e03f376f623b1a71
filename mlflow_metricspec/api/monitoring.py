"""The public function `monitor`, and how it opens its tables and runs its model. The watching is in `monitoring/`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..charts.wording import format_count
from ..core.errors import DataError, SpecError
from ..core.notices import Notice
from ..monitoring.notices import LABELS_WITHOUT_ROWS
from ..monitoring.steps import measure_periods
from ..monitoring.tables import MonitoredTables, blame_reference, prepare_tables
from ..monitoring.wrappers import add_empty_columns
from ..report.watch.notebook import Watch
from ..result.model import Result
from ..sources import open_data
from ..sources.spool import share_and_remove_spools
from ..spec import Spec, load_spec
from ..spec.model import build_task
from ..spec.overrides import Overrides
from ..table.batch import get_column_names
from ..table.columns import find_column, list_role_columns, require_column
from ..tasks.base import Task
from ..tracking.artifact_tables import fetch_table
from .context import EvaluationContext, ModelPredictions, open_tables, resolve_model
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
    if reference is None or isinstance(reference, Result):
        raise DataError("The `reference` must be a table of labelled rows, such as the model's test set.")
    overrides = overrides or Overrides()
    overrides.check(spec)
    Overrides(history=reference_history).check(spec)
    column_by_role = overrides.resolve_output_columns(spec)
    output_columns = [name for role_columns in column_by_role.values() for name in list_role_columns(role_columns)]
    # The columns that only `monitor` names are expected as outputs are: in the table itself, and never in its labels.
    watched = [spec.monitor.time, *spec.monitor.drift, *spec.monitor.adjust_for]
    own_columns = [*output_columns, *(name for name in watched if name not in spec.column_names())]

    opened = _open_data(spec, data, labels, overrides.history, own_columns)
    with blame_reference():
        history = overrides.history if reference_history is None else reference_history
        reference_table, reference_task = _open_reference(
            spec, reference, reference_labels, history, own_columns, opened
        )
    absent_labels = _list_absent_labels(
        spec, opened.table, opened.task.with_columns(**column_by_role), model is not None
    )
    data_table = add_empty_columns(opened.table, absent_labels)

    no_features = [*output_columns, spec.monitor.time]
    reference_context = EvaluationContext(
        spec, reference_table, reference_task, None, no_features, overrides.float_threshold
    )
    data_context = replace(reference_context, table=data_table, task=opened.task, labelled_context=reference_context)
    on_reference, on_data = _predict_both(reference_context, data_context, column_by_role, model)
    notices = [*opened.notices, *on_reference.notices]
    notices += [notice for notice in on_data.notices if notice not in notices]
    tables = prepare_tables(spec, (on_reference.table, on_reference.task), (on_data.table, on_data.task))
    return replace(tables, notices=notices, has_late_weights=opened.has_late_weights)


class _OpenedData(NamedTuple):
    """The monitored data, with the labels that have arrived, and the task that reads it."""

    table: Any
    task: Task
    notices: list[Notice]
    has_late_weights: bool


def _open_data(spec: Spec, data: Any, labels: Any, history: Any, own_columns: Sequence[str]) -> _OpenedData:
    """Open the monitored data, which needs no folds. `own_columns` are never taken from the `labels`."""
    task = build_task(spec).with_columns(fold=None, repeat=None)
    has_late_weights = False
    if labels is not None and task.columns.weight:
        expected_columns = [*spec.expected_columns(), *own_columns]
        data = open_data(fetch_table(data), task.resolve_columns(), expected_columns, has_targets=False)
        has_late_weights = not find_column(task.columns.weight, get_column_names(data))
    notices: list[Notice] = []
    table, task = open_tables(
        spec.model_copy(update={"missing": "drop"}),  # under which the labels need not have every row
        task,
        data,
        labels,
        history,
        own_columns,
        report_unused_labels=lambda count: notices.append(_make_unused_labels_notice(count)),
    )
    return _OpenedData(table, task, notices, has_late_weights)


def _open_reference(
    spec: Spec, reference: Any, labels: Any, history: Any, own_columns: Sequence[str], data: _OpenedData
) -> tuple[Any, Task]:
    """Open the reference with its own `labels` and `history`, and return it with the task that reads it."""
    table, task = open_tables(spec, build_task(spec), reference, labels, history, own_columns)
    # A ranking's `labels` judge the reference too, unless it has grades and the data has no such column.
    has_own_grades = not _list_absent_targets(table, task) and _list_absent_targets(data.table, data.task)
    if _has_judgements(data.task) and not _has_judgements(task) and not has_own_grades:
        task = task.model_copy(update={"auxiliary": data.task.auxiliary})
    _require_targets(table, task)
    return table, task


def _predict_both(
    reference: EvaluationContext, data: EvaluationContext, column_by_role: Mapping[str, Any], model: Any
) -> tuple[ModelPredictions, ModelPredictions]:
    """Return the outputs in the reference and in the data, at one threshold. `model` may be None."""
    loaded_model = None if model is None else resolve_model(model, data.table)
    threshold, tag_notices = reference.choose_threshold(loaded_model)
    if threshold is None and reference.task.threshold_rule:
        raise SpecError(
            f"The spec {reference.spec.name!r} picks its threshold by a rule, and monitoring needs the number that the "
            "model was released with. Pass it as threshold= (--threshold)."
        )
    with blame_reference():
        on_reference = reference.predict(column_by_role, loaded_model, threshold)
    on_reference = replace(on_reference, notices=[*tag_notices, *on_reference.notices])
    return on_reference, data.predict(column_by_role, loaded_model, threshold)


def _make_unused_labels_notice(count: int) -> Notice:
    return LABELS_WITHOUT_ROWS.notice(
        f"The labels have {format_count(count, 'id')} that the data lacks, which are not used. If the model failed on "
        "those rows, its values may be too good."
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
    # A rating with `missing_as` is never late, so an empty column in its place would count as all failures.
    statistics = [statistic for entry in spec.metrics.values() for statistic in entry.metric.statistics()]
    ratings = dict.fromkeys(
        name for statistic in statistics if not statistic.allows_missing for name in statistic.outputs
    )
    if ratings and task.columns.prediction:  # which stands in for the rated column
        ratings = {task.columns.prediction: None}
    return [name for name in ratings if not find_column(name, get_column_names(table))]


def _list_absent_targets(table: Any, task: Task) -> list[str]:
    return [name for name in task.columns.list_targets() if not find_column(name, get_column_names(table))]
