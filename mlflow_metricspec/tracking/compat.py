"""Everything that we use of MLflow beyond its public interface.

Where a release lacks what is expected, this warns or refuses. MLflow imports this for everyone's evaluations,
so importing it must not fail, and imports little.
"""

import inspect
import logging
import os
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial, wraps
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

import mlflow

from ..core.errors import TrackingError

NAME = "metricspec"

_log = logging.getLogger(__name__)
_settings: ContextVar[Mapping[str, object]] = ContextVar("metricspec_settings", default={})  # noqa: B039
_handler: ContextVar[Callable[["HttpRequest"], Any] | None] = ContextVar("metricspec_handler", default=None)
_logged: ContextVar[Mapping[str, float] | None] = ContextVar("metricspec_logged", default=None)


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


def random_run_name() -> str:
    """Such as a store gives to a run without one."""
    return str(_find("mlflow.utils.name_utils:_generate_random_name")())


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


class InheritingPool(ThreadPoolExecutor):
    """Its work has the `settings` of the thread that submits it."""

    def submit(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(copy_context().run, partial(work, *args, **kwargs))


@dataclass(frozen=True)
class HttpRequest:
    send: Callable[[], Any]
    """Sends it, with MLflow's retries for all but a rate limit. Gives any response, its body as yet unread."""
    timeout: float
    retries: int
    pauses: float
    """The seconds between the retries, in all."""
    upload_bytes: int
    streamed: bool


@contextmanager
def requests_handled_by(handler: Callable[[HttpRequest], Any]) -> Iterator[None]:
    """MLflow's requests, in this thread and in the downloads that it starts, get their responses from `handler`."""
    _wrap("mlflow.utils.rest_utils:_get_http_response_with_retries", _request)
    _wrap("mlflow.store.artifact.artifact_repo:ArtifactRepository._create_thread_pool", _download_pool)
    token = _handler.set(handler)
    try:
        yield
    finally:
        _handler.reset(token)


@cache
def _wrap(path: str, wrapper: Callable[..., Any]) -> None:
    """For good, so `wrapper` must pass on every call that is not ours. It gets the usual function first."""
    owner, name = re.split(r"[:.](?=\w+$)", path)
    try:
        usual = _find(path)
    except TrackingError as error:
        _log.warning("%s Until then, MLflow's own behaviour applies.", error)
        return
    wrapped = wraps(usual)(lambda *args, **kwargs: wrapper(usual, *args, **kwargs))
    setattr(_find(owner) if ":" in owner else import_module(owner), name, wrapped)


def _request(usual: Any, *args: Any, **options: Any) -> Any:
    if (handler := _handler.get()) is None or not options.get("timeout"):
        return usual(*args, **options)
    method, url, retries, backoff, jitter, codes, *_ = args
    upload = options.get("data") if hasattr(options.get("data"), "fileno") else None

    def send() -> Any:
        if upload:
            upload.seek(0)
        ours = {**options, "stream": True, "respect_retry_after_header": False}
        return usual(method, url, retries, backoff, jitter, frozenset(codes) - {429}, False, **ours)

    pauses = sum(min(backoff * 2**retry + jitter, 120) for retry in range(1, retries))
    size = os.fstat(upload.fileno()).st_size if upload else 0
    return handler(HttpRequest(send, options["timeout"], retries, pauses, size, bool(options.get("stream"))))


def _download_pool(usual: Any, repository: Any) -> Any:
    return InheritingPool(repository.max_workers) if _handler.get() else usual(repository)


def download_artifact(client: Any, run: Any, path: str, file: Path) -> None:
    """`client.download_artifacts` would fetch the run again, with all its metrics, and list it, which GitLab cannot."""
    service = copy(_find("_tracking_client", client))
    service.get_run = lambda _: run
    _find("_download_file", _find("_get_artifact_repo", service)(run.info.run_id))(path, str(file))


def spare_second_logging(metrics: Mapping[str, float]) -> None:
    """`mlflow.models.evaluate` is about to log these again, for a model that may be merely the active one."""
    _wrap("mlflow:MlflowClient.log_batch", _log_batch)
    _logged.set(dict(metrics))


def _log_batch(usual: Any, client: Any, run_id: str, metrics: Any = (), *args: Any, **options: Any) -> Any:
    if (logged := _logged.get()) and running_call().visible:
        new = [one for one in metrics if logged.get(one.key) != one.value]
        if len(new) < len(metrics):
            _logged.set(None)
        metrics = new
    return usual(client, run_id, metrics, *args, **options)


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
    model_id: str | None = None
    """As the caller gave it. MLflow fills in the active model's."""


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
        given = found["feature_names"], found["model_config"], found.get("specified_model_id")
        return Call(True, evaluators, found["evaluator_config"], table, *given)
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
