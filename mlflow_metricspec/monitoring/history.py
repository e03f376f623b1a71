"""Stores what was measured in each period, and puts the periods of a later call together with those.

So a scheduled job may be given only the newest rows, and its alarms still gather the evidence of all periods.

The stored text is `Measurements` as JSON, so the fields of that class and of its parts are a stored format.
"""

import json
import logging
from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from ..core import limits
from ..core.errors import DataError, quote_values
from ..core.periods import period_name_to_ordinal, period_ordinal_to_name
from ..result.resamples import pack_floats, unpack_floats
from .measurements import Measurements, PeriodMeasurement
from .records import PeriodDrift, PeriodValue, Watch, WatchedPeriod

logger = logging.getLogger("mlflow_metricspec")

HISTORY_FORMAT = 1

_ARRAY_KEY = "metricspec.array"
_DIGEST_LENGTH = 32


def digest_watch(watch: Watch) -> str:
    """Return a digest that two watches share if their periods can be put together: of the spec and the reference.

    The reference enters by its size and its rounded values, which do not depend on the order of its rows.
    """
    shares = [share for column in watch.columns.values() for share in column.shares]
    numbers = [watch.threshold, watch.reference_info.rows, *watch.reference.values(), *shares]
    texts = [watch.spec.fingerprint, *("" if number is None else f"{number:.7g}" for number in numbers)]
    return sha256(" ".join(texts).encode()).hexdigest()[:_DIGEST_LENGTH]


def extend_history(stored: Measurements, new: Measurements) -> Measurements:
    """Return the new measurements, with the stored periods that the new data lacks.

    A period that is in both is taken from the new data, which is how late labels correct it, unless the stored one is
    more complete.

    Raises DataError if the periods together pass the limit.
    """
    by_name = {period.record.period: period for period in stored.periods}
    edge_names = (new.periods[0].record.period, new.periods[-1].record.period)
    names_with_lost_labels = []
    names_with_lost_rows = []
    for period in new.periods:
        record = period.record
        name = record.period
        stored_record = by_name[name].record if name in by_name else record
        has_lost_rows = record.rows < stored_record.rows
        # A window such as the last 90 days begins and ends inside a period.
        if has_lost_rows and (name in edge_names or not record.rows):
            continue
        if _has_lost_labels(record, stored_record):
            names_with_lost_labels.append(name)
            continue
        if has_lost_rows:
            names_with_lost_rows.append(name)
        by_name[name] = period

    if names_with_lost_labels:
        logger.warning(
            "The run has more labels than this data for %s, and keeps its own values there. Is this an older export?",
            quote_values(names_with_lost_labels),
        )
    if names_with_lost_rows:
        logger.warning(
            "This data has fewer rows than the run had for %s, and replaces those values. If it is other data, such "
            "as another region's, give it a run name of its own.",
            quote_values(names_with_lost_rows),
        )
    names = _list_periods_between(min(by_name), max(by_name), new.blank_watch)
    return replace(new, periods=[by_name.get(name) or _make_empty_period(name, new.blank_watch) for name in names])


def _has_lost_labels(record: WatchedPeriod, stored: WatchedPeriod) -> bool:
    """Return whether a period has fewer labels than it had, and not just because labelled rows were removed."""
    return record.labelled < stored.labelled and record.rows - record.labelled > stored.rows - stored.labelled


def _list_periods_between(first: str, last: str, watch: Watch) -> list[str]:
    ordinals = range(period_name_to_ordinal(first, watch.period), period_name_to_ordinal(last, watch.period) + 1)
    if len(ordinals) > limits.SLICE_VALUES:
        raise DataError(
            f"With this data the run would reach from {first} to {last}, which is more than the limit of "
            f"{limits.SLICE_VALUES:,} periods. If the dates are right, begin another run by giving it a new name."
        )
    return [period_ordinal_to_name(ordinal, watch.period) for ordinal in ordinals]


def _make_empty_period(name: str, watch: Watch) -> PeriodMeasurement:
    metrics = dict.fromkeys(watch.metric_info, PeriodValue(reason="no rows"))
    drift = dict.fromkeys(watch.columns, PeriodDrift())
    return PeriodMeasurement(
        WatchedPeriod(period=name, rows=0, labelled=0, is_judged=False, metrics=metrics, drift=drift)
    )


# The stored text


class _StoredHistory(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format: int
    measurements: Measurements


def write_history(measurements: Measurements) -> str:
    """Return the measurements as JSON text, in which each array is packed."""
    history = _StoredHistory.model_construct(format=HISTORY_FORMAT, measurements=measurements)
    return json.dumps(history.model_dump(warnings=False), default=_pack)


def read_history(content: bytes, origin: str) -> Measurements:
    """Return the measurements that `write_history` stored. `origin` is what messages call the file.

    Raises DataError if it is damaged, or needs a later release.
    """
    try:
        stored = json.loads(content, object_hook=_unpack)
        if stored["format"] <= HISTORY_FORMAT:
            return _StoredHistory.model_validate(stored).measurements
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(
            f"The file {origin} is damaged. Delete the run's tag metricspec.monitor.evidence, and monitor all periods."
        ) from error
    raise DataError(f"The file {origin} was written by a later release. Upgrade mlflow-metricspec.")


def _pack(value: Any) -> Any:
    """Return JSON data for an array, a set or one of NumPy's numbers."""
    if isinstance(value, np.ndarray):
        return {_ARRAY_KEY: pack_floats(value.ravel()), "shape": value.shape}
    return value.item() if isinstance(value, np.generic) else sorted(value)


def _unpack(mapping: dict[str, Any]) -> Any:
    return unpack_floats(mapping[_ARRAY_KEY]).reshape(mapping["shape"]) if _ARRAY_KEY in mapping else mapping
