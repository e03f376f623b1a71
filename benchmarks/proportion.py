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
from printing import row
from timing import Timed, require_agreement, timed

import mlflow_metricspec as ms

MILLION = 1_000_000
EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "data"
BARE_RUN = "import mlflow\nwith mlflow.start_run():\n    mlflow.log_metric('value', 1)"


def _over(title: str, simple: Timed, hard: Timed) -> None:
    row(title, simple, hard, f"{hard.seconds / simple.seconds:.1f}×")


def classes() -> None:
    row("Macro F1 with intervals and 4 slices", "100 classes", "1,000 classes", "ratio", header=True)
    spec = {"task": "multiclass", "metrics": ["f1"], "slices": ["region"], "intervals": {}}
    for rows in (100_000, MILLION):
        few, many = (tables.with_regions(tables.predicted_labels(rows, count), 4) for count in (100, 1000))
        _over(f"{rows:,} rows", *(timed(partial(ms.compute, spec, table), fewest=3) for table in (few, many)))

    row("1M predicted labels, five metrics", "scikit-learn", "ours", "ratio", "with intervals", header=True)
    spec = {"task": "multiclass", "metrics": ["accuracy", "precision", "recall", "f1", "jaccard"]}
    for count in (2000, 20_000, 50_000):
        table = tables.predicted_labels(MILLION, count)
        theirs, ours = timed(partial(peers.sklearn_labels, table)), timed(partial(ms.compute, spec, table), fewest=3)
        require_agreement(ours.outcome.metrics, theirs.outcome)
        resampled = timed(partial(ms.compute, spec | {"intervals": {}}, table))
        row(f"{count:,} classes", theirs, ours, f"{theirs.seconds / ours.seconds:.1f}×", resampled)

    row("`ovo` AUC of 20,000 rows", "ours", header=True)
    for count in (100, 500, 1000):
        spec = tables.multiclass_spec(count) | {"metrics": {"roc_auc": {"multi_class": "ovo"}}, "artifacts": []}
        run = timed(partial(_outcome, spec, tables.multiclass(20_000, count)))
        row(f"{count:,} classes", f"{run.outcome} in {run}")


def _outcome(spec: dict[str, Any], table: pd.DataFrame) -> str:
    try:
        ms.compute(spec, table)
    except ms.DataError:
        return "refused"
    return "done"


def files() -> None:
    row("Nine binary metrics, 50 slices, intervals", "one Parquet file", "2,000 files", "ratio", header=True)
    spec = tables.BINARY | {"slices": ["region"], "intervals": {}}
    for rows in (MILLION, 4 * MILLION):
        table = tables.with_regions(tables.binary(rows)).astype({"region": str})
        with tempfile.TemporaryDirectory() as name:
            whole, folder = Path(name, "whole.parquet"), Path(name, "parts")
            table.to_parquet(whole, index=False)
            folder.mkdir()
            for at, part in enumerate(np.array_split(np.arange(rows), 2000)):
                table.iloc[part].to_parquet(folder / f"part-{at}.parquet", index=False)
            one, many = (timed(partial(ms.compute, spec, path), fewest=3) for path in (whole, folder))
        require_agreement(many.outcome.metrics, one.outcome.metrics)
        _over(f"{rows:,} rows", one, many)


def stored_size() -> None:
    row("1M rows, 1,000 slice values, intervals", "metricspec.json", header=True)
    for spec, make in ((tables.BINARY, tables.binary), (tables.REGRESSION, tables.regression)):
        result = ms.compute(spec | {"slices": ["region"], "intervals": {}}, tables.with_regions(make(MILLION), 1000))
        with tempfile.TemporaryDirectory() as name:
            result.save(path := Path(name, "metricspec.json"))
            row(f"nine {spec['task']} metrics", f"{path.stat().st_size / 1e6:.1f} MB")


def command() -> None:
    """The two take turns, so that a busy moment slows both. An installed package has its bytecode."""
    ours = [Path(sys.executable).with_name("metricspec"), "run", EXAMPLE / "cancer.yaml"]
    commands = [[sys.executable, "-c", BARE_RUN], [*ours, EXAMPLE / "cancer_predictions.csv"]]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONDONT", "MLFLOW"))}
    environment["MLFLOW_DISABLE_TELEMETRY"] = "true"
    seconds: dict[str, list[list[float]]] = {"a new store": [[], []], "a store that exists": [[], []]}
    for _ in range(5):
        for at, words in enumerate(commands):
            with tempfile.TemporaryDirectory() as folder:
                for times in seconds.values():
                    start = time.perf_counter()
                    subprocess.run(words, cwd=folder, env=environment, check=True, capture_output=True)
                    times[at].append(time.perf_counter() - start)
    row("The README's `metricspec run`, into", "one bare MLflow run", "ours", "ratio", header=True)
    for title, both in seconds.items():
        theirs, mine = map(median, both)
        row(title, f"{theirs:.1f} s", f"{mine:.1f} s", f"{mine / theirs:.2f}×")
