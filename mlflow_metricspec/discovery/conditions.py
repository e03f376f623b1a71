"""What a row must meet in one column to lie in a proposed slice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.labels import normalize_spelling, to_slice_key, value_to_text
from ..core.rows import Array, cast_thresholds
from ..result.records import NumberRange
from ..table.arrow import is_text_type
from ..table.cells import Cells

NUMBER = r"^[+-]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"  # and not a code, such as 01


def numbers_in(cells: Cells) -> Array:
    """NaN for whatever is no number. Nothing has checked these columns, and no fault in them may stop an evaluation."""
    array = cells.to_plain_array()
    if is_text_type(array.type):
        array = pc.utf8_trim_whitespace(array)
        array = pc.if_else(pc.match_substring_regex(array, NUMBER), array, None).cast(pa.float64())
    return Cells(cells.name, array, cells.locate).to_numbers()


@dataclass(frozen=True)
class HasText:
    column: str
    text: str | None

    def holds(self, cells: Cells) -> Array:
        keys = cells.to_texts(lambda text: to_slice_key(normalize_spelling(text))).fill_null("")
        return np.asarray(pc.equal(keys, to_slice_key(self.text or "")))

    def stored(self) -> list[str | None]:
        return [self.text]


@dataclass(frozen=True)
class HasNumber:
    column: str
    number: float | None

    def holds(self, cells: Cells) -> Array:
        numbers = numbers_in(cells)
        return np.asarray(np.isnan(numbers) if self.number is None else numbers == self.number)

    def stored(self) -> list[str | None]:
        return [None if self.number is None else value_to_text(self.number)]


@dataclass(frozen=True)
class InRange:
    column: str
    low: float | None
    high: float | None

    def holds(self, cells: Cells) -> Array:
        numbers = numbers_in(cells)
        inside = numbers >= cast_thresholds(numbers.dtype, -np.inf if self.low is None else self.low)
        return inside if self.high is None else inside & (numbers < cast_thresholds(numbers.dtype, self.high))

    def stored(self) -> NumberRange:
        return {"from": self.low, "to": self.high}


Condition = HasText | HasNumber | InRange


def rows_meeting(conditions: Sequence[Condition], cells: Mapping[str, Cells]) -> Array:
    return np.asarray(np.logical_and.reduce([one.holds(cells[one.column]) for one in conditions]))
