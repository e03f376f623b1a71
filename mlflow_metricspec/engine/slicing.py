"""Assigns each row to its slices, and chooses the edges of a numeric column's bins.

An entry of the spec's `slices` splits the rows by one or more columns. A *slice* is one of the resulting groups, such
as the rows with "region = west". A column is split by its distinct values, by bins of numbers, or by calendar periods.

An assignment is always a pair: a list of the slices, and an array with each row's *code*, its index into that list.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from ..core import limits
from ..core.errors import DataError
from ..core.labels import natural_sort_key, normalize_spelling, to_slice_key, value_to_text
from ..core.periods import Period
from ..core.rows import Array, cast_thresholds
from ..statistics.distribution import SortedValues
from ..table.batch import ColumnUsage
from ..table.cells import Cells, cell_to_text
from ..table.dates import DateOrder, factorize_periods

SliceTexts = tuple[str | None, ...]
"""One slice's value in each of its columns, such as ("west", "<30"). None stands for a missing value."""

_FLOAT_DIGITS = 17  # so many significant digits identify any float64


@dataclass(frozen=True)
class Bins:
    """Splits a numeric column at increasing edges. Each bin includes its lower edge."""

    edges: tuple[float, ...]
    usage: ClassVar[ColumnUsage] = "number"

    def assign(self, cells: Cells) -> tuple[Array, list[str | None]]:
        """Return each row's code, and the names of the bins followed by None for a missing number."""
        return assign_bins(cells.to_numbers(), self.edges), [*self.list_names(), None]

    def list_names(self) -> list[str]:
        """Return the names of the bins from low to high, such as "<30", "[30, 50)" and ">=50"."""
        edges = [value_to_text(edge) for edge in self.edges]
        inner_names = [f"[{low}, {high})" for low, high in pairwise(edges)]
        return [f"<{edges[0]}", *inner_names, f">={edges[-1]}"]


@dataclass(frozen=True)
class Periods:
    """Splits a column of dates into calendar periods, such as weeks."""

    period: Period
    date_order: DateOrder
    """Whether the day, the month or the year comes first in a date such as 03/04/26."""
    usage: ClassVar[ColumnUsage] = "key"

    def assign(self, cells: Cells) -> tuple[Array, list[str | None]]:
        """Return each row's code, and the names of the periods that occur, with None for a missing date."""
        dates, period_by_date_code = factorize_periods(cells, self.period, self.date_order)
        period_names = list(dict.fromkeys(period_by_date_code.values()))
        code_by_period = {name: code for code, name in enumerate(period_names)}
        new_codes = {date_code: code_by_period[name] for date_code, name in period_by_date_code.items()}
        return dates.map_codes(new_codes, np.int32), period_names


