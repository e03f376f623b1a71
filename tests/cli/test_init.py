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
P = RANDOM.random(ROWS).round(3)  # a model's probability of the positive class
IS_POSITIVE = RANDOM.random(ROWS) < P**2
CHURN, GUESSED = np.where(IS_POSITIVE, "churn", "stay"), np.where(P > 0.6, "churn", "stay")
PRICE = RANDOM.normal(100, 20, ROWS).round(2)
PREDICTED_PRICE = (PRICE + RANDOM.normal(0, 5, ROWS)).round(2)
NOISE = RANDOM.normal(size=ROWS)
CLASS_SCORES = RANDOM.dirichlet([1, 1, 1], ROWS)
CLASS_INDEX = RANDOM.integers(0, 3, ROWS)
CODES = np.array(["01", "02", "1"])
REGION = RANDOM.choice(["north", "south"], ROWS)
PREDICTED_LABEL, SEX = (P > 0.6) * 1, np.arange(ROWS) % 2


def join_as_lists(*columns):
    """Return one column whose cells are texts such as "[0.2, 0.8]"."""
    return [str(row) for row in np.column_stack(columns).tolist()]


def run_init(folder, columns, *options, **csv_options):
    """Save the columns as CSV, and return the outcome of `metricspec init` on that file, and its path."""
    data = folder / "data.csv"
    pd.DataFrame(columns).to_csv(data, **{"index": False, **csv_options})
    return cli("init", data, *options), data


def init_and_compute(folder, columns, *options, **csv_options):
    """Return the starter spec for these columns, its result on them, and its text."""
    done, data = run_init(folder, columns, *options, **csv_options)
    assert (done.exit_code, done.stderr) == (0, "")
    spec = ms.load_spec(write(folder, done.stdout))
    return spec, ms.compute(spec.model_copy(update={"artifacts": {}}), data), done.stdout


