"""Rated outputs, against NumPy's values and SciPy's errors."""

import json

import numpy as np
import pandas as pd
import pytest
from commands import cli
from hypothesis import given, settings
from hypothesis import strategies as st
from isolation import isolated
from scipy import stats
from spec_helpers import refusal

import mlflow_metricspec as ms
from mlflow_metricspec.report.drawing import table as chart_table

OK = {"metric": "mean", "column": "ok", "better": "higher"}
PLAIN = {"task": "ratings", "metrics": {"ok": OK}, "artifacts": []}
PAIRED = PLAIN | {"columns": {"id": "request"}, "intervals": {"resamples": 4000}}


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from([-5, -2, 0, 1, 2, 3, 5]), st.integers(1, 3)), min_size=1, max_size=12),
    st.sampled_from([0.1, 0.25, 0.5, 0.95]),
)
def test_values_equal_numpys_on_repeated_rows(rows, q):
    values, weights = np.array(rows).T
    spec = PLAIN | {"columns": {"weight": "w"}, "metrics": {"ok": OK, "quantile": {"column": "ok", "q": q}}}
    found, repeated = ms.compute(spec, {"ok": values, "w": weights}).metrics, np.repeat(values, weights)
    assert ms.compute(spec | {"columns": {}}, {"ok": repeated}).metrics == pytest.approx(found)
    assert found == pytest.approx(
        {"ok": repeated.mean(), "quantile": np.quantile(repeated, q, method="averaged_inverted_cdf")}
    )


@pytest.mark.parametrize(("seed", "samples"), [(0, 1), (1, 1), (2, 5), (3, 5)])
def test_intervals_equal_scipys_over_the_questions(seed, samples):
    rng = np.random.default_rng(seed)
    difficulty = rng.normal(size=(800, 1))
    old, new = (difficulty + rng.normal(size=(800, samples)) > edge for edge in (-0.3, -0.5))
    before, after = ({"request": np.repeat(np.arange(800), samples), "ok": one.ravel()} for one in (old, new))
    [found] = ms.compute(PAIRED, pd.DataFrame(after)[::-1], baseline=ms.compute(PAIRED, before)).values
    own, paired = stats.ttest_1samp(new.mean(axis=1), 0), stats.ttest_rel(new.mean(axis=1), old.mean(axis=1))
    for ours, theirs in (((found.low, found.high), own), ((found.delta_low, found.delta_high), paired)):
        assert ours == pytest.approx(theirs.confidence_interval(), abs=0.1 * np.ptp(theirs.confidence_interval()))


def test_a_perfect_pass_rate_is_not_certain():
    gates = [{"metric": "ok", "at_least": 0.95}]
    found = ms.compute(PAIRED | {"gates": gates}, {"request": range(40), "ok": ["pass"] * 40})
    assert (found.verdict, found.values[0].high) == ("inconclusive", 1)
    assert found.values[0].low == pytest.approx(stats.binomtest(40, 40).proportion_ci(method="wilson").low, abs=0.01)


def test_a_quantile_far_in_the_tail_has_no_interval():
    spec = PAIRED | {
        "metrics": {"quantile": {"column": "ok", "q": 0.99}},
        "gates": [{"metric": "quantile", "at_most": 2000}],
    }
    few, many = (ms.compute(spec, {"request": range(rows), "ok": range(rows)}) for rows in (100, 1000))
    assert (few.verdict, many.verdict) == ("inconclusive", "pass")
    assert "too few rows lie beyond this quantile" in few.gates[0].reason


@pytest.mark.parametrize("form", ["table", "csv", "jsonl", "xlsx"])
def test_cells_are_numbers_truth_values_or_words(form, tmp_path):
    table = pd.DataFrame({"ok": [True, "Yes", " no", "PASS", "fail", 0.5, "FALSE", 1, "N/A"], "n": list("abcdefghi")})
    path = tmp_path / f"data.{form}"
    if form == "jsonl":
        table.to_json(path, orient="records", lines=True)
    elif form != "table":
        getattr(table, "to_csv" if form == "csv" else "to_excel")(path, index=False)
    spec = PLAIN | {"metrics": {"ok": OK | {"missing_as": -1}}}
    assert ms.compute(spec, table if form == "table" else path).metrics == {"ok": 3.5 / 9}


def test_a_judge_that_crashed_never_raises_a_score():
    table = {"ok": [1, None, 1, None], "tone": [1, 2, None, 4]}
    with pytest.raises(ms.DataError, match=r"'ok' has a missing value .* in row 2\..* `missing_as`"):
        ms.compute(PLAIN, table)
    both = {"ok": OK | {"missing_as": 0}, "tone": OK | {"column": "tone"}}
    with pytest.raises(ms.DataError, match="'tone' has a missing value"):
        ms.compute(PLAIN | {"metrics": both}, table)
    dropped = ms.compute(PLAIN | {"metrics": both, "missing": "drop"}, table)
    assert (dropped.metrics, dropped.data.dropped) == ({"ok": 1 / 3, "tone": 7 / 3}, 1)
    with pytest.raises(ms.DataError, match="'maybe' in row 2"):
        ms.compute(PLAIN, {"ok": ["yes", "maybe"]})


