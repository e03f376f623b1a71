"""Parses numbers in any locale's spelling, such as `1,234.5`, `1.234,5`, `1 234,5` and `1'234.5`.

A file has one decimal mark, the point or the comma, and the other of the two may separate thousands. Unless the user
states the mark, the first number that can be read in only one way decides it: `0,5` or `1,234.5` does, but `1,234` does
not. A number that stays ambiguous is an error, since a wrong guess would be off by a factor of a thousand.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import DataError, quote_value
from ...core.labels import MISSING_NUMBER_PATTERN, is_list_literal
from ..options import format_option
from .grid import Block, find_first_true, match_cells, may_contain, set_null

_MARK_NAMES = {".": "point", ",": "comma"}
_OTHER_MARK = {".": ",", ",": "."}
_MAX_CHARACTERS_IN_ADVICE = 30

_UNICODE_MINUS = "\u2212"
_SIGN = f"[+{_UNICODE_MINUS}-]?"
# Thousands separators that go with either decimal mark: the spaces in `1 234` and the apostrophes in `1'234`.
_SPACE_OR_APOSTROPHE = "[ \u00a0\u2009\u202f'\u2019]"
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"  # `e-3`, or nothing
_AMBIGUOUS_NUMBER = f"{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}"  # `1,234` or `-12.500`, but not `0,125` or `1234,567`
_HAS_DIGIT = r".*\pN.*"  # `12%` or `$5`
_SPREADSHEET_ERROR = "#.*"  # `#DIV/0!` or `#REF!`


def build_number_pattern(decimal_mark: str) -> str:
    """Return a regular expression for the numbers that are written with this decimal mark, "." or ","."""
    # The examples are for the decimal point.
    thousands_mark = "," if decimal_mark == "." else r"\."
    integer_part = "|".join(
        [
            "[0-9]+",  # 1234567
            f"[1-9][0-9]{{0,2}}(?:{thousands_mark}[0-9]{{3}})+",  # 1,234,567
            f"[1-9][0-9]{{0,2}}(?:{_SPACE_OR_APOSTROPHE}[0-9]{{3}})+",  # 1 234 567
            f"[1-9][0-9]?(?:{thousands_mark}[0-9]{{2}})+{thousands_mark}[0-9]{{3}}",  # 12,34,567, as in India
        ]
    )
    with_integer_part = f"(?:{integer_part})(?:[{decimal_mark}][0-9]*)?"  # 12, 12. or 12.5
    fraction_only = f"[{decimal_mark}][0-9]+"  # .5
    return f"{_SIGN}(?:(?:{with_integer_part}|{fraction_only}){_EXPONENT}|(?i:inf|infinity))"


def normalize_numbers(text: pa.Array, decimal_mark: str) -> pa.Array:
    """Respell numbers that are written with this decimal mark as Arrow parses them: `1.234,5` becomes `1234.5`."""
    text = pc.replace_substring_regex(text, f"{_SPACE_OR_APOSTROPHE}|[{_OTHER_MARK[decimal_mark]}]", "")
    text = pc.replace_substring(text, ",", ".")
    return pc.replace_substring(text, _UNICODE_MINUS, "-")


class _Cell(NamedTuple):
    """A cell's text, with the block of rows that holds it and its row there."""

    text: str
    block: Block
    row: int