@pytest.mark.parametrize(
    ("columns", "task", "roles"),
    [
        ({"prediction": PREDICTED_PRICE, "target": PRICE}, "regression", ("target", "prediction", None)),
        (
            {"x": NOISE, "price": PRICE, "predictedPrice": PREDICTED_PRICE},
            "regression",
            ("price", "predictedPrice", None),
        ),
        ({"y_true": CLASS_INDEX, "y_pred": CLASS_INDEX + NOISE / 9}, "regression", ("y_true", "y_pred", None)),
        ({"x": NOISE, "2024": PRICE, "2024 forecast": PREDICTED_PRICE}, "regression", ("2024", "2024 forecast", None)),
        ({"x": NOISE, "actual": PRICE, "null": PREDICTED_PRICE}, "regression", ("actual", "null", None)),
        ({"P_Lapsed0": 1 - P, "P_Lapsed1": P, "Lapsed": IS_POSITIVE * 1}, "binary", ("Lapsed", None, "P_Lapsed1")),
        ({"P_Lapsed1": P, "P_Lapsed0": 1 - P, "Lapsed": IS_POSITIVE * 1}, "binary", ("Lapsed", None, "P_Lapsed1")),
        (
            {"y": IS_POSITIVE * 1, "pred": PREDICTED_LABEL, "prob_a": 1 - P, "prob_b": P},
            "binary",
            ("y", "pred", "prob_b"),
        ),
        (
            {"y": IS_POSITIVE * 1, "pred": PREDICTED_LABEL, "prob_a": P, "prob_b": 1 - P},
            "binary",
            ("y", "pred", "prob_a"),
        ),
        ({"y": IS_POSITIVE * 1, "pred_0": 1 - P, "pred_1": P}, "binary", ("y", None, "pred_1")),
        ({"y": IS_POSITIVE * 1, "credit_score": PRICE, "logit": P * 8 - 4, "proba": P}, "binary", ("y", None, "proba")),
        (
            {"age": PRICE, "Sick": IS_POSITIVE * 1, "Scored Labels": PREDICTED_LABEL, "Scored Probabilities": P},
            "binary",
            ("Sick", "Scored Labels", "Scored Probabilities"),
        ),
        ({"label": PREDICTED_LABEL, "score": P, "sick": IS_POSITIVE * 1}, "binary", ("sick", "label", "score")),
        (
            {
                "label": IS_POSITIVE * 1,
                "rawPrediction": join_as_lists(4 - 8 * P, 8 * P - 4),
                "probability": join_as_lists(1 - P, P),
            },
            "binary",
            ("label", None, "probability"),
        ),
        (
            {"sex": SEX, "churn": IS_POSITIVE * 1, "prediction": PREDICTED_LABEL},
            "binary",
            ("churn", "prediction", None),
        ),
        (
            {"class": SEX, "label": IS_POSITIVE * 1, "score": P, "credit_score": P[::-1]},
            "binary",
            ("label", None, "score"),
        ),
        (
            {"label": IS_POSITIVE * 1, "score": P, "prediction_id": range(ROWS), "scored_at": REGION},
            "binary",
            ("label", None, "score"),
        ),
        (
            {"target": IS_POSITIVE * 1, "prediction": PREDICTED_LABEL, "credit_score": PRICE},
            "binary",
            ("target", "prediction", None),
        ),
        (
            {"target": IS_POSITIVE * 1, "prediction": PREDICTED_LABEL, "p_value": P[::-1]},
            "binary",
            ("target", "prediction", None),
        ),
        (
            {"y": NOISE, "price": PRICE, "predicted_price": PREDICTED_PRICE},
            "regression",
            ("price", "predicted_price", None),
        ),
        (
            {"y": PRICE, "yhat_lower": PREDICTED_PRICE - 3, "yhat": PREDICTED_PRICE, "yhat_upper": PREDICTED_PRICE + 3},
            "regression",
            ("y", "yhat", None),
        ),
        ({"y": IS_POSITIVE * 2 - 1, "prob_0": 1 - P, "prob_1": P}, "binary", ("y", None, "prob_1")),
        ({"y": [0, 0, 0, 1, 1, 1], "score": [0.1, 0.2, 0.3, 0.7, 0.8, 0.9]}, "binary", ("y", None, "score")),
        (
            {"bought": IS_POSITIVE * 1, "Label": (P > 0.5) * 1, "Score": np.maximum(P, 1 - P)},
            "binary",
            ("bought", "Label", "Score"),
        ),
        ({"label": CLASS_INDEX, "scores": join_as_lists(*CLASS_SCORES.T)}, "multiclass", ("label", None, "scores")),
        (
            {"Label": CHURN, "Predicted": GUESSED, "p_stay": 1 - P, "p_churn": P},
            "binary",
            ("Label", "Predicted", "p_churn"),
        ),
        ({"fraud": IS_POSITIVE, "fraud_prob": P}, "binary", ("fraud", None, "fraud_prob")),
        ({"y": IS_POSITIVE * 1, "prediction": P}, "binary", ("y", None, "prediction")),
        ({"y": IS_POSITIVE * 1, "proba_0": 1 - P, "proba_1": P}, "binary", ("y", None, "proba_1")),
        ({"actual": IS_POSITIVE * 1, "score": P * 8 - 4}, "binary", ("actual", None, "score")),
        ({"risk": P, "défaut": CHURN}, "binary", ("défaut", None, "risk")),
        (
            {"species": CODES[CLASS_INDEX], "guess": CODES[CLASS_SCORES.argmax(1)]},
            "multiclass",
            ("species", "guess", None),
        ),
        ({"digit": CLASS_INDEX, "pred": CLASS_SCORES.argmax(1)}, "multiclass", ("digit", "pred", None)),
        (
            {"truth": CODES[CLASS_INDEX], **{f"p_{code}": CLASS_SCORES[:, index] for index, code in enumerate(CODES)}},
            "multiclass",
            ("truth", None, {"01": "p_01", "02": "p_02", "1": "p_1"}),
        ),
    ],
)
def test_init_guesses_the_task_and_the_columns_and_its_spec_runs_unchanged(tmp_path, columns, task, roles):
    spec, result, text = init_and_compute(tmp_path, columns)
    assert (spec.task, (spec.columns.target, spec.columns.prediction, spec.columns.score)) == (task, roles)
    assert None not in result.metrics.values()
    assert all("# guessed: " in line for line in text.splitlines() if line.startswith(("task:", "  target:")))


