"""The bins in which a watched column's values are counted, and how cells are read as numbers, times or categories.

The reference alone chooses the bins, in drift_survey.py. Every kind of bins ends with one for missing values.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.labels import MISSING_NUMBER_PATTERN, normalize_spelling, to_label_key, to_slice_key
from ..core.rows import Array, cast_thresholds
from ..table.arrow import is_all_missing, is_text_type
from ..table.cells import Cells, cell_to_text, find_first_valid_row
from ..table.hashing import hash_texts

MISSING_BIN = "(missing)"
NEW_BIN = "(new)"

_MISSING_TEXT = f"^(?:{MISSING_NUMBER_PATTERN}|NaT)?$"
_TIME_ZONE = r"[T ].*(Z|[+-]\d\d(:?\d\d)?)$"
_MICROSECONDS = 1e6  # in a second
_SECONDS_BY_UNIT = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_NAME_DIGITS = range(3, 18)  # the significant digits that are tried for the edges in the bins' names


class Edge(NamedTuple):
    """The place where one bin of numbers ends and the next begins."""

    value: float
    is_above_value: bool = False
    """Whether the value itself lies in the lower bin. Usually it is the first of the upper bin."""


class BinAssignment(NamedTuple):
    """The bins of some values."""

    codes: Array
    """Each value's index into the bins."""
    is_new: Array | None = None
    """A mask of the values that are a category which the reference lacks, if there are any."""


@dataclass(frozen=True)
class NumberBins:
    """Bins between increasing edges. An infinite number lies in the first or the last of them."""

    edges: Sequence[Edge]
    dtype: np.dtype[np.floating]
    """The precision of the reference's numbers."""
    holds_dates: bool = False
    """Whether the numbers are the seconds since 1970."""
    kind: ClassVar[Literal["numbers"]] = "numbers"

    def assign(self, cells: Cells) -> BinAssignment:
        """Return the bin of each cell. Raises DataError for a cell that is not of the reference's kind."""
        numbers = read_dates(cells) if self.holds_dates else read_numbers(cells)
        # In the lower of the two precisions, a float32 of 0.7 ties with a float64 of 0.7.
        dtype = min(self.dtype, numbers.dtype, key=lambda dtype: dtype.itemsize)
        numbers = cast_thresholds(dtype, numbers)
        # For so few edges, a comparison with each is several times faster than a binary search.
        codes = np.isnan(numbers).view(np.uint8) * np.uint8(len(self.edges) + 1)
        thresholds = cast_thresholds(dtype, np.array([edge.value for edge in self.edges]))
        for edge, threshold in zip(self.edges, thresholds, strict=True):
            compare = np.greater if edge.is_above_value else np.greater_equal
            codes += compare(numbers, threshold).view(np.uint8)
        return BinAssignment(codes)

    @cached_property
    def names(self) -> list[str]:
        """The name of each bin, such as "<30", "[30, 50)", or "0" for a bin of one value."""
        if not self.edges:
            return ["(any value)", MISSING_BIN]
        values = sorted({edge.value for edge in self.edges})
        texts = dict(zip(values, _spell_dates(values) if self.holds_dates else _spell_numbers(values), strict=True))
        names = [f"<{texts[self.edges[0].value]}"]
        for low, high in pairwise(self.edges):
            opening = "(" if low.is_above_value else "["
            names.append(
                texts[low.value] if high.is_above_value else f"{opening}{texts[low.value]}, {texts[high.value]})"
            )
        last = self.edges[-1]
        return [*names, f"{'>' if last.is_above_value else '>='}{texts[last.value]}", MISSING_BIN]


@dataclass(frozen=True)
class CategoryReader:
    """Turns cells into the *keys* by which categories compare, so that 1, 1.0, "1" and true are one category."""

    holds_numbers: bool = False
    """Whether the reference has only numbers, so that a text such as "NaN" is a missing value."""
    keeps_zeros: bool = False
    """Whether "1.1" and "1.10" are two categories, as they are if the reference has both."""

    def read(self, cells: Cells) -> tuple[Array, list[str | None]]:
        """Return a code for each cell, and each code's key, or None if it is missing. Codes may share a key."""
        if not len(cells.array):
            return np.zeros(0, np.intp), [None]
        factorization = cells.factorize(len(cells.array))
        assert factorization is not None
        return factorization.codes, [self.to_key(value) for value in factorization.values]

    def to_key(self, value: object) -> str | None:
        """Return the key of one value, or None if it is missing."""
        text = cell_to_text(value)
        if text is None or (self.holds_numbers and re.fullmatch(_MISSING_TEXT, text.strip())):
            return None
        text = normalize_spelling(text.strip() if self.holds_numbers else text)
        return to_slice_key(text) if self.keeps_zeros else to_label_key(text)


