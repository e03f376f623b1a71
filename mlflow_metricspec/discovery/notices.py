"""The kind of notice that the search for weak slices can give. docs/notices.md is generated from this declaration."""

from ..core.notices import NoticeKind

SEARCH_LIMITED = NoticeKind(
    code="search_limited",
    effect="note",
    situation="`discover` skipped some columns or the baseline, or could not search at all.",
    advice="The search never changes a value or a verdict.",
)
