"""A watch and its run's evidence, as format 1 stored them, open whole and take further periods."""

import json

from monitored import simulate
from spec_helpers import ROOT

import mlflow_metricspec as ms
from mlflow_metricspec.monitoring.history import digest_watch, extend_history, read_history
from mlflow_metricspec.monitoring.steps import build_watch, measure_periods
from mlflow_metricspec.report.watch.files import WATCH_PAGE_FILE, render_watch_files

FOLDER = ROOT / "tests" / "fixtures" / "watch1"


def test_a_stored_watch_opens_whole_and_is_shown():
    watch = ms.load_watch(FOLDER)
    assert watch.to_dict() == json.loads((FOLDER / "metricspec-monitor.json").read_text("utf-8"))
    assert b"2026-W03" in render_watch_files(watch)[WATCH_PAGE_FILE]


def test_stored_evidence_is_found_again_and_takes_a_further_period():
    stored = read_history((FOLDER / "evidence.json").read_bytes(), "evidence.json")
    case = simulate("binary", weeks=4, worse_from=1)
    case.spec = stored.blank_watch.spec.definition
    case.data = case.data[case.data["week"] == 3]
    new = measure_periods(case.open_tables())
    assert digest_watch(new.blank_watch) == "a4a8ad74b157b17509f63accace56cec"

    watch = build_watch(extend_history(stored, new))
    assert watch.periods[:3] == ms.load_watch(FOLDER).periods
    assert [(alarm.metric or alarm.drift, alarm.raised) for alarm in watch.alarms] == [
        ("roc_auc", "2026-W03"),
        ("region", "2026-W04"),
    ]
    assert len(watch.periods) == 4
