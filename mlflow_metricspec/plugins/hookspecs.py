"""The hooks that a plugin may implement. The built-in metrics, charts and specs use them too."""

from collections.abc import Iterable, Mapping
from os import PathLike

import pluggy

from ..charts.artifact import Artifact
from ..core.metric import Metric
from ..tasks.base import Task

GROUP = "mlflow_metricspec"

hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


@_hookspec
def metricspec_metrics() -> Iterable[type[Metric]] | None:
    """The plugin's metric classes."""


@_hookspec
def metricspec_artifacts() -> Iterable[type[Artifact]] | None:
    """The plugin's chart classes."""


@_hookspec
def metricspec_specs() -> Mapping[str, str | PathLike[str]] | None:
    """The plugin's spec files, by the name that `extends` uses: `{"acme:release": path}`."""


@_hookspec
def private_metricspec_tasks() -> Iterable[type[Task]] | None:
    """The built-in tasks. The `Task` interface may change in any release."""
