"""Forecasts, against utilsforecast and against plain loops."""

import json
from functools import partial
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from commands import cli
from hypothesis import given, settings
from hypothesis import strategies as st
from isolation import isolated
from sklearn.linear_model import LinearRegression
from spec_helpers import refusal
from utilsforecast import losses

import mlflow_metricspec as ms
from mlflow_metricspec.engine.scan import Scan

BAND = {"quantiles": {0.1: "low", 0.9: "high"}}
PLAIN = {"task": "forecasting", "metrics": ["mase"], "artifacts": []}
BY_HORIZON = PLAIN | {"slices": {"horizon": {"min_rows": 0}}}


def walks(lengths, ahead=3, seed=0):
    """The forecasts and the history of series with histories of these lengths."""
    rng = np.random.default_rng(seed)
    frames = [
        pd.DataFrame(
            {
                "series": f"s{at}",
                "time": np.arange(-length, ahead) + at,
                "target": rng.normal(size=length + ahead).cumsum() * 10.0 ** (at % 5),
            }
        )
        for at, length in enumerate(lengths)
    ]
    table, history = pd.concat(one[-ahead:] for one in frames), pd.concat(one[:-ahead] for one in frames)
    point = table["target"] * rng.normal(1, 0.5, len(table))
    return table.assign(prediction=point, low=point - point.abs() / 2, high=point + point.abs() / 3).reset_index(
        drop=True
    ), history.reset_index(drop=True)


@settings(max_examples=40)
@given(st.lists(st.integers(5, 12), min_size=1, max_size=6), st.integers(1, 4), st.integers(1, 4), st.integers(0, 99))
def test_values_equal_utilsforecasts(lengths, season, ahead, seed):
    table, history = walks(lengths, ahead, seed)
    metrics = ["mase", "rmsse", "mae", "smape", "wql", {"coverage": {"level": 0.8}}, {"msis": {"level": 0.8}}]
    spec = PLAIN | {"season": season, "columns": BAND, "metrics": metrics}
    found = ms.compute(spec, table.sample(frac=1, random_state=0), history=history.sample(frac=1, random_state=0))
    ours, past = (one.rename(columns={"series": "unique_id", "time": "ds", "target": "y"}) for one in (table, history))
    ours = ours.assign(**{"m": ours["prediction"], "m-lo-80": ours["low"], "m-hi-80": ours["high"]})

    def mean(loss, models=("m",), rows=ours, **arguments):
        return loss(rows, models if isinstance(models, dict) else list(models), **arguments)["m"].mean()

    scaled = partial(mean, seasonality=season, train_df=past)
    both = {"models": {"m": ["low", "high"]}, "quantiles": np.array([0.1, 0.9])}
    # Winkler's score is the sum of the two pinball losses over α/2, and theirs is the mean.
    expected = {
        "mase": scaled(losses.mase),
        "rmsse": scaled(losses.rmsse),
        "msis": scaled(losses.scaled_mqloss, **both) * 20,
    }
    expected |= {"mae": mean(losses.mae), "smape": 2 * mean(losses.smape), "coverage": mean(losses.coverage, level=80)}
    expected["wql"] = mean(losses.scaled_crps, rows=ours.assign(unique_id="all"), **both)
    assert found.metrics == pytest.approx(expected, rel=1e-9)


def backtest(season=2):
    """Overlapping windows, and a history that holds the whole of each series."""
    whole = walks([30, 25, 40])[1].assign(time=lambda one: one.groupby("series").cumcount())
    windows = [whole[whole["time"].between(cutoff + 1, cutoff + 5)].assign(cutoff=cutoff) for cutoff in (9, 11, 12, 19)]
    table = pd.concat(windows, ignore_index=True)
    rng = np.random.default_rng(1)
    return table.assign(
        prediction=table["target"] * rng.normal(1, 0.3, len(table)), w=rng.integers(1, 4, len(table))
    ), whole


