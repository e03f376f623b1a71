"""The built-in tasks with their metrics and charts, and the specs `builtin:NAME`, which are specs/NAME.yaml."""

from collections.abc import Iterable
from pathlib import Path

from ..charts.artifact import Artifact
from ..charts.folds import Folds
from ..charts.gaps import Gaps
from ..charts.slices import Slices
from ..charts.trend import Trend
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
_PACKAGE = Path(__file__).parents[1]


@hookimpl
def private_metricspec_tasks() -> Iterable[type[Task]]:
    return _TASKS


@hookimpl
def metricspec_metrics() -> Iterable[type[Metric]]:
    return [metric for task in _TASKS for metric in task.metrics]


@hookimpl
def metricspec_artifacts() -> Iterable[type[Artifact]]:
    return [*(chart for task in _TASKS for chart in task.charts), Slices, Trend, Gaps, Folds]


@hookimpl
def metricspec_specs() -> dict[str, Path]:
    # A wheel holds the folder inside the package; a checkout has it alongside.
    folder = _PACKAGE / "specs" if (_PACKAGE / "specs").is_dir() else _PACKAGE.parent / "specs"
    return {f"builtin:{file.stem}": file for file in sorted(folder.glob("*.yaml"))}
