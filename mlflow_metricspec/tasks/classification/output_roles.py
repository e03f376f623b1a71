"""Which of the columns that a pyfunc or a function returned are labels, and which are scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.arrow import is_fractional
from ...core.errors import DataError, listing, quoted
from ...core.labels import canonical
from ...core.spec_parts import Columns
from ..model_output import ModelOutput
from .classes import Classes
from .model_classes import NAME_THE_CLASSES, are_positions, are_scores, check_direction, names_the_negative

ByClass = Sequence[tuple[str, pa.Array]]


@dataclass(frozen=True)
class Roles:
    labels: pa.Array | None = None
    score: pa.Array | None = None
    """Of the positive class."""
    by_class: ByClass = ()
    either: pa.Array | None = None
    """A binary model's only column. Whether it holds labels or scores is known only after the last row."""


def roles_in(output: ModelOutput, columns: Columns, classes: Classes, chosen: str | None) -> Roles:
    output = _with_positions_as_names(output, classes)
    if chosen and len(output.columns) > 1:
        output.prediction(columns, chosen)
    label = output.find(chosen, columns.prediction, "prediction")
    if label and output.find(chosen) and are_scores(label[1], classes):
        named = canonical(label[0])
        return Roles(score=_of_positive(named, label[1], classes) if named in classes.known else label[1])
    label_name, labels = label or (None, None)
    stated = output.find(columns.score) if isinstance(columns.score, str) else None
    if not stated:
        by_class = _stated_by_class(output, columns) or _named_by_class(output, classes, label_name)
        if len(by_class) > 1:
            return Roles(labels, by_class=by_class)
        if by_class and classes.binary:
            return Roles(labels, _of_positive(*by_class[0], classes))
    if classes.binary and (score := stated or output.find("score")):
        if decided := label or output.find("label"):
            check_direction(*score, decided[1], classes)
        return Roles(None if label_name == score[0] else labels, score[1])
    name, values = output.prediction(columns, chosen)
    if name and are_scores(values, classes) and names_the_negative(name, classes):
        raise DataError(
            f"The model's column {name!r} looks like the score of the negative class, and the positive "
            f"label is {quoted(classes.positive)}. Give it its class's exact name, or name it under "
            "columns.score if it is the positive class's."
        )
    return Roles(either=values) if classes.binary else Roles(values)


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


def _stated_by_class(output: ModelOutput, columns: Columns) -> ByClass:
    stated = columns.score if isinstance(columns.score, dict) else {}
    found = [(canonical(label), one[1]) for label, name in stated.items() if (one := output.find(name))]
    if found and (missing := [name for name in stated.values() if not output.find(name)]):
        raise DataError(f"The model's output lacks the score columns {listing(missing)}.")
    return found


def _named_by_class(output: ModelOutput, classes: Classes, label_name: str | None) -> ByClass:
    numeric = [
        (canonical(name), values)
        for name, values in zip(output.names or (), output.columns, strict=False)
        if is_fractional(values) and name != label_name
    ]
    named = [(name, values) for name, values in numeric if name in {*classes.known, classes.positive}]
    unexplained = label_name is None and not output.find("score")
    if len(numeric) > 1 and (named or unexplained) and _sum_to_one(numeric):
        return numeric  # with the classes that this data lacks
    if 1 < len(named) < len(numeric) and not (classes.listed or _sum_to_one(named)):
        raise DataError(
            f"It is not clear which of the model's columns {listing(output.names or ())} are classes. "
            "List them under the spec's `classes`."
        )
    return named


def _sum_to_one(scores: ByClass) -> bool:
    total = sum(values.cast(pa.float64()).to_numpy(zero_copy_only=False) for _, values in scores)
    return not (np.abs(total - 1) > 0.01).any()


def _of_positive(label: str, scores: pa.Array, classes: Classes) -> pa.Array:
    if label == classes.positive:
        return scores
    if pc.any(pc.or_(pc.less(scores, 0), pc.greater(scores, 1))).as_py():
        raise DataError(
            f"The model scores only the negative class, {quoted(label)}, and not with probabilities. "
            f"Return the score of {quoted(classes.positive)}."
        )
    return pc.subtract(pa.scalar(1).cast(scores.type), scores)
