"""How many queries or series are odd in one way, and where the first few are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..core.notices import Notice, NoticeKind
from ..core.rows import Array
from ..core.statistic import Summary
from ..table.batch import without_index
from ..table.cells import Cells, text_of

_NAMED = 3


@dataclass
class Cases(Summary):
    """They are known by their rows, since a query or an id may be personal data, and notices are stored."""

    count: int
    places: list[str]

    @classmethod
    def at(cls, cells: Cells, rows: Array) -> Self:
        return cls(len(rows), [without_index(cells.place(row)) for row in rows[:_NAMED].tolist()])

    def merge(self, other: Self) -> None:
        self.count += other.count
        self.places = [*self.places, *other.places][:_NAMED]

    def __str__(self) -> str:
        return f"{self.count:,} in all, {'as ' * (self.count > len(self.places))}in {'; '.join(self.places)}"


class CountedNotice(NamedTuple):
    """A notice that is given once its cases are counted over the whole table."""

    kind: NoticeKind
    template: str
    """With a place for `cases`."""
    sliced_by: str | None = None

    def of(self, cases: Cases) -> Notice:
        return self.kind.notice(self.template.format(cases=cases), sliced_by=self.sliced_by)


def names_at(keys: Cells, rows: Array | Sequence[int]) -> list[str]:
    chosen = replace(keys, array=keys.array.take(np.asarray(rows, np.int64)))
    return [text_of(value) or "" for value in chosen.plain().to_pylist()]
