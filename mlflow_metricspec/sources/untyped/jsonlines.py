"""JSON Lines, and a JSON array: one object for each row, whose keys are the columns."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from ...core.errors import DataError, quoted
from ...table.batch import column_key
from .grid import BLOCK_ROWS, SPACES, Block, Record, typed_block
from .text import TextFile

_NAMING_ROWS = 1000
_LAYOUTS = (
    "JSON Lines holds one whole object on each line, and JSON an array of them, as with pandas' orient='records'."
)


class JsonLines:
    regional = False
    comma_separated = True
    copies: Mapping[str, Sequence[str]] = {}

    def __init__(self, text: TextFile, expected: Sequence[str]) -> None:
        self._text = text
        self._decode = json.JSONDecoder(object_pairs_hook=_object).decode
        self.names = self._find_names(expected)
        if not self.names:
            raise DataError(f"There is no table in {text.title}: it is empty.")
        self._refuse_one_object()

    def _refuse_one_object(self) -> None:
        """pandas writes a whole table as one object by default, with a mapping or a list for each column."""
        rows = [row for line, chunk in islice(self._chunks(), 1) for _, row in islice(self._rows(chunk, line), 2)]
        if len(rows) == 1 and all(isinstance(cell, dict | list) for cell in rows[0].values()):
            raise DataError(f"{self._text.title} holds one JSON object, and not one for each row. {_LAYOUTS}")

    def _find_names(self, expected: Sequence[str]) -> list[str]:
        """Writers leave out null values, so an expected key may first appear far down."""
        names: dict[str, Any] = {}
        for first_line, chunk in self._chunks():
            if first_line == 1:
                for _, row in islice(self._rows(chunk, first_line), _NAMING_ROWS):
                    names |= row
            absent = set(map(column_key, expected)).difference(map(column_key, names))
            if not absent:
                break
            folded = chunk.casefold()
            if any(f'{key}"' in folded or (not key.isascii() and "\\u" in chunk) for key in absent):
                for _, row in self._rows(chunk, first_line):
                    names |= row
        return _encodable(names)

    def _chunks(self) -> Iterator[tuple[int, str]]:
        line = 1
        with self._text.open() as stream:
            for chunk in self._text.chunks(stream):
                yield line, chunk
                line += chunk.count("\n")

    def _rows(self, chunk: str, first_line: int) -> Iterator[tuple[int, dict[str, Any]]]:
        for line, raw in enumerate(chunk.split("\n"), first_line):
            if not (text := raw.strip(SPACES)):
                continue
            try:
                row = self._decode(text)
                if not isinstance(row, dict):
                    raise ValueError("it is not an object")
            except (ValueError, RecursionError) as error:
                raise DataError(
                    f"Cannot read {self.place(line)}, {quoted(text)}: {getattr(error, 'msg', error)}. {_LAYOUTS}"
                ) from None
            yield line, row

    def blocks(self, names: Sequence[str]) -> Iterator[Block]:
        for first_line, chunk in self._chunks():
            if numbered := list(self._rows(chunk, first_line)):
                lines, rows = zip(*numbered, strict=True)
                yield typed_block({name: [row.get(name) for row in rows] for name in names}, lines)

    def place(self, line: int) -> str:
        return f"line {line} of {self._text.title}"

    def whole_rows(self) -> Iterator[Record]:
        return iter(())  # programs write these files, and add no totals

    def last_rows(self) -> Sequence[tuple[int, Mapping[str, str]]]:
        return []


class JsonArray(JsonLines):
    """It is read into memory whole."""

    def _find_names(self, expected: Sequence[str]) -> list[str]:
        with self._text.open() as stream:
            content = stream.read()
        try:
            self._records = self._decode(content)
        except (ValueError, RecursionError) as error:
            raise DataError(f"Cannot read {self._text.title} as a JSON array: {error}.") from None
        for number, record in enumerate(self._records, 1):
            if not isinstance(record, dict):
                raise DataError(f"Cannot read {self.place(number)}, {quoted(record)}: it is not an object.")
        return _encodable(dict.fromkeys(chain.from_iterable(self._records)))

    def _chunks(self) -> Iterator[tuple[int, str]]:
        return iter(())

    def blocks(self, names: Sequence[str]) -> Iterator[Block]:
        for start in range(0, len(self._records), BLOCK_ROWS):
            rows = self._records[start : start + BLOCK_ROWS]
            columns = {name: [row.get(name) for row in rows] for name in names}
            yield typed_block(columns, range(start + 1, start + 1 + len(rows)))

    def place(self, line: int) -> str:
        return f"record {line} of {self._text.title}"


def _encodable(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.encode(errors="replace").decode() == name]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs) and (differing := [key for key, value in pairs if value != row[key]]):
        raise ValueError(f"it has the duplicate key {differing[0]!r}, with two values")
    return row
