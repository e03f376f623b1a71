"""`Watch`, the outcome of monitoring, and its parts. Every field is a key of the stored JSON, so none can be renamed.

The *reference* is a labelled table on which the model was good enough, such as its test set. A *period* is a day, a
week or the like of the monitored data. Reports and MLflow work from a `Watch` alone.
"""

from typing import Any, Literal

from ..core.base_models import ExtensibleRecord, StoredRecord
from ..core.notices import Notice
from ..core.periods import Period
from ..result.records import MetricInfo
from ..result.settings import SpecInfo

WATCH_FORMAT = 1
WATCH_FILE = "metricspec-monitor.json"

Status = Literal["quiet", "alarm"]


class PeriodValue(StoredRecord):
    """One metric in one period. A field is None where it has no value."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    """`low` and `high` are the ends of the confidence interval of `value`."""
    reason: str | None = None
    """Why `value` is undefined."""
    estimated: float | None = None
    """The value that the scores alone predict. No alarm rests on it."""
    mix: float | None = None
    """With `adjust_for`: the part of the change from the reference that is due to another mix of groups."""
    within: float | None = None
    """With `adjust_for`: the period's value under the reference's mix, minus the reference's value."""
    within_low: float | None = None
    within_high: float | None = None
    """`within_low` and `within_high` are the ends of the confidence interval of `within`."""


class PeriodDrift(StoredRecord):
    """How far one column's distribution in one period lies from the reference's."""

    psi: float | None = None
    """The population stability index, or None in a period without rows."""
    low: float | None = None
    high: float | None = None
    """`low` and `high` are the ends of the confidence interval of `psi`."""
    shares: list[float] = []
    """The share of the period's rows in each of the column's `bins`."""


class WatchedPeriod(StoredRecord):
    """What was measured in one period."""

    period: str
    """The period's name, such as "2026-W41"."""
    rows: int
    labelled: int
    """How many of the rows have a label."""
    is_judged: bool
    """Whether the period has enough labels to feed the alarms on metrics."""
    metrics: dict[str, PeriodValue]
    drift: dict[str, PeriodDrift]


class WatchedColumn(StoredRecord):
    """A column whose drift is watched, and its distribution in the reference."""

    is_output: bool
    """Whether the column is an output of the model."""
    kind: Literal["numbers", "categories"]
    bins: list[str]
    """The name of each bin for a reader, such as "[30, 50)", "west", "(new)" or "(missing)"."""
    shares: list[float]
    """The share of the reference's rows in each bin."""


class AlarmRule(ExtensibleRecord):
    """What one alarm watches: a `metric` with `worse_by`, or a column's `drift` with `psi_above`."""

    omitted_if_default = ("metric", "worse_by", "drift", "psi_above")

    metric: str | None = None
    worse_by: float | None = None
    """The margin in the metric's units, even if the spec states a percentage."""
    drift: str | None = None
    psi_above: float | None = None


class RaisedAlarm(AlarmRule):
    """One time that an alarm was raised. An alarm that ends and is raised again has two such records."""

    raised: str
    """The period in which the evidence first sufficed."""
    since: str
    """The period in which the change most likely began."""
    active: bool
    ended: str | None = None
    """The period in which recovery was shown, if it was."""
    change: float
    """Over the periods from `since` to the alarm's end: the metric's change from the reference, or the PSI."""


class ReferenceInfo(StoredRecord):
    """Facts about the reference table."""

    rows: int
    fingerprint: str
    intervals: dict[str, tuple[float, float] | None]
    """The confidence interval of each metric."""


class Watch(StoredRecord):
    """The outcome of monitoring: the alarms, and each period's metrics and drift.

    The public attributes are `status`, `alarms`, `notices` and `run_id`. The public methods are `to_frame`, `to_dict`
    and `save`.
    """

    format: int = WATCH_FORMAT
    run_id: str | None = None
    """The MLflow run that the watch was logged to."""
    status: Status
    """ "alarm" if any alarm is active."""
    reference: dict[str, float | None]
    """The value of each metric in the reference."""
    alarms: list[RaisedAlarm]
    """The alarms that were raised, the earliest first."""
    periods: list[WatchedPeriod]
    """Every period from the data's first to its last, including those without rows."""
    notices: list[Notice] = []
    rules: list[AlarmRule]
    """Every alarm that is set, whether or not it was raised."""
    columns: dict[str, WatchedColumn]
    """The columns whose drift is watched, with the model's outputs first."""
    period: Period
    horizon: int
    level: float
    min_labelled: float
    adjust_for: list[str] = []
    reference_info: ReferenceInfo
    threshold: float | None = None
    """The decision threshold, if labels were predicted from scores."""
    row_nouns: tuple[str, str] = ("row", "rows")
    """What `rows` counts, in the singular and the plural, such as queries."""
    metric_info: dict[str, MetricInfo]
    spec: SpecInfo

    def to_dict(self) -> dict[str, Any]:
        """Return the whole watch as JSON data without NaN."""
        return self.model_dump(mode="json")
