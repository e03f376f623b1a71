"""Finds the periods of the monitored data, and counts the rows and the labels of each, in one scan.

A text such as 03/04/2026 has a date only once the whole column has shown whether the day comes first. So the scan
counts by the dates as they are written, and these are put into periods afterwards.

A *row* here is what the task's metrics count, so it is a whole query in a ranking. Rows with a weight of 0, or with the
spec's `ignore_label`, are not counted, just as in an evaluation.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from ..core import limits
from ..core.errors import DataError, quote_value
from ..core.periods import (
    Period,
    period_name_to_ordinal,
    period_ordinal_to_name,
)
from ..core.rows import Array
from ..core.statistic import Summary
from ..engine.executors import Executor, run_scan
from ..engine.missing_values import find_rows_without_output, find_unlabelled_rows
from ..engine.reader import Reader
from ..engine.scan import ALL_ROWS, CACHED_ROWS, GroupState, Scan, ScanState
from ..engine.slicing import Periods, Slicer
from ..table.batch import Batch
from ..table.cells import BatchCells, Cells, cell_to_text
from ..table.dates import DateOrderEvidence, factorize_dates

_ONE_TIME_FOR_EACH_QUERY = (
    "In monitoring, a query is one request with one time. If the same query is asked again, give each request an id of "
    "its own, and name the column that they share as `intervals.cluster`."
)


class PeriodSize(NamedTuple):
    """How many rows one period has."""

    rows: int = 0
    labelled: int = 0
    without_output: int = 0
    """How many of the rows lack a model's output, which only `missing: drop` allows."""


class Census(NamedTuple):
    """What the monitored data holds."""

    cut: Periods
    """Assigns the cells of the time column to their periods."""
    sizes: dict[str, PeriodSize]
    """Every period from the data's first to its last, including those without rows."""
    absent_groups: int
    """How many queries the judgements have, and the data lacks."""


def take_census(executor: Executor, reader: Reader, time_column: str, period: Period) -> Census:
    """Scan the monitored data, and return its periods with their sizes.

    Raises DataError if there are no rows or too many periods, or if a row lacks its time or the model's output.
    """
    binding = replace(reader.binding, slicers=[Slicer(time_column, (time_column,))])  # which loads that column
    scan = _CensusScan(replace(reader, binding=binding), {}, time_column=time_column, period=period)
    try:
        state = run_scan(executor, scan, needs_rows=False)
    except DataError as error:
        if scan.counts_row_groups and (error.repeated_key or "counts as one row" in str(error)):
            error.args = (f"{error} {_ONE_TIME_FOR_EACH_QUERY}",)
        raise
    counts = state.groups[ALL_ROWS].summaries[0] if state.groups else _DateCounts()
    assert isinstance(counts, _DateCounts)
    if not counts.locations:
        raise DataError("The data has no rows.")

    dates = _make_cells(time_column, counts.locations)
    cut = Periods(period, DateOrderEvidence.from_cells(dates, period).infer_order(time_column, period))
    codes, names = cut.assign(dates)
    period_by_text = {text: names[code] for text, code in zip(counts.locations, codes.tolist(), strict=True)}
    totals = {name: np.zeros(len(PeriodSize()), np.int64) for name in _list_periods(dates, period_by_text, cut)}
    for text, name in period_by_text.items():
        totals[str(name)] += counts.sizes[text]
    return Census(cut, {name: PeriodSize(*total.tolist()) for name, total in totals.items()}, counts.absent_groups)


def _list_periods(dates: Cells, period_by_text: Mapping[str, str | None], cut: Periods) -> list[str]:
    """Return every period from the first to the last. `dates` has a row for each key of `period_by_text`."""
    texts, names = list(period_by_text), list(period_by_text.values())
    if None in names:
        raise DataError(
            f"Column {dates.name!r} has no time in {dates.locate(names.index(None))}, so that row belongs to no "
            "period. Fill it in, or remove the row."
        )
    ordinals = [period_name_to_ordinal(str(name), cut.period) for name in names]
    first, last = min(ordinals), max(ordinals)
    if last - first >= limits.SLICE_VALUES:
        earliest, latest = (
            f"{quote_value(texts[row])} in {dates.locate(row)}" for row in map(ordinals.index, (first, last))
        )
        raise DataError(
            f"Column {dates.name!r} runs from {earliest} to {latest}. That is {last - first + 1:,} {cut.period}s, and "
            f"the limit is {limits.SLICE_VALUES:,} periods. If one of these dates is a stray, correct it. Otherwise "
            "pass fewer rows, or choose a longer `monitor.period`."
        )
    return [period_ordinal_to_name(ordinal, cut.period) for ordinal in range(first, last + 1)]


