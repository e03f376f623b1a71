"""Each kind of baseline gives the right comparison, and a registered model's evaluation is reused only if it fits."""

import mlflow
import pytest
from commands import cli
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, roc_auc_score
from tracked import BETTER_BY_SPEC, HAS_LOGGED_MODELS, list_all_runs, make_scores, new_store

import mlflow_metricspec as ms

CHAMPION = "models:/churn@champion"
DATA = make_scores().drop(columns="score").assign(weak=make_scores(0.5, 2).score, strong=make_scores(2, 3).score)
MODELS = {name: LogisticRegression().fit(DATA[[name]], DATA.target) for name in ("weak", "strong")}
WEAK_SCORES = MODELS["weak"].predict_proba(DATA[["weak"]])[:, 1]


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    """Version 1 of `churn` is the weak model and version 2 the strong one."""
    with new_store(tmp_path_factory.mktemp("registry")) as client:
        logged = []
        for model in MODELS.values():
            with mlflow.start_run():
                options = {"pip_requirements": [], "serialization_format": "cloudpickle"}
                logged.append(mlflow.sklearn.log_model(model, "m", registered_model_name="churn", **options))
        client.set_registered_model_alias("churn", "champion", 1)
        yield client, logged


@pytest.fixture
def client(registry):
    client, logged = registry
    yield client
    for run in list_all_runs(client):
        if run.info.run_id not in [model.run_id for model in logged]:
            client.delete_run(run.info.run_id)


def challenge(spec=BETTER_BY_SPEC, data=DATA, baseline=CHAMPION):
    """Evaluate the strong model against the baseline, without logging."""
    return ms.compute(spec, data, model=MODELS["strong"], baseline=baseline)


def get_baseline_value(result, metric):
    return next(value.baseline for value in result.values if value.metric == metric)


def test_every_kind_of_stored_baseline_gives_the_same_comparison(client, tmp_path):
    older = ms.evaluate(BETTER_BY_SPEC, make_scores(0.5, 2))
    older.save(tmp_path / "metricspec.json")
    expected = ms.compute(BETTER_BY_SPEC, make_scores(), baseline=older)
    assert expected.verdict == "pass"
    assert get_baseline_value(expected, "roc_auc") == older.metrics["roc_auc"]
    for reference in (older.run_id, tmp_path, str(tmp_path / "metricspec.json")):
        assert ms.compute(BETTER_BY_SPEC, make_scores(), baseline=reference).values == expected.values
        assert ms.compare(ms.compute(BETTER_BY_SPEC, make_scores()), reference).gates == expected.gates


def test_the_baseline_argument_overrides_the_specs_baseline(client):
    spec = {**BETTER_BY_SPEC, "baseline": CHAMPION}
    assert get_baseline_value(challenge(spec, baseline=None), "roc_auc") == pytest.approx(
        roc_auc_score(DATA.target, WEAK_SCORES)
    )
    assert get_baseline_value(challenge(spec, baseline="constant"), "roc_auc") == 0.5


@pytest.mark.parametrize("uri", ["models:/nobody@champion", "models:/churn@nobody", "models:/churn/9"])
def test_a_baseline_model_that_does_not_exist_is_refused_with_advice_for_a_first_release(client, uri):
    with pytest.raises(ms.ComparisonError, match=r"first release.*--baseline constant"):
        challenge(baseline=uri)


def test_a_champion_gives_the_same_numbers_whether_reused_or_evaluated_now(client, registry):
    fresh = challenge()
    assert (fresh.baseline.run_id, len(list_all_runs(client))) == (None, 2)
    stored = ms.evaluate(BETTER_BY_SPEC, DATA, model=registry[1][0].model_uri, experiment="elsewhere", prefix="test")
    ms.evaluate(BETTER_BY_SPEC, DATA, model="models:/churn/2")
    for uri in (CHAMPION, "models:/churn/1"):
        reused = challenge(baseline=uri)
        assert reused.baseline.run_id == stored.run_id
        assert (reused.values, reused.gates) == (fresh.values, fresh.gates)


@pytest.mark.parametrize(
    "change",
    [
        {"metrics": {"roc_auc": None, "f2": {"metric": "f_alpha", "alpha": 3}}},
        {"metrics": ["f1"], "gates": []},
        {"intervals": {"resamples": 200, "seed": 1}},
        {"intervals": None},
        {"slices": []},
        {"threshold": 0.7},
        {"classes": [1, 0]},
    ],
)
def test_a_champions_evaluation_under_other_settings_is_not_reused(client, change):
    expected = challenge().values
    spec = {key: value for key, value in {**BETTER_BY_SPEC, **change}.items() if value is not None}
    ms.evaluate(spec, DATA, model=CHAMPION)
    result = challenge()
    assert (result.baseline.run_id, result.values) == (None, expected)


def test_a_champions_evaluation_on_other_data_or_half_logged_is_not_reused(client):
    ms.evaluate(BETTER_BY_SPEC, DATA[:500], model=CHAMPION)
    client.set_tag(ms.evaluate(BETTER_BY_SPEC, DATA, model=CHAMPION).run_id, "metricspec.status", "incomplete")
    assert challenge().baseline.run_id is None


