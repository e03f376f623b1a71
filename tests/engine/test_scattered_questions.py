"""Ratings in a file give their `changes` and `examples` in any order of the samples, and the file is never loaded."""

import tempfile

import numpy as np
import pandas as pd
import pytest

import mlflow_metricspec as ms
from mlflow_metricspec.engine.scan import Scan
from mlflow_metricspec.losses import spooling
from mlflow_metricspec.table import row_groups

ROWS = 3000
SPEC = {
    "task": "ratings",
    "columns": {"id": "id"},
    "metrics": {"mean": {"column": "grade", "better": "higher"}},
    "missing": "drop",
    "artifacts": [],
    "slices": ["topic"],
    "gates": [{"metric": "mean", "each": "topic", "at_least": 9}],
    "examples": {"top": 30, "columns": ["text"]},
}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(Scan, "batch_rows", 700)
    monkeypatch.setattr(spooling, "_MAX_INDEXED_RUNS", 1000)


def draw_ratings(questions):
    random = np.random.default_rng(0)
    ids = pd.Series(questions).map("question {}".format).mask(np.arange(ROWS) < 30)
    grade, old = random.integers(1, 4, (2, ROWS))
    topic = pd.Categorical(random.choice(["maths", "law"], ROWS))
    return pd.DataFrame({"id": ids, "grade": grade, "old": old, "topic": topic, "text": map(str, range(ROWS))})


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize(
    "questions",
    [np.arange(ROWS) // 5, np.arange(ROWS), np.arange(ROWS) % 600, np.arange(ROWS) // 10 % 100],
    ids=["together", "one sample each", "scattered", "runs that come back"],
)
def test_a_file_gives_the_counts_of_pandas_and_the_examples_of_a_table_in_memory(tmp_path, questions, suffix):
    table = draw_ratings(questions)
    path = tmp_path / f"ratings.{suffix}"
    getattr(table, f"to_{suffix}")(path, index=False)
    result = ms.compute(SPEC, path, baseline="column:old")

    gains = (table["grade"] - table["old"]).groupby(table["id"]).sum()
    assert dict(result.changes) == {"worse": sum(gains < 0), "better": sum(gains > 0), "same": sum(gains == 0)}
    assert len(result.examples.slices) == 2
    assert result.examples == ms.compute(SPEC, table, baseline="column:old").examples
    pd.testing.assert_frame_equal(ms.per_row(SPEC, path), ms.per_row(SPEC, table))


def test_only_a_small_pile_or_a_single_question_is_in_memory_at_once(tmp_path, monkeypatch):
    table = draw_ratings(np.where(np.arange(ROWS) % 10, np.arange(ROWS) % 600, -1))  # one has a tenth of the rows
    table.to_parquet(tmp_path / "ratings.parquet")
    expected = ms.compute(SPEC, table, baseline="column:old")
    gathered_sizes = []

    def note_size(tables, layouts, size):
        gathered_sizes.append(layouts[0].bounds[-1])
        return row_groups.batch_row_groups(tables, layouts, size)

    monkeypatch.setattr(spooling, "batch_row_groups", note_size)
    monkeypatch.setattr(spooling, "_MAX_PILE_BYTES", 15_000)
    result = ms.compute(SPEC, tmp_path / "ratings.parquet", baseline="column:old")
    assert (result.changes, result.examples) == (expected.changes, expected.examples)
    assert sum(gathered_sizes) == ROWS
    assert max(gathered_sizes) == sum(table["id"] == "question -1")


def test_a_folder_without_room_costs_the_counts_and_not_the_verdict(tmp_path, monkeypatch, caplog):
    draw_ratings(np.arange(ROWS) % 600).to_parquet(tmp_path / "ratings.parquet")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    result = ms.compute(SPEC, tmp_path / "ratings.parquet", baseline="column:old", examples=0)
    assert (result.verdict, result.changes) == ("fail", None)
    assert "Set TMPDIR" in caplog.text


def test_tied_losses_go_to_the_first_rows_of_all_batches():
    table = {"target": np.arange(ROWS) % 3, "prediction": np.zeros(ROWS, int), "old": np.arange(ROWS) % 3}
    table["prediction"][:1390] = table["target"][:1390]
    spec = {"task": "multiclass", "metrics": ["accuracy"], "artifacts": []}
    examples = ms.compute(spec, table, baseline="column:old", examples=20).examples
    first_wrong_rows = (np.flatnonzero(table["target"] != table["prediction"])[:20] + 1).tolist()
    assert [entry.row for entry in examples.worst] == [entry.row for entry in examples.broken] == first_wrong_rows
