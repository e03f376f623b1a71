"""The built-in metrics. Every named class in these modules is registered, through the hook that plugins use."""

from ..hookspecs import hookimpl
from ..metric import Metric
from . import labels, regression, scores


@hookimpl
def metricspec_metrics() -> list[type[Metric]]:
    members = (member for module in (regression, labels, scores) for member in vars(module).values())
    return [one for one in members if isinstance(one, type) and issubclass(one, Metric) and "name" in vars(one)]
