"""Rankings, against pytrec_eval and against every order of the ties."""

import itertools
import json
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from boosters import lightgbm
from commands import cli
from hypothesis import given, settings
from hypothesis import strategies as st
from isolation import isolated
from outcomes import assert_never_differ, message_of, refused
from sklearn.linear_model import LinearRegression, LogisticRegression
from spec_helpers import refusal, write

import mlflow_metricspec as ms
from mlflow_metricspec.engine.scan import Scan
from mlflow_metricspec.testing import check_metric

AT_K = {
    "ndcg": "ndcg_cut",
    "mean_average_precision": "map_cut",
    "precision_at_k": "P",
    "recall_at_k": "recall",
    "hit_rate": "success",
}
WHOLE = {"whole_ndcg": ("ndcg", "ndcg"), "map": ("mean_average_precision", "map"), "mrr": ("mrr", "recip_rank")}
PLAIN = {"task": "ranking", "metrics": ["ndcg", "mrr"], "artifacts": []}
ITEMS = st.sampled_from(["a", "b", "B", "d10", "d9", "é", "10", "9"])


def spec_at(k, **more):
    metrics = {name: {"k": k} for name in AT_K} | {key: {"metric": ours} for key, (ours, _) in WHOLE.items()}
    return {"task": "ranking", "metrics": metrics, "artifacts": [], **more}


def long(by_query, column):
    rows = [(query, item, value) for query, items in by_query.items() for item, value in items.items()]
    return pd.DataFrame(rows, columns=["query", "item", column]).sample(frac=1, random_state=0)


def trec(judgements, run, k, relevant_from=1):
    """With trec_eval's -c: a judged query without results scores 0."""
    names = {key: f"{theirs}.{k}" for key, theirs in AT_K.items()} | {key: one[1] for key, one in WHOLE.items()}
    positive = {query: {item: max(grade, 0) for item, grade in some.items()} for query, some in judgements.items()}
    found = pytrec_eval.RelevanceEvaluator(positive, set(names.values()), relevant_from).evaluate(run).values()
    return {key: sum(one[name.replace(".", "_")] for one in found) / len(judgements) for key, name in names.items()}


def search(queries=200, noise=1.0, seed=0):
    truth, shape = np.random.default_rng(0), (queries, 8)
    query, item = (one.ravel() for one in np.indices(shape))
    target = truth.choice(3, len(query), p=[0.6, 0.3, 0.1])
    score = target + np.random.default_rng(seed + 1).normal(0, noise, len(query))
    kind = truth.choice(["head", "tail"], queries)[query]
    return pd.DataFrame({"query": query, "item": item, "target": target, "score": score, "kind": kind})


def by_query(values):
    return st.dictionaries(st.sampled_from("pqrs"), st.dictionaries(ITEMS, values, min_size=1), min_size=1)


@settings(max_examples=150)
@given(by_query(st.integers(-1, 3)), by_query(st.integers(0, 3).map(float)), st.integers(1, 9), st.integers(1, 3))
def test_values_equal_trec_evals(judgements, run, k, relevant_from):
    spec = spec_at(k, ties="trec", relevant_from=relevant_from)
    found = ms.compute(spec, long(run, "score"), labels=long(judgements, "target"))
    assert found.metrics == pytest.approx(trec(judgements, run, k, relevant_from), abs=1e-12)
    assert found.data.rows == len(judgements)
    with mock.patch.object(Scan, "batch_rows", 1):  # so that a batch may hold only results, or only judgements
        pieces = ms.compute(spec, long(run, "score"), labels=long(judgements, "target"))
    assert (pieces.metrics, pieces.data) == (pytest.approx(found.metrics), found.data)


class ExpectedReciprocalRank(ms.QueryMetric):
    name = "err"

    def value(self, grades, ideal):
        stops = (2**grades - 1) / 8
        return (stops * np.cumprod([1, *(1 - stops)])[:-1] / np.arange(1, len(grades) + 1)).sum()


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=5),
    st.integers(1, 6),
    st.integers(1, 2),
)
def test_ties_count_by_the_mean_over_their_orders(items, k, relevant_from):
    spec = spec_at(k, relevant_from=relevant_from)
    spec["metrics"] |= {
        "rr": {"metric": "mrr", "k": k},
        "exp": {"metric": "ndcg", "k": k, "gain": "exponential"},
        "err": {"k": k},
    }
    orders = [one for one in itertools.permutations(items) if all(a[1] >= b[1] for a, b in itertools.pairwise(one))]
    each = [(query, at, grade, -at) for query, order in enumerate(orders) for at, (grade, _) in enumerate(order)]
    tied = [(0, at, grade, score) for at, (grade, score) in enumerate(items)]
    with isolated():
        ms.register(ExpectedReciprocalRank)
        found, expected = (
            ms.compute(spec, pd.DataFrame(rows, columns=["query", "item", "target", "score"])) for rows in (tied, each)
        )
    assert found.metrics == pytest.approx(expected.metrics, abs=1e-12)


