"""From arrays to what a `Chart` stores."""

from typing import Any

import numpy as np

from ..core.rows import Array, Floats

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
