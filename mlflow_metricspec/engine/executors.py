"""Runs a scan over a table on this machine, or hands it to Spark."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Protocol

import numpy as np

from ..core import limits
from ..core.batch import Source, is_spark
from ..core.progress import with_progress
from ..core.threads import in_order
from .scan import Scan, State


class Executor(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    def run(self, scan: Scan) -> State: ...


def executor_of(data: Any) -> Executor:
    """`data` is a `Source`, a Spark DataFrame, or already a `Executor`."""
    if is_spark(data):
        from .spark import SparkExecutor

        return SparkExecutor(data)
    return data if hasattr(data, "run") else LocalExecutor(data)


@dataclass(frozen=True)
class LocalExecutor:
    source: Source

    @property
    def names(self) -> Sequence[str]:
        return self.source.names

    def run(self, scan: Scan) -> State:
        # Freeing a block this large raises glibc's mmap threshold, so the batches' arrays reuse memory.
        np.empty(30 * 2**20, np.uint8)
        batches = with_progress(self.source.batches(scan.reader.wanted, scan.batch_rows), self.source, "Reading")
        if not self.source.in_memory:
            scan = replace(scan, exact_values=limits.EXACT_VALUES)
        return reduce(scan.merge, in_order(scan.summarize, batches), State())
