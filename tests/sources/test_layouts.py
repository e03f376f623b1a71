"""Files that hold more than their rows, the same column twice, or another format."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.io import savemat

import mlflow_metricspec as ms

SPEC = {"task": "regression", "metrics": ["mae"], "artifacts": []}
TABLE = pd.DataFrame({"target": [3, 5], "prediction": [4, 8]})


def mae(data, **options):
    return ms.compute(SPEC, data, **options).metrics["mae"]


def saved(folder, text, name="data.csv"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    ("marker", "name"),
    [
        ("_delta_log/00.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/00001-a.metadata.json", "Iceberg"),
    ],
)
@pytest.mark.parametrize("folder", [".", "table", "table/data", "table/data/day=1", "link"])
def test_every_way_into_a_table_format_is_refused(tmp_path, marker, name, folder):
    (inner := tmp_path / "table" / "data" / "day=1").mkdir(parents=True)
    TABLE.to_parquet(inner / "part-0.parquet")
    if folder == "link":
        (tmp_path / "link").symlink_to(inner)
    assert mae(tmp_path / folder) == 2
    (tmp_path / "table" / marker).parent.mkdir()
    (tmp_path / "table" / marker).touch()
    with pytest.raises(ms.DataError, match=f"{name} table, whose folder also holds rows that were deleted"):
        mae(tmp_path / folder)


@pytest.mark.parametrize("source", ["pandas", "arrow", "csv", "xlsx"])
def test_a_repeated_column_is_read_if_both_are_equal(tmp_path, source):
    def joined(second):
        names, columns = ["target", "x", "prediction", "target"], [[3, 5], [1, 2], [4, 8], second]
        table = pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)
        if source in ("csv", "xlsx"):
            (table.to_csv if source == "csv" else table.to_excel)(path := tmp_path / f"a.{source}", index=False)
            return path
        return table if source == "pandas" else pa.table(columns, names=names)

    given = []
    assert mae(joined([3.0, 5.0])) == 2
    mae(joined([3, 5]), model=lambda frame: given.append(list(frame)) or frame["x"])
    assert given == [["x"]]
    with pytest.raises(ms.DataError, match=r"'target'.*Rename one"):
        mae(joined([3, 6]))


def test_text_that_starts_like_a_total_is_data_unless_the_numbers_add_up(tmp_path):
    head = "answer,target,prediction\nyes,3,4\nno,9,9\n"
    assert mae(saved(tmp_path, head + "sum(xs),5,7\nTotal: 42,2,3\n")) == 1
    for last in ("Total: 2 rows,12,13", "Total (all),12,6.5", "Total: 2 rows,,", "Total:,1,1"):
        with pytest.raises(ms.DataError, match="totals row"):
            mae(saved(tmp_path, f"{head}{last}\n"))


@pytest.mark.parametrize("indent", [None, 1])
def test_a_json_array_of_records(tmp_path, indent):
    text = TABLE.to_json(orient="records", indent=indent)
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    assert mae(saved(tmp_path, text, "a.json")) == mae(tmp_path / "a.json.gz") == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[{"target": 1, "prediction": 2}, {"target": 1}]', "missing value.*record 2 of"),
        ('[{"target": 1, "prediction": 2}, 7]', "record 2 .*not an object"),
        ('[{"target": 1, "prediction": 2},\n{"target": 1', "JSON array.*line 2"),
        (TABLE.to_json(), "orient='records'"),
        (TABLE.to_json(orient="split"), "orient='records'"),
    ],
)
def test_other_json_is_refused_with_the_place(tmp_path, text, words):
    with pytest.raises(ms.DataError, match=words):
        mae(saved(tmp_path, text, "a.json"))


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (lambda file: np.savez(file, **TABLE), r"\.npz"),
        (lambda file: np.save(file, TABLE.to_numpy()), r"\.npy"),
        (lambda file: file.write(b"% scores\n\n@RELATION a\n@ATTRIBUTE target NUMERIC\n@DATA\n1\n"), "ARFF"),
        (lambda file: pickle.dump(TABLE, file), "pickle"),
        (TABLE.to_feather, "Feather"),
        (lambda file: TABLE.to_stata(file, version=118), "Stata"),
        (lambda file: savemat(file, {"target": [1]}), "MATLAB"),
        (lambda file: TABLE.to_csv(file, compression="bz2"), "bzip2"),
    ],
)
def test_an_unsupported_format_is_named(tmp_path, write, name):
    with (tmp_path / "data").open("wb") as file:
        write(file)
    with pytest.raises(ms.DataError, match=f"{name}.*not a supported format"):
        mae(tmp_path / "data")
