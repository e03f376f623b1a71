"""The `gaps` chart, which shows how far apart the groups of an `across` gate are.

Such a gate limits the gap (`gap_at_most`) or the ratio (`ratio_at_least`) between a metric's values in the groups of a
slice, such as the recall in each region. It compares the groups with each other, or each with one reference group. The
chart has a panel for each gate, with a row for each group and a shaded band of the values that the gate allows.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..core.statistic import Statistic
from ..result.model import Result
from ..result.records import Chart, GateResult, SliceId, Value, make_slice_id
from .artifact import EVERY_TASK, Artifact, Setting
from .slice_order import format_slice_label
from .style import (
    BLUE,
    GREEN,
    INK,
    MUTED,
    RED,
    Axes,
    Figure,
    add_thousands_separators,
    estimate_label_width,
    finish_figure,
    make_label,
    make_labels_with_counts,
    make_metric_label,
    mark_undefined,
    set_panel_title,
    set_row_labels,
    stack_panels,
)
from .tables import ChartTable
from .wording import format_compact

_MAX_PANELS = 8
_MAX_GROUPS = 24
_ROW_HEIGHT = 0.22  # inches
_PANEL_GAP = 0.7  # inches

_Role = Literal["group", "reference", "left out"]
"""A group is "left out" if the gate could not judge it."""

_MARKERS: dict[_Role, tuple[str, str, str]] = {
    # role: (symbol, colour, label in the legend)
    "group": ("o", BLUE, ""),
    "reference": ("D", INK, "Reference"),
    "left out": ("s", MUTED, "Not judged"),
}


class _Group(NamedTuple):
    """The metric's value in one group, and the group's role in the gate."""

    measured: Value
    role: _Role


class Gaps(Artifact):
    """The groups that each `across` gate compares, with their intervals and the band of values that it allows."""

    name = "gaps"
    tasks = EVERY_TASK
    by_default = True

    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        return []

    def chart(self, setting: Setting) -> Chart | None:
        # The stored table is empty, because the gates are judged only after the charts are stored.
        return Chart(table={}) if setting.has_gaps else None

    def table(self, result: Result) -> ChartTable:
        rows = []
        for gate in _list_across_gates(result):
            groups = _collect_groups(result, gate)
            band = _find_allowed_band(gate, groups)
            gate_cells = (gate.metric, gate.slice_name, gate.rule, gate.bound)
            for measured, role in groups:
                group_cells = (
                    format_slice_label(measured),
                    role,
                    measured.rows,
                    measured.value,
                    measured.low,
                    measured.high,
                )
                rows.append((*gate_cells, *group_cells, *band))
        names = (
            *("metric", "slice_name", "rule", "bound"),
            *("slice", "role", "rows", "value", "low", "high"),
            *("allowed_low", "allowed_high"),
        )
        return {name: [row[index] for row in rows] for index, name in enumerate(names)}

    def draw(self, figure: Figure, result: Result) -> None:
        gates = _list_across_gates(result)
        shown_gates = sorted(gates, key=lambda gate: gate.verdict != "fail")[:_MAX_PANELS]
        groups_by_gate = [_collect_groups(result, gate) for gate in shown_gates]

        heights = [_ROW_HEIGHT * (min(len(groups), _MAX_GROUPS) + 1) for groups in groups_by_gate]
        # A result whose gates were not judged gets one empty panel.
        panels, height = stack_panels(figure, heights or [_ROW_HEIGHT], _PANEL_GAP)
        row_labels = []
        for axes, gate, groups in zip(panels, shown_gates, groups_by_gate, strict=False):
            row_labels += _draw_panel(axes, result, gate, groups)

        sentences = []
        if result.level:
            sentences.append(f"Each group has its own {result.level * 100:g}% interval.")
        sentences.append("The band is as wide as the gate allows, and follows the reference if there is one.")
        sentences.append("Row counts are in brackets.")
        if len(shown_gates) < len(gates):
            sentences.append(f"These are the first {len(shown_gates)} of {len(gates)} gates.")
        left = estimate_label_width(row_labels) + 0.3
        finish_figure(
            figure, "Gaps between groups", " ".join(sentences), height=height, left=left, above=0.3, below=0.35
        )


def _list_across_gates(result: Result) -> list[GateResult]:
    return [gate for gate in result.gates if gate.across]


def _collect_groups(result: Result, gate: GateResult) -> list[_Group]:
    """Return the gate's groups: first the judged ones from the lowest value up, then those that are left out."""
    across = gate.across
    assert across is not None
    roles: dict[SliceId, _Role] = {make_slice_id(gate.slice_name, where): "group" for where in across.groups}
    if across.reference:
        roles[make_slice_id(gate.slice_name, across.reference)] = "reference"
    for where in across.left_out:
        roles[make_slice_id(gate.slice_name, where)] = "left out"

    values = [value for value in result.values if value.metric == gate.metric and value.slice_id in roles]
    groups = [_Group(value, roles[value.slice_id]) for value in values]
    return sorted(groups, key=lambda group: (group.role == "left out", group.measured.value or 0))


