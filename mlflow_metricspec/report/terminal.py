"""A result on standard output. In a narrow terminal the layout changes, and no number is cut."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from ..analysis.gates import verdict_sentence
from ..analysis.leaderboard import Leaderboard
from ..charts.wording import escape_control_characters
from ..result.model import Result
from . import tables
from .board import board_sentence, board_table
from .findings import findings_report
from .slice_tables import slice_tables_in_brief
from .tables import Cell, Table

_STYLES = {"pass": "green", "better": "green", "fail": "red", "worse": "red", "inconclusive": "yellow"}
_STYLES["furthest"] = "bold"
_GAP = 2
_LEAST_FOR_LABELS = 28  # a longer one may get a line of its own
_MOST_GATES = 20
_MOST_SLICE_ROWS = 12
_MOST_FOLDS, _MOST_FOLD_METRICS = 10, 4


def print_table(*judged: Result, candidate: str = "") -> None:
    """The candidate against each baseline in turn. The verdict comes last, beside the prompt."""
    console = Console()
    heading = Text.assemble((escape_control_characters(judged[0].spec.name), "bold"), ": ")
    _say(console, heading + escape_control_characters(", ".join(tables.facts(judged[0]))))
    if candidate:
        _say(console, _text(f"Candidate: {candidate}", "bold"))
    for result in judged:
        if len(judged) > 1:
            console.print()
        if result.baseline:
            _say(console, _text(tables.baseline_line(result), "bold" if len(judged) > 1 else ""))
        _print_values(console, result)
        _print_findings(console, result)
        _print_gates(console, result)
    if len(judged) > 1 and (verdict := tables.worst_verdict(judged)):
        console.print()
        _say(console, _text(f"Against all {len(judged)} baselines: {verdict}", f"bold {_STYLES[verdict]}"))


def print_board(board: Leaderboard) -> None:
    console = Console()
    _print(console, board_table(board), titled=True)
    console.print()
    _say(console, _text(board_sentence(board), "bold"))


def _print_values(console: Console, result: Result) -> None:
    _print(console, tables.metrics_table(result), titled=False)
    if folds := tables.folds_table(result, _MOST_FOLDS, _MOST_FOLD_METRICS):
        _print(console, folds, titled=True)
    slices, rest = slice_tables_in_brief(result, _MOST_SLICE_ROWS)
    for table in slices:
        _print(console, table, titled=True)
    if rest:
        console.print()
        _say(console, _text(rest, "dim"))


def _print_findings(console: Console, result: Result) -> None:
    if (report := findings_report(result)) is None:
        return
    console.print()
    _say(console, _text(report.sentence, "bold"))
    for table in report.tables:
        _print(console, table, titled=True)
    if report.tables:
        console.print()
    if report.note:
        _say(console, _text(report.note, "dim"))
    if report.yaml:
        _say(console, _text("To follow them, paste this under `slices`:"))
        for line in report.yaml.split("\n"):
            console.print(_text(line), soft_wrap=True)


def _print_gates(console: Console, result: Result) -> None:
    if result.verdict is None:
        return
    console.print()
    gates, rest = tables.gates_in_brief(result, _MOST_GATES)
    for gate in gates:
        verdict = _text(gate.verdict.upper(), f"bold {_STYLES[gate.verdict]}")
        _say(console, verdict + "  " + _text(tables.gate_title(result, gate)))
        _say(console, _text(gate.reason), indent=6)
    if rest:
        _say(console, _text(rest, "dim"))
    console.print()
    _say(console, _text(verdict_sentence(result), f"bold {_STYLES[result.verdict]}"))


def _print(console: Console, table: Table, titled: bool) -> None:
    console.print()
    if titled:
        _say(console, _text(table.title, "bold"))
    labels = [_text(table.corner, "dim"), *(_text(row.label) for row in table.rows)]
    grid = [table.headings, *(row.cells for row in table.rows)]
    longest = max(label.cell_len for label in labels)
    lines = list(_lines(grid, stacked=False))
    if lines[0][0].cell_len + min(longest, _LEAST_FOR_LABELS) > console.width:
        lines = list(_lines(grid, stacked=True))
    room = max(0, min(longest, console.width - lines[0][0].cell_len))
    remarks = [[], *(row.remarks for row in table.rows)]
    for label, numbers, said in zip(labels, lines, remarks, strict=True):
        if label.cell_len > room:
            _say(console, label)
            label = Text()
        for line in numbers:
            whole = Text.assemble(label, " " * (room - label.cell_len), line)
            whole.rstrip()
            console.print(whole, soft_wrap=True)
            label = Text()
        for remark in said:
            _say(console, _text(remark, "dim"), indent=2)
    if table.footer:
        _say(console, _text(table.footer, "dim"))


def _lines(grid: list[list[Cell]], stacked: bool) -> Iterator[list[Text]]:
    """Each row's numbers in columns, with each interval beside its number or, if stacked, beneath it."""
    widths = [
        (max(len(cell.number) for cell in column), max(len(cell.interval) for cell in column))
        for column in zip(*grid, strict=True)
    ]
    for index, cells in enumerate(grid):
        upper, lower = Text(), Text()
        for cell, (for_number, for_interval) in zip(cells, widths, strict=True):
            style = _STYLES.get(cell.change or cell.tone, "") if index else "dim"
            if stacked:
                upper.append(cell.number.rjust(_GAP + max(for_number, for_interval)), style)
                lower.append(cell.interval.rjust(_GAP + max(for_number, for_interval)), "dim")
            else:
                upper.append(cell.number.rjust(_GAP + for_number), style)
                upper.append(f" {cell.interval:<{for_interval}}" if for_interval else "", "dim")
        yield [upper, lower] if lower.plain.strip() else [upper]


def _text(text: str, style: str = "") -> Text:
    return Text.assemble((escape_control_characters(text), style))


def _say(console: Console, text: Text, indent: int = 0) -> None:
    for line in text.wrap(console, max(console.width - indent, 30)):
        line.rstrip()
        console.print(Text(" " * indent) + line, soft_wrap=True)
