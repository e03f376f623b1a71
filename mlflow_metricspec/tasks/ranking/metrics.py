"""Metrics of a ranking, as trec_eval defines them. Each is the exact mean over all orders of tied items."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from ...core.metric import Metric
from ...core.rows import Array, Floats, Rows
from ...core.statistic import Statistic
from ...statistics.means import Share
from ...table.row_groups import bounds_to_group_indexes, concat_ranges, sizes_to_bounds
from .queries import GradedPlaces, Places, RankedQueries, RelevantPlaces

DEEPEST = 10**9


class MeanOverQueries(Metric):
    tasks = ("ranking",)
    better = "higher"

    @abstractmethod
    def by_query(self, queries: RankedQueries) -> Floats: ...

    def formula(self, mean: Floats) -> Floats:
        return mean


@dataclass(frozen=True)
class ByQuery:
    metric: MeanOverQueries

    def __call__(self, rows: Rows) -> Floats:
        return rows.compute_once(self._values)

    def _values(self, rows: Rows) -> Floats:
        return self.metric.by_query(rows.detail)


class AtDepth(MeanOverQueries):
    bounds = (0.0, 1.0)
    k: int | None = Field(None, ge=1, le=DEEPEST, description="how many places count; all if it is left out")
    counts_missed_items: ClassVar[bool] = False
    """Whether relevant items that were not returned lower it, so that it needs all of a query's judgements."""

    def statistics(self) -> Sequence[Statistic]:
        return [Share(ByQuery(self))]


class _AtStatedDepth(AtDepth):
    k: int = Field(ge=1, le=DEEPEST, description="how many places count")


class NDCG(AtDepth):
    """Normalized discounted cumulative gain: Σ gain / log₂(1 + rank), over the same of the ideal ranking.

    It uses the grades themselves, whatever `relevant_from` is. trec_eval's `ndcg_cut`.
    """

    name = "ndcg"
    counts_missed_items = True
    undefined = "a gain is too large for float64"
    gain: Literal["linear", "exponential"] = Field("linear", description="the grade, or 2^grade − 1")

    def by_query(self, queries: RankedQueries) -> Floats:
        k = queries.depth(self.k)
        discounts = _running_sum(1 / np.log2(np.arange(k) + 2))

        def cumulative_gain(items: GradedPlaces) -> Floats:
            gains = items.grade if self.gain == "linear" else np.exp2(items.grade) - 1
            return queries.total(items, gains * _sum_over(items, discounts, k) / items.size)

        best = cumulative_gain(queries.best_graded(k))
        return _share(cumulative_gain(queries.graded(k)), np.where(np.isinf(best), np.nan, best))


class MeanAveragePrecision(AtDepth):
    """The sum of the precision at each relevant item, over the number of all the query's relevant items.

    trec_eval's `map_cut`. Some libraries divide by k when that is fewer.
    """

    name = "mean_average_precision"
    counts_missed_items = True

    def by_query(self, queries: RankedQueries) -> Floats:
        places = queries.hits(k := queries.depth(self.k))
        inverse_ranks = _sum_over(places, _running_sum(1 / np.arange(1, k + 1)), k)
        # Each tied place above a hit holds another with this chance.
        chance = (places.hits - 1) / np.maximum(places.size - 1, 1)
        tied_above = places.within(k) - (places.above + 1) * inverse_ranks
        precisions = (places.earlier_hits + 1) * inverse_ranks + chance * tied_above
        return _share(queries.total(places, precisions * places.hits / places.size), queries.relevant)


class MRR(AtDepth):
    """Mean reciprocal rank: 1 over the rank of the first relevant item, and 0 if there is none.

    trec_eval's `recip_rank`.
    """

    name = "mrr"

    def by_query(self, queries: RankedQueries) -> Floats:
        places = queries.first_hits(k := queries.depth(self.k))
        counts = np.minimum(places.within(k), places.size - places.hits + 1)
        each, passed = (
            places.take(bounds_to_group_indexes(sizes_to_bounds(counts))),
            concat_ranges(np.zeros_like(counts), counts),
        )
        comes_next = _all_miss(each, passed) * each.hits / (each.size - passed)
        return queries.total(each, comes_next / (each.above + passed + 1))


class PrecisionAtK(_AtStatedDepth):
    """The relevant items among the first k, over k, also for a shorter list.

    trec_eval's `P`. MLflow's `precision_at_k` divides by the length of a shorter list.
    """

    name = "precision_at_k"

    def by_query(self, queries: RankedQueries) -> Floats:
        return _hits(queries, self.k) / self.k


class RecallAtK(_AtStatedDepth):
    """The relevant items among the first k, over all the query's relevant items.

    trec_eval's `recall`.
    """

    name = "recall_at_k"
    counts_missed_items = True

    def by_query(self, queries: RankedQueries) -> Floats:
        return _share(_hits(queries, self.k), queries.relevant)


class HitRate(_AtStatedDepth):
    """The share of queries with a relevant item among the first k.

    trec_eval's `success`.
    """

    name = "hit_rate"

    def by_query(self, queries: RankedQueries) -> Floats:
        places = queries.first_hits(k := queries.depth(self.k))
        return queries.total(places, 1 - _all_miss(places, places.within(k)))


def _hits(queries: RankedQueries, k: int) -> Floats:
    places = queries.hits(k := queries.depth(k))
    return queries.total(places, places.hits * places.within(k) / places.size)


def _all_miss(places: RelevantPlaces, count: Array) -> Floats:
    """The chance that the first `count` of the tied places hold no relevant item."""
    log_factorials, misses = _running_sum(np.log(np.arange(places.size.max(initial=0)) + 1)), places.size - places.hits

    def log_falling(top: Array) -> Floats:
        return np.asarray(log_factorials[top] - log_factorials[np.maximum(top - count, 0)])

    return np.where(count > misses, 0.0, np.exp(log_falling(misses) - log_falling(places.size)))


def _running_sum(terms: Floats) -> Floats:
    return np.append(0.0, np.cumsum(terms))


def _sum_over(places: Places, running_sum: Floats, k: int) -> Floats:
    """Of a term by rank, over those of the places that are among the first k."""
    return np.asarray(running_sum[places.above + places.within(k)] - running_sum[places.above])


def _share(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole == 0, 1, whole)
