"""A table of predictions with its targets from a second table, matched by id."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import DataError, listing, quoted
from ..core.labels import canonical, respelled
from ..core.rows import Array
from .batch import Batch, Features, Outline, Source, Usage, column_key, find_column, require_column
from .cells import BatchCells, Cells, text_of
from .outline import digest_of
from .rebatching import concat_columns
from .roles import Columns

_ROWS = 1_000_000
EXAMPLE_IDS = 3


class LabelColumns(NamedTuple):
    id: str
    targets: dict[str, str]
    """Each target that the spec names, to its name in the joined table."""
    supplied: dict[str, str]
    """Each column that the labels supply, by its name in the joined table."""


def label_columns(
    columns: Columns, expected: Sequence[str], outputs: Sequence[str], names: Sequence[str]
) -> LabelColumns:
    """A target is renamed if the predictions have its name, as a competition's submission and solution do."""
    if columns.id is None:
        raise DataError("Labels in another table are matched to the rows by id. Name that column as `columns.id`.")
    try:
        id_column = require_column(columns.id, names, "the id")
        targets = {name: require_column(name, names, "the target (`columns.target`)") for name in columns.targets()}
    except DataError as error:
        raise DataError(f"In the labels: {error}") from None
    ours = set(map(column_key, outputs))
    joined = {name: f"{one} in the labels" if column_key(one) in ours else one for name, one in targets.items()}
    found = (find_column(name, names) for name in expected if column_key(name) not in ours)
    shared = {name: name for name in found if name and name not in (id_column, *targets.values())}
    return LabelColumns(id_column, joined, {joined[name]: one for name, one in targets.items()} | shared)


def mismatch(problems: Mapping[str, tuple[int, Sequence[object]]], id_column: str) -> DataError | None:
    """`problems` holds, for each kind of fault, how many ids have it and a few of them."""
    found = [f"\n- {count:,} {kind}, such as {listing(ids)}" for kind, (count, ids) in problems.items() if count]
    message = f"The data and the labels must hold the same ids in column {id_column!r}, each once:{''.join(found)}"
    return DataError(message) if found else None


def first_disagreement(in_data: Cells, in_labels: Cells) -> int | None:
    """Return the first row in which two columns differ, or None. A missing value differs from any other.

    Values compare as labels do, so `7`, `7.0` and `"7"` agree.
    """
    if not len(in_data.array):
        return None
    ours, theirs = (
        cells.texts(lambda text: canonical(respelled(text))).fill_null("") for cells in (in_data, in_labels)
    )
    row: int = pc.index(pc.equal(ours, theirs), False).as_py()
    return row if row >= 0 else None


def disagreement(name: str, key: object, noun: str = "id") -> DataError:
    """Return the error for a column `name` that the data and the labels both have, and that differs for this key."""
    return DataError(
        f"Both the data and the labels have a column {name!r}, and they differ for the {noun} {quoted(key)}. "
        "Remove the one that is not meant."
    )


