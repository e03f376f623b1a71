"""The columns of one batch, read as numbers, as distinct values or as ids."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import DataError, quoted
from ..core.labels import MAY_BE_RESPELLED, MISSING, RATING_WORDS, is_list, record_text, respelled, spelling
from ..core.rows import Array, Floats, read_only
from .arrow import contiguous, is_period, is_text, is_text_view, to_arrow
from .batch import Batch, place_among
from .hashing import Words, integer_seeds, position_seeds, text_seeds

_INTEGER_ID = r"^(0|-?[1-9][0-9]{0,17})(\.0+)?$"
_NARROW = 2048  # integers this close together serve as their own codes


@dataclass(frozen=True)
class Coded:
    codes: Array
    """For each row, an index into `values`."""
    values: list[Any]
    first: dict[int, int]
    """Each code that occurs, to the first row that has it."""

    def looked_up(self, by_code: Mapping[int, int], dtype: type[np.integer[Any]]) -> Array:
        table = np.zeros(len(self.values), dtype)
        table[list(by_code)] = np.array(list(by_code.values()), dtype)
        return table.take(self.codes)

    def in_turn(self, numbers: Sequence[int], dtype: type[np.integer[Any]]) -> Array:
        """The same from a number for each code in `first`."""
        return self.looked_up(dict(zip(self.first, numbers, strict=True)), dtype)


@dataclass(frozen=True)
class Cells:
    name: str
    array: pa.Array
    place: Callable[[int], str]

    def fault(self, row: int | np.integer[Any], why: str) -> DataError:
        value = quoted(replace(self, array=self.array.slice(int(row), 1)).plain()[0].as_py())
        return DataError(f"Column {self.name!r} holds {value} in {self.place(int(row))}, {why}")

    def missing(self) -> Array | None:
        """Which rows hold null, NaN or blank text; None when none does."""
        array = self.array
        if pa.types.is_dictionary(array.type):
            blank = replace(self, array=array.dictionary).missing()
            if blank is None and not array.null_count:
                return None
            return replace(self, array=self.plain()).missing()
        if is_text(array.type):
            blank = pc.equal(pc.binary_length(pc.utf8_trim_whitespace(self.plain())), 0).fill_null(True)
            mask = blank.to_numpy(zero_copy_only=False)
        elif pa.types.is_floating(array.type):
            mask = np.isnan(array.to_numpy(zero_copy_only=False))
        else:
            mask = array.is_null().to_numpy(zero_copy_only=False)
        return mask if mask.any() else None

    def numbers(self) -> Array:
        """Floats in the column's own precision, or else float64. A missing value is NaN."""
        array = self.plain()
        kind = array.type
        if pa.types.is_decimal(kind):
            array = array.cast(pa.string())  # Arrow's direct cast can miss the nearest float
        if is_text(array.type):
            array = self._parsed(pc.utf8_trim_whitespace(array))
        elif pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
            array = array.cast(pa.float64(), safe=False)
        elif not pa.types.is_floating(kind):
            raise self._no_number(int(np.argmax(array.is_valid().to_numpy(zero_copy_only=False))))
        numbers: Array = array.to_numpy(zero_copy_only=False)
        return numbers

    def with_rating_words(self) -> Cells:
        """With 1 for yes, pass and true, 0 for their opposites, and null for words such as N/A."""
        return replace(self, array=rating_digits(array)) if is_text((array := self.plain()).type) else self

    def finite_numbers(self) -> Floats:
        numbers = np.asarray(self.numbers(), np.float64)
        if not np.isfinite(numbers.sum()):
            self.require_finite(numbers)
        return read_only(numbers)

    def require_finite(self, numbers: Array) -> None:
        if np.isnan(numbers).any():
            raise MissingCell
        if (infinite := np.isinf(numbers)).any():
            raise self.fault(infinite.nonzero()[0][0], "which is infinite.")

    def _parsed(self, texts: pa.Array) -> pa.Array:
        texts = pc.if_else(pc.equal(pc.binary_length(texts), 0), None, texts)
        try:
            return texts.cast(pa.float64())
        except pa.ArrowInvalid:
            low, high = 0, len(texts)
        while high - low > 1:  # Arrow does not say which row it was
            middle = (low + high) // 2
            try:
                texts[low:middle].cast(pa.float64())
                low = middle
            except pa.ArrowInvalid:
                high = middle
        raise self._no_number(low)

    def _no_number(self, row: int) -> DataError:
        cell = self.array[row].as_py()
        listed = isinstance(cell, list) or (isinstance(cell, str) and is_list(cell))
        return self.fault(row, f"which is {'a list, and ' * listed}not a number.")

    def coded(self, most: int) -> Coded | None:
        """The distinct values; None, and quickly, if there are more than `most`."""
        array = self.array
        if (narrow := _narrow_integers(array)) is not None:
            codes, values = narrow
        else:
            if pa.types.is_nested(array.type):
                what = "a record" if pa.types.is_struct(array.type) else "a list"
                row = np.argmax(array.is_valid().to_numpy(zero_copy_only=False))
                raise self.fault(row, f"which is {what}, but a cell must hold a single value.")
            if not pa.types.is_dictionary(array.type) or array.null_count or len(array.dictionary) > most:
                array = self.plain().dictionary_encode(null_encoding="encode")
            if len(array.dictionary) > most:
                return None
            codes, values = array.indices.to_numpy(), _python_values(array.dictionary)
        first = _first_rows(codes, len(values))
        return Coded(codes, values, first) if len(first) <= most else None

    def seeds(self) -> Words:
        """By value: 7, 7.0 and "7" are one id, so that a CSV file pairs with a Parquet file."""
        array = self.plain()
        if is_text(array.type) and (plain := _plain_text_seeds(array)) is not None and not is_period(self.array.type):
            return plain
        if (self.array.null_count or not pa.types.is_integer(self.array.type)) and self.missing() is not None:
            raise MissingCell
        if pa.types.is_nested(array.type):
            return text_seeds(pa.array(map(record_text, array.to_pylist()), pa.large_string()))
        if pa.types.is_integer(array.type):
            integers = array.to_numpy()
            if max(-int(integers.min()), int(integers.max())) < 10**18:
                return integer_seeds(integers)
            array = array.cast(pa.string())
        elif pa.types.is_floating(array.type):
            numbers = array.to_numpy().astype(np.float64)
            if (numbers == np.trunc(numbers)).all() and np.abs(numbers).max() < 1e18:
                return integer_seeds(numbers.astype(np.int64))
        texts = pc.utf8_trim_whitespace(array) if is_text(array.type) else None
        if texts is None or not pc.all(pc.string_is_ascii(texts)).as_py():
            texts = replace(self, array=array).texts(str)
        if is_text(array.type) and pc.any(pc.match_substring_regex(texts, MAY_BE_RESPELLED)).as_py():
            texts = replace(self, array=texts).texts(respelled)
        return _text_seeds(texts)

    def texts(self, spell: Callable[[str], str]) -> pa.Array:
        """Each cell's text after `spell`; null where it is missing."""
        coded = self.coded(len(self.array))
        assert coded is not None
        return pa.array([text and spell(text) for text in map(text_of, coded.values)], pa.string()).take(coded.codes)

    def plain(self) -> pa.Array:
        if is_period(self.array.type):
            return contiguous(to_arrow(self.array.to_pandas(), self.name))
        array = self.array.dictionary_decode() if pa.types.is_dictionary(self.array.type) else self.array
        return array.cast(pa.large_string()) if is_text_view(array.type) else array


