"""Reads the watched columns of a table through the engine's executors, and counts their values by period and bin.

Drift concerns every row, with or without a label. So these scans (passes over the rows) do not use the task's decoder,
which needs a target. They read the cells themselves, together with each row's weight, cluster and period.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self, cast

import numpy as np

from ..core.rows import Array, Floats
from ..core.statistic import Summary
from ..engine.binding import ColumnBinding
from ..engine.executors import Executor
from ..engine.reader import Reader
from ..engine.scan import ALL_ROWS, CACHED_ROWS, GroupState, Scan, ScanState
from ..engine.slicing import Slicer
from ..table.batch import Batch, ColumnUsage
from ..table.cells import BatchCells, Cells
from ..table.hashing import Hashes, assign_buckets, mix_in_place
from ..tasks.decoder import DecodedBatch, Decoder, Prescan
from ..tasks.watched_outputs import WatchedOutput
from .drift_bins import Bins
from .psi import CLUSTER_GROUPS, BinCounts


class ColumnBatch(NamedTuple):
    """The values of one watched column in one batch. Each array has an entry for each value."""

    cells: Cells
    weights: Floats | None
    """None if all are 1. A row with several values shares its weight among them."""
    squares: Floats | None
    """The squared weight of each value's row, shared in the same way."""
    clusters: Hashes | None
    """A hash of each value's cluster, or None if the values are independent."""
    period_codes: Array
    """Indexes into `periods`."""
    periods: Sequence[str | None]
    """The periods' names. None stands for the rows without a time, and for all rows of the reference."""


@dataclass(frozen=True)
class WatchedTable:
    """How to read the watched columns of one table. All column names are spelled as in that table."""

    watched: Mapping[str, WatchedOutput]
    """The model's outputs and the features, by the names under which they are reported."""
    weight: str | None
    cluster_columns: Sequence[str] | None
    """The columns whose values the rows of a cluster share, or None if the rows are independent."""
    drops_missing: bool
    """Whether a row without a weight or a cluster is left out. Otherwise it is an error."""
    period_slicer: Slicer | None = None

    def list_column_usages(self, watched_names: Sequence[str]) -> list[tuple[str, ColumnUsage]]:
        """Return the columns to load in order to read these watched ones, with how each is used."""
        usages = [usage for name in watched_names for usage in self.watched[name].columns.items()]
        usages += [(name, "key") for name in self.cluster_columns or ()]
        if self.weight:
            usages.append((self.weight, "number"))
        if self.period_slicer:
            usages += self.period_slicer.list_column_usages()
        return usages

    def read(self, batch: Batch, watched_names: Sequence[str]) -> list[ColumnBatch]:
        """Return the values of each of these watched columns, or an empty list if no row of the batch counts."""
        batch_cells = self._select_rows(BatchCells(batch))
        if not len(batch_cells):
            return []
        cells = batch_cells.cells
        weights = None if self.weight is None else cells[self.weight].to_finite_numbers()
        clusters = None
        if self.cluster_columns is not None:
            clusters = np.zeros(len(batch_cells), np.uint64)
            for name in self.cluster_columns:
                clusters = mix_in_place(clusters + cells[name].hash_ids())
        period_codes = np.zeros(len(batch_cells), np.intp)
        periods: list[str | None] = [None]
        if self.period_slicer:
            codes, slices = self.period_slicer.assign(cells)
            period_codes = codes.astype(np.intp)
            periods = [period for (period,) in slices]

        squares = None if weights is None else weights**2
        column_batches = []
        for name in watched_names:
            output = self.watched[name]
            values, rows = output.read([cells[column] for column in output.columns])
            column_batch = ColumnBatch(values, weights, squares, clusters, period_codes, periods)
            column_batches.append(column_batch if rows is None else _share_rows(column_batch, rows))
        return column_batches

    def _select_rows(self, batch_cells: BatchCells) -> BatchCells:
        """Return the rows that count: those with a weight above 0, and with a cluster if there are any."""
        if self.weight:
            batch_cells = self._require_values(batch_cells, self.weight, "weight")
            weights = batch_cells.cells[self.weight].to_numbers()
            if (weights < 0).any():
                raise batch_cells.cells[self.weight].make_error(
                    np.argmax(weights < 0), "but a weight cannot be negative."
                )
            if not (weights > 0).all():
                batch_cells = batch_cells.filter(weights > 0)
        for name in self.cluster_columns or ():
            batch_cells = self._require_values(batch_cells, name, "cluster")
        return batch_cells

    def _require_values(self, batch_cells: BatchCells, column: str, role: str) -> BatchCells:
        cells = batch_cells.cells[column]
        is_missing = cells.find_missing()
        if is_missing is None:
            return batch_cells
        if not self.drops_missing:
            reason = f"but every row needs a {role}, with or without a label. Fill it in, or state `missing: drop`."
            raise cells.make_error(is_missing.argmax(), reason)
        return batch_cells.filter(~is_missing)