class JoinedSource:
    """The data streams as before. The labels' columns, and one number for each row, are held in memory."""

    def __init__(
        self, data: Source, labels: Source, columns: Columns, expected: Sequence[str], outputs: Sequence[str]
    ) -> None:
        self._data, self._labels, self.in_memory = data, labels, data.in_memory
        self._label_id, self.targets, self._supplied = label_columns(columns, expected, outputs, labels.names)
        self._id = require_column(columns.id or "", data.names, "the id")
        shared = [name for name in self._supplied if name not in self.targets.values()]
        self.names = [*(name for name in data.names if not find_column(name, list(self._supplied))), *self._supplied]
        used = [*self._supplied.values(), *data.names, self._label_id]
        self.unjoined = [name for name in labels.names if column_key(name) not in map(column_key, used)]
        self._held: dict[tuple[str, Usage], pa.Array] = {}
        label_ids, self._places = _ids(labels, self._label_id, "labels")
        self._order = self._matched(_ids(data, self._id, "data")[0], label_ids, bool(columns.repeat))
        self.rows = len(self._order)
        for name in shared:
            if twin := find_column(name, data.names):
                self._require_equal(twin, name)

    def batches(self, wanted: Mapping[str, Usage], size: int, features: Features = ()) -> Iterator[Batch]:
        if inputs := [name for name in features if name in self._supplied and not find_column(name, self._data.names)]:
            raise DataError(f"The model's inputs must be in the data, but only the labels have {listing(inputs)}.")
        own = {name: usage for name, usage in wanted.items() if name not in self._supplied}
        for batch in self._data.batches(own or {self._id: "key"}, size, features):
            rows = self._order[batch.start : batch.start + len(batch)]
            if len(rows) < len(batch):
                raise DataError("The data grew after it was matched to the labels.")
            added = {name: self._column(name, usage).take(rows) for name, usage in wanted.items() if name not in own}
            places = dict.fromkeys(added, partial(self._place, rows))
            yield replace(batch, columns={**batch.columns, **added}, places=places)

    def outline(self) -> Outline:
        data, labels = self._data.outline(), self._labels.outline()
        supplied = {name: labels.types[theirs] for name, theirs in self._supplied.items()}
        return Outline(data.types | supplied, digest_of([data.digest, labels.digest]))

    def _column(self, name: str, usage: Usage) -> pa.Array:
        if (name, usage) not in self._held:
            self._held[name, usage] = _whole(self._labels, self._supplied[name], usage)
        return self._held[name, usage]

    def _place(self, rows: Array, index: int) -> str:
        start, place = next(one for one in reversed(self._places) if one[0] <= rows[index])
        return f"{place(int(rows[index]) - start)} (the labels)"

    def _matched(self, ours: pa.Array, theirs: pa.Array, repeated: bool) -> Array:
        """For each row of the data, its row among the labels. A `repeated` cross-validation has each id often."""
        order = pc.index_in(ours, theirs)
        in_data = partial(_examples, self._data, self._id)
        in_labels = partial(_examples, self._labels, self._label_id)
        problems = {
            "repeated in the data": (0, []) if repeated else in_data(_repeats(ours)),
            "repeated in the labels": in_labels(_repeats(theirs)),
            "in the data only": in_data(pc.indices_nonzero(order.is_null()).to_numpy()),
            "in the labels only": in_labels(pc.indices_nonzero(pc.invert(pc.is_in(theirs, ours))).to_numpy()),
        }
        if error := mismatch(problems, self._id):
            raise error
        return np.asarray(order)

    def _require_equal(self, ours: str, theirs: str) -> None:
        for batch in self._data.batches({ours: "key", self._id: "key"}, _ROWS):
            cells = BatchCells(batch).cells
            labels = self._column(theirs, "key").take(self._order[batch.start : batch.start + len(batch)])
            if (row := first_disagreement(cells[ours], replace(cells[ours], array=labels))) is not None:
                raise disagreement(ours, cells[self._id].texts(str)[row].as_py())


def _whole(source: Source, name: str, usage: Usage) -> pa.Array:
    pieces = [BatchCells(batch).cells[name].plain() for batch in source.batches({name: usage}, _ROWS)]
    try:
        return concat_columns(name, pieces)
    except DataError as error:
        raise DataError(f"In the labels: {error}") from error


def _ids(source: Source, name: str, table: str) -> tuple[pa.Array, list[tuple[int, Callable[[int], str]]]]:
    """Hashed by value, so that a CSV file's ids meet a Parquet file's; and each batch's start and places."""
    seeds, places = [np.zeros(0, np.uint64)], []
    for batch in source.batches({name: "key"}, _ROWS):
        cells = BatchCells(batch).cells[name]
        if (missing := cells.missing()) is not None:
            raise DataError(f"Column {name!r} of the {table} has no id in {cells.place(int(missing.argmax()))}.")
        seeds.append(cells.seeds())
        places.append((batch.start, batch.place))
    return pa.array(np.concatenate(seeds)), places


def _repeats(ids: pa.Array) -> Array:
    """The first row of each id that occurs again."""
    ordered = np.sort(ids.to_numpy())
    return np.sort(pc.index_in(np.unique(ordered[1:][ordered[1:] == ordered[:-1]]), ids).to_numpy())


def _examples(source: Source, name: str, rows: Array) -> tuple[int, list[object]]:
    shown = _whole(source, name, "key").take(rows[:EXAMPLE_IDS]).to_pylist() if len(rows) else []
    return len(rows), [text_of(value) for value in shown]
