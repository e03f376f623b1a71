"""Tests of reading a workbook: the choice of a sheet, its cells, and its totals."""

from datetime import datetime

import openpyxl
import pandas as pd
import pytest
from file_reading import NUMERIC_COLUMNS, read_locations, read_rows

import mlflow_metricspec as ms


def save_workbook(path, merge=None, **sheets):
    """Save each keyword's rows as a sheet of that name, merging the cell range `merge`, and return the path."""
    book = openpyxl.Workbook()
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for row in table:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(path)
    return path


def test_a_sheet_is_found_by_its_columns_and_keeps_its_row_numbers(tmp_path):
    table = [["Report"], [], ["Target", "prediction"], [1.234, "2,5"], [], [2.5, "n/a"]]
    path = save_workbook(tmp_path / "b.xlsx", notes=[["Read me"]], data=table)
    assert read_rows(path) == [(1.234, 2.5), (2.5, None)]
    assert read_locations(path) == [f"row {row} of sheet 'data' in b.xlsx" for row in (4, 6)]


def test_an_ambiguous_sheet_or_a_totals_row_is_refused_until_an_option_settles_it(tmp_path):
    header = ["name", *NUMERIC_COLUMNS]
    path = save_workbook(tmp_path / "b.xlsx", a=[header, ["x", 1, 2]], b=[header, ["x", 3, 4], ["Total", 3, 4]])
    for options, message in [
        ({}, "--sheet"),
        ({"sheet": "c"}, "no sheet 'c'"),
        ({"sheet": "b"}, "row 3.*totals"),
    ]:
        with pytest.raises(ms.DataError, match=message):
            read_rows(path, **options)
    assert read_rows(path, sheet="b", skip_footer=1) == [(3, 4)]


def test_merged_boolean_and_date_cells_are_read_as_excel_shows_them(tmp_path):
    table = [["region", "label", "day"], ["west", 1, datetime(2024, 1, 2)], [None, True, "01"]]
    path = save_workbook(tmp_path / "b.xlsx", merge="A2:A3", data=table)
    wanted = {"region": "key", "label": "label", "day": "key"}
    assert read_rows(path, wanted) == [("west", "1", "2024-01-02"), ("west", "true", "01")]


def test_a_subtotal_is_refused_in_a_workbook_but_is_data_in_json_lines(tmp_path):
    names = ["region", *NUMERIC_COLUMNS]
    body = [["w", 1, 2], ["w", 3, 4], ["North West Total", 4, 6], *[["e", 5, 6]] * 6]
    with pytest.raises(ms.DataError, match=r"row 4 of sheet 'data'.*subtotal.*North West Total"):
        read_rows(save_workbook(tmp_path / "data.xlsx", data=[names, *body]))
    pd.DataFrame(body, columns=names).to_json(tmp_path / "data.jsonl", orient="records", lines=True)
    assert len(read_rows(tmp_path / "data.jsonl")) == len(body)
