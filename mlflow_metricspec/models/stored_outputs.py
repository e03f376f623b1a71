"""Keeps a model's outputs beside its table, so that it predicts each row once however often the table is read."""

import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from ..core.errors import DataError, quote_values
from ..table.arrow import to_contiguous
from ..table.batch import Batch, BatchStream, ColumnUsage, FeatureColumns, Source, TableOutline


class StoredOutputs:
    """A model's output columns, appended batch by batch. Iterating gives them back in order, as Arrow tables.

    Attributes:
        names: The names of the columns.
        row_count: The number of rows so far.
    """

    def __init__(self, in_memory: bool) -> None:
        """Keep the outputs in memory, or else, for a table that streams, in a temporary file."""
        self.names: list[str] = []
        self.row_count = 0
        self._tables: list[pa.Table] = []
        self._file_spans: list[tuple[int, int]] = []  # the offset and the size of each table in the file
        self._file = None if in_memory else tempfile.TemporaryFile(prefix="metricspec-")  # noqa: SIM115
        if self._file:
            weakref.finalize(self, self._file.close)

    def append(self, columns: Mapping[str, pa.Array]) -> None:
        """Add the outputs of the next rows. Raises a DataError if their names differ, or the file cannot be written."""
        table = pa.table(columns)
        if self.row_count and set(columns) != set(self.names):
            raise DataError(
                f"The model's outputs changed after {self.row_count:,} rows, "
                f"from {quote_values(self.names)} to {quote_values(columns)}."
            )
        self.names = table.column_names
        self.row_count += table.num_rows
        if self._file is None:
            self._tables.append(table)
            return
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        try:
            offset = self._file.tell()
            size = self._file.write(sink.getvalue())
            self._file_spans.append((offset, size))
            self._file.flush()
        except OSError as error:
            raise DataError(
                f"Cannot keep the model's outputs in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with room."
            ) from error

    def __iter__(self) -> Iterator[pa.Table]:
        if self._file is None:
            yield from self._tables
            return
        for offset, size in self._file_spans:
            self._file.seek(offset)
            yield pa.ipc.open_stream(self._file.read(size)).read_all()


@dataclass(frozen=True)
class ScoredSource:
    """A `Source` (a table that can be read again and again) with a model's stored outputs as further columns."""

    source: Source
    outputs: StoredOutputs
    names: Sequence[str]
    """The names of all columns: the table's and the outputs'."""
    inputs: Sequence[str] = ()
    """The columns that the model was given."""

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self.outputs.row_count

    @property
    def in_memory(self) -> bool:
        """Whether the table is held in memory, and does not stream."""
        return self.source.in_memory

    def outline(self) -> TableOutline:
        """Return the column types and the digest of the table alone, without the outputs."""
        return self.source.outline()

    def batches(self, wanted: Mapping[str, ColumnUsage], size: int, features: FeatureColumns = ()) -> Iterator[Batch]:
        """Yield the table's batches, with the wanted outputs of the same rows added."""
        from_outputs = [name for name in wanted if name in self.outputs.names]
        from_table = {name: usage for name, usage in wanted.items() if name not in from_outputs}
        if not from_outputs:
            yield from self.source.batches(from_table, size, features)
            return
        # The outputs were stored in batches of another size. Their locations are never shown, so `str` will do.
        output_stream = BatchStream(
            Batch({name: to_contiguous(table[name]) for name in from_outputs}, 0, str) for table in self.outputs
        )
        # A batch needs at least one column to have a length.
        for batch in self.source.batches(from_table or {self.source.names[0]: "key"}, size, features):
            try:
                output_batch = output_stream.take(len(batch))
            except DataError as error:
                raise DataError(f"The model's outputs changed their type between batches: {error}") from error
            if output_batch is None:
                raise DataError("The data grew after the model had read it.")
            yield replace(batch, columns={**batch.columns, **output_batch.columns})
