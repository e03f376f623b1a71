"""The settings of the spec's key `examples`, and their check against the spec's metrics.

The examples themselves are found in the package `losses`.
"""

from pydantic import Field

from ..core import limits
from ..core.base_models import NonEmptyText, SpecPart
from ..core.errors import describe_unknown_name, quote_values
from ..core.metric import MetricEntries
from ..core.spec_nodes import SpecNode, SpecProblems
from ..tasks.base import Task
from ..tasks.units import find_loss_obstacle, list_metrics_with_losses


class ExampleSettings(SpecPart):
    """Which of the worst rows, and of those that changed most, to store with the result."""

    metric: str | None = None
    """The key of the metric that gives each row its loss. None takes the task's natural loss."""
    top: int = Field(default=20, ge=1, le=limits.EXAMPLES)
    """How many entries each list has at most."""
    columns: tuple[NonEmptyText, ...] = Field(default=(), max_length=limits.EXAMPLE_COLUMNS)
    """The columns of the data to store with each entry."""


def check_examples(
    settings: ExampleSettings, task: type[Task], root: SpecNode, metrics: MetricEntries, problems: SpecProblems
) -> None:
    """Add a problem unless `examples` has a loss to go by.

    `root` is the whole spec as it was written, and `metrics` holds those of its metrics that are valid.
    """
    metrics_node = root.find("metrics")
    if not metrics_node or metrics_node.entries.keys() != metrics.keys():
        return  # an invalid metric has its own problem, and may give a loss once it is mended
    message = explain_missing_loss(settings.metric, task, metrics)
    if message:
        node = root.value["examples"]
        problems.add(node if settings.metric is None else node.value["metric"], message)


def explain_missing_loss(key: str | None, task: type[Task], metrics: MetricEntries) -> str | None:
    """Return why the metric `key`, or for None the task's natural loss, gives the rows no loss; None if it does."""
    if key is not None and key not in metrics:
        return f"{describe_unknown_name('metric', key, metrics)} It is a key of this spec's `metrics`."
    has_natural_loss = task.units.has_natural_loss(metrics)
    add_a_metric = "add a metric that is a mean over the rows, or state its `better` direction"
    if key is None:
        return None if has_natural_loss else f"none of the metrics says which rows are worse, so {add_a_metric}."

    obstacle = find_loss_obstacle(metrics[key])
    if obstacle is None:
        return None
    usable_keys = list_metrics_with_losses(metrics)
    remedies = [f"name {quote_values(usable_keys)}" if usable_keys else add_a_metric]
    if has_natural_loss:
        remedies.append("leave `metric` out for the task's natural loss")
    return f"{key} gives a row no loss, as {obstacle}. Instead, {', or '.join(remedies)}."
