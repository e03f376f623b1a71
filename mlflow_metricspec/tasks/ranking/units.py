"""The units of a ranking, for the rows behind a number: its queries, each of which the decoder has made one row."""

from itertools import pairwise

from ...core.rows import Array, Rows
from ...result.examples import Unit
from ..decoder import Decoder
from ..units import Description, ShownModel, Units
from .queries import NOT_RETURNED, RankedQueries


class QueryUnits(Units):
    """A query's natural loss is the negative of its value of the spec's first metric."""

    def get_unit(self, decoder: Decoder, id_column: str | None) -> Unit:
        return "query"

    def describe(self, rows: Rows, bounds: Array, model: ShownModel) -> list[Description]:
        """Return each query's number of relevant items, and the ranks of those that it returned.

        Items whose scores tie all have the best of their ranks.
        """
        queries: RankedQueries = rows.detail
        is_hit = (queries.grades >= queries.relevant_from) & (queries.items_above < NOT_RETURNED)
        descriptions = []
        for relevant_count, (start, end) in zip(rows.target.tolist(), pairwise(queries.bounds), strict=True):
            ranks = queries.items_above[start:end][is_hit[start:end]] + 1
            descriptions.append(Description(int(relevant_count), {"relevant_ranks": ranks.tolist()}))
        return descriptions
