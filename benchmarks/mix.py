"""How well monitoring tells a change of mix from a worse model, and estimates metrics without labels, by simulation.

Usage: python benchmarks/mix.py [--trials N] [within] [estimated]
"""

from functools import partial
from typing import NamedTuple

from simulation import run_studies, simulate  # first, since it sets the number of threads

# isort: split
import numpy as np
import pandas as pd
from printing import print_row
from scipy.special import expit, ndtr

import mlflow_metricspec as ms

WEEKS = 52
REFERENCE_ROWS = 5000
FIRST_DAY = np.datetime64("2026-01-05")

# Two segments. In each, the negatives' logits are standard normal about the mean, and the positives' lie higher.
POSITIVE_SHARES = np.array([0.3, 0.3])
MEANS = np.array([-1.0, -0.6])
SEPARATIONS = np.array([1.7, 1.0])
REFERENCE_HARD_SHARE = 0.2
DROP_WEEK = 26
WEEKS_TO_FIND = 8


class World(NamedTuple):
    rows: int
    """The rows of each week."""
    hard_share: float = 0.7
    cluster_rows: int = 1
    """The rows of a cluster share their segment and half of their noise."""
    skill: float = 1.0
    """From `DROP_WEEK` on, the separations are multiplied by this."""


WORLDS = {
    "1,000 rows a week": World(1000),
    "200 rows a week": World(200),
    "200 rows, of which 12 stand for 80%": World(200, hard_share=0.94),
    "1,000 rows, one segment gone": World(1000, hard_share=1.0),
    "1,000 rows in clusters of 5": World(1000, cluster_rows=5),
    "1,000 rows, and a real drop": World(1000, skill=0.85),
}


def compute_true_auc(hard_share: float, skill: float = 1.0) -> float:
    shares = np.array([1 - hard_share, hard_share])
    positives, negatives = shares * POSITIVE_SHARES, shares * (1 - POSITIVE_SHARES)
    auc_by_pair = ndtr(np.subtract.outer(MEANS + skill * SEPARATIONS, MEANS) / np.sqrt(2))
    return float(positives @ auc_by_pair @ negatives / positives.sum() / negatives.sum())


def draw_segments(rng: np.random.Generator, hard_share: float, skills: np.ndarray, cluster_rows: int) -> pd.DataFrame:
    """Return a row for each of the `skills`."""
    rows = len(skills)
    cluster = np.arange(rows) // cluster_rows
    segment = (rng.random(rows) < hard_share).astype(int)[cluster]
    target = rng.random(rows) < POSITIVE_SHARES[segment]
    noise = (rng.normal(size=rows)[cluster] + rng.normal(size=rows)) / np.sqrt(2)
    score = expit(MEANS[segment] + skills * SEPARATIONS[segment] * target + noise)
    return pd.DataFrame({"segment": segment, "target": target, "score": score, "user": cluster + rng.integers(2**50)})


def watch_segments(world: World, seed: int) -> list[float]:
    """Return a year's mean error of `within`, its intervals' coverage, and whether it had a false and a true alarm."""
    rng = np.random.default_rng(seed)
    week = np.repeat(np.arange(WEEKS), world.rows)
    data = draw_segments(rng, world.hard_share, np.where(week < DROP_WEEK, 1, world.skill), world.cluster_rows)
    reference = draw_segments(rng, REFERENCE_HARD_SHARE, np.ones(REFERENCE_ROWS), world.cluster_rows)
    spec = {
        "task": "binary",
        "metrics": ["roc_auc"],
        "intervals": {"resamples": 200, "cluster": "user" if world.cluster_rows > 1 else None},
        "monitor": {"time": "day", "period": "week", "adjust_for": ["segment"]},
    }
    watch = ms.monitor(spec, data.assign(day=FIRST_DAY + 7 * week), reference)

    drop = compute_true_auc(REFERENCE_HARD_SHARE, world.skill) - compute_true_auc(REFERENCE_HARD_SHARE)
    errors, covered = [], []
    for index, period in enumerate(watch.periods):
        value, truth = period.metrics["roc_auc"], drop * (index >= DROP_WEEK)
        if value.within_low is not None:
            errors.append(value.within - truth)
            covered.append(value.within_low <= truth <= value.within_high)
    names = [period.period for period in watch.periods]
    raised = [names.index(alarm.raised) for alarm in watch.alarms]
    is_false = any(index < DROP_WEEK or not drop for index in raised)
    is_found = any(DROP_WEEK <= index < DROP_WEEK + WEEKS_TO_FIND for index in raised)
    return [np.mean(errors), np.mean(covered), is_false, is_found]


