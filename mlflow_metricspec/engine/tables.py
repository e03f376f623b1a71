"""Runs a scan over a table on this machine, or hands it to Spark."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Protocol

import numpy as np

from .. import limits
from ..batch import Source
from ..progress import with_progress
from ..threads import in_order
from .scan import Scan, State


class Table(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    def run(self, scan: Scan) -> State: ...


def is_spark(data: object) -> bool:
    """Whether this is a Spark DataFrame, without importing Spark."""
    return any(
        kind.__module__.startswith("pyspark.sql.") and kind.__name__ == "DataFrame" for kind in type(data).__mro__
    )


def table_of(data: Any) -> Table:
    """`data` is a `Source`, a Spark DataFrame, or already a `Table`."""
    if is_spark(data):
        from .spark import SparkTable

        return SparkTable(data)
    return data if hasattr(data, "run") else LocalTable(data)


@dataclass(frozen=True)
class LocalTable:
    source: Source

    @property
    def names(self) -> Sequence[str]:
        return self.source.names

    def run(self, scan: Scan) -> State:
        # Once so large a block has been freed, glibc keeps smaller ones at hand instead of asking the kernel anew.
        np.empty(30 * 2**20, np.uint8)
        batches = with_progress(self.source.batches(scan.reader.wanted, scan.batch_rows), self.source, "Reading")
        if not self.source.in_memory:
            scan = replace(scan, exact_values=limits.EXACT_VALUES)
        return reduce(scan.merge, in_order(scan.summarize, batches), State())
