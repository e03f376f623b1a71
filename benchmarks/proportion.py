"""Whether cost stays in proportion to the work: with many classes, files or slice values, and for one small run."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import peers
import tables
from printing import print_row
from timing import Timing, require_agreement, time_call

import mlflow_metricspec as ms

MILLION = 1_000_000
EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "data"
BARE_RUN = "import mlflow\nwith mlflow.start_run():\n    mlflow.log_metric('value', 1)"


def _print_ratio(title: str, simple: Timing, hard: Timing) -> None:
    print_row(title, simple, hard, f"{hard.seconds / simple.seconds:.1f}×")


def classes() -> None:
    """Print how the time grows with the number of classes."""
    print_row("Macro F1 with intervals and 4 slices", "100 classes", "1,000 classes", "ratio", header=True)
    spec = {"task": "multiclass", "metrics": ["f1"], "slices": ["region"], "intervals": {}}
    for rows in (100_000, MILLION):
        few, many = (tables.with_regions(tables.predicted_labels(rows, count), 4) for count in (100, 1000))
        _print_ratio(
            f"{rows:,} rows", *(time_call(partial(ms.compute, spec, table), min_calls=3) for table in (few, many))
        )

    print_row("1M predicted labels, five metrics", "scikit-learn", "ours", "ratio", "with intervals", header=True)
    spec = {"task": "multiclass", "metrics": ["accuracy", "precision", "recall", "f1", "jaccard"]}
    for count in (2000, 20_000, 50_000):
        table = tables.predicted_labels(MILLION, count)
        peer_run = time_call(partial(peers.sklearn_labels, table))
        our_run = time_call(partial(ms.compute, spec, table), min_calls=3)
        require_agreement(our_run.outcome.metrics, peer_run.outcome)
        resampled = time_call(partial(ms.compute, spec | {"intervals": {}}, table))
        print_row(f"{count:,} classes", peer_run, our_run, f"{peer_run.seconds / our_run.seconds:.1f}×", resampled)

    print_row("`ovo` AUC of 20,000 rows", "ours", header=True)
    for count in (100, 500, 1000):
        spec = tables.multiclass_spec(count) | {"metrics": {"roc_auc": {"multi_class": "ovo"}}, "artifacts": []}
        run = time_call(partial(_try_compute, spec, tables.multiclass(20_000, count)))
        print_row(f"{count:,} classes", f"{run.outcome} in {run}")


def _try_compute(spec: dict[str, Any], table: pd.DataFrame) -> str:
    try:
        ms.compute(spec, table)
    except ms.DataError:
        return "refused"
    return "done"


def files() -> None:
    """Time the same rows in one Parquet file and in 2,000."""
    print_row("Nine binary metrics, 50 slices, intervals", "one Parquet file", "2,000 files", "ratio", header=True)
    spec = tables.BINARY | {"slices": ["region"], "intervals": {}}
    for rows in (MILLION, 4 * MILLION):
        table = tables.with_regions(tables.binary(rows)).astype({"region": str})
        with tempfile.TemporaryDirectory() as name:
            single_file, folder = Path(name, "whole.parquet"), Path(name, "parts")
            table.to_parquet(single_file, index=False)
            folder.mkdir()
            for index, part in enumerate(np.array_split(np.arange(rows), 2000)):
                table.iloc[part].to_parquet(folder / f"part-{index}.parquet", index=False)
            single_run, folder_run = (
                time_call(partial(ms.compute, spec, path), min_calls=3) for path in (single_file, folder)
            )
        require_agreement(folder_run.outcome.metrics, single_run.outcome.metrics)
        _print_ratio(f"{rows:,} rows", single_run, folder_run)


def stored_size() -> None:
    """Print the size of a saved result with 1,000 slice values."""
    print_row("1M rows, 1,000 slice values, intervals", "metricspec.json", header=True)
    for spec, draw_table in ((tables.BINARY, tables.binary), (tables.REGRESSION, tables.regression)):
        result = ms.compute(
            spec | {"slices": ["region"], "intervals": {}}, tables.with_regions(draw_table(MILLION), 1000)
        )
        with tempfile.TemporaryDirectory() as name:
            path = Path(name, "metricspec.json")
            result.save(path)
            print_row(f"nine {spec['task']} metrics", f"{path.stat().st_size / 1e6:.1f} MB")


def command() -> None:
    """Time the README's command beside one bare MLflow run.

    The two take turns, so that a busy moment slows both. Bytecode is written, since an installed package has it.
    """
    our_command = [Path(sys.executable).with_name("metricspec"), "run", EXAMPLE / "cancer.yaml"]
    commands = [[sys.executable, "-c", BARE_RUN], [*our_command, EXAMPLE / "cancer_predictions.csv"]]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONDONT", "MLFLOW"))}
    environment["MLFLOW_DISABLE_TELEMETRY"] = "true"
    seconds: dict[str, list[list[float]]] = {"a new store": [[], []], "a store that exists": [[], []]}
    for _ in range(5):
        for index, arguments in enumerate(commands):
            with tempfile.TemporaryDirectory() as folder:
                for times in seconds.values():
                    start = time.perf_counter()
                    subprocess.run(arguments, cwd=folder, env=environment, check=True, capture_output=True)
                    times[index].append(time.perf_counter() - start)
    print_row("The README's `metricspec run`, into", "one bare MLflow run", "ours", "ratio", header=True)
    for title, times_by_command in seconds.items():
        bare_seconds, our_seconds = map(median, times_by_command)
        print_row(title, f"{bare_seconds:.1f} s", f"{our_seconds:.1f} s", f"{our_seconds / bare_seconds:.2f}×")