def test_a_plugin_sees_the_grades_in_order_and_refuses_too_many_orders():
    table = {"query": [1] * 3, "item": list("abc"), "target": [1, 0, 3], "score": [3, 2, 1]}
    flat = {"query": [1] * 30, "item": range(30), "target": [0, 1, 2] * 10, "score": [0] * 30}
    with isolated():
        ms.register(ExpectedReciprocalRank)
        spec = {"task": "ranking", "metrics": ["err"]}
        assert ms.compute(spec, table).metrics == {"err": pytest.approx(1 / 8 + 7 / 8 * 7 / 8 / 3)}
        assert "over 1,000 orders" in ms.compute(spec, flat).values[0].reason
        check_metric(ExpectedReciprocalRank(k=3))
        ms.register(ms.from_function(lambda y, z: 0, name="plain", tasks=["ranking"], better="higher"))
        assert "Write a QueryMetric" in refusal({"task": "ranking", "metrics": ["plain"]})


def as_lists(table):
    ordered = table.sort_values("score", ascending=False).groupby("query")
    relevant = table[table["target"] > 0].groupby("query")["item"].agg(list)
    lists = ordered["item"].agg(list).rename("prediction").to_frame()
    return lists.assign(target=[relevant.get(query, []) for query in lists.index]).reset_index()


@pytest.mark.parametrize("form", ["table", "parquet", "jsonl", "csv", "json text", "judgements", "listed judgements"])
def test_lists_give_the_numbers_of_rows_and_pair_with_them(form, tmp_path):
    table = search(40).assign(
        target=lambda one: one["target"].clip(0, 1), item=lambda one: "doc " + one["item"].astype(str)
    )
    lists, path, labels, spec = (
        as_lists(table),
        tmp_path / f"lists.{form[:7].replace('json te', 'csv')}",
        None,
        spec_at(3, intervals={}),
    )
    if form == "jsonl":
        lists.to_json(path, orient="records", lines=True)
    elif form == "json text":
        lists.assign(**{name: lists[name].map(json.dumps) for name in ("target", "prediction")}).to_csv(
            path, index=False
        )
    elif form in ("csv", "parquet"):
        getattr(lists, f"to_{form}")(path, index=False)
    elif form != "table":
        labels = table.drop(columns="score") if form == "judgements" else lists[["query", "target"]]
        lists = lists.drop(columns="target")
    stored = ms.compute(spec, table)
    assert_never_differ(ms.compute(spec, path if path.exists() else lists, labels=labels, baseline=stored), stored)


def test_systems_that_return_other_items_pair_on_the_same_judgements():
    judgements, spec = (
        search().drop(columns="score"),
        spec_at(3, intervals={}, gates=[{"metric": "ndcg", "better_by": 0}]),
    )
    old, new = (
        search(noise=noise).sort_values("score").groupby("query").tail(4).drop(columns="target") for noise in (3, 0.5)
    )
    before = ms.compute(spec, old, labels=judgements)
    assert ms.compute(spec, new, labels=judgements, baseline=before).verdict == "pass"
    with pytest.raises(ms.ComparisonError, match="other targets"):
        ms.compute(spec, new, labels=judgements.assign(target=judgements["target"] * 2), baseline=before)
    with pytest.raises(ms.ComparisonError, match="relevant_from is 2"):
        ms.compute(spec | {"relevant_from": 2}, new, labels=judgements, baseline=before)


def test_odd_queries_are_counted_and_a_slice_may_come_from_the_labels():
    run = {"query": ["a", "b", "x", "y"], "item": [1, 1, 1, 1], "score": [1, 1, 1, 1]}
    labels = {
        "query": ["a", "b", "c"],
        "item": ["1", "1.0", "2"],
        "target": [1, 0, 1],
        "Kind": ["p", "p", "q"],
        "w": [3, 1, 1],
    }
    found = ms.compute(PLAIN | {"slices": {"kind": {"min_rows": 0}}, "columns": {"weight": "w"}}, run, labels=labels)
    assert [(one.slice_description, one.rows, one.value) for one in found.values if one.metric == "mrr"] == [
        ("", 3, 0.6),
        ("kind = p", 2, 0.75),
        ("kind = q", 1, 0),
    ]
    assert found.warnings == [
        "Judged queries without a result score 0: 1 in all, in row 3 (the labels). "
        "If the model was not run on them, take them out of the labels.",
        "Queries without a judgement in the labels are left out: 2 in all, in row 3; row 4.",
        "Queries without a relevant item score 0: 1 in all, in row 2 (the labels).",
    ]
    halves = ms.compute(PLAIN | {"slices": {"w": {"bins": {"quantiles": 2}}}}, run, labels=labels)
    assert [one.rows for one in halves.values[::2]] == [3, 2, 1]
    with pytest.raises(ms.DataError, match="differ for the query 'b'"):
        ms.compute(PLAIN | {"slices": ["kind"]}, run | {"kind": list("pqqq")}, labels=labels)


