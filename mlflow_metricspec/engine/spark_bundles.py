"""The grouping stage on Spark. The data and its companion are stacked, and one shuffle brings each bundle together."""

from collections.abc import Iterator, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.rows import Array
from ..table.arrow import contiguous, unpacked
from ..table.batch import Batch, Usage, spark_id, spark_name
from ..table.cells import Cells
from ..table.grouping import KeyRuns, arrangements, bundled
from ..table.row_groups import changes
from ..tasks.decoder import Bundling
from .reader import Reader
from .scan import Scan

_OFFSET_BITS = 33  # of monotonically_increasing_id, below the partition


def bundled_frame(frame: Any, companion: Any, reader: Reader, bundling: Bundling) -> Any:
    parts = [
        table.selectExpr(
            f"{spark_id(key)} as bundle",
            f"{side} as side",
            "monotonically_increasing_id() as place",
            *(f"{spark_name(name)} as column{side}_{at}" for at, name in enumerate(wanted)),
        )
        for side, (table, (key, wanted)) in enumerate(zip((frame, companion), _sides(reader, bundling), strict=False))
    ]
    stacked = reduce(lambda first, second: first.unionByName(second, allowMissingColumns=True), parts)
    return stacked.repartition("bundle").sortWithinPartitions("bundle", "place")


def bundled_batches(records: Iterator[pa.RecordBatch], scan: Scan, bundling: Bundling) -> Iterator[Batch]:
    for table in _whole_bundles(records, scan.batch_rows):
        sides = _sides(scan.reader, bundling)
        batches = [_side_of(table, side, wanted) for side, (_, wanted) in enumerate(sides)]
        runs = [KeyRuns.of([one], key, bundling.noun) for one, (key, _) in zip(batches, sides, strict=True)]
        yield from bundled([([one], one.columns) for one in batches], arrangements(runs), scan.batch_rows)


def _sides(reader: Reader, bundling: Bundling) -> list[tuple[str, Mapping[str, Usage]]]:
    """The key and the columns of the data, and of any companion."""
    second = [(key, reader.binding.wanted_of_companion(bundling))] if (key := bundling.companion_key) else []
    return [(bundling.key, reader.wanted), *second]


def _whole_bundles(records: Iterator[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """The last bundle of some records may go on in the next."""
    held: list[pa.RecordBatch] = []
    for record in records:
        is_full = sum(map(len, held)) + len(record) >= size
        if is_full and len(starts := changes(Cells("", record["bundle"], str))):
            yield pa.Table.from_batches([*held, record[: starts[-1]]])
            held, record = [], record[starts[-1] :]
        held.append(record)
    if held:
        yield pa.Table.from_batches(held)


def _side_of(table: pa.Table, side: int, wanted: Mapping[str, Usage]) -> Batch:
    table = table.filter(pc.equal(table["side"], side))
    columns = {name: contiguous(unpacked(table[f"column{side}_{at}"])) for at, name in enumerate(wanted)}
    return Batch(columns, 0, partial(_place_before_shuffle, np.asarray(table["place"])))


def _place_before_shuffle(places: Array, index: int) -> str:
    partition, before = divmod(int(places[index]), 2**_OFFSET_BITS)
    return place_on_spark(partition, before, 0)


def place_on_spark(partition: int, before: int, index: int) -> str:
    return f"row {before + index + 1:,} of partition {partition}"
