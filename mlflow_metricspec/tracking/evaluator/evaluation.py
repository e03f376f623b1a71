"""The work behind the MLflow evaluator: from MLflow's arguments to an evaluation, and back."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from mlflow.models.evaluation import EvaluationResult

from ...analysis import gates
from ...core.errors import GateError, SpecError
from ...core.metric import list_metrics_at_operating_threshold
from ...result.disk import write_temporary_folder
from ...result.model import Result
from ...spec import Spec, load_spec
from ...spec.model import build_task
from .. import compat, notices
from ..delivery import deliver, model_fields
from ..destination import Destination
from ..entries import headline_metrics
from ..keys import check_prefix
from ..models import version_of
from ..steps import log_step
from ..versions import LoadedModel
from . import other_evaluators
from .artifacts import artifacts_in
from .config import read_config
from .data import sample_warning, table_of, task_for

logger = logging.getLogger("mlflow_metricspec")


def evaluate(
    assess: Callable[..., Result],
    *,
    model_type: str | None,
    dataset: Any,
    run_id: str,
    evaluator_config: Any,
    model: Any = None,
    model_id: str | None = None,
    predictions: str | None = None,
    **arguments: Any,
) -> Any:
    """`assess` is that of `api`, and the rest are MLflow's arguments."""
    call = compat.running_call()
    others = other_evaluators.in_call(call)
    config = read_config(call.config or evaluator_config, shared=bool(others))
    spec = load_spec(config.spec)
    check_prefix(config.prefix)
    _check_model_type(model_type, spec)
    other_evaluators.check_extras(arguments, others)

    if config.columns is not None and (name := dataset.predictions_name) is not None:
        raise SpecError(f"Both predictions={name!r} and 'columns' in evaluator_config name the outputs. Remove one.")
    table = table_of(dataset, call, spec)
    task, doubts = task_for(dataset, table, spec)
    if sample := sample_warning(dataset, call):
        doubts.append(notices.FIRST_SPARK_ROWS.notice(sample))
    features = None if call.feature_names is None else list(call.feature_names)
    version, ambiguity = version_of(model) if task.has_threshold() else (None, None)
    if ambiguity and config.threshold is None and (labelled := list_metrics_at_operating_threshold(spec.metrics)):
        doubts.append(notices.AMBIGUOUS_VERSION.notice(ambiguity, metrics=labelled))
    result = assess(
        spec,
        table,
        model=None if model is None else LoadedModel(model, version),
        chosen=predictions,
        baseline=config.baseline,
        overrides=config.overrides,
        task=task,
        features=features,
        notices=doubts,
    )

    prefix, clash = other_evaluators.free_prefix(result, config.prefix, run_id, others, model, arguments)
    if clash:
        logger.warning("%s", clash)
        result = result.with_notices([notices.OTHER_PREFIX.notice(clash)])
    artifacts = {}
    if config.step is None:
        # A later look-up of this model's evaluation must find only what the model gives when called as logged.
        as_logged = call.visible and not (predictions or features or call.model_config or config.columns)
        to = Destination(run_id=run_id, prefix=prefix, **model_fields(model if as_logged else None))
        to.model_id = model_id if model is None else getattr(model, "model_id", None) or call.model_id
        to.dataset_name, to.dataset_digest = dataset.name, getattr(dataset, "digest", None)  # not in MLflow 2
        files: dict[str, bytes] = {}
        result = deliver(result, to, files=files)[0]
        with write_temporary_folder(files) as folder:
            artifacts = artifacts_in(folder, run_id, prefix)
    else:
        result = log_step(result, run_id, prefix, config.step)
    if config.enforce:
        _enforce(result, [other.name for other in others if other.runs_later])
    metrics = headline_metrics(result, prefix)
    if model_id:
        compat.skip_second_logging(metrics)
    return EvaluationResult(metrics=metrics, artifacts=artifacts)


def _check_model_type(model_type: str | None, spec: Spec) -> None:
    fitting = build_task(spec).mlflow_model_type
    if model_type in ("classifier", "regressor") and model_type != fitting:
        raise SpecError(
            f"model_type={model_type!r} contradicts the spec {spec.name!r}, whose task is {spec.task}. "
            f"Pass model_type={fitting!r}, or another spec."
        )


def _enforce(result: Result, skipped: Sequence[str]) -> None:
    if result.verdict == "pass":
        return
    reason = gates.verdict_sentence(result) if result.verdict else "The spec has no gates to enforce."
    message = f"{reason} The evaluation is logged in run {result.run_id}."
    if skipped:
        message += " The evaluators after 'metricspec' did not run: list it last to have them run."
    raise GateError(message, result)
