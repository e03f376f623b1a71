"""How one entry of `metrics` becomes calls of its formula, and how their values become one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.metric import Metric
from ..core.rows import Floats
from ..core.statistic import ClassContrast, Statistic

NOT_FINITE = "the formula gives no finite number for these rows"
ONE_FOR_EACH = "its formula must give one value for each resample: reduce over the last axis only"


@dataclass(frozen=True)
class Estimate:
    value: float = np.nan
    reason: str | None = None
    """Why the value is undefined."""
    resamples: Floats | None = None
    """The first is the value of the data itself, on the coarser cells that resamples use."""
    no_interval: str | None = None
    boundary_values: Sequence[float] = ()
    """Values that the interval must hold, from `Statistic.boundary_views`."""
    limits: Sequence[float] = ()
    """Values that it must lie between, from `Statistic.limits`."""
    error_bound: float | None = None
    weighing: Any = None
    """The view of `Expansion.weigh_by`; None when the formula could not be called."""
    resampled_weighing: Any = None
    notes: Sequence[str] = ()
    skew: float = 0.0


@dataclass(frozen=True)
class SliceAccess:
    """What an expansion can learn of the slice beyond its parts."""

    classes: Sequence[str]
    boundary_weight: float
    level: float | None
    """Of the intervals, if they come from resamples."""
    views: Callable[[], list[Any]]
    """Those that the first part's formula was given."""
    estimate: Callable[[Metric, ClassContrast], Estimate]
    """Of a metric for one class, from the same summaries as the first part's."""


@dataclass(frozen=True)
class Expansion:
    contrasts: Sequence[ClassContrast]
    """The formula is called once for each."""
    weigh_by: Statistic | None = None
    """What `combine` needs beside the values."""

    def combine(self, parts: Sequence[Estimate], within: SliceAccess) -> Estimate:
        return parts[0]
