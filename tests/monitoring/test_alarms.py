"""When alarms are raised and ended. Most tests give each period a chosen value, so that the right answer is plain."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from monitored import simulate

import mlflow_metricspec as ms
from mlflow_metricspec.inference.estimate import Estimate
from mlflow_metricspec.monitoring.alarms import AlarmBudget, MetricSample, raise_drift_alarms, raise_metric_alarms
from mlflow_metricspec.monitoring.psi import BinCounts
from mlflow_metricspec.monitoring.records import AlarmRule
from mlflow_metricspec.result.records import MetricInfo

RESAMPLES = 1000
ONE_ALARM = AlarmBudget(horizon=52, level=0.95, metric_alarms=1)
EVEN_SHARES = np.array([0.25, 0.25, 0.25, 0.25, 0.0])
MOVED_SHARES = np.array([0.4, 0.3, 0.2, 0.1, 0.0])


@pytest.fixture
def random():
    return np.random.default_rng(0)


def make_sample(random, value, rows=100, shared=0.0, bias=0.0, **fields):
    """Return a mean whose standard error is 1 at 100 rows. `shared` and `bias` are added to its resamples."""
    own = random.normal(0, 10 / rows**0.5, RESAMPLES)
    deviations = own - own.mean() + shared + bias
    margin = 1.96 * deviations.std() + fields.get("error_bound", 0)
    estimate = Estimate(value, value - margin, value + margin, 0.95, units=rows, deviations=deviations)
    return MetricSample(rows, replace(estimate, **fields))


def watch(random, periods, reference=0.0, worse_by=0.0, better="lower", ideal=0.0, budget=ONE_ALARM):
    """Return the alarms on these periods, each of which is a value, a sample or None. They are named 0, 1, 2, …"""
    if not isinstance(reference, MetricSample):
        reference = make_sample(random, reference, rows=500)
    samples = {
        str(number): period if period is None or isinstance(period, MetricSample) else make_sample(random, period)
        for number, period in enumerate(periods)
    }
    info = MetricInfo(definition={"metric": "loss"}, better=better, ideal=ideal, resampled=True, plugin="test")
    return raise_metric_alarms(AlarmRule(metric="loss", worse_by=worse_by), info, reference, samples, budget)


def watch_drift(periods, reference, psi_above=0.0):
    counts = {str(number): BinCounts.from_rows(period) for number, period in enumerate(periods)}
    budget = AlarmBudget(52, 0.95, metric_alarms=0, drift_alarms=1)
    return raise_drift_alarms(AlarmRule(drift="x", psi_above=psi_above), BinCounts.from_rows(reference), counts, budget)


def list_episodes(alarms):
    """Return the numbers of the periods `since`, `raised` and `ended` of each alarm."""
    assert all(alarm.active == (alarm.ended is None) for alarm in alarms)
    return [(int(alarm.since), int(alarm.raised), alarm.ended and int(alarm.ended)) for alarm in alarms]


# Raising


def test_a_drop_too_small_for_one_period_is_found_over_several_and_dated_to_its_start(random):
    [alarm] = watch(random, [0] * 10 + [2] * 10)
    assert alarm.since == "10"
    assert 12 <= int(alarm.raised) <= 15
    assert alarm.change == pytest.approx(2)
    assert alarm.active


@pytest.mark.parametrize(("better", "sign"), [("lower", 1), ("higher", -1)])
def test_only_a_change_for_the_worse_and_beyond_the_margin_raises_an_alarm(random, better, sign):
    assert watch(random, [-10 * sign] * 52, better=better) == []
    assert watch(random, [10 * sign] * 52, worse_by=10, better=better) == []
    [alarm] = watch(random, [0, 16 * sign], worse_by=10, better=better)
    assert (alarm.raised, alarm.change) == ("1", 16 * sign)


@pytest.mark.parametrize(("value", "is_worse"), [(100, False), (91, False), (109, False), (80, True), (120, True)])
def test_a_metric_that_is_best_at_a_value_is_worse_when_it_is_further_from_it_on_either_side(random, value, is_worse):
    alarms = watch(random, [value] * 5, reference=110, better="zero", ideal=100)
    assert [alarm.change for alarm in alarms] == ([value - 110] if is_worse else [])


def test_the_references_own_error_does_not_add_up_over_the_periods(random):
    lucky_reference = make_sample(random, -1.5, rows=100)
    assert watch(random, [make_sample(random, 0, rows=10_000) for _ in range(52)], lucky_reference) == []


def test_a_part_of_the_reference_brings_its_own_value_and_its_own_error(random):
    part = make_sample(random, 20.0, rows=25).estimate  # its standard error is 2
    assert watch(random, [make_sample(random, 24)._replace(reference=part) for _ in range(52)]) == []
    [alarm] = watch(random, [make_sample(random, 35)._replace(reference=part)])
    assert alarm.change == pytest.approx(15)


def test_more_alarms_in_the_spec_and_a_longer_horizon_ask_for_more_evidence(random):
    def find_raised(budget):
        return int(watch(np.random.default_rng(0), [2.1] * 30, budget=budget)[0].raised)

    usual = find_raised(ONE_ALARM)
    assert find_raised(AlarmBudget(4, 0.95, 1)) < usual < find_raised(AlarmBudget(52, 0.95, 20))


def test_small_periods_do_not_drown_a_large_one(random):
    tiny = [make_sample(random, -3, rows=5) for _ in range(6)]
    assert list_episodes(watch(random, [*tiny, make_sample(random, 2.5, rows=5000)])) == [(6, 6, None)]


def test_periods_without_an_interval_are_passed_over(random):
    no_interval = MetricSample(2, Estimate(50.0))
    assert watch(random, [None, no_interval]) == []
    assert list_episodes(watch(random, [0, 3, None, no_interval, 3])) == [(1, 4, None)]


def test_a_bias_that_the_resamples_show_does_not_add_up_to_an_alarm(random):
    large_reference = make_sample(random, 0, rows=100_000)
    assert watch(random, [make_sample(random, 1, bias=0.41) for _ in range(52)], large_reference) == []
    assert watch(random, [1] * 52, large_reference)


def test_the_error_of_binning_does_not_average_out(random):
    assert watch(random, [make_sample(random, 3, error_bound=3.0) for _ in range(52)]) == []


def test_clusters_that_recur_in_the_periods_alone_count_once(random):
    clusters = random.normal(0, 2, RESAMPLES)
    assert watch(random, [make_sample(random, 3, shared=clusters) for _ in range(52)]) == []


def test_clusters_that_the_reference_has_too_cancel(random):
    clusters = random.normal(0, 20, RESAMPLES)
    periods = [make_sample(random, value, shared=clusters) for value in (0, 0, 8)]
    assert list_episodes(watch(random, periods, make_sample(random, 0, shared=clusters))) == [(2, 2, None)]


def test_a_forecasts_shocks_are_learnt_from_periods_of_one_date(random):
    def watch_forecast(values):
        periods = [make_sample(random, value, dates=1) for value in values]
        return watch(random, periods, make_sample(random, 0, rows=500, dates=5))

    shocks = [0, -6, 6, -3, 3, 8, -8, 0, 9, -5] * 3
    assert watch(random, shocks)
    assert watch_forecast(shocks) == []
    assert watch_forecast([*shocks, 60, 55, 65, 60])[0].since == "30"


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_metrics_unit_does_not_matter(random, unit):
    def rescale(sample):
        estimate = sample.estimate
        fields = {name: getattr(estimate, name) * unit for name in ("point", "low", "high", "deviations")}
        return sample._replace(estimate=replace(estimate, **fields))

    reference, *periods = (rescale(make_sample(random, value)) for value in (0, 0, 9, 9, 0))
    assert list_episodes(watch(random, periods, reference)) == [(1, 1, 3)]


def test_appending_periods_changes_no_earlier_alarm_even_past_the_horizon(random):
    truth = np.tile([0] * 12 + [3] * 8, 4)
    sizes = random.choice([30, 100, 1000], len(truth))
    periods = [
        make_sample(random, random.normal(mean, 10 / rows**0.5), rows) for mean, rows in zip(truth, sizes, strict=True)
    ]
    reference = make_sample(random, 0, rows=2000)
    budget = AlarmBudget(12, 0.95, 1)
    final = list_episodes(watch(random, periods, reference, budget=budget))
    assert len(final) >= 3
    for stop in range(1, len(periods), 3):
        expected = [
            (since, raised, ended if ended and ended < stop else None)
            for since, raised, ended in final
            if raised < stop
        ]
        assert list_episodes(watch(random, periods[:stop], reference, budget=budget)) == expected


# Ending


def test_an_alarm_ends_at_once_after_a_long_and_deep_drop_and_can_be_raised_again(random):
    alarms = watch(random, [0] * 3 + [30] * 60 + [0] * 5 + [8])
    assert list_episodes(alarms) == [(3, 3, 63), (68, 68, None)]
    assert [alarm.change for alarm in alarms] == pytest.approx([30, 8])


def test_an_alarm_stays_when_labels_stop_or_periods_are_too_small_to_tell(random):
    assert list_episodes(watch(random, [6] + [None] * 80)) == [(0, 0, None)]
    assert list_episodes(watch(random, [6, make_sample(random, 0, rows=5)])) == [(0, 0, None)]


def test_a_partial_recovery_ends_no_alarm_and_the_rest_of_it_does(random):
    assert list_episodes(watch(random, [30] * 10 + [5] * 10 + [0] * 5)) == [(0, 0, 20)]


def test_a_return_to_within_the_margin_ends_the_alarm(random):
    assert list_episodes(watch(random, [20, 20, 9, 9], worse_by=10)) == [(0, 0, 2)]


def test_an_alarm_from_one_bad_period_ends_after_a_few_good_ones(random):
    [(since, raised, ended)] = list_episodes(watch(random, [0, 0, 4.5] + [0] * 10))
    assert since == raised == 2
    assert ended <= 5


# Drift


def test_drift_raises_and_ends_an_alarm_with_the_psi_of_its_periods():
    periods = [1000 * shares for shares in [EVEN_SHARES] * 3 + [MOVED_SHARES] * 3 + [EVEN_SHARES] * 3]
    psi = np.sum((MOVED_SHARES - EVEN_SHARES)[:4] * np.log(MOVED_SHARES[:4] / EVEN_SHARES[:4]))
    [alarm] = watch_drift(periods, 5000 * EVEN_SHARES, psi_above=0.1)
    assert (alarm.drift, alarm.since, alarm.raised, alarm.ended) == ("x", "3", "3", "6")
    assert alarm.change == pytest.approx(psi)
    assert watch_drift(periods, 5000 * EVEN_SHARES, psi_above=psi) == []


def test_a_column_that_turns_all_missing_raises_an_alarm_that_an_empty_period_does_not_end():
    periods = [200 * EVEN_SHARES, [0, 0, 0, 0, 200], [0] * 5]
    assert list_episodes(watch_drift(periods, 5000 * EVEN_SHARES, psi_above=0.25)) == [(1, 1, None)]


def test_the_psi_that_noise_gives_small_periods_does_not_add_up_to_an_alarm(random):
    deciles = np.full(10, 0.1)
    years = [watch_drift(random.multinomial(200, deciles, 52), random.multinomial(5000, deciles)) for _ in range(200)]
    assert np.mean([bool(alarms) for alarms in years]) <= 0.06


# Through the engine


def test_a_huge_drop_is_dated_to_its_own_week_and_not_the_one_before():
    alarms = simulate("regression", weeks=4, worse_from=2, noise=6.0).watch().alarms
    assert [(alarm.since, alarm.raised) for alarm in alarms] == [("2026-W04", "2026-W04")] * 2


@pytest.mark.parametrize(("wrong_rows", "status"), [(0, "quiet"), (1, "quiet"), (40, "alarm"), (200, "alarm")])
def test_after_a_perfect_reference_one_mistake_is_no_alarm_and_many_are(wrong_rows, status):
    spec = {"task": "binary", "metrics": ["accuracy"], "monitor": {"time": "day", "period": "day"}}
    reference = pd.DataFrame({"target": [0, 1] * 500, "prediction": [0, 1] * 500})
    data = reference[:200].assign(day="2026-01-05")
    data["prediction"] ^= data.index < wrong_rows
    assert ms.monitor(spec, data, reference).status == status


def test_the_references_own_rows_in_every_period_raise_no_alarm(random):
    spec = {"task": "regression", "metrics": ["mae", "bias"], "intervals": {"cluster": "shop"}}
    spec["monitor"] = {"time": "day", "period": "day"}
    reference = pd.DataFrame({"shop": range(100), "target": random.normal(size=100), "prediction": 0.1})
    data = pd.concat(reference.assign(day=f"2026-01-0{day}") for day in range(1, 6))
    assert ms.monitor(spec, data, reference).alarms == []
