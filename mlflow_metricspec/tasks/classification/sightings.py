"""The labels that the data holds, as each column spells them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

from ...core.errors import quoted
from ...core.labels import canonical, natural_order, spelling
from ...core.statistic import Summary

FRACTION = re.compile(r"-?[0-9]+\.[0-9]+(e-?[0-9]+)?")


@dataclass(frozen=True)
class Sighting:
    """Where a spelling first occurs in a column."""

    spelling: str
    column: str
    is_prediction: bool
    is_text: bool
    """False for a typed number, which has lost any trailing zero."""
    row: int
    place: Callable[[], str]

    def __str__(self) -> str:
        return f"{quoted(self.spelling)} (column {self.column!r}, {self.place()})"


@dataclass
class Sightings(Summary):
    first: dict[tuple[bool, str], Sighting] = field(default_factory=dict)

    def add(self, sighting: Sighting) -> None:
        key = sighting.is_prediction, sighting.spelling
        if key not in self.first or sighting.row < self.first[key].row:
            self.first[key] = sighting

    def merge(self, other: Self) -> None:
        for sighting in other.first.values():
            self.add(sighting)

    def in_order(self) -> list[Sighting]:
        """Targets before predictions, then by position."""
        return sorted(self.first.values(), key=lambda one: (one.is_prediction, one.row))

    def targets(self) -> list[Sighting]:
        return [one for one in self.in_order() if not one.is_prediction]

    def predictions(self) -> list[Sighting]:
        return [one for one in self.in_order() if one.is_prediction]


def codes_among(*columns: Sequence[Sighting]) -> frozenset[str]:
    """The numbers, by canonical key, whose spellings are different codes, as `1.1` and `1.10` are.

    A column that pads each fraction to one width holds formatted numbers, and its `1.10` is the number 1.1.
    """
    spellings: dict[str, set[str]] = {}
    coded = set()
    for column in columns:
        texts = [one.spelling for one in column if one.is_text and "." in canonical(one.spelling)]
        texts = [text for text in texts if FRACTION.fullmatch(text)]
        for text in texts:
            spellings.setdefault(canonical(text), set()).add(text)
        if len({len(text.partition(".")[2]) for text in texts}) > 1:
            coded |= {canonical(text) for text in texts if text != canonical(text)}
    return frozenset(key for key in coded if len(spellings[key]) > 1)


def codes_stated(labels: Iterable[object]) -> frozenset[str]:
    """The same for labels that a spec lists, where `"250.0"` beside `"250.00"` is meant as two."""
    texts = {spelling(label) for label in labels if isinstance(label, str) and natural_order(spelling(label))[0] == 0}
    return frozenset(key for key, count in Counter(map(canonical, texts)).items() if count > 1)


def label_key(label: object, codes: Collection[str]) -> str:
    key = canonical(label)
    return spelling(label) if key in codes else key


def spelled(labels: Collection[object], codes: Collection[str] | None = None) -> dict[str, str]:
    """Each label's key, to its spelling."""
    codes = codes_stated(labels) if codes is None else codes
    return {label_key(label, codes): spelling(label) for label in labels}
