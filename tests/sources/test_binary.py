from datetime import datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from file_reading import NUMBERS, batches, places, rows
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_metricspec as ms
from mlflow_metricspec.sources import open_source

SPEC = {"task": "regression", "metrics": ["mae"], "slices": ["region"], "columns": {"id": "id"}}
FRAME = pd.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "target": [1.234, 2.5, -3.0, 1e-7],
        "prediction": [1, 3, 0, 2],
        "region": ["a/b", "Zürich", None, "a/b"],
    }
)
WRITERS = {
    "data.csv": lambda path: FRAME.to_csv(path),
    "data.tsv.gz": lambda path: FRAME.to_csv(path, sep="\t", decimal=","),
    "data.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "data.xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1),
    "data.parquet": lambda path: FRAME.convert_dtypes().astype({"region": "category"}).to_parquet(path),
    "indexed.parquet": lambda path: FRAME.set_index("id").to_parquet(path),
    "ranged.parquet": lambda path: FRAME.iloc[:, 1:].set_axis(pd.RangeIndex(1, 5, name="id")).to_parquet(path),
    "partitioned": lambda path: FRAME.to_parquet(path, partition_cols=["region"]),
}


def workbook(path, merge=None, **sheets):
    book = openpyxl.Workbook()
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for row in table:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(path)
    return path


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_frames_result(tmp_path, name):
    WRITERS[name](tmp_path / name)
    result, clean = (ms.compute(SPEC, data).to_dict() for data in (tmp_path / name, FRAME))
    assert result["data"] == clean["data"]
    assert [row["slice"] for row in result["values"]] == [row["slice"] for row in clean["values"]]
    assert [row["value"] for row in result["values"]] == pytest.approx([row["value"] for row in clean["values"]])


def test_a_workbooks_subtotal_is_refused_and_json_lines_have_none(tmp_path):
    names, body = ["region", *NUMBERS], [["w", 1, 2], ["w", 3, 4], ["North West Total", 4, 6], *[["e", 5, 6]] * 6]
    with pytest.raises(ms.DataError, match=r"row 4 of sheet 'data'.*subtotal.*North West Total"):
        rows(workbook(tmp_path / "data.xlsx", data=[names, *body]))
    pd.DataFrame(body, columns=names).to_json(tmp_path / "data.jsonl", orient="records", lines=True)
    assert len(rows(tmp_path / "data.jsonl")) == len(body)


def test_a_folder_is_read_in_natural_order_without_its_markers(tmp_path):
    for number in (10, 2):
        table = pa.table({"target": [Decimal("0.1")] * 3, "prediction": [number] * 3})
        pq.write_table(table, tmp_path / f"part-{number}.parquet", row_group_size=1)
    (tmp_path / "_SUCCESS").touch()
    assert rows(tmp_path, size=2) == [(Decimal("0.1"), 2)] * 3 + [(Decimal("0.1"), 10)] * 3
    assert places(tmp_path, size=2)[5] == f"row 3 of {tmp_path.name}/part-10.parquet"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda folder: FRAME[["target"]].to_parquet(folder / "b.parquet"),
            "b.parquet has no column 'prediction'",
        ),
        (lambda folder: FRAME.to_csv(folder / "b.csv"), "b.csv as Parquet"),
        (lambda folder: (folder / "_delta_log").mkdir(), "Delta table"),
        (lambda folder: (folder / "a.parquet").unlink(), "no Parquet file"),
    ],
)
def test_no_file_of_a_folder_is_passed_over(tmp_path, spoil, message):
    FRAME.to_parquet(tmp_path / "a.parquet")
    spoil(tmp_path)
    with pytest.raises(ms.DataError, match=message):
        rows(tmp_path)


def test_parquet_features_keep_one_type_across_files(tmp_path):
    for year, gap, kind in [(2023, 1, "x"), (2024, None, "y")]:
        (tmp_path / f"year={year}").mkdir()
        columns = {
            "target": [1],
            "gap": pa.array([gap], pa.int64()),
            "kind": pa.array([kind]).dictionary_encode(),
        }
        pq.write_table(pa.table(columns), tmp_path / f"year={year}" / "part.parquet")
    first, second = (b.features for b in batches(tmp_path, {"target": "label"}, 1, ["gap", "kind", "year"]))
    assert first.dtypes.tolist() == second.dtypes.tolist()
    assert first["gap"].dtype == "float64"
    assert second["kind"].cat.codes.tolist() == [1]
    assert second["year"].tolist() == [2024]


def test_parquet_features_keep_their_pandas_types(tmp_path):
    frame = FRAME.convert_dtypes().assign(id=pd.array([1, None, 3, 4], dtype="Int64"))
    frame.to_parquet(tmp_path / "data.parquet")
    (batch,) = batches(tmp_path / "data.parquet", features=["id", "prediction"])
    pd.testing.assert_frame_equal(batch.features, frame[["id", "prediction"]])


def test_a_sheet_is_found_by_its_columns_and_keeps_its_row_numbers(tmp_path):
    table = [["Report"], [], ["Target", "prediction"], [1.234, "2,5"], [], [2.5, "n/a"]]
    path = workbook(tmp_path / "b.xlsx", notes=[["Read me"]], data=table)
    assert rows(path) == [(1.234, 2.5), (2.5, None)]
    assert places(path) == [f"row {row} of sheet 'data' in b.xlsx" for row in (4, 6)]


def test_two_likely_sheets_and_a_total_need_options(tmp_path):
    header = ["name", *NUMBERS]
    path = workbook(tmp_path / "b.xlsx", a=[header, ["x", 1, 2]], b=[header, ["x", 3, 4], ["Total", 3, 4]])
    for options, message in [
        ({}, "--sheet"),
        ({"sheet": "c"}, "no sheet 'c'"),
        ({"sheet": "b"}, "row 3.*totals"),
    ]:
        with pytest.raises(ms.DataError, match=message):
            rows(path, **options)
    assert rows(path, sheet="b", skip_footer=1) == [(3, 4)]


def test_cells_read_as_they_are_shown(tmp_path):
    table = [["region", "label", "day"], ["west", 1, datetime(2024, 1, 2)], [None, True, "01"]]
    path = workbook(tmp_path / "b.xlsx", merge="A2:A3", data=table)
    wanted = {"region": "key", "label": "label", "day": "key"}
    assert rows(path, wanted) == [("west", "1", "2024-01-02"), ("west", "true", "01")]


@settings(max_examples=150)
@given(st.sampled_from(["data.parquet", "data.xlsx", "data.tsv.gz"]), st.floats(0, 1), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, name, share, patch):
    whole, damaged = (tmp_path_factory.getbasetemp() / f"{state}-{name}" for state in ("whole", "damaged"))
    if not whole.exists():
        WRITERS[name](whole)
    content = whole.read_bytes()
    at = int(share * len(content))
    damaged.write_bytes(content[:at] + (patch and patch + content[at + len(patch) :]))
    try:
        source = open_source(damaged, list(NUMBERS))
        for batch in source.batches(dict.fromkeys(source.names, "key"), 2):
            assert {len(column) for column in batch.columns.values()} == {len(batch)}
    except ms.MetricSpecError as error:
        assert damaged.name in str(error)
