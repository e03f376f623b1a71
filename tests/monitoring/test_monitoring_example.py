"""The simulated year of examples/monitoring.py, and the page that shows it."""

import runpy

from spec_helpers import ROOT, code_blocks
from tracked import new_store

import mlflow_metricspec as ms


def test_the_monitoring_example_is_quiet_for_the_mix_and_raises_the_alarm_as_its_page_shows(tmp_path, capsys):
    with new_store(tmp_path):
        variables = runpy.run_path(str(ROOT / "examples" / "monitoring.py"), run_name="__main__")
        logged = ms.load_watch(variables["watch"].run_id)
    assert variables["august"].alarms == []
    assert [(alarm.since, alarm.active) for alarm in logged.alarms] == [("2026-W39", True)]
    [shown] = code_blocks("docs/monitoring.md", "text")
    assert " ".join(shown.split()) in " ".join(capsys.readouterr().out.split())


def test_the_first_yaml_block_of_the_monitoring_page_is_the_spec_of_its_example():
    assert code_blocks("docs/monitoring.md", "yaml")[0] == (ROOT / "examples" / "monitoring.yaml").read_text("utf-8")
