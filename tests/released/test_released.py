"""What the first release stored opens, pairs and logs again. No fixture here may ever change.

The fixtures are from `store.py FOLDER --portable`. `.ci/run released` installs each release in turn, stores anew,
and names its folder in METRICSPEC_RELEASED.
"""

import json
import os
from pathlib import Path

import mlflow
import pytest
from commands import cli
from mlflow.models.evaluation import EvaluationResult
from tracked import new_store, using

import mlflow_metricspec as ms

STORED = Path(os.environ.get("METRICSPEC_RELEASED") or Path(__file__).parents[1] / "fixtures" / "54f36fe")
TASKS = ("regression", "binary", "multiclass")


def differences(result):
    """The same predictions differ by nothing in any resample only if every row is still in the same bucket."""
    return {(value.delta, value.delta_low, value.delta_high) for value in result.values}


def today(task, **options):
    return ms.compute(STORED / f"{task}.yaml", STORED / f"{task}.csv", **options)


@pytest.fixture
def runs(tmp_path):
    """Run name to id, in the release's own store or else in a new one that holds the same."""
    if (STORED / "mlflow.db").exists():
        with using(f"sqlite:///{STORED / 'mlflow.db'}"):
            found = mlflow.search_runs(experiment_names=["released"], output_format="list")
            yield {run.info.run_name: run.info.run_id for run in found}
        return
    with new_store(tmp_path) as client:
        mlflow.set_experiment("released")
        found = {}
        for folder in (STORED / "runs").iterdir():
            held = json.loads((folder / "run.json").read_text())
            with mlflow.start_run(run_name=folder.name, tags=held["tags"]) as run:
                mlflow.log_metrics(held["metrics"])
                mlflow.log_params(held["params"])
            client.log_artifacts(run.info.run_id, str(folder / "artifacts"))
            found[folder.name] = run.info.run_id
        yield found


@pytest.mark.parametrize("task", TASKS)
def test_a_result_opens_whole_and_pairs(task):
    stored = ms.load_result(STORED / f"{task}.json")
    assert stored.to_dict() == json.loads((STORED / f"{task}.json").read_text("utf-8"))
    assert set(stored.figures()) == set(stored.charts)
    result = today(task, baseline=stored)
    assert result.spec.fingerprint == stored.spec.fingerprint
    assert (result.data, result.metric_info) == (stored.data, stored.metric_info)
    assert differences(result) == differences(ms.compare(stored, result)) == {(0, 0, 0)}


@pytest.mark.parametrize("task", TASKS)
def test_the_constant_baseline_is_the_same_model(task):
    stored = ms.load_result(STORED / f"{task}.json")
    for ours, theirs in zip(today(task, baseline="constant").values, stored.values, strict=True):
        assert ours.baseline == pytest.approx(theirs.baseline, rel=1e-12)


@pytest.mark.parametrize("name", ["hours.csv", "hours.parquet", "periods.parquet"])
def test_a_result_with_times_as_ids_opens_whole_and_pairs_or_asks_to_be_evaluated_again(name):
    """The first release hashed a time in a text file, and a pandas Period, in another way than a typed time."""
    stored, result = ms.load_result(STORED / f"{name}.json"), ms.compute(STORED / "spellings.yaml", STORED / name)
    assert stored.to_dict() == json.loads((STORED / f"{name}.json").read_text("utf-8"))
    for pair, side in (((result, stored), "baseline"), ((stored, result), "candidate")):
        if stored.is_of_first_release and name != "hours.parquet":
            with pytest.raises(ms.ComparisonError, match=f"the release that stored the {side} .* Evaluate it again"):
                ms.compare(*pair)
            continue
        compared = ms.compare(*pair)
        values = [value for value in compared.values if value.slice.get("zero") in (None, "1") and value.rows > 30]
        assert len(values) == 7
        assert differences(compared.model_copy(update={"values": values})) == {(0, 0, 0)}


@pytest.mark.parametrize("saved", ["output", *(f"{task}.json" for task in TASKS)])
def test_a_folder_or_a_result_is_logged_once(saved, tmp_path):
    with new_store(tmp_path):
        first, second = (cli("log", STORED / saved) for _ in range(2))
        assert (first.exit_code, first.stdout) == (0, second.stdout)
        assert ms.load_result(first.stdout.strip()).values == ms.load_result(STORED / saved).values


def test_a_folder_holds_a_spec_that_loads_to_the_same_fingerprint():
    assert (
        ms.load_spec(STORED / "output" / "metricspec.yaml").fingerprint
        == ms.load_result(STORED / "output").spec.fingerprint
    )


def test_runs_pair_and_are_ranked(runs):
    for task in TASKS:
        assert differences(today(task, baseline=runs[task])) == {(0, 0, 0)}
        audited = cli("audit", STORED / f"{task}.yaml", "--experiment", "released", "--format", "json")
        assert [run["run_id"] for run in json.loads(audited.stdout)["runs"] if run["rank"]] == [runs[task]]


def test_a_run_is_recognised_as_the_home_of_its_result(runs, tmp_path):
    for task in TASKS:
        ms.load_result(runs[task]).save(tmp_path / "again.json")
        assert cli("log", tmp_path / "again.json").stdout.strip() == runs[task]


def test_a_saved_evaluation_result_loads():
    loaded = EvaluationResult.load(STORED / "evaluation_result")
    assert loaded.metrics == pytest.approx(today("regression").metrics)
    assert "median_absolute_error" in loaded.artifacts["metricspec.html"].content
    assert len(loaded.artifacts["errors.csv"].content) == 20


def test_a_result_that_is_judged_again_has_the_newest_format():
    stored = ms.load_result(STORED / "binary.json")
    assert [result.to_dict()["format"] for result in (stored, ms.compare(stored, stored), today("binary"))] == [1, 2, 2]
