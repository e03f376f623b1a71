"""The doubts about a ranking."""

from ...core.notices import NoticeKind

SCORE_NAMED_LIKE_A_RANK = NoticeKind(
    "score_named_like_a_rank",
    "error",
    "A ranking's score is named like a rank, a position or a distance.",
    "`score_kind: negative`, or `score_kind: positive`",
)
ONLY_RETURNED_ITEMS_JUDGED = NoticeKind(
    "only_returned_items_judged",
    "withholds",
    "Recall, NDCG or average precision has no `labels=`, and no query has more than `k` rows, as in a top `k`.",
    "`labels=`, which may be the same table",
)
NO_GRADED_ITEM_RETURNED = NoticeKind(
    "no_graded_item_returned",
    "withholds",
    "Not one item with a grade was returned, so the ids may be spelled differently.",
    "Spell the items' ids alike.",
)
QUERIES_WITHOUT_RELEVANT_ITEM = NoticeKind(
    "queries_without_relevant_item", "note", "Some queries have no relevant item.", "They score 0 for every model."
)
UNJUDGED_QUERIES = NoticeKind(
    "unjudged_queries",
    "note",
    "Some queries have no judgement in the labels.",
    "The labels alone decide which queries count, so no model can drop one.",
)
QUERIES_WITHOUT_RESULT = NoticeKind(
    "queries_without_result",
    "note",
    "Some judged queries have no result.",
    "They score 0, which is the worst. For a baseline, it is `baseline_lacks_queries`.",
    baseline_code="baseline_lacks_queries",
)
