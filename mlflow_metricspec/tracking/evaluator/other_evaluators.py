"""Keeps our metrics and files apart from those of the other evaluators in a call of `mlflow.models.evaluate`.

All evaluators of a call log into one run, and where two use the same name, the later one wins. What the earlier ones
logged can be read from the run. What the later ones will log is known only for MLflow's built-in evaluators, from the
lists here. If a name clashes or might, everything of ours goes under the prefix `metricspec/`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...core.errors import SpecError, quote_values
from ...result.model import RESULT_FILE, Result
from ..clashes import RunNames, fetch_taken_names
from ..compat import EVALUATOR_NAME, EvaluateCall
from ..run_data import FALLBACK_PREFIX, add_prefix

# What MLflow's built-in evaluators log, by their names. A test compares these lists with the real evaluators.
BUILT_IN_METRICS = {
    "classifier": (
        "example_count",
        "accuracy_score",
        "precision_score",
        "recall_score",
        "f1_score",
        "true_positives",
        "false_positives",
        "false_negatives",
        "true_negatives",
    ),
    "regressor": (
        "example_count",
        "sum_on_target",
        "mean_on_target",
        "r2_score",
        "max_error",
        "mean_absolute_error",
        "mean_squared_error",
        "root_mean_squared_error",
        "mean_absolute_percentage_error",
    ),
    "shap": (),
}
BUILT_IN_METRICS_OF_LOGGED_MODEL = {
    "classifier": ("score", "log_loss", "roc_auc", "precision_recall_auc"),
    "regressor": ("score",),
}
BUILT_IN_CLASSIFIER_FILES = (
    "confusion_matrix.png",
    "roc_curve_plot.png",
    "precision_recall_curve_plot.png",
    "lift_curve_plot.png",
    "calibration_curve_plot.png",
    "per_class_metrics.csv",
)
_EVALUATORS_THAT_RUN_EXTRAS = ("default", "classifier", "regressor")


@dataclass(frozen=True)
class OtherEvaluator:
    """An evaluator that runs in the same call as ours."""

    name: str
    metric_prefix: str
    """The `metric_prefix` in its config, which MLflow's evaluators put before their names; "" if there is none."""
    runs_later: bool
    """Whether it runs after ours."""


def list_other_evaluators(call: EvaluateCall) -> list[OtherEvaluator]:
    """Return the call's evaluators except ours, in the order in which they run."""
    others = []
    is_after_ours = False
    for name, config in call.evaluators.items():
        if name == EVALUATOR_NAME:
            is_after_ours = True
            continue
        metric_prefix = config.get("metric_prefix") if isinstance(config, Mapping) else None
        others.append(OtherEvaluator(name, metric_prefix or "", is_after_ours))
    return others


def check_extras_are_run(arguments: Mapping[str, Any], others: Sequence[OtherEvaluator]) -> None:
    """Raise SpecError if MLflow's arguments hold extra metrics or artifacts that none of the evaluators would run."""
    extras = [name for name in ("extra_metrics", "custom_metrics", "custom_artifacts") if arguments.get(name)]
    if extras and not any(other.name in _EVALUATORS_THAT_RUN_EXTRAS for other in others):
        raise SpecError(
            f"The evaluator {EVALUATOR_NAME!r} does not run {' or '.join(extras)}. Let MLflow's own run them, with "
            f'evaluators=["default", "{EVALUATOR_NAME}"] and '
            f'evaluator_config={{"{EVALUATOR_NAME}": {{"spec": ...}}}}, or move '
            "them into the spec as plugins: mlflow_metricspec.from_function wraps a plain metric function."
        )


def choose_prefix(
    result: Result,
    prefix: str | None,
    run_id: str,
    others: Sequence[OtherEvaluator],
    model: Any,
    arguments: Mapping[str, Any],
) -> tuple[str | None, str | None]:
    """Return a prefix under which nothing is overwritten and, if that is not the user's, a message that says why.

    Args:
        result: The result to be logged.
        prefix: The prefix that the user asked for, if any.
        run_id: The run that all the evaluators log into.
        others: The call's other evaluators.
        model: The model that MLflow passed to the evaluator, or None.
        arguments: MLflow's further arguments, such as `extra_metrics`.
    """
    # No evaluator logs params, and one of the user's with our value is no clash.
    needed = replace(RunNames.from_result(result, prefix), params=frozenset())
    taken = fetch_taken_names(run_id, result, prefix)
    if add_prefix(prefix, RESULT_FILE) in taken.artifacts:
        return prefix, None  # the run has an evaluation of ours there, so logging will refuse this one

    later_evaluators = [other for other in others if other.runs_later]
    present_clashes = needed.find_clashes(taken)
    future_clashes = needed.find_clashes(_predict_names(later_evaluators, model, arguments))
    has_unknown_evaluator = any(other.name not in BUILT_IN_METRICS for other in later_evaluators)
    if present_clashes:
        reason = f"The run already has {quote_values(present_clashes)}"
    elif future_clashes:
        reason = f"MLflow's default evaluator also logs {quote_values(future_clashes)}"
    elif has_unknown_evaluator or (later_evaluators and arguments.get("custom_artifacts")):
        reason = "An evaluator that runs later may log the same names"
    else:
        return prefix, None
    free_prefix = add_prefix(FALLBACK_PREFIX, prefix) if prefix else FALLBACK_PREFIX
    return free_prefix, f"{reason}, so the spec's metrics and files are under the prefix '{free_prefix}/'."


def _predict_names(evaluators: Sequence[OtherEvaluator], model: Any, arguments: Mapping[str, Any]) -> RunNames:
    """Return the names that these evaluators are known to log."""
    extra_metrics = [*(arguments.get("extra_metrics") or ()), *(arguments.get("custom_metrics") or ())]
    extra_names = [getattr(metric, "name", "") for metric in extra_metrics]
    metrics: set[str] = set()
    files: set[str] = set()
    for evaluator in evaluators:
        names = [*BUILT_IN_METRICS.get(evaluator.name, ()), *extra_names]
        if hasattr(model, "metadata"):
            names += BUILT_IN_METRICS_OF_LOGGED_MODEL.get(evaluator.name, ())
        metrics.update(evaluator.metric_prefix + name for name in names)
        if evaluator.name == "classifier":
            files.update(evaluator.metric_prefix + name for name in BUILT_IN_CLASSIFIER_FILES)
    return RunNames(metrics=frozenset(metrics), params=frozenset(), artifacts=frozenset(files))
