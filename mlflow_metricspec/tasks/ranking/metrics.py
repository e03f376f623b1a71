"""The built-in metrics of a ranking, as trec_eval defines them, and `QueryMetric`, the base class of a plugin's.

Each metric computes one value for each query, and is the weighted mean of those. It reads `RankedQueries`, in which the
items of a query that share a score form a *block* of ranks, and a relevant item is also called a *hit*.

With ties, a query's value is the exact mean over all orders of its blocks' items. The built-in metrics have closed
forms for that mean, which rest on each item of a block of size m having the chance 1/m of each of its ranks. A plugin's
metric is called for each distinct order in turn.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from ...core import limits
from ...core.metric import Metric
from ...core.rows import Array, Floats, Rows, as_read_only
from ...core.statistic import Statistic
from ...statistics.means import Mean, Share
from ...table.row_groups import bounds_to_group_indexes, concat_ranges, sizes_to_bounds
from .queries import Blocks, GradedItems, RankedQueries, RelevantBlocks

_MAX_K = 10**9
_K_DESCRIPTION = "how many of the top items count"
_OPTIONAL_K_DESCRIPTION = f"{_K_DESCRIPTION}; all if it is left out"


# Base classes


class MeanOverQueries(Metric):
    """A metric that is the weighted mean of one value for each query."""

    tasks = ("ranking",)
    better = "higher"

    @abstractmethod
    def compute_query_values(self, queries: RankedQueries) -> Floats:
        """Return the metric's value for each query of a batch."""

    def formula(self, mean: Floats) -> Floats:
        return mean


@dataclass(frozen=True)
class QueryValues:
    """The function of the rows whose mean a metric takes: its value for each row, which is a query.

    It is a dataclass so that those of equal metrics are equal, and the engine gathers their mean only once.
    """

    metric: MeanOverQueries

    def __call__(self, rows: Rows) -> Floats:
        return rows.compute_once(self._compute)

    def _compute(self, rows: Rows) -> Floats:
        return self.metric.compute_query_values(rows.detail)


class MetricAtK(MeanOverQueries):
    """A built-in metric, which lies between 0 and 1, and looks at the top k items of each query."""

    bounds = (0.0, 1.0)
    k: int | None = Field(None, ge=1, le=_MAX_K, description=_OPTIONAL_K_DESCRIPTION)
    counts_missed_items: ClassVar[bool] = False
    """Whether relevant items that were not returned lower it, so that it needs all of a query's judgements."""

    def statistics(self) -> Sequence[Statistic]:
        return [Share(QueryValues(self))]


class _MetricAtRequiredK(MetricAtK):
    """A built-in metric whose `k` the spec must state."""

    k: int = Field(ge=1, le=_MAX_K, description=_K_DESCRIPTION)


# The built-in metrics


class NDCG(MetricAtK):
    """Normalized discounted cumulative gain: DCG / ideal DCG, where DCG = Σ gain / log₂(1 + rank) over the top k.

    The ideal DCG is that of the query's judged items in the best order. The gains come from the grades themselves,
    whatever `relevant_from` is. It is trec_eval's `ndcg_cut`.
    """

    name = "ndcg"
    counts_missed_items = True
    undefined = "a gain is too large for float64"
    gain: Literal["linear", "exponential"] = Field(
        "linear", description="an item's gain: its grade (linear), or 2^grade − 1 (exponential)"
    )

    def compute_query_values(self, queries: RankedQueries) -> Floats:
        k = queries.limit_k(self.k)
        running_discounts = _accumulate_from_zero(1 / np.log2(np.arange(k) + 2))

        def compute_dcg(items: GradedItems) -> Floats:
            gains = items.grade if self.gain == "linear" else np.exp2(items.grade) - 1
            # A tied item gets the mean discount of its block's ranks, where that of a rank beyond k is 0.
            return queries.sum_by_query(items, gains * _sum_over_ranks(items, running_discounts, k) / items.size)

        ideal_dcg = compute_dcg(queries.select_ideal_items(k))
        dcg = compute_dcg(queries.select_graded_items(k))
        return _divide_or_zero(dcg, np.where(np.isinf(ideal_dcg), np.nan, ideal_dcg))


