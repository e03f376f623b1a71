"""The charts of a ranking."""

from collections.abc import Sequence

import numpy as np

from ...charts.artifact import OverlayArtifact, Setting
from ...charts.style import (
    COLOURS,
    MUTED,
    UNIT_LIMITS,
    Figure,
    finish_figure,
    make_baseline_label,
    make_labels,
    set_axis_labels,
)
from ...charts.tables import to_cells
from ...core.rows import Floats
from ...core.statistic import Statistic
from ...result.model import Result
from ...result.records import BaselineInfo, Chart
from ..unit_chart import UnitChart
from .metrics import AtDepth

_DEPTHS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
_FEWEST = 10


class AtK(OverlayArtifact):
    """Each metric against the number of places that count, up to the spec's largest k."""

    name = "at_k"
    tasks = ("ranking",)
    by_default = True

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        """The deepest first, since each shorter ranking is cut from the one before."""
        metrics, depths = _metrics(setting), _depths(setting)[::-1]
        return [one.model_copy(update={"k": k}).statistics()[0] for one in metrics.values() for k in depths]

    def chart(self, setting: Setting, *means: Floats) -> Chart | None:
        metrics, depths = _metrics(setting), _depths(setting)
        curves = np.reshape(means, (len(metrics), len(depths)))[:, ::-1]
        columns = {name: to_cells(curve) for name, curve in zip(metrics, curves, strict=True)}
        return Chart(table={"k": depths, **columns}) if metrics else None

    def draw_with_baselines(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None:
        axes, curves = figure.add_subplot(), dict(result.charts[self.name].table)
        depths, baseline = curves.pop("k"), next((one for one in baselines if self.name in one.charts), None)
        theirs = baseline.charts[self.name].table if baseline else {}
        for (name, curve), text, colour in zip(curves.items(), make_labels(list(curves)), COLOURS, strict=False):
            axes.plot(depths, curve, "o-", color=colour, markersize=3.5, label=text)
            if name in theirs:
                axes.plot(theirs["k"], theirs[name], color=colour, dashes=(4, 2), linewidth=1)
        if baseline:
            axes.plot([], [], color=MUTED, dashes=(4, 2), linewidth=1, label=make_baseline_label(baseline.name, 24))
        axes.set(xscale="log", ylim=UNIT_LIMITS)
        axes.set_xticks(depths, [f"{k:,}" if k in _DEPTHS else "" for k in depths])
        axes.minorticks_off()
        set_axis_labels(axes, "k, the number of places that count", "Mean over the queries")
        finish_figure(figure, "Metrics by depth", f"Over {result.data.rows:,} queries.")


class PerQuery(UnitChart):
    """Each query's own value or, with a baseline, its gain or loss."""

    name = "per_query"
    tasks = ("ranking",)
    unit, units = "query", "queries"


def _metrics(setting: Setting) -> dict[str, AtDepth]:
    """The first of each kind, by its name."""
    found: dict[str, AtDepth] = {}
    for metric in setting.metrics.values():
        if isinstance(metric, AtDepth):
            found.setdefault(metric.name, metric)
    return found


def _depths(setting: Setting) -> list[int]:
    stated = {one.k for one in setting.metrics.values() if isinstance(one, AtDepth) and one.k}
    return sorted(stated | {k for k in _DEPTHS if k <= max({*stated, _FEWEST})})
