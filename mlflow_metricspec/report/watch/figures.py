"""Chooses the pictures of a watch, and draws them.

`charts.canvas` loads matplotlib, which is slow, so it is imported only in the function that renders.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from ...charts.style import Figure
from ...charts.wording import describe_metric, escape_control_characters
from ...monitoring.records import Watch
from ..document import Picture
from ..drawing import draw_styled_figures, list_full_names
from .answers import list_metrics
from .drift_charts import draw_distribution, draw_drift_map
from .metric_lines import draw_metric
from .moves import list_moves

_MAX_DISTRIBUTIONS = 12  # the page has a table for every moved column


class ChartKey(NamedTuple):
    """Which picture of a watch is meant: a metric's line, the map of drift, or a column's distribution."""

    kind: Literal["metric", "drift", "column"]
    subject: str = ""
    """The name of the metric or the column."""

    @property
    def name(self) -> str:
        """The picture's name for users: "metric.roc_auc", "drift" or "column.income"."""
        return f"{self.kind}.{self.subject}" if self.subject else self.kind


def draw_pictures(watch: Watch) -> dict[ChartKey, Picture]:
    """Return the figures of `draw_figures` as PNG, each with a description for a reader who cannot see it."""
    from ...charts.canvas import render_png

    png_by_key = {key: render_png(figure) for key, figure in draw_figures(watch)}
    return {key: Picture(png, _describe(watch, key), list_full_names(png)) for key, png in png_by_key.items()}


def draw_figures(watch: Watch) -> Iterator[tuple[ChartKey, Figure]]:
    """Yield a matplotlib figure for each metric, one for the map of drift, and one for each column that moved most."""
    moves = list_moves(watch)
    drawers: dict[ChartKey, Callable[[Figure], None]] = {}
    for metric in list_metrics(watch):
        drawers[ChartKey("metric", metric)] = partial(draw_metric, watch=watch, metric=metric)
    if watch.columns:
        drawers[ChartKey("drift")] = partial(draw_drift_map, watch=watch, moves=moves)
    for move in moves[:_MAX_DISTRIBUTIONS]:
        drawers[ChartKey("column", move.column)] = partial(draw_distribution, watch=watch, move=move)

    bin_names = [name for column in watch.columns.values() for name in column.bins]
    definitions = [describe_metric(watch, metric) for metric in watch.metric_info]
    return draw_styled_figures(drawers, "".join([*definitions, *watch.columns, *watch.adjust_for, *bin_names]))


def _describe(watch: Watch, key: ChartKey) -> str:
    subject = escape_control_characters(key.subject)
    if key.kind == "metric":
        return f"{subject} in each {watch.period}, beside the reference"
    if key.kind == "column":
        return f"The distribution of {subject} beside the reference's"
    return f"A map of drift by column and {watch.period}"
