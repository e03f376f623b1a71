"""The kinds of monitored data on which benchmarks/alarms.py tries the alarms, and their pools of measured tables."""

import math
import pickle
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from worlds import (
    CLUSTER_SIZE,
    Classification,
    Forecasting,
    Multilabel,
    Ranking,
    Ratings,
    Regression,
    Table,
    World,
    evaluate_table,
    noise,
)

import mlflow_metricspec as ms
from mlflow_metricspec.inference.stored import restore_estimate
from mlflow_metricspec.monitoring.alarms import MetricSample
from mlflow_metricspec.monitoring.psi import CLUSTER_GROUPS, BinCounts

RECURRING_CLUSTERS = 40
POPULATION_ROWS = 1_000_000


class RecurringClusters:
    """A random generator that gives the same numbers in every table whenever it is asked for one per cluster."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._fresh = rng
        self._fixed = np.random.default_rng(7)

    def standard_normal(self, shape: Any) -> np.ndarray:
        is_per_cluster = np.ravel(shape)[0] == RECURRING_CLUSTERS
        return (self._fixed if is_per_cluster else self._fresh).standard_normal(shape)


@dataclass(frozen=True)
class RecurringSeries(Forecasting):
    """The same series in every table, each with its own log-normal size. They share a part of their errors by date."""

    shared: float = 0.0
    """The share of an error's variance that all series have in common on its date."""

    def draw_dates(self, rng: np.random.Generator, series: int, dates: int) -> Table:
        sizes = np.exp(noise(np.random.default_rng(7), (series, 1)) / 2)
        errors = math.sqrt(self.shared) * noise(rng, dates) + math.sqrt(1 - self.shared) * noise(rng, (series, dates))
        prediction = np.broadcast_to(20 * sizes, errors.shape)
        numbers, time = np.indices(errors.shape)
        table = {"series": numbers, "time": time, "target": prediction + sizes * errors, "prediction": prediction}
        table |= {"low": prediction - 1.8 * sizes, "high": prediction + 1.8 * sizes}
        return {name: column.ravel() for name, column in table.items()}


class Measured(NamedTuple):
    """One table as the alarms see it."""

    metrics: dict[str, MetricSample | None]
    counts: BinCounts
    """The rows in each group and decile of the drift column."""


