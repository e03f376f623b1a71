"""A model's outputs as the prediction and score columns of an evaluation."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import DataError, listing, quoted
from ..labels import canonical
from ..spec.model import Columns, Spec
from .model_classes import NAME_THE_CLASSES, Classes, distinct_labels, is_fractional
from .model_kinds import ClassScores
from .model_outputs import read_output
from .model_roles import ByClass, prediction_in, roles_in

PREDICTION = "the model's prediction"
SCORE = "the model's score"
EITHER = "the model's output"


@dataclass
class Binder:
    """Takes a model's outputs batch by batch, and then says which role each column has."""

    spec: Spec
    columns: Columns
    classes: Classes | None
    """None in a regression."""
    chosen: str | None
    """The output that the caller named."""
    warnings: list[str] = field(default_factory=list)
    _scored: list[str] = field(default_factory=list)
    _predicted: set[str] = field(default_factory=set)
    _either_is_score: bool = False
    _either_is_fractional: bool = True

    def bind(self, returned: object, index: pd.Index) -> dict[str, pa.Array]:
        if self.classes is None:
            return {PREDICTION: prediction_in(read_output(returned, index), self.columns, self.chosen)[1]}
        if isinstance(returned, ClassScores):
            bound = self._from_classifier(returned, index, self.classes)
        else:
            found = roles_in(read_output(returned, index), self.columns, self.classes, self.chosen)
            parts = {PREDICTION: found.labels, SCORE: found.score, EITHER: found.either}
            bound = {name: values for name, values in parts.items() if values is not None}
            bound |= self._by_class(found.by_class, self.classes) if found.by_class else {}
        if EITHER in bound:
            self._either_is_score |= self.classes.are_scores(bound[EITHER])
            self._either_is_fractional &= is_fractional(bound[EITHER])
        labels = bound.get(PREDICTION, None if self._either_is_score else bound.get(EITHER))
        if labels is not None:
            self._predicted.update(map(canonical, distinct_labels(labels, "The model's prediction")))
        return bound

    def final_columns(self, names: list[str]) -> Columns:
        """The evaluation's columns, given the names that `bind` returned."""
        prediction = PREDICTION if PREDICTION in names else None
        score: str | dict[str, str] | None = SCORE if SCORE in names else None
        if classes := self.classes:
            if not classes.binary:
                score = {label: _score_of(label) for label in self._scored} or None
            if EITHER in names and self._reads_either_as_score(classes):
                score = EITHER
            elif EITHER in names:
                prediction = EITHER
            if prediction:
                classes.check_predicted(self._predicted)
            if not score and (need := needs_scores(self.spec)):
                raise DataError(
                    f"The model returns labels only, and {need} needs scores. {NAME_THE_CLASSES}"
                    + (" Or name the positive class's score under columns.score." if classes.binary else "")
                )
        return self.columns.model_copy(update={"prediction": prediction, "score": score})

    def _reads_either_as_score(self, classes: Classes) -> bool:
        if not self._either_is_score:
            # A tree with pure leaves gives such probabilities; as labels or as scores, they mean the same.
            certain = self._either_is_fractional and self._predicted | classes.known <= {"0", "1"}
            if certain and classes.positive == "1" and needs_scores(self.spec):
                self._warn("The model returns only 0.0 and 1.0, which were read as scores.")
                return True
            return False
        if classes.positive == "1":
            return True
        if classes.known <= {"-1", "0", "1"}:
            raise DataError(
                "The model returns one score without naming its class. Such a score is usually that of "
                f"class 1, and the positive label is {classes.positive}. Return a DataFrame whose column is "
                "named after its class, or 'score' if it is the positive class's."
            )
        self._warn(
            f"The model returns one score without naming its class. It was read as the score of the positive "
            f"class, {quoted(classes.positive)}. Name the column after its class to make sure."
        )
        return True

    def _from_classifier(self, answer: ClassScores, index: pd.Index, classes: Classes) -> dict[str, pa.Array]:
        if answer.scores.shape[1:] != (len(answer.classes),):
            raise DataError(
                "The model does not return one score for each class. Models with several targets are "
                "evaluated one target at a time."
            )
        labels = [canonical(label) for label in answer.classes]
        if answer.labels is None and labels == ["0", "1"] and classes.known <= {"-1", "1"}:
            labels[0] = "-1"  # LightGBM trains on -1 and +1 as they are
        if answer.margins:
            self._check_margins()
        scores = read_output(answer.scores, index).columns
        bound = self._by_class(list(zip(labels, scores, strict=True)), classes, answer.margins)
        if answer.labels is not None:
            bound[PREDICTION] = read_output(answer.labels, index).columns[0]
        return bound

    def _check_margins(self) -> None:
        for name, entry in self.spec.metrics.items():
            if "probability" in entry.metric.reads():
                raise DataError(
                    f"{name} needs probabilities, and the model has only a decision_function. "
                    "Calibrate it, for example with CalibratedClassifierCV."
                )
        if self.spec.threshold or any(entry.threshold for entry in self.spec.metrics.values()):
            self._warn("The model has no probabilities, so thresholds apply to its decision_function.")

    def _by_class(self, scores: ByClass, classes: Classes, margins: bool = False) -> dict[str, pa.Array]:
        by_class = dict(scores)
        if len(by_class) < len(scores):
            raise DataError(f"The model has two scores for one class: {listing(name for name, _ in scores)}.")
        if unseen := classes.check_scored(by_class):
            if margins:
                raise DataError(f"The model's decision_function has no score for the class {listing(unseen)}.")
            self._warn(f"The model does not know the class {listing(unseen)}, whose score counts as 0.")
            first = scores[0][1]
            by_class |= dict.fromkeys(unseen, pa.array(np.zeros(len(first))).cast(first.type))
        if classes.binary:
            return {SCORE: by_class[classes.positive]}
        self._scored = list(by_class)
        return {_score_of(label): values for label, values in by_class.items()}

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


def needs_scores(spec: Spec) -> str | None:
    """The first part of the spec that predicted labels cannot serve."""
    for name, entry in spec.metrics.items():
        if entry.needs_scores():
            return name
    return None if spec.threshold is None else "the spec's threshold"


def _score_of(label: str) -> str:
    return f"{SCORE} for {label!r}"
