"""The doubts about a comparison, a gate or a tuned threshold."""

from ..core.notices import NoticeKind

TUNED_ON_TEST_IDS = NoticeKind(
    "tuned_on_test_ids", "error", "`tune_on` shares ids with the data.", "Tune on other rows."
)
TUNED_ON_TEST_ROWS = NoticeKind(
    "tuned_on_test_rows",
    "withholds",
    "Without ids, `tune_on` shares more scores with the data than chance gives.",
    "Tune on other rows. If they are, `columns.id` shows it.",
)
BASELINE_BELOW_CHANCE = NoticeKind(
    "baseline_below_chance",
    "withholds",
    "A baseline's AUC, labels or ranking are clearly worse than chance. It touches relative gates.",
    "Evaluate the baseline with `score_kind: negative` or `positive`.",
)
BASELINE_WITHOUT_SCORES = NoticeKind(
    "baseline_without_scores",
    "withholds",
    "A baseline's scores are all 0 or 1, and the candidate's are not. It touches relative gates on metrics of scores.",
    "Give the baseline's real scores, or gate on a metric of predicted labels.",
)
BASELINE_LACKS_QUERIES = NoticeKind(
    "baseline_lacks_queries",
    "withholds",
    "A ranking's baseline has no result for some judged queries, so it may have been run on fewer.",
    "Run it on all of them, or take them out of the labels.",
)
CLASS_SHARES_DECIDE = NoticeKind(
    "class_shares_decide",
    "withholds",
    "Under `paired: false`, the share of a class has moved. It touches relative gates on metrics that move with it.",
    "Gate on a metric that does not, such as `recall`, `specificity` or `roc_auc`, or use the same rows.",
)
OTHER_PLUGIN_VERSION = NoticeKind(
    "other_plugin_version",
    "withholds",
    "The baseline was measured by another version of a plugin. It touches relative gates on that plugin's metrics.",
    "Evaluate the baseline again.",
)
OTHER_CONSTANT_WINS = NoticeKind(
    "other_constant_wins",
    "withholds",
    "The baseline is `constant`, and the opposite constant decision beats the candidate.",
    "Tune the threshold, or improve the model.",
)
NARROW_INTERVAL = NoticeKind(
    "narrow_interval",
    "withholds",
    "A few extreme rows decide a value, and the gate's bound on their side is within 8 times the interval's reach.",
    "Evaluate on more rows, or gate on a metric that they move less, such as `mae`.",
)
ONE_SIDED_BOUND = NoticeKind(
    "one_sided_bound",
    "withholds",
    "A metric that is best at 0 has one bound, and may lie further than that from 0 on the other side.",
    "`within`, or both `at_least` and `at_most`",
)
FRACTION_OR_PERCENT = NoticeKind(
    "fraction_or_percent",
    "withholds",
    "The metric is a fraction, such as a rate or `mape`, and its bound of 1 or more would not be met as a percentage.",
    "Write 5% as 0.05. If the large bound is meant, state `at_least: 0` beside it.",
)
NO_STORED_INTERVAL = NoticeKind(
    "no_stored_interval",
    "withholds",
    "A stored result is judged again, and lacks the interval that a gate needs.",
    "Evaluate it again.",
)
EARLIER_DOUBT = NoticeKind(
    "earlier_doubt",
    "withholds",
    "An earlier release stored a result with a warning of what is now an error, or withholds a pass.",
    "Evaluate it again.",
)
METRIC_ON_ONE_SIDE = NoticeKind(
    "metric_on_one_side", "note", "Only one of two results has a metric.", "A relative gate on it is inconclusive."
)
BASELINE_WITHOUT_INTERVALS = NoticeKind(
    "baseline_without_intervals",
    "note",
    "The baseline was evaluated without intervals.",
    "A relative gate is inconclusive, unless it says `judge: point`.",
)
OTHER_THRESHOLD = NoticeKind(
    "other_threshold",
    "note",
    "The candidate and the baseline have different thresholds.",
    "Each is judged at its own, as it would be deployed.",
)
CLASS_SHARES_MOVED = NoticeKind(
    "class_shares_moved",
    "note",
    "Under `paired: false`, the share of a class has moved, and no metric of the spec moves with it.",
    "Each of those metrics is measured within one class, or between two.",
)
OTHER_BIN_EDGES = NoticeKind(
    "other_bin_edges",
    "note",
    "The quantile bins of a slice have other edges in the baseline.",
    "A relative gate on such a bin is inconclusive.",
)
FLAGGING_NOTHING_WINS = NoticeKind(
    "flagging_nothing_wins",
    "note",
    "On `tune_on`, flagging no row beats every threshold.",
    "The test rows are still judged at the threshold that is reported.",
)
IN_TUNE_ON = NoticeKind(
    "in_tune_on",
    "note",
    "Something is doubted about the table `tune_on`.",
    "It can only spoil the choice of threshold, which is then judged on other rows.",
)
