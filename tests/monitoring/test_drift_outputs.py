"""The drift of a model's outputs, in every task and in each form that the outputs can take."""

import pickle

import numpy as np
import pandas as pd
import pytest
from monitored import LABELS, TASK_NAMES, open_tables, simulate
from scipy.special import logit

import mlflow_metricspec as ms
from mlflow_metricspec.monitoring.drift import measure_drift

WEEK = "2026-W02"
SCORE_COLUMNS = [f"p_{label}" for label in LABELS]
OUTPUTS = {
    "binary": ["score"],
    "multiclass": ["score", "prediction"],
    "multilabel": ["score", "prediction"],
    "regression": ["prediction"],
    "ranking": ["score"],
    "forecasting": ["prediction"],
    "ratings": ["prediction"],
}


def measure(case, convert=lambda table: table, **spec_keys):
    """Return the drift of a simulated case, after `convert` has changed both of its tables."""
    return measure_drift(
        open_tables(case.spec | spec_keys, convert(case.data), convert(case.reference), **case.arguments)
    )


def get_shares(drift, name):
    return dict(zip(drift.columns[name].bins, drift.periods[WEEK][name].shares, strict=True))


@pytest.mark.parametrize("task", TASK_NAMES)
def test_every_task_watches_its_outputs_and_features(task):
    drift = measure(simulate(task, weeks=1, drift=["income", "region"]))
    assert list(drift.columns) == [*OUTPUTS[task], "income", "region"]
    assert [name for name, column in drift.columns.items() if column.is_output] == OUTPUTS[task]
    for measured in drift.periods[WEEK].values():
        assert sum(measured.shares) == pytest.approx(1)
        assert measured.low < 0.02
        assert 0 < measured.psi <= measured.high < 0.5


@pytest.mark.parametrize("task", [task for task in TASK_NAMES if task != "ratings"])
def test_outputs_drift_alike_with_and_without_labels(task):
    case = simulate(task, weeks=1)
    labelled = measure(case)
    case.data = case.data.assign(**dict.fromkeys(case.label_columns, np.nan))
    assert measure(case).periods == labelled.periods


@pytest.mark.parametrize("task", TASK_NAMES)
def test_the_readers_of_outputs_can_be_sent_to_spark(task):
    tables = simulate(task, weeks=1, rows=20, reference_rows=50).open_tables()
    outputs = tables.data.reader.decoder.get_watched_outputs(tables.spec.metrics)
    assert list(pickle.loads(pickle.dumps(outputs))) == OUTPUTS[task]


def test_a_score_is_called_score_whatever_its_column_is_called():
    case = simulate("binary", weeks=1, drift=["score"])
    renamed = measure(case, lambda table: table.rename(columns={"score": "p"}), columns={"score": "p"})
    assert renamed.periods == measure(case).periods
    assert list(renamed.columns) == ["score"]


def test_a_feature_called_score_cannot_take_the_place_of_the_output():
    case = simulate("binary", weeks=1, drift=["score"])
    with pytest.raises(ms.DataError, match="may mean the column of that name, or the model's output"):
        measure(case, lambda table: table.assign(p=table["score"], score=table["income"]), columns={"score": "p"})


def test_a_list_of_two_scores_is_watched_by_the_positive_class():
    case = simulate("binary", weeks=1)
    in_lists = measure(case, lambda table: table.assign(score=[[1 - score, score] for score in table["score"]]))
    assert in_lists.periods == measure(case).periods


def test_predicted_labels_are_watched_as_categories():
    case = simulate("binary", weeks=1)
    drift = measure(
        case, lambda table: table.assign(label=table["score"] > 0.9), columns={"score": "score", "prediction": "label"}
    )
    assert get_shares(drift, "prediction")["true"] == (case.data["score"] > 0.9).mean()


def test_class_scores_are_watched_by_the_highest_and_its_class():
    case = simulate("multiclass", weeks=1)
    drift = measure(case)
    top_classes = case.data[SCORE_COLUMNS].idxmax(axis=1).str[-1].value_counts(normalize=True)
    assert get_shares(drift, "prediction") == pytest.approx({**top_classes, "(new)": 0, "(missing)": 0})
    lowest_decile = case.reference[SCORE_COLUMNS].max(axis=1).quantile(0.1)
    assert drift.periods[WEEK]["score"].shares[0] == (case.data[SCORE_COLUMNS].max(axis=1) < lowest_decile).mean()

    def to_logit_lists(table):
        return table.assign(score=list(np.log(table[SCORE_COLUMNS].to_numpy()) + table[["income"]].to_numpy() / 1e5))

    in_lists = measure(case, to_logit_lists, columns={"score": "score"}, classes=LABELS, score_kind="logit")
    assert in_lists.periods == drift.periods


def test_a_missing_class_score_makes_the_row_missing():
    case = simulate("multiclass", weeks=1)
    case.data.loc[:49, "p_b"] = np.nan
    drift = measure(case, missing="drop")
    assert get_shares(drift, "score")["(missing)"] == get_shares(drift, "prediction")["(missing)"] == 0.25


