"""What a model returned for a multilabel task: lists, a matrix, or a column for each label."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ...core.errors import DataError, quote_values
from ...table.arrow import is_fractional, is_list_type
from ..model_output import ModelOutput, OutputReader
from .label_sets import Layout

_ROLES = ("prediction", "score")


@dataclass
class LabelSetReader(OutputReader):
    labels: Sequence[str] = ()
    """Those that the spec names."""
    _layouts: dict[str, Layout] = field(default_factory=dict)

    has_several_targets = True

    def read(self, output: ModelOutput) -> dict[str, pa.Array]:
        if self.chosen_output or len(output.columns) == 1:
            only = output.select_prediction(self.columns, self.chosen_output)[1]
            found = {_role_of([only.flatten()] if is_list_type(only.type) else []): {None: only}}
        else:
            found = self._by_role(output) or self._by_label(output)
        columns: dict[str, pa.Array] = {}
        for role, by_label in found.items():
            names = {label: f"the model's {role}" + (f" for {label}" if label else "") for label in by_label}
            self._layouts[role] = names.get(None) or {str(label): name for label, name in names.items()}
            columns |= {names[label]: column for label, column in by_label.items()}
        return columns

    def get_task_updates(self, names: Sequence[str]) -> dict[str, Any]:
        return {"columns": self.columns.model_copy(update={role: self._layouts.get(role) for role in _ROLES})}

    def _by_role(self, output: ModelOutput) -> dict[str, dict[Any, pa.Array]]:
        """The columns that the spec names, or else those named for their role."""
        found: dict[str, dict[Any, pa.Array]] = {}
        for role, stated in zip(_ROLES, (self.columns.prediction, self.columns.score), strict=True):
            named = (
                {label: output.find_named(name) for label, name in stated.items()} if isinstance(stated, dict) else {}
            )
            if named and all(named.values()):
                found[role] = {label: one[1] for label, one in named.items() if one}
            elif listed := output.find_named(stated if isinstance(stated, str) else None, role):
                found[role] = {None: listed[1]}
        return found

    def _by_label(self, output: ModelOutput) -> dict[str, dict[Any, pa.Array]]:
        named = {label: output.find_named(label) for label in self.labels or output.names or ()}
        if output.names is None and len(self.labels) == len(output.columns):
            named = {label: ("", column) for label, column in zip(self.labels, output.columns, strict=True)}
        if not named or not all(named.values()):
            has = f"the columns {quote_values(output.names)}" if output.names else f"{len(output.columns)} columns"
            raise DataError(
                f"The model returns {has}, which are not the labels. Return a list of labels for each row, or a "
                "column for each label that is named after it, or name its columns under the spec's `columns`."
            )
        columns = {label: one[1] for label, one in named.items() if one}
        return {_role_of(list(columns.values())): columns}


def _role_of(values: Sequence[pa.Array]) -> str:
    return "score" if any(map(is_fractional, values)) else "prediction"
