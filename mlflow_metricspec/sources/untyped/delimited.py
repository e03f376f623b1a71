"""CSV and TSV. Arrow parses each regular stretch, and the rest is read row by row."""

import io
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from math import inf

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...core.errors import DataError, quoted
from ..options import DataFile, option
from .grid import SPACES, TAIL_ROWS, Block, Record, matches, trimmed
from .header import by_name, column_positions
from .records import Records, find_table
from .text import TextFile

_EMPTY_CELL = re.compile(r'(?m)^""$|^ *\n(?=[^\n]*\S)')


class Delimited:
    def __init__(self, text: TextFile, file: DataFile, expected: Sequence[str]) -> None:
        self._text = text
        self._separator, head, header = find_table(text, file.separator, expected)
        self._header_line = header.line
        self.regional = self._separator == ";" or text.encoding.lower().startswith("utf-16")
        self.comma_separated = self._separator == ","
        self._stop = self._footer_line(file.skip_footer) if file.skip_footer else inf
        body = [record for record in head if header.line < record.line < self._stop]
        header = self._fitted(header, body)
        self._width = len(header.cells)
        self._positions, self.copies = column_positions(header, head, expected, self.place)
        self.names = list(self._positions)
        self._tail: list[tuple[str, int]] = []

    def place(self, line: int) -> str:
        return f"line {line} of {self._text.title}"

    def _records(self, lines: Iterator[str], line: int = 1) -> Records:
        return Records(lines, self._separator, self._text.title, line)

    def _footer_line(self, rows: int) -> int:
        with self._text.open() as stream:
            lines = (record.line for record in self._records(self._text.lines(stream)).before(inf))
            return deque(lines, maxlen=rows)[0]

    def _fitted(self, header: Record, body: Sequence[Record]) -> Record:
        """The header as wide as the rows, where a trailing separator or R's row names set them apart."""
        cells, widths = header.cells, {len(record.cells) for record in body}
        self._named = len(cells)
        if len(widths) != 1:
            return header
        width = widths.pop()
        if not any("".join(record.cells[min(width, len(cells)) :]).strip() for record in [header, *body]):
            return Record(header.line, (cells + [""] * width)[:width])
        # With commas, the extra cell could be the second half of a number.
        numbered = all(record.cells[0] == str(row) for row, record in enumerate(body, 1))
        if width == len(cells) + 1 and ((numbered and not self.comma_separated) or self._quoted(body[0].line)):
            self._named = width
            return Record(header.line, ["", *cells])
        return header

    def _quoted(self, line: int) -> bool:
        """Whether the header starts with a quote, and this line with a quoted row number."""
        with self._text.open() as stream:
            lines = list(islice(self._text.lines(stream), self._header_line - 1, line))
        return lines[0].startswith('"') and bool(re.match(r'"[0-9]+"', lines[-1]))

    def blocks(self, names: Sequence[str], careful: int | None = None) -> Iterator[Block]:
        """`careful` is the number of a block to read row by row, so as to learn its lines."""
        tail: deque[tuple[str, int]] = deque(maxlen=2)
        with self._text.open() as stream:
            preamble = self._records(self._text.lines(stream))
            deque(preamble.before(self._header_line + 1), maxlen=0)
            line, number = preamble.line, 0
            for chunk in self._text.chunks(stream):
                if self._width == 1 and (empty := _EMPTY_CELL.search(chunk)):
                    self._refuse_empty_cell(line + chunk.count("\n", 0, empty.start()))
                data = chunk.encode()
                end = line + int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
                block = self._quick_block(data, names, line) if end <= self._stop and number != careful else None
                if block is None:
                    records = self._records(chain(io.StringIO(chunk), self._text.lines(stream)), line)
                    block = self._careful_block(records.before(min(end, self._stop)), names)
                    end = records.line
                elif block.rows != end - line:
                    block = replace(block, line=partial(self._line_of, names, number))
                if block.rows:
                    tail.append((chunk, line))
                    number += 1
                    yield block
                line = end
                if line >= self._stop:
                    break
        self._tail = list(tail)

    def _refuse_empty_cell(self, line: int) -> None:
        if line < self._stop:
            raise DataError(
                f"The only column is empty at {self.place(line)}, which may be a missing value or an empty row. "
                "Remove the row, or add a column of ids."
            )

    def _line_of(self, names: Sequence[str], number: int, row: int) -> int:
        return next(islice(self.blocks(names, careful=number), number, None)).line(row)

    def _quick_block(self, data: bytes, names: Sequence[str], line: int) -> Block | None:
        """None where Arrow would refuse the text, or read it otherwise than `Records` does."""
        mark = f"\\x{ord(self._separator):02x}"
        cell = f'(?:"(?:[^"]|"")*"| *[^" {mark}\\n][^{mark}\\n]*| *)'
        if b'"' in data and not _matches(data, f"(?:{cell}[{mark}\\n])*"):
            return None
        unnamed = range(self._named, self._width)
        keys = [str(at) for at in sorted({*unnamed, *(self._positions[name] for name in names)} or {0})]
        try:
            table = pa.csv.read_csv(
                _arrow_copy(data),
                pa.csv.ReadOptions(column_names=[str(at) for at in range(self._width)]),
                pa.csv.ParseOptions(delimiter=self._separator, newlines_in_values=b'"' in data),
                pa.csv.ConvertOptions(
                    check_utf8=False, include_columns=keys, column_types=dict.fromkeys(keys, pa.string())
                ),
            )
        except pa.ArrowInvalid:
            return None
        raw = {int(key): table[key].combine_chunks() for key in keys}
        cells = {at: trimmed(column) for at, column in raw.items()}
        if any(cells[at].null_count < len(table) for at in unnamed):
            return None
        maybe_empty_row = all(column.null_count for column in cells.values())
        if maybe_empty_row and _matches(data, f'(?s:.*\\n)?(?:[{mark}"]|[^[:graph:]\\n])+\\n(?s:.*)'):
            return None
        text = {name: cells[self._positions[name]] for name in names}
        padded = [name for name in names if _bytes(text[name]) < _bytes(raw[self._positions[name]])]
        return Block(len(table), text, range(line, line + len(table)).__getitem__, trimmed=padded)

    def _careful_block(self, records: Iterator[Record], names: Sequence[str]) -> Block:
        lines, positions = [], [self._positions[name] for name in names]
        columns: list[list[str]] = [[] for _ in names]
        for line, cells in records:
            if len(cells) != self._width or "".join(cells[self._named :]).strip(SPACES):
                raise self._ragged(line, cells)
            lines.append(line)
            for column, at in zip(columns, positions, strict=True):
                column.append(cells[at])
        text = {name: trimmed(pa.array(cells, pa.string())) for name, cells in zip(names, columns, strict=True)}
        return Block(len(lines), text, np.array(lines).item)

    def _ragged(self, line: int, cells: list[str]) -> DataError:
        if len(cells) > self._named:
            advice = f"Quote any cell that holds {self._separator!r}."
        else:
            advice = f"If it is a note below the table, pass {option('skip_footer', 1)}."
        count = f"{len(cells)} cells" if len(cells) > 1 else "1 cell"
        return DataError(
            f"The row at {self.place(line)} has {count} where the header has {self._named}: "
            f"{quoted(self._separator.join(cells))}. {advice}"
        )

    def whole_rows(self) -> Iterator[Record]:
        with self._text.open() as stream:
            records = self._records(self._text.lines(stream)).before(self._stop)
            yield from (record for record in records if record.line > self._header_line)

    def last_rows(self) -> Sequence[tuple[int, Mapping[str, str]]]:
        """Each line is split on its own, which passes over a row that holds a line break."""
        rows: list[tuple[int, Mapping[str, str]]] = []
        for chunk, first_line in reversed(self._tail):
            line, end = first_line + chunk.count("\n"), len(chunk) - 1
            while end > 0 and len(rows) < TAIL_ROWS:
                start, line = chunk.rfind("\n", 0, end) + 1, line - 1
                for _, cells in self._records(iter([chunk[start:end]]), line).before(self._stop):
                    if len(cells) == self._width:
                        rows.append((line, by_name(cells, self._positions)))
                end = start - 1
        return rows[::-1]


def _bytes(cells: pa.Array) -> int:
    return int(pc.sum(pc.binary_length(cells), min_count=0).as_py())


def _arrow_copy(data: bytes) -> pa.BufferReader:
    """Arrow's threads let go of their input late. Freeing Python's bytes while it exits would abort the process."""
    copy = pa.BufferOutputStream()
    copy.write(data)
    return pa.BufferReader(copy.getvalue())


def _matches(data: bytes, pattern: str) -> bool:
    return bool(matches(pa.array([data], pa.binary()), pattern)[0].as_py())
