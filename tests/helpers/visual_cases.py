"""Seeded evaluations of each task, for the tests of charts and reports."""

from functools import cache

import numpy as np
from task_cases import case

import mlflow_metricspec as ms
from mlflow_metricspec.plugins import registry

CHURN = {
    "name": "churn",
    "description": "Release standard for churn models",
    "task": "binary",
    "positive_label": "churn",
    "threshold": 0.3,
    "metrics": {
        "roc_auc": None,
        "precision": None,
        "recall": None,
        "f2": {"metric": "f_alpha", "alpha": 2},
        "cost": {"false_positive": 20, "false_negative": {"column": "value"}},
    },
    "slices": {"region": None, "age": {"bins": [30, 50]}},
    "intervals": {"resamples": 200},
    "gates": [
        {"metric": "roc_auc", "at_least": 0.8},
        {"metric": "cost", "better_by": "2%"},
        {"metric": "roc_auc", "each": "region", "no_worse_than": 0.02},
    ],
}
AWKWARD = [
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "$10_$20",
    "=SUM(A1)",
    "[red]",
    "a|b *c* `d`",
    "[link](target)",
    "_private",
    "東京都千代田区",
    "القاهرة الكبرى",
]
PRICES = {
    "name": "prices",
    "task": "regression",
    "columns": {"id": "id"},
    "metrics": ["mae", "rmse", "r2", "bias", "max_error"],
    "slices": ["city"],
    "intervals": {"resamples": 200},
    "gates": [{"metric": "r2", "at_least": 0.5}],
    "artifacts": ["predicted_vs_actual", "residuals", "errors", "slices"],
}


def churn_data(noise=0.6, noise_in_west=None, rows=6000, seed=1):
    """Return the columns for the `CHURN` spec, as a dict of arrays.

    `noise` is the standard deviation of the model's error on the logit, and `noise_in_west` replaces it in that
    region. The customers are the same for every `seed`, which only changes the model's mistakes.
    """
    customer_random = np.random.default_rng(0)
    risk = customer_random.normal(-1.8, 2.2, rows)
    region = customer_random.choice(["north", "south", "east", "west"], rows)
    spread = np.where(region == "west", noise_in_west or noise, noise)
    logit = risk + spread * np.random.default_rng(seed).normal(size=rows)
    return {
        "target": np.where(customer_random.random(rows) < 1 / (1 + np.exp(-risk)), "churn", "stay"),
        "score": 1 / (1 + np.exp(-logit)),
        "region": region,
        "age": customer_random.integers(18, 75, rows),
        "value": customer_random.gamma(4, 20, rows).round(2),
    }


@cache
def champion():
    """Return the result of a noisy churn model, without a baseline."""
    return ms.compute(CHURN, churn_data(1.6, seed=2))


@cache
def challenger():
    """Return the result of a churn model that beats `champion()` overall, and is worse in one region."""
    return ms.compute(CHURN, churn_data(0.4, 2.8), baseline=champion())


@cache
def awkward():
    """Return a binary result with text that looks like markup in every place that takes a user's text."""
    data = churn_data(rows=1000)
    data["target"] = np.where(data["target"] == "churn", AWKWARD[0], AWKWARD[3])
    data[AWKWARD[4]] = np.resize(AWKWARD, 1000)
    spec = {
        "name": AWKWARD[1],
        "description": AWKWARD[0],
        "task": "binary",
        "positive_label": AWKWARD[0],
        "metrics": ["f1"],
        "slices": [AWKWARD[4]],
        "gates": [{"metric": "f1", "each": AWKWARD[4], "at_least": 0.99}],
    }
    return ms.compute(spec, data, baseline="constant")


def price_data(rows=3000, noise=0.15):
    """Return the columns for the `PRICES` spec, with three outliers and one rare city. `noise` is on the log scale."""
    random = np.random.default_rng(0)
    price = random.lognormal(12.5, 0.4, rows)
    predicted = price * random.lognormal(0, noise, rows)
    price[:3] *= 9
    return {
        "id": [f"house-{index}" for index in range(rows)],
        "target": price,
        "prediction": predicted,
        "city": random.choice(["Zürich", "Oslo", "Porto", "Lyon"], rows, p=[0.5, 0.3, 0.195, 0.005]),
    }


