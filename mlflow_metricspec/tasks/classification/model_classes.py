"""Matches a model's classes to the data's by name, and refuses a model whose names do not match."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core import limits
from ...core.errors import DataError, quote_value, quote_values
from ...core.labels import natural_sort_key, to_label_key, value_to_text
from ...table.arrow import is_fractional
from .classes import Classes

NAME_THE_CLASSES = (
    "Wrap the model in a function that returns one column for each class, named as in the targets, "
    "such as pd.DataFrame(model.predict_proba(X), columns=encoder.classes_)."
)


def are_positions(width: int, classes: Classes) -> bool:
    """Whether column i of a matrix without names can only mean class i."""
    known = classes.known | {"0", "1"} if classes.binary else classes.known
    return list(classes.listed) == sorted(classes.listed, key=natural_sort_key) and known == _positions(width)


def check_scored(scored: Collection[str], classes: Classes) -> list[str]:
    """Refuses a model whose classes are not the data's. Returns the labels that it has never seen."""
    if classes.binary and len(scored) > 2:
        raise DataError(
            f"The task is binary, and the model has {len(scored)} classes: {_shown(scored)}. Use task: multiclass."
        )
    unseen = [label for label in classes.seen if label not in scored]
    foreign = set(scored) - classes.known
    # With every class of the model among the labels, the two use the same names.
    if unseen and (foreign or (classes.binary and len(scored) == 2)):
        first = classes.seen[unseen[0]]
        raise DataError(
            f"The model's classes are {_shown(scored)}, and the target is {quote_value(first.spelling)} "
            f"in column {first.column.name!r} at {first.place()}. "
            f"If it was trained on encoded labels: {NAME_THE_CLASSES}"
            + ("" if classes.binary else " If it only lacks this class, list all of them under `classes`.")
        )
    if classes.binary and classes.positive not in {*scored, *unseen}:
        raise DataError(
            f"The positive label {quote_value(classes.positive)} is not among the model's classes, "
            f"{_shown(scored)}. Set positive_label to one of them."
        )
    return unseen if classes.binary else sorted(classes.known - set(scored), key=natural_sort_key)


def check_unscored(known_to_model: Collection[str], classes: Classes) -> None:
    """Of so many classes, each side may well lack some of the other's. Only positions are a sign of encoding."""
    if set(known_to_model) == _positions(len(known_to_model)):
        check_scored(set(known_to_model), classes)


def check_predicted(predicted: set[str], classes: Classes) -> None:
    """Refuses predicted labels that look like codes for the targets, which would all count as wrong."""
    known = classes.known
    if len(known) < 2 or predicted <= known:
        return
    if predicted.isdisjoint(known) or predicted <= _positions(len(known)):
        raise DataError(
            f"The model predicts {_shown(predicted)}, and the targets are {_shown(known)}. If it was "
            "trained on encoded labels, wrap it in a function that returns the labels as the targets "
            "spell them. If all of these are classes, list them under `classes`."
            + (" For a quantity, use task: regression." if any("." in label for label in known) else "")
        )


def are_scores(values: pa.Array | pa.ChunkedArray, classes: Classes) -> bool:
    """Whether a column that may hold either has scores, and not labels."""
    if not classes.binary or not is_fractional(values):
        return False
    numbers = values.cast(pa.float64()).to_numpy(zero_copy_only=False)
    fractions = numbers[np.isfinite(numbers) & (numbers != np.floor(numbers))]
    labels = [value for kind, value, _ in map(natural_sort_key, classes.known) if kind == 0]
    return not np.isin(fractions, labels).all()


def names_the_negative(column: str, classes: Classes) -> bool:
    """'p_stay' or 'not_churn', where the positive label is 'churn'."""

    def words(text: str) -> set[str]:
        return {to_label_key(word) for word in re.findall(r"[^\W_]+", text.casefold())}

    others = [words(label) for label in classes.known - {classes.positive}]
    return any(other and not other <= words(classes.positive) and other <= words(column) for other in others)


def distinct_labels(values: pa.Array, what: str) -> list[object]:
    if pa.types.is_nested(values.type):
        raise DataError(
            "The model returned several values in one cell. Return a DataFrame with one column for each class, "
            "named after it, or name a column of lists under `columns.score`."
        )
    distinct = pc.unique(values).drop_null()
    if len(distinct) > limits.CLASSES:
        raise DataError(
            f"{what} has more than {limits.CLASSES:,} different values, too many to be classes. "
            "For a quantity, use task: regression."
        )
    return [value for value in distinct.to_pylist() if value == value and value_to_text(value)]


def _positions(count: int) -> set[str]:
    return set(map(str, range(count)))


def _shown(labels: Collection[str]) -> str:
    return quote_values(sorted(labels, key=natural_sort_key))
