"""`metricspec init`: the starter guesses well, says so, and runs as it is."""

import numpy as np
import pandas as pd
import pytest
from commands import cli
from sklearn.metrics import mean_absolute_error, roc_auc_score
from spec_helpers import write

import mlflow_metricspec as ms

RANDOM = np.random.default_rng(0)
ROWS = 120
P = RANDOM.random(ROWS).round(3)
HIT = RANDOM.random(ROWS) < P**2
CHURN, GUESSED = np.where(HIT, "churn", "stay"), np.where(P > 0.6, "churn", "stay")
PRICE = RANDOM.normal(100, 20, ROWS).round(2)
NEAR = (PRICE + RANDOM.normal(0, 5, ROWS)).round(2)
NOISE = RANDOM.normal(size=ROWS)
SHARES = RANDOM.dirichlet([1, 1, 1], ROWS)
INDEX = RANDOM.integers(0, 3, ROWS)
CODES = np.array(["01", "02", "1"])
REGION = RANDOM.choice(["north", "south"], ROWS)
CUT, SEX = (P > 0.6) * 1, np.arange(ROWS) % 2


def lists(*columns):
    return [str(row) for row in np.column_stack(columns).tolist()]


def init(folder, columns, *options, **saving):
    data = folder / "data.csv"
    pd.DataFrame(columns).to_csv(data, **{"index": False, **saving})
    return cli("init", data, *options), data


def started(folder, columns, *options, **saving):
    done, data = init(folder, columns, *options, **saving)
    assert (done.exit_code, done.stderr) == (0, "")
    spec = ms.load_spec(write(folder, done.stdout))
    return spec, ms.compute(spec.model_copy(update={"artifacts": {}}), data), done.stdout


@pytest.mark.parametrize(
    ("columns", "task", "roles"),
    [
        ({"prediction": NEAR, "target": PRICE}, "regression", ("target", "prediction", None)),
        (
            {"x": NOISE, "price": PRICE, "predictedPrice": NEAR},
            "regression",
            ("price", "predictedPrice", None),
        ),
        ({"y_true": INDEX, "y_pred": INDEX + NOISE / 9}, "regression", ("y_true", "y_pred", None)),
        ({"x": NOISE, "2024": PRICE, "2024 forecast": NEAR}, "regression", ("2024", "2024 forecast", None)),
        ({"x": NOISE, "actual": PRICE, "null": NEAR}, "regression", ("actual", "null", None)),
        ({"P_Lapsed0": 1 - P, "P_Lapsed1": P, "Lapsed": HIT * 1}, "binary", ("Lapsed", None, "P_Lapsed1")),
        ({"P_Lapsed1": P, "P_Lapsed0": 1 - P, "Lapsed": HIT * 1}, "binary", ("Lapsed", None, "P_Lapsed1")),
        ({"y": HIT * 1, "pred": CUT, "prob_a": 1 - P, "prob_b": P}, "binary", ("y", "pred", "prob_b")),
        ({"y": HIT * 1, "pred": CUT, "prob_a": P, "prob_b": 1 - P}, "binary", ("y", "pred", "prob_a")),
        ({"y": HIT * 1, "pred_0": 1 - P, "pred_1": P}, "binary", ("y", None, "pred_1")),
        ({"y": HIT * 1, "credit_score": PRICE, "logit": P * 8 - 4, "proba": P}, "binary", ("y", None, "proba")),
        (
            {"age": PRICE, "Sick": HIT * 1, "Scored Labels": CUT, "Scored Probabilities": P},
            "binary",
            ("Sick", "Scored Labels", "Scored Probabilities"),
        ),
        ({"label": CUT, "score": P, "sick": HIT * 1}, "binary", ("sick", "label", "score")),
        (
            {"label": HIT * 1, "rawPrediction": lists(4 - 8 * P, 8 * P - 4), "probability": lists(1 - P, P)},
            "binary",
            ("label", None, "probability"),
        ),
        ({"sex": SEX, "churn": HIT * 1, "prediction": CUT}, "binary", ("churn", "prediction", None)),
        ({"class": SEX, "label": HIT * 1, "score": P, "credit_score": P[::-1]}, "binary", ("label", None, "score")),
        (
            {"label": HIT * 1, "score": P, "prediction_id": range(ROWS), "scored_at": REGION},
            "binary",
            ("label", None, "score"),
        ),
        ({"target": HIT * 1, "prediction": CUT, "credit_score": PRICE}, "binary", ("target", "prediction", None)),
        ({"target": HIT * 1, "prediction": CUT, "p_value": P[::-1]}, "binary", ("target", "prediction", None)),
        ({"y": NOISE, "price": PRICE, "predicted_price": NEAR}, "regression", ("price", "predicted_price", None)),
        ({"y": PRICE, "yhat_lower": NEAR - 3, "yhat": NEAR, "yhat_upper": NEAR + 3}, "regression", ("y", "yhat", None)),
        ({"y": HIT * 2 - 1, "prob_0": 1 - P, "prob_1": P}, "binary", ("y", None, "prob_1")),
        ({"y": [0, 0, 0, 1, 1, 1], "score": [0.1, 0.2, 0.3, 0.7, 0.8, 0.9]}, "binary", ("y", None, "score")),
        (
            {"bought": HIT * 1, "Label": (P > 0.5) * 1, "Score": np.maximum(P, 1 - P)},
            "binary",
            ("bought", "Label", "Score"),
        ),
        ({"label": INDEX, "scores": lists(*SHARES.T)}, "multiclass", ("label", None, "scores")),
        (
            {"Label": CHURN, "Predicted": GUESSED, "p_stay": 1 - P, "p_churn": P},
            "binary",
            ("Label", "Predicted", "p_churn"),
        ),
        ({"fraud": HIT, "fraud_prob": P}, "binary", ("fraud", None, "fraud_prob")),
        ({"y": HIT * 1, "prediction": P}, "binary", ("y", None, "prediction")),
        ({"y": HIT * 1, "proba_0": 1 - P, "proba_1": P}, "binary", ("y", None, "proba_1")),
        ({"actual": HIT * 1, "score": P * 8 - 4}, "binary", ("actual", None, "score")),
        ({"risk": P, "défaut": CHURN}, "binary", ("défaut", None, "risk")),
        (
            {"species": CODES[INDEX], "guess": CODES[SHARES.argmax(1)]},
            "multiclass",
            ("species", "guess", None),
        ),
        ({"digit": INDEX, "pred": SHARES.argmax(1)}, "multiclass", ("digit", "pred", None)),
        (
            {"truth": CODES[INDEX], **{f"p_{code}": SHARES[:, at] for at, code in enumerate(CODES)}},
            "multiclass",
            ("truth", None, {"01": "p_01", "02": "p_02", "1": "p_1"}),
        ),
    ],
)
def test_the_starter_runs_as_it_is(tmp_path, columns, task, roles):
    spec, result, text = started(tmp_path, columns)
    assert (spec.task, (spec.columns.target, spec.columns.prediction, spec.columns.score)) == (task, roles)
    assert None not in result.metrics.values()
    assert all("# guessed: " in line for line in text.splitlines() if line.startswith(("task:", "  target:")))


