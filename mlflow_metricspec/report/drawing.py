"""Draws a result's charts, and the picture of a ranking of models. It also gives the tables behind the charts.

A result stores only each chart's numbers. They are drawn by the chart's class, an `Artifact`, which may belong to a
plugin that is not installed here. Such a chart has no picture, but still has its table.

`charts.canvas` loads matplotlib, which is slow, so it is imported only in the functions that draw.
"""

import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from ..analysis.leaderboard import Leaderboard
from ..charts.artifact import Artifact, Listing, ListingArtifact, OverlayArtifact
from ..charts.style import (
    BLUE,
    GREEN,
    GUIDE_LINE,
    INK,
    MUTED,
    RING_MARKER,
    Figure,
    add_thousands_separators,
    estimate_label_width,
    finish_figure,
    make_label,
    make_labels,
    set_row_labels,
)
from ..charts.wording import describe_direction, is_weighted
from ..core.errors import quote_values
from ..plugins import registry
from ..plugins.registry import PluginErrorContext
from ..result.model import Result

logger = logging.getLogger("mlflow_metricspec")

WEIGHTED_REMARK = "The data is weighted."

_Key = TypeVar("_Key")

# The marker, its colour and its text in the legend, for each standing of a model on the board.
_STYLE_BY_STANDING = {
    "best": ("D", GREEN, "Best"),
    "tied": ("o", BLUE, "Cannot be told from it"),
    "worse": ("s", MUTED, "Worse"),
}
_STYLE_OF_UNKNOWN_STANDING = ("o", INK, "")
_INCHES_PER_MODEL = 0.28


def draw_pictures(results: Sequence[Result], run_name: str | None = None) -> dict[str, bytes]:
    """Return the charts of `draw_figures` as PNG, by name."""
    from ..charts.canvas import render_png

    pictures = {}
    for name, figure in draw_figures(results, run_name):
        with _error_context(name):
            pictures[name] = render_png(figure)
    return pictures


def draw_figures(results: Sequence[Result], run_name: str | None = None) -> Iterator[tuple[str, Figure]]:
    """Yield the name and the matplotlib figure of each of a model's charts whose plugin is installed.

    Args:
        results: The model's result, once for each baseline. A chart that can do so overlays all the baselines.
        run_name: What the figures call the model. By default, the result's title.
    """
    candidate = results[0].with_fields(title=run_name or results[0].title)
    baselines = [result.baseline for result in results if result.baseline]

    def draw_chart(name: str, artifact: Artifact, figure: Figure) -> None:
        figure.set_label(candidate.title or "")
        figure.set_layout_engine("constrained")  # for a plugin's chart, which does not call `finish_figure`
        with _error_context(name):
            if isinstance(artifact, OverlayArtifact):
                artifact.draw_with_baselines(figure, candidate, baselines)
            else:
                artifact.draw(figure, candidate)

    drawers = {}
    for name in candidate.charts:
        with _error_context(name):
            artifact = _make_artifact(candidate, name)
        if artifact is not None:
            drawers[name] = partial(draw_chart, name, artifact)

    possible_texts = [
        candidate.model_dump(include={"spec", "data", "charts", "metric_info"}),
        candidate.title,
        [fold.name for fold in candidate.cross_validation.folds] if candidate.cross_validation else [],
        [baseline.title for baseline in baselines],
    ]
    names = json.dumps(possible_texts, ensure_ascii=False, default=str)
    yield from draw_styled_figures(drawers, names, remark=WEIGHTED_REMARK if is_weighted(candidate) else "")


def draw_styled_figures(
    drawers: Mapping[_Key, Callable[[Figure], None]], names: str, remark: str = ""
) -> Iterator[tuple[_Key, Figure]]:
    """Yield each key with a new figure on which its function has drawn, and warn once of names that cannot be drawn.

    Args:
        drawers: For each figure, the function that draws on it.
        names: A text with every character that could appear in the figures, by which the fonts are chosen.
        remark: A sentence to add to each figure's subtitle.
    """
    from ..charts.canvas import StyledFigure, choose_fonts, list_undrawable_texts, use_style

    fonts = choose_fonts(names)
    undrawable_texts: list[str] = []
    for key, draw in drawers.items():
        with use_style(fonts):
            figure = StyledFigure()
            figure.fonts = fonts
            figure.remark = remark
            draw(figure)
            undrawable_texts += list_undrawable_texts(figure)
        yield key, figure
    _warn_of_missing_fonts(undrawable_texts)


