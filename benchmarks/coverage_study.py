"""How often each metric's 95% interval holds the truth. It writes coverage.csv, which the tests hold to the promise.

Usage: python benchmarks/coverage_study.py [--metrics NAME...] [--worlds TEXT...]

Everything takes about an hour of processor time. With options, the rest of the file stays as it is.
"""

import argparse
import csv
import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the trials already use every core

import numpy as np
from printing import row
from worlds import Classification, Forecasting, Multilabel, Ranking, Ratings, Regression, World, evaluated

from mlflow_metricspec.plugins import registry

TABLE = Path(__file__).with_name("coverage.csv")
LEAST_HELD, LEAST_WARNED = 0.93, 0.9
ROUND, MOST_TRIALS = 400, 4000
SIZES = (200, 2000, 20_000)
THREE = (0.4, 0.3, 0.3)
WORLDS = {
    "normal errors": Regression(),
    "log-normal targets": Regression("log-normal"),
    "regression, pure noise": Regression("pure noise"),
    "regression, skewed weights": Regression(weighted=True),
    "regression, clusters of 10": Regression(clustered=True),
    "30% positive": Classification(),
    "1% positive": Classification((0.99, 0.01)),
    "binary, calibrated": Classification(model="calibrated"),
    "binary, pure noise": Classification(model="pure noise"),
    "binary, skewed weights": Classification(weighted=True),
    "binary, clusters of 10": Classification(clustered=True),
    "three classes": Classification(THREE),
    "classes of 85, 12 and 3%": Classification((0.85, 0.12, 0.03)),
    "three classes, calibrated": Classification(THREE, "calibrated"),
    "three classes, pure noise": Classification(THREE, "pure noise"),
    "three classes, skewed weights": Classification(THREE, weighted=True),
    "5 folds, normal errors": Regression(folds=5),
    "5 folds, log-normal targets": Regression("log-normal", folds=5),
    "5 folds, 5% positive": Classification((0.95, 0.05), folds=5),
    "5 folds, binary, calibrated": Classification(model="calibrated", folds=5),
    "5 folds, binary, pure noise": Classification(model="pure noise", folds=5),
    "5 folds, classes of 85, 12 and 3%": Classification((0.85, 0.12, 0.03), folds=5),
    "five labels of 3 to 40%": Multilabel(),
    "five labels, micro": Multilabel(average="micro"),
    "five labels, by row": Multilabel(average="samples"),
    "five labels, skewed weights": Multilabel(weighted=True),
    "queries, 20% relevant": Ranking(),
    "queries, 0.5% relevant": Ranking(0.005),
    "queries, skewed weights": Ranking(weighted=True),
    "queries, clusters of 10": Ranking(clustered=True),
    "series of one size": Forecasting(),
    "series of log-normal sizes": Forecasting("log-normal"),
    "series, skewed weights": Forecasting(weighted=True),
    "70% pass": Ratings((0.3,)),
    "98% pass": Ratings((0.02,)),
    "ratings from 0 to 4": Ratings((0.02, 0.07, 0.3, 0.88)),
    "log-normal latency": Ratings(),
    "70% pass, 5 samples of each question": Ratings((0.3,), samples=5),
}
# Where a metric has no default, or its default is another metric.
PARAMETERS = {
    "cost": {"false_negative": 10, "false_positive": 1},
    "f_alpha": {"alpha": 2},
    "hit_rate": {"k": 3},
    "mean": {"column": "rating", "better": "higher"},
    "ndcg": {"k": 10},
    "precision_at_k": {"k": 5},
    "quantile": {"column": "rating", "q": 0.9},
    "recall_at_k": {"k": 5},
    "pinball": {"quantile": 0.9},
    "tweedie_deviance": {"power": 1.5},
}


class Cell(NamedTuple):
    world: str
    rows: int
    metric: str
    trials: int
    """Those that gave an interval."""
    held: int
    warned: int

    def meets(self, least_held: float = LEAST_HELD) -> bool:
        return self.held >= least_held * self.trials or self.warned >= LEAST_WARNED * self.trials


