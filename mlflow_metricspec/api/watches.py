"""Logs a watch to MLflow, as the last step of `monitor`, and reads a stored one with `load_watch`."""

import os
from pathlib import Path

from ..core.errors import DataError, MetricSpecError, quote_value
from ..monitoring.measurements import Measurements
from ..monitoring.steps import build_watch
from ..report.watch.notebook import Watch
from ..tracking.destination import Destination


def load_watch(reference: str | os.PathLike[str]) -> Watch:
    """Read the outcome of `monitor` from an MLflow run or from disk.

    Args:
        reference: A run id, the path of a file from `Watch.save`, or a folder from `metricspec monitor --output`.

    Returns:
        The `Watch`, as it was stored.

    Raises:
        DataError: There is no such file, or it cannot be read, is damaged or needs a later release.
        ComparisonError: There is no such run, or it holds no watch.
        TrackingError: MLflow could not be read.
    """
    if not isinstance(reference, str | os.PathLike):
        raise DataError(f"Expected a run id or the path of a saved watch, not {quote_value(reference)}.")
    path = Path(reference)
    if not isinstance(reference, str) or path.exists() or path.suffix or len(path.parts) != 1:
        return Watch.from_file(path)
    from ..tracking.watch_run import read_run_watch

    return Watch.from_record(read_run_watch(reference))


def choose_destination(
    log: bool, experiment: str | None, run_name: str | None, run_id: str | None
) -> Destination | None:
    """Return where the watch is to be logged, or None if it is not. The arguments are those of `monitor`."""
    names = {"experiment": experiment, "run_name": run_name, "run_id": run_id}
    for argument, name in names.items():
        if not isinstance(name, str | None):
            raise DataError(f"`{argument}` is text, not {quote_value(name)}.")
    if run_id and (experiment or run_name):
        raise DataError("A run's id says all of where to log. Leave out the experiment and the run's name.")
    return Destination(experiment=experiment, run_name=run_name, run_id=run_id) if log else None


def finish_watch(measurements: Measurements, destination: Destination | None) -> Watch:
    """Return the watch over the measured periods. With a destination, it is logged, and covers all periods of its run.

    An error in logging has the watch over the measured periods as its attribute `watch`.
    """
    if destination is None:
        return Watch.from_record(build_watch(measurements))
    from ..tracking.watch_run import log_watch

    try:
        return Watch.from_record(log_watch(measurements, destination))
    except MetricSpecError as error:
        error.watch = Watch.from_record(build_watch(measurements))
        raise
