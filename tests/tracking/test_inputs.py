"""The links of a run to its dataset and its model."""

import json

import mlflow
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from stand_ins import in_front_of, refusal
from tracked import HAS_LOGGED_MODELS, SPEC, new_store, scores, using

import mlflow_metricspec as ms
from mlflow_metricspec.sources import open_source
from mlflow_metricspec.table import outline

with_logged_models = pytest.mark.skipif(not HAS_LOGGED_MODELS, reason="MLflow 2 has no logged models")

DATA = scores().assign(age=np.arange(600) % 70)


@pytest.fixture
def client(tmp_path):
    with new_store(tmp_path) as client:
        yield client


def dataset_of(data, **more):
    [logged] = mlflow.get_run(ms.evaluate(SPEC, data, **more).run_id).inputs.dataset_inputs
    return logged.dataset


def saved(method, name, **options):
    return lambda frame: (getattr(frame, method)(name, **options), name)[1]


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame.copy,
        lambda frame: frame.to_dict("list"),
        lambda frame: pl.DataFrame(frame.to_dict("list")),
        pa.Table.from_pandas,
        saved("to_csv", "data.csv", index=False),
        saved("to_parquet", "data.parquet"),
        saved("to_json", "data.jsonl", orient="records", lines=True),
        saved("to_excel", "data.xlsx", index=False),
    ],
)
def test_each_table_is_a_dataset_of_its_own_with_its_rows_and_schema(client, form):
    table = form(DATA)
    first, again, other = dataset_of(table), dataset_of(table), dataset_of(form(DATA.assign(age=DATA.age[::-1].values)))
    assert first.digest == again.digest != other.digest
    assert first.name == (table if isinstance(table, str) else f"churn-{first.digest[:8]}")
    assert json.loads(first.profile)["num_rows"] == 600
    schema = mlflow.types.Schema.from_json(json.dumps(json.loads(first.schema)["mlflow_colspec"]))
    types = {column.name: column.type.name for column in schema}
    assert types == {"id": "long", "target": "long", "region": "string", "score": "double", "age": "long"}


def test_the_prefix_names_it_and_labels_are_part_of_it(client):
    assert dataset_of(DATA, prefix="test").name == "test"
    first, second = (
        dataset_of(DATA.drop(columns="target"), labels=DATA[["id", "target"]].assign(rater=name)) for name in "ab"
    )
    assert first.digest != second.digest
    assert '"target"' in first.schema


def test_columns_that_no_spec_could_read_do_no_harm(client):
    odd = {"image": np.zeros((600, 2, 2)), "thing": [object()] * 600, "tokens": [[1, 2]] * 600, "raw": [b"\xff"] * 600}
    odd |= {"when": pd.date_range("2026", periods=600), "kind": pd.Categorical(["a", None] * 300), 7: [None] * 600}
    assert '"any", "name": "image"' in dataset_of(DATA.to_dict("list") | odd).schema


@pytest.mark.parametrize("form", [pd.DataFrame.copy, saved("to_parquet", "data.parquet"), saved("to_csv", "data.csv")])
def test_a_large_table_is_sampled_from_end_to_end(tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(outline, "_MAX_SAMPLED_CELLS", 100)
    monkeypatch.setattr(outline, "_MAX_SAMPLED_BYTES", 100)
    tables = DATA, DATA, DATA.assign(age=DATA.age.where(DATA.id < 550, 99))
    first, again, other = (open_source(form(table), ["target"]).outline().digest for table in tables)
    assert first == again != other


def logged_model():
    with mlflow.start_run():
        fitted = LogisticRegression().fit(DATA[["score"]].rename(columns={"score": "x"}), DATA.target)
        return mlflow.sklearn.log_model(fitted, name="model", pip_requirements=[])


def metrics_on(info):
    return sorted(metric.key for metric in mlflow.get_logged_model(info.model_id).metrics or ())


def through_mlflow(model, data):
    config = {"evaluators": "metricspec", "evaluator_config": {"spec": SPEC}}
    return mlflow.models.evaluate(model, data, targets="target", model_type="classifier", **config)


@with_logged_models
@pytest.mark.parametrize("evaluate", [lambda model, data: ms.evaluate(SPEC, data, model), through_mlflow])
def test_only_the_model_that_was_evaluated_gets_the_metrics(client, evaluate):
    good, other, data = logged_model(), logged_model(), DATA.rename(columns={"score": "x"})
    mlflow.register_model(other.model_uri, "other")
    with mlflow.set_active_model(model_id=good.model_id):
        assert evaluate(lambda table: 1 - table["x"].to_numpy(), data).metrics["roc_auc"] < 0.5
        evaluate("models:/other/1", data)
        assert (metrics_on(good), metrics_on(other)) == ([], ["f2", "roc_auc"])
        evaluate(good.model_uri, data)
        with mlflow.start_run():
            mlflow.log_metrics({"own": 1})
    assert metrics_on(good) == ["f2", "own", "roc_auc"]


@with_logged_models
@pytest.mark.xdist_group("server")
def test_mlflows_evaluate_returns_the_metrics_to_a_user_who_may_not_update_the_model(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def handle(request):
        updates_model = "log-batch" in request.path and b'"model_id": "m-' in request.body
        return refusal(403, "PERMISSION_DENIED", "No.") if updates_model else request.forwarded()

    with using(server.url):
        model = mlflow.pyfunc.load_model(logged_model().model_uri)
    with in_front_of(server, handle) as url, using(url):
        result = through_mlflow(model, DATA.rename(columns={"score": "x"}))
        history = mlflow.MlflowClient().get_metric_history(result.run_id, "roc_auc")
    assert type(result.metrics) is dict
    assert result.metrics.keys() == {"f2", "roc_auc"}
    assert [point.value for point in history] == [result.metrics["roc_auc"]]


@with_logged_models
@pytest.mark.xdist_group("server")
@pytest.mark.parametrize(
    ("refused", "times", "warning"),
    [
        (b'"datasets"', 1, None),
        (b'"datasets"', 9, "dataset"),
        (b'"models"', 9, "model"),
        (b'"model_id": "m-', 9, "model"),
    ],
)
def test_a_link_that_is_refused_costs_only_a_warning(server, tmp_path, monkeypatch, caplog, refused, times, warning):
    monkeypatch.chdir(tmp_path)
    replies = [refusal(400, "BAD_REQUEST", "Duplicate key. [SQL: INSERT INTO datasets]")] * times

    def handle(request):
        is_link = refused in request.body and ("model_id" not in str(refused) or "log-batch" in request.path)
        return replies.pop() if is_link and replies else request.forwarded()

    with using(server.url):
        model = mlflow.pyfunc.load_model(logged_model().model_uri)
    with in_front_of(server, handle) as url, using(url):
        result = ms.evaluate(SPEC, DATA.rename(columns={"score": "x"}), model)
        run = mlflow.get_run(result.run_id)
    assert (run.data.metrics["roc_auc"], len(run.inputs.dataset_inputs)) == (
        result.metrics["roc_auc"],
        warning != "dataset",
    )
    said = [line for line in caplog.messages if "link" in line]
    assert [f"link to the {warning}," in line and "SQL" not in line for line in said] == [True] * bool(warning)
