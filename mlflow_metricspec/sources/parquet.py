"""A Parquet file or folder, read one batch at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import DataError
from ..table.arrow import is_text, unpacked
from ..table.batch import Batch, Features, Outline, Usage, column_key, text_features
from ..table.outline import digest_of_files, type_name
from ..table.rebatching import rebatch
from .parquet_folder import ParquetPart, folder_parts
from .tables import position

if TYPE_CHECKING:
    import pandas as pd

MAGIC = b"PAR1"
_WORTH_THREADS = 50_000  # rows


class _Piece(NamedTuple):
    """Rows of one file."""

    batch: Batch
    layout: int
    """The first of the neighbouring files whose columns have the same types as this one's, in Arrow and in pandas."""


class ParquetSource:
    in_memory = False

    def __init__(self, path: Path, title: str, expected: Sequence[str]) -> None:
        self._parts = folder_parts(path, title) if path.is_dir() else [ParquetPart(path, title, {})]
        self._ranges: dict[str, Mapping[str, Any]] = {}
        self.rows = 0
        self.names: list[str] = []
        self._layouts: list[tuple[int, pa.Schema]] = []
        keys, in_pandas = {column_key(name) for name in expected}, None
        for at, part in enumerate(self._parts):
            with _opened(part) as file:
                self.rows += file.metadata.num_rows
                schema = file.schema_arrow
                _know_pandas_types(schema)
                stored = schema.pandas_metadata or {}
            is_alike = at and schema.equals(self._layouts[-1][1]) and stored.get("columns") == in_pandas
            self._layouts.append(self._layouts[-1] if is_alike else (at, schema))
            # A pandas index is a column only when it is asked for, and one that counts up is not stored.
            indexes, in_pandas = stored.get("index_columns", []), stored.get("columns")
            if not path.is_dir():
                self._ranges = {
                    index["name"]: index
                    for index in indexes
                    if isinstance(index, dict) and isinstance(index["name"], str) and index["name"] not in schema.names
                    if len(range(index["start"], index["stop"], index["step"])) == self.rows
                }
            offered = [*schema.names, *self._ranges, *(key for key in part.partition if key not in schema.names)]
            hidden = {name for name in offered if name in indexes or name in self._ranges}
            known = set(self.names)
            self.names += [
                name for name in offered if name not in known and (name not in hidden or column_key(name) in keys)
            ]

    def batches(self, wanted: Mapping[str, Usage], size: int, features: Features = ()) -> Iterator[Batch]:
        dtypes = self._stable_dtypes(tuple(features), text_features(features), size) if features else {}
        # Labels are few, and a dictionary spares decoding each row's text.
        coded = [name for name, kind in wanted.items() if kind == "label" and name not in features]
        start = 0
        for layout, pieces in groupby(self._pieces([*wanted, *features], size, coded), lambda piece: piece.layout):
            schema = self._layouts[layout][1]
            for batch in rebatch((piece.batch for piece in pieces), size):
                columns = {name: unpacked(batch.columns[name]) for name in wanted}
                inputs = _frame(batch, schema, list(features), dtypes) if features else None
                yield Batch(columns, start, batch.place, inputs)
                start += len(batch)

    def outline(self) -> Outline:
        with _opened(self._parts[0]) as file:
            stored = {field.name: type_name(field.type) for field in file.schema_arrow}
        types = {name: stored.get(name, "long" if name in self._ranges else "string") for name in self.names}
        paths, _, partitions = zip(*self._parts, strict=True)
        return Outline(types, digest_of_files(paths, partitions))

    def _pieces(self, names: Sequence[str], size: int, coded: Sequence[str] = ()) -> Iterator[_Piece]:
        names = list(dict.fromkeys(names))
        for name in names:
            position(name, self.names)
        for part, (layout, schema) in zip(self._parts, self._layouts, strict=True):
            present = set(schema.names)
            stored, implied = ([name for name in names if (name in present) is side] for side in (True, False))
            text = [name for name in coded if name in present and is_text(schema.field(name).type)]
            row = 0
            with _opened(part, text) as file:
                rows = file.metadata.num_rows
                for name in implied if rows else ():
                    if name not in part.partition and name not in self._ranges:
                        raise DataError(f"{part.title} has no column {name!r}, which other files in its folder have.")
                # A few row groups at a time, or Arrow keeps what it has read of the earlier ones.
                for groups in _group_runs(file.metadata, size):
                    for table in file.iter_batches(size, groups, stored, use_threads=rows > _WORTH_THREADS):
                        columns = {name: table[name] for name in stored}
                        columns |= {name: self._implied(name, part, row, len(table)) for name in implied}
                        if len(table):
                            yield _Piece(Batch(columns, row, partial(_place, part.title, row)), layout)
                        row += len(table)

    def _implied(self, name: str, part: ParquetPart, row: int, count: int) -> pa.Array:
        if index := self._ranges.get(name):
            return pa.array(range(index["start"], index["stop"], index["step"])[row : row + count], pa.int64())
        return pa.repeat(pa.scalar(part.partition[name], pa.string()), count)

    def _stable_dtypes(self, features: tuple[str, ...], texts: Collection[str], size: int) -> dict[str, Any]:
        """The types that depend on the whole table: its categories, and integers with a gap somewhere."""
        import pandas as pd

        with _opened(self._parts[0]) as file:
            types = {field.name: field.type for field in file.schema_arrow if field.name in features}
        dtypes: dict[str, Any] = {}
        categories: dict[str, dict[Any, None]] = {}
        unsure = [name for name, kind in types.items() if pa.types.is_integer(kind) or pa.types.is_dictionary(kind)]
        for batch, layout in self._pieces(unsure, size) if unsure else ():
            schema = self._layouts[layout][1]
            for name, column in batch.columns.items():
                if pa.types.is_dictionary(column.type):
                    categories.setdefault(name, {}).update(dict.fromkeys(column.dictionary.to_pylist()))
                elif column.null_count and _frame(batch.slice(0, 1), schema, [name], {})[name].dtype.name.islower():
                    dtypes[name] = "float64"
        for name, values in categories.items():
            dtypes[name] = pd.CategoricalDtype(list(values), ordered=getattr(types[name], "ordered", False))
        for name in features:
            if name not in types and name in self._parts[0].partition:
                found = [value for part in self._parts if (value := part.partition.get(name)) is not None]
                whole = name not in texts and all(re.fullmatch("0|-?[1-9][0-9]{0,17}", value) for value in found)
                dtypes[name] = pd.CategoricalDtype(list(dict.fromkeys(map(int, found) if whole else found)))
        return dtypes