def within(trials: int) -> None:
    """Watch years whose mix of segments is unlike the reference's, with `adjust_for`."""
    headings = [
        "AUC moved by the mix",
        "by the model",
        "mean error of `within`",
        "coverage",
        "years with a false alarm",
    ]
    print_row(f"{trials} years", *headings, f"drop found in {WEEKS_TO_FIND} weeks", header=True)
    reference_auc = compute_true_auc(REFERENCE_HARD_SHARE)
    for name, world in WORLDS.items():
        error, coverage, false_alarms, found = simulate(partial(watch_segments, world), trials).mean(axis=0)
        by_mix = compute_true_auc(world.hard_share) - reference_auc
        by_model = compute_true_auc(REFERENCE_HARD_SHARE, world.skill) - reference_auc
        figures = [f"{by_mix:+.3f}", f"{by_model:+.3f}", f"{error:+.4f}", f"{coverage:.1%}", f"{false_alarms:.1%}"]
        print_row(name, *figures, f"{found:.0%}" if by_model else "")


# The spread of the inputs, and how strongly the targets follow them
SHIFTS = {
    "No change": (2.0, 1.0),
    "Harder inputs": (1.0, 1.0),
    "Easier inputs": (3.0, 1.0),
    "Concept drift": (2.0, 0.5),
}
ESTIMATED_METRICS = ["roc_auc", "accuracy", "f1"]
SHIFTED_ROWS = 20_000


def draw_risks(rng: np.random.Generator, rows: int, spread: float, skill: float) -> pd.DataFrame:
    """Return rows with an overconfident score, which needs its calibration."""
    risk = rng.normal(-0.5, spread, rows)
    return pd.DataFrame({"target": rng.random(rows) < expit(skill * risk), "score": expit(1.7 * risk + 0.3)})


def estimate_shifts(seed: int) -> list[list[float]]:
    """Return the estimate of each metric under each of the `SHIFTS`, from rows without labels."""
    rng = np.random.default_rng(seed)
    weeks = [
        draw_risks(rng, SHIFTED_ROWS, *shift).assign(day=FIRST_DAY + 7 * index)
        for index, shift in enumerate(SHIFTS.values())
    ]
    spec = {"task": "binary", "metrics": ESTIMATED_METRICS, "monitor": {"time": "day", "period": "week"}}
    reference = draw_risks(rng, REFERENCE_ROWS, *SHIFTS["No change"])
    watch = ms.monitor(spec, pd.concat(weeks).drop(columns="target"), reference)
    return [[period.metrics[key].estimated for key in ESTIMATED_METRICS] for period in watch.periods]


def estimated(trials: int) -> None:
    """Compare the estimates without labels with the true values, which come from four million labelled rows."""
    print_row(f"{trials} trials", "metric", "true value", "mean estimate", "root mean square error", header=True)
    estimates = simulate(estimate_shifts, trials)
    for index, (name, shift) in enumerate(SHIFTS.items()):
        population = draw_risks(np.random.default_rng(0), 4_000_000, *shift)
        truths = ms.compute({"task": "binary", "metrics": ESTIMATED_METRICS, "artifacts": []}, population).metrics
        for key, values in zip(ESTIMATED_METRICS, estimates[:, index].T, strict=True):
            error = np.sqrt(np.mean(np.square(values - truths[key])))
            print_row(name, f"`{key}`", f"{truths[key]:.3f}", f"{values.mean():.3f}", f"{error:.3f}")


if __name__ == "__main__":
    run_studies(__doc__, {within: 80, estimated: 50})
