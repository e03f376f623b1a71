"""Says which values stand for a model's outputs when monitoring watches their distribution.

An output may be spread over several columns, or hold a list in each cell. So each task's decoder gives monitoring a
`WatchedOutput` for it, which turns those cells into plain values. It needs no target, and any cell may be missing.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from ..core.rows import Array
from ..table.batch import ColumnUsage
from ..table.cells import Cells
from ..table.scores import read_scores


class WatchedValues(NamedTuple):
    """The values that a batch adds to a distribution."""

    cells: Cells
    rows: Array | None = None
    """The row that each value comes from, or None if each row has exactly one. A row without any does not count."""


def read_as_stored(columns: Sequence[Cells]) -> WatchedValues:
    """Return the cells of the only column."""
    [cells] = columns
    return WatchedValues(cells)


@dataclass(frozen=True)
class WatchedOutput:
    """How to read one output of a model. It is pickled and sent to Spark's executors."""

    columns: Mapping[str, ColumnUsage]
    """The columns that hold the output, with how each is used."""
    kind: Literal["numbers", "categories"] | None
    """None leaves it to the values, as for a feature."""
    read: Callable[[Sequence[Cells]], WatchedValues] = read_as_stored
    """Turns a batch's cells in the `columns`, in their order, into the values."""


def read_score_matrix(columns: Sequence[Cells]) -> Array:
    """Return the scores in a column for each class, or in one of lists, with shape (rows, classes) and NaN for gaps."""
    return np.column_stack([read_scores(cells) for cells in columns])


def read_top_scores(columns: Sequence[Cells]) -> WatchedValues:
    """Return the highest of each row's scores, which says how sure the model is."""
    return make_watched_values(columns, read_score_matrix(columns).max(axis=1))


def make_watched_values(columns: Sequence[Cells], values: Array | pa.Array) -> WatchedValues:
    """Return these values, of which each row has one, under the name and locations of the first of the columns."""
    return WatchedValues(replace(columns[0], array=values if isinstance(values, pa.Array) else pa.array(values)))
