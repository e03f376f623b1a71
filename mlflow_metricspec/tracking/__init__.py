"""MLflow in and out. Only `baselines` and `keys` can be imported without importing MLflow."""
