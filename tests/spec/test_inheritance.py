"""Tests how a spec (the child) inherits from the one that it `extends` (the base), and what the base can lock."""

import pytest
from spec_helpers import refusal, write

import mlflow_metricspec as ms
from mlflow_metricspec.spec.model import build_metric_definition

BASE = """
    description: The team's standard
    task: binary
    positive_label: churn
    metrics:
      f2: {metric: f_alpha, alpha: 2}
      recall:
      cost: {false_positive: 1, false_negative: {column: value}}
    slices:
      region: {min_rows: 100}
      plan:
    intervals: {level: 0.99}
    baseline: constant
"""
GATED = BASE + "    gates:\n      - {metric: recall, each: region, at_least: 0.5}\n"
LOCKED = BASE + "    locked: [metrics, threshold, columns, artifacts]\n"


def write_child(folder, base, text):
    """Write the base spec, and a child that extends it with `text`. Return the child's path."""
    write(folder, base, "base.yaml")
    return write(folder, f"extends: base.yaml\n{text}", "child.yaml")


def test_mappings_merge_by_key_and_gates_are_appended(tmp_path):
    text = "metrics: [mcc, f2, {cost: {false_positive: 5}}]\ngates: [{metric: mcc, at_least: 0}]"
    spec = ms.load_spec(write_child(tmp_path, GATED, text))
    assert list(spec.metrics) == ["f2", "recall", "cost", "mcc"]
    assert spec.metrics["f2"].metric.alpha == 2
    cost = build_metric_definition(spec.metrics["cost"])
    assert (cost["false_positive"], cost["false_negative"]) == (5, {"column": "value"})
    assert [gate.metric for gate in spec.gates] == ["recall", "mcc"]
    assert (spec.name, spec.description) == ("child", None)


@pytest.mark.parametrize(
    "text",
    ["gates: []", "gates: null", "metrics: {recall: null}", "metrics: null", "slices: []", "locked: []"],
)
def test_an_empty_value_in_the_child_drops_nothing_inherited(tmp_path, text):
    child = write_child(tmp_path, GATED + "    locked: [threshold]", text)
    assert ms.load_spec(child).fingerprint == ms.load_spec(tmp_path / "base.yaml").fingerprint


def test_null_in_the_child_resets_an_unlocked_key(tmp_path):
    spec = ms.load_spec(write_child(tmp_path, BASE, "intervals: null\nbaseline: null"))
    assert (spec.intervals, spec.baseline) == (None, None)


def test_naming_another_metric_under_an_inherited_key_drops_the_old_parameters(tmp_path):
    spec = ms.load_spec(write_child(tmp_path, BASE, "metrics: {f2: {metric: mcc}}"))
    assert build_metric_definition(spec.metrics["f2"]) == {"metric": "mcc"}


@pytest.mark.parametrize(
    ("base", "text"),
    [
        (GATED, "metrics: {recall: {threshold: 0.01}}"),
        (GATED, "metrics: {recall: {metric: specificity}}"),
        (GATED, "slices: {region: {min_rows: 1}}"),
        (GATED, "slices: {region: {min_rows: 30}}"),
        (GATED, "slices: {region: {columns: [country]}}"),
        (GATED, "intervals: {level: 0.5}"),
        (GATED, "intervals: {seed: 1}"),
        (GATED, "intervals: null"),
        (GATED.replace("    intervals: {level: 0.99}\n", ""), "intervals: {level: 0.8}"),
        (GATED, "missing: drop"),
        (GATED, "baseline: weak.json"),
        (GATED, "baseline: null"),
        (GATED, "positive_label: stay"),
        (GATED, "positive_label: null"),
        (GATED, "task: multiclass"),
        (LOCKED, "metrics: {f2: {alpha: 1}}"),
        (LOCKED, "metrics: {f2: {threshold: 0.2}}"),
        (LOCKED, "metrics: {cost: {true_positive: -1}}"),
        (LOCKED, "threshold: 0.2"),
        (LOCKED, "columns: {target: easier}"),
        (LOCKED, "artifacts: [roc]"),
        (LOCKED, "task: multiclass"),
    ],
)
def test_a_child_that_breaks_a_lock_is_refused_with_the_line_in_both_files(tmp_path, base, text):
    line = next(line for line in refusal(write_child(tmp_path, base, text)).splitlines() if "locked" in line)
    assert "child.yaml, line 2" in line and "base.yaml, line" in line


