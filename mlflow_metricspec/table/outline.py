"""What tells one table from another in MLflow's list of datasets. Large tables are sampled, so it takes no time."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..core.errors import DataError
from . import hashing
from .arrow import contiguous, is_text, to_arrow
from .batch import Outline

_CELLS = 1_000_000
_NESTED_CELLS = 100  # of each column of lists or bytes, which may hold whole images
_BYTES, _STRETCHES = 32_000_000, 16
_TYPES = {
    pa.types.is_boolean: "boolean",
    pa.types.is_integer: "long",
    pa.types.is_floating: "double",
    pa.types.is_decimal: "double",
    pa.types.is_timestamp: "datetime",
    pa.types.is_date: "datetime",
    pa.types.is_binary: "binary",
    is_text: "string",
}
PLAIN_TYPES = set(_TYPES.values()) - {"binary"}
_SPARK_TYPES = {
    **dict.fromkeys(["tinyint", "smallint", "int", "bigint"], "long"),
    **dict.fromkeys(["float", "double", "decimal"], "double"),
    **dict.fromkeys(["date", "timestamp", "timestamp_ntz"], "datetime"),
    **{name: name for name in ("boolean", "string", "binary")},
}


def type_name(kind: pa.DataType) -> str:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return next((name for fits, name in _TYPES.items() if fits(kind)), "any")


def digest_of(parts: Iterable[object]) -> str:
    whole = sha256()
    for part in parts:
        whole.update(sha256(part if isinstance(part, bytes) else ascii(part).encode()).digest())
    return whole.hexdigest()[:32]


def of_columns(names: Sequence[str], rows: int, column: Callable[[int], Any]) -> Outline:
    step = max(math.ceil(rows * len(names) / _CELLS), 1)
    types, parts = dict.fromkeys(names, "any"), []
    for at, name in enumerate(names):
        # Nothing has checked the columns that the spec does not use.
        with suppress(DataError, pa.ArrowException, TypeError):
            values = column(at)
            sample = contiguous(to_arrow(values if step == 1 else getattr(values, "iloc", values)[::step], name))
            types[name] = type_name(sample.type)
            parts.append(_contents(sample))
    return Outline(types, digest_of([types, *parts]))


def _contents(sample: pa.Array) -> object:
    if type_name(sample.type) in ("any", "binary"):
        return sample[:: len(sample) // _NESTED_CELLS + 1].to_pylist()
    if pa.types.is_integer(sample.type) or pa.types.is_floating(sample.type):
        return np.asarray(sample.to_numpy(zero_copy_only=False)).tobytes()
    texts = sample.dictionary_decode() if pa.types.is_dictionary(sample.type) else sample
    return hashing.text_seeds(texts.cast(pa.large_string()).fill_null("")).tobytes()


def digest_of_files(paths: Sequence[Path], *more: object) -> str:
    """Past the limit, of stretches from the start to the end, where Parquet keeps each column's statistics."""
    length = max(_BYTES // len(paths) // _STRETCHES, 256)

    def stretches() -> Iterable[object]:
        for path in paths:
            yield (size := path.stat().st_size)
            with path.open("rb") as file:
                if size <= length * _STRETCHES:
                    yield file.read()
                    continue
                for stretch in range(_STRETCHES):
                    file.seek((size - length) * stretch // (_STRETCHES - 1))
                    yield file.read(length)

    return digest_of([*more, *stretches()])


def of_spark(frame: Any) -> Outline:
    """By its plan and files, since its values would take another scan."""
    types = {name: _SPARK_TYPES.get(kind.partition("(")[0], "any") for name, kind in frame.dtypes}
    return Outline(types, digest_of([types, frame.semanticHash(), sorted(frame.inputFiles())]))
