"""Everything that we use of MLflow beyond its public interface.

Where a release lacks what is expected, this warns or refuses. MLflow imports this for everyone's evaluations,
so importing it must not fail, and imports little.
"""

import inspect
import logging
import os
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

import mlflow

from ..core.errors import TrackingError

NAME = "metricspec"

_log = logging.getLogger(__name__)
_settings: ContextVar[Mapping[str, object]] = ContextVar("metricspec_settings", default={})  # noqa: B039


def _find(path: str, owner: object = None) -> Any:
    """`path` is `module:attribute`, or an attribute of `owner`."""
    module, _, attribute = path.rpartition(":")
    try:
        return attrgetter(attribute)(import_module(module) if module else owner)
    except (ImportError, AttributeError):
        raise TrackingError(
            f"MLflow {mlflow.__version__} has no {path}, which this release needs. "
            "Upgrade mlflow-metricspec, or install an earlier MLflow."
        ) from None


def backend(client: Any) -> Any:
    """The client's store. The client itself attaches every metric to the active model, and prints the
    tracking URI, credentials included, to standard output when a run ends."""
    return _find("_tracking_client.store", client)


def active_experiment_id() -> Any:
    """The one from `mlflow.set_experiment`, or None."""
    return _find("mlflow.tracking.fluent:_active_experiment_id")


def default_experiment_id() -> str:
    return str(_find("mlflow.tracking.fluent:_get_experiment_id")())


def with_context_tags(tags: Mapping[str, str]) -> Any:
    """With those that `mlflow.start_run` adds, such as the user and the source."""
    return _find("mlflow.tracking.context.registry:resolve_tags")(tags)


def model_name_and_version(client: Any, uri: str) -> Any:
    """Of a logged model, only its id."""
    return _find("mlflow.store.artifact.utils.models:get_model_name_and_version")(client, uri)


def local_path(uri: str) -> Path | None:
    is_local = _find("mlflow.utils.uri:is_local_uri")(uri)
    return Path(_find("mlflow.utils.file_utils:local_file_uri_to_path")(uri)).resolve() if is_local else None


def served_caller(model: Any) -> Callable[[Any], Any] | None:
    """For a pyfunc that runs in another environment. Its own `predict` keeps only the first output column."""
    if type(model) is mlflow.pyfunc.PyFuncModel or not isinstance(model, _find("mlflow.pyfunc:_ServedPyFuncModel")):
        return None
    invoke = _find("_model_impl.invoke", model)
    return lambda frame: invoke(frame).get_predictions()


@contextmanager
def settings(**values: object) -> Iterator[None]:
    """Defaults for MLflow's environment variables, which other threads and child processes do not see."""
    for name in values:
        _consult_settings(name)
    token = _settings.set({**_settings.get(), **values})
    try:
        yield
    finally:
        _settings.reset(token)


@cache
def _consult_settings(name: str) -> None:
    try:
        variable = _find(f"mlflow.environment_variables:{name}")
        usual = _find("get", variable)
    except TrackingError as error:
        _log.warning("%s Until then, MLflow's own setting applies.", error)
        return
    variable.get = lambda: usual() if name in os.environ or name not in _settings.get() else _settings.get()[name]


def thread_pool(workers: int) -> ThreadPoolExecutor:
    """Its threads have the caller's `settings`."""
    return ThreadPoolExecutor(workers, initializer=_settings.set, initargs=(_settings.get(),))


def download_artifact(client: Any, run_id: str, path: str, folder: str) -> Path:
    """As `client.download_artifacts`, whose own threads would not have our `settings`."""
    repository = copy(_find("_tracking_client._get_artifact_repo", client)(run_id))
    with thread_pool(2) as repository.thread_pool:
        return Path(repository.download_artifacts(path, folder))


@dataclass(frozen=True)
class Call:
    """What `mlflow.models.evaluate` was given and does not pass on to an evaluator."""

    visible: bool = False
    evaluators: Mapping[str, Any] = field(default_factory=dict)
    """Name to config, in the order in which they run."""
    config: Any = None
    table: Any = None
    """The caller's own pandas or Spark table, before MLflow cut it or took columns away."""
    feature_names: Any = None
    model_config: Any = None


def running_call() -> Call:
    """Read from the frame of the `mlflow.models.evaluate` that is calling. It never raises."""
    home = (mlflow.models.evaluation.ModelEvaluator.__module__, "evaluate")
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    found = next((one.f_locals for one in frames if (one.f_globals.get("__name__"), one.f_code.co_name) == home), {})
    try:
        # While MLflow asks each evaluator whether it takes part, these are still names or None.
        chosen = [one for one in found["evaluators"] or () if not isinstance(one, str)]
        evaluators, data = {one.name: one.config for one in chosen}, found["data"]
        table = data.df if "Spark" in type(data).__name__ else getattr(data, "df", data)
        return Call(True, evaluators, found["evaluator_config"], table, found["feature_names"], found["model_config"])
    except (KeyError, AttributeError, TypeError):
        return Call()


class FileArtifact:
    """Gives MLflow's `EvaluationArtifact` the methods by which it saves and loads, from `write` and `read`."""

    write: Callable[[Path], object]
    read: Callable[[Path], Any]

    def _save(self, output_artifact_path: str) -> None:
        self.write(Path(output_artifact_path))

    def _load_content_from_file(self, local_artifact_path: str) -> Any:
        return self.read(Path(local_artifact_path))


def load_artifact(artifact: Any, file: Path) -> None:
    _find("_load", artifact)(str(file))
