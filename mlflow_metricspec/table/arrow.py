"""Converts a column of pandas, Polars, NumPy or plain Python to Arrow, and tests Arrow types.

A column is not copied where Arrow can use its memory as it is. Values for which Arrow has no type, such as a mix of
numbers and words, become text.
"""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import DataError
from ..core.labels import value_to_text

_POLARS_TYPES_THAT_ARROW_LACKS = ("Object", "Int128", "UInt128")


def to_arrow(values: Any, name: str) -> pa.Array | pa.ChunkedArray:
    """Return a column of any library as Arrow. A matrix of numbers becomes a column with one list in each row.

    Raises a DataError, which calls the column `name`, for an array of any other shape than those two.
    """
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return simplify_layout(values)
    if is_instance(values, "pandas", "Series", "Index", "Categorical"):
        return _convert_pandas(values, name)
    if is_instance(values, "polars", "Series"):
        if str(values.dtype) in _POLARS_TYPES_THAT_ARROW_LACKS:
            return _convert_objects(values.to_list())
        return simplify_layout(values.to_arrow())
    if hasattr(values, "__arrow_array__"):
        return simplify_layout(pa.array(values))
    if hasattr(values, "__array__"):
        return _convert_numpy(np.asanyarray(values), name)
    return _convert_objects(values)


def simplify_layout(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Return the column without the layouts that few of Arrow's compute functions accept.

    These are string views, run-end encoding and extension types. Dictionaries and pandas periods stay as they are.
    """
    if _is_string_view(column.type):
        return column.cast(pa.large_string())
    if pa.types.is_run_end_encoded(column.type):
        return pc.run_end_decode(column)
    if getattr(column.type, "extension_name", "") == "pandas.interval":
        return _convert_to_text(column.to_pandas())
    if isinstance(column.type, pa.BaseExtensionType) and not is_period_type(column.type):
        return _convert_objects(column.to_pylist())
    return column


def decode_array(array: pa.Array, name: str) -> pa.Array:
    """Return the column `name` with a dictionary's codes replaced by their values, and periods as ordinary text."""
    if is_period_type(array.type):
        return to_contiguous(to_arrow(array.to_pandas(), name))
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    return array.cast(pa.large_string()) if _is_string_view(array.type) else array


def to_contiguous(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the column as a single array. It is copied only if it has several chunks."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def is_instance(value: object, library: str, *classes: str) -> bool:
    """Return whether the value is an instance of one of the named classes of the module `library`.

    The library is not imported for this: if it is not loaded yet, it cannot have made the value.
    """
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in classes))


def is_fractional(column: pa.Array | pa.ChunkedArray) -> bool:
    """Return whether the column has a float or decimal type, whatever its values are."""
    return bool(pa.types.is_floating(column.type) or pa.types.is_decimal(column.type))


def is_text_type(data_type: pa.DataType) -> bool:
    """Return whether the type is any of Arrow's string types."""
    return bool(pa.types.is_string(data_type) or pa.types.is_large_string(data_type) or _is_string_view(data_type))


def is_list_type(data_type: pa.DataType) -> bool:
    """Return whether the type is a list, of variable or fixed length."""
    return bool(
        pa.types.is_list(data_type) or pa.types.is_large_list(data_type) or pa.types.is_fixed_size_list(data_type)
    )


def is_period_type(data_type: pa.DataType) -> bool:
    """Return whether the type is that of a pandas Period, which Arrow stores as a count and we read as its text."""
    return getattr(data_type, "extension_name", "") == "pandas.period"


def _is_string_view(data_type: pa.DataType) -> bool:
    return str(data_type) == "string_view"  # Arrow 15 has no function that tests for it


def _convert_pandas(values: Any, name: str) -> pa.Array | pa.ChunkedArray:
    import pandas as pd

    if isinstance(values.dtype, pd.CategoricalDtype):
        categorical = getattr(values, "array", values)
        is_missing = categorical.codes < 0 if categorical.isna().any() else None
        codes = pa.array(categorical.codes, mask=is_missing)
        categories = to_contiguous(_convert_pandas(categorical.categories, name))
        return pa.DictionaryArray.from_arrays(codes, categories, ordered=bool(categorical.ordered), safe=False)
    if isinstance(values.dtype, np.dtype | pd.SparseDtype):
        return _convert_numpy(values.to_numpy(), name)
    if isinstance(values.dtype, pd.IntervalDtype | pd.PeriodDtype):
        return _convert_to_text(values)
    try:
        return simplify_layout(pa.array(values.array))
    except (pa.ArrowException, ValueError, TypeError):
        return _convert_objects(list(values))


def _convert_numpy(values: Any, name: str) -> pa.Array | pa.ChunkedArray:
    if values.shape[1:] == (1,):
        values = np.ravel(values)
    is_numeric_matrix = values.ndim == 2 and values.shape[1] > 0 and values.dtype.kind in "fiub"
    if is_numeric_matrix and not np.ma.is_masked(values):
        items = _convert_numpy(np.asarray(values).ravel(), name)
        return pa.FixedSizeListArray.from_arrays(items, values.shape[1])
    if values.ndim != 1:
        raise DataError(f"Column {name!r} has the shape {values.shape}, and must hold one value per row.")
    if isinstance(values, np.ma.MaskedArray):
        return pc.if_else(np.ma.getmaskarray(values), None, _convert_numpy(values.data, name))
    if values.dtype.kind == "b":  # NumPy packs bits some twenty times faster than Arrow does
        bits = pa.py_buffer(np.packbits(values, bitorder="little"))
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, bits])
    if values.dtype.kind in "fiu":  # Arrow takes at most 8 bytes for a number, and only the machine's byte order
        native_dtype = np.float64 if values.dtype.itemsize > 8 else values.dtype.newbyteorder("=")
        return pa.array(values.astype(native_dtype, copy=False))
    return _convert_objects(values)


def _convert_objects(values: Any) -> pa.Array | pa.ChunkedArray:
    first_value = next(iter(values), None)
    if is_instance(first_value, "pyspark.ml.linalg", "Vector"):
        values = [None if vector is None else vector.toArray() for vector in values]
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return _convert_to_text(values)
    return _convert_to_text(values) if isinstance(column.type, pa.BaseExtensionType) else column


def _convert_to_text(values: Iterable[object]) -> pa.Array:
    """Return values of mixed or unusual types as text, spelled so that `1` and `1.0` remain one value."""
    import pandas as pd

    def encode(value: Any) -> bytes | None:
        if pd.isna(value) is True:  # for a list, `isna` returns an array
            return None
        text = value_to_text(value) if isinstance(value, float | bytes) else str(value)
        return text.encode(errors="backslashreplace")

    return pa.array([encode(value) for value in values], pa.large_string())
