"""Cells as dates. Which number is the day is for the whole column to settle, or else it is an error."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import lru_cache
from typing import Literal, NamedTuple, Self, get_args

import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import DataError, quoted
from ..core.labels import MISSING
from ..core.periods import Period, first_day, period_name
from ..core.statistic import Summary
from .arrow import is_text
from .cells import Cells, Coded, text_of

DateOrder = Literal["day first", "month first", "year first"]

_MOST_DATES = 100_000
_CLOCK = (
    r"(?i)(,?[T ] *\d\d?:\d\d(:\d\d)?|T\d{4}(\d\d)?)([.,]\d+)?"
    r" *([ap]m)? *(Z|UTC|[a-z]{2,3}T)?([+-]\d\d(:?\d\d)?)?$"
)
# With every separator turned into a space.
_ONE_WAY = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_BY_ORDER: dict[DateOrder, tuple[str, ...]] = {
    "day first": ("%d %m %Y", "%d %m %y"),
    "month first": ("%m %d %Y", "%m %d %y"),
    "year first": ("%y %m %d",),
}
_MONTH = ("%Y %m", "%m %Y", "%b %Y", "%B %Y")
_NAMED: dict[Period, str] = {"week": r"\d{4}-W\d\d", "quarter": r"\d{4}-?Q[1-4]", "year": r"[12]\d{3}"}
_WITHIN = {"day": get_args(Period), "month": ("month", "quarter", "year"), "quarter": ("quarter", "year")}


class DateReading(NamedTuple):
    days: Mapping[DateOrder, date]
    """For each order that reads the text. A longer span has its first day."""
    span: Period = "day"


def coded_periods(cells: Cells, period: Period, order: DateOrder) -> tuple[Coded, dict[int, str | None]]:
    """The distinct dates, and the name of each one's period."""
    coded = _coded_dates(cells)
    days = {code: _reading(cells, coded, code, period) for code in coded.first}
    return coded, {code: one and period_name(one.days[order], period) for code, one in days.items()}


def day_and_clock(text: str, order: DateOrder) -> tuple[date | None, str]:
    """Of a text that `DateEvidence` has read. The clock is as it is written, and the day is None if it is missing."""
    clock = found[0] if (found := re.search(_CLOCK, text)) else ""
    return _read(text.removesuffix(clock).strip()).days.get(order), clock.lstrip(", Tt")


def holds_days(cells: Cells) -> bool:
    """Whether they have a date's type, or are text that spells out a day and its year."""
    if not is_text(cells.array.type):
        return bool(pa.types.is_timestamp(cells.array.type) or pa.types.is_date(cells.array.type))
    texts = [text for text in map(text_of, _coded_dates(cells).values) if text and not re.fullmatch(MISSING, text)]
    spelled_out = (re.search(r"\d{4}\W|\W\d{4}|/", text) and _read(text).days for text in texts)
    return bool(texts) and all(spelled_out) and _read(texts[0]).span == "day"


@dataclass
class DateEvidence(Summary):
    """The dates of a column whose reading depends on the order, each with a place where it stands."""

    places: dict[str, str]

    @classmethod
    def of(cls, cells: Cells, period: Period | None) -> Self:
        """Each date must lie within one `period`."""
        coded, places = _coded_dates(cells), {}
        for code, row in sorted(coded.first.items(), key=lambda one: one[1]):
            days = (one := _reading(cells, coded, code, period)) and one.days
            if days and (len(days) < len(_BY_ORDER) or len(set(days.values())) > 1):
                places[str(text_of(coded.values[code]))] = cells.place(row)
        return cls(places)

    def merge(self, other: Self) -> None:
        for text, place in other.places.items():
            self.places.setdefault(text, place)

    def order(self, column: str, period: Period) -> DateOrder:
        def shown(text: str) -> str:
            return f"{quoted(text)} in {self.places[text]}"

        readings = {text: _read(text).days for text in self.places}
        orders, decisive = list(_BY_ORDER), ""
        for text, days in readings.items():
            if not (left := [order for order in orders if order in days]):
                raise DataError(
                    f"Column {column!r} has dates in two orders: {shown(decisive)} has the {orders[0]}, and "
                    f"{shown(text)} has the {next(iter(days))}. Write them all as year-month-day."
                )
            orders, decisive = left, text if left != orders else decisive
        for text, days in readings.items():
            if len({period_name(days[order], period) for order in orders}) > 1:
                ways = {days[order]: order for order in orders}
                named = " or ".join(f"{day} ({order})" for day, order in ways.items())
                raise DataError(
                    f"Column {column!r} holds {shown(text)}, which is ambiguous: it may be {named}, and no other "
                    "date in the column settles that. Write the dates as year-month-day, or give them a date type."
                )
        return orders[0]


def _coded_dates(cells: Cells) -> Coded:
    """Without the time of day, so a date is that of the column's own time zone."""
    array = cells.plain()
    if pa.types.is_timestamp(array.type):
        local = pc.local_timestamp(array) if array.type.tz else array
        array = pa.array(local.to_numpy(zero_copy_only=False).astype("datetime64[D]"), pa.date32(), from_pandas=True)
    elif is_text(array.type):
        array = pc.replace_substring_regex(pc.utf8_trim_whitespace(array), _CLOCK, "")
    if (coded := replace(cells, array=array).coded(_MOST_DATES)) is None:
        raise DataError(f"Column {cells.name!r} has over {_MOST_DATES:,} values, so they are not dates.")
    return coded


def _reading(cells: Cells, coded: Coded, code: int, period: Period | None) -> DateReading | None:
    """None for a missing date."""
    text = text_of(coded.values[code])
    if text is None or re.fullmatch(f"{MISSING}|NaT", text):
        return None
    if not (reading := _read(text)).days:
        raise cells.fault(coded.first[code], "which is not a date. Write it like 2026-01-31, or give it a date type.")
    if period and period not in _WITHIN.get(reading.span, [reading.span]):
        raise cells.fault(coded.first[code], f"which is a {reading.span}, and does not lie in one {period}.")
    return reading


@lru_cache(maxsize=2**14)
def _read(text: str) -> DateReading:
    for span, pattern in _NAMED.items():
        if re.fullmatch(pattern, text):
            with suppress(ValueError):
                return DateReading(dict.fromkeys(_BY_ORDER, first_day(re.sub("-?Q", "-Q", text), span)), span)
    spaced = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", re.sub(r"[-/.,\s]+", " ", text).strip())
    if day := _parsed(spaced, _ONE_WAY):
        return DateReading(dict.fromkeys(_BY_ORDER, day))
    if "." not in text and (day := _parsed(spaced, _MONTH)):  # 2026.1 may have been 2026.10
        return DateReading(dict.fromkeys(_BY_ORDER, day), "month")
    return DateReading({order: day for order, forms in _BY_ORDER.items() if (day := _parsed(spaced, forms))})


def _parsed(text: str, forms: tuple[str, ...]) -> date | None:
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(text, form).date()
    return None
