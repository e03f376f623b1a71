"""From arrays and values to what a `Chart` stores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.rows import Array, Floats
from ..result.model import Value
from .worst_first import slice_label

ChartTable = dict[str, list[Any]]


def cells(values: Array) -> list[Any]:
    """With None for what is not finite."""
    finite = np.isfinite(values)
    listed: list[Any] = (values if finite.all() else np.where(finite, values, np.array(None))).tolist()
    return listed


def weights(values: Floats) -> list[Any]:
    """As integers when all are whole, as counts of unweighted rows are."""
    whole = values.astype(np.int64)
    return cells(whole if (whole == values).all() else values)


def table_of(values: Sequence[Value]) -> ChartTable:
    """A row for each value in a slice."""
    own = ("rows", "value", "low", "high", "baseline", "delta", "delta_low", "delta_high", "reason", "note")
    return {
        "metric": [value.metric for value in values],
        "slice_name": [value.slice_name for value in values],
        "slice": [slice_label(value) for value in values],
        **{name: [getattr(value, name) for value in values] for name in own},
    }
