"""The doubts about a model's outputs that several tasks share."""

from ..core.notices import NoticeKind

THRESHOLD_NEEDED = NoticeKind(
    "threshold_needed",
    "error",
    "A metric or a chart that the spec names needs the default threshold, and the scores lie outside 0 to 1.",
    "`threshold`, or `score_kind: logit`",
)
LOGITS_OR_PROBABILITIES = NoticeKind(
    "logits_or_probabilities",
    "error",
    "The spec says `score_kind: logit`, and every score lies between 0 and 1.",
    "Remove `score_kind`.",
)
SHIFTED_LABELS = NoticeKind(
    "shifted_labels",
    "error",
    "The labels count from 0 on one side, and from 1 on the other.",
    "Spell them alike, or list them all under `classes`.",
)
BELOW_CHANCE = NoticeKind(
    "below_chance",
    "withholds",
    "The scores order the rows, or a query's items, clearly worse than chance does.",
    "`score_kind: negative` if a lower score is better, or else `score_kind: positive`",
    baseline_code="baseline_below_chance",
)
SATURATED_LOGITS = NoticeKind(
    "saturated_logits",
    "withholds",
    "Logits are so large that right and wrong rows tie at a probability of 1. It touches metrics that rank the scores.",
    "Divide the logits by a constant, or remove `score_kind` for those metrics.",
)
ABSENT_CLASS = NoticeKind(
    "absent_class",
    "withholds",
    "A class that the spec lists, or one of a binary task's two, is the target of no row.",
    "Add such rows, or take the class out of `classes`.",
)
