"""Writing one evaluation into a run, so that it can be taken up again at any point."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import mlflow
from mlflow import entities
from mlflow.entities import Metric, Param, RunStatus, RunTag

from ..core.errors import TrackingError
from ..core.result import RESULT_FILE, Result
from . import compat, entries, tags
from .compat import backend
from .connection import LAST_TRY, connect, guarded, is_missing, timeouts
from .destination import Destination
from .keys import prefixed
from .stores import local_lock

_BATCH = 1000  # the most metrics that MLflow takes in one call


@contextmanager
def session(to: Destination) -> Iterator[Any]:
    """A client to write with. After a fault, a run of our own ends as FAILED or KILLED if it can."""
    client = None
    try:
        with connect("log the result", create=True) as client:
            yield client
    except (TrackingError, KeyboardInterrupt) as error:
        if client and to.own_run and to.run_id:
            with suppress(TrackingError), guarded("end the run"), timeouts(*LAST_TRY):
                _end(client, to.run_id, "FAILED" if isinstance(error, TrackingError) else "KILLED")
        raise


def experiment_id(client: Any, to: Destination) -> str:
    """Of the named experiment, which is made if need be; else of the one that MLflow would use."""
    if not to.experiment:
        return str(to.experiment_id or compat.default_experiment_id())
    with local_lock():
        if not (experiment := client.get_experiment_by_name(to.experiment)):
            try:
                return str(client.create_experiment(to.experiment))
            except mlflow.MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another process was quicker
                    raise
                experiment = client.get_experiment_by_name(to.experiment)
    return str(experiment.experiment_id)


def create_run(client: Any, result: Result, to: Destination) -> Any:

    opening = compat.with_context_tags(tags.opening_tags(result, to.prefix))
    run = client.create_run(experiment_id(client, to), tags=opening, run_name=to.run_name)
    to.run_id, to.own_run = run.info.run_id, True
    return run


def write(client: Any, run: Any, result: Result, to: Destination, files: Path) -> None:
    """Add what the run lacks of the result, and then the mark that it is whole."""
    status = prefixed(to.prefix, tags.STATUS)
    if status not in run.data.tags:
        _set_tags(client, run, tags.opening_tags(result, to.prefix))
    if run.data.tags.get(status) != "complete":
        _log_numbers(client, run, result, to)
        _log_curves(client, run, result, to.prefix)
        result.model_copy(update={"run_id": run.info.run_id}).save(files / RESULT_FILE)
        client.log_artifacts(run.info.run_id, str(files), to.prefix)
        # A store applies a batch in order, or as a whole.
        describing = tags.describing_tags(result, to.prefix, to.model_uuid, run.data.tags)
        _set_tags(client, run, {**describing, status: "complete"})
    if to.own_run and run.info.status != "FINISHED":
        _end(client, run.info.run_id, "FINISHED")


def _log_numbers(client: Any, run: Any, result: Result, to: Destination) -> None:

    links = _link_inputs(client, run, to)
    now = _now()
    metrics = [
        Metric(key, float(value), now, 0, **links)
        for key, value in entries.metrics(result, to.prefix).items()
        if key not in run.data.metrics
    ]
    params = [Param(key, text) for key, text in entries.params(result, to.prefix).items()]
    client.log_batch(run.info.run_id, metrics, params, synchronous=True)


def _link_inputs(client: Any, run: Any, to: Destination) -> dict[str, str | None]:
    """Log the run's inputs, and give the arguments that tie a metric to them. MLflow 2 has no such ties."""

    has_links = hasattr(entities, "LoggedModelInput")
    model_id = to.model_id if has_links and to.model_id and _has_model(client, to.model_id) else None
    inputs: dict[str, list[Any]] = {}
    if to.dataset_source is not None:
        kind = "local" if to.dataset_source else "code"
        source: object = {"uri": to.dataset_source} if to.dataset_source else {"tags": {}}
        dataset = entities.Dataset(to.dataset_name, to.dataset_digest, kind, json.dumps(source))
        inputs["datasets"] = [entities.DatasetInput(dataset, [entities.InputTag("mlflow.data.context", "eval")])]
    if model_id and all(known.model_id != model_id for known in getattr(run.inputs, "model_inputs", ())):
        inputs["models"] = [entities.LoggedModelInput(model_id)]
    if inputs:
        client.log_inputs(run.info.run_id, **inputs)
    links = {"model_id": model_id, "dataset_name": to.dataset_name, "dataset_digest": to.dataset_digest}
    return links if has_links else {}


def _has_model(client: Any, model_id: str) -> bool:
    """A model loaded from a folder may carry the id that it had in another store."""
    try:
        client.get_logged_model(model_id)
    except Exception as error:
        if is_missing(error) or getattr(error, "error_code", None) == "ENDPOINT_NOT_FOUND":
            return False
        raise
    return True


def _log_curves(client: Any, run: Any, result: Result, prefix: str | None) -> None:

    now = _now()
    points = []
    for key, heights in entries.curves(result, prefix).items():
        history = client.get_metric_history(run.info.run_id, key) if key in run.data.metrics else []
        logged = {point.step for point in history}
        points += [Metric(key, height, now, step) for step, height in enumerate(heights) if step not in logged]
    for start in range(0, len(points), _BATCH):
        backend(client).log_batch(run.info.run_id, metrics=points[start : start + _BATCH], params=[], tags=[])


def _set_tags(client: Any, run: Any, texts: Mapping[str, str]) -> None:

    client.log_batch(run.info.run_id, tags=[RunTag(*tag) for tag in texts.items()], synchronous=True)


def _end(client: Any, run_id: str, status: str) -> None:

    backend(client).update_run_info(run_id, RunStatus.from_string(status), _now(), None)


def _now() -> int:
    return int(time.time() * 1000)
