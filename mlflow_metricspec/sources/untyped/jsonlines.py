"""JSON Lines: one object a line, whose keys are the columns."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from ...core.batch import column_key
from ...core.errors import DataError, quoted
from .grid import SPACES, Block, Record, typed_block
from .text import TextFile

_NAMING_ROWS = 1000


class JsonLines:
    regional = False
    comma_separated = True

    def __init__(self, text: TextFile, expected: Sequence[str]) -> None:
        self._text = text
        self._decode = json.JSONDecoder(object_pairs_hook=_object).decode
        self.names = self._find_names(expected)
        if not self.names:
            raise DataError(f"There is no table in {text.title}: it is empty.")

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
        return [name for name in names if name.encode(errors="replace").decode() == name]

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
                    f"Cannot read {self.place(line)}, {quoted(text)}: {getattr(error, 'msg', error)}. "
                    "JSON Lines holds one whole object on each line, as pandas writes with lines=True."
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


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        raise ValueError(f"it has the duplicate key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r}")
    return row
