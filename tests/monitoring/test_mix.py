"""Checks `monitor.adjust_for`, which splits a change into that of the mix of groups and that within them."""

import numpy as np
import pandas as pd
import pytest
from isolation import isolated
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score
from task_cases import case

import mlflow_metricspec as ms
from mlflow_metricspec.plugins import registry

SEPARATION = {"easy": 2.2, "hard": 0.9, "new": 0.0, "rare": 1.5}
MONITOR = {"time": "day", "period": "week", "adjust_for": ["segment"]}
SPEC = {"task": "binary", "metrics": ["roc_auc"], "intervals": {"resamples": 200}, "monitor": MONITOR}


def make_rows(seed, rows_by_segment, skill=1.0):
    rng = np.random.default_rng(seed)
    segment = rng.permutation(np.repeat(list(rows_by_segment), list(rows_by_segment.values())))
    target = rng.random(len(segment)) < 0.35
    signal = skill * np.array([SEPARATION[name] for name in segment]) * (target - 0.5)
    others = {"w": rng.uniform(0.5, 2, len(segment)), "age": rng.uniform(20, 80, len(segment))}
    score = expit(signal + rng.normal(size=len(segment)))
    return pd.DataFrame({"segment": segment, "target": target * 1.0, "score": score, **others})


def join_weeks(*weeks):
    days = pd.date_range("2026-01-05", periods=len(weeks), freq="7D")
    return pd.concat([week.assign(day=day) for week, day in zip(weeks, days, strict=True)], ignore_index=True)


def weigh_as_reference(week, reference, columns, weight=None):
    """Return the weights of direct standardization, by pandas."""

    def get_weights(table):
        return table[weight] if weight else pd.Series(1.0, table.index)

    def get_groups(table):
        return table[columns].astype(str).agg("|".join, axis=1)

    reference_totals = get_weights(reference).groupby(get_groups(reference)).sum()
    week_totals = get_weights(week).groupby(get_groups(week)).transform("sum")
    return get_weights(week) * get_groups(week).map(reference_totals) / week_totals


def auc(table, weights=None):
    return roc_auc_score(table.target, table.score, sample_weight=weights)


def get_notice(watch, code):
    [notice] = [notice for notice in watch.notices if notice.code == code]
    return notice.message


REFERENCE = make_rows(0, {"easy": 3200, "hard": 800})
SHIFTED = {"easy": 300, "hard": 700}


@pytest.mark.parametrize("weight", [None, "w"])
def test_within_is_the_reweighted_value_minus_the_references_and_mix_is_the_rest(weight):
    week = make_rows(1, SHIFTED)
    week.loc[::20, "target"] = None
    spec = SPEC | {"metrics": ["roc_auc", "f1"], "columns": {"weight": weight}}
    watch = ms.monitor(spec, join_weeks(week), REFERENCE)
    labelled = week.dropna()
    weights = weigh_as_reference(labelled, REFERENCE, ["segment"], weight)
    expected = {
        "roc_auc": auc(labelled, weights),
        "f1": f1_score(labelled.target, labelled.score >= 0.5, sample_weight=weights),
    }
    for key, value in watch.periods[0].metrics.items():
        assert value.within == pytest.approx(expected[key] - watch.reference[key])
        assert value.within + value.mix == pytest.approx(value.value - watch.reference[key])
        assert value.within_low < 0 < value.within_high


def test_several_entries_are_crossed_and_quantile_bins_are_the_references():
    week = make_rows(1, SHIFTED).assign(age=lambda table: 20 + (table.age - 20) ** 2 / 60)
    reference = REFERENCE.assign(age=np.tile([30, 70], 2000))
    spec = SPEC | {
        "slices": {"age": {"bins": {"quantiles": 2}}},
        "monitor": MONITOR | {"adjust_for": ["segment", "age"]},
    }
    [edge] = ms.compute({"task": "binary", "metrics": ["roc_auc"], "slices": spec["slices"]}, reference).used.bins[
        "age"
    ]["age"]
    weights = weigh_as_reference(
        week.assign(old=week.age >= edge), reference.assign(old=reference.age >= edge), ["segment", "old"]
    )
    value = ms.monitor(spec, join_weeks(week), reference).periods[0].metrics["roc_auc"]
    assert value.within == pytest.approx(auc(week, weights) - auc(reference))


