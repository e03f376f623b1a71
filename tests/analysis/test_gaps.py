"""Checks gates with `across`, which bound the gap or the ratio between groups."""

import csv
import io
import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from outcomes import refused
from scipy import stats
from sklearn import metrics as sk
from spec_helpers import refusal
from statsmodels.stats.proportion import confint_proportions_2indep

import mlflow_metricspec as ms
from mlflow_metricspec.inference.critical_values import tukey_critical_value
from mlflow_metricspec.report.files import render_files

GAP = {"metric": "selection_rate", "across": "race", "gap_at_most": 0.05}
RATIO = {"metric": "selection_rate", "across": "race", "ratio_at_least": 0.8}


def make_groups(**groups):
    """Return a table with a `race` for each keyword, whose value is (rows, share of rows that are flagged)."""
    parts = [
        pd.DataFrame({"race": name, "target": np.arange(rows) % 2, "prediction": np.arange(rows) < round(rows * share)})
        for name, (rows, share) in groups.items()
    ]
    return pd.concat(parts, ignore_index=True)


def make_spec(*gates, **changes):
    return {"extends": "builtin:fairness", "slices": ["race"], "gates": list(gates), "artifacts": [], **changes}


def judge_gate(data, gate, **changes):
    [gate_result] = ms.compute(make_spec(gate, **changes), data).gates
    return gate_result


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("metric", "function"),
    [
        ("selection_rate", fair.selection_rate),
        ("false_positive_rate", fair.false_positive_rate),
        ("recall", fair.true_positive_rate),
        ("precision", sk.precision_score),
        ("accuracy", sk.accuracy_score),
    ],
)
def test_gaps_and_ratios_agree_with_fairlearn(metric, function, weighted):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"race": rng.choice(list("abcd"), 2000), "target": rng.integers(0, 2, 2000)})
    data["prediction"] = (data.target + rng.normal(size=2000) + (data.race == "b") > 0.6).astype(int)
    data["w"] = rng.uniform(0.5, 2, 2000) if weighted else 1.0
    metric_frame = fair.MetricFrame(
        metrics=function,
        y_true=data.target,
        y_pred=data.prediction,
        sensitive_features=data.race,
        sample_params={"sample_weight": data.w},
    )
    gates = [gate | {"metric": metric} | base for gate in (GAP, RATIO) for base in ({}, {"reference": "c"})]
    result, by_group = ms.compute(make_spec(*gates, columns={"weight": "w"}), data), metric_frame.by_group
    others, base = by_group.drop("c"), by_group["c"]
    expected = [metric_frame.difference(), (others - base).abs().max(), metric_frame.ratio()]
    expected.append(min(others.min() / base, base / others.max()))
    assert [gate.value for gate in result.gates] == pytest.approx(expected, rel=1e-12)
    assert all(gate.low <= gate.value <= gate.high for gate in result.gates)


@pytest.mark.parametrize("groups", [2, 5, 20, 300])
def test_the_critical_value_for_all_pairs_comes_from_the_studentized_range(groups):
    expected = stats.studentized_range.ppf(0.975, groups, np.inf) / math.sqrt(2)
    assert tukey_critical_value(groups, 0.975) == pytest.approx(expected, abs=2e-3)


def test_two_groups_have_the_textbook_interval_of_a_ratio():
    gate = judge_gate(
        make_groups(a=(2000, 0.3), b=(3000, 0.4)), RATIO | {"reference": "b"}, intervals={"resamples": 10_000}
    )
    textbook = partial(confint_proportions_2indep, 600, 2000, 1200, 3000, compare="ratio", method="score")
    # Either group may be the lower, so the high end allows for two comparisons.
    assert (gate.low, gate.high) == pytest.approx((textbook()[0], textbook(alpha=0.025)[1]), abs=0.008)


