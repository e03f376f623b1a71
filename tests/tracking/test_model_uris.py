"""However a model is named, the right model is scored, at the threshold in its version's tag."""

import mlflow
import pytest
from churn_models import DATA, MODEL, OPPOSITE_MODEL, evaluate_through_mlflow, make_spec, save_model
from databricks_registry import databricks_registry
from evaluations import log_model
from outcomes import codes
from sklearn.metrics import recall_score, roc_auc_score
from tracked import HAS_LOGGED_MODELS, new_store, use_tracking_uri

import mlflow_metricspec as ms

pytestmark = pytest.mark.filterwarnings("ignore:.*(get_latest_versions|transition_model_version_stage):FutureWarning")

SCORE = MODEL.predict_proba(DATA[["x"]])[:, 1]
TAG = {"metricspec.threshold": "0.8"}
CATALOG_TAG = {"metricspec_threshold": "0.8"}
RECALL_AT_TAG = recall_score(DATA.target, SCORE >= 0.8)
# The gate on recall passes at the default threshold, and fails at the tag's.
SPEC = make_spec({"metric": "recall", "at_least": 0.5}, {"metric": "roc_auc", "at_least": 0.5})
RELATIVE_SPEC = make_spec({"metric": "recall", "no_worse_than": 0.1}, {"metric": "recall", "at_least": 0.5})

in_both_ways = pytest.mark.parametrize("evaluate", [ms.compute, evaluate_through_mlflow])


def list_verdicts(result):
    return [gate.verdict for gate in result.gates]


