"""A result's slices as tables: all of them for the page, and the few that matter for a terminal or a comment."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..charts.slice_order import (
    describe_order,
    find_furthest_from_ideal,
    find_undersized_ids,
    format_slice_label,
    group_by_slice,
    list_leading_groups,
    select_values_to_show,
)
from ..charts.wording import describe_direction_in_result, format_count
from ..result.model import Result
from ..result.records import SliceId, Value
from .tables import Cell, Row, Table, cells_of, headings_of, remarks_on, row_nouns

_FEW = 3  # rows of a table, however many tables there are
_MOST_TABLES = 8  # past it, the slices of a metric share one
_EACH = 2  # rows for a slice in such a table
_ELSEWHERE = "are in metricspec.html and in the JSON result."

Groups = Mapping[tuple[str, str], list[Value]]


def slice_tables(result: Result, most: int) -> list[Table]:
    """One table for each slice and metric, with its `most` worst rows. The leading ones come first."""
    groups, first = group_by_slice(result), list_leading_groups(result)
    keys = [key for key in dict.fromkeys([*first, *groups]) if key in groups]
    return _tables(result, {key: groups[key] for key in keys}, most, first)


def slice_tables_in_brief(result: Result, most: int) -> tuple[list[Table], str]:
    """All of them if they hold at most `most` rows, else the worst of the leading ones and a line on the rest."""
    groups = group_by_slice(result)
    if sum(map(len, groups.values())) <= most:
        return slice_tables(result, most), ""
    shown = {key: groups[key] for key in list_leading_groups(result) if key in groups}
    if len(shown) <= _MOST_TABLES:
        tables = _tables(result, shown, max(min(3 * most // len(shown), most), _FEW), list(shown))
        return tables, f"The other metrics by slice {_ELSEWHERE}" * (len(shown) < len(groups))
    periods = {key: values for key, values in shown.items() if result.get_slice_period(key[0])}
    others = {key: values for key, values in shown.items() if key not in periods}
    shared = [_shared_table(result, metric, others) for metric in dict.fromkeys(metric for _, metric in others)]
    return [*shared, *_tables(result, periods, 2 * _FEW, list(shown))], f"All the slices and metrics {_ELSEWHERE}"


def _tables(result: Result, groups: Groups, most: int, first: Sequence[tuple[str, str]]) -> list[Table]:
    small, headings, tables = find_undersized_ids(result), [Cell(row_nouns(result)[1]), *headings_of(result)], []
    for (name, metric), values in groups.items():
        far = find_furthest_from_ideal(result, values)
        rows = [
            _row(result, format_slice_label(one), one, small, one is far)
            for one in select_values_to_show(result, values, most)
        ]
        hidden = len(values) - len(rows)
        footer = f"Not shown: {format_count(hidden, 'more slice')}."
        if result.get_slice_period(name):
            footer = f"These are the latest periods and the worst. Not shown: {hidden:,} more."
        title = f"{metric} by {name} ({describe_direction_in_result(result, metric)}; {describe_order(result, values)})"
        corner = ", ".join(values[0].slice)
        tables.append(Table(title, corner, headings, rows, footer * bool(hidden), (name, metric) in first))
    return tables


def _shared_table(result: Result, metric: str, groups: Groups) -> Table:
    small, own = find_undersized_ids(result), [values for (_, key), values in groups.items() if key == metric]
    values = [one for some in own for one in [v for v in some[:_EACH] if v.slice_id not in small] or some[:1]]
    return Table(
        f"{metric} in {format_count(len(own), 'slice')} ({describe_direction_in_result(result, metric)}; {describe_order(result, values)})",
        "slice",
        [Cell(row_nouns(result)[1]), *headings_of(result)],
        [_row(result, value.slice_description, value, small) for value in values],
        f"These are up to {_EACH} values of each slice, of {sum(map(len, own)):,} in all.",
    )


def _row(result: Result, label: str, value: Value, small: set[SliceId], is_furthest: bool = False) -> Row:
    own, *others = cells_of(result, value, marked=value.slice_id not in small)
    info, remarks = result.metric_info[value.metric], remarks_on(value)
    if info.better == "zero":  # a slice that is less biased than the baseline's may still be the most biased
        others = [replace(cell, change="") if cell.change == "better" else cell for cell in others]
    if is_furthest:
        own, remarks = replace(own, tone="furthest"), [f"The furthest from {info.ideal:g}.", *remarks]
    return Row(label, [Cell(f"{value.rows:,}"), own, *others], remarks)
