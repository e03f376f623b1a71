"""The PSI's interval and test, on counts whose true shares are known. benchmarks/drift.py measures many more cases."""

import numpy as np
import pytest
from scipy import optimize, stats

from mlflow_metricspec.monitoring import psi
from mlflow_metricspec.monitoring.psi import CLUSTER_GROUPS, BinCounts, estimate_psi, stack_counts

TENTHS = np.full(10, 0.1)


def shift_tenths(shift):
    return np.diff(stats.norm.cdf(stats.norm.ppf(np.linspace(0, 1, 11)) - shift))


@pytest.mark.parametrize(("shift", "rows"), [(0, 200), (0.3, 200), (1, 200), (3, 200), (0.1, 20_000)])
def test_the_interval_holds_the_true_psi(shift, rows):
    random = np.random.default_rng(0)
    shares = shift_tenths(shift)
    true_psi = np.sum((shares - TENTHS) * np.log(shares / TENTHS)) if shift else 0
    is_covered = []
    for _ in range(150):
        reference = BinCounts.from_rows(random.multinomial(5_000, TENTHS))
        samples = BinCounts.from_rows(random.multinomial(rows, shares, size=10))
        lows, highs = estimate_psi(reference, samples).compute_interval(0.95)
        is_covered.append((lows <= true_psi) & (true_psi <= highs))
    assert np.mean(is_covered) >= 0.93


def test_with_many_rows_the_interval_is_about_that_of_the_noncentral_chi_square():
    estimate = estimate_psi(BinCounts.from_rows(TENTHS * 50_000), BinCounts.from_rows([shift_tenths(0.05) * 50_000]))
    scale = 2 / 50_000

    def invert(tail):
        return optimize.brentq(lambda true: stats.ncx2.cdf(estimate.psi[0] / scale, 9, true / scale) - tail, 1e-9, 0.1)

    assert np.concatenate(estimate.compute_interval(0.95)) == pytest.approx([invert(0.975), invert(0.025)], rel=0.04)


def test_the_test_rejects_just_the_values_outside_the_interval():
    estimate = estimate_psi(BinCounts.from_rows(TENTHS * 2_000), BinCounts.from_rows([(shift_tenths(2) * 300).round()]))
    [low], [high] = estimate.compute_interval(0.9)
    assert estimate.hidden_psi[0] > 0
    assert [*estimate.compute_z(low), *estimate.compute_z(high)] == pytest.approx([1.645, -1.645], abs=0.001)


@pytest.mark.parametrize("counts", [[1, 0, 0], [0, 0, 1], [0, 10**9, 0], [10**9, 10**9, 1]])
@pytest.mark.parametrize("reference_counts", [[1, 0, 0], [10**9, 10**9, 0]])
def test_the_interval_is_finite_and_holds_the_estimate_for_any_counts(reference_counts, counts):
    estimate = estimate_psi(BinCounts.from_rows(reference_counts), BinCounts.from_rows([counts]))
    [low], [high] = estimate.compute_interval(0.95)
    assert 0 <= low <= estimate.psi[0] <= high < np.inf


def test_a_single_cluster_proves_no_drift():
    weights = np.zeros((2, CLUSTER_GROUPS, 10))
    weights[:, 0] = [TENTHS * 1_000, shift_tenths(1) * 1_000]
    reference, sample = (BinCounts(counts, counts.sum(axis=0)) for counts in weights)
    [low], [high] = estimate_psi(reference, stack_counts([sample])).compute_interval(0.95)
    assert low == 0
    assert high > 1


def test_samples_give_the_same_numbers_together_and_one_by_one(monkeypatch):
    reference = BinCounts.from_rows(TENTHS * 500)
    samples = BinCounts.from_rows(np.random.default_rng(0).multinomial(30, TENTHS, size=5))
    together = estimate_psi(reference, samples)
    monkeypatch.setattr(psi, "_MAX_COVARIANCE_CELLS", 1)
    np.testing.assert_allclose(estimate_psi(reference, samples), together)
