"""Columns of times, as integers that can be ordered and subtracted."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import DataError, quoted
from ..core.rows import Array
from .arrow import is_text
from .cells import Cells
from .dates import DateEvidence, DateOrder, day_and_clock

DAY = 86_400_000_000

TimeKind = Literal["integers", "dates", "times with a time zone"]


@dataclass(frozen=True)
class Times:
    kind: TimeKind
    instants: Array
    """The integers, or microseconds since 1970."""
    clock: Array
    """The same on the clocks of the time zone."""

    def take(self, index: Array) -> Self:
        instants = self.instants[index]
        return replace(self, instants=instants, clock=instants if self.clock is self.instants else self.clock[index])


def times_in(columns: Sequence[Cells]) -> list[Times]:
    """Of columns that lie on one axis. All of them together settle which number of a date is the day."""
    for cells in columns:
        if (missing := cells.missing()) is not None:
            raise DataError(f"Column {cells.name!r} has no time in {cells.place(int(missing.argmax()))}. Fill it in.")
    found = [_typed(cells) for cells in columns]
    if written := [cells for cells, one in zip(columns, found, strict=True) if one is None]:
        evidence = DateEvidence({})
        for cells in written:
            evidence.merge(DateEvidence.of(cells, None))
        order = evidence.order(written[0].name, "day")
    times = [one or _written(cells, order) for cells, one in zip(columns, found, strict=True)]
    for cells, one in zip(columns, times, strict=True):
        if len(one.instants) and one.kind != times[0].kind:
            first = f"column {columns[0].name!r} holds {times[0].kind} in {columns[0].place(0)}"
            raise cells.fault(0, f"and so {one.kind}, but {first}. Write them alike.")
    return times


def _typed(cells: Cells) -> Times | None:
    """None for text that is neither integers nor plain ISO dates."""
    array = cells.plain()
    if is_text(array.type):
        array = pc.utf8_trim_whitespace(array)
        if len(array) and "/" in array[0].as_py():
            array = pc.replace_substring_regex(array, r"/\d{4}-\d\d-\d\d$", "")  # pandas writes a week with its end
        is_whole = pc.all(pc.match_substring_regex(array, r"^-?[0-9]{1,18}(\.0*)?$")).as_py() is not False
        array = pc.replace_substring_regex(array, r"\.0*$", "") if is_whole else array
        try:
            array = array.cast(pa.int64() if is_whole else pa.timestamp("us"))
        except pa.ArrowInvalid:
            return None
    if pa.types.is_date(array.type) or pa.types.is_timestamp(array.type):
        zone = getattr(array.type, "tz", None)
        array = array.cast(pa.timestamp("us", zone), safe=False)
        instants = array.view(pa.int64()).to_numpy()
        if zone:
            return Times("times with a time zone", instants, pc.local_timestamp(array).view(pa.int64()).to_numpy())
        return Times("dates", instants, instants)
    numbers = array.to_numpy() if pa.types.is_integer(array.type) else cells.numbers()
    if (integers := numbers.astype(np.int64, copy=False)) is not numbers and (other := integers != numbers).any():
        raise cells.fault(other.argmax(), "but a time is a date or a whole number.")
    return Times("integers", integers, integers)


def _written(cells: Cells, order: DateOrder) -> Times:
    import pandas as pd

    coded, moments = pc.utf8_trim_whitespace(cells.plain()).dictionary_encode(), list[pd.Timestamp]()
    for code, text in enumerate(coded.dictionary.to_pylist()):
        (day, clock), moment = day_and_clock(text, order), None
        with suppress(ValueError):
            moment = pd.Timestamp(f"{day} {clock}") if day else None
        if not moment:
            raise cells.fault(pc.index(coded.indices, code).as_py(), "which is not a time like 2026-01-31 14:00.")
        if moments and (moment.tz is None) != (moments[0].tz is None):
            raise cells.fault(pc.index(coded.indices, code).as_py(), "but only some of its times have a time zone.")
        moments.append(moment)
    instants, clocks = (
        np.array([one.to_datetime64() for one in some], "datetime64[us]").view(np.int64)[coded.indices.to_numpy()]
        for some in (moments, [one.tz_localize(None) for one in moments])
    )
    return Times("dates" if moments[0].tz is None else "times with a time zone", instants, clocks)


def parse_iso_times(values: Any, name: str) -> Any:
    """Return a pandas column of text as datetimes, for a model that takes a time in the column `name`.

    A model's inputs arrive batch by batch, and one batch cannot settle which number is the day. So they must be ISO.
    """
    import pandas as pd

    try:
        return pd.to_datetime(values, format="ISO8601")
    except (ValueError, TypeError):
        wrong = values[values.notna() & pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True).isna()]
        found = f"holds {quoted(wrong.iloc[0])}" if len(wrong) else "mixes time zones"
        raise DataError(
            f"The model takes a date or time in column {name!r}, which {found}. "
            "Write each as 2026-01-31 or 2026-01-31 14:30:00, which read only one way."
        ) from None
