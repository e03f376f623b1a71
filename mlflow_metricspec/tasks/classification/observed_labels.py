"""The labels that the data holds, as each column spells them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, Self

from ...core.errors import quote_value
from ...core.labels import natural_sort_key, to_label_key, value_to_text
from ...core.statistic import Summary

FRACTION = re.compile(r"-?[0-9]+\.[0-9]+(e-?[0-9]+)?")


@dataclass(frozen=True)
class LabelColumn:
    """A column of labels in one batch."""

    name: str
    is_prediction: bool
    is_text: bool
    """False for typed numbers, which have lost any trailing zero."""
    start: int
    place: Callable[[int], str]


class Sighting(NamedTuple):
    """Where a spelling first occurs in a column."""

    row: int
    spelling: str
    column: LabelColumn

    def place(self) -> str:
        return self.column.place(self.row - self.column.start)

    def __str__(self) -> str:
        return f"{quote_value(self.spelling)} (column {self.column.name!r}, {self.place()})"


@dataclass
class Sightings(Summary):
    sides: tuple[dict[str, Sighting], ...] = field(default_factory=lambda: ({}, {}))
    """By spelling: the targets, and the predictions."""
    checked: int = 0
    """How many there were when they were last checked."""

    def __len__(self) -> int:
        return sum(map(len, self.sides))

    def add(self, column: LabelColumn, spellings: Iterable[str], rows: Iterable[int]) -> None:
        first = self.sides[column.is_prediction]
        for text, row in zip(spellings, rows, strict=True):
            if text not in first or row < first[text].row:
                first[text] = Sighting(row, text, column)

    def merge(self, other: Self) -> None:
        for first, theirs in zip(self.sides, other.sides, strict=True):
            first |= {text: one for text, one in theirs.items() if text not in first or one.row < first[text].row}

    def in_order(self) -> list[Sighting]:
        """Targets before predictions, then by position."""
        return [*self.targets(), *self.predictions()]

    def targets(self) -> list[Sighting]:
        return sorted(self.sides[0].values(), key=attrgetter("row"))

    def predictions(self) -> list[Sighting]:
        return sorted(self.sides[1].values(), key=attrgetter("row"))


def codes_among(*columns: Sequence[Sighting]) -> frozenset[str]:
    """The numbers, by canonical key, whose spellings are different codes, as `1.1` and `1.10` are.

    A column that pads each fraction to one width holds formatted numbers, and its `1.10` is the number 1.1.
    """
    spellings: dict[str, set[str]] = {}
    coded = set()
    for column in columns:
        texts = [one.spelling for one in column if "." in one.spelling and one.column.is_text]
        texts = [text for text in texts if "." in to_label_key(text) and FRACTION.fullmatch(text)]
        for text in texts:
            spellings.setdefault(to_label_key(text), set()).add(text)
        if len({len(text.partition(".")[2]) for text in texts}) > 1:
            coded |= {to_label_key(text) for text in texts if text != to_label_key(text)}
    return frozenset(key for key in coded if len(spellings[key]) > 1)


def codes_stated(labels: Iterable[object]) -> frozenset[str]:
    """The same for labels that a spec lists, where `"250.0"` beside `"250.00"` is meant as two."""
    texts = {
        value_to_text(label)
        for label in labels
        if isinstance(label, str) and natural_sort_key(value_to_text(label))[0] == 0
    }
    return frozenset(key for key, count in Counter(map(to_label_key, texts)).items() if count > 1)


def label_key(label: object, codes: Collection[str]) -> str:
    key = to_label_key(label)
    return value_to_text(label) if key in codes else key


def spelled(labels: Collection[object], codes: Collection[str] | None = None) -> dict[str, str]:
    """Each label's key, to its spelling."""
    codes = codes_stated(labels) if codes is None else codes
    return {label_key(label, codes): value_to_text(label) for label in labels}
