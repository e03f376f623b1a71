"""The rows with the largest errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.rows import Rows
from ..core.statistic import ScanResult, Statistic, Summary


@dataclass
class WorstRows(Summary):
    """The rows with the largest absolute error, worst first."""

    most: int
    rows: list[tuple[str, float, float]]
    """Id (or, without an id column, place), target and prediction."""

    def merge(self, other: Self) -> None:
        self.rows = sorted(self.rows + other.rows, key=lambda row: -abs(row[1] - row[2]))[: self.most]


@dataclass(frozen=True)
class Worst(Statistic):
    """`WorstRows` of a regression."""

    most: int

    def summarize(self, rows: Rows) -> WorstRows:
        assert rows.identify is not None
        errors = rows.absolute_error
        cut = max(len(rows) - self.most, 0)
        near = np.flatnonzero(errors >= np.partition(errors, cut)[cut])
        chosen = near[np.argsort(-errors[near], kind="stable")[: self.most]]
        found = zip(rows.identify(chosen), rows.target[chosen].tolist(), rows.prediction[chosen].tolist(), strict=True)
        return WorstRows(self.most, list(found))

    def estimate(self, found: ScanResult) -> WorstRows:
        worst: WorstRows = found.summary
        return worst