def test_init_guesses_the_positive_label_the_id_the_weight_and_the_slices(tmp_path):
    columns = {
        "account_id": range(ROWS),
        "label": CHURN,
        "p_churn": P,
        "sample_weight": CLASS_INDEX,
        "a: b #": REGION,
    }
    spec, result, _ = init_and_compute(tmp_path, columns)
    assert (spec.positive_label, spec.columns.id, list(spec.slices)) == ("churn", "account_id", ["a: b #"])
    assert result.metrics["roc_auc"] == pytest.approx(roc_auc_score(IS_POSITIVE, P, sample_weight=CLASS_INDEX))


def test_a_column_called_weight_is_only_suggested(tmp_path):
    spec, _, text = init_and_compute(tmp_path, {"target": PRICE, "prediction": PREDICTED_PRICE, "weight": P})
    assert spec.columns.weight is None and "# weight: weight" in text


def test_init_copes_with_decimal_commas_an_index_column_and_missing_values(tmp_path):
    columns = {"target": PRICE, "prediction": [np.nan, *PREDICTED_PRICE[1:]]}
    _, result, _ = init_and_compute(tmp_path, columns, sep=";", decimal=",", index=True, na_rep="NA")
    assert result.metrics["mae"] == pytest.approx(mean_absolute_error(PRICE[1:], PREDICTED_PRICE[1:]))


def test_options_overrule_the_guesses(tmp_path):
    options = ("--task", "regression", "--target", "B", "--prediction", "target")
    spec, _, text = init_and_compute(tmp_path, {"target": CLASS_INDEX, "b": CLASS_SCORES.argmax(1)}, *options)
    assert (spec.task, spec.columns.target, spec.columns.prediction) == ("regression", "b", "target")
    assert "guessed: " not in text


def test_data_for_a_model_gets_a_starter_that_hides_no_feature(tmp_path):
    features = {f"x{n}": PRICE + n for n in range(5)}
    done, _ = run_init(tmp_path, {**features, "region": REGION, "target": PREDICTED_PRICE})
    assert "--model" in done.stderr
    assert ms.load_spec(write(tmp_path, done.stdout)).column_names() == ["target", "prediction"]


def test_init_warns_if_the_starter_does_not_run_on_the_data(tmp_path):
    done, _ = run_init(tmp_path, {"target": ["a", "A", "b"], "prediction": ["a", "b", "b"]})
    assert "does not run on this file yet" in done.stderr and "differ only in case" in done.stderr


@pytest.mark.parametrize(
    ("columns", "words"),
    [({"a": NOISE, "b": PRICE}, "--target"), ({"target": [], "prediction": []}, "no rows")],
)
def test_init_refuses_a_table_without_rows_or_without_a_likely_target(tmp_path, columns, words):
    done, _ = run_init(tmp_path, columns)
    assert done.exit_code == 2 and words in done.stderr


