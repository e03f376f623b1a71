"""What reading the two tables yields: all that it takes to raise and end alarms, without any row.

Each period's part stands by itself, so the periods of several calls can be put together. A run stores these classes, so
their fields cannot be renamed: see history.py.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import with_config

from ..core.base_models import HOLDS_ARRAYS
from .alarms import MetricSample
from .mix import PeriodMix
from .psi import BinCounts
from .records import Watch, WatchedPeriod


@with_config(HOLDS_ARRAYS)
@dataclass(frozen=True)
class PeriodMeasurement:
    """What was measured in one period."""

    record: WatchedPeriod
    samples: Mapping[str, MetricSample] = field(default_factory=dict)
    """The evidence on each metric that has an alarm, if this period feeds that alarm."""
    drift_counts: Mapping[str, BinCounts] = field(default_factory=dict)
    """The rows in each bin of each column that has an alarm."""
    findings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By the code of a notice that this period gives cause for, the metrics, classes or columns that it is about."""
    mix: PeriodMix | None = None
    """With `adjust_for`, the groups that could not be compared. Its `values` are not kept, since `samples` has them."""


@with_config(HOLDS_ARRAYS)
@dataclass(frozen=True)
class Measurements:
    """What was measured in the reference and in each period."""

    blank_watch: Watch
    """The watch without periods and alarms, and with only the notices that are about a table as a whole."""
    reference_samples: Mapping[str, MetricSample]
    """The reference's estimate of each metric that has an alarm."""
    reference_counts: Mapping[str, BinCounts]
    """The reference's rows in each bin of each column that has an alarm."""
    periods: Sequence[PeriodMeasurement]
    """Every period from the first to the last, in order."""