def test_the_other_roles(tmp_path):
    columns = {
        "account_id": range(ROWS),
        "label": CHURN,
        "p_churn": P,
        "sample_weight": INDEX,
        "a: b #": REGION,
    }
    spec, result, _ = started(tmp_path, columns)
    assert (spec.positive_label, spec.columns.id, list(spec.slices)) == ("churn", "account_id", ["a: b #"])
    assert result.metrics["roc_auc"] == pytest.approx(roc_auc_score(HIT, P, sample_weight=INDEX))


def test_a_column_called_weight_is_only_suggested(tmp_path):
    spec, _, text = started(tmp_path, {"target": PRICE, "prediction": NEAR, "weight": P})
    assert spec.columns.weight is None and "# weight: weight" in text


def test_decimal_commas_an_index_column_and_gaps(tmp_path):
    columns = {"target": PRICE, "prediction": [np.nan, *NEAR[1:]]}
    _, result, _ = started(tmp_path, columns, sep=";", decimal=",", index=True, na_rep="NA")
    assert result.metrics["mae"] == pytest.approx(mean_absolute_error(PRICE[1:], NEAR[1:]))


def test_options_overrule_the_guesses(tmp_path):
    options = ("--task", "regression", "--target", "B", "--prediction", "target")
    spec, _, text = started(tmp_path, {"target": INDEX, "b": SHARES.argmax(1)}, *options)
    assert (spec.task, spec.columns.target, spec.columns.prediction) == ("regression", "b", "target")
    assert "guessed: " not in text


def test_data_for_a_model_gets_a_starter_that_hides_no_feature(tmp_path):
    features = {f"x{n}": PRICE + n for n in range(5)}
    done, _ = init(tmp_path, {**features, "region": REGION, "target": NEAR})
    assert "--model" in done.stderr
    assert ms.load_spec(write(tmp_path, done.stdout)).column_names() == ["target", "prediction"]


def test_a_fault_in_the_data_is_told_at_once(tmp_path):
    done, _ = init(tmp_path, {"target": ["a", "A", "b"], "prediction": ["a", "b", "b"]})
    assert "does not run on this file yet" in done.stderr and "differ only in case" in done.stderr


@pytest.mark.parametrize(
    ("columns", "words"),
    [({"a": NOISE, "b": PRICE}, "--target"), ({"target": [], "prediction": []}, "no rows")],
)
def test_without_a_clue_it_says_so(tmp_path, columns, words):
    done, _ = init(tmp_path, columns)
    assert done.exit_code == 2 and words in done.stderr


