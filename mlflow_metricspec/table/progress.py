"""Shows that long work is going on: with a progress bar on a terminal, or with a line in the log now and then."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator

from .batch import Batch, Source

HEARTBEAT_SECONDS = 3


class Heartbeat:
    """Logs a line at most every few seconds, which a CI job shows too. Work that ends sooner logs nothing."""

    def __init__(self) -> None:
        self._silent_since = time.monotonic()

    def log(self, message: str) -> None:
        """Log the message if `HEARTBEAT_SECONDS` have passed since the last one, or since the start."""
        if time.monotonic() - self._silent_since >= HEARTBEAT_SECONDS:
            self._silent_since = time.monotonic()
            logging.getLogger("mlflow_metricspec").info("%s", message)


def show_progress(batches: Iterable[Batch], source: Source, activity: str) -> Iterable[Batch]:
    """Return the same batches of `source`, and show a bar titled `activity` on standard error while they are read.

    There is a bar only if the source streams and standard error is a terminal.
    """
    if source.in_memory or sys.stderr is None or not sys.stderr.isatty():
        return batches
    return _yield_with_bar(batches, source.rows, activity)


def _yield_with_bar(batches: Iterable[Batch], total_rows: int | None, activity: str) -> Iterator[Batch]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (activity, BarColumn(), "{task.completed:,} rows", TimeElapsedColumn())
    # The bar vanishes at the end. Rich would otherwise reroute standard output to the bar's console, standard error.
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=total_rows)
        for batch in batches:
            yield batch
            progress.advance(task, len(batch))
