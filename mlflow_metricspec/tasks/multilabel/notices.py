"""The kinds of notice that only a multilabel task gives. Each has a code, an outcome, a situation and advice."""

from ...core.notices import NoticeKind

LABELS_DIFFER_IN_CASE = NoticeKind(
    "labels_differ_in_case",
    "error",
    "Two labels of a multilabel task differ only in letter case.",
    "Spell them alike, or list both under `classes`.",
)
