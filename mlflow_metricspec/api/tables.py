"""Opens the tables of a call."""

from collections.abc import Sequence
from typing import Any

from ..sources import open_data_with_labels, open_second_table
from ..spec import Spec
from ..tasks.base import Task


def opened(
    spec: Spec, task: Task, data: Any, labels: Any, history: Any, other_outputs: Sequence[str] = ()
) -> tuple[Any, Task]:
    """The data with any labels joined to it, and the task that reads it, with its auxiliary table."""
    expected, given = [*spec.expected_columns(), *other_outputs], {"labels": labels, "history": history}
    auxiliary = given.pop(task.auxiliary_argument or "", None)
    table, targets = open_data_with_labels(data, given.get("labels"), task.resolve_columns(), expected, other_outputs)
    if auxiliary is not None:
        auxiliary = open_second_table(table, auxiliary, str(task.auxiliary_argument), expected)
    return table, task.model_copy(
        update={"columns": task.columns.with_renamed_targets(targets), "auxiliary": auxiliary}
    )
