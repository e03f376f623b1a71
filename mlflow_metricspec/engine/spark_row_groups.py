"""The grouping stage on Spark. The data and its auxiliary table are stacked, and one shuffle brings each row group together."""

from collections.abc import Iterator, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.rows import Array
from ..table.arrow import simplify_layout, to_contiguous
from ..table.batch import Batch, ColumnUsage
from ..table.cells import Cells
from ..table.columns import build_spark_id_sql, quote_for_spark
from ..table.row_groups import KeyRuns, batch_row_groups, find_value_changes, lay_out_groups
from ..tasks.decoder import RowGrouping
from .reader import Reader
from .scan import Scan

_OFFSET_BITS = 33  # of monotonically_increasing_id, below the partition


def grouped_frame(frame: Any, auxiliary: Any, reader: Reader, row_grouping: RowGrouping) -> Any:
    parts = [
        table.selectExpr(
            f"{build_spark_id_sql(key)} as row_group",
            f"{side} as side",
            "monotonically_increasing_id() as place",
            *(f"{quote_for_spark(name)} as column{side}_{at}" for at, name in enumerate(wanted)),
        )
        for side, (table, (key, wanted)) in enumerate(
            zip((frame, auxiliary), _sides(reader, row_grouping), strict=False)
        )
    ]
    stacked = reduce(lambda first, second: first.unionByName(second, allowMissingColumns=True), parts)
    return stacked.repartition("row_group").sortWithinPartitions("row_group", "place")


def grouped_batches(records: Iterator[pa.RecordBatch], scan: Scan, row_grouping: RowGrouping) -> Iterator[Batch]:
    for table in _whole_row_groups(records, scan.batch_rows):
        sides = _sides(scan.reader, row_grouping)
        batches = [_side_of(table, side, wanted) for side, (_, wanted) in enumerate(sides)]
        runs = [
            KeyRuns.from_batches([one], key, row_grouping.noun) for one, (key, _) in zip(batches, sides, strict=True)
        ]
        yield from batch_row_groups([([one], one.columns) for one in batches], lay_out_groups(runs), scan.batch_rows)


def _sides(reader: Reader, row_grouping: RowGrouping) -> list[tuple[str, Mapping[str, ColumnUsage]]]:
    """The key and the columns of the data, and of any auxiliary table."""
    second = [(key, reader.binding.wanted_of_auxiliary(row_grouping))] if (key := row_grouping.auxiliary_key) else []
    return [(row_grouping.key, reader.wanted), *second]


def _whole_row_groups(records: Iterator[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """The last row group of some records may go on in the next."""
    held: list[pa.RecordBatch] = []
    for record in records:
        is_full = sum(map(len, held)) + len(record) >= size
        if is_full and len(starts := find_value_changes(Cells("", record["row_group"], str))):
            yield pa.Table.from_batches([*held, record[: starts[-1]]])
            held, record = [], record[starts[-1] :]
        held.append(record)
    if held:
        yield pa.Table.from_batches(held)


def _side_of(table: pa.Table, side: int, wanted: Mapping[str, ColumnUsage]) -> Batch:
    table = table.filter(pc.equal(table["side"], side))
    columns = {name: to_contiguous(simplify_layout(table[f"column{side}_{at}"])) for at, name in enumerate(wanted)}
    return Batch(columns, 0, partial(_place_before_shuffle, np.asarray(table["place"])))


def _place_before_shuffle(places: Array, index: int) -> str:
    partition, before = divmod(int(places[index]), 2**_OFFSET_BITS)
    return place_on_spark(partition, before, 0)


def place_on_spark(partition: int, before: int, index: int) -> str:
    return f"row {before + index + 1:,} of partition {partition}"
