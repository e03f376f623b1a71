"""The units of ratings, for the rows behind a number: the questions or, in a table without ids, the rows."""

import numpy as np

from ...core.amounts import name_amount
from ...core.metric import Metric
from ...core.rows import Array, Floats, Rows
from ...result.examples import Unit
from ...table.row_groups import KeyColumns
from ..decoder import Decoder, RowGrouping
from ..units import Description, ShownModel, Units
from .metrics import RatingMetric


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
        """Return no target, and as the outputs the plain mean of each rated column over the samples that count.

        A column is read as by the first metric that names it, so its `grades` and its `missing_as` hold.
        """
        means_by_column = {}
        for entry in model.entries.values():
            for column, ratings in _read_rated_columns(entry.metric, rows).items():
                if column not in means_by_column:
                    counts = np.add.reduceat(~np.isnan(ratings), bounds[:-1], dtype=np.int64)
                    means_by_column[column] = np.add.reduceat(np.nan_to_num(ratings), bounds[:-1]) / counts
        return [
            Description(None, {column: float(means[unit]) for column, means in means_by_column.items()})
            for unit in range(len(bounds) - 1)
        ]


def _read_rated_columns(metric: Metric, rows: Rows) -> dict[str, Floats]:
    """Return the ratings that a metric reads, by their column, with NaN for those that do not count."""
    if isinstance(metric, RatingMetric):
        return {metric.column: metric.make_term()(rows)}
    return {
        column: rows.amounts[name_amount(column, statistic.grades)]
        for statistic in metric.statistics()
        for column in statistic.outputs
    }