@pytest.mark.parametrize("task_class", registry.get_tasks().values(), ids=registry.get_tasks())
def test_every_metric_of_every_task_equals_an_evaluation_with_the_standardizing_weights(task_class):
    example = case(task_class)
    reference = example.table
    # Rows of one query or series share their id, so they stay together.
    kept_ids = reference.id[(reference.part == "x") | (reference.id.str[-1] < "5")]
    week = reference[reference.id.isin(kept_ids)]
    spec = example.spec | {"monitor": MONITOR | {"adjust_for": ["part"], "alarms": []}}
    arguments = {} if example.history is None else {"history": example.history}
    watch = ms.monitor(spec, join_weeks(week), reference, **arguments)

    def sum_weights(table):
        counted = table.drop_duplicates("id") if task_class.row_nouns[0] == "query" else table
        return counted.groupby("part").w.sum()

    factors = sum_weights(reference) / sum_weights(week)
    result = example.compute(week.assign(w=week.w * week.part.map(factors)))
    adjusted = [key for key, info in result.metric_info.items() if info.resampled and key not in result.counts]
    for key, value in watch.periods[0].metrics.items():
        is_defined = key in adjusted and result.metrics[key] is not None
        assert value.within == (
            pytest.approx(result.metrics[key] - watch.reference[key], abs=1e-9) if is_defined else None
        ), key


def test_a_change_of_mix_raises_an_alarm_only_without_adjust_for_and_a_real_drop_is_still_found():
    shifted = join_weeks(*(make_rows(seed, SHIFTED) for seed in range(1, 7)))
    assert ms.monitor(SPEC | {"monitor": MONITOR | {"adjust_for": []}}, shifted, REFERENCE).status == "alarm"
    assert ms.monitor(SPEC, shifted, REFERENCE).status == "quiet"
    worse = join_weeks(*(make_rows(seed, SHIFTED, skill=0.7) for seed in range(1, 7)))
    assert ms.monitor(SPEC, worse, REFERENCE).status == "alarm"


def test_unequal_weights_widen_the_interval_of_within():
    weeks = join_weeks(make_rows(1, {"easy": 800, "hard": 200}), make_rows(2, {"easy": 40, "hard": 960}))
    alike, unlike = (period.metrics["roc_auc"] for period in ms.monitor(SPEC, weeks, REFERENCE).periods)
    assert unlike.within_high - unlike.within_low > 2 * (alike.within_high - alike.within_low)


def test_a_model_that_fails_on_a_new_group_is_remarked_with_its_value_there():
    week = make_rows(1, {"easy": 480, "hard": 120, "new": 400})
    watch = ms.monitor(SPEC, join_weeks(week), REFERENCE)
    known = week[week.segment != "new"]
    assert watch.periods[0].metrics["roc_auc"].within == pytest.approx(auc(known) - auc(REFERENCE))
    message = get_notice(watch, "new_group")
    assert "40% of the labelled rows" in message and "'segment = new'" in message
    assert f"roc_auc is {auc(week[week.segment == 'new']):.4f}, against {auc(REFERENCE):.4f}" in message


def test_a_large_group_of_which_the_reference_has_only_a_few_rows_counts_as_new():
    reference = make_rows(0, {"easy": 2000, "rare": 3})
    watch = ms.monitor(SPEC, join_weeks(make_rows(1, {"easy": 500, "rare": 500})), reference)
    assert "too few rows of: 'segment = rare'" in get_notice(watch, "new_group")


@pytest.mark.parametrize("easy_rows", [0, 4])
def test_a_group_that_a_period_has_too_little_of_is_left_out_of_both_tables(easy_rows):
    week = make_rows(1, {"easy": easy_rows, "hard": 900})
    watch = ms.monitor(SPEC, join_weeks(week), REFERENCE)
    value = watch.periods[0].metrics["roc_auc"]
    assert value.within == pytest.approx(
        auc(week[week.segment == "hard"]) - auc(REFERENCE[REFERENCE.segment == "hard"])
    )
    assert value.within_low < 0 < value.within_high and watch.status == "quiet"
    assert "80% of the reference: 'segment = easy'" in get_notice(watch, "group_lacking")


