"""The time and the memory that the rows behind a number add to an evaluation. Run it as `speed.py examples`."""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import tables
from large_files import run_process
from printing import print_row

import mlflow_metricspec as ms
from mlflow_metricspec.api import evaluation

ROWS = 10_000_000
CALLS = 2
TEXT_CHARACTERS = 100
FILE_PIECE_ROWS = 250_000
RATINGS = {"task": "ratings", "columns": {"id": "id"}, "metrics": {"mean": {"column": "passed", "better": "higher"}}}


def examples() -> None:
    """Print what `changes` and `examples` add to the time of each task, and then the peak memory on Parquet files."""
    print_times()
    print()
    print_peak_memory()


def time_evaluation_and_scan(spec: Any, data: Any, **options: Any) -> tuple[float, float]:
    """Return the best seconds of an evaluation without its scan of the rows' losses, and of that scan.

    No option turns the scan off if there is a baseline, so it is timed within the evaluation.
    """
    add_changes_and_examples = evaluation.add_changes_and_examples
    scan_seconds, other_seconds = [], []

    def time_scan(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = add_changes_and_examples(*arguments)
        scan_seconds.append(time.perf_counter() - start)
        return result

    with mock.patch.object(evaluation, "add_changes_and_examples", time_scan):
        for _ in range(CALLS):
            start = time.perf_counter()
            ms.compute(spec, data, **options)
            other_seconds.append(time.perf_counter() - start - scan_seconds[-1])
    return min(other_seconds), min(scan_seconds)


def print_costs(title: str, spec: Any, data: Any, baseline: str | None, history: Any = None) -> None:
    options = {"baseline": baseline, "history": history}
    seconds, examples_seconds = time_evaluation_and_scan(spec, data, examples=20, **options)
    changes_cost = ""
    if baseline:
        seconds_again, changes_seconds = time_evaluation_and_scan(spec, data, **options)
        seconds = min(seconds, seconds_again)
        changes_cost = f"{changes_seconds / seconds:+.0%}"
        title += ", with a baseline"
    print_row(title, f"{seconds:.2f} s", changes_cost, f"{examples_seconds / seconds:+.0%}")


def print_times() -> None:
    print_row(f"{ROWS:,} rows", "without either", "with `changes`", "with `examples`", header=True)
    noise = np.random.default_rng(3).lognormal(0, 0.2, ROWS)
    regression = tables.regression(ROWS)
    regression["old"] = regression["target"] * noise
    binary = tables.binary(ROWS)
    binary["old"] = binary["score"] ** noise
    cases = [
        ("Nine regression metrics", tables.REGRESSION, regression),
        ("Nine binary metrics, intervals", tables.BINARY | {"intervals": {}}, binary),
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        for title, spec, table in cases:
            table.to_parquet(path)
            for form, data in (("in memory", table), ("Parquet", path)):
                for baseline in (None, "column:old"):
                    print_costs(f"{title}, {form}", spec, data, baseline)
    print_costs(
        "MAE alone, no charts", {"task": "regression", "metrics": ["mae"], "artifacts": []}, regression, "column:old"
    )

    for title, spec, table, history in draw_other_tasks():
        print_costs(title, spec, table, "column:old", history)


def draw_other_tasks() -> Iterator[tuple[str, Any, pd.DataFrame, pd.DataFrame | None]]:
    """Yield a title, a spec, a table with the baseline's column `old`, and any history, for the remaining tasks."""
    rng, row = np.random.default_rng(0), np.arange(ROWS)
    table = tables.predicted_labels(ROWS, 20)
    spec = {"task": "multiclass", "metrics": ["accuracy", "f1"], "intervals": {}}
    yield "20 classes, labels only, intervals", spec, table.assign(old=table["prediction"].to_numpy()[::-1]), None

    def draw_lists() -> pd.arrays.ArrowExtensionArray:
        return pd.arrays.ArrowExtensionArray(pa.FixedSizeListArray.from_arrays(rng.integers(2, size=3 * ROWS), 3))

    table = pd.DataFrame({name: draw_lists() for name in ("target", "prediction", "old")})
    yield "3 labels, intervals", spec | {"task": "multilabel", "classes": ["a", "b", "c"]}, table, None

    new, old, truth = rng.random((3, ROWS))
    table = pd.DataFrame(
        {"query": row // 100, "item": row % 100, "target": 1 * (truth < 0.1), "score": new, "old": old}
    )
    yield "Queries of 100 items", "builtin:ranking", table, None

    table = pd.DataFrame({"series": row // 25, "time": row % 25 + 25, "target": truth, "prediction": new, "old": old})
    yield "Series of 25 steps", "builtin:forecasting", table, table[["series", "target"]].assign(time=row % 25)

    table = pd.DataFrame({"id": row // 5, "passed": new < 0.7, "old": old < 0.7})
    yield "Questions of 5 samples, intervals", RATINGS | {"intervals": {}}, table, None


def print_peak_memory() -> None:
    """Print the peak memory of the command, with a baseline and with examples that show a column of text."""
    sizes = (ROWS // 5, ROWS)
    print_row("Peak memory on Parquet", *(f"{rows:,} rows" for rows in sizes), header=True)
    specs = {
        "Regression": {"task": "regression", "metrics": ["mae"]},
        "Ratings, each question's samples together": RATINGS,
        "Ratings, the samples scattered": RATINGS | {"columns": {"id": "scattered_id"}},
    }
    with tempfile.TemporaryDirectory() as folder:
        paths = [write_table_with_text(Path(folder, f"{rows}.parquet"), rows) for rows in sizes]
        spec_path = Path(folder, "spec.yaml")
        for title, spec in specs.items():
            spec_path.write_text(json.dumps(spec | {"examples": {"columns": ["text"]}}))
            command = [Path(sys.executable).with_name("metricspec"), "run", spec_path, "--no-log", "--format", "json"]
            cells = []
            for path in paths:
                result, _, megabytes = run_process([*command, path, "--baseline", "column:old"])
                assert len(result["examples"]["broken"][0]["columns"]["text"]) == TEXT_CHARACTERS
                cells.append(f"{megabytes:,.0f} MB")
            print_row(title, *cells)


def write_table_with_text(path: Path, rows: int) -> Path:
    """Write a file that serves a regression and ratings alike, piece by piece, and return its path."""

    def draw_piece(start: int) -> pa.Table:
        row = np.arange(start, min(start + FILE_PIECE_ROWS, rows))
        target, new, old = np.random.default_rng(start).random((3, len(row)))
        text = pc.ascii_lpad(pa.array(row).cast(pa.string()), TEXT_CHARACTERS, "x")
        ids = {"id": row // 5, "scattered_id": row % (rows // 5)}
        return pa.table({**ids, "target": target, "prediction": new, "passed": new, "old": old, "text": text})

    with pq.ParquetWriter(path, draw_piece(0).schema, use_dictionary=False) as writer:
        for start in range(0, rows, FILE_PIECE_ROWS):
            writer.write_table(draw_piece(start))
    return path
