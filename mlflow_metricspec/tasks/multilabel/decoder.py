"""The multilabel task's decoder, which turns each batch of a table's cells into checked `Rows`.

The targets and the predicted labels become booleans of shape (rows, labels), and the scores numbers of that shape. If
the spec names no labels, a first scan (a pass over the rows) finds them. The decoder also tells the engine how each
metric is averaged. The checks at the end work from a *profile*, in which it has recorded facts about all batches.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ...core.errors import DataError, quote_values, suggest_name
from ...core.labels import value_to_text
from ...core.metric import Metric, MetricEntries, MetricEntry
from ...core.rows import Array, Floats, Rows, as_read_only
from ...core.statistic import ClassContrast, ScanResult, Summary
from ...statistics.counts import Support
from ...table.batch import ColumnUsage
from ...table.cells import BatchCells, Cells
from ...table.columns import list_role_columns
from ...table.hashing import Hashes, hash_label
from ...table.scores import probabilities_from_logits, read_scores
from ..averaging import PartAverage
from ..classification.label_metrics import Accuracy
from ..decoder import DecodedBatch, Decoder, Prescan, ScanConclusion
from ..expansion import Expansion
from ..shared_checks import check_saturation, make_not_logits_error, refuse_default_threshold
from .label_sets import LabelColumns, ObservedLabels, read_label_matrix
from .metrics import ExactMatch, HammingLoss, SamplesAverage
from .notices import LABELS_DIFFER_IN_CASE

_DEFAULT_THRESHOLD = 0.5


@dataclass
class MultilabelProfile(Summary):
    """What the decoder has learned from the batches so far."""

    observed: ObservedLabels = field(default_factory=ObservedLabels)
    """Used only in the scan that finds the labels."""
    lowest_score: float = math.inf
    highest_score: float = -math.inf
    """The range of the scores is that of the data itself, before logits are turned into probabilities."""
    right_saturated_count: int = 0
    """How many logits are so large that their probability is exactly 1, for a label that the row has."""
    wrong_saturated_count: int = 0
    """How many such logits are for a label that the row lacks."""

    def merge(self, other: Self) -> None:
        self.observed.merge(other.observed)
        self.lowest_score = min(self.lowest_score, other.lowest_score)
        self.highest_score = max(self.highest_score, other.highest_score)
        self.right_saturated_count += other.right_saturated_count
        self.wrong_saturated_count += other.wrong_saturated_count


@dataclass(frozen=True, kw_only=True)
class MultilabelDecoder(Decoder):
    """Reads the targets of a multilabel task, and its predicted labels, scores or both.

    If the inherited field `constant` is set, it decodes the baseline `constant`: every row gets those scores.
    """

    target_columns: LabelColumns
    prediction_columns: LabelColumns | None = None
    score_columns: LabelColumns | None = None
    labels: Sequence[str] = ()
    """The labels in order. If the spec names none, it is empty until `prepare` has found them."""
    are_labels_listed: bool = False
    """Whether the spec lists the labels, under `classes` or `columns.target`."""
    are_scores_logits: bool = False
    stated_threshold: float | None = None
    """The spec's `threshold`. The one in use is the field `threshold`, which may be the default."""

    score_syntax = "{LABEL: COLUMN, ...}"

    # The columns that it reads

    def list_required_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        required: list[tuple[str | None, ColumnUsage]] = []
        for columns in (self.target_columns, self.prediction_columns):
            # A label's own column is read as ratings are, so that it may hold yes and no.
            usage: ColumnUsage = "list" if isinstance(columns, str) else "rating"
            required += [(name, usage) for name in list_role_columns(columns)]
        required += [(name, "score") for name in list_role_columns(self.score_columns)]
        return required

    def get_outputs_by_role(self) -> dict[str, Any]:
        return {"prediction": self.prediction_columns, "score": self.score_columns}

    @property
    def has_scores(self) -> bool:
        return self.score_columns is not None or self.constant is not None

    # Before the main scan

    def prepare(self, prescan: Prescan) -> Self:
        """Return a decoder that knows the labels, and that has a threshold if only the scores can predict them."""
        decoder = self
        if not self.labels:
            profile: MultilabelProfile
            profile, _ = prescan(self)
            decoder = replace(self, labels=profile.observed.infer_labels(self.target))
        if self.score_columns and not self.prediction_columns:
            return decoder._with_threshold()
        return decoder

    def as_constant_baseline(self, prescan: Prescan) -> Self:
        """Return a decoder in which each label's score is the share of the rows that have it."""
        _, [prevalence] = prescan(self, _Prevalence())
        return replace(self._with_threshold(), constant=np.clip(prevalence, 0, 1))

    def make_constant_decisions(self) -> dict[str, Self]:
        score_by_decision = {"giving every row every label": 1.0, "giving no row a label": 0.0}
        return {
            decision: replace(self, constant=np.array(score), threshold=_DEFAULT_THRESHOLD)
            for decision, score in score_by_decision.items()
        }

    def _with_threshold(self) -> Self:
        return replace(self, threshold=_DEFAULT_THRESHOLD if self.stated_threshold is None else self.stated_threshold)

    # Planning what to compute

    @property
    def contrast(self) -> ClassContrast:
        """All the labels, as classes that overlap, since a row may have several."""
        return ClassContrast(len(self.labels), overlapping=True)

    def list_class_contrasts(self) -> list[ClassContrast]:
        return [replace(self.contrast, positive=index) for index in range(len(self.labels))]

    def resolve_metric(self, entry: MetricEntry) -> Metric:
        if entry.average == "samples":
            return SamplesAverage(wrapped=entry.metric)
        if type(entry.metric) is Accuracy:
            return ExactMatch()
        average = PartAverage.from_entry(entry, self.contrast)
        return average.resolve_metric() if average else entry.metric

    def expand(self, key: str, entry: MetricEntry) -> Expansion:
        if entry.class_ is not None:
            label = value_to_text(entry.class_)
            if label not in self.labels:
                raise DataError(
                    f"The metric {key!r} asks for the label {label!r}, but the labels are {quote_values(self.labels)}."
                    f"{suggest_name(label, self.labels)} If the data may lack it, list it under `classes`."
                )
            return Expansion([replace(self.contrast, positive=self.labels.index(label))])
        average = PartAverage.from_entry(entry, self.contrast)
        return average.expand() if average else Expansion([self.contrast])

    def get_implied_parameters(self, entry: MetricEntry) -> dict[str, Any]:
        if entry.class_ is not None:
            return {"class": value_to_text(entry.class_)}
        if isinstance(entry.metric, HammingLoss):
            return {"the number of `classes`": len(self.labels)}
        return {}

    # For each batch

    def decode(self, batch_cells: BatchCells, profiling: bool) -> DecodedBatch:
        profile = MultilabelProfile()
        scores = self._read_scores(batch_cells, profile) if self.score_columns else None
        if not self.labels:
            # This is the scan of `prepare`, which needs only the profile. Since the spec names no labels, the target
            # and the prediction are single columns of lists.
            profile.observed.add_column(batch_cells.cells[self.target], is_prediction=False)
            if isinstance(self.prediction_columns, str):
                profile.observed.add_column(batch_cells.cells[self.prediction_columns], is_prediction=True)
            return DecodedBatch(Rows(np.zeros(len(batch_cells))), None, profile)

        target = as_read_only(read_label_matrix(batch_cells, self.target_columns, self.labels))
        rows = Rows(target)
        if self.prediction_columns:
            prediction = read_label_matrix(batch_cells, self.prediction_columns, self.labels)
            rows = replace(rows, prediction=as_read_only(prediction))
        if self.constant is not None:
            profile.lowest_score, profile.highest_score = 0, 1
            scores = np.full((len(batch_cells), len(self.labels)), self.constant, order="F")
        elif scores is not None and self.are_scores_logits and profiling:
            is_saturated = scores == 1
            profile.right_saturated_count = int(np.count_nonzero(is_saturated & target))
            profile.wrong_saturated_count = int(np.count_nonzero(is_saturated)) - profile.right_saturated_count
        if scores is not None:
            rows = replace(rows, given_score=as_read_only(scores))
        return DecodedBatch(rows, lambda: self._hash_label_sets(target), profile)

    def check_partial_profile(self, profile: MultilabelProfile) -> None:
        profile.observed.check_label_count(self.target)

    def _read_scores(self, batch_cells: BatchCells, profile: MultilabelProfile) -> Array:
        """Return the scores with shape (rows, labels), as probabilities if they were logits, and record their range."""
        assert self.score_columns is not None
        if isinstance(self.score_columns, str):
            cells = batch_cells.cells[self.score_columns]
            scores = read_scores(cells)
            self._check_scores(cells, scores, ndim=2)
            if self.labels and scores.shape[1] != len(self.labels):
                raise cells.make_error(0, f"which is {scores.shape[1]} scores for {len(self.labels)} labels.")
        else:
            cells_by_label = [batch_cells.cells[self.score_columns[label]] for label in self.labels]
            scores_by_label = [read_scores(cells) for cells in cells_by_label]
            for cells, label_scores in zip(cells_by_label, scores_by_label, strict=True):
                self._check_scores(cells, label_scores, ndim=1)
            scores = np.stack(scores_by_label).T
        profile.observed.list_widths.add(scores.shape[1])
        profile.lowest_score, profile.highest_score = float(scores.min()), float(scores.max())
        if self.are_scores_logits:
            # A matrix would get the softmax, so it is flattened to get the sigmoid of each score.
            logits_by_label = scores.T
            probabilities = probabilities_from_logits(logits_by_label.ravel())
            return probabilities.reshape(logits_by_label.shape).T
        return scores

    def _check_scores(self, cells: Cells, scores: Array, ndim: int) -> None:
        """Raise an error unless one column's scores are finite, and are lists (`ndim` 2) or numbers (1) as expected."""
        if not np.isfinite(scores.sum()):  # a quick test, since any NaN or infinity carries into the sum
            cells.require_finite(scores)
        if scores.ndim != ndim:
            reason = f"but each label needs one score: in one list, or as in `score: {self.score_syntax}`."
            raise cells.make_error(0, reason)

    def _hash_label_sets(self, target: Array) -> Hashes:
        """Return a hash of each row's set of labels, for the data's fingerprint.

        It is the sum of the labels' own hashes, so it depends neither on their order nor on the task's other labels.
        """
        label_indexes, row_indexes = np.divmod(np.flatnonzero(target.T), len(target))
        label_hashes = np.array([hash_label(label) for label in self.labels], np.uint64)
        row_hashes = np.zeros(len(target), np.uint64)
        np.add.at(row_hashes, row_indexes, label_hashes[label_indexes])
        return row_hashes

    # After the main scan

    def conclude(self, profile: MultilabelProfile, entries: MetricEntries) -> ScanConclusion:
        is_within_0_and_1 = 0 <= profile.lowest_score <= profile.highest_score <= 1
        if self.are_scores_logits and is_within_0_and_1 and self.constant is None:
            raise make_not_logits_error()
        has_probabilities = is_within_0_and_1 or (self.are_scores_logits and self.has_scores)
        # Both are None if the predicted labels come from a column. The default threshold suits only probabilities.
        uses_default_threshold = self.threshold != self.stated_threshold
        has_predicted_labels = has_probabilities or not uses_default_threshold
        if not has_predicted_labels:
            refuse_default_threshold(entries, profile.lowest_score, profile.highest_score)
        if not self.are_labels_listed:
            _refuse_labels_differing_in_case(self.labels)
        label_indexes = range(len(self.labels))
        return ScanConclusion(
            classes=self.labels,
            class_order=label_indexes,
            has_probabilities=has_probabilities,
            notices=list(check_saturation(entries, profile.right_saturated_count, profile.wrong_saturated_count)),
            expected_classes=label_indexes if self.are_labels_listed else (),
            has_predicted_labels=has_predicted_labels,
        )


class _Prevalence(Support):
    """The statistic that gives each label's share of the rows, by weight."""

    def make_view(self, totals: Floats, scan_result: ScanResult) -> Floats:
        return totals / scan_result.weight


def _refuse_labels_differing_in_case(labels: Sequence[str]) -> None:
    first_spellings: dict[str, str] = {}
    for label in labels:
        first_spelling = first_spellings.setdefault(label.casefold(), label)
        if first_spelling != label:
            raise LABELS_DIFFER_IN_CASE.error(
                f"The labels {first_spelling!r} and {label!r} differ only in case. Spell them alike or, if they are "
                "two labels, list both under `classes`."
            )
