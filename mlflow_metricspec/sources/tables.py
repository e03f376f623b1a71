"""Tables that are already in memory: pandas, Polars, Arrow, and mappings of arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..core.errors import DataError, quoted
from ..core.labels import canonical
from ..table.arrow import contiguous, is_instance, to_arrow
from ..table.batch import Batch, Features, Outline, Usage, column_key
from ..table.cells import Cells
from ..table.outline import of_columns

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class MemorySource:
    names: Sequence[str]
    rows: int
    column: Callable[[int], Any]
    """The column at a position, as its own library holds it."""
    frame: Callable[[list[int], slice], pd.DataFrame]
    """These columns and rows as a model's input."""
    index: pd.Index[Any] | None = None
    in_memory: bool = True
    _converted: dict[str, pa.Array | pa.ChunkedArray] = field(default_factory=dict)
    _positions: Sequence[int] = ()

    def __post_init__(self) -> None:
        """A join leaves a column twice. Where the two are equal, the later one is passed over."""
        first: dict[str, int] = {}
        self._positions = [
            at
            for at, name in enumerate(self.names)
            if first.setdefault(name, at) == at or not self._equal(first[name], at)
        ]
        self.names = [self.names[at] for at in self._positions]

    def _equal(self, first: int, second: int) -> bool:
        ours, theirs = (Cells("", contiguous(to_arrow(self.column(at), self.names[at])), str) for at in (first, second))
        if not self.rows or ours.array.equals(theirs.array):
            return True
        is_nested = pa.types.is_nested(ours.array.type) or pa.types.is_nested(theirs.array.type)
        return not is_nested and bool(ours.texts(canonical).equals(theirs.texts(canonical)))

    def batches(self, wanted: Mapping[str, Usage], size: int, features: Features = ()) -> Iterator[Batch]:
        for name in wanted:
            if name not in self._converted:
                self._converted[name] = to_arrow(self.column(self._positions[position(name, self.names)]), name)
        inputs = [self._positions[position(name, self.names)] for name in features]
        for start in range(0, self.rows, size):
            yield Batch(
                {name: contiguous(self._converted[name].slice(start, size)) for name in wanted},
                start,
                partial(self._place, start),
                self.frame(inputs, slice(start, start + size)) if inputs else None,
            )

    def outline(self) -> Outline:
        return of_columns(self.names, self.rows, lambda at: self.column(self._positions[at]))

    def _place(self, start: int, offset: int) -> str:
        row = start + int(offset)
        label = row if self.index is None else self.index[row : row + 1].tolist()[0]
        if type(label) is int and label == row:
            return f"row {row + 1}"
        return f"row {row + 1} (index {quoted(label)})"


def position(name: str, names: Sequence[str]) -> int:
    if (count := names.count(name)) > 1:
        raise DataError(f"The data has {count} columns called {name!r}. Rename one.")
    return names.index(name)


def open_table(data: Any, expected: Sequence[str]) -> MemorySource:
    if is_instance(data, "pandas", "DataFrame"):
        return _pandas_table(data, expected)
    if is_instance(data, "polars", "DataFrame", "LazyFrame"):
        frame = data.collect() if is_instance(data, "polars", "LazyFrame") else data
        return MemorySource(
            frame.columns, frame.height, frame.to_series, lambda inputs, rows: frame[rows, inputs].to_pandas()
        )
    if isinstance(data, Mapping):
        return _mapping_table(data)
    if isinstance(data, pa.Table | pa.RecordBatch | pa.RecordBatchReader):
        table = data.read_all() if isinstance(data, pa.RecordBatchReader) else data
        return MemorySource(
            table.column_names,
            table.num_rows,
            table.column,
            lambda inputs, rows: table.select(inputs)[rows].to_pandas(),
        )
    raise DataError(
        f"Cannot read data of type {type(data).__name__}. Give a pandas, Polars, Arrow or Spark table, "
        "a mapping of column names to arrays, or a file's path."
    )


def _pandas_table(frame: pd.DataFrame, expected: Sequence[str]) -> MemorySource:
    labels = frame.columns.tolist()
    names = list(map(str, labels))
    by_name = names == labels and len(set(names)) == len(names)  # which is faster
    width = len(names)
    # An index level is a column only when it is asked for, so that it never becomes a model's feature.
    levels = {at: str(name) for at, name in enumerate(frame.index.names) if name is not None}
    absent = set(map(column_key, expected)).difference(map(column_key, names)) if levels else set()
    used = [at for at, name in levels.items() if column_key(name) in absent]

    def column(at: int) -> Any:
        if at >= width:
            return frame.index.get_level_values(used[at - width])
        return frame[labels[at]] if by_name else frame.iloc[:, at]

    def features(inputs: list[int], rows: slice) -> pd.DataFrame:
        part = frame.iloc[rows]
        if max(inputs) >= width:
            part = part.assign(**{levels[at]: part.index.get_level_values(at) for at in used})
        return part.iloc[:, inputs]

    return MemorySource(names + [levels[at] for at in used], len(frame), column, features, frame.index)


def _mapping_table(data: Mapping[Any, Any]) -> MemorySource:
    keys, columns = list(data), list(data.values())
    for key, values in data.items():
        sized = hasattr(values, "__len__") and getattr(values, "ndim", 1) > 0
        if not sized or isinstance(values, str | bytes | Mapping | Set):
            raise DataError(f"Column {key!r} must be an array or a list of values, not {quoted(values)}.")
        if len(values) != len(columns[0]):
            raise DataError(
                f"The columns differ in length: {keys[0]!r} has {len(columns[0]):,} rows "
                f"and {key!r} has {len(values):,}."
            )

    def features(inputs: list[int], rows: slice) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame({keys[at]: _feature(columns[at], rows, keys[at]) for at in inputs})

    names = [str(key) for key in keys]
    return MemorySource(names, len(columns[0]) if columns else 0, columns.__getitem__, features, _shared_index(data))


def _feature(values: Any, rows: slice, name: str) -> Any:
    if is_instance(values, "pandas", "Series"):
        return values.array[rows]
    if hasattr(values, "to_pandas"):
        return values[rows].to_pandas().array
    if getattr(values, "ndim", 1) > 1:
        return to_arrow(values[rows], name).to_pandas().array
    return values[rows]


def _shared_index(data: Mapping[Any, Any]) -> pd.Index[Any] | None:
    """Rows pair by position, which would be a silent mistake for Series that are indexed differently."""
    indexes = [
        (key, values.index) for key, values in data.items() if is_instance(values, "pandas", "Series", "DataFrame")
    ]
    if not indexes:
        return None
    first, shared = indexes[0]
    for key, index in indexes[1:]:
        if index.equals(shared):
            continue
        for row, (ours, theirs) in enumerate(zip(shared, index, strict=True), 1):
            if ours is not theirs and repr(ours) != repr(theirs):
                raise DataError(
                    f"The Series {first!r} and {key!r} have different indexes: row {row} is "
                    f"{quoted(ours)} in one and {quoted(theirs)} in the other. "
                    "Align them, or pass .to_numpy() to pair by position."
                )
    return shared  # type: ignore[no-any-return]
