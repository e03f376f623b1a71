"""Joins a table of predictions or features (the data) to a second table that holds its targets (the labels).

Rows are matched by id, and both tables must hold the same ids. The labels supply the targets, and any other column
that the spec reads and they have, such as a weight or a slice column. If the data has such another column too, the two
must agree. A model's outputs never come from the labels.

Under `missing: drop`, the data may also have *unlabelled* rows, whose labels have not arrived yet. They stay in the
joined table with a missing target, so that the engine leaves them out and counts them like any such row.
In monitoring, the labels may also have ids that the data lacks, such as those of weeks that are no longer passed.

`JoinedSource` joins on this machine. `spark_join.py` applies the same rules on Spark, with the functions below.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import DataError, quote_value, quote_values
from ..core.labels import normalize_spelling, to_label_key
from ..core.rows import Array
from .batch import Batch, ColumnUsage, FeatureColumns, Locator, Source, TableOutline, concat_columns
from .cells import BatchCells, Cells, cell_to_text
from .columns import Columns, find_column, normalize_column_name, require_column
from .outline import digest_parts

MAX_EXAMPLE_IDS = 3
REPEATED_IN_DATA = "repeated in the data"
UNLABELLED = "in the data only"
"""The description of the ids that have no label, in the message about mismatched ids."""
UNUSED = "in the labels only"
_BATCH_ROWS = 1_000_000


class LabelColumns(NamedTuple):
    """The columns that a join takes from the labels."""

    id: str
    """The name of the id column in the labels."""
    target_names: dict[str, str]
    """From each target's name in the spec to its name in the joined table."""
    supplied: dict[str, str]
    """From the name in the joined table to the name in the labels, for the targets and every other column taken."""

    def list_shared_columns(self, data_names: Sequence[str]) -> list[tuple[str, str]]:
        """Return each supplied column that the data has too, other than a target, by its name there and here."""
        names = [name for name in self.supplied if name not in self.target_names.values()]
        matches = [(find_column(name, data_names), name) for name in names]
        return [(name_in_data, name) for name_in_data, name in matches if name_in_data]

    def for_unlabelled_rows(self, data_names: Sequence[str]) -> "LabelColumns":
        """Return the columns to take if some rows of the data have no label.

        A column that both tables have is then left to the data, which has it in every row. In a task without a target,
        whose spec calls it "", the labels' id takes the target's place. So unlabelled rows lack a value there too.
        """
        shared_names = [name for _, name in self.list_shared_columns(data_names)]
        supplied = {name: source for name, source in self.supplied.items() if name not in shared_names}
        if self.target_names:
            return LabelColumns(self.id, self.target_names, supplied)
        marker = f"{self.id} in the labels"
        return LabelColumns(self.id, {"": marker}, {**supplied, marker: self.id})


class IdProblem(NamedTuple):
    """The ids that break one rule of the join, for example by being repeated."""

    id_count: int
    examples: Sequence[object]


