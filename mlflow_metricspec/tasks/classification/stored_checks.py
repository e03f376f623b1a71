"""The doubts that a classification's values show by themselves, so that they hold for any stored result."""

import math
from collections.abc import Iterator

import numpy as np

from ...core.errors import quote_values
from ...core.notices import Notice
from ...result.model import Result
from ..notices import ABSENT_CLASS, BELOW_CHANCE
from .charts.per_class import area
from .score_check import is_below_chance


def check_stored_values(result: Result) -> Iterator[Notice]:
    """Yield a notice if the model is clearly worse than chance, and one if a class that the spec names has no row."""
    shares = result.class_shares
    is_binary = result.data.positive_label is not None
    absent = [name for name, share in zip(result.data.classes, shares, strict=False) if not share]
    if absent and (is_binary or result.spec.get_task_key("classes")):
        yield ABSENT_CLASS.notice(f"No row has the class {quote_values(absent, 5)} as its target. Add such rows.")
    if result.spec.get_task_key("score_kind") == "positive" or absent:
        return
    rows, rarest, auc = result.data.rows / result.repeats, min(shares, default=0.5), _overall_auc(result)
    if auc is None:
        yield from _check_labels(result, rows)
    elif is_below_chance(auc, rows * rarest, rows * (1 - rarest)):
        remedy = "If its lower scores mean the positive class, evaluate it with `score_kind: negative`. If it is "
        remedy += "truly that bad, evaluate it with `score_kind: positive`."
        of_classes = "Are its scores those of other classes? Check `classes` and `columns.score`."
        yield BELOW_CHANCE.notice(f"Its AUC is {auc:.3g}, clearly under 0.5. {remedy if is_binary else of_classes}")


def _check_labels(result: Result, rows: float) -> Iterator[Notice]:
    """Yield a notice if the predicted labels are right clearly less often than they would be on shuffled rows."""
    chart = result.get_built_in_chart("confusion_matrix")
    accuracies = [key for key, info in result.metric_info.items() if info.is_built_in and info.name == "accuracy"]
    if chart and "margins" not in chart.details:
        counts, actual, predicted = (np.array(chart.table[name]) for name in ("count", "actual", "predicted"))
        cells = counts / counts.sum()
        accuracy = cells[actual == predicted].sum()
        chance = sum(cells[actual == name].sum() * cells[predicted == name].sum() for name in set(actual.tolist()))
    elif accuracies and math.isclose(sum(result.class_shares), 1, abs_tol=1e-4):
        accuracy, chance = result.metrics[accuracies[0]] or 0.0, min(result.class_shares)  # the least that chance gives
    else:
        return
    if accuracy < chance - max(chance / 10, 3 * math.sqrt(chance * (1 - chance) / rows)):
        yield BELOW_CHANCE.notice(
            f"Its labels are right in {accuracy:.1%} of the rows, clearly fewer than by chance. Check that they are "
            "coded as the targets are. If it is truly that bad, compare with the baseline `constant` instead."
        )


def _overall_auc(result: Result) -> float | None:
    """Return it from a metric over all classes, or else from a binary task's ROC chart. None if there is neither."""
    for key, value in result.metrics.items():
        info = result.metric_info[key]
        if (
            value is not None
            and info.is_built_in
            and info.name in ("roc_auc", "gini")
            and "class" not in info.definition
        ):
            return value if info.name == "roc_auc" else (value + 1) / 2
    roc = result.get_built_in_chart("roc")
    curves = roc.details["curves"] if roc else []
    return area(curves[0]) if curves and result.data.positive_label is not None else None
