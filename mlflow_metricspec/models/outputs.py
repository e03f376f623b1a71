"""Turns whatever a model returned into Arrow columns, with their rows in the order of the model's input.

A model may return an array, a list, a mapping, a Series or a DataFrame, and it may have sorted or shuffled the rows.
Their order is restored by the pandas index in `read_output`, and by key columns, such as a forecast's series and time,
in `restore_input_order`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.errors import DataError, quote_values
from ..core.rows import Array
from ..table.arrow import to_arrow, to_contiguous
from ..table.cells import Cells, MissingCellError
from ..table.columns import find_column
from ..table.hashing import Hashes, mix_in_place
from ..tasks.model_output import ModelOutput

FrameOrSeries = TypeVar("FrameOrSeries", pd.DataFrame, pd.Series)


@dataclass(frozen=True)
class ClassScores:
    """A classifier's scores, with the class that each column belongs to."""

    classes: Sequence[Any]
    scores: Array
    """A matrix with one column for each of the `classes`."""
    labels: Any = None
    """The classifier's own predicted labels, if they were asked for."""
    are_margins: bool = False
    """Whether the scores come from a decision function, and so are not probabilities."""


def read_output(output: object, index: pd.Index, as_lists: bool = False) -> ModelOutput:
    """Return what a model returned for one batch as Arrow columns.

    Args:
        output: What the model returned.
        index: The index of the model's input.
        as_lists: Whether a matrix is one column with a list in each cell, and not several columns.

    Raises:
        DataError: If the output does not have one row for each row of the input.
    """
    if isinstance(output, ClassScores):
        return _read_class_scores(output, index)
    if hasattr(output, "to_pandas"):
        output = output.to_pandas()
    if isinstance(output, Mapping):
        columns = {name: _read_column(values, index) for name, values in output.items()}
        return ModelOutput(list(columns.values()), [str(name) for name in columns])
    if isinstance(output, list) and output and isinstance(output[0], Mapping):
        output = pd.DataFrame(output)
    if isinstance(output, pd.DataFrame):
        return _read_frame(output, index)
    if isinstance(output, pd.Series):
        names = [output.name] if isinstance(output.name, str) else None
        return ModelOutput([_read_column(output, index)], names)
    if isinstance(output, tuple):
        raise DataError("The model returned a tuple. Return an array, or a DataFrame with named columns.")
    return ModelOutput(_read_array(output, index, as_lists))


def restore_input_order(output: ModelOutput, frame: Any, keys: Sequence[str]) -> ModelOutput:
    """Return the output with its rows in the order of the input `frame`, and without the key columns that it echoes.

    The rows are matched by those of the `keys` that the model both was given and returned. If there are none, the
    output is returned as it is. Raises a DataError if the keys that came back do not settle the order.
    """
    echoed_keys = _find_echoed_keys(output, frame, keys)
    if not echoed_keys or output.names is None:
        return output
    input_hashes = np.zeros(len(frame), np.uint64)
    output_hashes = np.zeros(len(frame), np.uint64)
    try:
        for key in echoed_keys:
            input_column = to_contiguous(to_arrow(key.input_values, key.input_name))
            input_hashes = _add_to_hashes(input_hashes, input_column, key.input_name)
            output_hashes = _add_to_hashes(output_hashes, key.output_values, key.input_name)
    except MissingCellError:
        return output  # the evaluation will report the missing key, with its location

    key_names = {key.output_name for key in echoed_keys}
    names = [name for name in output.names if name not in key_names]
    columns = [output.columns[output.names.index(name)] for name in names]
    if not np.array_equal(input_hashes, output_hashes):
        # The input row with the n-th lowest hash gets the output row with the n-th lowest hash.
        input_ranks = np.argsort(np.argsort(input_hashes))
        order = np.argsort(output_hashes)[input_ranks]
        if not np.array_equal(input_hashes, output_hashes[order]) or len(np.unique(input_hashes)) < len(input_hashes):
            raise DataError(
                f"The model returned other values of {quote_values(key.input_name for key in echoed_keys)} than it was "
                "given, or in an order that they do not settle. Return one row for each that it is given, in the same "
                "order."
            )
        columns = [column.take(order) for column in columns]
    return replace(output, columns=columns, names=names)


def to_dense(matrix: Any) -> Array:
    """Return a matrix, which may be one of SciPy's sparse ones, as a NumPy array."""
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)


