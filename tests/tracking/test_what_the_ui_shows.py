"""What MLflow's tables, filters and model pages show of a run."""

import mlflow
import pytest
from sklearn.linear_model import LogisticRegression
from tracked import HAS_LOGGED_MODELS, SPEC, make_scores, new_store

import mlflow_metricspec as ms
from mlflow_metricspec.charts import canvas

FAILING = {**SPEC, "gates": [{"metric": "roc_auc", "at_least": 0.99}]}


@pytest.fixture
def client(tmp_path):
    with new_store(tmp_path) as client:
        yield client


@pytest.fixture
def picture_texts(monkeypatch):
    """Return a list that gains the texts of each picture that is drawn."""
    texts = []
    render_png = canvas.render_png

    def record_and_render(figure):
        legend_texts = [text for legend in figure.legends for text in legend.texts]
        texts.append([text.get_text() for text in (*figure.texts, *legend_texts)])
        return render_png(figure)

    monkeypatch.setattr(canvas, "render_png", record_and_render)
    return texts


def test_one_filter_finds_every_run_with_a_failed_gate(client):
    failed = {ms.evaluate(FAILING, make_scores()).run_id}
    for specs in ([SPEC, FAILING], [FAILING, SPEC, {**SPEC, "gates": []}], [SPEC, SPEC]):
        with mlflow.start_run() as run:
            for index, spec in enumerate(specs):
                ms.evaluate(spec, make_scores(), prefix=f"part/{index}")
        failed |= {run.info.run_id} if FAILING in specs else set()
    matching_runs = client.search_runs(["0"], "tags.`metricspec.worst_verdict` = 'fail'")
    assert {run.info.run_id for run in matching_runs} == failed and len(failed) == 3


def test_the_description_links_to_each_report_even_without_gates(client):
    run_id = ms.evaluate({**SPEC, "gates": []}, make_scores(), prefix="held out").run_id
    note = client.get_run(run_id).data.tags["mlflow.note.content"]
    assert f"[report](#/experiments/0/runs/{run_id}/artifacts/held%20out/metricspec.html?" in note


def test_pictures_name_their_run(client, picture_texts):
    spec = {**SPEC, "artifacts": ["roc", "confusion_matrix"]}
    first = ms.evaluate(spec, make_scores())
    ms.evaluate(spec, make_scores(), baseline=first, run_name="forest")
    with mlflow.start_run(run_name="boost"):
        ms.evaluate(spec, make_scores(), baseline=first, prefix="test")
    names = [client.get_run(first.run_id).info.run_name, "forest", "boost, test"]
    for name, roc, matrix in zip(names, picture_texts[::2], picture_texts[1::2], strict=True):
        assert (roc.count(name), matrix.count(name)) == (2, 1) and "Candidate" not in roc


def test_a_binary_run_logs_no_param_that_applies_only_to_multiclass_tasks(client):
    params = client.get_run(ms.evaluate(SPEC, make_scores()).run_id).data.params
    assert params == {"threshold": "0.4", "f2.metric": "f_alpha", "f2.alpha": "2"}


@pytest.mark.skipif(not HAS_LOGGED_MODELS, reason="MLflow 2 has no logged models")
def test_a_model_that_is_logged_after_its_evaluation_gets_no_point_of_a_curve(client):
    table = make_scores().rename(columns={"score": "feature"})
    model = LogisticRegression().fit(table[["feature"]], table["target"])
    with mlflow.start_run():
        result = ms.evaluate({**SPEC, "artifacts": ["roc", "precision_recall"]}, table, model=model)
        logged = mlflow.sklearn.log_model(model, name="model", pip_requirements=[])
    keys = {metric.key for metric in mlflow.get_logged_model(logged.model_id).metrics}
    assert "roc_auc" in keys and not any(key.startswith("curves/") for key in keys)
    assert sorted(point.step for point in client.get_metric_history(result.run_id, "curves/roc")) == list(range(1, 101))
