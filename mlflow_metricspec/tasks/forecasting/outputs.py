"""What a model returned for forecasts: the point and the quantiles that the spec names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ...core.errors import DataError, quote_values
from ..model_output import PREDICTION_COLUMN, ModelOutput, OutputReader


@dataclass
class ForecastReader(OutputReader):
    quantiles: dict[str, str] = field(default_factory=dict)

    def read(self, output: ModelOutput) -> dict[str, pa.Array]:
        """A model that returns only a point has no quantiles, and never takes the table's."""
        found = {level: output.find_named(name) for level, name in self.quantiles.items()}
        columns = {_name(level): one[1] for level, one in found.items() if one}
        if columns and (lacking := [self.quantiles[level] for level, one in found.items() if not one]):
            raise DataError(f"The model returns no column {quote_values(lacking)}, which `columns.quantiles` names.")
        has_point = len(columns) < len(output.columns) or output.find_named(self.chosen_output, self.columns.prediction)
        return columns | (super().read(output) if has_point else {})

    def get_task_updates(self, names: Sequence[str]) -> dict[str, Any]:
        quantiles = {level: _name(level) for level in self.quantiles if _name(level) in names}
        roles = {"prediction": PREDICTION_COLUMN if PREDICTION_COLUMN in names else None, "quantiles": quantiles}
        return {"columns": self.columns.model_copy(update=roles), "is_from_model": True}


def _name(level: str) -> str:
    return f"the model's quantile {level}"
