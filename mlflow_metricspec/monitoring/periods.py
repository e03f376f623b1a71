"""Measures the spec's metrics in each period, on the rows that have a label. To the engine, a period is a slice."""

from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

from ..core.errors import DataError
from ..core.rules import Slice
from ..engine.measure import measure_slices_alone
from ..engine.profile import Profile
from ..engine.reader import Reader
from ..engine.slice_measurement import SliceMeasurement
from .tables import PERIOD_SLICE, MonitoredTables


class MeasuredPeriods(NamedTuple):
    """The metrics of the periods, and what the scan recorded on the way."""

    by_period: dict[str, SliceMeasurement]
    """The values and estimates of each period in which a row could be measured, in the order of the spec's metrics."""
    profile: Profile


def measure_metrics_by_period(tables: MonitoredTables, reader: Reader | None = None) -> MeasuredPeriods:
    """Return every metric's value and interval in each period.

    `reader` takes the place of the data's own, such as to weigh the rows otherwise. Its slicers are not used.
    """
    if reader is None and not any(size.labelled for size in tables.census.sizes.values()):
        return MeasuredPeriods({}, Profile())
    reader = reader or tables.data.reader
    reader = replace(reader, binding=replace(reader.binding, slicers=[tables.period_slicer]))
    period_slice = Slice(columns=tables.period_slicer.columns, period=tables.settings.period, min_rows=1)
    spec = tables.spec.model_copy(update={"slices": {PERIOD_SLICE: period_slice}})
    classes = tables.reference_result.data.classes
    measurements, profile = measure_slices_alone(spec, tables.data.task, tables.data.executor, reader, classes)
    _require_same_labels(tables, profile)
    by_period = {str(measurement.scanned.key.values[0]): measurement for measurement in measurements}
    return MeasuredPeriods(by_period, profile)


def _require_same_labels(tables: MonitoredTables, profile: Profile) -> None:
    """Raise DataError if the labels of both tables together do not suit the task, as "yes" and "1" in a binary one."""
    if profile.task_profile is None:
        return
    combined = Profile(task_profile=deepcopy(tables.reference_profile.task_profile))
    combined.merge(Profile(task_profile=deepcopy(profile.task_profile)))
    try:
        tables.data.reader.decoder.check_partial_profile(combined.task_profile)
    except DataError as error:
        error.args = (f"The data and the reference must spell their labels alike. In both together: {error}",)
        raise
