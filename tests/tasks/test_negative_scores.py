"""Tests `score_kind: negative`, under which a lower score means the positive class, or a better place in a ranking."""

import mlflow
import numpy as np
import pandas as pd
import pytest
from commands import cli
from outcomes import codes, refused
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from spec_helpers import refusal, write
from tracked import new_store

import mlflow_metricspec as ms


def make_scorecard(seed, rows=800):
    """Return loans with credit points from about 400 to 800, with many ties. Those who default have fewer points.

    The column `old` holds the points of a weaker model, and `w` a weight.
    """
    random = np.random.default_rng(seed)
    target = (random.random(rows) < 0.3) * 1
    score, old = (np.round(620 - skill * target + 40 * random.normal(size=rows)) for skill in (70, 25))
    weight = random.integers(1, 4, rows)
    region = random.choice(["east", "west"], rows)
    return pd.DataFrame({"target": target, "score": score, "old": old, "w": weight, "region": region})


DATA = make_scorecard(0)
TUNING = make_scorecard(1, 500)
METRICS = {"roc_auc": None, "average_precision": None, "f1": None, "strict": {"metric": "recall", "threshold": 550}}
SPEC = {"task": "binary", "score_kind": "negative", "threshold": 590, "metrics": METRICS, "artifacts": []}
CHARTS = ["roc", "precision_recall", "confusion_matrix", "lift", "score_distribution", "thresholds"]


def expected_metrics(table, column="score", weighted=False, threshold=590):
    target = table["target"]
    score = table[column]
    weight = {"sample_weight": table["w"] if weighted else None}
    return pytest.approx(
        {
            "roc_auc": sk.roc_auc_score(target, -score, **weight),
            "average_precision": sk.average_precision_score(target, -score, **weight),
            "f1": sk.f1_score(target, score <= threshold, **weight),
            "strict": sk.recall_score(target, score <= 550, **weight),
        }
    )


def count_flagged(threshold, table=DATA):
    """Return the numbers of true and of false positives among the rows at or below the threshold."""
    flagged = table["score"] <= threshold
    return (flagged & (table["target"] == 1)).sum(), (flagged & (table["target"] == 0)).sum()


def predict_points(inputs):
    return inputs["points"].to_numpy()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("source", ["table", "integers", "csv", "parquet", "function"])
def test_metrics_of_negative_scores_agree_with_scikit_learn_overall_and_in_slices(source, weighted, tmp_path):
    assert (DATA["score"] == 590).any() and (DATA["score"] == 550).any()
    data = DATA.astype({"score": "uint16"}) if source == "integers" else DATA
    model = None
    if source in ("csv", "parquet"):
        data = tmp_path / f"data.{source}"
        getattr(DATA, f"to_{source}")(data, index=False)
    elif source == "function":
        data = DATA.rename(columns={"score": "points"})
        model = predict_points
    spec = SPEC | {"slices": ["region"], "intervals": {}, "columns": {"weight": "w"} if weighted else {}}
    result = ms.compute(spec, data, model=model)
    assert (result.metrics, result.threshold, result.notices) == (expected_metrics(DATA, weighted=weighted), 590, [])
    east = {value.metric: value.value for value in result.values if value.slice == {"region": "east"}}
    assert east == expected_metrics(DATA[DATA["region"] == "east"], weighted=weighted)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_score_on_the_threshold_is_flagged_in_its_own_precision(dtype):
    data = {"target": [1, 1, 0], "score": np.array([0.1, 0.3, 0.7], dtype)}
    assert ms.compute(SPEC | {"metrics": ["accuracy"], "threshold": 0.3}, data).metrics == {"accuracy": 1}


def test_the_default_threshold_fits_only_scores_from_0_to_1():
    spec = SPEC | {"metrics": ["f1"], "threshold": None}
    shares = DATA.assign(score=DATA["score"] / 1180)
    assert ms.compute(spec, shares).metrics["f1"] == pytest.approx(sk.f1_score(DATA["target"], DATA["score"] <= 590))
    with refused("threshold_needed", f"from {DATA['score'].min():g} to {DATA['score'].max():g}"):
        ms.compute(spec, DATA)


def test_a_threshold_passed_to_compute_is_on_the_score_columns_scale():
    assert ms.compute(SPEC, DATA, threshold=600).metrics == expected_metrics(DATA, threshold=600)


@pytest.mark.parametrize("min_precision", [0, 0.85])
def test_a_tuned_threshold_has_the_best_f1_among_those_that_meet_the_constraint(min_precision):
    rule = {"best": "f1", "subject_to": [{"metric": "precision", "at_least": min_precision}]}
    result = ms.compute(SPEC | {"metrics": ["f1", "precision"], "threshold": rule}, DATA, tune_on=TUNING)
    counts = [count_flagged(threshold, TUNING) for threshold in TUNING["score"].unique()]
    positives = TUNING["target"].sum()
    best = max(2 * tp / (tp + fp + positives) for tp, fp in counts if tp >= min_precision * (tp + fp))
    assert sk.f1_score(TUNING["target"], TUNING["score"] <= result.threshold) == pytest.approx(best)
    assert result.metrics["f1"] == pytest.approx(sk.f1_score(DATA["target"], DATA["score"] <= result.threshold))


