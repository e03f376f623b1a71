"""Tables in memory and in files, each opened as a `Source`."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, cast

from ..core.errors import DataError
from ..table.batch import Outline, Source, is_spark
from ..table.roles import Columns
from .options import DataFile

__all__ = ["DataFile", "open_beside", "open_data", "open_source", "outline_of"]


def open_source(data: object, expected: Sequence[str]) -> Source:
    """`expected` names the columns that the caller will look for. They point to a file's header and sheet."""
    if hasattr(type(data), "outline"):
        return cast(Source, data)
    if isinstance(data, str | PathLike):
        data = DataFile(data)
    if isinstance(data, DataFile):
        from .files import open_file

        return open_file(data, expected)
    from .tables import open_table

    return open_table(data, expected)


def open_data(
    data: Any, labels: Any, columns: Columns, expected: Sequence[str], other_outputs: Sequence[str] = ()
) -> tuple[Any, dict[str, str]]:
    """A `Source` or a Spark DataFrame, joined to the `labels` if there are any; and the targets' names there.

    `other_outputs` are models' columns beside those in `columns`.
    """
    outputs, table = [*columns.outputs(), *other_outputs], data if is_spark(data) else open_source(data, expected)
    if labels is None:
        return table, {}
    labels = open_beside(table, labels, "labels", expected)
    if is_spark(table):
        from ..table.spark_join import joined_on_spark

        return joined_on_spark(table, labels, columns, expected, outputs)
    from ..table.join import JoinedSource

    joined = JoinedSource(table, labels, columns, expected, outputs)
    return joined, joined.targets


def open_beside(table: Any, second: Any, name: str, expected: Sequence[str]) -> Any:
    """A second table, which must be on Spark if the first is, and only then."""
    if is_spark(table) and not is_spark(second):
        raise DataError(f"The data is a Spark DataFrame, so the {name} must be one too. Use spark.createDataFrame.")
    if is_spark(second) and not is_spark(table):
        raise DataError(
            f"A Spark DataFrame is given as the {name}, so the data must be one too. Or use {name}.toPandas()."
        )
    return second if is_spark(second) else open_source(second, expected)


def outline_of(table: Any, data_fingerprint: str) -> Outline:
    """Of what `open_data` gave. The fingerprint covers every id and target, where the outline may sample."""
    from ..table.outline import digest_of, of_spark

    outline = of_spark(table) if is_spark(table) else table.outline()
    return Outline(outline.types, digest_of([data_fingerprint, outline.digest]))
