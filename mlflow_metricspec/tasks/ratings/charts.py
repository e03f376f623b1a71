"""The charts of the ratings task: `rating_distribution` and `wins`.

The table of `rating_distribution` has a row for each bin of each rated column. A column with few distinct values gets a
bin for each value, whose `from` and `to` are equal. Any other column gets bins of equal width.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...charts.artifact import Artifact, Setting
from ...charts.style import (
    BLUE,
    RED,
    Axes,
    Figure,
    add_thousands_separators,
    finish_figure,
    make_labels,
    make_run_labels,
    stack_panels,
)
from ...charts.tables import ChartTable, choose_size_heading, to_cells
from ...charts.wording import format_number
from ...core.rows import Floats
from ...core.statistic import ScanResult, Statistic
from ...result.model import Result
from ...result.records import Chart
from ...statistics.distribution import SortedValues, find_run_starts
from ...statistics.quantile import Quantile
from ..unit_chart import UnitChart
from .metrics import RatingMetric, RatingTerm

_MAX_DISTINCT_VALUES = 12  # more are put into bins
_BINS = 24
_MAX_PANELS = 8
_PANEL_HEIGHT = 1.05  # inches
_PANEL_GAP = 0.65  # inches


class RatingDistribution(Artifact):
    """The share of the rows with each value of a rated column or, if it has many values, in each bin of them."""

    name = "rating_distribution"
    tasks = ("ratings",)
    by_default = True

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return [_SortedRatings(term, **term.statistic_options) for term in _list_rating_terms(setting)]

    def chart(self, setting: Setting, *sorted_columns: SortedValues) -> Chart | None:
        if not sorted_columns:  # the spec has only a plugin's metrics
            return None
        table: ChartTable = {"column": [], "from": [], "to": [], "share": []}
        for term, ratings in zip(_list_rating_terms(setting), sorted_columns, strict=True):
            histogram = _make_histogram(ratings)
            table["column"] += [term.column] * len(histogram.shares)
            table["from"] += to_cells(histogram.lows)
            table["to"] += to_cells(histogram.highs)
            table["share"] += to_cells(histogram.shares)
        return Chart(table=table)

    def draw(self, figure: Figure, result: Result) -> None:
        """Draw a panel for each rated column, with the baseline's ratings beside the candidate's."""
        candidate_histograms = _read_histograms(result.charts[self.name])
        baseline_histograms = {}
        baselines = []
        if result.baseline and self.name in result.baseline.charts:
            baseline_histograms = _read_histograms(result.baseline.charts[self.name])
            baselines = [result.baseline]
        run_labels = make_run_labels(result, baselines)
        styles = [{"color": colour, "label": label} for colour, label in zip((BLUE, RED), run_labels, strict=False)]

        columns = list(candidate_histograms)
        panels, height = stack_panels(figure, [_PANEL_HEIGHT] * min(len(columns), _MAX_PANELS), _PANEL_GAP)
        for axes, column, title in zip(panels, columns, make_labels(columns, 60), strict=False):
            histograms = [candidate_histograms[column]]
            if column in baseline_histograms:
                histograms.append(baseline_histograms[column])
            if all(histogram.has_single_values for histogram in histograms):
                _plot_bars(axes, histograms, styles)
            else:
                _plot_on_numeric_axis(axes, histograms, styles)
            axes.set_title(title, loc="left", size=9)
            axes.yaxis.set_major_formatter("{x:.0%}")

        subtitle = f"The share of the {choose_size_heading(result)} with each value."
        if len(panels) < len(columns):
            subtitle += f" The first {len(panels)} of {len(columns)} are shown."
        finish_figure(figure, "Ratings", subtitle, height=height, above=0.25, below=0.35)


class Wins(UnitChart):
    """The mean rating of each question or, with a baseline, the wins, ties and losses against it."""

    name = "wins"
    tasks = ("ratings",)
    unit = "question"
    units = "questions"


class _SortedRatings(Quantile):
    """A statistic that gathers the ratings as a quantile does, but gives the chart all of them, as `SortedValues`."""

    def estimate(self, scan_result: ScanResult) -> Any:
        return scan_result.summary.sorted


class _Histogram(NamedTuple):
    """The bins of one model's ratings in one column. Each array has the shape (bins,)."""

    lows: Floats
    highs: Floats
    shares: Floats

    @property
    def has_single_values(self) -> bool:
        """Whether each bin is one value, and not a range."""
        return bool((self.lows == self.highs).all())


def _list_rating_terms(setting: Setting) -> list[RatingTerm]:
    """Return a term for each rated column. If several metrics name a column, it is read as the last one does."""
    metrics = [metric for metric in setting.metrics.values() if isinstance(metric, RatingMetric)]
    term_by_column = {metric.column: metric.make_term() for metric in metrics}
    return list(term_by_column.values())


def _make_histogram(ratings: SortedValues) -> _Histogram:
    lows, highs = _choose_bins(ratings)
    weight_at_least = ratings.sum_weight_at_least(lows)
    shares = -np.diff(weight_at_least, append=0) / ratings.total
    return _Histogram(lows, highs, shares)


def _choose_bins(ratings: SortedValues) -> tuple[Floats, Floats]:
    """Return the low end and the high end of each bin."""
    if ratings.is_exact:
        first_indexes = find_run_starts(ratings.values)
        if len(first_indexes) <= _MAX_DISTINCT_VALUES:
            distinct_values = ratings.values[first_indexes]
            return distinct_values, distinct_values
    edges = np.linspace(ratings.values[0], ratings.highs[-1], _BINS + 1)
    return edges[:-1], edges[1:]


def _read_histograms(chart: Chart) -> dict[str, _Histogram]:
    """Return the stored histogram of each rated column."""
    column_of_bin = np.array(chart.table["column"])
    numbers = np.array([chart.table["from"], chart.table["to"], chart.table["share"]], float)
    return {column: _Histogram(*numbers[:, column_of_bin == column]) for column in dict.fromkeys(chart.table["column"])}


def _plot_bars(axes: Axes, histograms: Sequence[_Histogram], styles: Sequence[dict[str, Any]]) -> None:
    """Draw a group of bars for each value that occurs, with a bar for each model. The values are evenly spaced."""
    values = np.unique(np.concatenate([histogram.lows for histogram in histograms]))
    bar_width = 0.7 / len(histograms)
    for index, (histogram, style) in enumerate(zip(histograms, styles, strict=False)):
        offset = (index - (len(histograms) - 1) / 2) * bar_width
        axes.bar(values.searchsorted(histogram.lows) + offset, histogram.shares, bar_width, **style)
    axes.set_xticks(range(len(values)), [format_number(value) for value in values.tolist()])
    axes.grid(axis="x", visible=False)


def _plot_on_numeric_axis(axes: Axes, histograms: Sequence[_Histogram], styles: Sequence[dict[str, Any]]) -> None:
    """Draw the candidate's histogram filled and the baseline's as an outline. Single values become vertical lines."""
    # The two models' bins differ in width, so all heights are scaled to the width of the candidate's.
    candidate = histograms[0]
    common_width = (candidate.highs[-1] - candidate.lows[0]) / _BINS or 1.0
    for histogram, style in zip(histograms, styles, strict=False):
        lows, highs, shares = histogram
        if histogram.has_single_values:
            axes.vlines(lows, 0, shares, **style)
        else:
            heights = shares * common_width / (highs - lows)
            axes.stairs(heights, [*lows, highs[-1]], fill=histogram is candidate, linewidth=1.4, **style)
    add_thousands_separators(axes.xaxis)
