"""A column of scores: one number for each row, or one list with a number for each class."""

from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import DataError
from ..core.rows import Array, Floats
from .arrow import is_list_type, is_text
from .cells import Cells

EXACT_INTEGERS = 2**53
_LONG_INTEGER = r"^[+-]?[0-9]{16,}$"


def scores_in(cells: Cells) -> Array:
    """One dimension for numbers and two for lists, in the column's own float type. A missing value is NaN."""
    array = cells.plain()
    if is_text(array.type):
        array = pc.utf8_trim_whitespace(array)
        array = _split(cells, array) if pc.any(pc.starts_with(array, "[")).as_py() else array
    elif pa.types.is_struct(array.type) and is_vector(one.name for one in array.type):
        array = _dense(array)
    if is_list_type(array.type):
        return _matrix(cells, array)
    numbers = cells.numbers()
    if not pa.types.is_floating(array.type) and (np.abs(numbers) >= EXACT_INTEGERS).any():
        refuse_rounded(pc.cast(array, pa.string()), cells.fault)
    return numbers


def refuse_rounded(texts: pa.Array, fault: Callable[[int, str], DataError]) -> None:
    """As floats, integers past 2⁵³ would tie with their neighbours."""
    for row in pc.indices_nonzero(pc.match_substring_regex(texts, _LONG_INTEGER)).to_pylist():
        if float(text := texts[row].as_py()) != Decimal(text):
            raise fault(
                row,
                "which has too many digits for a float64 (integers are exact up to 2^53), so it could tie with "
                "other scores. Subtract a constant from the scores, or use their ranks.",
            )


def _split(cells: Cells, texts: pa.Array) -> pa.Array:
    """From `[0.1, 0.9]`, or `[0.1 0.9]` as NumPy prints it."""
    texts = pc.if_else(pc.equal(pc.binary_length(texts), 0), None, texts)
    if (row := pc.index(pc.match_substring_regex(texts, r"(?s)^\[.*\]$"), False).as_py()) >= 0:
        raise cells.fault(row, "but other cells hold lists, such as [0.1, 0.9].")
    return pc.split_pattern_regex(pc.utf8_trim(texts, "[] \n\t"), r"\s*,\s*|\s+")


def is_vector(fields: Iterable[str]) -> bool:
    """Whether a record with these fields is one of Spark ML's vectors. JSON leaves out those that are null."""
    return set(fields) in ({"type", "values"}, {"type", "size", "indices", "values"})


def dense_vector(vector: Mapping[str, Any]) -> Any:
    """The numbers of one of Spark ML's vectors. Those of type 0 are sparse."""
    if vector["type"] != 0 or "indices" not in vector:
        return vector["values"]
    stated = dict(zip(vector["indices"], vector["values"], strict=True))
    return [stated.get(at, 0.0) for at in range(vector["size"])]


def _dense(vectors: pa.StructArray) -> pa.Array:
    if not pc.any(pc.equal(pc.struct_field(vectors, "type"), 0)).as_py():
        return pc.struct_field(vectors, "values")
    return pa.array([vector and dense_vector(vector) for vector in vectors.to_pylist()], pa.list_(pa.float64()))


def _matrix(cells: Cells, lists: pa.Array) -> Array:
    rows = np.flatnonzero(lists.is_valid().to_numpy(zero_copy_only=False))
    if not len(rows):
        return np.full(len(lists), np.nan)
    lengths = pc.list_value_length(lists).drop_null().to_numpy()
    if (width := int(lengths[0])) < 2:
        raise cells.fault(rows[0], "but a list must hold one score for each class. Give a lone score as a number.")
    if (other := np.flatnonzero(lengths != width)).size:
        raise cells.fault(rows[other[0]], f"but the list in {cells.place(int(rows[0]))} has {width} scores.")
    items = Cells(cells.name, lists.flatten(), lambda at: f"the list in {cells.place(int(rows[at // width]))}")
    if (numbers := scores_in(items)).ndim > 1:
        raise cells.fault(rows[0], "but a list of scores holds numbers, and not lists.")
    matrix = np.full((len(lists), width), np.nan, numbers.dtype, order="F")
    matrix[rows] = numbers.reshape(-1, width)
    return matrix


def probabilities_from_logits(logits: Array) -> Floats:
    """Return the softmax of each row of a matrix, or the sigmoid of each number of a single column."""
    from scipy.special import expit, softmax

    logits = logits.astype(np.float64)
    return np.asarray(expit(logits) if logits.ndim == 1 else softmax(logits, axis=1))
