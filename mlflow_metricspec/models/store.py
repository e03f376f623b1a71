"""A model's outputs, kept so that it predicts each row once however often the data is read."""

import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from ..core.errors import DataError, listing
from ..table.arrow import contiguous
from ..table.batch import Batch, Features, Outline, Source, Usage
from ..table.rebatching import BatchStream


class StoredOutputs:
    """In memory beside a table in memory, and in a temporary file beside a stream."""

    def __init__(self, in_memory: bool) -> None:
        self.names: list[str] = []
        self.rows = 0
        self._pieces: list[pa.Table] = []
        self._spans: list[tuple[int, int]] = []
        self._file = None if in_memory else tempfile.TemporaryFile(prefix="metricspec-")  # noqa: SIM115
        if self._file:
            weakref.finalize(self, self._file.close)

    def append(self, columns: Mapping[str, pa.Array]) -> None:
        piece = pa.table(columns)
        if self.rows and set(columns) != set(self.names):
            raise DataError(
                f"The model's outputs changed after {self.rows:,} rows, "
                f"from {listing(self.names)} to {listing(columns)}."
            )
        self.names = piece.column_names
        self.rows += piece.num_rows
        if self._file is None:
            self._pieces.append(piece)
            return
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, piece.schema) as writer:
            writer.write_table(piece)
        try:
            self._spans.append((self._file.tell(), self._file.write(sink.getvalue())))
            self._file.flush()
        except OSError as error:
            raise DataError(
                f"Cannot keep the model's outputs in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with room."
            ) from error

    def __iter__(self) -> Iterator[pa.Table]:
        if self._file is None:
            yield from self._pieces
            return
        for offset, size in self._spans:
            self._file.seek(offset)
            yield pa.ipc.open_stream(self._file.read(size)).read_all()


@dataclass(frozen=True)
class ScoredSource:
    """A source with a model's outputs as further columns."""

    source: Source
    outputs: StoredOutputs
    names: Sequence[str]
    inputs: Sequence[str] = ()
    """The columns that the model was given."""

    @property
    def rows(self) -> int:
        return self.outputs.rows

    @property
    def in_memory(self) -> bool:
        return self.source.in_memory

    def outline(self) -> Outline:
        return self.source.outline()

    def batches(self, wanted: Mapping[str, Usage], size: int, features: Features = ()) -> Iterator[Batch]:
        ours = [name for name in wanted if name in self.outputs.names]
        theirs = {name: kind for name, kind in wanted.items() if name not in ours}
        if not ours:
            yield from self.source.batches(theirs, size, features)
            return
        outputs = BatchStream(Batch({name: contiguous(piece[name]) for name in ours}, 0, str) for piece in self.outputs)
        for batch in self.source.batches(theirs or {self.source.names[0]: "key"}, size, features):
            try:
                predicted = outputs.take(len(batch))
            except DataError as error:
                raise DataError(f"The model's outputs changed their type between batches: {error}") from error
            if predicted is None:
                raise DataError("The data grew after the model had read it.")
            yield replace(batch, columns={**batch.columns, **predicted.columns})
