"""Charts that show a curve for each class, over the curves of any number of baselines."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..artifact import Artifact
from ..result import BaselineInfo, Result
from .style import COLOURS, FAINT, MUTED, baseline_label, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Curve = dict[str, Any]
_DASHES = ((4, 2), (6, 2, 1.5, 2), (1.5, 1.5))


class Overlay(Artifact):
    tasks = ("binary", "multiclass")
    by_default = True

    def draw(self, figure: Figure, result: Result) -> None:
        self.draw_over(figure, result, [result.baseline] if result.baseline else [])

    @abstractmethod
    def draw_over(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None: ...


class Curves:
    """A chart's stored curves. With more classes than colours, the weakest get the colours."""

    def __init__(
        self, name: str, result: Result, baselines: Sequence[BaselineInfo], merit: Callable[[Curve], float]
    ) -> None:
        self.binary = result.spec.definition["task"] == "binary"
        self.all: list[Curve] = result.charts[name].details["curves"]
        weakest = {curve["label"] for curve in sorted(self.all, key=merit)[: len(COLOURS)]}
        self.coloured = list(zip((one for one in self.all if one["label"] in weakest), COLOURS, strict=False))
        self._grey = [curve for curve in self.all if curve["label"] not in weakest]
        self._baselines = [(one.name, one.charts[name].details["curves"]) for one in baselines if name in one.charts]

    @property
    def with_baselines(self) -> list[Curve]:
        return [*self.all, *(curve for _, curves in self._baselines for curve in curves)]

    @property
    def subject(self) -> str:
        if self.binary:
            return f"Positive label: {label(self.all[0]['label'], 50)}."
        weakest = f"; the {len(self.coloured)} weakest are in colour" if self._grey else ""
        return f"Each class against the rest{weakest}."

    def plot(self, axes: Axes, y: str = "y", **look: Any) -> None:
        if self._grey:
            # One line with gaps draws far faster than a line for each of a thousand classes.
            joined = (np.array([at for one in self._grey for at in (*one[key], None)], float) for key in ("x", y))
            others = f"{len(self._grey):,} other class{'es' if len(self._grey) > 1 else ''}"
            axes.plot(*joined, color=FAINT, linewidth=0.8, label=others, zorder=1.6, **look)
        for curve, colour in self.coloured:
            name = "Candidate" if self._baselines else "Model"
            name = name if self.binary else label(curve["label"], 24)
            axes.plot(curve["x"], curve[y], color=colour, label=name, zorder=3, **look)
        if self.binary:
            for index, (name, (curve,)) in enumerate(self._baselines):
                colour, dashes = COLOURS[1 + index % (len(COLOURS) - 1)], _DASHES[index % len(_DASHES)]
                axes.plot(curve["x"], curve[y], c=colour, dashes=dashes, lw=1.4, label=baseline_label(name), **look)
        elif self._baselines:
            name, curves = self._baselines[0]
            theirs = {curve["label"]: curve for curve in curves}
            for ours, colour in self.coloured:
                if curve := theirs.get(ours["label"]):
                    axes.plot(curve["x"], curve[y], color=colour, dashes=_DASHES[0], linewidth=0.9, **look)
            axes.plot([], [], color=MUTED, dashes=_DASHES[0], linewidth=0.9, label=baseline_label(name, 24))


def area(curve: Curve) -> float:
    """Under the thinned curve: good for ordering classes, not for showing."""
    x, y = curve["x"], curve["y"]
    return float(sum((x[at] - x[at - 1]) * (y[at] + y[at - 1]) / 2 for at in range(1, len(x))))
