"""Reads a column as dates, to slice by period, or as times, to order the rows of a series.

A text such as 03/04/2026 can be read in several orders: day, month or year first. The whole column has to settle
which, or else it is an error. So a column of text is read in two steps:

1. `DateOrderEvidence` collects the texts whose date depends on the order, and infers the order that fits them all.
2. `factorize_periods` or `read_times` takes each text's date in that order.

Both steps get a text's date from `_parse_date`. Only ISO 8601 text, which needs no order, can bypass it: `read_times`
leaves that to Arrow, which is faster, and `parse_iso_times` leaves it to pandas, which gives the type a model expects.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import DataError, quote_value
from ..core.labels import MISSING_NUMBER_PATTERN
from ..core.periods import Period, date_to_period_name, period_name_to_date
from ..core.rows import Array
from ..core.statistic import Summary
from .arrow import is_text_type
from .cells import Cells, Factorization, cell_to_text

DateOrder = Literal["day first", "month first", "year first"]
TimeKind = Literal["integers", "dates", "times with a time zone"]

MICROSECONDS_PER_DAY = 86_400_000_000

_MAX_DISTINCT_DATES = 100_000
_TIME_OF_DAY = (  # at the end of a text, as in "…T14:30:00Z" or "…, 2:30 pm CET"
    r"(?i)(,?[T ] *\d\d?:\d\d(:\d\d)?|T\d{4}(\d\d)?)([.,]\d+)?"
    r" *([ap]m)? *(Z|UTC|[a-z]{2,3}T)?([+-]\d\d(:?\d\d)?)?$"
)
# Periods that `strptime` cannot read, in a text in which every separator has been turned into a space. Each pattern
# comes with what it spans, and the template of its name.
_PERIOD_SPELLINGS: tuple[tuple[str, Period, str], ...] = (
    (r"(?P<year>\d{4}) ?W(?P<number>\d\d?)", "week", "{year}-W{number:0>2}"),
    (r"(?P<year>\d{4}) ?M(?P<number>0?[1-9]|1[0-2])", "month", "{year}-{number:0>2}"),
    (r"(?P<year>\d{4}) ?Q(?P<number>[1-4])", "quarter", "{year}-Q{number}"),
    (r"Q(?P<number>[1-4]) (?P<year>\d{4})", "quarter", "{year}-Q{number}"),
)

# Formats for `strptime`, of a text in which every separator has been turned into a space.
_UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_MONTH_FORMATS = ("%Y %m", "%m %Y", "%b %Y", "%B %Y", "%Y %b", "%Y %B")
_FORMATS_BY_ORDER: dict[DateOrder, tuple[str, ...]] = {
    "day first": ("%d %m %Y", "%d %m %y"),
    "month first": ("%m %d %Y", "%m %d %y"),
    "year first": ("%y %m %d",),
}
_ORDERS = tuple(_FORMATS_BY_ORDER)

_ENCLOSING_PERIODS: dict[Period, tuple[Period, ...]] = {
    "day": ("day", "week", "month", "quarter", "year"),
    "week": ("week",),  # a week may straddle two months, quarters or years
    "month": ("month", "quarter", "year"),
    "quarter": ("quarter", "year"),
    "year": ("year",),
}


# Dates


@dataclass
class DateOrderEvidence(Summary):
    """The texts of a column whose date depends on the order. The evidence of several batches can be merged."""

    locations: dict[str, str]
    """For each such text, the location of a row that has it, such as "row 7"."""

    @classmethod
    def from_cells(cls, cells: Cells, period: Period | None) -> Self:
        """Collect the evidence in one batch.

        Raises a DataError if a cell is not a date, or does not lie within one `period`, as a month does not in a week.
        """
        dates = factorize_dates(cells)
        locations = {}
        for code in sorted(dates.first_rows, key=lambda code: dates.first_rows[code]):
            parsed = _parse_cell(cells, dates, code, period)
            if parsed is not None and parsed.depends_on_order:
                locations[str(cell_to_text(dates.values[code]))] = cells.locate(dates.first_rows[code])
        return cls(locations)

    def merge(self, other: Self) -> None:
        for text, location in other.locations.items():
            self.locations.setdefault(text, location)

    def infer_order(self, column: str, period: Period) -> DateOrder:
        """Return an order in which every text is a date.

        Raises a DataError about the `column` if there is no such order, or if there are several and they put some
        text into different periods.
        """
        days_by_text = {text: _parse_date(text).day_by_order for text in self.locations}
        possible_orders = list(_ORDERS)
        decisive_text = ""  # the last one that ruled out an order
        for text, day_by_order in days_by_text.items():
            remaining_orders = [order for order in possible_orders if order in day_by_order]
            if not remaining_orders:
                raise DataError(
                    f"Column {column!r} has dates in two orders: {self._describe(decisive_text)} has the "
                    f"{possible_orders[0]}, and {self._describe(text)} has the {next(iter(day_by_order))}. "
                    "Write them all as year-month-day."
                )
            if remaining_orders != possible_orders:
                possible_orders = remaining_orders
                decisive_text = text

        for text, day_by_order in days_by_text.items():
            possible_periods = {date_to_period_name(day_by_order[order], period) for order in possible_orders}
            if len(possible_periods) > 1:
                order_by_day = {day_by_order[order]: order for order in possible_orders}
                readings = " or ".join(f"{day} ({order})" for day, order in order_by_day.items())
                raise DataError(
                    f"Column {column!r} holds {self._describe(text)}, which is ambiguous: it may be {readings}, and no "
                    "other date in the column settles that. Write the dates as year-month-day, or give them a date "
                    "type."
                )
        return possible_orders[0]

    def _describe(self, text: str) -> str:
        return f"{quote_value(text)} in {self.locations[text]}"


def factorize_periods(cells: Cells, period: Period, order: DateOrder) -> tuple[Factorization, dict[int, str | None]]:
    """Return the column's distinct dates, and for each one's code the name of its period, such as "2026-Q1".

    The name is None for a missing date. `order` must come from the `DateOrderEvidence` of the whole column.
    """
    dates = factorize_dates(cells)
    parsed_by_code = {code: _parse_cell(cells, dates, code, period) for code in dates.first_rows}
    names = {
        code: None if parsed is None else date_to_period_name(parsed.day_by_order[order], period)
        for code, parsed in parsed_by_code.items()
    }
    return dates, names


def is_date_column(cells: Cells) -> bool:
    """Return whether the column has a date or timestamp type, or is text that spells out days with their year."""
    if not is_text_type(cells.array.type):
        return bool(pa.types.is_timestamp(cells.array.type) or pa.types.is_date(cells.array.type))
    distinct_texts = map(cell_to_text, factorize_dates(cells).values)
    texts = [text for text in distinct_texts if text and not re.fullmatch(MISSING_NUMBER_PATTERN, text)]
    if not texts:
        return False
    for text in texts:
        has_year_or_slash = re.search(r"\d{4}\W|\W\d{4}|/", text)  # rules out 20260131 and 1.2.10
        if not has_year_or_slash or not _parse_date(text).day_by_order:
            return False
    return _parse_date(texts[0]).span == "day"


class _ParsedDate(NamedTuple):
    """The dates that one text can stand for."""

    day_by_order: Mapping[DateOrder, date]
    """The day for each order in which the text is a date. It is empty if the text is no date at all."""
    span: Period = "day"
    """What the text names. For a span that is longer than a day, as in "2026-Q1", the days above are its first."""

    @property
    def depends_on_order(self) -> bool:
        """Whether some order cannot read the text, or two orders read it differently."""
        return len(self.day_by_order) < len(_ORDERS) or len(set(self.day_by_order.values())) > 1


def factorize_dates(cells: Cells) -> Factorization:
    """Return the column's distinct values without their time of day. A date is that of the column's own time zone."""
    array = cells.to_plain_array()
    if pa.types.is_timestamp(array.type):
        local_times = pc.local_timestamp(array) if array.type.tz else array
        array = local_times.cast(pa.date32())
    elif is_text_type(array.type):
        array = _strip_times_of_day(pc.utf8_trim_whitespace(array))
    factorize = _factorize_days if pa.types.is_date32(array.type) and len(array) else Cells.factorize
    dates = factorize(replace(cells, array=array), _MAX_DISTINCT_DATES)
    if dates is None:
        raise DataError(f"Column {cells.name!r} has over {_MAX_DISTINCT_DATES:,} values, so they are not dates.")
    return dates


def _factorize_days(cells: Cells, max_values: int) -> Factorization | None:
    """Return `cells.factorize` of dates, by way of their days since the earliest, which need no hash table."""
    earliest = pc.min(cells.array)
    days = pc.subtract(cells.array.view(pa.int32()), earliest.cast(pa.int32()))
    found = replace(cells, array=days).factorize(max_values)
    if found is None:
        return None
    return replace(found, values=[None if day is None else earliest.as_py() + timedelta(day) for day in found.values])


def _strip_times_of_day(texts: pa.Array) -> pa.Array:
    # Most dates have ten characters. To check that takes a third as long as to search for the time of day.
    if pc.all(pc.match_substring_regex(texts, r"^[-/.0-9]{10}" + f"($|{_TIME_OF_DAY})")).as_py():
        return pc.utf8_slice_codeunits(texts, 0, 10)
    return pc.replace_substring_regex(texts, _TIME_OF_DAY, "")


def _parse_cell(cells: Cells, dates: Factorization, code: int, period: Period | None) -> _ParsedDate | None:
    """Parse the value that has this code in `dates`, and check that it lies in one `period`; None if it is missing."""
    text = cell_to_text(dates.values[code])
    if text is None or re.fullmatch(f"{MISSING_NUMBER_PATTERN}|NaT", text):
        return None
    parsed = _parse_date(text)
    if not parsed.day_by_order:
        raise cells.make_error(
            dates.first_rows[code], "which is not a date. Write it like 2026-01-31, or give it a date type."
        )
    if period and period not in _ENCLOSING_PERIODS[parsed.span]:
        raise cells.make_error(dates.first_rows[code], f"which is a {parsed.span}, and does not lie in one {period}.")
    return parsed


@lru_cache(maxsize=2**14)
def _parse_date(text: str) -> _ParsedDate:
    """Parse a text that has no time of day, in every order."""
    if re.fullmatch(r"[12]\d{3}", text):
        return _ParsedDate(dict.fromkeys(_ORDERS, period_name_to_date(text, "year")), "year")

    spaced = re.sub(r"[-/.,\s]+", " ", text).strip()
    for pattern, span, name_template in _PERIOD_SPELLINGS:
        match = re.fullmatch(pattern, spaced, re.IGNORECASE)
        if match:
            with suppress(ValueError):  # as for week 53 of a year that has 52
                start = period_name_to_date(name_template.format_map(match.groupdict()), span)
                return _ParsedDate(dict.fromkeys(_ORDERS, start), span)

    spaced = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", spaced)  # 20260131
    day = _try_formats(spaced, _UNAMBIGUOUS_FORMATS)
    if day is not None:
        return _ParsedDate(dict.fromkeys(_ORDERS, day))
    if "." not in text:  # 2026.1 may have been 2026.10 before it was read as a number
        month_start = _try_formats(spaced, _MONTH_FORMATS)
        if month_start is not None:
            return _ParsedDate(dict.fromkeys(_ORDERS, month_start), "month")

    attempts = {order: _try_formats(spaced, formats) for order, formats in _FORMATS_BY_ORDER.items()}
    return _ParsedDate({order: day for order, day in attempts.items() if day is not None})


def _try_formats(text: str, formats: tuple[str, ...]) -> date | None:
    for date_format in formats:
        with suppress(ValueError):
            return datetime.strptime(text, date_format).date()
    return None


# Times


@dataclass(frozen=True)
class Times:
    """A column of times, as integers that can be ordered and subtracted."""

    kind: TimeKind
    """What the column holds. "dates" includes times of day without a time zone."""
    instants: Array
    """The column's own integers, or else microseconds since 1970, in UTC if there is a time zone."""
    local_times: Array
    """The same times as the local clocks show them. Without a time zone, these equal the `instants`."""

    def take(self, rows: Array) -> Self:
        """Return the times of the rows at these indexes."""
        instants = self.instants[rows]
        local_times = instants if self.local_times is self.instants else self.local_times[rows]
        return type(self)(self.kind, instants, local_times)


