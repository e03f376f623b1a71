"""MLflow's evaluation dataset as a table, and the roles of its columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..batch import find_column
from ..result import Result
from ..sources import open_source
from ..sources.arrays import is_instance, to_arrow
from ..sources.model_binding import needs_scores
from ..sources.model_classes import is_fractional, read_classes
from ..spec import Spec
from ..spec.model import Columns


def table_of(dataset: Any, call: Mapping[str, Any], spec: Spec) -> pd.DataFrame:
    # The caller's own frame still has the weights and slices that `feature_names=` takes away.
    if isinstance(whole := getattr(call.get("data"), "df", None), pd.DataFrame):
        return whole
    table = dataset.features_data
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame(table, columns=dataset.feature_names)
    parts = {
        dataset.targets_name or spec.columns.target: dataset.labels_data,
        dataset.predictions_name: dataset.predictions_data,
    }
    return table.assign(**{name: values for name, values in parts.items() if values is not None})


def columns_of(dataset: Any, table: pd.DataFrame, spec: Spec) -> tuple[Columns, list[str]]:
    """The spec's columns, overruled by the call's `targets` and `predictions`; and warnings on that."""
    columns = spec.columns.model_copy(update={"target": dataset.targets_name or spec.columns.target})
    if (name := dataset.predictions_name) is None:
        return columns, []
    if spec.task == "binary" and _holds_scores(table, name, spec, columns):
        return columns.model_copy(update={"prediction": None, "score": name}), []
    score = _score_beside_labels(spec, [str(other) for other in table.columns if other != name])
    warnings = []
    if score and spec.threshold is not None:
        warnings.append(
            f"The labels in predictions={name!r} are not used: the spec's threshold turns the column "
            f"{score!r} into labels."
        )
    return columns.model_copy(update={"prediction": name, "score": score}), warnings


def _holds_scores(table: pd.DataFrame, name: str, spec: Spec, columns: Columns) -> bool:
    if isinstance(stated := spec.columns.score or "score", str) and find_column(stated, [name]):
        return True
    values = to_arrow(table[name], name)
    if not is_fractional(values) or columns.target not in table:
        return False
    return read_classes(open_source(table, ()), spec, columns.target, None).are_scores(values)


def _score_beside_labels(spec: Spec, names: list[str]) -> str | dict[str, str] | None:
    stated = spec.columns.score
    if stated is None:
        return find_column("score", names) if spec.task == "binary" and not spec.columns.prediction else None
    wanted = [stated] if isinstance(stated, str) else stated.values()
    return stated if needs_scores(spec) or all(find_column(one, names) for one in wanted) else None


def sample_warning(dataset: Any, call: Mapping[str, Any]) -> str | None:
    """For a Spark table that MLflow has cut short."""
    whole: Any = getattr(call.get("data"), "df", None)
    rows = len(dataset.features_data)
    if not is_instance(whole, "pyspark.sql", "DataFrame") or whole.limit(rows + 1).count() <= rows:
        return None
    return (
        f"These are only the first {rows:,} rows of the Spark table, since MLflow cuts it before any "
        "evaluator sees it. They are not a random sample, and no gate is decided on them. "
        "To evaluate the whole table, call mlflow_metricspec.evaluate(spec, table)."
    )


def as_inconclusive(result: Result) -> Result:
    reason = "MLflow cut the Spark table to its first rows, which cannot decide a gate for the whole."
    gates = [gate.model_copy(update={"verdict": "inconclusive", "reason": reason}) for gate in result.gates]
    return result.model_copy(update={"gates": gates, "verdict": "inconclusive" if gates else None})
