"""The report's section on the gaps between groups, for a spec that asks whether groups are treated alike.

A *gap* is a metric's highest value minus its lowest among the groups of a slice, such as the regions. It is measured as
a gate with `across` measures it, but needs no gate: `builtin:fairness` has none.
"""

from typing import NamedTuple

from ..analysis.gaps import GapJudge
from ..charts.slice_order import format_slice_label, group_by_slice
from ..charts.wording import describe_definition, format_number
from ..core.rules import Gate
from ..result.model import Result
from ..result.records import Value, make_slice_id
from .bidi import isolate_in_text
from .document import Block, Cell, Paragraph, Row, Section, Table
from .inputs import Layout, Subject
from .metric_tables import format_interval, format_interval_heading

# The metric of demographic parity. A spec that extends `builtin:fairness` inherits it, but not that spec's name.
_FAIRNESS_METRIC = "selection_rate"


class Gap(NamedTuple):
    """One metric's gap between the groups of one slice. `low` and `high` are the ends of its interval, or None."""

    size: float
    low: float | None
    high: float | None
    lowest: Value
    highest: Value
    has_left_out_groups: bool

    @property
    def is_beyond_noise(self) -> bool:
        """Whether the interval shows that the groups truly differ."""
        return bool(self.low)


def measure_gaps(result: Result) -> list[Gap]:
    """Return the gap of each metric in each slice, if the spec has `selection_rate` or an `across` gate.

    Slices by period are left out, and so are metrics that grow with a group's size.
    """
    has_fairness_metric = any(info.name == _FAIRNESS_METRIC for info in result.metric_info.values())
    gated_slices = {gate.slice_name for gate in result.gates if gate.across}
    gaps = []
    for (slice_name, metric), values in group_by_slice(result).items():
        is_wanted = has_fairness_metric or slice_name in gated_slices
        if is_wanted and not result.get_slice_period(slice_name) and metric not in result.counts:
            gaps.append(_measure_gap(result, slice_name, metric, values))
    return [gap for gap in gaps if gap is not None]


def _measure_gap(result: Result, slice_name: str, metric: str, values: list[Value]) -> Gap | None:
    """Return the gap between these values, or None if fewer than two of them can be judged."""
    gate = Gate(metric=metric, across=slice_name, gap_at_most=0)
    judge = GapJudge(result, None, gate, "gap_at_most", 0.0)
    [judged] = judge.judge()
    if judged.value is None or judged.across is None:
        return None
    judged_ids = {make_slice_id(slice_name, group) for group in judged.across.groups}
    groups = sorted((value for value in values if value.slice_id in judged_ids), key=lambda value: value.value or 0)
    low, high = (None, None) if judge.point_only_reason else (judged.low, judged.high)
    return Gap(judged.value, low, high, groups[0], groups[-1], bool(judged.across.left_out))


def build_gaps_section(subject: Subject, layout: Layout) -> list[Section]:
    """Return the section with a table of gaps for each slice, if the spec compares groups."""
    result = subject.candidate
    gaps_by_slice: dict[str | None, list[Gap]] = {}
    for gap in measure_gaps(result):
        gaps_by_slice.setdefault(gap.lowest.slice_name, []).append(gap)
    if not gaps_by_slice:
        return []
    headings = [
        Cell("gap", format_interval_heading(result.level)),
        Cell("lowest in", is_name=True),
        Cell("highest in", is_name=True),
    ]
    blocks: list[Block] = [
        Table(f"Gaps across {slice_name}", "metric", headings, [_make_row(result, gap) for gap in gaps])
        for slice_name, gaps in gaps_by_slice.items()
    ]
    if layout.is_complete:
        blocks.append(Paragraph("A gap is the highest group's value minus the lowest group's.", "quiet"))
    return [Section("gaps", subject.attribute_to_candidate("Gaps"), blocks, link_text="Gaps")]


def _make_row(result: Result, gap: Gap) -> Row:
    metric = gap.lowest.metric
    cells = [Cell(format_number(gap.size), format_interval(gap.low, gap.high))]
    for group in (gap.lowest, gap.highest):
        label = format_slice_label(group)
        if len(group.slice) > 1:  # a cell of names is shown as one text, which would reverse two right-to-left names
            label = isolate_in_text(label)
        cells.append(Cell(label, f"({format_number(group.value)})", is_name=True))
    remarks = ["Groups that are too small, or have no value, are left out."] if gap.has_left_out_groups else []
    return Row(metric, cells, remarks, definition=describe_definition(result, metric))
