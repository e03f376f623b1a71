"""The ranking task: each query returns items in an order, and each item has a relevance grade.

    __init__.py  The task with its spec keys and columns, and the reader of a model's outputs.
    decoder.py   Turns a batch of the table into one checked row for each query.
    items.py     Reads the items of each query, puts them in order, and matches them with their grades.
    id_lists.py  Reads ranked lists and relevant ids, with their padding and repeats.
    queries.py   `RankedQueries`, the outcome of that: the rank of each graded item. Every metric reads it.
    metrics.py   The built-in metrics, and `QueryMetric`, the base class of a plugin's.
    checks.py    Looks for a score that is read the wrong way round, and for incomplete judgements.
    notices.py   The kinds of notice that a ranking can give.
    charts.py    The charts `at_k` and `per_query`.
    units.py     How an example shows a query.
    starter.py   The spec that `metricspec init` proposes.

A table has either a row for each query and item, with a score, or a row for each query, with a ranked list of items.
The *judgements*, which give the items their grades, are in the same table or in a second one. The user passes that as
`labels=`, and the code knows it as the *auxiliary table*. docs/ranking.md describes both forms.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from ...core.base_models import NonEmptyText
from ...core.errors import DataError, quote_values
from ...core.metric import MetricEntries
from ...core.notices import Notice
from ...core.rows import Array, Floats
from ...core.spec_nodes import SpecNode, SpecProblems
from ...table.arrow import is_list_type, is_text_type, to_arrow
from ...table.batch import get_column_names
from ...table.columns import Columns, find_column, require_column
from ..base import Task, collect_metrics
from ..decoder import Decoder, RowGrouping
from ..model_output import PREDICTION_COLUMN, ModelOutput, OutputReader
from ..sample import SampleColumn
from ..shared_checks import refuse_plain_functions
from . import metrics
from .charts import AtK, PerQuery
from .checks import ScoreDirection, find_item_like_column, list_system_columns, require_clear_direction
from .decoder import JudgementColumns, RankingDecoder, TieHandling
from .starter import RankingStarter
from .units import QueryUnits

_METRICS = collect_metrics(metrics)
_QUERY_ROLE = "the query (`columns.query`)"
_SCORE_COLUMN = "the model's score"
"""The name under which a model's scores are added to the table."""


class RankingColumns(Columns):
    """The roles of a ranking's columns. `prediction` is a ranked list of items, and excludes `score`."""

    score: NonEmptyText | None = None
    query: NonEmptyText = "query"
    item: NonEmptyText | None = "item"
    """A table whose grades stand beside its scores needs no items. None says that it has none."""

    def list_declined_roles(self) -> list[str]:
        return [*super().list_declined_roles(), *([] if self.item else ["item"])]


