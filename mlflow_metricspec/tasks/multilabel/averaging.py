"""The average of a metric over the labels, or over the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.rows import Array, Floats, Rows
from ...core.statistic import Statistic
from ...statistics.counts import Counts
from ...statistics.means import Mean, Share
from ..classification.averaging import AverageOf, ClassAverage, worst_value


@dataclass(frozen=True, kw_only=True)
class LabelAverage(ClassAverage):
    def _weights(self, values: Floats, views: Sequence[Any]) -> Floats:
        """A label that every row has is left out of a metric of the scores, like one that none has."""
        weights = super()._weights(values, views)
        return weights if self._counted else np.where(np.isnan(values), 0.0, weights)


def _has_a_label(rows: Rows) -> Array:
    return np.asarray(rows.target.any(axis=1) | rows.prediction.any(axis=1))


def _outcomes_by_row(rows: Rows) -> Array:
    tp, actual, predicted = (
        one.sum(axis=1, dtype=np.int16) for one in (rows.target & rows.prediction, rows.target, rows.prediction)
    )
    return np.array([tp, predicted - tp, actual - tp, rows.target.shape[1] - actual - predicted + tp], np.float64)


class RowAverage(AverageOf):
    """A metric of each row's own outcomes over the labels, and then the mean over the rows that have any label."""

    undefined = "no row has a label, among the targets or the predictions"

    def statistics(self) -> Sequence[Statistic]:
        return [(Share if self.of.bounds == (0, 1) else Mean)(self._value), Mean(_has_a_label)]

    def formula(self, total: Floats, counted: Floats) -> Floats:
        return total / np.where(counted > 0, counted, np.nan)

    def _value(self, rows: Rows) -> Floats:
        values = self.of.formula(Counts(*rows.compute_once(_outcomes_by_row)))
        return np.where(rows.compute_once(_has_a_label), np.where(np.isnan(values), worst_value(self.of), values), 0.0)
