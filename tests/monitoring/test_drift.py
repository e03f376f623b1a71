"""The drift of features: their bins, their PSI against a NumPy oracle, and the columns that are refused."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from monitored import open_tables

import mlflow_metricspec as ms
from mlflow_metricspec.core import limits
from mlflow_metricspec.engine import scan
from mlflow_metricspec.monitoring.drift import measure_drift

WEEK, NEXT_WEEK = "2026-W02", "2026-W03"


@pytest.fixture
def random():
    return np.random.default_rng(0)


def make_table(values, day="2026-01-05", **columns):
    """Return a regression's table with the feature `x`. Its rows all lie in one week."""
    outputs = np.random.default_rng(len(values)).normal(size=(2, len(values)))
    days = [day] * len(values)
    return pa.table({"x": values, "target": outputs[0], "prediction": outputs[1], "day": days, **columns})


def make_spec(drift=("x",), **keys):
    monitor = {"time": "day", "period": "week", "drift": list(drift)}
    return {"task": "regression", "metrics": ["mae"], "intervals": {"resamples": 200}, "monitor": monitor, **keys}


def measure(reference_values, values, **keys):
    """Return the drift of one week's values from the reference's."""
    return measure_drift(open_tables(make_spec(**keys), make_table(values), make_table(reference_values)))


def get_shares(drift, period=WEEK):
    return dict(zip(drift.columns["x"].bins, drift.periods[period]["x"].shares, strict=True))


def sum_psi(reference_counts, counts):
    p, q = reference_counts / np.sum(reference_counts), counts / np.sum(counts)
    is_used = p + q > 0
    return np.sum((q - p)[is_used] * np.log(q[is_used] / p[is_used]))


def compute_psi_of_numbers(reference, values):
    edges = np.nanquantile(reference, np.arange(1, 10) / 10)
    codes = [np.where(np.isnan(column), 10, np.digitize(column, edges)) for column in (reference, values)]
    return sum_psi(*(np.bincount(column, minlength=11) for column in codes))


def compute_psi_of_categories(reference, values):
    counts = pd.concat([pd.Series(column).value_counts(dropna=False) for column in (reference, values)], axis=1)
    return sum_psi(*counts.to_numpy().T)


# Numbers


@pytest.mark.parametrize("missing_share", [0, 0.1])
def test_the_psi_of_numbers_is_the_sum_over_the_deciles_and_missing_values(random, missing_share):
    reference, values = random.normal(size=1_003), random.normal(0.4, 1.2, 700)
    reference[random.random(1_003) < missing_share] = np.nan
    values[random.random(700) < 2 * missing_share] = np.nan
    drift = measure(reference, values)
    measured = drift.periods[WEEK]["x"]
    assert measured.psi == pytest.approx(compute_psi_of_numbers(reference, values), rel=1e-12)
    assert 0 < measured.low < measured.psi < measured.high
    assert list(drift.columns) == ["prediction", "x"]
    assert (drift.columns["x"].kind, drift.columns["x"].is_output) == ("numbers", False)


def test_whole_numbers_that_equal_a_decile_lie_in_the_bin_above_it(random):
    reference, values = random.integers(18, 80, 2_000), random.integers(18, 90, 900)
    drift = measure(reference, values)
    assert drift.periods[WEEK]["x"].psi == pytest.approx(compute_psi_of_numbers(reference, values))


def test_bins_are_named_by_short_edges():
    drift = measure(np.linspace(0, 2_000 / 3, 1_001), [1.0])
    assert drift.columns["x"].bins[:3] == ["<66.7", "[66.7, 133)", "[133, 200)"]
    assert drift.columns["x"].bins[-2:] == [">=600", "(missing)"]


def test_a_value_that_fills_every_decile_does_not_hide_the_others(random):
    reference = np.where(np.arange(2_000) < 100, random.lognormal(size=2_000), 0)
    values = np.where(np.arange(1_000) < 400, random.lognormal(size=1_000), 0)
    drift = measure(reference, values)
    assert get_shares(drift) == {"<0": 0, "0": 0.6, ">0": 0.4, "(missing)": 0}
    assert drift.periods[WEEK]["x"].psi == pytest.approx(sum_psi(np.array([95, 5]), np.array([60, 40])))


