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
from printing import row
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import RepeatedKFold
from sklearn.tree import DecisionTreeClassifier
from worlds import noise

import mlflow_metricspec as ms

TASKS = {"regression": ["mae", "rmse"], "binary": ["f1", "roc_auc"]}
FIELDS = (2, 5, 20)
SHARED = (0.5, 0.5, 0.9, 0, 0.99)  # of each model's noise in turn, so that some are near copies and some are not


def standings(task: str, seed: int, rows: int = 1000) -> list[list[list[bool]]]:
    """By metric and size of the field: whether each equal model is tied, and last whether a worse one is."""
    rng, spec = np.random.default_rng(seed), spec_for(task, TASKS[task])
    common, target = noise(rng, rows), rng.random(rows) < 0.3 if task == "binary" else 2 * noise(rng, rows)

    def evaluated(shared: float, size: float = 1.0) -> ms.Result:
        error = size * (math.sqrt(shared) * common + math.sqrt(1 - shared) * noise(rng, rows))
        output = {"score": 1.5 * target + error} if task == "binary" else {"prediction": target + error}
        return ms.compute(spec, {"target": target, **output})

    equal, worse = [evaluated(SHARED[at % len(SHARED)]) for at in range(max(FIELDS))], evaluated(0.5, 1.6)

    def tied(metric: str, field: int) -> list[bool]:
        alone = ms.rank(dict(enumerate(equal[:field])), metric).tied
        beside = ms.rank({**dict(enumerate(equal[:field])), "worse": worse}, metric).tied
        return [*(at in alone or at >= field for at in range(max(FIELDS))), "worse" in beside]

    return [[tied(metric, field) for field in FIELDS] for metric in TASKS[task]]


def boards(trials: int) -> None:
    shares = np.concatenate([simulate(partial(standings, task), trials).mean(axis=0) for task in TASKS])
    row("In `tied`, of 1,000 rows", *(metric for metrics in TASKS.values() for metric in metrics), header=True)
    for at, field in enumerate(FIELDS):
        row(f"the unluckiest of {field} equal models", *(f"{one:.1%}" for one in shares[:, at, :field].min(axis=1)))
    row("a model with 1.6 times the noise, beside 20", *(f"{one:.1%}" for one in shares[:, -1, -1]))


LEARNERS = {
    "ridge regression, `rmse`": (Ridge(), "rmse", 1.0),
    "ridge regression on pure noise, `rmse`": (Ridge(), "rmse", 0.0),
    "logistic regression, `roc_auc`": (LogisticRegression(), "roc_auc", 1.0),
    "a full-grown tree, `accuracy`": (DecisionTreeClassifier(random_state=0), "accuracy", 1.0),
}


def passes(title: str, rows: int, seed: int) -> list[bool]:
    """With 5 folds and with 5 × 5. The learners are alike, and see different but equally telling features."""
    (learner, metric, signal), rng = LEARNERS[title], np.random.default_rng(seed)
    is_binary, features = metric != "rmse", rng.normal(size=(rows, 7))
    target = signal * features.sum(axis=1) / 2 + rng.normal(size=rows)
    target = target > 0 if is_binary else target
    parts: list[dict[str, Any]] = []
    for at, (train, test) in enumerate(RepeatedKFold(n_splits=5, n_repeats=5, random_state=seed).split(features)):
        parts.append({"id": test, "target": target[test], "fold": test * 0 + at % 5, "repeat": test * 0 + at // 5})
        for name, seen in (("prediction", features[:, :5]), ("other", features[:, 2:])):
            with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                learner.fit(seen[train], target[train])
                found = learner.predict_proba(seen[test])[:, 1] if is_binary else learner.predict(seen[test])
            parts[-1][name] = found
    columns = {"id": "id", "fold": "fold", "repeat": "repeat", "score" if is_binary else "prediction": "prediction"}
    task = "binary" if is_binary else "regression"
    spec = spec_for(task, [metric], columns=columns, gates=[{"metric": metric, "better_by": 0}])
    tables = ({key: np.concatenate([part[key] for part in parts[:count]]) for key in parts[0]} for count in (5, 25))
    return [ms.compute(spec, table, baseline="column:other").verdict == "pass" for table in tables]


def folds(trials: int) -> None:
    sizes = (200, 2000)
    headings = (f"{rows:,} rows, {plan}" for rows in sizes for plan in ("5 folds", "5 × 5"))
    row("Equal learners: `better_by: 0` passes", *headings, header=True)
    for title in LEARNERS:
        shares = [share for rows in sizes for share in simulate(partial(passes, title, rows), trials).mean(axis=0)]
        row(title, *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    run_studies(__doc__, dict.fromkeys((boards, folds), 1000))
