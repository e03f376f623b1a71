"""The edges of bins: where a column's quantiles put them, and between which each number lies."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from ..core.rows import Array, cast_thresholds
from ..statistics.distribution import SortedValues


def bin_codes(numbers: Array, edges: Sequence[float]) -> Array:
    """A bin holds its lower edge. A missing number comes after the last bin."""
    cuts = np.append(cast_thresholds(numbers.dtype, np.array(edges)), np.nan).astype(numbers.dtype)
    return np.searchsorted(cuts, numbers, side="right")


def quantile_edges(values: SortedValues, bins: int) -> tuple[float, ...]:
    """Equal numbers share a bin, so many ties give fewer bins."""
    if not len(values):
        return (0.0,)
    # The nudge keeps a third of 99 rows from rounding down to 32.
    firsts = values.values.searchsorted(values.values[values.find_quantile_indexes(np.arange(1, bins) / bins + 1e-12)])
    # Where the lowest value fills a bin, that bin ends after it.
    firsts = np.unique(np.maximum(firsts, values.values.searchsorted(values.values[0], side="right")))
    edges = tuple(roundest(values.highs[at - 1], values.values[at]) for at in firsts[firsts < len(values)])
    return edges or (float(str(values.values[0])),)


def roundest(above: Any, up_to: Any) -> float:
    """The number with the fewest digits that parts two NumPy floats, in their own precision."""
    if above < 0 <= up_to:
        return 0.0
    top = Decimal(str(up_to))
    for power in range(top.adjusted() + 1, top.adjusted() - 17, -1):
        for step in (Decimal(1).scaleb(power), Decimal(5).scaleb(power - 1)):
            edge = float((top / step).to_integral_value("ROUND_FLOOR") * step)
            if above < type(up_to)(edge) <= up_to:
                return edge
    return float(top)
