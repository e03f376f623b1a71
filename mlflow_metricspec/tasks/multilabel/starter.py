"""What `metricspec init` proposes for a multilabel task."""

import re

from ...core.errors import DataError
from ..sample import SampleColumn
from ..starter import (
    ID_WORDS,
    PREDICTION_WORDS,
    SCORE_WORDS,
    TRUTH_WORDS,
    NameBasedStarter,
    find_first,
    find_named_with,
)

_LABEL_WORDS = {"label", "labels", "tag", "tags", "y", "topics", "classes", "categories"}


class MultilabelStarter(NameBasedStarter):
    def complete(self) -> None:
        self._take("score", SCORE_WORDS)
        self._take("prediction", PREDICTION_WORDS)
        if not (self._take("target", TRUTH_WORDS, _LABEL_WORDS) or self._take_bare_targets()):
            raise DataError(
                "No column looks like the targets. Name a column of lists with --target, or give each label a "
                "column such as `true_sport` beside `pred_sport` or `score_sport`."
            )
        self.assigned_columns = {
            role: self.assigned_columns[role]
            for role in ("target", "prediction", "score")
            if role in self.assigned_columns
        }
        self.id = find_first(
            find_named_with(self.free_columns, ID_WORDS), lambda one: not one.holds_lists and one.is_unique_in(None)
        )
        self.metrics = ["f1", "micro_f1", "precision", "recall", "accuracy", "hamming_loss"]
        self.metrics += ["average_precision"] * ("score" in self.assigned_columns)
        self.parameters["micro_f1"] = {"metric": "f1", "average": "micro"}
        if isinstance(self.assigned_columns.get("score"), SampleColumn):
            self.comments = [f"{'classes: [a, b, c]':<28}  # the labels, in the order of the scores"]
        if "prediction" not in self.assigned_columns and not self._scores_are_probabilities():
            self.metrics = ["average_precision", "roc_auc"]
            self.comments += [
                "The scores are not probabilities. To add precision, recall and the like, state a `threshold`,",
                "or `score_kind: logit` if they are logits.",
            ]

    def _scores_are_probabilities(self) -> bool:
        """True without any scores too."""
        scores = self.assigned_columns.get("score", {})
        return all(column.is_probability for column in (scores.values() if isinstance(scores, dict) else [scores]))

    def _take(self, role: str, *tiers: set[str]) -> bool:
        """A column of lists, or else a column for each label, named like `score_sport`."""
        if self.find(role, *tiers, among=[one for one in self.free_columns if one.holds_lists]):
            return True
        for names in tiers:
            affix = re.compile(rf"(?i)^({'|'.join(names)})[\W_]+|[\W_]+({'|'.join(names)})$")
            by_label = {
                affix.sub("", one.name, 1): one
                for one in self.free_columns
                if affix.search(one.name) and one.numbers is not None
            }
            if len(by_label) > 1:
                self.assign(role, by_label)
                self.guess_reasons[role] = "by their names"
                return True
        return False

    def _take_bare_targets(self) -> bool:
        """`sport` beside `score_sport`."""
        labels, columns = (
            next((one for one in self.assigned_columns.values() if isinstance(one, dict)), {}),
            {one.name: one for one in self.free_columns},
        )
        if labels and labels.keys() <= columns.keys():
            self.assign("target", {label: columns[label] for label in labels})
            self.guess_reasons["target"] = "their names are part of the outputs'"
        return "target" in self.assigned_columns
