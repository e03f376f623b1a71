"""The decoder of a ranking, which turns a batch of unchecked cells into one checked row for each query.

The engine hands over batches of whole queries, each with its rows in the labels if the judgements are kept there.
The work has two steps, between which the engine leaves out any query with a missing value or a weight of 0:

1. `gather` ranks each query's items, and returns a batch with one row for each query. The ranks travel with that batch
   as its `detail`, a `RankedQueries`.
2. `decode` makes the `Rows` that the metrics read.

Since a query is then a row like any other, weights, slices and the bootstrap need no code of their own for rankings.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self, cast

import numpy as np
import pyarrow as pa

from ...core.errors import DataError
from ...core.metric import MetricEntries, MetricEntry
from ...core.notices import Notice
from ...core.rows import Array, Floats, Rows, as_read_only
from ...table.batch import Batch, ColumnUsage, Locator, locate_in_subset
from ...table.cells import BatchCells, MissingCellError
from ..decoder import CountedCases, CountedNotice, DecodedBatch, Decoder, GatheredBatch, Prescan, ScanConclusion
from ..watched_outputs import WatchedOutput
from . import notices
from .checks import (
    RankingProfile,
    ScoreDirection,
    check_direction,
    check_for_top_k,
    check_ids_match,
    find_queries_missed_by_spaces,
    require_one_system,
)
from .id_lists import read_ranked_lists, read_relevant_ids, read_top_items, tidy_ranked_lists
from .items import IncompleteQueries, Items, rank_items
from .queries import RankedQueries

TieHandling = Literal["average", "trec"]
"""The spec's `ties`: take the mean over all orders of tied items, or order them by id as trec_eval does."""

_NOTHING_RELEVANT = CountedNotice(
    notices.QUERIES_WITHOUT_RELEVANT_ITEM, "Queries without a relevant item score 0: {cases}."
)
_UNJUDGED = CountedNotice(notices.UNJUDGED_QUERIES, "Queries without a judgement in the labels are left out: {cases}.")
_MASKED = CountedNotice(
    notices.MASKED_GRADED_ITEMS, "Queries in which a graded item is masked, and so is ranked last: {cases}."
)
_MISSED_BY_SPACES = CountedNotice(
    notices.ITEMS_DIFFER_IN_SPACES,
    "Queries that missed a graded item, but returned its id with other outer spaces: {cases}. Spell the ids alike. "
    "If they are different items, as tokens may be, use numbers as their ids.",
)
_NO_RESULTS = CountedNotice(
    notices.QUERIES_WITHOUT_RESULT,
    "Judged queries without a result score 0: {cases}. If the model was not run on them, take them out of the labels.",
)


@dataclass(frozen=True)
class JudgementColumns:
    """The columns that give the items their grades, as the data or the labels spell them."""

    target: str
    item: str | None
    has_grades: bool | None
    """Whether there is a row for each item, with its grade in `target`. If not, `target` has a query's relevant ids.

    It is None if the names of the columns do not tell. There are then grades if a query has several rows.
    """
    item_like_column: str | None = None
    """If the labels lack `item`, a column of theirs that is named as if it held the items."""

    @property
    def usages(self) -> dict[str, ColumnUsage]:
        """The name of each column, with how it is read."""
        items: dict[str, ColumnUsage] = {self.item: "key"} if self.item else {}
        return items | {self.target: "number" if self.has_grades else "key"}

    @property
    def qualified_names(self) -> dict[str, str]:
        """A second name for each column, such as "item in the labels", which tells it from a column of the data."""
        return {name: f"{name} in the labels" for name in self.usages}


