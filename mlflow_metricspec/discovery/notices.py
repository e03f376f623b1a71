"""The limits of a search for weak slices."""

from ..core.notices import NoticeKind

SEARCH_LIMITED = NoticeKind(
    "search_limited",
    "note",
    "`discover` skipped some columns or the baseline, or made no search.",
    "The search never changes a value or a verdict.",
)
