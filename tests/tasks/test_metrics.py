"""Compares each regression and classification metric with scikit-learn, or with exact arithmetic."""

import math
import warnings
from decimal import Decimal, getcontext
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn import metrics as sk
from task_cases import REQUIRED

import mlflow_metricspec as ms
from mlflow_metricspec.plugins import registry
from mlflow_metricspec.testing import check_metric

# It draws a seed, a number of rows, and a kind of row weights.
for_random_tables = given(st.integers(0, 2**32), st.integers(12, 150), st.sampled_from([None, "whole", "real"]))


def draw_weights(random, rows, weight_kind):
    return {
        None: None,
        "whole": random.integers(1, 5, rows).astype(float),
        "real": random.lognormal(0, 1, rows),
    }[weight_kind]


def assert_metrics_equal(task, data, weight, expected, columns=None, **spec_keys):
    """Evaluate the data. `expected` maps each metric's key to its entry in the spec, and the value it must have."""
    columns = dict(columns or {})
    if weight is not None:
        data, columns["weight"] = {**data, "w": weight}, "w"
    spec = {
        "task": task,
        "columns": columns,
        "metrics": {key: entry for key, (entry, _) in expected.items()},
        **spec_keys,
    }
    values = ms.compute(spec, data).metrics
    assert values == pytest.approx({key: value for key, (_, value) in expected.items()}, rel=1e-9, abs=1e-13)


def exact_mean(terms, weight):
    weight = np.ones(len(terms)) if weight is None else weight
    return float(
        sum(Fraction(t) * Fraction(w) for t, w in zip(terms, weight, strict=True)) / sum(map(Fraction, weight))
    )


def exact_log_cosh(error):
    getcontext().prec = 60
    size = abs(Decimal(error))
    return size + ((1 + (-2 * size).exp()) / 2).ln() if size < 1e6 else size - Decimal(2).ln()


@settings(max_examples=40)
@for_random_tables
def test_regression_metrics_equal_scikit_learns_or_exact_arithmetic(seed, rows, weight_kind):
    random = np.random.default_rng(seed)
    y = random.lognormal(0, 1, rows) * 10.0 ** random.integers(-2, 4)
    z = y * random.lognormal(0, 0.5, rows)
    w = draw_weights(random, rows, weight_kind)
    pairs = [(Fraction(a), Fraction(b)) for a, b in zip(y, z, strict=True)]
    delta = Fraction(3, 2)
    options = {"sample_weight": w}
    huber = [(a - b) ** 2 / 2 if abs(a - b) < delta else delta * (abs(a - b) - delta / 2) for a, b in pairs]
    expected = {
        "mae": (None, sk.mean_absolute_error(y, z, **options)),
        "mse": (None, sk.mean_squared_error(y, z, **options)),
        "rmse": (None, sk.root_mean_squared_error(y, z, **options)),
        "r2": (None, sk.r2_score(y, z, **options)),
        "explained_variance": (None, sk.explained_variance_score(y, z, **options)),
        "msle": (None, sk.mean_squared_log_error(y, z, **options)),
        "rmsle": (None, sk.root_mean_squared_log_error(y, z, **options)),
        "mape": (None, sk.mean_absolute_percentage_error(y, z, **options)),
        "median_absolute_error": (None, sk.median_absolute_error(y, z, **options)),
        "max_error": (None, sk.max_error(y, z)),
        "pinball": ({"quantile": 0.9}, sk.mean_pinball_loss(y, z, alpha=0.9, **options)),
        "huber": ({"delta": 1.5}, exact_mean(huber, w)),
        "log_cosh": (None, exact_mean([exact_log_cosh(a - b) for a, b in zip(y, z, strict=True)], w)),
        "smape": (None, exact_mean([2 * abs(a - b) / (a + b) for a, b in pairs], w)),
        "wape": (None, exact_mean([abs(a - b) for a, b in pairs], w) / exact_mean(y, w)),
        "bias": (None, exact_mean([b - a for a, b in pairs], w)),
    }
    for index, power in enumerate([-1, 0, 1, 1.5, 2, 3]):
        reference = sk.mean_tweedie_deviance(y, z, power=power, **options)
        expected[f"tweedie_{index}"] = ({"metric": "tweedie_deviance", "power": power}, reference)
    assert_metrics_equal("regression", {"target": y, "prediction": z}, w, expected)


