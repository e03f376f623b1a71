"""Checks the slices' shares in a comparison with a baseline on other rows, and the notices about a moved mix."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from spec_helpers import ROOT

import mlflow_metricspec as ms

SPEC = {"task": "regression", "metrics": ["mae"], "slices": ["segment"], "artifacts": [], "paired": False}


def make_month(seed, hard_share, rows=4000, error_size=1.0):
    """Return rows of an easy segment, whose errors are about 1, and of a hard one, whose errors are about 3."""
    rng = np.random.default_rng(seed)
    is_hard = rng.random(rows) < hard_share
    target = rng.normal(size=rows)
    errors = error_size * np.where(is_hard, 3, 1) * rng.uniform(0.5, 1.5, rows)
    return pd.DataFrame({"target": target, "prediction": target + errors, "segment": np.where(is_hard, "hard", "easy")})


def compare(now, then, **keys):
    return ms.compute(SPEC | keys, now, baseline=ms.compute(SPEC | keys, then))


def list_mix_codes(result):
    return [notice.code for notice in result.notices if notice.code.startswith("mix_")]


def get_shares(result):
    entries = result.to_dict()["baseline"]["mix"]
    return {entry["slice"]["segment"]: (entry["share"], entry["baseline_share"]) for entry in entries}


def test_each_slice_has_its_share_on_both_sides_even_if_one_side_lacks_it():
    now = make_month(1, 0.7).replace({"segment": {"easy": "new"}})
    then = make_month(2, 0.2)
    hard_now, hard_then = (now.segment == "hard").mean(), (then.segment == "hard").mean()
    assert get_shares(compare(now, then)) == {
        "hard": pytest.approx((hard_now, hard_then)),
        "new": pytest.approx((1 - hard_now, 0)),
        "easy": pytest.approx((0, 1 - hard_then)),
    }


def test_a_share_is_of_the_weight_if_the_rows_have_weights():
    now = make_month(1, 0.5).assign(w=lambda table: np.where(table.segment == "hard", 4, 1))
    result = compare(now, make_month(2, 0.5).assign(w=1), columns={"weight": "w"})
    assert get_shares(result)["hard"][0] == pytest.approx(now.w[now.segment == "hard"].sum() / now.w.sum(), rel=1e-5)
    assert list_mix_codes(result) == ["mix_moved"]


def test_a_paired_comparison_has_no_shares():
    month = make_month(1, 0.5)
    assert "mix" not in compare(month.assign(prediction=0.0), month).to_dict()["baseline"]


def test_a_moved_mix_gets_a_note_and_the_fail_that_it_causes_stands():
    result = compare(make_month(1, 0.7), make_month(2, 0.2), gates=[{"metric": "mae", "no_worse_than": 0.1}])
    [notice] = result.notices
    assert (result.verdict, notice.code, notice.effect) == ("fail", "mix_moved", "note")
    assert "The mix of 'segment' has moved: the share of segment = " in notice.message


@pytest.mark.parametrize("better", ["lower", "higher", "zero"])
def test_a_pass_that_an_easier_mix_explains_is_withheld_and_the_slices_show_the_drop(better):
    metric = {"lower": "mae", "higher": "r2", "zero": "bias"}[better]
    gates = [{"metric": metric, "no_worse_than": 0.05}, {"metric": metric, "no_worse_than": 0.05, "each": "segment"}]
    result = compare(make_month(1, 0.1, error_size=1.2), make_month(2, 0.6), metrics=[metric], gates=gates)
    assert [gate.verdict for gate in result.gates] == ["inconclusive", "fail", "fail"]
    assert result.gates[0].withheld_by == ["mix_decides"]


def test_a_pass_that_holds_within_the_slices_stands_under_an_easier_mix():
    result = compare(make_month(1, 0.1), make_month(2, 0.6), gates=[{"metric": "mae", "no_worse_than": 0.2}])
    assert (result.verdict, list_mix_codes(result)) == ("pass", ["mix_moved"])


def test_a_change_too_small_to_matter_gets_no_note_however_many_rows_show_it():
    assert not list_mix_codes(compare(make_month(1, 0.52, 100_000), make_month(2, 0.5, 100_000)))


@pytest.mark.parametrize("design", ["plain", "weights", "clusters"])
def test_chance_alone_seldom_gives_the_note(design):
    keys = {"weights": {"columns": {"weight": "w"}}, "clusters": {"intervals": {"cluster": "shop", "resamples": 100}}}

    def evaluate(seed):
        if design == "clusters":  # all 30 rows of a shop are in one segment
            table = make_month(seed, 0.4, 40).loc[np.repeat(range(40), 30)].rename_axis("shop").reset_index()
        else:
            table = make_month(seed, 0.4, 200).assign(w=np.random.default_rng(seed).lognormal(0, 1.3, 200))
        return ms.compute(SPEC | keys.get(design, {}), table)

    results = [evaluate(seed) for seed in range(60)]
    pairs = pairwise(results)
    assert sum(bool(list_mix_codes(ms.compare(now, then, paired=False))) for now, then in pairs) <= 2


def test_slices_by_period_and_bins_with_other_edges_have_no_shares():
    slices = {"month": {"columns": ["day"], "period": "month"}, "target": {"bins": {"quantiles": 3}}}
    now = ms.compute(SPEC | {"slices": slices}, make_month(1, 0.5).assign(day="2026-03-01"))
    then = ms.compute(SPEC | {"slices": slices}, make_month(2, 0.5).assign(day="2026-01-01"))
    result = ms.compare(now, then, paired=False)
    assert (result.baseline.mix, list_mix_codes(result)) == ([], [])


def test_slices_of_the_models_own_output_give_no_note():
    then = make_month(2, 0.5)
    result = compare(make_month(1, 0.5, error_size=0.1), then, slices={"prediction": {"bins": [1]}})
    assert len(result.baseline.mix) == 2 and not list_mix_codes(result)


def test_a_result_of_an_earlier_release_gets_shares_from_its_rows():
    stored = ms.load_result(ROOT / "tests" / "fixtures" / "format1" / "result.json")
    other = stored.with_fields(data=stored.data.with_fields(digests=stored.data.digests | {"target": "0"}))
    result = ms.compare(stored, other, paired=False)
    rows = [info.rows / stored.data.rows for info in stored.data.slices[1:]]
    assert rows and [share.baseline_share for share in result.baseline.mix] == rows
    assert not list_mix_codes(result)
