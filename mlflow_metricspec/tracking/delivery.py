"""Logs a result: chooses the run, checks for clashing names, and keeps the result on disk after a fault."""

import logging
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mlflow

from ..core.errors import TrackingError
from ..result.disk import write_all_or_none
from ..result.model import RESULT_FILE, Result, to_json
from . import compat, tags, writing
from .destination import NOTE_FILE, Destination
from .keys import FALLBACK_PREFIX, check_prefix
from .names import require_room
from .rescue import drawn_or_kept, keep, whereabouts, write_output
from .secrets import public

logger = logging.getLogger("mlflow_metricspec")


def model_fields(model: Any) -> dict[str, Any]:
    """What a Destination records of a loaded model."""
    uuid = getattr(getattr(model, "metadata", None), "model_uuid", None)
    return {"model_id": getattr(model, "model_id", None), "model_uuid": uuid}


def deliver(
    result: Result,
    to: Destination,
    *,
    files: dict[str, bytes] | None = None,
    output: Path | None = None,
) -> tuple[Result, Any]:
    """Log into the given run, the active one or a new one. Gives the result with its run id, and the run.

    `files` is filled with the run's files.
    """
    check_prefix(to.prefix)
    _use_active_run(to)
    files = {} if files is None else files
    # First, since a chart that cannot be drawn must leave no run behind.
    files |= drawn_or_kept(result, to, _named(to))
    if output:
        write_output(result, files, output, to)
    try:
        run = writing.write_result(result, to, files, lambda client: _choose_run(client, result, to))
    except TrackingError as error:
        # The same error again, so that it gains no chain.
        error.args = (f"{error}\n{_how_to_finish(result, keep(result, files, to, output))}",)
        raise
    except KeyboardInterrupt:
        logger.warning("%s", _how_to_finish(result, keep(result, files, to, output)))
        raise
    if output:
        try:
            write_all_or_none(output, {RESULT_FILE: files[RESULT_FILE]})
            (output / NOTE_FILE).unlink(missing_ok=True)  # from an earlier try
        except OSError as error:
            logger.warning("The result in %s is whole, but lacks its run's id: %s.", output, error.strerror)
    return result.model_copy(update={"run_id": run.info.run_id}), run


def deliver_each(pending: Sequence[tuple[Result, Destination]]) -> list[tuple[Result, Any]]:
    """After a fault the rest are not tried, and are kept on disk too."""
    delivered = []
    for at, (result, to) in enumerate(pending):
        try:
            delivered.append(deliver(result, to))
        except TrackingError as error:
            lines = [str(error)]
            for other, where in pending[at + 1 :]:
                _use_active_run(where)
                lines.append(_how_to_finish(other, keep(other, {RESULT_FILE: to_json(other).encode()}, where)))
            error.args = ("\n".join(lines),)
            raise
    return delivered


def _use_active_run(to: Destination) -> None:
    """Fill in the active run and experiment before any request, so that a result kept after a fault has them."""
    active = mlflow.active_run()
    if not to.own_run:
        to.run_id = to.run_id or (active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID"))
    if not to.experiment and not to.run_id:
        to.experiment_id = compat.active_experiment_id()
        to.experiment = None if to.experiment_id else os.environ.get("MLFLOW_EXPERIMENT_NAME")


def _named(to: Destination) -> str:
    """What the pictures call the evaluation. A new run gets its name here, since they are drawn before it is made."""
    if not to.run_id:
        name = to.run_name = to.run_name or compat.random_run_name()
    elif (active := mlflow.active_run()) and active.info.run_id == to.run_id and active.info.run_name:
        name = active.info.run_name
    else:
        name = f"run {to.run_id[:8]}"
    return f"{name}, {to.prefix}" if to.prefix not in (None, FALLBACK_PREFIX) else name


def _choose_run(client: Any, result: Result, to: Destination) -> Any:
    if not to.run_id:
        return writing.create_run(client, result, to)
    run = client.get_run(to.run_id)
    _claim(client, run, result, to)
    return run


def _claim(client: Any, run: Any, result: Result, to: Destination) -> None:
    """Make sure that the result can go into a run that is not ours."""
    ours = tags.evaluations_with(result, run).get(to.prefix)
    if not ours or ours.complete:  # else this is another try after a fault
        require_room(client, run, result, to.prefix)
    if to.run_name not in (None, run.info.run_name) or (
        to.experiment and to.experiment != client.get_experiment(run.info.experiment_id).name
    ):
        logger.warning("The active run %s is used, so the experiment and run name are ignored.", to.run_id)


def _how_to_finish(result: Result, folder: Path | None) -> str:
    if folder is None:
        return whereabouts(result, None)
    uri = mlflow.get_tracking_uri()
    command = ["metricspec", "log", str(folder)]
    has_secrets = uri != public(uri)
    if mlflow.is_tracking_uri_set() and not has_secrets:
        command += ["--tracking-uri", uri]
    how = ", under the same tracking URI," if has_secrets else ""
    return f"{whereabouts(result, folder)} Finish logging it{how} with:\n  {shlex.join(command)}"
