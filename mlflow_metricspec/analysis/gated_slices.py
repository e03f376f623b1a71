"""Which of a result's values a gate judges, and which slices it needs that the data lacks."""

from collections.abc import Sequence
from typing import NamedTuple

from ..core.errors import quote_values
from ..core.rules import Gate
from ..result.model import Result
from ..result.records import SliceValueByColumn, make_slice_id


class GatedSlices(NamedTuple):
    indexes: list[int]
    """Into the result's values."""
    lacking: list[tuple[SliceValueByColumn, str]]
    """Each with the cause."""


def gated_slices(result: Result, gate: Gate) -> GatedSlices:
    name = gate.slice_name
    values = {at: one for at, one in enumerate(result.values) if (one.metric, one.slice_name) == (gate.metric, name)}
    columns = list(next(iter(values.values())).slice)
    # Rows without a group form a slice, which would pass for groups that nobody has seen.
    if not gate.values and (empty := [c for c in columns if all(one.slice[c] is None for one in values.values())]):
        return GatedSlices([], [(dict.fromkeys(columns), f"the column {empty[0]!r} is missing in every row")])
    asked = [*(gate.values or ()), *([] if gate.reference is None else [gate.reference])]
    wanted = {make_slice_id(name, where): where for where in (as_slice(one, columns) for one in asked)}
    present = {one.slice_id: at for at, one in values.items()}
    cause = f"the data has no such rows, only {quote_values((one.slice_description for one in values.values()), 5)}"
    return GatedSlices(
        [at for key, at in present.items() if key in wanted or not gate.values],
        [(where, cause) for key, where in wanted.items() if key not in present],
    )


def as_slice(stated: str | SliceValueByColumn | None, columns: Sequence[str]) -> SliceValueByColumn:
    return stated if isinstance(stated, dict) else {columns[0]: stated}
