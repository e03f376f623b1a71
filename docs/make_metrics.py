"""Writes docs/metrics.md from the built-in metric classes: python docs/make_metrics.py"""

import inspect
import math
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from mlflow_metricspec import Metric
from mlflow_metricspec.plugins import registry
from mlflow_metricspec.spec.parameters import describe

PAGE = Path(__file__).with_name("metrics.md")
HEADINGS = {
    "regression.metrics": "Regression",
    "classification.label_metrics": "From predicted labels",
    "classification.score_metrics": "From scores",
    "multilabel.metrics": "Multilabel",
    "ranking.metrics": "Ranking",
    "forecasting.metrics": "Forecasting",
    "ratings.metrics": "Ratings",
}
BETTER = {"higher": "higher", "lower": "lower", "zero": "nearer 0", "neither": "neither direction"}
INTRODUCTION = """\
<!-- Generated from the metric classes by `python docs/make_metrics.py`. Edit their docstrings instead. -->

# Metrics

y is the target, z the prediction, e = y − z, and p the probability of the positive class.
TP, FP, FN and TN are weighted counts. A forecast's scale is the mean |y[t] − y[t − season]| of its history.
A ranking's metrics are means over the queries. Every metric honours weights, and rates are fractions.

An undefined value is `None` with a reason. It is not logged as an MLflow metric and passes no gate.
[The spec](spec.md#metrics) explains `threshold`, `average` and `class`, and
[plugins](plugins.md) add metrics.
"""


def page() -> str:
    built_in = [cls for cls in registry.metrics().values() if registry.plugin_of(cls) == registry.BUILT_IN]
    groups = {
        HEADINGS[module]: list(classes)
        for module, classes in groupby(built_in, lambda cls: cls.__module__.partition(".tasks.")[2])
    }
    lines = [INTRODUCTION]
    for heading, classes in groups.items():
        lines.append(f"- **{heading}:** " + ", ".join(f"[{cls.name}](#{cls.name})" for cls in classes))
    for heading, classes in groups.items():
        lines += ["", f"## {heading}"]
        for cls in classes:
            lines += entry(cls)
    return "\n".join(lines) + "\n"


def entry(cls: type[Metric]) -> Iterator[str]:
    yield from ("", f"### {cls.name}", "", inspect.cleandoc(cls.__doc__ or ""), "")
    tasks = ", ".join(name for name, task in registry.tasks().items() if task.accepts(cls))
    yield f"- Tasks: {tasks}{'; takes `average` or `class`' if is_per_class(cls) else ''}"
    better = f"nearer its `{cls.best_at_parameter}`" if cls.best_at_parameter else BETTER.get(cls.better, "as stated")
    yield f"- Better: {better}{value_range(cls)}"
    if cls.undefined:
        yield f"- Undefined when {cls.undefined}"
    if parameters := describe(cls):
        yield from ("", "| Parameter | Meaning | Values | Default |", "| --- | --- | --- | --- |")
        for name, values, default, description in parameters:
            shown = {None: "required", "null": "none"}.get(default, default)
            yield f"| `{name}` | {description} | {values} | {shown} |"


def is_per_class(cls: type[Metric]) -> bool:
    return "multiclass" in cls.tasks and "ratings" not in cls.tasks and cls.model_construct().per_class()


def value_range(cls: type[Metric]) -> str:
    if "scale" in cls.model_fields and isinstance(cls.bounds, property):
        return "; within its `scale`, if it has one"
    low, high = cls.bounds
    if math.isinf(high):
        return "" if math.isinf(low) else f"; never below {low:g}"
    return f"; never above {high:g}" if math.isinf(low) else f"; from {low:g} to {high:g}"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
