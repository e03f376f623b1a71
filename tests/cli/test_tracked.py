"""The commands run, log, compare and audit, against an MLflow store."""

import json
import shutil
from pathlib import Path

import mlflow
import pytest
from commands import cli, start
from tracked import BETTER_BY_SPEC, SPEC, list_all_runs, make_scores, new_store, use_tracking_uri

import mlflow_metricspec as ms
from mlflow_metricspec.tracking import reading


@pytest.fixture
def client(tmp_path):
    with new_store(tmp_path) as client:
        write_inputs(tmp_path)
        yield client


def write_inputs(folder, spec=BETTER_BY_SPEC):
    (folder / "spec.yaml").write_text(json.dumps(spec))
    for name, skill, seed in (("weak", 0.3, 2), ("good", 1.5, 1), ("twin", 1.5, 3), ("best", 4, 4)):
        make_scores(skill, seed).to_csv(folder / f"{name}.csv", index=False)


def evaluate_file(name, *options):
    """Run `metricspec run` on NAME.csv, and return the id of the MLflow run."""
    return json.loads(cli("run", "spec.yaml", f"{name}.csv", "--format", "json", *options).stdout)["run_id"]


def test_run_prints_the_result_alone_and_writes_the_runs_files(client):
    Path("out").mkdir()
    Path("out/private.txt").write_text("mine")
    done = cli("run", "spec.yaml", "good.csv", "--baseline", "constant", "--format", "json", "--output", "out")
    [logged] = list_all_runs(client)
    assert done.exit_code == 0
    assert json.loads(done.stdout) == json.loads(Path("out/metricspec.json").read_text())
    assert json.loads(done.stdout)["run_id"] == logged.info.run_id
    assert f"/#/experiments/0/runs/{logged.info.run_id}" in done.stderr
    uploaded = {file.path for file in client.list_artifacts(logged.info.run_id)}
    assert uploaded == {file.name for file in Path("out").iterdir()} - {"private.txt"}


def test_the_verdict_gives_the_exit_status(client):
    evaluate_file("good", "--no-log", "--output", "good")
    statuses = [
        cli("run", "spec.yaml", f"{name}.csv", "--no-log", "--baseline", "good").exit_code
        for name in ("best", "weak", "absent", "twin")
    ]
    assert statuses == [0, 1, 2, 3]
    assert not list_all_runs(client)


def test_an_output_that_cannot_be_written_leaves_no_run(client):
    done = cli("run", "spec.yaml", "good.csv", "--output", "good.csv/out")
    assert (done.exit_code, list_all_runs(client)) == (2, [])


def test_a_run_named_in_the_environment_is_used_and_left_open(client, monkeypatch):
    run_id = client.create_run("0").info.run_id
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_RUN_ID", run_id)
        assert evaluate_file("good") == evaluate_file("weak", "--prefix", "old", "--output", "out") == run_id
    assert cli("log", "out").stdout == f"{run_id}\n"
    assert client.get_run(run_id).info.status == "RUNNING"


def test_three_commands_at_once_share_a_store_that_does_not_exist_yet(tmp_path):
    write_inputs(tmp_path, SPEC)
    with use_tracking_uri(None):
        commands = [start("run", "spec.yaml", "good.csv", "--experiment", "e", cwd=tmp_path) for _ in range(3)]
    errors = [command.communicate()[1] for command in commands]
    assert [command.returncode for command in commands] == [0, 0, 0], errors
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    assert all(f"mlflow ui --backend-store-uri {uri}" in error for error in errors)
    runs = list_all_runs(mlflow.MlflowClient(uri))
    assert [run.data.tags["metricspec.status"] for run in runs] == ["complete"] * 3
    assert len({run.info.experiment_id for run in runs}) == 1


def test_log_makes_one_run_however_often_it_is_repeated(client):
    evaluate_file("good", "--no-log", "--output", "out")
    first, again = (cli("log", "out", "--experiment", "e") for _ in range(2))
    [logged] = list_all_runs(client)
    assert first.stdout == again.stdout == f"{logged.info.run_id}\n"
    assert logged.info.status == "FINISHED"
    assert len(client.get_metric_history(logged.info.run_id, "roc_auc")) == 1
    assert ms.load_result(logged.info.run_id).values == ms.load_result("out").values


def test_log_adds_nothing_to_a_logged_result_but_copies_it_to_another_experiment(client):
    run_id = evaluate_file("good", "--output", "out", "--experiment", "e")
    assert cli("log", "out").stdout.strip() == run_id
    copy = cli("log", "out/metricspec.json", "--experiment", "other").stdout.strip()
    assert {run.info.run_id for run in list_all_runs(client)} == {run_id, copy} != {run_id}
    assert ms.load_result(copy).run_id == copy