def test_a_column_baseline_is_read_as_a_negative_score_too():
    result = ms.compute(SPEC, DATA, baseline="column:old")
    assert {value.metric: value.baseline for value in result.values} == expected_metrics(DATA, "old")


@pytest.mark.parametrize("threshold", [590, 0.1, -5])
@pytest.mark.parametrize("commoner_class", [0, 1])
def test_the_constant_baseline_decides_for_the_commoner_class(commoner_class, threshold):
    points = (DATA["score"] - 590) * (-1 if commoner_class else 1) + threshold
    data = DATA.assign(target=DATA["target"] ^ commoner_class, score=points)
    metrics = {"roc_auc": None, "accuracy": None, "recall": {"threshold": threshold + 9}}
    spec = SPEC | {"metrics": metrics, "threshold": threshold, "artifacts": CHARTS}
    result = ms.compute(spec, data, baseline="constant")
    expected = {"roc_auc": 0.5, "accuracy": (data["target"] == commoner_class).mean(), "recall": commoner_class}
    assert {value.metric: value.baseline for value in result.values} == pytest.approx(expected)
    assert result.notices == []


def test_labels_that_a_function_returns_are_not_read_as_negative_scores():
    def predict_labels(inputs):
        return (inputs["old"].to_numpy() <= 600) * 1.0

    spec = SPEC | {"metrics": ["f1"], "threshold": None}
    assert ms.compute(spec, DATA, model=predict_labels).metrics["f1"] == pytest.approx(
        sk.f1_score(DATA["target"], predict_labels(DATA))
    )
    with pytest.raises(ms.DataError, match="returns labels only"):
        ms.compute(spec | {"metrics": ["roc_auc"]}, DATA, model=predict_labels)


def test_the_evaluator_reads_whole_points_as_the_score(tmp_path):
    data = DATA.assign(points=DATA["score"].astype(int)).drop(columns="score")
    options = {"targets": "target", "predictions": "points", "model_type": "classifier", "evaluators": "metricspec"}
    with new_store(tmp_path):
        assert mlflow.models.evaluate(
            data=data, evaluator_config={"spec": SPEC}, **options
        ).metrics == expected_metrics(DATA)


@pytest.mark.parametrize("grid", [None, [550, 590, 600], {"start": 500, "stop": 700, "step": 25}, {"quantiles": 5}])
def test_every_charts_table_is_on_the_score_columns_scale(grid):
    artifacts = dict.fromkeys(CHARTS) | {"roc": {"thresholds": grid}}
    result = ms.compute(SPEC | {"artifacts": artifacts}, DATA)
    tables = {name: pd.DataFrame(chart.table) for name, chart in result.charts.items()}
    for name in ("roc", "thresholds"):
        assert tables[name]["threshold"].is_monotonic_increasing
        assert [count_flagged(threshold) for threshold in tables[name]["threshold"]] == list(
            zip(tables[name]["tp"], tables[name]["fp"], strict=True)
        )
    if isinstance(grid, list):
        assert tables["roc"]["threshold"].tolist() == tables["thresholds"]["threshold"].tolist() == grid
    for row in tables["precision_recall"].itertuples():
        tp, fp = count_flagged(row.threshold)
        assert (row.precision, row.recall) == pytest.approx((tp / (tp + fp), tp / DATA["target"].sum()), rel=1e-5)
    bins = tables["score_distribution"]
    assert (bins["from"].iloc[0], bins["to"].iloc[-1]) == (DATA["score"].min(), DATA["score"].max())
    assert [count_flagged(edge) for edge in bins["to"]] == list(
        zip(bins["positives"].cumsum(), bins["negatives"].cumsum(), strict=True)
    )
    mirrored = {"task": "binary", "threshold": -590, "metrics": ["f1"], "artifacts": ["lift", "confusion_matrix"]}
    for name, chart in ms.compute(mirrored, DATA.assign(score=-DATA["score"])).charts.items():
        mirrored_table = pd.DataFrame(chart.table)
        scores = [column for column in mirrored_table if "score" in column or "threshold" in column]
        pd.testing.assert_frame_equal(
            tables[name], mirrored_table.assign(**{column: -mirrored_table[column] for column in scores})
        )


def test_of_equally_good_thresholds_the_chart_names_the_one_that_flags_fewest():
    spec = SPEC | {"metrics": {"cost": {"false_negative": 1, "false_positive": 0}}, "artifacts": ["thresholds"]}
    figure = ms.compute(spec, {"target": [1, 1, 0, 0], "score": [500, 550, 600, 700]}).figures()["thresholds"]
    assert "cost, best at 550" in [text.get_text() for legend in figure.legends for text in legend.get_texts()]


