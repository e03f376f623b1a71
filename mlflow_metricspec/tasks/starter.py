"""A starter spec in the making: what `metricspec init` has guessed, and the part that a task adds."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..core import limits
from ..core.errors import DataError, listing
from ..table.roles import OUTPUT_ROLES
from .sample import SampleColumn, correlation

PREDICTION_WORDS = {
    *("prediction", "predictions", "predicted", "predict", "pred", "preds"),
    *("forecast", "hat", "yhat", "scored", "guess"),
}
SCORE_WORDS = {"score", "scores", "probability", "probabilities", "proba", "prob", "p", "logit", "logits", "confidence"}
TRUTH_WORDS = {"target", "true", "truth", "actual", "observed", "obs", "gold"}
ID_WORDS = {"id", "uuid", "key"}
OUTPUT_WORDS = PREDICTION_WORDS | SCORE_WORDS
_ENTITY_WORDS = {"user", "customer", "patient", "subject", "account", "session", "household", "speaker", "device"}
_FEWEST_CLUSTERS = 13  # a column with fewer values is proposed as a slice
_MOST_NUMBERED_CLASSES = 20


Role = SampleColumn | dict[str, SampleColumn]


@dataclass
class StarterSpec(ABC):
    task: str
    _: KW_ONLY
    why: dict[str, str] = field(default_factory=dict)
    """The reason for each key that was guessed rather than stated."""
    keys: dict[str, str] = field(default_factory=dict)
    """The task's own spec keys."""
    comments: list[str] = field(default_factory=list)
    metrics: list[str] = field(default_factory=list)
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By metric."""
    weight: SampleColumn | None = None
    id: SampleColumn | None = None
    cluster: SampleColumn | None = None
    """A column that is named like an id, and whose values repeat."""
    fold: SampleColumn | None = None
    repeat: SampleColumn | None = None
    declines_repeat: bool = False
    """Whether a column is called `repeat`, and yet does not number the repeats of the folds."""
    slices: list[SampleColumn] = field(default_factory=list)

    baseline: ClassVar[str] = "constant"

    @abstractmethod
    def roles(self) -> dict[str, Role]:
        """The task's own entries under `columns`."""

    @property
    def has_outputs(self) -> bool:
        return not self.roles().keys().isdisjoint(OUTPUT_ROLES)

    def outcomes(self) -> list[SampleColumn]:
        """The target and the outputs in which a blank cell makes a row useless."""
        return []

    def numeric(self) -> list[SampleColumn]:
        """Those of the target and the outputs that are read as numbers."""
        return []

    def may_slice_by(self, column: SampleColumn) -> bool:
        return True

    def cluster_among(self, columns: Sequence[SampleColumn]) -> SampleColumn | None:
        """Return the id-like column whose values repeat most, yet are many enough to resample, or None."""
        named = named_with(columns, ID_WORDS)
        named += [one for one in columns if one not in named and _ENTITY_WORDS.issuperset(one.words)]
        repeating = [one for one in named if not (one.has_blanks or one.has_fractions or one.is_unique_in(self.repeat))]
        return min(
            (one for one in repeating if one.distinct >= _FEWEST_CLUSTERS), key=lambda one: one.distinct, default=None
        )


@dataclass
class NamedStarter(StarterSpec):
    """For a task that `--task` names. Each of its columns is found by the words in its name."""

    free: list[SampleColumn]
    stated: Mapping[str, SampleColumn]
    """By role."""
    found: dict[str, Role] = field(default_factory=dict)

    @abstractmethod
    def complete(self) -> None:
        """Give the columns their roles, and choose the metrics."""

    def roles(self) -> dict[str, Role]:
        return self.found

    def find(self, role: str, *tiers: set[str], among: Iterable[SampleColumn] | None = None) -> SampleColumn | None:
        """The stated column, or else the only one that is named with a word of the first tier to have any."""
        column = self.stated.get(role)
        candidates = list(self.free if among is None else among)
        for names in () if column else tiers:
            if named := named_with(candidates, names):
                plainest = [one for one in named if len(one.words) == len(named[0].words)]
                if len(plainest) > 1:
                    raise DataError(f"Any of {listing(one.name for one in plainest)} could be the {role}. {_how(role)}")
                column, self.why[role] = plainest[0], "by its name"
                break
        if column:
            self.assign(role, column)
        return column

    def require(self, role: str, *tiers: set[str], among: Iterable[SampleColumn] | None = None) -> SampleColumn:
        if column := self.find(role, *tiers, among=among):
            return column
        raise DataError(f"Of {listing(one.name for one in self.free)}, none looks like the {role}. {_how(role)}")

    def assign(self, role: str, columns: Role) -> None:
        self.found[role] = columns
        taken = columns.values() if isinstance(columns, dict) else [columns]
        self.free = [one for one in self.free if one not in taken]


