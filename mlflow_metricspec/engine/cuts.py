"""Gives each slicer its bins or periods. Quantiles and the order of a date's parts take a scan of their own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..core.rules import QuantileBins, Slice
from ..core.statistic import Summary
from ..spec.model import Spec
from ..statistics.distribution import Distribution
from ..table.batch import Batch, ColumnUsage
from ..table.cells import Cells
from ..table.dates import DateOrderEvidence
from .edges import quantile_edges
from .executors import Executor
from .passes import run_scan
from .reader import Reader
from .scan import ALL_ROWS, Group, Scan, State
from .slicing import Bins, Periods, Slicer

Edges = Mapping[str, Mapping[str, Sequence[float]]]
"""By slice and column: those that stand for its quantiles."""


def with_cuts(reader: Reader, spec: Spec, table: Executor, given: Edges) -> tuple[Reader, Edges]:
    """Also returns the edges of the quantiles, which are the `given` ones where there are any."""
    slicers = [(slicer, spec.slices[slicer.name]) for slicer in reader.binding.slicers]
    looks: dict[tuple[str, str], _Look] = {}
    for slicer, stated in slicers:
        for name, column in zip(stated.columns, slicer.columns, strict=True):
            if stated.period:
                looks[slicer.name, name] = _Look(
                    column, "key", partial(DateOrderEvidence.from_cells, period=stated.period)
                )
            elif isinstance(stated.get_bins_by_column().get(name), QuantileBins) and name not in given.get(
                slicer.name, {}
            ):
                looks[slicer.name, name] = _Look(column, "number", _finite_numbers)
    seen: dict[tuple[str, str], Any] = {}
    if looks:
        plain = replace(reader, bucketed=False).looking_at([(one.column, one.usage) for one in looks.values()])
        state = run_scan(table, _ColumnScan(plain, {}, looks=list(looks.values())))
        seen = dict(zip(looks, state.groups[ALL_ROWS].summaries, strict=True))
    edges = {slicer.name: found for slicer, stated in slicers if (found := _edges(slicer.name, stated, given, seen))}
    cut = [_cut(slicer, stated, edges.get(slicer.name, {}), seen) for slicer, stated in slicers]
    return replace(reader, binding=replace(reader.binding, slicers=cut)), edges


def _edges(name: str, stated: Slice, given: Edges, seen: Mapping[tuple[str, str], Any]) -> dict[str, list[float]]:
    return {
        column: list(given.get(name, {}).get(column) or quantile_edges(seen[name, column].sorted, binning.quantiles))
        for column, binning in stated.get_bins_by_column().items()
        if isinstance(binning, QuantileBins)
    }


def _cut(
    slicer: Slicer, stated: Slice, edges: Mapping[str, Sequence[float]], seen: Mapping[tuple[str, str], Any]
) -> Slicer:
    cuts: dict[str, Bins | Periods] = {}
    for name, column in zip(stated.columns, slicer.columns, strict=True):
        if stated.period:
            cuts[column] = Periods(stated.period, seen[slicer.name, name].infer_order(column, stated.period))
        elif binning := stated.get_bins_by_column().get(name):
            cuts[column] = Bins(tuple(edges[name] if isinstance(binning, QuantileBins) else binning))
    return replace(slicer, cuts=cuts)


def _finite_numbers(cells: Cells) -> Distribution:
    numbers = cells.to_numbers()
    return Distribution([(numbers[np.isfinite(numbers)], None)])


@dataclass(frozen=True)
class _Look:
    column: str
    usage: ColumnUsage
    summarize: Callable[[Cells], Summary]


@dataclass(frozen=True)
class _ColumnScan(Scan):
    """Summarizes cells, of the rows that are evaluated."""

    looks: Sequence[_Look] = ()

    def summarize(self, batch: Batch) -> State:
        with np.errstate(all="ignore"):
            checked = self.reader.read(batch)
        if checked.rows is None:
            return State(checked.profile)
        summaries = [look.summarize(checked.cells[look.column]) for look in self.looks]
        return State(checked.profile, {ALL_ROWS: Group((), len(checked.rows), 0, summaries)})
