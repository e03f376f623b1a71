"""Simulates a labelled reference and weeks of scored rows for each task, under a spec that monitors them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import mlflow_metricspec as ms
from mlflow_metricspec.api.monitoring import open_monitored_tables
from mlflow_metricspec.spec.overrides import Overrides

TASK_NAMES = ["binary", "multiclass", "multilabel", "regression", "ranking", "forecasting", "ratings"]
FIRST_MONDAY = pd.Timestamp("2026-01-05")  # of 2026-W02
ITEMS_PER_QUERY = 5
LABELS = ["a", "b", "c"]

SPECS = {
    "binary": {"columns": {"score": "score"}, "metrics": ["roc_auc", "accuracy"]},
    "multiclass": {"columns": {"score": {label: f"p_{label}" for label in LABELS}}, "metrics": ["accuracy", "f1"]},
    "multilabel": {
        "columns": {
            "target": {label: f"y_{label}" for label in LABELS},
            "score": {label: f"p_{label}" for label in LABELS},
        },
        "metrics": ["f1", "hamming_loss"],
    },
    "regression": {"metrics": ["mae", "rmse"]},
    "ranking": {"metrics": ["ndcg", "mrr"]},
    "forecasting": {"columns": {"cutoff": "cutoff"}, "metrics": ["mae", "mase"]},
    "ratings": {"metrics": {"correct": {"metric": "mean", "column": "judge", "better": "higher"}}},
}
LABEL_COLUMNS = {"multilabel": [f"y_{label}" for label in LABELS], "ratings": ["judge"]}


@dataclass
class Monitored:
    """A spec, its two tables, and any further arguments of `ms.monitor`.

    Both tables have `id`, `income` and `region`. The data also has `scored_at`, and `week`, which counts from 0.
    """

    spec: dict
    data: pd.DataFrame
    reference: pd.DataFrame
    arguments: dict = field(default_factory=dict)

    @property
    def label_columns(self):
        return LABEL_COLUMNS.get(self.spec["task"], ["target"])

    def watch(self, data=None, **arguments):
        """Return the watch of `data`, by default the simulated one. `arguments` go to `ms.monitor`."""
        data = self.data if data is None else data
        return ms.monitor(self.spec, data, **{"reference": self.reference} | self.arguments | arguments)

    def open_tables(self):
        """Return the `MonitoredTables` from which every step of monitoring starts."""
        return open_tables(self.spec, self.data, self.reference, **self.arguments)


def open_tables(spec, data, reference, labels=None, model=None, **overrides):
    """Return the `MonitoredTables` of a call of `ms.monitor` with these arguments."""
    return open_monitored_tables(ms.load_spec(spec), data, reference, labels, model, Overrides(**overrides))


def simulate(task, weeks=6, rows=200, reference_rows=1000, worse_from=None, noise=3.0, seed=0, **monitor):
    """Return a `Monitored` whose model's noise is 1, and `noise` from the week `worse_from` on.

    `rows` counts the rows of a week, or its queries or series. `monitor` holds further settings of that key.
    """
    random = np.random.default_rng(seed)
    reference = make_rows(task, random, reference_rows, first_id=0, week=-1, noise=1.0)
    pieces = []
    for week in range(weeks):
        week_noise = noise if worse_from is not None and week >= worse_from else 1.0
        piece = make_rows(task, random, rows, reference_rows + week * rows, week, week_noise)
        days = pd.to_timedelta(7 * week + piece["id"] % 7, "D")
        pieces.append(piece.assign(week=week, scored_at=FIRST_MONDAY + days))
    spec = {
        "name": "watched",
        "task": task,
        **SPECS[task],
        "intervals": {"resamples": 200},
        "monitor": {"time": "scored_at", "period": "week", **monitor},
    }
    arguments = {}
    if task == "forecasting":
        series, time = np.divmod(np.arange(max(rows, reference_rows) * 10), 10)
        arguments["history"] = pd.DataFrame({"series": series, "time": time, "target": random.normal(size=len(time))})
    return Monitored(spec, pd.concat(pieces, ignore_index=True), reference, arguments)


def make_rows(task, random, count, first_id, week, noise):
    """Return `count` rows, queries or series, whose outcomes are the model's signal plus `noise` times an error."""
    table = pd.DataFrame(
        {
            "id": first_id + np.arange(count),
            "income": random.lognormal(10, 0.5, count),
            "region": random.choice(["north", "south", "west"], count),
        }
    )
    if task == "ranking":
        table = table.loc[table.index.repeat(ITEMS_PER_QUERY)].reset_index(drop=True)
    shape = (len(table), len(LABELS)) if task in ("multiclass", "multilabel") else len(table)
    signal = random.normal(0, 2, shape)
    outcome = signal + noise * (random.gumbel if task == "multiclass" else random.logistic)(size=shape)
    probability = 1 / (1 + np.exp(-signal))

    if task == "binary":
        return table.assign(target=(outcome > 0).astype(int), score=probability)
    if task == "multiclass":
        scores = np.exp(signal) / np.exp(signal).sum(axis=1, keepdims=True)
        return table.assign(target=np.array(LABELS)[outcome.argmax(axis=1)], **_name_by_label("p", scores))
    if task == "multilabel":
        return table.assign(**_name_by_label("y", (outcome > 0).astype(int)), **_name_by_label("p", probability))
    if task == "ranking":
        item = table.index % ITEMS_PER_QUERY
        return table.assign(query=table["id"], item=item, target=(outcome > 0).astype(int), score=signal)
    if task == "ratings":
        return table.assign(judge=(np.abs(outcome - signal) < 2).astype(int))
    if task == "forecasting":  # each series is forecast one step ahead in each week
        table = table.assign(series=np.arange(count), cutoff=10 + week, time=11 + week)
    return table.assign(target=outcome, prediction=signal)


def _name_by_label(prefix, matrix):
    return {f"{prefix}_{label}": column for label, column in zip(LABELS, matrix.T, strict=True)}