class MeanAveragePrecision(MetricAtK):
    """Mean average precision: Σ precision at the rank of each relevant item in the top k / number of relevant items.

    The divisor counts all the query's relevant items, returned or not, as in trec_eval's `map_cut`. Some libraries
    divide by k when that is smaller.
    """

    name = "mean_average_precision"
    counts_missed_items = True

    def compute_query_values(self, queries: RankedQueries) -> Floats:
        # Take a block of m items with h hits, below a items with b hits. Its rank r holds a hit with the chance h/m.
        # Given that, each of the r − a − 1 tied ranks above r holds another with the chance c = (h − 1)/(m − 1), and so
        # the expected precision at r is (b + 1 + c (r − a − 1)) / r. Summed over the block's n ranks in the top k:
        #
        #     (b + 1) Σ 1/r + c (n − (a + 1) Σ 1/r)
        k = queries.limit_k(self.k)
        blocks = queries.select_relevant_blocks(k)
        inverse_rank_sums = _sum_over_ranks(blocks, _accumulate_from_zero(1 / np.arange(1, k + 1)), k)
        other_hit_chance = (blocks.hits - 1) / np.maximum(blocks.size - 1, 1)
        tied_share_sums = blocks.count_ranks_within(k) - (blocks.items_above + 1) * inverse_rank_sums
        precision_sums = (blocks.hits_above + 1) * inverse_rank_sums + other_hit_chance * tied_share_sums
        totals = queries.sum_by_query(blocks, precision_sums * blocks.hits / blocks.size)
        return _divide_or_zero(totals, queries.relevant_counts)


class MRR(MetricAtK):
    """Mean reciprocal rank: 1 / rank of the first relevant item, or 0 if there is none in the top k.

    It is trec_eval's `recip_rank`.
    """

    name = "mrr"

    def compute_query_values(self, queries: RankedQueries) -> Floats:
        k = queries.limit_k(self.k)
        blocks = queries.select_first_relevant_blocks(k)
        # Within its block, the first hit comes after 0, 1, 2… misses. The arrays below have an element for each such
        # outcome: a block of 4 items with 2 hits is repeated three times, with `misses_before` [0, 1, 2].
        outcome_counts = np.minimum(blocks.count_ranks_within(k), blocks.size - blocks.hits + 1)
        outcomes = blocks.take(bounds_to_group_indexes(sizes_to_bounds(outcome_counts)))
        misses_before = concat_ranges(np.zeros_like(outcome_counts), outcome_counts)
        chances = _compute_chance_of_no_hit(outcomes, misses_before) * outcomes.hits / (outcomes.size - misses_before)
        ranks = outcomes.items_above + misses_before + 1
        return queries.sum_by_query(outcomes, chances / ranks)


class PrecisionAtK(_MetricAtRequiredK):
    """Precision at k: number of relevant items in the top k / k.

    The divisor is k even if fewer items were returned, as in trec_eval's `P`. MLflow's `precision_at_k` then divides by
    the length of the list.
    """

    name = "precision_at_k"

    def compute_query_values(self, queries: RankedQueries) -> Floats:
        return _count_expected_hits(queries, self.k) / self.k


class RecallAtK(_MetricAtRequiredK):
    """Recall at k: number of relevant items in the top k / number of all the query's relevant items.

    It is trec_eval's `recall`.
    """

    name = "recall_at_k"
    counts_missed_items = True

    def compute_query_values(self, queries: RankedQueries) -> Floats:
        return _divide_or_zero(_count_expected_hits(queries, self.k), queries.relevant_counts)


class HitRate(_MetricAtRequiredK):
    """Hit rate: number of queries with a relevant item in the top k / number of queries.

    It is trec_eval's `success`.
    """

    name = "hit_rate"

    def compute_query_values(self, queries: RankedQueries) -> Floats:
        k = queries.limit_k(self.k)
        blocks = queries.select_first_relevant_blocks(k)
        return queries.sum_by_query(blocks, 1 - _compute_chance_of_no_hit(blocks, blocks.count_ranks_within(k)))


def _count_expected_hits(queries: RankedQueries, k: int) -> Floats:
    """Return the number of relevant items in each query's top k, as a mean over the orders of tied items."""
    k = queries.limit_k(k)
    blocks = queries.select_relevant_blocks(k)
    return queries.sum_by_query(blocks, blocks.hits * blocks.count_ranks_within(k) / blocks.size)


def _compute_chance_of_no_hit(blocks: RelevantBlocks, rank_counts: Array) -> Floats:
    """Return the chance that the first n ranks of each block hold no relevant item, where n is in `rank_counts`.

    This is drawing without replacement. With (x)ₙ for the falling factorial x!/(x − n)!, it is (misses)ₙ / (size)ₙ.
    """
    log_factorials = _accumulate_from_zero(np.log(np.arange(blocks.size.max(initial=0)) + 1))
    misses = blocks.size - blocks.hits

    def log_falling_factorial(x: Array) -> Floats:
        return np.asarray(log_factorials[x] - log_factorials[np.maximum(x - rank_counts, 0)])

    chances = np.exp(log_falling_factorial(misses) - log_falling_factorial(blocks.size))
    return np.where(rank_counts > misses, 0.0, chances)


