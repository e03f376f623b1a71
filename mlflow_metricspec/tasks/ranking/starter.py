"""Guesses the spec that `metricspec init --task ranking` writes, from the names of the table's columns."""

from collections import Counter

from ..sample import SampleColumn
from ..starter import PREDICTION_WORDS, SCORE_WORDS, TRUTH_WORDS, NameBasedStarter
from .checks import is_named_like_a_rank

# For each role, sets of words that suggest it in a column's name. An earlier set wins over a later one.
_QUERY_WORD_SETS = ({"query", "qid", "topic", "question"}, {"user", "session", "request", "search"})
_ITEM_WORD_SETS = (
    {"item", "doc", "docid", "docno", "document", "passage", "product"},
    {"movie", "article", "sku", "url", "did"},  # "did" is short for "document id"
)
_SCORE_WORD_SETS = (SCORE_WORDS, PREDICTION_WORDS, {"similarity"}, {"distance", "dist"}, {"rank", "position"})
_RELEVANCE_WORDS = TRUTH_WORDS | {"relevance", "relevant", "rel", "grade", "judgement", "judgment", "expected"}
_GRADE_WORD_SETS = (_RELEVANCE_WORDS, {"label", "y", "rating", "clicked", "click"})
_RELEVANT_LIST_WORD_SETS = (_RELEVANCE_WORDS, {"label", "labels"})
_RANKED_LIST_WORDS = PREDICTION_WORDS | {"retrieved", "ranked", "ranking", "results", "recommended"}

_PROPOSED_K = 10


class RankingStarter(NameBasedStarter):
    """The guesses for a ranking, whose table has either a row for each query and item, or lists of items.

    `find` and `require` give a role to a column, which then leaves `free_columns`. Only `require` raises if none fits.
    """

    def complete(self) -> None:
        self.metrics = ["ndcg", "mean_average_precision", "mrr", "precision_at_k", "recall_at_k"]
        self.parameters = {name: {"k": _PROPOSED_K} for name in ("ndcg", "precision_at_k", "recall_at_k")}
        if any(column.holds_lists for column in (*self.free_columns, *self.stated_columns.values())):
            self._assign_roles_for_lists()
        else:
            self._assign_roles_for_item_rows()

    def may_slice_by(self, column: SampleColumn) -> bool:
        """Return whether the column has one value in each query, as it must to be a slice, weight or cluster."""
        query = self.assigned_columns.get("query")
        if isinstance(query, SampleColumn) and "item" in self.assigned_columns:
            return column.is_constant_in(query)
        return True

    def _assign_roles_for_lists(self) -> None:
        self.require("target", *_RELEVANT_LIST_WORD_SETS, among=self._list_free_list_columns())
        self.find("prediction", _RANKED_LIST_WORDS, among=self._list_free_list_columns())
        self.find("query", *_QUERY_WORD_SETS, among=[column for column in self.free_columns if not column.holds_lists])

    def _assign_roles_for_item_rows(self) -> None:
        score = self.find("score", *_SCORE_WORD_SETS, among=self._list_free_numeric_columns())
        if score and is_named_like_a_rank(score.name):
            self.task_keys["score_kind"] = "negative"  # a lower score ranks higher
            self.guess_reasons["score_kind"] = f"the lowest {score.name!r} is the best"
        target = self.find("target", *_GRADE_WORD_SETS, among=self._list_free_numeric_columns())
        query = self.require("query", *_QUERY_WORD_SETS)
        self.require("item", *_ITEM_WORD_SETS)

        if target is None:
            self.comments = ["No column looks like a grade. Pass the judgements with --labels, or name `target`."]
            return
        row_count_by_query = Counter(query.row_keys)
        if max(row_count_by_query.values()) <= _PROPOSED_K:
            # One piece of advice, as two lines of the written spec.
            self.comments = [
                f"No query has more than {_PROPOSED_K} rows, as in a top k. "
                "A gate on NDCG or recall then needs all the",
                "judgements: pass them with --labels, which may be this same file.",
            ]

    def _list_free_list_columns(self) -> list[SampleColumn]:
        return [column for column in self.free_columns if column.holds_lists]

    def _list_free_numeric_columns(self) -> list[SampleColumn]:
        return [column for column in self.free_columns if column.numbers is not None]
