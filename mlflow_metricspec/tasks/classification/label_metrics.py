"""The built-in metrics of a classifier's predicted labels, such as accuracy, precision and Cohen's κ.

Each metric names the *statistics* that it needs from the rows, and its `formula` turns them into the value. Most need
`Outcomes`: the weighted counts TP, FP, FN and TN of one class against the rest. The others need `ClassCounts`, which
has such counts for all classes along a last axis. Any count may have a leading axis of resamples or thresholds. A
formula that divides 0 by 0 gives NaN, and the metric is then reported as undefined.

A metric's docstring is shown to users, in `metricspec list` and in docs/metrics.md.
"""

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
from ..averaging import elementwise

_ALL_CLASSIFICATION_TASKS = ("binary", "multiclass", "multilabel")


class _LabelMetric(Metric):
    """The defaults for a metric of predicted labels."""

    tasks: ClassVar[tuple[str, ...]] = ("binary", "multiclass")
    better: ClassVar[BetterDirection] = "higher"
    bounds = (0.0, 1.0)


class _OneVsRestMetric(_LabelMetric):
    """A metric of one class against the rest. A task with several classes or labels averages it over them."""

    tasks = _ALL_CLASSIFICATION_TASKS

    def statistics(self) -> Sequence[Statistic]:
        return [Outcomes()]


class _AllClassesMetric(_LabelMetric):
    """A metric that covers all classes at once, and so is not averaged."""

    def statistics(self) -> Sequence[Statistic]:
        return [ClassCounts()]


class Accuracy(_AllClassesMetric):
    """The share of rows whose label is predicted correctly: correct rows / all rows.

    In a multilabel task, a row is correct if it gets exactly the right labels. MLflow calls it `accuracy_score`.
    """

    name = "accuracy"
    tasks = _ALL_CLASSIFICATION_TASKS

    def formula(self, margins: ConfusionMargins) -> Floats:
        return _sum_over_classes(margins.tp) / _sum_over_classes(margins.actual)


class BalancedAccuracy(_AllClassesMetric):
    """The mean of each class's recall, TP / (TP + FN), over the classes that occur among the targets.

    If only one class occurs, it is undefined, whereas scikit-learn gives that class's recall.
    """

    name = "balanced_accuracy"
    ignores_class_shares = True
    undefined = "the targets hold only one class"

    def formula(self, margins: ConfusionMargins) -> Floats:
        class_count = _sum_over_classes(margins.actual > 0)
        recall_sum: Floats = np.nansum(margins.tp / margins.actual, axis=-1)
        return recall_sum / np.where(class_count > 1, class_count, np.nan)


class Precision(_OneVsRestMetric):
    """The share of predicted positives that are positive: TP / (TP + FP).

    Where it is undefined, scikit-learn gives 0. MLflow's `precision_score` is the `weighted` average over classes.
    """

    name = "precision"
    undefined = "no row is predicted positive"

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return counts.tp / (counts.tp + counts.fp)


class Recall(_OneVsRestMetric):
    """The share of positives that are predicted positive: TP / (TP + FN).

    Where it is undefined, scikit-learn gives 0. MLflow's `recall_score` is the `weighted` average over classes.
    """

    name = "recall"
    ignores_class_shares = True
    undefined = "no target is positive"

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return counts.tp / counts.positives


class F1(_OneVsRestMetric):
    """The harmonic mean of precision and recall: 2TP / (2TP + FN + FP).

    Where it is undefined, scikit-learn gives 0. MLflow's `f1_score` is the `weighted` average over classes.
    """

    name = "f1"
    undefined = "no target or prediction is positive"

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return _compute_f_score(counts, alpha=1)


class FAlpha(F1):
    """The F-score in which recall matters α times as much as precision: (1 + α²)TP / ((1 + α²)TP + α²FN + FP).

    For precision P and recall R, that is (1 + α²)PR / (α²P + R). α is the β of scikit-learn's `fbeta_score`. It is not
    van Rijsbergen's α, which is 1 / (1 + β²).
    """

    name = "f_alpha"
    alpha: float = Field(1.0, gt=0, le=1e100, description="α; above 1 favours recall, below 1 precision")

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return _compute_f_score(counts, self.alpha)


