"""One column of any library as Arrow, without a copy where its memory allows."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import DataError
from ..core.labels import spelling


def is_instance(value: object, library: str, *classes: str) -> bool:
    """`isinstance` that imports nothing: a library that is not loaded has made no values."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in classes))


def to_arrow(values: Any, name: str) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return unpacked(values)
    if is_instance(values, "pandas", "Series", "Index", "Categorical"):
        return _from_pandas(values, name)
    if is_instance(values, "polars", "Series"):
        foreign = str(values.dtype) in ("Object", "Int128", "UInt128")
        return _from_objects(values.to_list()) if foreign else unpacked(values.to_arrow())
    if hasattr(values, "__arrow_array__"):
        return unpacked(pa.array(values))
    if hasattr(values, "__array__"):
        return _from_numpy(np.asanyarray(values), name)
    return _from_objects(values)


def unpacked(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """The same values without the layouts that few Arrow kernels take."""
    if is_text_view(column.type):
        return column.cast(pa.large_string())
    if pa.types.is_run_end_encoded(column.type):
        return pc.run_end_decode(column)
    if getattr(column.type, "extension_name", "") == "pandas.interval":
        return _as_text(column.to_pandas())
    if isinstance(column.type, pa.BaseExtensionType) and not is_period(column.type):
        return _from_objects(column.to_pylist())
    return column


def contiguous(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _from_pandas(values: Any, name: str) -> pa.Array | pa.ChunkedArray:
    import pandas as pd

    if isinstance(values.dtype, pd.CategoricalDtype):
        categorical = getattr(values, "array", values)
        codes = categorical.codes
        return pa.DictionaryArray.from_arrays(
            pa.array(codes, mask=codes < 0 if categorical.isna().any() else None),
            contiguous(_from_pandas(categorical.categories, name)),
            ordered=bool(categorical.ordered),
            safe=False,
        )
    if isinstance(values.dtype, np.dtype | pd.SparseDtype):
        return _from_numpy(values.to_numpy(), name)
    if isinstance(values.dtype, pd.IntervalDtype | pd.PeriodDtype):
        return _as_text(values)
    try:
        return unpacked(pa.array(values.array))
    except (pa.ArrowException, ValueError, TypeError):
        return _from_objects(list(values))


def _from_numpy(values: Any, name: str) -> pa.Array | pa.ChunkedArray:
    if values.shape[1:] == (1,):
        values = np.ravel(values)
    if values.ndim == 2 and values.shape[1] and values.dtype.kind in "fiub" and not np.ma.is_masked(values):
        return pa.FixedSizeListArray.from_arrays(_from_numpy(np.asarray(values).ravel(), name), values.shape[1])
    if values.ndim != 1:
        raise DataError(f"Column {name!r} has the shape {values.shape}, and must hold one value per row.")
    if isinstance(values, np.ma.MaskedArray):
        return pc.if_else(np.ma.getmaskarray(values), None, _from_numpy(values.data, name))
    if values.dtype.kind == "b":  # some twenty times faster than Arrow's own packing
        bits = pa.py_buffer(np.packbits(values, bitorder="little"))
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, bits])
    if values.dtype.kind in "fiu":
        native = np.float64 if values.dtype.itemsize > 8 else values.dtype.newbyteorder("=")
        return pa.array(values.astype(native, copy=False))
    return _from_objects(values)


def _from_objects(values: Any) -> pa.Array | pa.ChunkedArray:
    if is_instance(next(iter(values), None), "pyspark.ml.linalg", "Vector"):
        values = [None if vector is None else vector.toArray() for vector in values]
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return _as_text(values)
    return _as_text(values) if isinstance(column.type, pa.BaseExtensionType) else column


def _as_text(values: Iterable[object]) -> pa.Array:
    """Values of mixed or unusual types, spelled so that `1` and `1.0` remain one value."""
    import pandas as pd

    def spelled(value: Any) -> bytes | None:
        if pd.isna(value) is True:
            return None
        text = spelling(value) if isinstance(value, float | bytes) else str(value)
        return text.encode(errors="backslashreplace")

    return pa.array([spelled(value) for value in values], pa.large_string())


def is_fractional(values: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_floating(values.type) or pa.types.is_decimal(values.type))


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or is_text_view(kind))


def is_text_view(kind: pa.DataType) -> bool:
    """By its name, since Arrow 15 has no test for it."""
    return str(kind) == "string_view"


def is_list_type(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_period(kind: pa.DataType) -> bool:
    """A pandas Period, which Arrow stores as a count. `Cells` reads it as its text."""
    return getattr(kind, "extension_name", "") == "pandas.period"
