"""Which of the columns that a pyfunc or a function returned are labels, and which are scores."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...core.errors import DataError, quote_value, quote_values
from ...table.arrow import is_fractional
from ...table.columns import Columns
from ..model_output import ModelOutput
from .classes import Classes
from .model_classes import NAME_THE_CLASSES, are_positions, are_scores, names_the_negative

_DECISION = re.compile("label|class|predict", re.IGNORECASE)
ByClass = Sequence[tuple[str, pa.Array]]


@dataclass(frozen=True)
class Roles:
    labels: pa.Array | None = None
    score: pa.Array | None = None
    """Of the positive class, or lists with one for each class."""
    by_class: ByClass = ()
    witness: pa.Array | None = None
    """Labels that were not asked for, and that may be spelled otherwise than the targets."""
    either: pa.Array | None = None
    """A binary model's only column. Whether it holds labels or scores is known only after the last row."""


def roles_in(output: ModelOutput, columns: Columns, classes: Classes, chosen: str | None) -> Roles:
    output = _with_positions_as_names(output, classes)
    if chosen and len(output.columns) > 1:
        output.select_prediction(columns, chosen)
    label = output.find_named(chosen, columns.prediction, "prediction")
    if label and output.find_named(chosen) and are_scores(label[1], classes):
        named = classes.key(label[0])
        if named in classes.known:
            return Roles(by_class=[(named, label[1])])
        return Roles(score=label[1], witness=_labels_among(output, label[0]))
    label_name, labels = label or (None, None)
    stated = output.find_named(columns.score) if isinstance(columns.score, str) else None
    if not stated:
        by_class = _stated_by_class(output, columns, classes) or _named_by_class(output, classes, label_name)
        if len(by_class) > 1 or (by_class and classes.binary):
            return Roles(labels, by_class=by_class)
    if score := stated or (output.find_named("score") if classes.binary else None):
        witness = None if label else _labels_among(output, score[0])
        return Roles(None if label_name == score[0] else labels, score[1], witness=witness)
    name, values = output.select_prediction(columns, chosen)
    if name and are_scores(values, classes) and names_the_negative(name, classes):
        raise DataError(
            f"The model's column {name!r} looks like the score of the negative class, and the positive "
            f"label is {quote_value(classes.positive)}. Give it its class's exact name, or name it under "
            "columns.score if it is the positive class's."
        )
    return Roles(either=values) if classes.binary else Roles(values)


def _labels_among(output: ModelOutput, score: str) -> pa.Array | None:
    """The one other column whose name says that it holds the model's decisions."""
    named = zip(output.names or (), output.columns, strict=False)
    found = [values for name, values in named if name != score and _DECISION.search(name)]
    if (plain := output.find_named("label", "prediction")) and plain[0] != score:
        return plain[1]
    return found[0] if len(found) == 1 else None


def _with_positions_as_names(output: ModelOutput, classes: Classes) -> ModelOutput:
    width = len(output.columns)
    if output.names is not None or width == 1:
        return output
    if not are_positions(width, classes):
        raise DataError(
            f"The model returns {width} columns without class names, and their order cannot be guessed. "
            f"{NAME_THE_CLASSES}"
        )
    return ModelOutput(output.columns, [str(at) for at in range(width)])


def _stated_by_class(output: ModelOutput, columns: Columns, classes: Classes) -> ByClass:
    stated = columns.score if isinstance(columns.score, dict) else {}
    found = [(classes.key(label), one[1]) for label, name in stated.items() if (one := output.find_named(name))]
    if found and (missing := [name for name in stated.values() if not output.find_named(name)]):
        raise DataError(f"The model's output lacks the score columns {quote_values(missing)}.")
    return found


def _named_by_class(output: ModelOutput, classes: Classes, label_name: str | None) -> ByClass:
    numeric = [
        (classes.key(name), values)
        for name, values in zip(output.names or (), output.columns, strict=False)
        if is_fractional(values) and name != label_name
    ]
    named = [(name, values) for name, values in numeric if name in {*classes.known, classes.positive}]
    unexplained = label_name is None and not output.find_named("score")
    if len(numeric) > 1 and (named or unexplained) and _sum_to_one(numeric):
        return numeric  # with the classes that this data lacks
    if 1 < len(named) < len(numeric) and not (classes.listed or _sum_to_one(named)):
        raise DataError(
            f"It is not clear which of the model's columns {quote_values(output.names or ())} are classes. "
            "List them under the spec's `classes`."
        )
    return named


def _sum_to_one(scores: ByClass) -> bool:
    total = sum(values.cast(pa.float64()).to_numpy(zero_copy_only=False) for _, values in scores)
    return not (np.abs(total - 1) > 0.01).any()