def test_a_champion_that_cannot_be_run_needs_an_evaluation_that_serves_the_gates(client):
    without_its_input = DATA.drop(columns="weak")
    stored = ms.evaluate({**BETTER_BY_SPEC, "slices": []}, DATA, model=CHAMPION)
    assert challenge(data=without_its_input).baseline.run_id == stored.run_id
    by_region = {**BETTER_BY_SPEC, "gates": [{"metric": "roc_auc", "each": "region", "no_worse_than": 0}]}
    with pytest.raises(ms.DataError, match=r"cannot be evaluated now.*'weak'"):
        challenge(by_region, without_its_input)


def test_a_champion_is_judged_at_the_specs_threshold_unless_its_version_states_one(client):
    ms.evaluate({**BETTER_BY_SPEC, "threshold": 0.5}, DATA, model=CHAMPION)
    result = challenge()
    assert get_baseline_value(result, "f2") == pytest.approx(fbeta_score(DATA.target, WEAK_SCORES >= 0.4, beta=2))
    assert any("evaluated it at the threshold 0.5" in warning for warning in result.warnings)
    assert not any("threshold" in warning for warning in ms.compare(result, result).warnings)
    try:
        client.set_model_version_tag("churn", 1, "metricspec.threshold", "0.55")
        result = challenge()
        assert get_baseline_value(result, "f2") == pytest.approx(fbeta_score(DATA.target, WEAK_SCORES >= 0.55, beta=2))
        assert (result.threshold, result.baseline.threshold) == (0.4, 0.55)
        client.set_model_version_tag("churn", 1, "metricspec.threshold", "high")
        with pytest.raises(ms.ComparisonError, match="must be a number"):
            challenge()
    finally:
        client.delete_model_version_tag("churn", 1, "metricspec.threshold")


def test_compare_has_no_data_and_so_needs_a_stored_evaluation(client):
    candidate = ms.evaluate(BETTER_BY_SPEC, DATA, model="models:/churn/2").run_id
    for baseline in ("constant", CHAMPION):
        with pytest.raises(ms.ComparisonError, match=f"--baseline {baseline}"):
            ms.compare(candidate, baseline)
    ms.evaluate(BETTER_BY_SPEC, DATA, model=CHAMPION)
    assert cli("compare", candidate, CHAMPION).exit_code == 0


@pytest.mark.skipif(not HAS_LOGGED_MODELS, reason="MLflow 2 has no logged models")
def test_the_metrics_over_all_rows_are_linked_to_the_model_and_the_dataset(client, registry, tmp_path):
    model_id = registry[1][1].model_id
    DATA.to_csv(tmp_path / "holdout.csv", index=False)
    with mlflow.set_active_model(model_id=model_id):
        result = ms.evaluate(
            {**BETTER_BY_SPEC, "artifacts": ["roc"]}, tmp_path / "holdout.csv", model="models:/churn/2"
        )
    run = client.get_run(result.run_id)
    linked = {
        metric.key: metric for metric in client.get_logged_model(model_id).metrics if metric.run_id == result.run_id
    }
    assert set(linked) == {"roc_auc", "f2"} < set(run.data.metrics)
    [dataset] = [dataset_input.dataset for dataset_input in run.inputs.dataset_inputs]
    assert (linked["roc_auc"].dataset_name, linked["roc_auc"].dataset_digest) == (
        "holdout.csv",
        dataset.digest,
    )
    assert [model_input.model_id for model_input in run.inputs.model_inputs] == [model_id]


def test_a_model_folder_from_another_store_is_evaluated_without_a_link(registry, tmp_path):
    folder = mlflow.artifacts.download_artifacts("models:/churn/1", dst_path=tmp_path / "model")
    with new_store(tmp_path) as elsewhere:
        run = elsewhere.get_run(ms.evaluate(BETTER_BY_SPEC, DATA, model=folder).run_id)
    assert run.data.metrics["roc_auc"] == pytest.approx(roc_auc_score(DATA.target, WEAK_SCORES))


@pytest.mark.parametrize("columns", [{}, {"prediction": "prediction", "score": "score"}])
def test_a_champion_is_not_measured_on_the_candidates_columns(client, columns):
    spec = {"task": "binary", "columns": columns, "metrics": ["roc_auc", "f1"], "artifacts": []}
    result = ms.compute(spec, DATA.assign(prediction=DATA.target, score=DATA.target), baseline=CHAMPION)
    assert result.metrics == {"roc_auc": 1, "f1": 1}
    assert get_baseline_value(result, "roc_auc") == pytest.approx(roc_auc_score(DATA.target, WEAK_SCORES))
    assert get_baseline_value(result, "f1") == pytest.approx(fbeta_score(DATA.target, WEAK_SCORES >= 0.5, beta=1))


def test_a_search_for_weak_slices_runs_the_champion_even_if_its_evaluation_is_reused(client):
    spec = {**BETTER_BY_SPEC, "discover": {}}
    fresh = challenge(spec)
    logged = ms.evaluate(BETTER_BY_SPEC, DATA, model=CHAMPION)
    reused = challenge(spec)
    assert (fresh.baseline.run_id, reused.baseline.run_id) == (None, logged.run_id)
    assert (reused.search, list(reused.search.detectable)) == (fresh.search, ["rest", "baseline"])
