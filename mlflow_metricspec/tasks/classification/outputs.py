"""A model's outputs as the prediction and score columns of an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import DataError, quote_value, quote_values
from ...table.arrow import is_fractional
from ..model_output import PREDICTION_COLUMN, ModelOutput, OutputReader
from . import notices
from .classes import Classes
from .model_classes import NAME_THE_CLASSES, are_scores, check_predicted, check_scored, check_unscored, distinct_labels
from .output_roles import ByClass, roles_in
from .score_check import ScoreKind, are_free_logits

SCORE = "the model's score"
EITHER = "the model's output"
WITNESS = "the model's label"


class ScoreNeeds(NamedTuple):
    """What the spec asks of the scores. The first two name a part of it that asks."""

    scores: str | None
    probabilities: str | None
    thresholds: Mapping[str, float]
    """The stated threshold of each metric that has one."""


@dataclass
class ClassOutputReader(OutputReader):
    classes: Classes
    needs: ScoreNeeds
    score_kind: ScoreKind | None
    """The spec's, until the outputs show that it does not apply to them."""
    _: KW_ONLY
    wants_scores: bool = True
    _scored: list[str] = field(default_factory=list)
    _predicted: set[str] = field(default_factory=set)
    _either_is_score: bool = False
    _either_is_fractional: bool = True

    def read(self, output: ModelOutput) -> dict[str, pa.Array]:
        if output.classes is not None:
            bound = self._from_classifier(output, output.classes)
        else:
            found = roles_in(output, self.columns, self.classes, self.chosen_output)
            parts = {PREDICTION_COLUMN: found.labels, SCORE: found.score, EITHER: found.either}
            # A confidence means nothing without its label.
            if found.witness is not None:
                parts[PREDICTION_COLUMN if self.score_kind == "confidence" else WITNESS] = found.witness
            bound = {name: values for name, values in parts.items() if values is not None}
            if len(found.by_class) == 1:
                bound[SCORE] = self._of_positive(*found.by_class[0])
            elif found.by_class:
                bound |= self._by_class(found.by_class)
            if found.by_class and self.score_kind in ("confidence", "negative"):
                self._drop_score_kind(None)
        if EITHER in bound:
            self._either_is_score |= are_scores(bound[EITHER], self.classes)
            self._either_is_score |= self.classes.binary and are_points(bound[EITHER], self.score_kind)
            self._either_is_fractional &= is_fractional(bound[EITHER])
        labels = bound.get(PREDICTION_COLUMN, None if self._either_is_score else bound.get(EITHER))
        if labels is not None:
            self._predicted.update(map(self.classes.key, distinct_labels(labels, "The model's prediction")))
        return bound

    def check_classes(self, classes: Sequence[Any]) -> None:
        check_unscored([self.classes.key(label) for label in classes], self.classes)

    def get_task_updates(self, names: Sequence[str]) -> dict[str, Any]:
        prediction = PREDICTION_COLUMN if PREDICTION_COLUMN in names else None
        score = SCORE if SCORE in names else {label: _score_of(label) for label in self._scored} or None
        if EITHER in names and self._reads_either_as_score(self.classes):
            score = EITHER
        elif EITHER in names:
            prediction = EITHER
        if prediction:
            check_predicted(self._predicted, self.classes)
        if not score and self.needs.scores:
            raise DataError(
                f"The model returns labels only, and {self.needs.scores} needs scores. {NAME_THE_CLASSES}"
                + (" Or name the positive class's score under columns.score." if self.classes.binary else "")
            )
        columns = self.columns.model_copy(update={"prediction": prediction, "score": score})
        return {"columns": columns, "score_kind": self.score_kind, "witness": WITNESS if WITNESS in names else None}

    def _reads_either_as_score(self, classes: Classes) -> bool:
        if not self._either_is_score:
            # A tree with pure leaves gives such probabilities; as labels or as scores, they mean the same.
            certain = self._either_is_fractional and self._predicted | classes.known <= {"0", "1"}
            return bool(certain and classes.positive == "1" and self.needs.scores and self.score_kind != "negative")
        if classes.positive == "1" or self.score_kind == "negative":
            return True
        if classes.known <= {"-1", "0", "1"}:
            raise DataError(
                "The model returns one score without naming its class. Such a score is usually that of "
                f"class 1, and the positive label is {classes.positive}. Return a DataFrame whose column is "
                "named after its class, or 'score' if it is the positive class's."
            )
        message = (
            f"The model returns one score without naming its class. It was read as the score of the positive "
            f"class, {quote_value(classes.positive)}. Name the column after its class to make sure."
        )
        self.add_notice(notices.UNNAMED_SCORE.notice(message))
        return True

    def _from_classifier(self, output: ModelOutput, classes: Sequence[Any]) -> dict[str, pa.Array]:
        labels = [self.classes.key(label) for label in classes]
        if output.labels is None and labels == ["0", "1"] and self.classes.known <= {"-1", "1"}:
            labels[0] = "-1"  # LightGBM trains on -1 and +1 as they are
        are_logits = output.are_margins and self.score_kind == "logit"
        like_probabilities = [key for key, threshold in self.needs.thresholds.items() if 0 < threshold < 1]
        if output.are_margins and like_probabilities and self.score_kind is None:
            message = (
                "The model has no probabilities, so a threshold between 0 and 1 applies to its decision_function. "
                "If that is meant, state `score_kind: positive`. If not, calibrate it, as with CalibratedClassifierCV."
            )
            self.add_notice(notices.THRESHOLD_ON_MARGINS.notice(message, metrics=like_probabilities))
        if not are_logits:
            self._drop_score_kind("positive" if self.classes.binary else None)
        if output.are_margins and self.needs.probabilities and not are_logits:
            raise DataError(
                f"{self.needs.probabilities} needs probabilities, and the model has only a decision_function. "
                "Calibrate it, for example with CalibratedClassifierCV."
            )
        bound = self._by_class(list(zip(labels, output.columns, strict=True)), output.are_margins)
        return bound if output.labels is None else bound | {PREDICTION_COLUMN: output.labels}

    def _by_class(self, scores: ByClass, margins: bool = False) -> dict[str, pa.Array]:
        by_class, are_logits = dict(scores), self.score_kind == "logit"
        if len(by_class) < len(scores):
            raise DataError(f"The model has two scores for one class: {quote_values(name for name, _ in scores)}.")
        if unseen := check_scored(by_class, self.classes):
            if margins or are_logits:
                raise DataError(f"The model's decision_function has no score for the class {quote_values(unseen)}.")
            message = f"The model does not know the class {quote_values(unseen)}, whose score counts as 0."
            self.add_notice(notices.UNKNOWN_CLASS.notice(message))
            first = scores[0][1]
            by_class |= dict.fromkeys(unseen, pa.array(np.zeros(len(first))).cast(first.type))
        if self.classes.binary:
            score = by_class.pop(self.classes.positive)
            if self.score_kind is None and by_class and are_free_logits(*map(np.asarray, (score, *by_class.values()))):
                raise notices.TWO_LOGITS.error(
                    "The model's two scores are no probabilities, and do not determine each other. If they are logits, "
                    "state `score_kind: logit`. To rank by the positive class's alone, state `score_kind: positive`."
                )
            # The softmax of two logits is the sigmoid of their difference.
            return {SCORE: pc.subtract(score, *by_class.values()) if are_logits and not margins else score}
        self._scored = list(by_class)
        return {_score_of(label): values for label, values in by_class.items()}

    def _of_positive(self, label: str, scores: pa.Array) -> pa.Array:
        if label == self.classes.positive:
            return scores
        if self.score_kind == "logit":
            return pc.negate(scores)
        if pc.any(pc.or_(pc.less(scores, 0), pc.greater(scores, 1))).as_py():
            raise DataError(
                f"The model scores only the negative class, {quote_value(label)}, and not with probabilities. "
                f"Return the score of {quote_value(self.classes.positive)}."
            )
        return pc.subtract(pa.scalar(1).cast(scores.type), scores)

    def _drop_score_kind(self, kind: ScoreKind | None) -> None:
        """The model names the class of each score, so the spec's `score_kind` is not about this model."""
        if self.score_kind == "negative" and self.needs.thresholds:
            raise DataError(
                "The spec's threshold is for scores that fall with the positive class (`score_kind: negative`), and "
                "this model scores each class by name. Evaluate it under a spec of its own, and compare the results."
            )
        self.score_kind = kind


def are_points(values: pa.Array, score_kind: ScoreKind | None) -> bool:
    """Whether a binary model's output is the score that `score_kind` speaks of, even if it holds whole numbers."""
    is_numeric = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
    return score_kind is not None and is_numeric and pc.count_distinct(values).as_py() > 2


def _score_of(label: str) -> str:
    return f"{SCORE} for {label!r}"