def _how(role: str) -> str:
    if role in ("target", "prediction", "score"):
        return f"Name it with --{role}."
    return f"Call the column {role!r}, or write the spec yourself with `columns: {{{role}: COLUMN}}`."


@dataclass
class Starter(StarterSpec):
    """For a task with one target, which its columns can give away."""

    target: SampleColumn
    prediction: SampleColumn | None
    score: Role | None

    @staticmethod
    @abstractmethod
    def recognizes(target: SampleColumn, prediction: SampleColumn | None) -> str | None:
        """Why these columns look like this task's, if they do."""

    @abstractmethod
    def complete(self, free: list[SampleColumn]) -> None:
        """Choose the metrics, the task's keys, and further outputs among the `free` columns.

        Raises what `ask` gives where the data contradicts a guess, or allows several.
        """

    def roles(self) -> dict[str, Role]:
        roles = {"target": self.target, "prediction": self.prediction, "score": self.score}
        return {role: column for role, column in roles.items() if column}

    def outcomes(self) -> list[SampleColumn]:
        return [one for one in (self.target, self.prediction) if one]

    def numeric(self) -> list[SampleColumn]:
        return self.scores

    @property
    def scores(self) -> list[SampleColumn]:
        return list(self.score.values()) if isinstance(self.score, dict) else [self.score] if self.score else []


def first_of(columns: Iterable[SampleColumn], test: Callable[[SampleColumn], object]) -> SampleColumn | None:
    return next(filter(test, columns), None)


def named_with(columns: Iterable[SampleColumn], names: set[str]) -> list[SampleColumn]:
    """Those with one of these words in their name, the plainest name first."""
    return sorted((one for one in columns if names.intersection(one.words)), key=lambda one: len(one.words))


def class_count(target: SampleColumn, prediction: SampleColumn | None) -> int:
    """How many classes the columns hold, or 0 if they look like quantities."""
    fractional = prediction is not None and (prediction.has_fractions or not prediction.labels)
    count = len({*target.labels, *(prediction.labels if prediction and not fractional and target.labels else ())})
    if target.numbers is None:
        return count or limits.SCORED_CLASSES
    is_quantity = target.has_fractions or count > (2 if fractional else _MOST_NUMBERED_CLASSES)
    return 0 if is_quantity else count


def ask(problem: str, flag: str, candidates: Iterable[SampleColumn]) -> DataError:
    return DataError(f"{problem} Name it with {flag}: one of {listing(one.name for one in candidates)}.")


def the_only(candidates: Sequence[SampleColumn], role: str, hint: str = "") -> SampleColumn | None:
    """The one candidate, or None. Of several, none is picked."""
    if len(candidates) > 1:
        raise ask(f"Several columns could be the {role}.{hint}", f"--{role}", candidates)
    return candidates[0] if candidates else None


def stem(column: SampleColumn, role_words: Collection[str] = OUTPUT_WORDS) -> list[str]:
    """The name without the words for its role: `price` of `predicted_price`."""
    return [word for word in column.words if word not in role_words]


def plainest_named(columns: list[SampleColumn]) -> list[SampleColumn]:
    """`yhat` rather than `yhat_lower`: those that are named for their role alone, if any are."""
    return [one for one in columns if not stem(one)] or columns


def goes_with(target: SampleColumn, prediction: SampleColumn) -> bool:
    """Whether the second could be a prediction of the first: it has its labels, or is near it in value."""
    if class_count(target, None) and not prediction.has_fractions:
        return len(prediction.labels) > 1 and 2 * len(target.labels.keys() & prediction.labels.keys()) > len(
            target.labels.keys() | prediction.labels.keys()
        )
    if target.numbers is None or prediction.numbers is None:
        return False
    both = np.isfinite(target.numbers) & np.isfinite(prediction.numbers)
    error = target.numbers[both] - prediction.numbers[both]
    return bool(both.sum() > 2 and np.square(error).mean() < 0.75 * target.numbers[both].var())


def is_associated(first: SampleColumn, second: SampleColumn) -> bool:
    """Whether they vary together beyond chance. Too few rows cannot deny it."""
    values = [
        one.numbers if one.numbers is not None else (one.keys == next(iter(one.labels))) * 1.0
        for one in (first, second)
        if one.numbers is not None or len(one.labels) == 2
    ]
    if first.sample.rows < 30 or len(values) < 2:
        return first.sample.rows < 30 or goes_with(first, second)
    return abs(correlation(*values)) * math.sqrt(first.sample.rows) > 3 or (
        len(first.labels) > 2 and goes_with(first, second)
    )