def _find_allowed_band(gate: GateResult, groups: Sequence[_Group]) -> tuple[float | None, float | None]:
    """Return the lowest and the highest value that the gate allows a group to have.

    Both are None if the gate has no value. Only the highest is None for a ratio to a reference, which has no upper end.
    """
    bound = gate.bound
    if gate.value is None or bound is None:
        return None, None
    values = [group.measured.value or 0.0 for group in groups if group.role != "left out"]
    reference = next((group.measured.value for group in groups if group.role == "reference"), None)

    if gate.rule == "ratio_at_least":
        if reference is not None:
            return bound * reference, None
        return bound * max(values), max(values)
    if reference is not None:
        return reference - bound, reference + bound
    # Without a reference, only the band's width is given. Centre it on as many groups as it can hold, so that a
    # group which stands out lies outside.
    windows = ([value for value in values if start <= value <= start + bound] for start in values)
    fullest_window = max(windows, key=len)
    middle = (min(fullest_window) + max(fullest_window)) / 2
    return middle - bound / 2, middle + bound / 2


def _select_groups_to_draw(groups: Sequence[_Group]) -> Sequence[_Group]:
    """If there are too many groups, keep the reference and the lowest and highest ones, since those decide the gate."""
    if len(groups) <= _MAX_GROUPS:
        return groups
    judged = [group for group in groups if group.role != "left out"]
    count_at_each_end = _MAX_GROUPS // 2 - 1  # which leaves room for the reference
    middle = range(count_at_each_end, len(judged) - count_at_each_end)
    kept = [group for index, group in enumerate(judged) if group.role == "reference" or index not in middle]
    return kept or groups[:_MAX_GROUPS]


def _draw_panel(axes: Axes, result: Result, gate: GateResult, groups: Sequence[_Group]) -> list[str]:
    """Draw one gate's groups and its band, and return the labels of the panel's rows."""
    shown = _select_groups_to_draw(groups)
    for y, (measured, role) in enumerate(shown):
        if measured.value is None:
            mark_undefined(axes, y)
            continue
        symbol, colour, legend_label = _MARKERS[role]
        # The interval of a group that is left out would be so wide that it would set the scale.
        if measured.low is not None and measured.high is not None and role != "left out":
            axes.hlines(y, measured.low, measured.high, colour, linewidth=1.6)
        axes.plot([measured.value], [y], symbol, color=colour, markersize=5, label=legend_label)

    allowed_low, allowed_high = _find_allowed_band(gate, groups)
    if allowed_low is not None:
        _shade_band(axes, allowed_low, allowed_high)

    values = [group.measured for group in shown]
    row_labels = make_labels_with_counts(
        [format_slice_label(value) for value in values],
        [value.rows for value in values],
        among=[format_slice_label(group.measured) for group in groups],
    )
    set_row_labels(axes, row_labels)
    axes.locator_params(axis="x", nbins=5)
    add_thousands_separators(axes.xaxis)

    assert gate.bound is not None
    subject = f"{make_metric_label(result, gate.metric)} by {make_label(gate.slice_name or '', 24)}"
    rule = gate.rule.replace("_at_", " must be at ")  # "gap must be at most"
    title = f"{subject}, {rule} {format_compact(gate.bound)}: {gate.verdict}"
    if len(shown) < len(groups):
        title += f"; {len(shown)} of {len(groups)}"
    set_panel_title(axes, title, RED if gate.verdict == "fail" else INK)
    return row_labels


def _shade_band(axes: Axes, low: float, high: float | None) -> None:
    """Widen the x axis to take in the band, and shade it. Without a `high` end, it runs to the edge of the panel."""
    axes.update_datalim([(low, 0), (low if high is None else high, 0)])
    axes.autoscale_view()
    left, right = axes.get_xlim()
    axes.axvspan(low, right if high is None else high, color=GREEN, alpha=0.16, lw=0.5, zorder=1, label="Allowed")
    axes.set_xlim(left, right)
