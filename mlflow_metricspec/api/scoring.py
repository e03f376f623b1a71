"""One of a spec's metrics as a scorer for scikit-learn's searches."""

import logging
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..core.errors import DataError, SpecError
from ..core.notices import NOTICE_KINDS
from ..engine.measure import measure
from ..engine.passes import profile_targets
from ..sources import open_source
from ..spec import Spec
from ..spec.model import build_task, choose_metric_key, reduce_to_metrics
from ..spec.overrides import Overrides
from ..table.arrow import to_arrow
from ..table.columns import find_column
from ..tasks.base import Task

logger = logging.getLogger("mlflow_metricspec")

_TARGET, _WEIGHT = "the target y", "the sample_weight"


@dataclass(frozen=True, repr=False)
class Scorer:
    spec: Spec
    """With the one metric."""
    task: Task

    @classmethod
    def of(cls, spec: Spec, metric: str | None, threshold: float | None) -> "Scorer":
        (overrides := Overrides(threshold=threshold)).check(spec)
        entry, task = spec.metrics[key := choose_metric_key(spec, metric, "score by")], build_task(spec)
        if task.needs_auxiliary(entry.metric):
            raise SpecError(
                f"{key} needs the {task.auxiliary_argument}, which a scorer is not given. Score by another metric."
            )
        if threshold is not None:
            task = task.with_threshold(overrides.float_threshold)
        elif task.threshold_rule and entry.threshold is None and "prediction" in entry.metric.get_output_kinds():
            raise SpecError(
                f"{key} depends on the threshold, which the spec {spec.name!r} picks by a rule on other rows. "
                "Give the scorer a number as threshold=, or search by a metric of the scores and tune afterwards."
            )
        elif task.threshold_rule:
            task = task.with_threshold(None)
        return cls(reduce_to_metrics(spec, [key]), task.with_columns(id=None, fold=None, repeat=None))

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        import pandas as pd

        from ..models.prediction import predict_raw_input

        spec, (table, task) = self.spec, self._table(X, y, sample_weight)
        reader = task.make_output_reader(
            spec.metrics, None, lambda: profile_targets(spec, open_source(table, ()), task)
        )
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(len(table[_TARGET]))
        outputs = predict_raw_input(estimator, X, index, spec, reader)
        task = task.model_copy(update=reader.get_task_updates(list(outputs)))
        result = measure(spec, open_source(table | outputs, ()), task)
        [value] = result.values
        notices = [*reader.notices, *result.notices]
        # A search has no gate to withhold, so a value that may flatter its model must not compete.
        flattering = [notice for notice in notices if NOTICE_KINDS[notice.code].may_be_too_good]
        for notice in notices:
            _warn_once(f"{notice.message} So the score is NaN." if notice in flattering else notice.message)
        if value.value is None:
            _warn_once(f"{value.metric} is undefined, as {value.reason}, so the score is NaN.")
        return (
            math.nan
            if value.value is None or flattering
            else result.metric_info[value.metric].signed_score(value.value)
        )

    def _table(self, inputs: Any, targets: Any, weights: Any) -> tuple[dict[str, Any], Task]:
        """Rows pair by position, as everywhere in scikit-learn."""
        if getattr(targets, "shape", ())[1:] == (1,):
            targets = np.asarray(targets)[:, 0]
        table, task = (
            {_TARGET: targets},
            self.task.with_target_from(_TARGET, list(map(str, getattr(targets, "columns", ())))),
        )
        given = {str(name): name for name in getattr(inputs, "columns", ())}
        weight = task.columns.weight
        if weights is not None and not (weight and find_column(weight, list(given))):
            table[_WEIGHT], task, weight = weights, task.with_columns(weight=_WEIGHT), None
        [entry] = self.spec.metrics.values()
        for name in task.list_key_columns():
            table |= {name: inputs[given[found]]} if (found := find_column(name, list(given))) else {}
        for name in filter(None, [weight, *(name for one in entry.metric.statistics() for name in one.columns)]):
            if not (found := find_column(name, list(given))):
                raise DataError(
                    f"The spec reads the column {name!r}, and X has none. Pass X as a DataFrame with it, and let a "
                    f"pipeline drop it{', or pass sample_weight' * (name == weight)}."
                )
            table[name] = inputs[given[found]]
        return {name: to_arrow(values, name) for name, values in table.items()}, task

    def __repr__(self) -> str:
        return f"scorer({self.spec.name!r}, {next(iter(self.spec.metrics))!r})"


@lru_cache(maxsize=256)
def _warn_once(warning: str) -> None:
    """A search scores hundreds of fits."""
    logger.warning("%s", warning)
