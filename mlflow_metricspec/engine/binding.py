"""Which of the table's columns plays each of the parts that all tasks share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..core.batch import Usage, require_column
from ..core.spec_parts import Columns
from ..spec.model import Spec
from ..tasks.decoder import Decoder
from .slicing import FoldSlicer, Slicer


class Amount(NamedTuple):
    """A further numeric column that a metric reads."""

    name: str
    column: str
    of_data: bool
    """Its side. The data's columns are fingerprinted, and the model's are not."""


@dataclass(frozen=True)
class Binding:
    """Column names as the table spells them."""

    target: str
    weight: str | None
    id: str | None
    cluster: str | None
    fold: str | None
    repeat: str | None
    amounts: Sequence[Amount] = ()
    slicers: Sequence[Slicer] = ()
    further: Sequence[tuple[str, Usage]] = ()
    """Columns that a scan looks at for a purpose of its own."""

    def required(self, decoder: Decoder) -> dict[str, Usage]:
        """The columns in which no value may be missing."""
        numbers = [self.weight, *(amount.column for amount in self.amounts)]
        keys = [self.id, self.cluster, self.fold, self.repeat]
        return _by_column([*decoder.required(), *((name, "number") for name in numbers), *((k, "key") for k in keys)])

    @property
    def fold_slicer(self) -> FoldSlicer | None:
        return FoldSlicer("", tuple(filter(None, (self.repeat, self.fold)))) if self.fold else None

    def wanted(self, decoder: Decoder) -> dict[str, Usage]:
        sliced = [usage for one in self.slicers for usage in one.usages()]
        return _by_column([*self.required(decoder).items(), *decoder.optional(), *sliced, *self.further])


def _by_column(usages: Iterable[tuple[str | None, Any]]) -> dict[str, Usage]:
    """A column that serves twice is read as a number if either use needs one."""
    merged: dict[str, Usage] = {}
    for name, usage in usages:
        if name is not None and (name not in merged or usage in ("number", "score")):
            merged[name] = usage
    return merged


def bind_rows(spec: Spec, columns: Columns, names: Sequence[str]) -> Binding:
    """Only the columns that say which data this is."""

    def optional(name: str | None, role: str) -> str | None:
        return None if name is None else require_column(name, names, role)

    return Binding(
        target=require_column(columns.target, names, "the target (`columns.target`)"),
        weight=optional(columns.weight, "the weight"),
        id=optional(columns.id, "the id"),
        cluster=optional(spec.intervals.cluster if spec.intervals else None, "`intervals.cluster`"),
        fold=optional(columns.fold, "the fold (`columns.fold`)"),
        repeat=optional(columns.repeat, "the repeat (`columns.repeat`)"),
    )


def with_amounts_and_slices(rows: Binding, spec: Spec, names: Sequence[str]) -> Binding:
    """The slicers are as yet without their cuts."""
    amounts = [
        Amount(name, require_column(name, names, f"the metric {key!r}"), of_data=name in statistic.columns)
        for key, entry in spec.metrics.items()
        for statistic in entry.metric.statistics()
        for name in (*statistic.columns, *statistic.outputs)
    ]
    slicers = [
        Slicer(name, tuple(require_column(c, names, f"the slice {name!r}") for c in one.columns))
        for name, one in spec.slices.items()
    ]
    for name in (spec.discover and spec.discover.columns) or ():
        require_column(name, names, "`discover`")  # before the evaluation, which the search follows
    return replace(rows, amounts=list(dict.fromkeys(amounts)), slicers=slicers)