def _share_rows(batch: ColumnBatch, rows: Array) -> ColumnBatch:
    """Return the batch with an entry for each value, given one whose arrays have an entry for each row.

    Every row still counts once. The noise is that of picking one of its values at random, which errs on the safe side.
    """
    fractions = 1 / np.bincount(rows)[rows]
    return batch._replace(
        weights=fractions if batch.weights is None else fractions * batch.weights[rows],
        squares=fractions if batch.squares is None else fractions * batch.squares[rows],
        clusters=None if batch.clusters is None else batch.clusters[rows],
        period_codes=batch.period_codes[rows],
    )


def summarize_columns(
    executor: Executor, table: WatchedTable, summarizers: Mapping[str, Callable[[ColumnBatch], Summary]]
) -> dict[str, Summary]:
    """Scan the table once, and return the merged summary of each watched column that has a summarizer.

    The answer is empty if no row counts.
    """
    if not summarizers:
        return {}
    usages = table.list_column_usages(list(summarizers))
    binding = ColumnBinding(weight=None, id=None, cluster=None, fold=None, repeat=None, inspected_columns=usages)
    reader = Reader(binding, _NoDecoder(target=""), drop_missing=False)
    state = executor.run(_ColumnScan(reader, {}, table=table, summarizers=summarizers))
    return dict(zip(summarizers, state.groups[ALL_ROWS].summaries, strict=True)) if state.groups else {}


@dataclass
class CountsByPeriod(Summary):
    """One column's counts in each period that has rows."""

    counts: dict[str | None, BinCounts] = field(default_factory=dict)
    new_weights: dict[str | None, float] = field(default_factory=dict)
    """The weight of the values whose category the reference lacks."""

    @classmethod
    def from_batch(cls, bins: Bins, batch: ColumnBatch) -> Self:
        """Count the batch's values."""
        codes, is_new = bins.assign(batch.cells)
        period_count, bin_count = len(batch.periods), len(bins.names)

        def sum_by_bin(group_codes: Array, group_count: int, weights: Floats | None) -> Floats:
            sums = np.bincount(group_codes * bin_count + codes, weights, minlength=group_count * bin_count)
            return sums.astype(np.float64).reshape(period_count, -1, bin_count)

        squares = sum_by_bin(batch.period_codes, period_count, batch.squares)
        if batch.clusters is not None:
            groups = batch.period_codes * CLUSTER_GROUPS + assign_buckets(batch.clusters) % CLUSTER_GROUPS
            weights = sum_by_bin(groups, period_count * CLUSTER_GROUPS, batch.weights)
        else:
            weights = squares if batch.weights is None else sum_by_bin(batch.period_codes, period_count, batch.weights)
        new_weights = np.zeros(period_count)
        if is_new is not None:
            new_weight_by_value = is_new if batch.weights is None else is_new * batch.weights
            new_weights += np.bincount(batch.period_codes, new_weight_by_value, minlength=period_count)

        summary = cls()
        for code, period in enumerate(batch.periods):
            if weights[code].any():
                summary.counts[period] = BinCounts(weights[code], squares[code, 0])
                summary.new_weights[period] = float(new_weights[code])
        return summary

    def merge(self, other: Self) -> None:
        for period, counts in other.counts.items():
            own = self.counts.get(period)
            self.counts[period] = (
                BinCounts(own.weights + counts.weights, own.squares + counts.squares) if own else counts
            )
            self.new_weights[period] = self.new_weights.get(period, 0) + other.new_weights[period]


def count_columns(executor: Executor, table: WatchedTable, bins: Mapping[str, Bins]) -> dict[str, CountsByPeriod]:
    """Scan the table once, and return each watched column's counts."""
    counters = {name: partial(CountsByPeriod.from_batch, column_bins) for name, column_bins in bins.items()}
    summaries = summarize_columns(executor, table, counters)
    return {name: cast(CountsByPeriod, summaries.get(name, CountsByPeriod())) for name in bins}


@dataclass(frozen=True, kw_only=True)
class _ColumnScan(Scan):
    """A scan that gives each watched column's values to a function. Its `reader` only lists the columns to load."""

    table: WatchedTable
    summarizers: Mapping[str, Callable[[ColumnBatch], Summary]]

    @property
    def batch_rows(self) -> int:
        return min(super().batch_rows, CACHED_ROWS)  # since each column is passed over many times

    def summarize(self, batch: Batch) -> ScanState:
        with np.errstate(all="ignore"):
            column_batches = self.table.read(batch, list(self.summarizers))
            if not column_batches:
                return ScanState()
            pairs = zip(self.summarizers.values(), column_batches, strict=True)
            summaries = [summarize(column_batch) for summarize, column_batch in pairs]
        return ScanState(groups={ALL_ROWS: GroupState(texts=(), rows=len(batch), digest=0, summaries=summaries)})


class _NoDecoder(Decoder):
    """A decoder that asks for no column and no grouping of the rows, and is never called."""

    def list_required_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        return []

    def as_constant_baseline(self, prescan: Prescan) -> Self:
        raise NotImplementedError

    def decode(self, batch_cells: BatchCells, profiling: bool) -> DecodedBatch:
        raise NotImplementedError
