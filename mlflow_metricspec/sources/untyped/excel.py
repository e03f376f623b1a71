"""One sheet of a workbook."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ...core.errors import DataError, listing, suggestion
from ..options import DataFile, option
from .grid import BLOCK_ROWS, SPACES, TAIL_ROWS, Block, Record, cell_text, typed_block
from .header import HEAD_ROWS, best_header, by_name, column_positions

_SheetRows = list[tuple[int, list[Any]]]


class Sheet:
    regional = True  # of numbers that are stored as text
    comma_separated = False

    def __init__(self, path: Path, title: str, file: DataFile, expected: Sequence[str]) -> None:
        try:
            with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
                name, rows = _choose_sheet(book, title, file.sheet, expected)
        except (CalamineError, OSError, ValueError, OverflowError) as error:
            raise DataError(f"Cannot read {title} as a workbook: {error}. Unpack it if it is a zip file.") from error
        self._title = f"sheet {name!r} in {title}"
        head = _head(rows)
        _, header = best_header(head, expected)
        self._positions, self.copies = column_positions(header, head, expected, self.place)
        self.names = list(self._positions)
        body = [row for row in rows if row[0] > header.line]
        self._body = body[: max(len(body) - (file.skip_footer or 0), 0)]

    def place(self, line: int) -> str:
        return f"row {line} of {self._title}"

    def blocks(self, names: Sequence[str]) -> Iterator[Block]:
        for start in range(0, len(self._body), BLOCK_ROWS):
            lines, rows = zip(*self._body[start : start + BLOCK_ROWS], strict=True)
            yield typed_block({name: [row[self._positions[name]] for row in rows] for name in names}, lines)

    def whole_rows(self) -> Iterator[Record]:
        return _records(self._body)

    def last_rows(self) -> Sequence[tuple[int, Mapping[str, str]]]:
        return [(line, by_name(cells, self._positions)) for line, cells in _head(self._body[-TAIL_ROWS:])]


def _choose_sheet(
    book: CalamineWorkbook, title: str, stated: str | None, expected: Sequence[str]
) -> tuple[str, _SheetRows]:
    """The stated sheet, or the only visible one that shows the most expected names."""
    if stated is not None and stated not in book.sheet_names:
        raise DataError(
            f"{title} has no sheet {stated!r}.{suggestion(stated, book.sheet_names)} "
            f"Its sheets are {listing(book.sheet_names)}."
        )
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    sheets = {name: _rows(book.get_sheet_by_name(name)) for name in ([stated] if stated else visible)}
    found = {name: best_header(_head(rows), expected)[0] for name, rows in sheets.items() if rows}
    if not found:
        raise DataError(f"There is no table in {title}: {f'sheet {stated!r}' if stated else 'it'} is empty.")
    best = [name for name, count in found.items() if count == max(found.values())]
    if len(best) > 1:
        raise DataError(
            f"The data could be on any of the sheets {listing(best)} in {title}. Name one: {option('sheet', best[0])}."
        )
    return best[0], sheets[best[0]]


def _rows(sheet: CalamineSheet) -> _SheetRows:
    if sheet.start is None:
        return []
    (top, left), rows = sheet.start, sheet.to_python()
    filled = [at for at, row in enumerate(rows) if any(not isinstance(c, str) or c.strip(SPACES) for c in row)]
    # A cell merged downwards shows its value beside every row, and stores it in the first.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if 0 <= first - top < len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return [(top + at + 1, rows[at]) for at in filled]


def _head(rows: _SheetRows) -> list[Record]:
    return list(islice(_records(rows), HEAD_ROWS))


def _records(rows: _SheetRows) -> Iterator[Record]:
    return (Record(line, [cell_text(cell) for cell in cells]) for line, cells in rows)
