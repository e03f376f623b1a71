"""Noticing a row of totals, which would otherwise be measured as one more row of data."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from math import isclose

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError, quoted
from .grid import Grid
from .options import option

_TOTAL = re.compile(
    r"(\w+ total|(sub-?)?totals?|totale|totaal|totalt|totaux|sum|summe|summa|suma|gesamt(summe|ergebnis)?"
    r"|razem|celkem|toplam|итого?|всего|合計|合计|总计|総計|합계)"
    r"( général| general| geral| result)? ?(:.*|\(.*)?",
    re.IGNORECASE,
)
_AVERAGE = re.compile(r"(average|avg|mean|median|mittelwert|moyenne|promedio):?", re.IGNORECASE)
_FOOTER_ROWS = 5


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

    def check(self, grid: Grid, labels: Collection[str], skipped: int) -> None:
        rows = grid.last_rows()
        cells = [row for _, row in rows]
        for at in range(max(len(rows) - _FOOTER_ROWS, 1), len(rows)):
            sign = _caption(cells[at], cells[:at], labels)
            if not sign and at == len(rows) - 1:
                gap = any(not cell and all(row[name] for row in cells[:at]) for name, cell in cells[at].items())
                sign = "its numbers are the sums of the rows above" if self._last_row_adds_up(gap) else None
            if sign:
                raise DataError(
                    f"What stands at {grid.place(rows[at][0])} looks like a totals row: {sign}. "
                    f"To leave it out, pass {option('skip_footer', skipped + len(rows) - at)}."
                    + ("" if skipped else f" If it is data, pass {option('skip_footer', 0)}.")
                )


def _caption(row: Mapping[str, str], above: list[Mapping[str, str]], labels: Collection[str]) -> str | None:
    for name, cell in row.items():
        # "Average" is also a rating, so it counts only at the start of a row, and never as a class.
        leads = name not in labels and cell == next(filter(None, row.values()), None)
        worded = _TOTAL.fullmatch(cell) or (leads and _AVERAGE.fullmatch(cell))
        if worded and all(other[name] != cell for other in above):
            return f"it says {quoted(cell)}"
    return None
