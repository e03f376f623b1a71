"""The report's section on the search for weak slices, which the spec's key `discover` asks for.

A *finding* is a group of rows, such as "region = west and age >= 50", in which the model was confirmed to be worse than
in the rest of the rows, or worse than the baseline. The section lists the findings, says how large a weakness could
have been found where none was, and proposes entries for the spec's `slices` that would keep track of the findings.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from ..charts.wording import describe_direction_in_result, describe_metric, format_count, format_number, format_percent
from ..result.model import Result
from ..result.records import Finding, SearchRecord
from ..spec.fingerprint import to_json_data
from ..spec.yaml_format import to_inline_yaml
from .document import Block, Cell, Code, Paragraph, Row, Section, Table
from .inputs import Layout, Subject
from .metric_tables import format_difference, format_interval, format_interval_heading

_REFERENCE_NAMES = {"rest": "the rest", "baseline": "the baseline"}
"""The wording of each value of `Finding.against`."""
_MAX_SKIPPED_COLUMNS = 5


class FindingsReport(NamedTuple):
    """What a report says about the search for weak slices."""

    headline: str
    """How many weak slices were confirmed, and what was searched."""
    tables: list[Table]
    """The findings against the rest of the rows, and those against the baseline."""
    note: str
    """How to read the tables, and what the search could have missed. It may be empty."""
    yaml: str
    """Lines to paste under the spec's `slices`. Empty if the spec already has a slice for each finding."""


def build_findings_section(subject: Subject, layout: Layout) -> list[Section]:
    """Return the section on the candidate's weak slices, if they were searched for."""
    report = describe_findings(subject.candidate)
    if report is None:
        return []
    blocks: list[Block] = [Paragraph(report.headline, "strong"), *report.tables]
    if report.note:
        blocks.append(Paragraph(report.note, "quiet"))
    if report.yaml:
        blocks.append(Code(report.yaml, "yaml", caption="To follow them, paste this under `slices`:"))
    return [Section("discovered", subject.attribute_to_candidate("Weak slices"), blocks, link_text="Weak slices")]


def describe_findings(result: Result) -> FindingsReport | None:
    """Put the result's search for weak slices into words and tables. Return None if there was no search."""
    search = result.search
    if search is None:
        return None
    findings = result.discovered or []

    tables = []
    for reference in _REFERENCE_NAMES:
        findings_against_reference = [finding for finding in findings if finding.against == reference]
        if findings_against_reference:
            tables.append(_make_table(result, search, findings_against_reference))

    yaml_lines = [
        f"  {to_inline_yaml(name)}: {to_inline_yaml(entry)}"
        for name, entry in _propose_slices(result, search, findings).items()
    ]
    return FindingsReport(
        _write_headline(search, findings), tables, _write_note(search, findings), "\n".join(yaml_lines)
    )


def _write_headline(search: SearchRecord, findings: Sequence[Finding]) -> str:
    titles = {finding.title for finding in findings}  # a slice may be worse than both the rest and the baseline
    outcome = format_count(len(titles), "weak slice") if findings else "No weak slice"
    searched = format_count(len(search.columns), "column")
    if len(search.columns) > 1:
        searched += " and their pairs"
    return f"{outcome} confirmed, searching {searched} by {search.metric}."


def _make_table(result: Result, search: SearchRecord, findings: Sequence[Finding]) -> Table:
    """Return a table of findings that are all against the same reference: the rest of the rows, or the baseline."""
    rows = []
    for finding in findings:
        interval = format_interval(finding.delta_low, finding.delta_high, "+")
        cells = [
            Cell(f"{finding.rows:,}"),
            Cell(format_number(finding.value)),
            Cell(format_number(finding.other)),
            Cell(format_difference(finding.value - finding.other), interval, tone="worse"),
        ]
        rows.append(Row(finding.title, cells))

    reference = findings[0].against
    worse_than = "in the rest" if reference == "rest" else "the baseline"
    direction = describe_direction_in_result(result, search.metric)
    title = f"Where {describe_metric(result, search.metric)} is worse than {worse_than} ({direction})"
    headings = [Cell("rows"), Cell("value"), Cell(reference), Cell("difference", format_interval_heading(search.level))]
    return Table(title, "slice", headings, rows)


def _write_note(search: SearchRecord, findings: Sequence[Finding]) -> str:
    sentences = []
    if findings:
        sentences.append(
            "Values are from the half of the rows that the search never saw, and the intervals hold all at once."
        )
    references_with_findings = {finding.against for finding in findings}
    for reference, min_difference in search.detectable.items():
        if reference not in references_with_findings:
            sentences.append(_describe_power(_REFERENCE_NAMES[reference], search.share, min_difference))
    if search.skipped:
        sentences.append(_describe_skipped_columns(search))
    return " ".join(sentences)


def _describe_power(reference_name: str, share_of_rows: float, min_difference: float | None) -> str:
    """Say how much worse than the reference a slice would have had to be, for the search to find it."""
    if min_difference is None:
        return f"The rows or columns are too few to show a slice that is worse than {reference_name}."
    rounded = float(f"{min_difference:.2g}")
    return (
        f"A slice of {format_percent(share_of_rows)} of the rows would most likely have been found if it were worse "
        f"than {reference_name} by {rounded:,.12g} or more."
    )


def _describe_skipped_columns(search: SearchRecord) -> str:
    skipped = [f"{column} ({reason})" for column, reason in search.skipped.items()]
    text = ", ".join(skipped[:_MAX_SKIPPED_COLUMNS])
    if len(skipped) > _MAX_SKIPPED_COLUMNS:
        text += f" and {len(skipped) - _MAX_SKIPPED_COLUMNS:,} more"
    return f"Not searched: {text}."


def _propose_slices(result: Result, search: SearchRecord, findings: Sequence[Finding]) -> dict[str, Any]:
    """Return new entries for the spec's `slices` by name: one for each finding that no slice covers yet."""
    known_entries = [
        to_json_data(entry.model_dump(exclude_none=True, exclude={"min_rows"})) for entry in result.spec.slices.values()
    ]
    proposals: dict[str, Any] = {}
    for finding in findings:
        entry = _make_slice_entry(finding, search)
        if entry not in known_entries:
            known_entries.append(entry)
            name = _choose_slice_name(finding, taken_names={*result.spec.slices, *proposals})
            proposals[name] = entry
    return proposals


def _make_slice_entry(finding: Finding, search: SearchRecord) -> Any:
    """Return, as JSON data, an entry for `slices` that splits the rows at the finding's own columns and bounds."""
    bins_by_column: dict[str, Any] = {}
    for column, allowed in finding.where.items():
        if isinstance(allowed, dict):  # a range of numbers
            bins_by_column[column] = [bound for bound in allowed.values() if bound is not None]
        elif column in search.binned:  # the finding is this numeric column's missing values, so any bins will do
            bins_by_column[column] = {"quantiles": 2}

    columns = list(finding.where)
    entry: dict[str, Any] = {"columns": columns}
    if bins_by_column:
        entry["bins"] = bins_by_column if len(columns) > 1 else bins_by_column[columns[0]]
    return to_json_data(entry)


def _choose_slice_name(finding: Finding, taken_names: Collection[str]) -> str:
    """Return a name made of the finding's columns, such as `region_age`, with a number if that name is taken."""
    stem = re.sub(r"\W+", "_", "_".join(finding.where)).strip("_") or "weak"
    name = stem
    number = 1
    while name in taken_names:
        number += 1
        name = f"{stem}_{number}"
    return name
