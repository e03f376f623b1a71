"""Keeps a watch in one MLflow run, which each later call extends, and reads a watch back.

Besides the series, the page and a tag with the status, the run holds the *evidence*: all that was measured in each
period. A later call adds its own periods to that, so its data need not reach back to the first period.

A call may be killed at any point. It writes the evidence into whichever of two files is not in use, and only then sets
the tag that names the file. All else follows from the evidence, and the next call writes whatever the run still lacks.
"""

import logging
import re
from dataclasses import dataclass
from hashlib import sha256

from mlflow import MlflowClient
from mlflow.entities import Run, RunStatus

from ..core.errors import ComparisonError, DataError, TrackingError
from ..monitoring.history import digest_watch, extend_history, read_history, write_history
from ..monitoring.measurements import Measurements
from ..monitoring.records import WATCH_FILE, Watch
from ..monitoring.steps import build_watch
from ..report.markdown import format_link
from ..report.watch.files import WATCH_PAGE_FILE, render_watch_files
from ..report.watch.reports import summarize_watch
from ..result.disk import FileContents, write_temporary_folder
from ..result.model import RunLabel
from . import compat, tags
from .connection import connect, lock_runs_of_local_store
from .delivery import fill_in_active_run, get_active_run_id
from .destination import Destination
from .links import build_artifact_link, build_run_link, is_gitlab
from .reading import download_file, find_run, search_runs
from .timeouts import repeat_while_busy
from .watch_series import log_series
from .writing import end_run, resolve_experiment_id, set_tags, try_to_end_run

logger = logging.getLogger("mlflow_metricspec")

_EVIDENCE_FILES = ("metricspec-monitor.evidence-a.json", "metricspec-monitor.evidence-b.json")
# These comments fence our part of the run's description. The UI does not show them.
_SUMMARY_START = "[//]: # (metricspec monitor)"
_SUMMARY_END = "[//]: # (end of metricspec monitor)"
_NAME_DIGEST_LENGTH = 16


def log_watch(measurements: Measurements, destination: Destination) -> Watch:
    """Add the measured periods to their run, and return the watch over all of that run's periods.

    The run is the destination's or the active one. Without either, it is the experiment's newest run with this name,
    spec and reference, or else a new one.

    Raises:
        DataError: The run does not exist, or watches under another spec or reference, or its evidence is damaged.
        TrackingError: The store failed. Calling again finishes the job.
    """
    if is_gitlab():
        raise TrackingError("GitLab cannot change a tag, so its runs cannot show a status. Monitor without logging.")
    fill_in_active_run(destination)
    client = None
    try:
        with connect("log the watch", create=True, for_writing=True) as client, lock_runs_of_local_store():
            return repeat_while_busy(_WatchWriter(client, measurements, destination).write_what_is_missing)
    except (TrackingError, KeyboardInterrupt) as error:
        if client and destination.own_run and destination.run_id:
            try_to_end_run(client, destination.run_id, "FAILED" if isinstance(error, TrackingError) else "KILLED")
        if isinstance(error, TrackingError):
            error.args = (f"{error}\nNothing that was logged before is lost. Monitor the same data again to finish.",)
        raise


def read_run_watch(run_id: str) -> Watch:
    """Return the watch that a run holds. Raises ComparisonError if there is no such run, or it holds no watch."""
    with connect(f"read the run {run_id}") as client:
        run = find_run(client, run_id)
        if run is None:
            raise ComparisonError(f"There is no run {run_id} in this MLflow store, or it was deleted.")
        if tags.WATCH_STATUS not in run.data.tags:
            raise ComparisonError(f"The run {run_id} holds no watch of `metricspec monitor`.")
        description = f"{WATCH_FILE} of the run {run_id}"
        with download_file(client, run, WATCH_FILE, description) as file:
            return _attach_run(Watch.from_file(file, description), run)


