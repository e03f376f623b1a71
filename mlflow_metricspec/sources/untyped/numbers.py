"""Numbers in any locale's spelling. The file's own numbers decide the decimal mark, or it is an error."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import DataError, quoted
from ...core.labels import MISSING, is_list
from ..options import option
from .grid import Block, first, matches, without

_SIGN = "[+\u2212-]?"
_GAP = "[ \u00a0\u2009\u202f'\u2019]"
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_NAMES = {".": "point", ",": "comma"}
# These read one way with a decimal point, and a thousand times off with a decimal comma.
_AMBIGUOUS = f"{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}"


def number_pattern(mark: str) -> str:
    group = "," if mark == "." else r"\."
    whole = "|".join(
        [
            "[0-9]+",
            f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+",
            f"[1-9][0-9]{{0,2}}(?:{_GAP}[0-9]{{3}})+",
            f"[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}",  # lakhs and crores
        ]
    )
    return f"{_SIGN}(?:(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}|(?i:inf|infinity))"


class _Example(NamedTuple):
    text: str
    place: Callable[[], str]


class Numbers:
    """Reads columns that share one decimal mark. `cells` goes through their text, for evidence."""

    def __init__(
        self,
        cells: Callable[[], Iterator[tuple[pa.Array, Block]]],
        place: Callable[[int], str],
        stated: str | None,
        regional: bool,
    ) -> None:
        self._cells, self._place, self._stated, self._regional = cells, place, stated, regional

    def _find(self, test: Callable[[pa.Array], pa.Array]) -> _Example | None:
        for text, block in self._cells():
            if (row := first(test(text))) is not None:
                return _Example(text[row].as_py(), lambda: self._place(block.line(row)))  # noqa: B023
        return None

    @cached_property
    def _decisive(self) -> _Example | None:
        """The first number that can be read with one of the two marks only."""
        return self._find(lambda text: pc.xor(*(matches(text, number_pattern(mark)) for mark in ".,")))

    @cached_property
    def mark(self) -> str | None:
        if self._stated or not self._decisive:
            return self._stated
        return "." if matches(pa.array([self._decisive.text]), number_pattern("."))[0].as_py() else ","

    @cached_property
    def _groups_thousands(self) -> bool:
        """Whether the file shows that it separates thousands, as `1,234.5` does. `1,234` alone may be a typo."""
        if self._stated or not self.mark:
            return bool(self._stated)
        group, pattern = "," if self.mark == "." else ".", number_pattern(self.mark)
        return bool(self._find(lambda text: pc.and_(matches(text, pattern), matches(text, f".*[{group}].*[.,].*"))))

    def read(self, block: Block, name: str) -> pa.Array:
        text = block.written(name)
        values = self._read_plain(text)
        if values is None:
            values = self._read_any(without(text, matches(text, MISSING)), block, name)
        return pc.coalesce(block.typed[name], values) if name in block.typed else values

    def _read_plain(self, text: pa.Array) -> pa.Array | None:
        """The quick way, for a column that holds numbers and nothing else."""
        if holds(text, b",") and self.mark == "," and not holds(text, b"."):
            text = pc.replace_substring(text, ",", ".")
        elif holds(text, b".") and (self.mark == "," or (self.mark is None and self._regional)):
            return None
        with suppress(pa.ArrowInvalid):
            values = text.cast(pa.float64())
            return without(values, pc.is_nan(values))
        return None

    def _read_any(self, text: pa.Array, block: Block, name: str) -> pa.Array:
        mark = self.mark if holds(text, b".") or holds(text, b",") else "."

        def fault(row: int, problem: str) -> DataError:
            value, place = quoted(text[row].as_py()), self._place(block.line(row))
            return DataError(f"Column {name!r} holds {value} at {place}, which {problem}")

        group = "." if mark == "," else ","
        unsure = matches(text, _AMBIGUOUS)
        if mark or not self._regional:
            unsure = pc.and_(unsure, pc.match_substring(text, group))
        if (row := first(unsure)) is not None and not self._groups_thousands:
            cell = text[row].as_py()
            own, other = (",", ".") if "," in cell else (".", ",")
            raise fault(
                row,
                f"is ambiguous. For {cell.replace(own, '')} pass {option('decimal', other)}. For "
                f"{cell.replace(own, '.')}, with a decimal {_NAMES[own]}, pass {option('decimal', own)}.",
            )
        if (row := first(pc.invert(matches(text, number_pattern(mark or "."))))) is not None:
            raise fault(row, self._why_no_number(text[row : row + 1], group))
        return with_point(text, mark or ".").cast(pa.float64())

    def _why_no_number(self, cell: pa.Array, other_mark: str) -> str:
        if is_list(cell[0].as_py()):
            return "is a list, and not a number."
        if not matches(cell, number_pattern(other_mark))[0].as_py():
            if matches(cell, ".*\\pN.*")[0].as_py() and not matches(cell, "#.*")[0].as_py():
                return "is not a number. Write it like -1234.5, with no unit, brackets or percent sign."
            advice = option("na", cell[0].as_py()[:30])
            return f"is not a number. If it stands for a missing value, pass {advice}."
        problem = f"needs the decimal mark to be a {_NAMES[other_mark]}"
        if self._stated or not self._decisive:
            return f"{problem}, against {option('decimal', self._stated)}."
        return f"{problem}, unlike {quoted(self._decisive.text)} at {self._decisive.place()}. Write them alike."


def with_point(text: pa.Array, mark: str) -> pa.Array:
    """Numbers written with this decimal mark, respelled with a point and no thousands separator."""
    text = pc.replace_substring_regex(text, f"{_GAP}|[{',' if mark == '.' else '.'}]", "")
    return pc.replace_substring(pc.replace_substring(text, ",", "."), "\u2212", "-")


def holds(text: pa.Array, character: bytes) -> bool:
    """A quick look at all of a column's bytes. It may say yes for a cell that has since been made null."""
    data = text.buffers()[2]
    return text.null_count < len(text) and data is not None and character in data.to_pybytes()