@pytest.mark.parametrize(
    ("share", "verdicts"), [(0.5, ("pass", "pass")), (0.455, ("inconclusive", "pass")), (0.3, ("fail", "fail"))]
)
def test_a_gaps_reason_names_the_two_groups_that_differ_most(share, verdicts):
    result = ms.compute(make_spec(GAP, RATIO), make_groups(a=(8000, 0.505), b=(8000, share), c=(8000, 0.502)))
    assert tuple(gate.verdict for gate in result.gates) == verdicts
    assert all("race = a (0.505)" in gate.reason and "race = b" in gate.reason for gate in result.gates)
    assert [gate["value"] for gate in result.to_dict()["gates"]] == pytest.approx([0.505 - share, share / 0.505])


@pytest.mark.parametrize("groups", [2, 8])
def test_equal_groups_seldom_show_a_gap(groups):
    spec = ms.load_spec(
        make_spec(GAP | {"gap_at_most": 0}, RATIO | {"ratio_at_least": 1}, intervals={"resamples": 200})
    )

    def shows_gap(seed):
        drawn = np.random.default_rng(seed).integers(0, [[groups], [2], [2]], (3, 200 * groups))
        gap, ratio = ms.compute(spec, dict(zip(("race", "target", "prediction"), drawn, strict=True))).gates
        return gap.low > 0, ratio.high < 1

    assert np.mean([shows_gap(seed) for seed in range(100)], axis=0).max() <= 0.06


def test_clusters_that_span_the_groups_narrow_a_gaps_interval_and_others_widen_it():
    rng = np.random.default_rng(1)
    person, race = np.arange(4000) // 20, np.arange(4000) % 2
    data = {"person": person, "target": np.zeros(4000), "prediction": rng.uniform(0, 9, 200)[person] + rng.random(4000)}

    def margin_above(race, **intervals):
        spec = {"task": "regression", "metrics": ["mae"], "slices": ["race"], "intervals": intervals}
        [gate] = ms.compute(spec | {"gates": [GAP | {"metric": "mae"}]}, data | {"race": race}).gates
        return gate.high - gate.value

    assert (
        2 * margin_above(race, cluster="person") < margin_above(race) < margin_above(person % 2, cluster="person") / 3
    )


def test_a_small_group_prevents_a_pass_but_not_a_fail():
    fair_enough = judge_gate(make_groups(a=(8000, 0.5), b=(8000, 0.5), c=(10, 1)), GAP)
    assert (fair_enough.verdict, fair_enough.value) == ("inconclusive", 0)
    assert "race = c cannot be judged" in fair_enough.reason
    assert judge_gate(make_groups(a=(8000, 0.5), b=(8000, 0.3), c=(10, 1)), GAP).verdict == "fail"
    assert (
        judge_gate(make_groups(a=(8000, 0.5), b=(8000, 0.5), c=(10, 1)), GAP | {"values": ["a", "b"]}).verdict == "pass"
    )


def test_a_group_without_positives_leaves_a_gap_in_recall_inconclusive():
    data = make_groups(a=(8000, 0.5), b=(8000, 0.5), c=(500, 0.5))
    data.loc[data.race == "c", "target"] = 0
    gate = judge_gate(data, GAP | {"metric": "recall"})
    assert (gate.verdict, gate.value) == ("inconclusive", 0)
    assert "race = c cannot be judged: it is undefined, as no target is positive" in gate.reason


def test_a_failed_gap_names_the_groups_that_show_it_most_surely():
    gate = judge_gate(make_groups(a=(30, 0.7), b=(9000, 0.6), c=(9000, 0.45), d=(30, 0.4)), GAP)
    assert (gate.verdict, gate.value) == ("fail", pytest.approx(0.3))
    assert gate.reason.endswith("That is surest for race = b (0.6) and race = c (0.45).")


@pytest.mark.parametrize(
    ("groups", "gate", "cause"),
    [
        ({"a": (99, 0.5)}, GAP, "it takes two groups, and the data has only race = a"),
        ({"a": (99, 0.5), "b": (9, 0.5)}, GAP, "it takes two groups, and race = b cannot be judged"),
        ({"a": (99, 0.5), "b": (99, 0.5)}, GAP | {"reference": "A"}, "the reference race = A, the data has no such"),
        ({"a": (9, 0.5), "b": (99, 0.5), "c": (99, 0)}, GAP | {"reference": "a"}, "for the reference race = a, the"),
        ({"a": (99, 0), "b": (99, 0)}, RATIO, "it is 0 in every group"),
        ({"a": (99, 0), "b": (99, 0)}, RATIO | {"reference": "a"}, "it is 0 in every group"),
    ],
)
def test_a_gap_that_cannot_be_judged_is_inconclusive_and_still_drawn(groups, gate, cause):
    result = ms.compute(make_spec(gate, artifacts=["gaps"]), make_groups(**groups))
    assert (result.verdict, result.gates[0].value) == ("inconclusive", None)
    assert cause in result.gates[0].reason
    assert render_files(result)["gaps.png"]


