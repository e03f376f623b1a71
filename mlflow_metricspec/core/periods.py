"""Days, weeks, months, quarters and years: their names, and their places in time."""

from datetime import date
from typing import Literal

Period = Literal["day", "week", "month", "quarter", "year"]

_DAYS = {"day": 1, "week": 7}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


def period_name(day: date, period: Period) -> str:
    """Names sort in time order. Weeks are ISO 8601's: they begin on Monday, and belong to their Thursday's year."""
    if period == "week":
        year, week, _ = day.isocalendar()
        return f"{year:04}-W{week:02}"
    if period == "quarter":
        return f"{day.year:04}-Q{(day.month + 2) // 3}"
    return day.isoformat()[: {"day": 10, "month": 7, "year": 4}[period]]


def first_day(name: str, period: Period) -> date:
    if period in _DAYS:
        return date.fromisoformat(name)
    year, _, part = name.partition("-")
    return date(int(year), (int(part.lstrip("Q") or 1) - 1) * _MONTHS[period] + 1, 1)


def ordinal(name: str, period: Period) -> int:
    """Higher by one for the next period."""
    day = first_day(name, period)
    if period in _MONTHS:
        return (12 * day.year + day.month - 1) // _MONTHS[period]
    return (day.toordinal() - 1) // _DAYS[period]


def day_at(place: int, period: Period) -> date:
    """The first day of the period with this ordinal."""
    if period in _DAYS:
        return date.fromordinal(place * _DAYS[period] + 1)
    year, month = divmod(place * _MONTHS[period], 12)
    return date(year, month + 1, 1)
