"""Reads a classification's labels and scores."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ...core.metric import MetricEntries
from ...core.notices import Notice
from ...core.rows import Array, Rows, as_read_only
from ...core.statistic import Summary
from ...table.batch import ColumnUsage
from ...table.cells import BatchCells, Cells, Factorization, MissingCellError, cell_to_text
from ...table.scores import probabilities_from_logits, read_scores
from ..decoder import DecodedBatch, Decoder
from ..shared_checks import check_saturation, make_not_logits_error
from .classes import Classes
from .observed_labels import LabelColumn, Sightings
from .score_check import ROUNDING, ScoreCheck, ScoreKind


@dataclass
class LabelProfile(Summary):
    labels: Sightings = field(default_factory=Sightings)
    rows: int = 0
    check: ScoreCheck = field(default_factory=ScoreCheck)
    lowest_score: float = math.inf
    highest_score: float = -math.inf
    list_width: int = 0
    """How many scores each cell holds, if the cells are lists."""
    counts: Counter[str] = field(default_factory=Counter)
    """The rows with each oddity that is doubted."""
    label_and_highest: Counter[tuple[int, int]] = field(default_factory=Counter)
    """Where the scores are lists: the rows for each pair of predicted class and place of the highest score."""

    def merge(self, other: Self) -> None:
        self.labels.merge(other.labels)
        self.rows += other.rows
        self.check.merge(other.check)
        self.counts.update(other.counts)
        self.label_and_highest.update(other.label_and_highest)
        self.lowest_score = min(self.lowest_score, other.lowest_score)
        self.highest_score = max(self.highest_score, other.highest_score)
        self.list_width = self.list_width or other.list_width

    @property
    def has_probabilities(self) -> bool:
        return 0 <= self.lowest_score <= self.highest_score <= 1


@dataclass(frozen=True, kw_only=True)
class LabelDecoder(Decoder):
    classes: Classes
    scores: Sequence[str] = ()
    """One column, or one for each class in the order of the classes."""
    score_kind: ScoreKind | None = None
    needs_probabilities: str | None = None
    """The key of a metric that does."""

    @abstractmethod
    def _encoded(self, coded: Factorization, keys: Sequence[str]) -> Array:
        """The labels as `Rows` holds them. `keys` has one for each code that occurs."""

    @abstractmethod
    def _with_scores(self, rows: Rows, scores: Array, part: BatchCells, profile: LabelProfile | None) -> Rows:
        """`scores` has one column for each class, or is one number for each row. Only the main scan has a profile."""

    @property
    def has_scores(self) -> bool:
        return bool(self.scores) or self.constant is not None

    def get_outputs_by_role(self) -> dict[str, Any]:
        return super().get_outputs_by_role() | {"score": self.scores[0] if len(self.scores) == 1 else list(self.scores)}

    def list_required_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        return [(self.target, "label"), (self.prediction, "label"), *((name, "score") for name in self.scores)]

    def decode(self, batch_cells: BatchCells, profiling: bool) -> DecodedBatch:
        profile = LabelProfile(rows=len(batch_cells))
        coded, texts = self._labels(batch_cells, self.target, profile)
        rows = Rows(self._keyed(coded, texts))
        if self.prediction is not None:
            rows = Rows(rows.target, self._keyed(*self._labels(batch_cells, self.prediction, profile)))
        scores = self._scores(batch_cells, profile) if self.scores else None
        # Binary scores are read by what the labels are, and a merge forgets which batch held a code as a number.
        if self.classes.binary or self.classes.codes:
            self.check_partial_profile(profile)
        if self.constant is not None:
            profile.lowest_score, profile.highest_score = 0, 1
            rows = self._with_constant(rows.target, self.constant, batch_cells)
        elif scores is not None:
            rows = self._with_scores(rows, scores, batch_cells, profile if profiling else None)
            if profiling and self.score_kind == "logit":
                profile.counts.update(_count_saturated(rows))
        return DecodedBatch(rows, lambda: coded.map_codes_in_order(self.classes.words(texts), np.uint64), profile)

    def _with_constant(self, target: Array, constant: Array, part: BatchCells) -> Rows:
        shares = np.full((len(target), *constant.shape), constant, order="F")
        return self._with_scores(Rows(target), shares, part, None)

    def check_partial_profile(self, profile: LabelProfile) -> None:
        self.classes.check_so_far(profile.labels)

    def _check_logits(self, profile: LabelProfile, entries: MetricEntries) -> Iterator[Notice]:
        counts = profile.counts
        if counts["between 0 and 1"] == counts["logits"] > 0:
            raise make_not_logits_error()
        return check_saturation(entries, counts["rightly certain"], counts["wrongly certain"])

    def _labels(self, part: BatchCells, column: str, profile: LabelProfile) -> tuple[Factorization, list[str]]:
        """With the spelling of each code that occurs."""
        if (coded := part.cells[column].factorize(2 * self.classes.most)) is None:  # several spellings may be one label
            raise self.classes.not_labels(column)
        values = [coded.values[code] for code in coded.first_rows]
        texts = list(filter(None, map(cell_to_text, values)))
        if len(texts) < len(values):
            raise MissingCellError
        batch, indexes = part.batch, np.fromiter(coded.first_rows.values(), np.int64)
        rows = batch.start + (indexes if part.kept_rows is None else part.kept_rows[indexes])
        place = batch.column_locators.get(column, batch.locate)
        seen = LabelColumn(column, column != self.target, isinstance(values[0], str), batch.start, place)
        profile.labels.add(seen, texts, rows.tolist())
        return coded, texts

    def _keyed(self, coded: Factorization, texts: Sequence[str]) -> Array:
        return as_read_only(self._encoded(coded, self.classes.keys(texts)))

    def _scores(self, part: BatchCells, profile: LabelProfile) -> Array:
        """Checked, and as probabilities if they were logits."""
        columns = [self._checked(part.cells[name], profile) for name in self.scores]
        scores = columns[0] if len(columns) == 1 else np.stack(columns).T
        if self.score_kind != "logit":
            return scores
        profile.counts.update({"logits": 1, "between 0 and 1": profile.has_probabilities})
        scores = probabilities_from_logits(scores)
        profile.lowest_score, profile.highest_score = 0, 1
        return scores

    def _checked(self, cells: Cells, profile: LabelProfile) -> Array:
        scores = read_scores(cells)
        low, high = float(scores.min()), float(scores.max())
        if not np.isfinite([low, high]).all():
            cells.require_finite(scores)
        if scores.ndim == 2:
            profile.list_width, classes = scores.shape[1], self.contrast.class_count
            if len(self.scores) > 1:
                raise cells.make_error(0, "which is a list. Name a column of lists alone: `columns: {score: COLUMN}`.")
            if classes not in (0, profile.list_width):
                raise cells.make_error(0, f"which is {profile.list_width} scores for {classes} classes.")
        if self.score_kind == "confidence" and 1 < high <= 1 + ROUNDING:
            high = 1
        if (low < 0 or high > 1) and self.score_kind != "logit":
            row = ((scores < 0) | (scores > 1)).nonzero()[0][0]
            if self.score_kind == "confidence":
                raise cells.make_error(
                    row, "but a confidence is a probability, from 0 to 1. Divide a percentage by 100."
                )
            if self.needs_probabilities:
                raise cells.make_error(
                    row,
                    f"but the metric {self.needs_probabilities!r} needs probabilities, from 0 to 1. "
                    "If these are logits, state `score_kind: logit`.",
                )
        profile.lowest_score, profile.highest_score = min(profile.lowest_score, low), max(profile.highest_score, high)
        return scores


def _count_saturated(rows: Rows) -> dict[str, int]:
    """Count the scores that are exactly 1, by whether they are those of the row's own class."""
    certain = rows.given_score == 1
    right = np.count_nonzero(certain & rows.target if certain.ndim == 1 else certain[np.arange(len(rows)), rows.target])
    return {"rightly certain": int(right), "wrongly certain": int(np.count_nonzero(certain) - right)}
