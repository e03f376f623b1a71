"""The first rows of a table, and what can be seen in each column."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from ..core import limits
from ..core.batch import Batch, Source, Usage
from ..core.columns import Cells, text_of
from ..core.errors import DataError
from ..core.labels import canonical, natural_order
from ..core.rows import Floats

_CELLS = 10_000_000
_BATCH = 50_000


class Sample:
    def __init__(self, source: Source) -> None:
        self._source = source
        names = [name for name, count in Counter(source.names).items() if count == 1 and name.strip()]
        self._most = _CELLS // max(len(names), 1)
        batches = list(self.read(dict.fromkeys(names, "key"))) if names else []
        self.rows = sum(map(len, batches))
        if not self.rows:
            raise DataError("The data has no rows, or no named columns, to guess a spec from.")
        self.is_whole = self.rows < self._most
        self.columns = {
            name: SampleColumn(name, [Cells(name, batch.columns[name], batch.place) for batch in batches], self)
            for name in names
            if not pa.types.is_nested(batches[0].columns[name].type)
        }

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
            if (coded := piece.coded(limits.CLASSES)) is None:
                return Counter()
            sizes = np.bincount(coded.codes)
            for code in coded.first:
                if (text := text_of(coded.values[code])) is not None:
                    counts[spellings.setdefault(canonical(text), text)] += int(sizes[code])
        return counts if len(counts) <= limits.CLASSES else Counter()

    @cached_property
    def labels(self) -> dict[str, str]:
        """Each label's key, to its spelling, in order."""
        return {canonical(text): text for text in sorted(self.counts, key=natural_order)}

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
        return self.numbers is not None and not ((self.numbers < 0) | (self.numbers > 1)).any()

    @property
    def is_unique(self) -> bool:
        if self.has_blanks:
            return False
        return len(np.unique(np.concatenate([piece.seeds() for piece in self.pieces]))) == self.sample.rows


def words(name: str) -> list[str]:
    """`predictedPrice`, `Predicted Price` and `predicted_price` are all predicted, price."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
