"""A small sample of many values, for a picture's axes or a check of the data. No metric is taken on one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.rows import Array
from ..core.statistic import Summary

_MOST = 4096


@dataclass
class EvenSample(Summary):
    """Every `stride`th value."""

    values: Array
    stride: int

    @classmethod
    def of(cls, values: Array, among: Array | None = None) -> Self:
        """`among` holds the indexes of the values to draw from."""
        stride = 2 ** (max(len(values if among is None else among) - 1, 0) // _MOST).bit_length()
        return cls(values[::stride].copy() if among is None else values.take(among[::stride]), stride)

    def merge(self, other: Self) -> None:
        stride = max(self.stride, other.stride)
        self.values = np.concatenate([one.values[:: stride // one.stride] for one in (self, other)])
        self.stride = stride
        if len(self.values) > _MOST:
            self.values, self.stride = self.values[::2], stride * 2