@pytest.mark.parametrize("batch_rows", [7, 10**6])
def test_a_backtest_scales_each_forecast_by_its_own_past_and_the_naive_one_repeats_its_last_season(
    batch_rows, monkeypatch
):
    monkeypatch.setattr(Scan, "batch_rows", batch_rows)
    table, history = backtest()
    spec = BY_HORIZON | {"season": 2, "columns": {"cutoff": "cutoff", "weight": "w"}, "metrics": ["rmsse"]}
    found = {
        one.slice_description: (one.value, one.baseline)
        for one in ms.compute(spec, table, history=history, baseline="naive").values
    }

    def expected(rows):
        values, weights = [], []
        for (series, cutoff), one in rows.groupby(["series", "cutoff"]):
            past = history[history["series"] == series]["target"].to_numpy()[: cutoff + 1]
            naive = past[-2:][(one["time"] - cutoff - 1) % 2]
            errors = [
                np.average((one["target"] - point) ** 2, weights=one["w"]) for point in (one["prediction"], naive)
            ]
            values.append(np.sqrt(np.array(errors) / np.mean((past[2:] - past[:-2]) ** 2)))
            weights.append(one["w"].mean())
        return pytest.approx(np.average(values, axis=0, weights=weights))

    steps = table.groupby(table["time"] - table["cutoff"])
    assert found == {"": expected(table), **{f"horizon = {step}": expected(rows) for step, rows in steps}}


def test_the_naive_quantiles_are_those_of_a_random_walk():
    history = {"series": [1] * 3, "time": [1, 2, 3], "target": [0, 2, 0]}
    table = {"series": [1, 1], "time": [4, 5], "target": [0, 0], "prediction": [0, 0], "low": [0, 0], "high": [0, 0]}
    found = ms.compute(
        PLAIN | {"columns": BAND, "metrics": {"msis": {"level": 0.8}}}, table, history=history, baseline="naive"
    )
    assert found.values[0].baseline == pytest.approx(NormalDist().inv_cdf(0.9) * (1 + 2**0.5))


TARGETS = [3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8]
CALENDARS = {
    "every 5": np.arange(12) * 5 + 1990,
    "hours": pd.date_range("2026-03-28 22:00", periods=12, freq="h"),
    "hours as the clocks change": pd.date_range("2026-03-28 22:00", periods=12, freq="h", tz="Europe/Paris"),
    "days as the clocks change": pd.date_range("2026-03-25", periods=12, tz="Europe/Paris"),
    "6 hours on changing clocks": pd.date_range("2026-03-28", periods=12, freq="6h").tz_localize("Europe/Paris"),
    "pandas' weeks": pd.period_range("2026-01-05", periods=12, freq="W"),
    "working days": pd.bdate_range("2026-01-01", periods=12),
    "weeks": pd.date_range("2026-01-05", periods=12, freq="7D").date,
    "month starts": pd.date_range("2026-01-01", periods=12, freq="MS"),
    "month ends": pd.date_range("2026-02-01", periods=12, freq="MS") - pd.Timedelta(days=1),
    "quarters": pd.period_range("2026Q1", periods=12, freq="Q"),
    "years": pd.date_range("2010-01-01", periods=12, freq="12MS"),
    "ISO text": pd.date_range("2026-01-28", periods=12).strftime("%Y-%m-%d"),
    "months as text": pd.period_range("2026-05", periods=12, freq="M").astype(str),
    "offsets as text": pd.date_range("2026-03-25", periods=12, tz="Europe/Paris").astype(str),
    "day first": pd.date_range("2026-01-03", periods=12).strftime("%d.%m.%Y"),
    "month first with a clock": pd.date_range("2026-01-13 09:00", periods=12, freq="h").strftime("%m/%d/%Y %I:%M %p"),
    "integers as text": [f"{step}.0" for step in range(12)],
}


