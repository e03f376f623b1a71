"""The notices of the ratings task. Both are errors, and catch a judge that writes a number when it fails."""

from ...core.notices import NoticeKind

RATING_OUTSIDE_SCALE = NoticeKind(
    "rating_outside_scale",
    "error",
    "A rating lies outside its `scale`.",
    "Leave a failed rating empty and state `missing_as`, or state the `scale` that holds it.",
)
MINUS_ONE_RATING = NoticeKind(
    "minus_one_rating",
    "error",
    "Ratings go above 1, their only negative value is -1, and the metric has no `scale`.",
    "Leave a failed rating empty and state `missing_as`, or state the `scale`.",
)
