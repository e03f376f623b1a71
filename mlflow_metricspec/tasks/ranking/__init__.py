"""Ranking: each query returns items in an order, and each item has a grade."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import Field

from ...core.base_models import NonEmptyText
from ...core.errors import DataError
from ...core.metric import MetricEntries
from ...core.notices import Notice
from ...core.rows import Array
from ...core.spec_nodes import SpecNode, SpecProblems
from ...table.arrow import is_list_type, is_text_type, to_arrow
from ...table.batch import get_column_names
from ...table.columns import Columns, find_column, require_column
from ..base import Task, collect_metrics
from ..decoder import Decoder, RowGrouping
from ..model_output import OutputReader
from ..sample import SampleColumn
from ..shared_checks import refuse_plain_functions
from . import metrics
from .charts import AtK, PerQuery
from .decoder import Judgements, QueryDecoder, Ties
from .direction import ScoreDirection, require_direction
from .outputs import RankingReader
from .starter import RankingStarter

_METRICS = collect_metrics(metrics)


class RankingColumns(Columns):
    score: NonEmptyText | None = None
    query: NonEmptyText = "query"
    item: NonEmptyText = "item"


class RankingTask(Task):
    name = "ranking"
    metrics = _METRICS
    charts = (AtK, PerQuery)
    starter = RankingStarter
    mlflow_model_type = "retriever"
    row_nouns = ("query", "queries")
    default_outputs = {"score": "score"}
    keys_locked_by_gates = ("relevant_from", "ties")
    output_reading_keys = ("score_kind",)
    auxiliary_argument = "labels"

    columns: RankingColumns = RankingColumns()
    relevant_from: float = Field(default=1, gt=0, description="Ranking: the lowest grade that counts as relevant.")
    ties: Ties = Field(
        default="average",
        description="Ranking: tied scores count by the `average` over their orders, or in `trec`'s order of the ids.",
    )
    score_kind: ScoreDirection | None = Field(
        default=None, description="Whether the highest score is the best (`positive`), or the lowest (`negative`)."
    )

    def check_spec(self, root: SpecNode, entries: MetricEntries, problems: SpecProblems) -> dict[str, Any]:
        if self.columns.prediction and self.columns.score:
            message = "name a `score` for a row for each item, or a `prediction` for a ranked list, and not both."
            problems.add(root.value["columns"].value["prediction"], message)
        refuse_plain_functions(root, entries, problems, "a QueryMetric")
        return {}

    def resolve_columns(self) -> Columns:
        named = self.columns.prediction or self.columns.score
        return self.columns if named else self.columns.model_copy(update={"score": "score", "prediction": "prediction"})

    def list_key_columns(self) -> list[str]:
        return [self.columns.query, self.columns.item]

    def guess_output_role(self, column: SampleColumn, target: SampleColumn | None, entries: MetricEntries) -> str:
        return "prediction" if column.holds_lists else "score"

    def require_target(self, names: Sequence[str]) -> str:
        return super().require_target(names) if self.auxiliary is None else ""

    def make_target_decoder(self, target: str, names: Sequence[str]) -> QueryDecoder:
        has_items = not self.columns.prediction and find_column(self.columns.item, names)
        return self._decoder(target, names, has_items or None)

    def make_decoder(self, target: str, names: Sequence[str], entries: MetricEntries) -> Decoder:
        score, prediction = self.columns.score, self.columns.prediction
        if not (score or prediction):
            is_listed = find_column("prediction", names) and not (
                find_column("score", names) and find_column(self.columns.item, names)
            )
            score, prediction = (None, "prediction") if is_listed else ("score", None)
        if prediction:
            listed = require_column(prediction, names, "the ranked lists (`columns.prediction`)")
            return replace(self._decoder(target, names, None), prediction=listed)
        scores = require_column(str(score), names, "the score (`columns.score`, or `columns.prediction` for lists)")
        if scores == target:
            raise DataError(f"Column {target!r} is named as both the target and the score.")
        require_direction(scores, self.score_kind)
        item = require_column(self.columns.item, names, "the item (`columns.item`)")
        return replace(self._decoder(target, names, item), item=item, score=scores, score_kind=self.score_kind)

    def make_output_reader(
        self, entries: MetricEntries, chosen_output: str | None, scan_targets: Callable[[], Any]
    ) -> OutputReader:
        return RankingReader(
            self.columns, chosen_output, self.score_kind, wants_scores=True, wants_labels=False, wants_lists=True
        )

    def with_predictions_column(
        self, name: str, table: Any, entries: MetricEntries, scan_targets: Callable[[], Any]
    ) -> tuple[Self, list[Notice]]:
        is_listed = is_list_type(kind := to_arrow(table[name], name).type) or is_text_type(kind)
        return self.with_columns(prediction=name if is_listed else None, score=None if is_listed else name), []

    @classmethod
    def make_example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        query = np.repeat(np.arange(rows), random.integers(2, 7, rows))
        target = random.choice(4, len(query), p=[0.5, 0.2, 0.2, 0.1])
        item = np.arange(len(query)) - np.searchsorted(query, query)
        score = np.round(target + random.normal(0, 2, len(query)))
        return cls(), {"query": query, "item": item, "target": target, "score": score}

    def _decoder(self, target: str, names: Sequence[str], item: str | None) -> QueryDecoder:
        """`item` is None where a row is a whole query."""
        key = self.columns.query if item else self.columns.id or self.columns.query
        is_needed = item or self.auxiliary is not None or key != "query"
        found = require_column(key, names, "the query (`columns.query`)") if is_needed else find_column(key, names)
        settings: dict[str, Any] = {
            "target": target,
            "id": found,
            "relevant_from": self.relevant_from,
            "ties": self.ties,
        }
        if self.auxiliary is None:
            row_grouping = RowGrouping(str(found), "query", becomes_one_row=True) if item else None
            return QueryDecoder(judgements=Judgements(target, item), row_grouping=row_grouping, **settings)
        theirs = get_column_names(self.auxiliary)
        try:
            second = require_column(key, theirs, "the query (`columns.query`)")
            judgements = Judgements(Task.require_target(self, theirs), find_column(self.columns.item, theirs))
        except DataError as error:
            raise DataError(f"In the labels: {error}") from None
        row_grouping = RowGrouping(str(found), "query", True, "labels", second, judgements.usages())
        derived = list(judgements.names_beside_the_data().values())
        return QueryDecoder(judgements=judgements, row_grouping=row_grouping, derived_columns=derived, **settings)
