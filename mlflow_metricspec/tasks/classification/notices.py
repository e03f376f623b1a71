"""The doubts about a classifier's labels and scores."""

from ...core.notices import NoticeKind

TWO_LOGITS = NoticeKind(
    "two_logits",
    "error",
    "A binary model gives two scores that are no probabilities and do not determine each other.",
    "`score_kind: logit`, or `score_kind: positive`",
)
UNNORMALIZED_SCORES = NoticeKind(
    "unnormalized_scores",
    "error",
    "A metric needs probabilities, and a row's class scores do not sum to 1, beyond rounding.",
    "`score_kind: logit`, or divide the scores by their sum.",
)
SCORES_IN_OTHER_ORDER = NoticeKind(
    "scores_in_other_order",
    "error",
    "The predicted labels contradict the lists of scores.",
    "List the classes in the order of the scores under `classes`.",
)
CLASS_ORDER_NEEDED = NoticeKind(
    "class_order_needed", "error", "A weighted kappa is asked of classes that are words.", "`classes`, in their order"
)
LOOKS_LIKE_CONFIDENCE = NoticeKind(
    "looks_like_confidence",
    "withholds",
    "The scores start at 0.5, as the confidence in a predicted label does.",
    "`score_kind: confidence`, or `score_kind: positive`",
    may_be_too_good=True,
)
LABELS_IGNORE_SCORES = NoticeKind(
    "labels_ignore_scores",
    "withholds",
    "The predicted labels hardly follow the score.",
    "Name the positive class's score, or state `score_kind: positive`.",
)
THRESHOLD_ON_MARGINS = NoticeKind(
    "threshold_on_margins",
    "withholds",
    "The threshold lies between 0 and 1, and the model has a `decision_function` but no probabilities.",
    "Calibrate the model, or state `score_kind: positive`.",
)
THRESHOLD_ON_PERCENTAGES = NoticeKind(
    "threshold_on_percentages",
    "withholds",
    "The threshold lies between 0 and 1, and the scores look like percentages.",
    "State the threshold on the scores' own scale, or state `score_kind: positive`.",
    may_be_too_good=True,
)
MANY_PREDICTED_LABELS = NoticeKind(
    "many_predicted_labels",
    "withholds",
    "With over 1,000 classes, the predictions hold over twice as many labels as the targets, as ids or scores would.",
    "`classes`",
)
MANY_CLASSES = NoticeKind(
    "many_classes",
    "note",
    "There are over 1,000 classes, and under two rows for each, as a quantity would give.",
    "Only exact matches count, so no value is too good.",
)
LABELS_NOT_HIGHEST = NoticeKind(
    "labels_not_highest",
    "note",
    "Predicted labels often lack the highest score, under `classes` that no other order would fit better.",
    "A model may decide by a rule of its own. Each metric reads the labels or the scores as they are.",
)
ZEROS_AND_ONES = NoticeKind(
    "zeros_and_ones",
    "note",
    "A metric needs scores, and the scores are all 0 or 1.",
    "Labels make poor scores, so no value is too good. For a baseline, it is `baseline_without_scores`.",
    baseline_code="baseline_without_scores",
)
UNNAMED_SCORE = NoticeKind(
    "unnamed_score",
    "note",
    "A model returns one score without naming its class, and the labels are text.",
    "If it is the other class's, `below_chance` withholds the pass.",
)
UNKNOWN_CLASS = NoticeKind(
    "unknown_class",
    "note",
    "The data has a class that the model does not know.",
    "Its score is 0, which is what the model gives it.",
)
LABELS_OVERRULED = NoticeKind(
    "labels_overruled",
    "note",
    "`mlflow.models.evaluate` is given predicted labels, and the spec has a threshold and a score.",
    "The spec's threshold overrules predicted labels wherever they come from.",
)