def lift_of_top_share(y, score, w, share):
    """Return the lift of the rows with the highest scores, which are taken one distinct score at a time."""
    room, hits = share * w.sum(), 0.0
    for value in sorted(set(score), reverse=True):
        tied = score == value
        taken = min(room, w[tied].sum())
        hits, room = hits + taken * np.average(y[tied], weights=w[tied]), room - taken
    return hits / (share * w.sum()) / np.average(y, weights=w)


@settings(max_examples=40)
@for_random_tables
def test_binary_metrics_equal_scikit_learns_or_their_definitions(seed, rows, weight_kind):
    random = np.random.default_rng(seed)
    score = np.append([0.9, 0.8, 0.1, 0.2], random.random(rows).round(random.integers(1, 6)))
    y = np.append([1, 0, 1, 0], random.random(rows) < score[4:]).astype(int)
    z = (score >= 0.4).astype(int)
    w = draw_weights(random, len(y), weight_kind)
    amount = random.random(len(y))
    options = {"sample_weight": w}
    row_weights = np.ones(len(y)) if w is None else w
    tn, fp, fn, tp = sk.confusion_matrix(y, z, **options).ravel()
    fpr, tpr, _ = sk.roc_curve(y, score, drop_intermediate=False, **options)
    precisions, recalls, _ = sk.precision_recall_curve(y, score, **options)
    bins = np.searchsorted(np.arange(1, 5) / 5, score)
    costs = np.where(y, np.where(z, -1, amount), np.where(z, 20, 0))
    expected = {
        "accuracy": (None, sk.accuracy_score(y, z, **options)),
        "balanced_accuracy": (None, sk.balanced_accuracy_score(y, z, **options)),
        "precision": (None, sk.precision_score(y, z, **options)),
        "strict": ({"metric": "precision", "threshold": 0.8}, sk.precision_score(y, score >= 0.8, **options)),
        "recall": (None, sk.recall_score(y, z, **options)),
        "f1": (None, sk.f1_score(y, z, **options)),
        "f_alpha": ({"alpha": 3}, sk.fbeta_score(y, z, beta=3, **options)),
        "jaccard": (None, sk.jaccard_score(y, z, **options)),
        "mcc": (None, sk.matthews_corrcoef(y, z, **options)),
        "kappa": (None, sk.cohen_kappa_score(y, z, **options)),
        "specificity": (None, sk.recall_score(y, z, pos_label=0, **options)),
        "npv": (None, sk.precision_score(y, z, pos_label=0, **options)),
        "false_positive_rate": (None, fp / (fp + tn)),
        "false_negative_rate": (None, fn / (fn + tp)),
        "true_positives": (None, tp),
        "false_positives": (None, fp),
        "false_negatives": (None, fn),
        "true_negatives": (None, tn),
        "lift": (None, tp / (tp + fp) / np.average(y, weights=w)),
        "variant": (
            {"metric": "lift", "relative_to": "predicted_rate"},
            tp / (tp + fp) / np.average(z, weights=w),
        ),
        "top": ({"metric": "lift", "top": 0.3}, lift_of_top_share(y, score, row_weights, 0.3)),
        "cost": (
            {"true_positive": -1, "false_positive": 20, "false_negative": {"column": "amount"}},
            exact_mean(costs, w),
        ),
        "roc_auc": (None, sk.roc_auc_score(y, score, **options)),
        "gini": (None, 2 * sk.roc_auc_score(y, score, **options) - 1),
        "average_precision": (None, sk.average_precision_score(y, score, **options)),
        "log_loss": (None, sk.log_loss(y, score, **options)),
        "brier": (None, sk.brier_score_loss(y, score, **options)),
        "ks": (None, np.abs(tpr - fpr).max() if weight_kind else ks_2samp(score[y == 1], score[y == 0]).statistic),
        "ece": (
            {"bins": 5},
            sum(abs(((y - score) * row_weights)[bins == b].sum()) for b in range(5)) / row_weights.sum(),
        ),
        "recall_at_fpr": ({"fpr": 0.25}, tpr[fpr <= 0.25].max()),
        "recall_at_precision": ({"precision": 0.75}, recalls[precisions >= 0.75].max()),
    }
    assert_metrics_equal("binary", {"target": y, "score": score, "amount": amount}, w, expected, threshold=0.4)


