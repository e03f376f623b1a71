"""Monitoring on Spark, against the same watch on one machine."""

import os
import sys

import pandas as pd
import pytest
from monitored import simulate
from outcomes import codes

pytestmark = pytest.mark.spark


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
        "spark.connect.grpc.binding.address": "127.0.0.1",
    }
    builder = SparkSession.builder.config(map=settings)
    session = (builder.remote if "METRICSPEC_SPARK_CONNECT" in os.environ else builder.master)("local[2]").getOrCreate()
    yield session
    session.stop()


@pytest.mark.parametrize(("task", "keys"), [("binary", ["id"]), ("ranking", ["query", "item"])])
def test_late_labels_on_spark_give_the_same_watch(spark, task, keys):
    case = simulate(task, weeks=3, rows=100, reference_rows=300, worse_from=1, drift=["region"])
    if task == "binary":
        case.spec |= {"columns": {"score": "score", "id": "id"}, "metrics": ["accuracy"]}
    data = case.data.drop(columns="target").astype({"scored_at": str})
    tables = {
        "data": data[data.id >= 310],
        "reference": case.reference,
        "labels": case.data[case.data.week < 2][[*keys, "target"]],
    }
    expected = case.watch(**tables)
    watch = case.watch(**{name: spark.createDataFrame(table) for name, table in tables.items()})
    pd.testing.assert_frame_equal(watch.to_frame(), expected.to_frame())
    assert [period.labelled for period in watch.periods] == [90, 100, 0]
    assert codes(watch) == codes(expected)


def test_data_on_spark_needs_no_column_for_its_target(spark):
    case = simulate("regression", weeks=2, rows=100, reference_rows=300)
    data = spark.createDataFrame(case.data.drop(columns="target").astype({"scored_at": str}))
    watch = case.watch(data, reference=spark.createDataFrame(case.reference))
    assert [(period.rows, period.labelled) for period in watch.periods] == [(100, 0)] * 2
    assert "spark_rows_without_id" in codes(watch)
