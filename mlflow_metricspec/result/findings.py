"""What `discover` found, as a result stores it."""

from typing import Literal

from ..core.labels import spelling
from ..core.stored import Stored

Against = Literal["rest", "baseline"]
Ends = dict[Literal["from", "to"], float | None]
"""A range of numbers, which holds `from` and not `to`. None is an open end."""
Conditions = dict[str, list[str | None] | Ends]
"""For each column, its values or its range."""


class Finding(Stored):
    """A weak slice. `rows` counts the whole table, and the other numbers are of the rows that the search never saw."""

    metric: str
    against: Against
    where: Conditions
    rows: int
    value: float
    other: float
    """The value in the rest of the rows, or the baseline's in the slice."""
    delta_low: float
    delta_high: float

    @property
    def title(self) -> str:
        return " and ".join(_condition(column, allowed) for column, allowed in self.where.items())


class SearchRecord(Stored):
    """What was searched, and how much that could have shown."""

    metric: str
    level: float
    columns: list[str]
    binned: list[str]
    """Those of the columns that have too many numbers to slice by each."""
    skipped: dict[str, str]
    """Each column that was passed over, with the cause."""
    share: float
    """Of the rows, in the slice that `detectable` speaks of."""
    detectable: dict[Against, float | None]
    """For each search, by how much such a slice must be worse to be found most times. None if the rows are too few."""


def _condition(column: str, allowed: list[str | None] | Ends) -> str:
    if isinstance(allowed, list):
        return f"{column} = {', '.join('(missing)' if text is None else text for text in allowed)}"
    low, high = allowed["from"], allowed["to"]
    if high is None:
        return f"{column} >= {spelling(low)}"
    return f"{'' if low is None else f'{spelling(low)} <= '}{column} < {spelling(high)}"
