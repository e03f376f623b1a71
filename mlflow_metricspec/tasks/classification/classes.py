"""An evaluation's classes, and whether the data's labels fit them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeVar

from ...core import limits
from ...core.errors import DataError, quote_values, suggest_name
from ...core.labels import is_list_literal, natural_sort_key, to_label_key
from ...table.hashing import hash_label
from ..shared_checks import refuse_shifted_labels
from .observed_labels import FRACTION, Sighting, Sightings, codes_among, codes_stated, label_key

_Found = TypeVar("_Found")
_FEW = 64
_MOST_FRACTIONS = 20  # half-star ratings are classes; more such numbers than this are measurements
_SOFT = "Targets are classes, and soft labels are not supported: turn each probability into a class first."


class _Memo(dict[str, _Found]):
    """Each batch of many classes brings the same labels again."""

    def __init__(self, work: Callable[[str], _Found]) -> None:
        self._work = work

    def __missing__(self, text: str) -> _Found:
        found = self[text] = self._work(text)
        return found


@dataclass(frozen=True)
class Classes:
    """What is known of an evaluation's labels. Each goes by its `key`."""

    binary: bool
    spellings: Sequence[str]
    """The classes in order. Empty when only the data can tell."""
    origin: Literal["spec", "scores", "data"]
    unquoted: frozenset[str]
    stated_positive: str | None = None
    found_codes: frozenset[str] = frozenset()
    """Numbers whose spellings are different classes, as the data has shown."""
    target_codes: frozenset[str] = frozenset()
    """Those of them that the targets alone show. Only these may change the data's fingerprint."""
    seen: Mapping[str, Sighting] = field(default_factory=dict)
    """The labels of an earlier scan."""
    scored: bool = False
    """Whether each row has a score for each class."""
    _canonical: _Memo[str] = field(default_factory=lambda: _Memo(to_label_key), compare=False, repr=False)

    @property
    def most(self) -> int:
        return limits.SCORED_CLASSES if self.scored or self.binary else limits.CLASSES

    @cached_property
    def codes(self) -> frozenset[str]:
        return self.found_codes | self._stated_codes

    @cached_property
    def _stated_codes(self) -> frozenset[str]:
        are_distinct = len(set(self.keys(self.spellings, ()))) == len(self.spellings)
        return frozenset() if are_distinct else codes_stated(self.spellings)

    @cached_property
    def listed(self) -> dict[str, str]:
        return dict(zip(self.keys(self.spellings), self.spellings, strict=True))

    @cached_property
    def positive(self) -> str:
        return self.key(self.stated_positive or 1)

    @property
    def known(self) -> set[str]:
        return {*self.listed, *self.seen}

    @property
    def vouched(self) -> bool:
        """Whether the spec lists them, under `classes` or `columns.score`."""
        return bool(self.spellings) and self.origin != "data"

    @property
    def may_be_codes(self) -> bool:
        return any("." in self._canonical[label] for label in (*self.spellings, self.stated_positive or ""))

    def key(self, label: object) -> str:
        return label_key(label, self.codes)

    @cached_property
    def _fingerprinted_codes(self) -> frozenset[str]:
        return self.target_codes | (self._stated_codes if self.vouched else frozenset())

    def keys(self, spellings: Collection[str], codes: Collection[str] | None = None) -> list[str]:
        keys, codes = list(map(self._canonical.__getitem__, spellings)), self.codes if codes is None else codes
        return [text if key in codes else key for text, key in zip(spellings, keys, strict=True)] if codes else keys

    @cached_property
    def _words(self) -> _Memo[int]:
        return _Memo(hash_label)

    def words(self, spellings: Collection[str]) -> list[int]:
        return list(map(self._words.__getitem__, self.keys(spellings, self._fingerprinted_codes)))

    @cached_property
    def indexes(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.listed)}

    def having_seen(self, sightings: Sightings) -> Classes:
        self.check(sightings)
        targets = sightings.targets()
        found = replace(
            self, found_codes=codes_among(targets, sightings.predictions()), target_codes=codes_among(targets)
        )
        return replace(found, seen=found._by_key(sightings))

    def with_scores(self, labels: Collection[str]) -> Classes:
        if not labels:
            return self
        if not self.spellings:
            return replace(
                self, spellings=sorted(labels, key=lambda one: natural_sort_key(to_label_key(one))), origin="scores"
            )
        if set(self.listed) != set(scored := sorted(map(self.key, labels), key=natural_sort_key)):
            raise DataError(
                f"There are scores for the classes {quote_values(scored)}, but `classes` lists {quote_values(self.listed)}."
            )
        return self

    def for_lists(self, column: str, width: int) -> Classes:
        """The classes of a column whose lists hold `width` scores."""
        labels, positions = self.known | ({self.positive} if self.binary else set()), list(map(str, range(width)))
        if not self.spellings and not labels <= set(positions):
            raise DataError(
                f"Column {column!r} holds lists of {width} scores, and the labels {quote_values(sorted(labels))} "
                "do not say which score is whose. List the classes in the order of the scores under `classes`."
            )
        return self if self.spellings else replace(self, spellings=positions, origin="scores")

    def check_so_far(self, sightings: Sightings) -> None:
        """Many labels are checked only each time that they double, so `check` must follow the last batch."""
        if (
            len(sightings) <= _FEW
            or len(sightings) >= 2 * sightings.checked
            or max(map(len, sightings.sides)) > self.most
        ):
            self.check(sightings)

    def check(self, sightings: Sightings) -> None:
        if sightings.checked == len(sightings):
            return
        sightings.checked = len(sightings)
        for sighting in sightings.in_order() if self.codes else ():
            if to_label_key(sighting.spelling) in self.codes and not sighting.column.is_text:
                raise DataError(
                    f"The label {sighting} is stored as a number, but some classes differ only in their trailing "
                    "zeros, so it could be either. Store that column as text."
                )
        seen = self._by_key(sightings)
        folded: dict[str, Sighting] = {}
        for label, sighting in seen.items():
            if label in self.unquoted:
                raise DataError(
                    f"The data holds the label {sighting}, but without quotes the spec's {sighting.spelling} is read "
                    f'as a number. Quote it in the spec: "{sighting.spelling}".'
                )
            if label.startswith("[") and label not in self.listed and is_list_literal(label):
                raise DataError(
                    f"The label {sighting} is a list, but a cell must hold a single class. If it is the name of a "
                    "class, list it under `classes`."
                )
            if (other := folded.setdefault(label.casefold(), sighting)) is not sighting:
                raise DataError(f"The labels {other} and {sighting} differ only in case. Spell them alike.")
        fractions = [sighting for label, sighting in seen.items() if "." in label and FRACTION.fullmatch(label)]
        if self.binary and not self.vouched and self.positive not in seen.keys() - {"0", "1"}:
            _refuse_soft_targets(seen)
        if len(seen) > self.most or (len(fractions) > _MOST_FRACTIONS and not self.listed):
            raise self.not_labels((fractions or [*seen.values()][::-1])[0].column.name)
        if self.listed and (strangers := [sighting for label, sighting in seen.items() if label not in self.listed]):
            _refuse_soft_targets({key: one for key, one in seen.items() if key not in self.listed})
            source = "that have scores" if self.origin == "scores" else "of the spec"
            raise DataError(
                f"The label {strangers[0]} is not among the classes {source}: {quote_values(self.listed.values())}."
                f"{suggest_name(strangers[0].spelling, self.listed.values())}"
            )
        if self.binary and len(seen) > 2:
            third = [sighting for label, sighting in seen.items() if label != self.positive][1]
            other_task = "For more classes, use `task: multiclass`; for a quantity, `task: regression`."
            hint = "Name scores as `columns.score`." if fractions else other_task
            if (
                not fractions
                and sum(one.column.is_prediction for one in seen.values()) == len(sightings.predictions()) > 0
            ):
                hint = "The predictions have no label in common with the targets. Spell them alike."
            raise DataError(
                f"A binary task has two labels, but {fractions[0] if fractions else third} makes a third: "
                f"the data holds {quote_values(sighting.spelling for sighting in seen.values())}. {hint}"
            )

    def check_common(self, sightings: Sightings) -> None:
        """Refuse predictions that are spelled in other codes than the targets."""
        targets, predicted = (dict(zip(self.keys(side), side.values(), strict=True)) for side in sightings.sides)
        if self.vouched or not predicted:
            return
        if targets.keys().isdisjoint(predicted):
            _refuse_soft_targets(targets)
            raise DataError(
                f"The targets are {quote_values(sorted(targets, key=natural_sort_key))}, and the predictions are "
                f"{quote_values(sorted(predicted, key=natural_sort_key))}. They have no label in common, so every row would "
                "count as wrong. Spell them alike or, if all of these are classes, list them under `classes`."
            )
        refuse_shifted_labels(targets, predicted)

    def not_labels(self, column: str) -> DataError:
        task, most = ("binary", "two") if self.binary else ("multiclass", f"up to {self.most:,}")
        if self.scored and not self.binary:
            return DataError(
                f"Column {column!r} holds too many different values to be the labels of a multiclass task with "
                f"scores, which has {most} classes. Predicted labels alone, without `columns.score`, may have up to "
                f"{limits.CLASSES:,}. For a numeric target, use `task: regression`."
            )
        return DataError(
            f"Column {column!r} holds too many different values to be the labels of a {task} task, which has "
            f"{most} classes. For a numeric target, use `task: regression`; name scores as `columns.score`. {_SOFT}"
        )

    def settled(self, sightings: Sightings) -> Sequence[str]:
        """The classes' spellings in the statistics' order, once every row is read."""
        self.check(sightings)
        seen = self._by_key(sightings)
        if not self.binary:
            found = {} if self.origin == "spec" else {label: one.spelling for label, one in seen.items()}
            return list({**self.listed, **found}.values())
        found = {label: seen[label].spelling for label in sorted(seen, key=natural_sort_key)}
        labels = {**found, **self.listed}
        if self.stated_positive is None and not are_signs(labels):
            raise DataError(
                f"The labels are {quote_values(labels.values())}. Say which is positive with `positive_label`."
            )
        others = [text for label, text in labels.items() if label != self.positive]
        if len(others) > 1 or (others and others[0].casefold() == self.positive.casefold()):
            raise DataError(
                f"The positive_label {self.stated_positive!r} is not in the data, whose labels are "
                f"{quote_values(others)}.{suggest_name(self.stated_positive, others)}"
            )
        positive = labels.get(self.positive, self.stated_positive or "1")
        return [others[0] if others else f"not {positive}", positive]

    def _by_key(self, sightings: Sightings) -> dict[str, Sighting]:
        seen: dict[str, Sighting] = {}
        ordered = sightings.in_order()
        for key, sighting in zip(self.keys([one.spelling for one in ordered]), ordered, strict=True):
            seen.setdefault(key, sighting)
        return seen


def are_signs(labels: Iterable[str]) -> bool:
    """Whether the labels are 0/1 or -1/+1, of which 1 is positive."""
    return (found := set(labels)) <= {"0", "1"} or found <= {"-1", "1"}


def _refuse_soft_targets(seen: Mapping[str, Sighting]) -> None:
    targets = {label: one for label, one in seen.items() if not one.column.is_prediction}
    soft = [one for label, one in targets.items() if FRACTION.fullmatch(label) and 0 < float(label) < 1]
    if soft and len(soft) + len(targets.keys() & {"0", "1"}) == len(targets):
        raise DataError(
            f"The target {soft[0]} looks like a probability. {_SOFT} If these fractions are the classes, "
            "list them under `classes`."
        )
