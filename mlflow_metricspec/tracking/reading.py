"""Finding runs, and reading the evaluations that they hold."""

import tempfile
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any

from mlflow import MlflowException
from mlflow.entities import Run, RunData, RunTag

from ..core.errors import ComparisonError, DataError, quote_values, suggest_name
from ..result.model import RESULT_FILE, Result, read_result
from ..table.progress import Heartbeat
from . import compat
from .connection import connect, is_missing, is_refusal
from .keys import prefixed
from .stores import is_remote
from .tags import LoggedEvaluation, evaluations_in

PAGE, _KEYS_PER_PAGE = 50, 20_000  # at most


def read_run(run_id: str, prefix: str | None) -> tuple[Result, Any]:
    """A whole evaluation, and its run. Without a prefix: the run's plain evaluation, or its only one."""
    with connect(f"read the run {run_id}") as client:
        if not (run := find_run(client, run_id)):
            raise ComparisonError(f"There is no run {run_id} in this MLflow store, or it was deleted.")
        held = evaluations_in(run)
        named = [one for one in held if one.prefix == prefix] or ([] if prefix else held)
        if not held:
            raise ComparisonError(f"The run {run_id} holds no metricspec evaluation.")
        if len(named) != 1:
            problem = f"no evaluation under the prefix {prefix!r}" if prefix else "several evaluations"
            references = ", ".join(one.reference for one in held)
            raise ComparisonError(f"The run {run_id} holds {problem}. Name one of: {references}.")
        if not named[0].complete:
            raise ComparisonError(
                f"The evaluation in the run {named[0].reference} is incomplete: it is half-logged. "
                "Finish it with `metricspec log DIR`, or evaluate again."
            )
        return download(client, named[0]), run


def is_run_name(name: str) -> bool:
    """Whether the store has a run with this id, though it is not hexadecimal. Azure ML's are names."""
    if not is_remote():
        return False
    with connect(f"look for a run {name}") as client:
        try:
            return find_run(client, name) is not None
        except MlflowException as error:
            status = compat.find_http_status(error) or 0
            if is_refusal(error) and status < HTTPStatus.INTERNAL_SERVER_ERROR:
                return False
            raise


def download(client: Any, evaluation: LoggedEvaluation) -> Result:
    origin = f"{RESULT_FILE} of the run {evaluation.reference}"
    path = prefixed(evaluation.prefix, RESULT_FILE)
    with tempfile.TemporaryDirectory() as folder:
        try:
            compat.download_artifact(client, evaluation.run, path, file := Path(folder, RESULT_FILE))
        except Exception as error:
            status = compat.find_http_status(error)
            if is_missing(error) or isinstance(error, FileNotFoundError) or status == HTTPStatus.NOT_FOUND:
                raise DataError(f"The file {origin} is not in the artifact store.") from error
            raise
        return read_result(file, origin).model_copy(update={"run_id": evaluation.run_id})


def find_run(client: Any, run_id: str) -> Any:
    """The run, or None if it does not exist or was deleted."""
    try:
        run = client.get_run(run_id)
    except Exception as error:
        if is_missing(error):
            return None
        raise
    return run if run.info.lifecycle_stage == "active" else None


def runs_of_experiment(client: Any, name: str) -> Iterator[Any]:
    experiment = client.get_experiment_by_name(name)
    if not experiment or experiment.lifecycle_stage != "active":
        names = [other.name for other in experiments(client)]
        raise DataError(f"There is no experiment {name!r}.{suggest_name(name, names)} There are {quote_values(names)}.")
    return search_runs(client, [experiment.experiment_id])


def search_runs(client: Any, experiment_ids: Sequence[str], condition: str = "") -> Iterator[Any]:
    """Newest first, and without their metrics and params. A store may ignore the `condition`.

    That must hold no text of a user's, since filters have no escapes.
    """
    # A run comes with all its metrics. So pages grow only as long as the runs prove light.
    seen: set[str] = set()
    size, token, heaviest, progress = 2, None, 1, Heartbeat()
    while True:
        page = client.search_runs(experiment_ids, condition, max_results=size, page_token=token)
        for run in page:
            heaviest = max(heaviest, len(run.data.metrics) + len(run.data.params))
            if run.info.run_id not in seen:  # a run that starts meanwhile shifts the pages
                seen.add(run.info.run_id)
                yield Run(run.info, RunData(tags=[RunTag(*tag) for tag in run.data.tags.items()]))
        if not (token := page.token):
            return
        progress.log(f"Listed {len(seen):,} runs so far.")
        size = max(min(2 + len(seen) // 2, _KEYS_PER_PAGE // heaviest, PAGE), 1)


def experiments(client: Any) -> Iterator[Any]:
    yield from (page := client.search_experiments())
    while page.token:
        yield from (page := client.search_experiments(page_token=page.token))
