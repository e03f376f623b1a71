"""The results and runs that the first release stored can still be opened, paired with new ones, and logged.

No fixture here may ever change. They were made by `store.py FOLDER --portable`. `.ci/run released` installs each
release in turn, stores the same things anew, and names their folder in METRICSPEC_RELEASED.
"""

import json
import os
from pathlib import Path

import mlflow
import pytest
from commands import cli
from mlflow.models.evaluation import EvaluationResult
from tracked import new_store, use_tracking_uri

import mlflow_metricspec as ms

STORED = Path(os.environ.get("METRICSPEC_RELEASED") or Path(__file__).parents[1] / "fixtures" / "54f36fe")
TASKS = ("regression", "binary", "multiclass")


def collect_differences(result):
    """Return the distinct differences from the baseline, each with its interval.

    For the same predictions, the interval is 0 to 0 only if every row is still in the same bootstrap bucket.
    """
    return {(value.delta, value.delta_low, value.delta_high) for value in result.values}


def compute_today(task, **options):
    return ms.compute(STORED / f"{task}.yaml", STORED / f"{task}.csv", **options)


@pytest.fixture
def run_ids(tmp_path):
    """Yield each run's id by its name, in the release's own MLflow store or else in a new one with the same runs."""
    if (STORED / "mlflow.db").exists():
        with use_tracking_uri(f"sqlite:///{STORED / 'mlflow.db'}"):
            runs = mlflow.search_runs(experiment_names=["released"], output_format="list")
            yield {run.info.run_name: run.info.run_id for run in runs}
        return
    with new_store(tmp_path) as client:
        mlflow.set_experiment("released")
        ids_by_name = {}
        for folder in (STORED / "runs").iterdir():
            run_data = json.loads((folder / "run.json").read_text())
            with mlflow.start_run(run_name=folder.name, tags=run_data["tags"]) as run:
                mlflow.log_metrics(run_data["metrics"])
                mlflow.log_params(run_data["params"])
            client.log_artifacts(run.info.run_id, str(folder / "artifacts"))
            ids_by_name[folder.name] = run.info.run_id
        yield ids_by_name


@pytest.mark.parametrize("task", TASKS)
def test_a_first_release_result_opens_unchanged_and_pairs_with_a_new_one(task):
    stored = ms.load_result(STORED / f"{task}.json")
    assert stored.to_dict() == json.loads((STORED / f"{task}.json").read_text("utf-8"))
    assert set(stored.figures()) == set(stored.charts)
    result = compute_today(task, baseline=stored)
    assert result.spec.fingerprint == stored.spec.fingerprint
    assert (result.data, result.metric_info) == (stored.data, stored.metric_info)
    assert collect_differences(result) == collect_differences(ms.compare(stored, result)) == {(0, 0, 0)}


@pytest.mark.parametrize("task", TASKS)
def test_the_constant_baseline_has_the_same_values_as_in_the_stored_result(task):
    stored = ms.load_result(STORED / f"{task}.json")
    for value, stored_value in zip(compute_today(task, baseline="constant").values, stored.values, strict=True):
        assert value.baseline == pytest.approx(stored_value.baseline, rel=1e-12)


@pytest.mark.parametrize("name", ["hours.csv", "hours.parquet", "periods.parquet"])
def test_a_result_with_times_as_ids_opens_unchanged_and_pairs_or_asks_to_be_evaluated_again(name):
    """The first release hashed a time in a text file, and a pandas Period, in another way than a typed time."""
    stored, result = ms.load_result(STORED / f"{name}.json"), ms.compute(STORED / "spellings.yaml", STORED / name)
    assert stored.to_dict() == json.loads((STORED / f"{name}.json").read_text("utf-8"))
    for pair, side in (((result, stored), "baseline"), ((stored, result), "candidate")):
        if stored.is_from_first_release and name != "hours.parquet":
            with pytest.raises(ms.ComparisonError, match=f"the release that stored the {side} .* Evaluate it again"):
                ms.compare(*pair)
            continue
        compared = ms.compare(*pair)
        values = [value for value in compared.values if value.slice.get("zero") in (None, "1") and value.rows > 30]
        assert len(values) == 7
        assert collect_differences(compared.model_copy(update={"values": values})) == {(0, 0, 0)}


@pytest.mark.parametrize("saved", ["output", *(f"{task}.json" for task in TASKS)])
def test_logging_a_stored_folder_or_result_twice_makes_one_run(saved, tmp_path):
    with new_store(tmp_path):
        first, second = (cli("log", STORED / saved) for _ in range(2))
        assert (first.exit_code, first.stdout) == (0, second.stdout)
        assert ms.load_result(first.stdout.strip()).values == ms.load_result(STORED / saved).values


def test_the_spec_in_a_stored_output_folder_loads_to_the_same_fingerprint():
    assert (
        ms.load_spec(STORED / "output" / "metricspec.yaml").fingerprint
        == ms.load_result(STORED / "output").spec.fingerprint
    )


def test_a_stored_run_serves_as_a_baseline_and_is_ranked_by_audit(run_ids):
    for task in TASKS:
        assert collect_differences(compute_today(task, baseline=run_ids[task])) == {(0, 0, 0)}
        audited = cli("audit", STORED / f"{task}.yaml", "--experiment", "released", "--format", "json")
        assert [run["run_id"] for run in json.loads(audited.stdout)["runs"] if run["rank"]] == [run_ids[task]]


def test_logging_the_result_of_a_stored_run_again_returns_that_run(run_ids, tmp_path):
    for task in TASKS:
        ms.load_result(run_ids[task]).save(tmp_path / "again.json")
        assert cli("log", tmp_path / "again.json").stdout.strip() == run_ids[task]


def test_a_saved_mlflow_evaluation_result_loads_with_its_metrics_and_artifacts():
    loaded = EvaluationResult.load(STORED / "evaluation_result")
    assert loaded.metrics == pytest.approx(compute_today("regression").metrics)
    assert "median_absolute_error" in loaded.artifacts["metricspec.html"].content
    assert len(loaded.artifacts["errors.csv"].content) == 20


def test_a_result_that_is_judged_again_has_the_newest_format():
    stored = ms.load_result(STORED / "binary.json")
    results = (stored, ms.compare(stored, stored), compute_today("binary"))
    assert [result.to_dict()["format"] for result in results] == [1, 2, 2]
