"""A column whose cells are lists of ids or labels: in a list type, or as text."""

import ast
import json
import re
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.labels import MISSING
from ..core.rows import Array
from .arrow import is_list_type, is_text
from .cells import Cells, text_of
from .row_groups import bounds_of, owner_of

_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-+]?[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]+)?|True|False|None""")
_PRINTED = re.compile(rf"[\[({{]\s*(?:(?:{_ITEM.pattern})(?:[,\s]+|(?=[\])}}])))*[\])}}]|set\(\)")
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_ITEM.pattern})\)")
_FRACTIONS = "but ids and labels have no fractions. Scores belong under `columns.score`, and a code is text."
_HOW = 'Write it like ["a", "b"], and an empty one as [].'


class Lists(NamedTuple):
    items: Cells
    """Those of every row, one list after another. None is missing."""
    bounds: Array
    missing: Array
    """Which rows have no list, not even an empty one."""


def lists_in(cells: Cells) -> Lists:
    array = cells.plain()
    if is_text(array.type):
        array = _parsed(cells, array)
    elif cells.missing() is not None and np.all(cells.missing()):
        array = pa.nulls(len(array), pa.list_(pa.string()))
    if not len(array):
        array = pa.array([], pa.list_(pa.string()))
    if not is_list_type(array.type):
        raise cells.fault(np.argmax(np.asarray(array.is_valid())), f"which is not a list. {_HOW}")
    bounds = bounds_of(np.asarray(pc.list_value_length(array).fill_null(0)))
    items = Cells(cells.name, array.flatten(), partial(_place_of_item, cells, bounds))
    if pa.types.is_nested(items.array.type) and len(items.array):
        raise cells.fault(int(owner_of(bounds, 0)), "but its items must be single values, such as ids.")
    if len(items.array) and (blank := items.missing()) is not None:
        raise cells.fault(int(owner_of(bounds, int(blank.argmax()))), "and one of its items is missing.")
    if pa.types.is_floating(items.array.type) and (fractions := items.numbers() % 1 != 0).any():
        raise cells.fault(int(owner_of(bounds, int(fractions.argmax()))), _FRACTIONS)
    return Lists(items, bounds, np.asarray(array.is_null()))


def _place_of_item(cells: Cells, bounds: Array, index: int) -> str:
    return f"the list in {cells.place(int(owner_of(bounds, index)))}"


def _parsed(cells: Cells, texts: pa.Array) -> pa.Array:
    """Each item as text, since a list of ids may mix numbers and words."""
    coded, lists = pc.utf8_trim_whitespace(texts).dictionary_encode(), list[list[bytes] | None]()
    for code, text in enumerate(coded.dictionary.to_pylist()):
        if not text or re.fullmatch(MISSING, text):
            lists.append(None)
        elif (items := _items(text)) is not None:
            if any(isinstance(item, float) and item % 1 > 0 for item in items):
                raise cells.fault(pc.index(coded.indices, code).as_py(), _FRACTIONS)
            lists.append([(text_of(item) or "").encode(errors="backslashreplace") for item in items])
        else:
            raise cells.fault(pc.index(coded.indices, code).as_py(), f"which is not a list of single values. {_HOW}")
    return pa.array(lists, pa.list_(pa.large_string())).take(coded.indices)


def _items(text: str) -> list[object] | None:
    """From JSON, or as Python and NumPy print a list."""
    with suppress(ValueError, RecursionError):
        items = json.loads(text)
        return items if isinstance(items, list) and not any(isinstance(one, list | dict) for one in items) else None
    with suppress(ValueError, SyntaxError):
        if _PRINTED.fullmatch(text := _NUMPY_SCALAR.sub(r"\1", text)):
            return [ast.literal_eval(item) for item in _ITEM.findall(text)]
    return None
