"""Tests that `load_spec` takes what a spec may say, and names the cause and the place of anything else."""

from pathlib import Path

import numpy as np
import pytest
from outcomes import refused
from spec_helpers import FORMAT_1, ROOT, refusal, write

import mlflow_metricspec as ms
from mlflow_metricspec.spec.model import build_metric_definition


def test_the_smallest_spec_takes_every_default(tmp_path):
    spec = ms.load_spec(write(tmp_path, "task: regression\nmetrics: [mae, rmse]", "prices.yaml"))
    assert (spec.name, list(spec.metrics), spec.intervals, spec.artifacts) == (
        "prices",
        ["mae", "rmse"],
        None,
        None,
    )
    assert spec.column_names() == ["target", "prediction"]
    assert ms.load_spec(spec) is spec


def test_a_spec_with_every_key_loads_with_the_stated_values():
    spec = ms.load_spec(FORMAT_1)
    assert (spec.positive_label, spec.classes, spec.threshold) == ("churn", ("stay", "churn"), 0.1)
    assert build_metric_definition(spec.metrics["f2"]) == {"metric": "f_alpha", "alpha": 2}
    assert spec.metrics["strict_precision"].threshold == 0.8
    assert (spec.slices["age"].bins, spec.slices["market"].min_rows) == ((30, 50), 200)
    assert spec.gates[2].list_rules() == [("better_by", "2%")]
    assert set(spec.column_names()) == {
        *("label", "predicted", "p_churn", "w", "account_id", "household"),
        *("region", "age", "plan", "lifetime_value"),
    }


def test_every_problem_is_listed_with_its_file_line_and_nearest_name(tmp_path):
    write(tmp_path, "task: regression\nslices:\n  age: {bin: [3]}", "base.yaml")
    child = """
        extends: base.yaml
        metrics:
          rmes:
          huber:
            detla: 2
        mising: drop
        gates:
          - {metric: hubre, at_most: 1, each: aeg}
    """
    lines = refusal(write(tmp_path, child)).splitlines()[1:]
    expected = [
        ("base.yaml, line 3", "'bins'"),
        ("spec.yaml, line 3", "'rmse'"),
        ("spec.yaml, line 5", "'delta'"),
        ("spec.yaml, line 6", "'missing'"),
        ("spec.yaml, line 8", "'huber'"),
        ("spec.yaml, line 8", "'age'"),
    ]
    for line, (place, name) in zip(lines, expected, strict=True):
        assert place in line and f"Did you mean {name}?" in line


def test_a_problem_in_a_dict_is_located_by_its_key_path():
    message = refusal({"task": "regression", "metrics": ["mae", {"huber": {"detla": 2}}], "gates": [{}]})
    assert "metrics[1].huber.detla: unknown key 'detla'. Did you mean 'delta'?" in message
    assert "gates[0]: 'metric' is required" in message


def test_a_spec_given_as_a_dict_may_hold_numpy_values_tuples_and_paths():
    spec = {
        "task": "binary",
        "positive_label": np.str_("a"),
        "classes": np.array(["a", "b"]),
        "threshold": np.float64(0.25),
        "metrics": ("f1",),
        "baseline": Path("old.json"),
    }
    loaded = ms.load_spec(spec)
    assert (loaded.classes, loaded.threshold, loaded.baseline) == (("a", "b"), 0.25, "old.json")


REGRESSION = "task: regression\nmetrics: [mae]\n"
BINARY = "task: binary\nmetrics: [f1]\n"
MULTICLASS = "task: multiclass\nmetrics: [f1]\n"


def spec_with_metrics(task, text):
    return f"task: {task}\nmetrics:\n  {text}"