@dataclass(frozen=True)
class Scenario:
    """A world with the metrics that have alarms. One more alarm watches the drift of the model's output."""

    world: World
    metrics: Any
    clusters: Literal["none", "fresh", "recurring"] = "none"
    reference_rows: int = 5000
    series: int = 0
    """For `RecurringSeries`, how many there are. The rows of a table then set its number of dates."""

    def make_spec(self, **spec_keys: Any) -> ms.Spec:
        return replace(self.world, clustered=self.clusters != "none").spec(self.metrics, **spec_keys)

    def can_have(self, rows: int) -> bool:
        """Return whether a table of so many rows has the few clusters that an interval needs."""
        return self.clusters == "none" or rows // self.world.rows_in_unit >= RECURRING_CLUSTERS

    def draw(self, rng: np.random.Generator, rows: int, degraded: bool) -> Table:
        """Draw a table of so many rows, with the outputs of the model or of its slightly worse rival."""
        if isinstance(self.world, RecurringSeries):
            table = self.world.draw_dates(rng, self.series, rows // self.series)
        else:
            table = self._draw_units(rng, rows // self.world.rows_in_unit)
        return self.world.degrade(rng, table, int(degraded))

    def _draw_units(self, rng: np.random.Generator, units: int) -> Table:
        if self.clusters == "none":
            return self.world.rows(rng, units, None)
        if self.clusters == "fresh":
            cluster = rng.integers(units // CLUSTER_SIZE, size=units)
            names = rng.integers(2**40) + cluster
            table = self.world.rows(rng, units, cluster)
        else:
            names = np.r_[rng.integers(RECURRING_CLUSTERS, size=units - 1), RECURRING_CLUSTERS - 1]
            table = self.world.rows(RecurringClusters(rng), units, names)
        return table | {"cluster": np.repeat(names, self.world.rows_in_unit)}


def get_output(table: Table) -> np.ndarray:
    """Return the model's output, or that for the first class if there are several."""
    output = next(table[name] for name in ("score", "prediction", "rating") if name in table)
    return output if output.ndim == 1 else output[:, 0]


def read_samples(result: ms.Result, rows: int) -> dict[str, MetricSample | None]:
    """Return each metric's sample, or None where it is undefined."""
    slices = {info.slice_id: info for info in result.data.slices}
    samples = {}
    for index, value in enumerate(result.values):
        estimate = restore_estimate(result, index, slices)
        samples[value.metric] = estimate and MetricSample(rows, estimate)
    return samples


def keep(folder: Path | None, name: str, compute: Callable[[], Any]) -> Any:
    """Return what `compute` gives. With a `folder`, an earlier run's answer is read from it, or this one's is saved."""
    if folder is None:
        return compute()
    path = folder / f"{name}.pickle"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(compute()))
    return pickle.loads(path.read_bytes())


class Pools:
    """Tables of one scenario, each measured once by the engine. With a `folder`, they are kept for later runs."""

    def __init__(self, name: str, scenario: Scenario, folder: Path | None) -> None:
        self.name = name
        self.scenario = scenario
        self.folder = folder
        self.spec = scenario.make_spec()
        self.edges, self.metric_info, self.margins, self.psi = keep(folder, f"{name} truth", self._find_truth)

    def measure_tables(self, role: str, rows: int, count: int, degraded: bool = True) -> list[Measured]:
        """Return so many independent tables, each with this many rows."""
        key = f"{self.name} {role} {rows} {count} {degraded}"
        rng = np.random.default_rng(zlib.crc32(key.encode()))
        return keep(
            self.folder, key, lambda: [self._measure(self.scenario.draw(rng, rows, degraded)) for _ in range(count)]
        )

    def _find_truth(self) -> tuple[Any, ...]:
        """Return the output's deciles, the metrics' directions, by how much the rival is worse in each, and its PSI."""
        rng = np.random.default_rng(2**32)
        good = self.scenario.draw(rng, POPULATION_ROWS, degraded=False)
        bad = self.scenario.world.degrade(rng, good, 1)
        spec = self.scenario.make_spec(intervals=None)
        before, after = evaluate_table(spec, good), evaluate_table(spec, bad)
        margins = {
            key: max(info.signed_score(before.metrics[key]) - info.signed_score(after.metrics[key]), 0.0)
            for key, info in before.metric_info.items()
        }
        edges = np.unique(np.quantile(get_output(good), np.arange(1, 10) / 10))
        p, q = (np.bincount(np.searchsorted(edges, get_output(table))) / POPULATION_ROWS for table in (good, bad))
        return edges, before.metric_info, margins, float((q - p) @ np.log(q / p))

    def _measure(self, table: Table) -> Measured:
        output = get_output(table)
        metrics = read_samples(evaluate_table(self.spec, table), len(output))
        cluster = next((table[name] for name in ("cluster", "query", "series") if name in table), None)
        counts = np.zeros((1 if cluster is None else CLUSTER_GROUPS, len(self.edges) + 1))
        np.add.at(counts, (0 if cluster is None else cluster % CLUSTER_GROUPS, np.searchsorted(self.edges, output)), 1)
        return Measured(metrics, BinCounts(counts, counts.sum(axis=0)))


_RATING = {"rating": {"metric": "mean", "column": "rating", "better": "higher"}}
_FORECAST_METRICS = ["mae", "rmse", "bias", "coverage"]

TASKS = {
    "binary": Scenario(Classification(), ["accuracy", "roc_auc", "average_precision", "log_loss", "ece"]),
    "multiclass": Scenario(Classification((0.5, 0.3, 0.15, 0.05)), ["accuracy", "f1", "log_loss"]),
    "multilabel": Scenario(Multilabel(), ["f1", "hamming_loss", "roc_auc"]),
    "regression": Scenario(Regression(), ["mae", "rmse", "r2", "bias", "median_absolute_error"]),
    "ranking": Scenario(Ranking(), {"ndcg": {"k": 10}, "mrr": {}, "recall_at_k": {"k": 5}}),
    "forecasting": Scenario(Forecasting(), ["mase", *_FORECAST_METRICS]),
    "ratings": Scenario(Ratings((0.05, 0.15, 0.35, 0.7)), _RATING),
}

HARD_CASES = {
    "2% positive": Scenario(Classification((0.98, 0.02)), ["recall", "roc_auc", "average_precision", "log_loss"]),
    "calibrated, large reference": Scenario(Classification(model="calibrated"), ["ece"], reference_rows=20_000),
    "20 classes": Scenario(Classification(tuple(0.8 ** np.arange(20) / sum(0.8 ** np.arange(20)))), ["f1"]),
    "log-normal targets": Scenario(Regression("log-normal"), ["mae", "rmse", "r2", "bias"]),
    "99.8% pass": Scenario(Ratings((0.002,)), _RATING),
    "recurring series": Scenario(RecurringSeries(), _FORECAST_METRICS, series=50),
    "shocks by date": Scenario(RecurringSeries(shared=0.3), _FORECAST_METRICS, series=200),
}