def read_times(columns: Sequence[Cells]) -> list[Times]:
    """Read columns that lie on one time axis, such as a forecast's times and cutoffs, and return each one's times.

    All the columns together settle which number of a date is the day. Raises a DataError if a cell is missing or is
    not a time, or if the columns hold different kinds of times.
    """
    for cells in columns:
        is_missing = cells.find_missing()
        if is_missing is not None:
            location = cells.locate(int(is_missing.argmax()))
            raise DataError(f"Column {cells.name!r} has no time in {location}. Fill it in.")

    cast_times = [_cast_times(cells) for cells in columns]
    text_columns = [cells for cells, times in zip(columns, cast_times, strict=True) if times is None]
    if text_columns:
        evidence = DateOrderEvidence({})
        for cells in text_columns:
            evidence.merge(DateOrderEvidence.from_cells(cells, None))
        order = evidence.infer_order(text_columns[0].name, "day")
    all_times = [
        _parse_times(cells, order) if times is None else times for cells, times in zip(columns, cast_times, strict=True)
    ]

    for cells, times in zip(columns, all_times, strict=True):
        if len(times.instants) and times.kind != all_times[0].kind:
            contrast = f"column {columns[0].name!r} holds {all_times[0].kind} in {columns[0].locate(0)}"
            raise cells.make_error(0, f"and so {times.kind}, but {contrast}. Write them alike.")
    return all_times


