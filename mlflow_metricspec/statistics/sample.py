"""A small sample of many values, for a picture's axes or a check of the data. No metric is taken on one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.rows import Array
from ..core.statistic import Summary

MOST_SAMPLED = 4096


@dataclass
class EvenSample(Summary):
    """Every `stride`th value."""

    values: Array
    stride: int

    @classmethod
    def of(cls, values: Array, among: Array | None = None, most: int = MOST_SAMPLED) -> Self:
        """`among` marks the values to draw from."""
        count = len(values) if among is None else int(np.count_nonzero(among))
        stride = 2 ** (max(count - 1, 0) // most).bit_length()
        if among is None:
            return cls(values[::stride].copy(), stride)
        step = stride | 1  # odd, since marks often alternate
        return cls(values[::step].take(np.flatnonzero(among[::step])), stride)

    def merge(self, other: Self) -> None:
        stride = max(self.stride, other.stride)
        self.values = np.concatenate([one.values[:: stride // one.stride] for one in (self, other)])
        self.stride = stride
        if len(self.values) > MOST_SAMPLED:
            self.values, self.stride = self.values[::2], stride * 2