def _make_cells(name: str, locations: Mapping[str, str]) -> Cells:
    """Return a column with each of these texts once, which messages locate where the data has them."""
    return Cells(name, pa.array(list(locations), pa.string()), list(locations.values()).__getitem__)


@dataclass
class _DateCounts(Summary):
    """The rows of each date, by the date's text without its time of day. A missing date is ""."""

    sizes: dict[str, Array] = field(default_factory=dict)
    """The fields of `PeriodSize`, in their order."""
    locations: dict[str, str] = field(default_factory=dict)
    """The location of the first row with each date, such as "row 7"."""
    absent_groups: int = 0

    @classmethod
    def from_cells(cls, times: Cells, period: Period, masks: Sequence[Array]) -> Self:
        """Count the rows of each mask, given one for each field of `PeriodSize`. Raises DataError for a bad date."""
        dates = factorize_dates(times)
        sizes = np.transpose([np.bincount(dates.codes[mask], minlength=len(dates.values)) for mask in masks])
        counts = cls()
        for code, row in sorted(dates.first_rows.items(), key=lambda item: item[1]):
            text = cell_to_text(dates.values[code]) or ""
            counts.merge(cls({text: sizes[code]}, {text: times.locate(row)}))
        DateOrderEvidence.from_cells(_make_cells(times.name, counts.locations), period)  # only for its errors
        return counts

    def merge(self, other: Self) -> None:
        for text, sizes in other.sizes.items():
            self.sizes[text] = self.sizes.get(text, 0) + sizes
            self.locations.setdefault(text, other.locations[text])
        self.absent_groups += other.absent_groups


@dataclass(frozen=True, kw_only=True)
class _CensusScan(Scan):
    """A scan that counts the rows by date, and decodes none."""

    time_column: str
    period: Period

    @property
    def batch_rows(self) -> int:
        return min(super().batch_rows, CACHED_ROWS)  # since a date, unlike a slice, has hardly any fixed cost

    @property
    def counts_row_groups(self) -> bool:
        """Whether all rows of a query count as one."""
        row_grouping = self.reader.decoder.row_grouping
        return row_grouping is not None and row_grouping.becomes_one_row

    def summarize(self, batch: Batch) -> ScanState:
        counts = _DateCounts()
        if self.counts_row_groups and batch.group_bounds is not None:
            counts.absent_groups = int(np.count_nonzero(np.diff(batch.group_bounds) == 0))
        if len(batch):
            with np.errstate(all="ignore"):
                selected = self.reader.select_rows(batch)
            if len(selected.batch_cells) < len(batch):  # the dates of the other rows must be valid too
                counts.merge(self._count_unjudged_groups(batch, selected.row_group_indexes))
            if len(selected.batch_cells):
                counts.merge(self._count_selected_rows(selected.batch_cells))
        return ScanState(groups={ALL_ROWS: GroupState(texts=(), rows=len(batch), digest=0, summaries=[counts])})

    def _count_selected_rows(self, batch_cells: BatchCells) -> _DateCounts:
        is_unlabelled = find_unlabelled_rows(batch_cells, self.reader.binding, self.reader.decoder)
        masks = [np.ones(len(batch_cells), bool), ~is_unlabelled, self._find_rows_without_output(batch_cells)]
        return _DateCounts.from_cells(batch_cells.cells[self.time_column], self.period, masks)

    def _count_unjudged_groups(self, batch: Batch, judged_groups: Array | None) -> _DateCounts:
        """Return every date of the batch, with a row for each query that the task left out for lack of judgements."""
        batch_cells = BatchCells(batch)
        no_rows = np.zeros(len(batch), bool)
        starts_unjudged_group, lacks_output = no_rows.copy(), no_rows.copy()
        if judged_groups is not None and batch.group_bounds is not None:
            bounds = np.unique(batch.group_bounds)  # of the groups that have rows
            is_unjudged = np.ones(len(bounds) - 1, bool)
            is_unjudged[judged_groups] = False
            if is_unjudged.any():
                starts = bounds[:-1][is_unjudged]
                in_unjudged_group = np.repeat(is_unjudged, np.diff(bounds))
                lacks_output[in_unjudged_group] = self._find_rows_without_output(batch_cells.filter(in_unjudged_group))
                starts_unjudged_group[starts] = True
                lacks_output[starts] = np.logical_or.reduceat(lacks_output, starts)
        masks = [starts_unjudged_group, no_rows, starts_unjudged_group & lacks_output]
        return _DateCounts.from_cells(batch_cells.cells[self.time_column], self.period, masks)

    def _find_rows_without_output(self, batch_cells: BatchCells) -> Array:
        reader = self.reader
        return find_rows_without_output(batch_cells, reader.binding, reader.decoder, may_lack=reader.drop_missing)
