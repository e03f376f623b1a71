"""`audit` ranks every run whose spec could extend the standard."""

import json

import pytest
from commands import cli
from tracked import SPEC, new_store, scores

import mlflow_metricspec as ms

STANDARD = SPEC | {
    "metrics": {**SPEC["metrics"], "f1": {"metric": "f_alpha"}},
    "locked": ["slices"],
    "gates": [{"metric": "roc_auc", "at_least": 0.6, "at_most": 0.99}, {"metric": "f2", "at_least": 0.5}],
}
CHILDREN = {
    "the same": {},
    "more metrics": {"metrics": ["mcc"], "gates": [{"metric": "mcc", "at_least": 0.1}]},
    "more slices": {"slices": {"high": {"columns": "id", "bins": [300]}}},
    "more locks": {"locked": ["threshold"]},
    "tuned": {"threshold": 0.55},
    "another column": {"columns": {"score": "p"}},
    "another parameter": {"metrics": {"f1": {"alpha": 3}}},
    "charts": {"artifacts": ["confusion_matrix"]},
}
STRANGERS = {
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


def log(name, spec, seed=1):
    data = scores(1.5, seed)
    ms.evaluate(spec, data.assign(p=data.score), experiment="e", run_name=name)


def audited(*options):
    done = cli("audit", "standard.yaml", "--experiment", "e", "--format", "json", *options)
    assert done.exit_code == 0, done.stderr
    return {one["run_name"]: one for one in json.loads(done.stdout)["runs"]}


def test_children_are_ranked_and_the_others_are_told_what_differs(folder):
    (folder / "standard.yaml").write_text(json.dumps(STANDARD))
    for seed, (name, child) in enumerate(CHILDREN.items()):
        log(name, {"extends": "standard.yaml", **child}, seed)
    for reason, change in STRANGERS.items():
        log(reason, STANDARD | change)
    runs = audited()
    assert sorted(runs[name]["rank"] for name in CHILDREN) == list(range(1, len(CHILDREN) + 1))
    assert sum(runs[name]["tied_with_best"] is not None for name in CHILDREN) == len(CHILDREN) - 1
    for reason in STRANGERS:
        assert (runs[reason]["status"], runs[reason]["rank"]) == ("other_spec", None)
        assert reason in runs[reason]["reason"]
    by_f1 = audited("--by", "f1")["another parameter"]
    assert by_f1["rank"] is None and "in its metric 'f1', alpha is 3" in by_f1["reason"]


def test_a_child_with_other_draws_is_ranked_without_a_paired_interval(folder):
    standard = SPEC | {"gates": []}
    (folder / "standard.yaml").write_text(json.dumps(standard))
    log("plain", standard)
    log("reseeded", {"extends": "standard.yaml", "intervals": {"seed": 5}}, 2)
    assert {(one["status"], one["tied_with_best"]) for one in audited().values()} == {("ranked", None)}


def test_a_locked_threshold_is_not_tuned(folder):
    standard = SPEC | {"locked": ["threshold"]}
    (folder / "standard.yaml").write_text(json.dumps(standard))
    log("tuned", standard | {"threshold": 0.9})
    assert "its `threshold` is 0.9, where the standard locks it as 0.4" in audited()["tuned"]["reason"]
