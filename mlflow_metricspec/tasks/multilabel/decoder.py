"""Reads a multilabel task's rows: for each row and label, whether the row has it, and perhaps a score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ...core import limits
from ...core.errors import DataError, listing, suggestion
from ...core.labels import natural_order, spelling
from ...core.metric import Entries, Metric, MetricEntry
from ...core.rows import Array, Floats, Rows, read_only
from ...core.statistic import ClassContrast, ScanResult, Summary
from ...statistics.counts import Support
from ...table.batch import Usage
from ...table.cells import BatchCells
from ...table.columns import names_in
from ...table.hashing import Words, label_word
from ...table.scores import probabilities_from_logits, scores_in
from ..classification.label_average import ClassMean, OverClasses
from ..classification.label_metrics import Accuracy
from ..decoder import Conclusion, Decoded, Decoder, Prescan
from ..expansion import Expansion
from ..shared_checks import (
    check_saturation,
    probabilities_called_logits,
    refuse_default_threshold,
    refuse_shifted_labels,
)
from .averaging import LabelAverage, RowAverage
from .label_sets import AMBIGUOUS, SIGNS, LabelLists, Layout, SeenLabels, label_matrix, too_many
from .metrics import ExactMatch, HammingLoss
from .notices import LABELS_DIFFER_IN_CASE


class _Prevalence(Support):
    def view(self, totals: Floats, found: ScanResult) -> Floats:
        return totals / found.weight


@dataclass
class LabelSetProfile(Summary):
    seen: SeenLabels = field(default_factory=SeenLabels)
    lowest_score: float = math.inf
    highest_score: float = -math.inf
    """As the data gives them, which may be as logits."""
    rightly_certain: int = 0
    """How many logits have a probability of exactly 1, among the labels that their rows have."""
    wrongly_certain: int = 0

    def merge(self, other: Self) -> None:
        self.seen.merge(other.seen)
        self.lowest_score = min(self.lowest_score, other.lowest_score)
        self.highest_score = max(self.highest_score, other.highest_score)
        self.rightly_certain += other.rightly_certain
        self.wrongly_certain += other.wrongly_certain


@dataclass(frozen=True, kw_only=True)
class LabelSetDecoder(Decoder):
    truth: Layout
    predicted: Layout | None = None
    scores: Layout | None = None
    labels: Sequence[str] = ()
    """Empty until a scan has found them, if the spec names none."""
    are_listed: bool = False
    """Whether the spec names them."""
    are_logits: bool = False
    stated_threshold: float | None = None

    score_syntax = "{LABEL: COLUMN, ...}"

    @property
    def scored(self) -> bool:
        return self.scores is not None or self.constant is not None

    @property
    def contrast(self) -> ClassContrast:
        return ClassContrast(len(self.labels), overlapping=True)

    def outputs(self) -> dict[str, Any]:
        return {"prediction": self.predicted, "score": self.scores}

    def required(self) -> list[tuple[str | None, Usage]]:
        sides = [one for one in (self.truth, self.predicted) if one]
        labelled: list[tuple[str | None, Usage]] = [
            (name, "list" if isinstance(one, str) else "rating") for one in sides for name in names_in(one)
        ]
        return [*labelled, *((name, "score") for name in names_in(self.scores))]

    def prepared(self, prescan: Prescan) -> Self:
        decoder = self if self.labels else replace(self, labels=self._labels_in(prescan(self)[0].seen))
        return decoder._thresholded() if self.scores and not self.predicted else decoder

    def decode(self, part: BatchCells, profiling: bool) -> Decoded:
        profile = LabelSetProfile()
        scores = self._scores(part, profile) if self.scores else None
        if not self.labels:
            profile.seen.merge(LabelLists.of(part.cells[str(self.truth)]).seen())
            if self.predicted:
                seen = LabelLists.of(part.cells[str(self.predicted)]).seen()
                profile.seen.merge(replace(seen, names=set(), predicted=seen.names))
            return Decoded(Rows(np.zeros(len(part))), None, profile)
        rows = Rows(read_only(label_matrix(part, self.truth, self.labels)))
        if self.predicted:
            rows = replace(rows, prediction=read_only(label_matrix(part, self.predicted, self.labels)))
        if self.constant is not None:
            profile.lowest_score, profile.highest_score = 0, 1
            scores = np.full((len(part), len(self.labels)), self.constant, order="F")
        elif scores is not None and self.are_logits and profiling:
            profile.rightly_certain = int(np.count_nonzero((scores == 1) & rows.target))
            profile.wrongly_certain = int(np.count_nonzero(scores == 1)) - profile.rightly_certain
        rows = rows if scores is None else replace(rows, given_score=read_only(scores))
        return Decoded(rows, lambda: self._words(rows.target), profile)

    def check_so_far(self, profile: LabelSetProfile) -> None:
        if len(profile.seen.names | profile.seen.predicted) > limits.SCORED_CLASSES:
            raise too_many(str(self.truth))

    def as_constant(self, prescan: Prescan) -> Self:
        """Its scores are the shares of the rows that have each label."""
        return replace(self._thresholded(), constant=np.clip(prescan(self, _Prevalence())[1][0], 0, 1))

    def constant_decisions(self) -> dict[str, Self]:
        scores = {"giving every row every label": 1.0, "giving no row a label": 0.0}
        return {name: replace(self, constant=np.array(score), threshold=0.5) for name, score in scores.items()}

    def each_class(self) -> list[ClassContrast]:
        return [replace(self.contrast, positive=index) for index in range(len(self.labels))]

    def measured_as(self, entry: MetricEntry) -> Metric:
        if entry.average == "samples":
            return RowAverage(of=entry.metric)
        return ExactMatch() if type(entry.metric) is Accuracy else ClassMean.fitting(entry) or entry.metric

    def expand(self, key: str, entry: MetricEntry) -> Expansion:
        if entry.class_ is not None:
            if (label := spelling(entry.class_)) not in self.labels:
                raise DataError(
                    f"The metric {key!r} asks for the label {label!r}, but the labels are {listing(self.labels)}."
                    f"{suggestion(label, self.labels)} If the data may lack it, list it under `classes`."
                )
            return Expansion([replace(self.contrast, positive=self.labels.index(label))])
        if mean := ClassMean.fitting(entry):
            return OverClasses([self.contrast], mean=mean)
        if entry.average in ("macro", "weighted"):
            average = LabelAverage.of(entry.metric, len(self.labels), weighted=entry.average == "weighted")
            return replace(average, contrasts=self.each_class())
        return Expansion([self.contrast])

    def implied_parameters(self, entry: MetricEntry) -> dict[str, Any]:
        if entry.class_ is not None:
            return {"class": spelling(entry.class_)}
        return {"the number of `classes`": len(self.labels)} if isinstance(entry.metric, HammingLoss) else {}

    def conclude(self, profile: LabelSetProfile, entries: Entries) -> Conclusion:
        lowest, highest = profile.lowest_score, profile.highest_score
        is_in_unit = 0 <= lowest <= highest <= 1
        if self.are_logits and is_in_unit and self.constant is None:
            raise probabilities_called_logits()
        are_probabilities = is_in_unit or (self.are_logits and self.scored)
        has_labels = self.threshold == self.stated_threshold or are_probabilities
        if not has_labels:
            refuse_default_threshold(entries, lowest, highest)
        notices = [*check_saturation(entries, profile.rightly_certain, profile.wrongly_certain)]
        self._check_case()
        every = range(len(self.labels))
        expected = every if self.are_listed else ()
        return Conclusion(self.labels, every, None, are_probabilities, notices, expected, has_labels)

    def _check_case(self) -> None:
        folded: dict[str, str] = {}
        twins = [label for label in self.labels if folded.setdefault(label.casefold(), label) != label]
        if twins and not self.are_listed:
            raise LABELS_DIFFER_IN_CASE.error(
                f"The labels {folded[twins[0].casefold()]!r} and {twins[0]!r} differ only in case. Spell them alike "
                "or, if they are two labels, list both under `classes`."
            )

    def _thresholded(self) -> Self:
        return replace(self, threshold=0.5 if self.stated_threshold is None else self.stated_threshold)

    def _labels_in(self, seen: SeenLabels) -> list[str]:
        """Lists with a place for each label need their order, which only labels that count from 0 give away."""
        self.check_so_far(LabelSetProfile(seen))
        names = seen.names | seen.predicted
        if seen.widths:
            numbered = list(map(str, range(max(seen.widths))))
            if len(seen.widths) > 1 or not names <= set(numbered):
                raise DataError(
                    f"Lists of scores or of 0 and 1 have {listing(sorted(seen.widths))} places, and nothing says which "
                    "label each place is for. List the labels in that order under `classes`."
                )
            return numbered
        if names and names <= SIGNS and seen.all_pairs:
            raise DataError(f"Each cell of column {self.truth!r} is a pair of {listing(sorted(names))}, {AMBIGUOUS}")
        if not names:
            raise DataError(
                "No row has a label, among the targets or the predictions. List the labels under `classes`."
            )
        if seen.names and seen.predicted and seen.names.isdisjoint(seen.predicted):
            raise DataError(
                f"The targets have the labels {listing(sorted(seen.names), 5)}, and none of those is among the "
                f"predicted {listing(sorted(seen.predicted), 5)}. Spell them alike or, if they are right, list all "
                "under `classes`."
            )
        refuse_shifted_labels(seen.names, seen.predicted)
        return sorted(names, key=natural_order)

    def _scores(self, part: BatchCells, profile: LabelSetProfile) -> Array:
        assert self.scores is not None
        is_listed = isinstance(self.scores, str)
        columns = [
            part.cells[name]
            for name in ([self.scores] if isinstance(self.scores, str) else map(self.scores.__getitem__, self.labels))
        ]
        found = [scores_in(cells) for cells in columns]
        for cells, scores in zip(columns, found, strict=True):
            if not np.isfinite(scores.sum()):
                cells.require_finite(scores)
            if scores.ndim != 1 + is_listed:
                raise cells.fault(
                    0,
                    f"but each label needs one score: in one list, or as in `score: {self.score_syntax}`.",
                )
            if is_listed and self.labels and scores.shape[1] != len(self.labels):
                raise cells.fault(0, f"which is {scores.shape[1]} scores for {len(self.labels)} labels.")
        scores = found[0] if is_listed else np.stack(found).T
        profile.seen.widths = {scores.shape[1]}
        profile.lowest_score, profile.highest_score = float(scores.min()), float(scores.max())
        if self.are_logits:
            return probabilities_from_logits(scores.T.ravel()).reshape(scores.T.shape).T  # the sigmoid of each
        return scores

    def _words(self, targets: Array) -> Words:
        """The same for a set of labels in any layout, and whatever other labels there are."""
        label, row = np.divmod(np.flatnonzero(targets.T), len(targets))
        words = np.zeros(len(targets), np.uint64)
        np.add.at(words, row, np.array([label_word(one) for one in self.labels], np.uint64)[label])
        return words