def _compute_f_score(counts: Counts, alpha: float) -> Floats:
    return (1 + alpha**2) * counts.tp / ((1 + alpha**2) * counts.tp + alpha**2 * counts.fn + counts.fp)


class Lift(_LabelMetric):
    """How many times better the model picks positives than chance does: precision / share of positive targets.

    The picked rows are those that are predicted positive or, with `top`, that share of the rows with the highest
    scores. Rows whose scores tie at the cut count in proportion.

    `relative_to: predicted_rate` divides by the share of rows that are picked, (TP + FP) / n, as some course notes do.
    That variant is not 1 for a random model, and it rewards picking fewer rows.
    """

    name = "lift"
    tasks = _ALL_CLASSIFICATION_TASKS
    bounds = (0.0, math.inf)
    undefined = "no row is predicted positive, or no target is positive"
    top: float | None = Field(None, gt=0, le=1, description="the share of rows to pick, from the highest score down")
    relative_to: Literal["target_rate", "predicted_rate"] = Field(
        "target_rate", description="what the precision is divided by"
    )

    def statistics(self) -> Sequence[Statistic]:
        return [Outcomes() if self.top is None else Ranking()]

    @elementwise
    def formula(self, counts_or_curve: Counts | Curve) -> Floats:
        positives = counts_or_curve.positives
        total = positives + counts_or_curve.negatives
        if isinstance(counts_or_curve, Counts):
            picked = counts_or_curve.tp + counts_or_curve.fp
            picked_positives = counts_or_curve.tp
        else:
            assert self.top is not None
            picked = self.top * total
            picked_positives = _count_top_positives(counts_or_curve, picked)
        precision = picked_positives / picked
        rate = (positives if self.relative_to == "target_rate" else picked) / total
        return precision / rate


def _count_top_positives(curve: Curve, picked: Floats) -> Floats:
    """Return the weight of the positives among the rows with the highest scores, which together weigh `picked`."""
    # A step of the curve holds the rows with one score. They share what the rows with higher scores have left over.
    step_weight = curve.step_tp + curve.step_fp
    left_for_step = picked[..., None] - (curve.tp + curve.fp - step_weight)
    top_positives: Floats = np.nansum(curve.step_tp * np.clip(left_for_step / step_weight, 0, 1), axis=-1)
    return top_positives


class Specificity(_OneVsRestMetric):
    """The share of negatives that are predicted negative: TN / (TN + FP)."""

    name = "specificity"
    ignores_class_shares = True
    undefined = "no target is negative"

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return counts.tn / counts.negatives


class NPV(_OneVsRestMetric):
    """Negative predictive value, the share of predicted negatives that are negative: TN / (TN + FN)."""

    name = "npv"
    undefined = "no row is predicted negative"

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return counts.tn / (counts.tn + counts.fn)


class FalsePositiveRate(_OneVsRestMetric):
    """The share of negatives that are predicted positive: FP / (TN + FP)."""

    name = "false_positive_rate"
    ignores_class_shares = True
    better = "lower"
    undefined = "no target is negative"

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return counts.fp / counts.negatives


class FalseNegativeRate(_OneVsRestMetric):
    """The share of positives that are predicted negative: FN / (TP + FN)."""

    name = "false_negative_rate"
    ignores_class_shares = True
    better = "lower"
    undefined = "no target is positive"

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return counts.fn / counts.positives


class SelectionRate(_OneVsRestMetric):
    """The share of all rows that are predicted positive: (TP + FP) / n.

    In a multiclass task, name the `class`, since the average over the classes is the same for every model.
    """

    name = "selection_rate"
    better = "neither"

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return (counts.tp + counts.fp) / counts.total


class Jaccard(_OneVsRestMetric):
    """The overlap of actual and predicted positives: TP / (TP + FP + FN).

    Where it is undefined, scikit-learn gives 0.
    """

    name = "jaccard"
    undefined = "no target or prediction is positive"

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return counts.tp / (counts.tp + counts.fp + counts.fn)


