"""Whether two tables of a binary target and a score hold the same rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.rows import Rows
from ..spec.model import Spec
from ..table.hashing import Hashes, floats_to_bits, mix_in_place
from ..tasks.base import Task
from .executors import executor_of
from .passes import reader_for, run_scan
from .profile import IdSample
from .scan import ALL_ROWS, Job, Scan

_ONE = np.uint64(1)


def share_rows(spec: Spec, *tables: tuple[Any, Task]) -> bool:
    """Rows are known by their ids if both tables have some, and else by their scores."""
    by_id = all(task.columns.id for _, task in tables)
    samples = [_marks(spec, data, task, by_id) for data, task in tables]
    halvings = max(sample.halvings for sample in samples)
    for sample in samples:
        sample.merge(IdSample(halvings=halvings))
    ours, theirs = (sample.keys for sample in samples)
    if not (len(ours) and len(theirs)):
        return False
    if by_id:  # two tables may both count their rows from 0, but then their targets differ
        shared = np.isin(ours >> _ONE, theirs >> _ONE)
        return bool(shared.any() and np.isin(ours[shared], theirs).all())
    return np.array_equal(ours, theirs) or min(_excess(ours, theirs), _excess(theirs, ours)) > 4


def _excess(ours: Hashes, theirs: Hashes) -> float:
    """By how many standard errors more of our scores are among theirs than new rows' would be."""
    values, counts = np.unique(theirs, return_counts=True)
    chance = 1 - np.count_nonzero(counts == 1) / len(theirs)  # Good and Turing's estimate
    variance = (chance + 1 / len(theirs)) * (1 / len(ours) + 2 / len(theirs))
    return float((np.isin(ours, values).mean() - chance) / np.sqrt(variance))


def _marks(spec: Spec, data: Any, task: Task, by_id: bool) -> IdSample:
    table = executor_of(data)
    reader = replace(reader_for(spec, task, table), keyed=by_id)
    [marks] = run_scan(table, Scan(reader, {ALL_ROWS: [Job(_MarkAggregator())]})).groups[ALL_ROWS].summaries
    assert isinstance(marks, IdSample)
    return marks


@dataclass(frozen=True)
class _MarkAggregator:
    """A hash for each row, with its target in the lowest bit."""

    def summarize(self, rows: Rows) -> IdSample:
        keys: Any = rows.id_hashes
        if keys is None:  # in float32, to which one of the files may have rounded them
            keys = mix_in_place(floats_to_bits(rows.given_score.astype(np.float32).astype(np.float64)))
        return IdSample([keys >> _ONE << _ONE | rows.target.astype(np.uint64)])
