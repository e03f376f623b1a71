"""The work behind the MLflow evaluator: from MLflow's arguments to `api.assess`, and back."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mlflow.models.evaluation import EvaluationResult

from .. import api, gates, tracking
from ..errors import GateError, SpecError
from ..result import Result
from ..sources.model import NamedOutput
from ..spec import Spec, load_spec
from . import neighbours
from .config import read_config
from .data import as_inconclusive, columns_of, sample_warning, table_of
from .returned import artifacts_in

logger = logging.getLogger("mlflow_metricspec")


def evaluate(
    call: Mapping[str, Any],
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
    """`call` holds the variables of the `mlflow.models.evaluate` that is running."""
    others = neighbours.in_call(call)
    config = read_config(call.get("evaluator_config") or evaluator_config, shared=bool(others))
    spec = load_spec(config.spec)
    tracking.check_prefix(config.prefix)
    _check_model_type(model_type, spec)
    neighbours.check_extras(arguments, others)

    table = table_of(dataset, call, spec)
    columns, warnings = columns_of(dataset, table, spec)
    sample = sample_warning(dataset, call)
    features = call.get("feature_names") and list(call["feature_names"])
    result = api.assess(
        spec,
        table,
        model=NamedOutput(model, predictions) if predictions else model,
        baseline=config.baseline,
        columns=columns,
        features=features,
        warnings=[sample, *warnings] if sample else warnings,
    )
    if sample:
        result = as_inconclusive(result)

    prefix, notice = neighbours.free_prefix(result, config.prefix, run_id, others, model, arguments)
    if notice:
        logger.warning("%s", notice)
        result = result.model_copy(update={"warnings": [*result.warnings, notice]})
    # A later look-up of this model's evaluation must find only what the model gives when called as logged.
    as_logged = not (predictions or features or call.get("model_config"))
    with tempfile.TemporaryDirectory(prefix="metricspec-") as folder:
        result = tracking.log_result(
            result,
            run_id,
            prefix=prefix,
            model=model if as_logged else None,
            model_id=getattr(model, "model_id", None) or model_id,
            dataset=dataset,
            files=Path(folder),
        )
        artifacts = artifacts_in(Path(folder), run_id, prefix)
    if config.enforce:
        _enforce(result, [other.name for other in others if other.runs_later])
    return EvaluationResult(metrics=tracking.headline_metrics(result, prefix), artifacts=artifacts)


def _check_model_type(model_type: str | None, spec: Spec) -> None:
    fitting = "regressor" if spec.task == "regression" else "classifier"
    if model_type in ("regressor", "classifier") and model_type != fitting:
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
