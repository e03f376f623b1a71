"""Spark with separate executor processes, against the same evaluation on one machine.

With METRICSPEC_SPARK_CONNECT set, the session is one of Spark Connect.
"""

import os
import sys

import numpy as np
import pandas as pd
import pytest
from isolation import isolated
from mlflow import MlflowClient
from outcomes import codes, refused
from sklearn import metrics as sk
from task_cases import TASKS, case

import mlflow_metricspec as ms
from mlflow_metricspec.core import limits
from mlflow_metricspec.plugins import registry

pytestmark = pytest.mark.spark

ROWS = 20_000
COMMON = {"slices": {"region": None, "age": {"bins": [30, 50]}}, "intervals": {"resamples": 200}}
SPECS = {
    "binary": {
        "task": "binary",
        "positive_label": "churn",
        "columns": {"target": "label", "score": "p.churn", "weight": "w", "id": "id"},
        "metrics": ["roc_auc", "average_precision", "log_loss", "f1", {"cost": {"false_negative": {"column": "age"}}}],
    },
    "regression": {
        "task": "regression",
        "columns": {"target": "y", "prediction": "z", "id": "id"},
        "metrics": ["mae", "r2", "median_absolute_error", "max_error", "huber"],
        "artifacts": ["errors"],
    },
    "multiclass": {
        "task": "multiclass",
        "columns": {"target": "kind", "score": {name: f"p_{name}" for name in "abc"}, "id": "id"},
        "metrics": ["accuracy", "f1", "roc_auc", "log_loss"],
    },
    "labels only": {
        "task": "multiclass",
        "columns": {"target": "kind", "prediction": "guess", "id": "id"},
        "metrics": ["accuracy", "kappa"],
    },
}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
    os.environ["SPARK_WORKER_DIR"] = str(folder := tmp_path_factory.mktemp("spark"))
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.maxResultSize": "8m",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(folder),
    }
    builder = SparkSession.builder.config(map=settings | {"spark.connect.grpc.binding.address": "127.0.0.1"})
    connects = "METRICSPEC_SPARK_CONNECT" in os.environ
    session = (builder.remote if connects else builder.master)("local-cluster[2,1,1024]").getOrCreate()
    assert ("connect" in type(session).__module__) == connects
    yield session
    session.stop()


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    score, y, shares = rng.random(ROWS), rng.normal(10, 3, ROWS), rng.dirichlet([1, 1, 1], ROWS)
    return pd.DataFrame(
        {
            "id": [f"account-{row}" for row in range(ROWS)],
            "label": np.where(rng.random(ROWS) < score, "churn", "stay"),
            "p.churn": score,
            "w": rng.integers(0, 4, ROWS) / 2,
            "y": y,
            "z": y + rng.normal(size=ROWS),
            "kind": np.array(list("abc"))[(shares + rng.random((ROWS, 3))).argmax(axis=1)],
            "guess": np.array(list("abc"))[shares.argmax(axis=1)],
            **{f"p_{name}": shares[:, at] for at, name in enumerate("abc")},
            "region": rng.choice(["east", "Zürich", None], ROWS),
            "age": rng.integers(18, 80, ROWS),
        }
    )


@pytest.fixture(scope="module")
def frame(spark, table, tmp_path_factory):
    """The table in another order, in three files."""
    folder, shuffled = tmp_path_factory.mktemp("parquet"), table.sample(frac=1, random_state=0)
    for part in range(3):
        shuffled[part::3].to_parquet(folder / f"{part}.parquet", index=False)
    return spark.read.parquet(str(folder)).repartition(3).cache()


def assert_same(on_spark, local):
    assert on_spark.data == local.data
    pd.testing.assert_frame_equal(on_spark.to_frame(), local.to_frame(), rtol=1e-9)


@pytest.mark.parametrize("name", SPECS)
def test_values_intervals_slices_and_charts_equal_the_local_ones(frame, table, name):
    spec = SPECS[name] | COMMON
    on_spark, local = ms.compute(spec, frame), ms.compute(spec, table)
    assert_same(on_spark, local)
    assert list(on_spark.charts) == list(local.charts) != []
    for key, chart in local.charts.items():
        pd.testing.assert_frame_equal(pd.DataFrame(on_spark.charts[key].table), pd.DataFrame(chart.table))