class _OutcomeCount(_OneVsRestMetric):
    """One of the four counts itself."""

    bounds = (0.0, math.inf)
    is_count = True


class TruePositives(_OutcomeCount):
    """TP: the weighted number of positives that are predicted positive. MLflow's count ignores weights."""

    name = "true_positives"

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return counts.tp


class FalsePositives(_OutcomeCount):
    """FP: the weighted number of negatives that are predicted positive. MLflow's count ignores weights."""

    name = "false_positives"
    better = "lower"

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return counts.fp


class FalseNegatives(_OutcomeCount):
    """FN: the weighted number of positives that are predicted negative. MLflow's count ignores weights."""

    name = "false_negatives"
    better = "lower"

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return counts.fn


class TrueNegatives(_OutcomeCount):
    """TN: the weighted number of negatives that are predicted negative. MLflow's count ignores weights."""

    name = "true_negatives"

    @elementwise
    def formula(self, counts: Counts) -> Floats:
        return counts.tn


class MCC(_AllClassesMetric):
    """The Matthews correlation between true and predicted labels, from −1 to 1.

    It is (accuracy − Σ t·q) / √((1 − Σ t²)(1 − Σ q²)), where t and q are each class's shares of the targets and of the
    predictions. Where it is undefined, scikit-learn gives 0.
    """

    name = "mcc"
    bounds = (-1.0, 1.0)
    undefined = "the targets or the predictions hold only one class"

    def formula(self, margins: ConfusionMargins) -> Floats:
        actual, predicted = _to_shares(margins.actual), _to_shares(margins.predicted)
        # The covariance and the variances are those of the labels in one-hot form.
        covariance = _compute_chance_disagreement(actual, predicted) - _compute_error_rate(margins)
        actual_variance = _compute_chance_disagreement(actual, actual)
        predicted_variance = _compute_chance_disagreement(predicted, predicted)
        denominator = np.sqrt(actual_variance * predicted_variance)
        return covariance / np.where(denominator > 0, denominator, np.nan)


class Kappa(_AllClassesMetric):
    """Cohen's κ: 1 − observed disagreement / disagreement expected by chance.

    With a `weighting`, a mistake counts as the distance between its two classes (`linear`), or as the square of that
    (`quadratic`). Distances follow the order of `classes`, or else of the sorted labels. scikit-learn's
    `cohen_kappa_score` calls this parameter `weights`.
    """

    name = "kappa"
    bounds = (-1.0, 1.0)
    undefined = "the targets and predictions all hold the same class"
    weighting: Literal["linear", "quadratic"] | None = Field(
        None, description="how a mistake counts, if the classes are ordered"
    )

    def statistics(self) -> Sequence[Statistic]:
        if self.weighting is None:
            return [ClassCounts()]
        return [ClassCounts(), Mean(_class_distance if self.weighting == "linear" else _squared_class_distance)]

    def formula(self, margins: ConfusionMargins, mean_distance: Floats | None = None) -> Floats:
        actual, predicted = _to_shares(margins.actual), _to_shares(margins.predicted)
        if mean_distance is None:
            return 1 - _compute_error_rate(margins) / _compute_chance_disagreement(actual, predicted)
        if self.weighting == "linear":
            return 1 - mean_distance / _compute_chance_distance(actual, predicted)
        return 1 - mean_distance / _compute_chance_squared_distance(actual, predicted)

    def needs_class_order(self) -> bool:
        return self.weighting is not None


class Column(SpecPart):
    """An amount that differs from row to row, and is read from this column of the data."""

    column: str


