"""The natural loss of a classification, under which the worst rows are the confident mistakes.

    The outputs         The loss
    Probabilities       the log loss
    Other scores        the *margin*: how far the score lies on the wrong side. It is negative on the right side.
    Predicted labels    1 for a wrong label, and 0 for a right one

A candidate and its baseline get the same kind of loss, so probabilities beside other scores get the margin too.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.metric import Metric, MetricEntries, MetricEntry
from ...core.rows import Array, Floats, Rows
from ...core.statistic import Statistic
from ...statistics.means import Mean, Share, Variance
from ..decoder import Decoder
from ..units import Description, Loss, MeasuredOutputs, MetricLoss, NamedLoss, ShownModel, TermLoss, Units
from .label_metrics import Accuracy
from .score_metrics import LogLoss


class LabelUnits(Units):
    """The base class for a task with classes or labels. Each row is a unit."""

    log_loss: Loss = MetricLoss(LogLoss())

    @abstractmethod
    def make_mistake_loss(self) -> Loss:
        """Return a loss that is true for a row whose prediction is wrong."""

    def make_margin(self, model: MeasuredOutputs, uses_threshold: bool) -> Loss:
        """Return the loss of scores that are no probabilities."""
        return Margin.from_scores(model, uses_threshold)

    def make_label_only_loss(self) -> tuple[str, Loss]:
        """Return the natural loss of a model without scores, after its name."""
        return "wrong label", self.make_mistake_loss()

    def has_natural_loss(self, entries: MetricEntries) -> bool:
        return True

    def choose_natural_loss(self, models: Sequence[MeasuredOutputs]) -> NamedLoss:
        if not models[0].decoder.has_scores:
            name, loss = self.make_label_only_loss()
            return NamedLoss(name, [loss if model.conclusion.has_predicted_labels else None for model in models])
        if all(model.conclusion.has_probabilities for model in models if model.decoder.has_scores):
            return NamedLoss("log loss", [self.log_loss if model.decoder.has_scores else None for model in models])
        uses_threshold = all(model.conclusion.has_predicted_labels for model in models)
        margins = [self.make_margin(model, uses_threshold) if model.decoder.has_scores else None for model in models]
        return NamedLoss("margin", margins)

    def choose_label_loss(self, models: Sequence[MeasuredOutputs]) -> NamedLoss | None:
        if not all(model.conclusion.has_predicted_labels for model in models):
            return None
        return NamedLoss("wrong label", [self.make_mistake_loss()] * len(models))


class _SingleLabelUnits(LabelUnits):
    def make_mistake_loss(self) -> Loss:
        return TermLoss(_is_wrong)

    def resolve_metric(self, entry: MetricEntry, decoder: Decoder) -> Metric:
        """Return the entry's metric. Accuracy becomes a mean, which needs no count of each class for each row."""
        return _ShareOfRightLabels() if type(entry.metric) is Accuracy else super().resolve_metric(entry, decoder)


class BinaryUnits(_SingleLabelUnits):
    """The rows of a binary task."""

    def describe(self, rows: Rows, bounds: Array, model: ShownModel) -> list[Description]:
        outputs: dict[str, Sequence[object]] = {}
        if model.conclusion.has_predicted_labels:
            outputs["prediction"] = _name_classes(rows.prediction, model)
        if len(rows.given_score):
            outputs["score"] = list_scores(rows.given_score * rows.score_sign)
        return _zip_descriptions(_name_classes(rows.target, model), outputs)


class MulticlassUnits(_SingleLabelUnits):
    """The rows of a multiclass task."""

    def make_margin(self, model: MeasuredOutputs, uses_threshold: bool) -> Loss:
        return TermLoss(_compute_lead_of_best_other_class)

    def describe(self, rows: Rows, bounds: Array, model: ShownModel) -> list[Description]:
        """Return each row's classes, and the scores of its predicted class and of its true one."""
        outputs: dict[str, Sequence[object]] = {"prediction": _name_classes(rows.prediction, model)}
        if len(rows.given_score):
            row_indexes = np.arange(len(rows))
            outputs["score"] = list_scores(rows.given_score[row_indexes, rows.prediction])
            outputs["target_score"] = list_scores(rows.given_score[row_indexes, rows.target])
        return _zip_descriptions(_name_classes(rows.target, model), outputs)


