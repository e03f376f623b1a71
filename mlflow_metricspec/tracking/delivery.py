"""Getting a result into a run: the right one, without a clash, and with nothing lost on a fault."""

import logging
import os
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any

from .. import report
from ..errors import DataError, TrackingError
from ..result import RESULT_FILE, Result
from . import marks, writing
from .destination import NOTE_FILE, Destination, keep
from .keys import check_prefix
from .names import require_room
from .secrets import public

logger = logging.getLogger("mlflow_metricspec")


def log_result(
    result: Result,
    run_id: str,
    *,
    prefix: str | None = None,
    model: Any = None,
    model_id: str | None = None,
    dataset: Any = None,
    files: Path | None = None,
) -> Result:
    """Log into someone else's run, which stays open. `files` is an empty folder for the artifacts."""
    to = Destination(run_id=run_id, prefix=prefix, **model_fields(model))
    to.model_id = model_id or to.model_id
    if dataset is not None:
        to.dataset_name, to.dataset_digest = dataset.name, getattr(dataset, "digest", None)  # not in MLflow 2
    return deliver(result, to, files=files)[0]


def model_fields(model: Any) -> dict[str, Any]:
    """What a Destination records of a loaded model."""
    uuid = getattr(getattr(model, "metadata", None), "model_uuid", None)
    return {"model_id": getattr(model, "model_id", None), "model_uuid": uuid}


def deliver(
    result: Result, to: Destination, *, files: Path | None = None, output: Path | None = None
) -> tuple[Result, Any]:
    """Log into the given run, the active one or a new one. Gives the result with its run id, and the run."""
    check_prefix(to.prefix)
    with tempfile.TemporaryDirectory() as scratch:
        files = Path(files or scratch)
        report.write_files(result, files)  # first, so that a chart that cannot be drawn leaves no run behind
        if output:
            _copy(files, output)
        _aim(to)
        try:
            with writing.session(to) as client:
                if to.run_id:
                    run = client.get_run(to.run_id)
                    _claim(client, run, result, to)
                else:
                    run = writing.create_run(client, result, to)
                writing.write(client, run, result, to, files)
        except TrackingError as error:
            # The same error again, so that it gains no chain.
            error.args = (f"{error}\n{_how_to_finish(keep(result, to, files, output))}",)
            raise
        except KeyboardInterrupt:
            logger.warning("%s", _how_to_finish(keep(result, to, files, output)))
            raise
    result = result.model_copy(update={"run_id": run.info.run_id})
    if output:
        result.save(output / RESULT_FILE)
        (output / NOTE_FILE).unlink(missing_ok=True)  # from an earlier try
    return result, run


def _aim(to: Destination) -> None:
    """Settle the run and the experiment as far as that takes no call, so that a kept result knows them."""
    import mlflow

    active = mlflow.active_run()
    to.run_id = to.run_id or (active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID"))
    if not to.experiment and not to.run_id:
        to.experiment_id = mlflow.tracking.fluent._active_experiment_id
        to.experiment = None if to.experiment_id else os.environ.get("MLFLOW_EXPERIMENT_NAME")


def _claim(client: Any, run: Any, result: Result, to: Destination) -> None:
    """Make sure that the result can go into a run that is not ours."""
    ours = marks.evaluations_with(result, run).get(to.prefix)
    if not ours or ours.complete:  # else this is another try after a fault
        require_room(client, run, result, to.prefix)
    if to.run_name not in (None, run.info.run_name) or (
        to.experiment and to.experiment != client.get_experiment(run.info.experiment_id).name
    ):
        logger.warning("The active run %s is used, so the experiment and run name are ignored.", to.run_id)


def _copy(files: Path, output: Path) -> None:
    try:
        output.mkdir(parents=True, exist_ok=True)
        for file in files.iterdir():
            shutil.copyfile(file, output / file.name)
    except OSError as error:
        raise DataError(f"Cannot write to {output}: {error.strerror}.") from error


def _how_to_finish(folder: Path) -> str:
    import mlflow

    uri = mlflow.get_tracking_uri()
    command = ["metricspec", "log", str(folder)]
    has_secrets = uri != public(uri)
    if mlflow.is_tracking_uri_set() and not has_secrets:
        command += ["--tracking-uri", uri]
    how = ", under the same tracking URI," if has_secrets else ""
    return f"The result is kept in {folder}. Finish logging it{how} with:\n  {shlex.join(command)}"
