"""Tables larger than memory: Parquet through the command with no option set, and what a Spark task sends."""

import json
import pickle
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import tables
from printing import print_row

import mlflow_metricspec as ms
from mlflow_metricspec.core import limits
from mlflow_metricspec.engine.executors import LocalExecutor
from mlflow_metricspec.engine.measure import measure
from mlflow_metricspec.engine.scan import Scan, ScanState
from mlflow_metricspec.sources import open_source

FILES, ROWS_PER_FILE = 10, 10_000_000
TASK_ROWS = 50_000_000  # 10 billion rows over 200 tasks


def compute_exact_auc(folder: Path) -> float:
    """Compute the AUC by counting the ordered pairs in integers, with the whole table in memory."""
    table = pd.read_parquet(folder)
    is_positive, score = table["target"].to_numpy() == 1, table["score"].to_numpy()
    positives, negatives = np.sort(score[is_positive]), np.sort(score[~is_positive])
    twice_ordered_pairs = sum(int(negatives.searchsorted(positives, side).sum()) for side in ("left", "right"))
    return twice_ordered_pairs / (2 * len(positives) * len(negatives))


def run_command(spec: Path, data: Path) -> tuple[dict[str, Any], float, float]:
    """Run `metricspec run`, and return the AUC's entry, the seconds, and the process's peak memory in MB."""
    command = [Path(sys.executable).with_name("metricspec"), "run", spec, data, "--no-log", "--format", "json"]
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
        output.seek(0)
        return json.load(output)["values"][0], time.perf_counter() - start, peak / 1e6


def streaming() -> None:
    """Print the time, memory and error of the AUC of 100 million Parquet rows."""
    print_row("100M Parquet rows, AUC", "seconds", "peak memory", "stated error bound", "actual error", header=True)
    for title, mean_logit in (("30% positive", -1.2), ("1 positive in 10,000", -10.3)):
        with tempfile.TemporaryDirectory() as name:
            spec, data = Path(name, "spec.yaml"), Path(name, "data")
            spec.write_text("task: binary\nmetrics: [roc_auc]\n")
            data.mkdir()
            for seed in range(FILES):
                tables.binary(ROWS_PER_FILE, seed, mean_logit).to_parquet(data / f"{seed}.parquet")
            auc_entry, seconds, megabytes = run_command(spec, data)
            error = abs(auc_entry["value"] - compute_exact_auc(data))
        if error > auc_entry["error_bound"]:
            raise SystemExit(f"The AUC is off by {error}, which is past its bound of {auc_entry['error_bound']}.")
        print_row(
            title, f"{seconds:.1f}", f"{megabytes:,.0f} MB", format_error(auc_entry["error_bound"]), format_error(error)
        )


def format_error(error: float) -> str:
    """Write two significant digits without an exponent, as in 0.0000022."""
    return format(Decimal(f"{error:.1e}"), "f")


@dataclass(frozen=True)
class OneTask(LocalExecutor):
    """Scans as a Spark task does, and records the size of each state that it would send."""

    megabytes: list[float] = field(default_factory=list)

    def run(self, scan: Scan) -> ScanState:
        scan = replace(scan, exact_values=limits.EXACT_VALUES)
        state = reduce(scan.merge, map(scan.summarize, self.read_batches(scan.reader, scan.batch_rows)), ScanState())
        state.compact()
        self.megabytes.append(len(pickle.dumps(state.groups)) / 1e6)
        return state


def spark_states() -> None:
    """Print the size of the state that one Spark task sends after each scan."""
    print_row("One task's state after 50M rows, MB", "first scan", "second scan", header=True)
    for spec, draw_table in ((tables.REGRESSION, tables.regression), (tables.BINARY, tables.binary)):
        table = tables.with_regions(draw_table(TASK_ROWS))
        for title, extra_keys in {
            "": {},
            ", intervals": {"intervals": {}},
            ", intervals, 50 slices": {"intervals": {}, "slices": ["region"]},
        }.items():
            task = OneTask(open_source(table, ()))
            measure(ms.load_spec(spec | extra_keys), task)
            print_row(f"nine {spec['task']} metrics{title}", *(f"{size:,.2f}" for size in task.megabytes))