class JoinedSource:
    """A `Source` with the rows of the data, in their order, and with the columns of the labels added.

    The data still streams. Only the labels' columns, and the matching row of the labels for each row of the data, are
    held in memory.

    Attributes:
        target_names: From each target's name in the spec to its name in this table.
        unused_label_columns: The columns that only the labels have, and that the join does not take.
    """

    def __init__(
        self,
        data: Source,
        labels: Source,
        columns: Columns,
        expected: Sequence[str],
        outputs: Sequence[str],
        allows_unlabelled: bool = False,
        allows_repeats: bool = False,
        report_unused: Callable[[int], None] | None = None,
    ) -> None:
        """Match the rows of the two tables. `choose_label_columns` describes `columns`, `expected` and `outputs`.

        Raises a DataError if the tables differ in their ids, or in a column other than a target that both have. With
        `allows_unlabelled`, the data may have ids that the labels lack. With `allows_repeats`, it may have an id in
        several rows, which all get that id's label. With `report_unused`, the labels may have ids that the data
        lacks, and it is called with their number.
        """
        self._data = data
        self._labels = labels
        self.in_memory = data.in_memory
        label_columns = choose_label_columns(columns, expected, outputs, labels.names)
        self._label_id = label_columns.id
        self._data_id = require_column(columns.id or "", data.names, "the id")

        self._cached_columns: dict[tuple[str, ColumnUsage], pa.Array] = {}
        label_ids, self._label_batches = _read_ids(labels, self._label_id, "labels")
        self._label_rows = self._match_rows(label_ids, allows_repeats, allows_unlabelled, report_unused)
        self.rows = len(self._label_rows)
        for name_in_data, name_in_labels in label_columns.list_shared_columns(data.names):
            self._require_agreement(name_in_data, name_in_labels)

        if self._label_rows.null_count:
            label_columns = label_columns.for_unlabelled_rows(data.names)
        self._supplied = label_columns.supplied
        self.target_names = label_columns.target_names
        supplied_names = list(self._supplied)
        self.names = [name for name in data.names if not find_column(name, supplied_names)] + supplied_names
        used_names = {normalize_column_name(name) for name in (*self._supplied.values(), *data.names, self._label_id)}
        self.unused_label_columns = [name for name in labels.names if normalize_column_name(name) not in used_names]

    def batches(self, wanted: Mapping[str, ColumnUsage], size: int, features: FeatureColumns = ()) -> Iterator[Batch]:
        """Yield the data's batches, with the wanted columns of the labels added."""
        only_in_labels = [
            name for name in features if name in self._supplied and not find_column(name, self._data.names)
        ]
        if only_in_labels:
            raise DataError(
                f"The model's inputs must be in the data, but only the labels have {quote_values(only_in_labels)}."
            )
        from_labels = {name: usage for name, usage in wanted.items() if name in self._supplied}
        from_data = {name: usage for name, usage in wanted.items() if name not in self._supplied}
        # A batch needs at least one column to have a length.
        for batch in self._data.batches(from_data or {self._data_id: "key"}, size, features):
            label_rows = self._label_rows[batch.start : batch.start + len(batch)]
            if len(label_rows) < len(batch):
                raise DataError("The data grew after it was matched to the labels.")
            added = {
                name: self._load_label_column(self._supplied[name], usage).take(label_rows)
                for name, usage in from_labels.items()
            }
            locators = dict.fromkeys(added, partial(self._locate_in_labels, label_rows, batch.locate))
            yield replace(batch, columns={**batch.columns, **added}, column_locators=locators)

    def outline(self) -> TableOutline:
        """Return the column types of the joined table, and a digest of both tables."""
        data_outline = self._data.outline()
        label_outline = self._labels.outline()
        added_types = {name: label_outline.types[name_in_labels] for name, name_in_labels in self._supplied.items()}
        digest = digest_parts([data_outline.digest, label_outline.digest])
        column_digests = None
        if data_outline.column_digests is not None:
            column_digests = {**data_outline.column_digests, **dict.fromkeys(added_types, label_outline.digest)}
        return TableOutline(data_outline.types | added_types, digest, column_digests)

    def _match_rows(
        self,
        label_ids: pa.Array,
        allows_repeats: bool,
        allows_unlabelled: bool,
        report_unused: Callable[[int], None] | None,
    ) -> pa.Array:
        """Return the labels' row for each row of the data, or null for an unlabelled row."""
        data_ids, _ = _read_ids(self._data, self._data_id, "data")
        label_rows = pc.index_in(data_ids, label_ids)
        unlabelled_rows = pc.indices_nonzero(label_rows.is_null()).to_numpy()
        is_in_data = pc.is_in(label_ids, data_ids)
        describe_in_data = partial(_describe_ids, self._data, self._data_id)
        describe_in_labels = partial(_describe_ids, self._labels, self._label_id)
        problems = {
            REPEATED_IN_DATA: IdProblem(0, []) if allows_repeats else describe_in_data(_find_repeats(data_ids)),
            "repeated in the labels": describe_in_labels(_find_repeats(label_ids)),
            UNLABELLED: IdProblem(0, []) if allows_unlabelled else describe_in_data(unlabelled_rows),
            UNUSED: describe_in_labels(pc.indices_nonzero(pc.invert(is_in_data)).to_numpy()),
        }
        if report_unused and problems[UNUSED].id_count:
            report_unused(problems.pop(UNUSED).id_count)
        refuse_mismatched_ids(problems, self._data_id)
        return label_rows

    def _require_agreement(self, name_in_data: str, name_in_labels: str) -> None:
        for batch in self._data.batches({name_in_data: "key", self._data_id: "key"}, _BATCH_ROWS):
            label_rows = self._label_rows[batch.start : batch.start + len(batch)]
            cells = BatchCells(batch).filter(label_rows.is_valid().to_numpy(zero_copy_only=False)).cells
            in_data = cells[name_in_data]
            label_values = self._load_label_column(name_in_labels, "key")
            in_labels = replace(in_data, array=label_values.take(label_rows.drop_null()))
            row = find_first_disagreement(in_data, in_labels)
            if row is not None:
                raise make_disagreement_error(name_in_data, cells[self._data_id].to_texts(str)[row].as_py())

    def _load_label_column(self, name: str, usage: ColumnUsage) -> pa.Array:
        """Return a whole column of the labels, by its name there. It is read only once."""
        if (name, usage) not in self._cached_columns:
            try:
                self._cached_columns[name, usage] = _read_column(self._labels, name, usage)
            except DataError as error:
                raise DataError(f"In the labels: {error}") from error
        return self._cached_columns[name, usage]

    def _locate_in_labels(self, label_rows: pa.Array, locate_in_data: Locator, index: int) -> str:
        row = label_rows[int(index)].as_py()
        if row is None:
            return locate_in_data(index)
        start, locate = next((start, locate) for start, locate in reversed(self._label_batches) if start <= row)
        return f"{locate(row - start)} (the labels)"


