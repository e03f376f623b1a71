"""Reads a ranking: the rows or the lists of each query become one row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from ...core.errors import quote_values
from ...core.metric import MetricEntries, MetricEntry
from ...core.notices import Notice
from ...core.rows import Array, Floats, Rows, as_read_only
from ...core.statistic import Summary
from ...table.arrow import is_fractional
from ...table.batch import Batch, ColumnUsage, locate_in_subset
from ...table.cells import BatchCells, MissingCellError
from ..decoder import CountedCases, CountedNotice, DecodedBatch, Decoder, GatheredBatch, Prescan, ScanConclusion
from ..notices import BELOW_CHANCE
from . import notices
from .direction import ScoreDirection
from .items import Incomplete, Items
from .metrics import AtDepth
from .ordering import ranked
from .queries import NEVER, RankedQueries

Ties = Literal["average", "trec"]

_NOTHING_RELEVANT = CountedNotice(
    notices.QUERIES_WITHOUT_RELEVANT_ITEM, "Queries without a relevant item score 0: {cases}."
)
_UNJUDGED = CountedNotice(notices.UNJUDGED_QUERIES, "Queries without a judgement in the labels are left out: {cases}.")
_NO_RESULTS = CountedNotice(
    notices.QUERIES_WITHOUT_RESULT,
    "Judged queries without a result score 0: {cases}. If the model was not run on them, take them out of the labels.",
)


@dataclass
class _QueryProfile(Summary):
    graded: int
    """How many items have a grade above 0."""
    returned: int
    """How many of those were returned."""
    longest: int
    """The most items that a query returned."""
    lateness: Floats
    """Of the queries' `lateness`: the count, the sum and the sum of squares."""

    @classmethod
    def of(cls, queries: RankedQueries) -> Self:
        lateness = queries.lateness()
        moments = np.array([len(lateness), lateness.sum(), lateness @ lateness])
        returned = int(np.count_nonzero(queries.above < NEVER))
        return cls(len(queries.above), returned, int(queries.returned.max(initial=0)), moments)

    def merge(self, other: Self) -> None:
        self.graded += other.graded
        self.returned += other.returned
        self.longest = max(self.longest, other.longest)
        self.lateness = self.lateness + other.lateness

    def ranks_backwards(self) -> bool:
        """Whether graded items lie in the lower half of their rankings, by 5% and by three standard errors."""
        count, total, squares = self.lateness
        return bool(count and total > max(0.05 * count, 3 * np.sqrt(squares)))


@dataclass(frozen=True)
class Judgements:
    """Their columns, in the data or in the labels."""

    target: str
    item: str | None
    """None if the target is a list of the relevant ids."""

    def usages(self) -> dict[str, ColumnUsage]:
        return {self.item: "key", self.target: "number"} if self.item else {self.target: "key"}

    def names_beside_the_data(self) -> dict[str, str]:
        return {name: f"{name} in the labels" for name in self.usages()}