@dataclass(frozen=True)
class Margin:
    """A `Loss`: how far a score lies on the wrong side of a boundary. With a score for each label, the furthest.

    It is measured in standard deviations of the model's scores, so that two models compare whatever their scales.
    """

    boundary: float
    scale: float

    @classmethod
    def from_scores(cls, model: MeasuredOutputs, uses_threshold: bool) -> Self:
        """Scan the model's scores. The boundary is its threshold, or else halfway between the two classes' means."""
        statistics: list[Statistic] = [Mean(_mean_target), Mean(_mean_score), Mean(_mean_score_of_positives)]
        statistics += [Variance(_mean_score), Mean(_variance_within_row)]
        _, [positive_share, mean, positive_part, *variances] = model.prescan(model.decoder, *statistics)
        deviation = float(np.sqrt(sum(variances)))

        threshold = model.decoder.threshold
        if uses_threshold and threshold is not None:
            boundary = model.decoder.score_sign * threshold
            return cls(boundary, deviation or float(abs(mean - boundary)) or 1.0)  # constant scores get -1 or 1
        if 0 < positive_share < 1:
            mean = (positive_part / positive_share + (mean - positive_part) / (1 - positive_share)) / 2
        return cls(float(mean), deviation or np.inf)  # constant scores lie on the boundary

    def __call__(self, rows: Rows, starts: Array | None) -> Floats:
        distances = (rows.score - self.boundary) / self.scale
        margins = np.where(rows.target, -distances, distances) + 0.0  # never -0.0
        if margins.ndim == 1:
            return margins
        is_counted = True if rows.is_ignored is None else ~rows.is_ignored
        return np.asarray(margins.max(axis=1, where=is_counted, initial=-np.inf))


class _ShareOfRightLabels(Metric):
    better = "higher"

    def statistics(self) -> Sequence[Statistic]:
        return [Share(_is_wrong)]

    def formula(self, wrong_share: Floats) -> Floats:
        return 1 - wrong_share


def list_scores(scores: Array) -> list[float]:
    """Return scores as Python's floats. A float32 of 0.7 gives 0.7, and not 0.699999988."""
    return [float(str(score)) for score in scores]


def _name_classes(labels: Array, model: ShownModel) -> list[object]:
    return [model.conclusion.classes[index] for index in labels.astype(np.intp).tolist()]


def _zip_descriptions(targets: Sequence[object], outputs: dict[str, Sequence[object]]) -> list[Description]:
    return [
        Description(target, {role: values[row] for role, values in outputs.items()})
        for row, target in enumerate(targets)
    ]


# The terms, each of which gives one number for each row


def _is_wrong(rows: Rows) -> Array:
    return np.asarray(rows.target != rows.prediction)


def _compute_lead_of_best_other_class(rows: Rows) -> Floats:
    other_scores = np.array(rows.given_score, np.float64)
    true_cells = (np.arange(len(rows)), rows.target)
    true_scores = other_scores[true_cells]
    other_scores[true_cells] = -np.inf
    return np.asarray(other_scores.max(axis=1) - true_scores)


def _average_over_labels(values: Array) -> Floats:
    """Return each row's mean. A binary task has only one value in a row."""
    return np.asarray(values.reshape(len(values), -1).mean(axis=1))


def _mean_target(rows: Rows) -> Floats:
    return _average_over_labels(rows.target)


def _mean_score(rows: Rows) -> Floats:
    return _average_over_labels(rows.score)


def _mean_score_of_positives(rows: Rows) -> Floats:
    return _average_over_labels(rows.score * rows.target)


def _variance_within_row(rows: Rows) -> Floats:
    return np.asarray(rows.score.reshape(len(rows), -1).var(axis=1))
