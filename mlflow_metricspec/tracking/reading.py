"""Finds runs and experiments, and downloads the results that runs hold."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Experiment, FileInfo, Run, RunData, RunTag

from ..core.errors import ComparisonError, DataError, quote_values, suggest_name
from ..result.model import RESULT_FILE, Origin, Result, RunLabel, read_result
from ..table.progress import Heartbeat
from . import compat
from .connection import connect, is_missing, is_refusal, is_remote_store
from .links import build_run_link
from .run_data import add_prefix
from .tags import DATA_NAME, DATE, LoggedEvaluation, list_evaluations

_FIRST_PAGE_RUNS = 2
MAX_RUNS_PER_PAGE = 50
_MAX_KEYS_PER_PAGE = 20_000  # of metrics and params, in all of a page's runs together


def read_run_result(run_id: str, prefix: str | None) -> tuple[Result, Run]:
    """Return the result that a run holds under this prefix, and the run.

    Without a prefix, that is the run's evaluation that has none, or else its only one. Raises ComparisonError if there
    is no such run, or no single such evaluation, or if that is half-logged.
    """
    with connect(f"read the run {run_id}") as client:
        run = find_run(client, run_id)
        if run is None:
            raise ComparisonError(f"There is no run {run_id} in this MLflow store, or it was deleted.")
        evaluation = _select_evaluation(run, run_id, prefix)
        if not evaluation.is_complete:
            raise ComparisonError(
                f"The evaluation in the run {evaluation.reference} is incomplete: it is half-logged. "
                "Finish it with `metricspec log DIR`, or evaluate again."
            )
        return download_result(client, evaluation), run


def _select_evaluation(run: Run, run_id: str, prefix: str | None) -> LoggedEvaluation:
    evaluations = list_evaluations(run)
    if not evaluations:
        raise ComparisonError(f"The run {run_id} holds no metricspec evaluation.")
    matches = [evaluation for evaluation in evaluations if evaluation.prefix == prefix]
    if not matches and not prefix:
        matches = evaluations
    if len(matches) != 1:
        problem = f"no evaluation under the prefix {prefix!r}" if prefix else "several evaluations"
        references = ", ".join(evaluation.reference for evaluation in evaluations)
        raise ComparisonError(f"The run {run_id} holds {problem}. Name one of: {references}.")
    return matches[0]


def download_result(client: MlflowClient, evaluation: LoggedEvaluation) -> Result:
    """Return the evaluation's result, with its run id. Raises DataError if the file is missing or cannot be read."""
    description = f"{RESULT_FILE} of the run {evaluation.reference}"
    with download_file(client, evaluation.run, add_prefix(evaluation.prefix, RESULT_FILE), description) as file:
        result = read_result(file, description)
    origin = Origin(evaluation.get_tag(DATE), evaluation.get_tag(DATA_NAME))
    return attach_run(result, evaluation.run).with_fields(origin=origin)


@contextmanager
def download_file(client: MlflowClient, run: Run, path: str, description: str) -> Iterator[Path]:
    """Yield a temporary copy of the artifact at `path`. If there is none, a DataError quotes `description`."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, Path(path).name)
        try:
            compat.download_artifact(client, run, path, file)
        except Exception as error:  # each artifact store has its own way to say that a file is missing
            status = compat.find_http_status(error)
            if is_missing(error) or isinstance(error, FileNotFoundError) or status == HTTPStatus.NOT_FOUND:
                raise DataError(f"The file {description} is not in the artifact store.") from error
            raise
        yield file


def attach_run(result: Result, run: Run) -> Result:
    """Return the result with the id, the name and the link of the run that holds it."""
    return result.with_fields(run_id=run.info.run_id, run_label=RunLabel(run.info.run_name, build_run_link(run)))


def list_artifacts(client: MlflowClient, run_id: str, folder: str | None) -> list[FileInfo]:
    """Return the files and folders in one folder of a run's artifacts, or in their root for None."""
    try:
        return list(client.list_artifacts(run_id, folder))
    except ValueError:  # MLflow cannot list a store at an address like GitLab's
        return []


def find_run(client: MlflowClient, run_id: str) -> Run | None:
    """Return the run, or None if it does not exist or was deleted."""
    try:
        run = client.get_run(run_id)
    except Exception as error:
        if is_missing(error):
            return None
        raise
    return run if run.info.lifecycle_stage == "active" else None


def is_id_of_remote_run(text: str) -> bool:
    """Return whether a remote store has a run with this id. On Azure ML, ids are names and not hexadecimal."""
    if not is_remote_store():
        return False
    with connect(f"look for a run {text}") as client:
        try:
            return find_run(client, text) is not None
        except MlflowException as error:
            if is_refusal(error):  # a store may refuse an id of the wrong form, rather than report it as missing
                return False
            raise


def list_runs_of_experiment(client: MlflowClient, name: str) -> list[Run]:
    """Return the experiment's runs as `search_runs` yields them. Raises DataError if there is no such experiment."""
    experiment = client.get_experiment_by_name(name)
    if not experiment or experiment.lifecycle_stage != "active":
        names = [other.name for other in iter_experiments(client)]
        raise DataError(f"There is no experiment {name!r}.{suggest_name(name, names)} There are {quote_values(names)}.")
    return list(search_runs(client, [experiment.experiment_id]))


def search_runs(client: MlflowClient, experiment_ids: Sequence[str], filter_string: str = "") -> Iterator[Run]:
    """Yield the runs of these experiments, newest first, with their tags but without their metrics and params.

    A store may ignore `filter_string`. It must hold no text of a user's, since MLflow's filters have no escapes.
    """
    # A search returns each run with all its metrics, of which there may be many thousands. So the first page is small,
    # and the pages grow only as long as the runs prove to have few.
    page_size = _FIRST_PAGE_RUNS
    page_token = None
    max_keys_per_run = 1
    seen_ids: set[str] = set()
    progress = Heartbeat()
    while True:
        page = client.search_runs(experiment_ids, filter_string, max_results=page_size, page_token=page_token)
        for run in page:
            max_keys_per_run = max(max_keys_per_run, len(run.data.metrics) + len(run.data.params))
            if run.info.run_id not in seen_ids:  # a run that starts meanwhile shifts the pages
                seen_ids.add(run.info.run_id)
                yield Run(run.info, RunData(tags=[RunTag(key, value) for key, value in run.data.tags.items()]))
        page_token = page.token
        if not page_token:
            return
        progress.log(f"Listed {len(seen_ids):,} runs so far.")
        grown_size = _FIRST_PAGE_RUNS + len(seen_ids) // 2
        page_size = max(min(grown_size, _MAX_KEYS_PER_PAGE // max_keys_per_run, MAX_RUNS_PER_PAGE), 1)


def iter_experiments(client: MlflowClient) -> Iterator[Experiment]:
    """Yield every experiment that is not deleted."""
    page = client.search_experiments()
    yield from page
    while page.token:
        page = client.search_experiments(page_token=page.token)
        yield from page
