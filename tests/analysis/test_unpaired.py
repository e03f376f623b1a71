"""A comparison with a run on other rows."""

import json

import numpy as np
import pandas as pd
import pytest
from commands import cli
from isolation import isolated
from scipy import stats
from spec_helpers import refusal

import mlflow_metricspec as ms

ERRORS = {"task": "regression", "metrics": ["mae"], "intervals": {}, "gates": [{"metric": "mae", "no_worse_than": 0}]}
LABELS = {"task": "binary", "metrics": ["precision", "true_positives"], "intervals": {}, "artifacts": []}


def week(seed, rows=2000, size=1.0):
    rng = np.random.default_rng(seed)
    errors = {"target": float(seed), "prediction": seed + size * rng.normal(size=rows), "income": rng.random(rows)}
    return pd.DataFrame({"id": seed * 10**6 + np.arange(rows), **errors})


def labelled(seed, share=0.3, rows=3000):
    rng = np.random.default_rng(seed)
    target = rng.random(rows) < share
    return {"target": target, "prediction": target ^ (rng.random(rows) < 0.2)}


def unpaired(spec, now, then):
    return ms.compare(ms.compute(spec, now), ms.compute(spec, then), paired=False)


@pytest.mark.parametrize("columns", [{}, {"id": "id"}])
def test_the_interval_is_welchs(columns):
    now, then = week(1, 500), week(2, 8000)
    [value] = unpaired(ERRORS | {"columns": columns, "intervals": {"resamples": 4000}}, now, then).values
    low, high = stats.ttest_ind(
        abs(now.prediction - 1), abs(then.prediction - 2), equal_var=False
    ).confidence_interval()
    assert value.delta == pytest.approx((low + high) / 2)
    assert value.delta_high - value.delta_low == pytest.approx(high - low, rel=0.1)


def test_quiet_weeks_seldom_fail_and_a_bad_one_does():
    spec = ms.load_spec(ERRORS | {"paired": False, "artifacts": []})
    weeks = [ms.compute(spec, week(seed, 300 + 700 * (seed % 2))) for seed in range(200)]
    assert (
        np.mean([ms.compare(now, then).verdict == "fail" for now, then in zip(weeks[1:], weeks, strict=False)]) < 0.05
    )
    assert ms.compute(spec, week(999, size=1.2), baseline=weeks[1]).verdict == "fail"


def test_it_takes_more_rows_in_both_tables_to_settle_a_gate():
    [gate] = unpaired(ERRORS, week(1, 4000), week(2, 300)).gates
    assert "times the rows, here and in the baseline, would settle it" in gate.reason


def test_a_week_without_a_mistake_is_no_proof_of_a_gain():
    spec = LABELS | {"metrics": ["accuracy"], "gates": [{"metric": "accuracy", "better_by": 0}]}
    then = {"target": np.arange(9000) % 2, "prediction": np.where(np.arange(9000) % 50, np.arange(9000) % 2, 1)}
    assert unpaired(spec, {"target": [0, 1] * 20, "prediction": [0, 1] * 20}, then).verdict == "inconclusive"


def test_a_small_baseline_that_lacks_the_long_tail_raises_no_alarm():
    now = week(1, 5000).assign(prediction=lambda table: 1 + (table.prediction - 1) ** 5)
    then = now[now.prediction.abs() < 20][:100].eval("target = target + 1e-9")
    assert unpaired(ERRORS, now, then).verdict == "inconclusive"
    assert ms.compute(ERRORS, now).values[0].low > ms.compute(ERRORS, then).values[0].high


def test_rows_that_both_tables_hold_pair_by_their_ids():
    spec, table = ERRORS | {"columns": {"id": "id"}}, week(1, 4000)
    [shared], [apart] = (unpaired(spec, table[:3900], other).values for other in (table[100:], week(2, 3900)))
    assert shared.delta_high - shared.delta_low < (apart.delta_high - apart.delta_low) / 2


def test_the_same_rows_are_still_paired():
    now, then = (ms.compute(ERRORS, week(1, size=size)) for size in (1.01, 1))
    assert ms.compare(now, then, paired=False).to_dict() == ms.compare(now, then).to_dict()


def test_without_it_other_rows_are_refused_with_the_remedy():
    now, then = (ms.compute(ERRORS, week(seed, 100 * seed)) for seed in (1, 2))
    with pytest.raises(ms.ComparisonError, match=r"(?s)100 rows.*`paired: false`.*--unpaired"):
        ms.compare(now, then)
    with pytest.raises(ms.ComparisonError) as caught:
        ms.rank({"now": now, "then": then})
    assert "unpaired" not in str(caught.value)


def test_definitions_must_still_agree():
    now, then = (ms.compute(ERRORS | {"metrics": {"mae": {"metric": name}}}, week(1)) for name in ("mae", "mse"))
    with pytest.raises(ms.ComparisonError, match="another definition"):
        ms.compare(now, then, paired=False)
    now, then = (ms.compute(LABELS | {"positive_label": label}, labelled(label)) for label in (0, 1))
    with pytest.raises(ms.ComparisonError, match="positive label"):
        ms.compare(now, then, paired=False)


