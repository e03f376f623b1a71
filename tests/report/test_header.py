"""A report's header gives the day, the data and the run, and never a day that it does not know."""

import re
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from tracked import new_store

import mlflow_metricspec as ms
from mlflow_metricspec.report.page_header import name_run_in_page
from mlflow_metricspec.report.reports import make_markdown_report, make_page
from mlflow_metricspec.result.model import RunLabel

SPEC = {"task": "regression", "metrics": ["mae"], "artifacts": []}
DATA = {"target": [1, 2], "prediction": [2, 2]}
RUN_ID = "0123456789abcdef0123456789abcdef"


@pytest.fixture
def table(tmp_path):
    pd.DataFrame(DATA).to_csv(tmp_path / "march.csv", index=False)
    return tmp_path / "march.csv"


def test_the_header_has_the_day_and_the_name_of_the_data_without_its_folder(table):
    first_day = date.today()
    result = ms.compute(SPEC, table)
    for shown in (make_page(result, {}), make_markdown_report(result), result._repr_html_()):
        [day] = re.findall(r"Evaluated on (\S+)\. Data: march\.csv", shown)
        assert first_day <= date.fromisoformat(day) <= date.today()
        assert str(table.parent) not in shown


def test_the_day_and_the_name_are_no_part_of_the_result(table):
    from_file, from_memory = ms.compute(SPEC, table), ms.compute(SPEC, DATA)
    assert from_file == from_memory and from_file.to_dict() == from_memory.to_dict()
    from_file.save(table.with_suffix(".json"))
    assert "Evaluated on" not in make_page(ms.load_result(table.with_suffix(".json")), {})


def test_markdown_links_to_the_run_on_a_server():
    label = RunLabel("forest", "https://mlflow.example/#/experiments/1/runs/0123")
    markdown = make_markdown_report(ms.compute(SPEC, DATA).with_fields(run_id=RUN_ID, run_label=label))
    assert f"Run: forest ({RUN_ID}) · [Open the run]({label.link})" in markdown


def test_naming_the_run_in_a_finished_page_gives_the_page_of_the_logged_result():
    result = ms.compute(SPEC | {"description": '<p id="run">mine</p>'}, DATA)
    logged = result.with_fields(run_id=RUN_ID, run_label=RunLabel("<b>\\1\n", "http://127.0.0.1:5000/#/a?b=1&c=2"))
    named = name_run_in_page(make_page(result, {}).encode(), logged)
    assert named == make_page(logged, {}).encode() == name_run_in_page(named, logged)


def test_a_runs_page_names_the_run_and_its_result_keeps_the_day_and_the_data(table, tmp_path):
    with new_store(tmp_path) as client:
        result = ms.evaluate(SPEC, table, run_name="forest")
        page = Path(client.download_artifacts(result.run_id, "metricspec.html", str(tmp_path)))
        assert f"Run: forest ({result.run_id})" in page.read_text("utf-8")
        drawn_later = make_page(ms.load_result(result.run_id), {})
    assert f"Evaluated on {result.origin.date}. Data: march.csv" in drawn_later
