"""A Spark table of predictions with its targets from a second table. It follows the rules of `joined.py`."""

from collections.abc import Sequence
from typing import Any

from pyspark.sql import functions as sql

from .batch import find_column, require_column, spark_id, spark_name
from .join import EXAMPLE_IDS, disagreement, label_columns, mismatch
from .roles import Columns


def joined_on_spark(
    data: Any, labels: Any, columns: Columns, expected: Sequence[str], outputs: Sequence[str]
) -> tuple[Any, dict[str, str]]:
    """The joined table, and the names of the targets in it."""
    label_id, targets, supplied = label_columns(columns, expected, outputs, labels.columns)
    id_column = require_column(columns.id or "", data.columns, "the id")
    aliases = {name: f"metricspec_label_{at}" for at, name in enumerate(supplied)}
    ours = data.withColumn("metricspec_id", sql.expr(spark_id(id_column)))
    theirs = labels.select(
        sql.expr(spark_id(label_id)).alias("metricspec_id"),
        *(_column(supplied[name]).alias(alias) for name, alias in aliases.items()),
    )
    counts = [
        one.groupBy("metricspec_id").agg(sql.count("*").alias(side)) for one, side in ((ours, "a"), (theirs, "b"))
    ]
    both = counts[0].join(counts[1], "metricspec_id", "full")
    faults = {
        "missing": "metricspec_id is null",
        "repeated in the data": "false" if columns.repeat else "a > 1",
        "repeated in the labels": "b > 1",
        "in the data only": "b is null",
        "in the labels only": "a is null",
    }
    totals = both.agg(*(sql.expr(f"count_if({fault})") for fault in faults.values())).first()
    problems = {kind: (n, _examples(both, faults[kind])) for kind, n in zip(faults, totals, strict=True) if n}
    if error := mismatch(problems, id_column):
        raise error
    table = ours.join(theirs, "metricspec_id")
    for name, alias in aliases.items():
        if twin := find_column(name, data.columns):
            if name not in targets.values() and (
                differing := _examples(table, ~_column(twin).eqNullSafe(sql.col(alias)))
            ):
                raise disagreement(twin, differing[0])
            table = table.drop(_column(twin))
        table = table.withColumnRenamed(alias, name)
    return table.drop("metricspec_id"), targets


def _column(name: str) -> Any:
    return sql.col(spark_name(name))


def _examples(table: Any, condition: Any) -> list[object]:
    return [row[0] for row in table.where(condition).select("metricspec_id").limit(EXAMPLE_IDS).collect()]
