"""How often gates err, by seeded simulation. docs/error-rates.md reports it.

Usage: python benchmarks/simulation.py [--trials N] [gates] [biased]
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
from printing import print_row
from worlds import Classification, Regression, noise

import mlflow_metricspec as ms

THRESHOLD = 0.75


def simulate(trial: Callable[[int], Any], trials: int) -> np.ndarray:
    """Run `trial` with each seed below `trials`, on every core, and return an array with a row for each."""
    with ProcessPoolExecutor(initializer=logging.disable) as pool:
        return np.array(list(pool.map(trial, range(trials), chunksize=50)), float)


def run_studies(description: str | None, usual_trials: dict[Callable[[int], None], int]) -> None:
    """Run the studies that the command line names, or else all, each with `--trials` or its usual number."""
    studies = {study.__name__: study for study in usual_trials}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("studies", nargs="*", default=list(studies), metavar="|".join(studies))
    parser.add_argument("--trials", type=int)
    options = parser.parse_args()
    for name in options.studies:
        studies[name](options.trials or usual_trials[studies[name]])


def spec_for(task: str, metrics: list[str], **spec_keys: Any) -> ms.Spec:
    """Return a spec with intervals and no charts. Keywords are further keys of the spec."""
    threshold = {"threshold": THRESHOLD} if task == "binary" else {}
    return ms.load_spec({"task": task, "metrics": metrics, "intervals": {}, "artifacts": [], **threshold, **spec_keys})


def draw_two_models(task: str, rows: int, seed: int, gain: float = 0.0) -> list[dict[str, Any]]:
    """A candidate and a baseline that share half of their noise, and are equally good but for `gain`."""
    rng = np.random.default_rng(seed)
    shared, region = noise(rng, rows), np.arange(rows) % 20
    errors = [(shared + noise(rng, rows)) / math.sqrt(2) for _ in range(2)]
    if task == "regression":
        target = 2 * noise(rng, rows)
        return [{"target": target, "prediction": target + error, "region": region} for error in errors]
    target = rng.random(rows) < 0.3
    pairs = zip((1.5 + gain, 1.5), errors, strict=True)
    return [{"target": target, "score": separation * target + error, "region": region} for separation, error in pairs]


def judged(spec: ms.Spec, tables: list[dict[str, Any]]) -> dict[str, Any]:
    """Evaluate the first table against the second as its baseline, and return the result as a dict."""
    return ms.compute(spec, tables[0], baseline=ms.compute(spec, tables[1])).to_dict()


def has_verdict(verdict: str, task: str, rows: int, gates: list[dict[str, Any]], gain: float, seed: int) -> list[bool]:
    """Return, for each gate, whether any of its slices gets this verdict."""
    slices = ["region"] if "each" in gates[0] else []
    spec = spec_for(task, [gate["metric"] for gate in gates], gates=gates, slices=slices)
    outcomes = judged(spec, draw_two_models(task, rows, seed, gain))["gates"]
    metrics_with_verdict = {outcome["metric"] for outcome in outcomes if outcome["verdict"] == verdict}
    return [gate["metric"] in metrics_with_verdict for gate in gates]


def gates(trials: int) -> None:
    tasks = {"regression": ["mae", "rmse"], "binary": ["f1", "roc_auc", "average_precision"]}
    print_row("Share of trials", *(metric for metrics in tasks.values() for metric in metrics), header=True)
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
            trial = partial(has_verdict, verdict, task, rows, [{"metric": metric, **rule} for metric in metrics], gain)
            cells += [f"{share:.1%}" for share in simulate(trial, trials).mean(axis=0)]
        print_row(title, *cells)


def calibrated(rows: int, seed: int, offset: float = 0.0) -> list[dict[str, Any]]:
    """Draw the table of one model, whose probabilities are too high by `offset`."""
    rng = np.random.default_rng(seed)
    chance = rng.uniform(0, 1 - offset, rows)
    return [{"target": rng.random(rows) < chance, "score": chance + offset}]


def two_calibrated(rows: int, seed: int) -> list[dict[str, Any]]:
    """Draw a candidate that fills two bins and a baseline that fills ten, whose ECE noise raises more."""
    [fine] = calibrated(rows, seed)
    return [fine | {"score": np.where(fine["score"] < 0.5, 0.25, 0.75)}, fine]


def pure_noise(rows: int, seed: int) -> list[dict[str, Any]]:
    """Draw the table of one model whose scores are unrelated to the targets."""
    return [Classification(model="pure noise").draw(np.random.default_rng(seed), rows)]


def draw_two_unbiased(rows: int, seed: int) -> list[dict[str, Any]]:
    """The baseline's errors are five times as large, and so is its |bias| in any sample."""
    rng = np.random.default_rng(seed)
    table = Regression().draw(rng, rows)
    return [table, table | {"prediction": table["target"] + 5 * noise(rng, rows)}]


def verdict_of(gate: dict[str, Any], draw: Callable[[int, int], Any], rows: int, seed: int) -> list[bool]:
    """Return whether the gate passes and whether it fails. A lone table is compared with `constant`."""
    candidate, *others = tables = draw(rows, seed)
    spec = spec_for("binary" if "score" in candidate else "regression", [gate["metric"]], gates=[gate])
    verdict = judged(spec, tables)["verdict"] if others else ms.compute(spec, candidate, baseline="constant").verdict
    return [verdict == "pass", verdict == "fail"]


def biased(trials: int) -> None:
    print_row("Metrics that noise pushes one way", "rows", "gate", "passes", "fails", header=True)
    for title, draw, rows, metric, rule, bound in [
        ("a calibrated model", calibrated, 700, "ece", "at_most", 0.02),
        ("a calibrated model", calibrated, 5000, "ece", "at_most", 0.05),
        ("probabilities 0.1 too high", partial(calibrated, offset=0.1), 5000, "ece", "at_most", 0.02),
        ("pure noise against `constant`", pure_noise, 700, "ks", "better_by", 0),
        ("two calibrated models, in 2 bins and in 10", two_calibrated, 700, "ece", "better_by", 0),
        ("two unbiased models, one with 5 times the error", draw_two_unbiased, 700, "bias", "better_by", 0),
    ]:
        shares = simulate(partial(verdict_of, {"metric": metric, rule: bound}, draw, rows), trials).mean(axis=0)
        print_row(title, f"{rows:,}", f"`{metric} {rule}: {bound}`", *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    run_studies(__doc__, dict.fromkeys((gates, biased), 2000))
