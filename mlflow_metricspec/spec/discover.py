"""Which of a spec's metrics `discover` can search by."""

from ..core.errors import listing, unknown
from ..core.metric import Entries, Metric
from ..core.spec_nodes import Node, Problems
from ..statistics.sums import Additive
from .model import Discover


def searched_metric(discover: Discover, metrics: Entries) -> str:
    return discover.metric or next(key for key, entry in metrics.items() if not obstacle_to_search(entry.metric))


def check_discover(discover: Discover, root: Node, metrics: Entries, problems: Problems) -> None:
    node, stated = root.value["discover"], (root.at("metrics") or root.holding(None)).entries
    suited = [key for key, entry in metrics.items() if not obstacle_to_search(entry.metric)]
    advice = f"Use {listing(suited)}." if suited else "Add a mean or a rate, such as mae, log_loss or accuracy."
    if (key := discover.metric) is None:
        if not suited and stated and stated.keys() == metrics.keys():
            problems.add(node, f"none of the metrics can be searched by. {advice}")
    elif key not in stated:
        problems.add(node.value["metric"], f"{unknown('metric', key, stated)} It is a key of this spec's `metrics`.")
    elif key in metrics and (obstacle := obstacle_to_search(metrics[key].metric)):
        problems.add(node.value["metric"], f"{key} cannot be searched by, as {obstacle}. {advice}")


def obstacle_to_search(metric: Metric) -> str | None:
    if metric.better not in ("higher", "lower"):
        return "it is not simply better when higher or when lower"
    if metric.is_count:
        return "a count grows with a slice's size"
    if metric.raised_by_noise:
        return "noise alone raises it in a small slice"
    if not all(isinstance(statistic, Additive) for statistic in metric.statistics()):
        return "it is not made of sums over the rows"
    return None
