"""The groups that a gate sets against each other, and the band in which it would have them."""

from collections.abc import Sequence
from typing import Any

from ..core.statistic import Statistic
from ..result.model import Chart, GateResult, Result, Value, id_of_slice
from .artifact import EVERY_TASK, Artifact, Setting
from .style import (
    BLUE,
    GREEN,
    INK,
    MUTED,
    Axes,
    Figure,
    finish,
    group_digits,
    label,
    labels_with_rows,
    mark_undefined,
    name_rows,
    room_for,
    stacked,
)
from .worst_first import slice_label

_MOST_PANELS, _MOST_GROUPS = 8, 24
_ROW, _GAP = 0.22, 0.7  # inches
_LOOKS = {"group": ("o", BLUE, ""), "reference": ("D", INK, "Reference"), "left out": ("s", MUTED, "Not judged")}


class Gaps(Artifact):
    """For each `across` gate, every group with its interval, against the band that the gate allows."""

    name = "gaps"
    tasks = EVERY_TASK
    by_default = True

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return []

    def chart(self, setting: Setting) -> Chart | None:
        return Chart(table={}) if setting.has_gaps else None  # the gates are judged later

    def table(self, result: Result) -> dict[str, list[Any]]:
        rows: list[tuple[Any, ...]] = []
        for gate in (gate for gate in result.gates if gate.across):
            about, groups = (gate.metric, gate.slice_name, gate.rule, gate.bound), _groups(result, gate)
            band = _band(gate, groups)
            rows += [(*about, slice_label(v), role, v.rows, v.value, v.low, v.high, *band) for v, role in groups]
        names = "metric slice_name rule bound slice role rows value low high allowed_low allowed_high"
        return {name: [row[at] for row in rows] for at, name in enumerate(names.split())}

    def draw(self, figure: Figure, result: Result) -> None:
        gates = [gate for gate in result.gates if gate.across]
        shown = [(gate, _groups(result, gate)) for gate in gates[:_MOST_PANELS]]
        heights = [_ROW * (min(len(groups), _MOST_GROUPS) + 1) for _, groups in shown] or [_ROW]
        panels, height = stacked(figure, heights, _GAP)
        labels = [text for axes, one in zip(panels, shown, strict=False) for text in _panel(axes, *one)]
        intervals = f"Each group has its own {result.level * 100:g}% interval. " if result.level else ""
        cut = f" These are the first {len(shown)} of {len(gates)} gates." * (len(shown) < len(gates))
        finish(
            figure,
            "Gaps between groups",
            f"{intervals}The band is as wide as the gate allows, and follows the reference if there is one.{cut}",
            height=height,
            left=room_for(labels) + 0.3,
            above=0.3,
            below=0.35,
        )


def _groups(result: Result, gate: GateResult) -> list[tuple[Value, str]]:
    """Each with its role: those that are judged, from the lowest up, and then the others."""
    across = gate.across
    assert across is not None
    roles = {id_of_slice(gate.slice_name, where): "group" for where in across.groups}
    roles |= {id_of_slice(gate.slice_name, across.reference): "reference"} if across.reference else {}
    roles |= {id_of_slice(gate.slice_name, where): "left out" for where in across.left_out}
    groups = [
        (one, roles[one.slice_id]) for one in result.values if one.metric == gate.metric and one.slice_id in roles
    ]
    return sorted(groups, key=lambda one: (one[1] == "left out", one[0].value or 0))


def _band(gate: GateResult, groups: Sequence[tuple[Value, str]]) -> tuple[float | None, float | None]:
    """A ratio to a reference has no upper end."""
    if gate.value is None or gate.bound is None:
        return None, None
    points = [one.value or 0.0 for one, role in groups if role != "left out"]
    reference = next((one.value for one, role in groups if role == "reference"), None)
    if gate.rule == "ratio_at_least":
        return (gate.bound * max(points), max(points)) if reference is None else (gate.bound * reference, None)
    if reference is not None:
        return reference - gate.bound, reference + gate.bound
    # About as many groups as it can hold, so that the one which stands out lies outside.
    held = max(([one for one in points if low <= one <= low + gate.bound] for low in points), key=len)
    middle = (min(held) + max(held)) / 2
    return middle - gate.bound / 2, middle + gate.bound / 2


def _panel(axes: Axes, gate: GateResult, groups: Sequence[tuple[Value, str]]) -> list[str]:
    (low, high), count = _band(gate, groups), len(groups)
    if count > _MOST_GROUPS:  # the extremes decide
        judged, half = [one for one in groups if one[1] != "left out"], _MOST_GROUPS // 2 - 1
        kept = [one for at, one in enumerate(judged) if one[1] == "reference" or not half <= at < len(judged) - half]
        groups = kept or groups[:_MOST_GROUPS]
    for y, (value, role) in enumerate(groups):
        marker, colour, text = _LOOKS[role]
        if value.value is None:
            mark_undefined(axes, y)
            continue
        if value.low is not None and value.high is not None and role != "left out":  # or it would set the scale
            axes.hlines(y, value.low, value.high, colour, linewidth=1.6)
        axes.plot([value.value], [y], marker, color=colour, markersize=5, label=text)
    if low is not None:
        axes.update_datalim([(low, 0), (low if high is None else high, 0)])
        axes.autoscale_view()
        left, right = axes.get_xlim()
        axes.axvspan(low, right if high is None else high, color=GREEN, alpha=0.16, lw=0.5, zorder=1, label="Allowed")
        axes.set_xlim(left, right)
    labels = labels_with_rows([slice_label(value) for value, _ in groups], (value.rows for value, _ in groups))
    name_rows(axes, labels)
    axes.locator_params(axis="x", nbins=5)
    group_digits(axes.xaxis)
    rule, cut = (
        f"{gate.rule.replace('_at_', ' must be at ')} {gate.bound:g}",
        f"; {len(groups)} of {count}" * (len(groups) < count),
    )
    subject = f"{label(gate.metric, 20)} by {label(gate.slice_name or '', 14)}"
    axes.set_title(f"{subject}, {rule}: {gate.verdict}{cut}", loc="right", size=9)
    return labels
