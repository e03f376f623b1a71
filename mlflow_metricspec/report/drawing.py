"""A result's charts as figures, pictures and tables."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .. import registry
from ..artifact import Artifact
from ..artifacts.overlay import Overlay
from ..errors import PluginError
from ..result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def figures(result: Result) -> dict[str, Figure]:
    """Each chart whose plugin is installed."""
    return dict(_figures([result]))


def pictures(judged: Sequence[Result]) -> dict[str, bytes]:
    """The candidate's charts as PNG, with every baseline's curves overlaid."""
    from .canvas import png

    drawn = {}
    for name, figure in _figures(judged):
        with _blaming(name):
            drawn[name] = png(figure)
    return drawn


def table(result: Result, name: str) -> Mapping[str, Sequence[Any]]:
    with _blaming(name):
        artifact = _artifact(result, name)
        return artifact.table(result) if artifact else result.charts[name].table


def _figures(judged: Sequence[Result]) -> Iterator[tuple[str, Figure]]:
    from .canvas import StyledFigure, fonts_for, styled

    result, baselines = judged[0], [one.baseline for one in judged if one.baseline]
    text = [result.model_dump(include={"spec", "data", "charts"}), [one.name for one in baselines]]
    fonts = fonts_for(json.dumps(text, ensure_ascii=False, default=str))
    for name in result.charts:
        with styled(fonts), _blaming(name):
            if (artifact := _artifact(result, name)) is None:
                continue
            figure = StyledFigure(layout="constrained")
            figure.fonts = fonts
            if isinstance(artifact, Overlay):
                artifact.draw_over(figure, result, baselines)
            else:
                artifact.draw(figure, result)
        yield name, figure


def _artifact(result: Result, name: str) -> Artifact | None:
    if (kind := registry.artifacts().get(name)) is None:
        return None
    return kind.model_validate((result.spec.definition.get("artifacts") or {}).get(name) or {})


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        plugin = registry.plugin_of(registry.artifacts()[name])
        if plugin == registry.BUILT_IN:
            raise
        raise PluginError(
            f"The chart {name!r} of the plugin {plugin} cannot be drawn: {type(error).__name__}: {error}"
        ) from error
