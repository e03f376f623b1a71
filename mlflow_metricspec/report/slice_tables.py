"""The report's section with the metrics' values in each slice.

A *slice* of the spec, such as `region`, splits the rows into parts, such as north and south. As in
`charts/slice_order.py`, a *group* is the values of one metric in all the parts of one slice, and becomes one table. The
*leading* groups are those that have a gate, and the first metric of each slice that has none.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..charts.slice_order import (
    SliceAndMetric,
    describe_order,
    find_failing_ids,
    find_furthest_from_ideal,
    find_undersized_ids,
    format_slice_label,
    group_by_slice,
    list_leading_groups,
    select_values_to_show,
)
from ..charts.wording import describe_definition, describe_direction_in_result, format_count, format_percent
from ..result.model import Result
from ..result.records import Value
from .document import Block, Cell, Collapsible, Heading, Paragraph, Row, Section, Table
from .inputs import Layout, Subject
from .metric_tables import collapse, get_row_noun, list_remarks, make_value_cells, make_value_headings, name_comparison

# These limit the tables of slices in a brief report.
_ROW_BUDGET_IN_TABLES = 3  # all the tables together get as many rows as this many full ones
_MIN_ROWS_PER_TABLE = 3
_MAX_TABLES = 8  # with more, the slices of each metric share one table
_SHARED_ROWS_PER_SLICE = 2
_PERIOD_ROWS_BESIDE_SHARED = 6  # a slice by period keeps a table of its own, with this many rows
_WHERE_THE_REST_IS = "are in metricspec.html and in the JSON result."

Groups = Mapping[SliceAndMetric, list[Value]]


def build_slices_section(subject: Subject, layout: Layout) -> list[Section]:
    """Return the section with the metrics in each slice, against each baseline. It is left out without slices."""
    if all(value.slice_name is None for value in subject.candidate.values):
        return []
    blocks: list[Block] = []
    for result in subject.results:
        if layout.is_complete:
            if subject.runs and result.baseline:
                blocks.append(Heading(name_comparison(result)))
            blocks += _build_complete_slice_blocks(result, layout.max_slice_rows)
        else:
            blocks += _build_brief_slice_blocks(result, subject, layout)
    return [Section("slices", "Slices", blocks)]


def make_slice_tables(result: Result, max_rows: int) -> dict[SliceAndMetric, Table]:
    """Return a table for each slice and metric, with its `max_rows` worst values. The leading ones come first."""
    groups = group_by_slice(result)
    leading_first = _select_leading_groups(result, groups) | groups
    return _make_group_tables(result, leading_first, max_rows)


def make_brief_slice_tables(result: Result, max_rows: int) -> tuple[list[Table], str]:
    """Return the few tables of slices that matter most, and a sentence on where the rest is, or "" if none is missing.

    If there are at most `max_rows` values in all, every one is shown. Otherwise only the worst values of the leading
    groups are, and if those groups are many, they are merged into one table for each metric.
    """
    groups = group_by_slice(result)
    if sum(len(values) for values in groups.values()) <= max_rows:
        return list(make_slice_tables(result, max_rows).values()), ""

    leading = _select_leading_groups(result, groups)
    if len(leading) <= _MAX_TABLES:
        share_of_budget = _ROW_BUDGET_IN_TABLES * max_rows // len(leading)
        rows_per_table = max(min(share_of_budget, max_rows), _MIN_ROWS_PER_TABLE)
        tables = list(_make_group_tables(result, leading, rows_per_table).values())
        note = f"The other metrics by slice {_WHERE_THE_REST_IS}" if len(leading) < len(groups) else ""
        return tables, note

    period_groups: dict[SliceAndMetric, list[Value]] = {}
    other_groups_by_metric: dict[str, list[list[Value]]] = {}
    for (slice_name, metric), values in leading.items():
        if result.get_slice_period(slice_name):
            period_groups[slice_name, metric] = values
        else:
            other_groups_by_metric.setdefault(metric, []).append(values)
    tables = list(_make_group_tables(result, period_groups, _PERIOD_ROWS_BESIDE_SHARED).values())
    tables += [_make_shared_table(result, metric, shared) for metric, shared in other_groups_by_metric.items()]
    return tables, f"All the slices and metrics {_WHERE_THE_REST_IS}"


def _build_complete_slice_blocks(result: Result, max_rows: int) -> list[Block]:
    """Return the leading tables expanded, and all the others collapsed under one line."""
    leading_keys = list_leading_groups(result)
    blocks: list[Block] = []
    other_tables = []
    for key, table in make_slice_tables(result, max_rows).items():
        if key in leading_keys:
            blocks.append(collapse(replace(table, scrolls=True), is_open=True))
        else:
            other_tables.append(collapse(table))
    if other_tables:
        blocks.append(Collapsible("The other metrics by slice", other_tables))
    return blocks


def _build_brief_slice_blocks(result: Result, subject: Subject, layout: Layout) -> list[Block]:
    tables, note = make_brief_slice_tables(result, layout.max_slice_rows)
    if subject.has_several_baselines and result.baseline:
        tables = [replace(table, title=f"{table.title}, against {result.baseline.title}") for table in tables]
    if layout.can_collapse:
        return [collapse(table) for table in tables]
    return [*tables, Paragraph(note, "quiet")] if note else [*tables]


def _select_leading_groups(result: Result, groups: Groups) -> dict[SliceAndMetric, list[Value]]:
    """Return the leading groups, with those by period first, since a trend may explain all the others."""
    periods_first = sorted(list_leading_groups(result), key=lambda key: not result.get_slice_period(key[0]))
    return {key: groups[key] for key in periods_first if key in groups}


def _make_group_tables(result: Result, groups: Groups, max_rows: int) -> dict[SliceAndMetric, Table]:
    """Return a table for each of these groups, with at most `max_rows` of its values."""
    row_maker = _SliceRowMaker(result)
    tables = {}
    for (slice_name, metric), values in groups.items():
        furthest = find_furthest_from_ideal(result, values)
        rows = [
            row_maker.make_row(format_slice_label(value), value, is_furthest=value is furthest)
            for value in select_values_to_show(result, values, max_rows)
        ]
        hidden_count = len(values) - len(rows)
        if not hidden_count:
            footer = ""
        elif result.get_slice_period(slice_name):
            footer = f"These are the latest periods and the worst. Not shown: {hidden_count:,} more."
        else:
            footer = f"Not shown: {format_count(hidden_count, 'more slice')}."
        title = f"{metric} by {slice_name} ({_describe_metric_and_order(result, metric, values)})"
        column_names = ", ".join(values[0].slice)
        tables[slice_name, metric] = Table(title, column_names, row_maker.make_headings(values[0]), rows, footer)
    return tables


def _make_shared_table(result: Result, metric: str, groups: Sequence[list[Value]]) -> Table:
    """Return one table with the worst few values from each of a metric's groups."""
    row_maker = _SliceRowMaker(result)
    shown: list[Value] = []
    for values in groups:
        worst = select_values_to_show(result, values, _SHARED_ROWS_PER_SLICE)
        shown += [value for value in worst if value.slice_id not in row_maker.undersized_ids] or values[:1]
    rows = [row_maker.make_row(value.slice_description, value) for value in shown]
    title = f"{metric} in {format_count(len(groups), 'slice')} ({_describe_metric_and_order(result, metric, shown)})"
    value_count = sum(len(values) for values in groups)
    footer = f"These are up to {_SHARED_ROWS_PER_SLICE} values of each slice, of {value_count:,} in all."
    return Table(title, "slice", row_maker.make_headings(shown[0]), rows, footer)


