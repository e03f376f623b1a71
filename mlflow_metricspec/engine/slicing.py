"""Which slice each row belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import ClassVar

import numpy as np

from ..core import limits
from ..core.errors import DataError
from ..core.labels import natural_sort_key, normalize_spelling, to_slice_key, value_to_text
from ..core.periods import Period
from ..core.rows import Array
from ..table.batch import ColumnUsage
from ..table.cells import Cells, cell_to_text
from ..table.dates import DateOrder, factorize_periods
from .edges import bin_codes

Texts = tuple[str | None, ...]
"""One slice: a value for each of its columns, None where that is missing."""


@dataclass(frozen=True)
class Bins:
    edges: tuple[float, ...]
    usage: ClassVar[ColumnUsage] = "number"

    def assign(self, cells: Cells) -> tuple[Array, list[str | None]]:
        return bin_codes(cells.to_numbers(), self.edges), [*self.names(), None]

    def names(self) -> list[str]:
        edges = [value_to_text(edge) for edge in self.edges]
        return [f"<{edges[0]}", *(f"[{low}, {high})" for low, high in pairwise(edges)), f">={edges[-1]}"]


@dataclass(frozen=True)
class Periods:
    period: Period
    order: DateOrder
    usage: ClassVar[ColumnUsage] = "key"

    def assign(self, cells: Cells) -> tuple[Array, list[str | None]]:
        coded, names = factorize_periods(cells, self.period, self.order)
        places = {name: at for at, name in enumerate(dict.fromkeys(names.values()))}
        return coded.map_codes({code: places[name] for code, name in names.items()}, np.int32), list(places)


@dataclass(frozen=True)
class Slicer:
    name: str
    columns: tuple[str, ...]
    cuts: Mapping[str, Bins | Periods] = field(default_factory=dict)
    """By column. Any other is sliced by its values."""
    most: ClassVar[int] = limits.SLICE_VALUES

    def usages(self) -> list[tuple[str, ColumnUsage]]:
        return [(column, self.cuts[column].usage if column in self.cuts else "key") for column in self.columns]

    def assign(self, cells: Mapping[str, Cells]) -> tuple[Array, list[Texts]]:
        """For each row, an index into the list of slices."""
        codes, texts = self._column(cells[self.columns[0]])
        slices: list[Texts] = [(text,) for text in texts]
        for column in self.columns[1:]:
            more, texts = self._column(cells[column])
            crossed = codes.astype(np.int32) * len(texts) + more
            present = np.flatnonzero(np.bincount(crossed))
            if len(present) > self.most:
                raise self.too_many()
            slices = [(*slices[code // len(texts)], texts[code % len(texts)]) for code in present.tolist()]
            renumbered = np.zeros(present[-1] + 1, np.uint16)
            renumbered[present] = np.arange(len(present))
            codes = renumbered[crossed]
        return codes, slices

    def _column(self, cells: Cells) -> tuple[Array, list[str | None]]:
        if cut := self.cuts.get(cells.name):
            codes, names = cut.assign(cells)
            if len(names) > self.most + 1:
                raise self.too_many()
            return codes, names
        if (coded := cells.factorize(2 * self.most)) is None:  # several spellings may be one value
            raise self.too_many()
        texts: dict[str | None, tuple[int, str | None]] = {}
        renumbered = np.zeros(len(coded.values), np.uint16)
        for code in coded.first_rows:
            text = cell_to_text(coded.values[code])
            text = text and normalize_spelling(text)
            renumbered[code] = texts.setdefault(text and to_slice_key(text), (len(texts), text))[0]
        return renumbered.take(coded.codes), [text for _, text in texts.values()]

    def in_order(self, slices: list[Texts]) -> list[Texts]:
        """Bins from low to high, numbers by value, periods in time, and missing values last."""
        cuts = (self.cuts.get(column) for column in self.columns)
        bins = [{name: at for at, name in enumerate(cut.names())} if isinstance(cut, Bins) else {} for cut in cuts]

        def place(text: str | None, named: Mapping[str, int]) -> tuple[int, float, str]:
            return (2, 0.0, "") if text is None else (0, named[text], "") if named else natural_sort_key(text)

        return sorted(slices, key=lambda one: list(map(place, one, bins)))

    def too_many(self) -> DataError:
        excess = f"The slice {self.name!r} has more than {limits.SLICE_VALUES:,} values, which is the limit."
        if any(isinstance(cut, Periods) for cut in self.cuts.values()):
            return DataError(f"{excess} Choose a longer `period`.")
        return DataError(
            f"{excess} Is {' × '.join(map(repr, self.columns))} an id or a measurement? Slice by a column with a "
            "few values, or give numbers `bins` and dates a `period`. To keep one user's rows together in the "
            "intervals, use `intervals.cluster`."
        )


class FoldSlicer(Slicer):
    """Its columns are the repeat, if there is one, and the fold."""

    most = limits.FOLDS

    def too_many(self) -> DataError:
        return DataError(
            f"{' × '.join(map(repr, self.columns))} has more than {limits.FOLDS:,} values, which is the limit for "
            "folds. For leave-one-out predictions, leave `columns.fold` out."
        )


def key_of(texts: Texts) -> Texts:
    return tuple(text and to_slice_key(text) for text in texts)


def plainest(slices: list[Texts]) -> list[Texts]:
    """Drops the `.0` that a table with missing values puts on a column of whole numbers."""
    columns = [list(column) for column in zip(*slices, strict=True)]
    for index, column in enumerate(columns):
        keys = key_of(tuple(column))
        if all(key is None or key.lstrip("-").isdigit() for key in keys):
            columns[index] = list(keys)
    return list(zip(*columns, strict=True))