TWO = {"query": ["p", "p", "q", "q"], "item": list("abab"), "target": [1, 0, 0, 1], "score": [2.0, 1, 2, 1]}


@pytest.mark.parametrize(
    ("changes", "keys", "message"),
    [
        ({"item": list("abaa")}, {}, "holds 'a' in row 4, but the query 'q' already has this item in row 3"),
        ({"query": ["p", None, "q", "q"]}, {}, "'query' is empty in row 2"),
        ({"item": ["a", "b", " ", "b"]}, {}, "'item' has a missing value .* in row 3"),
        ({"score": [2, 1, 2, None]}, {}, "'score' has a missing value .* in row 4"),
        ({"score": [2, np.inf, 2, 1]}, {}, "row 2, which is infinite"),
        ({"target": [1, 0, "high", 1]}, {}, "'high' in row 3, which is not a number"),
        (
            {"w": [1, 1, 0, 2]},
            {"columns": {"weight": "w"}},
            "2 in row 4, but '0' in row 3, and both are of the query 'q'",
        ),
        ({"s": ["x", None, "y", "y"]}, {"slices": ["s"]}, "row 2, but 'x' in row 1, and both are of the query 'p'"),
        ({}, {"slices": ["target"]}, "both are of the query 'p'"),
        ({}, {"columns": {"prediction": "score"}}, "2.0 in row 1, which is not a list"),
        ({}, {"columns": {"score": "target"}}, "both the target and the score"),
    ],
)
def test_bad_rows_are_named(changes, keys, message):
    with pytest.raises(ms.DataError, match=message):
        ms.compute(PLAIN | keys, TWO | changes)


@pytest.mark.parametrize(
    ("prediction", "message"),
    [
        ([["a"], ["b", "c", "b"]], "'b' in the list in row 2, but that query already has this item"),
        ([["a"], None], "'prediction' has a missing value .* in row 2"),
        ([["a"], ["b", None]], "row 2, and one of its items is missing"),
        (['["a"]', "b,c"], "'b,c' in row 2, which is not a list"),
        (["['a']", "['a' 'b' ... 'z']"], "row 2, which is not a list"),
        ([[0.9], [0.1]], "ids and labels have no fractions"),
        ([[{"id": "a"}], []], "its items must be single values"),
    ],
)
def test_bad_lists_are_named(prediction, message):
    with pytest.raises(ms.DataError, match=message):
        ms.compute(PLAIN, {"target": [["a"], ["b"]], "prediction": prediction})


def test_an_empty_list_scores_0_and_numpys_print_is_a_list():
    found = ms.compute(
        PLAIN, {"target": [["b"], ["b"], "[np.int64(7)]"], "prediction": ["['a' 'b']", "[]", "[3 5 9 7]"]}
    )
    assert found.metrics["mrr"] == pytest.approx((1 / 2 + 0 + 1 / 4) / 3)


def test_a_missing_value_drops_its_whole_query():
    found = ms.compute(PLAIN | {"missing": "drop"}, TWO | {"score": [2, 1, None, 1]})
    assert (found.metrics["mrr"], found.data.rows, found.data.dropped) == (1, 1, 1)


def test_a_missing_item_is_no_duplicate_of_another_querys():
    table = search(40).astype({"item": "Int64"})
    table.loc[9, "item"] = pd.NA
    assert ms.compute(PLAIN | {"missing": "drop"}, table).data.dropped == 1


def test_a_query_without_results_is_never_dropped_for_a_weight_that_only_the_results_have():
    labels = {"query": ["p", "z"], "item": ["a", "a"], "target": [1, 1]}
    with pytest.raises(ms.DataError, match="'z' is only in the labels"):
        ms.compute(PLAIN | {"missing": "drop", "columns": {"weight": "w"}}, TWO | {"w": [1] * 4}, labels=labels)
    with pytest.raises(ms.DataError, match=r"row 2 \(the labels\), but the query 'p' already"):
        ms.compute(PLAIN, TWO, labels=labels | {"query": ["p", "p"]})


def test_ids_that_never_meet_are_doubted():
    result = ms.compute(PLAIN, {"target": [["d7"]], "prediction": [[7]]})
    assert "Spell their ids alike" in message_of(result, "no_graded_item_returned")


