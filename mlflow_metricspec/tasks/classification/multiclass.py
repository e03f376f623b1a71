"""The multiclass task: a metric of one class against the rest is averaged over the classes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...core.batch import require_column
from ...core.columns import Coded
from ...core.errors import DataError, listing, suggestion
from ...core.labels import canonical, natural_order
from ...core.metric import Entries, Metric, MetricEntry
from ...core.rows import Array, Rows, read_only
from ...core.spec_nodes import Node, Problems
from ...core.spec_parts import Columns
from ...core.statistic import ClassContrast
from ...statistics.counts import Support
from ..decoder import Conclusion, Decoder, Prescan
from ..expansion import Expansion
from ..model_output import OutputReader
from .averaging import ClassAverage
from .classes import Classes, spelled
from .decoder import LabelDecoder, LabelProfile
from .outputs import ClassOutputReader, ScoreNeeds
from .starter import MulticlassStarter
from .stated_labels import check_labels, scored_classes
from .task import Classification, example_scores, probability_need


class Multiclass(Classification):
    name = "multiclass"
    starter = MulticlassStarter
    entry_keys = ("average", "class")

    @classmethod
    def entry(cls, metric: Metric, stated: Mapping[str, Node], problems: Problems) -> MetricEntry:
        for key, node in stated.items():
            if not metric.per_class():
                problems.add(node, f"{metric.name} covers all classes at once, so takes no `{key}`.")
            elif key == "class" and "average" in stated:
                problems.add(node, "state `average` or `class`, not both.")
            elif (key == "class" or node.value == "micro") and metric.pairwise():
                problems.add(node, f"{metric.name} pairs the classes here (ovo): use `average: macro` or `weighted`.")
        if "class" in stated:
            return MetricEntry(metric, class_=stated["class"].value)
        average: Any = stated["average"].value if "average" in stated else "macro"
        return MetricEntry(metric, average=average if metric.per_class() else None)

    def check(self, root: Node, entries: Entries, problems: Problems) -> dict[str, Any]:
        if self.classes is not None and len(self.classes) < 2:
            problems.add(root.value["classes"], f"must list two or more classes, not {len(self.classes)}.")
        score = None if self.columns.score is None else root.at("columns", "score")
        scored = scored_classes(score, self._classes().listed, problems) if score else []
        metrics = root.at("metrics") or root
        chosen = [metrics.value[key].value["class"] for key, entry in entries.items() if entry.class_ is not None]
        return {"unquoted": check_labels(root.value["classes"].items if self.classes else [], scored, chosen, problems)}

    def target_decoder(self, target: str) -> Decoder:
        return MulticlassDecoder(target=target, classes=self._classes())

    def decoder(self, target: str, names: Sequence[str], entries: Entries) -> Decoder:
        columns = self.output_columns()
        stated = columns.score if isinstance(columns.score, dict) else {}
        score = {canonical(c): require_column(name, names, f"the score of class {c!r}") for c, name in stated.items()}
        classes = self._classes().with_scores(score)
        return MulticlassDecoder(
            target=target,
            prediction=self._prediction(columns.prediction, names),
            scores=[score[label] for label in classes.listed] if score else [],
            classes=classes,
            needs_probabilities=probability_need(entries),
        )

    def output_reader(self, entries: Entries, chosen: str | None, targets: Callable[[], Any]) -> OutputReader:
        needs = ScoreNeeds(self._score_need(entries), probability_need(entries), thresholds=False)
        return ClassOutputReader(self.columns, chosen, replace(self._classes(), seen=targets().labels), needs)

    @classmethod
    def example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        (labels, scores), names = example_scores(random, rows, 3), np.array(["a", "b", "c"])
        table = {"target": names[labels], "prediction": names[scores.argmax(axis=1)]}
        task = cls(columns=Columns(prediction="prediction", score={name: name for name in "abc"}))
        return task, table | dict(zip("abc", scores.T, strict=True))

    def _classes(self) -> Classes:
        return Classes(False, spelled(self.classes or ()), self.unquoted)


@dataclass(frozen=True, kw_only=True)
class MulticlassDecoder(LabelDecoder):
    order_is_stated: bool = True

    score_syntax = "{CLASS: COLUMN, ...}"

    @property
    def contrast(self) -> ClassContrast:
        return ClassContrast(len(self.classes.listed))

    def prepared(self, prescan: Prescan) -> Self:
        """Counts are laid out by class, so the classes must be known before them."""
        if self.classes.listed:
            return replace(self, order_is_stated=not self.classes.from_scores)
        seen = prescan(self)[0].labels
        listed = {label: seen[label].spelling for label in sorted(seen, key=natural_order)}
        return replace(self, classes=replace(self.classes, listed=listed), order_is_stated=False)

    def as_constant(self, prescan: Prescan) -> Self:
        """Its scores are the shares of the classes."""
        support = prescan(self, Support())[1][0]
        return replace(self, constant=support / support.sum())

    def each_class(self) -> list[ClassContrast]:
        return [replace(self.contrast, positive=index) for index in range(self.contrast.classes)]

    def expand(self, key: str, entry: MetricEntry) -> Expansion:
        labels = list(self.classes.listed)
        if entry.class_ is not None:
            if (label := canonical(entry.class_)) not in labels:
                raise DataError(
                    f"The metric {key!r} asks for the class {entry.class_!r}, but the classes are {listing(labels)}."
                    f"{suggestion(label, labels)} If the data may lack it, list it under `classes`."
                )
            return Expansion([ClassContrast(len(labels), labels.index(label))])
        if entry.average in (None, "micro"):
            return Expansion([self.contrast])
        return ClassAverage.of(entry.metric, len(labels), weighted=entry.average == "weighted")

    def implied_parameters(self, entry: MetricEntry) -> dict[str, Any]:
        return {"classes": list(self.classes.listed)} if entry.metric.needs_class_order() else {}

    def conclude(self, profile: LabelProfile, entries: Entries) -> Conclusion:
        classes, warnings = self.classes.settled(profile.labels), []
        if rows := profile.unnormalized:
            warnings.append(f"In {rows:,} rows the class probabilities do not sum to 1. They are used as they are.")
        ordered = [key for key, entry in entries.items() if entry.metric.needs_class_order()]
        if ordered and not self.order_is_stated and len(classes) > 2 and any(natural_order(c)[0] for c in classes):
            warnings.append(
                f"{listing(ordered)} takes the classes in the order {listing(classes)}. State their order in `classes`."
            )
        return Conclusion(classes, range(len(classes)), None, profile.has_probabilities, warnings)

    def _encoded(self, coded: Coded, labels: Mapping[int, str]) -> Array:
        index = {label: index for index, label in enumerate(self.classes.listed)}
        return coded.looked_up({code: index.get(label, 0) for code, label in labels.items()}, np.int32)

    def _with_scores(self, rows: Rows, scores: list[Array]) -> Rows:
        table = read_only(np.stack(scores).T)
        labels = rows.prediction if len(rows.prediction) else read_only(table.argmax(axis=1).astype(np.int32))
        return Rows(rows.target, labels, table)