FAULTY_SPECS_AND_MESSAGES = [
    ("", "mapping"),
    ("- mae", "this is a list"),
    ("metrics: [mae]", "`task` is required"),
    ("task: regression", "at least one metric"),
    ("task: regresion\nmetrics: [mae]", "Did you mean 'regression'"),
    ("version: 2\nsomething: new", "version 2, and this release reads up to version 1"),
    (REGRESSION + "version: true", "the number 1"),
    (REGRESSION + "task: binary", "duplicate key 'task', first stated on line 1"),
    (REGRESSION + "---\n" + REGRESSION, "line 3: a second YAML document"),
    (REGRESSION + "name: !!python/object/apply:os.getcwd []", "tag '!!python/object"),
    (REGRESSION + "name: !include other.yaml", "tag '!include'"),
    (REGRESSION + "name: {{ model }}", "templates"),
    (REGRESSION + "name: *nowhere", "alias 'nowhere'"),
    ("%YAML 1.1\n---\n" + REGRESSION, "YAML 1.2"),
    (spec_with_metrics("regression", "huber: {delta: true}"), "must be a number, not true"),
    (spec_with_metrics("regression", 'huber: {delta: "2"}'), "must be a number, not the text '2'"),
    (spec_with_metrics("regression", "huber: {delta: .nan}"), "finite"),
    (spec_with_metrics("regression", "huber: {delta: 1e999}"), "finite"),
    (spec_with_metrics("regression", "huber: {delta: 0}"), "must be above 0, not 0"),
    (spec_with_metrics("regression", "huber: {delta:2}"), "space after the colon"),
    (spec_with_metrics("regression", "huber: 2"), "mapping of settings"),
    (spec_with_metrics("regression", "- huber:\n    delta: 2"), "Indent them further"),
    (spec_with_metrics("regression", "[mae, mae]"), "listed twice"),
    (
        spec_with_metrics("regression", "roc_auc:"),
        "roc_auc is for binary, multiclass and multilabel tasks, and this one is regr",
    ),
    (spec_with_metrics("regression", "roc_acu:"), "Did you mean 'roc_auc'"),
    (spec_with_metrics("regression", "mae: {threshold: 1}"), "for a binary or multilabel task"),
    (spec_with_metrics("regression", "tweedie_deviance: {power: 0.5}"), "between 0 and 1"),
    *(
        (spec_with_metrics("regression", f'"{key}": {{metric: mae}}'), "in MLflow")
        for key in ("a/b", "a@1", "a:b", "..", " a", "a" * 251)
    ),
    (spec_with_metrics("regression", "mae:\n  MAE: {metric: mae}"), "differ only in case"),
    (spec_with_metrics("binary", "f1: {treshold: 0.2}"), "Did you mean 'threshold'"),
    (spec_with_metrics("binary", "roc_auc: {threshold: 0.2}"), "takes no threshold"),
    (spec_with_metrics("binary", "lift: {top: 0.1, threshold: 0.2}"), "takes no threshold"),
    (spec_with_metrics("binary", "f1: {average: macro}"), "for a multiclass or multilabel task"),
    (spec_with_metrics("binary", "ece: {bins: 2.5}"), "whole number"),
    (spec_with_metrics("binary", "cost: {false_negative: {colum: x}}"), "Did you mean 'column'"),
    (spec_with_metrics("binary", "cost: {false_negative: value}"), "a number or a mapping"),
    (spec_with_metrics("multiclass", "f1: {class: .nan}"), "finite"),
    (spec_with_metrics("multiclass", "accuracy: {average: micro}"), "takes no `average`"),
    (spec_with_metrics("multiclass", "f1: {average: micro, class: a}"), "not both"),
    (spec_with_metrics("multiclass", "roc_auc: {multi_class: ovo, average: micro}"), "ovo"),
    (spec_with_metrics("multiclass", "roc_auc: {multi_class: ovo, class: a}"), "ovo"),
    (spec_with_metrics("multiclass", "f1: {class: cta}\nclasses: [cat, dog]"), "Did you mean 'cat'"),
    (spec_with_metrics("multiclass", "f1: {class: c}\ncolumns: {score: {a: x, b: y}}"), "unknown class 'c'"),
    (REGRESSION + "positive_label: 1", "for binary tasks"),
    (MULTICLASS + "threshold: 0.5", "for binary and multilabel tasks"),
    (REGRESSION + "classes: [a, b]", "for binary, multiclass and multilabel tasks"),
    (MULTICLASS + "classes: [1, 1.0, 2]", "class '1' again"),
    (MULTICLASS + "classes: [a, null]", "not empty"),
    (MULTICLASS + "classes: [a, ' ']", "must not be empty"),
    (BINARY + "classes: [a, b, c]", "two classes, not 3"),
    (BINARY + "classes: [a, b]", "positive_label"),
    (BINARY + "classes: [a, b]\npositive_label: c", "unknown class 'c'"),
    (BINARY + "columns: {score: {a: x, b: y}}", "the one column"),
    (REGRESSION + "columns: {score: x}", "no score"),
    (REGRESSION + "columns: {target: 2024}", "Put it in quotes"),
    (MULTICLASS + "columns: {score: {a: x}}", "must map each"),
    (MULTICLASS + "columns: {score: {a: x, b: x}}", "already the column of 'a'"),
    (MULTICLASS + "columns: {score: {1: x, '1': y, 2: z}}", "a different one"),
    (MULTICLASS + "columns: {score: {a: x, b: y}}\nclasses: [a, b, c]", "no column is named for 'c'"),
    (MULTICLASS + "columns: {score: {a: x, b: y, c: z}}\nclasses: [a, b]", "unknown class 'c'"),
    (REGRESSION + "slices: {age: {bins: [50, 30]}}", "each above the one before"),
    (REGRESSION + "slices: {age: {bins: [30], columns: [a, b]}}", "single column"),
    (REGRESSION + "slices: {x: {columns: [a, a]}}", "listed twice"),
    (REGRESSION + "slices: region", "must be a list"),
    (REGRESSION + "intervals:", "`intervals: {}`"),
    (REGRESSION + "intervals: {level: 95}", "must be below 1"),
    (REGRESSION + "intervals: {resamples: 1e9}", "at most 10,000"),
    (REGRESSION + "locked: [metric]", "Did you mean 'metrics'"),
    (REGRESSION + "gates: [{metric: mae}]", "needs a rule"),
    (REGRESSION + "gates: [{metric: mae, at_most: 2%}]", "percent sign"),
    (REGRESSION + "gates: [{metric: mae, better_by: -1}]", "zero or more"),
    (REGRESSION + "gates: [{metric: mae, no_worse_than: -1%}]", "zero or more"),
    (REGRESSION + "gates: [{metric: mae, better_by: '2'}]", "zero or more"),
    (REGRESSION + "gates: [{metric: mae, at_least: 2, at_most: 1}]", "nothing can pass"),
    (REGRESSION + "gates: [{metric: rmse, at_most: 1}]", "unknown metric 'rmse'"),
    (REGRESSION + "gates: [{metric: mae, at_most: 1, each: region}]", "unknown slice 'region'"),
    (REGRESSION + "artifacts: [roc]", "this one is regression"),
    (BINARY + "artifacts: {roc: {thresholds: {steps: 0.1}}}", "Did you mean 'step'"),
    (BINARY + "artifacts: {roc: {thresholds: {step: 1e-9}}}", "10,001 points"),
    (BINARY + "artifacts: {roc: {thresholds: [0.1, high]}}", "thresholds[1]: must be a number"),
]


