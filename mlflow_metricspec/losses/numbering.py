"""Adds a column to a table that says where each row stands, and which goes with the row wherever a scan moves it.

The column holds a row's *place*. On one machine, that is the number of rows before it. On Spark, it is the row's
partition in the high bits and its offset there in the low bits, since no task knows how many rows the others have. The
scan counts each partition's rows, and `PartitionSizes` then turns the places into row numbers.

The column is needed only on Spark, and where rows are gathered into groups. Any other batch knows where it starts.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ..core.rows import Array
from ..core.statistic import Summary
from ..table.batch import Batch, ColumnUsage, WrappedSource, get_column_names, is_spark

PLACE_COLUMN = "the place of the row"
NO_PLACE = 2**62
"""The place of a query that only the labels have. It comes after every row."""

_OFFSET_BITS = 33  # as in Spark's monotonically_increasing_id


def add_places(table: Any) -> Any:
    """Return a `Source` or a Spark DataFrame with the column `PLACE_COLUMN`, unless it has that already."""
    if PLACE_COLUMN in get_column_names(table):
        return table
    if is_spark(table):
        return table.selectExpr("*", f"monotonically_increasing_id() as `{PLACE_COLUMN}`")
    return _SourceWithPlaces(table)


def read_places(batch: Batch, indexes: Array) -> Array:
    """Return the places of a batch's rows at these indexes, and `NO_PLACE` for a negative index.

    A batch without the column must hold a stretch of the table's rows in their order.
    """
    if PLACE_COLUMN not in batch.columns:
        return batch.start + indexes.astype(np.int64)
    has_row = indexes >= 0
    places = np.full(len(indexes), NO_PLACE)
    places[has_row] = np.asarray(batch.columns[PLACE_COLUMN])[indexes[has_row]]
    return places


def find_first_place(batch: Batch) -> int:
    """Return the lowest place of a batch's rows, or `NO_PLACE` if it has a column of places and no row."""
    if PLACE_COLUMN not in batch.columns:
        return batch.start
    return int(_get_all_places(batch).min(initial=NO_PLACE))


def _get_all_places(batch: Batch) -> Array:
    return np.asarray(batch.columns[PLACE_COLUMN].cast(pa.int64()))  # the column of an empty batch may have no type


@dataclass(frozen=True)
class _SourceWithPlaces(WrappedSource):
    """As much of a `Source` as a scan needs."""

    @property
    def names(self) -> Sequence[str]:
        return [*self.source.names, PLACE_COLUMN]

    def batches(self, wanted: Mapping[str, ColumnUsage], size: int) -> Iterator[Batch]:
        from_source = {name: usage for name, usage in wanted.items() if name != PLACE_COLUMN}
        for batch in self.source.batches(from_source, size):
            places = pa.array(np.arange(batch.start, batch.start + len(batch)))
            yield replace(batch, columns={**batch.columns, PLACE_COLUMN: places})


@dataclass
class PartitionSizes(Summary):
    """The number of rows in each partition. A table that is not on Spark has one."""

    rows_by_partition: Counter[int] = field(default_factory=Counter)

    @classmethod
    def from_batch(cls, batch: Batch) -> Self:
        """Count the rows of one batch, including those that the evaluation leaves out."""
        if PLACE_COLUMN not in batch.columns:
            return cls(Counter({0: len(batch)}))
        places = _get_all_places(batch)
        if places.max(initial=0) < 2**_OFFSET_BITS:  # all are in the first partition
            return cls(Counter({0: len(batch)}))
        partitions, sizes = np.unique(places >> _OFFSET_BITS, return_counts=True)
        return cls(Counter(dict(zip(partitions.tolist(), sizes.tolist(), strict=True))))

    def merge(self, other: Self) -> None:
        self.rows_by_partition.update(other.rows_by_partition)

    def to_row_numbers(self, places: Array) -> pa.Array:
        """Return the number, counted from 1, of the row at each of these places, and null for `NO_PLACE`."""
        partitions = sorted(self.rows_by_partition)
        rows_before = np.cumsum([0, *(self.rows_by_partition[partition] for partition in partitions)])
        offsets = places & (2**_OFFSET_BITS - 1)
        numbers = rows_before[np.searchsorted(partitions, places >> _OFFSET_BITS)] + offsets + 1
        return pa.array(numbers, mask=places == NO_PLACE)
