"""Reading a whole source, for the tests of the readers."""

from mlflow_metricspec import DataFile
from mlflow_metricspec.sources import open_source

NUMBERS = {"target": "number", "prediction": "number"}


def batches(path, wanted=NUMBERS, size=1000, features=(), **options):
    source = open_source(DataFile(path, **options), list(wanted))
    spelled = {name.lower(): name for name in source.names}
    return list(source.batches({spelled[name]: kind for name, kind in wanted.items()}, size, features))


def rows(path, wanted=NUMBERS, size=1000, **options):
    return [
        row
        for batch in batches(path, wanted, size, **options)
        for row in zip(*(column.to_pylist() for column in batch.columns.values()), strict=True)
    ]


def places(path, wanted=NUMBERS, size=1000):
    return [batch.place(row) for batch in batches(path, wanted, size) for row in range(len(batch))]
