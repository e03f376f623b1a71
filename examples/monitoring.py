"""A simulated year of a churn model's scores, watched as a weekly job would see it in August and in December.

Nothing here is real data. From week 20 on there are many more new customers, who are harder to predict: the AUC falls,
but the model is as good as before. From week 39 on the model really is worse. Labels take two weeks to arrive.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import mlflow_metricspec as ms

SPEC = Path(__file__).with_suffix(".yaml")
FIRST_MONDAY = pd.Timestamp("2025-12-29")  # of the week 2026-W01
LABEL_DELAY = pd.Timedelta(weeks=2)
random = np.random.default_rng(0)


def simulate_customers(rows, share_of_new=0.2, unseen_risk=0.0):
    """Return customers with the model's score and their outcome. `unseen_risk` is a cause that the model lacks."""
    is_new = random.random(rows) < share_of_new
    known_risk = random.normal(-1, np.where(is_new, 0.8, 2.2))
    true_risk = known_risk + random.normal(0, unseen_risk, rows)
    return pd.DataFrame(
        {
            "segment": np.where(is_new, "new", "loyal"),
            "income": random.lognormal(np.where(is_new, 10.1, 10.6), 0.4).round(-2),
            "region": random.choice(["north", "south", "east", "west"], rows),
            "score": 1 / (1 + np.exp(-known_risk)),
            "target": (random.random(rows) < 1 / (1 + np.exp(-true_risk))).astype(int),
        }
    )


def simulate_week(week, rows=2000):
    customers = simulate_customers(rows, share_of_new=0.6 if week >= 20 else 0.2, unseen_risk=1.5 if week >= 39 else 0)
    days = 7 * (week - 1) + random.uniform(0, 7, rows)
    return customers.assign(scored_at=FIRST_MONDAY + pd.to_timedelta(days, unit="D"))


def select_known_on(day, table):
    """Return the rows that were scored before this day, without the labels that had not arrived by then."""
    known = table[table["scored_at"] < day]
    return known.assign(target=known["target"].astype("Int64").where(known["scored_at"] < day - LABEL_DELAY))


test_set = simulate_customers(10_000)
year = pd.concat([simulate_week(week) for week in range(1, 53)], ignore_index=True)

august = ms.monitor(SPEC, select_known_on(pd.Timestamp("2026-08-03"), year), reference=test_set)
print(f"August: {august.status}")

scores = select_known_on(pd.Timestamp("2026-12-28"), year)
watch = ms.monitor(SPEC, scores, reference=test_set, log=True, experiment="monitoring")
print(f"December: {watch.status}")
for alarm in watch.alarms:
    print(f"{alarm.metric} has been worse since {alarm.since}, and the alarm was raised in {alarm.raised}.")

weeks = watch.to_frame().set_index("period").loc[["2026-W10", "2026-W25", "2026-W45", "2026-W52"]]
print(weeks[["labelled", "roc_auc", "roc_auc.mix", "roc_auc.within", "roc_auc.estimated"]].round(2).to_string())