@settings(max_examples=15)
@for_random_tables
def test_multiclass_metrics_and_their_averages_equal_scikit_learns(seed, rows, weight_kind):
    random = np.random.default_rng(seed)
    class_count = random.choice([3, 4, 11])
    y = np.append(np.arange(class_count), random.integers(0, class_count, rows))
    scores = random.dirichlet(np.ones(class_count), len(y)) + 0.2 * np.eye(class_count)[y]
    scores /= scores.sum(axis=1, keepdims=True)
    z = scores.argmax(axis=1)
    w = draw_weights(random, len(y), weight_kind)
    one_hot = np.eye(class_count)[y]
    options = {"sample_weight": w}
    row_weights = np.ones(len(y)) if w is None else w

    def pair_auc(a, b):
        both = (y == a) | (y == b)
        return sk.roc_auc_score(y[both] == a, scores[both, a], sample_weight=row_weights[both])

    expected = {
        "accuracy": (None, sk.accuracy_score(y, z, **options)),
        "balanced_accuracy": (None, sk.balanced_accuracy_score(y, z, **options)),
        "mcc": (None, sk.matthews_corrcoef(y, z, **options)),
        "log_loss": (None, sk.log_loss(y, scores, **options)),
        "brier": (None, sk.brier_score_loss(y, scores, **options)),
        "top_k_accuracy": ({"k": 2}, sk.top_k_accuracy_score(y, scores, k=2, **options)),
        "recall_1": ({"metric": "recall", "class": 1}, sk.recall_score(y == 1, z == 1, **options)),
        "auc_2": ({"metric": "roc_auc", "class": 2}, sk.roc_auc_score(y == 2, scores[:, 2], **options)),
        "specificity": (None, np.mean([sk.recall_score(y != c, z != c, **options) for c in range(class_count)])),
    }
    if class_count < 5:
        ovo = {"metric": "roc_auc", "multi_class": "ovo"}
        expected["ovo"] = (ovo, np.mean([pair_auc(a, b) for a, b in permutations(range(class_count), 2)]))
        if w is None:
            reference = sk.roc_auc_score(y, scores, multi_class="ovo", average="weighted")
            expected["ovo_weighted"] = ({**ovo, "average": "weighted"}, reference)
    for weighting in (None, "linear", "quadratic"):
        reference = sk.cohen_kappa_score(y, z, weights=weighting, **options)
        expected[f"kappa_{weighting}"] = ({"metric": "kappa", "weighting": weighting}, reference)
    for average in ("macro", "micro", "weighted"):
        label_options = {"average": average, "zero_division": 0, **options}
        for name, reference in {
            "precision": sk.precision_score(y, z, **label_options),
            "recall": sk.recall_score(y, z, **label_options),
            "f1": sk.f1_score(y, z, **label_options),
            "jaccard": sk.jaccard_score(y, z, **label_options),
            "roc_auc": sk.roc_auc_score(one_hot, scores, average=average, **options),
            "average_precision": sk.average_precision_score(one_hot, scores, average=average, **options),
        }.items():
            expected[f"{name}_{average}"] = ({"metric": name, "average": average}, reference)
    data = {"target": y, **{f"p{c}": scores[:, c] for c in range(class_count)}}
    assert_metrics_equal("multiclass", data, w, expected, {"score": {str(c): f"p{c}" for c in range(class_count)}})


@pytest.mark.parametrize("error", [1e-9, 1e-4, 0.01, 0.1249, 0.125, 0.13, 0.5, 19.0, 400.0, 800.0, 1e300])
def test_log_cosh_is_accurate_for_errors_of_any_size(error):
    result = ms.compute({"task": "regression", "metrics": ["log_cosh"]}, {"target": [0.0], "prediction": [error]})
    assert math.isclose(result.metrics["log_cosh"], exact_log_cosh(error), rel_tol=1e-13)


