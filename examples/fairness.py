"""A loan model on made-up applicants. Group c repays as often as the others, but has a thinner credit file."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import mlflow_metricspec as ms

rng = np.random.default_rng(0)
group, reliability = rng.choice(["a", "b", "c"], 40_000, p=[0.5, 0.3, 0.2]), rng.normal(size=40_000)
applicants = pd.DataFrame(
    {
        "group": group,
        "credit_file": reliability - 0.3 * (group == "c") + rng.normal(0, 0.5, 40_000),
        "target": reliability + rng.normal(0, 0.5, 40_000) > -0.5,
    }
)
train, test = applicants[:10_000], applicants[10_000:]
model = LogisticRegression().fit(train[["credit_file"]], train["target"])

result = ms.evaluate(Path(__file__).with_suffix(".yaml"), test, model=model, experiment="fairness")
for gate in result.to_dict()["gates"]:
    print(f"{gate['verdict']}: {gate['reason']}")
