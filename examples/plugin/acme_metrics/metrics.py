"""A metric at each level: a loss per row, a formula over statistics, and a plain function."""

import numpy as np
from pydantic import Field

import mlflow_metricspec as ms


class StockCost(ms.RowLoss):
    """Mean cost of stocking the forecast: lost sales when it is too low, and waste when it is too high."""

    name = "stock_cost"
    shortage: float = Field(4.0, ge=0, description="the cost of a unit too few")
    surplus: float = Field(1.0, ge=0, description="the cost of a unit too many")

    def loss(self, target, prediction):
        error = target - prediction
        return np.where(error > 0, self.shortage * error, -self.surplus * error)


class Youden(ms.Metric):
    """Youden's J: recall + specificity − 1."""

    name = "youden"
    tasks = ("binary", "multiclass")
    better = "higher"
    bounds = (-1.0, 1.0)
    undefined = "the targets hold only one class"

    def statistics(self):
        return [ms.Outcomes()]

    def formula(self, counts):
        return counts.tp / counts.positives + counts.tn / counts.negatives - 1


def d2_pinball(target, prediction, alpha=0.5, sample_weight=None):
    """The share of the pinball loss that is explained, against the best constant forecast."""
    # Imported here because every metricspec command loads every installed plugin.
    from sklearn.metrics import d2_pinball_score

    return d2_pinball_score(target, prediction, alpha=alpha, sample_weight=sample_weight)


D2Pinball = ms.from_function(d2_pinball, tasks=["regression"], better="higher")