def test_many_rows_of_a_few_clusters_are_too_little_of_a_group():
    week = make_rows(1, {"easy": 100, "hard": 900})
    week["shop"] = np.where(week.segment == "easy", week.index % 2, 2 + week.index)
    spec = SPEC | {"intervals": {"cluster": "shop", "resamples": 200}}
    watch = ms.monitor(spec, join_weeks(week), REFERENCE.assign(shop=10_000 + REFERENCE.index))
    assert "'segment = easy'" in get_notice(watch, "group_lacking")


def test_a_period_that_shares_no_group_with_the_reference_has_no_within():
    watch = ms.monitor(SPEC, join_weeks(make_rows(1, {"new": 500})), REFERENCE)
    value = watch.periods[0].metrics["roc_auc"]
    assert value.value is not None and (value.within, value.mix) == (None, None)
    assert "nothing to judge in 2026-W02" in get_notice(watch, "group_lacking")


def test_a_missing_value_is_a_group_and_a_number_matches_its_other_spelling():
    def recode(table, easy):
        return table.assign(segment=table.segment.map({"easy": easy, "hard": None}))

    week = make_rows(1, SHIFTED)
    watch = ms.monitor(SPEC, join_weeks(recode(week, 2.0)), recode(REFERENCE, "2"))
    weights = weigh_as_reference(week, REFERENCE, ["segment"])
    assert watch.periods[0].metrics["roc_auc"].within == pytest.approx(auc(week, weights) - auc(REFERENCE))


def test_ratings_with_gaps_of_their_own_are_each_adjusted_by_their_own_mix():
    def rate(table, share_of_hard_rated):
        tone = np.where(table.segment == "hard", 0.0, 1.0)
        is_rated = (table.segment == "easy") | (table.age < 20 + 60 * share_of_hard_rated)
        return table.assign(tone=np.where(is_rated, tone, np.nan), right=table.target)

    metrics = {name: {"metric": "mean", "column": name, "better": "higher"} for name in ("tone", "right")}
    spec = {"task": "ratings", "metrics": metrics, "missing": "drop", "monitor": MONITOR}
    watch = ms.monitor(spec, join_weeks(rate(make_rows(1, SHIFTED), 0.3)), rate(REFERENCE, 1))
    assert watch.periods[0].metrics["tone"].within == pytest.approx(0, abs=1e-12)


def test_a_periods_numbers_do_not_depend_on_other_periods_or_on_the_file(tmp_path):
    weeks = [make_rows(1, SHIFTED), make_rows(2, {"hard": 500, "new": 100})]
    join_weeks(*weeks).to_csv(tmp_path / "weeks.csv", index=False)
    alone = ms.monitor(SPEC, join_weeks(weeks[0]), REFERENCE).periods[0].metrics["roc_auc"]
    together = ms.monitor(SPEC, tmp_path / "weeks.csv", REFERENCE).periods[0].metrics["roc_auc"]
    assert dict(together) == pytest.approx(dict(alone))


@pytest.mark.parametrize(("rows", "message"), [(4000, "more than 1,000 values"), (600, "name a slice with `bins`")])
def test_a_measurement_without_bins_is_refused(rows, message):
    with pytest.raises(ms.DataError, match=message):
        ms.monitor(
            SPEC | {"monitor": MONITOR | {"adjust_for": ["age"]}}, join_weeks(REFERENCE[:rows]), REFERENCE[:rows]
        )


@isolated()
def test_a_plugins_function_is_adjusted_if_it_takes_weights_and_else_is_refused():
    def plain_error(target, prediction):
        return np.mean(target != prediction)

    def weighted_error(target, prediction, sample_weight=None):
        return np.average(target != prediction, weights=sample_weight)

    for function in (plain_error, weighted_error):
        ms.register(ms.from_function(function, tasks=["binary"], better="lower"))
    week = join_weeks(make_rows(1, SHIFTED))
    values = ms.monitor(SPEC | {"metrics": ["weighted_error", "accuracy"]}, week, REFERENCE).periods[0].metrics
    assert values["weighted_error"].within == pytest.approx(-values["accuracy"].within)
    assert values["weighted_error"].estimated == pytest.approx(1 - values["accuracy"].estimated)
    with pytest.raises(ms.DataError, match="the metric 'plain_error' takes none"):
        ms.monitor(SPEC | {"metrics": ["plain_error"]}, week, REFERENCE)
