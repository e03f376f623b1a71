"""What a model returned for one batch, and how a task gives those columns their roles."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import pyarrow as pa

from ..core.errors import DataError, listing
from ..core.notices import Notice
from ..table.batch import find_column
from ..table.roles import Columns

PREDICTION = "the model's prediction"


@dataclass(frozen=True)
class ModelOutput:
    columns: list[pa.Array]
    names: list[str] | None = None
    """None for an array, and for a frame whose columns are only numbered."""
    classes: Sequence[Any] | None = None
    """From a classifier that names them: the class that each column scores."""
    labels: pa.Array | None = None
    """That classifier's own predicted labels."""
    margins: bool = False
    """Whether its scores come from a decision function, and so are not probabilities."""

    def find(self, *wanted: str | None) -> tuple[str, pa.Array] | None:
        """The first of these columns that is there, with its name."""
        names = self.names or []
        for name in wanted:
            if name and (found := find_column(name, names)):
                return found, self.columns[names.index(found)]
        return None

    def prediction(self, columns: Columns, chosen: str | None) -> tuple[str | None, pa.Array]:
        """The only column, or the one named as the prediction. `chosen` is the call's `predictions=`."""
        if len(self.columns) == 1:
            return self.names[0] if self.names else None, self.columns[0]
        if found := self.find(chosen) if chosen else self.find(columns.prediction, "prediction"):
            return found
        has = f"the columns {listing(self.names)}" if self.names else f"{len(self.columns)} columns"
        if chosen:
            raise DataError(f"predictions={chosen!r} is not in the model's output, which has {has}.")
        raise DataError(
            f"The model returns {has}, and none is named as the prediction or the score. "
            "Name the one to evaluate under the spec's `columns`."
        )


@dataclass
class OutputReader:
    """Takes a model's outputs batch by batch. This one reads a single predicted value for each row."""

    columns: Columns
    chosen: str | None
    """The output that the caller named."""
    _: KW_ONLY
    wants_scores: bool = False
    """Whether a classifier is asked for the score of each class."""
    wants_labels: bool = True
    wants_lists: bool = False
    """Whether a matrix is one column with a list in each cell, as for several labels or a ranking."""
    notices: list[Notice] = field(default_factory=list)

    takes_any_score: ClassVar[bool] = False
    """Whether a score need only order the rows."""
    has_several_targets: ClassVar[bool] = False

    def read(self, output: ModelOutput) -> dict[str, pa.Array]:
        """The columns to keep, under names that no table has."""
        return {PREDICTION: output.prediction(self.columns, self.chosen)[1]}

    def add_notice(self, notice: Notice) -> None:
        """Keep it once, however many batches give it."""
        if notice not in self.notices:
            self.notices.append(notice)

    def check_classes(self, classes: Sequence[Any]) -> None:
        """Those of a classifier that is asked for its labels alone."""

    def settings(self, names: Sequence[str]) -> dict[str, Any]:
        """The task's fields that read the kept columns, once every row is predicted."""
        return {"columns": self.columns.model_copy(update={"prediction": PREDICTION})}
