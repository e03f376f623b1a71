"""Logging a result that waits on disk. Doing it twice adds nothing."""

import logging
from pathlib import Path
from typing import Any

from ..report.files import file_names, rendered
from ..result.model import Result, read_result
from . import tags, writing
from .destination import Destination, kept_destination
from .keys import check_prefix, prefixed
from .names import require_room
from .reading import find_run, search_runs

logger = logging.getLogger("mlflow_metricspec")


def deliver_saved(path: Path, experiment: str | None, run_name: str | None) -> Any:
    """Finish the run that was begun for the result in `path`, or make one. Gives the run."""
    result = read_result(path)
    to = kept_destination(result, path if path.is_dir() else path.parent) or Destination()
    to.experiment, to.run_name = experiment or to.experiment, run_name or to.run_name
    check_prefix(to.prefix)
    files = _files(result, path, to.run_name)

    def choose_run(client: Any) -> Any:
        run = find_run(client, to.run_id) if to.run_id else _recorded_run(client, result, to)
        if to.run_id and not run:
            logger.warning("The run %s, which was begun for this result, is not in this store.", to.run_id)
        if run and experiment and run.info.experiment_id != writing.experiment_id(client, to):
            run = None
        run = run or _run_with_same_result(client, result, to) or writing.create_run(client, result, to)
        to.run_id = run.info.run_id
        if to.prefix not in tags.evaluations_with(result, run):
            require_room(client, run, result, to.prefix)
        return run

    return writing.write_result(result, to, files, choose_run)


def _files(result: Result, path: Path, run: str | None) -> dict[str, bytes]:
    """The result's own files and no others. Saved ones serve as they are, so their plugins are not needed."""
    saved = [path / name for name in file_names(result)]
    return {file.name: file.read_bytes() for file in saved} if all(map(Path.is_file, saved)) else rendered(result, run)


def _recorded_run(client: Any, result: Result, to: Destination) -> Any:
    """The run that the result names, if that does hold it."""
    run = find_run(client, result.run_id) if result.run_id else None
    if not run or not (held := tags.evaluations_with(result, run)):
        return None
    to.prefix = next(iter(held))
    return run


def _run_with_same_result(client: Any, result: Result, to: Destination) -> Any:
    """A run with this very result: made by an earlier `metricspec log`, or by a command that was killed."""
    to.run_id, to.own_run = None, False
    same_result = f"tags.`{prefixed(to.prefix, tags.DIGEST)}` = '{tags.digest(result)}'"
    for run in search_runs(client, [writing.experiment_id(client, to)], same_result):
        if not (held := tags.evaluations_with(result, run).get(to.prefix)):
            continue  # GitLab ignores a search's filter
        of_another_model = held.complete and to.model_uuid not in (None, held.tag(tags.MODEL))
        if to.run_name in (None, run.info.run_name) and not of_another_model:
            to.own_run = not held.complete
            return client.get_run(run.info.run_id)
    return None