@pytest.mark.parametrize("types", [(np.float32, np.float64), (np.float64, np.float32)])
def test_a_tied_value_stays_in_its_bin_in_another_precision(random, types):
    numbers = np.where(np.arange(1_000) < 500, 0.7, random.random(1_000))
    drift = measure(numbers.astype(types[0]), numbers.astype(types[1]))
    assert get_shares(drift)["0.7"] == 0.5
    assert drift.periods[WEEK]["x"].psi == 0


def test_infinities_lie_in_the_outer_bins(random):
    reference = np.concatenate([random.normal(size=700), np.full(300, np.inf)])
    shares = list(get_shares(measure(reference, [-np.inf, np.inf, np.inf, np.inf])).values())
    assert shares == [0.25, *[0] * 8, 0.75, 0]


def test_numbers_as_text_are_the_same_numbers(random):
    reference, values = random.normal(size=500).round(3), random.normal(0.5, size=300).round(3)
    reference[:20] = values[:30] = np.nan
    reference_texts, texts = ([str(number).replace("nan", "NA") for number in column] for column in (reference, values))
    expected = pytest.approx(compute_psi_of_numbers(reference, values))
    assert measure(reference_texts, values).periods[WEEK]["x"].psi == expected
    assert measure(reference, texts).periods[WEEK]["x"].psi == expected


def test_a_word_in_a_column_of_numbers_is_an_error_that_names_its_row(random):
    with pytest.raises(ms.DataError, match="Column 'x' holds 'high' in row 2, which is not a number"):
        measure(random.normal(size=100), ["0.5", "high"])


