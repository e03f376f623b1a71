"""What a source of data hands to the engine: batches of Arrow columns, as yet unchecked."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import pyarrow as pa

from ..core.errors import DataError, listing, suggestion
from ..core.rows import Array, RowDetail

if TYPE_CHECKING:
    import pandas as pd

Usage = Literal["number", "rating", "score", "label", "key", "list", "either"]
"""How a column is used: in arithmetic; the same, with words such as yes and no; as a number or a list to rank by; as a
class; as an id or slice value; as a list of those; or as whichever of numbers and slice values it turns out to hold."""


AsText = Collection[str] | Literal["verbatim"]
"""For an input that must stay text: the values that are not missing, though spelled like `NA`; or that none is."""
Features = Sequence[str] | Mapping[str, AsText | None]
"""A model's input columns."""


@dataclass(frozen=True)
class Batch:
    columns: Mapping[str, pa.Array]
    """Of one length and of any Arrow type. A missing value is null or NaN."""
    start: int
    """The number of rows before this batch."""
    place: Callable[[int], str]
    """Where a row of this batch is, in the user's terms: 'row 7 (index 106)', 'line 9 of data.csv'."""
    features: pd.DataFrame | None = None
    """The same rows as a model's input, when that was asked for."""
    untyped: bool = False
    """Whether the file stores no types, so that those of the `features` come from their text."""
    trimmed: Collection[str] = ()
    """The columns in which that text had outer spaces."""
    places: Mapping[str, Callable[[int], str]] = field(default_factory=dict)
    """In place of `place`, for the columns that come from another table."""
    bounds: Array | None = None
    """If it holds whole row groups: the row at which each starts, and then the end. A row group may have no row here."""
    auxiliary: Batch | None = None
    """The rows of the same row groups in a second table."""
    detail: RowDetail | None = None
    """What a decoder has gathered for each row."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def take(self, rows: Array) -> Batch:
        """These rows' columns and places, and nothing else."""
        return Batch(
            {name: array.take(rows) for name, array in self.columns.items()},
            self.start,
            partial(place_among, self.place, rows),
            places={name: partial(place_among, place, rows) for name, place in self.places.items()},
        )

    def slice(self, start: int, end: int) -> Batch:
        """Return the columns and places of the rows from `start` up to `end`, without a copy."""
        columns = {name: array[start:end] for name, array in self.columns.items()}
        places = {name: _shift_place(place, start) for name, place in self.places.items()}
        return Batch(columns, self.start + start, _shift_place(self.place, start), places=places)


@dataclass(frozen=True)
class _ShiftedPlace:
    place: Callable[[int], str]
    offset: int

    def __call__(self, row: int) -> str:
        return self.place(row + self.offset)


def _shift_place(place: Callable[[int], str], offset: int) -> Callable[[int], str]:
    # The offsets add up, so that a batch which is cut again and again builds no chain of calls.
    if isinstance(place, _ShiftedPlace):
        return _ShiftedPlace(place.place, place.offset + offset)
    return _ShiftedPlace(place, offset)


def place_among(place: Callable[[int], str], rows: Array, index: int) -> str:
    return place(int(rows[index]))


def without_index(place: str) -> str:
    """Return 'row 7' of 'row 7 (index 106)'. A frame's index may hold ids, which are not stored."""
    return re.sub(r"(?<=\d) \(index .*?\)(?=( \(the \w+\))?$)", "", place)


class Outline(NamedTuple):
    """A whole table in brief, with the columns that no spec reads."""

    types: dict[str, str]
    """By column, in the words of MLflow's schemas."""
    digest: str


class Source(Protocol):
    """A table that can be read any number of times, with the same rows in the same order."""

    @property
    def names(self) -> Sequence[str]:
        """The column names, as the table spells them."""

    @property
    def rows(self) -> int | None:
        """The number of rows, if it is known without reading them."""

    @property
    def in_memory(self) -> bool:
        """False when the table streams and so may be larger than memory."""

    def batches(self, wanted: Mapping[str, Usage], size: int, features: Features = ()) -> Iterator[Batch]:
        """Every row, in batches of about `size` rows. `wanted` and `features` hold entries of `names`."""

    def outline(self) -> Outline: ...


def text_features(features: Features) -> dict[str, AsText]:
    known = features.items() if isinstance(features, Mapping) else ()
    return {name: values for name, values in known if values is not None}


def find_column(name: str, names: Sequence[str]) -> str | None:
    """The column that matches exactly or, failing that, ignoring case and outer spaces."""
    matches = [other for other in names if other == name] or [
        other for other in names if column_key(other) == column_key(name)
    ]
    if len(matches) > 1:
        raise DataError(f"The data has {len(matches)} columns that match {name!r}: {listing(matches)}. Rename one.")
    return matches[0] if matches else None


def require_column(name: str, names: Sequence[str], role: str, error: type[DataError] = DataError) -> str:
    if (found := find_column(name, names)) is None:
        raise error(
            f"The data has no column {name!r} for {role}.{suggestion(name, names)} "
            f"Its columns are {listing(names, 30)}."
        )
    return found


def is_spark(data: object) -> bool:
    """Whether this is a Spark DataFrame, without importing Spark."""
    return any(
        kind.__module__.startswith("pyspark.sql.") and kind.__name__ == "DataFrame" for kind in type(data).__mro__
    )


def spark_name(name: str) -> str:
    """Quoted, so that Spark takes a dot or a backtick in it as part of the name."""
    return "`{}`".format(name.replace("`", "``"))


def spark_id(name: str) -> str:
    """SQL for the column as text, in which 7, 7.0 and "7" are one id."""
    return f"regexp_replace(trim(cast({spark_name(name)} as string)), '^(-?[0-9]+)[.]0+$', '$1')"


def names_of(table: Any) -> Sequence[str]:
    """Of a `Source` or a Spark DataFrame."""
    return list(table.columns if is_spark(table) else table.names)


def column_key(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()
