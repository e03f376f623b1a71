"""What `metricspec init` proposes for a classification."""

from collections.abc import Iterable

from ...core.errors import listing
from ..sample import SampleColumn, words
from ..starter import PREDICTION_WORDS, SCORE_WORDS, Starter, class_count, first_of, named_with
from .classes import are_codes

_POSITIVE = ("yes", "y", "pos", "positive", "t")


class BinaryStarter(Starter):
    @staticmethod
    def recognizes(target: SampleColumn, prediction: SampleColumn | None) -> str | None:
        is_binary = 0 < class_count(target, prediction) <= 2
        return f"the labels are {listing(target.labels.values())}" if is_binary else None

    def complete(self, free: list[SampleColumn]) -> None:
        labels, search = self.target.labels, "prediction" in self.why
        candidates = named_with(free, SCORE_WORDS | PREDICTION_WORDS) + _of_classes(free, labels.values())
        if search and self.prediction and self.prediction.has_fractions:
            candidates, self.prediction = [self.prediction, *candidates], None
        candidates = self.scores or [one for one in candidates if one.numbers is not None]
        if are_codes(labels):
            positive = labels.get("1", "1")
        else:
            positive, self.why["positive_label"] = _positive(self.target, candidates)
            self.keys["positive_label"] = positive
        if search:
            of_negative = _of_classes(candidates, [label for label in labels.values() if label != positive])
            own = _of_classes(candidates, [positive]) or [one for one in candidates if one not in of_negative]
            self.score = first_of(own, lambda one: one.is_probability) or first_of(own, bool)
            self.why["score"] = "by its name and values; it must rise with the positive class"
        probabilities = _are_probabilities(self.scores)
        decides = bool(self.prediction or probabilities or not self.scores)
        self.metrics = ["roc_auc", "average_precision"] * bool(self.scores) + ["log_loss"] * probabilities
        self.metrics += ["f1", "precision", "recall", "accuracy"] * decides
        if probabilities:
            self.comments = [
                f"{'threshold: 0.5':<28}  # positive when score >= threshold; it overrules predicted labels"
            ]
        elif not decides:
            self.comments = [
                "The scores are not probabilities. State a `threshold` to add precision, recall and the like."
            ]


class MulticlassStarter(Starter):
    @staticmethod
    def recognizes(target: SampleColumn, prediction: SampleColumn | None) -> str | None:
        if class_count(target, prediction) <= 2:
            return None
        if target.numbers is None:
            return f"the target holds {len(target.labels) or 'many'} different labels"
        return f"the target holds {len(target.labels)} whole numbers; if they are amounts, use --task regression"

    def complete(self, free: list[SampleColumn]) -> None:
        labels = {**(self.prediction.labels if self.prediction else {}), **self.target.labels}
        found = {label: named[0] for label in labels.values() if (named := _of_classes(free, [label]))}
        if len(set(found.values())) == len(labels) > 1:
            self.score, self.why["score"] = found, "each is named after a class"
        of_scores = ["roc_auc"] * bool(self.scores) + ["log_loss"] * _are_probabilities(self.scores)
        self.metrics = ["accuracy", "balanced_accuracy", "f1", *of_scores]


def _are_probabilities(scores: list[SampleColumn]) -> bool:
    return bool(scores) and all(one.is_probability for one in scores)


def _positive(target: SampleColumn, scores: list[SampleColumn]) -> tuple[str, str]:
    labels = list(target.labels.values())
    scored = [label for label in labels if _of_classes(scores, [label])]
    if len(scored) == 1:
        return scored[0], "a score column is named after it"
    if affirming := [label for label in labels if label.casefold() in _POSITIVE]:
        return affirming[0], "by its meaning"
    return min(labels, key=target.counts.__getitem__, default="1"), "it is the rarer label"


def _of_classes(columns: Iterable[SampleColumn], labels: Iterable[str]) -> list[SampleColumn]:
    """Numeric columns named after one of these labels: `cat`, `p_cat`, `cat_score`."""
    wanted = [words(label) for label in labels]

    def is_named(column: SampleColumn) -> bool:
        stem = [word for word in column.words if word not in SCORE_WORDS | PREDICTION_WORDS | {"class"}]
        return column.words in wanted or (stem in wanted and bool(stem))

    return [column for column in columns if is_named(column) and column.numbers is not None]
