"""Stores what a user of an earlier release would have: python store.py FOLDER, with that release installed.

The tests beside it open the folder with today's code. It uses the public interface alone.
"""

import inspect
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


def sigmoid(logits):
    return (1 / (1 + np.exp(-logits))).round(4)


def store_doubted():
    """Results on the same rows that were stored with a mere warning, or none, and that no longer support a pass."""
    random, rows = np.random.default_rng(1), 400
    target = random.integers(0, 2, rows)
    weak, fair, strong = (sigmoid(skill * (target - 0.5) + random.normal(size=rows)) for skill in (0.4, 1.2, 2.5))
    table = pd.DataFrame({"id": range(rows), "target": target, "score": fair})
    bare = {"task": "binary", "metrics": ["roc_auc"], "columns": {"id": "id"}, "missing": "drop", "artifacts": []}
    bare["gates"] = [{"metric": "roc_auc", "better_by": 0}]
    spec = bare | {"intervals": {"resamples": 100}}
    evaluations = {
        "weak": (spec, table.assign(score=weak)),
        "fair": (spec, table),
        "inverted": (spec, table.assign(score=1 - strong)),
        "no_intervals": (bare, table),
        "missing_outputs": (spec, table.assign(score=np.where(table["id"] % 5, strong, np.nan))),
        "missing_targets": (spec, table.assign(target=np.where(table["id"] % 5, target, np.nan), score=strong)),
        "repeated_ids": (spec, table.assign(id=table["id"] % 390)),
    }
    Path("doubted").mkdir()
    table.to_csv("doubted/data.csv", index=False)
    Path("doubted/spec.yaml").write_text(json.dumps(spec))
    for name, (stated, data) in evaluations.items():
        ms.compute(stated, data).save(f"doubted/{name}.json")


def later_evaluations():
    """Return a spec, its data and its further tables, for each thing that came after the first release."""
    random, binary = np.random.default_rng(2), tables()["binary"]
    churn = {"task": "binary", "positive_label": "churn", "metrics": ["f1", "roc_auc"], "columns": {"id": "id"}}
    tags = random.random((ROWS, 2)) < 0.4
    scores = sigmoid(2 * tags - 1 + random.normal(size=tags.shape))
    tagged = {"a": tags[:, 0] * 1, "b": tags[:, 1] * 1, "p_a": scores[:, 0], "p_b": scores[:, 1]}
    by_label = {"target": {"a": "a", "b": "b"}, "score": {"a": "p_a", "b": "p_b"}}
    judged = pd.DataFrame({"query": np.repeat(range(40), 6), "item": np.tile(range(6), 40)})
    judged["target"] = random.integers(0, 3, len(judged))
    run = judged.assign(score=(judged["target"] + random.normal(size=len(judged))).round(3)).drop(columns="target")
    walks = pd.DataFrame({"series": np.repeat(range(30), 10), "time": np.tile(range(10), 30)})
    walks["target"] = (50 + random.normal(size=(30, 10)).cumsum(axis=1)).ravel().round(2)
    forecasts = walks[walks["time"] >= 7].assign(prediction=lambda table: table["target"].round())
    stars = {"stars": {"metric": "mean", "column": "stars", "better": "higher"}}
    stars["median"] = {"metric": "quantile", "column": "stars"}
    repeats = [binary.assign(repeat=repeat, fold=random.permutation(ROWS) % 4) for repeat in range(2)]
    gap = {"slices": ["region"], "gates": [{"metric": "f1", "across": "region", "gap_at_most": 0.5}]}
    tuning = binary.assign(id=binary["id"] + "b", score=(binary["score"] * 0.9).round(6) + 0.00001)
    return {
        "multilabel": ({"task": "multilabel", "metrics": ["f1", "roc_auc"], "columns": by_label}, tagged, {}),
        "ranking": ({"task": "ranking", "metrics": {"ndcg": {"k": 3}, "mrr": None}}, run, {"labels": judged}),
        "forecasting": ({"task": "forecasting", "metrics": ["mase"]}, forecasts, {"history": walks[walks["time"] < 7]}),
        "ratings": (
            {"task": "ratings", "metrics": stars, "columns": {"id": "id"}},
            {"id": range(ROWS), "stars": random.integers(1, 6, ROWS)},
            {},
        ),
        "folds": (churn | {"columns": {"id": "id", "fold": "fold", "repeat": "repeat"}}, pd.concat(repeats), {}),
        "gap": (churn | gap, binary, {}),
        "tuned": (churn | {"threshold": {"best": "f1"}}, binary, {"tune_on": tuning}),
        "discover": (churn | {"discover": {}}, binary, {}),
    }


def store_later():
    """A folder for each, in which a further table is named after its argument."""
    for name, (spec, data, further) in later_evaluations().items():
        folder = Path("later", name)
        folder.mkdir(parents=True)
        (folder / "spec.yaml").write_text(json.dumps(spec | {"intervals": {"resamples": 100}}))
        for argument, table in {"data": data, **further}.items():
            pd.DataFrame(table).to_csv(folder / f"{argument}.csv", index=False)
        files = {file.stem: file for file in folder.glob("*.csv")}
        ms.compute(folder / "spec.yaml", **files).save(folder / "result.json")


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
    store_doubted()
    if "history" in inspect.signature(ms.compute).parameters:  # which the first release lacks
        store_later()
    store_runs()
    if "--portable" in sys.argv:
        export_runs()
