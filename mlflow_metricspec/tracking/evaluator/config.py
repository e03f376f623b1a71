"""`evaluator_config`, in each shape that MLflow allows."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any

from mlflow.models.evaluation import list_evaluators

from ...core.errors import SpecError, quote_value, quote_values, suggest_name
from ...result.model import Result
from ...spec import Spec
from ...spec.overrides import Overrides
from ..compat import NAME

_DEFAULT_EVALUATORS_KEYS = {
    "pos_label": "Set positive_label in the spec.",
    "label_list": "Set classes in the spec.",
    "sample_weights": "Name a weight column under the spec's columns.",
    "average": "Set average on each metric in the spec.",
    "metric_prefix": "Use 'prefix'.",
}


@dataclass(frozen=True)
class Config:
    spec: Any
    baseline: Any = None
    prefix: str | None = None
    enforce: bool = False
    columns: Any = None
    threshold: float | None = None
    tune_on: Any = None
    step: int | None = None
    paired: bool | None = None
    history: Any = None

    @property
    def overrides(self) -> Overrides:
        return Overrides(self.columns, self.threshold, self.tune_on, self.step, self.paired, self.history)


_KEYS = [field.name for field in fields(Config)]


def read_config(given: Any, shared: bool) -> Config:
    """`shared` says that other evaluators run too, so that keys at the top level may be theirs."""
    outer: dict[Any, Any] = dict(given) if isinstance(given, Mapping) else {NAME: given or {}}
    inner = outer.get(NAME, {})
    inner = dict(inner) if isinstance(inner, Mapping) else {"spec": inner}
    evaluators = list_evaluators()
    ours = {key: value for key, value in outer.items() if key not in evaluators}
    if shared:
        ours = {key: value for key, value in ours.items() if get_close_matches(str(key), _KEYS, cutoff=0.8)}
    ours |= inner
    if unknown := [key for key in ours if key not in _KEYS]:
        raise SpecError("\n".join(map(_unknown, unknown)))
    if not isinstance(ours.get("spec"), str | os.PathLike | Mapping | Spec):
        raise SpecError(
            f"The evaluator {NAME!r} needs a spec: a path, a dict or a Spec. Pass "
            'evaluator_config={"spec": "spec.yaml"} or, with a list of evaluators, '
            f'evaluator_config={{"{NAME}": {{"spec": "spec.yaml"}}}}.'
        )
    config = Config(**ours)
    if not isinstance(config.enforce, bool):
        raise SpecError(f"'enforce' in evaluator_config is True or False, not {quote_value(config.enforce)}.")
    if config.enforce and config.step is not None:
        raise SpecError("No gate is judged at a 'step', so there is nothing to 'enforce'. Enforce the last call.")
    if not isinstance(config.baseline, str | os.PathLike | Result | None):
        raise SpecError(
            "'baseline' in evaluator_config is a run id, a model URI, a saved result, a Result or "
            f"'constant', not a {type(config.baseline).__name__}. "
            "For an earlier EvaluationResult, pass its run's id."
        )
    return config


def _unknown(key: Any) -> str:
    hint = f" {_DEFAULT_EVALUATORS_KEYS[key]}" if key in _DEFAULT_EVALUATORS_KEYS else suggest_name(key, _KEYS)
    return f"Unknown key {quote_value(key)} in evaluator_config.{hint} {NAME!r} takes {quote_values(_KEYS)}."