def test_negative_scores_serve_no_metric_or_chart_that_needs_probabilities():
    assert "needs the probability of the positive class" in refusal(SPEC | {"metrics": ["log_loss"]})
    shares = DATA.assign(score=DATA["score"] / 1000)
    assert "calibration" not in ms.compute(SPEC | {"threshold": 0.6, "artifacts": None}, shares).charts


def test_rising_scores_declared_negative_get_a_notice_or_are_refused():
    rising = DATA.assign(score=1200 - DATA["score"])
    assert codes(ms.compute(SPEC, rising)) == ["below_chance"]
    labelled = {"threshold": None, "columns": {"prediction": "label", "score": "score"}}
    with pytest.raises(ms.DataError, match="Remove `score_kind`"):
        ms.compute(SPEC | labelled, rising.assign(label=DATA["score"] <= 590))


def test_score_kind_negative_does_not_apply_to_a_classifiers_probabilities():
    model = LogisticRegression().fit(DATA[["old"]] / 100, DATA["target"])
    data = DATA.assign(old=DATA["old"] / 100)
    spec = SPEC | {"metrics": ["roc_auc"], "threshold": None}
    result = ms.compute(spec, data, model=model, baseline="column:score")
    aucs = [sk.roc_auc_score(DATA["target"], -DATA[column]) for column in ("old", "score")]
    assert [result.values[0].value, result.values[0].baseline] == pytest.approx(aucs)
    with pytest.raises(ms.DataError, match="scores each class by name"):
        ms.compute(SPEC, data, model=model)


def test_a_classifier_is_tuned_on_its_own_rising_scores():
    model = LogisticRegression().fit(DATA[["old"]], DATA["target"])
    spec = SPEC | {"metrics": ["f1"], "threshold": {"best": "f1"}}
    result = ms.compute(spec, DATA, model=model, tune_on=TUNING)
    rising = ms.compute(spec | {"score_kind": None}, DATA, model=model, tune_on=TUNING)
    assert (result.threshold, result.metrics) == (rising.threshold, rising.metrics)


def test_the_scorer_reads_a_functions_output_as_a_negative_score():
    scorer = ms.scorer(SPEC, "f1")
    value = scorer(lambda inputs: inputs["score"].to_numpy(), DATA[["score"]], DATA["target"])
    assert value == pytest.approx(sk.f1_score(DATA["target"], DATA["score"] <= 590))


def test_the_search_for_weak_slices_respects_negative_scores():
    data = make_scorecard(2, 8000).drop(columns=["old", "w"])
    data.loc[data["region"] == "east", "score"] = make_scorecard(3, 8000)["score"]
    result = ms.compute(SPEC | {"metrics": ["f1"], "discover": {}}, data)
    assert [finding.title for finding in result.discovered] == ["region = east"]


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_tasks_with_a_score_for_each_class_refuse_score_kind_negative(task):
    message = refusal({"task": task, "metrics": ["f1"], "score_kind": "negative"})
    assert "score_kind" in message and "negative" in message


def make_retrieval_table(queries=60, items=8):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"query": np.repeat(range(queries), items), "item": np.tile(range(items), queries)})
    table["target"] = random.integers(0, 3, len(table))
    return table.assign(distance=(4 - table["target"] + random.normal(size=len(table))).round(1))


RANKING = {"task": "ranking", "score_kind": "negative", "metrics": {"ndcg": {"k": 3}}, "artifacts": []}


def expected_ndcg(table, column, k=3):
    grades = table["target"].to_numpy().reshape(60, -1)
    scores = table[column].to_numpy().reshape(60, -1)
    return pytest.approx(sk.ndcg_score(grades, -scores, k=k))


def test_a_ranking_puts_the_lowest_negative_score_first():
    table = make_retrieval_table().eval("old = distance + item")
    table_result = ms.compute(RANKING | {"columns": {"score": "distance"}}, table, baseline="column:old")
    model_result = ms.compute(RANKING, table, model=lambda inputs: inputs["distance"].to_numpy(), baseline="column:old")
    for result in (table_result, model_result):
        assert (result.values[0].value, result.values[0].baseline) == (
            expected_ndcg(table, "distance"),
            expected_ndcg(table, "old"),
        )
        assert result.notices == []


def test_a_model_that_returns_a_distance_must_say_which_way_is_better():
    with refused("score_named_like_a_rank"):
        ms.compute(RANKING | {"score_kind": None}, make_retrieval_table(), model=lambda inputs: inputs[["distance"]])


@pytest.mark.parametrize("name", ["distance", "rank"])
def test_init_proposes_score_kind_negative_for_a_rank_or_distance(name, tmp_path):
    table = make_retrieval_table(items=12).rename(columns={"distance": name})
    table.to_csv(tmp_path / "run.csv", index=False)
    spec = write(tmp_path, cli("init", tmp_path / "run.csv", "--task", "ranking").stdout)
    assert ms.compute(spec, tmp_path / "run.csv").metrics["ndcg"] == expected_ndcg(table, name, k=10)
