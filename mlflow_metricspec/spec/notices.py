"""Defines the errors in a spec's gates that carry a code. Their texts are rows of the table in docs/notices.md."""

from ..core.notices import NoticeKind

BOUND_OUT_OF_RANGE = NoticeKind(
    "bound_out_of_range",
    "error",
    "A gate's bound or margin lies outside the metric's range, as `at_most: 5` does for a rate.",
    "Write a percentage as a fraction: 0.05 for 5%.",
)
NO_INTERVAL_TO_COMPARE = NoticeKind(
    "no_interval_to_compare",
    "error",
    "A gate uses `better_by`, `no_worse_than` or a gap on a metric that has no interval, such as `max_error`.",
    "Add `judge: point` to the gate.",
)