@pytest.mark.parametrize(
    "convert",
    [
        lambda times: times.date,
        lambda times: times.strftime("%Y-%m-%d").tolist(),
        lambda times: times.strftime("%Y-%m-%dT%H:%M:%SZ").tolist(),
        lambda times: pa.array(times.tz_localize("UTC").tz_convert("Asia/Tokyo")),
    ],
)
def test_dates_are_binned_by_their_deciles_however_they_are_stored(random, convert):
    reference, values = random.integers(0, 1_000, 800), random.integers(0, 1_300, 500)
    reference_times, times = (pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D") for days in (reference, values))
    for drift in (measure(reference_times, convert(times)), measure(convert(reference_times), times)):
        assert drift.periods[WEEK]["x"].psi == pytest.approx(compute_psi_of_numbers(reference, values))
        assert drift.columns["x"].bins[0].startswith("<2020-04-")


def test_dates_that_can_be_read_in_two_ways_are_refused():
    with pytest.raises(ms.DataError, match="must all be written like 2026-01-31"):
        measure(["03/04/2025", "04/05/2025"] * 20, ["03/04/2025"])


def test_durations_compare_across_units(random):
    seconds = random.integers(0, 300, 500)
    drift = measure(pa.array(seconds, pa.duration("s")), pa.array(seconds * 10**9, pa.duration("ns")))
    assert drift.periods[WEEK]["x"].psi == 0


# Categories


@pytest.mark.parametrize("categories", [["north", "south", None], [True, False], [1, 2, 3, 5, 8], ["01", "1", "001"]])
def test_the_psi_of_categories_is_the_sum_over_them(random, categories):
    chances = np.arange(1, len(categories) + 1)
    reference = random.choice(np.array(categories, object), 900).tolist()
    values = random.choice(np.array(categories, object), 600, p=chances / chances.sum()).tolist()
    drift = measure(reference, values)
    assert drift.columns["x"].kind == "categories"
    assert drift.periods[WEEK]["x"].psi == pytest.approx(compute_psi_of_categories(reference, values))
    assert drift.findings[WEEK] == {}


@pytest.mark.parametrize(
    "values",
    [[0, 1, 1, None], [0.0, 1.0, 1.0, np.nan], ["0", "1.0", "1", "NaN"], [False, True, True, None]],
)
def test_a_code_is_one_category_whatever_its_type(values):
    for drift in (measure([0, 1, 1, None] * 10, values), measure(values * 10, [0, 1, 1, None])):
        assert drift.periods[WEEK]["x"].shares == [0.25, 0.5, 0, 0.25]
        assert drift.periods[WEEK]["x"].psi == 0


def test_versions_that_are_equal_as_numbers_stay_apart():
    drift = measure(["3.1", "3.10", "3.9"] * 10, ["3.10", "3.10.1"])
    assert get_shares(drift) == {"3.1": 0, "3.10": 0.5, "3.9": 0, "(new)": 0.5, "(missing)": 0}


def test_a_constant_has_no_drift_until_it_changes():
    unchanged = measure([7.5] * 100, [7.5] * 50).periods[WEEK]["x"]
    assert (unchanged.psi, unchanged.low) == (0, 0)
    assert measure([7.5] * 100, [7.6] * 50).periods[WEEK]["x"].low > 1


def test_a_new_category_is_a_finding_and_its_empty_bin_counts_as_half_a_row():
    drift = measure(["a", "b"] * 500, ["a"] * 40 + ["b"] * 40 + ["c"] * 20)
    assert get_shares(drift) == {"a": 0.4, "b": 0.4, "(new)": 0.2, "(missing)": 0}
    assert drift.periods[WEEK]["x"].psi == pytest.approx(2 * -0.1 * np.log(0.8) + (0.2 - 0.0005) * np.log(400))
    assert drift.findings[WEEK] == {"new_category": ["x"]}


def test_a_rare_category_that_a_small_period_lacks_adds_nothing():
    drift = measure(["a"] * 999 + ["b"], ["a"] * 100)
    assert drift.periods[WEEK]["x"].psi == pytest.approx(0.001 * np.log(1 / 0.999))


def draw_long_tail(random, count):
    return [f"city {number}" for number in random.zipf(1.3, count)]


def test_the_new_categories_of_a_long_tail_are_no_drift(random):
    drift = measure(draw_long_tail(random, 3_000), draw_long_tail(random, 3_000))
    assert drift.columns["x"].bins[:1] + drift.columns["x"].bins[-2:] == ["city 1", "(other 10)", "(missing)"]
    assert drift.periods[WEEK]["x"].psi < 0.03
    assert drift.periods[WEEK]["x"].low == 0
    assert drift.findings[WEEK] == {}


def test_a_large_new_category_shows_beside_a_long_tail(random):
    drift = measure(draw_long_tail(random, 3_000), draw_long_tail(random, 2_000) + ["unknown"] * 1_000)
    assert drift.periods[WEEK]["x"].low > 0.5
    assert drift.findings[WEEK] == {"new_category": ["x"]}


def test_a_long_tail_of_customers_is_no_drift(random):
    tables = [
        make_table(np.repeat(draw_long_tail(random, 200), 10), customer=first + np.arange(2_000) // 10)
        for first in (0, 1_000)
    ]
    drift = measure_drift(open_tables(make_spec(intervals={"cluster": "customer"}), *tables))
    assert drift.periods[WEEK]["x"].low == 0


# Missing values and periods


@pytest.mark.parametrize("reference", [np.linspace(0, 1, 200), ["a", "b"] * 100, pd.date_range("2020", periods=200)])
@pytest.mark.parametrize("values", [pa.nulls(50), [np.nan] * 50, pa.nulls(50, pa.string()), [""] * 50])
def test_a_column_that_turns_all_missing_is_a_finding(reference, values):
    drift = measure(reference, values)
    measured = drift.periods[WEEK]["x"]
    assert get_shares(drift)["(missing)"] == 1
    assert 1 < measured.low < measured.psi < measured.high < np.inf
    assert drift.findings[WEEK] == {"column_all_missing": ["x"]}


def test_a_column_that_the_reference_never_fills_drifts_once_it_is_filled():
    assert measure(pa.nulls(100), pa.nulls(50)).periods[WEEK]["x"].psi == 0
    assert get_shares(measure(pa.nulls(100), [0.5, None])) == {"(new)": 0.5, "(missing)": 0.5}


def test_the_watch_has_a_note_for_each_finding_that_quotes_no_cell():
    data = pa.concat_tables([make_table(["secret"] * 50), make_table(pa.nulls(50, pa.string()), "2026-01-19")])
    watch = ms.monitor(make_spec(), data, make_table(["a", "b"] * 50))
    messages = {notice.code: notice.message for notice in watch.notices}
    assert WEEK in messages["new_category"]
    assert "2026-W04" in messages["column_all_missing"]
    assert "secret" not in str(watch.to_dict())
    assert watch.to_dict()["periods"][1]["drift"]["x"]["psi"] is None


def test_a_period_depends_neither_on_other_periods_nor_on_its_labels(random):
    spec = make_spec(columns={"weight": "weight"})
    reference, first, second = (
        make_table(random.normal(size=300), day, weight=random.random(300)).to_pandas()
        for day in ("2026-01-01", "2026-01-05", "2026-01-12")
    )
    alone = measure_drift(open_tables(spec, second, reference)).periods[NEXT_WEEK]["x"]
    shuffled = pd.concat([first, second.assign(target=np.nan)]).sample(frac=1, random_state=0)
    among_others = measure_drift(open_tables(spec, shuffled, reference)).periods[NEXT_WEEK]["x"]
    assert [among_others.psi, among_others.low, among_others.high] == pytest.approx([alone.psi, alone.low, alone.high])


# Weights and clusters


def measure_weighted(reference, reference_weights, values, weights, **keys):
    tables = make_table(values, weight=weights), make_table(reference, weight=reference_weights)
    return measure_drift(open_tables(make_spec(columns={"weight": "weight"}, **keys), *tables))


def test_equal_weights_of_any_size_change_nothing(random):
    reference, values = random.normal(size=503), random.normal(0.3, size=400)
    weighted = measure_weighted(reference, np.full(503, 0.001), values, np.full(400, 70.0)).periods[WEEK]["x"]
    plain = measure(reference, values).periods[WEEK]["x"]
    assert [weighted.psi, weighted.low, weighted.high] == pytest.approx([plain.psi, plain.low, plain.high])


def test_weights_count_in_the_deciles_and_in_the_shares(random):
    reference, values = random.normal(size=4_000), random.normal(size=4_000)
    drift = measure_weighted(reference, np.where(reference > 0, 3, 1), values, np.where(values > 0, 1, 0))
    assert drift.columns["x"].shares[:10] == pytest.approx([0.1] * 10, abs=0.001)
    assert drift.periods[WEEK]["x"].shares[:2] == [0, 0]


def test_a_row_without_a_label_needs_a_weight_unless_rows_are_dropped():
    spec = make_spec(columns={"weight": "weight"})
    reference = make_table(["a", "b"] * 20, weight=[1.0] * 40)
    data = make_table(["a", "a", "b"], weight=[1, 1, None]).to_pandas().assign(target=[0, 1, None])
    with pytest.raises(ms.DataError, match=r"row 3.*every row needs a weight"):
        measure_drift(open_tables(spec, data, reference))
    assert get_shares(measure_drift(open_tables(spec | {"missing": "drop"}, data, reference)))["a"] == 1


def test_weights_that_arrive_with_the_labels_count_in_neither_table():
    reference = make_table(["a", "b"] * 20, id=range(40), weight=[9.0, 1.0] * 20)
    data = make_table(["a", "b"] * 10, id=range(20)).drop(["target"])
    labels = pa.table({"id": [0, 1], "target": [0.5, 1.5], "weight": [9.0, 1.0]})
    drift = measure_drift(open_tables(make_spec(columns={"id": "id", "weight": "weight"}), data, reference, labels))
    assert drift.columns["x"].shares == drift.periods[WEEK]["x"].shares == [0.5, 0.5, 0, 0]


def test_a_column_that_is_constant_within_customers_has_as_many_effective_rows_as_customers(random):
    tables = [
        make_table(np.repeat(random.normal(size=100), 30), customer=first + np.arange(3_000) // 30)
        for first in (0, 100)
    ]
    by_rows = measure_drift(open_tables(make_spec(), *tables))
    by_customers = measure_drift(open_tables(make_spec(intervals={"cluster": "customer"}), *tables))
    assert by_rows.periods[WEEK]["x"].low > 0.05
    assert by_customers.periods[WEEK]["x"].low == 0
    assert by_customers.period_counts[WEEK]["x"].size == pytest.approx(100, rel=0.25)


# Files


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("kind", ["numbers", "codes", "long tail", "late word"])
def test_files_in_small_batches_give_the_same_drift_as_tables(random, tmp_path, monkeypatch, suffix, kind):
    def draw(count):
        if kind == "long tail":
            return draw_long_tail(random, count)
        if kind == "late word":
            return [*map(str, random.integers(0, 30, count - 1)), "other"]
        numbers = random.normal(size=count).round(4) if kind == "numbers" else random.integers(0, 4, count)
        return np.where(random.random(count) < 0.1, np.nan, numbers)

    tables = {"data": make_table(draw(2_500)), "reference": make_table(draw(3_000))}
    expected = measure_drift(open_tables(make_spec(), **tables))
    paths = {name: tmp_path / f"{name}.{suffix}" for name in tables}
    for name, path in paths.items():
        if suffix == "csv":
            tables[name].to_pandas().to_csv(path, index=False)
        else:
            pq.write_table(tables[name], path)
    monkeypatch.setattr(scan, "_USUAL_BATCH_ROWS", 1_024)
    drift = measure_drift(open_tables(make_spec(), **paths))
    assert drift.columns == expected.columns
    assert drift.periods == expected.periods


def test_a_reference_too_large_to_hold_still_has_bins_of_a_tenth(random, tmp_path, monkeypatch):
    pq.write_table(make_table(random.lognormal(size=30_000)), tmp_path / "reference.parquet")
    monkeypatch.setattr(limits, "EXACT_VALUES", 1_000)
    drift = measure_drift(open_tables(make_spec(), make_table([1.0]), tmp_path / "reference.parquet"))
    assert drift.columns["x"].shares[:10] == pytest.approx([0.1] * 10, abs=0.002)


# Columns that are refused


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"u{number}" for number in range(200)], "is an id: the reference has 200 different values in 200 rows"),
        (np.arange(200) + 10**6, "is an id: its whole numbers run on"),
        (np.arange(200) * 5.0, "is an id: its whole numbers run on"),
        (np.arange(200) + 2**62, "is an id"),
        ([str(number) for number in range(200)], "is an id: its whole numbers run on"),
        ([*map(str, np.linspace(0, 1, 199)), "#DIV/0!"], "holds numbers, but also '#DIV/0!'"),
        (["word " * 30, "short"] * 100, "holds free text"),
        ([[1, 2]] * 200, "must hold a single value in each cell"),
        ([{"a": 1}] * 200, "must hold a single value in each cell"),
    ],
)
def test_ids_free_text_and_nested_columns_are_refused(values, message):
    with pytest.raises(ms.DataError, match=message):
        measure(values, values)