@dataclass(frozen=True, kw_only=True)
class RankingDecoder(Decoder):
    """Reads a ranking from a table. The inherited `id` is the column of queries, and `prediction` that of ranked lists.

    The model's results are either in `prediction`, or in `score` and any `item`. With neither, it reads only
    judgements.
    """

    judgements: JudgementColumns
    item: str | None = None
    score: str | None = None
    relevant_from: float = 1
    ties: TieHandling = "average"
    score_kind: ScoreDirection | None = None
    system_columns: Sequence[str] = ()
    """In a table without items, the columns that may name a row's system. Each must have one value in a query."""

    @property
    def has_scores(self) -> bool:
        return self.score is not None

    def get_outputs_by_role(self) -> dict[str, Any]:
        return {"prediction": self.prediction, "score": self.score}

    def list_required_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        judged = [(self._get_gathered_name(name), usage) for name, usage in self.judgements.usages.items()]
        return [*judged, (self.item, "key"), (self.score, "score"), (self.prediction, "key")]

    def list_optional_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        return [(name, "key") for name in self.system_columns]

    def get_target_usages(self) -> dict[str, ColumnUsage]:
        return {self._get_gathered_name(self.judgements.target): self.judgements.usages[self.judgements.target]}

    def get_watched_outputs(self, entries: MetricEntries) -> dict[str, WatchedOutput]:
        """Return the first item of each ranked list as `prediction`, or else the score of every item as `score`."""
        if self.prediction:
            return {"prediction": WatchedOutput({self.prediction: "key"}, "categories", read_top_items)}
        return {"score": WatchedOutput({self.score: "score"}, "numbers")} if self.score else {}

    def get_implied_parameters(self, entry: MetricEntry) -> dict[str, Any]:
        return {"relevant_from": self.relevant_from, "ties": self.ties}

    def as_constant_baseline(self, prescan: Prescan) -> Self:
        """Return a decoder that ties all the returned items, and so gives the mean over all their orders."""
        return replace(self, constant=np.zeros(()))

    def gather(self, batch: Batch) -> GatheredBatch:
        """Rank the items, and return a batch with one row for each query that has a judgement."""
        returned, scores = self._read_results(batch)
        judged, grades = self._read_judgements(batch, returned)
        if returned is None:
            returned = judged
        elif self.prediction:
            returned = tidy_ranked_lists(returned, judged)
        if self.constant is not None:
            scores = np.zeros(returned.count)
        break_ties_by_id = self.ties == "trec" and self.constant is None
        queries = rank_items(returned, scores, judged, grades, self.relevant_from, break_ties_by_id)

        is_judged = np.diff(judged.row_bounds) > 0
        has_no_results = np.diff(returned.row_bounds) == 0
        has_nothing_relevant = is_judged & (queries.relevant_counts == 0)
        has_masked_grade = _find_queries_with_masked_grade(queries, returned, scores)
        counted_cases = {}
        for notice, items, is_affected in (
            (_UNJUDGED, returned, ~is_judged),
            (_NO_RESULTS, judged, has_no_results),
            (_NOTHING_RELEVANT, judged, has_nothing_relevant),
            (_MASKED, returned, has_masked_grade),
            (_MISSED_BY_SPACES, judged, find_queries_missed_by_spaces(returned, judged, grades)),
        ):
            if is_affected.any():
                first_rows = items.row_bounds[np.flatnonzero(is_affected)]
                counted_cases[notice] = CountedCases.from_rows(items.source_column, first_rows)

        incomplete_by_column = dict(returned.incomplete_by_column)
        for name, incomplete in judged.incomplete_by_column.items():
            incomplete_by_column[self._get_gathered_name(name)] = incomplete
        kept_queries = np.flatnonzero(is_judged)
        query_batch = self._make_query_batch(batch, queries, incomplete_by_column, kept_queries)
        return GatheredBatch(query_batch, counted_cases, kept_queries)

    def decode(self, batch_cells: BatchCells, profiling: bool) -> DecodedBatch:
        """Return a row for each query. Its `target` is the number of relevant items, and its `detail` has the ranks."""
        if any(batch_cells.cells[name].find_missing() is not None for name in self._list_required_names()):
            raise MissingCellError
        queries = cast(RankedQueries, batch_cells.batch.detail)
        if batch_cells.kept_rows is not None:
            queries = queries.take(batch_cells.kept_rows)
        profile = RankingProfile.from_queries(queries) if profiling else None
        rows = Rows(as_read_only(queries.relevant_counts), detail=queries)
        return DecodedBatch(rows, target_fingerprint_values=queries.judgement_digests.copy, profile=profile)

    def conclude(self, profile: RankingProfile, entries: MetricEntries) -> ScanConclusion:
        all_notices: list[Notice] = []
        if self.score:
            all_notices += check_direction(profile, self.score, self.score_kind)
        all_notices += check_ids_match(profile)
        # Labels, and lists of the relevant items, can name items that were not returned. Rows of results cannot.
        if self.judgements.has_grades and not self._has_labels_table:
            all_notices += check_for_top_k(profile, entries, has_item_ids=self.item is not None)
        return ScanConclusion(notices=all_notices)

    @property
    def _has_labels_table(self) -> bool:
        return self.row_grouping is not None and self.row_grouping.auxiliary_key is not None

    def _get_gathered_name(self, judgement_column: str) -> str:
        """Return the name that a column of the judgements has in the batch that `gather` returns."""
        return self.judgements.qualified_names[judgement_column] if self._has_labels_table else judgement_column

    def _list_required_names(self) -> list[str]:
        return [name for name in dict(self.list_required_columns()) if name]

    def _read_results(self, batch: Batch) -> tuple[Items | None, Floats | None]:
        """Return the items that the model returned, and a score for each, of which the highest is the best.

        Ranked lists have no scores. Both are None if this decoder reads only the judgements.
        """
        if self.prediction:
            return read_ranked_lists(batch, self.id, self.prediction), None
        if not (self.score and self.id):
            return None, None
        cells = BatchCells(batch).cells
        items = Items.from_rows(batch, self.id, self.item)
        for name in self.system_columns:
            require_one_system(cells[name], items.bounds)
        return items, items.read_scores(cells[self.score], is_lowest_best=self.score_kind == "negative")

    def _read_judgements(self, batch: Batch, returned: Items | None) -> tuple[Items, Floats]:
        """Return the judged items, and the grade of each.

        If the grades stand in the rows of the results, the judged items are the very object `returned`.
        """
        if batch.auxiliary is None or self.row_grouping is None:
            if self.judgements.has_grades and returned is not None:
                return returned, returned.read_grades(BatchCells(batch).cells[self.judgements.target])
            return self._read_judged_items(batch, self.id, returned)
        try:
            return self._read_judged_items(batch.auxiliary, self.row_grouping.auxiliary_key, returned)
        except DataError as error:
            error.repeated_key = ()  # a repeat in the labels has no cause in the data
            raise

    def _read_judged_items(
        self, table: Batch, query_column: str | None, returned: Items | None
    ) -> tuple[Items, Floats]:
        """Return the judged items and their grades, from a table that names them apart from the `returned` ones."""
        columns = self.judgements
        has_grades = columns.has_grades
        if has_grades is None and table.group_bounds is not None:
            has_grades = np.diff(table.group_bounds).max() > 1
        if has_grades and query_column:
            judged = Items.from_rows(table, query_column, columns.item)
            return judged, judged.read_grades(BatchCells(table).cells[columns.target])
        relevant = read_relevant_ids(table, query_column, columns.target, returned, columns.item_like_column)
        return relevant, np.ones(relevant.count)

    def _make_query_batch(
        self,
        batch: Batch,
        queries: RankedQueries,
        incomplete_by_column: Mapping[str, IncompleteQueries],
        kept_queries: Array,
    ) -> Batch:
        """Return a batch with one row for each of the `kept_queries`, which are indexes into `queries`.

        Each column of items, grades or scores is replaced by a placeholder, which is NaN for a query that lacks a value
        in that column, and otherwise 0. The engine can then refuse or drop the query as it would any incomplete row.
        """
        columns = {}
        locators: dict[str, Locator] = {}
        for name in self._list_required_names():
            placeholder = np.zeros(len(queries))
            if name in incomplete_by_column:
                incomplete = incomplete_by_column[name]
                placeholder[incomplete.queries] = np.nan
                locators[name] = partial(locate_in_subset, incomplete.locate, kept_queries)
            columns[name] = pa.array(placeholder[kept_queries])
        detail = queries if len(kept_queries) == len(queries) else queries.take(kept_queries)

        if self.row_grouping:  # the engine adds each query's id, weight and slice values to this batch
            return Batch(columns, batch.start, str, column_locators=locators, detail=detail)
        # The batch already has a row for each query, so it keeps its other columns.
        return replace(
            batch,
            columns={**batch.columns, **columns},
            column_locators={**batch.column_locators, **locators},
            detail=detail,
        )


def _find_queries_with_masked_grade(queries: RankedQueries, returned: Items, scores: Floats | None) -> Array:
    """Return a mask of the queries in which an item with a grade above 0 has the score -inf."""
    if scores is None or scores.min(initial=0) > -np.inf:
        return np.zeros(len(queries), bool)
    unmasked_counts = np.bincount(returned.query[scores > -np.inf], minlength=len(queries))
    return queries.has_graded_item_below(unmasked_counts)
