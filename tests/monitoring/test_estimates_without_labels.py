"""Checks `estimated`, the value that a classifier's scores alone predict, against scikit-learn and known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

import mlflow_metricspec as ms

MONITOR = {"time": "day", "period": "week", "alarms": []}
SPEC = {"task": "binary", "metrics": ["roc_auc", "accuracy"], "intervals": {"resamples": 100}, "monitor": MONITOR}


def make_binary(seed, rows=2000, spread=2.0, skill=1.0):
    """Return rows with an overconfident score. With less `skill`, the targets follow the inputs less."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(-0.5, spread, rows)
    target = (rng.random(rows) < expit(skill * risk)) * 1.0
    return pd.DataFrame(
        {"day": "2026-01-05", "target": target, "score": expit(1.7 * risk), "w": rng.uniform(1, 3, rows)}
    )


def calibrate(reference_scores, is_positive, scores, weights=None):
    return IsotonicRegression(out_of_bounds="clip").fit(reference_scores, is_positive, weights).predict(scores)


def expect(metric, probabilities, outputs, weights=1.0, **options):
    """Return scikit-learn's metric on a copy of the rows for each class. `probabilities` has a column for each."""
    rows, classes = probabilities.shape
    copy_weights = (probabilities.T * np.asarray(weights)).ravel()
    copies = np.concatenate([outputs] * classes)
    return metric(np.repeat(range(classes), rows), copies, sample_weight=copy_weights, **options)


def get_estimates(spec, data, reference):
    return {key: value.estimated for key, value in ms.monitor(spec, data, reference).periods[0].metrics.items()}


@pytest.mark.parametrize(("weight", "decimals"), [(None, 12), ("w", 12), ("w", 1)])
def test_binary_estimates_equal_scikit_learns_weighted_metrics_after_its_isotonic_regression(weight, decimals):
    reference, week = (make_binary(seed, spread=2 - seed).round({"score": decimals}) for seed in (0, 1))
    week.loc[::2, "target"] = None
    entries = {"roc_auc": {}, "average_precision": {}, "brier": {}, "f1": {}, "recall": {"threshold": 0.7}}
    spec = SPEC | {"metrics": entries, "threshold": 0.3, "columns": {"weight": weight}}
    positive = calibrate(reference.score, reference.target, week.score, reference.get(weight))
    arguments = {"probabilities": np.column_stack([1 - positive, positive]), "weights": week.get(weight, 1.0)}
    assert get_estimates(spec, week, reference) == pytest.approx(
        {
            "roc_auc": expect(metrics.roc_auc_score, outputs=week.score, **arguments),
            "average_precision": expect(metrics.average_precision_score, outputs=week.score, **arguments),
            "brier": expect(metrics.brier_score_loss, outputs=week.score, **arguments),
            "f1": expect(metrics.f1_score, outputs=week.score >= 0.3, **arguments),
            "recall": expect(metrics.recall_score, outputs=week.score >= 0.7, **arguments),
        }
    )


@pytest.mark.parametrize(
    ("keys", "convert"),
    [
        ({"score_kind": "logit"}, lambda table: table.assign(score=logit(table.score))),
        ({"score_kind": "negative", "threshold": 650}, lambda table: table.assign(score=800 - 300 * table.score)),
        ({"positive_label": "bad"}, lambda table: table.assign(target=table.target.map({1: "bad", 0: "good"}))),
        ({}, lambda table: table.assign(score=[[1 - score, score] for score in table.score])),
    ],
)
def test_other_forms_of_the_same_scores_and_labels_give_the_same_estimates(keys, convert):
    reference, week = make_binary(0), make_binary(1)
    expected = get_estimates(SPEC, week, reference)
    assert all(expected.values())
    assert get_estimates(SPEC | keys, convert(week), convert(reference)) == pytest.approx(expected)


def test_the_estimate_is_the_same_with_all_labels_with_none_and_from_a_file(tmp_path):
    reference, week = make_binary(0), make_binary(1)
    expected = get_estimates(SPEC, week, reference)
    assert all(expected.values())
    pd.concat([week.assign(target=None), make_binary(2).assign(day="2026-01-12")]).to_csv(tmp_path / "weeks.csv")
    for data in (week.assign(target=None), week.drop(columns="target"), tmp_path / "weeks.csv"):
        assert get_estimates(SPEC, data, reference) == pytest.approx(expected)