def split(times, targets=TARGETS, known=8):
    whole = pd.DataFrame({"series": "a", "time": times, "target": targets})
    return whole[known:].assign(prediction=4.0), whole[:known]


@pytest.mark.parametrize("name", CALENDARS)
def test_any_calendar_gives_the_numbers_of_counted_steps(name):
    def values(times, with_cutoff):
        table, history = split(times)
        table = table.assign(made=history["time"].iloc[-1]).drop(index=9)[::-1]
        spec = BY_HORIZON | {"season": 3, "columns": {"cutoff": "made"} if with_cutoff else {}}
        found = ms.compute(spec, table, history=history[::-1], baseline="naive")
        return [(one.slice_description, one.value, one.baseline) for one in found.values], found.warnings

    expected = values(range(12), False)
    assert [where for where, *_ in expected[0]] == ["", "horizon = 1", "horizon = 3", "horizon = 4"]
    assert values(CALENDARS[name], False) == values(CALENDARS[name], True) == expected


@pytest.mark.parametrize("name", CALENDARS)
def test_a_gap_or_a_repeat_in_any_calendar_is_named(name):
    table, history = split(CALENDARS[name])
    with pytest.raises(
        ms.DataError, match=r"series 'a' has a gap between the times .* \(row 5 \(index 5\) \(the history"
    ):
        ms.compute(PLAIN, table, history=history.drop(index=4))
    with pytest.raises(
        ms.DataError, match=r"repeats the time .* of the series 'a', in row 3 \(the history\) and in row 9"
    ):
        ms.compute(PLAIN, table, history=pd.concat([history, history[2:3]]))


def test_series_of_one_table_may_differ_in_calendar():
    parts = [split(CALENDARS[name]) for name in ("hours", "working days", "month ends")]
    table, history = (
        pd.concat(one.assign(series=at) for at, one in enumerate(side)) for side in zip(*parts, strict=True)
    )
    found = ms.compute(BY_HORIZON, table, history=history)
    assert [one.rows for one in found.values] == [12, 3, 3, 3, 3]


def test_only_what_precedes_a_forecast_scales_it():
    table, history = split(range(12))
    before = pd.DataFrame({"series": "a", "time": [-2, -1], "target": np.nan})
    after = pd.DataFrame({"series": ["a", "a", "a", "other", "other"], "time": [8, 20, 20, 1, 1], "target": 1e6})
    found = ms.compute(
        PLAIN, table, history=pd.concat([after, history, before]), baseline=ms.compute(PLAIN, table, history=history)
    )
    assert (found.values[0].delta, found.warnings) == (0, [])
    with pytest.raises(ms.ComparisonError, match="another history"):
        ms.compute(PLAIN, table, history=history[1:], baseline=found)


def test_a_history_that_ends_early_is_warned_of_and_keeps_its_season():
    table, history = split(range(12))
    found = ms.compute(PLAIN | {"season": 3, "metrics": ["mae"]}, table, history=history[:6], baseline="naive")
    assert found.values[0].baseline == np.abs(np.array(TARGETS[8:]) - [9, 1, 5, 9]).mean()
    assert "ends more than one step before" in found.warnings[0]


def test_a_series_without_a_scale_is_counted_or_skipped():
    table, history = walks([6, 1, 6, 6])
    history = history[history["series"] != "s3"].assign(
        target=lambda one: one["target"].where(one["series"] != "s2", 7)
    )
    spec = PLAIN | {
        "metrics": {"mase": None, "rest": {"metric": "mase", "zeros": "skip"}},
        "slices": {"series": {"min_rows": 0}},
    }
    found = ms.compute(spec, table, history=history)
    assert "constant, too short or absent: 3 in all, in row 4; row 7; row 10" in found.values[0].reason
    assert found.metrics["rest"] == found.values[2].value is not None
    assert "nothing before some forecasts: 1 in all, in row 10" in found.warnings[0]
    assert "3 in all" in found.warnings[1]


TABLE, HISTORY = split(range(12))


