"""The built-in tasks with their metrics and charts, and the specs `builtin:NAME`, which are specs/NAME.yaml."""

from collections.abc import Iterable
from pathlib import Path

from ..charts.slices import Slices
from ..core.artifact import Artifact
from ..core.metric import Metric
from ..tasks.base import Task
from ..tasks.classification.binary import Binary
from ..tasks.classification.multiclass import Multiclass
from ..tasks.regression import Regression
from .hookspecs import hookimpl

_TASKS = (Regression, Binary, Multiclass)
_PACKAGE = Path(__file__).parents[1]


@hookimpl
def private_metricspec_tasks() -> Iterable[type[Task]]:
    return _TASKS


@hookimpl
def metricspec_metrics() -> Iterable[type[Metric]]:
    return [metric for task in _TASKS for metric in task.metrics]


@hookimpl
def metricspec_artifacts() -> Iterable[type[Artifact]]:
    return [*(chart for task in _TASKS for chart in task.charts), Slices]


@hookimpl
def metricspec_specs() -> dict[str, Path]:
    # A wheel holds the folder inside the package; a checkout has it alongside.
    folder = _PACKAGE / "specs" if (_PACKAGE / "specs").is_dir() else _PACKAGE.parent / "specs"
    return {f"builtin:{file.stem}": file for file in sorted(folder.glob("*.yaml"))}
