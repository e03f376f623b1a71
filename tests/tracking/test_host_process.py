"""An evaluation leaves MLflow's modules and the environment as they were.

A patch that is applied once would already be in place in pytest's process. So the test runs this file as a script.
"""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import mlflow
import pandas as pd
import pytest

SPEC = {"task": "regression", "metrics": ["mae"], "artifacts": []}
DATA = {"target": [1.0, 2.0], "prediction": [2.0, 3.0]}

# MLflow imports these only when it needs them. They are loaded first, so that the comparison covers them.
LAZY_MODULES = ["mlflow.models.evaluation.evaluator_registry", "mlflow.store.artifact.http_artifact_repo"]
# What MLflow itself rebinds as it works.
MLFLOW_STATE = {"mlflow.models.evaluation.base._last_failed_evaluator"}
PYTHON_CACHES = {"__slotnames__", "__warningregistry__", "__annotations__"}
ABSENT = object()


@pytest.mark.xdist_group("server")
def test_evaluating_leaves_mlflow_and_the_environment_as_they_were(server, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    environment |= {"MLFLOW_TRACKING_URI": server.url, "MLFLOW_DISABLE_TELEMETRY": "true"}
    done = subprocess.run([sys.executable, __file__], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    changes = json.loads((tmp_path / "changes.json").read_text())
    assert changes == {"ms.evaluate": [], "mlflow.models.evaluate": [], "a failing mlflow.models.evaluate": []}


def list_namespaces():
    """Return by name each loaded module of MLflow, and each class and environment variable that it holds."""
    variable_class = mlflow.environment_variables._EnvironmentVariable
    namespaces = {}
    for module_name, module in list(sys.modules.items()):
        if module_name.partition(".")[0] == "mlflow":
            namespaces[module_name] = module
            for name, value in list(vars(module).items()):
                if issubclass(type(value), type | variable_class):
                    namespaces[f"{module_name}.{name}"] = value
    return namespaces


def find_changes(action):
    """Run `action`, and return the names of the attributes and environment variables that it changed."""
    namespaces = list_namespaces()
    attributes_before = {path: dict(vars(namespace)) for path, namespace in namespaces.items()}
    environment_before = set(os.environ.items())
    action()
    changes = {name for name, _ in environment_before.symmetric_difference(os.environ.items())}
    for path, namespace in namespaces.items():
        before = attributes_before[path]
        after = dict(vars(namespace))
        for name in before.keys() | after.keys():
            is_same = before.get(name, ABSENT) is after.get(name, ABSENT)
            is_imported_submodule = name in after and after[name] is sys.modules.get(f"{path}.{name}", ABSENT)
            is_cache_of_python = name not in before and name in PYTHON_CACHES
            if not (is_same or is_imported_submodule or is_cache_of_python):
                changes.add(f"{path}.{name}")
    return sorted(changes - MLFLOW_STATE)


def main():
    data = pd.DataFrame(DATA)

    def evaluate_directly():
        import mlflow_metricspec as ms  # only now, so that the comparison covers the import too

        baseline = ms.evaluate(SPEC, data)
        ms.evaluate(SPEC, data, baseline=baseline.run_id)

    def evaluate_through_mlflow(**config):
        mlflow.models.evaluate(
            data=data,
            targets="target",
            predictions="prediction",
            model_type="regressor",
            evaluators="metricspec",
            evaluator_config={"spec": SPEC, **config},
        )

    def fail_through_mlflow():
        import mlflow_metricspec as ms

        with pytest.raises(ms.GateError):
            evaluate_through_mlflow(enforce=True)

    for name in LAZY_MODULES:
        import_module(name)
    mlflow.set_experiment("host process")
    if hasattr(mlflow, "set_active_model"):  # not in MLflow 2
        mlflow.set_active_model(name="active")
    changes = {
        "ms.evaluate": find_changes(evaluate_directly),
        "mlflow.models.evaluate": find_changes(evaluate_through_mlflow),
        "a failing mlflow.models.evaluate": find_changes(fail_through_mlflow),
    }
    Path("changes.json").write_text(json.dumps(changes))


if __name__ == "__main__":
    main()
