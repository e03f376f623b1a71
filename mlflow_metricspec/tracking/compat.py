"""Everything that we use of MLflow beyond its public interface.

Where a release lacks what is expected, this refuses or does without. MLflow imports this module for everyone's
evaluations, so importing it must not fail, and it imports little.
"""

import inspect
import re
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import FrameType
from typing import Any

import mlflow

from ..core.errors import TrackingError

NAME = "metricspec"

_RETRIES_EXHAUSTED = re.compile(r"too many (\d{3}) error responses")  # urllib3's words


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


def send_request(client: Any, method: str, endpoint: str, **options: Any) -> None:
    """Send a request to the client's HTTP server, with its credentials. `options` go to MLflow's `http_request`."""
    credentials = _find("get_host_creds", backend(client))()
    _find("mlflow.utils.rest_utils:http_request")(credentials, endpoint, method, **options)


def find_http_status(error: BaseException) -> int | None:
    """Return the HTTP status of the answer that caused this error, or None if there was no answer or it is unknown."""
    response = getattr(error, "response", None)  # an artifact store raises the HTTPError of `requests`
    if response is None and isinstance(error, mlflow.MlflowException):
        # MLflow's exception keeps only the body of an answer, but the function that raised it holds the whole.
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        response = frames[-1].f_locals.get("response") if frames else None
    status = getattr(response, "status_code", None)
    if isinstance(status, int):
        return status
    if match := _RETRIES_EXHAUSTED.search(str(error)):
        return int(match[1])
    return None


def download_artifact(client: Any, run: Any, path: str, file: Path) -> None:
    """`client.download_artifacts` would fetch the run again, with all its metrics, and list it, which GitLab cannot."""
    service = copy(_find("_tracking_client", client))
    service.get_run = lambda _: run
    _find("_download_file", _find("_get_artifact_repo", service)(run.info.run_id))(path, str(file))


_filter_lock = threading.Lock()
_metrics_to_skip: dict[FrameType, Mapping[str, float]] = {}
"""The metrics that each call of `mlflow.models.evaluate` is about to log again, by the frame of that call."""


def skip_second_logging(metrics: Mapping[str, float]) -> None:
    """Keep the running `mlflow.models.evaluate` from logging these metrics, which the evaluator has logged already.

    When its call has a model id, MLflow logs the metrics that an evaluator returns, and links them to that model. But
    the model may be merely the active one, or one that the user may not update. So `MlflowClient.log_batch` gets a
    filter, which drops them and then removes itself. If the evaluation fails before that, the next `log_batch` of any
    thread removes it. Calls that overlap in several threads share one filter, which stays until the last is done.
    """
    frame = _find_evaluate_frame()
    if frame is None or not metrics:
        return
    with _filter_lock:
        if not _metrics_to_skip:
            _install_log_batch_filter()
        _metrics_to_skip[frame] = dict(metrics)


def _install_log_batch_filter() -> None:
    original = mlflow.MlflowClient.log_batch

    def log_batch(client: Any, run_id: str, metrics: Any = (), *args: Any, **kwargs: Any) -> Any:
        with _filter_lock:
            metrics = _drop_logged_metrics(metrics)
            _forget_ended_calls()
            # If someone else has wrapped the filter meanwhile, their wrapper must stay.
            if not _metrics_to_skip and mlflow.MlflowClient.log_batch is log_batch:
                mlflow.MlflowClient.log_batch = original
        return original(client, run_id, metrics, *args, **kwargs)

    mlflow.MlflowClient.log_batch = log_batch


def _drop_logged_metrics(metrics: Any) -> Any:
    """Return the batch without the metrics that this thread's evaluation is to skip. They are skipped only once."""
    frame = _find_evaluate_frame()
    if frame not in _metrics_to_skip:
        return metrics
    logged = _metrics_to_skip[frame]
    remaining = [metric for metric in metrics if logged.get(metric.key) != metric.value]
    if len(remaining) < len(metrics):  # if not, the batch is another evaluator's, and ours is still to come
        del _metrics_to_skip[frame]
    return remaining


def _forget_ended_calls() -> None:
    innermost_frames = sys._current_frames().values()
    running = {frame for innermost in innermost_frames for frame, _ in traceback.walk_stack(innermost)}
    for frame in _metrics_to_skip.keys() - running:
        del _metrics_to_skip[frame]


def _find_evaluate_frame() -> FrameType | None:
    """Return the frame of the `mlflow.models.evaluate` that is running in this thread, or None."""
    module_name = mlflow.models.evaluation.ModelEvaluator.__module__
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_globals.get("__name__") == module_name and frame.f_code.co_name == "evaluate":
            return frame
    return None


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
    frame = _find_evaluate_frame()
    found = frame.f_locals if frame else {}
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