@dataclass(frozen=True)
class Slicer:
    """Splits the rows as one entry of the spec's `slices` says: into a slice for each combination of values."""

    name: str
    """The entry's key in the spec."""
    columns: tuple[str, ...]
    cuts: Mapping[str, Bins | Periods] = field(default_factory=dict)
    """The bins or periods of each column that has any. Any other column is split by its distinct values."""
    max_slices: ClassVar[int] = limits.SLICE_VALUES

    def list_column_usages(self) -> list[tuple[str, ColumnUsage]]:
        """Return each of the columns, with how it is to be read."""
        return [(column, self.cuts[column].usage if column in self.cuts else "key") for column in self.columns]

    def assign(self, cells: Mapping[str, Cells]) -> tuple[Array, list[SliceTexts]]:
        """Return each row's code, and the slices that the codes index. Some of these may have no rows.

        `cells` holds a batch's columns by name. Raises DataError if there are too many slices.
        """
        codes, texts = self._assign_column(cells[self.columns[0]])
        slices: list[SliceTexts] = [(text,) for text in texts]
        for column in self.columns[1:]:
            # Cross the slices so far with this column's values, and keep only the pairs that occur.
            column_codes, texts = self._assign_column(cells[column])
            pair_codes = codes.astype(np.int32) * len(texts) + column_codes
            present_pairs = np.flatnonzero(np.bincount(pair_codes))
            if len(present_pairs) > self.max_slices:
                raise self.make_limit_error()
            slices = [(*slices[pair // len(texts)], texts[pair % len(texts)]) for pair in present_pairs.tolist()]
            new_codes = np.zeros(present_pairs[-1] + 1, np.uint16)
            new_codes[present_pairs] = np.arange(len(present_pairs))
            codes = new_codes[pair_codes]
        return codes, slices

    def sort_slices(self, slices: list[SliceTexts]) -> list[SliceTexts]:
        """Return the slices in order: bins from low to high, numbers by value, periods in time, and missing last."""
        bin_ranks_by_column = []
        for column in self.columns:
            cut = self.cuts.get(column)
            bin_names = cut.list_names() if isinstance(cut, Bins) else []
            bin_ranks_by_column.append({name: rank for rank, name in enumerate(bin_names)})
        return sorted(slices, key=lambda texts: list(map(_make_sort_key, texts, bin_ranks_by_column)))

    def make_limit_error(self) -> DataError:
        """Return the error for a table that has more than `max_slices` slices."""
        problem = f"The slice {self.name!r} has more than {limits.SLICE_VALUES:,} values, which is the limit."
        if any(isinstance(cut, Periods) for cut in self.cuts.values()):
            return DataError(f"{problem} Choose a longer `period`.")
        return DataError(
            f"{problem} Is {' × '.join(map(repr, self.columns))} an id or a measurement? Slice by a column with a "
            "few values, or give numbers `bins` and dates a `period`. To keep one user's rows together in the "
            "intervals, use `intervals.cluster`."
        )

    def _assign_column(self, cells: Cells) -> tuple[Array, list[str | None]]:
        """Return each row's code in one column, and the texts that the codes index."""
        cut = self.cuts.get(cells.name)
        if cut is None:
            return self._assign_by_value(cells)
        codes, names = cut.assign(cells)
        if len(names) > self.max_slices + 1:  # one name may be the None of missing values
            raise self.make_limit_error()
        return codes, names

    def _assign_by_value(self, cells: Cells) -> tuple[Array, list[str | None]]:
        # Several spellings, such as "2" and "2.0", may be one value. They share a code, and the first one's text.
        spellings = cells.factorize(2 * self.max_slices)
        if spellings is None:
            raise self.make_limit_error()
        texts: list[str | None] = []
        code_by_key: dict[str | None, int] = {}
        new_codes = np.zeros(len(spellings.values), np.uint16)
        for spelling_code in spellings.first_rows:
            text = cell_to_text(spellings.values[spelling_code])
            key = None
            if text is not None:
                text = normalize_spelling(text)
                key = to_slice_key(text)
            if key not in code_by_key:
                code_by_key[key] = len(texts)
                texts.append(text)
            new_codes[spelling_code] = code_by_key[key]
        return new_codes.take(spellings.codes), texts


class FoldSlicer(Slicer):
    """Splits the rows into the folds of a cross-validation. Its columns are the repeat, if any, and the fold."""

    max_slices = limits.FOLDS

    def make_limit_error(self) -> DataError:
        return DataError(
            f"{' × '.join(map(repr, self.columns))} has more than {limits.FOLDS:,} values, which is the limit for "
            "folds. For leave-one-out predictions, leave `columns.fold` out."
        )


def to_slice_keys(texts: SliceTexts) -> SliceTexts:
    """Return the texts in the spelling by which slices are compared, in which "2.0" is "2"."""
    return tuple(None if text is None else to_slice_key(text) for text in texts)


def strip_zero_decimals(slices: list[SliceTexts]) -> list[SliceTexts]:
    """Return the slices with "2" in place of "2.0", in each column that holds only whole numbers.

    A table with missing values often stores whole numbers as floats, which is where the ".0" comes from.
    """
    columns = []
    for texts in zip(*slices, strict=True):
        keys = to_slice_keys(texts)
        are_whole_numbers = all(key is None or key.lstrip("-").isdigit() for key in keys)
        columns.append(keys if are_whole_numbers else texts)
    return list(zip(*columns, strict=True))


def _make_sort_key(text: str | None, bin_ranks: Mapping[str, int]) -> tuple[int, float, str]:
    """Return the sort key of a slice's value in one column. `bin_ranks` is empty unless that column has bins."""
    if text is None:
        return 2, 0.0, ""  # after the numbers and the other texts, whose natural keys start with 0 and 1
    if bin_ranks:
        return 0, bin_ranks[text], ""
    return natural_sort_key(text)


# The edges of bins


def assign_bins(numbers: Array, edges: Sequence[float]) -> Array:
    """Return each number's bin, from 0 to `len(edges)`, or `len(edges) + 1` for NaN. A bin includes its lower edge."""
    # NumPy sorts NaN last, so an edge of NaN sets the missing numbers apart.
    edges_and_nan = np.append(cast_thresholds(numbers.dtype, np.array(edges)), np.nan).astype(numbers.dtype)
    return np.searchsorted(edges_and_nan, numbers, side="right")


def find_quantile_edges(column: SortedValues, bin_count: int) -> tuple[float, ...]:
    """Return round edges that cut a column's numbers into `bin_count` bins of about equally many rows.

    Equal numbers share a bin, so many ties give fewer bins. There is always at least one edge.
    """
    if not len(column):
        return (0.0,)
    values = column.values
    levels = np.arange(1, bin_count) / bin_count + 1e-12  # the nudge keeps a third of 99 rows from rounding down to 32
    quantiles = values[column.find_quantile_indexes(levels)]
    bin_starts = values.searchsorted(quantiles)
    # If the lowest value fills a bin by itself, the next bin starts after its last copy.
    after_lowest = values.searchsorted(values[0], side="right")
    bin_starts = np.unique(np.maximum(bin_starts, after_lowest))
    bin_starts = bin_starts[bin_starts < len(column)]
    if not len(bin_starts):  # all numbers are equal
        return (float(str(values[0])),)  # through text, a float32 of 0.7 stays 0.7
    return tuple(find_roundest_edge(column.highs[start - 1], values[start]) for start in bin_starts)


def find_roundest_edge(lower: np.floating[Any], upper: np.floating[Any]) -> float:
    """Return the number with the fewest digits for which lower < edge ≤ upper, in the two floats' own precision.

    For 37 and 62 it is 50. Steps of 100, 50, 10, 5 and so on are tried in turn, and `upper` is rounded down to each.
    """
    if lower < 0 <= upper:
        return 0.0
    upper_decimal = Decimal(str(upper))
    leading_exponent = upper_decimal.adjusted()
    for exponent in range(leading_exponent + 1, leading_exponent - _FLOAT_DIGITS, -1):
        for step in (Decimal(1).scaleb(exponent), Decimal(5).scaleb(exponent - 1)):
            edge = float((upper_decimal / step).to_integral_value("ROUND_FLOOR") * step)
            if lower < type(upper)(edge) <= upper:
                return edge
    return float(upper_decimal)
