"""The doubts about how a model is called."""

from ..core.notices import NoticeKind

UNKNOWN_CATEGORIES = NoticeKind(
    "unknown_categories",
    "error",
    "A model does not know most of a column's values among its categories.",
    "Spell them as in training.",
)
INPUT_MAY_DIFFER = NoticeKind(
    "input_may_differ",
    "withholds",
    "A text file does not show whether a model's input had outer spaces, or was text, a number or a truth value.",
    "Pass a Parquet file or a table.",
)
EARLY_STOPPING = NoticeKind(
    "early_stopping",
    "note",
    "An XGBoost booster has more trees than its best round.",
    "It is scored as its own `predict` serves it.",
)