def choose_label_columns(
    columns: Columns, expected: Sequence[str], outputs: Sequence[str], label_names: Sequence[str]
) -> LabelColumns:
    """Return the columns to take from the labels. Raises a DataError if the labels lack the id or a target.

    A target that has the name of a model's output, as in a competition's solution and submission files, is renamed to
    "NAME in the labels".

    Args:
        columns: The spec's column roles.
        expected: The names of all columns that the evaluation will look for.
        outputs: The names of the data's columns that hold a model's outputs.
        label_names: The names of the labels' columns.
    """
    if columns.id is None:
        raise DataError("Labels in another table are matched to the rows by id. Name that column as `columns.id`.")
    try:
        id_column = require_column(columns.id, label_names, "the id")
        targets_in_labels = {
            name: require_column(name, label_names, "the target (`columns.target`)") for name in columns.list_targets()
        }
    except DataError as error:
        raise DataError(f"In the labels: {error}") from None

    output_names = {normalize_column_name(name) for name in outputs}
    target_names = {}
    supplied = {}
    for name_in_spec, name_in_labels in targets_in_labels.items():
        clashes_with_output = normalize_column_name(name_in_labels) in output_names
        joined_name = f"{name_in_labels} in the labels" if clashes_with_output else name_in_labels
        target_names[name_in_spec] = joined_name
        supplied[joined_name] = name_in_labels
    for name in expected:
        if normalize_column_name(name) in output_names:
            continue
        column = find_column(name, label_names)
        if column and column != id_column and column not in targets_in_labels.values():
            supplied[column] = column
    return LabelColumns(id_column, target_names, supplied)


