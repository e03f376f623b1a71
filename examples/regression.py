"""A regression through MLflow's own `evaluate`: how much does a model add to always guessing the mean?"""

import mlflow
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split

table = load_diabetes(as_frame=True, scaled=False).frame
train, test = train_test_split(table, test_size=0.5, random_state=0)
model = Ridge().fit(train.drop(columns="target"), train["target"])

mlflow.set_experiment("diabetes")
with mlflow.start_run(run_name="ridge"):
    result = mlflow.models.evaluate(
        data=test.assign(predicted=model.predict(test.drop(columns="target"))),
        targets="target",
        predictions="predicted",
        model_type="regressor",
        evaluators="metricspec",
        evaluator_config={"spec": {"extends": "builtin:regression"}, "baseline": "constant"},
    )

for value in result.artifacts["metricspec.json"].content["values"]:
    print(f"{value['metric']:<22} {value['value']:>9.3f}   the mean alone: {value['baseline']:>9.3f}")