TWO_OUTPUTS = {
    "true_no2": PRICE,
    "true_pm10": 3 * PRICE[::-1],
    "pred_pm10": 3 * PREDICTED_PRICE[::-1],
    "pred_no2": PREDICTED_PRICE,
}


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"x": NOISE, "2024": PRICE, "null": PREDICTED_PRICE}, ["--target", "'2024', 'null'"]),
        (TWO_OUTPUTS, ["--target", "'true_no2', 'true_pm10'"]),
        (
            {"no2": PRICE, "pm10": NOISE, "pred_pm10": NOISE + P, "pred_no2": PREDICTED_PRICE},
            ["--target", "'no2', 'pm10'"],
        ),
        (
            {"row": range(ROWS), "predict": PREDICTED_LABEL, "p0": 1 - P, "p1": P},
            ["No column looks like the target", "--target"],
        ),
        ({"pred_low": PREDICTED_PRICE - 9, "pred_high": PREDICTED_PRICE + 9}, ["--target"]),
        ({"label": PREDICTED_LABEL, "score": P}, ["'label' follows from an output", "--target"]),
        (
            {"smoker": (P + NOISE / 4 > 0.5) * 1, "sick": IS_POSITIVE * 1, "prediction": PREDICTED_LABEL},
            ["--target", "'smoker', 'sick'"],
        ),
        (
            {"target": PRICE, "pred_ridge": PREDICTED_PRICE, "pred_forest": PREDICTED_PRICE + NOISE},
            ["--prediction", "'pred_ridge', 'pred_forest'"],
        ),
        ({"y": IS_POSITIVE * 1, "prob_a": 1 - P, "prob_b": P}, ["--score", "'prob_a', 'prob_b'"]),
        ({"y": IS_POSITIVE * 1, "score_1": P**2, "score_2": P}, ["--score", "'score_1', 'score_2'"]),
        ({"y": NOISE, "price": PRICE, "prediction": PREDICTED_PRICE}, ["--target", "'y', 'price'"]),
        ({"y": SEX, "smoker": IS_POSITIVE * 1, "score": P}, ["--target", "'y', 'smoker'"]),
        ({"sex": SEX, "label": PREDICTED_LABEL, "score": P}, ["--target"]),
        ({"sex": SEX, "prediction": PREDICTED_LABEL, "score": P}, ["--target"]),
        (
            {"charges": PRICE, "Label": PREDICTED_PRICE, "pred_ridge": PREDICTED_PRICE + NOISE},
            ["--target", "'Label', 'charges'"],
        ),
        ({"y": IS_POSITIVE * 1, "logit_0": NOISE, "logit_1": NOISE + 8 * P - 4}, ["a logit each"]),
        ({"y": IS_POSITIVE * 1, "score": 1 - P}, ["--score", "negative class"]),
        ({"y": IS_POSITIVE + 1, "prediction": PREDICTED_LABEL}, ["'1', '2'", "'0', '1'", "--task"]),
        ({"y": np.where(IS_POSITIVE, "Y", "N"), "prediction": PREDICTED_LABEL}, ["'N', 'Y'", "'0', '1'", "--task"]),
        ({"y": CLASS_INDEX + 1, "prediction": CLASS_SCORES.argmax(1)}, ["'1', '2', '3'", "'0', '1', '2'"]),
        (
            {**{f"label_{c}": (c == CLASS_INDEX) * 1 for c in range(3)}, "pred": CLASS_SCORES.argmax(1)},
            ["one-hot", "'label_0', 'label_1', 'label_2'"],
        ),
        (
            {
                **{name: (c == CLASS_INDEX) * 1 for c, name in enumerate("abc")},
                **{f"p_{name}": CLASS_SCORES[:, c] for c, name in enumerate("abc")},
            },
            ["one-hot", "--target"],
        ),
    ],
)
def test_init_asks_the_user_where_the_columns_can_be_read_in_two_ways(tmp_path, columns, words):
    done, _ = run_init(tmp_path, columns)
    assert (done.exit_code, done.stdout) == (2, "")
    assert [word for word in words if word not in done.stderr] == []


def test_a_named_target_finds_the_output_that_is_named_after_it(tmp_path):
    _, result, _ = init_and_compute(tmp_path, TWO_OUTPUTS, "--target", "true_no2")
    assert result.metrics["mae"] == pytest.approx(mean_absolute_error(PRICE, PREDICTED_PRICE))


@pytest.mark.parametrize("options", [(), ("--score", "prediction_score"), ("--prediction", "prediction_label")])
def test_init_recognises_a_score_that_is_the_confidence_in_the_predicted_label(tmp_path, options):
    labels = np.where(P >= 0.5, "churn", "stay")
    columns = {"x": NOISE, "left": CHURN, "prediction_label": labels, "prediction_score": np.maximum(P, 1 - P).round(3)}
    spec, result, _ = init_and_compute(tmp_path, columns, *options)
    assert spec.score_kind == "confidence"
    assert result.metrics["roc_auc"] == pytest.approx(roc_auc_score(IS_POSITIVE, P))


def test_the_positive_label_is_the_one_with_which_a_lone_score_rises(tmp_path):
    spec, result, _ = init_and_compute(tmp_path, {"label": CHURN, "score": 1 - P})
    assert (spec.positive_label, result.metrics["roc_auc"]) == ("stay", pytest.approx(roc_auc_score(IS_POSITIVE, P)))


def test_a_column_that_a_join_repeated_is_no_prediction(tmp_path):
    pd.DataFrame(np.column_stack([PRICE, PRICE, PREDICTED_PRICE]), columns=["actual", "actual", "z"]).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert ms.load_spec(write(tmp_path, cli("init", tmp_path / "a.csv").stdout)).columns.prediction == "z"
