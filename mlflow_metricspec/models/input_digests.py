"""A digest of each column that a model is given, by which a stored evaluation is known to be on the same inputs."""

import pickle
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd

from ..table import hashing
from ..table.batch import Source, find_column
from ..table.cells import BatchCells, MissingCell

_BATCH_CELLS = 2_000_000


def digest_inputs(
    source: Source, inputs: Sequence[str], id_column: str | None, anchors: Sequence[str] = ()
) -> dict[str, str]:
    """Return a digest for each of the `inputs` that the table has. It ties each value to its row's id or position.

    Each value is also tied to its row's `anchors`: the columns that tell rows apart where no unique id does.
    Equal digests mean equal inputs. The reverse may fail, as after an upgrade of pandas, which costs only time.
    """
    columns = {name: column for name in inputs if (column := find_column(name, source.names))}
    if not columns:
        return {}
    id_column = id_column and find_column(id_column, source.names)
    anchors = list(filter(None, (find_column(name, source.names) for name in anchors)))
    read = list(dict.fromkeys([*columns.values(), *anchors]))
    totals, size = dict.fromkeys(columns, 0), max(_BATCH_CELLS // len(read), 1)
    for batch in source.batches({id_column or read[0]: "key"}, size, read):
        assert batch.features is not None
        seeds = _row_seeds(BatchCells(batch), id_column)
        for anchor in anchors:
            seeds = hashing.mix(seeds + _hash_values(batch.features.iloc[:, read.index(anchor)]))
        for name, column in columns.items():
            totals[name] += hashing.digest(seeds, _hash_values(batch.features.iloc[:, read.index(column)]))
    return {name: f"{total % hashing.MODULUS:016x}" for name, total in totals.items()}


def _row_seeds(rows: BatchCells, id_column: str | None) -> hashing.Words:
    try:
        return rows.cells[id_column].seeds() if id_column else rows.position_seeds()
    except MissingCell:
        return rows.position_seeds()


def _hash_values(values: Any) -> hashing.Words:
    try:
        return np.asarray(pd.util.hash_pandas_object(values, index=False), np.uint64)
    except (TypeError, ValueError):  # cells that hold lists or arrays
        digests = b"".join(blake2b(pickle.dumps(cell), digest_size=8).digest() for cell in values)
        return np.frombuffer(digests, np.uint64)
