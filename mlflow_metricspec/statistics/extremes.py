"""Keeps the few items with the highest values out of any number of batches, such as the rows with the largest loss.

`find_highest` picks them within one batch, and `Highest` is the summary that merges the picks of all batches.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from ..core.rows import Array, Floats
from ..core.statistic import Summary

_Item = TypeVar("_Item")


class Ranked(NamedTuple, Generic[_Item]):
    """An item with what it is ordered by."""

    value: float
    item: _Item
    tie_breaker: Any = 0
    """Of two items with equal values, the one with the lower tie breaker comes first, or else the earlier one."""


@dataclass
class Highest(Summary, Generic[_Item]):
    """Up to `max_count` items with the highest values so far, the highest first."""

    max_count: int
    ranked: list[Ranked[_Item]] = field(default_factory=list)

    @property
    def items(self) -> list[_Item]:
        """The items, the highest first."""
        return [ranked.item for ranked in self.ranked]

    @property
    def floor(self) -> float | None:
        """The lowest value that can still get in, or None while any can."""
        return self.ranked[-1].value if len(self.ranked) == self.max_count else None

    def merge(self, other: Self) -> None:
        in_order = sorted(self.ranked + other.ranked, key=lambda ranked: (-ranked.value, ranked.tie_breaker))
        self.ranked = in_order[: self.max_count]


def find_highest(
    values: Floats,
    count: int,
    among: Array | None = None,
    get_tie_breakers: Callable[[Array], Array] = np.asarray,
    floor: float | None = None,
) -> Array:
    """Return the indexes of the `count` highest values, the highest first. A NaN is never among them.

    Args:
        values: The values, of shape (n,).
        count: How many to find at most.
        among: A mask of the values to choose from, or None for all.
        get_tie_breakers: Returns a number for each of some indexes. Of equal values, that with the lower number comes
            first. By default, it is the index itself.
        floor: A value below which none is wanted, if earlier batches have shown one.
    """
    if floor is None:  # a sample's cutoff is no higher than the whole's, and spares a partition of all the values
        sampled = slice(None, None, math.isqrt(len(values) // count) + 1)
        sample = values[sampled] if among is None else values[sampled][among[sampled]]
        floor = _find_cutoff(sample[~np.isnan(sample)], count)
    contenders = np.flatnonzero(values >= floor)
    if among is not None:
        contenders = contenders[among[contenders]]
    if not len(contenders):
        return contenders

    cutoff = _find_cutoff(values[contenders], count)
    above = contenders[values[contenders] > cutoff]
    # Nearly all values may tie at the cutoff, as the losses of predicted labels do, so these are not all sorted.
    tied = contenders[values[contenders] == cutoff]
    priorities = -get_tie_breakers(tied)
    chosen = np.concatenate([above, tied[priorities >= _find_cutoff(priorities, count)]])
    return np.asarray(chosen[np.lexsort((get_tie_breakers(chosen), -values[chosen]))[:count]])


def _find_cutoff(values: Array, count: int) -> Any:
    """Return the lowest of the `count` highest values, or minus infinity if there are fewer."""
    return -np.inf if len(values) < count else np.partition(values, -count)[-count]
