"""The outcomes, and every metric of predicted labels, at each threshold of a grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..metric import Metric
from ..result import Chart
from ..rows import Floats
from ..statistics import Outcomes, Statistic
from ..statistics.base import Additive
from ..statistics.charting import Swept
from .cells import cells, outcome_columns
from .grid import Grid


@dataclass(frozen=True)
class Sweep:
    metrics: Mapping[str, Metric]
    grid: Grid

    def statistics(self) -> list[Statistic]:
        return [Swept(statistic, self.grid) for statistic in self._swept()]

    def chart(self, views: Sequence[Any], always: Mapping[str, Metric]) -> Chart:
        """`details["columns"]` gives the table's column for each of the spec's metrics.

        The metrics in `always` read outcomes alone, and come first under their own names.
        """
        seen = {statistic: view[0][1] for statistic, view in zip(self._swept(), views, strict=True)}
        thresholds = views[0][0][0]
        table = {"threshold": cells(thresholds), **outcome_columns(seen[Outcomes()])}
        table |= {name: cells(metric.formula(seen[Outcomes()])) for name, metric in always.items()}
        columns = {}
        for name, metric in self._sweepable().items():
            values = _values(metric, [seen[statistic] for statistic in metric.statistics()])
            if values is not None and values.shape == thresholds.shape:
                columns[name] = f"metric:{name}" if name in table and always.get(name) != metric else name
                table[columns[name]] = cells(values)
        return Chart(table=table, details={"columns": columns})

    def _sweepable(self) -> dict[str, Metric]:
        return {
            name: metric
            for name, metric in self.metrics.items()
            if "prediction" in metric.reads() and all(isinstance(one, Additive) for one in metric.statistics())
        }

    def _swept(self) -> list[Any]:
        needed = (statistic for metric in self._sweepable().values() for statistic in metric.statistics())
        return list(dict.fromkeys([Outcomes(), *needed]))


def _values(metric: Metric, views: list[Any]) -> Floats | None:
    try:
        return np.asarray(metric.formula(*views), np.float64)
    except Exception:  # A plugin's formula may take single numbers only. It keeps its value and loses its curve.
        return None
