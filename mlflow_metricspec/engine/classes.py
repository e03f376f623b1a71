"""The labels that the data holds, and whether they fit the spec."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .. import limits
from ..errors import DataError, listing, quoted, suggestion
from ..labels import canonical, natural_order, spelling
from ..rows import Task
from ..spec.model import Spec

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
    """What is known of the labels before the data is read. All are canonical."""

    task: Task
    known: Mapping[str, str]
    """Label to spelling, in order. Empty when only the data can tell."""
    from_scores: bool
    positive: str
    stated_positive: str | None
    unquoted: frozenset[str]

    @classmethod
    def of(cls, spec: Spec, score: str | Mapping[str, str] | None) -> Classes:
        known = {canonical(label): spelling(label) for label in spec.classes or ()}
        scored = sorted(score, key=natural_order) if isinstance(score, Mapping) else []
        if known and scored and set(known) != set(scored):
            raise DataError(
                f"There are scores for the classes {listing(scored)}, but `classes` lists {listing(known)}."
            )
        stated = None if spec.positive_label is None else spelling(spec.positive_label)
        from_scores = not known and bool(scored)
        known = known or {label: label for label in scored}
        return cls(spec.task, known, from_scores, canonical(stated or 1), stated, spec.unquoted)

    def check_so_far(self, seen: Sightings) -> None:
        """Refuses what no further rows can mend."""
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
        if len(seen) > limits.CLASSES or (len(fractions) > _MOST_FRACTIONS and not self.known):
            raise self.not_labels((fractions or [in_order[-1][1]])[0].column)
        if self.known and (strangers := [sighting for label, sighting in in_order if label not in self.known]):
            source = "that have scores" if self.from_scores else "of the spec"
            raise DataError(
                f"The label {strangers[0]} is not among the classes {source}: {listing(self.known.values())}."
                f"{suggestion(strangers[0].spelling, self.known.values())}"
            )
        if self.task == "binary" and len(seen) > 2:
            third = [sighting for label, sighting in in_order if label != self.positive][1]
            other_task = "For more classes, use `task: multiclass`; for a quantity, `task: regression`."
            hint = "Name scores as `columns.score`." if fractions else other_task
            raise DataError(
                f"A binary task has two labels, but {fractions[0] if fractions else third} makes a third: "
                f"the data holds {listing(sighting.spelling for _, sighting in in_order)}. {hint}"
            )

    def not_labels(self, column: str) -> DataError:
        most = "two" if self.task == "binary" else f"up to {limits.CLASSES:,}"
        return DataError(
            f"Column {column!r} holds too many different values to be the labels of a {self.task} task, which has "
            f"{most} classes. For a numeric target, use `task: regression`; name scores as `columns.score`."
        )

    def settled(self, seen: Sightings) -> Sequence[str]:
        """The classes' spellings in the statistics' order, once every row is read."""
        found = {label: seen[label].spelling for label in sorted(seen, key=natural_order)}
        if self.task == "multiclass":
            return list(({**self.known, **found} if self.from_scores else self.known or found).values())
        labels = {**found, **self.known}
        if self.stated_positive is None and not (set(labels) <= {"0", "1"} or set(labels) <= {"-1", "1"}):
            raise DataError(f"The labels are {listing(labels.values())}. Say which is positive with `positive_label`.")
        others = [text for label, text in labels.items() if label != self.positive]
        if len(others) > 1 or (others and others[0].casefold() == self.positive.casefold()):
            raise DataError(
                f"The positive_label {self.stated_positive!r} is not in the data, whose labels are "
                f"{listing(others)}.{suggestion(self.stated_positive, others)}"
            )
        positive = labels.get(self.positive, self.stated_positive or "1")
        return [others[0] if others else f"not {positive}", positive]
