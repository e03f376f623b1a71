"""What is known of each row of some forecasts, beside its target and its prediction."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from ...core.errors import DataError, quote_value
from ...core.rows import Array, Floats
from ...statistics.distribution import find_run_starts
from ...table.cells import Cells
from ..decoder import read_key_texts


@dataclass(frozen=True)
class Pasts:
    """Each forecast's own history."""

    series: Cells
    cutoffs: Cells | None
    values: Floats
    starts: Array
    ends: Array
    """Of its stretch of the `values`."""
    lead: Array
    """The steps from the end of that to the horizon 1."""
    scale: Floats
    """The mean absolute seasonal change; NaN if the history is too short to have one."""
    squared_scale: Floats


@dataclass(frozen=True)
class ForecastRows:
    forecast: Array
    """An index into the `pasts`. The rows of one forecast lie together, in the order of their times."""
    horizon: Array
    dates: Array
    """The instant that each row is of."""
    pasts: Pasts
    quantiles: Mapping[float, Floats] = field(default_factory=dict)

    def take(self, index: Array) -> Self:
        quantiles = {level: values[index] for level, values in self.quantiles.items()}
        return replace(
            self,
            forecast=self.forecast[index],
            horizon=self.horizon[index],
            dates=self.dates[index],
            quantiles=quantiles,
        )

    @cached_property
    def firsts(self) -> Array:
        """The first row of each forecast."""
        return find_run_starts(self.forecast)

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.firsts, append=len(self.forecast))

    def seasonal_naive(self, season: int, levels: list[float]) -> tuple[Floats, dict[float, Floats]]:
        """The last known value of the same season, and its quantiles if the series is a seasonal random walk."""
        pasts, forecast = self.pasts, self.forecast
        ends = pasts.ends[forecast]
        if (short := ends - pasts.starts[forecast] < season + bool(levels)).any():
            [name] = read_key_texts(pasts.series, [forecast[short.argmax()]])
            raise DataError(
                f"The baseline `naive` needs {season + bool(levels):,} or more values of history before each forecast, "
                f"and the series {quote_value(name)} has fewer."
            )
        seasons, phase = np.divmod(self.horizon + pasts.lead[forecast] - 2, season)
        point = pasts.values[ends - season + phase]
        spread = np.sqrt(pasts.squared_scale[forecast] * (seasons + 1))
        return point, {level: point + NormalDist().inv_cdf(level) * spread for level in levels}
