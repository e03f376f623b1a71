"""The labels that the data holds, and whether they fit the spec."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...core import limits
from ...core.errors import DataError, listing, quoted, suggestion
from ...core.labels import canonical, natural_order, spelling

_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+(e-?[0-9]+)?")
_MOST_FRACTIONS = 20  # half-star ratings are classes; more such numbers than this are measurements


@dataclass(frozen=True)
class Sighting:
    """Where a label first occurs."""

    spelling: str
    column: str
    order: tuple[bool, int]
    """Targets before predictions, then by position."""
    place: Callable[[], str]

    def __str__(self) -> str:
        return f"{quoted(self.spelling)} (column {self.column!r}, {self.place()})"


Sightings = Mapping[str, Sighting]


@dataclass(frozen=True)
class Classes:
    """What is known of an evaluation's labels, each by its canonical key."""

    binary: bool
    listed: Mapping[str, str]
    """Label to spelling, in order. Empty when only the data can tell."""
    unquoted: frozenset[str]
    stated_positive: str | None = None
    from_scores: bool = False
    """Whether `listed` comes from the score columns, and not from the spec's `classes`."""
    seen: Sightings = field(default_factory=dict)
    """The labels of the targets, where those were scanned before a model is called."""

    @cached_property
    def positive(self) -> str:
        return canonical(self.stated_positive or 1)

    @property
    def known(self) -> set[str]:
        return {*self.listed, *self.seen}

    def with_scores(self, labels: Collection[str]) -> Classes:
        scored = sorted(labels, key=natural_order)
        if self.listed and scored and set(self.listed) != set(scored):
            raise DataError(
                f"There are scores for the classes {listing(scored)}, but `classes` lists {listing(self.listed)}."
            )
        return replace(self, listed=spelled(scored), from_scores=True) if scored and not self.listed else self

    def check_so_far(self, seen: Sightings) -> None:
        in_order = sorted(seen.items(), key=lambda item: item[1].order)
        folded: dict[str, Sighting] = {}
        for label, sighting in in_order:
            if label in self.unquoted:
                raise DataError(
                    f"The data holds the label {sighting}, but without quotes the spec's {sighting.spelling} is read "
                    f'as a number. Quote it in the spec: "{sighting.spelling}".'
                )
            if (other := folded.setdefault(label.casefold(), sighting)) is not sighting:
                raise DataError(f"The labels {other} and {sighting} differ only in case. Spell them alike.")
        fractions = [sighting for label, sighting in in_order if _FRACTION.fullmatch(label)]
        if len(seen) > limits.CLASSES or (len(fractions) > _MOST_FRACTIONS and not self.listed):
            raise self.not_labels((fractions or [in_order[-1][1]])[0].column)
        if self.listed and (strangers := [sighting for label, sighting in in_order if label not in self.listed]):
            source = "that have scores" if self.from_scores else "of the spec"
            raise DataError(
                f"The label {strangers[0]} is not among the classes {source}: {listing(self.listed.values())}."
                f"{suggestion(strangers[0].spelling, self.listed.values())}"
            )
        if self.binary and len(seen) > 2:
            third = [sighting for label, sighting in in_order if label != self.positive][1]
            other_task = "For more classes, use `task: multiclass`; for a quantity, `task: regression`."
            hint = "Name scores as `columns.score`." if fractions else other_task
            raise DataError(
                f"A binary task has two labels, but {fractions[0] if fractions else third} makes a third: "
                f"the data holds {listing(sighting.spelling for _, sighting in in_order)}. {hint}"
            )

    def not_labels(self, column: str) -> DataError:
        task, most = ("binary", "two") if self.binary else ("multiclass", f"up to {limits.CLASSES:,}")
        return DataError(
            f"Column {column!r} holds too many different values to be the labels of a {task} task, which has "
            f"{most} classes. For a numeric target, use `task: regression`; name scores as `columns.score`."
        )

    def settled(self, seen: Sightings) -> Sequence[str]:
        """The classes' spellings in the statistics' order, once every row is read."""
        found = {label: seen[label].spelling for label in sorted(seen, key=natural_order)}
        if not self.binary:
            return list(({**self.listed, **found} if self.from_scores else self.listed or found).values())
        labels = {**found, **self.listed}
        if self.stated_positive is None and not are_codes(labels):
            raise DataError(f"The labels are {listing(labels.values())}. Say which is positive with `positive_label`.")
        others = [text for label, text in labels.items() if label != self.positive]
        if len(others) > 1 or (others and others[0].casefold() == self.positive.casefold()):
            raise DataError(
                f"The positive_label {self.stated_positive!r} is not in the data, whose labels are "
                f"{listing(others)}.{suggestion(self.stated_positive, others)}"
            )
        positive = labels.get(self.positive, self.stated_positive or "1")
        return [others[0] if others else f"not {positive}", positive]


def spelled(labels: Iterable[object]) -> dict[str, str]:
    return {canonical(label): spelling(label) for label in labels}


def are_codes(labels: Iterable[str]) -> bool:
    """Whether the labels are 0/1 or -1/+1, of which 1 is positive."""
    return (found := set(labels)) <= {"0", "1"} or found <= {"-1", "1"}
