"""Reads a classification's labels and scores."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from ...core import limits
from ...core.batch import Usage
from ...core.columns import BatchCells, Cells, Coded, MissingCell, text_of
from ...core.hashing import label_word
from ...core.labels import canonical
from ...core.rows import Array, Rows, read_only
from ...core.statistic import Summary
from ..decoder import Decoded, Decoder
from .classes import Classes, Sighting


@dataclass
class LabelProfile(Summary):
    labels: dict[str, Sighting] = field(default_factory=dict)
    lowest_score: float = math.inf
    highest_score: float = -math.inf
    unnormalized: int = 0
    """Rows whose class probabilities do not sum to 1."""

    def merge(self, other: Self) -> None:
        self.unnormalized += other.unnormalized
        self.widen(other.lowest_score, other.highest_score)
        for label, sighting in other.labels.items():
            self.sight(label, sighting)

    def widen(self, low: float, high: float) -> None:
        self.lowest_score, self.highest_score = min(self.lowest_score, low), max(self.highest_score, high)

    def sight(self, label: str, sighting: Sighting) -> None:
        if label not in self.labels or sighting.order < self.labels[label].order:
            self.labels[label] = sighting

    @property
    def has_probabilities(self) -> bool:
        return 0 <= self.lowest_score <= self.highest_score <= 1


@dataclass(frozen=True, kw_only=True)
class LabelDecoder(Decoder):
    classes: Classes
    scores: Sequence[str] = ()
    """The positive class's column, or one for each class in the order of the classes."""
    needs_probabilities: str | None = None
    """The key of a metric that does."""

    @abstractmethod
    def _encoded(self, coded: Coded, labels: Mapping[int, str]) -> Array:
        """The labels as `Rows` holds them. `labels` gives the label of each code."""

    @abstractmethod
    def _with_scores(self, rows: Rows, scores: list[Array]) -> Rows: ...

    @property
    def scored(self) -> bool:
        return bool(self.scores) or self.constant is not None

    def required(self) -> list[tuple[str | None, Usage]]:
        return [(self.target, "label"), (self.prediction, "label"), *((name, "number") for name in self.scores)]

    def decode(self, part: BatchCells, profiling: bool) -> Decoded:
        profile = LabelProfile()
        coded, labels = self._labels(part, self.target, profile)
        rows = Rows(read_only(self._encoded(coded, labels)))
        if self.prediction is not None:
            predicted = self._encoded(*self._labels(part, self.prediction, profile))
            rows = rows if self.constant is not None else Rows(rows.target, read_only(predicted))
        scores = [self._score(part.cells[name], profile) for name in self.scores]
        self.check_so_far(profile)
        if self.constant is not None:
            profile.lowest_score, profile.highest_score = 0, 1
            scores = [np.full(len(part), share) for share in self.constant]
        if scores:
            rows = self._with_scores(rows, scores)
        if len(scores) > 1 and self.needs_probabilities and profiling:
            profile.unnormalized = int((np.abs(rows.given_score.sum(axis=1) - 1) > 0.005 * len(scores)).sum())
        words = {code: label_word(label) for code, label in labels.items()}
        return Decoded(rows, lambda: coded.looked_up(words, np.uint64), profile)

    def check_so_far(self, profile: LabelProfile) -> None:
        self.classes.check_so_far(profile.labels)

    def _labels(self, part: BatchCells, column: str, profile: LabelProfile) -> tuple[Coded, dict[int, str]]:
        if (coded := part.cells[column].coded(2 * limits.CLASSES)) is None:  # several spellings may be one label
            raise self.classes.not_labels(column)
        labels = {}
        for code, index in coded.first.items():
            if (text := text_of(coded.values[code])) is None:
                raise MissingCell
            labels[code], row = canonical(text), part.row(index)
            order = (column != self.target, part.batch.start + row)
            profile.sight(labels[code], Sighting(text, column, order, partial(part.batch.place, row)))
        return coded, labels

    def _score(self, cells: Cells, profile: LabelProfile) -> Array:
        score = cells.numbers()
        low, high = float(score.min()), float(score.max())
        if not np.isfinite([low, high]).all():
            cells.require_finite(score)
        if self.needs_probabilities and (low < 0 or high > 1):
            raise cells.fault(
                int(np.argmax((score < 0) | (score > 1))),
                f"but the metric {self.needs_probabilities!r} needs probabilities, from 0 to 1.",
            )
        profile.widen(low, high)
        return score
