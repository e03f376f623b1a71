"""Checks the rule `threshold: {best: ...}` against trying every distinct score in exact arithmetic."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from commands import cli
from hypothesis import given, settings
from hypothesis import strategies as st
from isolation import isolated
from outcomes import codes, refused
from sklearn.metrics import f1_score
from spec_helpers import refusal, write

import mlflow_metricspec as ms
from mlflow_metricspec.core import limits
from mlflow_metricspec.statistics.thresholds import find_shortest_decimal

METRICS = {
    "cost": {"false_positive": 3, "false_negative": {"column": "value"}},
    **dict.fromkeys(["f1", "precision", "recall", "roc_auc"]),
}
SPEC = {"task": "binary", "threshold": {"best": "cost"}, "metrics": METRICS, "artifacts": []}


def make_customers(seed, rows=200, digits=16):
    random = np.random.default_rng(seed)
    target = random.random(rows) < 0.4
    score, other = (1 / (1 + np.exp(1 - skill * target - random.normal(size=rows))) for skill in (2, 1))
    amounts = {"value": random.integers(1, 12, rows), "w": random.integers(1, 4, rows) / 10}
    return pd.DataFrame({"target": target, "score": score.round(digits), "other": other.round(digits), **amounts})


def compute_exact_metrics(table, threshold, weighted, column="score"):
    """Return the metrics at this threshold as exact fractions. The cost is negated, so that higher is better."""
    rows = [
        (Fraction(round(10 * w)) if weighted else Fraction(1), target, score >= threshold, value)
        for w, target, score, value in table[["w", "target", column, "value"]].itertuples(index=False)
    ]
    tp, fp, fn = (sum(w for w, t, p, _ in rows if (t, p) == cell) for cell in [(1, 1), (0, 1), (1, 0)])
    cost = (3 * fp + sum(w * value for w, t, p, value in rows if t and not p)) / sum(row[0] for row in rows)
    return {"cost": -cost, "f1": 2 * tp / (2 * tp + fp + fn), "precision": tp / (tp + fp), "recall": tp / (tp + fn)}


def find_best_score(table, metric, weighted=False, allowed=lambda values: True, column="score"):
    """Return the highest of the scores at which the metric is best, among those whose metrics are `allowed`."""
    tried = {score: compute_exact_metrics(table, score, weighted, column) for score in set(table[column])}
    return max((values[metric], score) for score, values in tried.items() if allowed(values))[1]


def flags_same_rows(table, threshold, other, column="score"):
    return (table[column] >= threshold).equals(table[column] >= other)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("metric", ["cost", "f1", "recall"])
def test_the_highest_of_the_best_thresholds_is_applied_to_the_data(metric, seed):
    tuning, data, weighted = make_customers(seed, 60, [1, 2, 16][seed % 3]), make_customers(99), bool(seed % 2)
    bounds = [{"metric": "precision", "at_least": 0.6, "at_most": 1}] if seed > 5 else []
    spec = {**SPEC, "threshold": {"best": metric, "subject_to": bounds}, "columns": {"weight": "w"} if weighted else {}}
    result = ms.compute(spec, data, tune_on=tuning)
    expected = find_best_score(
        tuning, metric, weighted, lambda values: not bounds or values["precision"] >= Fraction(3, 5)
    )
    assert flags_same_rows(tuning, result.threshold, expected)
    assert result.values == ms.compute({**spec, "threshold": result.threshold}, data).values
    assert (result.spec.fingerprint, result.warnings) == (ms.load_spec(spec).fingerprint, [])


@pytest.mark.parametrize(
    ("lower", "score", "expected"),
    [
        (0.1234, 0.1371, 0.13),
        (0.13, 0.1371, 0.137),
        (0.2, 0.3, 0.3),
        (-0.5, 0.02, 0),
        (-2.6, -1.7, -2),
        (580, 655, 600),
    ],
)
def test_a_threshold_is_the_shortest_decimal_between_two_scores(lower, score, expected):
    for dtype in (np.float32, np.float64):
        assert find_shortest_decimal(np.array([lower, score], dtype), 1) == expected


@settings(max_examples=150)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False, width=32), min_size=1, unique=True), st.booleans())
def test_the_shortest_decimal_flags_the_same_rows_as_the_score_itself(numbers, wide):
    scores = np.unique(np.array(numbers, np.float64 if wide else np.float32))
    index = len(scores) // 2
    threshold = find_shortest_decimal(scores, index)
    assert ((scores >= scores.dtype.type(threshold)) == (scores >= scores[index])).all()
    digits = [len(Decimal(str(number)).normalize().as_tuple().digits) for number in (threshold, scores[index])]
    assert digits[0] <= digits[1]


def test_the_best_of_forty_thousand_distinct_scores_in_a_file_is_found(tmp_path):
    tuning = make_customers(1, 40_000).sort_values("score")
    tuning.to_parquet(tmp_path / "tuning.parquet")
    misses, alarms = (tuning["value"] * tuning["target"]).to_numpy(), 3 * ~tuning["target"].to_numpy()
    costs = misses.cumsum() - misses + alarms[::-1].cumsum()[::-1]
    threshold = ms.compute(SPEC, make_customers(2), tune_on=tmp_path / "tuning.parquet").threshold
    assert flags_same_rows(tuning, threshold, tuning["score"].iloc[np.flatnonzero(costs == costs.min())[-1]])


class OneAtATime(ms.Metric):
    name, tasks, better = "one_at_a_time", ("binary",), "higher"

    def statistics(self):
        return [ms.Outcomes()]

    def formula(self, counts):
        return 2 * counts.tp / (2 * counts.tp + counts.fp + counts.fn) if counts.tp else 0.0


@pytest.mark.parametrize("plugin", [OneAtATime, ms.from_function(f1_score, tasks=["binary"], better="higher")])
def test_a_threshold_is_tuned_exactly_for_a_plugins_metric(plugin):
    tuning = make_customers(3, 80)
    with isolated():
        ms.register(plugin)
        spec = {**SPEC, "metrics": [plugin.name], "threshold": {"best": plugin.name}, "columns": {"weight": "w"}}
        assert flags_same_rows(
            tuning, ms.compute(spec, make_customers(4), tune_on=tuning).threshold, find_best_score(tuning, "f1", True)
        )


def test_tuning_beyond_its_size_limits_is_refused(monkeypatch):
    with isolated(), pytest.raises(ms.DataError, match="30,000 rows times 30,000 distinct scores is more than"):
        ms.register(ms.from_function(f1_score, tasks=["binary"], better="higher"))
        spec = {**SPEC, "metrics": ["f1_score"], "threshold": {"best": "f1_score"}}
        ms.compute(spec, make_customers(0), tune_on=make_customers(1, 30_000))
    monkeypatch.setattr(limits, "TUNING_ROWS", 150_000)
    with pytest.raises(ms.DataError, match="tuned on up to 150,000 rows"):
        ms.compute(SPEC, make_customers(0), tune_on=make_customers(1, 150_001))


def test_a_model_and_a_column_baseline_are_each_tuned():
    tuning, data = (make_customers(seed).rename(columns={"score": "x"}) for seed in (5, 6))

    def model(inputs):
        assert list(inputs) == ["x", "w"]
        return inputs["x"].to_numpy()

    result = ms.compute(SPEC, data, model=model, baseline="column:other", tune_on=tuning)
    assert flags_same_rows(tuning, result.threshold, find_best_score(tuning, "cost", column="x"), "x")
    assert flags_same_rows(tuning, result.baseline.threshold, find_best_score(tuning, "cost", column="other"), "other")
    assert result.values[0].baseline == pytest.approx(
        -compute_exact_metrics(data, result.baseline.threshold, False, "other")["cost"]
    )
    assert result.warnings == []


def test_when_no_threshold_meets_the_constraints_the_nearest_is_named():
    tuning = pd.DataFrame({"target": [0, 1, 1, 0], "score": [0.1, 0.55, 0.7, 0.9], "value": 1})
    rule = {"best": "cost", "subject_to": [{"metric": "precision", "at_least": 0.8}]}
    with pytest.raises(ms.DataError, match=r"The nearest is 0.5, where precision is 0.667 \(at least 0.8 is asked"):
        ms.compute({**SPEC, "threshold": rule}, make_customers(0), tune_on=tuning)
    warnings = ms.compute(SPEC, make_customers(0), tune_on=tuning).warnings
    assert "Flagging no row gives a better cost than any threshold among the scores: 0.5 against 0.75" in warnings[0]


@pytest.mark.parametrize("digits", [3, 16])
def test_rows_that_are_also_evaluated_are_refused_by_their_ids_and_suspected_by_their_scores(digits):
    with_ids = SPEC | {"columns": {"id": "id"}}
    first, second = (make_customers(seed, 300, digits).assign(id=range(300)) for seed in (7, 8))
    for data, tuning in [(first, first[::-1]), (first[:150], first), (first, first[:150]), (first[:200], first[50:])]:
        assert "tuned_on_test_rows" in codes(ms.compute(SPEC, data, tune_on=tuning))
        with refused("tuned_on_test_ids"):
            ms.compute(with_ids, data, tune_on=tuning)
    for data, tuning in [(first, second), (first[:150], first[150:])]:
        for spec in (SPEC, with_ids):
            assert "tuned_on_test_rows" not in codes(ms.compute(spec, data, tune_on=tuning))


@pytest.mark.parametrize("digits", [1, 2, 3, 4])
def test_scores_that_coincide_by_chance_are_not_taken_for_shared_rows(digits):
    sizes = [(30, 3000), (3000, 30), (1000, 1000)] * 3
    pairs = [(make_customers(n, a, digits), make_customers(50 + n, b, digits)) for n, (a, b) in enumerate(sizes)]
    warnings = [warning for data, tuning in pairs for warning in ms.compute(SPEC, data, tune_on=tuning).warnings]
    assert not any("also evaluated" in warning for warning in warnings)


@pytest.mark.parametrize(
    ("spec", "call", "words"),
    [
        (SPEC, {}, "Pass them as tune_on="),
        ({**SPEC, "threshold": 0.3}, {"tune_on": make_customers(1)}, "has no such rule"),
        (SPEC, {"tune_on": make_customers(1).drop(columns="value")}, "In `tune_on`: The data has no column 'value'"),
        (SPEC, {"tune_on": make_customers(1).assign(target=False)}, "In `tune_on`: Every target is negative"),
        (SPEC, {"tune_on": make_customers(1).assign(score=np.nan)}, "In `tune_on`: Column 'score' has a missing"),
        (SPEC, {"tune_on": "absent.csv"}, "In `tune_on`: .*absent.csv"),
        ({**SPEC, "locked": ["threshold"]}, {"threshold": 0.3}, "locks `threshold`"),
    ],
)
def test_a_call_with_missing_or_faulty_tuning_data_is_refused(spec, call, words):
    with pytest.raises(ms.MetricSpecError, match=words):
        ms.compute(spec, make_customers(0), **call)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"best": "cots"}, "threshold.best: unknown metric 'cots'. Did you mean 'cost'?"),
        ({"best": "roc_auc"}, "'roc_auc' reads scores"),
        ({"best": "strict"}, "'strict' has a threshold of its own"),
        ({"bset": "cost"}, "Did you mean 'best'?"),
        ({"best": "cost", "subject_to": [{"metric": "recall"}]}, "subject_to[0]: a constraint needs a bound"),
        ({"best": "cost", "subject_to": [{"metric": "mcc", "at_least": 0}]}, "subject_to[0].metric: unknown metric"),
        ("best", "must be a number or a mapping"),
    ],
)
def test_a_faulty_threshold_rule_is_refused(rule, words):
    metrics = METRICS | {"strict": {"metric": "recall", "threshold": 0.9}}
    assert words in refusal({**SPEC, "metrics": metrics, "threshold": rule})


def test_a_rules_fingerprint_ignores_the_order_of_constraints_and_its_lock_covers_its_metrics(tmp_path):
    bounds = [{"metric": "precision", "at_least": 0.6}, {"metric": "recall", "at_least": 0.5}]
    first, second, unconstrained = (
        ms.load_spec({**SPEC, "threshold": {"best": "cost", "subject_to": constraints}})
        for constraints in (bounds, bounds[::-1], [])
    )
    assert first.fingerprint == second.fingerprint == ms.load_spec(first.definition).fingerprint
    assert first.fingerprint != unconstrained.fingerprint == ms.load_spec(SPEC).fingerprint
    text = "task: binary\nthreshold: {best: cost}\nmetrics: {cost: {false_positive: 1}}\n"
    assert ms.load_spec({"extends": write(tmp_path, text), "threshold": None}).threshold is None
    locked = write(tmp_path, text + "locked: [threshold]", "locked.yaml")
    assert "along with the threshold" in refusal({"extends": locked, "metrics": {"cost": {"false_positive": 2}}})


def test_the_command_line_tunes_on_a_file_unless_a_threshold_is_given(tmp_path):
    spec = write(tmp_path, "task: binary\nthreshold: {best: f1}\nmetrics: [f1]\nartifacts: []")
    data = tmp_path / "data.csv"
    tuning = tmp_path / "tuning.csv"
    make_customers(0).to_csv(data)
    make_customers(1).to_csv(tuning, sep=";", decimal=",")
    printed = cli("run", spec, data, "--no-log", "--tune-on", tuning, "--tune-on-option", "separator=;").stdout
    threshold = ms.compute(spec, data, tune_on=make_customers(1)).threshold
    assert f"threshold {threshold} (tuned for f1 on 200 rows)" in " ".join(printed.split())
    assert (cli("run", spec, data, "--no-log").exit_code, cli("check", spec, "--data", data).exit_code) == (2, 0)
    both = cli("run", spec, data, "--no-log", "--tune-on", tuning, "--threshold", "0.25")
    assert "threshold 0.25\n" in both.stdout and "`tune_on` is not used" in both.stderr
