"""A plugin's metric of a ranking: a function of one query's ranked grades."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from ...core import limits
from ...core.rows import Array, Floats, as_read_only
from ...core.statistic import Statistic
from ...statistics.means import Mean
from .metrics import DEEPEST, ByQuery, MeanOverQueries
from .queries import RankedQueries


class QueryMetric(MeanOverQueries):
    """The weighted mean over queries of a function of their ranked grades. Higher is better."""

    undefined = (
        f"its value is NaN for a query, or tied scores allow a query over {limits.TIED_ORDERS:,} orders "
        "(state a smaller `k`, or `ties: trec`)"
    )
    k: int | None = Field(None, ge=1, le=DEEPEST, description="how many places count; all if it is left out")

    @abstractmethod
    def value(self, grades: Floats, ideal: Floats) -> float:
        """`grades` are those of the first k items that were returned, from the top down; 0 for one not judged.

        `ideal` holds every grade above 0 that the query has, highest first. Tied items come in each order in turn.
        """

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(ByQuery(self))]

    def by_query(self, queries: RankedQueries) -> Floats:
        values = np.full(len(queries), np.nan)
        for query, length in enumerate(np.minimum(queries.returned, queries.depth(self.k)).tolist()):
            items = slice(*queries.bounds[query : query + 2])
            orders = _orders(length, queries.grade[items], queries.above[items], queries.tied[items])
            if not orders:
                break
            ideal = as_read_only(queries.ideal[items])
            values[query] = sum(chance * float(self.value(grades, ideal)) for grades, chance in orders)
        return values


def _orders(length: int, grade: Floats, above: Array, tied: Array) -> list[tuple[Floats, float]]:
    """Each distinct list of the first grades, with its chance; none if there are too many."""
    settled, shown = np.zeros(length), above < length
    settled[above[shown & (tied == 1)]] = grade[shown & (tied == 1)]
    orders = [(settled, 1.0)]
    for start in np.unique(above[shown & (tied > 1)]).tolist():
        size = int(tied[above == start][0])
        pool = Counter(grade[above == start].tolist())
        pool[0.0] = size - pool.total()
        draws = [(grades, chance, +pool) for grades, chance in orders]
        for place in range(start, min(start + size, length)):
            draws = [
                (_with(grades, place, drawn), chance * count / left.total(), left - Counter([drawn]))
                for grades, chance, left in draws
                for drawn, count in left.items()
            ]
            if len(draws) > limits.TIED_ORDERS:
                return []
        orders = [(grades, chance) for grades, chance, _ in draws]
    return orders


def _with(grades: Floats, place: int, grade: float) -> Floats:
    changed = grades.copy()
    changed[place] = grade
    return changed
