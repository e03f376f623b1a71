"""What `discover` found, or could have, and the slices that would keep an eye on it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..charts.wording import describe_direction_in_result, format_count, format_number, format_percent
from ..result.model import Result
from ..result.records import Finding, SearchRecord
from ..spec.fingerprint import to_json_data
from ..spec.yaml_format import to_inline_yaml
from .tables import Cell, Row, Table, interval, level_heading

_OTHERS = {"rest": "the rest", "baseline": "the baseline"}


class FindingsReport(NamedTuple):
    sentence: str
    tables: list[Table]
    note: str
    yaml: str
    """To paste under `slices`."""


def findings_report(result: Result) -> FindingsReport | None:
    if (search := result.search) is None:
        return None
    findings, count = result.discovered or [], len(search.columns)
    searched = format_count(count, "column") + " and their pairs" * (count > 1)
    found = f"{format_count(len(findings), 'weak slice')} confirmed" if findings else "No weak slice confirmed"
    note = "Values are from the half of the rows that the search never saw, and the intervals hold all at once."
    return FindingsReport(
        f"{found}, searching {searched} by {search.metric}.",
        [_table(result, search, own) for against in _OTHERS if (own := [f for f in findings if f.against == against])],
        " ".join([*[note] * bool(findings), *_reach(search, findings), *_skipped(search)]),
        "\n".join(
            f"  {to_inline_yaml(name)}: {to_inline_yaml(one)}"
            for name, one in _slices(result, search, findings).items()
        ),
    )


def _table(result: Result, search: SearchRecord, findings: list[Finding]) -> Table:
    rows = [
        Row(
            one.title,
            [
                *map(Cell, (f"{one.rows:,}", format_number(one.value), format_number(one.other))),
                Cell(
                    format_number(one.value - one.other, "+"),
                    interval(one.delta_low, one.delta_high, "+"),
                    tone="worse",
                ),
            ],
        )
        for one in findings
    ]
    against = findings[0].against
    title = f"Where {search.metric} is worse than {'in ' * (against == 'rest')}{_OTHERS[against]}"
    headings = [*map(Cell, ("rows", "value", against)), Cell("difference", level_heading(search.level))]
    return Table(f"{title} ({describe_direction_in_result(result, search.metric)})", "slice", headings, rows)


def _reach(search: SearchRecord, findings: list[Finding]) -> Iterator[str]:
    """Of each search that found nothing."""
    for against, size in search.detectable.items():
        if any(one.against == against for one in findings):
            continue
        if size is None:
            yield f"The rows or columns are too few to show a slice that is worse than {_OTHERS[against]}."
        else:
            yield (
                f"A slice of {format_percent(search.share)} of the rows would most likely have been found if it were worse "
                f"than {_OTHERS[against]} by {float(f'{size:.2g}'):,.12g} or more."
            )


def _skipped(search: SearchRecord) -> Iterator[str]:
    if skipped := [f"{name} ({cause})" for name, cause in search.skipped.items()]:
        yield f"Not searched: {', '.join(skipped[:5])}{f' and {len(skipped) - 5:,} more' * (len(skipped) > 5)}."


def _slices(result: Result, search: SearchRecord, findings: list[Finding]) -> dict[str, Any]:
    """One for each finding, under a name that is free, unless the spec already has it."""
    stated = {name: to_json_data(keys.model_dump(exclude_none=True)) for name, keys in result.spec.slices.items()}
    slices: dict[str, Any] = {}
    for finding in findings:
        bins: dict[str, Any] = {}
        for column, allowed in finding.where.items():
            if isinstance(allowed, dict):
                bins[column] = [end for end in allowed.values() if end is not None]
            elif column in search.binned:  # its missing values are the finding
                bins[column] = {"quantiles": 2}
        columns = list(finding.where)
        one = to_json_data({"columns": columns} | ({"bins": bins if columns[1:] else bins[columns[0]]} if bins else {}))
        known = (
            {key: part for key, part in other.items() if key != "min_rows"} for other in (stated | slices).values()
        )
        if one not in known:
            stem = re.sub(r"\W+", "_", "_".join(columns)).strip("_") or "weak"
            names = (stem if at == 1 else f"{stem}_{at}" for at in range(1, len(stated) + len(slices) + 2))
            slices[next(name for name in names if name not in stated | slices)] = one
    return slices
