"""The grouping stage: whole row groups from tables in any order, and a stream from sorted ones."""

import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_metricspec as ms
from mlflow_metricspec.engine.scan import Scan
from mlflow_metricspec.engine.spark_row_groups import _whole_row_groups
from mlflow_metricspec.sources import open_source
from mlflow_metricspec.sources.parquet import ParquetSource
from mlflow_metricspec.table.cells import Cells, _text_seeds
from mlflow_metricspec.table.grouping import KeyRuns, arrangements, batch_row_groups

KEYS = st.lists(st.integers(0, 6), max_size=25)


@settings(max_examples=200)
@given(KEYS.filter(len), KEYS, st.booleans(), st.integers(1, 9))
def test_each_row_arrives_once_with_its_whole_bundle_and_its_place(ours, theirs, ordered, size):
    keys = [sorted(one) if ordered else one for one in (ours, theirs)]
    tables = [
        open_source({"key": pa.array(map(spell, one)), "row": range(len(one))}, ())
        for one, spell in zip(keys, (int, str), strict=True)
    ]
    wanted = {"key": "key", "row": "key"}
    arranged = arrangements([KeyRuns.of(one.batches(wanted, 4), "key", "query") for one in tables])
    assert not ordered or [one.order for one in arranged] == [None, None]
    found = []
    for batch in batch_row_groups([(one.batches(wanted, 3), wanted) for one in tables], arranged, size):
        sides = [(one, one.columns["row"].to_pylist()) for one in (batch, batch.auxiliary)]
        assert all(one.place(at) == f"row {row + 1}" for one, rows in sides for at, row in enumerate(rows))
        found += [
            [rows[one.bounds[at] : one.bounds[at + 1]] for one, rows in sides] for at in range(len(batch.bounds) - 1)
        ]
    expected = [[[row for row, other in enumerate(one) if other == key] for one in keys] for key in {*ours, *theirs}]
    assert sorted(found) == sorted(expected)


@given(KEYS, st.integers(1, 5), st.integers(1, 9))
def test_sparks_records_are_cut_between_bundles(keys, record_rows, size):
    records = pa.table({"row_group": pa.array(sorted(keys), pa.int64())}).to_batches(record_rows)
    pieces = [table["row_group"].to_pylist() for table in _whole_row_groups(iter(records), size)]
    assert [key for piece in pieces for key in piece] == sorted(keys)
    assert sum(len(set(piece)) for piece in pieces) == len(set(keys))


def test_sorted_files_stream(tmp_path, monkeypatch):
    series, time = (one.ravel() for one in np.indices((400, 10)))
    whole = pd.DataFrame({"series": series, "time": time, "target": np.sin(series + time), "prediction": 0.0})
    whole[(time >= 8) & (series % 3 > 0)].to_parquet(tmp_path / "data.parquet", row_group_size=50)
    whole[time < 8].to_parquet(tmp_path / "history.parquet", row_group_size=50)
    whole[time < 8].sort_values("time").to_parquet(tmp_path / "by_time.parquet", row_group_size=50)
    read, alive, held = ParquetSource.batches, weakref.WeakValueDictionary(), []

    def watched(self, wanted, size, features=()):
        for batch in read(self, wanted, 50, features):
            alive[id(batch.place)] = batch.place  # whatever holds a batch's rows holds their places
            held.append(len(alive))
            yield batch

    monkeypatch.setattr(ParquetSource, "batches", watched)
    monkeypatch.setattr(Scan, "batch_rows", 50)
    monkeypatch.setattr("mlflow_metricspec.core.threads.WORKERS", 2)
    streamed = ms.compute("builtin:forecasting", tmp_path / "data.parquet", history=tmp_path / "history.parquet")
    assert max(held) < 16
    unsorted = ms.compute("builtin:forecasting", tmp_path / "data.parquet", history=tmp_path / "by_time.parquet")
    assert max(held) >= 64
    pd.testing.assert_frame_equal(streamed.to_frame(), unsorted.to_frame())


def test_a_table_that_changes_between_readings_is_refused():
    wanted, runs = {"key": "key"}, KeyRuns(np.array([1, 2], np.uint64), np.array([2, 2]))
    for rows in (3, 5):
        with pytest.raises(ms.DataError, match="changed between two readings"):
            list(
                batch_row_groups(
                    [(open_source({"key": range(rows)}, ()).batches(wanted, 2), wanted)], arrangements([runs]), 2
                )
            )


@given(
    st.lists(
        st.text("019a:Z-. ", min_size=1, max_size=20).filter(str.strip).filter(lambda text: "-0" not in text),
        min_size=1,
        max_size=3,
    )
)
def test_the_quick_hash_of_plain_ids_is_the_general_one(ids):
    assert (
        Cells("id", pa.array(ids), str).seeds().tolist() == _text_seeds(pa.array([one.strip() for one in ids])).tolist()
    )
