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


def test_late_labels_on_spark_give_the_same_watch(spark):
    case = simulate("binary", weeks=3, rows=100, reference_rows=300, worse_from=1, drift=["region"])
    case.spec |= {"columns": {"score": "score", "id": "id"}, "metrics": ["accuracy"]}
    data = case.data.drop(columns="target").astype({"scored_at": str})
    tables = {
        "data": data[data.id >= 310],
        "reference": case.reference,
        "labels": case.data[case.data.week < 2][["id", "target"]],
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


def test_the_mix_and_the_estimates_on_spark_equal_those_on_one_machine(spark):
    case = simulate("binary", weeks=2, rows=200, reference_rows=400, adjust_for=["region"])
    case.spec |= {"columns": {"score": "score", "id": "id"}, "metrics": ["roc_auc"]}
    data = case.data.astype({"scored_at": str})
    data.loc[(data.week == 1) & (data.region == data.region[0]), "region"] = "abroad"
    expected = case.watch(data)
    watch = case.watch(spark.createDataFrame(data), reference=spark.createDataFrame(case.reference))
    pd.testing.assert_frame_equal(watch.to_frame(), expected.to_frame())
    value = watch.periods[1].metrics["roc_auc"]
    assert value.within and value.estimated and {"new_group", "group_lacking"} <= set(codes(watch))