def test_a_logged_spark_run_pairs_with_a_local_one(frame, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    spec = SPECS["regression"] | {"intervals": {}, "gates": [{"metric": "mae", "better_by": 0}], "artifacts": None}
    worse = ms.compute(spec, table.assign(z=table.z + 0.3))
    logged = ms.evaluate(spec, frame, baseline=worse)
    assert logged.verdict == "pass"
    pd.testing.assert_frame_equal(logged.to_frame(), ms.compute(spec, table, baseline=worse).to_frame(), rtol=1e-6)
    assert MlflowClient().get_run(logged.run_id).data.metrics["mae"] == pytest.approx((table.y - table.z).abs().mean())
    other = ms.evaluate(spec | {"gates": []}, frame.withColumn("age", frame.age + 1))
    ours, theirs = (MlflowClient().get_run(one.run_id).inputs.dataset_inputs[0].dataset for one in (logged, other))
    assert ours.digest != theirs.digest and '{"type": "long", "name": "age"}' in ours.schema
    assert sum(logged.charts["residuals"].table["weight"]) == ROWS


def test_a_plugin_that_is_not_installed_runs_on_the_executors(frame, table):
    driver = os.getpid()

    class Quartic(ms.RowLoss):
        name = "quartic"

        def loss(self, target, prediction):
            assert os.getpid() != driver
            return (target - prediction) ** 4

    with isolated():
        ms.register(Quartic)
        result = ms.compute(SPECS["regression"] | {"metrics": ["quartic"], "artifacts": []}, frame)
    assert result.metrics["quartic"] == pytest.approx(((table.y - table.z) ** 4).mean())


def test_a_plugin_file_travels_to_the_executors(frame, table, tmp_path):
    (tmp_path / "cubic.py").write_text(
        "import mlflow_metricspec as ms\n"
        "def cube(error):\n    return abs(error) ** 3\n"
        "class Cubic(ms.RowLoss):\n    name = 'cubic'\n"
        "    def loss(self, target, prediction):\n        return cube(target - prediction)\n"
        "@ms.hookimpl\ndef metricspec_metrics():\n    return [Cubic]\n"
    )
    with isolated():
        registry.load_file(tmp_path / "cubic.py")
        result = ms.compute(SPECS["regression"] | {"metrics": ["cubic"], "artifacts": []}, frame)
    assert result.metrics["cubic"] == pytest.approx(((table.y - table.z).abs() ** 3).mean())


def test_binned_ranks_keep_their_bound(frame, table, monkeypatch):
    monkeypatch.setattr(limits, "EXACT_VALUES", 1000)
    value = ms.compute(SPECS["binary"] | {"metrics": ["roc_auc"], "artifacts": []}, frame).values[0]
    exact = sk.roc_auc_score(table.label == "churn", table["p.churn"], sample_weight=table.w)
    assert abs(value.value - exact) <= value.error_bound < 1e-3


def test_bad_input_on_an_executor_is_a_plain_error(frame):
    from pyspark.sql.functions import expr

    with pytest.raises(ms.DataError, match=r"'z' has a missing value .* of partition"):
        ms.compute(SPECS["regression"], frame.withColumn("z", expr("if(age = 40, null, z)")))


def test_an_empty_frame_is_refused(frame):
    with pytest.raises(ms.DataError, match="no rows"):
        ms.compute(SPECS["regression"], frame.filter("age < 0"))


def test_plain_functions_and_models_are_refused(frame):
    with isolated():
        ms.register(ms.from_function(sk.d2_absolute_error_score, tasks=["regression"], better="higher", name="d2"))
        with pytest.raises(ms.DataError, match="in memory only"):
            ms.compute(SPECS["regression"] | {"metrics": ["d2"]}, frame)
    with pytest.raises(ms.DataError, match="spark_udf"):
        ms.compute(SPECS["regression"], frame, model=lambda rows: rows.y)


def test_a_spark_ml_vector_is_a_score_for_each_class(spark, tmp_path):
    from pyspark.ml.linalg import Vectors

    rows = [
        (0, Vectors.dense(0.7, 0.2, 0.1)),
        (1, Vectors.sparse(3, {1: 0.6, 2: 0.4})),
        (2, Vectors.dense(0.5, 0.1, 0.4)),
    ]
    frame = spark.createDataFrame(rows, ["target", "probability"])
    frame.write.parquet(str(tmp_path / "parquet"))
    frame.coalesce(1).write.json(str(tmp_path / "json"))
    spec = {"task": "multiclass", "columns": {"score": "probability"}, "metrics": ["log_loss"], "artifacts": []}
    for data in (frame, frame.toPandas(), tmp_path / "parquet", next((tmp_path / "json").glob("*.json"))):
        assert ms.compute(spec, data).metrics["log_loss"] == pytest.approx(-np.log([0.7, 0.6, 0.4]).mean())


def test_labels_join_on_spark(spark, table):
    spec = {
        "task": "regression",
        "columns": {"target": "y", "prediction": "z", "id": "id", "weight": "w"},
        "metrics": ["mae"],
        "artifacts": [],
    }
    table = table[:500]
    data, labels = (spark.createDataFrame(table[names]) for names in (["id", "z", "w"], ["id", "y", "w"]))
    result, whole = ms.compute(spec, data, labels=labels), ms.compute(spec, table)
    assert (result.data, result.metrics) == (whole.data, pytest.approx(whole.metrics))
    with pytest.raises(ms.DataError, match="1 in the labels only, such as 'account-7'"):
        ms.compute(spec, data.where("id != 'account-7'"), labels=labels)
    with pytest.raises(ms.DataError, match="column 'w', and they differ"):
        ms.compute(spec, data.selectExpr("id", "z", "w + 1 as w"), labels=labels)


def test_a_confidence_and_repeated_ids_are_noticed_across_partitions(spark):
    frame = spark.createDataFrame(
        [(at % 99, at % 2, at % 2, 0.6 + at / 1000) for at in range(100)],
        "id int, target int, prediction int, score double",
    ).repartition(5)
    spec = {"task": "binary", "columns": {"id": "id"}, "metrics": ["roc_auc"], "artifacts": []}
    with pytest.raises(ms.DataError, match="score_kind: confidence"):
        ms.compute(spec | {"columns": {}}, frame)
    with refused("repeated_ids"):
        ms.compute(spec | {"score_kind": "confidence"}, frame)


def test_rows_without_an_id_get_a_note_and_still_pass(spark):
    frame = spark.createDataFrame([(at % 2, at % 2) for at in range(400)], "target int, prediction int")
    gates = [{"metric": "accuracy", "at_least": 0.9}]
    result = ms.compute({"task": "binary", "metrics": ["accuracy"], "gates": gates, "artifacts": []}, frame)
    assert (result.verdict, codes(result)) == ("pass", ["spark_rows_without_id"])


def test_folds_a_tuned_threshold_and_a_column_baseline_equal_the_local_ones(spark, table):
    rows = table[:3000][["id", "label", "p.churn", "p_a", "w", "age", "region"]]
    folded = pd.concat(
        [rows[:2000].assign(repeat=n, fold=lambda t, n=n: t["id"].rank() // (n + 1) % 4) for n in (0, 1)]
    )
    spec = {**SPECS["binary"], "slices": ["region"], "intervals": {}, "artifacts": [], "threshold": {"best": "f1"}}
    spec["columns"] = {**spec["columns"], "fold": "fold", "repeat": "repeat"}
    frame, tuning = (spark.createDataFrame(one).repartition(2) for one in (folded, rows[2000:]))
    local, remote = (
        ms.compute(spec, data, baseline="column:p_a", tune_on=other)
        for data, other in ((folded, rows[2000:]), (frame, tuning))
    )
    assert (remote.threshold, remote.baseline.threshold) == (local.threshold, local.baseline.threshold)
    pd.testing.assert_frame_equal(remote.to_frame(), local.to_frame())
    again = spark.createDataFrame(folded[folded["w"] > 0].dropna()[:1])  # a row of weight 0 is left out unseen
    with pytest.raises(ms.DataError, match="once in each repeat"):
        ms.compute(spec, frame.union(again), threshold=0.5)


def test_periods_quantiles_gaps_and_findings_equal_the_local_ones(spark, table, tmp_path):
    at = pd.date_range("2026-01-01", periods=ROWS, freq="7min", tz="UTC").as_unit("us")
    weak = np.where((table.region == "east") & (table.age >= 60), 3, 1)
    local = table.assign(at=at, day=at.strftime("%d/%m/%Y"), z=table.y + weak * (table.z - table.y), old=table.z)
    local.to_parquet(tmp_path / "data.parquet", index=False)
    slices = {name: {"period": "week"} for name in ("at", "day")} | {"age": {"bins": {"quantiles": 3}}}
    gates = [{"metric": "mae", "across": "age", "gap_at_most": 0.1}]
    spec = SPECS["regression"] | {"metrics": ["mae"], "slices": slices, "intervals": {}, "gates": gates, "discover": {}}
    zone = spark.conf.get("spark.sql.session.timeZone")
    try:
        spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
        on_spark = ms.compute(spec, spark.read.parquet(str(tmp_path)).repartition(3), baseline="column:old")
    finally:
        spark.conf.set("spark.sql.session.timeZone", zone)
    expected = ms.compute(spec, local.assign(at=at.tz_convert("Asia/Tokyo")), baseline="column:old")
    assert_same(on_spark, expected)
    assert (on_spark.verdict, on_spark.used, on_spark.search.columns) == (
        "fail",
        expected.used,
        expected.search.columns,
    )
    ours, theirs = (pd.DataFrame(one.to_dict()["discovered"]) for one in (on_spark, expected))
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-6)
    assert list(ours["where"]) == [{"region": ["east"], "age": {"from": 60, "to": None}}] * 2


def on_spark(spark, table, folder):
    """In another order, and with each query or series spread over the partitions."""
    table.sample(frac=1, random_state=0).to_parquet(folder, index=False)
    return spark.read.parquet(str(folder)).repartition(3)


@pytest.mark.parametrize("kind", TASKS[3:], ids=lambda kind: kind.name)
def test_the_other_tasks_equal_the_local_ones(spark, kind, tmp_path):
    one = case(kind, 3000)
    history = None if one.history is None else on_spark(spark, one.history, tmp_path / "history")
    found, local = one.compute(on_spark(spark, one.table, tmp_path / "data"), history=history), one.compute()
    assert_same(found, local)
    assert list(found.charts) == list(local.charts)


def test_judgements_meet_their_queries_and_a_fault_names_its_query(spark, tmp_path):
    table = case(TASKS[4], 300).table
    run, labels = (
        table[table["query"] > 9][["query", "item", "score"]],
        table[table["query"] < 290].drop(columns="score"),
    )
    spec = {"extends": "builtin:ranking", "slices": ["part"]}
    judged = on_spark(spark, labels.astype({"query": str}), tmp_path / "labels")
    assert_same(
        ms.compute(spec, on_spark(spark, run, tmp_path / "run"), labels=judged), ms.compute(spec, run, labels=labels)
    )
    with pytest.raises(ms.DataError, match=r"row \d+ of partition \d, but the query '10' already has this item"):
        ms.compute(spec, on_spark(spark, pd.concat([run, run[:1]]), tmp_path / "twice"), labels=judged)


def test_a_state_past_the_drivers_limit_comes_in_shares(spark, tmp_path):
    random, rows = np.random.default_rng(0), 600_000
    score = random.random(rows).round(3)
    table = pd.DataFrame({"id": np.arange(rows), "target": random.random(rows) < score, "score": score})
    table = table.assign(w=random.random(rows) + 1, shop=np.arange(rows) % 300)
    table.to_parquet(tmp_path / "data.parquet")
    frame = spark.read.parquet(str(tmp_path / "data.parquet"))
    spec = {"task": "binary", "metrics": ["roc_auc"], "columns": {"id": "id", "weight": "w"}, "artifacts": []}
    sliced = spec | {"slices": ["shop"], "intervals": {"resamples": 200}}
    with pytest.raises(ms.DataError, match=r"One statistic .* takes \d+ MB.* 7 MB .*Raise spark.driver.maxResultSize"):
        ms.compute(sliced, frame)
    fewer = table[:250_000]
    assert_same(ms.compute(sliced, frame.where("id < 250000")), ms.compute(sliced, fewer))
