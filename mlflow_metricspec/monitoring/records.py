"""`Watch`, the outcome of monitoring, and its parts. Every field is a key of the stored JSON, so none can be renamed.

The *reference* is a labelled table on which the model was good enough, such as its test set. A *period* is a day, a
week or the like of the monitored data. Reports and MLflow work from a `Watch` alone.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, ValidationError

from ..core.base_models import ExtensibleRecord, StoredRecord
from ..core.errors import DataError
from ..core.notices import Notice
from ..core.periods import Period
from ..result.disk import format_json_by_line, read_saved_json, write_all_or_none
from ..result.model import RunLabel
from ..result.records import MetricInfo
from ..result.settings import SpecInfo

if TYPE_CHECKING:
    import pandas as pd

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
    """Whether any alarm is active."""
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
    run_label: RunLabel = Field(default=RunLabel(), exclude=True)
    """Known if the watch was just logged to its run, or read from it. It is not stored."""

    def to_dict(self) -> dict[str, Any]:
        """Return the whole watch as JSON data without NaN."""
        return self.model_dump(mode="json")

    def to_frame(self) -> pd.DataFrame:
        """Return a table with a row for each period.

        Its columns are `period`, `rows`, `labelled` and `alarm`, which says whether any alarm was active. A metric has
        `KEY`, `KEY.low` and `KEY.high`, and `KEY.estimated`, `KEY.mix` and `KEY.within` if any period has those.
        A watched column has `psi.NAME`, `psi.NAME.low` and `psi.NAME.high`.
        """
        import pandas as pd

        return pd.DataFrame(self.to_columns()).astype(dict.fromkeys(self._collect_numbers(), float))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the watch to a JSON file, which `load_watch` can read. Raises DataError if that fails."""
        try:
            write_all_or_none(Path(path).parent, {Path(path).name: self.to_json().encode()})
        except OSError as error:
            raise DataError(f"Cannot save the watch to {path}: {error.strerror}.") from error

    def __repr__(self) -> str:
        return f"Watch(spec={self.spec.name!r}, status={self.status!r}, periods={len(self.periods)})"

    __str__ = __repr__

    # For use within the package

    @classmethod
    def from_file(cls, path: Path, origin: str | None = None) -> Self:
        """Open a saved watch, or the one in an `--output` folder. `origin` is what messages call it.

        Raises DataError if the file cannot be read, is damaged, or needs a later release.
        """
        origin = origin or str(path)
        stored = read_saved_json(path, WATCH_FILE, "watch", origin)
        if not isinstance(stored, dict) or "periods" not in stored or not isinstance(stored.get("format"), int):
            raise DataError(f"{origin} is not a saved watch: it lacks 'periods' or a 'format' number.")
        if stored["format"] > WATCH_FORMAT:
            raise DataError(
                f"{origin} has watch format {stored['format']}, and this release reads up to format {WATCH_FORMAT}. "
                "Upgrade mlflow-metricspec."
            )
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            first_error = error.errors()[0]
            location = ".".join(str(key) for key in first_error["loc"])
            raise DataError(f"{origin} is damaged at {location}: {first_error['msg']}.") from error

    def to_json(self) -> str:
        """Return the text of the stored file."""
        return format_json_by_line(self.to_dict())

    def list_active_alarms(self, period: str) -> list[RaisedAlarm]:
        """Return the alarms that had been raised by this period, and had not yet ended."""
        # The names of periods sort in time order.
        return [
            alarm for alarm in self.alarms if alarm.raised <= period and not (alarm.ended and alarm.ended <= period)
        ]

    def to_columns(self) -> dict[str, list[Any]]:
        """Return the cells of each column of `to_frame`, with None where a number is undefined."""
        facts: dict[str, list[Any]] = {
            "period": [period.period for period in self.periods],
            "rows": [period.rows for period in self.periods],
            "labelled": [period.labelled for period in self.periods],
            "alarm": [bool(self.list_active_alarms(period.period)) for period in self.periods],
        }
        return facts | self._collect_numbers()

    def _collect_numbers(self) -> dict[str, list[float | None]]:
        numbers = {}
        for key in self.metric_info:
            values = [period.metrics[key] for period in self.periods]
            value_name = f"{key}.value" if key in ("period", "rows", "labelled", "alarm") else key
            numbers[value_name] = [value.value for value in values]
            for field in ("low", "high", "estimated", "mix", "within"):
                cells = [getattr(value, field) for value in values]
                if field in ("low", "high") or any(cell is not None for cell in cells):
                    numbers[f"{key}.{field}"] = cells
        for name in self.columns:
            drifts = [period.drift[name] for period in self.periods]
            numbers[f"psi.{name}"] = [drift.psi for drift in drifts]
            numbers[f"psi.{name}.low"] = [drift.low for drift in drifts]
            numbers[f"psi.{name}.high"] = [drift.high for drift in drifts]
        return numbers
