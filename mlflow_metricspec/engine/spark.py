"""Runs a scan on Spark's executors. Only the merged state reaches the driver."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa
from pyspark import TaskContext, cloudpickle

from ..core import limits
from ..core.errors import DataError, MetricSpecError, PluginError
from ..plugins import registry
from ..table.batch import Batch, rebatch
from ..table.columns import quote_for_spark
from .scan import Scan, State
from .spark_row_groups import grouped_batches, grouped_frame, place_on_spark
from .spark_shares import StateShare, TooLarge, most_bytes, put_together, shipped

_TASKS = 200
_MERGERS = (16, 1)  # tasks at each level of the merge
# A state travels as small rows, since the JVM copies a row many times over, and batches 10,000 of them.
_PIECES, _PIECE_BYTES = "task long, place long, piece binary", 2**14
_PARTITION_ROWS = 2**40  # without an id, a row's position is its partition and its offset there

_Outcome = State | MetricSpecError | TooLarge


@dataclass(frozen=True)
class SparkExecutor:
    frame: Any
    auxiliary: Any = None

    @property
    def names(self) -> Sequence[str]:
        return list(self.frame.columns)

    def run(self, scan: Scan) -> State:
        scan = replace(scan, exact_values=limits.EXACT_VALUES)
        if row_grouping := scan.reader.decoder.row_grouping:
            wanted = grouped_frame(self.frame, self.auxiliary, scan.reader, row_grouping)
        else:
            wanted = self.frame.select([quote_for_spark(name) for name in scan.reader.wanted])
            # mapInArrow cannot take a name with a dot in it.
            wanted = wanted.toDF(*(f"column{at}" for at in range(len(scan.reader.wanted))))
        sent = _pickled(scan)
        most = most_bytes(self.frame.sparkSession.conf)
        wanted, shares, found = wanted.coalesce(self._most_tasks()), [StateShare()], list[State]()
        while shares:
            states = wanted.mapInArrow(partial(_summarize, sent, share := shares.pop(), most), _PIECES)
            for tasks in _MERGERS:
                states = states.repartition(tasks, "task").sortWithinPartitions("task", "place")
                states = states.mapInArrow(partial(_merge, sent, most, tasks == 1), _PIECES)
            outcome = _received([row.piece for row in states.collect()])
            if isinstance(outcome, MetricSpecError):
                raise outcome
            if isinstance(outcome, TooLarge):
                shares += share.split(outcome.parts)
            else:
                found.append(outcome)
        return reduce(put_together, found)

    def _most_tasks(self) -> int:
        """Each task sends one state, so their number bounds the shuffle, however many rows there are."""
        stated = self.frame.sparkSession.conf.get("spark.sql.shuffle.partitions")
        return max(_TASKS, int(stated) if stated.isdigit() else 0)


def _pickled(scan: Scan) -> bytes:
    """Plugins that are not installed packages travel with the scan."""
    already = cloudpickle.list_registry_pickle_by_value()
    loose = [module for module in registry.get_loose_modules() if module.__name__ not in already]
    for module in loose:
        cloudpickle.register_pickle_by_value(module)
    for kind in (*registry.get_metrics().values(), *registry.get_artifacts().values()):
        if kind.__pydantic_complete__:
            # For a class defined in a function, pydantic keeps that function's variables: the data, perhaps.
            kind.__pydantic_parent_namespace__ = None
    try:
        return bytes(cloudpickle.dumps(scan))
    except Exception as error:
        raise PluginError(f"A plugin holds something that cannot be sent to Spark's executors: {error}") from error
    finally:
        for module in loose:
            cloudpickle.unregister_pickle_by_value(module)


def _summarize(
    sent: bytes, share: StateShare, most: float, records: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    scan: Scan = pickle.loads(sent)
    row_grouping = scan.reader.decoder.row_grouping
    batches = (
        grouped_batches(records, scan, row_grouping)
        if row_grouping
        else rebatch(_batches(scan, records), scan.batch_rows)
    )
    yield from _in_pieces(_fold(scan, (share.of(scan.summarize(batch)) for batch in batches)), most, False)


def _merge(sent: bytes, most: float, is_last: bool, records: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    rows = (row for record in records for row in record.to_pylist())
    states = (_received([row["piece"] for row in own]) for _, own in groupby(rows, itemgetter("task")))
    yield from _in_pieces(_fold(pickle.loads(sent), states), most, is_last)


def _received(pieces: Sequence[bytes]) -> _Outcome:
    try:
        return pickle.loads(b"".join(pieces))  # type: ignore[no-any-return]
    except (EOFError, pickle.UnpicklingError) as error:  # a JVM that runs out of memory just stops sending
        raise DataError("Spark did not hand over a whole summary. Raise spark.driver.memory.") from error


def _fold(scan: Scan, states: Iterable[_Outcome]) -> _Outcome:
    """An expected error travels as a value. Raised, Spark would retry the task and then bury the message."""
    merged = State()
    try:
        for state in states:
            if not isinstance(state, State):
                return state
            merged = scan.merge(merged, state)
    except MetricSpecError as error:
        return error
    merged.compact()
    return merged


def _in_pieces(outcome: _Outcome, most: float, is_last: bool) -> Iterator[pa.RecordBatch]:
    packed = shipped(outcome, most, is_last) if isinstance(outcome, State) else pickle.dumps(outcome)
    starts, task = range(0, len(packed), _PIECE_BYTES), TaskContext.get()
    for first in range(0, len(starts), 256):
        places = starts[first : first + 256]
        pieces = pa.array([packed[at : at + _PIECE_BYTES] for at in places], pa.binary())
        columns = [pa.array([task.partitionId()] * len(places)), pa.array(places), pieces]
        yield pa.record_batch(columns, ["task", "place", "piece"])


def _batches(scan: Scan, records: Iterator[pa.RecordBatch]) -> Iterator[Batch]:
    """Yield each of Spark's record batches as a `Batch` of the columns that the scan reads."""
    partition, before = TaskContext.get().partitionId(), 0
    for record in records:
        columns = dict(zip(scan.reader.wanted, record.columns, strict=True))
        yield Batch(columns, partition * _PARTITION_ROWS + before, partial(place_on_spark, partition, before))
        before += len(record)
