"""What `metricspec init` proposes for a ranking."""

from collections import Counter

from ..sample import SampleColumn
from ..starter import PREDICTION_WORDS, SCORE_WORDS, TRUTH_WORDS, NameBasedStarter
from .direction import is_named_like_a_rank

_QUERY = {"query", "qid", "topic", "question"}, {"user", "session", "request", "search"}
_ITEM = {"item", "doc", "docid", "docno", "document", "passage", "product"}, {"movie", "article", "sku", "url", "did"}
_GRADE = TRUTH_WORDS | {"relevance", "relevant", "rel", "grade", "judgement", "judgment", "expected"}
_DEPTH = 10


class RankingStarter(NameBasedStarter):
    def complete(self) -> None:
        self.metrics = ["ndcg", "mean_average_precision", "mrr", "precision_at_k", "recall_at_k"]
        self.parameters = {name: {"k": _DEPTH} for name in ("ndcg", "precision_at_k", "recall_at_k")}
        lists = [one for one in self.free_columns if one.holds_lists]
        if lists or any(one.holds_lists for one in self.stated_columns.values()):
            self.require("target", _GRADE, {"label", "labels"}, among=lists)
            left = [one for one in lists if one in self.free_columns]
            self.find(
                "prediction",
                PREDICTION_WORDS | {"retrieved", "ranked", "ranking", "results", "recommended"},
                among=left,
            )
            self.find("query", *_QUERY, among=[one for one in self.free_columns if not one.holds_lists])
            return
        tiers = SCORE_WORDS, PREDICTION_WORDS, {"similarity"}, {"distance", "dist"}, {"rank", "position"}
        score = self.find("score", *tiers, among=self._numbers())
        if score and is_named_like_a_rank(score.name):
            self.task_keys["score_kind"], self.guess_reasons["score_kind"] = (
                "negative",
                f"the lowest {score.name!r} is the best",
            )
        if not self.find("target", _GRADE, {"label", "y", "rating", "clicked", "click"}, among=self._numbers()):
            self.comments = ["No column looks like a grade. Pass the judgements with --labels, or name `target`."]
        query = self.require("query", *_QUERY)
        self.require("item", *_ITEM)
        if "target" in self.assigned_columns and max(Counter(query.row_keys).values()) <= _DEPTH:
            self.comments = [
                f"No query has more than {_DEPTH} rows, as in a top k. A gate on NDCG or recall then needs all the",
                "judgements: pass them with --labels, which may be this same file.",
            ]

    def may_slice_by(self, column: SampleColumn) -> bool:
        query = self.assigned_columns.get("query")
        return not (isinstance(query, SampleColumn) and "item" in self.assigned_columns) or column.is_constant_in(query)

    def _numbers(self) -> list[SampleColumn]:
        return [one for one in self.free_columns if one.numbers is not None]
