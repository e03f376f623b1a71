"""The built-in metrics of a classifier's scores and probabilities, such as the AUC and the log loss.

Each metric names the *statistics* that it needs from the rows, and its `formula` turns them into the value. Those that
depend only on the order of the scores need `Ranking`, which gives the ROC curve of one class against the rest. The
others need the mean of a *term*, a function that gives one number for each row. In a term, `rows.given_score` has the
shape (rows,) in a binary task, and (rows, classes) in a multiclass one.

A metric's docstring is shown to users, in `metricspec list` and in docs/metrics.md.
"""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from ...core.metric import Metric
from ...core.rows import Array, Floats, Rows, cast_thresholds
from ...core.statistic import Statistic
from ...statistics.means import BinnedMeans, MeanLoss, Share
from ...statistics.roc_curve import Curve, Ranking

_EPSILON = float(np.finfo(np.float64).eps)
_SMALLEST_POSITIVE_FLOAT = 5e-324
_ROUNDING_ALLOWANCE = 1 + 1e-12  # lets a rate of exactly 3 in 10 meet a bound of 0.3, whichever way each is rounded
_ONE_CLASS_REASON = "the targets hold only one class"


# Metrics of the ROC curve


class _CurveMetric(Metric):
    """A metric of one class's ROC curve. A task with several classes or labels averages it over them."""

    tasks = ("binary", "multiclass", "multilabel")
    better = "higher"
    bounds = (0.0, 1.0)

    def statistics(self) -> Sequence[Statistic]:
        return [Ranking()]


class RocAuc(_CurveMetric):
    """The area under the ROC curve: P(a positive scores higher than a negative) + ½ P(they tie).

    The scores may be any real numbers. A value below 0.5 is never flipped, and the grid of the ROC chart has no effect
    on it. Unlike in scikit-learn, `ovo` takes weights, and multiclass scores need not sum to 1. MLflow's `roc_auc` is
    the `weighted` average over classes.
    """

    name = "roc_auc"
    ignores_class_shares = True
    is_auc = True
    undefined = _ONE_CLASS_REASON
    multi_class: Literal["ovr", "ovo"] = Field(
        "ovr", description="whether each class is set against the rest (ovr), or against each other class (ovo)"
    )

    def statistics(self) -> Sequence[Statistic]:
        return [Ranking(pairwise=self.multi_class == "ovo")]

    def formula(self, curve: Curve) -> Floats:
        return _compute_auc(curve)


class Gini(_CurveMetric):
    """The Gini coefficient of the scores: 2 × `roc_auc` − 1."""

    name = "gini"
    ignores_class_shares = True
    is_auc = True
    bounds = (-1.0, 1.0)
    undefined = _ONE_CLASS_REASON

    def formula(self, curve: Curve) -> Floats:
        return 2 * _compute_auc(curve) - 1


def _compute_auc(curve: Curve) -> Floats:
    # Each positive is paired with the negatives that score at least as high. A pair that ties is half misranked.
    misranked_pairs = _dot(curve.step_tp, curve.fp) - _dot(curve.step_tp, curve.step_fp) / 2
    return 1 - misranked_pairs / curve.positives / curve.negatives


class AveragePrecision(_CurveMetric):
    """The step-wise area under the precision-recall curve: Σ (gain in recall) × precision, over the thresholds.

    Where it is undefined, scikit-learn gives 0. MLflow does not log it for a multiclass task.
    """

    name = "average_precision"
    undefined = "no target is positive"

    def formula(self, curve: Curve) -> Floats:
        predicted_positives = curve.tp + curve.fp
        np.maximum(predicted_positives, _SMALLEST_POSITIVE_FLOAT, out=predicted_positives)  # so that 0/0 counts as 0
        precision = np.divide(curve.tp, predicted_positives, out=predicted_positives)
        return _dot(curve.step_tp, precision) / curve.positives


