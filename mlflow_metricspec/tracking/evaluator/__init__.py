"""The work behind the MLflow evaluator."""
