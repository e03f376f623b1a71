"""Runs a scan over a table on this machine, or hands it to Spark."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import islice
from typing import Any, Protocol

from ..core import limits
from ..core.errors import DataError
from ..core.threads import in_order
from ..table.batch import Batch, Source, is_spark
from ..table.grouping import Arrangement, KeyRuns, arrangements, bundled
from ..table.progress import with_progress
from ..tasks.decoder import Bundling
from .reader import Reader
from .scan import Scan, State

_KEY_ROWS = 2**19


class Executor(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    def run(self, scan: Scan) -> State: ...


def executor_of(data: Any, companion: Any = None) -> Executor:
    """`data` is a `Source`, a Spark DataFrame, or already an `Executor`. `companion` is the task's."""
    if is_spark(data):
        from .spark import SparkExecutor

        return SparkExecutor(data, companion)
    return data if hasattr(data, "run") else LocalExecutor(data, companion)


@dataclass(frozen=True)
class LocalExecutor:
    source: Source
    companion: Source | None = None
    _arranged: dict[tuple[str, str | None], list[Arrangement]] = field(default_factory=dict)

    @property
    def names(self) -> Sequence[str]:
        return self.source.names

    def run(self, scan: Scan) -> State:
        batches = iter(with_progress(self.batches(scan.reader, scan.batch_rows), self.source, "Reading"))
        if not self.source.in_memory:
            scan = replace(scan, exact_values=limits.EXACT_VALUES)
        first = list(islice(batches, 1))
        scan = scan.laid_out_by(first[0]) if first else scan
        return reduce(scan.merge, in_order(scan.summarize, _put_back(first, batches)), State())

    def batches(self, reader: Reader, size: int) -> Iterable[Batch]:
        batches = self.source.batches(reader.wanted, size)
        if (bundling := reader.decoder.bundling) is None:
            return batches
        tables = [(batches, reader.wanted)]
        if self.companion and bundling.companion_key:
            wanted = reader.binding.wanted_of_companion(bundling)
            tables.append((self.companion.batches(wanted, size), wanted))
        return bundled(tables, self._arrangements(bundling), size)

    def _arrangements(self, bundling: Bundling) -> list[Arrangement]:
        if (keys := (bundling.key, bundling.companion_key)) not in self._arranged:
            runs = [
                KeyRuns.of(table.batches({key: "key"}, _KEY_ROWS), key, bundling.noun)
                for table, key in zip((self.source, self.companion), keys, strict=True)
                if table and key
            ]
            if not len(runs[0].seeds):
                raise DataError("The data has no rows.")
            self._arranged[keys] = arrangements(runs)
        return self._arranged[keys]


def _put_back(first: list[Batch], rest: Iterator[Batch]) -> Iterator[Batch]:
    """Unlike `chain`, it lets go of the first."""
    while first:
        yield first.pop()
    yield from rest
