"""Intervals keep their error rates: a gate whose true value is just on the wrong side of its bound seldom passes.

These tests rerun small, seeded parts of the simulation studies in benchmarks/. There, a *world* is a way to draw data
whose true metrics are known, and a *cell* is one metric in one world at one number of rows.
"""

from collections import Counter
from functools import partial

import numpy as np
import pytest
from isolation import isolated
from spec_helpers import ROOT

import mlflow_metricspec as ms
from mlflow_metricspec.plugins import registry

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "benchmarks")
    patch.setenv("OPENBLAS_NUM_THREADS", "1")  # the scripts set it, and this takes it back
    import coverage_study as study
    import edges
    import simulation
    import where


def test_every_metric_has_been_measured_in_every_world_and_the_manual_names_each_miss():
    cells = study.stored()
    assert {world.task for world in study.WORLDS.values()} == set(registry.get_tasks())
    expected_cells = [
        (name, rows, metric)
        for name, world in study.WORLDS.items()
        for metric in study.metrics_of(world)
        for rows in study.sizes_in(world)
    ]
    assert sorted(expected_cells) == sorted(cell[:3] for cell in cells), "Run: python benchmarks/coverage_study.py"
    manual = (ROOT / "docs" / "error-rates.md").read_text("utf-8")
    for cell in cells:
        if cell.worst > study.MOST_FALSE_PASSES:
            assert f"| {cell.world} | {cell.rows:,} | `{cell.metric}` | {cell.worst:.1%} |" in manual


def highest_false_pass_rate(world, rows, metrics, trials=80):
    """Return the highest share of trials that pass wrongly, over the metrics and the study's four gate rules.

    The nominal share is 2.5%. The tests allow 8%, which leaves room for chance in 80 trials.
    """
    counts = Counter(study.false_passes(world, rows, metrics, study.truths_in(world, metrics, 200_000), range(trials)))
    assert all(counts[metric, "trials"] == trials for metric in metrics)
    return max((count for (_, field), count in counts.items() if field != "trials"), default=0) / trials


@pytest.mark.parametrize(
    ("world", "rows", "metrics"),
    [
        ("normal errors", 50, ["mae", "r2", "median_absolute_error"]),
        ("log-normal targets", 200, ["mae", "rmse"]),
        ("1% positive", 2000, ["npv", "balanced_accuracy", "roc_auc"]),
        ("binary, nearly perfect", 200, ["accuracy", "roc_auc", "average_precision"]),
        ("5 folds, 5% positive", 200, ["f1", "roc_auc"]),
        ("series with a shock on each date", 50, ["mae", "bias"]),
        ("ratings of 5, or rarely 1", 50, ["mean"]),
    ],
)
def test_a_cell_of_the_coverage_study_has_few_false_passes(world, rows, metrics):
    world_metrics = study.metrics_of(study.WORLDS[world])
    assert highest_false_pass_rate(study.WORLDS[world], rows, {key: world_metrics[key] for key in metrics}) <= 0.08


@pytest.mark.parametrize(
    "title",
    [
        "recall 0.05 worse, 30 positives",
        "30 rated questions, 3 points worse",
        "equal forecasters, 14 dates, 30% shared",
        "RMSE of 9.49, log-normal errors, 200 rows",
        "ratings of 5 or rarely 1, mean 4.80, 30 rows",
        "AUC of 0.9, 5 positives",
    ],
)
def test_a_gate_whose_truth_is_just_on_the_wrong_side_seldom_passes(title):
    assert np.mean([edges.verdict_in(edges.WRONG_SIDE[title], seed)[0] for seed in range(80)]) <= 0.08


@pytest.mark.parametrize(("rows", "max_width_ratio"), [(100, 1.2), (500, 1.05)])
@pytest.mark.parametrize(
    "title",
    [
        "Wilson, accuracy of 0.9",
        "Newcombe, AUC of 0.9",
        "DeLong, paired AUCs of 0.96",
        "McNemar, 20% of labels differ",
        "paired t, MAE",
    ],
)
def test_an_interval_is_about_as_wide_as_the_textbook_interval(title, rows, max_width_ratio):
    assert 0.85 < np.median([edges.width_ratio(rows, title, seed)[0] for seed in range(15)]) <= max_width_ratio


