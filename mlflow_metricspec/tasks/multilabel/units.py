"""The natural loss of a row with several labels: its mean log loss, its worst margin, or its number of wrong labels.

classification/units.py says which of these is chosen. A row counts as wrong if any of its labels is.
"""

from typing import Any

import numpy as np

from ...core.rows import Array, Floats, LabelMatrix, Rows
from ..classification.units import LabelUnits, list_scores
from ..units import Description, Loss, ShownModel, TermLoss
from .metrics import count_wrong_labels

_EPSILON = float(np.finfo(np.float64).eps)


def _compute_mean_log_loss(rows: Rows) -> Floats:
    probabilities = np.where(rows.target, rows.score, 1 - rows.score).clip(_EPSILON, 1 - _EPSILON)
    return np.asarray(-np.log(probabilities).mean(axis=1, where=True if rows.is_ignored is None else ~rows.is_ignored))


class LabelSetUnits(LabelUnits):
    """The rows of a multilabel task."""

    log_loss = TermLoss(_compute_mean_log_loss)

    def make_mistake_loss(self) -> Loss:
        return TermLoss(_has_wrong_label)

    def make_label_only_loss(self) -> tuple[str, Loss]:
        return "number of wrong labels", TermLoss(_count_wrong_labels)

    def describe(self, rows: Rows, bounds: Array, model: ShownModel) -> list[Description]:
        """Return each row's true and predicted labels, and the score of each label that is among either."""
        labels = model.conclusion.classes
        descriptions = []
        for row in range(len(rows)):
            true_indexes = _list_label_indexes(rows.target, row)
            predicted_indexes = []
            outputs: dict[str, Any] = {}
            if model.conclusion.has_predicted_labels:
                predicted_indexes = _list_label_indexes(rows.prediction, row)
                outputs["prediction"] = [labels[index] for index in predicted_indexes]
            if len(rows.given_score):
                indexes = sorted({*true_indexes, *predicted_indexes})
                scores = list_scores(rows.given_score[row, indexes])
                outputs["score"] = {labels[index]: score for index, score in zip(indexes, scores, strict=True)}
            descriptions.append(Description([labels[index] for index in true_indexes], outputs))
        return descriptions


def _list_label_indexes(matrix: LabelMatrix, row: int) -> list[int]:
    _, indexes = matrix[[row]].nonzero()
    return sorted(indexes.tolist())


def _has_wrong_label(rows: Rows) -> Array:
    return np.asarray(rows.compute_once(count_wrong_labels) > 0)


def _count_wrong_labels(rows: Rows) -> Floats:
    """Return a count and no share, since without `classes` each model knows another number of labels."""
    return rows.compute_once(count_wrong_labels).astype(np.float64)
