"""The outcomes, and every metric of predicted labels, at each threshold of a grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....charts.cells import cells
from ....core.metric import Metric
from ....core.result import Chart
from ....core.rows import Floats
from ....core.statistic import Statistic
from ....statistics.charting import Swept
from ....statistics.counts import Outcomes
from ....statistics.sums import Additive
from .grid import ThresholdGrid
from .per_class import outcome_columns


@dataclass(frozen=True)
class Sweep:
    metrics: Mapping[str, Metric]
    grid: ThresholdGrid

    def statistics(self) -> list[Statistic]:
        needed: list[Any] = [one for metric in self._sweepable().values() for one in metric.statistics()]
        return [Swept(statistic, self.grid) for statistic in (Outcomes(), *needed)]

    def chart(self, views: Sequence[Any], always: Mapping[str, Metric]) -> Chart:
        """`details["columns"]` gives the table's column for each of the spec's metrics.

        The metrics in `always` read outcomes alone, and come first under their own names.
        """
        # By position: a statistic that holds a lambda is not equal to the one that the next call gives.
        thresholds, counts = views[0][0]
        rest = (view[0][1] for view in views[1:])
        table = {"threshold": cells(thresholds), **outcome_columns(counts)}
        table |= {name: cells(metric.formula(counts)) for name, metric in always.items()}
        columns = {}
        for name, metric in self._sweepable().items():
            values = _values(metric, [next(rest) for _ in metric.statistics()])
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


def _values(metric: Metric, views: list[Any]) -> Floats | None:
    try:
        return np.asarray(metric.formula(*views), np.float64)
    except Exception:  # A plugin's formula may take single numbers only. It keeps its value and loses its curve.
        return None