def download(uri, folder):
    return mlflow.artifacts.download_artifacts(uri, dst_path=str(folder))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A store with a tagged model from a run, another without a run, and the names of both in every form."""
    folder = tmp_path_factory.mktemp("uris")
    with new_store(folder) as client:
        logged = log_model(mlflow.sklearn, MODEL)
        mlflow.register_model(logged.model_uri, "churn", tags=TAG)
        client.set_registered_model_alias("churn", "champion", 1)
        client.transition_model_version_stage("churn", 1, "Production")
        saved = save_model(MODEL, folder / "saved")
        mlflow.register_model(saved, "runless", tags=TAG)
        other = save_model(OPPOSITE_MODEL, folder / "other")
        mlflow.register_model(other, "other", tags={"metricspec.threshold": "0.1"})
        names = {
            "version": "models:/churn/1",
            "alias": "models:/churn@champion",
            "stage": "models:/churn/Production",
            "latest": "models:/churn/latest",
            "model id": logged.model_uri,
            "run": f"runs:/{logged.run_id}/model",
            "version without a run": "models:/runless/1",
            "path": download(logged.model_uri, folder / "downloaded"),
            "path without a run": saved,
            "pyfunc": mlflow.pyfunc.load_model("models:/churn@champion"),
            "pyfunc without a run": mlflow.pyfunc.load_model("models:/runless/1"),
        }
        yield client, names


URI_FORMS = ["version", "alias", "stage", "latest", "model id", "run", "version without a run"]


@in_both_ways
@pytest.mark.parametrize("form", [*URI_FORMS, "path", "path without a run", "pyfunc", "pyfunc without a run"])
def test_a_candidate_is_judged_at_its_tag_however_it_is_named(store, evaluate, form):
    result = evaluate(SPEC, DATA, store[1][form])
    assert (result.threshold, result.verdict, codes(result)) == (0.8, "fail", [])
    assert result.metrics["recall"] == pytest.approx(RECALL_AT_TAG)


@pytest.mark.parametrize("form", URI_FORMS)
def test_a_baseline_is_judged_at_its_tag_however_it_is_named(store, form):
    result = ms.compute(RELATIVE_SPEC, DATA, MODEL, baseline=store[1][form])
    assert result.baseline.threshold == 0.8
    assert result.values[0].delta == pytest.approx(result.metrics["recall"] - RECALL_AT_TAG)


@in_both_ways
def test_a_model_without_a_tag_passes_beside_tagged_ones(store, evaluate, tmp_path):
    for name in (save_model(MODEL, tmp_path / "model"), log_model(mlflow.sklearn, MODEL).model_uri):
        result = evaluate(SPEC, DATA, name)
        assert (result.stated_threshold, result.verdict, codes(result)) == (None, "pass", [])


def test_a_tag_is_found_on_a_version_that_names_another_run(store, tmp_path):
    client, names = store
    folder = download(log_model(mlflow.sklearn, MODEL).model_uri, tmp_path)
    client.create_registered_model("copied")
    client.create_model_version("copied", folder, run_id=names["run"].split("/")[1], tags=TAG)
    assert ms.compute(SPEC, DATA, mlflow.pyfunc.load_model("models:/copied/1")).threshold == 0.8


def test_a_tag_is_found_on_a_later_page_of_the_search(store, monkeypatch):
    search = mlflow.MlflowClient.search_model_versions
    monkeypatch.setattr(
        mlflow.MlflowClient, "search_model_versions", lambda *arguments, **token: search(*arguments, 1, **token)
    )
    assert ms.compute(SPEC, DATA, store[1]["pyfunc without a run"]).threshold == 0.8


@pytest.fixture
def failing_search(monkeypatch):
    def fail(*_, **__):
        raise mlflow.MlflowException("The database is locked.")

    monkeypatch.setattr(mlflow.MlflowClient, "search_model_versions", fail)
    return monkeypatch


@in_both_ways
def test_after_a_failed_search_only_the_gates_at_the_threshold_are_withheld(store, failing_search, evaluate):
    model = store[1]["pyfunc without a run"]
    result = evaluate(SPEC, DATA, model)
    assert (list_verdicts(result), codes(result)) == (["inconclusive", "pass"], ["threshold_tag_unknown"])
    assert "The database is locked" in result.warnings[0]
    assert evaluate(SPEC, DATA, model, threshold=0.5).verdict == "pass"
    assert evaluate(SPEC | {"locked": ["threshold"]}, DATA, model).verdict == "pass"


def test_a_baseline_whose_tag_is_unknown_withholds_only_the_gates_that_compare(store, failing_search):
    uri = log_model(mlflow.sklearn, MODEL).model_uri
    assert list_verdicts(ms.compute(RELATIVE_SPEC, DATA, MODEL, baseline=uri)) == ["inconclusive", "pass"]


def test_a_stored_doubt_about_the_tag_ends_once_the_registry_answers(store, failing_search):
    uri = log_model(mlflow.sklearn, MODEL).model_uri
    doubted = ms.evaluate(SPEC, DATA, uri)
    failing_search.undo()
    result = ms.compute(RELATIVE_SPEC, DATA, MODEL, baseline=uri)
    assert (doubted.verdict, result.baseline.run_id, result.verdict) == ("inconclusive", doubted.run_id, "pass")


def test_without_a_store_only_a_model_that_was_never_logged_passes(store, tmp_path):
    with use_tracking_uri(f"sqlite:///{tmp_path}/absent.db"):
        assert codes(ms.compute(SPEC, DATA, store[1]["pyfunc"])) == ["threshold_tag_unknown"]
        assert ms.compute(SPEC, DATA, store[1]["pyfunc without a run"]).verdict == "pass"
    assert not list(tmp_path.iterdir())


# Databricks


@pytest.fixture
def workspace(store, tmp_path):
    """A mock of Databricks, beside a new local store."""
    with new_store(tmp_path), databricks_registry(tmp_path) as registry:
        yield registry


def test_a_uri_keeps_its_registry_for_the_model_the_tag_and_the_stored_evaluation(store, workspace, tmp_path):
    uri = "models://prod@databricks/churn/1"
    workspace.add_version("churn", store[1]["path"], tags=TAG)
    mlflow.register_model(save_model(OPPOSITE_MODEL, tmp_path / "namesake"), "churn")
    champion = ms.evaluate(SPEC, DATA, uri)
    assert champion.metrics == pytest.approx({"recall": RECALL_AT_TAG, "roc_auc": roc_auc_score(DATA.target, SCORE)})
    ms.evaluate(SPEC, DATA, "models:/churn/1", threshold=0.8)

    baseline = ms.compute(RELATIVE_SPEC, DATA, MODEL, baseline=uri).baseline
    assert (baseline.name, baseline.run_id, baseline.threshold) == (uri, champion.run_id, 0.8)
    measured_now = ms.compute(RELATIVE_SPEC, DATA[:300], MODEL, baseline=uri)
    assert (measured_now.baseline.run_id, measured_now.values[1].delta) == (None, 0)

    # MLflow hides the URI from its evaluators, and the default registry does not have this model.
    result = evaluate_through_mlflow(SPEC, DATA, uri)
    assert (result.verdict, codes(result)) == ("inconclusive", ["threshold_tag_unknown"])


def test_an_alias_in_another_unity_catalog_is_pinned_with_its_registry(store, workspace):
    workspace.add_version("main.crm.churn", store[1]["path"], tags=CATALOG_TAG, alias="champion")
    mlflow.set_registry_uri("databricks-uc://absent")
    uri = "models://prod@databricks-uc/main.crm.churn@champion"
    baseline = ms.compute(RELATIVE_SPEC, DATA, MODEL, baseline=uri).baseline
    assert (baseline.name, baseline.threshold) == (f"{uri} (models://prod@databricks-uc/main.crm.churn/1)", 0.8)


@pytest.mark.parametrize(
    ("default", "uri"),
    [(None, "models://prod@databricks-uc/churn/1"), ("databricks-uc://prod", "models://prod@databricks/churn/1")],
)
def test_a_registry_that_mlflow_would_pass_over_is_refused(workspace, default, uri):
    mlflow.set_registry_uri(default)
    with pytest.raises(ms.DataError, match="would load the model from its default registry"):
        ms.compute(SPEC, DATA, uri)


@in_both_ways
def test_a_tag_in_unity_catalog_is_read_though_its_search_has_no_tags(store, workspace, evaluate):
    workspace.add_version("main.crm.churn", store[1]["path without a run"], tags=CATALOG_TAG, alias="champion")
    mlflow.set_registry_uri("databricks-uc://prod")
    for model in ("models:/main.crm.churn@champion", mlflow.pyfunc.load_model("models:/main.crm.churn/1")):
        assert evaluate(SPEC, DATA, model).metrics["recall"] == pytest.approx(RECALL_AT_TAG)


@pytest.mark.skipif(not HAS_LOGGED_MODELS, reason="MLflow 2 has no logged models")
@in_both_ways
@pytest.mark.parametrize("is_also_registered_here", [False, True])
def test_a_model_of_this_store_with_a_version_in_another_registry_gets_no_pass(
    tmp_path, evaluate, is_also_registered_here
):
    (tmp_path / "registry").mkdir()
    with new_store(tmp_path / "registry"):
        other_registry = mlflow.get_tracking_uri()
    with new_store(tmp_path) as client:
        logged = log_model(mlflow.sklearn, MODEL)
        if is_also_registered_here:
            mlflow.register_model(logged.model_uri, "churn")
            client.rename_registered_model("churn", "renamed")
        assert evaluate(SPEC, DATA, logged.model_uri).verdict == "pass"

        mlflow.set_registry_uri(other_registry)
        mlflow.register_model(logged.model_uri, "churn", tags=TAG)
        pyfunc = mlflow.pyfunc.load_model("models:/churn/1")
        mlflow.set_registry_uri(mlflow.get_tracking_uri())
        result = evaluate(SPEC, DATA, pyfunc)
    assert (list_verdicts(result), codes(result)) == (["inconclusive", "pass"], ["threshold_tag_unknown"])
    assert "version 1 of 'churn', which is in another registry" in result.warnings[0]


def test_a_unity_catalog_that_refuses_every_search_lets_only_a_named_version_pass(store, workspace):
    workspace.add_version("main.crm.churn", store[1]["path without a run"])
    workspace.can_list_all = False
    mlflow.set_registry_uri("databricks-uc://prod")
    uri = "models:/main.crm.churn/1"
    assert ms.compute(SPEC, DATA, uri).verdict == "pass"
    assert codes(evaluate_through_mlflow(SPEC, DATA, uri)) == ["threshold_tag_unknown"]


@pytest.mark.skipif(not HAS_LOGGED_MODELS, reason="MLflow 2 has no logged models")
def test_without_a_search_the_tag_is_found_on_a_version_that_the_logged_model_lists(workspace, tmp_path):
    logged = log_model(mlflow.sklearn, MODEL)
    folder = download(logged.model_uri, tmp_path / "model")
    workspace.add_version("main.crm.churn", folder, logged.run_id, CATALOG_TAG)
    mlflow.set_logged_model_tags(
        logged.model_id, {"mlflow.modelVersions": '[{"name": "main.crm.churn", "version": 1}]'}
    )
    workspace.can_list_all = False
    mlflow.set_registry_uri("databricks-uc://prod")
    result = evaluate_through_mlflow(SPEC, DATA, "models:/main.crm.churn/1")
    assert (result.threshold, codes(result)) == (0.8, [])


def test_a_registry_that_searches_only_by_run_still_gives_the_tag(store, workspace):
    workspace.add_version("churn", store[1]["path"], store[1]["run"].split("/")[1], TAG)
    workspace.can_list_all = False
    mlflow.set_registry_uri("databricks://prod")
    result = ms.compute(SPEC, DATA, store[1]["pyfunc"])
    assert (result.threshold, codes(result)) == (0.8, [])


def test_a_watch_uses_the_threshold_in_the_versions_tag(store):
    spec = SPEC | {"monitor": {"time": "at", "period": "day"}}
    watch = ms.monitor(spec, DATA.assign(at="2026-01-05"), DATA, model=store[1]["alias"])
    assert (watch.threshold, watch.periods[0].metrics["recall"].value) == (0.8, pytest.approx(RECALL_AT_TAG))
