"""Whatever a model returned, as columns in the order of its input's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.errors import DataError
from ..core.rows import Array
from ..table.arrow import contiguous, to_arrow
from ..tasks.model_output import ModelOutput

Frame = TypeVar("Frame", pd.DataFrame, pd.Series)


@dataclass(frozen=True)
class ClassScores:
    """A classifier's answer, with the class that each column of `scores` belongs to."""

    classes: Sequence[Any]
    scores: Array
    labels: Any = None
    margins: bool = False


def read_output(output: object, index: pd.Index, as_lists: bool = False) -> ModelOutput:
    """`index` is that of the model's input. `as_lists` takes each row of a matrix as one cell."""
    if isinstance(output, ClassScores):
        if output.scores.shape[1:] != (len(output.classes),):
            raise DataError(
                "The model does not return one score for each class. Models with several targets are "
                "evaluated one target at a time."
            )
        labels = None if output.labels is None else read_output(output.labels, index).columns[0]
        return ModelOutput(read_output(output.scores, index).columns, None, output.classes, labels, output.margins)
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
        return ModelOutput(columns, None if numbered else [str(name) for name in frame.columns])
    if isinstance(output, pd.Series):
        return ModelOutput([_column(output, index)], [output.name] if isinstance(output.name, str) else None)
    if isinstance(output, tuple):
        raise DataError("The model returned a tuple. Return an array, or a DataFrame with named columns.")
    if as_lists and getattr(output, "shape", ())[1:] not in ((), (1,)):
        matrix = dense(output)
        return ModelOutput([_column(matrix if matrix.dtype.kind in "fiub" else matrix.tolist(), index)])
    if isinstance(output, list) and _is_matrix(output) and not as_lists:
        output = np.array(output)
    if getattr(output, "ndim", 1) == 2:
        return ModelOutput([_column(values, index) for values in np.asarray(output).T])
    return ModelOutput([_column(output, index)])


def dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)


def _is_matrix(rows: list[Any]) -> bool:
    return bool(rows) and all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) for row in rows)


def _named(columns: Mapping[object, pa.Array]) -> ModelOutput:
    return ModelOutput(list(columns.values()), [str(name) for name in columns])


def _column(values: object, index: pd.Index) -> pa.Array:
    if isinstance(values, pd.Series):
        values = _aligned(values, index)
    elif not hasattr(values, "__len__") or isinstance(values, str) or getattr(values, "ndim", 1) == 0:
        raise DataError(f"The model returned a {type(values).__name__}, and not one value for each row.")
    _require_length(len(values), index)
    column = contiguous(to_arrow(values, "the model's output"))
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
