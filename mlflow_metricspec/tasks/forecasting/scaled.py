"""The mean over forecasts of a loss that each forecast's own history scales."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...core.rows import Floats, OutputKind, Rows, Term
from ...core.statistic import ScanResult, Undefined
from ...statistics.means import compute_influence_on_ratio, require_finite
from ...statistics.sums import AdditiveStatistic, Sums
from ..decoder import CountedCases
from .forecasts import ForecastRows


@dataclass
class ScaledSums(Sums):
    """The forecasts' weighted values, and their weight."""

    unscaled: CountedCases = field(default_factory=lambda: CountedCases(0, []))

    def merge(self, other: Self) -> None:
        super().merge(other)
        self.unscaled.merge(other.unscaled)


@dataclass(frozen=True)
class ScaledMean(AdditiveStatistic):
    """A forecast counts by the mean weight of its rows. In a slice, it has only those of its rows that are there."""

    loss: Term
    skips_zeros: bool
    is_squared: bool = False
    reads: tuple[OutputKind, ...] = ("prediction",)

    def by_forecast(self, rows: Rows) -> Floats:
        """NaN where the history gives no scale."""
        return self._scaled(rows, mean_by_forecast(rows, self.loss(rows)))

    def _scaled(self, rows: Rows, mean_losses: Floats) -> Floats:
        detail: ForecastRows = rows.detail
        scale = (detail.pasts.squared_scale if self.is_squared else detail.pasts.scale)[detail.forecast[detail.firsts]]
        ratio = mean_losses / np.where(scale > 0, scale, np.nan)
        return np.sqrt(ratio) if self.is_squared else ratio

    def summarize(self, rows: Rows) -> ScaledSums:
        detail: ForecastRows = rows.detail
        losses = self.loss(rows)
        mean_losses = mean_by_forecast(rows, losses)
        values = self._scaled(rows, mean_losses)
        unscaled = np.isnan(values)
        # Spread over its rows, a forecast's value follows them into any buckets.
        terms = [np.repeat(np.where(unscaled, 0, part / detail.sizes), detail.sizes) for part in (values, 1)]
        if rows.bucket is not None:  # each row takes its own part, so that a bad date shows
            relative = np.nan_to_num(losses / np.repeat(mean_losses, detail.sizes), nan=1.0)
            terms[0] *= (1 + relative) / 2 if self.is_squared else relative
        table = np.stack([Sums.from_values(rows, one).table()[:, 0] for one in terms], axis=1)
        cases = CountedCases.from_rows(detail.pasts.series, detail.forecast[detail.firsts[unscaled]])
        return ScaledSums(len(table), 2, table.ravel(), unscaled=cases)

    def make_view(self, totals: Floats, found: ScanResult) -> Floats:
        return totals[..., 0] / totals[..., 1]

    def estimate(self, found: ScanResult) -> Floats:
        cases: CountedCases = found.summary.unscaled
        if cases.count and not (self.skips_zeros and found.summary.total()[1]):
            advice = "" if self.skips_zeros else " (`zeros: skip` leaves such forecasts out)"
            raise Undefined(f"the history of some forecasts is constant, too short or absent: {cases}{advice}")
        return require_finite(super().estimate(found))

    def compute_influence(self, found: ScanResult) -> Floats:
        return compute_influence_on_ratio(*found.summary.table().T)


def mean_by_forecast(rows: Rows, values: Floats) -> Floats:
    detail: ForecastRows = rows.detail
    if rows.weight is None:
        return np.asarray(np.add.reduceat(values, detail.firsts) / detail.sizes)
    return np.asarray(
        np.add.reduceat(values * rows.weight, detail.firsts) / np.add.reduceat(rows.weight, detail.firsts)
    )
