"""What the charts with one table or one curve for each class share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from ....charts.artifact import OverlayArtifact, Setting
from ....charts.style import COLOURS, FAINT, MUTED, Axes, make_label, make_labels, make_run_labels
from ....charts.tables import ChartTable, to_cells, to_weight_cells
from ....core.rows import Floats
from ....result.model import Result
from ....result.records import BaselineInfo
from ....statistics.counts import Counts

_View = TypeVar("_View")
OUTCOMES = ("tp", "fp", "fn", "tn")


def outcome_columns(counts: Counts) -> ChartTable:
    return {name: to_weight_cells(getattr(counts, name)) for name in OUTCOMES}


def curve(label: str, x: Floats, y: Floats, **more: Any) -> dict[str, Any]:
    """Rounded to what a picture can show."""
    return {"label": label, "x": to_cells(x.round(5)), "y": to_cells(y.round(5)), **more}


def per_class(setting: Setting, views: Sequence[_View]) -> Iterator[tuple[str, _View]]:
    """A per-class statistic's views with their labels, in the spec's order."""
    if setting.task == "binary":
        return iter([(setting.classes[1], views[0])])
    return ((setting.classes[index], views[index]) for index in setting.class_order)


def stacked(setting: Setting, tables: Mapping[str, ChartTable]) -> ChartTable:
    """Each class's table under the previous one, with a first column `class` unless the task is binary."""
    whole: ChartTable = {}
    for name_of_class, table in tables.items():
        rows = len(next(iter(table.values())))
        named = table if setting.task == "binary" else {"class": [name_of_class] * rows, **table}
        for name, column in named.items():
            whole.setdefault(name, []).extend(column)
    return whole


StoredCurve = dict[str, Any]


_DASHES = ((4, 2), (6, 2, 1.5, 2), (1.5, 1.5))


class Merit(NamedTuple):
    """What the weakest classes are picked by."""

    of: Callable[[StoredCurve], float]
    weakness: str


class CurveChart(OverlayArtifact):
    tasks: ClassVar[tuple[str, ...]] = ("binary", "multiclass")
    by_default = True


class Curves:
    """A chart's stored curves. With more classes than colours, the weakest get the colours."""

    def __init__(self, name: str, result: Result, baselines: Sequence[BaselineInfo], signed_score: Merit) -> None:
        self.binary = result.spec.task == "binary"
        self.all: list[StoredCurve] = result.charts[name].details["curves"]
        weakest = {curve["label"] for curve in sorted(self.all, key=signed_score.of)[: len(COLOURS)]}
        self.coloured = list(zip((one for one in self.all if one["label"] in weakest), COLOURS, strict=False))
        self._grey = [curve for curve in self.all if curve["label"] not in weakest]
        baselines = [one for one in baselines if name in one.charts]
        self._name, *names = make_run_labels(result, baselines)
        self._baselines = list(zip(names, (one.charts[name].details["curves"] for one in baselines), strict=True))
        self._weakness = signed_score.weakness

    @property
    def with_baselines(self) -> list[StoredCurve]:
        return [*self.all, *(curve for _, curves in self._baselines for curve in curves)]

    @property
    def subject(self) -> str:
        if self.binary:
            return f"Positive label: {make_label(self.all[0]['label'], 50)}."
        weakest = f"; the {len(self.coloured)} with the {self._weakness} are in colour" if self._grey else ""
        return f"Each class against the rest{weakest}."

    def plot(self, axes: Axes, y: str = "y", **look: Any) -> None:
        if self._grey:
            # One line with gaps draws far faster than a line for each of a thousand classes.
            joined = (np.array([at for one in self._grey for at in (*one[key], None)], float) for key in ("x", y))
            others = f"{len(self._grey):,} other class{'es' if len(self._grey) > 1 else ''}"
            axes.plot(*joined, color=FAINT, linewidth=0.8, label=others, zorder=1.6, **look)
        names = [self._name] if self.binary else make_labels([one["label"] for one, _ in self.coloured], 60)
        for (curve, colour), name in zip(self.coloured, names, strict=True):
            axes.plot(curve["x"], curve[y], color=colour, label=name, zorder=3, **look)
        if self.binary:
            for index, (name, (curve,)) in enumerate(self._baselines):
                colour, dashes = COLOURS[1 + index % (len(COLOURS) - 1)], _DASHES[index % len(_DASHES)]
                axes.plot(curve["x"], curve[y], c=colour, dashes=dashes, lw=1.4, label=name, **look)
        elif self._baselines:
            name, curves = self._baselines[0]
            theirs = {curve["label"]: curve for curve in curves}
            for ours, colour in self.coloured:
                if curve := theirs.get(ours["label"]):
                    axes.plot(curve["x"], curve[y], color=colour, dashes=_DASHES[0], linewidth=0.9, **look)
            axes.plot([], [], color=MUTED, dashes=_DASHES[0], linewidth=0.9, label=name)


def area(curve: StoredCurve) -> float:
    """Under the thinned curve: good for ordering classes, not for showing."""
    x, y = curve["x"], curve["y"]
    return float(sum((x[at] - x[at - 1]) * (y[at] + y[at - 1]) / 2 for at in range(1, len(x))))
