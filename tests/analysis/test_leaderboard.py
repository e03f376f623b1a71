"""Checks `ms.rank`, which finds the best model and those that cannot be told from it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mlflow_metricspec as ms

SPEC = {"task": "regression", "metrics": ["rmse", "r2", "bias", "max_error"], "intervals": {}, "artifacts": []}
NOISE = {"ridge": 1.5, "forest": 1.02, "boost": 1.0}


def make_predictions(noise=NOISE, seed=0, rows=500):
    random = np.random.default_rng(seed)
    target = 3 * random.normal(size=rows)
    errors = {name: size * stats.zscore(random.normal(size=rows)) for name, size in noise.items()}
    return pd.DataFrame({"target": target, **{name: target + error for name, error in errors.items()}})


def compute_results(spec=SPEC, table=None, names=NOISE):
    table = make_predictions() if table is None else table
    return {name: ms.compute(spec, table, columns={"prediction": name}) for name in names}


def test_a_board_ranks_the_models_and_names_those_tied_with_the_best(tmp_path):
    results = compute_results({**SPEC, "gates": [{"metric": "rmse", "at_most": 1.2}]})
    results["boost"].save(tmp_path / "boost.json")
    board = ms.rank(results | {"boost": tmp_path / "boost.json"})
    assert (board.by, board.best, board.tied) == ("rmse", "boost", ["boost", "forest"])
    frame = board.to_frame()
    assert frame[["name", "rank", "standing", "verdict"]].values.tolist() == [
        ["boost", 1, "best", "pass"],
        ["forest", 2, "tied", "pass"],
        ["ridge", 3, "worse", "fail"],
    ]
    assert frame["value"].tolist() == pytest.approx([1, 1.02, 1.5])
    paired = ms.compare(results["ridge"], results["boost"]).values[0]
    assert frame["delta"][2] == pytest.approx(0.5)
    assert 0 < frame["delta_low"][2] < paired.delta_low < paired.delta_high < frame["delta_high"][2]
    assert "boost has the best rmse, but forest cannot be told from it." in board._repr_html_()
    assert ms.rank(results, by="r2").tied == ["boost", "forest"]


def test_a_board_of_two_has_the_paired_interval_and_escapes_names_in_html():
    results = compute_results()
    board = ms.rank({"<b>ridge": results["ridge"], "boost": results["boost"]})
    paired, entry = ms.compare(results["ridge"], results["boost"]).values[0], board.to_dict()["entries"][1]
    assert [entry["delta_low"], entry["delta_high"]] == pytest.approx([paired.delta_low, paired.delta_high])
    assert "<b>ridge" not in board._repr_html_() and "&lt;b&gt;ridge" in board._repr_html_()


def test_a_metric_that_is_best_at_zero_is_ranked_by_its_magnitude():
    table = make_predictions().eval("ridge = ridge - 2").eval("forest = forest + 0.01").eval("boost = boost + 1")
    board = ms.rank(compute_results(table=table), by="bias")
    assert (board.tied, board.to_frame()["delta"].tolist()[1:]) == (["forest"], pytest.approx([0.99, 1.99]))


def test_a_model_without_a_sound_interval_is_never_called_worse():
    results, without_intervals = compute_results(), compute_results({**SPEC, "intervals": None})
    assert (
        ms.rank(without_intervals).best,
        ms.rank(without_intervals).tied,
        ms.rank(results, by="max_error").tied,
    ) == ("boost", None, None)
    assert ms.rank(results | {"ridge": without_intervals["ridge"]}).tied == ["boost", "forest", "ridge"]
    few_clusters = compute_results(
        {**SPEC, "intervals": {"cluster": "shop"}}, make_predictions().assign(shop=np.arange(500) % 6)
    )
    assert ms.rank(few_clusters).tied == ["boost", "forest", "ridge"]


def test_equal_values_share_a_rank_and_undefined_values_have_none():
    spec = {"task": "binary", "metrics": ["precision"], "intervals": {}, "artifacts": []}
    table = pd.DataFrame({"target": [0, 1] * 50, "never": 0, "a": [0, 1, 1, 1] * 25, "copy": [0, 1, 1, 1] * 25})
    results = compute_results(spec, table, ["never", "a", "copy"])
    board = ms.rank(results)
    assert board.tied == ["a", "copy"]
    assert [(entry.rank, entry.standing) for entry in board.entries] == [(1, "best"), (1, "tied"), (None, "undefined")]
    with pytest.raises(ms.ComparisonError, match="undefined for every model"):
        ms.rank({"never": results["never"]})


def test_intervals_from_folds_are_widened_for_the_number_of_models():
    table = make_predictions().assign(fold=np.arange(500) % 10)
    board = ms.rank(compute_results({**SPEC, "columns": {"fold": "fold"}}, table))
    by_fold = (table[list(NOISE)].sub(table["target"], axis=0) ** 2).groupby(table["fold"]).mean() ** 0.5
    differences, ridge = by_fold["ridge"] - by_fold[board.best], board.entries[2]
    expected = stats.t.interval(0.95**0.5, 9, differences.mean(), np.sqrt(differences.var() * (1 / 10 + 1 / 9)))
    assert (ridge.standing, (ridge.delta_low, ridge.delta_high)) == ("worse", pytest.approx(expected))


def test_each_of_many_equal_models_is_nearly_always_tied_with_the_best():
    """benchmarks/choosing.py has the full study."""
    spec, names = ms.load_spec({**SPEC, "metrics": ["mae"], "intervals": {"resamples": 300}}), list("abcdefghij")
    tied = 0
    for seed in range(30):
        errors = np.random.default_rng(seed).normal(size=(200, 11)) * [*[1] * 10, 2]
        table = pd.DataFrame(errors, columns=[*names, "worse"]).assign(target=0)
        board = ms.rank(compute_results(spec, table, [*names, "worse"]))
        assert "worse" not in board.tied
        tied += len(board.tied)
    assert tied / 300 >= 0.94


@pytest.mark.parametrize(
    ("spec", "table", "by", "words"),
    [
        (SPEC, make_predictions(seed=1), None, "(?s)odd against ridge: .*other targets"),
        ({**SPEC, "intervals": {"seed": 1}}, make_predictions(), None, "other draws"),
        ({**SPEC, "metrics": {"rmse": {"metric": "mae"}}}, make_predictions(), None, "another definition"),
        ({**SPEC, "metrics": ["mae"]}, make_predictions(), None, "odd has no metric 'rmse'"),
        (SPEC, make_predictions(), "rsme", "Did you mean 'rmse'"),
    ],
)
def test_results_that_cannot_be_paired_are_not_ranked(spec, table, by, words):
    with pytest.raises(ms.ComparisonError, match=words):
        ms.rank(compute_results() | {"odd": compute_results(spec, table)["ridge"]}, by=by)


@pytest.mark.parametrize("given", [{}, "run", None, list(compute_results().values())])
def test_rank_refuses_anything_but_named_evaluations(given):
    with pytest.raises(ms.DataError, match="'ridge': result"):
        ms.rank(given)