@pytest.mark.parametrize(
    ("base", "text"),
    [
        (GATED, "columns: {target: y, score: p}\nthreshold: 0.2"),
        (GATED, "metrics: {f2: {alpha: 1}}\nslices: {plan: {min_rows: 1}, age: null}"),
        (GATED, "intervals: {level: 0.99, seed: 0}\nmissing: error\nslices: {region: {columns: [region]}}"),
        (GATED.replace("    baseline: constant\n", ""), "baseline: constant"),
        (GATED.replace("    positive_label: churn\n", ""), "positive_label: fraud"),
        (LOCKED, "metrics: {f2: {alpha: 2.0}, recall: {metric: recall}, mcc: null}"),
        (LOCKED, "columns: {target: target, id: account}\nintervals: null"),
    ],
)
def test_a_child_may_add_entries_restate_locked_values_and_change_unlocked_ones(tmp_path, base, text):
    assert "recall" in ms.load_spec(write_child(tmp_path, base, text)).metrics


@pytest.mark.parametrize("base", [GATED, LOCKED])
def test_locks_apply_to_a_grandchild_that_is_given_as_a_dict(tmp_path, base):
    child = write_child(tmp_path, base, "locked: []")
    message = refusal({"extends": child, "metrics": {"recall": {"threshold": 0.1}}})
    assert message.startswith("metrics.recall: cannot be changed") and "base.yaml, line" in message


def test_a_lock_is_not_undone_by_way_of_an_invalid_value(tmp_path):
    child = write_child(tmp_path, GATED, "intervals: {level: 7}")
    assert "locked" in refusal({"extends": child, "intervals": None})


def test_a_faulty_gate_in_the_child_of_a_gated_base_is_reported_as_faulty(tmp_path):
    child = write_child(tmp_path, GATED, "gates: [{metric: f2, better_by: much}]")
    assert "must be zero or more" in refusal(child)


def test_a_base_without_task_or_metrics_can_be_extended_and_still_locks(tmp_path):
    base = "intervals: {level: 0.99}\ngates: [{metric: mae, each: site, at_most: 1}]"
    missing_keys = "task: regression\nmetrics: [mae]\nslices: [site]\n"
    assert ms.load_spec(write_child(tmp_path, base, missing_keys)).intervals.level == 0.99
    assert "locked" in refusal(write_child(tmp_path, base, missing_keys + "intervals: null"))


def test_specs_that_extend_each_other_are_refused_with_each_step(tmp_path):
    message = refusal(write_child(tmp_path, "task: binary\nextends: ./child.yaml", ""))
    assert "cycle" in message and "child.yaml, line 1" in message and "base.yaml, line 2" in message


def test_a_missing_parent_is_listed_with_the_childs_own_problems_only(tmp_path):
    write(tmp_path, BASE, "base.yaml")
    message = refusal(write(tmp_path, "extends: bsae.yaml\nmetrics: [rmes]\ngates: [{metric: x, at_most: 1}]"))
    assert "2 problems" in message and "Did you mean 'base.yaml'" in message and "'rmse'" in message


def test_paths_are_relative_to_the_file_that_states_them(tmp_path, monkeypatch):
    write(tmp_path, "extends: builtin:regression\nbaseline: results/old.json", "team/base.yaml")
    write(tmp_path, "extends: ../team/base.yaml", "repo/spec.yaml")
    monkeypatch.chdir(tmp_path)
    assert ms.load_spec("repo/spec.yaml").baseline == str(tmp_path / "team" / "results" / "old.json")


@pytest.mark.parametrize("baseline", ["constant", "models:/churn@champion", "ab" * 16, "ab" * 16 + "/test"])
def test_a_baseline_that_is_no_file_stays_as_it_is(tmp_path, baseline):
    assert ms.load_spec(write(tmp_path, f"extends: builtin:binary\nbaseline: {baseline}")).baseline == baseline
