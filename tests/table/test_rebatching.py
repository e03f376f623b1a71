"""Batches are cut and joined without a change to any row or to its location, by which messages name it."""

import pyarrow as pa
import pytest

import mlflow_metricspec as ms
from mlflow_metricspec.table.batch import Batch, BatchStream, concat_columns, rebatch


def make_batches(*lengths):
    """Yield batches of numbered rows. The location of row 3 of batch 1 is "1:3"."""
    start = 0
    for number, length in enumerate(lengths):
        yield Batch({"row": pa.array(range(start, start + length), pa.int64())}, start, f"{number}:{{}}".format)
        start += length


def test_rebatch_cuts_large_batches_and_joins_small_ones():
    batches = list(rebatch(make_batches(1, 2, 0, 9, 1), 4))
    assert [batch.columns["row"].to_pylist() for batch in batches] == [[0, 1, 2], [3, 4, 5, 6], [7, 8, 9, 10], [11, 12]]
    assert [batch.start for batch in batches] == [0, 3, 7, 11]
    assert [batch.locate(len(batch) - 1) for batch in batches] == ["1:1", "3:3", "3:7", "4:0"]


def test_a_stream_hands_out_runs_of_any_length_until_too_few_rows_are_left():
    stream = BatchStream(make_batches(3, 0, 4))
    runs = [stream.take(rows) for rows in (1, 4, 1)]
    assert [run.columns["row"].to_pylist() for run in runs] == [[0], [1, 2, 3, 4], [5]]
    assert [runs[1].locate(row) for row in (0, 3)] == ["0:1", "2:1"]
    assert stream.take(2) is None


def test_joined_categories_may_outgrow_the_pieces_narrow_codes():
    codes = pa.array(range(100), pa.int8())
    pieces = [pa.DictionaryArray.from_arrays(codes, [f"{letter}{index}" for index in range(100)]) for letter in "ab"]
    assert concat_columns("city", pieces).to_pylist() == pieces[0].to_pylist() + pieces[1].to_pylist()


def test_integers_join_with_floats_but_not_with_text():
    assert concat_columns("x", [pa.array([1]), pa.array([2.5])]).to_pylist() == [1, 2.5]
    with pytest.raises(ms.DataError, match="Column 'x' has several types"):
        concat_columns("x", [pa.array([1]), pa.array(["a"])])