@pytest.mark.parametrize(
    ("keys", "table", "arguments", "message"),
    [
        ({}, TABLE, {"history": None}, "needed to scale 'mase'. Pass it as history="),
        ({"metrics": ["mae"]}, TABLE, {"history": None, "baseline": "naive"}, "`naive` repeats the last season"),
        ({"season": 9}, TABLE, {"baseline": "naive"}, "needs 9 or more values .* the series 'a' has fewer"),
        ({"metrics": ["wql"]}, TABLE, {}, "Quantiles are needed for 'wql'"),
        ({}, TABLE.assign(time=[8, 9, 9, 10]), {}, "series 'a' has that time in row 2 .* name `columns.cutoff`"),
        (
            {"columns": {"cutoff": "c"}},
            TABLE.assign(c=8),
            {},
            "8 in row 1 .* series 'a', which is not after its cutoff",
        ),
        ({}, TABLE.assign(time=[8, 9, None, 11]), {}, "no time in row 3"),
        ({}, TABLE.assign(time=[8, 9, 9.5, 11]), {}, "9.5 in row 3 .* a date or a whole number"),
        (
            {},
            TABLE.assign(time=["2026-01-01", "2026-01-02", "soon", "2026-01-04"]),
            {},
            "'soon' in row 3 .* not a date",
        ),
        ({}, TABLE.assign(time=CALENDARS["years"][:4]), {}, r"\(the history\), and so integers, but .* holds dates"),
        ({}, TABLE.assign(time=[f"01/0{at}/2026" for at in range(2, 6)]), {}, "ambiguous"),
        ({}, TABLE, {"history": HISTORY.assign(time=range(-8, 8, 2))}, "do not go on in such steps"),
        (
            {},
            TABLE.assign(time=range(202603, 202607)),
            {"history": HISTORY[:3].assign(time=[202512, 202601, 202602])},
            "not read as dates",
        ),
        ({}, TABLE, {"history": HISTORY.drop(columns="time")}, "In the history: .* no column 'time'"),
        (
            {},
            TABLE,
            {"history": HISTORY.assign(target=[1, 2, None, 4, 5, 6, 7, 8])},
            "gap between the times '1' and '3'",
        ),
        ({}, TABLE, {"history": HISTORY.assign(target=np.inf)}, r"row 1 \(the history\), which is infinite"),
    ],
)
def test_bad_input_is_named(keys, table, arguments, message):
    with pytest.raises(ms.DataError, match=message):
        ms.compute(PLAIN | keys, table, **{"history": HISTORY} | arguments)


def test_bad_specs_are_named():
    assert "needs the quantiles 0.025, 0.975" in refusal(PLAIN | {"columns": BAND, "metrics": ["coverage"]})
    assert "a different level between 0 and 1" in refusal(PLAIN | {"columns": {"quantiles": {90: "high"}}})
    assert "not folds" in refusal(PLAIN | {"columns": {"fold": "window"}})
    assert "unknown key 'series'" in refusal({"task": "regression", "metrics": ["mae"], "columns": {"series": "id"}})
    with pytest.raises(ms.SpecError, match="the task is regression"):
        ms.compute("builtin:regression", TABLE, history=HISTORY)


def test_series_are_resampled_and_a_dropped_row_moves_no_horizon():
    table, _ = walks([6] * 60)
    spec = {"task": "forecasting", "metrics": ["mae"], "intervals": {}}
    clustered = ms.compute(spec | {"task": "regression", "intervals": {"cluster": "series"}}, table)
    assert ms.compute(spec, table).values == clustered.values
    one = ms.compute(spec | {"gates": [{"metric": "mae", "at_most": 1e9}]}, TABLE)
    assert "worth 1 independent clusters" in one.gates[0].reason
    found = ms.compute(BY_HORIZON | {"missing": "drop"}, TABLE.assign(target=[None, 1, 2, 3]), history=HISTORY)
    assert [one.slice_description for one in found.values] == ["", "horizon = 2", "horizon = 3", "horizon = 4"]


