"""Offers the built-in tasks, metrics, charts and specs to the registry, through the same hooks that a plugin uses.

A new task is added to `_TASKS`, and brings its own metrics and charts. The spec `builtin:NAME` is specs/NAME.yaml.
"""

from collections.abc import Iterable
from pathlib import Path

from ..charts.artifact import Artifact
from ..charts.folds import Folds
from ..charts.gaps import Gaps
from ..charts.slices import Slices, Trend
from ..core.metric import Metric
from ..tasks.base import Task
from ..tasks.classification.binary import Binary
from ..tasks.classification.multiclass import Multiclass
from ..tasks.forecasting import Forecasting
from ..tasks.multilabel import Multilabel
from ..tasks.ranking import RankingTask
from ..tasks.ratings import Ratings
from ..tasks.regression import Regression
from .hookspecs import hookimpl

_TASKS = (Regression, Binary, Multiclass, Multilabel, RankingTask, Forecasting, Ratings)
_PACKAGE_FOLDER = Path(__file__).parents[1]


@hookimpl
def private_metricspec_tasks() -> Iterable[type[Task]]:
    """Return the built-in task classes."""
    return _TASKS


@hookimpl
def metricspec_metrics() -> Iterable[type[Metric]]:
    """Return the metric classes of every task."""
    return [metric for task in _TASKS for metric in task.metrics]


@hookimpl
def metricspec_artifacts() -> Iterable[type[Artifact]]:
    """Return the chart classes of every task, and then those that belong to no single task."""
    task_charts = [chart for task in _TASKS for chart in task.charts]
    return [*task_charts, Slices, Trend, Gaps, Folds]


@hookimpl
def metricspec_specs() -> dict[str, Path]:
    """Return the path of each built-in spec, by a name such as `builtin:binary`."""
    folder = _PACKAGE_FOLDER / "specs"  # in a wheel
    if not folder.is_dir():
        folder = _PACKAGE_FOLDER.parent / "specs"  # in a checkout
    return {f"builtin:{file.stem}": file for file in sorted(folder.glob("*.yaml"))}
