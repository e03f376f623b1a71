"""A run says what it was judged against, at which threshold, and on which columns."""

import json
import time

import mlflow
import pytest
from commands import cli
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score
from tracked import make_scores, new_store

import mlflow_metricspec as ms
from mlflow_metricspec.tracking import models

CHAMPION = "models:/churn@champion"
DATA = make_scores().rename(columns={"score": "x"})[["x", "target"]]
MODEL = LogisticRegression().fit(DATA[["x"]], DATA.target)
SCORE = MODEL.predict_proba(DATA[["x"]])[:, 1]
SPEC = {
    "task": "binary",
    "threshold": 0.3,
    "metrics": ["precision"],
    "intervals": {"resamples": 100},
    "gates": [{"metric": "precision", "better_by": 0}],
    "artifacts": [],
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with new_store(tmp_path_factory.mktemp("record")) as client:
        with mlflow.start_run():
            options = {"pip_requirements": [], "serialization_format": "cloudpickle"}
            logged = mlflow.sklearn.log_model(MODEL, "m", **options)
        yield client, logged


@pytest.fixture
def client(store):
    client, logged = store
    mlflow.register_model(logged.model_uri, "churn")
    client.set_registered_model_alias("churn", "champion", 1)
    yield client
    client.delete_registered_model("churn")


def evaluate_through_mlflow(spec, model=CHAMPION, data=DATA, **options):
    options = {"targets": "target", "model_type": "classifier", "evaluators": "metricspec"} | options
    with mlflow.start_run() as run:
        mlflow.models.evaluate(model, data, evaluator_config={"spec": spec}, **options)
    return ms.load_result(run.info.run_id)


def evaluate_directly(spec):
    return ms.evaluate(spec, DATA, model=CHAMPION)


def test_the_version_behind_an_alias_is_stored_and_shown(client, tmp_path):
    result = evaluate_directly(SPEC | {"baseline": CHAMPION})
    named = "models:/churn@champion (models:/churn/1)"
    client.delete_registered_model_alias("churn", "champion")
    assert ms.load_result(result.run_id).baseline.name == named
    assert client.get_run(result.run_id).data.tags["metricspec.baseline"] == named
    assert named in mlflow.artifacts.load_text(f"runs:/{result.run_id}/metricspec.html")
    assert ms.compute(SPEC, DATA, model=MODEL, baseline="models:/churn/1").baseline.name == "models:/churn/1"


@pytest.mark.parametrize("evaluate", [evaluate_directly, evaluate_through_mlflow])
@pytest.mark.parametrize("tag", ["metricspec.threshold", "metricspec_threshold"])
@pytest.mark.parametrize(("locked", "applied"), [([], 0.8), (["threshold"], 0.3)])
def test_a_tagged_champion_is_judged_at_the_same_threshold_as_candidate_and_as_baseline(
    client, evaluate, tag, locked, applied
):
    client.set_model_version_tag("churn", 1, tag, "0.8")
    spec = SPEC | {"baseline": CHAMPION, "locked": locked}
    result = evaluate(spec)
    assert (result.threshold, result.baseline.threshold, result.values[0].delta) == (applied, applied, 0)
    assert result.metrics["precision"] == pytest.approx(precision_score(DATA.target, applied <= SCORE))
    assert result.spec.fingerprint == ms.load_spec(spec).fingerprint
    assert sum(
        "tagged with the threshold 0.8" in warning and "locked" in warning for warning in result.warnings
    ) == len(locked)
    # The run is found again as an evaluation at that threshold.
    assert ms.compute(spec, DATA, model=MODEL, baseline=CHAMPION).baseline.run_id == result.run_id


def test_two_threshold_tags_that_disagree_are_refused(client):
    client.set_model_version_tag("churn", 1, "metricspec.threshold", "0.8")
    client.set_model_version_tag("churn", 1, "metricspec_threshold", "0.7")
    with pytest.raises(ms.MetricSpecError, match=r"metricspec\.threshold = 0\.8 and metricspec_threshold = 0\.7"):
        evaluate_directly(SPEC)


def test_the_evaluator_does_not_guess_between_two_versions_of_one_model(client, store):
    mlflow.register_model(store[1].model_uri, "churn", tags={"metricspec.threshold": "0.8"})
    result = evaluate_through_mlflow(SPEC)
    assert result.threshold == 0.3
    assert any("'models:/churn/1'" in warning and "'models:/churn/2'" in warning for warning in result.warnings)
    assert ms.compute(SPEC, DATA, model="models:/churn/2").threshold == 0.8


@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
def test_the_newest_evaluation_wins_whichever_search_finds_it(client, monkeypatch, order):
    monkeypatch.setattr(models, "_EXPERIMENTS_PER_SEARCH", 1)
    for name in order:
        time.sleep(0.01)
        newest = ms.evaluate(SPEC, DATA, model=CHAMPION, experiment=name)
    assert ms.compute(SPEC, DATA, model=MODEL, baseline=CHAMPION).baseline.run_id == newest.run_id


WITH_PREDICTIONS = DATA.assign(p=SCORE, other=1 - DATA.target)


def test_a_call_cannot_overrule_a_locked_target(client):
    locked = SPEC | {"locked": ["columns"]}
    with pytest.raises(ms.SpecError, match=r"targets='other'.*locks `columns.target` as 'target'"):
        evaluate_through_mlflow(locked, None, WITH_PREDICTIONS, predictions="p", targets="other")
    upper = WITH_PREDICTIONS.rename(columns={"target": "Target"})
    assert evaluate_through_mlflow(locked, None, upper, predictions="p", targets="Target").data.rows == len(DATA)


def test_a_run_records_the_columns_that_it_used(client):
    result = evaluate_through_mlflow(
        SPEC | {"score_kind": "positive"}, None, WITH_PREDICTIONS, predictions="p", targets="other"
    )
    columns = {"target": "other", "score": "p"}
    assert result.to_dict()["used"] == {"columns": columns}
    assert json.loads(client.get_run(result.run_id).data.tags["metricspec.columns"]) == columns
    assert "target column other" in cli("compare", result.run_id, result.run_id).stdout
    used = evaluate_directly(SPEC).to_dict()["used"]
    assert (used.pop("inputs").keys(), used) == ({"x"}, {"columns": {"target": "target"}})
