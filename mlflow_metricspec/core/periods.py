"""Calendar periods, by which a slice can group dates.

A period has a *name*, which is its slice value: "2026-01-30", "2026-W05", "2026-01", "2026-Q1" or "2026". It also has
an *ordinal*, an integer that grows by one from each period to the next, and so places it on a time axis.
"""

from datetime import date
from typing import Literal

Period = Literal["day", "week", "month", "quarter", "year"]

_DAYS_PER_PERIOD = {"day": 1, "week": 7}
_MONTHS_PER_PERIOD = {"month": 1, "quarter": 3, "year": 12}
_ISO_DATE_PREFIX_LENGTH = {"day": len("YYYY-MM-DD"), "month": len("YYYY-MM"), "year": len("YYYY")}


def date_to_period_name(day: date, period: Period) -> str:
    """Return the name of the period that contains this day. Names sort in time order.

    Weeks follow ISO 8601: they begin on Monday, and belong to the year of their Thursday.
    """
    if period == "week":
        year, week, _ = day.isocalendar()
        return f"{year:04}-W{week:02}"
    if period == "quarter":
        quarter = (day.month + 2) // 3
        return f"{day.year:04}-Q{quarter}"
    return day.isoformat()[: _ISO_DATE_PREFIX_LENGTH[period]]


def period_name_to_date(name: str, period: Period) -> date:
    """Return the first day of the period with this name."""
    if period in _DAYS_PER_PERIOD:
        return date.fromisoformat(name)  # which reads a week's name as its Monday
    year, _, month_or_quarter = name.partition("-")
    number_in_year = int(month_or_quarter.lstrip("Q") or 1)
    first_month = (number_in_year - 1) * _MONTHS_PER_PERIOD[period] + 1
    return date(int(year), first_month, 1)


def period_name_to_ordinal(name: str, period: Period) -> int:
    """Return the ordinal of the period with this name."""
    day = period_name_to_date(name, period)
    if period in _DAYS_PER_PERIOD:
        return (day.toordinal() - 1) // _DAYS_PER_PERIOD[period]  # Python's day 1 is a Monday
    months_since_year_zero = 12 * day.year + day.month - 1
    return months_since_year_zero // _MONTHS_PER_PERIOD[period]


def period_ordinal_to_name(period_ordinal: int, period: Period) -> str:
    """Return the name of the period with this ordinal."""
    return date_to_period_name(period_ordinal_to_date(period_ordinal, period), period)


def period_ordinal_to_date(period_ordinal: int, period: Period) -> date:
    """Return the first day of the period with this ordinal."""
    if period in _DAYS_PER_PERIOD:
        return date.fromordinal(period_ordinal * _DAYS_PER_PERIOD[period] + 1)
    year, month_index = divmod(period_ordinal * _MONTHS_PER_PERIOD[period], 12)
    return date(year, month_index + 1, 1)
