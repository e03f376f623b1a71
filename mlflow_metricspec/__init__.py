"""Write your evaluation standard once, as YAML, and learn whether a new model is really better."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import compare as compare
    from .api import compute as compute
    from .api import evaluate as evaluate
    from .api import load_result as load_result
    from .artifact import Artifact as Artifact
    from .errors import ComparisonError as ComparisonError
    from .errors import DataError as DataError
    from .errors import GateError as GateError
    from .errors import MetricSpecError as MetricSpecError
    from .errors import PluginError as PluginError
    from .errors import SpecError as SpecError
    from .errors import TrackingError as TrackingError
    from .function import from_function as from_function
    from .hookspecs import hookimpl as hookimpl
    from .metric import Metric as Metric
    from .metric import RowLoss as RowLoss
    from .registry import register as register
    from .result import Chart as Chart
    from .result import Result as Result
    from .sources import DataFile as DataFile
    from .spec import Spec as Spec
    from .spec import load_spec as load_spec
    from .statistics import Confusion as Confusion
    from .statistics import Mean as Mean
    from .statistics import Outcomes as Outcomes
    from .statistics import Ranking as Ranking
    from .statistics import Variance as Variance

# Names load on first use, so that `metricspec --help` and MLflow's plugin scan import next to nothing.
_EXPORTS = {
    "api": ["compare", "compute", "evaluate", "load_result"],
    "artifact": ["Artifact"],
    "errors": [
        "ComparisonError",
        "DataError",
        "GateError",
        "MetricSpecError",
        "PluginError",
        "SpecError",
        "TrackingError",
    ],
    "function": ["from_function"],
    "hookspecs": ["hookimpl"],
    "metric": ["Metric", "RowLoss"],
    "registry": ["register"],
    "result": ["Chart", "Result"],
    "sources": ["DataFile"],
    "spec": ["Spec", "load_spec"],
    "statistics": ["Confusion", "Mean", "Outcomes", "Ranking", "Variance"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_HOMES)
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
