"""Metrics of predicted labels."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...core.base_models import SpecPart
from ...core.metric import BetterDirection, Metric
from ...core.rows import Array, Floats, Rows
from ...core.statistic import Statistic
from ...statistics.counts import ClassCounts, ConfusionMargins, Counts, Outcomes
from ...statistics.means import Mean
from ...statistics.roc_curve import Curve, Ranking

WITH_MULTILABEL = ("binary", "multiclass", "multilabel")


class _OfLabels(Metric):
    tasks: ClassVar[tuple[str, ...]] = ("binary", "multiclass")
    better: ClassVar[BetterDirection] = "higher"
    bounds = (0.0, 1.0)


class _OfOutcomes(_OfLabels):
    tasks = WITH_MULTILABEL

    def statistics(self) -> Sequence[Statistic]:
        return [Outcomes()]


class _OfClasses(_OfLabels):
    def statistics(self) -> Sequence[Statistic]:
        return [ClassCounts()]


class Accuracy(_OfClasses):
    """The share of rows with the right label or, in a multilabel task, with exactly the right labels.

    MLflow's `accuracy_score`.
    """

    name = "accuracy"
    tasks = WITH_MULTILABEL

    def formula(self, classes: ConfusionMargins) -> Floats:
        return _sum(classes.tp) / _sum(classes.actual)


class BalancedAccuracy(_OfClasses):
    """The mean recall of the classes among the targets.

    With one class among the targets, scikit-learn gives that class's recall.
    """

    name = "balanced_accuracy"
    ignores_class_shares = True
    undefined = "the targets hold only one class"

    def formula(self, classes: ConfusionMargins) -> Floats:
        present = _sum(classes.actual > 0)
        recalls: Floats = np.nansum(classes.tp / classes.actual, axis=-1)
        return recalls / np.where(present > 1, present, np.nan)


class Precision(_OfOutcomes):
    """The share of predicted positives that are positive: TP / (TP + FP).

    Where it is undefined, scikit-learn gives 0. MLflow's `precision_score` averages classes by weight.
    """

    name = "precision"
    undefined = "no row is predicted positive"

    def formula(self, counts: Counts) -> Floats:
        return counts.tp / (counts.tp + counts.fp)


class Recall(_OfOutcomes):
    """The share of positives that are found: TP / (TP + FN).

    Where it is undefined, scikit-learn gives 0. MLflow's `recall_score` averages classes by weight.
    """

    name = "recall"
    ignores_class_shares = True
    undefined = "no target is positive"

    def formula(self, counts: Counts) -> Floats:
        return counts.tp / counts.positives


def _f_score(counts: Counts, alpha: float) -> Floats:
    return (1 + alpha**2) * counts.tp / ((1 + alpha**2) * counts.tp + alpha**2 * counts.fn + counts.fp)


class F1(_OfOutcomes):
    """The harmonic mean of precision and recall, from counts: 2TP / (2TP + FN + FP).

    Where it is undefined, scikit-learn gives 0. MLflow's `f1_score` averages classes by weight.
    """

    name = "f1"
    undefined = "no target or prediction is positive"

    def formula(self, counts: Counts) -> Floats:
        return _f_score(counts, 1)


class FAlpha(F1):
    """(1 + α²)PR / (α²P + R) for precision P and recall R, from counts.

    α is the β of scikit-learn's `fbeta_score`. It is not van Rijsbergen's α, which is 1 / (1 + β²).
    """

    name = "f_alpha"
    alpha: float = Field(1.0, gt=0, le=1e100, description="α; above 1 favours recall, below 1 precision")

    def formula(self, counts: Counts) -> Floats:
        return _f_score(counts, self.alpha)


class Lift(_OfLabels):
    """How many times better than picking rows at random: precision / share of positive targets.

    With `top`, the precision is that of the highest scores, and tied scores at the cut count pro rata.
    `relative_to: predicted_rate` divides by the share of rows that are picked, (TP + FP) / n, as some course
    notes do. That variant is not 1 for a random model, and it rewards picking fewer rows.
    """

    name = "lift"
    tasks = WITH_MULTILABEL
    bounds = (0.0, math.inf)
    undefined = "no row is predicted positive, or no target is positive"
    top: float | None = Field(None, gt=0, le=1, description="the share of rows to pick, by score")
    relative_to: Literal["target_rate", "predicted_rate"] = Field("target_rate", description="the divisor")

    def statistics(self) -> Sequence[Statistic]:
        return [Outcomes() if self.top is None else Ranking()]

    def formula(self, seen: Counts | Curve) -> Floats:
        total = seen.positives + seen.negatives
        if isinstance(seen, Counts):
            hits, picked = seen.tp, seen.tp + seen.fp
        else:
            assert self.top is not None
            picked, step = self.top * total, seen.step_tp + seen.step_fp
            room = picked[..., None] - (seen.tp + seen.fp - step)
            hits = np.nansum(seen.step_tp * np.clip(room / step, 0, 1), axis=-1)
        return hits / picked / ((seen.positives if self.relative_to == "target_rate" else picked) / total)


class Specificity(_OfOutcomes):
    """The share of negatives that are cleared: TN / (TN + FP)."""

    name = "specificity"
    ignores_class_shares = True
    undefined = "no target is negative"

    def formula(self, counts: Counts) -> Floats:
        return counts.tn / counts.negatives


class NPV(_OfOutcomes):
    """Negative predictive value: TN / (TN + FN)."""

    name = "npv"
    undefined = "no row is predicted negative"

    def formula(self, counts: Counts) -> Floats:
        return counts.tn / (counts.tn + counts.fn)


class FalsePositiveRate(_OfOutcomes):
    """The share of negatives that are flagged: FP / (TN + FP)."""

    name = "false_positive_rate"
    ignores_class_shares = True
    better = "lower"
    undefined = "no target is negative"

    def formula(self, counts: Counts) -> Floats:
        return counts.fp / counts.negatives


class FalseNegativeRate(_OfOutcomes):
    """The share of positives that are missed: FN / (TP + FN)."""

    name = "false_negative_rate"
    ignores_class_shares = True
    better = "lower"
    undefined = "no target is positive"

    def formula(self, counts: Counts) -> Floats:
        return counts.fn / counts.positives


class SelectionRate(_OfOutcomes):
    """The share of rows that are predicted positive: (TP + FP) / n.

    In a multiclass task, name the `class`: the average over the classes is the same for every model.
    """

    name = "selection_rate"
    better = "neither"

    def formula(self, counts: Counts) -> Floats:
        return (counts.tp + counts.fp) / counts.total


class Jaccard(_OfOutcomes):
    """The overlap of actual and predicted positives: TP / (TP + FP + FN).

    Where it is undefined, scikit-learn gives 0.
    """

    name = "jaccard"
    undefined = "no target or prediction is positive"

    def formula(self, counts: Counts) -> Floats:
        return counts.tp / (counts.tp + counts.fp + counts.fn)


class _Count(_OfOutcomes):
    bounds = (0.0, math.inf)
    is_count = True


class TruePositives(_Count):
    """TP: the weight of the positives that are predicted positive. MLflow's count ignores weights."""

    name = "true_positives"

    def formula(self, counts: Counts) -> Floats:
        return counts.tp


