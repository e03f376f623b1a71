"""How often a board or a cross-validation misleads, by seeded simulation. docs/error-rates.md reports it.

Usage: python benchmarks/choosing.py [--trials N] [boards] [folds]
"""

import math
from functools import partial
from typing import Any

from simulation import run_studies, simulate, spec_for  # first, since it sets the number of threads

# isort: split
import numpy as np
import sklearn
from printing import print_row
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import RepeatedKFold
from sklearn.tree import DecisionTreeClassifier
from worlds import noise

import mlflow_metricspec as ms

TASKS = {"regression": ["mae", "rmse"], "binary": ["f1", "roc_auc"]}
BOARD_SIZES = (2, 5, 20)
SHARED_NOISE = (0.5, 0.5, 0.9, 0, 0.99)  # of each model's noise in turn, so that some are near copies and some are not


def find_ties(task: str, seed: int, rows: int = 1000) -> list[list[list[bool]]]:
    """Return, by metric and number of models, whether each equal model is tied, and last whether a worse one is."""
    rng, spec = np.random.default_rng(seed), spec_for(task, TASKS[task])
    common = noise(rng, rows)
    target = rng.random(rows) < 0.3 if task == "binary" else 2 * noise(rng, rows)

    def evaluate_model(shared: float, size: float = 1.0) -> ms.Result:
        error = size * (math.sqrt(shared) * common + math.sqrt(1 - shared) * noise(rng, rows))
        output = {"score": 1.5 * target + error} if task == "binary" else {"prediction": target + error}
        return ms.compute(spec, {"target": target, **output})

    equal = [evaluate_model(SHARED_NOISE[index % len(SHARED_NOISE)]) for index in range(max(BOARD_SIZES))]
    worse = evaluate_model(0.5, 1.6)

    def list_ties(metric: str, board_size: int) -> list[bool]:
        alone = ms.rank(dict(enumerate(equal[:board_size])), metric).tied
        beside = ms.rank({**dict(enumerate(equal[:board_size])), "worse": worse}, metric).tied
        return [*(index in alone or index >= board_size for index in range(max(BOARD_SIZES))), "worse" in beside]

    return [[list_ties(metric, board_size) for board_size in BOARD_SIZES] for metric in TASKS[task]]


def boards(trials: int) -> None:
    shares = np.concatenate([simulate(partial(find_ties, task), trials).mean(axis=0) for task in TASKS])
    print_row("In `tied`, of 1,000 rows", *(metric for metrics in TASKS.values() for metric in metrics), header=True)
    for index, board_size in enumerate(BOARD_SIZES):
        print_row(
            f"the unluckiest of {board_size} equal models",
            *(f"{share:.1%}" for share in shares[:, index, :board_size].min(axis=1)),
        )
    print_row("a model with 1.6 times the noise, beside 20", *(f"{share:.1%}" for share in shares[:, -1, -1]))


LEARNERS = {
    "ridge regression, `rmse`": (Ridge(), "rmse", 1.0),
    "ridge regression on pure noise, `rmse`": (Ridge(), "rmse", 0.0),
    "logistic regression, `roc_auc`": (LogisticRegression(), "roc_auc", 1.0),
    "a full-grown tree, `accuracy`": (DecisionTreeClassifier(random_state=0), "accuracy", 1.0),
}


def judge_equal_learners(title: str, rows: int, seed: int) -> list[bool]:
    """Return whether the gate passes with 5 folds and with 5 × 5, for like learners on equally telling features."""
    learner, metric, signal = LEARNERS[title]
    rng = np.random.default_rng(seed)
    is_binary = metric != "rmse"
    features = rng.normal(size=(rows, 7))
    target = signal * features.sum(axis=1) / 2 + rng.normal(size=rows)
    target = target > 0 if is_binary else target
    parts: list[dict[str, Any]] = []
    for index, (train, test) in enumerate(RepeatedKFold(n_splits=5, n_repeats=5, random_state=seed).split(features)):
        parts.append(
            {"id": test, "target": target[test], "fold": test * 0 + index % 5, "repeat": test * 0 + index // 5}
        )
        for name, inputs in (("prediction", features[:, :5]), ("other", features[:, 2:])):
            with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                learner.fit(inputs[train], target[train])
                outputs = learner.predict_proba(inputs[test])[:, 1] if is_binary else learner.predict(inputs[test])
            parts[-1][name] = outputs
    columns = {"id": "id", "fold": "fold", "repeat": "repeat", "score" if is_binary else "prediction": "prediction"}
    task = "binary" if is_binary else "regression"
    spec = spec_for(task, [metric], columns=columns, gates=[{"metric": metric, "better_by": 0}])
    tables = ({key: np.concatenate([part[key] for part in parts[:count]]) for key in parts[0]} for count in (5, 25))
    return [ms.compute(spec, table, baseline="column:other").verdict == "pass" for table in tables]


def folds(trials: int) -> None:
    sizes = (200, 2000)
    headings = (f"{rows:,} rows, {plan}" for rows in sizes for plan in ("5 folds", "5 × 5"))
    print_row("Equal learners: `better_by: 0` passes", *headings, header=True)
    for title in LEARNERS:
        shares = [
            share
            for rows in sizes
            for share in simulate(partial(judge_equal_learners, title, rows), trials).mean(axis=0)
        ]
        print_row(title, *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    run_studies(__doc__, dict.fromkeys((boards, folds), 1000))