class NumberParser:
    """Parses the numeric columns of one file, which share a decimal mark.

    The file is searched for its decimal mark only when a column first needs it, since that may take a whole pass.

    Args:
        read_numeric_text: Starts a new pass over the file. It yields the text of each numeric column in each block of
            rows, together with that block.
        locate: Turns a line into its location for a message, such as "line 9 of data.csv".
        stated_mark: The decimal mark that the user stated, or None.
        is_decimal_comma_likely: Whether the file looks saved under regional settings in which `1.234` may mean 1234.
    """

    def __init__(
        self,
        read_numeric_text: Callable[[], Iterator[tuple[pa.Array, Block]]],
        locate: Callable[[int], str],
        stated_mark: str | None,
        is_decimal_comma_likely: bool,
    ) -> None:
        self._read_numeric_text = read_numeric_text
        self._locate = locate
        self._stated_mark = stated_mark
        self._is_decimal_comma_likely = is_decimal_comma_likely

    @cached_property
    def decimal_mark(self) -> str | None:
        """The file's decimal mark, or None if the user stated none and no number shows it."""
        if self._stated_mark:
            return self._stated_mark
        if not self._deciding_cell:
            return None
        return "." if _is_match(self._deciding_cell.text, build_number_pattern(".")) else ","

    def parse_column(self, block: Block, name: str) -> pa.Array:
        """Return a block's column as float64, with null for an empty cell or a spelling such as `NA`.

        Raises a DataError for the first cell that is ambiguous or is not a number.
        """
        text = block.select_text_cells(name)
        values = self._parse_plain_numbers(text)
        if values is None:
            values = self._parse_any_numbers(
                set_null(text, where=match_cells(text, MISSING_NUMBER_PATTERN)), block, name
            )
        if name in block.floats:  # A workbook or JSON stores these cells as numbers already.
            return pc.coalesce(block.floats[name], values)
        return values

    @cached_property
    def _deciding_cell(self) -> _Cell | None:
        """The file's first cell that is a number with one of the two decimal marks only."""

        def fits_one_mark(text: pa.Array) -> pa.Array:
            return pc.xor(match_cells(text, build_number_pattern(".")), match_cells(text, build_number_pattern(",")))

        return self._find_first_cell(fits_one_mark)

    @cached_property
    def _has_thousands_separators(self) -> bool:
        """Whether the user stated the mark, or a number such as `1,234.5` shows that the file separates thousands.

        Knowing the decimal mark from `2.5` is not enough: a lone `1,234` in that file may be a typo.
        """
        if self._stated_mark:
            return True
        if not self.decimal_mark:
            return False
        number = build_number_pattern(self.decimal_mark)
        two_marks = f".*[{_OTHER_MARK[self.decimal_mark]}].*[.,].*"  # `1,234.5` or `1,234,567`
        example = self._find_first_cell(lambda text: pc.and_(match_cells(text, number), match_cells(text, two_marks)))
        return example is not None

    def _find_first_cell(self, make_mask: Callable[[pa.Array], pa.Array]) -> _Cell | None:
        """Search the file's numeric columns for the first cell that `make_mask` marks as true."""
        for text, block in self._read_numeric_text():
            row = find_first_true(make_mask(text))
            if row is not None:
                return _Cell(text[row].as_py(), block, row)
        return None

    def _parse_plain_numbers(self, text: pa.Array) -> pa.Array | None:
        """Parse a column of numbers such as `1234.5` or `1234,5` with one quick cast. Return None for any other."""
        if may_contain(text, b",") and self.decimal_mark == "," and not may_contain(text, b"."):
            text = pc.replace_substring(text, ",", ".")
        elif may_contain(text, b".") and not self._is_point_decimal():
            return None
        with suppress(pa.ArrowInvalid):
            values = text.cast(pa.float64())
            return set_null(values, where=pc.is_nan(values))
        return None

    def _is_point_decimal(self) -> bool:
        """Return whether `1.234` can safely be read with a decimal point."""
        if self.decimal_mark:
            return self.decimal_mark == "."
        return not self._is_decimal_comma_likely

    def _parse_any_numbers(self, text: pa.Array, block: Block, name: str) -> pa.Array:
        """Check every cell against the pattern of a number, and then parse it. Missing values must be null already."""
        # For cells without a point or comma either mark will do, which spares the search for the file's.
        known_mark = self.decimal_mark if may_contain(text, b".") or may_contain(text, b",") else "."
        decimal_mark = known_mark or "."
        thousands_mark = _OTHER_MARK[decimal_mark]

        def make_error(row: int, problem: str) -> DataError:
            location = self._locate(block.find_line(row))
            return DataError(f"Column {name!r} holds {quote_value(text[row].as_py())} at {location}, which {problem}")

        is_ambiguous = match_cells(text, _AMBIGUOUS_NUMBER)
        if known_mark or not self._is_decimal_comma_likely:
            # The decimal mark is trusted. If it is the point, `1.234` is clear and only `1,234` is ambiguous.
            is_ambiguous = pc.and_(is_ambiguous, pc.match_substring(text, thousands_mark))
        ambiguous_row = find_first_true(is_ambiguous)
        if ambiguous_row is not None and not self._has_thousands_separators:
            raise make_error(ambiguous_row, _explain_ambiguous_number(text[ambiguous_row].as_py()))

        invalid_row = find_first_true(pc.invert(match_cells(text, build_number_pattern(decimal_mark))))
        if invalid_row is not None:
            raise make_error(invalid_row, self._explain_invalid_number(text[invalid_row].as_py(), decimal_mark))
        return normalize_numbers(text, decimal_mark).cast(pa.float64())

    def _explain_invalid_number(self, cell: str, decimal_mark: str) -> str:
        """Return the end of a message, after "which", that says why the cell is no number with this decimal mark."""
        if is_list_literal(cell):
            return "is a list, and not a number."

        other_mark = _OTHER_MARK[decimal_mark]
        if _is_match(cell, build_number_pattern(other_mark)):
            problem = f"needs the decimal mark to be a {_MARK_NAMES[other_mark]}"
            if self._stated_mark or not self._deciding_cell:
                return f"{problem}, against {format_option('decimal', self._stated_mark)}."
            deciding_text, block, row = self._deciding_cell
            location = self._locate(block.find_line(row))
            return f"{problem}, unlike {quote_value(deciding_text)} at {location}. Write them alike."

        if _is_match(cell, _HAS_DIGIT) and not _is_match(cell, _SPREADSHEET_ERROR):
            return "is not a number. Write it like -1234.5, with no unit, brackets or percent sign."
        na_option = format_option("na", cell[:_MAX_CHARACTERS_IN_ADVICE])
        return f"is not a number. If it stands for a missing value, pass {na_option}."


def _explain_ambiguous_number(cell: str) -> str:
    """Return the end of a message, after "which", that gives both readings of a cell such as `1,234`."""
    mark = "," if "," in cell else "."
    return (
        f"is ambiguous. For {cell.replace(mark, '')} pass {format_option('decimal', _OTHER_MARK[mark])}. "
        f"For {cell.replace(mark, '.')}, with a decimal {_MARK_NAMES[mark]}, pass {format_option('decimal', mark)}."
    )


def _is_match(cell: str, pattern: str) -> bool:
    """Match one whole cell with Arrow's regular expressions, whose syntax is not quite that of `re`."""
    return bool(match_cells(pa.array([cell]), pattern)[0].as_py())
