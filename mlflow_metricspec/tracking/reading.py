"""Finding runs, and reading the evaluations that they hold."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..core.errors import ComparisonError, DataError, listing, suggestion
from ..core.result import RESULT_FILE, Result, read_result
from . import compat
from .connection import connect, is_missing
from .keys import prefixed
from .tags import Evaluation, evaluations_in

PAGE = 100  # a run comes with all its metrics, and a page must arrive within the timeout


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


def download(client: Any, evaluation: Evaluation) -> Result:
    origin = f"{RESULT_FILE} of the run {evaluation.reference}"
    path = prefixed(evaluation.prefix, RESULT_FILE)
    with tempfile.TemporaryDirectory() as folder:
        try:
            file = compat.download_artifact(client, evaluation.run_id, path, folder)
        except Exception as error:
            if is_missing(error) or "No such file" in str(error) or "RESOURCE_DOES_NOT_EXIST" in str(error):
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
        raise DataError(f"There is no experiment {name!r}.{suggestion(name, names)} There are {listing(names)}.")
    return search_runs(client, [experiment.experiment_id])


def experiments(client: Any) -> Iterator[Any]:
    return _pages(lambda token: client.search_experiments(page_token=token))


def search_runs(client: Any, experiment_ids: Sequence[str], condition: str = "") -> Iterator[Any]:
    """Newest first. `condition` must hold no text of a user's, since filters have no escapes."""
    return _pages(lambda token: client.search_runs(experiment_ids, condition, max_results=PAGE, page_token=token))


def _pages(fetch: Callable[[str | None], Any]) -> Iterator[Any]:
    page = fetch(None)
    yield from page
    while page.token:
        page = fetch(page.token)
        yield from page
