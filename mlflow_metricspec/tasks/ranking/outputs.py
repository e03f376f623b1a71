"""What a model returned for a ranking: a score for each query and item, or a ranked list for each query."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ...core.errors import DataError, quote_values
from ...table.arrow import is_list_type, is_text_type
from ..model_output import PREDICTION_COLUMN, ModelOutput, OutputReader
from .direction import ScoreDirection, require_direction

_SCORE = "the model's score"


@dataclass
class RankingReader(OutputReader):
    score_kind: ScoreDirection | None
    """The spec's, until the outputs show that it does not apply to them."""

    takes_any_score = True

    def read(self, output: ModelOutput) -> dict[str, pa.Array]:
        if output.classes is not None:
            self.score_kind = None if self.score_kind == "negative" else self.score_kind  # a higher grade is better
            return {_SCORE: pa.array(_expected_grade(output))}
        named = None if self.chosen_output else output.find_named(self.columns.score, "score")  # type: ignore[arg-type]
        name, column = named or output.select_prediction(self.columns, self.chosen_output)
        if is_list_type(column.type) or is_text_type(column.type):
            return {PREDICTION_COLUMN: column}
        require_direction(name or "", self.score_kind)
        return {_SCORE: column}

    def get_task_updates(self, names: Sequence[str]) -> dict[str, Any]:
        roles = {
            role: name if name in names else None
            for role, name in (("prediction", PREDICTION_COLUMN), ("score", _SCORE))
        }
        return {"columns": self.columns.model_copy(update=roles), "score_kind": self.score_kind}


def _expected_grade(output: ModelOutput) -> Any:
    """A classifier's labels would tie most items, so its scores rank them."""
    grades = np.asarray(output.classes)
    if grades.dtype.kind not in "biuf" or (output.are_margins and len(grades) > 2):
        raise DataError(
            f"The model scores the classes {quote_values(grades.tolist())}, which gives the items no one order. "
            "Wrap it in a function that returns a score for each row."
        )
    return np.column_stack([np.asarray(column) for column in output.columns]) @ grades.astype(np.float64)
