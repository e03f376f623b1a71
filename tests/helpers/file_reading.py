"""Reads a whole data file, for the tests of the file readers.

`wanted` maps each column's lower-case name to its usage, such as "number" or "label". `options` go to `DataFile`.
"""

from mlflow_metricspec import DataFile
from mlflow_metricspec.sources import open_source

NUMERIC_COLUMNS = {"target": "number", "prediction": "number"}


def read_batches(path, wanted=NUMERIC_COLUMNS, size=1000, features=(), **options):
    """Return all the file's batches, whose columns are named as the file spells them."""
    source = open_source(DataFile(path, **options), list(wanted))
    names_in_file = {name.lower(): name for name in source.names}
    return list(source.batches({names_in_file[name]: usage for name, usage in wanted.items()}, size, features))


def read_rows(path, wanted=NUMERIC_COLUMNS, size=1000, **options):
    """Return each row as a tuple of Python values, in the order of `wanted`."""
    return [
        row
        for batch in read_batches(path, wanted, size, **options)
        for row in zip(*(column.to_pylist() for column in batch.columns.values()), strict=True)
    ]


def read_locations(path, wanted=NUMERIC_COLUMNS, size=1000):
    """Return each row's location as a message would give it, such as "line 9 of data.csv"."""
    return [batch.locate(row) for batch in read_batches(path, wanted, size) for row in range(len(batch))]
