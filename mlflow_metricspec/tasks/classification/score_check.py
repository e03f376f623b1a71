"""Checks whether a binary task's score rises with the positive class, as the metrics assume.

Two other kinds of column are often passed by mistake: the score of the negative class, and a *confidence*, which is the
probability of whichever class the model predicts. Both give plausible but wrong numbers. The model's own predicted
labels expose them, since those should follow from the true score by a threshold. Without predicted labels there are
only weaker signs: an AUC clearly under 0.5, or scores that start at 0.5.

The same check serves tables, files, models and `metricspec init`. It works on samples of the scores, so it needs little
memory.
"""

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
"""The values of the spec's `score_kind`, which says what the scores mean."""
CONFIDENCE_TOLERANCE = 1e-4
"""By how much rounding may push a confidence above 1. For example, fastText writes 1.00001."""

_MIN_SCORES_TO_JUDGE = 30
_STRONG_AGREEMENT = 0.95  # an AUC of the score for the predicted labels, from which on they follow it closely
_WEAK_AGREEMENT = 0.75  # under this AUC they hardly follow it
_JUST_ABOVE_HALF = 0.55  # confidences start between 0.5 and this
_MIN_AUC_SHORTFALL = 0.05  # an AUC nearer to 0.5 never counts as below chance
_Z_FOR_NOTICE = 1.96
_Z_FOR_ERROR = 5
_MAX_RELATIVE_SUM_SPREAD = 0.01  # two scores whose sum varies less have a constant sum, apart from rounding

_POSITIVE_ADVICE = "If a higher score does mean the positive class, state `score_kind: positive`."
_CONFIDENCE_ADVICE = "For a confidence, name `columns.prediction` and state `score_kind: confidence`."