class KS(_CurveMetric):
    """The Kolmogorov-Smirnov distance between the two classes' scores: the largest |TPR − FPR| at any threshold.

    TPR is the true positive rate (the recall), and FPR is the false positive rate.
    """

    name = "ks"
    ignores_class_shares = True
    raised_by_noise = True
    undefined = _ONE_CLASS_REASON

    def formula(self, curve: Curve) -> Floats:
        positives, negatives = curve.positives[..., None], curve.negatives[..., None]
        # The curve may lack the scores that only negatives hold, so the thresholds just above its steps count too.
        gap_at_step = curve.tp / positives - curve.fp / negatives
        gap_above_step = gap_at_step - curve.step_tp / positives + curve.step_fp / negatives
        largest_gap = np.maximum(np.abs(gap_at_step), np.abs(gap_above_step)).max(axis=-1, initial=0.0)
        return np.where(curve.positives > 0, largest_gap, np.nan)


class RecallAtPrecision(_CurveMetric):
    """The highest recall at any threshold where TP / (TP + FP) ≥ `precision`, or 0 if there is no such threshold."""

    name = "recall_at_precision"
    raised_by_noise = True
    undefined = "no target is positive"
    precision: float = Field(0.9, gt=0, le=1, description="the lowest precision allowed")

    def formula(self, curve: Curve) -> Floats:
        return curve.find_max_recall(lambda tp, fp: tp * _ROUNDING_ALLOWANCE - self.precision * (tp + fp))


class RecallAtFpr(_CurveMetric):
    """The highest recall at any threshold where the false positive rate FP / (TN + FP) is at most `fpr`.

    It is not interpolated between thresholds.
    """

    name = "recall_at_fpr"
    ignores_class_shares = True
    undefined = _ONE_CLASS_REASON
    fpr: float = Field(0.01, ge=0, le=1, description="the highest false positive rate allowed")

    def formula(self, curve: Curve) -> Floats:
        max_fp = self.fpr * _ROUNDING_ALLOWANCE * curve.negatives[..., None]
        recall = curve.find_max_recall(lambda _, fp: max_fp - fp)
        return np.where(curve.negatives > 0, recall, np.nan)


# Metrics that are means over the rows


class _ProbabilityMetric(Metric):
    """A loss of the predicted probabilities, which covers all classes at once."""

    tasks = ("binary", "multiclass")
    better = "lower"


class LogLoss(_ProbabilityMetric):
    """The cross-entropy: the mean of −ln(the probability given to the true class).

    Probabilities are clipped to stay float64's epsilon away from 0 and 1. scikit-learn uses the epsilon of the column's
    own type, so it differs on float32 scores of 0 or 1.
    """

    name = "log_loss"
    bounds = (0.0, math.inf)

    def statistics(self) -> Sequence[Statistic]:
        return [MeanLoss(_log_likelihood, mistake_term=-1.0, reads=("probability",))]

    def formula(self, mean_log_likelihood: Floats) -> Floats:
        return -mean_log_likelihood


class Brier(_ProbabilityMetric):
    """The Brier score: the mean of (p − y)², where y is 1 for a positive row and 0 for a negative one.

    In a multiclass task, the squares of all classes are summed, as in scikit-learn. It then runs from 0 to 2.
    """

    name = "brier"
    bounds = (0.0, 2.0)

    def statistics(self) -> Sequence[Statistic]:
        return [MeanLoss(_squared_probability_error, reads=("probability",))]

    def formula(self, mean_squared_error: Floats) -> Floats:
        return mean_squared_error


