"""Whatever a model returned, as columns in the order of its input's rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from ..batch import find_column
from ..errors import DataError
from .arrays import contiguous, to_arrow

Frame = TypeVar("Frame", pd.DataFrame, pd.Series)


@dataclass(frozen=True)
class Output:
    columns: list[pa.Array]
    names: list[str] | None = None
    """None for an array, and for a frame whose columns are only numbered."""

    def find(self, *wanted: str | None) -> tuple[str, pa.Array] | None:
        """The first of these columns that is there, with its name."""
        names = self.names or []
        for name in wanted:
            if name and (found := find_column(name, names)):
                return found, self.columns[names.index(found)]
        return None


def read_output(output: object, index: pd.Index) -> Output:
    """`index` is that of the model's input."""
    if hasattr(output, "to_pandas"):
        output = output.to_pandas()
    if isinstance(output, Mapping):
        return _named({name: _column(values, index) for name, values in output.items()})
    if isinstance(output, list) and output and isinstance(output[0], Mapping):
        output = pd.DataFrame(output)
    if isinstance(output, pd.DataFrame):
        frame = _aligned(output, index)
        columns = [_column(values, frame.index) for _, values in frame.items()]
        numbered = isinstance(frame.columns, pd.RangeIndex) and _counts_from_zero(frame.columns)
        return Output(columns, None if numbered else [str(name) for name in frame.columns])
    if isinstance(output, pd.Series):
        return Output([_column(output, index)], [output.name] if isinstance(output.name, str) else None)
    if isinstance(output, tuple):
        raise DataError("The model returned a tuple. Return an array, or a DataFrame with named columns.")
    if isinstance(output, list) and _is_matrix(output):
        output = np.array(output)
    if getattr(output, "ndim", 1) == 2:
        return Output([_column(values, index) for values in np.asarray(output).T])
    return Output([_column(output, index)])


def _is_matrix(rows: list[Any]) -> bool:
    return bool(rows) and all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) for row in rows)


def _named(columns: Mapping[object, pa.Array]) -> Output:
    return Output(list(columns.values()), [str(name) for name in columns])


def _column(values: object, index: pd.Index) -> pa.Array:
    if isinstance(values, pd.Series):
        values = _aligned(values, index)
    elif not hasattr(values, "__len__") or isinstance(values, str) or getattr(values, "ndim", 1) == 0:
        raise DataError(f"The model returned a {type(values).__name__}, and not one value for each row.")
    _require_length(len(values), index)
    column = contiguous(to_arrow(values, "the model's output"))
    if pa.types.is_nested(column.type):
        raise DataError(
            "The model returned several values in one cell. Return a DataFrame with one column for each "
            "class, named after it."
        )
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _aligned(output: Frame, index: pd.Index) -> Frame:
    """The model's rows in the order of the input's, where it has sorted or shuffled them."""
    _require_length(len(output), index)
    theirs = output.index
    fresh = _counts_from_zero(theirs)
    if theirs.equals(index) or (fresh and isinstance(theirs, pd.RangeIndex)):
        return output
    if theirs.is_unique and index.is_unique and theirs.nlevels == index.nlevels:
        order = theirs.get_indexer(index)
        if (order >= 0).all():
            return output.iloc[order]
    if fresh:
        return output
    raise DataError(
        "The model returned rows whose index is not its input's, so they cannot be matched to their targets. "
        "Keep the input's index, or return .to_numpy() if the rows are in the input's order."
    )


def _counts_from_zero(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def _require_length(rows: int, index: pd.Index) -> None:
    if rows != len(index):
        raise DataError(
            f"The model returned {rows:,} rows for a batch of {len(index):,}. "
            "It must return one row for each row that it is given."
        )
