"""A progress bar for a pass over a file, on a terminal only."""

import sys
from collections.abc import Iterable, Iterator

from .batch import Batch, Source


def with_progress(batches: Iterable[Batch], source: Source, activity: str) -> Iterable[Batch]:
    """The same batches of `source`. The bar goes to standard error, and is gone afterwards."""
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
