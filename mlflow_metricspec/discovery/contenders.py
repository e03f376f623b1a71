"""The candidate, and perhaps its baseline, read from the same batches under the one metric that is searched by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..core.rows import Rows
from ..engine.executors import Executor, executor_of
from ..engine.passes import reader_for
from ..engine.plan import Plan, setting_of
from ..engine.reader import Checked, Reader
from ..engine.scan import Scan
from ..models.stored_outputs import ScoredSource, StoredOutputs
from ..result.model import Result
from ..spec.model import Spec, reduce_to_metrics
from ..table.batch import Batch, ColumnUsage, Source
from ..tasks.base import Task

_COPIED_ROWS = 2**18


class Evaluated(NamedTuple):
    """One model's outputs in a table, the task that reads them, and their result."""

    table: Any
    task: Task
    result: Result


@dataclass(frozen=True)
class Contender:
    reader: Reader
    plan: Plan
    classes: Sequence[str]
    aliases: Mapping[str, str] = field(default_factory=dict)
    """What its columns are called beside the candidate's."""

    @classmethod
    def of(cls, spec: Spec, key: str, evaluated: Evaluated) -> Self:
        # With all its metrics, the reader drops the rows that the evaluation did.
        own = spec.model_copy(update={"metrics": {name: spec.metrics[name] for name in evaluated.result.metric_info}})
        reader = reader_for(own, evaluated.task, executor_of(evaluated.table, evaluated.task.auxiliary)).looking_at(())
        lean = reduce_to_metrics(spec, [key]).model_copy(update={"intervals": spec.intervals})
        plan = Plan.of(lean, setting_of(lean, evaluated.task, reader), reader.decoder)
        return cls(reader, plan, evaluated.result.data.classes)

    def wanted(self) -> list[tuple[str, ColumnUsage]]:
        return [(self.aliases.get(name, name), usage) for name, usage in self.reader.wanted.items()]


def side_by_side(spec: Spec, key: str, evaluated: Sequence[Evaluated]) -> tuple[Executor, list[Contender]]:
    """One table with the outputs of both. Two models that were run give theirs the same names."""
    contenders, tables = [Contender.of(spec, key, one) for one in evaluated], [one.table for one in evaluated]
    auxiliary = evaluated[0].task.auxiliary
    if tables[-1] is tables[0]:
        return executor_of(tables[0], auxiliary), contenders
    ours, theirs = contenders
    aliases = {name: f"{name} of the baseline" for name in theirs.reader.wanted}
    table = _with_copies(tables[0], tables[1], theirs.reader.wanted, aliases)
    return executor_of(table, auxiliary), [ours, replace(theirs, aliases=aliases)]


def _with_copies(ours: Source, theirs: Source, wanted: Mapping[str, ColumnUsage], aliases: Mapping[str, str]) -> Source:
    copies = StoredOutputs(ours.in_memory)
    for batch in theirs.batches(wanted, _COPIED_ROWS):
        copies.append({alias: batch.columns[name] for name, alias in aliases.items()})
    return ScoredSource(ours, copies, [*ours.names, *copies.names])


@dataclass(frozen=True)
class JointScan(Scan):
    """Its reader is the candidate's. A row's bucket decides its half, so a cluster lies in one of them."""

    rivals: Sequence[Contender] = ()

    @classmethod
    def over(cls, contenders: Sequence[Contender], looked_at: Sequence[str], **own: Any) -> Self:
        ours, *rivals = contenders
        further = [*(usage for one in rivals for usage in one.wanted()), *((name, "either") for name in looked_at)]
        # Only a profiling reader gives the rows' keys.
        return cls(replace(ours.reader.looking_at(further), profiling=True), {}, rivals=rivals, **own)

    def read(self, batch: Batch) -> tuple[Checked, list[Rows]]:
        """The rows of each contender, if any are left."""
        with np.errstate(all="ignore"):
            checked = self.reader.read(batch)
            found = [checked.rows]
            for one in self.rivals:
                columns = {name: batch.columns[one.aliases.get(name, name)] for name in one.reader.wanted}
                found.append(one.reader.read(replace(batch, columns=columns)).rows)
        return checked, [replace(rows, identify=None) for rows in found if rows is not None]

    @staticmethod
    def is_held_out(rows: Rows) -> Any:
        assert rows.bucket is not None
        return rows.bucket % 2 == 1
