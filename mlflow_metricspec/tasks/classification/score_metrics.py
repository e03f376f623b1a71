"""Metrics of scores and probabilities."""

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
_ONE_CLASS = "the targets hold only one class"


class _OfRanking(Metric):
    tasks = ("binary", "multiclass", "multilabel")
    better = "higher"
    bounds = (0.0, 1.0)

    def statistics(self) -> Sequence[Statistic]:
        return [Ranking()]


def _dot(first: Floats, second: Floats) -> Floats:
    product: Floats = np.einsum("...i,...i", first, second)
    return product


def _area(curve: Curve) -> Floats:
    misranked = _dot(curve.step_tp, curve.fp) - _dot(curve.step_tp, curve.step_fp) / 2
    return 1 - misranked / curve.positives / curve.negatives


class RocAuc(_OfRanking):
    """The area under the ROC curve: the chance that a positive outscores a negative, where a tie counts half.

    It takes any real scores, is never flipped, and does not depend on the ROC grid. Unlike scikit-learn, `ovo`
    takes weights, and multiclass scores need not sum to 1. MLflow's `roc_auc` averages classes by weight.
    """

    name = "roc_auc"
    ignores_class_shares = True
    is_auc = True
    undefined = _ONE_CLASS
    multi_class: Literal["ovr", "ovo"] = Field("ovr", description="each class against the rest, or each other")

    def statistics(self) -> Sequence[Statistic]:
        return [Ranking(pairwise=self.multi_class == "ovo")]

    def formula(self, curve: Curve) -> Floats:
        return _area(curve)


class Gini(_OfRanking):
    """2 × `roc_auc` − 1."""

    name = "gini"
    ignores_class_shares = True
    is_auc = True
    bounds = (-1.0, 1.0)
    undefined = _ONE_CLASS

    def formula(self, curve: Curve) -> Floats:
        return 2 * _area(curve) - 1


class AveragePrecision(_OfRanking):
    """The step-wise area under the precision-recall curve: Σ (gain in recall) × precision.

    Where it is undefined, scikit-learn gives 0. For a multiclass task, MLflow does not log it.
    """

    name = "average_precision"
    undefined = "no target is positive"

    def formula(self, curve: Curve) -> Floats:
        picked = curve.tp + curve.fp
        precision = np.divide(curve.tp, np.maximum(picked, 5e-324, out=picked), out=picked)  # 0/0 counts as 0
        return _dot(curve.step_tp, precision) / curve.positives


class KS(_OfRanking):
    """The Kolmogorov-Smirnov distance between the two classes' scores: the largest |TPR − FPR|."""

    name = "ks"
    ignores_class_shares = True
    raised_by_noise = True
    undefined = _ONE_CLASS

    def formula(self, curve: Curve) -> Floats:
        positives, negatives = curve.positives[..., None], curve.negatives[..., None]
        after = curve.tp / positives - curve.fp / negatives
        before = after - curve.step_tp / positives + curve.step_fp / negatives
        largest = np.maximum(np.abs(after), np.abs(before)).max(axis=-1, initial=0.0)
        return np.where(curve.positives > 0, largest, np.nan)


# Lets a rate of exactly 3 in 10 meet a bound of 0.3, whichever way each is rounded.
_ROUNDING = 1 + 1e-12


class RecallAtPrecision(_OfRanking):
    """The highest recall at any threshold whose precision is at least `precision`; 0 if there is none."""

    name = "recall_at_precision"
    raised_by_noise = True
    undefined = "no target is positive"
    precision: float = Field(0.9, gt=0, le=1, description="the lowest precision allowed")

    def formula(self, curve: Curve) -> Floats:
        return curve.find_max_recall(lambda tp, fp: tp * _ROUNDING - self.precision * (tp + fp))


class RecallAtFpr(_OfRanking):
    """The highest recall at any threshold whose false positive rate is at most `fpr`. It is not interpolated."""

    name = "recall_at_fpr"
    ignores_class_shares = True
    undefined = _ONE_CLASS
    fpr: float = Field(0.01, ge=0, le=1, description="the highest false positive rate allowed")

    def formula(self, curve: Curve) -> Floats:
        allowed = self.fpr * _ROUNDING * curve.negatives[..., None]
        return np.where(curve.negatives > 0, curve.find_max_recall(lambda _, fp: allowed - fp), np.nan)


