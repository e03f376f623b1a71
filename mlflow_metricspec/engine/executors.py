"""Runs a scan over a table on this machine, or hands it to Spark."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import islice
from typing import Any, Protocol

from ..core import limits
from ..core.errors import DataError
from ..core.threads import imap_in_threads
from ..table.batch import Batch, Source, is_spark
from ..table.progress import show_progress
from ..table.row_groups import GroupLayout, KeyRuns, batch_row_groups, lay_out_groups
from ..tasks.decoder import RowGrouping
from .reader import Reader
from .scan import Scan, State

_KEY_ROWS = 2**19


class Executor(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    def run(self, scan: Scan) -> State: ...


def executor_of(data: Any, auxiliary: Any = None) -> Executor:
    """`data` is a `Source`, a Spark DataFrame, or already an `Executor`. `auxiliary` is the task's."""
    if is_spark(data):
        from .spark import SparkExecutor

        return SparkExecutor(data, auxiliary)
    return data if hasattr(data, "run") else LocalExecutor(data, auxiliary)


@dataclass(frozen=True)
class LocalExecutor:
    source: Source
    auxiliary: Source | None = None
    _arranged: dict[tuple[str, str | None], list[GroupLayout]] = field(default_factory=dict)

    @property
    def names(self) -> Sequence[str]:
        return self.source.names

    def run(self, scan: Scan) -> State:
        batches = iter(show_progress(self.batches(scan.reader, scan.batch_rows), self.source, "Reading"))
        if not self.source.in_memory:
            scan = replace(scan, exact_values=limits.EXACT_VALUES)
        first = list(islice(batches, 1))
        scan = scan.laid_out_by(first[0]) if first else scan
        return reduce(scan.merge, imap_in_threads(scan.summarize, _put_back(first, batches)), State())

    def batches(self, reader: Reader, size: int) -> Iterable[Batch]:
        batches = self.source.batches(reader.wanted, size)
        if (row_grouping := reader.decoder.row_grouping) is None:
            return batches
        tables = [(batches, reader.wanted)]
        if self.auxiliary and row_grouping.auxiliary_key:
            wanted = reader.binding.wanted_of_auxiliary(row_grouping)
            tables.append((self.auxiliary.batches(wanted, size), wanted))
        return batch_row_groups(tables, self._arrangements(row_grouping), size)

    def _arrangements(self, row_grouping: RowGrouping) -> list[GroupLayout]:
        if (keys := (row_grouping.key, row_grouping.auxiliary_key)) not in self._arranged:
            runs = [
                KeyRuns.from_batches(table.batches({key: "key"}, _KEY_ROWS), key, row_grouping.noun)
                for table, key in zip((self.source, self.auxiliary), keys, strict=True)
                if table and key
            ]
            if not len(runs[0].key_hashes):
                raise DataError("The data has no rows.")
            self._arranged[keys] = lay_out_groups(runs)
        return self._arranged[keys]


def _put_back(first: list[Batch], rest: Iterator[Batch]) -> Iterator[Batch]:
    """Unlike `chain`, it lets go of the first."""
    while first:
        yield first.pop()
    yield from rest