def test_coverage_is_best_at_its_level():
    rng = np.random.default_rng(0)
    table = {"series": range(3000), "time": [1] * 3000, "target": rng.normal(size=3000)}
    gates = [{"metric": "coverage", "within": 0.03}, {"metric": "coverage", "better_by": 0}]
    spec = PLAIN | {"columns": BAND, "metrics": {"coverage": {"level": 0.8}}, "intervals": {}, "gates": gates}

    def result(reach, baseline=None):
        return ms.compute(spec, table | {"low": np.full(3000, -reach), "high": np.full(3000, reach)}, baseline=baseline)

    results = {"narrow": result(0.8), "right": result(1.28), "wide": result(3)}
    assert ms.rank(results).tied == ["right"]
    assert [gate.verdict for gate in result(1.28, results["wide"]).gates] == ["pass", "pass"]
    assert [gate.verdict for gate in result(3, results["right"]).gates] == ["fail", "fail"]
    assert "best at 0.8" in results["right"]._repr_html_()


def test_models_and_columns_without_quantiles_have_no_quantile_metrics(tmp_path):
    table, history = walks([6] * 40)
    spec = PLAIN | {"columns": BAND, "metrics": ["mase", "wql"], "intervals": {}}
    expected = ms.compute(spec, table, history=history)
    inputs = table.assign(x=table["prediction"], a=table["low"], b=table["high"], low=0.0, high=1.0)
    whole = ms.compute(
        spec,
        inputs,
        history=history,
        model=lambda rows: {"prediction": rows["x"] + 0 * rows["time"], "low": rows["a"], "high": rows["b"]},
    )
    assert whole.values == expected.values
    point = ms.compute(
        spec, inputs, history=history, model=LinearRegression().fit(inputs[["x"]], inputs["x"]), baseline=expected
    )
    assert point.metrics == {"mase": pytest.approx(expected.metrics["mase"]), "wql": None}
    assert ms.compute(spec, inputs, history=history, baseline="column:x").to_frame()["baseline"].isna().tolist() == [
        False,
        True,
    ]
    for name, one in {"data": inputs.assign(off=inputs["x"] * 9), "history": history}.items():
        one.to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "spec.yaml").write_text(json.dumps(spec))
    files = [tmp_path / "spec.yaml", tmp_path / "data.csv", "--history", tmp_path / "history.csv"]
    assert json.loads(cli("rank", *files, "off", "x", "--no-log", "--format", "json").stdout)["tied"] == ["x"]
    assert cli("check", files[0], "--data", *files[1:]).exit_code == 0


def test_quantiles_alone_serve_their_own_metrics_and_the_median_is_a_prediction():
    table = TABLE.drop(columns="prediction").assign(low=1, middle=4, high=9)
    spec = {
        "task": "forecasting",
        "columns": BAND,
        "metrics": ["wql"],
        "artifacts": ["horizon", "residuals", "quantile_coverage"],
    }
    assert list(ms.compute(spec, table).figures()) == ["quantile_coverage"]
    median = spec | {"columns": {"quantiles": {0.5: "middle"}}, "metrics": ["mae"]}
    assert ms.compute(median, table).metrics == {"mae": 1.75}


def test_a_model_that_returns_its_own_order_is_matched_by_series_and_time():
    table = pd.DataFrame({"series": list("aabb"), "time": [1, 2, 1, 2], "target": [1, 2, 100, 200]})
    returned = table.sort_values("time", ignore_index=True).rename(columns={"target": "ETS"})
    spec = PLAIN | {"metrics": ["mae"]}
    assert ms.compute(spec, table, model=lambda rows: returned).metrics == {"mae": 0}
    for wrong in (returned.drop(columns="time"), returned.assign(time=returned["time"] + 1)):
        with pytest.raises(ms.DataError, match="other values of 'series'"):
            ms.compute(spec, table, model=lambda rows: wrong)  # noqa: B023


