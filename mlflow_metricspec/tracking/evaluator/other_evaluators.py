"""The other evaluators of a call, and how to stay out of their way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...core.errors import SpecError, quote_values
from ...result.model import RESULT_FILE, Result
from ..compat import NAME, Call
from ..keys import FALLBACK_PREFIX, prefixed
from ..names import Names, names_in, names_of

# What MLflow's own evaluators log. A test holds these against the real ones.
METRICS = {
    "classifier": (
        *("example_count", "accuracy_score", "precision_score", "recall_score", "f1_score"),
        *("true_positives", "false_positives", "false_negatives", "true_negatives"),
    ),
    "regressor": (
        *("example_count", "sum_on_target", "mean_on_target", "r2_score", "max_error"),
        *("mean_absolute_error", "mean_squared_error", "root_mean_squared_error"),
        "mean_absolute_percentage_error",
    ),
    "shap": (),
}
METRICS_OF_A_LOGGED_MODEL = {
    "classifier": ("score", "log_loss", "roc_auc", "precision_recall_auc"),
    "regressor": ("score",),
}
FILES = (
    *("confusion_matrix.png", "roc_curve_plot.png", "precision_recall_curve_plot.png"),
    *("lift_curve_plot.png", "calibration_curve_plot.png", "per_class_metrics.csv"),
)
_RUN_EXTRAS = ("default", "classifier", "regressor")


@dataclass(frozen=True)
class OtherEvaluator:
    name: str
    metric_prefix: str
    runs_later: bool


def in_call(call: Call) -> list[OtherEvaluator]:
    others, later = [], False
    for name, config in call.evaluators.items():
        later |= name == NAME
        if name != NAME:
            prefix = config.get("metric_prefix") if isinstance(config, Mapping) else None
            others.append(OtherEvaluator(name, prefix or "", later))
    return others


def check_extras(arguments: Mapping[str, Any], others: Sequence[OtherEvaluator]) -> None:
    given = [name for name in ("extra_metrics", "custom_metrics", "custom_artifacts") if arguments.get(name)]
    if given and not any(other.name in _RUN_EXTRAS for other in others):
        raise SpecError(
            f"The evaluator {NAME!r} does not run {' or '.join(given)}. Let MLflow's own run them, with "
            f'evaluators=["default", "{NAME}"] and evaluator_config={{"{NAME}": {{"spec": ...}}}}, or move '
            "them into the spec as plugins: mlflow_metricspec.from_function wraps a plain metric function."
        )


def free_prefix(
    result: Result,
    prefix: str | None,
    run_id: str,
    others: Sequence[OtherEvaluator],
    model: Any,
    arguments: Mapping[str, Any],
) -> tuple[str | None, str | None]:
    """The prefix under which nothing is overwritten, and a notice if it is not the one asked for."""
    # No evaluator logs params, and one of the user's with our value is no clash.
    ours = replace(names_of(result, prefix), params=frozenset())
    logged = names_in(run_id, result, prefix)
    if prefixed(prefix, RESULT_FILE) in logged.artifacts:
        return prefix, None  # an evaluation of our own, which logging refuses to repeat
    later = [other for other in others if other.runs_later]
    if clashes := ours.clashes(logged):
        reason = f"The run already has {quote_values(clashes)}"
    elif clashes := ours.clashes(_names_to_come(later, model, arguments)):
        reason = f"MLflow's default evaluator also logs {quote_values(clashes)}"
    elif any(other.name not in METRICS for other in later) or (later and arguments.get("custom_artifacts")):
        reason = "An evaluator that runs later may log the same names"
    else:
        return prefix, None
    free = prefixed(FALLBACK_PREFIX, prefix) if prefix else FALLBACK_PREFIX
    return free, f"{reason}, so the spec's metrics and files are under the prefix '{free}/'."


def _names_to_come(later: Sequence[OtherEvaluator], model: Any, arguments: Mapping[str, Any]) -> Names:
    extras = [*(arguments.get("extra_metrics") or ()), *(arguments.get("custom_metrics") or ())]
    metrics: set[str] = set()
    for other in later:
        names = [*METRICS.get(other.name, ()), *(getattr(extra, "name", "") for extra in extras)]
        if hasattr(model, "metadata"):
            names += METRICS_OF_A_LOGGED_MODEL.get(other.name, ())
        metrics.update(other.metric_prefix + name for name in names)
    files = {other.metric_prefix + name for other in later if other.name == "classifier" for name in FILES}
    return Names(metrics=frozenset(metrics), params=frozenset(), artifacts=frozenset(files))
