"""The doubts about the rows and the values, in any task."""

from ..core.notices import NoticeKind

REPEATED_IDS = NoticeKind(
    "repeated_ids",
    "error",
    "An id is in several rows, other than in ratings or in the repeats of a cross-validation.",
    "Remove the duplicates, or name the id as `intervals.cluster`.",
)
FOLDS_OR_REPEATS = NoticeKind(
    "folds_or_repeats",
    "error",
    "There are more than ten folds and neither `id` nor `repeat`, so they may be repeats that are numbered through.",
    "`columns.id` or `columns.repeat`",
)
MISSING_OUTPUTS = NoticeKind(
    "missing_outputs",
    "withholds",
    "`missing: drop` left out rows for which the model, or a `column:` baseline, has no output.",
    "Fill the outputs in. For a rating, state `missing_as`.",
    may_be_too_good=True,
)
CLUSTER_IN_SEVERAL_FOLDS = NoticeKind(
    "cluster_in_several_folds",
    "withholds",
    "The rows of one cluster lie in several folds.",
    "Split by cluster, as GroupKFold does.",
)
TWIN_OF_GATED_SLICE = NoticeKind(
    "twin_of_gated_slice",
    "withholds",
    "A gate names a slice's value, and the data also has that value in another letter case.",
    "Spell them alike, or name both in the gate's `values`.",
)
LONG_TAIL = NoticeKind(
    "long_tail",
    "note",
    "A few extreme rows decide a value, so its interval may be too narrow on their side.",
    "The value is exact, and `narrow_interval` withholds any pass that rests on that side.",
)
ROWS_LEFT_OUT = NoticeKind(
    "rows_left_out",
    "note",
    "`missing: drop` left out rows that lack a target, a weight or another column of the data.",
    "The spec asks for it, and every model loses the same rows.",
)
SMALL_SLICES = NoticeKind(
    "small_slices", "note", "A slice has fewer rows than its `min_rows`.", "A gate on it is inconclusive."
)
SLICES_DIFFER_IN_CASE = NoticeKind(
    "slices_differ_in_case", "note", "Two values of a slice differ only in letter case.", "A gate judges both."
)
CLASS_WITHOUT_VALUE = NoticeKind(
    "class_without_value",
    "note",
    "A class has no value in an average, for lack of targets or predictions.",
    "It counts as the worst, or is left out for every model alike.",
)
BINNED_RANKS = NoticeKind(
    "binned_ranks",
    "note",
    "There are too many scores to rank exactly, so they were binned.",
    "Intervals and gates allow for the largest error that this can cause.",
)
EMPTY_CHART = NoticeKind("empty_chart", "note", "The data gives a chart nothing to show.", "No value depends on it.")
UNPAIRED_SPARK_ROWS = NoticeKind(
    "spark_rows_without_id",
    "note",
    "Rows on Spark have no `columns.id`.",
    "A comparison with rows in other partitions is refused.",
)
PLUGIN_REPLACES_BUILT_IN = NoticeKind(
    "plugin_replaces_built_in",
    "note",
    "A plugin's metric or chart has the name of a built-in one, and is used in its place.",
    "The result names the plugin, and is never compared with a result of the built-in metric.",
)
