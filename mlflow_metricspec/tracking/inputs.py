"""A run's links to the dataset and the model. They are extras: one that the store refuses costs only a warning."""

import json
import logging
from typing import Any

from mlflow import MlflowException, entities

from .connection import cause_of, is_missing, is_refusal
from .destination import Destination

logger = logging.getLogger("mlflow_metricspec")

HAS_LOGGED_MODELS = hasattr(entities, "LoggedModelInput")
_SCHEMA_LENGTH = 60_000  # older stores hold 65,535 characters


def link_dataset(client: Any, run: Any, to: Destination, rows: int) -> dict[str, str | None]:
    """Gives the arguments that tie a metric to the dataset."""
    if to.dataset_source is not None:
        dataset = [entities.DatasetInput(_dataset(to, rows), [entities.InputTag("mlflow.data.context", "eval")])]
        # Of several runs that log a new dataset at once, one creates it and the others are refused, once.
        if _refusal(client, run, datasets=dataset) and (cause := _refusal(client, run, datasets=dataset)):
            warn_of_link("dataset", cause)
            return {}
    return {"dataset_name": to.dataset_name, "dataset_digest": to.dataset_digest} if HAS_LOGGED_MODELS else {}


def link_model(client: Any, run: Any, model_id: str | None) -> dict[str, str | None]:
    """Gives the arguments that tie a metric to the model."""
    if not (HAS_LOGGED_MODELS and model_id):
        return {}
    try:
        client.get_logged_model(model_id)
    except MlflowException as error:
        # A model loaded from a folder may carry the id that it had in another store.
        if is_missing(error) or error.error_code == "ENDPOINT_NOT_FOUND":
            return {}
        if not is_refusal(error):
            raise
    is_linked = any(known.model_id == model_id for known in getattr(run.inputs, "model_inputs", None) or ())
    if not is_linked and (cause := _refusal(client, run, models=[entities.LoggedModelInput(model_id)])):
        warn_of_link("model", cause)
        return {}
    return {"model_id": model_id}


def warn_of_link(target: str, cause: str) -> None:
    logger.warning("The evaluation is logged without its link to the %s, which the store refused: %s", target, cause)


def _refusal(client: Any, run: Any, **inputs: list[Any]) -> str | None:
    try:
        client.log_inputs(run.info.run_id, **inputs)
    except MlflowException as error:
        if not is_refusal(error):
            raise
        return cause_of(error)
    return None


def _dataset(to: Destination, rows: int) -> Any:
    kind = "local" if to.dataset_source else "code"
    source: object = {"uri": to.dataset_source} if to.dataset_source else {"tags": {}}
    columns = [{"type": type_name, "name": name} for name, type_name in to.dataset_types.items()]
    while len(schema := json.dumps({"mlflow_colspec": columns})) > _SCHEMA_LENGTH:
        columns = columns[: len(columns) * 9 // 10]
    profile = {"num_rows": rows, "num_elements": rows * len(to.dataset_types)}
    return entities.Dataset(to.dataset_name, to.dataset_digest, kind, json.dumps(source), schema, json.dumps(profile))
