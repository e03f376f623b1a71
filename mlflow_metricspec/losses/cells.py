"""Turns cells of any type into JSON data that is short enough to store with an example."""

import json
import math
from datetime import date, time
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from ..core import limits
from ..table.arrow import decode_array

_MAX_JSON_LENGTH = 2000  # of a list or record as a whole
_CUT_MARK = "…"


def read_cells(name: str, column: pa.Array, indexes: pa.Array) -> list[Any]:
    """Return the cells of the column `name` at these indexes, as `to_json_cell` gives them."""
    cells = decode_array(column.take(indexes), name)
    if pa.types.is_float32(cells.type):
        cells = cells.cast(pa.string()).cast(pa.float64())  # 0.1, not 0.10000000149
    return [to_json_cell(value) for value in cells.to_pylist()]


def to_json_cell(value: Any) -> Any:
    """Return a Python value as JSON data, with "…" where a long text, list or record was cut.

    NaN becomes None. Infinities, dates, bytes and whatever else JSON lacks become text.
    """
    if value is None or isinstance(value, bool | int):
        return value
    if isinstance(value, float | np.floating | Decimal):
        if math.isnan(value):
            return None
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, list | tuple | dict):
        return _shorten_container(value)
    if isinstance(value, bytes):
        first_bytes = value[: 4 * limits.CELL_CHARACTERS + 1]  # up to 4 bytes to a character
        return _cut_text(first_bytes.decode(errors="backslashreplace"))
    return _cut_text(value.isoformat() if isinstance(value, date | time) else str(value))


def _shorten_container(container: list[Any] | tuple[Any, ...] | dict[Any, Any]) -> Any:
    """Return the first items of a list or record or, if those are still long, the start of their JSON text."""
    is_cut = len(container) > limits.CELL_ITEMS
    shortened: Any
    if isinstance(container, dict):
        fields = list(container.items())[: limits.CELL_ITEMS]
        shortened = {_cut_text(str(name)): to_json_cell(item) for name, item in fields}
        shortened |= {_CUT_MARK: None} if is_cut else {}
    else:
        shortened = [to_json_cell(item) for item in container[: limits.CELL_ITEMS]]
        shortened += [_CUT_MARK] if is_cut else []
    text = json.dumps(shortened, ensure_ascii=False)
    return shortened if len(text) <= _MAX_JSON_LENGTH else _cut_text(text)


def _cut_text(text: str) -> str:
    return text if len(text) <= limits.CELL_CHARACTERS else text[: limits.CELL_CHARACTERS - 1] + _CUT_MARK
