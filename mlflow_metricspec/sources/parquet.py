"""Reads a Parquet file, or a folder of them, one batch at a time.

Besides the columns that its files store, a table may have two kinds of implied column:

- A partition: the folder `region=west` gives the value `west` in the column `region` to every row below it.
- A named pandas `RangeIndex`, of which pandas saves only the start, stop and step, in the file's metadata.

"Row group" has Parquet's own meaning here: a run of rows that a file stores together.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import DataError
from ..table.arrow import is_text_type, simplify_layout
from ..table.batch import Batch, ColumnUsage, FeatureColumns, TableOutline, rebatch, select_text_features
from ..table.columns import normalize_column_name
from ..table.outline import digest_files, to_mlflow_type
from .memory import find_unique_column

if TYPE_CHECKING:
    import pandas as pd

_MAX_ROWS_ON_ONE_THREAD = 50_000  # Threads are not worth their cost for a smaller file.
_READ_BUFFER_BYTES = 2**18
_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")  # `2024` or `-3`, but not `01`. An int64 holds any 18 digits.
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # as in the folder name `region=__HIVE_DEFAULT_PARTITION__`
_IGNORED_PREFIXES = (".", "_")  # of markers such as `_SUCCESS` and `.part-0.crc`
# Table formats that are built on Parquet files, by a glob pattern that matches something in such a table's folder.
_TABLE_FORMATS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json*": "an Iceberg"}


class _Part(NamedTuple):
    """One of the table's files."""

    path: Path
    display_name: str
    """What messages call the file, such as `sales/region=west/part-0.parquet`."""
    partition: dict[str, str | None]
    """The values that the folder names give to every row of the file, such as `{"region": "west"}`."""


class _Layout(NamedTuple):
    """The column types that a run of neighbouring files shares. Only rows of one layout are joined into a batch."""

    first_part_index: int
    schema: pa.Schema
    pandas_columns: list[dict[str, Any]] | None
    """The columns' pandas types, if pandas wrote the files. They tell `Int64` from `int64`, which Arrow does not."""


class _Piece(NamedTuple):
    """Some rows of one file, before they are cut or joined into batches of the requested size."""

    batch: Batch
    layout: _Layout