def refuse_mismatched_ids(problems: Mapping[str, IdProblem], id_column: str) -> None:
    """Raise a DataError that lists each of the problems that any id has. Their keys describe them in the message."""
    lines = [
        f"\n- {problem.id_count:,} {description}, such as {quote_values(problem.examples)}"
        for description, problem in problems.items()
        if problem.id_count
    ]
    if not lines:
        return
    if UNLABELLED in problems and problems[UNLABELLED].id_count:
        lines.append(
            "\nIf their labels have not arrived yet, `missing: drop` leaves out the rows that only the data has."
        )
    error = DataError(
        f"The data and the labels must hold the same ids in column {id_column!r}, each once:{''.join(lines)}"
    )
    has_repeats = REPEATED_IN_DATA in problems and problems[REPEATED_IN_DATA].id_count > 0
    raise error.with_repeated_key(id_column) if has_repeats else error


def find_first_disagreement(in_data: Cells, in_labels: Cells) -> int | None:
    """Return the first row in which two columns differ, or None. A missing value equals only another missing value.

    Values compare as class labels do, so `7`, `7.0` and `"7"` agree.
    """
    if not len(in_data.array):
        return None
    is_equal = pc.equal(_to_comparable_texts(in_data), _to_comparable_texts(in_labels))
    row: int = pc.index(is_equal, False).as_py()
    return row if row >= 0 else None


def make_disagreement_error(name: str, key: object, noun: str = "id") -> DataError:
    """Return the error for a column `name` in which the data and the labels differ for this `key`.

    `noun` is what the message calls the key, such as "id" or "query".
    """
    return DataError(
        f"Both the data and the labels have a column {name!r}, and they differ for the {noun} {quote_value(key)}. "
        "Remove the one that is not meant."
    )


def _to_comparable_texts(cells: Cells) -> pa.Array:
    return cells.to_texts(lambda text: to_label_key(normalize_spelling(text))).fill_null("")


def _read_column(source: Source, name: str, usage: ColumnUsage) -> pa.Array:
    pieces = [BatchCells(batch).cells[name].to_plain_array() for batch in source.batches({name: usage}, _BATCH_ROWS)]
    return concat_columns(name, pieces) if pieces else pa.nulls(0)


def _read_ids(source: Source, name: str, table_name: str) -> tuple[pa.Array, list[tuple[int, Locator]]]:
    """Return a hash of each id, and the first row and the locator of each batch, with which to locate a row later.

    Ids are hashed by value and not by type, so that those of a CSV file match those of a Parquet file.
    """
    hashes = [np.zeros(0, np.uint64)]
    batch_locators = []
    for batch in source.batches({name: "key"}, _BATCH_ROWS):
        ids = BatchCells(batch).cells[name]
        is_missing = ids.find_missing()
        if is_missing is not None:
            raise DataError(f"Column {name!r} of the {table_name} has no id in {ids.locate(int(is_missing.argmax()))}.")
        hashes.append(ids.hash_ids())
        batch_locators.append((batch.start, batch.locate))
    return pa.array(np.concatenate(hashes)), batch_locators


def _find_repeats(ids: pa.Array) -> Array:
    """Return the first row of each id that occurs more than once, in ascending order."""
    sorted_ids = np.sort(ids.to_numpy())
    is_repeat = sorted_ids[1:] == sorted_ids[:-1]
    repeated_ids = np.unique(sorted_ids[1:][is_repeat])
    return np.sort(pc.index_in(repeated_ids, ids).to_numpy())


def _describe_ids(source: Source, id_column: str, rows: Array) -> IdProblem:
    """Return the number of these rows, and the ids of the first few. Only hashes were kept, so they are read again."""
    if not len(rows):
        return IdProblem(0, [])
    examples = _read_column(source, id_column, "key").take(rows[:MAX_EXAMPLE_IDS])
    return IdProblem(len(rows), [cell_to_text(value) for value in examples.to_pylist()])
