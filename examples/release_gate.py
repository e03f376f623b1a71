"""Gate a challenger against the registered champion, and move the alias only on `pass`.

python release_gate.py                  # three releases in a row, on synthetic churn data
python release_gate.py with-price       # one release, as in CI: the exit status is the verdict
"""

import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures

import mlflow_metricspec as ms

SPEC = Path(__file__).with_suffix(".yaml")
NAME = "churn"
MODEL_PATH = {"artifact_path" if mlflow.__version__.startswith("2.") else "name": "model"}  # renamed in MLflow 3
EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}
CHALLENGERS = {
    "first": ["tenure", "calls"],
    "with-price": ["tenure", "calls", "price"],  # wins overall and loses in the west
    "price-by-region": ["tenure", "calls", "price", "region"],
}


def accounts(seed, rows=12_000):
    """A high price drives customers away, except in the west, where it marks a premium plan."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=["tenure", "calls", "price"])
    table["region"] = random.choice(["north", "south", "east", "west"], rows, p=[0.3, 0.3, 0.28, 0.12])
    price_effect = np.where(table["region"] == "west", -0.8, 1.2)
    odds = np.exp(-1 - table["tenure"] + 0.7 * table["calls"] + price_effect * table["price"])
    return table.assign(account=range(rows), churned=random.random(rows) < odds / (1 + odds))


def train(features):
    table = accounts(seed=0)
    regions = [name for name in features if name == "region"]
    encode = make_column_transformer((OneHotEncoder(), regions), remainder="passthrough")
    model = make_pipeline(encode, PolynomialFeatures(interaction_only=True), LogisticRegression())
    return model.fit(table[features], table["churned"])


def release(challenger):
    client = mlflow.MlflowClient()
    with mlflow.start_run(run_name=challenger):
        model = train(CHALLENGERS[challenger])
        logged = mlflow.sklearn.log_model(model, pip_requirements=["scikit-learn"], **MODEL_PATH)
        version = mlflow.register_model(logged.model_uri, NAME).version
        # The first release has no champion to beat, so it must beat the constant model.
        has_champion = "champion" in client.get_registered_model(NAME).aliases
        baseline = None if has_champion else "constant"
        result = ms.evaluate(SPEC, accounts(seed=1), model=f"models:/{NAME}/{version}", baseline=baseline)

    print(f"\n{challenger} (version {version}): {result.verdict}")
    for gate in result.to_dict()["gates"]:
        print(f"  {gate['verdict']:<12} {gate['reason']}")
    if result.verdict == "pass":
        client.set_registered_model_alias(NAME, "champion", version)
        print(f"  Version {version} is now the champion.")
    return result.verdict


if __name__ == "__main__":
    mlflow.set_experiment("churn-releases")
    if len(sys.argv) > 1:
        sys.exit(EXIT_STATUS[release(sys.argv[1])])
    for name in CHALLENGERS:
        release(name)
