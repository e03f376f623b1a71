"""Loads logged and registered models, and finds the evaluations that they already have."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import mlflow
from mlflow import MlflowClient, MlflowException
from mlflow.models import Model
from mlflow.types import DataType

from ..core.errors import DataError, TrackingError, quote_values
from ..models.estimators import PackagedModel
from ..models.inputs import InputType
from . import compat, tags
from .connection import NoStoreError, connect, is_missing, translate_errors
from .credentials import make_redactor
from .links import is_gitlab
from .model_versions import THRESHOLD_TAGS, LoadedModel, ModelVersion
from .reading import find_run, iter_experiments, search_runs
from .timeouts import is_http_server, require_live_server

_STORE_SCHEMES = ("models:/", "runs:/")
_EXPERIMENTS_PER_SEARCH = 100
_SAFE_IN_FILTER = re.compile(r"[\w-]+")  # MLflow's search filters have no escapes
# A pyfunc of these flavours only passes on to `predict`, and hides the probabilities and the class names.
_UNWRAPPED_FLAVOURS = ("mlflow.sklearn", "mlflow.xgboost", "mlflow.lightgbm", "mlflow.catboost", "mlflow.statsmodels")


# Loading a model


def load_pyfunc(model: str | os.PathLike[str]) -> LoadedModel:
    """Load the pyfunc at a URI or a path. A dead server shows soon, though a large model may take its time.

    Raises:
        DataError: There is no such model, or it does not load.
        TrackingError: The store failed.
    """
    uri = os.fspath(model)
    if not uri.startswith(_STORE_SCHEMES):
        return LoadedModel(_read_pyfunc(uri))
    with connect(f"load the model {uri}") as client:
        version = _find_version(client, uri)
        if version is None:
            raise DataError(f"Cannot load the model {uri}: the store has no such run, model, version or alias.")
    # The download is outside `connect`, so that it has MLflow's own, longer timeouts.
    with translate_errors(f"load the model {uri}"):
        try:
            return LoadedModel(_read_pyfunc(version.uri), version)
        except DataError:
            # MLflow reports a failed download as a wrong path, so see whether the server has died meanwhile.
            if is_http_server():
                require_live_server(client)
            raise


def unpack_pyfunc(model: Any) -> PackagedModel:
    """Return the estimator or function to call in a pyfunc's place, with what its signature says of its inputs."""
    schema = model.metadata.get_input_schema()
    loader_module = model.metadata.flavors.get("python_function", {}).get("loader_module")
    predictor = compat.make_served_predictor(model)
    if predictor is None:
        predictor = model.get_raw_model() if loader_module in _UNWRAPPED_FLAVOURS else model.predict
    if not (schema and schema.has_input_names()):
        return PackagedModel(predictor)
    input_types = {
        str(column.name): InputType.from_dtype(column.type.to_numpy(), not column.required)
        for column in schema.inputs
        if isinstance(column.type, DataType) and column.type != DataType.binary
    }
    return PackagedModel(predictor, schema.input_names(), schema.optional_input_names(), input_types)


def _read_pyfunc(uri: str) -> Any:
    try:
        return mlflow.pyfunc.load_model(uri)
    except Exception as error:  # loading runs the model's own code, which may raise anything
        redact = make_redactor(uri)
        # For a runs:/ URI, MLflow reports a failed request as a wrong path, and gives the request as the cause.
        for fault in (error, error.__cause__):
            if "API request to" in str(fault):
                raise TrackingError(redact(f"Cannot load the model {uri}: {fault}")) from None
        raise DataError(redact(f"Cannot load the model {uri}: {error}")) from None


# Looking a model up


@dataclass(frozen=True)
class StoredModel:
    """A model that exists in the store, and that has not been loaded."""

    version: ModelVersion
    uuid: str | None
    """The `model_uuid` from its MLmodel file, which is the same under each of the model's URIs."""