def _true_score(rows: Rows) -> Floats:
    """The score of each row's own class, in a multiclass task."""
    score: Floats = rows.given_score[np.arange(len(rows)), rows.target].astype(np.float64, copy=False)
    return score


def _true_probability(rows: Rows) -> Floats:
    if rows.given_score.ndim == 2:
        return rows.compute_once(_true_score)
    signed = (~rows.target).astype(np.float64)
    signed -= rows.score
    return np.abs(signed, out=signed)  # p for a positive row, 1 − p for a negative one


def _log_probability(rows: Rows) -> Floats:
    clipped: Floats = np.maximum(rows.compute_once(_true_probability), _EPSILON)  # with `minimum`, faster than `clip`
    return np.log(np.minimum(clipped, 1 - _EPSILON, out=clipped), out=clipped)


def _squared_miss(rows: Rows) -> Floats:
    if rows.given_score.ndim == 1:
        miss = rows.target.astype(np.float64)
        miss -= rows.score
        return np.square(miss, out=miss)
    misses = np.array(rows.given_score, np.float64)
    misses[np.arange(len(rows)), rows.target] -= 1
    return _dot(misses, misses)


class _OfProbabilities(Metric):
    tasks = ("binary", "multiclass")
    better = "lower"


class LogLoss(_OfProbabilities):
    """Mean −log of the probability given to the true class, clipped at float64's epsilon.

    scikit-learn clips at the epsilon of the column's type, so it differs on float32 scores of 0 or 1.
    """

    name = "log_loss"
    bounds = (0.0, math.inf)

    def statistics(self) -> Sequence[Statistic]:
        return [MeanLoss(_log_probability, mistake_term=-1.0, reads=("probability",))]

    def formula(self, mean: Floats) -> Floats:
        return -mean


class Brier(_OfProbabilities):
    """Binary: mean (p − y)². Multiclass: the same, summed over classes, from 0 to 2, as in scikit-learn."""

    name = "brier"
    bounds = (0.0, 2.0)

    def statistics(self) -> Sequence[Statistic]:
        return [MeanLoss(_squared_miss, reads=("probability",))]

    def formula(self, mean: Floats) -> Floats:
        return mean


def _confidence(rows: Rows) -> Array:
    return rows.given_score if rows.given_score.ndim == 1 else rows.given_score.max(axis=1)


def _calibration_gap(rows: Rows) -> Floats:
    hit = rows.target if rows.given_score.ndim == 1 else rows.given_score.argmax(axis=1) == rows.target
    gap: Floats = np.subtract(hit, rows.compute_once(_confidence), dtype=np.float64)
    return gap


class ECE(_OfProbabilities):
    """Expected calibration error: Σ (share of rows in the bin) × |observed rate − mean probability|.

    Bins are equally wide and hold their upper edge, as in scikit-learn's `calibration_curve`. A multiclass task
    judges the highest probability of each row. Noise alone makes it positive, the more so with few rows.
    """

    name = "ece"
    raised_by_noise = True
    bounds = (0.0, 1.0)
    bins: int = Field(10, ge=1, le=1000, description="the number of bins from 0 to 1")

    def statistics(self) -> Sequence[Statistic]:
        return [BinnedMeans(_calibration_gap, self._bin, self.bins, reads=("probability",))]

    def _bin(self, rows: Rows) -> Array:
        confidence = rows.compute_once(_confidence)
        return np.searchsorted(cast_thresholds(confidence.dtype, np.arange(1, self.bins) / self.bins), confidence)

    def formula(self, gaps: Floats) -> Floats:
        total: Floats = np.abs(gaps).sum(axis=-1)
        return total


class TopKAccuracy(Metric):
    """The share of rows whose class is among the `k` highest scores. Tied classes share the last places pro rata.

    scikit-learn gives a tie to the later class.
    """

    name = "top_k_accuracy"
    tasks = ("multiclass",)
    better = "higher"
    bounds = (0.0, 1.0)
    k: int = Field(2, ge=1, le=1000, description="how many classes count as a hit")

    def statistics(self) -> Sequence[Statistic]:
        return [Share(self._hit, reads=("score",))]

    def _hit(self, rows: Rows) -> Floats:
        own = rows.compute_once(_true_score)[:, None]
        hit: Floats = np.clip((self.k - (rows.score > own).sum(axis=1)) / (rows.score == own).sum(axis=1), 0, 1)
        return hit

    def formula(self, share: Floats) -> Floats:
        return share