@pytest.mark.parametrize("form", ["scores", "logits", "columns", "labels", "indicators"])
def test_a_row_is_shared_among_its_predicted_labels(form):
    case = simulate("multilabel", weeks=1)

    def convert(table):
        marks = (table[SCORE_COLUMNS] >= 0.5).astype(int)
        if form == "logits":
            return table.assign(**logit(table[SCORE_COLUMNS]))
        lists = [[label for label, mark in zip(LABELS, row, strict=True) if mark] for row in marks.to_numpy()]
        return table.assign(labels=lists, indicators=marks.to_numpy().tolist(), **marks.add_prefix("is_"))

    keys = {"score_kind": "logit"} if form == "logits" else {}
    if form in ("columns", "labels", "indicators"):
        prediction = {label: f"is_p_{label}" for label in LABELS} if form == "columns" else form
        keys["columns"] = {"target": case.spec["columns"]["target"], "prediction": prediction}
    marks = case.data[SCORE_COLUMNS].set_axis(LABELS, axis=1) >= 0.5
    marks["(no label)"] = ~marks.any(axis=1)
    expected = marks.div(marks.sum(axis=1), axis=0).mean()
    shares = get_shares(measure(case, convert, **keys), "prediction")
    assert shares == pytest.approx({**expected, "(new)": 0, "(missing)": 0})


def test_ranked_lists_are_watched_by_their_first_items():
    def make_queries(lists, first):
        queries = first + np.arange(len(lists))
        return pd.DataFrame(
            {"query": queries, "prediction": lists, "target": [["a"]] * len(lists), "day": "2026-01-05"}
        )

    spec = {
        "task": "ranking",
        "columns": {"prediction": "prediction"},
        "metrics": ["mrr"],
        "monitor": {"time": "day", "period": "week"},
    }
    reference = make_queries([["a", "b"], ["b", "a"]] * 20, first=0)
    data = make_queries([["b", "a"], ["b"], ["c", "a"], []], first=100)
    shares = get_shares(measure_drift(open_tables(spec, data, reference)), "prediction")
    assert shares == {"a": 0, "b": 0.5, "(new)": 0.25, "(missing)": 0.25}


def test_the_items_of_a_query_count_as_one_cluster():
    drift = measure(simulate("ranking", weeks=1, drift=["income"]))  # 200 queries of 5 items, with one income each
    assert drift.period_counts[WEEK]["income"].size == pytest.approx(200, rel=0.25)
    assert drift.period_counts[WEEK]["score"].size == pytest.approx(1_000, rel=0.25)


def test_a_query_is_an_id():
    with pytest.raises(ms.DataError, match="lists 'query', which is an id"):
        measure(simulate("ranking", weeks=1, drift=["query"]))


@pytest.mark.parametrize("in_lists", [False, True])
def test_quantiles_without_a_point_forecast_are_watched_by_the_middle_one(in_lists):
    case = simulate("forecasting", weeks=1)

    def to_quantiles(table):
        quantiles = table[["prediction"]].to_numpy() + np.array([-1, 0, 3])
        return table.drop(columns="prediction").assign(
            low=quantiles[:, 0], middle=quantiles[:, 1], high=quantiles[:, 2], quantiles=quantiles.tolist()
        )

    keys = {"columns": {"cutoff": "cutoff", "quantiles": {"0.1": "low", "0.5": "middle", "0.9": "high"}}}
    if in_lists:
        keys = {"columns": {"cutoff": "cutoff", "quantiles": "quantiles"}, "quantile_levels": [0.1, 0.5, 0.9]}
    assert measure(case, to_quantiles, **keys).columns == measure(case).columns


def test_several_rated_columns_are_watched_under_their_own_names():
    case = simulate("ratings", weeks=1)
    metrics = {
        "correct": {"metric": "mean", "column": "judge", "better": "higher"},
        "polite": {"metric": "mean", "column": "tone", "grades": {"warm": 1, "cold": 0}, "better": "higher"},
    }
    drift = measure(case, lambda table: table.assign(tone=np.where(table["id"] % 4, "warm", "cold")), metrics=metrics)
    assert list(drift.columns) == ["judge", "tone"]
    assert get_shares(drift, "tone") == {"0": 0.25, "1": 0.75, "(new)": 0, "(missing)": 0}


def test_ratings_that_are_still_to_come_are_no_drift():
    case = simulate("ratings", weeks=2)
    case.data["judge"] = case.data["judge"].where(case.data.index < 100)
    drift = measure(case)
    assert get_shares(drift, "prediction")["1"] == case.data["judge"].mean()
    assert drift.periods["2026-W03"]["prediction"].psi is None
    case.data = case.data.drop(columns="judge")
    assert measure(case).periods[WEEK]["prediction"].psi is None