def test_compare_takes_the_worst_verdict_writes_the_page_and_links_to_mlflow(client):
    weak, good, twin, best = map(evaluate_file, ("weak", "good", "twin", "best"))
    done = cli("compare", good, weak)
    assert done.exit_code == 0
    assert f"/#/compare-runs?runs=%5B%22{good}%22%2C%22{weak}%22%5D" in done.stdout
    assert "compareRunsMode=CHART" in done.stdout
    assert "roc_auc" in Path("metricspec-comparison.html").read_text()
    assert cli("compare", good, weak, twin, "--output", "pages/a.html").exit_code == 3
    done = cli("compare", good, weak, best, twin, "--output", "pages", "--format", "json")
    assert done.exit_code == 1
    assert [result["verdict"] for result in json.loads(done.stdout)] == ["pass", "fail", "inconclusive"]
    assert {file.name for file in Path("pages").iterdir()} == {"a.html", "metricspec.html"}
    assert cli("compare", good, best, "--format", "markdown").stdout.startswith("## ❌ churn: fail")


def test_compare_names_the_baseline_that_it_refuses(client):
    ms.compute(BETTER_BY_SPEC, make_scores(rows=500)).save("short.json")
    done = cli("compare", evaluate_file("good"), evaluate_file("weak"), "short.json")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "against short.json" in done.stderr
    assert "600 rows" in done.stderr


def audit_by_run_name(*options):
    done = cli("audit", "spec.yaml", "--experiment", "e", "--format", "json", *options)
    assert done.exit_code == 0, done.stderr
    return {run["run_name"]: run for run in json.loads(done.stdout)["runs"]}


def test_audit_ranks_the_runs_that_meet_the_standard_and_says_why_others_do_not(client, monkeypatch):
    monkeypatch.setattr(reading, "MAX_RUNS_PER_PAGE", 2)

    def log(name, data, spec=BETTER_BY_SPEC):
        return ms.evaluate(spec, data, experiment="e", run_name=name).run_id

    log("good", make_scores(1.5, 1))
    log("twin", make_scores(1.5, 3))
    log("weak | [red]", make_scores(0.3, 2))
    log("other regions", make_scores(4).assign(region=["east", "west"] * 300))
    log("other spec", make_scores(4), {**BETTER_BY_SPEC, "gates": []})
    client.set_tag(log("half", make_scores(4)), "metricspec.status", "incomplete")
    shutil.rmtree(client.get_run(log("lost", make_scores(4))).info.artifact_uri.removeprefix("file://"))
    client.create_run(client.get_experiment_by_name("e").experiment_id, run_name="training")
    log("other rows", make_scores(4, rows=500))

    runs = audit_by_run_name()
    first, second = sorted(["good", "twin"], key=lambda name: -runs[name]["value"])
    assert {name: (run["status"], run["rank"], run["tied_with_best"]) for name, run in runs.items()} == {
        first: ("ranked", 1, None),
        second: ("ranked", 2, True),
        "weak | [red]": ("ranked", 3, False),
        "other regions": ("other_data", None, None),
        "other rows": ("other_data", None, None),
        "other spec": ("other_spec", None, None),
        "half": ("incomplete", None, None),
        "lost": ("unreadable", None, None),
        "training": ("not_evaluated", None, None),
    }
    assert list(runs)[:3] == [first, second, "weak | [red]"]
    make_scores(rows=500).drop(columns="score").to_csv("short.csv", index=False)
    assert [name for name, run in audit_by_run_name("--data", "short.csv").items() if run["rank"]] == ["other rows"]
    assert "weak | [red]" in cli("audit", "spec.yaml", "--experiment", "e").stdout
    assert r"| weak \| \[red\] |" in cli("audit", "spec.yaml", "--experiment", "e", "--format", "markdown").stdout


def test_audit_follows_each_metrics_direction(client):
    spec = {"task": "regression", "metrics": ["mae", "bias", "r2", "msle"], "artifacts": []}
    Path("spec.yaml").write_text(json.dumps(spec))
    for name, prediction in {
        "scattered": [-2, 6],
        "low": [0, 2],
        "high": [1.5, 3.5],
        "same": [1.5, 3.5],
    }.items():
        ms.evaluate(spec, {"target": [1, 3], "prediction": prediction}, experiment="e", run_name=name)

    def ranks(*options):
        return {name: run["rank"] for name, run in audit_by_run_name(*options).items()}

    assert ranks() == ranks("--by", "r2") == {"high": 1, "same": 1, "low": 3, "scattered": 4}
    assert ranks("--by", "bias") == {"scattered": 1, "high": 2, "same": 2, "low": 4}
    assert audit_by_run_name("--by", "msle")["scattered"]["status"] == "undefined"


def test_audit_suggests_the_nearest_name(client):
    client.create_experiment("churn")
    for options, hint in ((["chrun"], "'churn'"), (["churn", "--by", "roc_acu"], "'roc_auc'")):
        done = cli("audit", "spec.yaml", "--experiment", *options)
        assert done.exit_code == 2
        assert f"Did you mean {hint}?" in done.stderr


def test_audit_does_not_take_one_metric_for_another(client):
    done = cli("audit", "spec.yaml", "--experiment", "e", "--by", "pr_auc")
    assert done.exit_code == 2 and "no metric 'pr_auc'" in done.stderr and "Did you mean" not in done.stderr
