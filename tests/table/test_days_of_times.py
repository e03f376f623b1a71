"""Each time belongs to the day that a calendar shows, however it is stored or written."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from mlflow_metricspec.table.cells import Cells
from mlflow_metricspec.table.dates import factorize_dates


def list_days(array):
    dates = factorize_dates(Cells("time", array, str))
    return [dates.values[code] for code in dates.codes]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("others", [[], [None], [datetime(2026, 3, 8, 4, 59, 59, tzinfo=UTC)]])
def test_a_timestamp_lies_in_its_local_day_before_and_after_1970(unit, zone, others):
    times = [datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds) for seconds in (86_400, -1, 0, -86_401)]
    times += others
    expected = [time and time.astimezone(ZoneInfo(zone or "UTC")).date() for time in times]
    assert list_days(pa.array(times, pa.timestamp(unit, zone))[1:]) == expected[1:]


@pytest.mark.parametrize("days", [["2026-01-31", "2026-02-01"], ["31.01.2026", "1.2.2026"], ["2026-01", "20260201"]])
@pytest.mark.parametrize("time_of_day", ["", "T23:59:59.5-05:00", " 9:30", ", 2:30 pm CET"])
def test_a_written_date_loses_only_its_time_of_day(days, time_of_day):
    assert list_days(pa.array([f" {day}{time_of_day} " for day in days] + [None])) == [*days, None]


def test_what_follows_a_date_and_is_no_time_of_day_is_kept_for_the_error():
    texts = ["2026-01-31 or later", "2026-01-311"]
    assert list_days(pa.array(texts)) == texts
