"""Slices that cut a column of dates into calendar periods, or a column of numbers into bins at its quantiles."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spec_helpers import refusal

import mlflow_metricspec as ms
from mlflow_metricspec.core.periods import date_to_period_name, period_name_to_ordinal, period_ordinal_to_date
from mlflow_metricspec.engine.scan import Scan

DAYS = pd.Series(pd.date_range("2024-12-20 23:30", periods=420, freq="D"))
PERIOD_FORMATS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}


def compute_slices(column, **settings):
    """Return the MAE in the slices of a column `x`, which is sliced with these settings."""
    return ms.compute(make_spec(**settings), make_table(column))


def make_spec(**settings):
    return {"task": "regression", "metrics": ["mae"], "slices": {"x": {"min_rows": 0, **settings}}, "artifacts": []}


def make_table(column):
    """Return a table with this column as `x`, in which each row's absolute error is its index."""
    return {"x": column, "target": np.zeros(len(column)), "prediction": np.arange(len(column), dtype=float)}


def list_slice_sizes(result):
    return [(value.slice["x"], value.rows) for value in result.values[1:]]


@pytest.mark.parametrize("period", [*PERIOD_FORMATS, "quarter"])
def test_slices_by_period_match_pandas_and_come_in_time_order(period):
    days = DAYS.sample(frac=1, random_state=0).reset_index(drop=True)
    names = (
        days.dt.strftime(PERIOD_FORMATS[period])
        if period in PERIOD_FORMATS
        else days.dt.to_period("Q").dt.strftime("%Y-Q%q")
    )
    expected = pd.Series(np.arange(len(days), dtype=float)).groupby(names).mean()
    values = compute_slices(days, period=period).values[1:]
    assert [(value.slice["x"], value.value) for value in values] == list(expected.items())


@given(st.dates(), st.sampled_from([*PERIOD_FORMATS, "quarter"]))
def test_the_ordinal_of_a_period_leads_back_to_the_same_period(day, period):
    name = date_to_period_name(day, period)
    ordinal = period_name_to_ordinal(name, period)
    first_day = period_ordinal_to_date(ordinal, period)
    assert date_to_period_name(first_day, period) == name
    assert first_day <= day and (day.year == 9999 or day < period_ordinal_to_date(ordinal + 1, period))


@pytest.mark.parametrize(
    "spell",
    [
        *(
            lambda days, form=form: days.dt.strftime(form)
            for form in (
                *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S-05:00", "%Y/%m/%d", "%Y%m%d"),
                *("%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", " %d-%b-%Y ", "%B %d, %Y", "%d-%b-%y", "%m/%d/%y"),
                "%G-W%V",
                *("%Y-%m-%d %H:%M:%S CEST", "%Y%m%dT%H%M%SZ"),
            )
        ),
        lambda days: days.dt.date,
        lambda days: days.dt.tz_localize("America/New_York"),
        lambda days: days.dt.tz_localize("Asia/Tokyo"),
        lambda days: days.dt.to_period("D"),
        lambda days: days.dt.strftime("%Y%m%d").astype(int),
        lambda days: days.dt.strftime("%Y-%m-%d").astype("category"),
        lambda days: days.astype("datetime64[s]").to_numpy(),
        lambda days: pl.Series(days.to_numpy()).dt.date(),
    ],
)
def test_every_spelling_of_a_date_gives_the_same_weeks(spell):
    assert compute_slices(spell(DAYS), period="week").values == compute_slices(DAYS, period="week").values


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "xlsx"])
def test_dates_in_a_file_give_the_same_weeks_as_in_memory(tmp_path, suffix):
    table = pd.DataFrame(make_table(DAYS.where(DAYS.index > 2)))
    path = tmp_path / f"data.{suffix}"
    if suffix == "jsonl":
        table.to_json(path, orient="records", lines=True, date_format="iso")
    else:
        write = {"csv": table.to_csv, "parquet": table.to_parquet, "xlsx": table.to_excel}[suffix]
        write(path, index=False)
    result = ms.compute(make_spec(period="week"), path)
    assert result.values == ms.compute(make_spec(period="week"), table).values
    assert list_slice_sizes(result)[-1] == (None, 3)


def test_a_date_in_a_later_batch_settles_whether_the_day_or_the_month_comes_first(monkeypatch):
    monkeypatch.setattr(Scan, "batch_rows", 2)
    assert list_slice_sizes(compute_slices(["03/04/2026"] * 5 + ["13/05/2026"], period="month")) == [
        ("2026-04", 5),
        ("2026-05", 1),
    ]
    assert list_slice_sizes(compute_slices(["03/04/2026"] * 5 + ["05/13/2026"], period="month")) == [
        ("2026-03", 5),
        ("2026-05", 1),
    ]
    assert list_slice_sizes(compute_slices(["03/03/2026", "NA", "2026-01-02"], period="month")) == [
        ("2026-01", 1),
        ("2026-03", 1),
        (None, 1),
    ]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["01/01/2026", "03/04/2026"], r"'03/04/2026' in row 2, .* 2026-04-03 \(day first\) or 2026-03-04 \(month"),
        (["25/01/26", "26/01/26"], r"2026-01-25 \(day first\) or 2025-01-26 \(year first\)"),
        (
            ["13/04/2026", "04/13/2026"],
            "two orders: '13/04/2026' in row 1 has the day first, and '04/13/2026' in row 2",
        ),
        (["2026-01-05", "2026-02-30"], "'2026-02-30' in row 2, which is not a date"),
        (["2026-01-05", "soon"], "'soon' in row 2, which is not a date"),
        ([1767225600, 1767225601], "1767225600 in row 1, which is not a date"),
        (["2026-01", "2026-02"], "which is a month, and does not lie in one week"),
    ],
)
def test_an_ambiguous_or_invalid_date_is_refused_with_its_row(column, message):
    with pytest.raises(ms.DataError, match=message):
        compute_slices(column, period="week")


