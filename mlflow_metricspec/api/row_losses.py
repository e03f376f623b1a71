"""The steps of `per_row`: measure the candidate and any baseline as an evaluation does, and list each unit's loss.

Measuring comes first because it checks the data, and settles what the losses depend on, such as the classes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..core.errors import ComparisonError, SpecError
from ..losses.steps import compute_loss_table
from ..spec import Spec
from ..spec.examples import explain_missing_loss
from ..spec.model import build_task, reduce_to_metrics
from ..spec.overrides import Overrides
from ..table.arrow import is_instance
from ..table.columns import list_role_columns
from ..tracking.baselines import ResultReference, StoredBaseline
from .context import BaselineRunner, resolve_model
from .evaluation import Evaluation, show_warnings

if TYPE_CHECKING:
    import pandas as pd


def compute_row_losses(
    spec: Spec,
    data: Any,
    model: Any,
    baseline: ResultReference | None,
    labels: Any,
    overrides: Overrides,
    metric_key: str | None,
) -> pd.DataFrame:
    """Return the table of `per_row`. The arguments are as the user passed them, and `overrides` holds the others."""
    if metric_key is None and spec.examples:
        metric_key = spec.examples.metric
    problem = explain_missing_loss(metric_key, type(build_task(spec)), spec.metrics)
    if problem:
        raise SpecError(f"The rows have no loss under the spec {spec.name!r}: {problem}")

    column_by_role = overrides.resolve_output_columns(spec)
    candidate_columns = [name for role_columns in column_by_role.values() for name in list_role_columns(role_columns)]
    evaluation = Evaluation.from_data(
        spec, data, baseline, labels, overrides, candidate_columns=candidate_columns, lists_every_row=True
    )
    baseline_finder = evaluation.baseline_finder
    if isinstance(baseline_finder, StoredBaseline):
        if baseline is not None:
            raise ComparisonError(
                "A finished evaluation holds no rows, so it gives no `baseline_loss`. Name the baseline as a model's "
                "URI, or put its outputs into the data and name them as column:NAME."
            )
        baseline_finder = None

    # The model gets the same inputs as in an evaluation, so the spec is reduced only after it has run.
    predictions = evaluation.predict_candidate(column_by_role, None if model is None else resolve_model(model, data))
    metrics_spec = reduce_to_metrics(spec, spec.metrics)
    candidate = predictions.measure(metrics_spec)
    runner = BaselineRunner(evaluation.context, predictions, needs_outputs=True)
    if baseline_finder:
        located = baseline_finder(candidate.result, runner)
        if runner.evaluated_baseline is None:
            raise ComparisonError(
                f"The baseline {located.name} cannot be run on this data, and its stored evaluation holds no rows. "
                "Put its outputs into the data, and name them as column:NAME."
            )
    show_warnings(candidate.result)
    losses = compute_loss_table(spec, metric_key, runner.list_models(candidate))
    unit = candidate.task.units.get_unit(candidate.reader.decoder, candidate.reader.binding.id)
    if unit == "row" and is_instance(data, "pandas", "DataFrame"):
        losses.index = data.index[losses["row"].to_numpy() - 1]  # pandas lines up an assigned column by its index
    return losses