@dataclass
class ScoreGroup(Summary):
    """The exact range, and a sample, of the scores of the rows that have one predicted label."""

    low: float
    high: float
    sample: SystematicSample

    def merge(self, other: Self) -> None:
        self.low = min(self.low, other.low)
        self.high = max(self.high, other.high)
        self.sample.merge(other.sample)

    @property
    def first_percentile(self) -> float:
        """The lowest sampled score once the lowest 1% are left out, so that a stray row cannot move it."""
        percentile: float = np.sort(self.sample.values)[len(self.sample.values) // 100]
        return percentile


@dataclass
class ScoreCheck(Summary):
    """Samples of a binary task's scores, split by predicted label and by target. Those of several batches merge.

    Where a method takes `positive`, that is the positive class's label as `by_prediction` would have it.
    """

    by_prediction: dict[str, ScoreGroup] = field(default_factory=dict)
    """The scores for each predicted label that occurs. These labels need not be spelled as the targets are."""
    by_target: dict[bool, SystematicSample] = field(default_factory=dict)
    """The scores of the positive rows under True, and of the negative rows under False."""

    @classmethod
    def from_rows(cls, scores: Array, is_positive: Array, prediction_masks: Mapping[str, Array]) -> Self:
        """Sample the scores, given a mask of the positive targets, and a mask of the rows with each predicted label."""
        by_target = {
            True: SystematicSample.from_values(scores, is_positive),
            False: SystematicSample.from_values(scores, ~is_positive),
        }
        by_prediction = {}
        for label, mask in prediction_masks.items():
            label_scores = scores.take(np.flatnonzero(mask))
            if len(label_scores):
                sample = SystematicSample.from_values(label_scores)
                by_prediction[label] = ScoreGroup(float(label_scores.min()), float(label_scores.max()), sample)
        return cls(by_prediction, by_target)

    def merge(self, other: Self) -> None:
        merge_summaries_by_key(self.by_prediction, other.by_prediction)
        merge_summaries_by_key(self.by_target, other.by_target)

    @property
    def is_empty(self) -> bool:
        """Whether no scores were recorded."""
        return not self.by_target

    def diagnose(self, column: str, positive: str, score_kind: ScoreKind | None) -> Notice | None:
        """Return a notice if the score may not rise with the positive class, or None if nothing suggests that.

        Args:
            column: The score's column, for the message.
            positive: The positive class.
            score_kind: What the spec says the column is. The sampled scores are already converted accordingly.

        Raises:
            DataError: If the predicted labels contradict the score.
        """
        self._refuse_contradiction(column, positive, score_kind)
        scores = np.concatenate([sample.values for sample in self.by_target.values()])
        has_enough_scores = len(scores) >= _MIN_SCORES_TO_JUDGE
        if len(self.by_prediction) == 2 and has_enough_scores and self.measure_agreement() < _WEAK_AGREEMENT:
            return LABELS_IGNORE_SCORES.notice(
                f"The predicted labels hardly follow {column!r}. Is it the score of the positive class, {positive!r}, "
                f"and not that of the predicted label on some other scale? {_POSITIVE_ADVICE}"
            )
        if score_kind == "confidence" or self._has_both_predicted_labels(positive):
            return None

        # No predicted labels confirm the score's direction, so the weaker signs count.
        if self.ranks_backwards():
            if score_kind == "negative":
                return BELOW_CHANCE.notice(
                    f"Under `score_kind: negative`, the AUC of {column!r} is clearly under 0.5. If a higher score "
                    f"means the positive class, {positive!r}, remove `score_kind`. Check `positive_label` too."
                )
            return BELOW_CHANCE.notice(
                f"The AUC of {column!r} is clearly under 0.5. If a lower score means the positive class, "
                f"{positive!r}, state `score_kind: negative`, or check `positive_label`. {_CONFIDENCE_ADVICE} "
                f"{_POSITIVE_ADVICE}"
            )
        if score_kind is None and has_enough_scores and _has_range_of_confidences(scores):
            return LOOKS_LIKE_CONFIDENCE.notice(
                f"The scores in {column!r} start at 0.5, as a confidence in each label does. "
                f"{_CONFIDENCE_ADVICE} {_POSITIVE_ADVICE}"
            )
        return None

    def looks_like_confidence(self) -> bool:
        """Return whether no threshold gives the predicted labels, yet one would if one label's scores were 1 − score.

        The scores may be probabilities or percentages.
        """
        if len(self.by_prediction) != 2:
            return False
        first, second = self.by_prediction.values()
        ranges_overlap = first.high > second.low and second.high > first.low
        highest = max(first.high, second.high)
        full_scale = 1 if highest <= 1 + CONFIDENCE_TOLERANCE else 100
        if not ranges_overlap or highest > full_scale * (1 + CONFIDENCE_TOLERANCE):
            return False

        # Mirroring the second label's scores puts them all below the first's if 1 − second_low ≤ first_low.
        first_low = first.first_percentile / full_scale
        second_low = second.first_percentile / full_scale
        mirroring_separates = first_low + second_low >= 1 - CONFIDENCE_TOLERANCE
        # Labels that were cut at several thresholds overlap too, but they still follow the score.
        labels_stray_from_score = self.measure_agreement() < _STRONG_AGREEMENT
        both_start_at_half = max(first_low, second_low) < _JUST_ABOVE_HALF
        return bool(mirroring_separates and (labels_stray_from_score or both_start_at_half))

    def measure_agreement(self) -> float:
        """Return how well the score separates the two predicted labels, as an AUC in whichever direction is higher.

        It runs from 0.5 to 1, and is 0.5 unless exactly two labels are predicted.
        """
        if len(self.by_prediction) != 2:
            return 0.5
        first, second = self.by_prediction.values()
        auc = _compute_auc(first.sample, second.sample)
        return max(auc, 1 - auc)

    def is_inverted(self, positive: str) -> bool:
        """Return whether the rows that are predicted negative have the higher scores: all of them, or clearly most."""
        if not self._has_both_predicted_labels(positive):
            return False
        positives = self.by_prediction[positive]
        (negatives,) = [group for label, group in self.by_prediction.items() if label != positive]
        are_all_higher = negatives.low >= positives.high and negatives.high > positives.low
        return are_all_higher or _scores_clearly_lower(positives.sample, negatives.sample, _Z_FOR_ERROR)

    def ranks_backwards(self) -> bool:
        """Return whether the score's AUC for the targets is clearly under 0.5."""
        return _scores_clearly_lower(self.by_target[True], self.by_target[False], _Z_FOR_NOTICE)

    def _refuse_contradiction(self, column: str, positive: str, score_kind: ScoreKind | None) -> None:
        if score_kind == "confidence" and (self.looks_like_confidence() or self.is_inverted(positive)):
            raise DataError(
                f"The spec says `score_kind: confidence`, but beside the predicted labels, {column!r} does not look "
                "like the probability of the predicted class. If it scores the positive class, remove `score_kind`."
            )
        if score_kind is None and self.looks_like_confidence():
            raise DataError(
                f"Beside the predicted labels, {column!r} looks like a confidence: the score of whichever class it "
                "predicts, and not of the positive class. If it is, state `score_kind: confidence` in the spec, and "
                f"name labels that are spelled as the targets under `columns.prediction`. {_POSITIVE_ADVICE}"
            )
        if not self.is_inverted(positive):
            return
        if score_kind == "negative":
            raise DataError(
                f"The spec says `score_kind: negative`, but {column!r} is higher where {quote_value(positive)} is "
                "predicted. Remove `score_kind`, or check `positive_label`."
            )
        raise DataError(
            f"Beside the predicted labels, {column!r} looks like the score of the negative class: it is lower "
            f"where {quote_value(positive)} is predicted. If that is meant, state `score_kind: negative`; if not, "
            "check `positive_label`. If it is the confidence in each label, state `score_kind: confidence`. "
            f"{_POSITIVE_ADVICE}"
        )

    def _has_both_predicted_labels(self, positive: str) -> bool:
        return len(self.by_prediction) == 2 and positive in self.by_prediction


def is_below_chance(auc: float, positives: float, negatives: float, z: float = _Z_FOR_NOTICE) -> bool:
    """Return whether an AUC is under 0.45, and also more than `z` standard errors under 0.5.

    The standard error is that of the Mann-Whitney test for a useless score: √((m + n + 1) / (12·m·n)), where m and n
    are the numbers of `positives` and `negatives`.
    """
    standard_error = math.sqrt((positives + negatives + 1) / (12 * positives * negatives))
    return auc < 0.5 - max(_MIN_AUC_SHORTFALL, z * standard_error)


def confidence_to_positive_score(confidence: Array, is_predicted_positive: Array) -> Array:
    """Return the probability of the positive class, given that of each row's predicted class, in the same dtype."""
    confidence = confidence.clip(0, 1)
    # Rounding to the dtype's precision makes 1 − 0.9 exactly 0.1, so that it ties with a score or threshold of 0.1.
    decimals = np.finfo(confidence.dtype).precision
    complement = (1 - confidence.astype(np.float64)).round(decimals).astype(confidence.dtype)
    return np.where(is_predicted_positive, confidence, complement)


def are_independent_logits(first: Array, second: Array) -> bool:
    """Return whether two classes' scores are not probabilities, and have no constant sum.

    Neither score alone then orders the rows as the model does. Only their difference does.
    """
    pairs = np.stack([first, second])
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    if not pairs.size:
        return False
    are_probabilities = pairs.min() >= 0 and pairs.max() <= 1
    if are_probabilities:
        return False
    sum_spread = np.ptp(pairs.sum(axis=0))
    return bool(sum_spread > _MAX_RELATIVE_SUM_SPREAD * np.abs(pairs).max())


def _has_range_of_confidences(scores: Array) -> bool:
    """Return whether the scores vary, start at about 0.5, and do not exceed 1."""
    low, high = scores.min(), scores.max()
    return bool(0.5 <= low < _JUST_ABOVE_HALF and low < high <= 1)


def _compute_auc(first: SystematicSample, second: SystematicSample) -> float:
    """Return the share of pairs in which a score of `first` exceeds one of `second`. A tie counts half."""
    first_scores = np.sort(first.values)
    second_scores = np.sort(second.values)
    wins = second_scores.searchsorted(first_scores).sum()
    wins_and_ties = second_scores.searchsorted(first_scores, side="right").sum()
    return float((wins + wins_and_ties) / (2 * len(first_scores) * len(second_scores)))


def _scores_clearly_lower(first: SystematicSample, second: SystematicSample, z: float) -> bool:
    """Return whether the scores of `first` tend to be lower than those of `second`, by `is_below_chance`."""
    if not len(first.values) or not len(second.values):
        return False
    return is_below_chance(_compute_auc(first, second), len(first.values), len(second.values), z)