def list_full_names(png: bytes) -> list[tuple[str, str]]:
    """Return the label and the full name of everything that one of our pictures does not name in full."""
    from ..charts.canvas import read_full_names

    return list(read_full_names(png).items())


def make_chart_table(result: Result, name: str) -> Mapping[str, Sequence[Any]]:
    """Return the columns of the CSV file of the result's chart with this name."""
    with _error_context(name):
        artifact = _make_artifact(result, name)
        return artifact.table(result) if artifact else result.charts[name].table


def make_listings(result: Result, max_rows: int) -> list[Listing]:
    """Return the tables of text that some of the result's charts add to the page, each with at most `max_rows` rows."""
    listings: list[Listing] = []
    for name in result.charts:
        artifact = _make_artifact(result, name)
        if isinstance(artifact, ListingArtifact):
            listings += artifact.make_listings(result, max_rows)
    return listings


def draw_board_picture(board: Leaderboard) -> bytes:
    """Return a PNG of a ranking, with a row for each model that shows its value and its interval."""
    from ..charts.canvas import render_png

    names = "".join([board.by, board.definition, *(str(entry.name) for entry in board.entries)])
    [(_, figure)] = draw_styled_figures({"board": partial(_draw_board, board=board)}, names)
    return render_png(figure)


def _draw_board(figure: Figure, board: Leaderboard) -> None:
    entries = [entry for entry in board.entries if entry.value is not None]
    axes = figure.add_subplot()
    for y, entry in enumerate(entries):
        marker, colour, legend_text = _STYLE_BY_STANDING.get(entry.standing, _STYLE_OF_UNKNOWN_STANDING)
        if entry.low is not None and entry.high is not None:
            axes.hlines(y, entry.low, entry.high, colour, linewidth=1.8)
        axes.plot([entry.value or 0], [y], marker, color=colour, markersize=6, label=legend_text)
        if entry.verdict == "fail":
            axes.plot([entry.value or 0], [y], label="Fails its gates", **RING_MARKER)
    best_value = entries[0].value or 0
    axes.axvline(best_value, **GUIDE_LINE)

    row_labels = make_labels([str(entry.name) for entry in entries])
    set_row_labels(axes, row_labels)
    remarks = filter(None, [make_label(board.definition, 30), describe_direction(board.better, board.ideal)])
    axes.set_xlabel(f"{make_label(board.by, 24)} ({'; '.join(remarks)})", loc="right")
    axes.locator_params(axis="x", nbins=5)
    add_thousands_separators(axes.xaxis)

    subtitle = ""
    if board.level and board.tied:
        subtitle = f"With {board.level * 100:g}% intervals. Two may overlap while the paired difference is clear."
    height = _INCHES_PER_MODEL * (len(entries) + 0.5)
    left_margin = estimate_label_width(row_labels) + 0.3
    finish_figure(figure, "The models", subtitle, height=height, left=left_margin)


def _warn_of_missing_fonts(undrawable_texts: Sequence[str]) -> None:
    if undrawable_texts:
        logger.warning(
            "No installed font has the script of %s, or it needs matplotlib 3.11 or newer, so the pictures cannot show "
            "it. The report has the full text. Install a font such as Noto, and delete matplotlib's font cache.",
            quote_values(dict.fromkeys(undrawable_texts), 2),
        )


def _make_artifact(result: Result, name: str) -> Artifact | None:
    """Return the object that draws this chart, with the spec's options, or None if its plugin is not installed."""
    artifact_class = registry.find_chart_class(result, name)
    if artifact_class is None:
        return None
    return artifact_class.model_validate(result.spec.get_chart_options(name))


def _error_context(name: str) -> PluginErrorContext:
    """Return a context that turns an error in a plugin's chart into one that names the chart and the plugin."""
    artifact_class = registry.get_artifacts().get(name)
    if artifact_class is None:
        return PluginErrorContext()
    return registry.error_context(artifact_class, f"The chart {name!r}", "cannot be drawn")
