"""Joins a Spark table of predictions (the data) to a second Spark table that holds its targets (the labels).

The rules are those of `join.py`: rows are matched by id, both tables must hold the same ids, and a column that both
have must agree unless it is a target. This is a module of its own because it imports Spark.
"""

from collections.abc import Sequence
from typing import Any

from pyspark.sql import functions as sql

from .columns import Columns, build_spark_id_sql, find_column, quote_for_spark, require_column
from .join import MAX_EXAMPLE_IDS, IdProblem, choose_label_columns, make_disagreement_error, refuse_mismatched_ids

_JOIN_KEY = "metricspec_id"  # a temporary column in both tables, with the id as text


def join_on_spark(
    data: Any, labels: Any, columns: Columns, expected: Sequence[str], outputs: Sequence[str]
) -> tuple[Any, dict[str, str]]:
    """Return the joined DataFrame, and a mapping from each target's name in the spec to its name there.

    Args:
        data: The Spark DataFrame with the predictions.
        labels: The Spark DataFrame with the targets.
        columns: The spec's column roles.
        expected: The names of all columns that the evaluation will look for.
        outputs: The names of the data's columns that hold a model's outputs.

    Raises:
        DataError: If the tables differ in their ids, or in a column other than a target that both have.
    """
    label_id, target_names, supplied = choose_label_columns(columns, expected, outputs, labels.columns)
    data_id = require_column(columns.id or "", data.columns, "the id")
    # The labels' columns get temporary names, since the data may have columns of the same names.
    aliases = {name: f"metricspec_label_{index}" for index, name in enumerate(supplied)}
    keyed_data = data.withColumn(_JOIN_KEY, sql.expr(build_spark_id_sql(data_id)))
    keyed_labels = labels.select(
        sql.expr(build_spark_id_sql(label_id)).alias(_JOIN_KEY),
        *(_refer_to(supplied[name]).alias(alias) for name, alias in aliases.items()),
    )
    refuse_mismatched_ids(_find_id_problems(keyed_data, keyed_labels, may_repeat=bool(columns.repeat)), data_id)

    table = keyed_data.join(keyed_labels, _JOIN_KEY)
    for name, alias in aliases.items():
        name_in_data = find_column(name, data.columns)
        if name_in_data:
            if name not in target_names.values():
                _require_agreement(table, name_in_data, alias)
            table = table.drop(_refer_to(name_in_data))
        table = table.withColumnRenamed(alias, name)
    return table.drop(_JOIN_KEY), target_names


def _find_id_problems(data: Any, labels: Any, may_repeat: bool) -> dict[str, IdProblem]:
    """Return the problems that any id has, by description. The data's ids `may_repeat` in a cross-validation."""
    data_counts = data.groupBy(_JOIN_KEY).agg(sql.count("*").alias("data_rows"))
    label_counts = labels.groupBy(_JOIN_KEY).agg(sql.count("*").alias("label_rows"))
    counts = data_counts.join(label_counts, _JOIN_KEY, "full")
    conditions = {
        "missing": f"{_JOIN_KEY} is null",
        "repeated in the data": "false" if may_repeat else "data_rows > 1",
        "repeated in the labels": "label_rows > 1",
        "in the data only": "label_rows is null",
        "in the labels only": "data_rows is null",
    }
    totals = counts.agg(*(sql.expr(f"count_if({condition})") for condition in conditions.values())).first()
    return {
        description: IdProblem(total, _collect_example_ids(counts, condition))
        for (description, condition), total in zip(conditions.items(), totals, strict=True)
        if total
    }


def _require_agreement(table: Any, name_in_data: str, label_alias: str) -> None:
    differs = ~_refer_to(name_in_data).eqNullSafe(sql.col(label_alias))
    differing_ids = _collect_example_ids(table, differs)
    if differing_ids:
        raise make_disagreement_error(name_in_data, differing_ids[0])


def _collect_example_ids(table: Any, condition: Any) -> list[object]:
    rows = table.where(condition).select(_JOIN_KEY).limit(MAX_EXAMPLE_IDS).collect()
    return [row[0] for row in rows]


def _refer_to(column_name: str) -> Any:
    return sql.col(quote_for_spark(column_name))
