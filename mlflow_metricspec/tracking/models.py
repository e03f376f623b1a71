"""Logged and registered models, and the evaluations that they already have."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import mlflow
from mlflow.models import Model
from mlflow.types import DataType

from ..core.errors import ComparisonError, DataError, TrackingError, quoted
from ..models.estimators import Packaged
from ..models.input_types import InputType
from . import compat, tags
from .connection import connect, guarded, is_missing
from .reading import experiments, find_run, search_runs
from .secrets import redactor
from .stores import NoStoreError

_IN_A_STORE = ("models:/", "runs:/")
_EXPERIMENTS_PER_SEARCH = 100
# A pyfunc of these flavours only passes on to `predict`, and hides the probabilities and the class names.
_PLAIN_FLAVOURS = ("mlflow.sklearn", "mlflow.xgboost", "mlflow.lightgbm", "mlflow.catboost", "mlflow.statsmodels")


@dataclass(frozen=True)
class StoredModel:
    uri: str
    """Pinned to a version, so that an alias which moves meanwhile cannot mix two models."""
    uuid: str | None
    """From the MLmodel file, and so the same under each of the model's names."""
    threshold: float | None
    """The operating threshold that a tag of the model version states."""


def load(model: str | os.PathLike[str]) -> Any:
    """The pyfunc behind a URI or a path. A dead server shows soon, though a large model may take its time."""
    uri = os.fspath(model)
    if not uri.startswith(_IN_A_STORE):
        return _pyfunc(uri)
    with connect(f"load the model {uri}") as client:
        if not _look_up(client, uri):
            raise DataError(f"Cannot load the model {uri}: the store has no such run, model, version or alias.")
    with guarded(f"load the model {uri}"):
        return _pyfunc(uri)


def unpacked_pyfunc(model: Any) -> Packaged:
    schema = model.metadata.get_input_schema()
    named = schema and schema.has_input_names()
    is_plain = model.metadata.flavors.get("python_function", {}).get("loader_module") in _PLAIN_FLAVOURS
    inner = compat.served_caller(model) or (model.get_raw_model() if is_plain else model.predict)
    if not named:
        return Packaged(inner)
    simple = (one for one in schema.inputs if isinstance(one.type, DataType) and one.type != DataType.binary)
    types = {str(one.name): InputType.of_dtype(one.type.to_numpy(), not one.required) for one in simple}
    return Packaged(inner, schema.input_names(), schema.optional_input_names(), types)


def find_model(uri: str) -> StoredModel | None:

    with suppress(NoStoreError), connect(f"find the model {uri}") as client:
        if found := _look_up(client, uri):
            pinned, stated = found
            threshold = _stated_threshold(stated.get(tags.THRESHOLD), pinned)
            return StoredModel(pinned, Model.load(pinned).model_uuid, threshold)
    return None


def evaluations_of(client: Any, model: StoredModel) -> Iterator[tags.Evaluation]:
    """The model's whole evaluations, in any experiment."""
    if not re.fullmatch(r"[\w-]+", model.uuid or ""):
        return
    ids = [experiment.experiment_id for experiment in experiments(client)]
    of_model = f"tags.`{tags.RUN_MODELS}` LIKE '%{model.uuid}%'"
    for start in range(0, len(ids), _EXPERIMENTS_PER_SEARCH):
        for run in search_runs(client, ids[start : start + _EXPERIMENTS_PER_SEARCH], of_model):
            held = tags.evaluations_in(run)
            yield from (one for one in held if one.complete and one.tag(tags.MODEL) == model.uuid)


def _pyfunc(uri: str) -> Any:
    try:
        return mlflow.pyfunc.load_model(uri)
    except Exception as error:  # loading runs the model's own code, which may raise anything
        message = redactor(uri)(f"Cannot load the model {uri}: {error}")
        raise (TrackingError if "API request to" in message else DataError)(message) from None


def _look_up(client: Any, uri: str) -> tuple[str, dict[str, str]] | None:
    """The pinned URI and the version's tags, or None if there is no such model."""

    if uri.startswith("runs:/"):
        return (uri, {}) if find_run(client, uri.split("/")[1]) else None
    try:
        name, *number = compat.model_name_and_version(client, uri)
        if not number:
            client.get_logged_model(name)
            return uri, {}
        version = client.get_model_version(name, *number)
    except mlflow.MlflowException as error:
        # An absent alias and an empty stage have no error code of their own.
        if is_missing(error) or re.search(r"alias .* not found|No versions of model", str(error)):
            return None
        if "Not a proper models:/ URI" in str(error) or error.error_code == "INVALID_PARAMETER_VALUE":
            raise DataError(f"{uri} does not name a model: {error}") from error
        raise
    return f"models:/{name}/{version.version}", version.tags


def _stated_threshold(text: str | None, uri: str) -> float | None:
    if text is None:
        return None
    try:
        threshold = float(text)
    except ValueError:
        threshold = math.nan
    if not math.isfinite(threshold):
        raise ComparisonError(f"The tag {tags.THRESHOLD} of {uri} must be a number, not {quoted(text)}.")
    return threshold
