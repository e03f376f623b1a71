"""How many queries or series are odd in one way, with a few to name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..core.columns import Cells, text_of
from ..core.errors import listing
from ..core.labels import natural_order
from ..core.rows import Array
from ..core.statistic import Summary

_NAMED = 3


@dataclass
class Cases(Summary):
    count: int
    names: list[str]

    @classmethod
    def at(cls, keys: Cells, rows: Array) -> Self:
        return cls(len(rows), names_at(keys, rows[:_NAMED]))

    def merge(self, other: Self) -> None:
        self.count += other.count
        self.names = [*self.names, *other.names][:_NAMED]

    @property
    def examples(self) -> str:
        names: list[str] = sorted(set(self.names), key=natural_order)
        return listing(names)


def names_at(keys: Cells, rows: Array | Sequence[int]) -> list[str]:
    chosen = replace(keys, array=keys.array.take(np.asarray(rows, np.int64)))
    return [text_of(value) or "" for value in chosen.plain().to_pylist()]
