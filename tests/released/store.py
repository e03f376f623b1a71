"""Stores what a user of the first release would have: python store.py FOLDER, with that release installed.

test_released.py opens the folder with today's code. It uses the public interface alone.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import mlflow
import numpy as np
import pandas as pd

import mlflow_metricspec as ms

ROWS = 160
SHARED = {"columns": {"id": "id"}, "slices": ["region"], "intervals": {"resamples": 100}}
SPECS = {
    "regression": {"task": "regression", "metrics": ["mae", "r2", "median_absolute_error"], "artifacts": ["errors"]},
    "binary": {
        "task": "binary",
        "positive_label": "churn",
        "threshold": 0.4,
        "metrics": {"roc_auc": None, "f1": None, "cost": {"false_negative": {"column": "value"}}},
        "gates": [{"metric": "roc_auc", "no_worse_than": 0}],
        "artifacts": ["confusion_matrix"],
    },
    "multiclass": {
        "task": "multiclass",
        "columns": {"id": "id", "score": {"1.50": "a", "2.50": "b", "3.50": "c"}},
        "metrics": {"f1": None, "roc_auc": {"average": "weighted"}, "one": {"metric": "recall", "class": "1.50"}},
        "artifacts": ["slices"],
    },
}
# Ids and slice values that are spelled differently from one source to the next.
SPELLINGS = {"task": "regression", "metrics": ["mae"], "artifacts": [], **SHARED, "slices": ["day", "month", "zero"]}


def tables():
    random = np.random.default_rng(0)
    shared = {"id": [f"row-{at}" for at in range(ROWS)], "region": random.choice(["east", "west"], ROWS)}
    signal, noise = random.normal(size=(2, ROWS)).round(3)
    scores = random.dirichlet(np.ones(3), ROWS).round(4)
    drawn = (scores.cumsum(axis=1) > random.random((ROWS, 1))).argmax(axis=1)
    columns = {
        "regression": {"target": (signal + noise).round(3), "prediction": signal},
        "binary": {
            "target": np.where(signal + noise > 0, "churn", "stay"),
            "score": (1 / (1 + np.exp(-signal))).round(4),
            "value": random.integers(1, 99, ROWS),
        },
        "multiclass": {"target": np.array(["1.50", "2.50", "3.50"])[drawn], **dict(zip("abc", scores.T, strict=True))},
    }
    return {task: pd.DataFrame(shared | own) for task, own in columns.items()}


def store_results():
    for task, table in tables().items():
        table.to_csv(f"{task}.csv", index=False)
        Path(f"{task}.yaml").write_text(json.dumps(SHARED | SPECS[task]))
        ms.compute(f"{task}.yaml", f"{task}.csv", baseline="constant").save(f"{task}.json")
    command = [sys.executable, "-m", "mlflow_metricspec.cli", "run", "regression.yaml", "regression.csv"]
    subprocess.run([*command, "--no-log", "--output", "output"], check=True, capture_output=True)


def store_spellings():
    hours = pd.date_range("2026-01-30", periods=ROWS, freq="h")
    table = tables()["regression"].assign(id=hours, month=hours.to_period("M"), zero=np.resize([0.0, -0.0, 1.0], ROWS))
    table["day"] = hours.floor("2D")
    table.to_csv("hours.csv", index=False, date_format="%Y-%m-%dT%H:%M:%S")
    table.to_parquet("hours.parquet")
    table.assign(id=hours.to_period("h")).to_parquet("periods.parquet")
    Path("spellings.yaml").write_text(json.dumps(SPELLINGS))
    for name in ("hours.csv", "hours.parquet", "periods.parquet"):
        ms.compute("spellings.yaml", name).save(f"{name}.json")


def store_runs():
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    mlflow.set_experiment("released")
    ms.evaluate("binary.yaml", "binary.csv", baseline="constant", run_name="binary")
    with mlflow.start_run(run_name="multiclass"):
        ms.evaluate("multiclass.yaml", "multiclass.csv", prefix="test")
    with mlflow.start_run(run_name="regression"):
        evaluated = mlflow.models.evaluate(
            data=pd.read_csv("regression.csv"),
            targets="target",
            predictions="prediction",
            model_type="regressor",
            evaluators="metricspec",
            evaluator_config={"spec": "regression.yaml"},
        )
    evaluated.save("evaluation_result")


def export_runs():
    """An MLflow store holds absolute paths, so the copy that is committed has each run as plain files."""
    for run in mlflow.search_runs(output_format="list"):
        folder = Path("runs", run.info.run_name)
        mlflow.artifacts.download_artifacts(run_id=run.info.run_id, dst_path=str(folder / "artifacts"))
        tags = {key: value for key, value in run.data.tags.items() if "metricspec" in key}
        held = {"metrics": run.data.metrics, "params": run.data.params, "tags": tags}
        (folder / "run.json").write_text(json.dumps(held, indent=1))
    shutil.rmtree("mlruns")
    for file in Path().glob("mlflow.db*"):
        file.unlink()
    listing = Path("evaluation_result", "artifacts_metadata.json")
    listing.write_text(listing.read_text().replace(Path.cwd().as_posix(), ""))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    store_results()
    store_spellings()
    store_runs()
    if "--portable" in sys.argv:
        export_runs()