def _read_class_scores(output: ClassScores, index: pd.Index) -> ModelOutput:
    if output.scores.shape[1:] != (len(output.classes),):
        raise DataError(
            "The model does not return one score for each class. Models with several targets are "
            "evaluated one target at a time."
        )
    labels = None if output.labels is None else read_output(output.labels, index).columns[0]
    score_columns = read_output(output.scores, index).columns
    return ModelOutput(score_columns, None, output.classes, labels, output.are_margins)


def _read_frame(output: pd.DataFrame, index: pd.Index) -> ModelOutput:
    frame = _align_by_index(output, index)
    columns = [_read_column(values, frame.index) for _, values in frame.items()]
    if isinstance(frame.columns, pd.RangeIndex) and _is_numbered_from_zero(frame.columns):
        return ModelOutput(columns)  # its columns have no names
    return ModelOutput(columns, [str(name) for name in frame.columns])


def _read_array(output: object, index: pd.Index, as_lists: bool) -> list[pa.Array]:
    """Return the columns of an array, a sparse matrix or a list."""
    if as_lists and _has_several_columns(output):
        matrix = to_dense(output)
        is_numeric = matrix.dtype.kind in "fiub"
        return [_read_column(matrix if is_numeric else matrix.tolist(), index)]
    if isinstance(output, list) and _is_matrix(output) and not as_lists:
        output = np.array(output)
    if getattr(output, "ndim", 1) == 2:
        return [_read_column(values, index) for values in np.asarray(output).T]
    return [_read_column(output, index)]


def _has_several_columns(output: object) -> bool:
    row_shape = getattr(output, "shape", ())[1:]
    return row_shape not in ((), (1,))


def _is_matrix(rows: list[Any]) -> bool:
    return bool(rows) and all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) for row in rows)


def _read_column(values: object, index: pd.Index) -> pa.Array:
    if isinstance(values, pd.Series):
        values = _align_by_index(values, index)
    elif not hasattr(values, "__len__") or isinstance(values, str) or getattr(values, "ndim", 1) == 0:
        raise DataError(f"The model returned a {type(values).__name__}, and not one value for each row.")
    _require_length(len(values), index)
    column = to_contiguous(to_arrow(values, "the model's output"))
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _align_by_index(output: FrameOrSeries, input_index: pd.Index) -> FrameOrSeries:
    """Return the output's rows in the order of the input's index, in case the model has sorted or shuffled them.

    An index of 0, 1, 2… is taken for a new one, of rows in the input's order, if it is pandas' default RangeIndex or
    cannot be matched to the input's.
    """
    _require_length(len(output), input_index)
    output_index = output.index
    is_numbered = _is_numbered_from_zero(output_index)
    if output_index.equals(input_index) or (is_numbered and isinstance(output_index, pd.RangeIndex)):
        return output
    if output_index.is_unique and input_index.is_unique and output_index.nlevels == input_index.nlevels:
        order = output_index.get_indexer(input_index)
        if (order >= 0).all():
            return output.iloc[order]
    if is_numbered:
        return output
    raise DataError(
        "The model returned rows whose index is not its input's, so they cannot be matched to their targets. "
        "Keep the input's index, or return .to_numpy() if the rows are in the input's order."
    )


def _is_numbered_from_zero(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def _require_length(row_count: int, input_index: pd.Index) -> None:
    if row_count != len(input_index):
        raise DataError(
            f"The model returned {row_count:,} rows for a batch of {len(input_index):,}. "
            "It must return one row for each row that it is given."
        )


class _EchoedKey(NamedTuple):
    """A key column that the model was given and has returned."""

    input_name: str
    input_values: Any
    output_name: str
    output_values: pa.Array


def _find_echoed_keys(output: ModelOutput, frame: Any, keys: Sequence[str]) -> list[_EchoedKey]:
    label_by_name = {str(label): label for label in frame.columns}  # a DataFrame's column labels need not be text
    echoed_keys = []
    for key in keys:
        returned = output.find_named(key)
        if returned is None:
            continue
        input_name = find_column(key, list(label_by_name))
        if input_name:
            output_name, output_values = returned
            echoed_keys.append(_EchoedKey(input_name, frame[label_by_name[input_name]], output_name, output_values))
    return echoed_keys


def _add_to_hashes(row_hashes: Hashes, column: pa.Array, name: str) -> Hashes:
    """Return hashes of the rows that also depend on their values in this column."""
    return mix_in_place(row_hashes + Cells(name, column, str).hash_ids())
