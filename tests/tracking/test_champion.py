"""A champion's stored evaluation is reused only on the same inputs, and a call's threshold is not the champion's.

The champion is the registered model that is named as the baseline.
"""

import mlflow
import numpy as np
import pandas as pd
import pytest
from evaluations import log_model
from outcomes import codes, message_of
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tracked import new_store

import mlflow_metricspec as ms

RANDOM = np.random.default_rng(0)
ROWS = 500
INPUTS = ["x", "visits", "plan"]
DATA = pd.DataFrame({"id": range(ROWS), "x": RANDOM.normal(size=ROWS), "visits": RANDOM.integers(0, 9, ROWS)})
DATA["plan"] = RANDOM.choice(["free", "gold"], ROWS)
DATA["target"] = DATA["x"] + RANDOM.uniform(-0.48, 0.48, ROWS)
DATA["prediction"] = DATA["target"] + RANDOM.uniform(-0.92, 0.92, ROWS)
OLDER_FEATURES = DATA.assign(x=RANDOM.normal(size=ROWS))
SPEC = {"task": "regression", "metrics": ["mae"], "columns": {"id": "id"}, "artifacts": []}
SPEC["gates"] = [{"metric": "mae", "better_by": 0}]
ENCODER = make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough")
MODEL = make_pipeline(ENCODER, LinearRegression()).fit(DATA[INPUTS], DATA["target"])
MAE = pytest.approx(np.abs(MODEL.predict(DATA[INPUTS]) - DATA["target"]).mean())
CHAMPION = "models:/champion/1"


@pytest.fixture
def client(tmp_path):
    with new_store(tmp_path) as client:
        yield client


def register(model, name="champion"):
    mlflow.register_model(log_model(mlflow.sklearn, model).model_uri, name)
    return f"models:/{name}/1"


def test_a_run_on_older_features_does_not_let_a_worse_candidate_pass(client):
    older = ms.evaluate(SPEC, OLDER_FEATURES, model=register(MODEL))
    result = ms.compute(SPEC, DATA, baseline=CHAMPION)
    assert older.metrics["mae"] > result.metrics["mae"]
    assert (result.verdict, result.values[0].baseline, result.baseline.run_id) == ("fail", MAE, None)


def test_the_run_on_the_same_inputs_is_reused_whatever_their_source(client, tmp_path):
    on_same_inputs = ms.evaluate(SPEC, DATA, model=register(MODEL))
    ms.evaluate(SPEC, OLDER_FEATURES, model=CHAMPION)
    shuffled = DATA.sample(frac=1, random_state=0)
    shuffled.to_csv(tmp_path / "data.csv", index=False)
    shuffled.to_parquet(tmp_path / "data.parquet")
    for data in (DATA, shuffled, DATA.astype({"plan": "category"}), tmp_path / "data.csv", tmp_path / "data.parquet"):
        result = ms.compute(SPEC, data, baseline=CHAMPION)
        assert (result.baseline.run_id, result.values[0].baseline, result.notices) == (on_same_inputs.run_id, MAE, [])


@pytest.mark.parametrize("columns", [{"id": "id"}, {}])
@pytest.mark.parametrize("column", INPUTS)
def test_a_run_whose_input_values_were_in_other_rows_is_not_reused(client, columns, column):
    spec = SPEC | {"columns": columns}
    ms.evaluate(spec, DATA.assign(**{column: np.roll(DATA[column], 1)}), model=register(MODEL))
    result = ms.compute(spec, DATA, baseline=CHAMPION)
    assert (result.baseline.run_id, result.values[0].baseline) == (None, MAE)