@pytest.mark.parametrize(
    "sizes", [(1e-9, 1e-7), (1e-9, 0.1), (1e-9, 3), (0.05, 0.08), (1, 1e3), (1e-3, 1e6), (1e4, 1e9)]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_logarithmic_losses_keep_their_digits_in_any_mix_of_errors(sizes, weighted):
    target = np.random.default_rng(0).uniform(0, 2, 600)
    errors = np.geomspace(*sizes, 600)
    prediction = target + errors
    weights = errors**-3 if weighted else np.ones(600)
    columns = {"weight": "w"} if weighted else {}
    spec = {"task": "regression", "metrics": ["log_cosh", "msle"], "columns": columns}
    values = ms.compute(spec, {"target": target, "prediction": prediction, "w": weights}).metrics
    losses = {
        "log_cosh": [exact_log_cosh(error) for error in prediction - target],
        "msle": np.log1p((prediction - target) / (1 + target)) ** 2,
    }
    for name, row_losses in losses.items():
        assert math.isclose(values[name], np.average(np.array(row_losses, float), weights=weights), rel_tol=2e-13)


def test_r2_keeps_its_digits_in_a_slice_at_a_large_offset():
    y = np.tile([1.0, 2, 3, 4], 40_000) + np.repeat([0, 1e12], 80_000)
    data = {"target": y, "prediction": y + np.tile([0.5, 0, -0.5, 0], 40_000), "far": y > 9}
    result = ms.compute({"task": "regression", "metrics": ["r2"], "slices": ["far"]}, data)
    assert [value.value for value in result.values[1:]] == pytest.approx([0.9, 0.9], rel=1e-12)


@pytest.mark.parametrize(
    ("task", "metric", "target", "output", "reason"),
    [
        ("regression", "r2", [0.1] * 3, [0.1, 0.2, 0.3], "constant"),
        ("regression", "mape", [0, 1], [0, 1], "target is 0"),
        ("regression", "wape", [0, 0], [1, 1], "every target"),
        ("regression", "msle", [-1, 1], [1, 1], "−1"),
        ("regression", "mse", [1e200, 1], [1, 1], "float64"),
        ("regression", "r2", [1e200, -1e200], [1e200, -1e200], "float64"),
        ("regression", {"tweedie_deviance": {"power": 2}}, [0, 1], [1, 1], "domain"),
        ("binary", "precision", [0, 1], [0.1, 0.2], "predicted positive"),
        ("binary", "mcc", [0, 1], [0.7, 0.8], "one class"),
        ("binary", "kappa", [1, 1], [0.7, 0.8], "same class"),
        ("binary", "balanced_accuracy", [1, 1], [0.7, 0.2], "one class"),
        ("binary", "average_precision", [0, 0], [0.7, 0.2], "no target is positive"),
        *[
            ("binary", name, [label] * 2, [0.7, 0.2], "one class")
            for name in ("roc_auc", "gini", "ks", "recall_at_fpr")
            for label in (0, 1)
        ],
    ],
)
@pytest.mark.parametrize("spec_keys", [{}, {"intervals": {"resamples": 100}}])
def test_an_undefined_metric_is_none_and_has_a_reason(task, metric, target, output, reason, spec_keys):
    data = {"target": target, "prediction" if task == "regression" else "score": output}
    with warnings.catch_warnings(action="error"):
        (value,) = ms.compute({"task": task, "metrics": [metric], **spec_keys}, data).values
    assert value.value is None
    assert reason in value.reason


def test_a_class_that_is_never_predicted_counts_as_zero_with_a_warning():
    data = {"target": list("aabc"), "prediction": list("aabb")}
    result = ms.compute({"task": "multiclass", "classes": list("abcd"), "metrics": ["precision"]}, data)
    assert result.metrics["precision"] == pytest.approx((1 + 0.5 + 0) / 3)
    assert any("'c' counts as 0" in warning for warning in result.warnings)


def test_tied_classes_share_the_last_place_of_top_k():
    spec = {
        "task": "multiclass",
        "columns": {"score": {c: c for c in "abc"}},
        "metrics": {"top_k_accuracy": {"k": 2}},
    }
    data = {"target": ["b", "a"], "a": [0.6, 0.6], "b": [0.2, 0.2], "c": [0.2, 0.2]}
    assert ms.compute(spec, data).metrics["top_k_accuracy"] == 0.75


PARAMETER_VARIANTS = {
    "cost": [{"false_positive": 2.0, "false_negative": {"column": "amount"}}],
    "lift": [{}, {"top": 0.2}, {"relative_to": "predicted_rate"}],
    "kappa": [{}, {"weighting": "quadratic"}],
    "roc_auc": [{}, {"multi_class": "ovo"}],
    "mape": [{}, {"zeros": "skip"}],
}


@pytest.mark.parametrize("name", registry.get_metrics())
def test_every_registered_metric_passes_check_metric(name):
    for parameters in PARAMETER_VARIANTS.get(name, [REQUIRED.get(name, {})]):
        assert check_metric(registry.get_metrics()[name](**parameters)) is None
