"""Reads a binary task's rows: each label as True for the positive class, and that class's score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from ...core.errors import DataError
from ...core.metric import MetricEntries, get_thresholds_by_metric
from ...core.notices import Notice
from ...core.rows import Array, Rows, as_read_only
from ...core.statistic import BINARY_CONTRAST, ClassContrast
from ...statistics.means import Mean, target
from ...table.batch import ColumnUsage
from ...table.cells import BatchCells, Factorization, cell_to_text
from ..decoder import Prescan, ScanConclusion
from ..shared_checks import refuse_default_threshold
from .decoder import LabelDecoder, LabelProfile
from .notices import THRESHOLD_ON_PERCENTAGES, TWO_LOGITS, ZEROS_AND_ONES
from .score_check import ScoreCheck, are_free_logits, from_confidence

_PAST_ANY_SCORE = 1e12
_ENOUGH_TO_TELL = 30  # rows


@dataclass(frozen=True, kw_only=True)
class BinaryDecoder(LabelDecoder):
    stated_threshold: float | None = None
    witness: str | None = None
    """Predicted labels that are not evaluated, but against which the score is checked."""

    @property
    def contrast(self) -> ClassContrast:
        return BINARY_CONTRAST

    def list_optional_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        return [] if self.score_kind == "positive" else [(self.witness, "key")]

    def prepare(self, prescan: Prescan) -> Self:
        has_own_labels = self.prediction and self.stated_threshold is None
        decoder = self._thresholded() if self.scores and not has_own_labels else self
        if self.classes.may_be_codes:
            return replace(decoder, classes=replace(self.classes.having_seen(prescan(decoder)[0].labels), seen={}))
        return decoder

    def as_constant_baseline(self, prescan: Prescan) -> Self:
        """Its score is the share of positives. A falling score is no share, so it then picks the commoner class."""
        share = np.clip(prescan(self, Mean(target))[1][0], 0, 1)
        if self.score_sign < 0:
            return replace(self._thresholded(), constant=np.where(share >= 0.5, -_PAST_ANY_SCORE, _PAST_ANY_SCORE))
        return replace(self._thresholded(), constant=share)

    def make_constant_decisions(self) -> dict[str, Self]:
        scores = {"flagging every row": 1.0, "flagging no row": 0.0}
        plain = replace(self, threshold=0.5, stated_threshold=0.5, score_sign=1)
        return {name: replace(plain, constant=np.array(score)) for name, score in scores.items()}

    def conclude(self, profile: LabelProfile, entries: MetricEntries) -> ScanConclusion:
        classes, positive = self.classes.settled(profile.labels), self.classes.positive
        notices = [*self._check_logits(profile, entries), *self._check_scores(profile, entries)]
        notices += self._check_scale(profile, entries) if self.scores and self.constant is None else ()
        has_labels = self.threshold == self.stated_threshold or profile.has_probabilities
        if not has_labels:
            refuse_default_threshold(entries, profile.lowest_score, profile.highest_score)
        order = [1, 0] if next(iter(self.classes.listed), None) == positive else [0, 1]
        are_probabilities = profile.has_probabilities and self.score_sign > 0
        return ScanConclusion(classes, order, positive, are_probabilities, notices, [1, 0], has_labels)

    def _check_scores(self, profile: LabelProfile, entries: MetricEntries) -> Iterator[Notice]:
        if not profile.check.by_target:
            return
        notice = profile.check.judge(self.scores[0], self.classes.positive, self.score_kind)
        of_scores = [key for key, entry in entries.items() if entry.needs_scores() or self.threshold is not None]
        if notice and of_scores:
            yield notice.with_fields(metrics=of_scores)

    def _check_scale(self, profile: LabelProfile, entries: MetricEntries) -> Iterator[Notice]:
        """Yield a notice if the scores are labels, or are percentages under a threshold for probabilities."""
        of_scores = [key for key, entry in entries.items() if entry.metric.get_output_kinds() - {"prediction"}]
        if of_scores and profile.counts["zeros and ones"] == profile.rows >= _ENOUGH_TO_TELL:
            message = "Every score is 0 or 1, as predicted labels are. Real scores would rank the rows better."
            yield ZEROS_AND_ONES.notice(message, metrics=of_scores)
        thresholds = get_thresholds_by_metric(entries, self.stated_threshold)
        small = [key for key, threshold in thresholds.items() if 0 < threshold < 1]
        if small and self.score_kind is None and profile.lowest_score >= 0 and 10 < profile.highest_score <= 100:
            yield THRESHOLD_ON_PERCENTAGES.notice(
                f"The scores run up to {profile.highest_score:g}, as percentages do, and the threshold is "
                f"{thresholds[small[0]]:g}. State it on their scale or, if it is meant, state `score_kind: positive`.",
                metrics=small,
            )

    def _thresholded(self) -> Self:
        return replace(self, threshold=0.5 if self.stated_threshold is None else self.stated_threshold)

    def _encoded(self, coded: Factorization, keys: Sequence[str]) -> Array:
        positive = np.zeros(len(coded.codes), bool)
        for code in (code for code, key in zip(coded.first_rows, keys, strict=True) if key == self.classes.positive):
            positive |= coded.codes == code
        return positive

    def _with_scores(self, rows: Rows, scores: Array, part: BatchCells, profile: LabelProfile | None) -> Rows:
        if scores.ndim == 2:
            if self.score_kind is None and are_free_logits(*scores.T):
                fault = part.cells[self.scores[0]].make_error(
                    0,
                    "and the two scores of a row do not determine each other. If they are logits, state "
                    "`score_kind: logit`. To rank by the positive class's alone, state `score_kind: positive`.",
                )
                raise TWO_LOGITS.error(str(fault))
            scores = scores[:, self._position(profile)]
        elif self.score_kind == "confidence" and self.constant is None:
            scores = from_confidence(scores, rows.prediction)
        if profile is not None and scores[0] in (0, 1):
            profile.counts["zeros and ones"] = int(np.count_nonzero((scores == 0) | (scores == 1)))
        if self.score_sign < 0:
            scores = 0.0 - scores  # which leaves no -0.0
        if profile is not None and self.score_kind != "positive":
            profile.check = ScoreCheck.of(scores, rows.target, self._predicted(rows, part))
        return replace(rows, given_score=as_read_only(scores), score_sign=self.score_sign)

    def _position(self, profile: LabelProfile | None) -> int:
        """Of the positive class in a list of two scores."""
        if self.score_kind == "confidence":
            raise DataError(f"Column {self.scores[0]!r} holds lists, so it is no confidence. Remove `score_kind`.")
        classes = self.classes.having_seen(profile.labels) if profile else self.classes
        return list(classes.for_lists(self.scores[0], 2).listed).index(classes.positive)

    def _predicted(self, rows: Rows, part: BatchCells) -> dict[str, Array]:
        """The rows of each predicted label."""
        if self.prediction is not None:
            return {self.classes.positive: rows.prediction, f"not {self.classes.positive}": ~rows.prediction}
        cells = part.cells[self.witness] if self.witness else None
        if cells is None or pa.types.is_nested(cells.array.type) or (coded := cells.factorize(8)) is None:
            return {}
        found: dict[str, Array] = {}
        for code in coded.first_rows:
            if (text := cell_to_text(coded.values[code])) is not None:
                key = self.classes.key(text)
                found[key] = found.get(key, False) | (coded.codes == code)
        return found
