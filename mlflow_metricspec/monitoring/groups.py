"""The groups of `monitor.adjust_for`: assigns rows to them, counts their rows, and gives the rows other weights.

A *group* is the rows that share their slice in every entry of `adjust_for`, such as "segment = new, region = west".
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ..core import limits
from ..core.errors import DataError, quote_values
from ..core.rows import Array, Floats
from ..core.statistic import Summary
from ..engine.executors import make_executor, run_scan
from ..engine.reader import CheckedBatch, Reader
from ..engine.scan import GroupKey, GroupState, Scan, ScanState
from ..engine.slicing import Slicer, SliceTexts, to_slice_keys
from ..result.records import describe_slice
from ..table.batch import Batch, locate_in_subset
from ..table.cells import Cells
from .tables import ScoredTable

Group = SliceTexts
"""A group's value in each column of each entry of `adjust_for`, spelled by `to_slice_keys`."""

WHOLE_TABLE = ""
"""The name of the only period of a table that is not cut into periods, as the reference is not."""

_CLUSTER_SLOTS = 64  # clusters are counted by how many of these slots they fill, which is exact enough for a few


@dataclass(frozen=True)
class Grouping:
    """Assigns a table's rows to their periods and groups."""

    slicers: Sequence[Slicer]
    """One for each entry of `adjust_for`."""
    period_slicer: Slicer | None = None

    @property
    def all_slicers(self) -> list[Slicer]:
        """The slicers whose columns `assign` reads."""
        return [*self.slicers, self.period_slicer] if self.period_slicer else list(self.slicers)

    def assign(self, cells: Mapping[str, Cells]) -> tuple[Array, list[tuple[str, Group]]]:
        """Return each row's code, and the pairs of a period and a group that the codes index. All of them occur."""
        codes, groups = self.slicers[0].assign(cells)
        for slicer in self.slicers[1:]:
            codes, groups = _cross(codes, groups, *slicer.assign(cells))
            if len(groups) > limits.SLICE_VALUES:
                raise self.make_limit_error()
        period_codes: Array = np.zeros(len(codes), np.intp)
        periods: list[SliceTexts] = [(WHOLE_TABLE,)]
        if self.period_slicer is not None:
            period_codes, periods = self.period_slicer.assign(cells)
        codes, pairs = _cross(period_codes, periods, codes, [to_slice_keys(group) for group in groups])
        return codes, [(str(pair[0]), pair[1:]) for pair in pairs]

    def describe(self, group: Group) -> str:
        """Return a group as a reader sees it, such as "segment = new, region = west"."""
        columns = [column for slicer in self.slicers for column in slicer.columns]
        return describe_slice(dict(zip(columns, group, strict=True)))

    def make_limit_error(self) -> DataError:
        """Return the error for a table with too many groups."""
        return DataError(
            f"`monitor.adjust_for` makes more than {limits.SLICE_VALUES:,} groups of "
            f"{quote_values([slicer.name for slicer in self.slicers])}, which is the limit. Adjust for fewer columns, "
            "or for slices with a few `bins`."
        )


def _cross(
    codes: Array, slices: Sequence[SliceTexts], other_codes: Array, other_slices: Sequence[SliceTexts]
) -> tuple[Array, list[SliceTexts]]:
    """Return each row's code for its pair of slices, and the pairs that occur, with the texts of both joined."""
    pair_codes = codes.astype(np.intp) * len(other_slices) + other_codes
    is_present = np.bincount(pair_codes) > 0
    indexes = [divmod(code, len(other_slices)) for code in np.flatnonzero(is_present).tolist()]
    return (is_present.cumsum() - 1)[pair_codes], [(*slices[index], *other_slices[other]) for index, other in indexes]


# Counting


class GroupSize(NamedTuple):
    """How much of one period, or of the reference, lies in one group."""

    share: float
    """The group's share of the weight of the labelled rows."""
    units: int
    """The number of its labelled rows or, if the spec has clusters, about that of their clusters."""


