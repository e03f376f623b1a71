"""The two tables of a watch, opened and with the model's outputs in them, as every step of monitoring gets them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ..engine.slicing import Slicer
from ..result.model import Result
from ..spec.model import Spec
from ..spec.monitor import Monitor
from ..tasks.base import Task

PERIOD_SLICE = "monitor.period"
"""The name under which the engine slices the monitored data by period."""


class ScoredTable(NamedTuple):
    """A table with a model's outputs, and the task whose column roles point at them."""

    table: Any
    """A `Source` or a Spark DataFrame."""
    task: Task


@dataclass(frozen=True)
class MonitoredTables:
    """The reference and the monitored data, with what is known of them before any period is measured."""

    spec: Spec
    """The user's spec, with intervals on."""
    settings: Monitor
    reference: ScoredTable
    reference_result: Result
    """The spec's metrics on the reference, with their intervals."""
    data: ScoredTable
    """The monitored data. Its rows may lack a target."""
    period_slicer: Slicer
    """Assigns the rows of `data` to their periods."""
    periods: list[str]
    """The name of every period from the data's first to its last, including those without rows."""