def test_a_column_of_ranks_is_refused():
    with refused("score_named_like_a_rank", "score_kind: negative"):
        ms.compute(PLAIN | {"columns": {"score": "bm25_rank"}}, TWO | {"bm25_rank": [1, 2, 1, 2]})


def test_the_constant_baseline_is_a_random_order():
    found = ms.compute(PLAIN | {"ties": "trec"}, TWO, baseline="constant")
    assert found.values[1].baseline == 0.75


def test_the_charts_hold_the_metrics_and_the_wins(tmp_path):
    spec = {
        "task": "ranking",
        "metrics": {"ndcg": {"k": 4}, "mrr": None},
        "artifacts": {"at_k": None, "per_query": {"ids": True}},
    }
    table = search().assign(old=search(seed=5)["score"])
    table.to_csv(tmp_path / "data.csv", index=False)
    cli(
        "run",
        write(tmp_path, json.dumps(spec)),
        tmp_path / "data.csv",
        "--baseline",
        "column:old",
        "--no-log",
        "--output",
        tmp_path,
    )
    result, at_k, each = (
        ms.load_result(tmp_path),
        *(pd.read_csv(tmp_path / f"{name}.csv") for name in ("at_k", "per_query")),
    )
    assert at_k.set_index("k")["ndcg"][4] == result.metrics["ndcg"] == pytest.approx(each["ndcg"].mean())
    assert each["mrr gain"].mean() == pytest.approx(result.values[1].delta, abs=1e-6)
    assert each.set_index("id")["mrr"][7] == pytest.approx(ms.compute(PLAIN, table[table["query"] == 7]).metrics["mrr"])
    assert result.baseline.charts["per_query"].table == {}


def test_past_10000_queries_the_chart_keeps_the_same_sample_in_any_order(monkeypatch):
    table, spec = search(10_500), {"task": "ranking", "metrics": ["ndcg"], "artifacts": ["per_query"]}
    whole = ms.compute(spec, table).charts["per_query"]
    monkeypatch.setattr(Scan, "batch_rows", 30_000)
    assert ms.compute(spec, table[::-1]).charts["per_query"] == whole
    assert whole.details["is_sample"]


def test_models_score_the_rows_or_return_lists():
    table = search().rename(columns={"score": "x"}).drop(columns="kind")
    expected = ms.compute(PLAIN, table.assign(score=table["x"])).metrics
    for model in (
        LinearRegression().fit(table[["x"]].to_numpy(), table["target"]),
        LogisticRegression().fit(table[["x"]], table["target"]),
        lambda rows: rows["x"] + rows["query"],
    ):
        assert ms.compute(PLAIN, table, model=model).metrics == pytest.approx(expected)
    questions = {"query": ["cat food", "dog"], "target": [["food"], ["cat"]]}
    for retrieve in (
        lambda rows: [text.split() for text in rows["query"]],
        lambda rows: np.array([["cat", "food"], ["a", "b"]]),
    ):
        assert ms.compute(PLAIN, questions, model=retrieve).metrics["mrr"] == 0.25


def test_a_booster_that_ranks_gives_its_own_scores():
    table = search().rename(columns={"score": "x"}).drop(columns="kind")
    ranker = lightgbm.LGBMRanker(n_estimators=5, verbose=-1).fit(table[["x"]], table["target"], group=[8] * 200)
    expected = ms.compute(PLAIN, table.assign(score=ranker.predict(table[["x"]]))).metrics
    assert [ms.compute(PLAIN, table, model=one).metrics for one in (ranker, ranker.booster_)] == [expected] * 2


def test_rank_and_the_search_work_on_queries(tmp_path):
    table = search(1500, noise=0.3).assign(steady=search(1500, noise=0.5)["score"], length=lambda one: one["item"] * 3)
    table.loc[table["kind"] == "tail", "score"] = search(1500, noise=5)["score"]
    table[["query", "item", "target"]].to_parquet(tmp_path / "data.parquet")
    table.drop(columns="target").to_parquet(tmp_path / "run.parquet")
    options = ["--labels", tmp_path / "data.parquet", "--no-log", "--format", "json"]
    board = json.loads(cli("rank", "builtin:ranking", tmp_path / "run.parquet", "score", "steady", *options).stdout)
    assert board["tied"] == ["steady"]
    found = ms.compute(
        PLAIN | {"discover": {}},
        table.drop(columns="target"),
        labels=table[["query", "item", "target"]],
        baseline="column:steady",
    )
    assert {(one.against, one.title) for one in found.discovered} == {
        ("rest", "kind = tail"),
        ("baseline", "kind = tail"),
    }
    assert found.search.skipped == {"length": "several values in a query"}
