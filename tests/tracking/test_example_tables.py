"""The examples in a run, where MLflow's own reader of tables must find them, and in a report."""

import json

import mlflow
import pandas as pd
import pytest
from commands import cli
from tracked import new_store

import mlflow_metricspec as ms
from mlflow_metricspec.report.files import render_files
from mlflow_metricspec.report.reports import make_markdown_report

HOSTILE = '<img src=x onerror="alert(1)">'
SPEC = {
    "task": "regression",
    "columns": {"id": "id"},
    "metrics": ["mae"],
    "slices": {"region": {"min_rows": 0}},
    "gates": [{"metric": "mae", "each": "region", "at_most": 1, "judge": "point"}],
    "examples": {"top": 2, "columns": ["text", "loss", "picture", "meta.src"]},
    "artifacts": [],
}
DATA = pd.DataFrame(
    {
        "id": list("abcdef"),
        "target": 0.0,
        "prediction": [0, 9, 1, 5, 0, 0.5],
        "old": [3, 8, 1, 0, 1, 0.5],
        "region": ["east", "west"] * 3,
        "text": ["one", HOSTILE, "three", "four", "five", "six"],
        "loss": range(6),
        "meta.src": "web",
        "picture": [{"type": "image", "filepath": "roc.png"}] * 6,
    }
)


@pytest.fixture
def client(tmp_path):
    with new_store(tmp_path) as client:
        yield client


def test_mlflow_loads_each_list_as_a_table_across_runs(client):
    run_ids = [ms.evaluate(SPEC, DATA, baseline=baseline).run_id for baseline in ("column:old", "constant")]
    broken = client.load_table("0", "examples_broken.json", extra_columns=["run_id"])
    assert [list(broken[broken["run_id"] == run_id]["id"]) for run_id in run_ids] == [["d", "b"], ["b", "d"]]

    first = client.load_table("0", "examples_broken.json", run_ids[:1]).iloc[0]
    expected = {"row": 4, "loss": 5, "baseline_loss": 0, "prediction": 5, "baseline_prediction": 0, "loss (data)": 3}
    assert first[list(expected)].to_dict() == expected
    assert first["meta_src"] == "web"
    assert isinstance(first["picture"], str)  # or the UI would load the file that the cell names
    by_slice = client.load_table("0", "examples_slices.json", run_ids[:1])
    assert set(zip(by_slice["slice"], by_slice["list"], strict=True)) == {
        ("region = west", "broken"),
        ("region = west", "worst"),
    }


def test_the_tables_of_the_user_and_of_each_prefix_stay_listed(client):
    with mlflow.start_run() as run:
        mlflow.log_table({"note": ["mine"]}, "notes.json")
        for prefix in ("train", "test"):
            ms.evaluate({**SPEC, "gates": []}, DATA, prefix=prefix)
    listed = json.loads(client.get_run(run.info.run_id).data.tags["mlflow.loggedArtifacts"])
    assert [table["path"] for table in listed] == [
        "notes.json",
        "train/examples_worst.json",
        "test/examples_worst.json",
    ]


def test_the_page_lists_the_examples_as_text_and_the_markdown_holds_none():
    result = ms.compute(SPEC, DATA, baseline="column:old")
    page = render_files(result)["metricspec.html"].decode()
    titles = ["Broken: the 2 rows whose", "Worst: the 2 rows with", "Fixed: the 2 rows whose", "region = west"]
    assert all(title in page for title in titles)
    assert HOSTILE not in page
    assert "&lt;img src=x" in page
    assert "four" not in make_markdown_report(result)


def test_a_page_without_examples_says_how_to_get_them():
    files = render_files(ms.compute({**SPEC, "examples": None}, DATA, baseline="column:old"))
    assert "To list the rows that broke" in files["metricspec.html"].decode()
    assert not any(name.startswith("examples") for name in files)


def test_a_stored_baseline_is_named_as_the_reason_for_no_broken_rows():
    baseline = ms.compute(SPEC, DATA, columns={"prediction": "old"})
    for spec in (SPEC, {**SPEC, "examples": None}):
        page = render_files(ms.compute(spec, DATA, baseline=baseline))["metricspec.html"].decode()
        assert "since a run holds no rows" in page


def test_the_command_prints_the_examples_and_a_later_report_removes_their_files(tmp_path):
    (tmp_path / "spec.yaml").write_text("task: regression\nmetrics: [mae]\nartifacts: []")
    DATA.drop(columns="picture").to_csv(tmp_path / "data.csv", index=False)
    output = tmp_path / "report"
    command = ["run", tmp_path / "spec.yaml", tmp_path / "data.csv", "--no-log", "--output", output]
    assert "Worst: the 3 rows with the highest loss" in cli(*command, "--examples", "3").stdout
    assert [path.name for path in output.glob("examples*")] == ["examples_worst.json"]
    cli(*command)
    assert not list(output.glob("examples*"))
