"""The binary task: one class is positive, and a threshold may turn its score into labels."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field

from ...core.errors import DataError
from ...core.labels import Label, to_label_key, value_to_text
from ...core.metric import Metric, MetricEntries, MetricEntry, get_thresholds_by_metric
from ...core.notices import Notice
from ...core.rows import Array
from ...core.rules import ThresholdRule
from ...core.spec_nodes import SpecNode, SpecProblems, describe_wrong_type
from ...table.arrow import is_fractional, is_list_type, to_arrow
from ...table.columns import find_column, require_column
from ..decoder import Decoder
from ..model_output import OutputReader
from ..sample import SampleColumn
from ..shared_checks import check_threshold_rule
from .binary_decoder import BinaryDecoder
from .classes import Classes, are_signs
from .model_classes import are_scores
from .notices import LABELS_OVERRULED
from .outputs import ClassOutputReader, ScoreNeeds, are_points
from .starter import BinaryStarter
from .stated_labels import check_labels
from .task import Classification, example_scores, probability_need


class Binary(Classification):
    name = "binary"
    starter = BinaryStarter
    default_outputs = {"prediction": "prediction", "score": "score"}
    metric_entry_keys = ("threshold",)
    unlogged_parameters = ("multi_class",)

    positive_label: Label | None = Field(
        default=None, description="Binary: the positive class. Required unless the labels are 0/1, -1/+1 or false/true."
    )
    threshold: float | ThresholdRule | None = Field(
        default=None,
        description="Binary: a row is positive when score >= threshold. It overrules predicted labels. "
        "{best: METRIC} picks it on the table `tune_on`.",
    )

    witness: str | None = Field(default=None, exclude=True)
    """A column of a model's labels, in any spelling, that serves only to check its score."""

    @classmethod
    def make_entry(cls, metric: Metric, stated: Mapping[str, SpecNode], problems: SpecProblems) -> MetricEntry:
        if (threshold := stated.get("threshold")) and "prediction" not in metric.get_output_kinds():
            problems.add(threshold, f"{metric.name} reads scores here, not predicted labels, so takes no threshold.")
        return MetricEntry(metric, threshold=float(threshold.value) if threshold else None)

    def check_spec(self, root: SpecNode, entries: MetricEntries, problems: SpecProblems) -> dict[str, Any]:
        if isinstance(self.columns.score, dict):
            score = root.value["columns"].value["score"]
            problems.add(
                score, describe_wrong_type(score, "the one column that scores the positive class, or that holds lists")
            )
        if self.classes is not None and len(self.classes) != 2:
            problems.add(root.value["classes"], f"must list two classes, not {len(self.classes)}.")
        elif self.classes and not root.find("positive_label") and not are_signs(map(to_label_key, self.classes)):
            problems.add(root.value["classes"], "state which of these is the `positive_label`.")
        if self.score_kind == "negative" and (key := probability_need(entries)):
            message = f"{key} needs the probability of the positive class, which `negative` scores are not."
            problems.add(root.value["score_kind"], f"{message} If they are the other class's, give 1 minus each.")
        if self.threshold_rule:
            check_threshold_rule(self.threshold_rule, root, entries, problems)
        chosen = [] if self.positive_label is None else [root.value["positive_label"]]
        return {"unquoted": check_labels(root.value["classes"].items if self.classes else [], [], chosen, problems)}

    def normalize_settings(self) -> dict[str, Any]:
        positive = self._classes().positive
        found = super().normalize_settings() | {"positive_label": None if positive == "1" else positive}
        if rule := self.threshold_rule:
            found["threshold"] = {"best": rule.best, "subject_to": rule.list_constraints()}
        return found

    @property
    def threshold_rule(self) -> ThresholdRule | None:
        return self.threshold if isinstance(self.threshold, ThresholdRule) else None

    def guess_output_role(self, column: SampleColumn, target: SampleColumn | None, entries: MetricEntries) -> str:
        assert target is not None
        # By any number among its cells, so that a faulty one is then named as such.
        if column.holds_lists or not column.labels or re.search("[0-9]", "".join(column.labels.keys() - target.labels)):
            return "score"
        # As labels or as scores, 0 and 1 then mean the same.
        is_either = self._classes().positive == "1" and column.labels.keys() <= {"0", "1"}
        return "score" if is_either and column.numbers is not None and self._score_need(entries) else "prediction"

    def make_target_decoder(self, target: str, names: Sequence[str]) -> Decoder:
        return BinaryDecoder(target=target, classes=self._classes())

    def make_decoder(self, target: str, names: Sequence[str], entries: MetricEntries) -> Decoder:
        assert not isinstance(self.threshold, ThresholdRule)
        prediction, score = self.columns.prediction, self.columns.score
        if prediction is None and score is None:
            score = find_column("score", names)
            prediction = find_column("prediction", names) or (None if score else "prediction")
        scores = [require_column(score, names, "the score")] if isinstance(score, str) else []
        is_confidence = self.score_kind == "confidence"
        if is_confidence and scores and prediction is None:
            raise DataError("`score_kind: confidence` needs the predicted labels. Name them as `columns.prediction`.")
        overruled = self.threshold is not None and bool(scores) and not is_confidence
        witnesses = (find_column(name, names) for name in (prediction if overruled else None, self.witness) if name)
        decoder = BinaryDecoder(
            target=target,
            prediction=None if overruled else self._prediction(prediction, names),
            scores=scores,
            score_kind=self.score_kind,
            witness=next(filter(None, witnesses), None),
            classes=self._classes(),
            needs_probabilities=probability_need(entries),
            stated_threshold=self.threshold,
            score_sign=-1 if self.score_kind == "negative" else 1,
        )
        if self.threshold is not None and not scores and not super()._score_need(entries):
            raise decoder.make_no_scores_error("`threshold`")
        return decoder

    def make_output_reader(
        self, entries: MetricEntries, chosen_output: str | None, scan_targets: Callable[[], Any]
    ) -> OutputReader:
        classes = self._classes().having_seen(scan_targets().labels)
        thresholds = get_thresholds_by_metric(
            entries, None if isinstance(self.threshold, ThresholdRule) else self.threshold
        )
        needs = ScoreNeeds(self._score_need(entries), probability_need(entries), thresholds)
        return ClassOutputReader(
            self.columns, chosen_output, classes, needs, self.score_kind, wants_labels=self.threshold is None
        )

    def with_predictions_column(
        self, name: str, table: Any, entries: MetricEntries, scan_targets: Callable[[], Any]
    ) -> tuple[Self, list[Notice]]:
        is_score = isinstance(stated := self.columns.score or "score", str) and bool(find_column(stated, [name]))
        is_score |= is_list_type((values := to_arrow(table[name], name)).type)
        is_score |= are_points(values, self.score_kind)
        if not is_score and is_fractional(values) and self.columns.target in table:
            is_score = are_scores(values, self._classes().having_seen(scan_targets().labels))
        if is_score:
            labels = self.resolve_columns().prediction
            labels = labels and find_column(labels, [str(other) for other in table.columns if other != name])
            task = self.with_columns(prediction=labels if self.score_kind == "confidence" else None, score=name)
            return task.model_copy(update={"witness": labels}), []
        task, _ = super().with_predictions_column(name, table, entries, scan_targets)
        if self.threshold is None or self.score_kind == "confidence" or not (score := task.columns.score):
            return task, []
        message = (
            f"The labels in predictions={name!r} are not used: the spec's threshold turns the column "
            f"{score!r} into labels."
        )
        return task, [LABELS_OVERRULED.notice(message)]

    @classmethod
    def make_example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        labels, scores = example_scores(random, rows, 2)
        return cls(), {"target": labels, "prediction": scores.argmax(axis=1), "score": scores[:, 1]}

    def _score_need(self, entries: MetricEntries) -> str | None:
        return super()._score_need(entries) or (None if self.threshold is None else "the spec's threshold")

    def _classes(self) -> Classes:
        positive = None if self.positive_label is None else value_to_text(self.positive_label)
        return Classes(True, self._spellings(), "spec", self.unquoted, positive)