class ParquetSource:
    """A Parquet file or folder, read in batches of Arrow columns. Opening it reads only the files' metadata.

    Args:
        path: The file or folder.
        display_name: What messages call it.
        expected_columns: The names that the caller will look for. A pandas index is a column only if it is among them.
    """

    in_memory = False

    def __init__(self, path: Path, display_name: str, expected_columns: Sequence[str]) -> None:
        self.rows = 0
        self.names: list[str] = []
        is_folder = path.is_dir()
        self._parts = _list_parts(path, display_name) if is_folder else [_Part(path, display_name, {})]
        self._layouts: list[_Layout] = []  # one for each part
        self._range_indexes: dict[str, range] = {}

        expected_keys = {normalize_column_name(name) for name in expected_columns}
        for part in self._parts:
            with _open_part(part) as file:
                self.rows += file.metadata.num_rows
                schema = file.schema_arrow
                _register_pandas_types(schema)
                pandas_metadata = schema.pandas_metadata or {}
            self._add_layout(schema, pandas_metadata.get("columns"))
            # Each entry is the name of a stored column, or a dict that describes a RangeIndex.
            index_entries = pandas_metadata.get("index_columns", [])
            if not is_folder:
                self._range_indexes = _find_range_indexes(index_entries, schema, self.rows)
            self._add_names(part, schema, index_entries, expected_keys)

    def _add_layout(self, schema: pa.Schema, pandas_columns: list[dict[str, Any]] | None) -> None:
        """Record the next file's layout, which is the previous file's if their types are equal."""
        previous = self._layouts[-1] if self._layouts else None
        if previous and schema.equals(previous.schema) and pandas_columns == previous.pandas_columns:
            self._layouts.append(previous)
        else:
            self._layouts.append(_Layout(len(self._layouts), schema, pandas_columns))

    def _add_names(self, part: _Part, schema: pa.Schema, index_entries: list[Any], expected_keys: set[str]) -> None:
        """Add to `names` the file's stored and implied columns that no earlier file has."""
        partition_names = [name for name in part.partition if name not in schema.names]
        known_names = set(self.names)
        for name in [*schema.names, *self._range_indexes, *partition_names]:
            is_index = name in index_entries or name in self._range_indexes
            if name not in known_names and (not is_index or normalize_column_name(name) in expected_keys):
                self.names.append(name)

    def batches(self, wanted: Mapping[str, ColumnUsage], size: int, features: FeatureColumns = ()) -> Iterator[Batch]:
        """Yield the `wanted` columns in batches of at most `size` rows, which may span several small files.

        If `features` names a model's input columns, each batch also has a pandas DataFrame of those.
        """
        dtypes = self._infer_feature_dtypes(tuple(features), select_text_features(features), size) if features else {}
        # Labels have few distinct values, so reading them as a dictionary spares decoding each row's text.
        label_names = [name for name, usage in wanted.items() if usage == "label" and name not in features]
        all_pieces = self._read_pieces([*wanted, *features], size, label_names)
        start = 0
        for layout, pieces in groupby(all_pieces, key=lambda piece: piece.layout):
            for batch in rebatch((piece.batch for piece in pieces), size):
                columns = {name: simplify_layout(batch.columns[name]) for name in wanted}
                feature_frame = _to_pandas(batch, layout.schema, list(features), dtypes) if features else None
                yield Batch(columns, start, batch.locate, feature_frame)
                start += len(batch)

    def outline(self) -> TableOutline:
        """Return the first file's column types and a digest of all the files, for MLflow's list of datasets."""
        with _open_part(self._parts[0]) as file:
            stored_types = {field.name: to_mlflow_type(field.type) for field in file.schema_arrow}
        types = {}
        for name in self.names:
            implied_type = "long" if name in self._range_indexes else "string"
            types[name] = stored_types.get(name, implied_type)
        paths = [part.path for part in self._parts]
        partitions = tuple(part.partition for part in self._parts)
        return TableOutline(types, digest_files(paths, partitions))

    def _read_pieces(self, names: Sequence[str], size: int, dictionary_names: Sequence[str] = ()) -> Iterator[_Piece]:
        """Yield these columns of every file in turn. Text columns in `dictionary_names` come dictionary-encoded."""
        names = list(dict.fromkeys(names))
        for name in names:
            find_unique_column(name, self.names)  # raises if two columns have the name
        for part, layout in zip(self._parts, self._layouts, strict=True):
            for batch in self._read_part(part, layout.schema, names, size, dictionary_names):
                yield _Piece(batch, layout)

    def _read_part(
        self, part: _Part, schema: pa.Schema, names: Sequence[str], size: int, dictionary_names: Sequence[str]
    ) -> Iterator[Batch]:
        """Yield one file's rows in batches that are not empty, and whose `start` counts from the top of the file."""
        names_in_file = set(schema.names)
        stored_names = [name for name in names if name in names_in_file]
        implied_names = [name for name in names if name not in names_in_file]
        encoded_names = [
            name for name in dictionary_names if name in names_in_file and is_text_type(schema.field(name).type)
        ]
        with _open_part(part, encoded_names) as file:
            row_count = file.metadata.num_rows
            if row_count:
                self._require_implied_columns(part, implied_names)
            use_threads = row_count > _MAX_ROWS_ON_ONE_THREAD
            start = 0
            # Ask for a few row groups at a time, or else Arrow keeps what it has read of the earlier ones.
            for row_groups in _split_row_groups(file.metadata, size):
                for stored in file.iter_batches(size, row_groups, stored_names, use_threads=use_threads):
                    columns = {name: stored[name] for name in stored_names}
                    for name in implied_names:
                        columns[name] = self._make_implied_column(name, part, start, len(stored))
                    if len(stored):
                        yield Batch(columns, start, partial(_locate_row, part.display_name, start))
                    start += len(stored)

    def _require_implied_columns(self, part: _Part, names: Sequence[str]) -> None:
        for name in names:
            if name not in part.partition and name not in self._range_indexes:
                raise DataError(f"{part.display_name} has no column {name!r}, which other files in its folder have.")

    def _make_implied_column(self, name: str, part: _Part, start: int, row_count: int) -> pa.Array:
        if name in self._range_indexes:
            return pa.array(self._range_indexes[name][start : start + row_count], pa.int64())
        return pa.repeat(pa.scalar(part.partition[name], pa.string()), row_count)

    def _infer_feature_dtypes(
        self, feature_names: tuple[str, ...], text_names: Collection[str], size: int
    ) -> dict[str, Any]:
        """Return the pandas dtypes that depend on the whole table, so that a model gets the same ones in every batch.

        A categorical column gets the categories of all files. An integer column with a null anywhere becomes float64,
        unless it was saved with a nullable dtype. A partition becomes a categorical, of integers if all its values
        are integers and it is not among `text_names`, the features that must stay text.
        """
        import pandas as pd

        with _open_part(self._parts[0]) as file:
            stored_types = {field.name: field.type for field in file.schema_arrow if field.name in feature_names}
        names_to_read = [
            name
            for name, arrow_type in stored_types.items()
            if pa.types.is_integer(arrow_type) or pa.types.is_dictionary(arrow_type)
        ]
        pieces = self._read_pieces(names_to_read, size) if names_to_read else ()

        dtypes: dict[str, Any] = {}
        categories: dict[str, dict[Any, None]] = {}  # The inner dicts serve as ordered sets.
        for batch, layout in pieces:
            for name, column in batch.columns.items():
                if pa.types.is_dictionary(column.type):
                    categories.setdefault(name, {}).update(dict.fromkeys(column.dictionary.to_pylist()))
                elif column.null_count and not _has_nullable_dtype(batch, layout.schema, name):
                    dtypes[name] = "float64"
        for name, values in categories.items():
            dtypes[name] = pd.CategoricalDtype(list(values), ordered=getattr(stored_types[name], "ordered", False))
        for name in feature_names:
            if name not in stored_types and name in self._parts[0].partition:
                dtypes[name] = pd.CategoricalDtype(self._list_partition_values(name, as_text=name in text_names))
        return dtypes

    def _list_partition_values(self, name: str, as_text: bool) -> list[str] | list[int]:
        """Return a partition's distinct values. Unless `as_text` is set, they are integers if all can be."""
        distinct_values = dict.fromkeys(part.partition.get(name) for part in self._parts)
        values = [value for value in distinct_values if value is not None]
        if not as_text and all(_INTEGER.fullmatch(value) for value in values):
            return [int(value) for value in values]
        return values


