"""A loss for each row, from any metric that is made of sums: how far the row moves the metric's formula.

For a mean that is the row's own term. For a ratio such as recall, its mean in a slice has the sign of the slice's
difference from all rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from ..core import limits
from ..core.errors import DataError
from ..core.rows import Array, Floats, Rows
from ..engine.groups import evaluate_metrics
from ..engine.scan import merged, summaries_of
from .contenders import Contender

_NUDGE = 1e-6  # of a table's size


def row_losses(contender: Contender, pieces: Sequence[Rows], better: str) -> Floats:
    """In the metric's units, and higher for a worse row."""
    plan, jobs = contender.plan, contender.plan.jobs[: contender.plan.metric_jobs]
    pooled = (summaries_of(jobs, replace(rows, bucket=None, bucket_count=1)) for rows in pieces)
    summaries: list[Any] = reduce(merged, pooled)
    found, weight = plan.found(summaries), summaries[0].weight
    nudges: Any = _Nudges(summaries[1:])
    [estimate] = evaluate_metrics(plan, contender.classes, found, nudges).values()
    if estimate.resamples is None:
        raise DataError(f"in the half of the rows that is searched, {estimate.reason or estimate.no_interval}.")
    slopes = nudges.slopes(estimate.resamples)

    def moves(rows: Rows) -> Floats:
        apart = replace(rows, bucket=np.arange(len(rows), dtype=np.int32), bucket_count=len(rows))
        tables: list[Any] = summaries_of(jobs[1:], apart)  # of one bucket for each row
        moved: Floats = np.sum(
            [table.combine_cells(slope) for table, slope in zip(tables, slopes, strict=True)], axis=0
        )
        return moved if rows.weight is None else moved / rows.weight

    influence = np.concatenate([moves(rows) for rows in pieces]) * weight
    values = estimate.value + influence - np.average(influence, weights=weights_of(pieces))
    return np.asarray(values if better == "lower" else -values)


def weights_of(pieces: Sequence[Rows]) -> Floats | None:
    weights = [rows.weight for rows in pieces if rows.weight is not None]
    return np.concatenate(weights) if weights else None


@dataclass(frozen=True)
class _Nudges:
    """In place of resamples: the sums as they are, and then with each cell in turn a little higher."""

    tables: Sequence[Any]
    level: None = None

    @property
    def counts(self) -> Array:
        return np.zeros((1 + sum(table.cells for table in self.tables), 0))

    def blocks(self, width: int) -> list[Any]:
        if width > 3 * limits.MATRIX_CLASSES:
            raise DataError(f"it takes a metric of predicted labels for up to {limits.MATRIX_CLASSES:,} classes.")
        return [self]

    def sum_by_resample(self, sums: Any, reuse: bool = True, cells: Sequence[int] | None = None) -> Floats:
        start = next(start for table, start in zip(self.tables, self._starts(), strict=False) if table is sums)
        chosen = np.arange(sums.cells) if cells is None else np.array(cells)
        return np.asarray(sums.total()[chosen] + _step(sums) * (np.arange(len(self.counts))[:, None] == start + chosen))

    def skew(self, by_bucket: Floats) -> float:
        return 0.0

    def slopes(self, values: Floats) -> list[Floats]:
        changes = np.split(np.nan_to_num(values - values[0]), self._starts()[:-1])[1:]
        return [change / _step(table) for table, change in zip(self.tables, changes, strict=True)]

    def _starts(self) -> list[int]:
        return list(np.cumsum([1, *(table.cells for table in self.tables)]))


def _step(sums: Any) -> float:
    return _NUDGE * (float(np.abs(sums.total()).sum()) or 1.0)
