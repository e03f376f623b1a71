"""What CSV, Excel and JSON Lines share: cells that have no type until their use is known."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from ...core.labels import spelling
from ...table.scores import dense_vector, is_vector

BLOCK_ROWS = 65_536
TAIL_ROWS = 50
SPACES = " \t\n\r\f\v\0\u00a0\u2009\u200b\u202f\u3000\ufeff"


class Record(NamedTuple):
    """A row that is not empty, and the line on which it starts."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Block:
    rows: int
    text: Mapping[str, pa.Array]
    """Each cell without its outer spaces, and null when that leaves nothing."""
    line: Callable[[int], int]
    typed: Mapping[str, pa.Array] = field(default_factory=dict)
    """Where the file itself marks a cell as a number, its value; elsewhere null."""

    trimmed: Collection[str] = ()
    """The columns that are known to have lost outer spaces."""

    def written(self, name: str) -> pa.Array:
        """The cells that the file stores as text, with null for those that it stores as numbers."""
        if name not in self.typed:
            return self.text[name]
        return pc.if_else(self.typed[name].is_valid(), None, self.text[name])


class CellGrid(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    @property
    def copies(self) -> Mapping[str, Sequence[str]]:
        """For a name that the header repeats, the names of its further columns."""

    @property
    def regional(self) -> bool:
        """Whether the file looks saved under regional settings, where `1.234` may be a whole number."""

    @property
    def comma_separated(self) -> bool: ...

    def blocks(self, names: Sequence[str]) -> Iterator[Block]:
        """Every row of data, in blocks that are not empty."""

    def place(self, line: int) -> str: ...

    def whole_rows(self) -> Iterator[Record]:
        """The rows of `blocks` with all their cells, slowly. Nothing where the format has no totals."""

    def last_rows(self) -> Sequence[tuple[int, Mapping[str, str]]]:
        """The lines and all the cells of the last rows, once `blocks` has been read to its end."""


def trimmed(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim(text, SPACES)
    return without(text, pc.equal(pc.binary_length(text), 0))


def without(values: pa.Array, unwanted: pa.Array) -> pa.Array:
    return pc.if_else(unwanted, None, values) if pc.any(unwanted).as_py() else values


def matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def first(mask: pa.Array) -> int | None:
    return int(pc.index(mask, True).as_py()) if pc.any(mask).as_py() else None


def cell_text(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, dict) and is_vector(value):
        value = dense_vector(value)  # as Spark ML writes one to JSON
    as_printed = type(value) in (str, int) or (type(value) is float and not value.is_integer())
    return str(value) if as_printed else spelling(value)


def typed_block(columns: Mapping[str, Sequence[object]], lines: Sequence[int]) -> Block:
    """A block of Python values, as a workbook or JSON holds them."""
    text, typed = {}, {}
    for name, values in columns.items():
        # JSON can escape half of a character, which UTF-8 cannot hold.
        cells = [cell_text(value).encode(errors="backslashreplace") for value in values]
        text[name] = trimmed(pa.array(cells, pa.string()))
        typed[name] = pa.array([value if type(value) is float else None for value in values], pa.float64())
    return Block(len(lines), text, lines.__getitem__, typed)
