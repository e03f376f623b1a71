"""Turns off MLflow's telemetry, and makes Hypothesis draw the same examples in every run."""

import os

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