def find_model(uri: str) -> StoredModel | None:
    """Return the model at a `models:/` or `runs:/` URI, or None if there is no such model or no store."""
    with suppress(NoStoreError), connect(f"find the model {uri}") as client:
        version = _find_version(client, uri)
        if version:
            return StoredModel(version, Model.load(version.uri).model_uuid)
    return None


def find_evaluations(client: MlflowClient, model: StoredModel) -> list[tags.LoggedEvaluation]:
    """Return the model's complete evaluations in all experiments, newest first."""
    if not _SAFE_IN_FILTER.fullmatch(model.uuid or ""):
        return []
    experiment_ids = [experiment.experiment_id for experiment in iter_experiments(client)]
    has_model = f"tags.`{tags.RUN_MODELS}` LIKE '%{model.uuid}%'"
    per_search = 1 if is_gitlab() else _EXPERIMENTS_PER_SEARCH  # GitLab silently searches only the first
    runs = []
    for start in range(0, len(experiment_ids), per_search):
        runs += list(search_runs(client, experiment_ids[start : start + per_search], has_model))
    runs.sort(key=lambda run: -(run.info.start_time or 0))  # MLflow sorts within one search only
    return [
        evaluation
        for run in runs
        for evaluation in tags.list_evaluations(run)
        if evaluation.is_complete and evaluation.get_tag(tags.MODEL) == model.uuid
    ]


def find_tagged_version(model: Any) -> tuple[ModelVersion | None, str | None]:
    """Find the registered version of a loaded pyfunc, for the sake of its threshold tag.

    `mlflow.models.evaluate` loads the model and does not tell us its URI. So this searches the versions that came from
    the model's run.

    Returns:
        The version, or None if none has a threshold tag or the search fails; and a message for a notice, or None. There
        is a message, and no version, if the model has several versions whose tags differ.
    """
    metadata = getattr(model, "metadata", None)
    run_id = getattr(metadata, "run_id", None) or ""
    if not _SAFE_IN_FILTER.fullmatch(run_id):
        return None, None
    with suppress(TrackingError), connect("find the model's version") as client:  # not every registry can search
        versions_of_run = [
            ModelVersion(f"models:/{version.name}/{version.version}", version.tags)
            for version in client.search_model_versions(f"run_id = '{run_id}'")
        ]
        if not any(tag in version.tags for version in versions_of_run for tag in THRESHOLD_TAGS):
            return None, None
        uuid = model.metadata.model_uuid
        versions = [version for version in versions_of_run if Model.load(version.uri).model_uuid == uuid]
        if len({version.threshold for version in versions}) <= 1:
            return next(iter(versions), None), None
        uris = quote_values(version.uri for version in versions)
        return None, (
            f"The model is registered as {uris}, with different threshold tags, "
            "and MLflow does not tell which was named. So no tag is used. To use one, pass that version's URI to "
            "mlflow_metricspec.evaluate."
        )
    return None, None


def _find_version(client: MlflowClient, uri: str) -> ModelVersion | None:
    """Return the version that a `models:/` or `runs:/` URI names, or None if the store has no such model."""
    if uri.startswith("runs:/"):
        run_id = uri.split("/")[1]
        return ModelVersion(uri, {}) if find_run(client, run_id) else None
    try:
        name, *version_number = compat.resolve_model_uri(client, uri)
        if not version_number:  # the name is the id of a logged model
            client.get_logged_model(name)
            return ModelVersion(uri, {})
        version = client.get_model_version(name, *version_number)
    except MlflowException as error:
        # An absent alias and an empty stage have no error code of their own.
        if is_missing(error) or re.search(r"alias .* not found|No versions of model", str(error)):
            return None
        if "Not a proper models:/ URI" in str(error) or error.error_code == "INVALID_PARAMETER_VALUE":
            raise DataError(f"{uri} does not name a model: {error}") from error
        raise
    return ModelVersion(f"models:/{name}/{version.version}", version.tags)
