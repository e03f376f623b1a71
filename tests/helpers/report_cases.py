"""Seeded evaluations with bad news, or with names in other scripts, for the tests of the report."""

from functools import cache

import numpy as np
import pandas as pd
from visual_cases import CHURN, churn_data, multiclass_case

import mlflow_metricspec as ms

ARABIC, HEBREW, DEVANAGARI, THAI = "القاهرة الكبرى", "תל אביב", "उत्तर प्रदेश", "กรุงเทพมหานคร"
LENIENT_GATE = {"metric": "roc_auc", "at_least": 0.7}


def data_with_a_weak_west():
    """Return churn data whose `score` is poor in the west, and whose `old` score is fair everywhere."""
    return churn_data(0.4, 4) | {"old": churn_data(1.6, seed=2)["score"]}


@cache
def passing_but_weak():
    """Return a result that passes its gate, though it is weak in the west, and worse there than the baseline."""
    spec = CHURN | {"gates": [LENIENT_GATE], "discover": {"metric": "cost"}, "artifacts": ["confusion_matrix"]}
    return ms.compute(spec, data_with_a_weak_west(), baseline="column:old")


@cache
def all_bad_news():
    """Return a result with many failed gates, losses against the baseline, weak slices and gaps between groups."""
    gates = [{"metric": metric, "each": "region", "at_least": 0.99} for metric in ("roc_auc", "precision", "recall")]
    metrics = CHURN["metrics"] | {"selection_rate": None}
    spec = CHURN | {"metrics": metrics, "gates": gates, "discover": {"metric": "cost"}, "artifacts": []}
    data = churn_data(0.6, 5) | {"old": churn_data(0.4, seed=2)["score"]}
    return ms.compute(spec, data, baseline="column:old")


def loan_data(rows=6000):
    """Return decisions that find nine in ten positives of the groups a and b, and six in ten of the group c."""
    random = np.random.default_rng(0)
    group = random.choice(list("abc"), rows)
    target = random.random(rows) < 0.5
    chance = np.where(target, np.where(group == "c", 0.6, 0.9), 0.1)
    return {"group": group, "target": target, "prediction": random.random(rows) < chance}


@cache
def ungated_fairness():
    """Return the result of `builtin:fairness` on `loan_data()`, without gates."""
    return ms.compute({"extends": "builtin:fairness", "slices": ["group"], "artifacts": []}, loan_data())


@cache
def many_scripts():
    """Return a multiclass result whose classes and crossed slices have Arabic, Hebrew, Devanagari and Thai names."""
    spec, data = multiclass_case([ARABIC, HEBREW, DEVANAGARI, THAI], rows=1200)
    data["city"] = np.resize([ARABIC, DEVANAGARI, THAI], 1200)
    data["branch"] = np.resize([HEBREW, "חיפה 2"], 1200)
    spec |= {
        "slices": {"office": {"columns": ["city", "branch"]}},
        "intervals": {"resamples": 100},
        "gates": [{"metric": "accuracy", "each": "office", "at_least": 0.99}],
        "artifacts": ["confusion_matrix", "slices"],
    }
    return ms.compute(spec, data)


def write_ranking_files(folder, names):
    """Write a spec and a table with a column of scores for each name, and return the arguments of `metricspec rank`.

    The first model has the best roc_auc, but fails the gate on log_loss, since its scores are too low.
    """
    columns = {name: churn_data(0.3 + 0.8 * index, seed=index)["score"] for index, name in enumerate(names)}
    columns[names[0]] = columns[names[0]] ** 6
    pd.DataFrame({"target": churn_data()["target"], **columns}).to_csv(folder / "scores.csv", index=False)
    (folder / "spec.yaml").write_text(
        "task: binary\npositive_label: churn\nmetrics: [roc_auc, log_loss]\nintervals: {resamples: 100}\n"
        "gates: [{metric: log_loss, at_most: 0.55}]\nartifacts: [thresholds]\n"
    )
    return [folder / "spec.yaml", folder / "scores.csv", *names, "--no-log"]
