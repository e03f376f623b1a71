"""`metricspec monitor`: its flags, its output and its exit status."""

import inspect
import json

import pytest
import yaml
from commands import cli
from monitored import TASK_NAMES, simulate
from tracked import list_all_runs, new_store

import mlflow_metricspec as ms
from mlflow_metricspec.cli.monitor import command


def write_arguments(folder, case):
    """Write a simulated case's spec and tables into the folder, and return the command that monitors them."""
    (folder / "spec.yaml").write_text(yaml.safe_dump(case.spec))
    case.data.to_parquet(folder / "data.parquet")
    arguments = ["monitor", folder / "spec.yaml", folder / "data.parquet"]
    for name, table in {"reference": case.reference, **case.arguments}.items():
        table.to_parquet(folder / f"{name}.parquet")
        arguments += [f"--{name.replace('_', '-')}", folder / f"{name}.parquet"]
    return arguments


def simulate_regression(is_worse):
    return simulate("regression", weeks=3, worse_from=1 if is_worse else None)


def test_every_argument_of_monitor_has_a_flag():
    flags = {parameter.name.removeprefix("no_") for parameter in command.params}
    assert set(inspect.signature(ms.monitor).parameters) <= flags


@pytest.mark.parametrize("task", TASK_NAMES)
def test_a_worse_model_of_any_task_exits_with_1_and_names_when_it_began(tmp_path, task):
    case = simulate(task, weeks=4, worse_from=2, noise=6.0)
    outcome = cli(*write_arguments(tmp_path, case), "--no-log")
    assert outcome.exit_code == 1, outcome.stderr
    assert "has been worse since 2026-W04" in outcome.stdout


def test_a_quiet_watch_exits_with_0_and_prints_the_json_of_the_python_call(tmp_path):
    case = simulate_regression(is_worse=False)
    outcome = cli(*write_arguments(tmp_path, case), "--no-log", "--format", "json")
    assert outcome.exit_code == 0, outcome.stderr
    assert json.loads(outcome.stdout) == case.watch().to_dict()


def test_labels_columns_and_the_references_reading_options_reach_the_watch(tmp_path):
    case = simulate_regression(is_worse=False)
    case.spec["columns"] = {"id": "id"}
    expected = case.watch().to_frame()["mae"].tolist()

    case.arguments["labels"] = case.data[["id", "target"]]
    case.data = case.data.drop(columns="target").rename(columns={"prediction": "xgb"})
    reference = case.reference.rename(columns={"prediction": "xgb"})
    reference.to_csv(tmp_path / "test.csv", sep=";", decimal=",", index=False)
    options = ["--reference", tmp_path / "test.csv", "--reference-option", "decimal=,", "--column", "prediction=xgb"]
    outcome = cli(*write_arguments(tmp_path, case), *options, "--no-log", "--format", "json")
    assert outcome.exit_code == 0, outcome.stderr
    values = [period["metrics"]["mae"]["value"] for period in json.loads(outcome.stdout)["periods"]]
    assert values == pytest.approx(expected)


def test_the_command_logs_to_one_run_and_writes_the_same_watch_to_the_output_folder(tmp_path):
    arguments = write_arguments(tmp_path, simulate_regression(is_worse=True))
    with new_store(tmp_path) as client:
        outcome = cli(*arguments, "--run-name", "prices", "--output", tmp_path / "out", "--format", "markdown")
        [run] = list_all_runs(client)
    assert outcome.exit_code == 1, outcome.stderr
    assert f"Logged to the run {run.info.run_id} (prices)." in outcome.stderr
    assert outcome.stdout == (tmp_path / "out" / "metricspec-monitor.md").read_text("utf-8")
    assert run.info.run_id in (tmp_path / "out" / "metricspec-monitor.html").read_text("utf-8")


@pytest.mark.parametrize(("is_worse", "exit_status"), [(False, 4), (True, 1)])
def test_a_failure_to_log_is_reported_and_hides_no_alarm(tmp_path, is_worse, exit_status):
    arguments = write_arguments(tmp_path, simulate_regression(is_worse))
    with new_store(tmp_path) as client:
        client.delete_experiment(client.create_experiment("gone"))
        outcome = cli(*arguments, "--experiment", "gone", "--format", "json")
    assert outcome.exit_code == exit_status, outcome.stderr
    assert json.loads(outcome.stdout)["status"] == ("alarm" if is_worse else "quiet")
    assert "Error: " in outcome.stderr


@pytest.mark.parametrize(("is_worse", "exit_status"), [(False, 2), (True, 1)])
def test_an_output_folder_that_cannot_be_written_is_reported_and_hides_no_alarm(tmp_path, is_worse, exit_status):
    arguments = write_arguments(tmp_path, simulate_regression(is_worse))
    outcome = cli(*arguments, "--no-log", "--output", tmp_path / "spec.yaml" / "out")
    assert outcome.exit_code == exit_status
    assert "Metrics were judged in 3 weeks" in outcome.stdout
    assert "Error: Cannot write to" in outcome.stderr


def test_a_missing_or_unlabelled_reference_exits_with_2_and_prints_no_status(tmp_path):
    case = simulate_regression(is_worse=True)
    case.reference = case.reference.drop(columns="target")
    arguments = write_arguments(tmp_path, case)
    for outcome, cause in ((cli(*arguments[:3]), "'--reference'"), (cli(*arguments, "--no-log"), "no labels")):
        assert (outcome.exit_code, outcome.stdout) == (2, "")
        assert cause in outcome.stderr