def _accumulate_from_zero(terms: Floats) -> Floats:
    """Return the sums of the first 0, 1, 2… terms: [3, 4] gives [0, 3, 7]."""
    return np.append(0.0, np.cumsum(terms))


def _sum_over_ranks(blocks: Blocks, running_sums: Floats, k: int) -> Floats:
    """Return the sum of a term over each block's ranks in the top k. `running_sums[r]` is its sum over ranks 1 to r."""
    last_ranks = blocks.items_above + blocks.count_ranks_within(k)
    return np.asarray(running_sums[last_ranks] - running_sums[blocks.items_above])


def _divide_or_zero(parts: Floats, totals: Floats) -> Floats:
    """Return `parts / totals`. Where a total is 0 its part is 0 too, and so is the result."""
    return parts / np.where(totals == 0, 1, totals)


# A plugin's metric


class QueryMetric(MeanOverQueries):
    """The weighted mean over queries of a function of their ranked grades. Higher is better.

    A subclass sets `name` and implements `value`. docs/ranking.md has an example.
    """

    undefined = (
        f"its value is NaN for a query, or tied scores allow a query over {limits.TIED_ORDERS:,} orders "
        "(state a smaller `k`, or `ties: trec`)"
    )
    k: int | None = Field(None, ge=1, le=_MAX_K, description=_OPTIONAL_K_DESCRIPTION)

    @abstractmethod
    def value(self, grades: Floats, ideal: Floats) -> float:
        """Return the value of one query. If items are tied, it is called for each distinct order of their grades.

        Args:
            grades: The grades of the first k items that were returned, from the top down. An unjudged item has 0.
            ideal: Every grade above 0 that the query has, returned or not, highest first.
        """

    def statistics(self) -> Sequence[Statistic]:
        return [Mean(QueryValues(self))]

    def compute_query_values(self, queries: RankedQueries) -> Floats:
        values = np.full(len(queries), np.nan)
        lengths = np.minimum(queries.returned_counts, queries.limit_k(self.k))
        for query, length in enumerate(lengths.tolist()):
            items = slice(queries.bounds[query], queries.bounds[query + 1])
            orders = _list_orders(length, queries.grades[items], queries.items_above[items], queries.block_sizes[items])
            if orders is None:
                break  # one NaN makes the mean undefined
            ideal = as_read_only(queries.ideal_grades[items])
            values[query] = sum(chance * float(self.value(grades, ideal)) for grades, chance in orders)
        return values


def _list_orders(
    length: int, grades: Floats, items_above: Array, block_sizes: Array
) -> list[tuple[Floats, float]] | None:
    """Return each distinct list of grades that one query's first `length` ranks can have, with its chance.

    The three arrays have an element for each of the query's graded items. If the top item has the grade 1, and an item
    of grade 2 is tied with an ungraded one below it, the orders are [1, 2, 0] and [1, 0, 2], each with the chance 0.5.
    Returns None if there are more than `limits.TIED_ORDERS`.
    """
    is_in_top = items_above < length
    is_untied = is_in_top & (block_sizes == 1)
    untied_grades = np.zeros(length)
    untied_grades[items_above[is_untied]] = grades[is_untied]
    orders = [(untied_grades, 1.0)]

    for block_start in np.unique(items_above[is_in_top & (block_sizes > 1)]).tolist():
        is_in_block = items_above == block_start
        block_size = int(block_sizes[is_in_block][0])
        block_grades = Counter(grades[is_in_block].tolist())
        ungraded_count = block_size - block_grades.total()
        if ungraded_count:
            block_grades[0.0] = ungraded_count

        # Fill the block's ranks one by one. Each partial order branches on the grades that it has not yet placed.
        partial_orders = [(order, chance, block_grades) for order, chance in orders]
        for index in range(block_start, min(block_start + block_size, length)):
            partial_orders = [
                (_copy_with_grade(order, index, grade), chance * count / unplaced.total(), unplaced - Counter([grade]))
                for order, chance, unplaced in partial_orders
                for grade, count in unplaced.items()
            ]
            if len(partial_orders) > limits.TIED_ORDERS:
                return None
        orders = [(order, chance) for order, chance, _ in partial_orders]
    return orders


def _copy_with_grade(order: Floats, index: int, grade: float) -> Floats:
    changed = order.copy()
    changed[index] = grade
    return changed
