"""Intervals hold the truth: the study's table covers the whole registry, and its hardest cells are run again."""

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
    import simulation


def test_every_metric_has_been_measured_in_every_world_and_keeps_the_promise():
    cells = {cell[:3]: cell for cell in study.stored()}
    assert {world.task for world in study.WORLDS.values()} == set(registry.tasks())
    wanted = [
        (name, rows, metric)
        for name, world in study.WORLDS.items()
        for metric in study.metrics_of(world)
        for rows in study.SIZES
    ]
    assert sorted(wanted) == sorted(cells), "Run: python benchmarks/coverage_study.py --metrics NAME"
    assert [cell for cell in cells.values() if not cell.meets()] == []
    # Twenty clusters leave too few beyond a high quantile for any interval.
    bare = {(f"{task}, clusters of 10", 200, "quantile") for task in ("binary", "regression")}
    assert {key for key, cell in cells.items() if cell.trials < 100} == bare


def held(world, rows, metrics, trials=60):
    counts = Counter(study.trials(world, rows, metrics, world.truth(metrics, 400_000), range(trials)))
    return min(counts[metric, "held"] for metric in metrics) / trials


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
def test_a_metric_that_noise_pushes_up_is_covered(world, metrics):
    assert held(study.WORLDS[world], 700, metrics) >= 0.88


def test_so_is_a_plugins():
    class Youden(ms.Metric):
        """The best TPR − FPR at any threshold."""

        name, tasks, better = "youden", ("binary",), "higher"

        def statistics(self):
            return [ms.Ranking()]

        def formula(self, curve):
            return (curve.tp / curve.positives[..., None] - curve.fp / curve.negatives[..., None]).max(axis=-1)

    with isolated():
        ms.register(Youden)
        assert held(study.WORLDS["1% positive"], 5000, {"youden": {}}) >= 0.9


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
def test_its_gates_are_not_fooled_and_still_decide(draw, rows, gate, passes, fails):
    shares = np.mean([simulation.verdict_of(gate, draw, rows, seed) for seed in range(40)], axis=0)
    assert shares == pytest.approx([passes, fails], abs=0.06)


def test_the_bias_that_two_like_models_share_does_not_widen_their_difference():
    [table] = simulation.calibrated(700, 0)
    spec = simulation.spec_for("binary", ["ece"], gates=[{"metric": "ece", "no_worse_than": 0.01}])
    nudged = table | {"score": table["score"] * (1 - 1e-4)}
    assert simulation.judged(spec, [nudged, table])["verdict"] == "pass"


def test_a_long_tail_is_followed_further_than_by_the_studentized_interval():
    rng = np.random.default_rng(0)
    errors = rng.lognormal(0, 1.5, 300)
    drawn = rng.choice(errors, (4000, 300))
    t = (drawn.mean(axis=1) - errors.mean()) / drawn.std(axis=1)
    studentized = errors.mean() - np.quantile(t, 0.025) * errors.std()
    found = ms.compute(simulation.spec_for("regression", ["mae"]), {"target": errors, "prediction": 0 * errors})
    expected = studentized + (errors.max() - errors.mean()) / 300
    assert found.values[0].high - errors.mean() == pytest.approx(expected - errors.mean(), rel=0.15)