def test_counts_and_maxima_get_no_difference():
    class Fines(ms.Metric):
        name, tasks, better = "fines", ("binary",), "lower"

        def statistics(self):
            return [ms.Outcomes()]

        def formula(self, counts):
            return 20 * counts.fp + counts.fn

    with isolated():
        ms.register(Fines)
        spec = LABELS | {"metrics": [*LABELS["metrics"], "fines"], "gates": [{"metric": "fines", "better_by": 0}]}
        now, then = ms.compute(spec, labelled(1, rows=500)), ms.compute(spec, labelled(2))
    result = ms.compare(now, then, paired=False)
    assert [(value.baseline is None, value.delta is None) for value in result.values] == [(0, 0), (0, 1), (0, 1)]
    assert (result.verdict, "it is a count" in result.gates[0].reason) == ("inconclusive", True)
    assert unpaired(ERRORS | {"metrics": ["mae", "max_error"]}, week(1), week(2)).values[1].delta is None


def test_the_results_of_the_first_release_name_no_counts_or_shares():
    now, then = (ms.compute(LABELS, labelled(seed)) for seed in (1, 2))
    result = ms.compare(
        *(one.model_copy(update={"counts": [], "class_shares": []}) for one in (now, then)), paired=False
    )
    assert result.values[1].delta is None
    assert "did not store the shares" in result.warnings[0]


def test_a_moved_share_of_positives_is_warned_of():
    [warning] = unpaired(LABELS, labelled(1, 0.1), labelled(2, 0.3)).warnings
    assert warning.startswith("The share of positives is 10.2%, and was 30.5% for the baseline.")
    assert sum(bool(unpaired(LABELS, labelled(seed), labelled(seed + 50)).warnings) for seed in range(30)) <= 1
    spec, table = {"task": "multiclass", "metrics": ["accuracy"]}, pd.DataFrame({"target": list("abc") * 200})
    table["prediction"] = table.target
    assert "The share of class 'c' is 0%" in unpaired(spec, table[table.target != "c"], table).warnings[0]


def test_a_slice_that_is_thin_in_the_baseline_is_not_judged():
    spec = ERRORS | {"slices": {"income": {"bins": [0.01]}}, "gates": [ERRORS["gates"][0] | {"each": "income"}]}
    gate = unpaired(spec, week(1, 9000, size=9), week(2, 1000)).gates[0]
    assert (gate.verdict, "too few rows or clusters in the baseline" in gate.reason) == ("inconclusive", True)


def test_quantiles_take_over_the_baselines_edges():
    spec = ERRORS | {"slices": {"income": {"bins": {"quantiles": 4}}}, "paired": False}
    then, richer = ms.compute(spec, week(1)), week(2).eval("income = income + 0.1")
    now = ms.compute(spec, richer, baseline=then)
    assert now.used.bins == then.used.bins
    assert all(value.delta is not None for value in now.values)
    later = ms.compare(ms.compute(spec, richer), then)
    assert [value.delta is None for value in later.values] == [False, *[True] * 4]
    assert "other edges in the baseline" in later.warnings[0]


def test_a_baseline_at_another_level_is_brought_to_ours():
    now, then = ms.compute(ERRORS, week(1, 20_000)), week(2, 500)
    highs = [
        ms.compare(now, ms.compute(ERRORS | {"intervals": {"level": level}}, then), paired=False).values[0].delta_high
        for level in (0.95, 0.6)
    ]
    assert highs[0] == pytest.approx(highs[1], abs=0.012)


def test_the_key_the_keyword_and_the_flags_agree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spec.yaml").write_text(json.dumps(ERRORS))
    week(1, size=1.3).to_parquet("now.parquet")
    ms.compute(ERRORS, week(2, 700)).save("then.json")
    ms.compute(ERRORS, "now.parquet").save("now.json")
    expected = ms.compute(ERRORS | {"paired": False}, "now.parquet", baseline="then.json")
    assert ms.compute(ERRORS, "now.parquet", baseline="then.json", paired=False).gates == expected.gates
    for command in ("run spec.yaml now.parquet --no-log --baseline then.json", "compare now.json then.json"):
        assert cli(*command.split()).exit_code == 2
        done = cli(*command.split(), "--unpaired")
        assert (done.exit_code, "Baseline: then.json, on 700 other rows" in done.stdout) == (1, True)
    with pytest.raises(ms.ComparisonError):
        ms.compare(expected, "then.json", paired=True)


def test_it_is_part_of_the_standard(tmp_path):
    plain, stated, relaxed = (ms.load_spec(ERRORS | more) for more in ({}, {"paired": True}, {"paired": False}))
    assert (
        plain.fingerprint == stated.fingerprint != relaxed.fingerprint == ms.load_spec(relaxed.definition).fingerprint
    )
    assert "paired" not in stated.definition
    (tmp_path / "team.yaml").write_text(json.dumps(ERRORS | {"locked": ["paired"]}))
    assert "locked" in refusal({"extends": str(tmp_path / "team.yaml"), "paired": False})
    with pytest.raises(ms.SpecError, match="locks `paired`"):
        ms.compute(tmp_path / "team.yaml", week(1), paired=False)