class FalsePositives(_Count):
    """FP: the weight of the negatives that are predicted positive. MLflow's count ignores weights."""

    name = "false_positives"
    better = "lower"

    def formula(self, counts: Counts) -> Floats:
        return counts.fp


class FalseNegatives(_Count):
    """FN: the weight of the positives that are predicted negative. MLflow's count ignores weights."""

    name = "false_negatives"
    better = "lower"

    def formula(self, counts: Counts) -> Floats:
        return counts.fn


class TrueNegatives(_Count):
    """TN: the weight of the negatives that are predicted negative. MLflow's count ignores weights."""

    name = "true_negatives"

    def formula(self, counts: Counts) -> Floats:
        return counts.tn


class MCC(_OfClasses):
    """Matthews correlation between true and predicted labels, from −1 to 1.

    Where it is undefined, scikit-learn gives 0.
    """

    name = "mcc"
    bounds = (-1.0, 1.0)
    undefined = "the targets or the predictions hold only one class"

    def formula(self, classes: ConfusionMargins) -> Floats:
        actual, predicted = _shares(classes.actual), _shares(classes.predicted)
        chance = _disagreement(actual, predicted)
        spread = np.sqrt(_disagreement(actual, actual) * _disagreement(predicted, predicted))
        return (chance - _sum(classes.fn) / _sum(classes.actual)) / np.where(spread > 0, spread, np.nan)


def _distance(rows: Rows) -> Array:
    distance: Array = np.abs(np.subtract(rows.target, rows.prediction, dtype=np.float64))
    return distance


