"""Finding the row of column names among titles, notes and data."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from ...core.errors import DataError
from ...table.batch import column_key
from .grid import SPACES, Record

HEAD_ROWS = 100
_NUMBER = re.compile(r"[+-]?[0-9][0-9.,]*(e[+-]?[0-9]+)?")


def best_header(head: Sequence[Record], expected: Sequence[str]) -> tuple[int, Record]:
    """The likeliest header among a table's first rows, and how many expected names it holds."""
    keys = {column_key(name) for name in expected}

    def found(record: Record) -> int:
        return len(keys.intersection(column_key(cell.strip(SPACES)) for cell in record.cells))

    if most := max(map(found, head)):
        return most, max((record for record in head if found(record) == most), key=lambda r: len(_filled(r)))
    return 0, _first_full_row(head)


def usual_width(head: Sequence[Record]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(record.cells) for record in reversed(head) if len(record.cells) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def _filled(record: Record) -> list[str]:
    return [cell for cell in record.cells if cell.strip(SPACES)]


def _first_full_row(head: Sequence[Record]) -> Record:
    """Skips titles and notes, which fill fewer cells than the table or have an empty line below them."""
    usual = Counter(len(_filled(record)) for record in reversed(head)).most_common(1)[0][0]
    for record, below in pairwise(head):
        cells = _filled(record)
        # An index column has no name.
        full = len(cells) >= usual or len(cells) == usual - 1 > 1
        adjoins = below.line == record.line + 1 + "".join(record.cells).count("\n")
        above_data = adjoins or any(_NUMBER.fullmatch(cell) for cell in below.cells)
        if full and above_data and not cells[0].endswith(":"):
            return record
    return max(head, key=lambda record: len(_filled(record)))


def column_positions(
    header: Record, head: Sequence[Record], expected: Sequence[str], place: Callable[[int], str]
) -> tuple[dict[str, int], dict[str, list[str]]]:
    """Where each column is, and the further columns that have each expected name.

    One without a name, or with another's, goes by the name that pandas gives it.
    """
    keys = {column_key(name) for name in expected}
    positions: dict[str, int] = {}
    duplicates: dict[str, list[str]] = {}
    for at, cell in enumerate(header.cells):
        name = stem = cell.strip(SPACES) or f"Unnamed: {at}"
        copies = 0
        while name in positions:
            copies += 1
            name = f"{stem}.{copies}"
        if copies and column_key(stem) in keys:
            duplicates.setdefault(stem, []).append(name)
        if cell.strip(SPACES) or column_key(name) in keys:
            positions[name] = at

    used = [at for name, at in positions.items() if column_key(name) in keys]
    for line, cells in (record for record in head if record.line < header.line):
        if used and len(cells) == len(header.cells) and all(_NUMBER.fullmatch(cells[at]) for at in used):
            raise DataError(
                f"There is data at {place(line)}, above the header at {place(header.line)}. Move the header up."
            )
    return positions, duplicates


def by_name(cells: Sequence[str], positions: Mapping[str, int]) -> dict[str, str]:
    """A whole row, with the columns that have no name."""
    names = {at: name for name, at in positions.items()}
    return {names.get(at, f"Unnamed: {at}"): cell.strip(SPACES) for at, cell in enumerate(cells)}