def test_a_run_whose_input_values_were_swapped_within_an_id_is_not_reused(client):
    spec, data = SPEC | {"intervals": {"cluster": "id"}}, DATA.assign(id=DATA["id"] // 2)
    ms.evaluate(spec, data.assign(x=data["x"].to_numpy()[np.arange(ROWS) ^ 1]), model=register(MODEL))
    assert ms.compute(spec, data, baseline=CHAMPION).values[0].baseline == MAE


def test_a_forecast_run_whose_inputs_were_joined_to_other_series_is_not_reused(client):
    spec = SPEC | {"task": "forecasting", "columns": {"series": "id"}}
    data = DATA.assign(time=1)
    misjoined = data[::-1].assign(**{name: data[name].to_numpy() for name in INPUTS})
    ms.evaluate(spec, misjoined, model=register(MODEL))
    assert ms.compute(spec, data, baseline=CHAMPION).values[0].baseline == MAE
    on_same_inputs = ms.evaluate(spec, data, model=CHAMPION)
    assert ms.compute(spec, data, baseline=CHAMPION).baseline.run_id == on_same_inputs.run_id


def test_a_run_is_reused_with_a_note_if_the_data_lacks_the_champions_inputs(client):
    on_same_inputs = ms.evaluate(SPEC, DATA, model=register(MODEL))
    for lacking in (INPUTS, ["x"]):
        result = ms.compute(SPEC, DATA.drop(columns=lacking), baseline=CHAMPION)
        assert (result.baseline.run_id, result.verdict) == (on_same_inputs.run_id, "fail")
        assert "data does not hold" in message_of(result, "baseline_reused")
    with pytest.raises(ms.DataError, match="no stored evaluation that fits"):
        ms.compute(SPEC, OLDER_FEATURES.drop(columns="plan"), baseline=CHAMPION)


@pytest.mark.parametrize("first_error", [0, 0.1])
def test_a_pass_is_withheld_if_the_champions_runs_disagree(client, first_error):
    exact = LinearRegression().fit(DATA[["x"]], DATA["x"])
    exact.coef_, exact.intercept_ = np.ones(1), 0.0
    register(exact)
    for error in (first_error, 5):
        ms.evaluate(SPEC, DATA.assign(x=DATA["target"] + error), model=CHAMPION)
    result = ms.compute(SPEC, DATA.drop(columns=INPUTS), baseline=CHAMPION)
    assert result.gates[0].withheld_by == ["baseline_inputs_unknown"]


def test_compare_takes_the_run_on_the_candidates_inputs(client):
    ms.evaluate(SPEC, OLDER_FEATURES, model=register(MODEL))
    candidate = ms.compute(SPEC, DATA, model=register(MODEL, "challenger"))
    with pytest.raises(ms.ComparisonError, match="No run holds an evaluation"):
        ms.compare(candidate, CHAMPION)
    on_same_inputs = ms.evaluate(SPEC, DATA, model=CHAMPION)
    ms.evaluate(SPEC, OLDER_FEATURES, model=CHAMPION)
    compared = ms.compare(candidate, CHAMPION)
    assert (compared.baseline.run_id, compared.notices) == (on_same_inputs.run_id, [])


def test_compare_says_when_it_cannot_check_the_inputs(client):
    ms.evaluate(SPEC, DATA, model=register(MODEL))
    compared = ms.compare(ms.compute(SPEC, DATA), CHAMPION)
    assert f"--baseline {CHAMPION}" in message_of(compared, "baseline_reused")


def test_the_evaluator_does_not_reuse_a_run_on_older_features(client):
    options = {"targets": "target", "model_type": "regressor", "evaluators": "metricspec"}
    register(MODEL)
    with mlflow.start_run():
        mlflow.models.evaluate(CHAMPION, OLDER_FEATURES, evaluator_config={"spec": SPEC}, **options)
    with mlflow.start_run() as run:
        config = {"spec": SPEC, "baseline": CHAMPION}
        mlflow.models.evaluate(data=DATA, predictions="prediction", evaluator_config=config, **options)
    result = ms.load_result(run.info.run_id)
    assert (result.verdict, result.values[0].baseline) == ("fail", MAE)


BINARY_DATA = DATA.assign(target=(DATA["target"] > 0).astype(int)).drop(columns="prediction")
CLASSIFIER = LogisticRegression().fit(BINARY_DATA[["x"]], BINARY_DATA["target"])
SCORE = CLASSIFIER.predict_proba(BINARY_DATA[["x"]])[:, 1]
BINARY_SPEC = SPEC | {"task": "binary", "metrics": ["f1", "roc_auc"]}
BINARY_SPEC["gates"] = [{"metric": metric, "no_worse_than": 0.2} for metric in BINARY_SPEC["metrics"]]


@pytest.mark.parametrize(("tag", "stated", "applied"), [("0.7", 0.6, 0.7), ("0.7", None, 0.7), (None, 0.6, 0.6)])
def test_a_calls_threshold_leaves_the_champion_at_its_tag_or_the_specs(client, tag, stated, applied):
    register(CLASSIFIER)
    if tag:
        client.set_model_version_tag("champion", "1", "metricspec.threshold", tag)
    result = ms.compute(
        BINARY_SPEC | {"threshold": stated}, BINARY_DATA, model=CLASSIFIER, baseline=CHAMPION, threshold=0.4
    )
    assert (result.threshold, result.baseline.threshold, result.verdict) == (0.4, applied, "pass")
    assert result.values[0].baseline == pytest.approx(f1_score(BINARY_DATA["target"], applied <= SCORE))


@pytest.mark.parametrize("baseline", [CHAMPION, "column:old"])
def test_only_gates_on_labels_are_withheld_if_the_baseline_has_no_threshold_of_its_own(client, baseline):
    register(CLASSIFIER)
    result = ms.compute(BINARY_SPEC, BINARY_DATA.assign(old=SCORE), model=CLASSIFIER, baseline=baseline, threshold=0.4)
    assert [gate.withheld_by for gate in result.gates] == [["baseline_threshold_unknown"], []]
    assert codes(result) == ["baseline_threshold_unknown"]
    assert ("metricspec.threshold" in result.gates[0].reason) == (baseline == CHAMPION)


def test_compare_withholds_gates_on_labels_if_only_a_call_set_the_threshold(client):
    ms.evaluate(BINARY_SPEC, BINARY_DATA, model=register(CLASSIFIER), threshold=0.4)
    compared = ms.compare(ms.compute(BINARY_SPEC, BINARY_DATA, model=CLASSIFIER, threshold=0.4), CHAMPION)
    assert [gate.withheld_by for gate in compared.gates] == [["baseline_threshold_unknown"], []]
