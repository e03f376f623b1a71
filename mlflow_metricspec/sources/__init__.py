"""Opens the user's data as a `Source`: a table that can be read any number of times, in batches of Arrow columns.

Files:

    files.py          picks the reader for a path, a glob or an address
    options.py        `DataFile`, which is a path with the options for reading it
    addresses.py      parses an address such as `s3://bucket/key`, and hides its credentials
    remote.py         reaches a cloud store
    listing.py        finds the files of a folder or a glob
    table_logs.py     leaves out the files that a folder's own log does not list
    typed.py          reads files that store their columns' types, with `parquet.py` and `ipc.py` for the formats
    untyped/          reads CSV, Excel, JSON and TREC files
    concatenation.py  joins several of those into one table
    temporary.py      holds the local copies of remote files

Python objects:

    objects.py    picks the reader for a Python object, which is one of the next three
    memory.py     reads tables that are already in memory
    libraries.py  reads the datasets of Arrow and Hugging Face, and takes the table out of an MLflow Dataset
    spool.py      copies batches that can be read only once, such as a generator's, into a temporary file
    streams.py    the `Source` that those last two return

Both:

    rankings.py   reads the layouts of retrieval tools, which do not name their columns
    features.py   turns Arrow columns into the pandas DataFrame that a model takes

A Spark DataFrame never becomes a `Source`, since its rows stay on the executors.
"""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, cast

from ..core.errors import DataError
from ..table.batch import Source, TableOutline, is_spark
from ..table.columns import Columns
from .libraries import unwrap_mlflow_dataset
from .objects import open_object
from .options import DataFile
from .rankings import RankingSource, flatten_ranking, is_nested_ranking

__all__ = ["DataFile", "join_labels", "open_data", "open_second_table", "open_source", "outline_table"]


def open_source(data: object, expected_columns: Sequence[str]) -> Source:
    """Open a table or a file as a `Source`.

    Args:
        data: A path, a `DataFile`, or any table that `open_object` accepts. A `Source` is returned as it is.
        expected_columns: The names that the caller will look for. They help to find a file's header and sheet, and
            decide whether a pandas index counts as a column. The table need not have them.

    Raises:
        DataError: If the data is of an unknown type, or the file cannot be read.
    """
    is_source = hasattr(type(data), "outline")  # on the class, since a DataFrame's columns are attributes too
    if is_source:
        return cast(Source, data)
    if isinstance(data, str | PathLike):
        data = DataFile(data)
    if isinstance(data, DataFile):
        from .files import open_file

        return open_file(data, expected_columns)
    if is_nested_ranking(data, expected_columns):
        return RankingSource(open_object(flatten_ranking(data), expected_columns), is_nested=True)
    return open_object(data, expected_columns)


def open_data(data: Any, columns: Columns, expected_columns: Sequence[str], has_targets: bool) -> Any:
    """Open the rows to evaluate, and return them as a `Source` or a Spark DataFrame.

    Args:
        data: A Spark DataFrame, an MLflow Dataset, or anything that `open_source` accepts.
        columns: The spec's column roles.
        expected_columns: The names that the caller will look for.
        has_targets: False if the true outcomes are to be joined from a separate table.
    """
    data = unwrap_mlflow_dataset(data, columns.list_targets() if has_targets else ())
    table = data if is_spark(data) else open_source(data, expected_columns)
    return table.with_names_of_roles(columns, holds_judgements=False) if isinstance(table, RankingSource) else table


def join_labels(
    table: Any,
    labels: Any,
    columns: Columns,
    expected_columns: Sequence[str],
    other_model_columns: Sequence[str] = (),
    allows_unlabelled: bool = False,
    allows_repeats: bool = False,
    report_unused: Callable[[int], None] | None = None,
) -> tuple[Any, dict[str, str]]:
    """Open a separate table of true outcomes, and join it to the data by id.

    Args:
        table: The data, from `open_data`.
        labels: The table of true outcomes, in any form that `open_data` accepts.
        columns: The spec's column roles, which name the id, the targets and the model's outputs.
        expected_columns: The names that the caller will look for in either table.
        other_model_columns: Outputs of further models, such as a baseline's. Like the outputs in `columns`, they are
            never taken from the labels.
        allows_unlabelled: Whether the data may have ids that the labels lack. Their rows get a missing target.
        allows_repeats: Whether the data may have an id in several rows, which all get that id's label.
        report_unused: If given, the labels may have ids that the data lacks, and it is called with their number.

    Returns:
        The table, as a `Source` or a Spark DataFrame, and a mapping from each target's name in the spec to its name in
        the joined table. The two names differ if a model's output has the target's name.
    """
    model_columns = [*columns.list_outputs(), *other_model_columns]
    labels = unwrap_mlflow_dataset(labels, columns.list_targets())
    labels = open_second_table(table, labels, "labels", columns, expected_columns)
    if is_spark(table):
        from ..table.spark_join import join_on_spark

        return join_on_spark(
            table, labels, columns, expected_columns, model_columns, allows_unlabelled, allows_repeats, report_unused
        )
    from ..table.join import JoinedSource

    joined = JoinedSource(
        table, labels, columns, expected_columns, model_columns, allows_unlabelled, allows_repeats, report_unused
    )
    return joined, joined.target_names


def open_second_table(
    main_table: Any, second_table: Any, argument_name: str, columns: Columns, expected_columns: Sequence[str]
) -> Any:
    """Open a table that accompanies the data, and return it as a `Source` or a Spark DataFrame.

    Raises a DataError if only one of the two tables is on Spark. The message calls the second table by its
    `argument_name`, such as "labels" or "history".
    """
    second_table = unwrap_mlflow_dataset(second_table)
    if is_spark(main_table) and not is_spark(second_table):
        raise DataError(
            f"The data is a Spark DataFrame, so the {argument_name} must be one too. Use spark.createDataFrame."
        )
    if is_spark(second_table) and not is_spark(main_table):
        raise DataError(
            f"A Spark DataFrame is given as the {argument_name}, so the data must be one too. "
            f"Or use {argument_name}.toPandas()."
        )
    table = second_table if is_spark(second_table) else open_source(second_table, expected_columns)
    return table.with_names_of_roles(columns, holds_judgements=True) if isinstance(table, RankingSource) else table


def outline_table(table: Any, data_fingerprint: str, output_columns: Sequence[str] = ()) -> TableOutline:
    """Return the column types and the digest by which MLflow lists a `Source` or a Spark DataFrame as a dataset.

    A large table's own digest covers only a sample. So `data_fingerprint`, which covers every id and target, is hashed
    into it. A model's `output_columns` are left out of a table in memory, so that all models share one dataset.
    """
    from ..table.outline import digest_parts, drop_columns, outline_spark_frame

    outline = outline_spark_frame(table) if is_spark(table) else drop_columns(table.outline(), output_columns)
    return TableOutline(outline.types, digest_parts([data_fingerprint, outline.digest]))
