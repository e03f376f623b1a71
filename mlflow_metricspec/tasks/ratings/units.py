"""The units of ratings, for the rows behind a number: the questions or, in a table without ids, the rows."""

import numpy as np

from ...core.amounts import name_amount
from ...core.rows import Array, Rows
from ...result.examples import Unit
from ...table.row_groups import KeyColumns
from ..decoder import Decoder, RowGrouping
from ..units import Description, ShownModel, Units


class QuestionUnits(Units):
    """A question's natural loss is by the spec's first metric that has a better direction, over all its samples."""

    def get_unit(self, decoder: Decoder, id_column: str | None) -> Unit:
        return "question" if id_column else "row"

    def get_row_grouping(self, decoder: Decoder, id_column: str | None) -> RowGrouping | None:
        if id_column is None:
            return None
        key = KeyColumns((id_column,), "question", may_be_missing=True)
        return RowGrouping(id_column, "question", key_sources=(key,))

    def describe(self, rows: Rows, bounds: Array, model: ShownModel) -> list[Description]:
        """Return no target, and as the outputs the plain mean of each rated column over the samples that have it."""
        statistics = [statistic for entry in model.entries.values() for statistic in entry.metric.statistics()]
        means_by_column = {}
        for statistic in statistics:
            for column in statistic.outputs:
                ratings = rows.amounts[name_amount(column, statistic.grades)]
                counts = np.add.reduceat(~np.isnan(ratings), bounds[:-1], dtype=np.int64)
                means_by_column[column] = np.add.reduceat(np.nan_to_num(ratings), bounds[:-1]) / counts
        return [
            Description(None, {column: float(means[unit]) for column, means in means_by_column.items()})
            for unit in range(len(bounds) - 1)
        ]
