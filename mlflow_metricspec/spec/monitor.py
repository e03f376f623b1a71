"""The spec's key `monitor`, which says how a released model is watched. The watching is in the package `monitoring`."""

from pydantic import Field

from ..core import limits
from ..core.base_models import NonEmptyText, SpecPart
from ..core.periods import Period


class Alarm(SpecPart):
    """One entry of `monitor.alarms`: a `metric` with `worse_by`, or a column's `drift` with `psi_above`."""

    metric: str | None = None
    """A key of the spec's `metrics`."""
    worse_by: float | str | None = None
    """By how much the metric may be worse than the reference's: a number, or a percentage such as "2%"."""
    drift: NonEmptyText | None = None
    """A watched column: one that `monitor.drift` lists, or an output of the model."""
    psi_above: float | None = Field(default=None, ge=0)
    """The population stability index that the column may reach."""


class Monitor(SpecPart):
    """The settings with which `monitor` watches a model from period to period."""

    time: NonEmptyText
    """The column that says when each row was scored."""
    period: Period
    horizon: int = Field(default=52, ge=1, le=limits.SLICE_VALUES)
    """The chance of any false alarm in this many periods is at most 1 − `intervals.level`."""
    min_labelled: float = Field(default=0.9, ge=0, le=1)
    """A period in which a smaller share of the rows has a label feeds no alarm on a metric."""
    drift: tuple[NonEmptyText, ...] = ()
    """The columns whose distributions are watched, besides the model's outputs."""
    adjust_for: tuple[NonEmptyText, ...] = ()
    """Slices or columns. A change in the mix of their groups is told apart from a change in the model."""
    alarms: tuple[Alarm, ...] | None = None
    """None gives an alarm for each metric that can have one."""