def read_integer_times(cells: Cells) -> Array | None:
    """Return a column of times as int64 if it holds whole numbers, or None if it holds dates or lacks a value."""
    times = _cast_times(cells) if cells.find_missing() is None else None
    return times.instants if times is not None and times.kind == "integers" else None


def parse_iso_times(values: Any, name: str) -> Any:
    """Return a pandas column of text as datetimes, for a model that takes a time in the column `name`.

    A model's inputs arrive batch by batch, and one batch cannot settle which number is the day. So the texts must be
    ISO 8601, and any other raises a DataError.
    """
    import pandas as pd

    try:
        return pd.to_datetime(values, format="ISO8601")
    except (ValueError, TypeError):
        parsed = pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True)
        unreadable = values[values.notna() & parsed.isna()]
        problem = f"holds {quote_value(unreadable.iloc[0])}" if len(unreadable) else "mixes time zones"
        raise DataError(
            f"The model takes a date or time in column {name!r}, which {problem}. "
            "Write each as 2026-01-31 or 2026-01-31 14:30:00, which read only one way."
        ) from None


def _cast_times(cells: Cells) -> Times | None:
    """Return the times of a column that needs no date order, or None for text other than integers and ISO dates."""
    array = cells.to_plain_array()
    if is_text_type(array.type):
        array = _cast_text(array)
        if array is None:
            return None
    if pa.types.is_date(array.type) or pa.types.is_timestamp(array.type):
        zone = getattr(array.type, "tz", None)
        array = array.cast(pa.timestamp("us", zone), safe=False)
        instants = array.view(pa.int64()).to_numpy()
        if zone:
            local_times = pc.local_timestamp(array).view(pa.int64()).to_numpy()
            return Times("times with a time zone", instants, local_times)
        return Times("dates", instants, instants)
    numbers = array.to_numpy() if pa.types.is_integer(array.type) else cells.to_numbers()
    integers = numbers.astype(np.int64, copy=False)
    if integers is not numbers:
        is_changed = integers != numbers
        if is_changed.any():
            raise cells.make_error(is_changed.argmax(), "but a time is a date or a whole number.")
    return Times("integers", integers, integers)


