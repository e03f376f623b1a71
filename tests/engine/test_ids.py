"""A value is the same id or slice from every source, and repeated ids are refused."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from outcomes import refused
from spec_helpers import python

import mlflow_metricspec as ms
from mlflow_metricspec.core import limits
from mlflow_metricspec.engine.scan import Scan

ROWS = 200
SPEC = {"task": "regression", "metrics": ["mae"], "columns": {"id": "id"}, "intervals": {}, "artifacts": []}
TABLE = pd.DataFrame(dict(zip(["target", "prediction"], np.random.default_rng(0).normal(size=(2, ROWS)), strict=True)))
HOURS = pd.date_range("2026-01-30", periods=ROWS, freq="h")


def compute_from_every_source(table, spec, folder):
    """Return the spec's result on the table in memory, and on each kind of file that can hold its columns."""
    table.to_csv(folder / "pandas.csv", index=False)
    table.to_parquet(folder / "a.parquet")
    sources = [table, pa.table(table), folder / "pandas.csv", folder / "a.parquet"]
    if not any(isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype) for dtype in table.dtypes):
        pl.from_pandas(table).write_csv(folder / "polars.csv")
        pyarrow.csv.write_csv(pa.table(table), folder / "arrow.csv")
        table.to_json(folder / "a.json", orient="records", date_format="iso", date_unit="ns", double_precision=15)
        sources += [folder / "polars.csv", folder / "arrow.csv", folder / "a.json"]
    return [ms.compute(spec, source) for source in sources]


@pytest.mark.parametrize(
    "values",
    [
        HOURS,
        HOURS.tz_localize("UTC"),
        HOURS + pd.Timedelta("120ms"),
        HOURS.as_unit("ns") + pd.Timedelta("7ns"),
        pd.date_range("2026-01-30", periods=ROWS),
        pd.period_range("2010-01", periods=ROWS, freq="M"),
        HOURS.to_period("h"),
        pd.interval_range(0, ROWS),
        -np.arange(ROWS, dtype=float),
    ],
    ids=["naive", "utc", "milli", "nano", "days", "months", "hours", "intervals", "minus zero"],
)
def test_ids_clusters_and_slices_are_the_same_from_every_source(values, tmp_path):
    table = TABLE.assign(target=TABLE["target"].round(6), id=values, part=values[np.arange(ROWS) % 3])
    spec = SPEC | {"slices": ["part"], "intervals": {"cluster": "id"}}
    first, *others = compute_from_every_source(table, spec, tmp_path)
    assert [result.data for result in others] == [first.data] * len(others)


def test_a_pandas_period_in_a_parquet_file_keeps_its_name_in_a_fresh_process(tmp_path):
    TABLE.assign(id=range(ROWS), month=pd.Period("2024-11")).to_parquet(tmp_path / "a.parquet")
    code = """
        import sys, json, mlflow_metricspec as ms
        print(ms.compute(json.loads(sys.argv[1]), sys.argv[2]).values[1].slice_description)
    """
    assert python(code, json.dumps(SPEC | {"slices": ["month"]}), tmp_path / "a.parquet").stdout == "month = 2024-11\n"


def test_minus_zero_and_zero_are_one_slice(tmp_path):
    (tmp_path / "a.csv").write_text("target,prediction,change\n1,2,-0.0\n1,4,0.0\n1,1,-0\n")
    result = ms.compute({"task": "regression", "metrics": ["mae"], "slices": ["change"]}, tmp_path / "a.csv")
    assert [(value.slice_description, value.rows) for value in result.values[1:]] == [("change = 0", 3)]


def test_repeated_ids_are_refused_unless_they_are_the_cluster(monkeypatch):
    monkeypatch.setattr(Scan, "batch_rows", 7)
    table = TABLE.assign(id=np.arange(ROWS) % 197, part=np.arange(ROWS) % 2)
    with refused("repeated_ids", "Column 'id' holds [012] in row [123]"):
        ms.compute(SPEC | {"slices": ["part"], "baseline": "constant"}, table)
    assert ms.compute(SPEC | {"intervals": {"cluster": "id"}}, table, baseline="constant").data.rows == ROWS
    assert ms.compute(SPEC, table[:197]).data.rows == 197


def test_repeated_ids_are_found_in_a_sample_when_there_are_too_many_to_check(monkeypatch):
    monkeypatch.setattr(limits, "CHECKED_IDS", 5000)
    monkeypatch.setattr(Scan, "batch_rows", 3000)
    with refused("repeated_ids"):
        ms.compute(
            SPEC, {"id": np.arange(40_000) % 30_000, "target": np.arange(40_000), "prediction": np.zeros(40_000)}
        )
