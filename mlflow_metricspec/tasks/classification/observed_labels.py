"""Records which labels the data holds, and decides which of their spellings are the same class.

A label's *spelling* is its text as a column or the spec writes it. Labels are compared by their *key*, which is
normally the canonical form that `to_label_key` gives, so that "1.5" and "1.50" are one class.

The exception is a *numeric code*: a label that looks like a number but is a name, as the sections "1.1" and "1.10" of
a book are. Each of its spellings is a class of its own, and serves as its own key. A set of numeric codes holds the
canonical form that the spellings share: {"1.1"} in this example.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, Self

from ...core.errors import quote_value
from ...core.labels import natural_sort_key, to_label_key, value_to_text
from ...core.statistic import Summary

DECIMAL_NUMBER = re.compile(r"-?[0-9]+\.[0-9]+(e-?[0-9]+)?")
"""Matches a number that is written with a decimal point."""


@dataclass(frozen=True)
class LabelColumn:
    """Describes the column of targets or of predicted labels in one batch of rows."""

    name: str
    is_prediction: bool
    is_text: bool
    """False if the column stores numbers, which have lost any trailing zero."""
    batch_start: int
    """The index in the table of the batch's first row."""
    locate: Callable[[int], str]
    """Returns a location such as "row 7" or "line 9 of data.csv" for an index in the batch."""


class ObservedLabel(NamedTuple):
    """One spelling of a label, and where it first occurs in a column."""

    row: int
    """The row's index in the whole table."""
    spelling: str
    column: LabelColumn

    @property
    def location(self) -> str:
        """The row as a message names it, such as "row 7"."""
        return self.column.locate(self.row - self.column.batch_start)

    def __str__(self) -> str:
        """Return a phrase for a message, such as "'cat' (column 'target', row 7)"."""
        return f"{quote_value(self.spelling)} (column {self.column.name!r}, {self.location})"


@dataclass
class ObservedLabels(Summary):
    """The distinct spellings among the targets and among the predicted labels of the rows that were read so far."""

    targets: dict[str, ObservedLabel] = field(default_factory=dict)
    """The first occurrence of each spelling among the targets."""
    predictions: dict[str, ObservedLabel] = field(default_factory=dict)
    """The first occurrence of each spelling among the predicted labels."""
    checked_count: int = 0
    """How many spellings there were when `Classes.check_observed` last checked them."""

    def __len__(self) -> int:
        return len(self.targets) + len(self.predictions)

    @property
    def sides(self) -> tuple[dict[str, ObservedLabel], dict[str, ObservedLabel]]:
        """The pair of `targets` and `predictions`."""
        return self.targets, self.predictions

    def add(self, column: LabelColumn, spellings: Iterable[str], rows: Iterable[int]) -> None:
        """Record the spellings in one batch's column, given the index in the table of each one's first row."""
        earliest = self.predictions if column.is_prediction else self.targets
        for spelling, row in zip(spellings, rows, strict=True):
            if spelling not in earliest or row < earliest[spelling].row:
                earliest[spelling] = ObservedLabel(row, spelling, column)

    def merge(self, other: Self) -> None:
        for earliest, other_labels in zip(self.sides, other.sides, strict=True):
            for spelling, label in other_labels.items():
                if spelling not in earliest or label.row < earliest[spelling].row:
                    earliest[spelling] = label

    def list_all(self) -> list[ObservedLabel]:
        """Return the targets and then the predicted labels, each in the order in which they first occur."""
        return [*self.list_targets(), *self.list_predictions()]

    def list_targets(self) -> list[ObservedLabel]:
        """Return the targets in the order in which they first occur."""
        return sorted(self.targets.values(), key=attrgetter("row"))

    def list_predictions(self) -> list[ObservedLabel]:
        """Return the predicted labels in the order in which they first occur."""
        return sorted(self.predictions.values(), key=attrgetter("row"))


def find_observed_codes(*columns: Sequence[ObservedLabel]) -> frozenset[str]:
    """Return the numeric codes that the data shows. Each argument holds the labels of one column.

    A fraction is a code if the text columns spell it in several ways, and one of them gives it trailing zeros that
    padding does not explain. A column in which all fractions have equally many decimals just holds formatted numbers,
    so its "1.10" is the number 1.1.
    """
    spellings_by_key: dict[str, set[str]] = {}
    keys_with_deliberate_zeros = set()
    for labels in columns:
        texts = [label.spelling for label in labels if "." in label.spelling and label.column.is_text]
        fractions = [text for text in texts if "." in to_label_key(text) and DECIMAL_NUMBER.fullmatch(text)]
        for text in fractions:
            spellings_by_key.setdefault(to_label_key(text), set()).add(text)
        decimal_counts = {len(text.partition(".")[2]) for text in fractions}
        if len(decimal_counts) > 1:
            keys_with_deliberate_zeros |= {to_label_key(text) for text in fractions if text != to_label_key(text)}
    return frozenset(key for key in keys_with_deliberate_zeros if len(spellings_by_key[key]) > 1)


def find_stated_codes(labels: Iterable[object]) -> frozenset[str]:
    """Return the numeric codes in a list of classes: the numbers that it holds as text in several spellings.

    Whole numbers count here too, since whoever lists both "250.0" and "250.00" means two classes.
    """
    texts = {value_to_text(label) for label in labels if isinstance(label, str)}
    spelling_counts = Counter(to_label_key(text) for text in texts if is_number(text))
    return frozenset(key for key, count in spelling_counts.items() if count > 1)


def to_class_key(label: object, numeric_codes: Collection[str]) -> str:
    """Return the label's key: its canonical form or, if that is among the `numeric_codes`, its own spelling."""
    key = to_label_key(label)
    return value_to_text(label) if key in numeric_codes else key


def map_keys_to_spellings(labels: Collection[object], numeric_codes: Collection[str] | None = None) -> dict[str, str]:
    """Return the labels' spellings by key. By default, the numeric codes are those among the labels themselves."""
    if numeric_codes is None:
        numeric_codes = find_stated_codes(labels)
    return {to_class_key(label, numeric_codes): value_to_text(label) for label in labels}


def is_number(label: str) -> bool:
    """Return whether the label is a plain number, such as "-2.5". One with a leading zero, such as "01", is not."""
    sort_group, _, _ = natural_sort_key(label)
    return sort_group == 0  # numbers sort before all other text