def metrics_of(world: World) -> dict[str, Any]:
    """Every registered metric of the task that has an interval."""
    task = registry.task_named(world.task)
    own = {name: world.parameters(kind) for name, kind in registry.metrics().items() if task.accepts(kind)}
    stated = {name: PARAMETERS.get(name, {}) | more for name, more in own.items() if more is not None}
    entries = world.spec(stated).metrics
    return {name: stated[name] for name in stated if all(one.resampled for one in entries[name].metric.statistics())}


def trials(world: World, rows: int, metrics: Any, truth: Any, seeds: range) -> Iterator[tuple[str, str]]:
    """A metric and "trials", "held" or "warned", each time that it applies."""
    spec = world.spec(metrics)
    for seed in seeds:
        table = world.draw(np.random.default_rng([seed, rows]), rows, rated=True)
        result = evaluated(spec, table)
        narrow = " ".join(warning for warning in result.warnings if "too narrow" in warning)
        for value in result.values:
            if value.low is None:
                continue
            true, is_count = truth[value.metric]
            true *= (table["weight"].sum() if world.weighted else rows) / world.folds if is_count else 1
            yield value.metric, "trials"
            if value.low - 1e-9 * abs(true) - 1e-12 <= true <= value.high + 1e-9 * abs(true) + 1e-12:
                yield value.metric, "held"
            if narrow and ("extreme rows" not in narrow or repr(value.metric) in narrow):
                yield value.metric, "warned"


def study(chosen: Sequence[str] | None, name: str) -> list[Cell]:
    world, cells = WORLDS[name], []
    metrics = {key: one for key, one in metrics_of(world).items() if not chosen or key in chosen}
    truth = world.truth(metrics) if metrics else {}
    for rows in SIZES:
        counts: Counter[tuple[str, str]] = Counter()
        found, doubtful = {}, metrics
        for start in range(0, MOST_TRIALS, ROUND):
            counts.update(trials(world, rows, doubtful, truth, range(start, start + ROUND)) if doubtful else ())
            found = {key: Cell(name, rows, key, *(counts[key, one] for one in Cell._fields[3:])) for key in metrics}
            doubtful = {key: metrics[key] for key, cell in found.items() if not cell.meets(LEAST_HELD + 0.005)}
        cells += found.values()
    return cells


def stored() -> list[Cell]:
    with TABLE.open(newline="") as file:
        _, *lines = csv.reader(file)
    return [Cell(world, int(rows), metric, *map(int, counts)) for world, rows, metric, *counts in lines]


def summarize(cells: Sequence[Cell]) -> None:
    row("Lowest and median coverage over the metrics", *(f"{rows:,} rows" for rows in SIZES), header=True)
    for name in WORLDS:
        texts = []
        for rows in SIZES:
            some = [cell for cell in cells if (cell.world, cell.rows) == (name, rows) and cell.trials]
            shares = [cell.held / cell.trials for cell in some] or [np.nan]
            mark = " (warned)" if min(shares) < LEAST_HELD else ""
            texts.append(
                f"{min(shares):.0%}{mark if all(map(Cell.meets, some)) else ' MISSED'}, {np.median(shares):.0%}"
            )
        row(name, *texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metrics", nargs="+")
    parser.add_argument("--worlds", nargs="+", default=list(WORLDS), choices=WORLDS, metavar="TEXT")
    options = parser.parse_args()
    cells = {cell[:3]: cell for cell in stored()} if TABLE.exists() else {}
    with ProcessPoolExecutor(initializer=logging.disable) as pool:
        for measured in pool.map(partial(study, options.metrics), options.worlds):
            cells |= {cell[:3]: cell for cell in measured}
            with TABLE.open("w", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows([Cell._fields, *sorted(cells.values())])
    summarize(list(cells.values()))


if __name__ == "__main__":
    main()