def _know_pandas_types(schema: pa.Schema) -> None:
    """pandas tells Arrow of its periods and intervals only when it first converts one. Until then they are integers."""
    if any((field.metadata or {}).get(b"ARROW:extension:name", b"").startswith(b"pandas.") for field in schema):
        import pandas as pd

        pa.array(pd.period_range("2000", periods=1, freq="D").array)


def _frame(batch: Batch, schema: pa.Schema, names: Sequence[str], dtypes: Mapping[str, Any]) -> pd.DataFrame:
    import pandas as pd

    # The stored pandas metadata restores nullable types, but must not turn columns into an index.
    metadata = schema.pandas_metadata
    stored = metadata and {"pandas": json.dumps(metadata | {"index_columns": []})}
    frame: pd.DataFrame = pa.table([batch.columns[name] for name in names], names, metadata=stored).to_pandas()
    for at, name in enumerate(names):
        if (dtype := dtypes.get(name)) is None:
            continue
        column = frame.iloc[:, at]
        if isinstance(dtype, pd.CategoricalDtype):
            column = column.astype("Int64" if dtype.categories.dtype.kind == "i" else object)
        frame[frame.columns[at]] = column.astype(dtype)
    return frame


def _group_runs(metadata: pq.FileMetaData, size: int) -> Iterator[list[int]]:
    """Neighbouring row groups, together enough for a batch."""
    run: list[int] = []
    rows = 0
    for group in range(metadata.num_row_groups):
        run.append(group)
        rows += metadata.row_group(group).num_rows
        if rows >= size or group == metadata.num_row_groups - 1:
            yield run
            run, rows = [], 0


def _place(title: str, start: int, row: int) -> str:
    return f"row {start + row + 1} of {title}"


@contextmanager
def _opened(part: ParquetPart, dictionaries: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
    try:
        # A buffer reads a column page by page, where the default reads a row group's whole.
        with pq.ParquetFile(
            part.path, pre_buffer=False, buffer_size=1 << 18, read_dictionary=list(dictionaries)
        ) as file:
            yield file
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DataError(f"Cannot read {part.title} as Parquet: {error}") from error
