"""Which of the table's columns plays each of the parts that all tasks share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..spec.model import Spec
from ..table.batch import ColumnUsage, get_column_names
from ..table.columns import find_column, require_column
from ..tasks.base import Task
from ..tasks.decoder import Decoder, RowGrouping
from .slicing import FoldSlicer, Slicer


class Amount(NamedTuple):
    """A further numeric column that a metric reads."""

    name: str
    column: str
    of_data: bool
    """Its side. The data's columns are fingerprinted, and the model's are not."""
    allows_missing: bool = False

    @property
    def usage(self) -> ColumnUsage:
        return "number" if self.of_data else "rating"


@dataclass(frozen=True)
class Binding:
    """Column names as the table spells them."""

    weight: str | None
    id: str | None
    cluster: str | None
    fold: str | None
    repeat: str | None
    amounts: Sequence[Amount] = ()
    slicers: Sequence[Slicer] = ()
    further: Sequence[tuple[str, ColumnUsage]] = ()
    """Columns that a scan looks at for a purpose of its own."""
    of_auxiliary: Mapping[str, str] = field(default_factory=dict)
    """The columns that the auxiliary table can supply, to its own spelling of each."""
    only_there: Collection[str] = ()
    """Those of them that the data lacks."""
    peer_outputs: Mapping[str, ColumnUsage] = field(default_factory=dict)
    """As in `Task`."""
    ids_may_repeat: bool = False

    def required(self, decoder: Decoder) -> dict[str, ColumnUsage]:
        """The columns in which no value may be missing."""
        return _by_column([*decoder.list_required_columns(), *self._required()])

    def output_usages(self, decoder: Decoder) -> dict[str, ColumnUsage]:
        """Return those of the `required` columns that are the model's."""
        further = {one.column: one.usage for one in self.amounts if not (one.of_data or one.allows_missing)}
        return decoder.get_output_usages() | further

    @property
    def fold_slicer(self) -> FoldSlicer | None:
        return FoldSlicer("", tuple(filter(None, (self.repeat, self.fold)))) if self.fold else None

    def required_columns(self) -> dict[str, ColumnUsage]:
        """Those of `own_columns` in which no value may be missing."""
        return _by_column(self._required())

    def own_columns(self) -> dict[str, ColumnUsage]:
        """Those that the engine reads, whatever the task."""
        amounts = ((one.column, one.usage) for one in self.amounts)
        return _by_column([*self._required(), *amounts, *(usage for one in self.slicers for usage in one.usages())])

    def wanted(self, decoder: Decoder) -> dict[str, ColumnUsage]:
        """Of the data."""
        of_engine = [*self.own_columns().items(), *self.further, *self.peer_outputs.items()]
        every = _by_column([*decoder.list_required_columns(), *decoder.list_optional_columns(), *of_engine])
        return {
            name: usage for name, usage in every.items() if name not in (*decoder.derived_columns, *self.only_there)
        }

    def wanted_of_auxiliary(self, row_grouping: RowGrouping) -> dict[str, ColumnUsage]:
        supplied = [
            (self.of_auxiliary.get(name), usage) for name, usage in (*self.own_columns().items(), *self.further)
        ]
        return _by_column([(row_grouping.auxiliary_key, "key"), *row_grouping.auxiliary_columns.items(), *supplied])

    def _required(self) -> list[tuple[str | None, ColumnUsage]]:
        keys: list[tuple[str | None, ColumnUsage]] = [
            (name, "key") for name in (self.id, self.cluster, self.fold, self.repeat)
        ]
        return [
            (self.weight, "number"),
            *((one.column, one.usage) for one in self.amounts if not one.allows_missing),
            *keys,
        ]


def _by_column(usages: Iterable[tuple[str | None, Any]]) -> dict[str, ColumnUsage]:
    """A column that serves twice is read as a number if either use needs one. A rating is read from any."""
    merged: dict[str, ColumnUsage] = {}
    for name, usage in usages:
        if name and (merged.get(name, "rating") == "rating" or usage in ("number", "score")):
            merged[name] = usage
    return merged


def bind_rows(spec: Spec, task: Task, decoder: Decoder, names: Sequence[str]) -> Binding:
    """Only the columns that say which data this is."""
    supplied: dict[str, str] = {}
    if task.auxiliary is not None and decoder.row_grouping and decoder.row_grouping.becomes_one_row:
        supplied = {find_column(name, names) or name: name for name in _named(spec, task)}
        supplied[decoder.row_grouping.key] = str(decoder.row_grouping.auxiliary_key)
    columns, only_there = task.columns, [name for name in supplied if name not in names]

    def optional(name: str | None, role: str) -> str | None:
        return None if name is None else require_column(name, [*names, *only_there], role)

    stated = spec.intervals.cluster if spec.intervals else None
    id_column = decoder.id or optional(columns.id, "the id")
    is_clustered_by_id = id_column and task.stated_cluster and find_column(task.stated_cluster, [id_column])
    return Binding(
        weight=optional(columns.weight, "the weight"),
        id=id_column,
        cluster=optional(stated or task.default_cluster, "`intervals.cluster`"),
        fold=optional(columns.fold, "the fold (`columns.fold`)"),
        repeat=columns.find_role_column("repeat", [*names, *only_there]) if columns.fold else None,
        of_auxiliary=supplied,
        only_there=only_there,
        peer_outputs=task.peer_outputs,
        ids_may_repeat=decoder.ids_may_repeat or bool(is_clustered_by_id),
    )


def _named(spec: Spec, task: Task) -> set[str]:
    """The auxiliary table's columns that the spec names for the data's side, other than the target."""
    others = {*task.resolve_columns().list_outputs(), *task.columns.list_targets()}
    found = (find_column(name, get_column_names(task.auxiliary)) for name in spec.column_names() if name not in others)
    return set(filter(None, found))


def with_amounts_and_slices(rows: Binding, spec: Spec, task: Task, decoder: Decoder, names: Sequence[str]) -> Binding:
    """The slicers are as yet without their cuts."""
    names = [*names, *rows.only_there, *decoder.sliceable_columns]
    amounts = [
        Amount(
            name,
            require_column(
                name if of_data else task.get_stand_in_column(spec.metrics) or name, names, f"the metric {key!r}"
            ),
            of_data,
            statistic.allows_missing,
        )
        for key, entry in spec.metrics.items()
        for statistic in entry.metric.statistics()
        for of_data, named in ((True, statistic.columns), (False, statistic.outputs))
        for name in named
    ]
    slicers = [
        Slicer(name, tuple(require_column(c, names, f"the slice {name!r}") for c in one.columns))
        for name, one in spec.slices.items()
    ]
    for name in (spec.discover and spec.discover.columns) or ():
        require_column(name, names, "`discover`")  # before the evaluation, which the search follows
    return replace(rows, amounts=list(dict.fromkeys(amounts)), slicers=slicers)
