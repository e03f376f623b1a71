"""A result's charts as figures, pictures and tables."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..analysis.leaderboard import Leaderboard
from ..charts.artifact import Artifact, Listing, ListingArtifact, OverlayArtifact
from ..charts.style import Figure
from ..core.errors import quote_values
from ..plugins import registry
from ..plugins.registry import PluginErrorContext
from ..result.model import Result
from .board import draw_board

logger = logging.getLogger("mlflow_metricspec")


def figures(result: Result) -> dict[str, Figure]:
    """Each chart whose plugin is installed."""
    return dict(_figures([result]))


def pictures(judged: Sequence[Result], run: str | None = None) -> dict[str, bytes]:
    """The candidate's charts as PNG, with every baseline's curves overlaid. `run` is what they call it."""
    from ..charts.canvas import render_png

    drawn = {}
    for name, figure in _figures(judged, run):
        with _error_context(name):
            drawn[name] = render_png(figure)
    return drawn


def board_picture(board: Leaderboard) -> bytes:
    from ..charts.canvas import StyledFigure, choose_fonts, find_texts_containing, render_png, use_style

    fonts, lacking = choose_fonts("".join([board.by, *(str(entry.name) for entry in board.entries)]))
    with use_style(fonts):
        figure = StyledFigure()
        figure.fonts = fonts
        draw_board(figure, board)
        _warn_of(find_texts_containing(figure, lacking))
    return render_png(figure)


def table(result: Result, name: str) -> Mapping[str, Sequence[Any]]:
    with _error_context(name):
        artifact = _artifact(result, name)
        return artifact.table(result) if artifact else result.charts[name].table


def listings(result: Result, most: int) -> list[Listing]:
    artifacts = (_artifact(result, name) for name in result.charts)
    return [found for one in artifacts if isinstance(one, ListingArtifact) for found in one.make_listings(result, most)]


def _figures(judged: Sequence[Result], run: str | None = None) -> Iterator[tuple[str, Figure]]:
    from ..charts.canvas import StyledFigure, choose_fonts, find_texts_containing, use_style

    result = judged[0].model_copy(update={"title": run or judged[0].title})
    baselines = [one.baseline for one in judged if one.baseline]
    text = [result.model_dump(include={"spec", "data", "charts"}), result.title, [one.name for one in baselines]]
    fonts, lacking = choose_fonts(json.dumps(text, ensure_ascii=False, default=str))
    unreadable: list[str] = []
    for name in result.charts:
        with use_style(fonts), _error_context(name):
            if (artifact := _artifact(result, name)) is None:
                continue
            figure = StyledFigure(layout="constrained", label=result.title or "")
            figure.fonts = fonts
            if isinstance(artifact, OverlayArtifact):
                artifact.draw_with_baselines(figure, result, baselines)
            else:
                artifact.draw(figure, result)
            unreadable += find_texts_containing(figure, lacking)
        yield name, figure
    _warn_of(unreadable)


def _warn_of(unreadable: Sequence[str]) -> None:
    if unreadable:
        logger.warning(
            "No installed font has the script of %s, so the pictures show boxes there. The tables have the true text. "
            "Install a font that has it, such as Noto, and delete matplotlib's font cache.",
            quote_values(dict.fromkeys(unreadable), 2),
        )


def _artifact(result: Result, name: str) -> Artifact | None:
    if (kind := registry.find_chart_class(result, name)) is None:
        return None
    return kind.model_validate(result.spec.get_chart_options(name))


def _error_context(name: str) -> PluginErrorContext:
    kind = registry.get_artifacts().get(name)
    return registry.error_context(kind, f"The chart {name!r}", "cannot be drawn") if kind else PluginErrorContext()