class MissingCell(Exception):
    """A required cell is empty. The reader then looks for which, so a clean batch needs no such search."""


@dataclass(frozen=True)
class BatchCells:
    """The cells of a batch, without the rows that were left out."""

    batch: Batch
    kept: Array | None = None

    def __len__(self) -> int:
        return len(self.batch if self.kept is None else self.kept)

    def row(self, index: int) -> int:
        return index if self.kept is None else int(self.kept[index])

    def place(self, index: int) -> str:
        return self.batch.place(self.row(index))

    @cached_property
    def cells(self) -> dict[str, Cells]:
        # No place may lead back to this object: a cycle would keep the batch in memory until a collection.
        cells, kept = {}, self.kept
        for name, array in self.batch.columns.items():
            place = self.batch.places.get(name, self.batch.place)
            if kept is not None:
                array, place = array.take(kept), partial(place_among, place, kept)
            cells[name] = Cells(name, array, place)
        return cells

    def where(self, mask: Array) -> BatchCells:
        return BatchCells(self.batch, np.flatnonzero(mask) if self.kept is None else self.kept[mask])

    def position_seeds(self) -> Words:
        seeds = position_seeds(self.batch.start, len(self.batch))
        return seeds if self.kept is None else seeds[self.kept]


def _plain_text_seeds(texts: pa.Array) -> Words | None:
    """The quick way, for ids that are all words or all integers, with nothing to trim or respell."""
    texts = texts.cast(pa.large_string())
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    if texts.null_count or not len(texts) or (lengths := np.diff(offsets)).min() == 0:
        return None
    letters = np.frombuffer(data, np.uint8)
    first, used = letters[offsets[:-1]], letters[offsets[0] : offsets[-1]]
    if used.max() > ord("~") or letters[offsets[1:] - 1].min() <= ord(" "):
        return None
    if first.min() > ord("9"):
        return text_seeds(texts)
    are_digits = ord("0") <= used.min() and used.max() <= ord("9")
    if are_digits and lengths.max() <= 18 and not ((first == ord("0")) & (lengths > 1)).any():
        return integer_seeds(texts.cast(pa.int64()).to_numpy())
    return None