@dataclass
class _WatchWriter:
    """One call's write to the run of a watch. If it meets a rate limit, it is simply done again."""

    client: MlflowClient
    measurements: Measurements
    destination: Destination

    def write_what_is_missing(self) -> Watch:
        """Bring the run up to date with the measured periods. Return the watch over all its periods."""
        run = self._fetch_named_run() if self.destination.run_id else self._find_or_create_run()
        measurements = self._add_to_stored_periods(run)
        watch = _attach_run(build_watch(measurements), run)
        files = render_watch_files(watch)

        if self.destination.own_run:  # so that a killed call leaves a run that does not look finished
            compat.get_store(self.client).update_run_info(run.info.run_id, RunStatus.RUNNING, None, None)
        evidence_file = next(name for name in _EVIDENCE_FILES if name != run.data.tags.get(tags.WATCH_EVIDENCE))
        self._upload(run, {evidence_file: write_history(measurements).encode()})
        set_tags(self.client, run, self._make_tags(run, watch, evidence_file))
        self._upload(run, files)
        log_series(self.client, run, watch)
        if self.destination.own_run:
            end_run(self.client, run.info.run_id, "FINISHED")
        return watch

    def _fetch_named_run(self) -> Run:
        run_id = str(self.destination.run_id)
        run = find_run(self.client, run_id)
        if run is None:
            raise DataError(f"There is no run {run_id} in this MLflow store, or it was deleted.")
        if run.data.tags.get(tags.WATCH_DIGEST) not in (None, self._digest):
            raise DataError(
                f"The run {run_id} watches under another spec, threshold or reference, so these periods cannot be "
                "added to its own. Log them to another run."
            )
        # A run that we created is ours to end, however it is named later.
        self.destination.own_run = tags.WATCH_NAME in run.data.tags and not _is_active(run)
        return run

    def _find_or_create_run(self) -> Run:
        """Return the newest run that this watch has been logged to under its name, or else a new one."""
        run_name = self.destination.run_name or self.measurements.blank_watch.spec.name
        # A filter cannot hold a user's text, so the name is searched for by its digest.
        name_digest = sha256(run_name.encode(errors="backslashreplace")).hexdigest()[:_NAME_DIGEST_LENGTH]
        experiment_id = resolve_experiment_id(self.client, self.destination)
        namesakes = list(search_runs(self.client, [experiment_id], f"tags.`{tags.WATCH_NAME}` = '{name_digest}'"))
        matches = [run for run in namesakes if run.data.tags.get(tags.WATCH_DIGEST) == self._digest]
        if matches:
            run = self.client.get_run(matches[0].info.run_id)  # with the metrics that the search left out
        else:
            opening_tags = compat.add_context_tags({tags.WATCH_NAME: name_digest, tags.WATCH_DIGEST: self._digest})
            run = self.client.create_run(experiment_id, tags=opening_tags, run_name=run_name)
        if namesakes and not matches:
            logger.warning(
                "The spec, the threshold or the reference is not that of the run %s, so a new run begins. It has only "
                "the periods of this data.",
                namesakes[0].info.run_id,
            )
        self.destination.run_id = run.info.run_id
        self.destination.own_run = True
        return run

    def _add_to_stored_periods(self, run: Run) -> Measurements:
        evidence_file = run.data.tags.get(tags.WATCH_EVIDENCE)
        if evidence_file is None:
            return self.measurements
        description = f"{evidence_file} of the run {run.info.run_id}"
        with download_file(self.client, run, evidence_file, description) as file:
            return extend_history(read_history(file.read_bytes(), description), self.measurements)

    def _upload(self, run: Run, files: FileContents) -> None:
        with write_temporary_folder(files) as folder:
            self.client.log_artifacts(run.info.run_id, str(folder))

    def _make_tags(self, run: Run, watch: Watch, evidence_file: str) -> dict[str, str]:
        return {
            tags.WATCH_DIGEST: self._digest,
            tags.WATCH_EVIDENCE: evidence_file,
            tags.WATCH_STATUS: watch.status,
            tags.WATCH_PERIOD: watch.periods[-1].period,
            tags.WATCH_SPEC: watch.spec.name[: tags.MAX_TAG_LENGTH],
            tags.DESCRIPTION: _replace_summary(run, watch),
        }

    @property
    def _digest(self) -> str:
        return digest_watch(self.measurements.blank_watch)


def _attach_run(watch: Watch, run: Run) -> Watch:
    return watch.with_fields(run_id=run.info.run_id, run_label=RunLabel(run.info.run_name, build_run_link(run)))


def _is_active(run: Run) -> bool:
    return bool(run.info.run_id == get_active_run_id())


def _replace_summary(run: Run, watch: Watch) -> str:
    """Return the run's description with the watch's present summary in place of its last. The user's text stays."""
    fenced = re.compile(rf"\s*{re.escape(_SUMMARY_START)}.*?{re.escape(_SUMMARY_END)}", re.DOTALL)
    other_text = fenced.sub("", run.data.tags.get(tags.DESCRIPTION, "")).strip()
    summary = summarize_watch(watch)
    page_link = build_artifact_link(run, WATCH_PAGE_FILE)
    if page_link:
        summary += f" ({format_link('page', page_link)})"
    description = "\n\n".join([other_text, _SUMMARY_START, summary, _SUMMARY_END]).lstrip()
    return description if len(description) <= tags.MAX_DESCRIPTION_LENGTH else other_text
