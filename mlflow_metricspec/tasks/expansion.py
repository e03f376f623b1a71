"""How one entry of `metrics` becomes calls of its formula, and how their values become one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.rows import Floats
from ..core.statistic import ClassContrast, Statistic
from ..inference.single import Evidence

NOT_FINITE = "the formula gives no finite number for these rows"
ONE_FOR_EACH = "its formula must give one value for each resample: reduce over the last axis only"


@dataclass(frozen=True)
class FormulaValue:
    """What a metric's formula gave in one slice, from which `inference` makes an interval."""

    value: float = np.nan
    reason: str | None = None
    """Why the value is undefined."""
    resamples: Floats | None = None
    """The first is the value of the data itself, on the coarser cells that resamples use."""
    no_interval: str | None = None
    """Why it can have none."""
    evidence: Evidence = field(default_factory=Evidence)
    error_bound: float | None = None
    weighing: Any = None
    """The view of `Expansion.weigh_by`; None when the formula could not be called."""
    resampled_weighing: Any = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class SliceAccess:
    """What an expansion can learn of the slice beyond its parts."""

    classes: Sequence[str]
    pseudo_weight: float
    """Of the rows that `Statistic.pseudo_views` adds. 0 where no interval needs them."""
    views: Callable[[], list[Any]]
    """Those that the first part's formula was given."""


@dataclass(frozen=True)
class Expansion:
    contrasts: Sequence[ClassContrast]
    """The formula is called once for each."""
    weigh_by: Statistic | None = None
    """What `combine` needs beside the values."""

    def combine(self, parts: Sequence[FormulaValue], within: SliceAccess) -> FormulaValue:
        return parts[0]