def test_months_quarters_and_years_fall_into_the_periods_that_contain_them():
    column = ["2026-01", "Feb 2026", "2026Q1", "2026-Q2"]
    assert list_slice_sizes(compute_slices(column, period="quarter")) == [("2026-Q1", 3), ("2026-Q2", 1)]
    assert list_slice_sizes(compute_slices(["03/04/2026"], period="year")) == [("2026", 1)]
    assert list_slice_sizes(compute_slices([1969, 2026, 2026], period="year")) == [("1969", 1), ("2026", 2)]


def test_too_many_periods_are_refused():
    with pytest.raises(ms.DataError, match="Choose a longer `period`"):
        compute_slices(pd.date_range("2000-01-01", periods=1001), period="day")


@pytest.mark.parametrize(
    ("rows", "bins", "dtype"), [(1000, 4, "f8"), (99, 3, "f8"), (5000, 10, "f4"), (100, 100, "f8")]
)
def test_quantile_bins_hold_equally_many_rows_and_have_round_edges(rows, bins, dtype):
    column = np.random.default_rng(0).normal(0, 1000, rows).astype(dtype)
    result = compute_slices(column, bins={"quantiles": bins})
    expected = pd.Series(np.arange(rows)).groupby(pd.qcut(column, bins), observed=True).mean()
    assert [value.value for value in result.values[1:]] == pytest.approx(list(expected))
    edges = result.to_dict()["used"]["bins"]["x"]["x"]
    assert compute_slices(column, bins=edges).values == result.values
    assert max(len(f"{abs(edge):g}") for edge in edges) <= 7


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([0] * 9 + [5], [("<5", 9), (">=5", 1)]),
        ([1, 2, 2, 2, 2, 2, 3, 4], [("<2", 1), ("[2, 3)", 5), (">=3", 2)]),
        ([7] * 4, [(">=7", 4)]),
        ([np.nan] * 4, [(None, 4)]),
        ([-np.inf, 1, 2, np.nan, np.inf], [("<2", 2), (">=2", 2), (None, 1)]),
    ],
)
def test_equal_numbers_share_a_quantile_bin(column, expected):
    assert list_slice_sizes(compute_slices(column, bins={"quantiles": 4})) == expected


def test_quantile_edges_cover_all_batches_and_ignore_rows_of_weight_zero(monkeypatch):
    table = pd.DataFrame(make_table(np.arange(400.0))).assign(w=np.arange(400) >= 200)
    spec = make_spec(bins={"quantiles": 4}) | {"columns": {"weight": "w"}}
    monkeypatch.setattr(Scan, "batch_rows", 37)
    result = ms.compute(spec, table, baseline="constant")
    assert result.used.bins == {"x": {"x": [250, 300, 350]}}
    assert all(value.delta is not None for value in result.values)


def test_a_slice_of_several_columns_takes_its_bins_by_column():
    table = make_table(np.arange(8.0)) | {"region": ["b", "a"] * 4}
    result = ms.compute(make_spec(columns=["region", "x"], bins={"x": {"quantiles": 2}}), table)
    assert [(*value.slice.values(), value.value) for value in result.values[1:]] == [
        ("a", "<4", 2),
        ("a", ">=4", 6),
        ("b", "<4", 1),
        ("b", ">=4", 5),
    ]
    assert ms.load_spec(make_spec(bins={"x": [3]})).fingerprint == ms.load_spec(make_spec(bins=[3])).fingerprint


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"period": "weeks"}, "Did you mean 'week'?"),
        ({"period": "week", "bins": [1]}, "without `bins`"),
        ({"period": "week", "columns": ["a", "b"]}, "a single column of dates"),
        ({"bins": {"quantile": 4}}, "Did you mean 'quantiles'?"),
        ({"bins": {"quantiles": 1}}, "must be at least 2"),
        ({"bins": 4}, "a list or a mapping"),
        ({"columns": ["a", "b"], "bins": {"quantiles": 4}}, "Say which"),
        ({"columns": ["a", "b"], "bins": {"c": [1]}}, "unknown column 'c'"),
        ({"columns": ["a", "b"], "bins": {"a": [2, 1]}}, "each above the one before"),
    ],
)
def test_invalid_bins_or_periods_in_a_spec_are_refused(settings, message):
    assert message in refusal(make_spec(**settings))
