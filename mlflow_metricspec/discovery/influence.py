"""Gives each row a loss under any metric that is made of sums, so that one search serves them all.

A mean such as `mae` has a loss for each row already, but a ratio such as recall or F1 does not. So the metric is
linearized, by the delta method. Let θ be its formula over the sums S₁, ..., Sₖ, let W be the total weight of the rows,
and let sᵢⱼ be what row i adds to Sⱼ for each unit of its weight. The row's *influence* is

    uᵢ = W · Σⱼ (∂θ/∂Sⱼ) · sᵢⱼ

and its loss is θ + uᵢ − mean(u), negated if a higher θ is better. For a mean, that is the row's own term. For a ratio,
its mean in a slice is high where the metric in that slice is worse than over all rows.

The derivatives are finite differences, so the formula is only called, and a plugin's works too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self, cast

import numpy as np

from ..core import limits
from ..core.errors import DataError
from ..core.rows import Array, Floats, Rows
from ..engine.formulas import evaluate_metrics
from ..engine.resampling import SampleSize
from ..engine.scan import merge_summaries, summarize_rows
from ..statistics.sums import Sums
from .scans import SearchedModel

_RELATIVE_STEP = 1e-6  # the step of a finite difference, as a share of the summed magnitudes in its table
_COUNTS_PER_CLASS = 3  # with many classes: the true positives, the targets and the predictions


def compute_row_losses(model: SearchedModel, pieces: Sequence[Rows], better: str) -> Floats:
    """Return the loss of each row, in the metric's units, and higher for a worse row.

    Args:
        model: The model, with the metric that is searched by.
        pieces: The model's sampled rows, in batches. The losses come in the same order.
        better: The metric's better direction, "higher" or "lower".

    Raises:
        DataError: The metric is undefined on these rows, or has too many classes.
    """
    jobs = model.jobs
    summaries_by_piece = (summarize_rows(jobs, replace(rows, bucket=None, bucket_count=1)) for rows in pieces)
    summaries = reduce(merge_summaries, summaries_by_piece)
    sample_size = summaries[0]
    assert isinstance(sample_size, SampleSize)
    perturbations = _Perturbations(cast(list[Sums], summaries[1:]))

    # The engine takes the perturbations for resamples, and so gives the formula's value at each of them.
    scan_results = model.plan.make_scan_results(summaries)
    [metric_value] = evaluate_metrics(model.plan, model.classes, scan_results, cast(Any, perturbations)).values()
    if metric_value.resamples is None:
        raise DataError(f"in the half of the rows that is searched, {metric_value.reason or metric_value.no_interval}.")
    gradients = perturbations.compute_gradients(metric_value.resamples)

    def compute_effects(rows: Rows) -> Floats:
        """Return how far each row moves the formula, for each unit of its weight."""
        # Sums are kept by bucket. With a bucket for each row, they show what each row adds.
        separate_rows = replace(rows, bucket=np.arange(len(rows), dtype=np.int32), bucket_count=len(rows))
        tables = cast(list[Sums], summarize_rows(jobs[1:], separate_rows))
        effects_by_table = [table.combine_cells(gradient) for table, gradient in zip(tables, gradients, strict=True)]
        effects: Floats = np.sum(effects_by_table, axis=0)
        return effects if rows.weight is None else effects / rows.weight

    influences = np.concatenate([compute_effects(rows) for rows in pieces]) * sample_size.weight
    row_values = metric_value.value + influences - np.average(influences, weights=concat_weights(pieces))
    return np.asarray(row_values if better == "lower" else -row_values)


def concat_weights(pieces: Sequence[Rows]) -> Floats | None:
    """Return the weights of all these rows as one array, or None if the rows have no weights."""
    weights = [rows.weight for rows in pieces if rows.weight is not None]
    return np.concatenate(weights) if weights else None


@dataclass(frozen=True)
class _Perturbations:
    """Stands in for the engine's bootstrap resamples, to get all the finite differences from one call of a formula.

    A *cell* is one of the sums in a table. "Resample" 0 has the sums as they are. Each further one has a single cell a
    little higher, going through the tables in order. It has only those members of the engine's class that sums need.
    """

    tables: Sequence[Sums]

    @property
    def counts(self) -> Array:
        """An empty array with a row for each perturbation, since the engine takes their number from its length."""
        return np.zeros((1 + sum(table.cells for table in self.tables), 0))

    def split_into_blocks(self, width: int) -> list[Self]:
        """Return the perturbations as a single block. `width` is how many numbers the formula gets for each."""
        # There are about as many perturbations as numbers in each, so the memory grows with the square of the width.
        if width > _COUNTS_PER_CLASS * limits.MATRIX_CLASSES:
            raise DataError(f"it takes a metric of predicted labels for up to {limits.MATRIX_CLASSES:,} classes.")
        return [self]

    def sum_by_resample(self, sums: Sums, reuse: bool = True, cells: Sequence[int] | None = None) -> Floats:
        """Return one table's totals under each perturbation, of shape (perturbations, cells); None takes all cells."""
        start = next(start for table, start in zip(self.tables, self._list_starts(), strict=True) if table is sums)
        cell_indexes = np.arange(sums.cells) if cells is None else np.array(cells)
        is_raised = np.arange(len(self.counts))[:, None] == start + cell_indexes
        return np.asarray(sums.total()[cell_indexes] + _choose_step(sums) * is_raised)

    def compute_gradients(self, values: Floats) -> list[Floats]:
        """Return the formula's derivatives by the cells of each table, given its value under each perturbation."""
        changes = np.nan_to_num(values - values[0])
        return [
            changes[start : start + table.cells] / _choose_step(table)
            for table, start in zip(self.tables, self._list_starts(), strict=True)
        ]

    def _list_starts(self) -> list[int]:
        """Return the index of the perturbation that raises the first cell of each table."""
        return list(np.cumsum([1, *(table.cells for table in self.tables)]))[:-1]


def _choose_step(sums: Sums) -> float:
    size = float(np.abs(sums.total()).sum())
    return _RELATIVE_STEP * (size or 1.0)
