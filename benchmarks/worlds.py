"""Simulated data whose true metric values are known in closed form."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

NORMAL = NormalDist()
CLUSTER_SIZE = 10
THRESHOLD = 0.75


def noise(rng: np.random.Generator, rows: int, cluster: np.ndarray | None = None) -> np.ndarray:
    """Standard normal. Rows of one cluster share half of its variance."""
    own = rng.standard_normal(rows)
    return own if cluster is None else (own + rng.standard_normal(cluster.max() + 1)[cluster]) / math.sqrt(2)


def clusters(rng: np.random.Generator, rows: int, clustered: bool) -> np.ndarray | None:
    return rng.integers(rows // CLUSTER_SIZE, size=rows) if clustered else None


@dataclass(frozen=True)
class Regression:
    """The target is the prediction, of variance 4, plus an error: normal, or Student's t with `freedom` degrees."""

    rows: int
    clustered: bool = False
    freedom: int | None = None
    task = "regression"

    def draw(self, rng: np.random.Generator) -> dict[str, Any]:
        cluster = clusters(rng, self.rows, self.clustered)
        prediction = 2 * noise(rng, self.rows, cluster)
        error = noise(rng, self.rows, cluster) if self.freedom is None else rng.standard_t(self.freedom, self.rows)
        return {"target": prediction + error, "prediction": prediction} | _cluster_column(cluster)

    def truth(self) -> dict[str, float]:
        mae, mse = math.sqrt(2 / math.pi), 1.0
        if (v := self.freedom) is not None:
            mae = 2 * math.sqrt(v / math.pi) * math.gamma((v + 1) / 2) / math.gamma(v / 2) / (v - 1)
            mse = v / (v - 2)
        return {"mae": mae, "rmse": math.sqrt(mse), "r2": 4 / (4 + mse)}


@dataclass(frozen=True)
class Binary:
    """Scores are standard normal, and `separation` higher for positive rows."""

    rows: int
    clustered: bool = False
    prevalence: float = 0.3
    separation: float = 1.5
    task = "binary"

    def draw(self, rng: np.random.Generator) -> dict[str, Any]:
        cluster = clusters(rng, self.rows, self.clustered)
        target = noise(rng, self.rows, cluster) < NORMAL.inv_cdf(self.prevalence)
        score = self.separation * target + noise(rng, self.rows, cluster)
        return {"target": target, "score": score} | _cluster_column(cluster)

    def truth(self) -> dict[str, float]:
        tp, fp = self._rates(THRESHOLD)
        # Average precision is the mean precision at a positive row's score.
        positive_scores = [self.separation + NORMAL.inv_cdf((step + 0.5) / 20_000) for step in range(20_000)]
        return {
            "f1": 2 * tp / (tp + fp + self.prevalence),
            "true_negatives": self.rows * (1 - self.prevalence - fp),
            "roc_auc": NORMAL.cdf(self.separation / math.sqrt(2)),
            "average_precision": float(np.mean([tp / (tp + fp) for tp, fp in map(self._rates, positive_scores)])),
        }

    def _rates(self, threshold: float) -> tuple[float, float]:
        """The shares of all rows that are true and false positives."""
        return self.prevalence * NORMAL.cdf(self.separation - threshold), (1 - self.prevalence) * NORMAL.cdf(-threshold)


def _cluster_column(cluster: np.ndarray | None) -> dict[str, Any]:
    return {} if cluster is None else {"cluster": cluster}