def test_without_a_history_integers_count_from_the_cutoff_and_odd_dates_are_warned_of():
    table = pd.DataFrame({"series": list("aab"), "cutoff": 10, "time": [11, 12, 12], "target": 1, "prediction": 1})
    spec = BY_HORIZON | {"metrics": ["mae"], "columns": {"cutoff": "cutoff"}}
    assert [one.rows for one in ms.compute(spec, table).values] == [3, 1, 2]
    dated = table.assign(**{name: pd.to_datetime(table[name], unit="D") for name in ("time", "cutoff")})
    assert "longer steps than others" in ms.compute(spec, dated).warnings[0]
    assert ms.compute(spec | {"columns": {}}, table).values == ms.compute(spec, table).values


def test_the_search_finds_a_weak_horizon():
    table, _ = walks([1] * 400, ahead=4)
    table["prediction"] = table["target"] + np.random.default_rng(0).normal(size=1600) * np.tile([1, 1, 1, 4], 400)
    found = ms.compute(PLAIN | {"metrics": ["mae"], "discover": {}}, table[["series", "time", "target", "prediction"]])
    assert list(found.discovered[0].where) == ["horizon"]


def test_a_regression_plugin_is_pooled_over_the_rows():
    class Stockout(ms.RowLoss):
        name = "stockout"

        def loss(self, target, prediction):
            return np.maximum(target - prediction, 0)

    with isolated():
        ms.register(Stockout)
        assert ms.compute(PLAIN | {"metrics": ["stockout"]}, TABLE).metrics == {"stockout": 1.5}


def test_the_charts_hold_the_values():
    table, history = walks([6] * 10)
    metrics, artifacts = (
        ["mae", "mase", {"coverage": {"level": 0.8}}],
        ["horizon", "quantile_coverage", {"worst_series": {"series": 1}}, "errors"],
    )
    found = ms.compute(
        BY_HORIZON | {"columns": BAND, "metrics": metrics, "artifacts": artifacts},
        table,
        history=history,
        baseline="naive",
    )
    tables = {name: pd.DataFrame(chart.table) for name, chart in found.charts.items()}
    assert tables["horizon"]["mae"].tolist() == pytest.approx([one.value for one in found.values[3::3]])
    assert tables["quantile_coverage"].iloc[-1].tolist() == ["interval", 0.8, pytest.approx(found.metrics["coverage"])]
    each = {name: ms.compute(PLAIN, rows, history=history).metrics["mase"] for name, rows in table.groupby("series")}
    worst = max(each, key=each.get)
    assert tables["worst_series"]["step"].tolist() == list(range(-5, 4))
    assert (
        tables["worst_series"]["target"].tolist()
        == pd.concat([history, table]).set_index("series")["target"][worst].tolist()
    )
    assert " at " in tables["errors"]["id"][0]
    assert found.baseline.charts["worst_series"].table == {}
    assert len(found.figures()) == 4


def test_init_reads_the_names_that_statsforecast_writes(tmp_path):
    names = {
        "series": "unique_id",
        "time": "ds",
        "target": "y",
        "prediction": "ETS",
        "low": "ETS-lo-80",
        "high": "ETS-hi-80",
    }
    backtest()[0].assign(low=0.5, high=1.5).drop(columns="w").rename(columns=names).to_csv(
        tmp_path / "cv.csv", index=False
    )
    (tmp_path / "spec.yaml").write_text(cli("init", tmp_path / "cv.csv", "--task", "forecasting").stdout)
    stated = ms.load_spec(tmp_path / "spec.yaml").definition
    roles = {role: name for role, name in names.items() if role not in ("low", "high")}
    assert stated["columns"] == roles | {"cutoff": "cutoff", "quantiles": {"0.1": "ETS-lo-80", "0.9": "ETS-hi-80"}}
    assert stated["metrics"]["coverage"]["level"] == 0.8