@dataclass(frozen=True)
class CategoryBins:
    """A bin for each category of the reference, and one for all new ones.

    If the reference has a long tail of rare categories, then new ones turn up without any drift. Only the common ones
    then have a bin each. All others, whether rare or new, are spread over a few *shared* bins by a hash of their key.
    """

    reader: CategoryReader
    name_by_key: dict[str, str]
    """The categories that have their own bin, in the order of the bins."""
    shared_bins: int = 0
    rare_keys: frozenset[str] = frozenset()
    """The reference's categories that are in the shared bins."""
    expected_new_share: float = 0
    """The share of the rows that would have a new category without any drift."""
    kind: ClassVar[Literal["categories"]] = "categories"

    def assign(self, cells: Cells) -> BinAssignment:
        """Return the bin of each cell. Raises DataError for a list or a record."""
        codes, keys = self.reader.read(cells)
        bin_by_key: dict[str | None, int] = {key: index for index, key in enumerate(self.name_by_key)}
        bin_by_key[None] = len(self.names) - 1
        key_hashes = hash_texts(pa.array([key or "" for key in keys], pa.large_string()))
        other_bins = len(self.name_by_key) + (key_hashes % np.uint64(max(self.shared_bins, 1))).astype(np.int16)
        bins = np.array([bin_by_key.get(key, other) for key, other in zip(keys, other_bins.tolist(), strict=True)])
        is_new = np.array([key not in bin_by_key and key not in self.rare_keys for key in keys])
        return BinAssignment(bins.take(codes), is_new.take(codes) if is_new.any() else None)

    @cached_property
    def names(self) -> list[str]:
        """The name of each bin."""
        if self.shared_bins > 1:
            other_names = [f"(other {number})" for number in range(1, self.shared_bins + 1)]
        else:
            other_names = ["(other)" if self.shared_bins else NEW_BIN]
        return [*self.name_by_key.values(), *other_names, MISSING_BIN]


Bins = NumberBins | CategoryBins


def read_numbers(cells: Cells) -> Array:
    """Return the cells as floats, with NaN where missing, and durations and times of day as seconds.

    Raises DataError for a cell that is no number.
    """
    array = blank_missing_texts(cells)
    if pa.types.is_duration(array.type) or pa.types.is_time(array.type):
        ticks = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
        return replace(cells, array=ticks).to_numbers() * _SECONDS_BY_UNIT[array.type.unit]
    if array.null_count == len(array):  # such a column may have any type
        return np.full(len(array), np.nan)
    return replace(cells, array=array).to_numbers()


def read_dates(cells: Cells) -> Array:
    """Return the seconds since 1970, with NaN where missing. Raises DataError for a cell that is no date or time."""
    array = blank_missing_texts(cells)
    if is_all_missing(array):
        return np.full(len(array), np.nan)
    if is_text_type(array.type):
        zone = "UTC" if pc.any(pc.match_substring_regex(array, _TIME_ZONE)).as_py() else None
        try:
            array = array.cast(pa.timestamp("ns" if pc.any(pc.match_substring(array, ".")).as_py() else "us", zone))
        except pa.ArrowInvalid:
            raise cells.make_error(
                find_first_valid_row(array),
                "but dates whose drift is watched must all be written like 2026-01-31 or 2026-01-31 14:30:00, or have "
                "a date type.",
            ) from None
    if not (pa.types.is_date(array.type) or pa.types.is_timestamp(array.type)):
        raise cells.make_error(find_first_valid_row(array), "but in the reference it holds dates.")
    instants = array.cast(pa.timestamp("us", getattr(array.type, "tz", None)), safe=False)
    return replace(cells, array=instants.view(pa.int64())).to_numbers() / _MICROSECONDS


def blank_missing_texts(cells: Cells) -> pa.Array:
    """Return the cells as a plain array. Texts lose their outer spaces, and one such as "NA" or "null" becomes null."""
    array = cells.to_plain_array()
    if not is_text_type(array.type):
        return array
    texts = pc.utf8_trim_whitespace(array)
    return pc.if_else(pc.match_substring_regex(texts, _MISSING_TEXT), None, texts)


def _spell_numbers(values: Sequence[float]) -> list[str]:
    """Return the numbers with the fewest digits that keep them apart. No digit before the point is rounded off."""
    for digits in _NAME_DIGITS:
        texts = [f"{value:.0f}" if 10**digits <= abs(value) + 0.5 < 1e15 else f"{value:.{digits}g}" for value in values]
        if len(set(texts)) == len(values):
            break
    return texts


def _spell_dates(seconds: Sequence[float]) -> list[str]:
    """Return the instants as days or, if it takes that to keep them apart, with their times in UTC."""
    moments = [str(datetime.fromtimestamp(value, UTC).replace(tzinfo=None)) for value in seconds]
    days = [moment.partition(" ")[0] for moment in moments]
    return days if len(set(days)) == len(days) else moments
