"""Reads a table from files that store the types of their columns. `parquet.py` and `ipc.py` supply the two formats.

Besides the columns that its files store, a table may have two kinds of implied column:

- A partition: the folder `region=west` gives the value `west` in the column `region` to every row below it.
- A named pandas `RangeIndex`, of which pandas saves only the start, stop and step, in the file's metadata.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..core.errors import DataError
from ..table.arrow import is_text_type, simplify_layout
from ..table.batch import Batch, ColumnUsage, FeatureColumns, TableOutline, rebatch, select_text_features
from ..table.columns import normalize_column_name
from ..table.outline import digest_files, digest_parts, to_mlflow_type
from .features import arrow_to_pandas, explain_conversion_errors
from .listing import Part, list_partition_values, make_partition_column
from .memory import find_unique_column

if TYPE_CHECKING:
    import pandas as pd

_REMOTE_SAMPLE_BYTES = 2**16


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


class TypedSource(ABC):
    """Files of one format that stores types, read in batches of Arrow columns. Opening reads only their metadata.

    Args:
        parts: The files, in the order of their rows.
        expected_columns: The names that the caller will look for. A pandas index is a column only if it is among them.
    """

    in_memory = False

    def __init__(self, parts: Sequence[Part], expected_columns: Sequence[str]) -> None:
        self.names: list[str] = []
        self._parts = parts
        self._layouts: list[_Layout] = []  # one for each part
        self._range_indexes: dict[str, range] = {}

        expected_keys = {normalize_column_name(name) for name in expected_columns}
        row_counts = []
        for part in parts:
            schema, row_count = self._read_metadata(part)
            row_counts.append(row_count)
            with refuse_damaged_file(part, "a table"):  # Arrow decodes names and metadata only when they are used.
                _register_pandas_types(schema)
                pandas_metadata = schema.pandas_metadata or {}
                self._add_layout(schema, pandas_metadata.get("columns"))
                # Each entry is the name of a stored column, or a dict that describes a RangeIndex.
                index_entries = pandas_metadata.get("index_columns", [])
                if len(parts) == 1:
                    self._range_indexes = _find_range_indexes(index_entries, schema, row_count)
                self._add_names(part, schema, index_entries, expected_keys)
        self.rows = sum(row_counts)

    @abstractmethod
    def _read_metadata(self, part: Part) -> tuple[pa.Schema, int]:
        """Return a file's schema and its number of rows."""

    @abstractmethod
    def _read_stored(
        self, part: Part, names: Sequence[str], size: int, dictionary_names: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        """Yield every row of a file, with at least these of its columns, in batches of about `size` rows.

        The text columns in `dictionary_names` may come dictionary-encoded, if that is faster.
        """

    def _add_layout(self, schema: pa.Schema, pandas_columns: list[dict[str, Any]] | None) -> None:
        """Record the next file's layout, which is the previous file's if their types are equal."""
        previous = self._layouts[-1] if self._layouts else None
        if previous and schema.equals(previous.schema) and pandas_columns == previous.pandas_columns:
            self._layouts.append(previous)
        else:
            self._layouts.append(_Layout(len(self._layouts), schema, pandas_columns))

    def _add_names(self, part: Part, schema: pa.Schema, index_entries: list[Any], expected_keys: set[str]) -> None:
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
        # These have few distinct values, so reading them as a dictionary spares decoding each row's text.
        categories = [name for name, usage in wanted.items() if usage in ("label", "category") and name not in features]
        all_pieces = self._read_pieces([*wanted, *features], size, categories)
        start = 0
        for layout, pieces in groupby(all_pieces, key=lambda piece: piece.layout):
            for batch in rebatch((piece.batch for piece in pieces), size):
                columns = {name: simplify_layout(batch.columns[name]) for name in wanted}
                feature_frame = _to_pandas(batch, layout.schema, list(features), dtypes) if features else None
                yield Batch(columns, start, batch.locate, feature_frame)
                start += len(batch)

    def outline(self) -> TableOutline:
        """Return the first file's column types and a digest of all the files, for MLflow's list of datasets."""
        schema, _ = self._read_metadata(self._parts[0])
        stored_types = {field.name: to_mlflow_type(field.type) for field in schema}
        types = {}
        for name in self.names:
            implied_type = "long" if name in self._range_indexes else "string"
            types[name] = stored_types.get(name, implied_type)
        return TableOutline(types, _digest_table(self._parts))

    def _read_pieces(self, names: Sequence[str], size: int, dictionary_names: Sequence[str] = ()) -> Iterator[_Piece]:
        """Yield these columns of every file in turn. Text columns in `dictionary_names` come dictionary-encoded."""
        names = list(dict.fromkeys(names))
        for name in names:
            find_unique_column(name, self.names)  # raises if two columns have the name
        for part, layout in zip(self._parts, self._layouts, strict=True):
            for batch in self._read_part(part, layout.schema, names, size, dictionary_names):
                yield _Piece(batch, layout)

    def _read_part(
        self, part: Part, schema: pa.Schema, names: Sequence[str], size: int, dictionary_names: Sequence[str]
    ) -> Iterator[Batch]:
        """Yield one file's rows in batches that are not empty, and whose `start` counts from the top of the file."""
        names_in_file = set(schema.names)
        stored_names = [name for name in names if name in names_in_file]
        implied_names = [name for name in names if name not in names_in_file]
        encoded_names = [
            name for name in dictionary_names if name in names_in_file and is_text_type(schema.field(name).type)
        ]
        start = 0
        for stored in filter(len, self._read_stored(part, stored_names, size, encoded_names)):
            columns = {name: stored[name] for name in stored_names}
            for name in implied_names:
                columns[name] = self._make_implied_column(name, part, start, len(stored))
            yield Batch(columns, start, partial(_locate_row, part.display_name, start))
            start += len(stored)

    def _make_implied_column(self, name: str, part: Part, start: int, row_count: int) -> pa.Array:
        if name in self._range_indexes:
            return pa.array(self._range_indexes[name][start : start + row_count], pa.int64())
        return make_partition_column(part, name, row_count)

    def _infer_feature_dtypes(
        self, feature_names: tuple[str, ...], text_names: Collection[str], size: int
    ) -> dict[str, Any]:
        """Return the pandas dtypes that depend on the whole table, so that a model gets the same ones in every batch.

        A categorical column gets the categories of all files. An integer column with a null anywhere becomes float64,
        unless it was saved with a nullable dtype. A partition becomes a categorical, of integers if all its values
        are integers and it is not among `text_names`, the features that must stay text.
        """
        import pandas as pd

        schema, _ = self._read_metadata(self._parts[0])
        stored_types = {field.name: field.type for field in schema if field.name in feature_names}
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
                dtypes[name] = pd.CategoricalDtype(list_partition_values(self._parts, name, as_text=name in text_names))
        return dtypes


@contextmanager
def refuse_damaged_file(part: Part, format_name: str) -> Iterator[None]:
    """Turn any failure to read the file in the block into the DataError "Cannot read FILE as `format_name`"."""
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DataError(f"Cannot read {part.display_name} as {format_name}: {error}") from error


def _digest_table(parts: Sequence[Part]) -> str:
    """Return a digest of the files and their partitions. Of a remote file only the end, its metadata, is fetched."""
    partitions = tuple(part.partition for part in parts)
    local_paths = [part.path for part in parts if isinstance(part.path, Path)]
    if local_paths:
        return digest_files(local_paths, partitions)
    file_digests = []
    for part in parts:
        with part.path.open("rb") as file:
            file_bytes = file.seek(0, os.SEEK_END)
            file.seek(max(file_bytes - _REMOTE_SAMPLE_BYTES, 0))
            file_digests.append(digest_parts([file_bytes, file.read()]))
    return digest_parts([partitions, *file_digests])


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

    with explain_conversion_errors(names):
        frame = arrow_to_pandas(pa.table([batch.columns[name] for name in names], names, metadata=schema.metadata))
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