def _describe_metric_and_order(result: Result, metric: str, values: Sequence[Value]) -> str:
    phrases = [describe_definition(result, metric), describe_direction_in_result(result, metric)]
    return "; ".join(filter(None, [*phrases, describe_order(result, values)]))


class _SliceRowMaker:
    """Makes the rows and the headings of one result's tables of slices."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.undersized_ids = find_undersized_ids(result)
        self.failing_ids = {metric: find_failing_ids(result, metric) for metric in result.metric_info}
        # Against a baseline on other rows, each slice's share of the rows on both sides.
        self.shares = {entry.slice_id: entry for entry in result.baseline.mix} if result.baseline else {}
        self.slices_with_shares = {slice_name for slice_name, _ in self.shares}

    def make_headings(self, value: Value) -> list[Cell]:
        """Return the headings of a table that holds this value."""
        shares = "[share; baseline's]" if value.slice_name in self.slices_with_shares else ""
        return [Cell(get_row_noun(self.result), shares), *make_value_headings(self.result)]

    def make_row(self, label: str, value: Value, is_furthest: bool = False) -> Row:
        """Return the row of one value. `is_furthest` highlights it as its group's furthest from the metric's ideal."""
        info = self.result.metric_info[value.metric]
        is_undersized = value.slice_id in self.undersized_ids
        value_cell, *other_cells = make_value_cells(self.result, value, marks_change=not is_undersized)
        remarks = list_remarks(value)
        if info.better == "zero":
            # A slice that is less biased than the baseline's may still be the most biased, so it is not called better.
            other_cells = [replace(cell, change="") if cell.change == "better" else cell for cell in other_cells]
        if is_furthest:
            value_cell = replace(value_cell, tone="furthest")
            remarks.insert(0, f"The furthest from {info.ideal:g}.")
        if value.slice_id in self.failing_ids[value.metric]:
            value_cell = replace(value_cell, tone="fail")
            remarks.insert(0, "Fails its gate.")

        entry = self.shares.get(value.slice_id)
        shares = f"[{format_percent(entry.share)}; {format_percent(entry.baseline_share)}]" if entry else ""
        return Row(label, [Cell(f"{value.rows:,}", shares), value_cell, *other_cells], remarks)