# Reading one file


@contextmanager
def _open_part(part: _Part, dictionary_names: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
    """Open a file, and turn any failure to read it into a DataError that names it."""
    try:
        # With a buffer, Arrow reads a column page by page. By default it reads a whole row group's worth at once.
        with pq.ParquetFile(
            part.path, pre_buffer=False, buffer_size=_READ_BUFFER_BYTES, read_dictionary=list(dictionary_names)
        ) as file:
            yield file
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DataError(f"Cannot read {part.display_name} as Parquet: {error}") from error


def _split_row_groups(metadata: pq.FileMetaData, min_rows: int) -> Iterator[list[int]]:
    """Yield the row groups' indexes in runs that hold at least `min_rows` rows each, apart from the last run."""
    run: list[int] = []
    rows_in_run = 0
    for row_group in range(metadata.num_row_groups):
        run.append(row_group)
        rows_in_run += metadata.row_group(row_group).num_rows
        if rows_in_run >= min_rows or row_group == metadata.num_row_groups - 1:
            yield run
            run = []
            rows_in_run = 0


def _locate_row(display_name: str, batch_start: int, row_in_batch: int) -> str:
    return f"row {batch_start + row_in_batch + 1} of {display_name}"


# What pandas saves in a file


def _register_pandas_types(schema: pa.Schema) -> None:
    """Make sure that Arrow knows pandas' periods and intervals, if the schema has any.

    pandas registers these types with Arrow only when it first converts one. Until then they are read as integers.
    """
    extension_names = ((field.metadata or {}).get(b"ARROW:extension:name", b"") for field in schema)
    if any(name.startswith(b"pandas.") for name in extension_names):
        import pandas as pd

        pa.array(pd.period_range("2000", periods=1, freq="D").array)


def _find_range_indexes(index_entries: list[Any], schema: pa.Schema, row_count: int) -> dict[str, range]:
    """Return the values of each named RangeIndex that fits the file's rows and whose name no stored column has."""
    range_indexes = {}
    for entry in index_entries:
        if isinstance(entry, dict) and isinstance(entry["name"], str) and entry["name"] not in schema.names:
            values = range(entry["start"], entry["stop"], entry["step"])
            if len(values) == row_count:
                range_indexes[entry["name"]] = values
    return range_indexes


def _to_pandas(batch: Batch, schema: pa.Schema, names: Sequence[str], dtypes: Mapping[str, Any]) -> pd.DataFrame:
    """Return these columns as a DataFrame, with the dtypes that they were saved with, unless `dtypes` gives others."""
    import pandas as pd

    # The saved pandas metadata restores nullable dtypes, but must not turn columns into an index.
    saved_metadata = schema.pandas_metadata
    metadata = {"pandas": json.dumps(saved_metadata | {"index_columns": []})} if saved_metadata else None
    frame: pd.DataFrame = pa.table([batch.columns[name] for name in names], names, metadata=metadata).to_pandas()
    for position, name in enumerate(names):  # by position, since the metadata may turn the name "0" back into 0
        dtype = dtypes.get(name)
        if dtype is None:
            continue
        column = frame.iloc[:, position]
        if isinstance(dtype, pd.CategoricalDtype):
            # Give the values their categories' type first, so that a partition's "2024" finds the category 2024.
            column = column.astype("Int64" if dtype.categories.dtype.kind == "i" else object)
        frame[frame.columns[position]] = column.astype(dtype)
    return frame


def _has_nullable_dtype(batch: Batch, schema: pa.Schema, name: str) -> bool:
    """Return whether pandas gives the column a dtype that holds missing integers, such as `Int64`."""
    first_row = _to_pandas(batch.slice(0, 1), schema, [name], dtypes={})
    return not isinstance(first_row[name].dtype, np.dtype)


# Listing a folder


def _list_parts(folder: Path, display_name: str) -> list[_Part]:
    """Return all the files below a folder, except markers such as `_SUCCESS`, with `part-2` before `part-10`.

    Raises a DataError if there is none, or if the folder is, contains or lies inside a Delta, Hudi or Iceberg table.
    """
    for parent in {*folder.parents, *folder.resolve().parents}:
        _refuse_table_format(parent, subject=f"{display_name} is inside {parent}, which")
    parts = []
    for root, subfolder_names, file_names in os.walk(folder, onerror=_raise_error, followlinks=True):
        # Changing the list in place keeps `os.walk` out of `_temporary`. A partition such as `_id=7` is still entered.
        subfolder_names[:] = [name for name in subfolder_names if "=" in name or not name.startswith(_IGNORED_PREFIXES)]
        relative_folder = Path(root).relative_to(folder)
        _refuse_table_format(Path(root), subject=Path(display_name, relative_folder).as_posix())
        partition = _parse_partition(relative_folder)
        for name in file_names:
            if not name.startswith(_IGNORED_PREFIXES):
                relative_path = (relative_folder / name).as_posix()
                parts.append(_Part(Path(root, name), f"{display_name}/{relative_path}", partition))
    if not parts:
        raise DataError(f"The folder {display_name} holds no Parquet file.")
    return sorted(parts, key=lambda part: (_pad_numbers(part.display_name), part.display_name))


def _parse_partition(relative_folder: Path) -> dict[str, str | None]:
    """Turn a path such as `year=2024/city=New%20York` into `{"year": "2024", "city": "New York"}`."""
    pairs = [name.split("=", 1) for name in relative_folder.parts if "=" in name]
    return {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in pairs}


def _pad_numbers(name: str) -> str:
    """Pad each run of digits with zeros to a common width, so that `part-2` sorts before `part-10`."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name)


def _refuse_table_format(folder: Path, subject: str) -> None:
    """Raise a DataError, whose message starts with `subject`, if this is a Delta, Hudi or Iceberg table's folder."""
    for marker, format_name in _TABLE_FORMATS.items():
        if any(folder.glob(marker)):
            raise DataError(
                f"{subject} is {format_name} table, whose folder also holds rows that were deleted or replaced. "
                "Load it with its own library or with Spark, and pass the table."
            )


def _raise_error(error: OSError) -> None:
    """Keep `os.walk` from silently skipping a folder that it cannot list."""
    raise error