def test_a_named_group_that_the_data_lacks_stops_a_pass():
    gate = judge_gate(make_groups(a=(8000, 0.5), b=(8000, 0.5)), GAP | {"values": ["a", "b", "c"]})
    assert gate.verdict == "inconclusive"
    assert "race = c cannot be judged: the data has no such rows" in gate.reason


def test_a_gap_across_an_empty_column_is_inconclusive():
    assert judge_gate(make_groups(a=(8000, 0.5)).assign(race=None), GAP).verdict == "inconclusive"


def test_a_negative_value_has_no_ratio():
    data = {"race": ["a", "b"] * 50, "target": np.zeros(100), "prediction": [1.0, -1.0] * 50}
    spec = {"task": "regression", "metrics": ["bias"], "slices": ["race"], "gates": [RATIO | {"metric": "bias"}]}
    assert "it is negative where race = b" in ms.compute(spec, data).gates[0].reason


@pytest.mark.parametrize("share", [0, 0.01, 0.25])
def test_a_ratio_is_the_lower_over_the_higher_whichever_is_the_reference(share, tmp_path):
    gates = [RATIO | {"reference": "a"}, RATIO | {"reference": "b"}]
    result = ms.compute(make_spec(*gates), make_groups(a=(400, share), b=(400, 0.5)))
    first, second = ((gate.verdict, gate.value, gate.low, gate.high) for gate in result.gates)
    assert first == second and first[:2] == ("fail", pytest.approx(share / 0.5))
    result.save(tmp_path / "result.json")
    assert ms.load_result(tmp_path / "result.json").gates == result.gates


@pytest.mark.parametrize("changes", [{"intervals": None}, {}])
def test_a_gap_or_ratio_exactly_on_its_bound_passes_as_a_point(changes):
    judge = {"judge": "point"}
    gates = (GAP | {"gap_at_most": 0.1} | judge, RATIO | judge, RATIO | {"ratio_at_least": 0.8001} | judge)
    result = ms.compute(make_spec(*gates, **changes), make_groups(a=(100, 0.5), b=(100, 0.4)))
    assert [gate.verdict for gate in result.gates] == ["pass", "pass", "fail"]


def test_a_slice_of_two_columns_with_bins_can_have_a_reference_group():
    data = make_groups(a=(4000, 0.5), b=(4000, 0.5)).assign(age=lambda table: np.where(table.prediction, 20, 60))
    slices = {"race": {"columns": ["race", "age"], "bins": {"age": [40]}}}
    gate = judge_gate(data, GAP | {"reference": {"race": "b", "age": "<40"}}, slices=slices)
    assert (gate.verdict, gate.value, len(gate.across.groups)) == ("fail", 1, 4)


