"""Whether a binary score rises with the positive class. One check serves tables, files, models and `init`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from ...core.errors import DataError, quoted
from ...core.rows import Array
from ...core.statistic import Summary, merge_by_key
from ...statistics.sample import EvenSample

ScoreKind = Literal["positive", "confidence", "logit"]
_ROUNDING = 1e-6


@dataclass
class ScoreGroup(Summary):
    """The scores of the rows that have one label."""

    low: float
    high: float
    sample: EvenSample

    def merge(self, other: Self) -> None:
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.sample.merge(other.sample)


@dataclass
class ScoreCheck(Summary):
    by_prediction: dict[str, ScoreGroup] = field(default_factory=dict)
    by_target: dict[bool, EvenSample] = field(default_factory=dict)

    @classmethod
    def of(cls, scores: Array, target: Array, predicted: Mapping[str, Array]) -> Self:
        """`predicted` marks the rows of each predicted label."""
        check = cls(by_target={side: EvenSample.of(scores, np.flatnonzero(target == side)) for side in (True, False)})
        for label, rows in predicted.items():
            if len(own := scores.take(np.flatnonzero(rows))):
                check.by_prediction[label] = ScoreGroup(float(own.min()), float(own.max()), EvenSample.of(own))
        return check

    def merge(self, other: Self) -> None:
        merge_by_key(self.by_prediction, other.by_prediction)
        merge_by_key(self.by_target, other.by_target)

    def is_confidence(self) -> bool:
        """Whether no threshold gives the predicted labels, yet one would if either label's scores were 1 − score."""
        if len(self.by_prediction) != 2:
            return False
        first, second = self.by_prediction.values()
        highest = max(first.high, second.high)
        certain = 1 if highest <= 1 else 100
        overlap = first.high > second.low and second.high > first.low
        return overlap and highest <= certain and first.low + second.low >= certain * (1 - _ROUNDING)

    def is_inverted(self, positive: str) -> bool:
        """Whether the rows that are predicted negative have the higher scores."""
        if not self._has_labels(positive):
            return False
        ours = self.by_prediction[positive]
        (theirs,) = (group for label, group in self.by_prediction.items() if label != positive)
        apart = theirs.low >= ours.high and theirs.high > ours.low
        return apart or _auc_is_low(ours.sample, theirs.sample, errors=5)

    def ranks_backwards(self) -> bool:
        """Whether the AUC is clearly under 0.5."""
        return _auc_is_low(self.by_target[True], self.by_target[False], errors=1.96)

    def judge(self, column: str, positive: str, kind: ScoreKind | None) -> list[str]:
        """Refuses a score that the predicted labels contradict. Where they cannot tell, returns warnings."""
        vouch = "If a higher score does mean the positive class, state `score_kind: positive`."
        if kind == "confidence" and (self.is_confidence() or self.is_inverted(positive)):
            raise DataError(
                f"The spec says `score_kind: confidence`, but beside the predicted labels, {column!r} does not look "
                "like the probability of the predicted class. If it scores the positive class, remove `score_kind`."
            )
        if kind is None and self.is_confidence():
            raise DataError(
                f"Beside the predicted labels, {column!r} looks like a confidence: the score of whichever class it "
                "predicts, and not of the positive class. If it is, state `score_kind: confidence` in the spec, and "
                f"name labels that are spelled as the targets under `columns.prediction`. {vouch}"
            )
        if self.is_inverted(positive):
            raise DataError(
                f"Beside the predicted labels, {column!r} looks like the score of the negative class: it is lower "
                f"where {quoted(positive)} is predicted. Use the score of {quoted(positive)}, or check "
                f"`positive_label`. If it is the confidence in each label, state `score_kind: confidence`. {vouch}"
            )
        if kind == "confidence" or self._has_labels(positive):
            return []
        remedy = "For a confidence, name `columns.prediction` and state `score_kind: confidence`."
        if self.ranks_backwards():
            return [
                f"The AUC of {column!r} is clearly under 0.5. Is it the score of the negative class, or the "
                f"confidence in the predicted label? Check `positive_label`. {remedy} {vouch}"
            ]
        scores = np.concatenate([sample.values for sample in self.by_target.values()])
        if len(scores) >= 30 and 0.5 <= scores.min() < 0.55 and scores.min() < scores.max() <= 1 and kind is None:
            return [f"The scores in {column!r} start at 0.5, as a confidence in each label does. {remedy} {vouch}"]
        return []

    def _has_labels(self, positive: str) -> bool:
        return len(self.by_prediction) == 2 and positive in self.by_prediction


def _auc_is_low(first: EvenSample, second: EvenSample, errors: float) -> bool:
    """Whether the first outscores the second in under 45% of pairs, and so many standard errors less than half."""
    ours, theirs = np.sort(first.values), np.sort(second.values)
    if not (pairs := len(ours) * len(theirs)):
        return False
    auc = (theirs.searchsorted(ours).sum() + theirs.searchsorted(ours, side="right").sum()) / (2 * pairs)
    return bool(auc < 0.5 - max(0.05, errors * math.sqrt((len(ours) + len(theirs) + 1) / (12 * pairs))))


def from_confidence(confidence: Array, predicted_positive: Array) -> Array:
    # Rounded, so that 1 − 0.9 is 0.1, and ties with it and reaches it.
    other = (1 - confidence.astype(np.float64)).round(np.finfo(confidence.dtype).precision).astype(confidence.dtype)
    return np.where(predicted_positive, confidence, other)
