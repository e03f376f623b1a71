"""What `metricspec init` proposes for a classification."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from ...core.errors import DataError, quote_value, quote_values
from ...core.labels import to_label_key
from ..sample import SampleColumn, has_unit_row_sums, split_into_words
from ..starter import (
    OUTPUT_WORDS,
    SingleTargetStarter,
    count_classes,
    find_named_with,
    is_associated,
    make_ask_for_column_error,
    pick_only_candidate,
    prefer_plain_names,
    strip_role_words,
)
from .classes import are_signs
from .multiclass_decoder import find_unnormalized_row
from .score_check import ScoreCheck, are_free_logits

_POSITIVE = ("yes", "y", "pos", "positive", "t")


class BinaryStarter(SingleTargetStarter):
    @staticmethod
    def explain_match(target: SampleColumn, prediction: SampleColumn | None) -> str | None:
        has_two = len(target.labels) == 2 and not target.has_fractions and not _is_a_quantity(prediction)
        is_binary = has_two or 0 < count_classes(target, prediction) <= 2
        return f"the labels are {quote_values(target.labels.values())}" if is_binary else None

    def complete(self, free_columns: list[SampleColumn]) -> None:
        if "prediction" in self.guess_reasons and self.prediction and self.prediction.has_fractions:
            free_columns, self.prediction = [self.prediction, *free_columns], None
        if self.prediction and "task" in self.guess_reasons and len({*self.target.labels, *self.prediction.labels}) > 2:
            raise _other_codes(self.target, self.prediction)
        candidates = self.scores or self._candidates(free_columns)
        positive = self._positive(candidates)
        if not self.score:
            self.score = self._of_positive(candidates, positive) or _list_of_scores(self.target)
            self.guess_reasons["score"] = "by its name and values; it must rise with the positive class"
        if isinstance(self.score, SampleColumn) and not self.score.holds_lists:
            self._check_score(self.score, positive)
        elif isinstance(self.score, SampleColumn) and _are_two_logits(self.score):
            self.task_keys["score_kind"] = "logit"
            self.guess_reasons["score_kind"] = "the two scores are no probabilities, and do not determine each other"
        probabilities = _are_probabilities(self.scores) or self.task_keys.get("score_kind") == "logit"
        decides = bool(self.prediction or probabilities or not self.scores)
        self.metrics = ["roc_auc", "average_precision"] * bool(self.scores) + ["log_loss"] * probabilities
        self.metrics += ["f1", "precision", "recall", "accuracy"] * decides
        if probabilities:
            self.comments = [
                f"{'threshold: 0.5':<28}  # positive when score >= threshold; it overrules predicted labels"
            ]
        elif not decides:
            self.comments = [
                "The scores are not probabilities. To add precision, recall and the like, state a `threshold`,",
                "or `score_kind: logit` if they are logits.",
            ]

    def _candidates(self, free: list[SampleColumn]) -> list[SampleColumn]:
        of_a_class = self._of_class(free, *self.target.labels.values())
        named = dict.fromkeys([*find_named_with(free, OUTPUT_WORDS), *of_a_class])
        found = [one for one in named if one.numbers is not None and len(one.labels) != 2]
        found = [one for one in found if not strip_role_words(one) or one in of_a_class or self._is_an_output(one)]
        # Among many columns, a fraction without a telling name is more likely a feature.
        unnamed = [one for one in free if one.is_probability and one.has_fractions and len(free) <= 4]
        found = found or (unnamed if not self.prediction else [])
        return _likeliest(found)

    def _is_an_output(self, column: SampleColumn) -> bool:
        """A `credit_score` or a `p_value` is a feature."""
        if self.prediction and len(self.prediction.labels) == 2:
            return (check := self._check(column, "")).agreement() > 0.9 or check.is_confidence()
        return column.is_probability or is_associated(self.target, column)

    def _of_class(self, columns: Iterable[SampleColumn], *labels: str) -> list[SampleColumn]:
        return _of_classes(columns, labels, self.target)

    def _positive(self, scores: list[SampleColumn]) -> str:
        labels = list(self.target.labels.values())
        if are_signs(self.target.labels):
            return self.target.labels.get("1", "1")
        scored = [label for label in labels if self._of_class(scores, label)]
        affirming = [label for label in labels if label.casefold() in _POSITIVE]
        positive, why = min(labels, key=self.target.label_counts.__getitem__, default="1"), "it is the rarer label"
        if len(scored) == 1:
            positive, why = scored[0], "a score column is named after it"
        elif affirming:
            positive, why = affirming[0], "by its meaning"
        elif len(scores) == 1 and not scores[0].holds_lists and self._falls(scores[0], positive):
            positive, why = next(label for label in labels if label != positive), "the score rises with it"
        self.task_keys["positive_label"], self.guess_reasons["positive_label"] = positive, why
        return positive

    def _of_positive(self, scores: list[SampleColumn], positive: str) -> SampleColumn | None:
        """Of two columns that sum to 1, the name or the predicted labels decide, and never the position."""
        own = self._of_class(scores, positive)
        negative = self._of_class(scores, *(label for label in self.target.labels.values() if label != positive))
        if len(own) == len(negative) == 1 and are_free_logits(*(np.asarray(one.numbers) for one in (*own, *negative))):
            raise make_ask_for_column_error(
                "The two classes have a logit each, and only their difference is a score.", "--score", scores
            )
        if len(own) == 1 and own[0] not in negative and (negative or len(scores) == 1 or has_unit_row_sums(scores)):
            return own[0]
        if len(scores) == 2 and has_unit_row_sums(scores) and self.prediction and len(negative) != 1:
            rising = [one for one in scores if not self._check(one, positive).is_inverted(to_label_key(positive))]
            return pick_only_candidate(
                rising or scores, "score", f" They sum to 1, so one is that of {quote_value(positive)}."
            )
        return pick_only_candidate(
            prefer_plain_names([one for one in scores if one not in negative or one in own]), "score"
        )

    def _check_score(self, score: SampleColumn, positive: str) -> None:
        if self._check(score, positive).is_confidence():
            self.task_keys["score_kind"] = "confidence"
            self.guess_reasons["score_kind"] = (
                "the score is high for both predicted labels, so it is that label's probability"
            )
        elif "score" in self.guess_reasons and self._falls(score, positive):
            raise DataError(
                f"Column {score.name!r} is lower for {quote_value(positive)} than for the other label, so it may be the "
                f"score of the negative class or a confidence, or {self.target.name!r} may not be the target. Name the "
                f"columns with --target, --score and --prediction, among {quote_values(score.sample.columns)}."
            )

    def _falls(self, score: SampleColumn, positive: str) -> bool:
        check = self._check(score, positive)
        if self.prediction and len(self.prediction.labels) == 2:
            return not check.is_confidence() and check.is_inverted(to_label_key(positive))
        return check.ranks_backwards()

    def _check(self, score: SampleColumn, positive: str) -> ScoreCheck:
        numbers = np.full(score.sample.rows, np.nan) if score.numbers is None else score.numbers
        kept, labels = np.isfinite(numbers), self.prediction
        predicted = {label: labels.row_keys[kept] == label for label in labels.labels} if labels else {}
        return ScoreCheck.of(numbers[kept], self.target.row_keys[kept] == to_label_key(positive), predicted)


class MulticlassStarter(SingleTargetStarter):
    @staticmethod
    def explain_match(target: SampleColumn, prediction: SampleColumn | None) -> str | None:
        if count_classes(target, prediction) <= 2:
            return None
        if target.numbers is None:
            return f"the target holds {len(target.labels) or 'many'} different labels"
        return f"the target holds {len(target.labels)} whole numbers; if they are amounts, use --task regression"

    def complete(self, free_columns: list[SampleColumn]) -> None:
        labels, predicted = self.target.labels, self.prediction.labels if self.prediction else {}
        is_recoded = labels.keys().isdisjoint(predicted) or (
            len(labels) == len(predicted) and labels.keys() != predicted.keys()
        )
        if self.prediction and predicted and "task" in self.guess_reasons and is_recoded:
            raise _other_codes(self.target, self.prediction)
        if not self.score:
            named = {
                label: _of_classes(free_columns, [label], self.target) for label in {**predicted, **labels}.values()
            }
            fractions = {label: _likeliest(some) for label, some in named.items()}
            if (
                all(len(some) == 1 for some in fractions.values())
                and len({*chain(*fractions.values())}) == len(named) > 1
            ):
                self.score = {label: some[0] for label, some in fractions.items()}
            self.guess_reasons["score"] = (
                "each is named after a class" if self.score else "it holds a score for each class"
            )
            self.score = self.score or _list_of_scores(self.target)
        of_scores = ["roc_auc"] * bool(self.scores) + ["log_loss"] * _are_class_probabilities(self.scores)
        self.metrics = ["accuracy", "balanced_accuracy", "f1", *of_scores]


def _likeliest(scores: list[SampleColumn]) -> list[SampleColumn]:
    """A model's probabilities go before its logits, and before a feature such as a credit score."""
    return [one for one in scores if one.is_probability] or scores


