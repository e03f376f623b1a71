"""The MLflow evaluator `metricspec`. MLflow imports this for everyone's evaluations, so it stays tiny."""

import os
from collections.abc import Mapping
from typing import Any

from mlflow.models.evaluation import ModelEvaluator


class MetricSpecEvaluator(ModelEvaluator):  # type: ignore[misc]
    @classmethod
    def can_evaluate(cls, *, model_type: Any, evaluator_config: Any, **_: Any) -> bool:
        """Yes for a call that names a spec, and for one that names us without it and is owed a message."""
        from .tracking.compat import NAME, running_call

        call = running_call()
        return (
            isinstance(evaluator_config, str | os.PathLike)
            or any(
                isinstance(one, Mapping) and ("spec" in one or NAME in one) for one in (evaluator_config, call.config)
            )
            or NAME in call.evaluators
        )

    def evaluate(self, **arguments: Any) -> Any:
        from .api.evaluation import assess
        from .tracking.evaluator.evaluation import evaluate

        return evaluate(assess, **arguments)
