"""Gives the monitored data two things that it may lack: a column for targets yet to come, and numbers for its rows.

A table here is a `Source`, which can be read in batches again and again, or a Spark DataFrame.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..core.periods import period_name_to_ordinal
from ..engine.slicing import Periods
from ..table.batch import Batch, ColumnUsage, FeatureColumns, WrappedSource, is_spark
from ..table.cells import BatchCells
from ..table.columns import quote_for_spark

_NUMBERS_PER_PERIOD = 2**40


def add_empty_columns(table: Any, names: Sequence[str]) -> Any:
    """Return the table with further columns, in which every value is missing."""
    if not names:
        return table
    if is_spark(table):
        return table.selectExpr("*", *(f"cast(null as double) as {quote_for_spark(name)}" for name in names))
    return _SourceWithEmptyColumns(table, names)


def number_rows_by_period(table: Any, time_column: str, periods: Periods) -> Any:
    """Return the table with `Batch.row_numbers` that count each period's rows by themselves.

    Without ids, the bootstrap knows a row by its position. With these numbers, a period's resamples stay the same
    wherever the rows of other periods are added. Rows on Spark have no order, so such a table is returned as it is.
    """
    return table if is_spark(table) else _SourceWithRowNumbers(table, time_column, periods)


@dataclass(frozen=True)
class _SourceWithEmptyColumns(WrappedSource):
    empty_names: Sequence[str]

    @property
    def names(self) -> Sequence[str]:
        return [*self.source.names, *self.empty_names]

    def batches(self, wanted: Mapping[str, ColumnUsage], size: int, features: FeatureColumns = ()) -> Iterator[Batch]:
        from_source = {name: usage for name, usage in wanted.items() if name not in self.empty_names}
        # A batch needs at least one column to have a length.
        for batch in self.source.batches(from_source or {self.source.names[0]: "key"}, size, features):
            empty_columns = {name: pa.nulls(len(batch)) for name in self.empty_names if name in wanted}
            yield replace(batch, columns={**batch.columns, **empty_columns})


@dataclass(frozen=True)
class _SourceWithRowNumbers(WrappedSource):
    time_column: str
    periods: Periods

    def batches(self, wanted: Mapping[str, ColumnUsage], size: int, features: FeatureColumns = ()) -> Iterator[Batch]:
        rows_so_far: Counter[str] = Counter()
        for batch in self.source.batches({self.time_column: "key", **wanted}, size, features):
            if not len(batch):
                continue
            codes, names = self.periods.assign(BatchCells(batch).cells[self.time_column])
            numbers_by_period = []
            for name, rows in zip(map(str, names), np.bincount(codes).tolist(), strict=True):
                # Each period has numbers of its own. Otherwise, periods that are sorted alike would look paired.
                first_number = period_name_to_ordinal(name, self.periods.period) * _NUMBERS_PER_PERIOD
                numbers_by_period.append(first_number + rows_so_far[name] + np.arange(rows))
                rows_so_far[name] += rows
            row_numbers = np.empty(len(batch), np.int64)
            row_numbers[np.argsort(codes.astype(np.uint16), kind="stable")] = np.concatenate(numbers_by_period)
            yield replace(batch, row_numbers=row_numbers)
