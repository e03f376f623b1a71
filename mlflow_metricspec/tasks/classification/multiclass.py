"""The multiclass task: a metric of one class against the rest is averaged over the classes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import Field

from ...core import limits
from ...core.errors import DataError
from ...core.labels import to_label_key, value_to_text
from ...core.metric import Metric, MetricEntries, MetricEntry
from ...core.rows import Array
from ...core.spec_nodes import SpecNode, SpecProblems
from ...table.columns import Columns, require_column
from ..decoder import Decoder
from ..model_output import OutputReader
from ..sample import SampleColumn
from .classes import Classes
from .label_metrics import SelectionRate
from .multiclass_decoder import MulticlassDecoder
from .observed_labels import codes_stated
from .outputs import ClassOutputReader, ScoreNeeds
from .starter import MulticlassStarter
from .stated_labels import check_labels, scored_classes
from .task import Classification, example_scores, probability_need


class Multiclass(Classification):
    name = "multiclass"
    starter = MulticlassStarter
    metric_entry_keys = ("average", "class")

    chosen_codes: dict[str, str] = Field(default={}, exclude=True)
    """Each metric's `class` where the fingerprint must tell `1.10` from `1.1`."""

    @classmethod
    def make_entry(cls, metric: Metric, stated: Mapping[str, SpecNode], problems: SpecProblems) -> MetricEntry:
        for key, node in stated.items():
            if not metric.is_per_class():
                problems.add(node, f"{metric.name} covers all classes at once, so takes no `{key}`.")
            elif key == "class" and "average" in stated:
                problems.add(node, "state `average` or `class`, not both.")
            elif node.value == "samples" and key == "average":
                problems.add(node, "`samples` is for a task with several labels in a row, and this one is multiclass.")
            elif (key == "class" or node.value == "micro") and metric.is_pairwise():
                problems.add(node, f"{metric.name} pairs the classes here (ovo): use `average: macro` or `weighted`.")
        if "class" in stated:
            return MetricEntry(metric, class_=stated["class"].value)
        average: Any = stated["average"].value if "average" in stated else "macro"
        return MetricEntry(metric, average=average if metric.is_per_class() else None)

    def check_spec(self, root: SpecNode, entries: MetricEntries, problems: SpecProblems) -> dict[str, Any]:
        if self.classes is not None and len(self.classes) < 2:
            problems.add(root.value["classes"], f"must list two or more classes, not {len(self.classes)}.")
        if self.score_kind not in (None, "logit"):
            problems.add(
                root.value["score_kind"], f"`{self.score_kind}` is for a binary task, and this one is multiclass."
            )
        score = root.find("columns", "score") if isinstance(self.columns.score, dict) else None
        scored = scored_classes(score, self._spellings(), problems) if score else []
        metrics = root.find("metrics") or root
        chosen = [metrics.value[key].value["class"] for key, entry in entries.items() if entry.class_ is not None]
        shares = [key for key, one in entries.items() if isinstance(one.metric, SelectionRate) and one.class_ is None]
        for name in (gate.find("metric") for gate in (root.find("gates") or root).items):
            if name and name.value in shares:
                problems.add(
                    name, f"give {name.value} a `class`. Every row gets some class, so an average hides a gap."
                )
        unquoted = check_labels(root.value["classes"].items if self.classes else [], scored, chosen, problems)
        codes = codes_stated(self._spellings() or [one.value for one in scored])
        coded = {key: value_to_text(one.class_) for key, one in entries.items() if to_label_key(one.class_) in codes}
        return {"unquoted": unquoted, "chosen_codes": coded}

    def normalize_settings(self) -> dict[str, Any]:
        return super().normalize_settings() | {"chosen_codes": self.chosen_codes}

    def guess_output_role(self, column: SampleColumn, target: SampleColumn | None, entries: MetricEntries) -> str:
        return "score" if column.holds_lists else "prediction"

    def make_target_decoder(self, target: str, names: Sequence[str]) -> Decoder:
        return MulticlassDecoder(target=target, classes=self._classes())

    def make_decoder(self, target: str, names: Sequence[str], entries: MetricEntries) -> Decoder:
        columns, classes = self.resolve_columns(), self._classes()
        scores = [require_column(columns.score, names, "the scores")] if isinstance(columns.score, str) else []
        if isinstance(columns.score, dict):
            classes = classes.with_scores([value_to_text(label) for label in columns.score])
            stated = {classes.key(label): name for label, name in columns.score.items()}
            scores = [require_column(stated[key], names, f"the score of class {key!r}") for key in classes.listed]
        return MulticlassDecoder(
            target=target,
            prediction=self._prediction(columns.prediction, names),
            scores=scores,
            score_kind=self.score_kind,
            classes=replace(classes, scored=bool(scores)),
            needs_probabilities=probability_need(entries),
        )

    def make_output_reader(
        self, entries: MetricEntries, chosen_output: str | None, scan_targets: Callable[[], Any]
    ) -> OutputReader:
        needs = ScoreNeeds(self._score_need(entries), probability_need(entries), thresholds={})
        classes = self._classes().having_seen(scan_targets().labels)
        are_few = len(classes.known) <= limits.SCORED_CLASSES
        if needs.scores and not are_few:
            raise DataError(
                f"The metric {needs.scores!r} needs scores, which are taken for up to {limits.SCORED_CLASSES:,} "
                f"classes, and there are {len(classes.known):,}. Keep to metrics of predicted labels."
            )
        return ClassOutputReader(self.columns, chosen_output, classes, needs, self.score_kind, wants_scores=are_few)

    @classmethod
    def make_example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        (labels, scores), names = example_scores(random, rows, 3), np.array(["a", "b", "c"])
        table = {"target": names[labels], "prediction": names[scores.argmax(axis=1)]}
        columns = Columns(prediction="prediction", score={name: name for name in "abc"})
        task = cls(columns=columns, classes=("a", "b", "c"))
        return task, table | dict(zip("abc", scores.T, strict=True))

    def _classes(self) -> Classes:
        return Classes(False, self._spellings(), "spec", self.unquoted)
