"""The limits that a window's z must exceed, checked against exact values and a simulation of their own."""

import numpy as np
import pytest
from scipy import stats

from mlflow_metricspec.monitoring.alarm_limits import (
    AlarmBudget,
    convert_t_to_z,
    find_base_limit,
    list_window_lengths,
)


@pytest.mark.parametrize("noise_ratio", [0.01, 1, 100])
def test_a_horizon_of_one_period_has_the_limit_of_a_one_sided_z_test(noise_ratio):
    assert find_base_limit(1, 0.05, noise_ratio) + 1 == pytest.approx(stats.norm.isf(0.05), abs=0.04)


@pytest.mark.parametrize("chance", [1e-3, 1e-5, 1e-8])
def test_a_chance_too_small_to_simulate_gets_a_limit_that_errs_on_the_high_side(chance):
    exact = stats.norm.isf(chance)
    assert exact - 0.03 < find_base_limit(1, chance, 1.0) + 1 < 1.5 * exact


@pytest.mark.parametrize(("horizon", "noise_ratio"), [(4, 0.25), (52, 1 / 32), (52, 4)])
def test_healthy_years_exceed_the_limit_as_often_as_asked(horizon, noise_ratio):
    random = np.random.default_rng(1)
    years = 10_000
    changes = random.normal(size=(horizon, years)) - random.normal(0, noise_ratio**0.5, years)
    base_limit = find_base_limit(horizon, 0.05, noise_ratio)
    has_alarm = np.zeros(years, bool)
    for length in list_window_lengths(horizon):
        for start in range(horizon - length + 1):
            z = changes[start : start + length].mean(axis=0) / np.sqrt(1 / length + noise_ratio)
            has_alarm |= z > base_limit + length**-0.5
    assert has_alarm.mean() == pytest.approx(0.05, abs=0.008)


@pytest.mark.parametrize("longest", [1, 2, 7, 52, 365, 1000])
def test_windows_of_every_short_length_and_of_the_longest_are_tested(longest):
    lengths = list_window_lengths(longest).tolist()
    assert lengths[:7] == list(range(1, min(longest, 7) + 1))
    assert lengths[-1] == longest
    assert len(lengths) < 40


def test_the_alarms_shares_add_up_to_the_whole_chance():
    budget = AlarmBudget(horizon=52, level=0.9, metric_alarms=3, drift_alarms=5)
    assert 3 * budget.chance_per_metric_alarm + 5 * budget.chance_per_drift_alarm == pytest.approx(0.1)
    assert AlarmBudget(52, 0.9, metric_alarms=0, drift_alarms=1).chance_per_drift_alarm == pytest.approx(0.1)


@pytest.mark.parametrize("degrees_of_freedom", [3, 9, 40, 5000])
def test_a_t_becomes_the_z_that_is_as_rare(degrees_of_freedom):
    t = np.array([-2.0, 0.0, 1.0, 3.5, 6.0])
    exact = stats.norm.isf(stats.t.sf(t, degrees_of_freedom))
    assert convert_t_to_z(t, np.full(5, degrees_of_freedom)) == pytest.approx(exact, abs=0.07)
