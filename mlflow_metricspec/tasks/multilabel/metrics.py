"""The metrics of all of a row's labels at once. Those of one label against the rest are the classification's."""

from collections.abc import Sequence

import numpy as np

from ...core.metric import Metric
from ...core.rows import Array, Floats, Rows
from ...core.statistic import Statistic
from ...statistics.means import Share


def _wrong_cells(rows: Rows) -> Array:
    return np.asarray((rows.target != rows.prediction).sum(axis=1, dtype=np.int16))


def _is_exact(rows: Rows) -> Array:
    return np.asarray(rows.compute_once(_wrong_cells) == 0)


def _wrong_share(rows: Rows) -> Floats:
    return np.asarray(rows.compute_once(_wrong_cells) / rows.target.shape[1])


class _OfRows(Metric):
    tasks = ("multilabel",)
    bounds = (0.0, 1.0)

    def formula(self, share: Floats) -> Floats:
        return share


class ExactMatch(_OfRows):
    """What `accuracy` is here."""

    better = "higher"

    def statistics(self) -> Sequence[Statistic]:
        return [Share(_is_exact)]


class HammingLoss(_OfRows):
    """The share of wrong cells, among all rows times all labels.

    Unless the spec lists the labels, they are those of the targets and the predictions.
    """

    name = "hamming_loss"
    better = "lower"

    def statistics(self) -> Sequence[Statistic]:
        return [Share(_wrong_share)]
