"""The doubts about registered models, and about what MLflow hands to the evaluator."""

from ..core.notices import NoticeKind

BASELINE_THRESHOLD_UNKNOWN = NoticeKind(
    "baseline_threshold_unknown",
    "withholds",
    "A call sets the candidate's `threshold`, and neither a tag nor the spec states the baseline's. "
    "It touches relative gates on predicted labels.",
    "The tag `metricspec.threshold`, or the spec's `threshold`",
)
BASELINE_INPUTS_UNKNOWN = NoticeKind(
    "baseline_inputs_unknown",
    "withholds",
    "A champion cannot be run, and its stored evaluation may be on other inputs than the data holds, "
    "or several are on different inputs.",
    "Name the right run as the baseline, or make the champion run here.",
)
AMBIGUOUS_VERSION = NoticeKind(
    "ambiguous_version",
    "withholds",
    "A model in `mlflow.models.evaluate` is registered as several versions with different threshold tags.",
    "Pass the version's URI to `ms.evaluate`, or state `threshold` in `evaluator_config`.",
)
FIRST_SPARK_ROWS = NoticeKind(
    "first_spark_rows",
    "withholds",
    "MLflow gave the evaluator only the first rows of a Spark table, or may have.",
    "`ms.evaluate(spec, table)`",
)
OUTPUTS_OF_ANOTHER_MODEL = NoticeKind(
    "outputs_of_another_model",
    "withholds",
    "A call names the model's `columns`, and a metric still reads a further output from the spec's column.",
    "Name the columns in the spec.",
)
BASELINE_REUSED = NoticeKind(
    "baseline_reused",
    "note",
    "A champion's stored evaluation is reused, and the data does not hold the champion's inputs.",
    "The rows and targets are the same, and nothing at hand could give other predictions.",
)
TAG_OVERRULED = NoticeKind(
    "tag_overruled",
    "note",
    "A version's threshold tag is not used, since the spec locks its threshold or tunes it.",
    "The spec says so, for the candidate and the baseline alike.",
)
CHAMPION_AT_OTHER_THRESHOLD = NoticeKind(
    "champion_at_other_threshold",
    "note",
    "A champion without a threshold tag has a run at another threshold, or was tuned on another table.",
    "Its threshold is the spec's, or one that the spec's rule picked for it. Other runs change no verdict.",
)
TUNING_UNUSED = NoticeKind(
    "tuning_unused", "note", "A call gives both `threshold` and `tune_on`.", "The number that is given is used."
)
OTHER_PREFIX = NoticeKind(
    "other_prefix",
    "note",
    "Another evaluator logs the same names, so ours get a prefix.",
    "Only the names in the run change.",
)
