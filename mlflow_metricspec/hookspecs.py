"""The hooks that a plugin may implement. The built-in metrics, charts and specs use them too."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from .artifact import Artifact
    from .metric import Metric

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
