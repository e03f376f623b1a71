"""The doubts about forecasts and their history."""

from ...core.notices import NoticeKind

STALE_NAIVE = NoticeKind(
    "stale_naive",
    "withholds",
    "The baseline is `naive`, and the history ends more than one step before a forecast begins.",
    "Pass the history up to the forecasts. If the model saw no more either, name a `cutoff` column that says so.",
)
UNCERTAIN_HORIZONS = NoticeKind(
    "uncertain_horizons",
    "withholds",
    "Without a history, some forecasts seem to have longer steps than others. It touches gates on `horizon`.",
    "`history=`, or a column `horizon`",
)
STALE_HISTORY = NoticeKind(
    "stale_history",
    "note",
    "The history ends more than one step before a forecast begins.",
    "It gives every model the same scale. Against `naive`, it is `stale_naive`.",
)
NO_HISTORY = NoticeKind(
    "no_history",
    "note",
    "The history has nothing before some forecasts.",
    "A scaled metric is then undefined unless the spec skips them, and `naive` is refused.",
)
SKIPPED_FORECASTS = NoticeKind(
    "skipped_forecasts",
    "note",
    "`zeros: skip` left out forecasts whose history is constant or too short.",
    "The history alone decides which, so every model loses the same.",
)
CROSSED_QUANTILES = NoticeKind(
    "crossed_quantiles",
    "note",
    "A quantile is above that of a higher level.",
    "They are scored as they were forecast, which never pays.",
)