def test_the_gaps_chart_holds_each_group_and_the_allowed_band():
    spec = make_spec(GAP, GAP | {"reference": "a"}, RATIO, RATIO | {"reference": "b"}, artifacts=None)
    files = render_files(ms.compute(spec, make_groups(a=(500, 0.5), b=(500, 0.3), c=(5, 1))))
    rows = list(csv.DictReader(io.StringIO(files["gaps.csv"].decode())))
    bands = [float(row[end] or "inf") for row in rows[::3] for end in ("allowed_low", "allowed_high")]
    assert bands == pytest.approx([0.275, 0.325, 0.45, 0.55, 0.4, 0.5, 0.24, math.inf])
    assert [row["role"] for row in rows[3:6]] == ["group", "reference", "left out"]
    assert b"selection_rate must have a ratio of at least 0.8 against race = b" in files["metricspec.html"]


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ({"metric": "recall", "gap_at_most": 0.1}, "so name it as `across`"),
        ({"metric": "recall", "each": "race", "gap_at_most": 0.1}, "so name it as `across`"),
        ({"metric": "recall", "across": "race", "at_least": 0.1}, "For this rule, write `each`"),
        (GAP | {"each": "race"}, "not both"),
        (GAP | {"across": "rase"}, "Did you mean 'race'?"),
        (GAP | {"gap_at_most": -1}, "must be at least 0"),
        (GAP | {"values": ["a"]}, "two groups or more"),
        (GAP | {"reference": {"sex": "f"}}, "a value for each of 'race'"),
        (RATIO | {"ratio_at_least": 80}, "80% is 0.8"),
        ({"metric": "recall", "reference": "a", "at_least": 0.1}, "so name that as `across`"),
        ({"metric": "selection_rate", "better_by": 0}, "no better direction"),
        ({"metric": "selection_rate", "no_worse_than": 0}, "no better direction"),
    ],
)
def test_a_gate_across_groups_with_unsuitable_keys_is_refused(gate, message):
    assert message in refusal(make_spec(gate))


def test_a_gap_that_no_rate_can_exceed_is_refused():
    with refused("bound_out_of_range", "For 5%, write 0.05"):
        ms.load_spec(make_spec(GAP | {"gap_at_most": 5}))


def test_a_group_far_above_the_reference_fails_the_ratio():
    stated = RATIO | {"metric": "false_positive_rate", "reference": "a"}
    gate = judge_gate(make_groups(a=(400, 0.5), b=(400, 1), c=(400, 0.45)), stated)
    assert (gate.verdict, gate.value) == ("fail", 0.5)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_gap_and_a_ratio_hold_at_any_magnitude(unit):
    gates = [gate | {"metric": "mae"} for gate in (GAP, RATIO)]
    spec = {
        "task": "regression",
        "metrics": ["mae"],
        "slices": ["race"],
        "intervals": {},
        "artifacts": [],
        "gates": gates,
    }
    data, errors = {"race": ["a", "b"] * 200, "target": np.zeros(400)}, np.random.default_rng(0).random(400)
    (gap, ratio), (unscaled_gap, unscaled_ratio) = (
        ms.compute(spec, data | {"prediction": errors * k}).gates for k in (unit, 1)
    )
    assert (gap.high / unit, ratio.low) == pytest.approx((unscaled_gap.high, unscaled_ratio.low))


def test_an_inherited_gap_gate_locks_its_slice(tmp_path):
    (tmp_path / "team.yaml").write_text(f"extends: builtin:fairness\nslices: [race]\ngates: [{GAP}]")
    assert "locked" in refusal({"extends": str(tmp_path / "team.yaml"), "slices": {"race": {"min_rows": 5000}}})


def test_the_selection_rate_is_never_better_or_worse():
    data = make_groups(a=(500, 0.9), b=(500, 0.2)).assign(old=False)
    result = ms.compute(make_spec(), data, baseline="column:old")
    row = next(line for line in result._repr_html_().splitlines() if "<bdi>selection_rate" in line)
    assert "+0.550" in row
    assert '<b class="' not in row
    assert ms.rank({"new": result}).by == "recall"
    with pytest.raises(ms.ComparisonError, match="no better direction"):
        ms.rank({"new": result}, by="selection_rate")
    with pytest.raises(ms.SpecError, match="no better direction"):
        ms.scorer("builtin:fairness", "selection_rate")
    assert "no better direction" in refusal(make_spec(threshold={"best": "selection_rate"}))


def test_a_multiclass_selection_rate_is_gated_for_a_class():
    data = {"race": ["a"] * 90 + ["b"] * 90, "target": [0, 1, 2] * 60, "prediction": [0, 1, 2] * 30 + [0, 0, 2] * 30}
    spec = {"task": "multiclass", "metrics": ["selection_rate"], "slices": ["race"], "gates": [GAP]}
    assert "give selection_rate a `class`" in refusal(spec)
    assert ms.compute(spec | {"metrics": {"selection_rate": {"class": 0}}}, data).gates[0].value == pytest.approx(1 / 3)
