"""Splitting delimited text into rows, one at a time and with their lines."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec, module_from_spec
from itertools import islice
from math import inf
from typing import Any, NamedTuple

from ...core import limits
from ...core.errors import DataError
from .grid import SPACES, Record
from .header import HEAD_ROWS, best_header, usual_width
from .text import TextFile


def _own_csv_module() -> Any:
    """A second instance of the parser, whose cell limit is not that of the user's `csv`."""
    spec: Any = find_spec("_csv")
    spec.loader.exec_module(module := module_from_spec(spec))
    module.field_size_limit(limits.LINE_CHARACTERS)
    return module


_csv = _own_csv_module()


class _Fit(NamedTuple):
    """How well a separator reads the table. Earlier fields count for more."""

    finds_a_name: bool
    is_not_a_space: bool  # any title splits at spaces, so they separate only where nothing else does
    names_found: int
    regular_rows: int
    is_default: bool


class Records:
    """The rows that are not empty. `line` is the next line to be read."""

    def __init__(self, lines: Iterable[str], separator: str, title: str, line: int = 1) -> None:
        self._lines, self._separator, self._title, self.line = lines, separator, title, line
        self._raw: list[str] = []

    def before(self, stop: float) -> Iterator[Record]:
        """The rows that start above line `stop`."""
        reader = self._reader(self._noted_lines(), strict=False)
        try:
            while self.line < stop and (cells := next(reader, None)) is not None:
                # A stray quote is harmless within its line. Across lines it would swallow rows.
                if len(self._raw) > 1:
                    list(self._reader(self._raw, strict=True))
                record = Record(self.line, cells)
                self.line += len(self._raw)
                self._raw.clear()
                if "".join(cells).strip(SPACES):
                    yield record
        except _csv.Error:
            raise DataError(
                f"A quote at line {self.line} of {self._title} is not closed at the end of its cell. "
                'Write a quote within a cell twice, and quote the cell: "5"" pipe".'
            ) from None

    def _reader(self, lines: Iterable[str], strict: bool) -> Any:
        return iter(
            _csv.reader(lines, delimiter=self._separator, skipinitialspace=self._separator != " ", strict=strict)
        )

    def _noted_lines(self) -> Iterator[str]:
        for line in self._lines:
            self._raw.append(line)
            yield line


def find_table(text: TextFile, separator: str | None, expected: Sequence[str]) -> tuple[str, list[Record], Record]:
    """The separator, the first rows and the header: those that show the most expected names."""
    readings, faults = [], []
    for candidate in separator or "\t;|, ":
        head: list[Record] = []
        with text.open() as stream:
            try:
                head += islice(Records(text.lines(stream), candidate, text.title).before(inf), HEAD_ROWS)
            except DataError as fault:  # perhaps only under this separator
                faults.append(fault)
        if head := [record for record in head if not record.cells[0].startswith("sep=") or record.line > 1]:
            found, header = best_header(head, expected)
            width, rows = usual_width([record for record in head if record.line >= header.line])
            fits = abs(len(header.cells) - width) <= 1
            rank = _Fit(found > 0, candidate != " ", found, rows * fits, candidate == "," and not rows)
            readings.append((rank, candidate, head, header))
    if not readings:
        raise faults[0] if faults else DataError(f"There is no table in {text.title}: it is empty.")
    return max(readings, key=lambda reading: reading[0])[1:]
