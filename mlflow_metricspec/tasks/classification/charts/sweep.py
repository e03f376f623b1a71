"""The outcomes, and every metric of predicted labels, at each of many thresholds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....charts.tables import ChartTable, to_cells, to_weight_cells
from ....core.metric import Metric
from ....core.rows import Floats
from ....core.statistic import Statistic
from ....result.records import Chart, signed_score
from ....statistics.counts import Outcomes
from ....statistics.sums import AdditiveStatistic
from ....statistics.thresholds import AtThresholds, ScoreSplit, SortedScores
from ..label_metrics import F1, Cost, Precision, Recall
from .grid import GridOption, ThresholdGrid, signed
from .per_class import OUTCOMES
from .stops import best_threshold, following, shortest_threshold

_MOST_TRIED = 16_384  # scores of positives, for a cost that differs from row to row


@dataclass(frozen=True)
class _Tried:
    """Every threshold that is counted at: more than are kept, so that the best is among them."""

    option: GridOption | None
    operating: tuple[float, ...]
    starred: tuple[Metric, ...]
    score_sign: int
    _known: dict[int, Floats] = field(default_factory=dict, compare=False)

    def __call__(self, split: ScoreSplit) -> Floats:
        """Each swept statistic asks, with the same scores."""
        if (scores := id(split.positives)) not in self._known:
            self._known[scores] = self._of(split)
        return self._known[scores]

    def _of(self, split: ScoreSplit) -> Floats:
        grid = ThresholdGrid(self.option, self.score_sign)
        more = [grid(split)] if self.option else [self._best(split, one) for one in self.starred]
        if split.score_range[1] == 1 and not self.option:
            more.append(np.array([1.01]))  # flagging no row may be best
        return np.unique(np.concatenate([following(split), self.operating, *more]))

    @staticmethod
    def _best(split: ScoreSplit, metric: Metric) -> Floats:
        if list(metric.statistics()) != [Outcomes()]:
            scores = split.positives.values
            return scores[:: len(scores) // _MOST_TRIED + 1].astype(np.float64)
        best = best_threshold(split, lambda counts: signed_score(metric.better, metric.formula(counts)))
        return np.array([] if best is None else [best])


@dataclass(frozen=True)
class Sweep:
    metrics: Mapping[str, Metric]
    option: GridOption | None
    operating: float | None
    score_sign: int

    @property
    def _operating(self) -> tuple[float, ...]:
        return () if self.operating is None else (signed(self.operating, self.score_sign),)

    def statistics(self) -> list[Statistic]:
        needed: list[Any] = [one for metric in self._sweepable().values() for one in metric.statistics()]
        starred = (*self._plain_f1().values(), *self._starred().values())
        tried = _Tried(self.option, self._operating, starred, self.score_sign)
        return [SortedScores(), *(AtThresholds(statistic, tried) for statistic in (Outcomes(), *needed))]

    def chart(self, views: Sequence[Any]) -> Chart:
        """The table has the stated grid, or else thresholds that follow the scores.

        `details["columns"]` gives the column of each of the spec's metrics, and `f_scores` and `costs` the columns
        whose best is marked. A stated grid may be too coarse to draw lines through, so `lines` has a finer table.
        """
        [split], *swept = views
        thresholds, table, columns = swept[0][0][0], *self._counted(swept)
        own = {columns[name]: metric for name, metric in self._starred().items() if name in columns}
        starred = self._plain_f1() | own
        details: dict[str, Any] = {"columns": columns}
        for key, kind in (("f_scores", F1), ("costs", Cost)):
            details[key] = [name for name, metric in starred.items() if isinstance(metric, kind)]
        if self.score_sign < 0:
            details["flags_low_scores"] = True
        followed = np.isin(thresholds, np.append(following(split), self._operating))
        if self.option:
            grid = np.union1d(ThresholdGrid(self.option, self.score_sign)(split), self._operating)
            stated, within = np.isin(thresholds, grid), (thresholds > grid[0]) & (thresholds < grid[-1])
            drawn = {name: table[name] for name in ("threshold", "tp", "fp", "precision", "recall", *starred)}
            lines = self._rows(drawn, stated | (followed & within))
            return Chart(table=self._rows(table, stated), details=details | {"lines": lines})
        for name, metric in starred.items():
            signed_scores = np.nan_to_num(signed_score(metric.better, table[name]), nan=-np.inf)
            if signed_scores[best := signed_scores.argmax()] > signed_scores[followed].max():
                followed[best], table["threshold"][best] = True, shortest_threshold(split, thresholds[best])
        return Chart(table=self._rows(table, followed), details=details | {"has_the_best": True})

    def _rows(self, table: Mapping[str, Floats], kept: Any) -> ChartTable:
        """Return the `kept` rows, by rising threshold on the column's own scale."""
        table = {**table, "threshold": signed(table["threshold"], self.score_sign)}
        rows = np.flatnonzero(kept)[:: self.score_sign]
        return {
            name: (to_weight_cells if name in OUTCOMES else to_cells)(column[rows]) for name, column in table.items()
        }

    def _counted(self, swept: Sequence[Any]) -> tuple[dict[str, Floats], dict[str, str]]:
        # By position: a statistic that holds a lambda is not equal to the one that the next call gives.
        thresholds, counts = swept[0][0]
        rest = (view[0][1] for view in swept[1:])
        always: dict[str, Metric] = {"precision": Precision(), "recall": Recall(), **self._plain_f1()}
        table = {"threshold": thresholds.copy(), **{name: getattr(counts, name) for name in OUTCOMES}}
        table |= {name: metric.formula(counts) for name, metric in always.items()}
        columns = {}
        for name, metric in self._sweepable().items():
            values = _values(metric, [next(rest) for _ in metric.statistics()])
            if values is not None and values.shape == thresholds.shape:
                columns[name] = f"metric:{name}" if name in table and always.get(name) != metric else name
                table[columns[name]] = values
        return table, columns

    def _plain_f1(self) -> dict[str, Metric]:
        return {} if any(isinstance(metric, F1) for metric in self.metrics.values()) else {"f1": F1()}

    def _starred(self) -> dict[str, Metric]:
        return {name: metric for name, metric in self._sweepable().items() if isinstance(metric, F1 | Cost)}

    def _sweepable(self) -> dict[str, Metric]:
        return {
            name: metric
            for name, metric in self.metrics.items()
            if "prediction" in metric.get_output_kinds()
            and all(isinstance(one, AdditiveStatistic) for one in metric.statistics())
        }


def _values(metric: Metric, views: list[Any]) -> Floats | None:
    try:
        return np.asarray(metric.formula(*views), np.float64)
    except Exception:  # A plugin's formula may take single numbers only. It keeps its value and loses its curve.
        return None
