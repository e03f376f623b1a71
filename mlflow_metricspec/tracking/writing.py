"""Writing one evaluation into a run, so that it can be taken up again at any point."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import mlflow
from mlflow.entities import RunStatus, RunTag

from ..core.errors import TrackingError
from ..report.files import PAGE_FILE
from ..result.disk import FileContents, write_temporary_folder
from ..result.model import RESULT_FILE, Result, to_json
from . import compat, tags
from .batches import choose_final_steps, log_numbers, now
from .compat import backend
from .connection import connect, guarded, is_over_a_limit
from .destination import Destination
from .keys import prefixed
from .links import is_gitlab, report_link
from .names import listed
from .stores import local_lock
from .timeouts import is_http_server, repeat_while_rate_limited, send_quick_request

_LAST_TRY_SECONDS = 2


def write_result(result: Result, to: Destination, files: dict[str, bytes], choose_run: Callable[[Any], Any]) -> Any:
    """Write into the run that `choose_run(client)` gives. After a fault, a run of our own ends as FAILED or KILLED."""
    client = run = None
    final_steps: dict[str, int] = {}

    def write_what_is_missing() -> Any:
        nonlocal run, final_steps
        if run is None:
            run = choose_run(client)
            final_steps = choose_final_steps(run, result, to.prefix)
        else:
            run = client.get_run(run.info.run_id)  # type: ignore[attr-defined]
        write(client, run, result, to, files, final_steps)
        return run

    try:
        with connect("log the result", create=True, for_writing=True) as client:
            return repeat_while_rate_limited(write_what_is_missing)
    except (TrackingError, KeyboardInterrupt) as error:
        if client and to.own_run and to.run_id:
            _try_to_end(client, to.run_id, "FAILED" if isinstance(error, TrackingError) else "KILLED")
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


def write(
    client: Any, run: Any, result: Result, to: Destination, files: dict[str, bytes], final_steps: Mapping[str, int]
) -> None:
    """Add what the run lacks of the result, and then the mark that it is whole. `files` gains the run's id."""
    held = tags.LoggedEvaluation(run, to.prefix)
    files[RESULT_FILE] = to_json(result.model_copy(update={"run_id": run.info.run_id})).encode()
    if not held.tag(tags.DIGEST):
        _set_tags(client, run, tags.opening_tags(result, to.prefix))
    if not held.complete:
        log_numbers(client, run, result, to, final_steps)
        _log_files(client, held, files)
        if to.prefix:  # another process may have logged into the run meanwhile
            held = tags.LoggedEvaluation(client.get_run(held.run_id), to.prefix)
        report = report_link(run, prefixed(to.prefix, PAGE_FILE))
        describing = tags.describing_tags(result, to.prefix, to.model_uuid, held.run.data.tags, report)
        if is_gitlab():  # where a first `pass` could never give way to a later `fail`
            describing.pop(tags.WORST_VERDICT, None)
        _close(client, held, describing)
    if to.own_run and run.info.status != "FINISHED":
        _end(client, run.info.run_id, "FINISHED")


def _log_files(client: Any, held: tags.LoggedEvaluation, files: FileContents) -> None:
    """Not those that an earlier try uploaded, since Azure ML refuses a file twice. It lists no sizes."""
    tried = held.tag(tags.DIGEST) and held.run.data.metrics
    sizes = {item.path: item.file_size for item in listed(client, held.run_id, held.prefix)} if tried else {}
    lacking = {
        name: content
        for name, content in files.items()
        if sizes.get(prefixed(held.prefix, name), 0) not in (len(content), None, -1)
    }
    with write_temporary_folder(lacking) as folder:
        client.log_artifacts(held.run_id, str(folder), held.prefix)


def _close(client: Any, held: tags.LoggedEvaluation, describing: Mapping[str, str]) -> None:
    """GitLab writes a tag only once. So no tag that marks an evaluation changes, and those that do are extras."""
    present = held.run.data.tags
    if changed := {key: text for key, text in describing.items() if present.get(key, text) != text}:
        try:
            _set_tags(client, held.run, changed)
        except mlflow.MlflowException as error:
            if not is_over_a_limit(error):
                raise
    new = {key: text for key, text in describing.items() if key not in present}
    # A store applies a batch in order, or as a whole.
    _set_tags(client, held.run, {**new, prefixed(held.prefix, tags.STATUS): tags.COMPLETE})
    # The first release began with another status.
    if held.tag(tags.STATUS) and not tags.LoggedEvaluation(client.get_run(held.run_id), held.prefix).complete:
        raise TrackingError(
            f"The run {held.run_id} is tagged as incomplete, and this store cannot change a tag. "
            "Delete the run, and log the result again."
        )


def _set_tags(client: Any, run: Any, texts: Mapping[str, str]) -> None:
    client.log_batch(run.info.run_id, tags=[RunTag(*tag) for tag in texts.items()], synchronous=True)


def _try_to_end(client: Any, run_id: str, status: str) -> None:
    """End the run after a fault if the store allows it, without another long wait for a server that has just failed."""
    with suppress(TrackingError), guarded("end the run"):
        if is_http_server():
            update = {"run_id": run_id, "run_uuid": run_id, "status": status, "end_time": now()}
            send_quick_request(client, "POST", "runs/update", _LAST_TRY_SECONDS, json=update)
        else:
            _end(client, run_id, status)


def _end(client: Any, run_id: str, status: str) -> None:
    backend(client).update_run_info(run_id, RunStatus.from_string(status), now(), None)