TWO_OUTPUTS = {"true_no2": PRICE, "true_pm10": 3 * PRICE[::-1], "pred_pm10": 3 * NEAR[::-1], "pred_no2": NEAR}


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"x": NOISE, "2024": PRICE, "null": NEAR}, ["--target", "'2024', 'null'"]),
        (TWO_OUTPUTS, ["--target", "'true_no2', 'true_pm10'"]),
        ({"no2": PRICE, "pm10": NOISE, "pred_pm10": NOISE + P, "pred_no2": NEAR}, ["--target", "'no2', 'pm10'"]),
        ({"row": range(ROWS), "predict": CUT, "p0": 1 - P, "p1": P}, ["No column looks like the target", "--target"]),
        ({"pred_low": NEAR - 9, "pred_high": NEAR + 9}, ["--target"]),
        ({"label": CUT, "score": P}, ["'label' follows from an output", "--target"]),
        ({"smoker": (P + NOISE / 4 > 0.5) * 1, "sick": HIT * 1, "prediction": CUT}, ["--target", "'smoker', 'sick'"]),
        (
            {"target": PRICE, "pred_ridge": NEAR, "pred_forest": NEAR + NOISE},
            ["--prediction", "'pred_ridge', 'pred_forest'"],
        ),
        ({"y": HIT * 1, "prob_a": 1 - P, "prob_b": P}, ["--score", "'prob_a', 'prob_b'"]),
        ({"y": HIT * 1, "score_1": P**2, "score_2": P}, ["--score", "'score_1', 'score_2'"]),
        ({"y": NOISE, "price": PRICE, "prediction": NEAR}, ["--target", "'y', 'price'"]),
        ({"y": SEX, "smoker": HIT * 1, "score": P}, ["--target", "'y', 'smoker'"]),
        ({"sex": SEX, "label": CUT, "score": P}, ["--target"]),
        ({"sex": SEX, "prediction": CUT, "score": P}, ["--target"]),
        ({"charges": PRICE, "Label": NEAR, "pred_ridge": NEAR + NOISE}, ["--target", "'Label', 'charges'"]),
        ({"y": HIT * 1, "logit_0": NOISE, "logit_1": NOISE + 8 * P - 4}, ["a logit each"]),
        ({"y": HIT * 1, "score": 1 - P}, ["--score", "negative class"]),
        ({"y": HIT + 1, "prediction": CUT}, ["'1', '2'", "'0', '1'", "--task"]),
        ({"y": np.where(HIT, "Y", "N"), "prediction": CUT}, ["'N', 'Y'", "'0', '1'", "--task"]),
        ({"y": INDEX + 1, "prediction": SHARES.argmax(1)}, ["'1', '2', '3'", "'0', '1', '2'"]),
        (
            {**{f"label_{c}": (c == INDEX) * 1 for c in range(3)}, "pred": SHARES.argmax(1)},
            ["one-hot", "'label_0', 'label_1', 'label_2'"],
        ),
        (
            {
                **{name: (c == INDEX) * 1 for c, name in enumerate("abc")},
                **{f"p_{name}": SHARES[:, c] for c, name in enumerate("abc")},
            },
            ["one-hot", "--target"],
        ),
    ],
)
def test_where_the_columns_read_two_ways_it_asks(tmp_path, columns, words):
    done, _ = init(tmp_path, columns)
    assert (done.exit_code, done.stdout) == (2, "")
    assert [word for word in words if word not in done.stderr] == []


def test_a_named_target_finds_the_output_that_is_named_after_it(tmp_path):
    _, result, _ = started(tmp_path, TWO_OUTPUTS, "--target", "true_no2")
    assert result.metrics["mae"] == pytest.approx(mean_absolute_error(PRICE, NEAR))


@pytest.mark.parametrize("options", [(), ("--score", "prediction_score"), ("--prediction", "prediction_label")])
def test_a_confidence_is_recognised(tmp_path, options):
    labels = np.where(P >= 0.5, "churn", "stay")
    columns = {"x": NOISE, "left": CHURN, "prediction_label": labels, "prediction_score": np.maximum(P, 1 - P).round(3)}
    spec, result, _ = started(tmp_path, columns, *options)
    assert spec.score_kind == "confidence"
    assert result.metrics["roc_auc"] == pytest.approx(roc_auc_score(HIT, P))


def test_the_positive_label_is_the_one_with_which_a_lone_score_rises(tmp_path):
    spec, result, _ = started(tmp_path, {"label": CHURN, "score": 1 - P})
    assert (spec.positive_label, result.metrics["roc_auc"]) == ("stay", pytest.approx(roc_auc_score(HIT, P)))


def test_a_column_that_a_join_repeated_is_no_prediction(tmp_path):
    pd.DataFrame(np.column_stack([PRICE, PRICE, NEAR]), columns=["actual", "actual", "z"]).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert ms.load_spec(write(tmp_path, cli("init", tmp_path / "a.csv").stdout)).columns.prediction == "z"