def _text_seeds(texts: pa.Array) -> Words:
    integral = pc.match_substring_regex(texts, _INTEGER_ID).to_numpy(zero_copy_only=False)
    seeds = np.empty(len(texts), np.uint64) if integral.all() else text_seeds(texts)
    if integral.any():
        digits = pc.list_element(pc.split_pattern(texts.filter(pa.array(integral)), ".", max_splits=1), 0)
        seeds[integral] = integer_seeds(digits.cast(pa.int64()).to_numpy())
    return seeds


def rating_digits(texts: pa.Array) -> pa.Array:
    words = pc.index_in(pc.ascii_lower(pc.utf8_trim_whitespace(texts)), pa.array(RATING_WORDS, texts.type))
    texts = pc.if_else(pc.match_substring_regex(texts, rf"^\s*{MISSING}\s*$"), None, texts)
    return pc.coalesce(pa.array(RATING_WORDS.values(), texts.type).take(words), texts)


def text_of(value: object) -> str | None:
    """A cell as text; None when it is missing."""
    if type(value) is int:
        return str(value)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    return spelling(value) or None


def _python_values(array: pa.Array) -> list[Any]:
    if pa.types.is_float32(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # 0.1, not 0.10000000149
    values: list[Any] = array.to_pylist()
    return values


def _narrow_integers(array: pa.Array) -> tuple[Array, list[Any]] | None:
    """Codes for the usual labels, 0 and 1 or small integers, without a hash table."""
    if array.null_count:
        return None
    if pa.types.is_boolean(array.type):
        bits = np.frombuffer(array.buffers()[1], np.uint8)[array.offset // 8 :]
        skip = array.offset % 8
        return np.unpackbits(bits, count=skip + len(array), bitorder="little")[skip:], [False, True]
    if not (pa.types.is_integer(array.type) or pa.types.is_floating(array.type)):
        return None
    numbers = array.to_numpy()
    low, high = numbers.min().item(), numbers.max().item()
    if not -_NARROW <= low <= high <= _NARROW:
        return None
    codes = numbers.astype(np.int16)
    if numbers.dtype.kind == "f" and not np.array_equal(codes, numbers):
        return None
    return (codes - np.int16(low) if low else codes), list(range(int(low), int(high) + 1))


def _first_rows(codes: Array, count: int) -> dict[int, int]:
    if count <= 4:
        found = ((code, int(np.argmax(codes == code))) for code in range(count))
        return {code: row for code, row in found if codes[row] == code}
    for part in (codes[: 32 * count], codes):  # the first rows nearly always hold every value
        first = np.full(count, len(codes))
        np.minimum.at(first, part, np.arange(len(part)))
        if first.max() < len(codes):
            break
    return {code: row for code, row in enumerate(first.tolist()) if row < len(codes)}