def test_a_better_model_never_passes_less_often():
    draws = [partial(edges.scores, rows=200, positives=18, auc=auc) for auc in (0.9, 0.95, 0.984, 0.999)]
    cases = [edges.Case("binary", "roc_auc", draw, bound=0.85) for draw in draws]
    passes = [sum(edges.verdict_in(case, seed)[0] for seed in range(25)) for case in cases]
    assert passes == sorted(passes)
    assert passes[-1] == 25


def test_forecasts_without_a_shared_shock_keep_their_power():
    case = edges.Case("forecasting", "mae", partial(edges.forecasts, shared=0, gain=0.06), "better_by")
    passes, passes_by_series_alone = np.sum([edges.series_alone_pass(case, seed) for seed in range(40)], axis=0)
    assert passes >= 0.8 * passes_by_series_alone > 0


@pytest.mark.parametrize("world", ["queries, 20% relevant", "70% pass"])
def test_an_unpaired_comparison_seldom_tells_equally_good_tables_apart(world):
    assert np.mean([where.wrong_unpaired_verdicts(world, seed) for seed in range(40)], axis=0).max() <= 0.1


@pytest.mark.parametrize(
    ("world", "metrics"),
    [
        (
            "binary, calibrated",
            {"ece": {}, "coarse": {"metric": "ece", "bins": 3}, "fine": {"metric": "ece", "bins": 30}},
        ),
        ("binary, pure noise", {"ks": {}}),
        ("three classes, pure noise", {"ks": {}}),
        ("classes of 85, 12 and 3%", {"ks": {}, "ece": {}, "recall_at_precision": {}}),
    ],
)
def test_a_metric_that_noise_biases_upwards_has_few_false_passes(world, metrics):
    assert highest_false_pass_rate(study.WORLDS[world], 700, metrics) <= 0.08


def test_a_plugin_metric_that_noise_biases_upwards_has_few_false_passes():
    class Youden(ms.Metric):
        """The best TPR − FPR at any threshold."""

        name, tasks, better = "youden", ("binary",), "higher"

        def statistics(self):
            return [ms.Ranking()]

        def formula(self, curve):
            return (curve.tp / curve.positives[..., None] - curve.fp / curve.negatives[..., None]).max(axis=-1)

    with isolated():
        ms.register(Youden)
        assert highest_false_pass_rate(study.WORLDS["1% positive"], 5000, {"youden": {}}) <= 0.08


@pytest.mark.parametrize(
    ("draw", "rows", "gate", "passes", "fails"),
    [
        (simulation.calibrated, 700, {"metric": "ece", "at_most": 0.02}, 0, 0),
        (simulation.calibrated, 5000, {"metric": "ece", "at_most": 0.05}, 1, 0),
        (partial(simulation.calibrated, offset=0.1), 5000, {"metric": "ece", "at_most": 0.02}, 0, 1),
        (simulation.pure_noise, 700, {"metric": "ks", "better_by": 0}, 0, 0),
        (simulation.two_calibrated, 700, {"metric": "ece", "better_by": 0}, 0, 0),
    ],
)
def test_a_gate_on_a_metric_that_noise_biases_is_not_fooled_and_decides_clear_cases(draw, rows, gate, passes, fails):
    shares = np.mean([simulation.verdict_of(gate, draw, rows, seed) for seed in range(40)], axis=0)
    assert shares == pytest.approx([passes, fails], abs=0.06)


def test_the_bias_that_two_like_models_share_does_not_widen_their_difference():
    [table] = simulation.calibrated(700, 0)
    spec = simulation.spec_for("binary", ["ece"], gates=[{"metric": "ece", "no_worse_than": 0.01}])
    nudged = table | {"score": table["score"] * (1 - 1e-4)}
    assert simulation.judged(spec, [nudged, table])["verdict"] == "pass"


def test_the_long_side_of_a_skewed_mean_is_the_bootstrap_t_bound_plus_one_more_extreme_row():
    rng = np.random.default_rng(0)
    errors = rng.lognormal(0, 1.5, 300)
    resamples = rng.choice(errors, (4000, 300))
    t = (resamples.mean(axis=1) - errors.mean()) / resamples.std(axis=1)
    studentized = errors.mean() - np.quantile(t, 0.025) * errors.std()
    result = ms.compute(simulation.spec_for("regression", ["mae"]), {"target": errors, "prediction": 0 * errors})
    expected = studentized + (errors.max() - errors.mean()) / 300
    assert result.values[0].high - errors.mean() == pytest.approx(expected - errors.mean(), rel=0.15)
