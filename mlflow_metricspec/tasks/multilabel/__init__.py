"""Multilabel classification: a row has any number of the labels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from ...core import limits
from ...core.base_models import NonEmptyText
from ...core.errors import DataError, quote_values
from ...core.labels import Label, value_to_text
from ...core.metric import Metric, MetricEntries, MetricEntry
from ...core.notices import Notice
from ...core.rows import Array
from ...core.spec_nodes import SpecNode, SpecProblems
from ...result.model import Result
from ...statistics.counts import Outcomes
from ...table.arrow import is_fractional, is_list_type, to_arrow
from ...table.columns import Columns, find_column, list_role_columns, require_column
from ..base import Task
from ..classification.charts.heights import curve_heights
from ..classification.stored_checks import check_stored_values
from ..decoder import Decoder
from ..model_output import OutputReader
from ..sample import SampleColumn
from .charts import Labels
from .decoder import LabelSetDecoder
from .label_sets import Layout
from .metrics import HammingLoss
from .outputs import LabelSetReader
from .starter import MultilabelStarter

_ROLES = ("target", "prediction", "score")
_ByLabel = Annotated[dict[str, NonEmptyText], Field(min_length=1, max_length=limits.SCORED_CLASSES)]


class LabelColumnRoles(Columns):
    target: NonEmptyText | _ByLabel = "target"  # type: ignore[assignment]
    prediction: NonEmptyText | _ByLabel | None = None  # type: ignore[assignment]
    score: NonEmptyText | _ByLabel | None = None


class Multilabel(Task):
    name = "multilabel"
    metrics = (HammingLoss,)
    charts = (Labels,)
    starter = MultilabelStarter
    mlflow_model_type = "classifier"
    default_outputs = {"prediction": "prediction", "score": "score"}
    metric_entry_keys = ("average", "class", "threshold")
    unlogged_parameters = ("multi_class", "the number of `classes`")
    keys_locked_by_gates = ("classes",)
    output_reading_keys = ("classes", "score_kind")

    columns: LabelColumnRoles = LabelColumnRoles()
    classes: Annotated[tuple[Label, ...], Field(min_length=1, max_length=limits.SCORED_CLASSES)] | None = Field(
        default=None, description="Every label, in the order of a model's outputs. Any other is an error."
    )
    threshold: float | None = Field(default=None, description="A row has each label whose score >= threshold.")
    score_kind: Literal["logit"] | None = Field(default=None, description="`logit` applies the sigmoid to each score.")

    @classmethod
    def make_entry(cls, metric: Metric, stated: Mapping[str, SpecNode], problems: SpecProblems) -> MetricEntry:
        threshold, average, label = map(stated.get, ("threshold", "average", "class"))
        if threshold and "prediction" not in metric.get_output_kinds():
            problems.add(threshold, f"{metric.name} reads scores here, not predicted labels, so takes no threshold.")
        if (node := average or label) and not metric.is_per_class():
            problems.add(node, f"{metric.name} covers all labels at once, so takes no `average` or `class`.")
        elif average and label:
            problems.add(label, "state `average` or `class`, not both.")
        elif average and average.value == "samples" and list(metric.statistics()) != [Outcomes()]:
            problems.add(average, f"`samples` is for metrics of predicted labels, and {metric.name} reads more.")
        chosen: Any = average.value if average else "macro" if metric.is_per_class() and not label else None
        return MetricEntry(metric, threshold and float(threshold.value), chosen, label and _label(label, problems))  # type: ignore[arg-type]

    def check_spec(self, root: SpecNode, entries: MetricEntries, problems: SpecProblems) -> dict[str, Any]:
        stated = [value_to_text(_label(node, problems)) for node in root.value["classes"].items] if self.classes else []
        if len(set(stated)) < len(stated):
            problems.add(root.value["classes"], "a label is listed twice.")
        for role, layout in self._by_label().items():
            node = root.value["columns"].value[role]
            for key, item in node.entries.items():
                _label(item.with_value(key), problems, item.raw_key)
            if len(layout) < len(node.entries) or layout.keys() != set(self._labels()):
                problems.add(node, f"it must have one column for each of the labels {quote_values(self._labels())}.")
        for key in (key for key, entry in entries.items() if entry.metric.is_pairwise()):
            problems.add(
                root.value["metrics"].value[key], "labels that overlap cannot be set against each other (ovo)."
            )
        return {}

    def normalize_settings(self) -> dict[str, Any]:
        """The order of the labels is that of a model's outputs."""
        found = super().normalize_settings()
        return found | {"classes": self._labels(), "columns": found["columns"] | self._by_label()}

    def with_target_from(self, column: str, y_column_names: Sequence[str]) -> Self:
        """The model was fitted on such a `y`, so the order of its columns is that of the model's outputs."""
        label_of = {name: label for label, name in self._by_label().get("target", {}).items()}
        named, stated = [label_of.get(name) or value_to_text(name) for name in y_column_names], self._labels()
        labels = named if named and (not stated or set(named) == set(stated)) else stated
        return self.with_columns(target=column).model_copy(update={"classes": tuple(labels) or None})

    def guess_output_role(self, column: SampleColumn, target: SampleColumn | None, entries: MetricEntries) -> str:
        vectors = column.vectors if column.holds_lists else None
        return "score" if vectors is not None and (vectors % 1).any() else "prediction"

    def require_target(self, names: Sequence[str]) -> str:
        return "" if "target" in self._by_label() else super().require_target(names)

    def make_target_decoder(self, target: str, names: Sequence[str]) -> LabelSetDecoder:
        truth, labels = target or self._layout("target", names), self._labels()
        is_listed = bool(self.classes or isinstance(self.columns.target, dict))
        return LabelSetDecoder(target=target, truth=truth, labels=labels, are_listed=is_listed)

    def make_decoder(self, target: str, names: Sequence[str], entries: MetricEntries) -> Decoder:
        task = self
        if not (self.columns.prediction or self.columns.score):
            score = find_column("score", names)
            task = self.with_columns(
                score=score, prediction=find_column("prediction", names) or (None if score else "prediction")
            )
        scores = task._layout("score", names) if task.columns.score else None
        is_overruled = self.threshold is not None and scores is not None
        predicted = task._layout("prediction", names) if task.columns.prediction and not is_overruled else None
        decoder = self.make_target_decoder(target, names)
        if both := set(list_role_columns(decoder.truth)) & {*list_role_columns(predicted), *list_role_columns(scores)}:
            raise DataError(f"Column {min(both)!r} is named as both a target and an output of the model.")
        if self.threshold is not None and scores is None:
            raise decoder.make_no_scores_error("`threshold`")
        is_logit = self.score_kind == "logit"
        return replace(
            decoder, predicted=predicted, scores=scores, are_logits=is_logit, stated_threshold=self.threshold
        )

    def make_output_reader(
        self, entries: MetricEntries, chosen_output: str | None, scan_targets: Callable[[], Any]
    ) -> OutputReader:
        return LabelSetReader(self.columns, chosen_output, self._labels(), wants_scores=True, wants_lists=True)

    def with_predictions_column(
        self, name: str, table: Any, entries: MetricEntries, scan_targets: Callable[[], Any]
    ) -> tuple[Self, list[Notice]]:
        values = to_arrow(table[name], name)
        if is_list_type(values.type) and is_fractional(pa.array([], values.type.value_type)):
            return self.with_columns(prediction=None, score=name), []
        return self.with_columns(prediction=name), []

    @classmethod
    def check_stored_result(cls, result: Result) -> Iterator[Notice]:
        return check_stored_values(result)

    @classmethod
    def read_curves(cls, result: Result) -> Iterator[tuple[str, str | None, list[float]]]:
        return curve_heights(result)

    @classmethod
    def make_example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        scores = random.integers(1, 20, (3, rows)) / 20
        table = {
            f"true_{label}": one.astype(int)
            for label, one in zip("abc", random.random((3, rows)) < scores, strict=True)
        }
        table |= {f"score_{label}": one for label, one in zip("abc", scores, strict=True)}
        target, score = ({label: f"{role}_{label}" for label in "abc"} for role in ("true", "score"))
        return cls(columns=LabelColumnRoles(target=target, score=score)), table

    def _by_label(self) -> dict[str, dict[str, str]]:
        """The roles that have a column for each label."""
        roles = ((role, getattr(self.columns, role)) for role in _ROLES)
        return {
            role: {value_to_text(key): name for key, name in one.items()}
            for role, one in roles
            if isinstance(one, dict)
        }

    def _labels(self) -> list[str]:
        """Those that the spec names."""
        return [value_to_text(label) for label in self.classes or next(iter(self._by_label().values()), ())]

    def _layout(self, role: str, names: Sequence[str]) -> Layout:
        if (by_label := self._by_label().get(role)) is None:
            return require_column(getattr(self.columns, role), names, f"the {role} (`columns.{role}`)")
        if by_label.keys() != set(self._labels()):
            raise DataError(
                f"There is a {role} for {quote_values(by_label)}, but the labels are {quote_values(self._labels())}."
            )
        return {label: require_column(name, names, f"the {role} of {label!r}") for label, name in by_label.items()}


def _label(node: SpecNode, problems: SpecProblems, typed: str | None = None) -> Any:
    """Labels are text, so the codes `1.10` and `01` must not pass through a number."""
    if (
        isinstance(node.value, int | float)
        and (typed := typed or node.raw_text)
        and value_to_text(typed) != value_to_text(node.value)
    ):
        problems.add(node, f"YAML reads {typed} as the number {node.value}. Put it in quotes.")
    return node.value
