"""Signs of life during long work."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator

from .batch import Batch, Source

HEARTBEAT_SECONDS = 3


class Heartbeat:
    """A line in the log every few seconds, which a CI job shows too. Quick work says nothing."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def say(self, message: str) -> None:
        if time.monotonic() - self._last >= HEARTBEAT_SECONDS:
            self._last = time.monotonic()
            logging.getLogger("mlflow_metricspec").info("%s", message)


def with_progress(batches: Iterable[Batch], source: Source, activity: str) -> Iterable[Batch]:
    """The same batches of `source`. On a terminal, standard error shows a bar meanwhile."""
    if source.in_memory or sys.stderr is None or not sys.stderr.isatty():
        return batches
    return _counted(batches, source.rows, activity)


def _counted(batches: Iterable[Batch], rows: int | None, activity: str) -> Iterator[Batch]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (activity, BarColumn(), "{task.completed:,} rows", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=rows)
        for batch in batches:
            yield batch
            progress.advance(task, len(batch))
