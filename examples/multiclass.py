"""A logged classifier of handwritten digits, through MLflow's own `evaluate`."""

import warnings

import mlflow
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

MODEL_PATH = {"artifact_path" if mlflow.__version__.startswith("2.") else "name": "model"}  # renamed in MLflow 3
warnings.filterwarnings("ignore", "Hint: Inferred schema")  # MLflow's, on integer columns: ours is never missing

table = load_digits(as_frame=True).frame
train, test = train_test_split(table, test_size=0.5, stratify=table["target"], random_state=0)
model = make_pipeline(StandardScaler(), LogisticRegression())
model.fit(train.drop(columns="target"), train["target"])

spec = {
    "name": "digits",
    "extends": "builtin:multiclass",
    "metrics": {"recall_of_8": {"metric": "recall", "class": 8}},
}

mlflow.set_experiment("digits")
with mlflow.start_run(run_name="logistic"):
    logged = mlflow.sklearn.log_model(model, pip_requirements=["scikit-learn"], **MODEL_PATH)
    result = mlflow.models.evaluate(
        logged.model_uri,
        test,
        targets="target",
        model_type="classifier",
        evaluators="metricspec",
        evaluator_config={"spec": spec},
    )

for name, value in result.metrics.items():
    print(f"{name:<22} {value:.3f}")
print("Files:", ", ".join(result.artifacts))