@dataclass(frozen=True, kw_only=True)
class QueryDecoder(Decoder):
    judgements: Judgements
    item: str | None = None
    score: str | None = None
    relevant_from: float = 1
    ties: Ties = "average"
    score_kind: ScoreDirection | None = None

    @property
    def has_scores(self) -> bool:
        return self.score is not None

    def get_outputs_by_role(self) -> dict[str, Any]:
        return {"prediction": self.prediction, "score": self.score}

    def list_required_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        renamed = self.judgements.names_beside_the_data() if self.derived_columns else {}
        judged = [(renamed.get(name, name), usage) for name, usage in self.judgements.usages().items()]
        return [*judged, (self.item, "key"), (self.score, "score"), (self.prediction, "key")]

    def gather(self, batch: Batch) -> GatheredBatch:
        returned, scores = self._returned(batch)
        judged, grades = self._judged(batch, returned)
        returned = returned or judged
        if self.constant is not None:
            scores = np.zeros(len(returned.seeds))
        by_id = self.ties == "trec" and self.constant is None
        queries = ranked(returned, scores, judged, grades, self.relevant_from, by_id)
        is_judged = np.diff(judged.row_bounds) > 0
        odd = {
            _UNJUDGED: (returned, ~is_judged),
            _NO_RESULTS: (judged, np.diff(returned.row_bounds) == 0),
            _NOTHING_RELEVANT: (judged, is_judged & (queries.relevant == 0)),
        }
        notes = {notice: _cases(*pair) for notice, pair in odd.items() if pair[1].any()}
        renamed = self.judgements.names_beside_the_data() if self.derived_columns else {}
        gaps = returned.gaps | {renamed.get(name, name): one for name, one in judged.gaps.items()}
        return GatheredBatch(self._one_row_each(batch, queries, gaps, kept := np.flatnonzero(is_judged)), notes, kept)

    def decode(self, batch_cells: BatchCells, profiling: bool) -> DecodedBatch:
        if any(batch_cells.cells[name].find_missing() is not None for name, _ in self.list_required_columns() if name):
            raise MissingCellError
        queries: Any = batch_cells.batch.detail
        queries = queries if batch_cells.kept_rows is None else queries.take(batch_cells.kept_rows)
        profile = _QueryProfile.of(queries) if profiling else None
        return DecodedBatch(Rows(as_read_only(queries.relevant), detail=queries), queries.words.copy, profile)

    def as_constant_baseline(self, prescan: Prescan) -> Self:
        """It returns the same items in a random order."""
        return replace(self, constant=np.zeros(()))

    def get_implied_parameters(self, entry: MetricEntry) -> dict[str, Any]:
        return {"relevant_from": self.relevant_from, "ties": self.ties}

    def conclude(self, profile: _QueryProfile, entries: MetricEntries) -> ScanConclusion:
        return ScanConclusion(notices=[*self._check_order(profile), *self._check_judgements(profile, entries)])

    def _check_order(self, profile: _QueryProfile) -> Iterator[Notice]:
        if self.score and self.score_kind != "positive" and profile.ranks_backwards():
            best, other = (
                ("lowest", "remove `score_kind`") if self.score_kind else ("highest", "`score_kind: negative`")
            )
            yield BELOW_CHANCE.notice(
                f"With the {best} {self.score!r} first, relevant items are ranked clearly lower than by chance. "
                f"If that is the wrong way round, {'' if self.score_kind else 'state '}{other}. "
                "If the highest score is the best, `score_kind: positive` vouches for it."
            )

    def _check_judgements(self, profile: _QueryProfile, entries: MetricEntries) -> Iterator[Notice]:
        if profile.graded and not profile.returned:
            yield notices.NO_GRADED_ITEM_RETURNED.notice(
                f"None of the {profile.graded:,} graded items was returned. Spell their ids alike on both sides."
            )
        if (
            self.derived_columns or not self.judgements.item
        ):  # the judgements then name items that were not returned too
            return
        depths = {
            key: entry.metric.k
            for key, entry in entries.items()
            if isinstance(entry.metric, AtDepth) and entry.metric.counts_missed_items
        }
        # A metric without a k does not tell how long a top is, but it is just as inflated.
        inflated = [key for key, k in depths.items() if k is None or profile.longest <= k]
        if any(depths[key] for key in inflated):
            yield notices.ONLY_RETURNED_ITEMS_JUDGED.notice(
                f"No query has more than {profile.longest:,} rows, so the table looks like a top k. Relevant items "
                f"that were not returned are then unknown, which makes {quote_values(inflated)} too good. Pass all the "
                "judgements as labels= (--labels). If this table holds them all, pass it there too.",
                metrics=inflated,
            )

    def _returned(self, batch: Batch) -> tuple[Items | None, Floats | None]:
        if self.prediction:
            cells = BatchCells(batch).cells[self.prediction]
            if (
                (is_fractional(cells.array) or pa.types.is_integer(cells.array.type))
                and cells.find_missing() is None
                and len(batch)
            ):
                raise cells.make_error(
                    0, "which is not a list. For a row for each item, name its score as `columns.score`."
                )
            return Items.of_lists(batch, self.id, self.prediction), None
        if not (self.item and self.score and self.id):
            return None, None
        items = Items.of_rows(batch, self.id, self.item)
        scores = items.numbers(BatchCells(batch).cells[self.score], are_scores=True)
        return items, 0.0 - scores if self.score_kind == "negative" else scores

    def _judged(self, batch: Batch, returned: Items | None) -> tuple[Items, Floats]:
        table, key, (target, item) = batch, self.id, (self.judgements.target, self.judgements.item)
        if batch.auxiliary is not None and self.row_grouping:
            table, key, returned = batch.auxiliary, self.row_grouping.auxiliary_key, None
        if not (item and key):
            items = Items.of_lists(table, key, target)
            return items, np.ones(len(items.seeds))
        items = returned or Items.of_rows(table, key, item)
        return items, items.numbers(BatchCells(table).cells[target])

    def _one_row_each(self, batch: Batch, queries: RankedQueries, gaps: Mapping[str, Incomplete], kept: Array) -> Batch:
        """In place of a column of items, grades or scores stands one that is missing where any of those is."""
        columns, places = {}, {}
        for name in filter(None, dict(self.list_required_columns())):
            marks = np.zeros(len(queries))
            if name in gaps:
                marks[gaps[name].queries], places[name] = np.nan, partial(locate_in_subset, gaps[name].place, kept)
            columns[name] = pa.array(marks[kept])
        detail = queries if len(kept) == len(queries) else queries.take(kept)
        if self.row_grouping:
            return Batch(columns, batch.start, str, column_locators=places, detail=detail)
        return replace(
            batch,
            columns={**batch.columns, **columns},
            column_locators={**batch.column_locators, **places},
            detail=detail,
        )


def _cases(items: Items, queries: Array) -> CountedCases:
    """`queries` marks them. Each is known by its first row in the table of the `items`."""
    return CountedCases.from_rows(items.rows, items.row_bounds[np.flatnonzero(queries)])
