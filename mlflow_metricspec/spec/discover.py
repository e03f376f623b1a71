"""Decides which metrics the search for weak slices can use, and checks a spec's `discover` key against its metrics.

The search itself is in the package `discovery`. It compares many subsets of the rows, of all sizes, so it needs a
metric that is made of sums over the rows and that does not depend on the size of a subset.
"""

from ..core.errors import describe_unknown_name, quote_values
from ..core.metric import Metric, MetricEntries
from ..core.spec_nodes import SpecNode, SpecProblems
from ..statistics.sums import AdditiveStatistic
from .model import Discover


def choose_search_metric(discover: Discover, metrics: MetricEntries) -> str:
    """Return the key of the metric to search by: the one that `discover` names, or else the first that can serve."""
    return discover.metric or next(key for key, entry in metrics.items() if not find_search_obstacle(entry.metric))


def find_search_obstacle(metric: Metric) -> str | None:
    """Return why the search cannot use this metric, as a clause for a message, or None if it can."""
    if metric.better not in ("higher", "lower"):
        return "it is not simply better when higher or when lower"
    if metric.is_count:
        return "a count grows with a slice's size"
    if metric.raised_by_noise:
        return "noise alone raises it in a small slice"
    if not all(isinstance(statistic, AdditiveStatistic) for statistic in metric.statistics()):
        return "it is not made of sums over the rows"
    return None


def check_discover(discover: Discover, root: SpecNode, metrics: MetricEntries, problems: SpecProblems) -> None:
    """Add a problem unless `discover` has a metric to search by.

    `root` is the whole spec as it was written, and `metrics` holds those of its metrics that are valid.
    """
    node = root.value["discover"]
    metrics_node = root.find("metrics")
    stated_metrics = metrics_node.entries if metrics_node else {}
    searchable = [key for key, entry in metrics.items() if not find_search_obstacle(entry.metric)]
    advice = (
        f"Use {quote_values(searchable)}." if searchable else "Add a mean or a rate, such as mae, log_loss or accuracy."
    )

    key = discover.metric
    if key is None:
        # An invalid metric has its own problem, and may be searchable once it is mended.
        are_all_valid = stated_metrics.keys() == metrics.keys()
        if not searchable and stated_metrics and are_all_valid:
            problems.add(node, f"none of the metrics can be searched by. {advice}")
    elif key not in stated_metrics:
        message = f"{describe_unknown_name('metric', key, stated_metrics)} It is a key of this spec's `metrics`."
        problems.add(node.value["metric"], message)
    elif key in metrics:  # otherwise the metric is stated but invalid, which is already a problem
        obstacle = find_search_obstacle(metrics[key].metric)
        if obstacle:
            problems.add(node.value["metric"], f"{key} cannot be searched by, as {obstacle}. {advice}")
