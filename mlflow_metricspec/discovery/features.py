"""Encodes a column for the search for weak slices, and defines the conditions that describe a slice.

The search sees each column as a `Feature`, which gives every sampled row a small integer *code*:

- In a column of categories, each common category has a code, and the rare ones share the last.
- In a column of numbers, the codes are bins in increasing order, and the last one is for missing values.

A slice takes a *range* of consecutive codes, which for categories is always a single code. The range that the search
picks becomes a `Condition`, such as "region = west" or "30 <= age < 50", which can be tested on any other rows.

A column with many ranges has many chances to look weak by luck. So each range has a *penalty*, which is subtracted from
its squared z-score. The largest of k such scores is about 2·ln(k) in pure noise, and the penalties follow that.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import DataError
from ..core.labels import MISSING_NUMBER_PATTERN, normalize_spelling, to_slice_key, value_to_text
from ..core.rows import Array, Floats, cast_thresholds
from ..engine.slicing import Slicer, assign_bins, find_roundest_edge, strip_zero_decimals
from ..result.records import NumberRange
from ..table.arrow import is_fractional, is_text_type
from ..table.cells import Cells
from ..table.dates import is_date_column

MIN_SLICE_ROWS = 20
"""The fewest rows that a slice, and the rest beside it, must have in each half of the table."""
MAX_CATEGORY_LENGTH = 100
"""A column with a longer text is taken for free text."""

_FINE_BINS = 100
_COARSE_BINS = 10
_FEW_NUMBERS = 12  # up to so many distinct numbers are treated like categories that have an order
_MIN_BINNED_SLICE_VALUES = 4  # below a range, within it, above it, and missing
_MIN_ROWS_PER_CATEGORY = 5  # on average
_ALWAYS_ALLOWED_CATEGORIES = 20  # however few rows each has
_ROWS_CHECKED_FOR_DATES = 20
_MAX_VERSION_TEXTS = 100  # a column with more distinct texts is not checked for version numbers

_ID_OR_FREE_TEXT = "an id or free text"
_SINGLE_VALUE = "a single value"
# Such as "store_id", "storeId", or the "Unnamed: 0" and "__index_level_0__" that pandas writes.
_ID_COLUMN_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index)$|^unnamed|^__index)|[a-z](Id|ID)$")
# It does not match a code with a leading zero, such as 01.
_NUMBER_PATTERN = r"^[+-]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
_MISSING_OR_INFINITE_PATTERN = f"^(?:{MISSING_NUMBER_PATTERN}|(?i:[+-]?inf))?$"


@dataclass(frozen=True)
class HasText:
    """The condition that a column has this category or, for None, a missing value."""

    column: str
    text: str | None

    def mask_rows(self, cells: Cells) -> Array:
        """Return a mask of the cells that have the text, in any spelling that a spec's slice would count as equal."""
        keys = cells.to_texts(lambda text: to_slice_key(normalize_spelling(text))).fill_null("")
        return np.asarray(pc.equal(keys, to_slice_key(self.text or "")))

    def to_stored(self) -> list[str | None]:
        """Return the condition in the form of `Finding.where`."""
        return [self.text]


@dataclass(frozen=True)
class HasNumber:
    """The condition that a column has this number or, for None, no number."""

    column: str
    number: float | None

    def mask_rows(self, cells: Cells) -> Array:
        """Return a mask of the cells that have the number."""
        numbers = _read_numbers(cells)
        return np.asarray(np.isnan(numbers) if self.number is None else numbers == self.number)

    def to_stored(self) -> list[str | None]:
        """Return the condition in the form of `Finding.where`."""
        return [None if self.number is None else value_to_text(self.number)]


@dataclass(frozen=True)
class InRange:
    """The condition that a column has a number from `low` up to, but not including, `high`. None is an open end."""

    column: str
    low: float | None
    high: float | None

    def mask_rows(self, cells: Cells) -> Array:
        """Return a mask of the cells that lie in the range. A missing number does not."""
        numbers = _read_numbers(cells)
        reaches_low = numbers >= cast_thresholds(numbers.dtype, -np.inf if self.low is None else self.low)
        if self.high is None:
            return reaches_low
        return reaches_low & (numbers < cast_thresholds(numbers.dtype, self.high))

    def to_stored(self) -> NumberRange:
        """Return the condition in the form of `Finding.where`."""
        return {"from": self.low, "to": self.high}


