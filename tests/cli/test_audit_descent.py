"""`audit` ranks every run whose spec could extend the standard."""

import json

import pytest
from commands import cli
from tracked import SPEC, make_scores, new_store

import mlflow_metricspec as ms

STANDARD = SPEC | {
    "metrics": {**SPEC["metrics"], "f1": {"metric": "f_alpha"}},
    "locked": ["slices"],
    "gates": [{"metric": "roc_auc", "at_least": 0.6, "at_most": 0.99}, {"metric": "f2", "at_least": 0.5}],
}
# Specs that extend the standard, by the name of their run.
EXTENSIONS = {
    "the same": {},
    "more metrics": {"metrics": ["mcc"], "gates": [{"metric": "mcc", "at_least": 0.1}]},
    "more slices": {"slices": {"high": {"columns": "id", "bins": [300]}}},
    "more locks": {"locked": ["threshold"]},
    "tuned": {"threshold": 0.55},
    "another column": {"columns": {"score": "p"}},
    "another parameter": {"metrics": {"f1": {"alpha": 3}}},
    "charts": {"artifacts": ["confusion_matrix"]},
}
# Changes that break with the standard, by the reason that `audit` should give.
DEPARTURES = {
    "it lacks the gate {metric: f2, at_least: 0.5}": {"gates": STANDARD["gates"][:1]},
    "it lacks the gate {metric: roc_auc": {"gates": [{"metric": "roc_auc", "at_least": 0.6}, STANDARD["gates"][1]]},
    "it lacks 'slices' under `locked`": {"locked": []},
    "it lacks 'f1' under `metrics`": {"metrics": SPEC["metrics"]},
    "its `slices.region` is {columns: [region], min_rows: 5}": {"slices": {"region": {"min_rows": 5}}},
    "its `intervals` is not stated": {"intervals": None},
    "its `metrics.f2` is {metric: f_alpha, alpha: 9}": {
        "metrics": STANDARD["metrics"] | {"f2": {"metric": "f_alpha", "alpha": 9}}
    },
    "its task is regression": {
        "task": "regression",
        "threshold": None,
        "metrics": ["mae"],
        "gates": [],
        "columns": {"prediction": "p"},
    },
}


@pytest.fixture
def folder(tmp_path):
    with new_store(tmp_path):
        yield tmp_path


def log_run(name, spec, seed=1):
    data = make_scores(1.5, seed)
    ms.evaluate(spec, data.assign(p=data.score), experiment="e", run_name=name)


def audit_by_run_name(*options):
    done = cli("audit", "standard.yaml", "--experiment", "e", "--format", "json", *options)
    assert done.exit_code == 0, done.stderr
    return {run["run_name"]: run for run in json.loads(done.stdout)["runs"]}


def test_audit_ranks_extensions_of_the_standard_and_says_how_other_specs_differ(folder):
    (folder / "standard.yaml").write_text(json.dumps(STANDARD))
    for seed, (name, extension) in enumerate(EXTENSIONS.items()):
        log_run(name, {"extends": "standard.yaml", **extension}, seed)
    for reason, change in DEPARTURES.items():
        log_run(reason, STANDARD | change)
    runs = audit_by_run_name()
    assert sorted(runs[name]["rank"] for name in EXTENSIONS) == list(range(1, len(EXTENSIONS) + 1))
    assert sum(runs[name]["tied_with_best"] is not None for name in EXTENSIONS) == len(EXTENSIONS) - 1
    for reason in DEPARTURES:
        assert (runs[reason]["status"], runs[reason]["rank"]) == ("other_spec", None)
        assert reason in runs[reason]["reason"]
    by_f1 = audit_by_run_name("--by", "f1")["another parameter"]
    assert by_f1["rank"] is None and "in its metric 'f1', alpha is 3" in by_f1["reason"]


def test_audit_ranks_an_extension_with_another_seed_without_a_paired_interval(folder):
    standard = SPEC | {"gates": []}
    (folder / "standard.yaml").write_text(json.dumps(standard))
    log_run("plain", standard)
    log_run("reseeded", {"extends": "standard.yaml", "intervals": {"seed": 5}}, 2)
    assert {(run["status"], run["tied_with_best"]) for run in audit_by_run_name().values()} == {("ranked", None)}


def test_audit_does_not_rank_a_run_that_changed_a_locked_threshold(folder):
    standard = SPEC | {"locked": ["threshold"]}
    (folder / "standard.yaml").write_text(json.dumps(standard))
    log_run("tuned", standard | {"threshold": 0.9})
    assert "its `threshold` is 0.9, where the standard locks it as 0.4" in audit_by_run_name()["tuned"]["reason"]
