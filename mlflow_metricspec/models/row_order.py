"""A model may return its rows in an order of its own, with their keys."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import DataError, listing
from ..table.arrow import contiguous, to_arrow
from ..table.batch import find_column
from ..table.cells import Cells, MissingCell
from ..table.hashing import mix
from ..tasks.model_output import ModelOutput


def in_input_order(output: ModelOutput, frame: Any, keys: Sequence[str]) -> ModelOutput:
    """By those of the `keys` that the model was given and returns. They are then no outputs."""
    given = {str(name): name for name in frame.columns}
    pairs = [(name, *found) for key in keys if (found := output.find(key)) and (name := find_column(key, list(given)))]
    if not pairs or output.names is None:
        return output
    ours, theirs = np.zeros((2, len(frame)), np.uint64)
    try:
        for name, _, returned in pairs:
            ours = mix(ours + Cells(name, contiguous(to_arrow(frame[given[name]], name)), str).seeds())
            theirs = mix(theirs + Cells(name, returned, str).seeds())
    except MissingCell:
        return output  # which the evaluation names, with its place
    names = [name for name in output.names if name not in {own for _, own, _ in pairs}]
    columns = [output.columns[output.names.index(name)] for name in names]
    if not np.array_equal(ours, theirs):
        order = np.argsort(theirs)[np.argsort(np.argsort(ours))]
        if not np.array_equal(ours, theirs[order]) or len(np.unique(ours)) < len(ours):
            raise DataError(
                f"The model returned other values of {listing(name for name, *_ in pairs)} than it was given, or in an "
                "order that they do not settle. Return one row for each that it is given, in the same order."
            )
        columns = [column.take(order) for column in columns]
    return replace(output, columns=columns, names=names)