@cache
def prices():
    """Return the regression result of `PRICES` on `price_data()`."""
    return ms.compute(PRICES, price_data())


def multiclass_case(classes, rows=3000, skill=2.5):
    """Return a spec and its data, with a score column for each class. `skill` raises the true class's logit."""
    random = np.random.default_rng(0)
    target = random.integers(len(classes), size=rows)
    logits = random.normal(size=(rows, len(classes)))
    logits[np.arange(rows), target] += skill * np.linspace(0.5, 1.5, len(classes))[target]
    scores = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    columns = {name: f"p{index}" for index, name in enumerate(classes)}
    spec = {"name": "kinds", "task": "multiclass", "classes": list(classes), "columns": {"score": columns}}
    data = {"target": np.array(classes)[target], **dict(zip(columns.values(), scores.T, strict=True))}
    return {**spec, "metrics": ["accuracy", "f1", "roc_auc"]}, data


RARE = {
    "name": "fraud",
    "task": "binary",
    "metrics": {"recall": None, "f1": None, "cost": {"false_positive": 2, "false_negative": 500}},
}
TICKETS = [
    f"{area} > {issue} for {customer} customer"
    for area in ("Billing", "Shipping")
    for issue in ("Refund", "Address change", "Missing invoice", "Cancellation", "Damaged goods")
    for customer in ("a domestic", "an international", "a business")
]


def rare_data(rows=200_000):
    """Return the columns for the `RARE` spec. Half a percent are positive, and the scores are calibrated."""
    random = np.random.default_rng(0)
    score = 1 / (1 + np.exp(-random.normal(-6.3, 1.45, rows)))
    return {"target": random.random(rows) < score, "score": score, "value": random.gamma(2, 250, rows)}


@cache
def rare():
    """Return the binary result of `RARE` on `rare_data()`."""
    return ms.compute(RARE, rare_data())


@cache
def tickets():
    """Return a multiclass result with 30 classes that have long, similar names."""
    return ms.compute(*multiclass_case(TICKETS))


@cache
def biased():
    """Return a regression result with 40 cities and long ids, against the constant baseline.

    The dearer the city, the further the model falls short, and the baseline further still.
    """
    data = price_data(6000)
    level = np.resize(np.arange(40), 6000)
    data["city"] = np.char.add("city ", level.astype(str))
    data["target"], data["prediction"] = data["target"] + 20_000 * level, data["prediction"] + 15_000 * level
    data["id"] = [f"listing/2026/europe/{index:06}/detached-house-with-garden" for index in range(6000)]
    gates = [{"metric": "mae", "better_by": "10%"}, {"metric": "bias", "each": "city", "within": 100_000}]
    return ms.compute({**PRICES, "gates": gates}, data, baseline="constant")


@cache
def folded():
    """Return a churn result with five folds and eight metrics, against the constant baseline."""
    data = churn_data() | {"id": np.arange(6000), "fold": np.arange(6000) % 5}
    metrics = ["roc_auc", "average_precision", "log_loss", "brier", "precision", "recall", "f1", "false_positive_rate"]
    spec = {**CHURN, "columns": {"id": "id", "fold": "fold"}, "metrics": metrics, "gates": CHURN["gates"][:1]}
    return ms.compute(spec, data, baseline="constant")


@cache
def reviewed():
    """Return a churn result with gates on the gaps between regions, a search for weak slices, and weekly slices."""
    data = churn_data(0.4, 2.8) | {"day": np.datetime64("2026-01-01") + np.arange(6000) % 90}
    gates = [
        {"metric": "recall", "across": "region", "gap_at_most": 0.05},
        {"metric": "precision", "across": "region", "reference": "north", "ratio_at_least": 0.8},
    ]
    slices = {"region": None, "week": {"columns": ["day"], "period": "week"}}
    return ms.compute({**CHURN, "slices": slices, "gates": gates, "discover": {"metric": "cost"}}, data)


@cache
def of_task(name):
    """Return a result with every metric of the named task, against a baseline that is worse."""
    example = case(registry.get_tasks()[name])
    table = example.table.copy()
    for column in table.columns.difference(example.of_data):
        table[column] = np.where(np.arange(len(table)) % 3, table[column], table[column].to_numpy()[::-1])
    return example.compute(baseline=example.compute(table))
