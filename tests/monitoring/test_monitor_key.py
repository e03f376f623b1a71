"""The spec's key `monitor`: its checks, its defaults, inheritance, locks and the JSON Schema."""

import jsonschema
import pytest
import yaml
from commands import cli
from spec_helpers import refusal, write

import mlflow_metricspec as ms
from mlflow_metricspec.spec.monitor import list_alarms
from mlflow_metricspec.spec.schema import build_json_schema

START = """task: regression
columns: {id: id}
metrics: [mae, r2, bias, max_error]
slices: {week: {columns: day, period: week}}
monitor:
  time: scored_at
  period: week
"""

# The last item says whether a schema, which sees no other key, can tell.
FAULTS = [
    ("alarms: [{metric: mea}]", "unknown metric 'mea'. Did you mean 'mae'?", False),
    ("alarms: [{metric: max_error}]", "it has no interval", False),
    ("alarms: [{metric: mae}, {metric: mae, worse_by: 0}]", "listed twice", False),
    ("alarms: [{drift: income, psi_above: 0.1}]", "List a column under `monitor.drift`", False),
    ("drift: [ID]", "is the id", False),
    ("drift: [scored_at]", "tells the time", False),
    ("drift: [age, Age]", "listed twice", False),
    ("adjust_for: [week]", "tells the time", False),
    ("adjust_for: [id]", "is the id", False),
    ("alarms: [{}]", "either a metric or a column's drift", True),
    ("alarms: [{metric: mae, drift: prediction}]", "either a metric or a column's drift", True),
    ("alarms: [{metric: mae, psi_above: 0.1}]", "For a metric, write `worse_by`", True),
    ("alarms: [{drift: prediction, worse_by: 0.1}]", "For drift, write `psi_above`", True),
    ("alarms: [{drift: prediction}]", "needs `psi_above`", True),
    ("alarms: [{metric: mae, worse_by: -1}]", "zero or more", True),
    ("alarms: [{metric: mae, worse_by: much}]", "zero or more", True),
    ("alarms: [{metric: mae, worse_by: ''}]", "zero or more", True),
    ("alarms: [{metric: mae, worse: 1}]", "worse_by", True),
    ("alarms: [mae]", "mapping", True),
    ("min_labelled: 90", "1", True),
    ("horizon: 0", "1", True),
]


@pytest.fixture(scope="module")
def validator():
    return jsonschema.Draft202012Validator(build_json_schema())


@pytest.mark.parametrize(("line", "complaint", "schema_can_tell"), FAULTS)
def test_a_fault_is_reported_with_its_file_and_line(tmp_path, validator, line, complaint, schema_can_tell):
    text = f"{START}  {line}\n"
    place, _, message = refusal(write(tmp_path, text)).partition("monitor.")
    assert "spec.yaml, line 8" in place
    assert complaint in message
    assert validator.is_valid(yaml.safe_load(text)) != schema_can_tell


@pytest.mark.parametrize(
    ("metric", "alarm", "complaint"),
    [
        ("selection_rate", {}, "it has no better direction"),
        ("false_positives", {}, "it is a total"),
        ("accuracy", {"worse_by": 2}, "would never raise an alarm. For a share of the reference's value, write 2%"),
    ],
)
def test_an_alarm_that_cannot_work_is_refused(metric, alarm, complaint):
    monitor = {"time": "at", "period": "day", "alarms": [{"metric": metric, **alarm}]}
    assert complaint in refusal({"task": "binary", "metrics": [metric], "monitor": monitor})


@pytest.mark.parametrize(("line", "keys"), [("", ["mae", "r2", "bias"]), ("alarms: []", [])])
def test_by_default_each_metric_that_can_has_an_alarm(tmp_path, line, keys):
    spec = ms.load_spec(write(tmp_path, f"{START}  {line}"))
    for loaded in (spec, ms.load_spec(spec.definition)):
        assert [(alarm.metric, alarm.worse_by) for alarm in list_alarms(loaded.monitor, loaded.metrics)] == [
            (key, None) for key in keys
        ]


def test_a_full_key_survives_its_definition_and_passes_the_schema_and_the_command(tmp_path, validator):
    text = f"{START}  drift: [age]\n  alarms: [{{metric: mae, worse_by: 2 %}}, {{drift: age, psi_above: 0}}]"
    spec = ms.load_spec(write(tmp_path, text))
    assert ms.load_spec(spec.definition).fingerprint == spec.fingerprint
    validator.validate(yaml.safe_load(text))
    validator.validate(spec.definition)
    assert "4 metrics, 1 slice, 2 alarms;" in cli("check", tmp_path / "spec.yaml").stdout


def test_a_child_changes_single_settings_or_turns_monitoring_off(tmp_path, validator):
    write(tmp_path, START, "parent.yaml")
    child = "extends: parent.yaml\nmonitor: {period: month}"
    monitor = ms.load_spec(write(tmp_path, child)).monitor
    assert (monitor.time, monitor.period) == ("scored_at", "month")
    assert validator.is_valid(yaml.safe_load(child))
    assert not validator.is_valid({"task": "binary", "metrics": ["f1"], "monitor": {"period": "month"}})

    turned_off = ms.load_spec(write(tmp_path, "extends: parent.yaml\nmonitor: null"))
    assert turned_off.fingerprint == ms.load_spec(write(tmp_path, START.partition("monitor:")[0])).fingerprint


@pytest.mark.parametrize(
    "change",
    ["monitor: null", "monitor: {alarms: []}", "intervals: {level: 0.9999}", "metrics: {mae: {metric: rmse}}"],
)
def test_a_locked_monitor_keeps_what_its_alarms_rest_on(tmp_path, change):
    write(tmp_path, f"{START}locked: [monitor]", "parent.yaml")
    assert "cannot be changed: it is locked" in refusal(write(tmp_path, f"extends: parent.yaml\n{change}"))
    assert ms.load_spec(write(tmp_path, "extends: parent.yaml\nmetrics: [rmse]")).monitor
