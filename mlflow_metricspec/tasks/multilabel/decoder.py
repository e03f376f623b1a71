"""Reads a multilabel task's rows: for each row and label, whether the row has it, and perhaps a score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ...core import limits
from ...core.errors import DataError, quote_values, suggest_name
from ...core.labels import natural_sort_key, value_to_text
from ...core.metric import Metric, MetricEntries, MetricEntry
from ...core.rows import Array, Floats, Rows, as_read_only
from ...core.statistic import ClassContrast, ScanResult, Summary
from ...statistics.counts import Support
from ...table.batch import ColumnUsage
from ...table.cells import BatchCells
from ...table.columns import list_role_columns
from ...table.hashing import Hashes, hash_label
from ...table.scores import probabilities_from_logits, read_scores
from ..classification.label_average import ClassMean, OverClasses
from ..classification.label_metrics import Accuracy
from ..decoder import DecodedBatch, Decoder, Prescan, ScanConclusion
from ..expansion import Expansion
from ..shared_checks import (
    check_saturation,
    make_not_logits_error,
    refuse_default_threshold,
    refuse_shifted_labels,
)
from .averaging import LabelAverage, RowAverage
from .label_sets import AMBIGUOUS, SIGNS, LabelLists, Layout, SeenLabels, label_matrix, too_many
from .metrics import ExactMatch, HammingLoss
from .notices import LABELS_DIFFER_IN_CASE


class _Prevalence(Support):
    def make_view(self, totals: Floats, found: ScanResult) -> Floats:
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
    def has_scores(self) -> bool:
        return self.scores is not None or self.constant is not None

    @property
    def contrast(self) -> ClassContrast:
        return ClassContrast(len(self.labels), overlapping=True)

    def get_outputs_by_role(self) -> dict[str, Any]:
        return {"prediction": self.predicted, "score": self.scores}

    def list_required_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        sides = [one for one in (self.truth, self.predicted) if one]
        labelled: list[tuple[str | None, ColumnUsage]] = [
            (name, "list" if isinstance(one, str) else "rating") for one in sides for name in list_role_columns(one)
        ]
        return [*labelled, *((name, "score") for name in list_role_columns(self.scores))]

    def prepare(self, prescan: Prescan) -> Self:
        decoder = self if self.labels else replace(self, labels=self._labels_in(prescan(self)[0].seen))
        return decoder._thresholded() if self.scores and not self.predicted else decoder

    def decode(self, batch_cells: BatchCells, profiling: bool) -> DecodedBatch:
        profile = LabelSetProfile()
        scores = self._scores(batch_cells, profile) if self.scores else None
        if not self.labels:
            profile.seen.merge(LabelLists.of(batch_cells.cells[str(self.truth)]).seen())
            if self.predicted:
                seen = LabelLists.of(batch_cells.cells[str(self.predicted)]).seen()
                profile.seen.merge(replace(seen, names=set(), predicted=seen.names))
            return DecodedBatch(Rows(np.zeros(len(batch_cells))), None, profile)
        rows = Rows(as_read_only(label_matrix(batch_cells, self.truth, self.labels)))
        if self.predicted:
            rows = replace(rows, prediction=as_read_only(label_matrix(batch_cells, self.predicted, self.labels)))
        if self.constant is not None:
            profile.lowest_score, profile.highest_score = 0, 1
            scores = np.full((len(batch_cells), len(self.labels)), self.constant, order="F")
        elif scores is not None and self.are_logits and profiling:
            profile.rightly_certain = int(np.count_nonzero((scores == 1) & rows.target))
            profile.wrongly_certain = int(np.count_nonzero(scores == 1)) - profile.rightly_certain
        rows = rows if scores is None else replace(rows, given_score=as_read_only(scores))
        return DecodedBatch(rows, lambda: self._words(rows.target), profile)

    def check_partial_profile(self, profile: LabelSetProfile) -> None:
        if len(profile.seen.names | profile.seen.predicted) > limits.SCORED_CLASSES:
            raise too_many(str(self.truth))

    def as_constant_baseline(self, prescan: Prescan) -> Self:
        """Its scores are the shares of the rows that have each label."""
        return replace(self._thresholded(), constant=np.clip(prescan(self, _Prevalence())[1][0], 0, 1))

    def make_constant_decisions(self) -> dict[str, Self]:
        scores = {"giving every row every label": 1.0, "giving no row a label": 0.0}
        return {name: replace(self, constant=np.array(score), threshold=0.5) for name, score in scores.items()}

    def list_class_contrasts(self) -> list[ClassContrast]:
        return [replace(self.contrast, positive=index) for index in range(len(self.labels))]

    def resolve_metric(self, entry: MetricEntry) -> Metric:
        if entry.average == "samples":
            return RowAverage(of=entry.metric)
        return ExactMatch() if type(entry.metric) is Accuracy else ClassMean.fitting(entry) or entry.metric

    def expand(self, key: str, entry: MetricEntry) -> Expansion:
        if entry.class_ is not None:
            if (label := value_to_text(entry.class_)) not in self.labels:
                raise DataError(
                    f"The metric {key!r} asks for the label {label!r}, but the labels are {quote_values(self.labels)}."
                    f"{suggest_name(label, self.labels)} If the data may lack it, list it under `classes`."
                )
            return Expansion([replace(self.contrast, positive=self.labels.index(label))])
        if mean := ClassMean.fitting(entry):
            return OverClasses([self.contrast], mean=mean)
        if entry.average in ("macro", "weighted"):
            average = LabelAverage.of(entry.metric, len(self.labels), weighted=entry.average == "weighted")
            return replace(average, contrasts=self.list_class_contrasts())
        return Expansion([self.contrast])

    def get_implied_parameters(self, entry: MetricEntry) -> dict[str, Any]:
        if entry.class_ is not None:
            return {"class": value_to_text(entry.class_)}
        return {"the number of `classes`": len(self.labels)} if isinstance(entry.metric, HammingLoss) else {}

    def conclude(self, profile: LabelSetProfile, entries: MetricEntries) -> ScanConclusion:
        lowest, highest = profile.lowest_score, profile.highest_score
        is_in_unit = 0 <= lowest <= highest <= 1
        if self.are_logits and is_in_unit and self.constant is None:
            raise make_not_logits_error()
        are_probabilities = is_in_unit or (self.are_logits and self.has_scores)
        has_labels = self.threshold == self.stated_threshold or are_probabilities
        if not has_labels:
            refuse_default_threshold(entries, lowest, highest)
        notices = [*check_saturation(entries, profile.rightly_certain, profile.wrongly_certain)]
        self._check_case()
        every = range(len(self.labels))
        expected = every if self.are_listed else ()
        return ScanConclusion(self.labels, every, None, are_probabilities, notices, expected, has_labels)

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
        self.check_partial_profile(LabelSetProfile(seen))
        names = seen.names | seen.predicted
        if seen.widths:
            numbered = list(map(str, range(max(seen.widths))))
            if len(seen.widths) > 1 or not names <= set(numbered):
                raise DataError(
                    f"Lists of scores or of 0 and 1 have {quote_values(sorted(seen.widths))} places, and nothing says which "
                    "label each place is for. List the labels in that order under `classes`."
                )
            return numbered
        if names and names <= SIGNS and seen.all_pairs:
            raise DataError(
                f"Each cell of column {self.truth!r} is a pair of {quote_values(sorted(names))}, {AMBIGUOUS}"
            )
        if not names:
            raise DataError(
                "No row has a label, among the targets or the predictions. List the labels under `classes`."
            )
        if seen.names and seen.predicted and seen.names.isdisjoint(seen.predicted):
            raise DataError(
                f"The targets have the labels {quote_values(sorted(seen.names), 5)}, and none of those is among the "
                f"predicted {quote_values(sorted(seen.predicted), 5)}. Spell them alike or, if they are right, list all "
                "under `classes`."
            )
        refuse_shifted_labels(seen.names, seen.predicted)
        return sorted(names, key=natural_sort_key)

    def _scores(self, part: BatchCells, profile: LabelSetProfile) -> Array:
        assert self.scores is not None
        is_listed = isinstance(self.scores, str)
        columns = [
            part.cells[name]
            for name in ([self.scores] if isinstance(self.scores, str) else map(self.scores.__getitem__, self.labels))
        ]
        found = [read_scores(cells) for cells in columns]
        for cells, scores in zip(columns, found, strict=True):
            if not np.isfinite(scores.sum()):
                cells.require_finite(scores)
            if scores.ndim != 1 + is_listed:
                raise cells.make_error(
                    0,
                    f"but each label needs one score: in one list, or as in `score: {self.score_syntax}`.",
                )
            if is_listed and self.labels and scores.shape[1] != len(self.labels):
                raise cells.make_error(0, f"which is {scores.shape[1]} scores for {len(self.labels)} labels.")
        scores = found[0] if is_listed else np.stack(found).T
        profile.seen.widths = {scores.shape[1]}
        profile.lowest_score, profile.highest_score = float(scores.min()), float(scores.max())
        if self.are_logits:
            return probabilities_from_logits(scores.T.ravel()).reshape(scores.T.shape).T  # the sigmoid of each
        return scores

    def _words(self, targets: Array) -> Hashes:
        """The same for a set of labels in any layout, and whatever other labels there are."""
        label, row = np.divmod(np.flatnonzero(targets.T), len(targets))
        words = np.zeros(len(targets), np.uint64)
        np.add.at(words, row, np.array([hash_label(one) for one in self.labels], np.uint64)[label])
        return words
