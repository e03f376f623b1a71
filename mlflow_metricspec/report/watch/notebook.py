"""The `Watch` that users get, which can show itself."""

from typing import Self

from ...charts.style import Figure
from ...monitoring import records
from .figures import draw_figures
from .reports import make_notebook_output


class Watch(records.Watch):
    """The outcome of `monitor`: the alarms, and each period's metrics and drift. A notebook shows it as a report.

    The public attributes are `status`, `alarms`, `notices` and `run_id`. The public methods are `to_frame`, `to_dict`,
    `figures` and `save`.
    """

    @classmethod
    def from_record(cls, record: records.Watch) -> Self:
        """Return the same watch as an instance of this class."""
        return cls.model_construct(**dict(record))

    def figures(self) -> dict[str, Figure]:
        """Return the page's pictures as matplotlib figures, named like "metric.roc_auc", "drift" and "column.age"."""
        return {key.name: figure for key, figure in draw_figures(self)}

    def _repr_html_(self) -> str:
        return make_notebook_output(self)
