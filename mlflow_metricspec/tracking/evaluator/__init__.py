"""The work behind `mlflow.models.evaluate(..., evaluators="metricspec")`.

`evaluation` reads MLflow's arguments, evaluates and logs. `other_evaluators` keeps our names apart from those of the
call's other evaluators, and `artifacts` wraps the logged files for MLflow's `EvaluationResult`. The class that MLflow
calls is in `mlflow_metricspec/evaluator.py`, which imports this package only when a call uses it.
"""
