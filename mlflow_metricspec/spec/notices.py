"""The doubts about a spec's gates."""

from ..core.notices import NoticeKind

BOUND_OUT_OF_RANGE = NoticeKind(
    "bound_out_of_range",
    "error",
    "A bound or a margin lies outside the metric's range, as `at_most: 5` does for a rate.",
    "Write a share as a fraction: 0.05.",
)
NO_INTERVAL_TO_COMPARE = NoticeKind(
    "no_interval_to_compare",
    "error",
    "`better_by`, `no_worse_than` or a gap is asked of a metric that has no interval, such as `max_error`.",
    "`judge: point`",
)
