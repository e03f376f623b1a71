"""Noticing totals and subtotals, which would otherwise be measured as rows of data."""

import re
from collections.abc import Mapping
from itertools import islice
from math import isclose

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import DataError, quoted
from ...table.batch import Usage
from ..options import option
from .grid import CellGrid

_WORDS = (
    r"(sub-?)?totals?|totale|totaal|totalt|totaux|sum|summe|summa|suma|gesamt(summe|ergebnis)?"
    r"|razem|celkem|toplam|итого?|всего|合計|合计|总计|総計|합계"
)
_TOTAL = re.compile(
    rf"(\w+ total|{_WORDS})( général| general| geral| result)? ?:?(?P<rest>(?<=:).+|\(.*)?", re.IGNORECASE
)
# Beside numbers that add up, the word may stand anywhere: "North West Total", "Summe Nord".
_SUBTOTAL = re.compile(rf"\b({_WORDS}|result|ergebnis|zwischensumme|小計|小计|集計|汇总|소계)\b", re.IGNORECASE)
_AVERAGE = re.compile(r"(average|avg|mean|median|mittelwert|moyenne|promedio):?", re.IGNORECASE)
_FOOTER_ROWS = 5
_SHEET_ROWS = 1_048_576  # spreadsheets add the subtotals, and hold no more rows than this


class Totals:
    """Follows the columns of numbers, to see whether the last row adds up the others."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = {}
        self._largest: dict[str, float] = {}
        self._last: dict[str, float] = {}

    def add(self, name: str, values: pa.Array) -> None:
        held, rest = self._last.get(name, 0.0), values[:-1]
        extremes = [abs(value or 0) for value in pc.min_max(rest).as_py().values()]
        self._sums[name] = self._sums.get(name, 0.0) + held + (pc.sum(rest).as_py() or 0)
        self._largest[name] = max(self._largest.get(name, 0.0), abs(held), *extremes)
        self._last[name] = values[-1].as_py() or 0.0

    def _last_row_adds_up(self, has_gap: bool) -> bool:
        # Small numbers add up by chance (1, 2, 3), so a row with no other sign must tower over the rest.
        return bool(self._sums) and all(
            isclose(self._last[name], total, rel_tol=1e-4)
            and abs(total) > self._largest[name] * (1 if has_gap else 2.5)
            for name, total in self._sums.items()
        )

    def _a_number_adds_up(self) -> bool:
        return any(total and isclose(self._last[name], total, rel_tol=0.01) for name, total in self._sums.items())

    def check(self, grid: CellGrid, wanted: Mapping[str, Usage], skipped: int) -> None:
        rows = grid.last_rows()
        cells = [row for _, row in rows]
        for at in range(max(len(rows) - _FOOTER_ROWS, 1), len(rows)):
            sign = _caption(cells[at], cells[:at], wanted, adds_up=at == len(rows) - 1 and self._a_number_adds_up())
            if not sign and at == len(rows) - 1:
                gap = any(not cell and all(row[name] for row in cells[:at]) for name, cell in cells[at].items())
                sign = "its numbers are the sums of the rows above" if self._last_row_adds_up(gap) else None
            if sign:
                below = cells[at + 1 :]
                if any(all(map(row.get, wanted)) and not _caption(row, [], wanted) for row in below):
                    raise _subtotal(grid.place(rows[at][0]), sign, skipped)  # skipping to here would drop data
                raise DataError(
                    f"What stands at {grid.place(rows[at][0])} looks like a totals row: {sign}. "
                    f"To leave it out, pass {option('skip_footer', skipped + len(rows) - at)}."
                    + _if_it_is_data(skipped)
                )


class Subtotals:
    """Finds the first subtotal of a table: a row that adds up all those above it, and says so."""

    def __init__(self) -> None:
        self._rows = 0
        self._sums: dict[str, float] = {}
        self._suspects: set[int] = set()

    def add(self, numbers: Mapping[str, pa.Array], rows: int) -> None:
        if numbers and self._rows < _SHEET_ROWS:
            adds_up, nonzero = np.ones(rows, bool), np.zeros(rows, bool)
            for name, column in numbers.items():
                values = column.fill_null(0).to_numpy()
                with np.errstate(all="ignore"):
                    above = np.cumsum(np.append(self._sums.get(name, 0.0), values))
                    adds_up &= np.isclose(values, above[:-1], rtol=0.01, atol=0)  # cells are saved rounded
                nonzero |= values != 0
                self._sums[name] = above[-1]
            self._suspects.update((self._rows + np.flatnonzero(adds_up & nonzero)).tolist())
        self._rows += rows

    def check(self, grid: CellGrid, skipped: int) -> None:
        # Whole rows, because the caption may be in a column that the spec does not use.
        for row, (line, cells) in enumerate(islice(grid.whole_rows(), max(self._suspects, default=-1) + 1)):
            if row in self._suspects and (caption := next(filter(_SUBTOTAL.search, cells), None)):
                sign = f"it says {quoted(caption)}, and its numbers are the sums of the rows above"
                raise _subtotal(grid.place(line), sign, skipped)


def _subtotal(place: str, sign: str, skipped: int) -> DataError:
    return DataError(
        f"What stands at {place} looks like a subtotal: {sign}. Remove every subtotal.{_if_it_is_data(skipped)}"
    )


def _if_it_is_data(skipped: int) -> str:
    return "" if skipped else f" If it is data, pass {option('skip_footer', 0)}."


def _caption(
    row: Mapping[str, str], above: list[Mapping[str, str]], wanted: Mapping[str, Usage], adds_up: bool = False
) -> str | None:
    is_complete = all(map(row.get, wanted))
    for name, cell in row.items():
        # "Average" is also a rating, so it counts only at the start of a row, and never as a class.
        leads = wanted.get(name) != "label" and cell == next(filter(None, row.values()), None)
        total = _TOTAL.fullmatch(cell)
        if total and total["rest"] and is_complete and not adds_up and wanted.get(name, "key") in ("key", "either"):
            continue  # free text, such as `sum(xs)` or `Total: 42`
        if (total or (leads and _AVERAGE.fullmatch(cell))) and all(other[name] != cell for other in above):
            return f"it says {quoted(cell)}"
    return None