Condition = HasText | HasNumber | InRange
"""What a row must have in one column to lie in a slice."""


def mask_slice(conditions: Sequence[Condition], cells_by_column: Mapping[str, Cells]) -> Array:
    """Return a mask of the rows that meet all the conditions."""
    masks = [condition.mask_rows(cells_by_column[condition.column]) for condition in conditions]
    return np.asarray(np.logical_and.reduce(masks))


class CodeRanges(NamedTuple):
    """The ranges of codes that a slice may take. Each array has the shape (ranges,)."""

    starts: Array
    stops: Array
    """The code after each range's last."""
    penalties: Floats
    """What is subtracted from each range's squared z-score: about what the luckiest range of its kind gains."""


@dataclass(frozen=True)
class Encoding:
    """One way to give each sampled row a code for its value in a column."""

    codes: Array
    """The code of each row, from 0 to `code_count` - 1."""
    code_count: int
    ranges: CodeRanges


@dataclass(frozen=True)
class Feature:
    """A column as the search sees it. It has two encodings, which differ only for a column with many numbers."""

    fine: Encoding
    """Up to about 100 bins. They serve for the column by itself, and to place the edges of any proposal."""
    coarse: Encoding
    """About 10 bins. They serve for the first look at a pair of columns, which has far more combinations."""
    coarse_starts: Array
    """The fine code at which each coarse code starts, followed by the number of fine codes."""
    make_condition: Callable[[int, int], Condition]
    """Returns the condition for the fine codes from a start up to a stop."""
    max_slice_values: int
    """The most values that the column would give a spec's slice, if a user pasted a finding into the spec."""
    is_binned: bool = False
    """Whether such a slice would need `bins`."""


class UnsearchableColumnError(Exception):
    """A column cannot be searched. The message says what it holds instead, such as "an id"."""


def encode_column(cells: Cells) -> Feature:
    """Return the feature for a column of the sample.

    Raises an UnsearchableColumnError if it holds ids, free text, dates, a single value or only rare values.
    """
    if not _is_numeric(cells.array):
        return _encode_categories(cells)
    numbers = _read_numbers(cells)
    sorted_numbers = np.sort(numbers[np.isfinite(numbers)])
    distinct = np.unique(sorted_numbers)
    are_integers = bool((distinct == np.trunc(distinct)).all())
    if are_integers and _ID_COLUMN_NAME.search(cells.name):
        return _encode_categories(cells)
    is_constant = len(distinct) == 1 and len(sorted_numbers) == len(numbers)
    if not len(distinct) or is_constant:
        raise UnsearchableColumnError(_SINGLE_VALUE)
    # By chance, n amounts within a span of r integers give about n²/2r equal pairs. If that is over 5, and there are
    # none, the numbers were made to be unique.
    are_unique = len(distinct) == len(sorted_numbers)
    if are_integers and are_unique and len(sorted_numbers) ** 2 > 10 * (distinct[-1] - distinct[0]):
        raise UnsearchableColumnError("an id")
    edges = _choose_bin_edges(sorted_numbers, distinct)
    exact_numbers = distinct.tolist() if are_integers and len(distinct) <= _FEW_NUMBERS else []
    return _encode_numbers(cells.name, numbers, edges, exact_numbers)


def _read_numbers(cells: Cells) -> Array:
    """Return the cells as numbers, with NaN for whatever is no number.

    Nothing has checked the searched columns, and a fault in one of them must not stop the evaluation.
    """
    array = cells.to_plain_array()
    if is_text_type(array.type):
        array = pc.utf8_trim_whitespace(array)
        array = pc.if_else(pc.match_substring_regex(array, _NUMBER_PATTERN), array, None).cast(pa.float64())
    return Cells(cells.name, array, cells.locate).to_numbers()


