"""One point of a learning curve: the metrics over all rows, at a step of a run."""

import os
from typing import Any

import mlflow
from mlflow.entities import Metric, RunTag

from ..core.errors import DataError, TrackingError
from ..result.model import Result
from . import entries, tags
from .batches import now
from .compat import backend
from .connection import connect
from .keys import prefixed
from .names import require_room_for_step
from .timeouts import repeat_while_rate_limited


def run_for_steps() -> str:
    active = mlflow.active_run()
    if run_id := active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID"):
        return str(run_id)
    raise DataError(
        "The steps of a learning curve go into one run, and none is active. Put the loop inside "
        "`with mlflow.start_run():`, or name the run in MLFLOW_RUN_ID."
    )


def log_step(result: Result, run_id: str, prefix: str | None, step: int) -> Result:
    """Gives the result with its run's id."""
    try:
        with connect(f"log step {step}", for_writing=True) as client:
            repeat_while_rate_limited(lambda: _write_step(client, result, run_id, prefix, step))
    except TrackingError as error:
        error.args = (f"{error}\nThe step's values were {result.metrics}.",)
        raise
    return result.model_copy(update={"run_id": run_id})


def _write_step(client: Any, result: Result, run_id: str, prefix: str | None, step: int) -> None:
    run = client.get_run(run_id)
    require_room_for_step(run, result, prefix)
    held = set((tags.LoggedEvaluation(run, prefix).tag(tags.STEPPED) or "").split())
    # The mark goes first: a metric without one would count as somebody else's.
    if new := set(entries.step_marks(result, prefix).values()) - held:
        mark = RunTag(prefixed(prefix, tags.STEPPED), " ".join(sorted(held | new)))
        backend(client).log_batch(run_id, metrics=[], params=[], tags=[mark])
    values, stamp = entries.headline_metrics(result, prefix), now()
    points = [Metric(key, value, stamp, int(step)) for key, value in values.items()]
    backend(client).log_batch(run_id, metrics=points, params=[], tags=[])
