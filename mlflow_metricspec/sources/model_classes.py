"""Which class a model's labels and scores stand for. Names decide; where they cannot, it is an error."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import limits
from ..batch import Batch, Kind, Source
from ..errors import DataError, listing, quoted
from ..labels import canonical, natural_order, spelling
from ..spec.model import Spec

BATCH_ROWS = 1_000_000
NAME_THE_CLASSES = (
    "Wrap the model in a function that returns one column for each class, named as in the targets, "
    "such as pd.DataFrame(model.predict_proba(X), columns=encoder.classes_)."
)


@dataclass(frozen=True)
class Classes:
    """The labels of an evaluation, each by its canonical key."""

    binary: bool
    positive: str
    stated: frozenset[str]
    """The spec's `classes`."""
    in_order: bool
    """Whether those are sorted, or absent."""
    seen: Mapping[str, str]
    """Each label among the targets, and where it first stands."""

    @property
    def known(self) -> set[str]:
        return {*self.stated, *self.seen}

    def are_positions(self, width: int) -> bool:
        """Whether column i of a matrix without names can only mean class i."""
        known = self.known | {"0", "1"} if self.binary else self.known
        return self.in_order and known == _positions(width)

    def check_scored(self, scored: Collection[str]) -> list[str]:
        """Refuses a model whose classes are not the data's. Returns the labels that it has never seen."""
        if self.binary and len(scored) > 2:
            raise DataError(
                f"The task is binary, and the model has {len(scored)} classes: {_shown(scored)}. Use task: multiclass."
            )
        unseen = [label for label in self.seen if label not in scored]
        foreign = set(scored) - self.known
        # With every class of the model among the labels, the two use the same names.
        if unseen and (foreign or (self.binary and len(scored) == 2)):
            raise DataError(
                f"The model's classes are {_shown(scored)}, and the target is {self.seen[unseen[0]]}. "
                f"If it was trained on encoded labels: {NAME_THE_CLASSES}"
                + ("" if self.binary else " If it only lacks this class, list all of them under `classes`.")
            )
        if self.binary and self.positive not in {*scored, *unseen}:
            raise DataError(
                f"The positive label {quoted(self.positive)} is not among the model's classes, "
                f"{_shown(scored)}. Set positive_label to one of them."
            )
        return unseen if self.binary else sorted(self.known - set(scored), key=natural_order)

    def check_predicted(self, predicted: set[str]) -> None:
        """Refuses predicted labels that look like codes for the targets, which would all count as wrong."""
        known = self.known
        if len(known) < 2 or predicted <= known:
            return
        if predicted.isdisjoint(known) or predicted <= _positions(len(known)):
            raise DataError(
                f"The model predicts {_shown(predicted)}, and the targets are {_shown(known)}. If it was "
                "trained on encoded labels, wrap it in a function that returns the labels as the targets "
                "spell them. If all of these are classes, list them under `classes`."
                + (" For a quantity, use task: regression." if any("." in label for label in known) else "")
            )

    def are_scores(self, values: pa.Array | pa.ChunkedArray) -> bool:
        """Whether a column that may hold either has scores, and not labels."""
        if not self.binary or not is_fractional(values):
            return False
        numbers = values.cast(pa.float64()).to_numpy(zero_copy_only=False)
        fractions = numbers[np.isfinite(numbers) & (numbers != np.floor(numbers))]
        labels = [value for kind, value, _ in map(natural_order, self.known) if kind == 0]
        return not np.isin(fractions, labels).all()

    def check_direction(self, name: str, scores: pa.Array, labels: pa.Array) -> None:
        """Refuses a score that the model's own labels show to be the other class's, or a confidence."""
        coded = pc.dictionary_encode(labels, null_encoding="encode")
        keys = np.array([canonical(label) for label in coded.dictionary.to_pylist()])
        if not is_fractional(scores) or len(keys) != 2 or self.positive not in keys:
            return
        is_positive = (keys == self.positive)[coded.indices.to_numpy()]
        numbers = scores.cast(pa.float64()).to_numpy(zero_copy_only=False)
        positive, negative = numbers[is_positive], numbers[~is_positive]
        is_confidence = 0.5 <= numbers.min() <= numbers.max() <= 1 and negative.max() > positive.min()
        if is_confidence or negative.min() > positive.max():
            whose = "whichever class it predicts" if is_confidence else "the negative class"
            raise DataError(
                f"Beside the model's labels, its column {name!r} looks like the score of {whose}. Return the "
                f"score of the positive class, in a column named {quoted(self.positive)}."
            )

    def names_the_negative(self, column: str) -> bool:
        """'p_stay' or 'not_churn', where the positive label is 'churn'."""

        def words(text: str) -> set[str]:
            return {canonical(word) for word in re.findall(r"[^\W_]+", text.casefold())}

        others = [words(label) for label in self.known - {self.positive}]
        return any(other and not other <= words(self.positive) and other <= words(column) for other in others)


def read_classes(source: Source, spec: Spec, target: str, weight: str | None) -> Classes:
    wanted: dict[str, Kind] = {weight: "number"} if weight else {}
    seen: dict[str, str] = {}
    for batch in source.batches(wanted | {target: "label"}, BATCH_ROWS):
        labels = _counted_labels(batch, target, weight)
        for value in distinct_labels(labels, f"Column {target!r}"):
            if (key := canonical(value)) not in seen:
                row = pc.index(labels, pa.scalar(value, labels.type)).as_py()
                seen[key] = f"{quoted(spelling(value))} in column {target!r} at {batch.place(row)}"
    stated = [canonical(label) for label in spec.classes or ()]
    return Classes(
        spec.task == "binary",
        canonical(1 if spec.positive_label is None else spec.positive_label),
        frozenset(stated),
        stated == sorted(stated, key=natural_order),
        seen,
    )


def distinct_labels(values: pa.Array, what: str) -> list[object]:
    distinct = pc.unique(values).drop_null()
    if len(distinct) > limits.CLASSES:
        raise DataError(
            f"{what} has more than {limits.CLASSES:,} different values, too many to be classes. "
            "For a quantity, use task: regression."
        )
    return [value for value in distinct.to_pylist() if value == value and spelling(value)]


def is_fractional(values: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_floating(values.type) or pa.types.is_decimal(values.type))


def _counted_labels(batch: Batch, target: str, weight: str | None) -> pa.Array:
    """The targets, but null in rows of weight 0, which are ignored."""
    labels = batch.columns[target]
    labels = labels.dictionary_decode() if pa.types.is_dictionary(labels.type) else labels
    if weight and (is_fractional(weights := batch.columns[weight]) or pa.types.is_integer(weights.type)):
        return pc.if_else(pc.equal(weights, 0), None, labels)
    return labels


def _positions(count: int) -> set[str]:
    return set(map(str, range(count)))


def _shown(labels: Collection[str]) -> str:
    return listing(sorted(labels, key=natural_order))