def _cast_text(texts: pa.Array) -> pa.Array | None:
    """Return the texts as integers, or else as timestamps if all are ISO without a time zone, or else None."""
    texts = pc.utf8_trim_whitespace(texts)
    if len(texts) and "/" in texts[0].as_py():
        texts = pc.replace_substring_regex(texts, r"/\d{4}-\d\d-\d\d$", "")  # pandas writes a week as "start/end"
    are_integers = pc.all(pc.match_substring_regex(texts, r"^-?[0-9]{1,18}(\.0*)?$")).as_py() is not False
    if are_integers:
        texts = pc.replace_substring_regex(texts, r"\.0*$", "")
    try:
        return texts.cast(pa.int64() if are_integers else pa.timestamp("us"))
    except pa.ArrowInvalid:
        return None


def _parse_times(cells: Cells, order: DateOrder) -> Times:
    """Return the times of a column of text whose dates are in this order. Each distinct text is parsed once."""
    encoded = pc.utf8_trim_whitespace(cells.to_plain_array()).dictionary_encode()
    timestamps: list[Any] = []
    for code, text in enumerate(encoded.dictionary.to_pylist()):
        timestamp = _parse_timestamp(text, order)
        if timestamp is None:
            raise cells.make_error(
                pc.index(encoded.indices, code).as_py(), "which is not a time like 2026-01-31 14:00."
            )
        if timestamps and (timestamp.tz is None) != (timestamps[0].tz is None):
            raise cells.make_error(
                pc.index(encoded.indices, code).as_py(), "but only some of its times have a time zone."
            )
        timestamps.append(timestamp)
    codes = encoded.indices.to_numpy()
    instants = _to_microseconds(timestamps)[codes]
    local_times = _to_microseconds([timestamp.tz_localize(None) for timestamp in timestamps])[codes]
    return Times("dates" if timestamps[0].tz is None else "times with a time zone", instants, local_times)


def _parse_timestamp(text: str, order: DateOrder) -> Any:
    """Return the text as a pandas Timestamp, or None. `_parse_date` reads its date, and pandas its time of day."""
    import pandas as pd

    match = re.search(_TIME_OF_DAY, text)
    time_of_day = match[0] if match else ""
    day = _parse_date(text.removesuffix(time_of_day).strip()).day_by_order.get(order)
    if day is None:
        return None
    try:
        return pd.Timestamp(f"{day} {time_of_day.lstrip(', Tt')}")
    except ValueError:
        return None


def _to_microseconds(timestamps: Sequence[Any]) -> Array:
    return np.array([timestamp.to_datetime64() for timestamp in timestamps], "datetime64[us]").view(np.int64)
