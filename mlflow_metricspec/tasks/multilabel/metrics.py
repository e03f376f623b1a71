"""The multilabel metrics that judge each row's set of labels as a whole, and then take the mean over the rows.

The metrics of one label against the rest, such as F1, are those of classification/. Each metric here asks for the
weighted mean of a *term*, a function that gives one number for each row. In a term, `rows.target` and
`rows.prediction` are booleans of shape (rows, labels).
"""

from collections.abc import Sequence

import numpy as np

from ...core.metric import Metric
from ...core.rows import Array, Floats, Rows
from ...core.statistic import Statistic
from ...statistics.counts import Counts
from ...statistics.means import Mean, Share
from ..averaging import MetricWrapper, get_worst_value


class _MeanShare(Metric):
    """A metric that is simply the mean of a term between 0 and 1."""

    tasks = ("multilabel",)
    bounds = (0.0, 1.0)

    def formula(self, share: Floats) -> Floats:
        return share


class HammingLoss(_MeanShare):
    """The share of (row, label) pairs that are predicted wrongly: (FP + FN) / (rows × labels).

    Unless the spec lists the labels, they are those that occur among the targets and the predictions.
    """

    name = "hamming_loss"
    better = "lower"

    def statistics(self) -> Sequence[Statistic]:
        return [Share(_wrong_label_share)]


class ExactMatch(_MeanShare):
    """The share of rows that get exactly the right labels. The decoder computes this where a spec says `accuracy`."""

    better = "higher"

    def statistics(self) -> Sequence[Statistic]:
        return [Share(_is_exact_match)]


class SamplesAverage(MetricWrapper):
    """`average: samples`: the wrapped metric of each row's own TP, FP, FN and TN, averaged over the rows.

    A row is treated as a label is in a macro average. It is left out if it has no label, among the targets or the
    predictions. If it has one but its value is undefined, it counts as the metric's worst value.
    """

    undefined = "no row has a label, among the targets or the predictions"

    def statistics(self) -> Sequence[Statistic]:
        statistic_class = Share if self.wrapped.bounds == (0, 1) else Mean
        return [statistic_class(self._row_value), Mean(_has_a_label)]

    def formula(self, mean_over_all_rows: Floats, share_with_a_label: Floats) -> Floats:
        return mean_over_all_rows / np.where(share_with_a_label > 0, share_with_a_label, np.nan)

    def _row_value(self, rows: Rows) -> Floats:
        """Return the wrapped metric of each row, or 0 for a row that is left out."""
        values = self.wrapped.formula(Counts(*rows.compute_once(_outcomes_by_row)))
        values = np.where(np.isnan(values), get_worst_value(self.wrapped), values)
        return np.where(rows.compute_once(_has_a_label), values, 0.0)


# The terms


def _wrong_label_count(rows: Rows) -> Array:
    return _count_labels(rows.target != rows.prediction)


def _wrong_label_share(rows: Rows) -> Floats:
    return np.asarray(rows.compute_once(_wrong_label_count) / rows.target.shape[1])


def _is_exact_match(rows: Rows) -> Array:
    return np.asarray(rows.compute_once(_wrong_label_count) == 0)


def _has_a_label(rows: Rows) -> Array:
    return np.asarray(rows.target.any(axis=1) | rows.prediction.any(axis=1))


def _outcomes_by_row(rows: Rows) -> Array:
    """Return how many of each row's labels are a TP, FP, FN and TN, with shape (4, rows)."""
    tp = _count_labels(rows.target & rows.prediction)
    actual = _count_labels(rows.target)
    predicted = _count_labels(rows.prediction)
    tn = rows.target.shape[1] - actual - predicted + tp
    return np.array([tp, predicted - tp, actual - tp, tn], np.float64)


def _count_labels(is_set: Array) -> Array:
    """Return the number of true values in each row. There are at most 1,000 labels, so a small integer holds it."""
    return np.asarray(is_set.sum(axis=1, dtype=np.int16))