@pytest.mark.parametrize(
    ("text", "expected_text"),
    FAULTY_SPECS_AND_MESSAGES,
    ids=[expected_text for _, expected_text in FAULTY_SPECS_AND_MESSAGES],
)
def test_a_faulty_spec_is_refused_with_the_cause_and_the_file(tmp_path, text, expected_text):
    message = refusal(write(tmp_path, text))
    assert expected_text in message and "spec.yaml" in message


@pytest.mark.parametrize(
    ("spec", "expected_text"),
    [
        (None, "not a NoneType"),
        ("nowhere.yaml", "No such file"),
        ("task: binary\nmetrics: [f1]", "as a dict"),
        ("binary", "Did you mean 'builtin:binary'"),
        ("builtin:binry", "Did you mean 'builtin:binary'"),
        ({"task": "regression", "metrics": [ms.RowLoss]}, "ms.register"),
        ({"task": "regression", "metrics": {"mae", "mse"}}, "not a set"),
        ({"task": "regression", "metrics": {"huber": {"delta": float("nan")}}}, "finite"),
    ],
)
def test_an_argument_that_is_not_a_spec_is_refused_with_the_cause(spec, expected_text):
    assert expected_text in refusal(spec)


@pytest.mark.parametrize(
    ("typed", "label", "unquoted"),
    [
        ("yes", "yes", set()),
        ("2024-01-01", "2024-01-01", set()),
        ("1_000", "1_000", set()),
        ("TRUE", True, set()),
        ("1.50", 1.5, {"1.50"}),
        ("'01'", "01", set()),
        ("!!str 01", "01", set()),
        ("01", 1, {"01"}),
        ("010", 10, {"010"}),
        ("1e3", 1000, {"1e3"}),
    ],
)
def test_labels_are_read_as_yaml_1_2(tmp_path, typed, label, unquoted):
    spec = ms.load_spec(write(tmp_path, f"{BINARY}positive_label: {typed}"))
    assert (spec.positive_label, type(spec.positive_label), spec.unquoted) == (label, type(label), unquoted)


