"""Joins a Spark table of predictions (the data) to a second Spark table that holds its targets (the labels).

The rules are those of `join.py`: rows are matched by id, both tables must hold the same ids unless labels may be
late, and a column that both have must agree unless it is a target. This is a module of its own because it imports
Spark.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import functions as sql

from .cells import Cells
from .columns import Columns, build_spark_id_sql, find_column, quote_for_spark, require_column
from .join import (
    MAX_EXAMPLE_IDS,
    REPEATED_IN_DATA,
    UNLABELLED,
    UNUSED,
    IdProblem,
    choose_label_columns,
    find_first_disagreement,
    make_disagreement_error,
    refuse_mismatched_ids,
)

_JOIN_KEY = "metricspec_id"  # a temporary column in both tables, with the id as text


def join_on_spark(
    data: Any,
    labels: Any,
    columns: Columns,
    expected: Sequence[str],
    outputs: Sequence[str],
    allows_unlabelled: bool = False,
    allows_repeats: bool = False,
    report_unused: Callable[[int], None] | None = None,
) -> tuple[Any, dict[str, str]]:
    """Return the joined DataFrame, and a mapping from each target's name in the spec to its name there.

    Args:
        data: The Spark DataFrame with the predictions.
        labels: The Spark DataFrame with the targets.
        columns: The spec's column roles.
        expected: The names of all columns that the evaluation will look for.
        outputs: The names of the data's columns that hold a model's outputs.
        allows_unlabelled: Whether the data may have ids that the labels lack. Their rows get a missing target.
        allows_repeats: Whether the data may have an id in several rows, which all get that id's label.
        report_unused: If given, the labels may have ids that the data lacks, and it is called with their number.

    Raises:
        DataError: If the tables differ in their ids, or in a column other than a target that both have.
    """
    label_columns = choose_label_columns(columns, expected, outputs, labels.columns)
    data_id = require_column(columns.id or "", data.columns, "the id")
    # The labels' columns get temporary names, since the data may have columns of the same names.
    taken_names = dict.fromkeys([label_columns.id, *label_columns.supplied.values()])
    aliases = {name: f"metricspec_label_{index}" for index, name in enumerate(taken_names)}
    keyed_data = data.withColumn(_JOIN_KEY, sql.expr(build_spark_id_sql(data_id)))
    keyed_labels = labels.select(
        sql.expr(build_spark_id_sql(label_columns.id)).alias(_JOIN_KEY),
        *(_refer_to(name).alias(alias) for name, alias in aliases.items()),
    )
    problems = _find_id_problems(keyed_data, keyed_labels, allows_repeats)
    has_unlabelled_rows = UNLABELLED in problems
    if allows_unlabelled:
        problems.pop(UNLABELLED, None)
    if report_unused and UNUSED in problems:
        report_unused(problems.pop(UNUSED).id_count)
    refuse_mismatched_ids(problems, data_id)

    table = keyed_data.join(keyed_labels, _JOIN_KEY)
    for name_in_data, name_in_labels in label_columns.list_shared_columns(data.columns):
        _require_agreement(table, name_in_data, aliases[name_in_labels])
    if has_unlabelled_rows:
        table = keyed_data.join(keyed_labels, _JOIN_KEY, "left")
        label_columns = label_columns.for_unlabelled_rows(data.columns)

    for name, name_in_labels in label_columns.supplied.items():
        hidden_column = find_column(name, data.columns)
        if hidden_column:
            table = table.drop(_refer_to(hidden_column))
        table = table.withColumnRenamed(aliases[name_in_labels], name)
    return table.drop(_JOIN_KEY, *aliases.values()), label_columns.target_names


def _find_id_problems(data: Any, labels: Any, allows_repeats: bool) -> dict[str, IdProblem]:
    """Return the problems that any id has, by description. With `allows_repeats`, the data's repeats are none."""
    data_counts = data.groupBy(_JOIN_KEY).agg(sql.count("*").alias("data_rows"))
    label_counts = labels.groupBy(_JOIN_KEY).agg(sql.count("*").alias("label_rows"))
    counts = data_counts.join(label_counts, _JOIN_KEY, "full")
    conditions = {
        "missing": f"{_JOIN_KEY} is null",
        REPEATED_IN_DATA: "false" if allows_repeats else "data_rows > 1",
        "repeated in the labels": "label_rows > 1",
        UNLABELLED: "label_rows is null",
        UNUSED: "data_rows is null",
    }
    totals = counts.agg(*(sql.expr(f"count_if({condition})") for condition in conditions.values())).first()
    return {
        description: IdProblem(total, _collect_example_ids(counts, condition))
        for (description, condition), total in zip(conditions.items(), totals, strict=True)
        if total
    }


def _require_agreement(table: Any, name_in_data: str, label_alias: str) -> None:
    """Raise DataError if the two columns differ in a row, as `find_first_disagreement` compares values."""
    pairs = table.select(_JOIN_KEY, _refer_to(name_in_data).alias("in_data"), sql.col(label_alias).alias("in_labels"))
    # Values that are spelled alike agree, so only the others need to go through Python.
    suspects = pairs.where("not (cast(in_data as string) <=> cast(in_labels as string))")
    first_row = suspects.mapInArrow(_find_disagreeing_ids, f"{_JOIN_KEY} string").first()
    if first_row is not None:
        raise make_disagreement_error(name_in_data, first_row[0])


def _find_disagreeing_ids(record_batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield the first id in each batch whose two values differ. Each batch has the id, and then the two values."""
    for record_batch in record_batches:
        ids, in_data, in_labels = record_batch.columns
        row = find_first_disagreement(Cells("in_data", in_data, str), Cells("in_labels", in_labels, str))
        if row is not None:
            yield pa.record_batch([ids.slice(row, 1)], [_JOIN_KEY])


def _collect_example_ids(table: Any, condition: Any) -> list[object]:
    rows = table.where(condition).select(_JOIN_KEY).limit(MAX_EXAMPLE_IDS).collect()
    return [row[0] for row in rows]


def _refer_to(column_name: str) -> Any:
    return sql.col(quote_for_spark(column_name))