class ECE(_ProbabilityMetric):
    """Expected calibration error: Σ (share of rows in the bin) × |observed rate − mean probability|, over the bins.

    The bins are equally wide and include their upper edge, as in scikit-learn's `calibration_curve`. A multiclass task
    uses the highest probability of each row. Noise alone makes the value positive, the more so with few rows.
    """

    name = "ece"
    raised_by_noise = True
    bounds = (0.0, 1.0)
    bins: int = Field(10, ge=1, le=1000, description="the number of bins from 0 to 1")

    def statistics(self) -> Sequence[Statistic]:
        return [BinnedMeans(_calibration_gap, self._assign_bins, self.bins, reads=("probability",))]

    def formula(self, weighted_gap_by_bin: Floats) -> Floats:
        total: Floats = np.abs(weighted_gap_by_bin).sum(axis=-1)
        return total

    def _assign_bins(self, rows: Rows) -> Array:
        confidence = rows.compute_once(_confidence)
        inner_edges = cast_thresholds(confidence.dtype, np.arange(1, self.bins) / self.bins)
        return np.searchsorted(inner_edges, confidence)


class TopKAccuracy(Metric):
    """The share of rows whose true class is among the `k` classes with the highest scores.

    Classes whose scores tie share the last places. A row counts as (k − higher) / tied, kept between 0 and 1, where
    `higher` classes outscore the true class and `tied` classes have its score. scikit-learn gives a tie to the later
    class instead.
    """

    name = "top_k_accuracy"
    tasks = ("multiclass",)
    better = "higher"
    bounds = (0.0, 1.0)
    k: int = Field(2, ge=1, le=1000, description="how many of the highest-scoring classes count as a hit")

    def statistics(self) -> Sequence[Statistic]:
        return [Share(self._hit_probability, reads=("score",))]

    def formula(self, hit_share: Floats) -> Floats:
        return hit_share

    def _hit_probability(self, rows: Rows) -> Floats:
        """Return the probability that each row's true class is in the top k, if ties are broken at random."""
        true_score = rows.compute_once(_true_class_score)[:, None]
        places_left = self.k - (rows.score > true_score).sum(axis=1)
        tied_classes = (rows.score == true_score).sum(axis=1)
        probability: Floats = np.clip(places_left / tied_classes, 0, 1)
        return probability


# The terms. They run on every batch, so they work in place where they can.


def _true_class_score(rows: Rows) -> Floats:
    """Return the score of each row's true class, in a multiclass task."""
    score: Floats = rows.given_score[np.arange(len(rows)), rows.target].astype(np.float64, copy=False)
    return score


def _true_class_probability(rows: Rows) -> Floats:
    if rows.given_score.ndim == 2:
        return rows.compute_once(_true_class_score)
    # |0 − p| is p for a positive row, and |1 − p| is 1 − p for a negative one.
    difference = (~rows.target).astype(np.float64)
    difference -= rows.score
    return np.abs(difference, out=difference)


def _log_likelihood(rows: Rows) -> Floats:
    # `maximum` and `minimum` together are faster than `clip`.
    clipped: Floats = np.maximum(rows.compute_once(_true_class_probability), _EPSILON)
    np.minimum(clipped, 1 - _EPSILON, out=clipped)
    return np.log(clipped, out=clipped)


def _squared_probability_error(rows: Rows) -> Floats:
    if rows.given_score.ndim == 1:
        error = rows.target.astype(np.float64)
        error -= rows.score
        return np.square(error, out=error)
    errors_by_class = np.array(rows.given_score, np.float64)
    errors_by_class[np.arange(len(rows)), rows.target] -= 1
    return _dot(errors_by_class, errors_by_class)


def _confidence(rows: Rows) -> Array:
    """Return the probability whose calibration is judged: the positive class's, or the highest of several classes."""
    return rows.given_score if rows.given_score.ndim == 1 else rows.given_score.max(axis=1)


def _calibration_gap(rows: Rows) -> Floats:
    """Return 1 if the row has the class that its `_confidence` is about and 0 if not, minus that confidence."""
    has_class = rows.target if rows.given_score.ndim == 1 else rows.given_score.argmax(axis=1) == rows.target
    gap: Floats = np.subtract(has_class, rows.compute_once(_confidence), dtype=np.float64)
    return gap


def _dot(first: Floats, second: Floats) -> Floats:
    """Return the dot product along the last axis."""
    product: Floats = np.einsum("...i,...i", first, second)
    return product