class RankingTask(Task):
    """Search, retrieval or recommendation. Each metric is a mean over the queries."""

    name = "ranking"
    metrics = _METRICS
    charts = (AtK, PerQuery)
    starter = RankingStarter
    units = QueryUnits()
    mlflow_model_type = "retriever"
    row_nouns = ("query", "queries")
    default_outputs = {"score": "score"}
    keys_locked_by_gates = ("relevant_from", "ties")
    output_reading_keys = ("score_kind",)
    auxiliary_argument = "labels"

    columns: RankingColumns = RankingColumns()
    relevant_from: float = Field(default=1, gt=0, description="Ranking: the lowest grade that counts as relevant.")
    ties: TieHandling = Field(
        default="average",
        description="Ranking: `average` takes the mean over all orders of tied scores, and `trec` orders them by id.",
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
        """Return `columns`. If it names no output, both default names are filled in, since either may be read."""
        if self.columns.prediction or self.columns.score:
            return self.columns
        return self.columns.model_copy(update={"score": "score", "prediction": "prediction"})

    def list_key_columns(self) -> list[str]:
        return [name for name in (self.columns.query, self.columns.item) if name]

    def guess_output_role(self, column: SampleColumn, target: SampleColumn | None, entries: MetricEntries) -> str:
        return "prediction" if column.holds_lists else "score"

    def with_predictions_column(
        self, name: str, table: Any, entries: MetricEntries, scan_targets: Callable[[], Any]
    ) -> tuple[Self, list[Notice]]:
        if _can_hold_lists(to_arrow(table[name], name)):
            return self.with_columns(prediction=name, score=None), []
        return self.with_columns(prediction=None, score=name), []

    def make_output_reader(
        self, entries: MetricEntries, chosen_output: str | None, scan_targets: Callable[[], Any]
    ) -> OutputReader:
        return RankingOutputReader(
            self.columns, chosen_output, self.score_kind, wants_scores=True, wants_labels=False, wants_lists=True
        )

    def require_target(self, names: Sequence[str]) -> str:
        """Return the column of the grades, or "" if they come from the labels."""
        if self.auxiliary is not None:
            return ""
        try:
            return super().require_target(names)
        except DataError as error:
            raise DataError(f"{error} If the judgements are in another table, pass labels= (--labels).") from None

    def make_target_decoder(self, target: str, names: Sequence[str]) -> RankingDecoder:
        item = None if self.columns.prediction else self._find_item(names)
        if item is None and self._reads_lists(names):
            return self._make_judgement_decoder(target, names, item, has_item_rows=False)
        if item or self.columns.score or find_column("score", names):
            return self._make_judgement_decoder(target, names, item, has_item_rows=True)
        # With neither items nor outputs, only the rows of a query can show which form the table has.
        may_have_item_rows = self.columns.id is None and find_column(self.columns.query, names) is not None
        decoder = self._make_judgement_decoder(target, names, item, may_have_item_rows)
        if may_have_item_rows and self.auxiliary is None:
            return replace(decoder, judgements=replace(decoder.judgements, has_grades=None))
        return decoder

    def make_decoder(self, target: str, names: Sequence[str], entries: MetricEntries) -> Decoder:
        if self._reads_lists(names):
            lists = self.columns.prediction or "prediction"
            prediction = require_column(lists, names, "the ranked lists (`columns.prediction`)")
            decoder = self._make_judgement_decoder(target, names, item=None, has_item_rows=False)
            return replace(decoder, prediction=prediction)

        score_role = "the score (`columns.score`, or `columns.prediction` for lists)"
        score = require_column(self.columns.score or "score", names, score_role)
        if score == target:
            raise DataError(f"Column {target!r} is named as both the target and the score.")
        require_clear_direction(score, self.score_kind)
        item = self._require_item_if_needed(names)
        decoder = self._make_judgement_decoder(target, names, item, has_item_rows=True)
        if item is None and self.columns.item:  # `item: null` vouches for the table
            columns_with_roles = {target, score, decoder.id}
            system_columns = [name for name in list_system_columns(names) if name not in columns_with_roles]
            decoder = replace(decoder, system_columns=system_columns)
        return replace(decoder, item=item, score=score, score_kind=self.score_kind)

    @classmethod
    def make_example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        query = np.repeat(np.arange(rows), random.integers(2, 7, rows))
        target = random.choice(4, len(query), p=[0.5, 0.2, 0.2, 0.1])
        item = np.arange(len(query)) - np.searchsorted(query, query)  # 0, 1, 2… within each query
        score = np.round(target + random.normal(0, 2, len(query)))  # rounded, so that there are ties
        return cls(), {"query": query, "item": item, "target": target, "score": score}

    def _reads_lists(self, names: Sequence[str]) -> bool:
        """Return whether to read a ranked list for each query, and not a score for each item."""
        if self.columns.prediction or self.columns.score:
            return bool(self.columns.prediction)
        if find_column("prediction", names) is None:
            return False
        return find_column("score", names) is None or self._find_item(names) is None

    def _find_item(self, names: Sequence[str]) -> str | None:
        return find_column(self.columns.item, names) if self.columns.item else None

    def _require_item_if_needed(self, names: Sequence[str]) -> str | None:
        """Return the column of items in a table of scores, or None if it has none and nothing needs the items' ids."""
        if self.auxiliary is not None:
            purpose = ", by which the labels are matched"
        elif self.ties == "trec":
            purpose = ", by which `ties: trec` orders tied scores"
        elif self.columns.item in ("item", None):
            return self._find_item(names)
        else:
            purpose = ""
        if self.columns.item is None:
            raise DataError(f"`columns.item` is null. Name the column of the items{purpose}.")
        return require_column(self.columns.item, names, f"the item (`columns.item`){purpose}")

    def _make_judgement_decoder(
        self, target: str, names: Sequence[str], item: str | None, has_item_rows: bool
    ) -> RankingDecoder:
        """Return a decoder that reads the queries and their judgements, but none of the model's outputs.

        `item` is the data's column of items, if it has one. `has_item_rows` is False if it has a row for each query.
        """
        query_name = self.columns.query
        if not has_item_rows and self.columns.id:
            query_name = self.columns.id
        # Lists that stand beside their judgements need no column of queries, unless the spec names one.
        if has_item_rows or self.auxiliary is not None or query_name != "query":
            query: str | None = require_column(query_name, names, _QUERY_ROLE)
        else:
            query = find_column(query_name, names)

        decoder = RankingDecoder(
            target=target,
            id=query,
            judgements=JudgementColumns(target, item, has_grades=has_item_rows),
            row_grouping=RowGrouping(str(query), "query", becomes_one_row=True) if has_item_rows else None,
            relevant_from=self.relevant_from,
            ties=self.ties,
        )
        return decoder if self.auxiliary is None else self._take_judgements_from_labels(decoder, query_name)

    def _take_judgements_from_labels(self, decoder: RankingDecoder, query_name: str) -> RankingDecoder:
        """Return a copy of the decoder that reads the judgements from the labels, and not from the data."""
        names_in_labels = get_column_names(self.auxiliary)
        try:
            query_in_labels = require_column(query_name, names_in_labels, _QUERY_ROLE)
            target = super().require_target(names_in_labels)
            item = self._find_item(names_in_labels)
        except DataError as error:
            raise DataError(f"In the labels: {error}") from None
        other_names = [name for name in names_in_labels if name not in (query_in_labels, target)]
        item_like_column = None if item else find_item_like_column(other_names)
        judgements = JudgementColumns(target, item, has_grades=item is not None, item_like_column=item_like_column)
        row_grouping = RowGrouping(
            str(decoder.id),
            "query",
            becomes_one_row=True,
            auxiliary_name="labels",
            auxiliary_key=query_in_labels,
            auxiliary_columns=judgements.usages,
        )
        derived_columns = list(judgements.qualified_names.values())
        return replace(decoder, judgements=judgements, row_grouping=row_grouping, derived_columns=derived_columns)


@dataclass
class RankingOutputReader(OutputReader):
    """Reads what a model returned: a score for each query and item, or a ranked list for each query."""

    columns: RankingColumns
    score_kind: ScoreDirection | None
    """The spec's `score_kind`. `read` clears "negative" for a classifier, to whose expected grades it cannot apply."""

    takes_any_score = True

    def read(self, output: ModelOutput) -> dict[str, pa.Array]:
        if output.classes is not None:
            if self.score_kind == "negative":
                self.score_kind = None  # a higher grade is always better
            return {_SCORE_COLUMN: pa.array(_compute_expected_grades(output))}

        named_score = None if self.chosen_output else output.find_named(self.columns.score, "score")
        name, column = named_score or output.select_prediction(self.columns, self.chosen_output)
        if _can_hold_lists(column):
            return {PREDICTION_COLUMN: column}
        require_clear_direction(name or "", self.score_kind)
        return {_SCORE_COLUMN: column}

    def get_task_updates(self, names: Sequence[str]) -> dict[str, Any]:
        roles = {
            "prediction": PREDICTION_COLUMN if PREDICTION_COLUMN in names else None,
            "score": _SCORE_COLUMN if _SCORE_COLUMN in names else None,
        }
        return {"columns": self.columns.model_copy(update=roles), "score_kind": self.score_kind}


def _can_hold_lists(column: pa.Array) -> bool:
    """Return whether the column has a list type, or is text, in which a list may be written as JSON."""
    return is_list_type(column.type) or is_text_type(column.type)


def _compute_expected_grades(output: ModelOutput) -> Floats:
    """Return Σ grade × score for each row, from a classifier whose classes are the grades.

    The classifier's predicted labels would tie most items, so this ranks them instead.
    """
    grades = np.asarray(output.classes)
    are_numbers = grades.dtype.kind in "biuf"
    if not are_numbers or (output.are_margins and len(grades) > 2):
        raise DataError(
            f"The model scores the classes {quote_values(grades.tolist())}, which gives the items no one order. "
            "Wrap it in a function that returns a score for each row."
        )
    class_scores = np.column_stack([np.asarray(column) for column in output.columns])
    return np.asarray(class_scores @ grades.astype(np.float64))