def _squared_distance(rows: Rows) -> Array:
    return np.square(rows.compute_once(_distance))


def _mean_distance(first: Floats, second: Floats) -> Floats:
    """Between labels drawn from two sets of class shares: the chance, at each step, that it lies between them."""
    below = [np.cumsum(shares[..., :-1], axis=-1) for shares in (first, second)]
    above = [np.cumsum(shares[..., :0:-1], axis=-1)[..., ::-1] for shares in (first, second)]
    return _sum(below[0] * above[1] + below[1] * above[0])


def _mean_square(first: Floats, second: Floats) -> Floats:
    """The same for the squared distance: both variances, and the square of the means' distance."""
    order = np.arange(first.shape[-1])
    ours, theirs = (_sum(shares * order)[..., None] for shares in (first, second))
    return _sum(first * (order - ours) ** 2 + second * (order - theirs) ** 2) + (ours - theirs)[..., 0] ** 2


class Kappa(_OfClasses):
    """Cohen's κ: 1 − observed disagreement / disagreement expected by chance.

    A weighting counts a mistake by its distance in the order of `classes`, or else of the sorted labels.
    scikit-learn's `cohen_kappa_score` calls it `weights`.
    """

    name = "kappa"
    bounds = (-1.0, 1.0)
    undefined = "the targets and predictions all hold the same class"
    weighting: Literal["linear", "quadratic"] | None = Field(None, description="for ordered classes")

    def statistics(self) -> Sequence[Statistic]:
        distances = {None: [], "linear": [Mean(_distance)], "quadratic": [Mean(_squared_distance)]}
        return [ClassCounts(), *distances[self.weighting]]

    def formula(self, classes: ConfusionMargins, distance: Floats | None = None) -> Floats:
        actual, predicted = _shares(classes.actual), _shares(classes.predicted)
        if distance is None:
            return 1 - _sum(classes.fn) / _sum(classes.actual) / _disagreement(actual, predicted)
        return 1 - distance / (_mean_distance if self.weighting == "linear" else _mean_square)(actual, predicted)

    def needs_class_order(self) -> bool:
        return self.weighting is not None


class Column(SpecPart):
    """An amount that differs from row to row."""

    column: str


class Cost(Metric):
    """The mean cost per row, where each outcome costs a number or `{column: NAME}`. A gain is a negative cost."""

    name = "cost"
    tasks = ("binary",)
    better = "lower"
    true_positive: float | Column = Field(0.0, description="the cost of a positive that is found")
    false_positive: float | Column = Field(0.0, description="the cost of a false alarm")
    false_negative: float | Column = Field(0.0, description="the cost of a miss")
    true_negative: float | Column = Field(0.0, description="the cost of a negative that is cleared")

    @model_validator(mode="after")
    def _costs_something(self) -> Self:
        if not any(self._amounts()):
            raise ValueError("state what an outcome costs, such as `false_negative: 100`")
        return self

    def _amounts(self) -> tuple[float | Column, ...]:
        return self.true_negative, self.false_positive, self.false_negative, self.true_positive

    def statistics(self) -> Sequence[Statistic]:
        columns = tuple(amount.column for amount in self._amounts() if isinstance(amount, Column))
        return [Outcomes(), Mean(self._column_cost, columns=columns)] if columns else [Outcomes()]

    def _column_cost(self, rows: Rows) -> Floats:
        outcome = 2 * rows.target.astype(np.int8) + rows.prediction
        amounts: list[Any] = [rows.amounts[one.column] if isinstance(one, Column) else 0.0 for one in self._amounts()]
        cost: Floats = np.choose(outcome, amounts)
        return cost

    def formula(self, counts: Counts, from_columns: Floats | float = 0.0) -> Floats:
        tn, fp, fn, tp = (0.0 if isinstance(amount, Column) else amount for amount in self._amounts())
        return (tn * counts.tn + fp * counts.fp + fn * counts.fn + tp * counts.tp) / counts.total + from_columns


def _sum(by_class: Array) -> Floats:
    total: Floats = by_class.sum(axis=-1)
    return total


def _shares(by_class: Floats) -> Floats:
    return by_class / _sum(by_class)[..., None]


def _disagreement(first: Floats, second: Floats) -> Floats:
    """The chance that labels drawn from two sets of class shares differ."""
    return _sum(first * (1 - second))