def test_rows_with_the_ignored_label_are_left_out():
    reference, week = make_binary(0), make_binary(1)
    padded = pd.concat([week, week[:500].assign(target=-100, score=0.5)])
    assert get_estimates(SPEC | {"ignore_label": -100}, padded, reference) == pytest.approx(
        get_estimates(SPEC, week, reference)
    )


def test_the_estimate_follows_a_change_in_the_inputs_and_is_blind_to_one_in_the_targets():
    reference = make_binary(0, 20_000)
    weeks = [make_binary(1, 40_000, spread=1), make_binary(2, 40_000, skill=0.4).assign(day="2026-01-12")]
    watch = ms.monitor(SPEC, pd.concat(weeks), reference)
    shifted, drifted = (period.metrics["roc_auc"] for period in watch.periods)
    assert max(shifted.value, drifted.value) < watch.reference["roc_auc"] - 0.1
    assert shifted.estimated == pytest.approx(shifted.value, abs=0.015)
    assert drifted.estimated == pytest.approx(watch.reference["roc_auc"], abs=0.005)
    # So many scores are binned, which hardly moves the estimate.
    positive = calibrate(reference.score, reference.target, weeks[0].score)
    exact = expect(metrics.roc_auc_score, np.column_stack([1 - positive, positive]), weeks[0].score)
    assert shifted.estimated == pytest.approx(exact, abs=1e-5)


def test_a_cost_that_comes_only_with_the_label_gives_no_estimate_and_spoils_no_other():
    reference, week = make_binary(0), make_binary(1)
    spec = SPEC | {"metrics": {"accuracy": {}, "cost": {"false_positive": 1, "false_negative": {"column": "w"}}}}
    complete = get_estimates(spec, week, reference)
    week.loc[::2, ["target", "w"]] = None
    assert complete["cost"] > 0
    assert get_estimates(spec, week, reference) == {"accuracy": complete["accuracy"], "cost": None}


def test_there_is_no_estimate_without_scores_or_without_classes():
    labels = make_binary(0).assign(prediction=lambda table: (table.pop("score") > 0.5) * 1)
    assert get_estimates(SPEC | {"metrics": ["accuracy"]}, labels, labels) == {"accuracy": None}
    assert get_estimates(SPEC | {"task": "regression", "metrics": ["mae"]}, labels, labels) == {"mae": None}


def test_multiclass_estimates_equal_scikit_learns_after_calibrating_each_class():
    def draw(seed):
        rng = np.random.default_rng(seed)
        logits = rng.normal(0, 1.5, (1500, 4))
        return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), softmax(2 * logits, axis=1)

    (targets, reference_scores), (_, scores) = draw(0), draw(1)
    columns = [calibrate(reference_scores[:, index], targets == index, scores[:, index]) for index in range(4)]
    probabilities = np.column_stack(columns) / np.sum(columns, axis=0)[:, None]
    spec = SPEC | {"task": "multiclass", "metrics": ["accuracy", "f1", "log_loss", "roc_auc"]}
    week = pd.DataFrame({"day": "2026-01-05", "score": list(scores)})
    assert get_estimates(
        spec, week, pd.DataFrame({"target": targets, "score": list(reference_scores)})
    ) == pytest.approx(
        {
            "accuracy": expect(metrics.accuracy_score, probabilities, scores.argmax(axis=1)),
            "f1": expect(metrics.f1_score, probabilities, scores.argmax(axis=1), average="macro"),
            "log_loss": expect(metrics.log_loss, probabilities, scores),
            "roc_auc": expect(metrics.roc_auc_score, probabilities, scores, multi_class="ovr"),
        }
    )


def test_multilabel_metrics_of_single_labels_are_estimated_and_those_of_whole_sets_are_not():
    references, weeks = [make_binary(seed) for seed in (0, 1, 2)], [make_binary(seed) for seed in (3, 4, 5)]

    def join_labels(tables):
        lists = {name: list(np.column_stack([table[name] for table in tables])) for name in ("target", "score")}
        return pd.DataFrame({"day": "2026-01-05", **lists})

    spec = SPEC | {"task": "multilabel", "metrics": ["roc_auc", "f1", "specificity", "accuracy"]}
    binary_spec = spec | {"task": "binary", "metrics": ["roc_auc", "f1", "specificity"]}
    by_label = pd.DataFrame([get_estimates(binary_spec, *pair) for pair in zip(weeks, references, strict=True)])
    estimates = get_estimates(spec, join_labels(weeks), join_labels(references))
    assert estimates == pytest.approx({**by_label.mean(), "accuracy": None})
