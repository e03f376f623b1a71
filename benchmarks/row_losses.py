"""What the rows behind a number add to an evaluation of 10 million rows. Run it as `speed.py examples`."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import tables
from printing import print_row
from timing import Timing, time_call

import mlflow_metricspec as ms
from mlflow_metricspec.api import evaluation

ROWS = 10_000_000


def time_without_rows(call: Callable[[], Any]) -> Timing:
    """Time an evaluation without its scan of the rows' losses, which no option turns off if there is a baseline."""
    with mock.patch.object(evaluation, "add_changes_and_examples", lambda _spec, _settings, models: models[0].result):
        return time_call(call, min_calls=2)


def print_costs(title: str, spec: Any, data: Any, baseline: str | None, history: Any = None) -> None:
    compute = partial(ms.compute, spec, data, baseline=baseline, history=history)
    plain_run = time_without_rows(compute)

    def describe_cost(run: Timing) -> str:
        return f"{run}, {run.seconds / plain_run.seconds - 1:+.0%}"

    changes = describe_cost(time_call(compute, min_calls=2)) if baseline else ""
    examples = describe_cost(time_call(partial(compute, examples=20), min_calls=2))
    print_row(f"{title}, with a baseline" if baseline else title, plain_run, changes, examples)


def examples() -> None:
    """Print the time of an evaluation without `changes` and `examples`, with the first, and with both."""
    print_row("10M rows", "without either", "with `changes`", "with `examples`", header=True)
    noise = np.random.default_rng(3).lognormal(0, 0.2, ROWS)
    regression = tables.regression(ROWS)
    binary = tables.binary(ROWS)
    cases = [
        ("Nine regression metrics", tables.REGRESSION, regression.assign(old=regression["target"] * noise)),
        (
            "Nine binary metrics, intervals",
            tables.BINARY | {"intervals": {}},
            binary.assign(old=binary["score"] ** noise),
        ),
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        for title, spec, table in cases:
            table.to_parquet(path)
            for form, data in (("in memory", table), ("Parquet", path)):
                for baseline in (None, "column:old"):
                    print_costs(f"{title}, {form}", spec, data, baseline)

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

    metrics = {"mean": {"column": "passed", "better": "higher"}}
    spec = {"task": "ratings", "columns": {"id": "id"}, "metrics": metrics, "intervals": {}}
    yield (
        "Questions of 5 samples, intervals",
        spec,
        pd.DataFrame({"id": row // 5, "passed": new < 0.7, "old": old < 0.7}),
        None,
    )