def _are_probabilities(scores: list[SampleColumn]) -> bool:
    return bool(scores) and all(one.is_probability for one in scores)


def _are_class_probabilities(scores: list[SampleColumn]) -> bool:
    """Whether each row's scores also sum to 1, which those of each class against the rest do not."""
    if not _are_probabilities(scores):
        return False
    columns = [np.asarray(column.vectors if column.holds_lists else column.numbers) for column in scores]
    return find_unnormalized_row(np.column_stack(columns)) is None


def _are_two_logits(lists: SampleColumn) -> bool:
    return lists.vectors is not None and lists.vectors.shape[1] == 2 and are_free_logits(*lists.vectors.T)


def _is_a_quantity(prediction: SampleColumn | None) -> bool:
    """Whole numbers of many values, such as a score from 0 to 100."""
    return prediction is not None and not prediction.has_fractions and len(prediction.labels) not in (1, 2)


def _other_codes(target: SampleColumn, prediction: SampleColumn) -> DataError:
    return DataError(
        f"The target {target.name!r} holds {quote_values(target.labels.values())}, and the prediction {prediction.name!r} "
        f"holds {quote_values(prediction.labels.values())}. If they are the same classes, spell them alike. Otherwise name "
        "other columns with --target and --prediction, or state the task with --task."
    )


def _list_of_scores(target: SampleColumn) -> SampleColumn | None:
    """A list does not name its classes, so they must be 0, 1, 2…"""
    found = [
        one
        for one in find_named_with(target.sample.list_columns, OUTPUT_WORDS)
        if one.vectors is not None and target.labels.keys() <= set(map(str, range(one.vectors.shape[1])))
    ]
    return pick_only_candidate(_likeliest(found), "score")


def _of_classes(columns: Iterable[SampleColumn], labels: Iterable[str], target: SampleColumn) -> list[SampleColumn]:
    """Numeric columns named after one of these labels: `cat`, `p_cat`, `cat_score`, `p_species_cat`."""
    wanted = [split_into_words("0" if label == "-1" and len(target.labels) == 2 else label) for label in labels]
    wanted += [[*target.name_words, *label] for label in wanted]

    def is_named(column: SampleColumn) -> bool:
        return column.name_words in wanted or (
            (short := strip_role_words(column, OUTPUT_WORDS | {"class"})) in wanted and bool(short)
        )

    return [column for column in columns if is_named(column) and column.numbers is not None]