@pytest.mark.parametrize("text", ['ok\n1\n""\n', "ok\n1\n\n0\n"])
def test_a_missing_rating_in_a_file_of_one_column_is_not_taken_for_an_empty_row(text, tmp_path):
    (tmp_path / "data.csv").write_text(text)
    with pytest.raises(ms.DataError, match="only column is empty at line 3"):
        ms.compute(PLAIN, tmp_path / "data.csv")
    (tmp_path / "data.csv").write_text("ok\n1\n0\n\n\n")
    assert ms.compute(PLAIN, tmp_path / "data.csv").metrics == {"ok": 0.5}


def test_a_slice_by_a_rating_keeps_its_words_in_a_file(tmp_path):
    (tmp_path / "data.csv").write_text("id,ok\n1,yes\n2,no\n")
    found = ms.compute(PLAIN | {"slices": ["ok"]}, tmp_path / "data.csv")
    assert [(one.slice_description, one.value) for one in found.values] == [("", 0.5), ("ok = no", 0), ("ok = yes", 1)]


def test_a_comparison_needs_the_same_ids():
    table = {"request": [{"q": "a", "n": 1}, {"q": "b"}], "ok": [1, 0]}
    with pytest.raises(ms.ComparisonError, match=r"Name that column as `columns\.id`"):
        ms.compute(PLAIN, table, baseline=ms.compute(PLAIN, table))
    old = ms.compute(PAIRED, table)
    assert (
        ms.compute(PAIRED, {"request": [{"q": "b"}, {"n": 1, "q": "a"}], "ok": [1, 1]}, baseline=old).values[0].delta
        == 0.5
    )
    with pytest.raises(ms.ComparisonError, match="their ids differ"):
        ms.compute(PAIRED, {"request": [{"q": "b"}, {"q": "a"}], "ok": [1, 1]}, baseline=old)
    with pytest.raises(ms.DataError, match="no `constant` model"):
        ms.compute(PAIRED, table, baseline="constant")
    assert "ratings have no target" in refusal(PLAIN | {"columns": {"target": "y"}})


def test_columns_stand_in_for_the_one_rating_and_wins_are_counted(tmp_path):
    table = pd.DataFrame(
        {"request": np.repeat(range(200), 2), "ok": [1, 1, 1, 0, 0, 1, 0, 0] * 50, "old": [0, 1, 0, 1, 0, 0, 1, 1] * 50}
    )
    spec = PAIRED | {"artifacts": None, "metrics": {"ok": OK, "bad": OK | {"better": "lower"}}}
    found = ms.compute(spec, table, baseline="column:old")
    counts = chart_table(found, "wins")
    assert [counts[name] for name in ("wins", "ties", "losses")] == [[100, 50], [50, 50], [50, 100]]
    assert found.charts["rating_distribution"].table == {
        "column": ["ok"] * 2,
        "from": [0, 1],
        "to": [0, 1],
        "share": [0.5, 0.5],
    }
    table.assign(best="yes").to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "spec.yaml").write_text(json.dumps(PAIRED))
    board = cli("rank", tmp_path / "spec.yaml", tmp_path / "data.csv", "ok", "best", "--no-log", "--format", "json")
    assert (json.loads(board.stdout)["tied"], "further outputs" in board.stderr) == (["best"], False)
    with pytest.raises(ms.DataError, match="can stand in for one rating"):
        ms.compute(spec | {"metrics": {"ok": OK, "n": OK | {"column": "request"}}}, table, baseline="column:old")


def test_a_model_returns_the_ratings_and_the_labels_give_slices():
    spec = PAIRED | {"slices": {"topic": {"min_rows": 0}}}
    labels = {"request": ["b", "aa"], "topic": ["short", "long"]}
    found = ms.compute(
        spec,
        {"request": ["aa", "b"], "ok": [0, 0]},
        labels=labels,
        model=lambda rows: {"ok": rows["request"].str.len()},
    )
    assert [one.value for one in found.values] == [1.5, 2, 1]
    assert ms.compute(PLAIN, {"x": [1, 2]}, model=lambda rows: {"ok": rows["x"]}).metrics == {"ok": 1.5}


def test_a_latency_belongs_to_the_model_in_other_tasks_too():
    spec = {
        "task": "regression",
        "metrics": {"mae": None, "slow": {"metric": "quantile", "column": "ms", "better": "lower"}},
    }
    spec["gates"] = [{"metric": "slow", "better_by": 1, "judge": "point"}]
    table = {"target": [1, 2, 3], "prediction": [1, 2, 4]}
    assert (
        ms.compute(spec, table | {"ms": [1, 2, 3]}, baseline=ms.compute(spec, table | {"ms": [4, 5, 6]})).verdict
        == "pass"
    )
    assert "no better direction" in refusal(spec | {"metrics": {"slow": {"metric": "mean", "column": "ms"}}})


def test_a_plugin_reads_the_words_as_numbers():
    class Both(ms.Metric):
        name, tasks, better = "both", ("ratings",), "higher"

        def statistics(self):
            return [ms.Mean(lambda rows: rows.amounts["ok"] * rows.amounts["safe"], reads=(), outputs=("ok", "safe"))]

        def formula(self, share):
            return share

    with isolated():
        ms.register(Both)
        assert ms.compute(
            {"task": "ratings", "metrics": ["both"]}, {"ok": ["yes", "yes"], "safe": [True, False]}
        ).metrics == {"both": 0.5}