class Cost(Metric):
    """The mean cost per row: Σ (count of an outcome × its cost) / n, over the outcomes TP, FP, FN and TN.

    Each cost is a number, or `{column: NAME}` if it differs from row to row. A gain is a negative cost.
    """

    name = "cost"
    tasks = ("binary",)
    better = "lower"
    true_positive: float | Column = Field(0.0, description="the cost of a positive that is predicted positive")
    false_positive: float | Column = Field(0.0, description="the cost of a false alarm")
    false_negative: float | Column = Field(0.0, description="the cost of a miss")
    true_negative: float | Column = Field(0.0, description="the cost of a negative that is predicted negative")

    @model_validator(mode="after")
    def _require_a_cost(self) -> Self:
        if not any(self._get_costs()):
            raise ValueError("state what an outcome costs, such as `false_negative: 100`")
        return self

    def statistics(self) -> Sequence[Statistic]:
        columns = tuple(cost.column for cost in self._get_costs() if isinstance(cost, Column))
        return [Outcomes(), Mean(self._cost_from_columns, columns=columns)] if columns else [Outcomes()]

    def formula(self, counts: Counts, mean_from_columns: Floats | float = 0.0) -> Floats:
        tn_cost, fp_cost, fn_cost, tp_cost = (0.0 if isinstance(cost, Column) else cost for cost in self._get_costs())
        fixed_total = tn_cost * counts.tn + fp_cost * counts.fp + fn_cost * counts.fn + tp_cost * counts.tp
        return fixed_total / counts.total + mean_from_columns

    def _get_costs(self) -> tuple[float | Column, ...]:
        """Return the four costs, each at the index 2 × target + prediction."""
        return self.true_negative, self.false_positive, self.false_negative, self.true_positive

    def _cost_from_columns(self, rows: Rows) -> Floats:
        """Return each row's cost if a column gives the cost of its outcome, and else 0."""
        outcome = 2 * rows.target.astype(np.int8) + rows.prediction
        costs: list[Any] = [
            rows.amounts[cost.column] if isinstance(cost, Column) else 0.0 for cost in self._get_costs()
        ]
        row_costs: Floats = np.choose(outcome, costs)
        return row_costs


# Helpers for the metrics of all classes. "By chance" means for two labels that are drawn independently, one with each
# of two sets of class shares. Counts and shares have a last axis of classes.


def _sum_over_classes(by_class: Array) -> Floats:
    total: Floats = by_class.sum(axis=-1)
    return total


def _to_shares(by_class: Floats) -> Floats:
    return by_class / _sum_over_classes(by_class)[..., None]


def _compute_error_rate(margins: ConfusionMargins) -> Floats:
    return _sum_over_classes(margins.fn) / _sum_over_classes(margins.actual)


def _compute_chance_disagreement(first_shares: Floats, second_shares: Floats) -> Floats:
    """Return the probability that two labels differ by chance."""
    return _sum_over_classes(first_shares * (1 - second_shares))


def _compute_chance_distance(first_shares: Floats, second_shares: Floats) -> Floats:
    """Return the mean distance between two labels by chance.

    It is the sum, over the gaps between neighbouring classes, of the probability that the labels are on either side.
    """
    first_below, first_above = _split_shares_at_each_gap(first_shares)
    second_below, second_above = _split_shares_at_each_gap(second_shares)
    return _sum_over_classes(first_below * second_above + second_below * first_above)


def _split_shares_at_each_gap(shares: Floats) -> tuple[Floats, Floats]:
    """Return the total share below and above each gap between neighbouring classes, with shape (..., classes − 1)."""
    below = np.cumsum(shares[..., :-1], axis=-1)
    above = np.cumsum(shares[..., :0:-1], axis=-1)[..., ::-1]
    return below, above


def _compute_chance_squared_distance(first_shares: Floats, second_shares: Floats) -> Floats:
    """Return the mean squared distance between two labels by chance: both variances, plus (mean₁ − mean₂)²."""
    indexes = np.arange(first_shares.shape[-1])
    first_mean = _sum_over_classes(first_shares * indexes)[..., None]
    second_mean = _sum_over_classes(second_shares * indexes)[..., None]
    variances = _sum_over_classes(
        first_shares * (indexes - first_mean) ** 2 + second_shares * (indexes - second_mean) ** 2
    )
    return variances + (first_mean - second_mean)[..., 0] ** 2


def _class_distance(rows: Rows) -> Array:
    """Return how far each row's predicted class is from its true class, in the order of the classes."""
    distance: Array = np.abs(np.subtract(rows.target, rows.prediction, dtype=np.float64))
    return distance


def _squared_class_distance(rows: Rows) -> Array:
    return np.square(rows.compute_once(_class_distance))
