"""Many small Parquet files are read in batches that span them."""

import numpy as np
import pandas as pd
import pytest

import mlflow_metricspec as ms
from mlflow_metricspec.sources import open_source

SPEC = {"task": "regression", "metrics": ["mae", "median_absolute_error"], "slices": ["shop"], "intervals": {}}


def written(folder, parts):
    folder.mkdir()
    for at, part in enumerate(parts):
        part.to_parquet(folder / f"part-{at}.parquet")
    return folder


def parts_of(count, rows=40):
    random = np.random.default_rng(0)
    return [
        pd.DataFrame(
            {
                "target": random.normal(size=rows),
                "prediction": random.normal(size=rows),
                "shop": pd.Categorical([f"shop {5 * at + row % 5}" for row in range(rows)]),
            }
        )
        for at in range(count)
    ]


def test_they_give_the_result_of_one_table(tmp_path):
    parts = parts_of(30)  # with more categories in all than one file's codes can count
    folder = written(tmp_path / "parts", parts)
    sizes = [len(batch) for batch in open_source(folder, ()).batches({"shop": "key"}, 500)]
    assert sizes == [480, 480, 240]
    ours, whole = (ms.compute(SPEC, data) for data in (folder, pd.concat(parts, ignore_index=True)))
    assert ours.data == whole.data
    pd.testing.assert_frame_equal(ours.to_frame(), whole.to_frame())


def test_a_fault_is_placed_in_its_own_file(tmp_path):
    parts = parts_of(12)
    parts[10].loc[6, "target"] = np.inf
    with pytest.raises(ms.DataError, match=r"in row 7 of parts/part-10\.parquet"):
        ms.compute(SPEC, written(tmp_path / "parts", parts))


def test_files_of_other_types_stay_apart(tmp_path):
    parts = [part.assign(x=np.arange(40)) for part in parts_of(6)]
    parts[2] = parts[2].astype({"target": np.float32})
    parts[4] = parts[4].astype({"x": "Int64"})
    batches = list(open_source(written(tmp_path / "parts", parts), ()).batches({"target": "number"}, 500, ["x"]))
    assert [len(batch) for batch in batches] == [80, 40, 40, 40, 40]
    assert [str(batch.features["x"].dtype) for batch in batches] == ["int64", "int64", "int64", "Int64", "int64"]
