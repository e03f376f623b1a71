"""The first rows of a table, and what can be seen in each column."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from ..core import limits
from ..core.errors import DataError
from ..core.labels import canonical, is_list, natural_order
from ..core.rows import Array, Floats
from ..table.batch import Batch, Source, Usage
from ..table.cells import Cells, text_of
from ..table.hashing import mix
from ..table.scores import scores_in

_CELLS = 10_000_000
_BATCH = 50_000


class Sample:
    def __init__(self, source: Source, only: Sequence[str] | None = None) -> None:
        self._source = source
        names = [name for name, count in Counter(only or source.names).items() if count == 1 and name.strip()]
        self._most = _CELLS // max(len(names), 1)
        batches = list(self.read(dict.fromkeys(names, "key"))) if names else []
        self.rows = sum(map(len, batches))
        if not self.rows:
            raise DataError("The data has no rows, or no named columns.")
        self.is_whole = self.rows < self._most
        self.columns = {
            name: SampleColumn(name, [Cells(name, batch.columns[name], batch.place) for batch in batches], self)
            for name in names
        }
        self.lists = [self.columns.pop(name) for name in names if self.columns[name].holds_lists]
        """Those whose cells hold several values."""
        for name, column in list(self.columns.items()):  # `target.1` is how a reader names a second `target`
            if (
                (twin := self.columns.get(re.sub(r"\.[0-9]+$", "", name))) is not column
                and twin
                and twin.equals(column)
            ):
                del self.columns[name]

    def read(self, wanted: Mapping[str, Usage]) -> Iterator[Batch]:
        for batch in self._source.batches(wanted, _BATCH):
            if len(batch):
                yield batch
            if batch.start + len(batch) >= self._most:
                return


@dataclass(eq=False)
class SampleColumn:
    name: str
    pieces: list[Cells]
    sample: Sample

    @cached_property
    def words(self) -> list[str]:
        return words(self.name)

    @property
    def holds_lists(self) -> bool:
        cells = self.pieces[0].array
        first = cells.drop_null()[:1].to_pylist()
        return pa.types.is_nested(cells.type) or any(isinstance(cell, str) and is_list(cell) for cell in first)

    @cached_property
    def vectors(self) -> Floats | None:
        """Of a column of lists: one row for each; None unless they are numbers, and all of one length."""
        with suppress(DataError, ValueError):
            found = np.concatenate([scores_in(piece) for piece in self.pieces], dtype=np.float64)
            return found if found.ndim == 2 else None
        return None

    @cached_property
    def keys(self) -> Array:
        """Each row's label, or None."""
        return np.concatenate([piece.texts(canonical).to_numpy(zero_copy_only=False) for piece in self.pieces])

    def equals(self, other: SampleColumn) -> bool:
        return bool((self.keys == other.keys).all())

    @cached_property
    def numbers(self) -> Floats | None:
        """With NaN where a value is missing; None unless all the others are numbers."""
        try:
            return np.concatenate([piece.numbers() for piece in self.pieces], dtype=np.float64)
        except DataError:
            if not any(re.search("[0-9]", str(cell)) for cell in self.pieces[0].array[:100].to_pylist()):
                return None
        try:  # only the file's reader knows decimal commas and the spellings of a missing number
            batches = self.sample.read({self.name: "number"})
            return np.concatenate([Cells(self.name, b.columns[self.name], b.place).numbers() for b in batches])
        except DataError:
            return None

    @cached_property
    def counts(self) -> Counter[str]:
        """Rows for each label, as first spelled. Empty when there are too many labels to be classes."""
        spellings: dict[str, str] = {}
        counts = Counter[str]()
        for piece in self.pieces:
            if (coded := piece.coded(limits.SCORED_CLASSES)) is None:
                return Counter()
            sizes = np.bincount(coded.codes)
            for code in coded.first:
                if (text := text_of(coded.values[code])) is not None:
                    counts[spellings.setdefault(canonical(text), text)] += int(sizes[code])
        return counts if len(counts) <= limits.SCORED_CLASSES else Counter()

    @cached_property
    def labels(self) -> dict[str, str]:
        """Each label's key, to its spelling, in order."""
        return {canonical(text): text for text in sorted(self.counts, key=natural_order)}

    @cached_property
    def distinct(self) -> int:
        """How many different values it has."""
        return len(set(self.keys))

    def fits(self, target: SampleColumn) -> bool:
        """Whether each of its labels is one of the target's."""
        return bool(self.labels) and self.labels.keys() <= target.labels.keys()

    @property
    def has_blanks(self) -> bool:
        return any(piece.missing() is not None for piece in self.pieces)

    @property
    def has_fractions(self) -> bool:
        return self.numbers is not None and bool((self.numbers[np.isfinite(self.numbers)] % 1).any())

    @property
    def is_probability(self) -> bool:
        numbers = self.vectors if self.holds_lists else self.numbers
        return numbers is not None and not ((numbers < 0) | (numbers > 1)).any()

    def is_constant_in(self, groups: SampleColumn) -> bool:
        return len(set(zip(groups.keys, self.keys, strict=True))) == len(set(groups.keys))

    def is_unique_in(self, groups: SampleColumn | None) -> bool:
        """Among the rows of each value of `groups`, or else among all."""
        if self.has_blanks:
            return False
        seeds = [np.concatenate([piece.seeds() for piece in one.pieces]) for one in (self, groups) if one]
        return len(np.unique(reduce(lambda first, second: mix(first) + second, seeds))) == self.sample.rows


def words(name: str) -> list[str]:
    """`predictedPrice2`, `Predicted Price 2` and `predicted_price_2` are all predicted, price, 2."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def sum_to_one(columns: Sequence[SampleColumn]) -> bool:
    if len(columns) < 2 or not all(one.is_probability for one in columns):
        return False
    total = np.sum([one.numbers for one in columns], axis=0)  # type: ignore[arg-type]
    return not (np.abs(total - 1) > 0.005 * len(columns)).any()


def correlation(first: Any, second: Any) -> float:
    both = np.isfinite(first) & np.isfinite(second)
    with np.errstate(all="ignore"):
        return float(np.corrcoef(first[both], second[both])[0, 1]) if both.sum() > 2 else 0.0