@pytest.mark.parametrize("rows", [50, 300, 5_000])
def test_amounts_in_whole_numbers_are_no_ids(random, rows):
    incomes = random.lognormal(10, 0.5, rows).astype(int)
    assert measure(incomes, incomes).periods[WEEK]["x"].psi == 0


def test_a_feature_past_the_limit_of_categories_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "DRIFT_CATEGORIES", 10)
    with pytest.raises(ms.DataError, match="over 10 different values, which is the limit"):
        measure(list("abcdefghijk") * 20, ["a"])


def test_the_id_and_the_time_of_the_spec_are_refused():
    with pytest.raises(ms.SpecError, match="'x' is the id"):
        measure(["a", "b", "c"], ["d", "e"], columns={"id": "x"})
    with pytest.raises(ms.SpecError, match="'day' tells the time"):
        measure(["a", "b"] * 10, ["a"], drift=["day"])


def test_the_error_for_an_absent_column_says_which_table_lacks_it():
    table = make_table(["a", "b"] * 10)
    with pytest.raises(ms.DataError, match=r"In the reference: .* no column 'x' for `monitor\.drift`"):
        ms.monitor(make_spec(), table, table.drop(["x"]))
    with pytest.raises(ms.DataError, match=r"^The data has no column 'x' for `monitor\.drift`"):
        ms.monitor(make_spec(), table.drop(["x"]), table)
