"""How often intervals hold the truth and gates err, by seeded simulation. docs/intervals.md reports it.

Usage: python benchmarks/simulation.py [--trials N] [intervals] [gates] [delong]
"""

import argparse
import logging
import math
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the trials already use every core

import numpy as np
from timing import row
from worlds import THRESHOLD, Binary, Regression, noise

import mlflow_metricspec as ms

logging.getLogger("mlflow_metricspec").setLevel(logging.ERROR)

# A title, the worlds, and whether the spec names the cluster column.
CASES: list[tuple[str, list[Regression | Binary], bool]] = [
    ("2,000 rows", [Regression(2000), Binary(2000)], False),
    ("2,000 rows in 200 clusters, `cluster` set", [Regression(2000, True), Binary(2000, True)], True),
    ("the same, `cluster` not set", [Regression(2000, True), Binary(2000, True)], False),
    ("200 rows", [Regression(200), Binary(200)], False),
    ("50 rows", [Regression(50), Binary(50)], False),
    ("2,000 rows, 5% positive", [Binary(2000, prevalence=0.05)], False),
    ("2,000 rows, 1% positive", [Binary(2000, prevalence=0.01)], False),
    ("200 rows, 5% positive", [Binary(200, prevalence=0.05)], False),
    ("2,000 rows, t(5) errors", [Regression(2000, freedom=5)], False),
    ("2,000 rows, t(3) errors", [Regression(2000, freedom=3)], False),
    ("200 rows, t(3) errors", [Regression(200, freedom=3)], False),
]
METRICS = ["mae", "rmse", "r2", "f1", "true_negatives", "roc_auc", "average_precision"]


def simulate(trial: Callable[[int], Any], trials: int) -> np.ndarray:
    with ProcessPoolExecutor() as pool:
        return np.array(list(pool.map(trial, range(trials), chunksize=50)), float)


def spec_for(task: str, metrics: list[str], **more: Any) -> ms.Spec:
    threshold = {"threshold": THRESHOLD} if task == "binary" else {}
    return ms.load_spec({"task": task, "metrics": metrics, "intervals": {}, "artifacts": [], **threshold, **more})


def covers(world: Regression | Binary, truth: dict[str, float], clustered: bool, seed: int) -> list[float]:
    """For each metric 1 or 0, or NaN without an interval; and last, whether the user was warned."""
    spec = spec_for(world.task, list(truth), intervals={"cluster": "cluster"} if clustered else {})
    result = ms.compute(spec, world.draw(np.random.default_rng(seed))).to_dict()
    held = [math.nan if v["low"] is None else v["low"] <= truth[v["metric"]] <= v["high"] for v in result["values"]]
    return [*held, any("too narrow" in warning for warning in result["warnings"])]


def intervals(trials: int) -> None:
    row("95% intervals that hold the truth", *METRICS, "warned", header=True)
    for title, worlds, clustered in CASES:
        shares, warned = {}, []
        for world in worlds:
            truth = world.truth()
            *held, alerts = np.nanmean(simulate(partial(covers, world, truth, clustered), trials), axis=0)
            shares |= dict(zip(truth, held, strict=True))
            warned.append(f"{alerts:.0%}")
        row(title, *(f"{shares[name]:.1%}" if name in shares else "" for name in METRICS), " / ".join(warned))


def two_models(task: str, rows: int, seed: int, gain: float = 0.0) -> list[dict[str, Any]]:
    """A candidate and a baseline that share half of their noise, and are equally good but for `gain`."""
    rng = np.random.default_rng(seed)
    shared, region = noise(rng, rows), np.arange(rows) % 20
    errors = [(shared + noise(rng, rows)) / math.sqrt(2) for _ in range(2)]
    if task == "regression":
        target = 2 * noise(rng, rows)
        return [{"target": target, "prediction": target + error, "region": region} for error in errors]
    target = rng.random(rows) < 0.3
    pairs = zip((1.5 + gain, 1.5), errors, strict=True)
    return [{"target": target, "score": apart * target + error, "region": region} for apart, error in pairs]


def judged(spec: ms.Spec, tables: list[dict[str, Any]]) -> dict[str, Any]:
    return ms.compute(spec, tables[0], baseline=ms.compute(spec, tables[1])).to_dict()


def gives(verdict: str, task: str, rows: int, gates: list[dict[str, Any]], gain: float, seed: int) -> list[bool]:
    """For each gate, whether any of its slices gets this verdict."""
    slices = ["region"] if "each" in gates[0] else []
    spec = spec_for(task, [gate["metric"] for gate in gates], gates=gates, slices=slices)
    found = judged(spec, two_models(task, rows, seed, gain))["gates"]
    return [any(one["verdict"] == verdict and one["metric"] == gate["metric"] for one in found) for gate in gates]


def gates(trials: int) -> None:
    tasks = {"regression": ["mae", "rmse"], "binary": ["f1", "roc_auc", "average_precision"]}
    row("Share of trials", *(metric for metrics in tasks.values() for metric in metrics), header=True)
    every_slice = {"each": "region", "no_worse_than": 0}
    for title, verdict, rows, rule, gain in [
        ("equal models, 3,000 rows: `better_by: 0` passes", "pass", 3000, {"better_by": 0}, 0.0),
        ("equal models, 20 slices of 500 rows: `no_worse_than: 0` fails", "fail", 10_000, every_slice, 0.0),
        ("a true gain of 0.02 in AUC, 3,000 rows: `better_by: 0` passes", "pass", 3000, {"better_by": 0}, 0.13),
    ]:
        cells = []
        for task, metrics in tasks.items():
            if gain and task == "regression":
                cells += [""] * len(metrics)
                continue
            trial = partial(gives, verdict, task, rows, [{"metric": metric, **rule} for metric in metrics], gain)
            cells += [f"{share:.1%}" for share in simulate(trial, trials).mean(axis=0)]
        row(title, *cells)


def delong_error(target: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """The standard error of a difference of two AUCs (DeLong, DeLong and Clarke-Pearson, 1988), without ties."""
    variance = 0.0
    for side in (target, ~target):
        placed = [np.searchsorted(np.sort(score[~side]), score[side]) / (~side).sum() for score in (first, second)]
        variance += np.var(placed[0] - placed[1], ddof=1) / side.sum()
    return math.sqrt(variance)


def error_ratio(rows: int, seed: int) -> float:
    candidate, baseline = tables = two_models("binary", rows, seed)
    value = judged(spec_for("binary", ["roc_auc"]), tables)["values"][0]
    ours = (value["delta_high"] - value["delta_low"]) / (2 * 1.959964)
    return ours / delong_error(candidate["target"], candidate["score"], baseline["score"])


def delong(trials: int) -> None:
    row("Paired AUC standard error, over DeLong's", "mean", "5th to 95th percentile", header=True)
    for rows in (500, 3000, 100_000):
        ratios = simulate(partial(error_ratio, rows), trials // 10)
        row(f"{rows:,} rows", f"{ratios.mean():.3f}", "{:.2f} to {:.2f}".format(*np.quantile(ratios, [0.05, 0.95])))


if __name__ == "__main__":
    studies = {study.__name__: study for study in (intervals, gates, delong)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies), metavar="|".join(studies))
    parser.add_argument("--trials", type=int, default=2000)
    options = parser.parse_args()
    for name in options.studies:
        studies[name](options.trials)
