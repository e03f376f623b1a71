"""Logged and registered models, and the evaluations that they already have."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import mlflow
from mlflow.models import Model
from mlflow.types import DataType

from ..core.errors import DataError, TrackingError, quote_values
from ..models.estimators import PackagedModel
from ..models.inputs import InputType
from . import compat, tags
from .connection import connect, guarded, is_missing
from .links import is_gitlab
from .reading import experiments, find_run, search_runs
from .secrets import redactor
from .stores import NoStoreError
from .timeouts import is_http_server, require_live_server
from .versions import THRESHOLD_TAGS, LoadedModel, ModelVersion

_IN_A_STORE = ("models:/", "runs:/")
_EXPERIMENTS_PER_SEARCH = 100
# A pyfunc of these flavours only passes on to `predict`, and hides the probabilities and the class names.
_PLAIN_FLAVOURS = ("mlflow.sklearn", "mlflow.xgboost", "mlflow.lightgbm", "mlflow.catboost", "mlflow.statsmodels")


@dataclass(frozen=True)
class StoredModel:
    version: ModelVersion
    uuid: str | None
    """From the MLmodel file, and so the same under each of the model's names."""


def load(model: str | os.PathLike[str]) -> LoadedModel:
    """The pyfunc behind a URI or a path. A dead server shows soon, though a large model may take its time."""
    uri = os.fspath(model)
    if not uri.startswith(_IN_A_STORE):
        return LoadedModel(_pyfunc(uri))
    with connect(f"load the model {uri}") as client:
        if not (version := _look_up(client, uri)):
            raise DataError(f"Cannot load the model {uri}: the store has no such run, model, version or alias.")
    with guarded(f"load the model {uri}"):
        try:
            return LoadedModel(_pyfunc(version.uri), version)
        except DataError:
            # MLflow reports a failed download as a wrong path, so see whether the server has died meanwhile.
            if is_http_server():
                require_live_server(client)
            raise


def version_of(model: Any) -> tuple[ModelVersion | None, str | None]:
    """The tagged version of a pyfunc that MLflow has loaded, since it keeps the URI to itself; and any doubt."""
    metadata = getattr(model, "metadata", None)
    if not re.fullmatch(r"[\w-]+", run_id := getattr(metadata, "run_id", None) or ""):
        return None, None
    with suppress(TrackingError), connect("find the model's version") as client:  # not every registry can search
        found = client.search_model_versions(f"run_id = '{run_id}'")
        versions = [ModelVersion(f"models:/{one.name}/{one.version}", one.tags) for one in found]
        if any(tag in one.tags for one in versions for tag in THRESHOLD_TAGS):
            versions = [one for one in versions if Model.load(one.uri).model_uuid == model.metadata.model_uuid]
            if len({one.threshold for one in versions}) <= 1:
                return next(iter(versions), None), None
            return None, (
                f"The model is registered as {quote_values(one.uri for one in versions)}, with different threshold tags, "
                "and MLflow does not tell which was named. So no tag is used. To use one, pass that version's URI to "
                "mlflow_metricspec.evaluate."
            )
    return None, None


def unpacked_pyfunc(model: Any) -> PackagedModel:
    schema = model.metadata.get_input_schema()
    named = schema and schema.has_input_names()
    is_plain = model.metadata.flavors.get("python_function", {}).get("loader_module") in _PLAIN_FLAVOURS
    inner = compat.served_caller(model) or (model.get_raw_model() if is_plain else model.predict)
    if not named:
        return PackagedModel(inner)
    simple = (one for one in schema.inputs if isinstance(one.type, DataType) and one.type != DataType.binary)
    types = {str(one.name): InputType.from_dtype(one.type.to_numpy(), not one.required) for one in simple}
    return PackagedModel(inner, schema.input_names(), schema.optional_input_names(), types)


def find_model(uri: str) -> StoredModel | None:
    with suppress(NoStoreError), connect(f"find the model {uri}") as client:
        if version := _look_up(client, uri):
            return StoredModel(version, Model.load(version.uri).model_uuid)
    return None


def evaluations_of(client: Any, model: StoredModel) -> list[tags.LoggedEvaluation]:
    """The model's whole evaluations in any experiment, newest first."""
    if not re.fullmatch(r"[\w-]+", model.uuid or ""):
        return []
    ids = [experiment.experiment_id for experiment in experiments(client)]
    of_model = f"tags.`{tags.RUN_MODELS}` LIKE '%{model.uuid}%'"
    size = 1 if is_gitlab() else _EXPERIMENTS_PER_SEARCH  # GitLab silently searches only the first
    runs = [
        run for start in range(0, len(ids), size) for run in search_runs(client, ids[start : start + size], of_model)
    ]
    runs.sort(key=lambda run: -(run.info.start_time or 0))  # MLflow sorts within one search only
    return [
        one for run in runs for one in tags.evaluations_in(run) if one.complete and one.tag(tags.MODEL) == model.uuid
    ]


def _pyfunc(uri: str) -> Any:
    try:
        return mlflow.pyfunc.load_model(uri)
    except Exception as error:  # loading runs the model's own code, which may raise anything
        # For a runs:/ URI, MLflow reports a failed request as a wrong path, and gives the request as the cause.
        for fault in (error, error.__cause__):
            if "API request to" in str(fault):
                raise TrackingError(redactor(uri)(f"Cannot load the model {uri}: {fault}")) from None
        raise DataError(redactor(uri)(f"Cannot load the model {uri}: {error}")) from None


def _look_up(client: Any, uri: str) -> ModelVersion | None:
    """None if there is no such model."""
    if uri.startswith("runs:/"):
        return ModelVersion(uri, {}) if find_run(client, uri.split("/")[1]) else None
    try:
        name, *number = compat.model_name_and_version(client, uri)
        if not number:
            client.get_logged_model(name)
            return ModelVersion(uri, {})
        version = client.get_model_version(name, *number)
    except mlflow.MlflowException as error:
        # An absent alias and an empty stage have no error code of their own.
        if is_missing(error) or re.search(r"alias .* not found|No versions of model", str(error)):
            return None
        if "Not a proper models:/ URI" in str(error) or error.error_code == "INVALID_PARAMETER_VALUE":
            raise DataError(f"{uri} does not name a model: {error}") from error
        raise
    return ModelVersion(f"models:/{name}/{version.version}", version.tags)
