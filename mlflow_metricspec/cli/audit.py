"""`metricspec audit`"""

import json
from dataclasses import asdict

import click
from rich.cells import cell_len

from ..charts.wording import escape_control_characters, format_number
from ..engine.passes import fingerprint_data
from ..report.text import markdown_text
from ..sources import DataFile, open_source
from ..spec import load_spec
from ..tracking.audit import Audit, AuditEntry, audit
from .options import by_option, data_options, format_option, plugin_option, tracking_uri_option

_TIE = {True: "cannot be told from the best", False: "worse than the best", None: "no paired interval"}


@click.command("audit")
@click.argument("spec")
@click.option("--experiment", metavar="NAME", required=True, help="The experiment whose runs are ranked.")
@by_option
@click.option("--data", metavar="FILE", help="The data that counts. Default: what most runs of the spec used.")
@format_option
@tracking_uri_option
@plugin_option
@data_options
def command(spec: str, experiment: str, by: str | None, data: DataFile | None, style: str) -> None:
    """Rank the runs of an experiment that were evaluated under SPEC, and say why the others are not."""

    standard = load_spec(spec)
    fingerprint = fingerprint_data(standard, open_source(data, standard.column_names())) if data else None
    found = audit(standard, experiment, by, fingerprint)
    if style == "json":
        click.echo(json.dumps(asdict(found), indent=1, allow_nan=False))
    else:
        click.echo("\n".join(_table(found) if style == "table" else _markdown(found)))


def _table(found: Audit) -> list[str]:

    grid = [[escape_control_characters(cell) for cell in row] for row in _grid(found)]
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
    lines = [
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in grid
    ]
    return [escape_control_characters(_summary(found)), *(["", *lines] if found.runs else [])]


def _markdown(found: Audit) -> list[str]:

    head, *rows = ([markdown_text(cell) for cell in row] for row in _grid(found))
    lines = [f"| {' | '.join(row)} |" for row in (head, [":--"] * len(head), *rows)]
    return [markdown_text(_summary(found)), *(["", *lines] if found.runs else [])]


def _summary(found: Audit) -> str:
    ranked = sum(entry.rank is not None for entry in found.runs)
    data = f" on the data {found.data_fingerprint[:8]}" if found.data_fingerprint else ""
    return (
        f"{found.experiment}: {ranked:,} of {len(found.runs):,} ranked by {found.metric}, "
        f"under the spec {found.spec} ({found.spec_fingerprint[:8]}){data}."
    )


def _grid(found: Audit) -> list[list[str]]:
    rows = [
        [
            str(entry.rank or ""),
            entry.run_name or "",
            _value(entry),
            entry.verdict or "",
            _standing(entry, found),
            "/".join(filter(None, [entry.run_id, entry.prefix])),
        ]
        for entry in found.runs
    ]
    return [["rank", "run", found.metric, "verdict", "standing", "id"], *rows]


def _standing(entry: AuditEntry, found: Audit) -> str:
    if entry.reason:
        return entry.reason
    if entry.doubts:
        return f"{'best, but ' * (entry.rank == 1)}doubted: {' '.join(entry.doubts)}"
    if entry.rank != 1 and entry.tied_with_best is None and found.runs[0].doubts:
        return "unknown, as the best is doubted"
    return "best" if entry.rank == 1 else _TIE[entry.tied_with_best]


def _value(entry: AuditEntry) -> str:

    if entry.value is None:
        return ""
    return format_number(entry.value) + (
        "" if entry.low is None else f" [{format_number(entry.low)}, {format_number(entry.high)}]"
    )