def count_groups(table: ScoredTable, grouping: Grouping) -> dict[str, dict[Group, GroupSize]]:
    """Return the size of each group that has labelled rows, by period. Raises DataError if the groups are too many."""
    is_clustered = table.reader.binding.cluster is not None
    binding = replace(table.reader.binding, slicers=grouping.all_slicers)  # which loads their columns
    reader = replace(table.reader, binding=binding, profiling=False, assigns_buckets=is_clustered)
    executor = make_executor(table.table, table.task.auxiliary)  # which does not number the rows
    state = run_scan(executor, _CountingScan(reader, {}, grouping=grouping), needs_rows=False)
    if len({key.values for key in state.groups}) > limits.SLICE_VALUES:
        raise grouping.make_limit_error()

    weights_by_period: dict[str, dict[Group, tuple[float, int]]] = {}
    for key, group_state in state.groups.items():
        [summary] = group_state.summaries
        assert isinstance(summary, _WeightBySlot)
        units = int(np.count_nonzero(summary.weights)) if is_clustered else group_state.rows
        weights_by_period.setdefault(str(key.slice_name), {})[key.values] = (float(summary.weights.sum()), units)
    sizes = {}
    for period, weights in weights_by_period.items():
        total = math.fsum(weight for weight, _ in weights.values())
        sizes[period] = {group: GroupSize(weight / total, units) for group, (weight, units) in weights.items()}
    return sizes


@dataclass
class _WeightBySlot(Summary):
    """The weight of some rows, by the slot of their cluster. Without clusters there is one slot."""

    weights: Floats

    def merge(self, other: Self) -> None:
        self.weights = self.weights + other.weights


@dataclass(frozen=True, kw_only=True)
class _CountingScan(Scan):
    """A scan that sums the weight of each group in each period. A key's `slice_name` is the period."""

    grouping: Grouping

    def summarize(self, batch: Batch) -> ScanState:
        with np.errstate(all="ignore"):
            checked = self.reader.read(batch)
        state = ScanState(checked.profile)
        rows = checked.rows
        if rows is None:
            return state
        codes, pairs = self.grouping.assign(checked.cells)
        slot_count = 1 if rows.bucket is None else _CLUSTER_SLOTS
        slots = codes if rows.bucket is None else codes * slot_count + rows.bucket % slot_count
        weights = np.bincount(slots, rows.weight, len(pairs) * slot_count).astype(np.float64).reshape(-1, slot_count)
        for (period, group), row_count, group_weights in zip(pairs, np.bincount(codes).tolist(), weights, strict=True):
            state.groups[GroupKey(period, group)] = GroupState(group, row_count, 0, [_WeightBySlot(group_weights)])
        return state


# Reweighting


def reweight(reader: Reader, grouping: Grouping, factors: Mapping[str, Mapping[Group, float]]) -> Reader:
    """Return a reader that multiplies each row's weight by the factor for its period and group.

    It leaves out the rows that have no factor.
    """
    columns = [use for slicer in grouping.all_slicers for use in slicer.list_column_usages()]
    reader = replace(reader, binding=replace(reader.binding, slicers=(), inspected_columns=columns))
    settings = {field.name: getattr(reader, field.name) for field in fields(reader)}
    return _ReweightingReader(**settings, grouping=grouping, factors=factors)


@dataclass(frozen=True, kw_only=True)
class _ReweightingReader(Reader):
    grouping: Grouping
    factors: Mapping[str, Mapping[Group, float]]

    def read(self, batch: Batch) -> CheckedBatch:
        checked = super().read(batch)
        rows = checked.rows
        if rows is None:
            return checked
        codes, pairs = self.grouping.assign(checked.cells)
        factors = np.array([self.factors.get(period, {}).get(group, 0.0) for period, group in pairs])[codes]
        rows = replace(rows, weight=factors if rows.weight is None else factors * rows.weight)
        if factors.all():
            return replace(checked, rows=rows)

        kept = np.flatnonzero(factors)
        if not len(kept):
            return CheckedBatch(checked.profile)
        kept_cells = {
            name: Cells(name, cells.array.take(kept), partial(locate_in_subset, cells.locate, kept))
            for name, cells in checked.cells.items()
        }
        row_hashes = None if checked.row_hashes is None else checked.row_hashes[kept]
        return CheckedBatch(checked.profile, rows.take(kept), kept_cells, row_hashes)
