"""Whether a binary score rises with the positive class. One check serves tables, files, models and `init`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from ...core.errors import DataError, quote_value
from ...core.notices import Notice
from ...core.rows import Array
from ...core.statistic import Summary, merge_summaries_by_key
from ...statistics.distribution import SystematicSample
from ..notices import BELOW_CHANCE
from .notices import LABELS_IGNORE_SCORES, LOOKS_LIKE_CONFIDENCE

ScoreKind = Literal["positive", "negative", "confidence", "logit"]
ROUNDING = 1e-4  # fastText writes a confidence of 1.00001


@dataclass
class ScoreGroup(Summary):
    """The scores of the rows that have one label."""

    low: float
    high: float
    sample: SystematicSample

    def merge(self, other: Self) -> None:
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.sample.merge(other.sample)


@dataclass
class ScoreCheck(Summary):
    by_prediction: dict[str, ScoreGroup] = field(default_factory=dict)
    by_target: dict[bool, SystematicSample] = field(default_factory=dict)

    @classmethod
    def of(cls, scores: Array, target: Array, predicted: Mapping[str, Array]) -> Self:
        """`predicted` marks the rows of each predicted label."""
        check = cls(
            by_target={
                True: SystematicSample.from_values(scores, target),
                False: SystematicSample.from_values(scores, ~target),
            }
        )
        for label, rows in predicted.items():
            if len(own := scores.take(np.flatnonzero(rows))):
                check.by_prediction[label] = ScoreGroup(
                    float(own.min()), float(own.max()), SystematicSample.from_values(own)
                )
        return check

    def merge(self, other: Self) -> None:
        merge_summaries_by_key(self.by_prediction, other.by_prediction)
        merge_summaries_by_key(self.by_target, other.by_target)

    def is_confidence(self) -> bool:
        """Whether no threshold gives the predicted labels, yet one would if either label's scores were 1 − score."""
        if len(self.by_prediction) != 2:
            return False
        first, second = self.by_prediction.values()
        highest = max(first.high, second.high)
        certain = 1 if highest <= 1 + ROUNDING else 100
        # Without the lowest hundredth, so that a stray row hides nothing.
        lows = [np.sort(one.sample.values)[len(one.sample.values) // 100] / certain for one in (first, second)]
        overlap = first.high > second.low and second.high > first.low
        # Labels that were cut at several thresholds overlap too, but they still follow the score.
        unrelated = self.agreement() < 0.95 or max(lows) < 0.55
        return bool(overlap and highest <= certain * (1 + ROUNDING) and sum(lows) >= 1 - ROUNDING and unrelated)

    def agreement(self) -> float:
        """How well the score separates the two predicted labels, in either direction: from 0.5 to 1."""
        auc = _auc(*(group.sample for group in self.by_prediction.values())) if len(self.by_prediction) == 2 else 0.5
        return max(auc, 1 - auc)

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

    def judge(self, column: str, positive: str, kind: ScoreKind | None) -> Notice | None:
        """Refuse a score that the predicted labels contradict. Where they cannot tell, return any doubt."""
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
        if kind == "negative" and self.is_inverted(positive):
            raise DataError(
                f"The spec says `score_kind: negative`, but {column!r} is higher where {quote_value(positive)} is "
                "predicted. Remove `score_kind`, or check `positive_label`."
            )
        if self.is_inverted(positive):
            raise DataError(
                f"Beside the predicted labels, {column!r} looks like the score of the negative class: it is lower "
                f"where {quote_value(positive)} is predicted. If that is meant, state `score_kind: negative`; if not, check "
                f"`positive_label`. If it is the confidence in each label, state `score_kind: confidence`. {vouch}"
            )
        remedy = "For a confidence, name `columns.prediction` and state `score_kind: confidence`."
        scores = np.concatenate([sample.values for sample in self.by_target.values()])
        if len(self.by_prediction) == 2 and len(scores) >= 30 and self.agreement() < 0.75:
            return LABELS_IGNORE_SCORES.notice(
                f"The predicted labels hardly follow {column!r}. Is it the score of the positive class, and not "
                f"that of the predicted label on some other scale? {vouch}"
            )
        if kind == "confidence" or self._has_labels(positive):
            return None
        if self.ranks_backwards() and kind == "negative":
            return BELOW_CHANCE.notice(
                f"Under `score_kind: negative`, the AUC of {column!r} is clearly under 0.5. If a higher score means "
                "the positive class, remove `score_kind`. Check `positive_label` too."
            )
        if self.ranks_backwards():
            return BELOW_CHANCE.notice(
                f"The AUC of {column!r} is clearly under 0.5. If a lower score means the positive class, state "
                f"`score_kind: negative`, or check `positive_label`. {remedy} {vouch}"
            )
        if len(scores) >= 30 and 0.5 <= scores.min() < 0.55 and scores.min() < scores.max() <= 1 and kind is None:
            message = f"The scores in {column!r} start at 0.5, as a confidence in each label does. {remedy} {vouch}"
            return LOOKS_LIKE_CONFIDENCE.notice(message)
        return None

    def _has_labels(self, positive: str) -> bool:
        return len(self.by_prediction) == 2 and positive in self.by_prediction


def _auc(first: SystematicSample, second: SystematicSample) -> float:
    ours, theirs = np.sort(first.values), np.sort(second.values)
    twice = theirs.searchsorted(ours).sum() + theirs.searchsorted(ours, side="right").sum()
    return float(twice / (2 * len(ours) * len(theirs)))


def _auc_is_low(first: SystematicSample, second: SystematicSample, errors: float) -> bool:
    """Whether the first outscores the second in under 45% of pairs, and so many standard errors less than half."""
    m, n = len(first.values), len(second.values)
    return m * n > 0 and is_below_chance(_auc(first, second), m, n, errors)


def is_below_chance(auc: float, positives: float, negatives: float, errors: float = 1.96) -> bool:
    """Whether an AUC on so many rows is under 0.45, and so many standard errors (Mann and Whitney's) under 0.5."""
    standard_error = math.sqrt((positives + negatives + 1) / (12 * positives * negatives))
    return auc < 0.5 - max(0.05, errors * standard_error)


def from_confidence(confidence: Array, predicted_positive: Array) -> Array:
    confidence = confidence.clip(0, 1)
    # Rounded, so that 1 − 0.9 is 0.1, and ties with it and reaches it.
    other = (1 - confidence.astype(np.float64)).round(np.finfo(confidence.dtype).precision).astype(confidence.dtype)
    return np.where(predicted_positive, confidence, other)


def are_free_logits(first: Array, second: Array) -> bool:
    """Whether two classes' scores are no probabilities and have no fixed sum, so that only their difference ranks."""
    both = np.stack([first, second])
    both = both[:, np.isfinite(both).all(axis=0)]
    return bool(
        both.size and (both.min() < 0 or both.max() > 1) and np.ptp(both.sum(axis=0)) > 0.01 * np.abs(both).max()
    )
