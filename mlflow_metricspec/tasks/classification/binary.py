"""The binary task: one class is positive, and a threshold may turn its score into labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import Field

from ...core.arrow import is_fractional, to_arrow
from ...core.batch import find_column, require_column
from ...core.columns import Coded
from ...core.labels import Label, canonical, spelling
from ...core.metric import Entries, Metric, MetricEntry
from ...core.rows import Array, Rows, read_only
from ...core.spec_nodes import Node, Problems, wrong_type
from ...core.statistic import BINARY, ClassContrast
from ...statistics.means import Mean, target
from ..decoder import Conclusion, Decoder, Prescan
from ..model_output import OutputReader
from .classes import Classes, are_codes, spelled
from .decoder import LabelDecoder, LabelProfile
from .model_classes import are_scores
from .outputs import ClassOutputReader, ScoreNeeds
from .starter import BinaryStarter
from .stated_labels import check_labels
from .task import Classification, example_scores, probability_need


class Binary(Classification):
    name = "binary"
    starter = BinaryStarter
    default_outputs = {"prediction": "prediction", "score": "score"}
    entry_keys = ("threshold",)

    positive_label: Label | None = Field(
        default=None, description="Binary: the positive class. Required unless the labels are 0/1, -1/+1 or false/true."
    )
    threshold: float | None = Field(
        default=None, description="Binary: a row is positive when score >= threshold. It overrules predicted labels."
    )

    @classmethod
    def entry(cls, metric: Metric, stated: Mapping[str, Node], problems: Problems) -> MetricEntry:
        if (threshold := stated.get("threshold")) and "prediction" not in metric.reads():
            problems.add(threshold, f"{metric.name} reads scores here, not predicted labels, so takes no threshold.")
        return MetricEntry(metric, threshold=float(threshold.value) if threshold else None)

    def check(self, root: Node, entries: Entries, problems: Problems) -> dict[str, Any]:
        if isinstance(self.columns.score, dict):
            score = root.value["columns"].value["score"]
            problems.add(score, wrong_type(score, "the one column that scores the positive class"))
        if self.classes is not None and len(self.classes) != 2:
            problems.add(root.value["classes"], f"must list two classes, not {len(self.classes)}.")
        elif self.classes and not root.at("positive_label") and not are_codes(map(canonical, self.classes)):
            problems.add(root.value["classes"], "state which of these is the `positive_label`.")
        chosen = [] if self.positive_label is None else [root.value["positive_label"]]
        return {"unquoted": check_labels(root.value["classes"].items if self.classes else [], [], chosen, problems)}

    def meaning(self) -> dict[str, Any]:
        positive = self._classes().positive
        return super().meaning() | {"positive_label": None if positive == "1" else positive}

    def target_decoder(self, target: str) -> Decoder:
        return BinaryDecoder(target=target, classes=self._classes())

    def decoder(self, target: str, names: Sequence[str], entries: Entries) -> Decoder:
        prediction, score = self.columns.prediction, self.columns.score
        if prediction is None and score is None:
            score = find_column("score", names)
            prediction = find_column("prediction", names) or (None if score else "prediction")
        scores = [require_column(score, names, "the score")] if isinstance(score, str) else []
        overruled = self.threshold is not None and scores
        decoder = BinaryDecoder(
            target=target,
            prediction=None if overruled else self._prediction(prediction, names),
            scores=scores,
            classes=self._classes(),
            needs_probabilities=probability_need(entries),
            stated_threshold=self.threshold,
        )
        if self.threshold is not None and not scores and not super()._score_need(entries):
            raise decoder.no_scores("`threshold`")
        return decoder

    def output_reader(self, entries: Entries, chosen: str | None, targets: Callable[[], Any]) -> OutputReader:
        classes = replace(self._classes(), seen=targets().labels)
        thresholds = bool(self.threshold or any(entry.threshold for entry in entries.values()))
        needs = ScoreNeeds(self._score_need(entries), probability_need(entries), thresholds)
        return ClassOutputReader(self.columns, chosen, classes, needs, wants_labels=self.threshold is None)

    def with_predictions(
        self, name: str, table: Any, entries: Entries, targets: Callable[[], Any]
    ) -> tuple[Self, list[str]]:
        is_score = isinstance(stated := self.columns.score or "score", str) and bool(find_column(stated, [name]))
        if not is_score and is_fractional(values := to_arrow(table[name], name)) and self.columns.target in table:
            is_score = are_scores(values, replace(self._classes(), seen=targets().labels))
        if is_score:
            return self.with_columns(prediction=None, score=name), []
        task, _ = super().with_predictions(name, table, entries, targets)
        if self.threshold is None or not (score := task.columns.score):
            return task, []
        return task, [
            f"The labels in predictions={name!r} are not used: the spec's threshold turns the column "
            f"{score!r} into labels."
        ]

    @classmethod
    def example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        labels, scores = example_scores(random, rows, 2)
        return cls(), {"target": labels, "prediction": scores.argmax(axis=1), "score": scores[:, 1]}

    def _score_need(self, entries: Entries) -> str | None:
        return super()._score_need(entries) or (None if self.threshold is None else "the spec's threshold")

    def _classes(self) -> Classes:
        positive = None if self.positive_label is None else spelling(self.positive_label)
        return Classes(True, spelled(self.classes or ()), self.unquoted, stated_positive=positive)


@dataclass(frozen=True, kw_only=True)
class BinaryDecoder(LabelDecoder):
    stated_threshold: float | None = None

    @property
    def contrast(self) -> ClassContrast:
        return BINARY

    def prepared(self, prescan: Prescan) -> Self:
        return self if self.prediction else self._thresholded()

    def as_constant(self, prescan: Prescan) -> Self:
        """Its score is the share of positives."""
        share = prescan(self, Mean(target))[1][0]
        return replace(self._thresholded(), constant=np.clip([share], 0, 1))

    def conclude(self, profile: LabelProfile, entries: Entries) -> Conclusion:
        classes, warnings = self.classes.settled(profile.labels), []
        labelled = any(one.threshold is None and "prediction" in one.metric.reads() for one in entries.values())
        if labelled and self.threshold != self.stated_threshold and not profile.has_probabilities:
            warnings.append(
                f"Scores run from {profile.lowest_score:g} to {profile.highest_score:g}, so the default threshold "
                "of 0.5 may be wrong for them. State `threshold` in the spec."
            )
        if self.classes.positive not in profile.labels:
            warnings.append(f"No row has the positive label {classes[1]!r}.")
        order = [1, 0] if next(iter(self.classes.listed), None) == self.classes.positive else [0, 1]
        return Conclusion(classes, order, self.classes.positive, profile.has_probabilities, warnings)

    def _thresholded(self) -> Self:
        return replace(self, threshold=0.5 if self.stated_threshold is None else self.stated_threshold)

    def _encoded(self, coded: Coded, labels: Mapping[int, str]) -> Array:
        positive = np.zeros(len(coded.codes), bool)
        for code in (code for code, label in labels.items() if label == self.classes.positive):
            positive |= coded.codes == code
        return positive

    def _with_scores(self, rows: Rows, scores: list[Array]) -> Rows:
        return replace(rows, given_score=read_only(scores[0]))