def _is_numeric(array: pa.Array) -> bool:
    """Return whether a column holds numbers. A CSV file has no types, so text counts too if all of it is numbers."""
    if not is_text_type(array.type):
        return pa.types.is_integer(array.type) or is_fractional(array)
    texts = pc.utf8_trim_whitespace(array.unique().drop_null())
    is_number = pc.match_substring_regex(texts, _NUMBER_PATTERN)
    is_missing_or_infinite = pc.match_substring_regex(texts, _MISSING_OR_INFINITE_PATTERN)
    if not (pc.any(is_number).as_py() and pc.all(pc.or_(is_number, is_missing_or_infinite)).as_py()):
        return False
    return len(texts) > _MAX_VERSION_TEXTS or not _are_versions(texts.to_pylist())


def _are_versions(texts: Sequence[str]) -> bool:
    """Return whether the texts are like 3.9 and 3.10. True numbers are padded with zeros only to an equal width."""
    decimals = [text.partition(".")[2] for text in texts if "." in text]
    widths = {len(digits) for digits in decimals}
    return len(widths) > 1 and any(re.fullmatch("[0-9]+0", digits) for digits in decimals)


def _encode_categories(cells: Cells) -> Feature:
    # If dates were categories, single days would pass for incidents, where the truth is a change that lasts.
    if is_date_column(replace(cells, array=cells.array.drop_null()[:_ROWS_CHECKED_FOR_DATES])):
        raise UnsearchableColumnError("dates, which a slice with a `period` shows")
    try:
        category_of_row, slices = Slicer("", (cells.name,)).assign({cells.name: cells})
    except DataError:  # such as more values than a slice may have
        raise UnsearchableColumnError(_ID_OR_FREE_TEXT) from None
    texts = [text for (text,) in strip_zero_decimals(slices)]
    max_categories = max(len(category_of_row) / _MIN_ROWS_PER_CATEGORY, _ALWAYS_ALLOWED_CATEGORIES)
    if len(texts) > max_categories or any(len(text or "") > MAX_CATEGORY_LENGTH for text in texts):
        raise UnsearchableColumnError(_ID_OR_FREE_TEXT)
    if len(texts) == 1:
        raise UnsearchableColumnError(_SINGLE_VALUE)
    common_categories = np.flatnonzero(np.bincount(category_of_row) >= MIN_SLICE_ROWS).tolist()
    if not common_categories:
        raise UnsearchableColumnError("too few rows of each value")

    # The codes follow the order of the texts, so that the order of the rows never breaks a tie.
    common_categories.sort(key=lambda category: texts[category] or "")
    common_count = len(common_categories)
    common_codes = np.arange(common_count)
    code_of_category = np.full(len(texts), common_count, np.uint16)  # the rare categories keep this last code
    code_of_category[common_categories] = common_codes
    ranges = CodeRanges(common_codes, common_codes + 1, np.full(common_count, 2 * np.log(common_count)))
    encoding = Encoding(code_of_category[category_of_row], common_count + 1, ranges)
    return Feature(
        fine=encoding,
        coarse=encoding,
        coarse_starts=np.arange(encoding.code_count + 1),
        make_condition=lambda start, _: HasText(cells.name, texts[common_categories[start]]),
        max_slice_values=len(texts),
    )


def _choose_bin_edges(sorted_numbers: Array, distinct: Array) -> list[float]:
    """Return round numbers that part all the distinct numbers or, if those are many, lie about a percentile apart."""
    landmarks = distinct  # each gets a bin of its own
    if len(distinct) > _FINE_BINS:
        percentile_midpoints = (2 * np.arange(_FINE_BINS) + 1) * len(sorted_numbers) // (2 * _FINE_BINS)
        landmarks = np.unique(sorted_numbers[percentile_midpoints])
        if len(landmarks) < _FINE_BINS:
            # One number fills several percentiles. If it is the lowest or the highest, as 0 often is, this sets it
            # apart from its neighbour too.
            landmarks = np.unique([*landmarks, *distinct[[1, -2]]])
    return [find_roundest_edge(low, high) for low, high in pairwise(landmarks)]