def test_the_spellings_of_unquoted_labels_are_kept_from_every_key_that_holds_a_label(tmp_path):
    text = spec_with_metrics("multiclass", "f1: {class: 001}\nclasses: [01, 2]\ncolumns: {score: {1: a, 02: b}}")
    assert ms.load_spec(write(tmp_path, text)).unquoted == {"001", "01", "02"}


def test_average_defaults_to_macro_only_for_a_metric_that_is_averaged_over_classes():
    metrics = {"f1": None, "accuracy": None, "one": {"metric": "f1", "class": "a"}}
    spec = ms.load_spec({"task": "multiclass", "metrics": metrics})
    assert [entry.average for entry in spec.metrics.values()] == ["macro", None, None]
    assert ms.load_spec({"task": "binary", "metrics": ["f1"]}).metrics["f1"].average is None


@pytest.mark.parametrize("grid", [[0.1, 0.5], {"quantiles": 10}, {"start": 0, "stop": 0.5, "step": 0.1}])
def test_each_form_of_a_threshold_grid_loads(grid):
    spec = ms.load_spec({"task": "binary", "metrics": ["f1"], "artifacts": {"roc": {"thresholds": grid}}})
    assert spec.definition["artifacts"]["roc"]["thresholds"] == grid


def test_yaml_anchors_and_merge_keys_are_resolved(tmp_path):
    text = spec_with_metrics("regression", "a: &a {metric: huber, delta: 2}\n  b: *a\n  c: {<<: *a, delta: 3e-1}")
    assert [entry.metric.delta for entry in ms.load_spec(write(tmp_path, text)).metrics.values()] == [
        2,
        2,
        0.3,
    ]


def test_a_gate_that_every_model_passes_is_refused():
    gates = [{"metric": "false_positive_rate", "at_most": 5}]
    with refused("bound_out_of_range", r"gates\[0\].at_most: false_positive_rate lies between 0 and 1"):
        ms.load_spec({"task": "binary", "metrics": ["false_positive_rate"], "gates": gates})


@pytest.mark.parametrize(
    ("task", "data"),
    [
        ("regression", {"target": [1.0, 2, 4, 0], "prediction": [1.5, 2, 3, 1]}),
        ("binary", {"target": [0, 1, 1, 0], "score": [0.2, 0.9, 0.4, 0.6]}),
        ("multiclass", {"target": list("abca"), "prediction": list("abcb")}),
    ],
)
def test_a_built_in_spec_runs_without_changes(task, data):
    spec = ms.load_spec(f"builtin:{task}")
    assert spec.intervals and spec.definition == ms.load_spec(ROOT / "specs" / f"{task}.yaml").definition
    assert None not in ms.compute(spec, data).metrics.values()


@pytest.mark.parametrize(
    "name",
    [
        *("mase", "rmsse", "nrmse", "mpe", "mdae", "maape", "smdape", "rmspe", "mbe", "mean_absolute_error"),
        *("mce", "f2", "pr_auc", "hinge_loss", "recall_at_k", "true_positive_rate", "false_discovery_rate", "ndcg"),
    ],
)
def test_the_name_of_a_real_but_unavailable_metric_is_not_taken_for_a_typo(name):
    for task in ("regression", "binary"):
        assert "Did you mean" not in refusal({"task": task, "metrics": [name]})
    gated = {"task": "regression", "metrics": ["mse", "rmse", "mape"], "gates": [{"metric": name, "at_most": 1}]}
    assert "Did you mean" not in refusal(gated)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("RMSE", "rmse"), ("rsme", "rmse"), ("hubber", "huber"), ("r2_score", "r2"), ("pinbal", "pinball")],
)
def test_a_misspelled_metric_gets_the_right_name_as_a_suggestion(typed, meant):
    assert f"Did you mean {meant!r}?" in refusal({"task": "regression", "metrics": [typed]})
