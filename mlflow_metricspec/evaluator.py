"""The MLflow evaluator `metricspec`. MLflow imports this for everyone's evaluations, so it stays tiny."""

import inspect
import os
from collections.abc import Mapping
from typing import Any

from mlflow.models.evaluation import ModelEvaluator

NAME = "metricspec"


class MetricSpecEvaluator(ModelEvaluator):  # type: ignore[misc]
    @classmethod
    def can_evaluate(cls, *, model_type: Any, evaluator_config: Any, **_: Any) -> bool:
        """Yes for a call that names a spec, and for one that names us without it and is owed a message."""
        call = _calls_variables()
        chosen = call.get("evaluators")
        return (
            isinstance(evaluator_config, str | os.PathLike)
            or _is_for_us(evaluator_config)
            or _is_for_us(call.get("evaluator_config"))
            or (isinstance(chosen, list) and any(getattr(one, "name", None) == NAME for one in chosen))
        )

    def evaluate(self, **arguments: Any) -> Any:
        from .evaluating import evaluate

        return evaluate(_calls_variables(), **arguments)


def _is_for_us(config: object) -> bool:
    return isinstance(config, Mapping) and ("spec" in config or NAME in config)


def _calls_variables() -> Mapping[str, Any]:
    """Those of the `mlflow.models.evaluate` that is calling, to be read only.

    MLflow tells an evaluator neither which others it runs beside, nor that it has cut the table.
    """
    frame = inspect.currentframe()
    while frame:
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == (ModelEvaluator.__module__, "evaluate"):
            return dict(frame.f_locals)
        frame = frame.f_back
    return {}