def _encode_numbers(column: str, numbers: Array, edges: Sequence[float], exact_numbers: Sequence[float]) -> Feature:
    """Return the feature for a column of numbers.

    Args:
        column: The column's name.
        numbers: The number in each sampled row, or NaN.
        edges: The increasing edges between the fine bins.
        exact_numbers: For a column of a few integers, the one number in each bin. Otherwise it is empty.
    """
    bin_count = len(edges) + 1
    code_count = bin_count + 1  # the last code is for missing numbers
    fine_codes = assign_bins(numbers, edges).astype(np.uint8)

    if bin_count <= _FEW_NUMBERS:
        coarse_starts = np.arange(code_count + 1)
    else:
        # A coarse bin starts after each fine bin whose end is nearest to a decile.
        cumulative_rows = np.bincount(fine_codes, minlength=bin_count)[:bin_count].cumsum()
        rows_at_deciles = cumulative_rows[-1] * np.arange(1, _COARSE_BINS) / _COARSE_BINS
        decile_starts = np.abs(cumulative_rows[:, None] - rows_at_deciles).argmin(axis=0) + 1
        coarse_starts = np.unique([0, *decile_starts, bin_count, code_count])
    coarse_of_fine_code = (np.searchsorted(coarse_starts, np.arange(code_count), side="right") - 1).astype(np.uint8)

    edge_digits = np.array([0, *(_count_significant_digits(edge) for edge in edges), 0])
    coarse_ranges = _list_bin_ranges(edge_digits[coarse_starts[:-1]])
    return Feature(
        fine=Encoding(fine_codes, code_count, _list_bin_ranges(edge_digits)),
        coarse=Encoding(coarse_of_fine_code[fine_codes], len(coarse_starts) - 1, coarse_ranges),
        coarse_starts=coarse_starts,
        make_condition=partial(_make_numeric_condition, column, edges, exact_numbers),
        max_slice_values=max(len(exact_numbers) + 1, _MIN_BINNED_SLICE_VALUES),
        is_binned=not exact_numbers,
    )


def _count_significant_digits(number: float) -> int:
    return len(Decimal(repr(number)).normalize().as_tuple().digits)


def _list_bin_ranges(edge_digits: Array) -> CodeRanges:
    """Return every range of consecutive bins except that of all bins, and last the range of the missing numbers.

    `edge_digits` has the number of significant digits in each edge of the bins, with 0 for the two open ends. A range
    is penalized for each edge that it needs, and a little for each digit, so that round edges are preferred.
    """
    bin_count = len(edge_digits) - 1
    starts, stops = np.triu_indices(bin_count + 1, 1)
    edge_counts = (starts > 0).astype(int) + (stops < bin_count)
    edge_penalty = 2 * np.log(min(bin_count, _COARSE_BINS))
    penalties = edge_penalty * edge_counts + (edge_digits[starts] + edge_digits[stops]) / 2
    if bin_count <= _FEW_NUMBERS:  # a single one of a few bins costs the same as a category
        penalties = np.where(stops - starts == 1, 2 * np.log(bin_count), penalties)
    has_edge = edge_counts > 0
    missing_code = bin_count
    return CodeRanges(
        starts=np.append(starts[has_edge], missing_code),
        stops=np.append(stops[has_edge], missing_code + 1),
        penalties=np.append(penalties[has_edge], 0),
    )


def _make_numeric_condition(
    column: str, edges: Sequence[float], exact_numbers: Sequence[float], start: int, stop: int
) -> Condition:
    """Return the condition for the bins from `start` up to `stop`. Bin i lies between `edges[i - 1]` and `edges[i]`."""
    bin_count = len(edges) + 1
    if start >= bin_count:
        return HasNumber(column, None)
    if exact_numbers and stop - start == 1:
        return HasNumber(column, exact_numbers[start])
    low = edges[start - 1] if start > 0 else None
    high = edges[stop - 1] if stop < bin_count else None
    return InRange(column, low, high)
