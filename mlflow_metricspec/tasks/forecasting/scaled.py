"""The mean over forecasts of a loss that each forecast's own history scales."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...core.rows import Floats, Reads, Rows, Term
from ...core.statistic import Draws, ScanResult, Undefined
from ...statistics.means import finite
from ...statistics.sums import Additive, Sums
from ..cases import Cases
from .forecasts import ForecastRows


@dataclass
class ScaledSums(Sums):
    """The forecasts' weighted values, and their weight."""

    unscaled: Cases = field(default_factory=lambda: Cases(0, []))

    def merge(self, other: Self) -> None:
        super().merge(other)
        self.unscaled.merge(other.unscaled)


@dataclass(frozen=True)
class ScaledMean(Additive):
    """A forecast counts by the mean weight of its rows. In a slice, it has only those of its rows that are there."""

    loss: Term
    skips_zeros: bool
    is_squared: bool = False
    reads: tuple[Reads, ...] = ("prediction",)

    def by_forecast(self, rows: Rows) -> Floats:
        """NaN where the history gives no scale."""
        detail: ForecastRows = rows.detail
        scale = (detail.pasts.squared_scale if self.is_squared else detail.pasts.scale)[detail.forecast[detail.firsts]]
        ratio = mean_by_forecast(rows, self.loss(rows)) / np.where(scale > 0, scale, np.nan)
        return np.sqrt(ratio) if self.is_squared else ratio

    def summarize(self, rows: Rows) -> ScaledSums:
        detail: ForecastRows = rows.detail
        values, each = self.by_forecast(rows), 1 / detail.sizes
        unscaled = np.isnan(values)
        # Spread over its rows, a forecast's value follows them into any buckets.
        terms = (np.repeat(np.where(unscaled, 0, one), detail.sizes) for one in (values * each, each))
        table = np.stack([Sums.of_values(rows, one).table()[:, 0] for one in terms], axis=1)
        cases = Cases.at(detail.pasts.series, detail.forecast[detail.firsts[unscaled]])
        return ScaledSums(len(table), 2, table.ravel(), unscaled=cases)

    def view(self, totals: Floats, found: ScanResult) -> Floats:
        return totals[..., 0] / totals[..., 1]

    def estimate(self, found: ScanResult) -> Floats:
        cases: Cases = found.summary.unscaled
        if cases.count and not (self.skips_zeros and found.summary.total()[1]):
            advice = "" if self.skips_zeros else " (`zeros: skip` leaves such forecasts out)"
            raise Undefined(f"the history of some forecasts is constant, too short or absent: {cases}{advice}")
        return finite(super().estimate(found))

    def skew(self, found: ScanResult, draws: Draws) -> float:
        return draws.skew(self._excess(found))

    def studentized_views(self, found: ScanResult, draws: Draws) -> Sequence[Floats]:
        return list(self.estimate(found) + draws.studentized(self._excess(found)) / found.summary.total()[1])

    def _excess(self, found: ScanResult) -> Floats:
        """What each bucket has over its share."""
        (sums, weights), (whole, weight) = found.summary.table().T, found.summary.total()
        excess = sums - weights * whole / weight
        return np.where(np.abs(excess) > 1e-9 * np.abs(sums), excess, 0.0)


def mean_by_forecast(rows: Rows, values: Floats) -> Floats:
    detail: ForecastRows = rows.detail
    if rows.weight is None:
        return np.asarray(np.add.reduceat(values, detail.firsts) / detail.sizes)
    return np.asarray(
        np.add.reduceat(values * rows.weight, detail.firsts) / np.add.reduceat(rows.weight, detail.firsts)
    )
