"""Lists the kinds of notice (an error, a withheld pass or a note) that can arise while a model is called."""

from ..core.notices import NoticeKind

UNKNOWN_CATEGORIES = NoticeKind(
    "unknown_categories",
    "error",
    "Most values of an input column are not among the categories on which the model was trained.",
    "Spell the values as they were spelled in training.",
)
INPUT_MAY_DIFFER = NoticeKind(
    "input_may_differ",
    "withholds",
    "A model's input comes from a text file, and may differ from what the model was trained on: in its outer spaces, "
    "or in being text, a number or a boolean.",
    "Pass a Parquet file or a table in memory.",
)
EARLY_STOPPING = NoticeKind(
    "early_stopping",
    "note",
    "An XGBoost booster has trees past the best round that early stopping found.",
    "It is evaluated with all its trees, which is also how its own `predict` serves it.",
)
