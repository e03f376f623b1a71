"""Which of a result's values a gate judges, and which slices it needs that the data lacks."""

from typing import NamedTuple

from ..core.errors import listing
from ..core.result import Result, id_of_slice
from ..spec.model import Gate

Where = dict[str, str | None]


class GatedSlices(NamedTuple):
    indexes: list[int]
    """Into the result's values."""
    lacking: list[tuple[Where, str]]
    """Each with the cause."""


def gated_slices(result: Result, gate: Gate) -> GatedSlices:
    values = {
        at: one for at, one in enumerate(result.values) if (one.metric, one.slice_name) == (gate.metric, gate.each)
    }
    columns = list(next(iter(values.values())).slice)
    if gate.values is None:
        # Rows without a group form a slice, which would pass for groups that nobody has seen.
        if empty := [name for name in columns if all(one.slice[name] is None for one in values.values())]:
            return GatedSlices([], [(dict.fromkeys(columns), f"the column {empty[0]!r} is missing in every row")])
        return GatedSlices(list(values), [])
    asked = [one if isinstance(one, dict) else {columns[0]: one} for one in gate.values]
    wanted = {id_of_slice(gate.each, where): where for where in asked}
    present = {one.slice_id: at for at, one in values.items()}
    cause = f"the data has no such rows, only {listing((one.where for one in values.values()), 5)}"
    return GatedSlices(
        [at for key, at in present.items() if key in wanted],
        [(where, cause) for key, where in wanted.items() if key not in present],
    )
